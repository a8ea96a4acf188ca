"""The library's options, in the form in which they are passed on."""

from collections.abc import Mapping
from typing import Any

from .library import ALIASES, Context, encode, option_texts

Settings = list[tuple[str, str]]  # the library's options, as the command line spells them


def settings_of(options: Mapping[str, Any]) -> Settings:
    return [
        (ALIASES.get(name, name).replace("_", "-"), text)
        for name, value in options.items()
        for text in option_texts(name, value)
    ]


def texts_of(settings: Settings, option: str) -> list[str]:
    return [text for name, text in settings if name == option]


def setting(settings: Settings, option: str) -> str:
    return "".join(texts_of(settings, option)[-1:]).strip()


def context_with(settings: Settings) -> Context:
    context = Context()
    for name, text in settings:
        context.call("set", encode(name), encode(text))
    return context

"""What the modules that stand in for other converters' packages share."""

import ctypes
from collections.abc import Sequence
from typing import Any

from .library import Context, encode, version


def call_with_words(context: Context, command: str, words: Sequence[Any]) -> None:
    """It takes the place of `Context.call`, so that a note points at the user's line."""
    array = (ctypes.c_char_p * (len(words) + 1))(*map(encode, words), None)
    context.check(context.status_of(command, array))


def version_attribute(name: str) -> str:
    """A module's `__getattr__`. Scripts log the `__version__` of their converter."""
    if name != "__version__":
        raise AttributeError(name)
    return version()

"""The library's targets, each with the runtime that runs its files."""

import functools
import importlib
from dataclasses import dataclass, fields
from pathlib import Path

from .errors import UsageError
from .library import Context
from .runtimes import Runtime


@dataclass(frozen=True)
class Target:
    name: str
    suffix: str
    other_suffixes: list[str]  # of the same format in other containers
    keeps_state: bool  # otherwise a model's state has to be ports
    planar_pixels: bool  # an image input holds its pixel values as floats, channels first

    @property
    def runtime(self) -> Runtime:
        found: Runtime = importlib.import_module(f"nnferry.runtimes.{self.name}").RUNTIME
        return found

    def suffix_of(self, path: Path) -> str:
        """Empty where the file is not the target's."""
        return next((x for x in (self.suffix, *self.other_suffixes) if path.name.lower().endswith(x)), "")

    def state_file(self, path: Path) -> Path:
        return path.with_name(path.name[: -len(self.suffix_of(path))] + ".state.npz")


@functools.cache
def targets() -> tuple[Target, ...]:
    context = Context()
    context.call("targets")
    return tuple(Target(*(facts[field.name] for field in fields(Target))) for facts in context.result()["targets"])


def target_for(path: Path) -> Target:
    for target in targets():
        if target.suffix_of(path):
            return target
    suffixes = ", ".join(target.suffix for target in targets())
    raise UsageError(f"the name '{path}' gives no format; it should end with one of {suffixes}")

"""What the user asks of a verification or a test case, beyond the library's options."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import as_array
from ..errors import UsageError
from . import compare
from .feeds import Feeder, match_inputs, read_inputs
from .wiring import Wiring


@dataclass
class Request:
    inputs: Any = None  # paths as `-i` takes them; or arrays, by name or nested in order
    reference: str = "framework"
    samples: int | None = None
    tolerance: float | None = None
    layers: bool = False
    bounds: compare.Bounds = None

    def __post_init__(self) -> None:
        if self.samples is not None and self.samples < 1:
            raise UsageError(f"--samples takes a whole number of at least 1, not '{self.samples}'")
        if self.tolerance is not None and not 0 <= self.tolerance < np.inf:
            raise UsageError(f"--tolerance takes a share of at least 0, such as 1e-3, not '{self.tolerance}'")

    def feeder(self, wiring: Wiring) -> Feeder:
        if isinstance(self.inputs, Mapping):
            named = {name: as_array(x) for name, x in self.inputs.items()}
            return Feeder(wiring, match_inputs(wiring.source, named, [], wiring.fixed), {})
        items = flattened(self.inputs)
        if all(isinstance(item, (str, Path)) for item in items):
            return Feeder(wiring, *read_inputs(wiring, [str(item) for item in items], self.samples))
        return Feeder(wiring, match_inputs(wiring.source, {}, [as_array(x) for x in items], wiring.fixed), {})


def flattened(value: Any) -> list[Any]:
    if isinstance(value, (list, tuple, Mapping)):
        return [leaf for item in (value.values() if isinstance(value, Mapping) else value) for leaf in flattened(item)]
    return [] if value is None else [value]

"""Other projects' runtimes. Each module has `load(path) -> Run`, and imports its runtime only when that is called."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Takes and returns the source's flattened ports. A model with state keeps it between calls.
Run = Callable[[Sequence[Array]], list[Array]]


def as_pairs(x: Any) -> Any:
    """A complex array as runtimes without complex numbers hold it; any other as it is. A list is a Sequence."""
    if isinstance(x, list):
        return [as_pairs(item) for item in x]
    return np.stack([x.real, x.imag], -1) if x.dtype.kind == "c" else x

"""Between real numbers and the integers of a quantized tensor."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np


class Scale(NamedTuple):
    """How a quantized tensor holds real numbers."""

    step: float
    zero: int
    dtype: Any


Scales = Sequence[Scale | None]  # for each port; those that are left out are not quantized


def quantized(x: Any, scale: Scale | None) -> Any:
    if not scale or x.dtype.kind != "f":
        return x
    limits = np.iinfo(scale.dtype)
    return np.asarray(np.clip(np.rint(x / scale.step) + scale.zero, limits.min, limits.max), scale.dtype)


def dequantized(x: Any, scale: Scale | None) -> Any:
    return np.asarray((x.astype(np.float32) - scale.zero) * scale.step, np.float32) if scale else x


def with_scales(values: Sequence[Any], scales: Scales) -> Iterator[tuple[Any, Scale | None]]:
    return zip(values, itertools.chain(scales, itertools.repeat(None)))

"""Finds the parts of an output that have scales of their own, such as a detector's boxes and its scores."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..runtimes import Array

BAND = 16  # a part holds what is within this factor of its largest element
MASK_GAP, MASK_SPREAD, MOST_MASKS = 20, 0.9, 3


class Strictness(NamedTuple):
    """How a part that is small by chance, such as a logit near 0, is kept from raising a false alarm."""

    floor: float  # the least range of a part, as a share of 1 or of the whole range, if that is less
    gap: float  # the factor that has to lie between a part and the one above it
    noise: float  # a part may be off by this many times the error of the larger parts


FINE, COARSE = Strictness(1e-3, 1, 4), Strictness(1, 20, 0)


def range_of(low: float, high: float) -> float:
    """Values that are all but equal have a tenth of their size for a range."""
    size = max(-low, high)
    return max(high - low, size / 10) if high > low else size


def unmasked(want: Array, counted: Array) -> Array:
    """Masking values are nearly equal, and lie far beyond all others."""
    sizes = np.abs(want)
    for _ in range(MOST_MASKS):
        top = sizes.max(where=counted, initial=0)
        rest = counted & (sizes < top * MASK_SPREAD)
        if not 0 < sizes.max(where=rest, initial=0) <= top / MASK_GAP:
            break
        counted = rest
    return counted


def bands(sizes: Array, gap: float) -> Iterator[Array]:
    """The indices of each part, from the largest down."""
    order = np.argsort(-sizes, kind="stable")
    ranked = sizes[order]
    starts = np.flatnonzero(ranked[:-1] >= gap * ranked[1:]) + 1
    first = 0
    while len(later := starts[ranked[starts] < ranked[first] / BAND]):
        yield order[first : later[0]]
        first = int(later[0])
    yield order[first:]


def part_errors(
    errors: Array, want: Array, counted: Array, floor: float, gap: float
) -> Iterator[list[tuple[float, float]]]:
    """For each axis, the largest error and the range of each part along it."""
    for axis in (axis for axis, length in enumerate(want.shape) if length > 1):
        others = tuple(k for k in range(want.ndim) if k != axis)
        low, high = want.min(others, where=counted, initial=np.inf), want.max(others, where=counted, initial=-np.inf)
        worst, kept = errors.max(others, where=counted, initial=0), low <= high
        low, high, worst = low[kept], high[kept], worst[kept]
        parts = bands(np.maximum(np.maximum(-low, high), floor), gap)
        yield [(float(worst[part].max()), range_of(low[part].min(), high[part].max())) for part in parts]


def relative_error(errors: Array, want: Array, counted: Array, unit: float, strictness: Strictness) -> float:
    """The worst error as a share of its part's range. `unit` is what 1 is among these values, which are not all 0."""

    def whole(where: Array) -> tuple[float, float]:
        low, high = want.min(where=where, initial=np.inf), want.max(where=where, initial=-np.inf)
        return float(errors.max(where=where, initial=0)), range_of(float(low), float(high))

    everything, plain = whole(counted), unmasked(want, counted)
    floor = strictness.floor * min(everything[1], unit)
    error, spread = whole(plain)
    worst = max(everything[0] / everything[1], error / max(spread, floor))
    for parts in part_errors(errors, want, plain, floor, strictness.gap):
        above = parts[0][0]
        for error, spread in parts[1:]:
            if error > strictness.noise * above:
                worst = max(worst, error / max(spread, floor))
            above = max(above, error)
    return worst

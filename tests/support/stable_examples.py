"""Inputs for a random graph on which rounding does not decide the result."""

import numpy as np

from onnx_models import run
from onnx_text import noise

TOLERANCE = 2e-4


def agree(got, want, tolerance):
    close = lambda g, w: g.shape == w.shape and np.abs(g - w).max() <= tolerance * max(np.abs(w).max(), 1)
    return len(got) == len(want) and all(map(close, got, want))


def examples(source, shape):
    """Inputs with their outputs, but for those where rounding alone would change the result."""
    for free in (1, 2, 5) if None in shape else (0,):
        x = noise(*(n or free + i * (free > 1) for i, n in enumerate(shape)), seed=free)
        want, shaken = (run(source, [y], optimize=False) for y in (x, x + noise(*x.shape, seed=9) * np.float32(1e-6)))
        if agree(shaken, want, TOLERANCE / 4):
            yield [x], want

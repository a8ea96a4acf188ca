"""Runs a converted file on the inputs of several calls, which are real numbers even for quantized ports."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..runtimes import Array, Calls, Keywords, Runtime, carrying
from ..scales import Scales, quantized, with_scales


class Played(NamedTuple):
    precision: str
    calls: Calls  # as the file took them: quantized, and with any state that is ports
    results: list[list[Any]]
    output_scales: Scales


def play(
    runtime: Runtime, path: Path, keywords: Keywords, calls: Calls, state: Sequence[Array], order: Sequence[int]
) -> Played:
    run = runtime.load(path, **keywords)
    precision = runtime.precision(path)
    input_scales, output_scales = runtime.scales(path) if runtime.scales and precision == "int8" else ((), ())
    made = []

    def recorded(arrays: Sequence[Any]) -> list[Array]:
        made.append([quantized(x, scale) for x, scale in with_scales(arrays, input_scales)])
        return run(made[-1])

    step = carrying(recorded, state, order)
    return Played(precision, made, [step(arrays) for arrays in calls], output_scales)

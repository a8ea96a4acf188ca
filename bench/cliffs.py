"""Finds models that one runtime runs far more slowly than another: each file's run time, where the fastest is 1."""

import argparse
import functools
from collections.abc import Sequence
from pathlib import Path

import architectures
import harness
from measure import best_seconds, load_for_timing, print_table, scratch
from nnferry.runtimes import Array, Run

TARGETS = ("onnx", "tflite", "ncnn")
TOLERANCE = 1e-3


def run_all(model: Run, feeds: Sequence[tuple[list[Array], list[Array]]]) -> None:
    for inputs, _ in feeds:
        model(inputs)


def measure(name: str) -> dict[str, float]:
    """A target that refuses the model is left out. A wrong result ends the benchmark."""
    source, feeds = architectures.build(name)
    models = {}
    with scratch() as folder:
        for target in TARGETS:
            try:
                models[target] = load_for_timing(harness.convert(source, Path(folder), target), target)
            except harness.Refused:
                continue
            for inputs, outputs in feeds:
                harness.assert_close(models[target](inputs), outputs, TOLERANCE)
        seconds = best_seconds([functools.partial(run_all, model, feeds) for model in models.values()], 3, 0.5)
    return {target: taken / min(seconds) for target, taken in zip(models, seconds)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", type=architectures.names, default="*", metavar="GLOB", help="such as '*.free'")
    print_table(parser.parse_args().only, measure)

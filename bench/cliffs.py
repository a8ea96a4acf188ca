"""Finds models that one runtime runs far more slowly than another: each file's run time, where the fastest is 1."""

import argparse
import functools
from collections.abc import Sequence
from pathlib import Path

import architectures
import harness
from measure import best_seconds, print_table, scratch
from nnferry.runtimes import Array, Run, ncnn

TARGETS = ("onnx", "tflite", "ncnn")
TOLERANCE = 1e-3
NCNN_OPTIONS = {"num_threads": 1} | {
    f"use_{name}": False for name in ("fp16_storage", "fp16_packed", "fp16_arithmetic", "bf16_storage")
}


def load(source: Path, folder: Path, target: str) -> Run:
    """Each runtime gets one thread, and float32."""
    path = harness.convert(source, folder, target)
    return ncnn.load(path, NCNN_OPTIONS) if target == "ncnn" else harness.load(path, target)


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
                models[target] = load(source, Path(folder), target)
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

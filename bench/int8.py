"""Quantizes pretrained classifiers, a detector and a sentence encoder for each target, beside ONNX Runtime's quantizer.

Agreement and cosine are with the float model, in percent; `tests/support/pretrained.py` defines them for each task.
Size and latency are shares of the float model's in the same runtime on one thread. Seconds are for quantizing.
"""

import argparse
import fnmatch
import functools
import logging
import time
from pathlib import Path

import numpy as np
import torch
from onnxruntime import quantization

import harness
from measure import best_seconds, load_for_timing, print_table, scratch
from pretrained import TASKS, Task

PEER = "ONNX Runtime's quantizer"
Arrays = dict[str, np.ndarray]


def calls_of(arrays: Arrays) -> list[Arrays]:
    return [dict(zip(arrays, (x[None] for x in rows))) for rows in zip(*arrays.values())]


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples: Arrays) -> None:
        self.feeds = iter(calls_of(samples))

    def get_next(self) -> dict | None:
        return next(self.feeds, None)


def quantize_with_peer(plain: Path, samples: Path) -> Path:
    """With a scale for each channel, and the unsigned weights that are exact on every CPU."""
    small, unsigned = plain.with_name("peer.onnx"), quantization.QuantType.QUInt8
    reader = Reader(dict(np.load(samples)))
    quantization.quantize_static(plain, small, reader, per_channel=True, activation_type=unsigned, weight_type=unsigned)
    return small


def measure(task: Task, folder: Path, inputs: Arrays, name: str) -> dict[str, float]:
    target, source, samples = "onnx" if name == PEER else name, folder / "model.pt2", folder / "samples.npz"
    plain, start = harness.convert(source, folder / "float", target), time.perf_counter()
    if name == PEER:
        small = quantize_with_peer(plain, samples)
    else:
        small = harness.convert(source, folder / "int8", target, "--quantize", "int8", "--calibrate", samples)
    seconds, calls = time.perf_counter() - start, [list(call.values()) for call in calls_of(inputs)]
    runs = [load_for_timing(path, target) for path in (small, plain)]
    got, want = (np.concatenate([run(call)[0] for call in calls]) for run in runs)
    fast, slow = best_seconds([functools.partial(run, calls[0]) for run in runs])
    size, large = ((path.with_suffix(".bin") if target == "ncnn" else path).stat().st_size for path in (small, plain))
    figures = {key: max(100 * value, 0.01) for key, value in task.compare(got, want).items()}
    return figures | {"size": size / large, "latency": fast / slow, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", metavar="GLOB", help=f"which of {', '.join(TASKS)}")
    parser.add_argument("--samples", type=int, default=64, help="how many to calibrate on")
    parser.add_argument("--to", nargs="+", default=["onnx", "tflite", "ncnn", PEER], help="which targets")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in fnmatch.filter(TASKS, options.only):
        task = TASKS[name]
        inputs = task.inputs(task.count, seed=1)
        print(name)
        with scratch() as folder:
            example = tuple(torch.from_numpy(x[:1].copy()) for x in inputs.values())
            torch.export.save(torch.export.export(task.model().eval(), example), Path(folder, "model.pt2"))
            np.savez(Path(folder, "samples.npz"), **task.inputs(options.samples, seed=0))
            print_table(options.to, functools.partial(measure, task, Path(folder), inputs))


if __name__ == "__main__":
    main()

"""A warm run of a bundle, beside OpenVINO's own on the ONNX file that the bundle was made from.

Each figure is our time as a multiple of OpenVINO's. Both compute in f32 on the CPU, and neither copies a tensor.
"""

import functools
import os
from collections.abc import Callable
from pathlib import Path

import openvino

import nnferry
import zoo
from measure import best_seconds, print_table, scratch, zoo_parser

Call = Callable[[], object]


def theirs(source: Path, inputs: list, threads: int) -> Call:
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads, "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(source, "CPU", settings).create_infer_request()
    return functools.partial(request.infer, inputs, share_inputs=True, share_outputs=True)


def measure(name: str) -> dict[str, float]:
    if not (source := zoo.foreign_onnx(name)):
        return {}
    inputs, row = list(zoo.build(name)[1][0][0]), {}
    with scratch() as folder:
        nnferry.convert(source, bundle := Path(folder, "model.nnf"))
        for threads in sorted({1, min(os.cpu_count() or 1, 8)}):
            with nnferry.Model(bundle, threads=threads) as model:
                mine, peer = best_seconds([functools.partial(model.run, inputs), theirs(source, inputs, threads)])
            row |= {f"{threads} thr": mine / peer, f"ms, {threads} thr": mine * 1000}
    return row


if __name__ == "__main__":
    parser = zoo_parser(__doc__)
    parser.set_defaults(names=["resnet50", "bert_minilm"])
    print_table(parser.parse_args().names, measure)

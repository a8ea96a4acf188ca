"""Runs torch.onnx's exports of the zoo on the evaluator, beside ONNX Runtime on the same file and threads.

Each figure is our time as a multiple of ONNX Runtime's: for one more call of a loaded model, and from file to result.
"""

import functools
import os
import time
import timeit
from collections.abc import Callable

import onnxruntime as ort

import nnferry
import zoo
from measure import print_table, zoo_parser

Call = Callable[[], object]


def ours(source: str, inputs: list, threads: int) -> Call:
    return functools.partial(nnferry.Model(source, threads=threads).run, inputs)


def theirs(source: str, inputs: list, threads: int) -> Call:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    return functools.partial(session.run, None, {port.name: x for port, x in zip(session.get_inputs(), inputs)})


def seconds(load: Callable[[], Call]) -> tuple[float, float]:
    """Up to the first result, and the best of the calls after it."""
    start = time.perf_counter()
    call = load()
    call()
    return time.perf_counter() - start, min(timeit.repeat(call, number=1, repeat=9))


def measure(name: str) -> dict[str, float]:
    if not (source := zoo.foreign_onnx(name)):
        return {}
    inputs, row = list(zoo.build(name)[1][0][0]), {}
    for threads in sorted({1, min(os.cpu_count() or 1, 8)}):
        mine, peer = (seconds(functools.partial(load, str(source), inputs, threads)) for load in (ours, theirs))
        row |= {f"call, {threads} thr": mine[1] / peer[1], f"file, {threads} thr": mine[0] / peer[0]}
    return row


if __name__ == "__main__":
    print_table(zoo_parser(__doc__).parse_args().names, measure)

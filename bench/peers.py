"""Converts the zoo beside the other converters: how many times longer each takes, and how fast its result runs.

`latency` is our model's time as a multiple of the peer's, in the same runtime on one thread. A peer counts only where
its result is right. Each takes its own best route, and a Python peer's time is that of its converting call alone.
litert-torch and onnx2tf need environments of their own, which `make peers` installs.
"""

import itertools
import multiprocessing
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

import harness
import programs
import zoo
from measure import best_seconds, cost, print_table, scratch, zoo_parser
from nnferry.runtimes import Run

ENVIRONMENTS = Path(os.environ.get("NNFERRY_PEERS", harness.BUILD / "peers"))
LITERT_TORCH = """import litert_torch, sys, time, programs, zoo
made = zoo.make(sys.argv[1])
inputs, start = programs.feed(made, 0)[0], time.perf_counter()
litert_torch.convert(made.model, inputs).export("peer.tflite")
print(time.perf_counter() - start)"""


def timed(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def execute(folder: Path, program: Path, *words: object) -> str:
    variables = os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}
    command = [program, *map(str, words)]
    return subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True, text=True).stdout


def by_torch_onnx(name: str, folder: Path, _: Path) -> float:
    import onnxscript  # noqa: F401 - so that importing it is not timed

    program, path = torch.export.load(zoo.build(name)[0]), folder / "peer.onnx"
    seconds = timed(lambda: torch.onnx.export(program, f=path, external_data=False, verbose=False))
    shutil.copy(path, zoo.FOLDER / f"{name}.onnx")
    return seconds


def by_pnnx(name: str, folder: Path, program: Path) -> float:
    made = zoo.make(name)
    inputs = programs.feed(made, 0)[0]
    torch.jit.trace(made.model, inputs, check_trace=False).save(folder / "peer.pt")
    shapes = ",".join(f"{list(x.shape)}{'f32' if x.is_floating_point() else 'i64'}" for x in inputs).replace(" ", "")
    return timed(lambda: execute(folder, program, "peer.pt", "fp16=0", f"inputshape={shapes}"))


def by_litert_torch(name: str, folder: Path, program: Path) -> float:
    return float(execute(folder, program, "-c", LITERT_TORCH, name).split()[-1])


def by_onnx2tf(name: str, folder: Path, program: Path) -> float:
    shutil.copy(zoo.foreign_onnx(name), folder / "peer.onnx")  # It rewrites its input.
    seconds = timed(lambda: execute(folder, program, "-i", "peer.onnx", "-o", "."))
    (folder / "peer_float32.tflite").rename(folder / "peer.tflite")
    return seconds


@dataclass
class Peer:
    target: str
    convert: Callable[[str, Path, Path], float]
    program: Path
    flags: tuple[str, ...] = ()  # ours, for the same ports


PEERS = {
    "torch.onnx": Peer("onnx", by_torch_onnx, Path(sys.executable)),
    "pnnx": Peer("ncnn", by_pnnx, Path(find_spec("pnnx").origin).with_name("pnnx")),
    "litert-torch": Peer("tflite", by_litert_torch, ENVIRONMENTS / "litert/bin/python"),
    "onnx2tf": Peer("tflite", by_onnx2tf, ENVIRONMENTS / "onnx2tf/bin/onnx2tf", ("--channels-last", "all")),
}


def ncnn_call(path: Path, inputs: list) -> Callable[[], list]:
    """Without either converter's script, as a C++ program would."""
    import ncnn

    net, script = ncnn.Net(), Path(str(path).replace(".ncnn.param", "_ncnn.py")).read_text()
    net.opt.num_threads, net.opt.use_fp16_storage, net.opt.use_fp16_packed = 1, False, False
    if net.load_param(str(path)) or net.load_model(str(path.with_suffix(".bin"))):
        raise RuntimeError("ncnn cannot load it")
    arrays = [x if f"ncnn.Mat(in{i}.numpy())" in script else x[0] for i, x in enumerate(inputs)]
    arrays = [np.ascontiguousarray(x, np.int32 if x.dtype.kind == "i" else np.float32) for x in arrays]

    def call() -> list:
        with net.create_extractor() as extractor:
            for i, x in enumerate(arrays):
                extractor.input(f"in{i}", ncnn.Mat(x).clone())
            return [np.array(extractor.extract(name)[1]) for name in net.output_names() if name.startswith("out")]

    return call


def tflite_inputs(path: Path, inputs: list) -> list:
    """In the file's order, layout and integer width."""
    from ai_edge_litert.interpreter import Interpreter

    ports = Interpreter(str(path)).get_input_details()
    names = [port["name"] for port in ports]
    if all("args_" in name for name in names):
        inputs = [inputs[sorted(names).index(name)] for name in names]
    turned = (x if x.shape == tuple(port["shape"]) else np.moveaxis(x, 1, -1) for x, port in zip(inputs, ports))
    return [np.ascontiguousarray(x, port["dtype"]) for x, port in zip(turned, ports)]


def call_of(path: Path, target: str, inputs: list) -> Callable[[], list]:
    if target == "ncnn":
        return ncnn_call(path, inputs)
    run: Run = harness.load(path, target)
    inputs = tflite_inputs(path, inputs) if target == "tflite" else inputs
    return lambda: run(inputs)


def is_among(want: np.ndarray, results: list) -> bool:
    views = itertools.chain(results, (np.moveaxis(y, -1, 1) for y in results if y.ndim > 2))
    return any(
        y.size == want.size and abs(y.ravel() - want.ravel()).max() <= zoo.TOLERANCE * np.ptp(want) for y in views
    )


def latency(name: str, target: str, ours: Path, theirs: Path) -> float:
    inputs, outputs = zoo.build(name)[1][0]
    calls = [call_of(path, target, list(inputs)) for path in (ours, theirs)]
    for whose, call in zip(("our", "its"), calls):
        if not all(is_among(want, call()) for want in outputs):
            raise RuntimeError(f"{whose} result is wrong")
    mine, peers = best_seconds(calls)
    return mine / peers


def measure(name: str, peer: Peer) -> dict[str, float]:
    suffix = harness.SUFFIXES[peer.target]
    with scratch() as ours, scratch() as theirs:
        mine = cost([harness.COMMAND, "convert", zoo.build(name)[0], "-o", f"m{suffix}", *peer.flags], Path(ours))
        try:
            seconds = peer.convert(name, Path(theirs), peer.program)
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:  # A wrong file may crash.
                ratio = pool.submit(latency, name, peer.target, Path(ours, f"m{suffix}"), Path(theirs, f"peer{suffix}"))
                return {"times faster": seconds / mine.seconds, "latency": ratio.result()}
        except Exception as error:
            print(f"{name:30} left out: {' '.join(str(error).split())[:80]}", flush=True)
            return {}


if __name__ == "__main__":
    parser = zoo_parser(__doc__)
    parser.add_argument("--peers", default=",".join(PEERS), help="with commas between them")
    options = parser.parse_args()
    for title in options.peers.split(","):
        installed = PEERS[title].program.exists()
        print(f"Beside {title}" if installed else f"{title} is not installed; run `make peers`", flush=True)
        if installed:
            print_table(options.names, lambda name, title=title: measure(name, PEERS[title]))

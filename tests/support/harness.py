"""Runs the command, and compares what it wrote, in the real runtime, with the source."""

import importlib
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from nnferry.runtimes import as_pairs
from nnferry.targets import targets

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NNFERRY_BUILD", ROOT / "build")).resolve()
COMMAND = BUILD / "nnferry"
SUFFIXES = {target.name: target.suffix for target in targets()}
REFUSED = 3


class Refused(AssertionError):
    """The command said, where that was not expected, that the target cannot express the model."""


class Fault(Exception):
    """The command reported an internal error. No handler of a refusal or a mismatch catches this."""


def nnferry(*arguments, status=0, **options):
    """Runs the command, which has to exit with `status` and must not report a fault of its own."""
    done = subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, errors="replace", timeout=300, **options
    )
    if "internal error" in done.stderr:
        raise Fault(done.stderr)
    if done.returncode == REFUSED and status != REFUSED:
        raise Refused(f"exit {REFUSED}: {done.stderr}")
    assert done.returncode == status, f"exit {done.returncode}: {done.stderr}"
    return done


def convert(source, folder, target="onnx", *flags):
    output = Path(folder) / f"converted{SUFFIXES[target]}"
    nnferry("convert", source, "-o", output, *flags)
    return output


def refusal(source, folder, target="onnx", *flags, status=REFUSED):
    """The message of a conversion that has to fail, and to leave nothing behind."""
    output = Path(folder) / "refused" / f"converted{SUFFIXES[target.partition('@')[0]]}"
    message = nnferry("convert", source, "-o", output, *flags, status=status).stderr
    assert not list(output.parent.glob("*"))
    return message


def evaluator(path, *flags):
    """`nnferry run`, in the form of a runtime."""

    def run(arrays):
        with tempfile.TemporaryDirectory() as folder:
            inputs = []
            for i, x in enumerate(arrays):
                np.save(f"{folder}/{i}.npy", x)
                inputs += ["-i", f"{folder}/{i}.npy"]
            nnferry("run", path, *inputs, "-o", f"{folder}/out", *flags)
            count = len(list(Path(folder, "out").glob("output_*.npy")))
            return [np.load(f"{folder}/out/output_{i}.npy") for i in range(count)]

    return run


def load(path, target):
    if target == "onnx":
        import onnx

        onnx.checker.check_model(path, full_check=True)
    return importlib.import_module(f"nnferry.runtimes.{target}").load(path)


def converted(source, folder, target, *flags):
    """The source, converted and loaded in the target's runtime, or in a rig. The target `run` is the evaluator."""
    if "@" in target:
        return importlib.import_module("rigs").converted(source, folder, target, *flags)
    return evaluator(source, *flags) if target == "run" else load(convert(source, folder, target, *flags), target)


def assert_close(got, want, tolerance=1e-4):
    """Shapes, dtypes, integers and what is not finite are exact. Errors count as a share of the output's size."""
    assert len(got) == len(want)
    for i, (g, w) in enumerate(zip(got, want)):
        g, w = as_pairs(np.asarray(g)), as_pairs(np.asarray(w))
        assert (g.shape, g.dtype) == (w.shape, w.dtype), f"output {i}"
        if w.dtype.kind != "f":
            np.testing.assert_array_equal(g, w, f"output {i}")
            continue
        size = float(np.abs(w[np.isfinite(w)]).max(initial=0))
        share = max(tolerance, 1e-2) if w.dtype == np.float16 else tolerance
        np.testing.assert_allclose(g, w, rtol=0, atol=share * size + 1e-6, err_msg=f"output {i}")

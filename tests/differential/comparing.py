"""Converts a source, runs the result, and says how it differs."""

import importlib
import os
import pickle
import signal
import tempfile
from pathlib import Path

import numpy as np

import nnferry

FILES = {
    "onnx": "m.onnx",
    "tflite": "m.tflite",
    "ncnn": "m.ncnn.param",
    "pnnx": "m.pnnx.param",
    "nnf": "m.nnf",
    "run": "",
}
TOLERANCE = 2e-3


def forked(function, *args, limit=60):
    """`function(*args)` in a silent child. An exception or a crash comes back as a RuntimeError object."""
    reader, writer = os.pipe()
    if not (pid := os.fork()):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        signal.alarm(limit)
        with os.fdopen(writer, "wb") as pipe:
            pickle.dump(caught(function, *args), pipe)
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as pipe:
        data = pipe.read()
    status = os.waitpid(pid, 0)[1]
    return pickle.loads(data) if data else RuntimeError(f"died of signal {status & 127}")


def difference(got, want, tolerance=TOLERANCE):
    """None, or what differs."""
    if len(got) != len(want):
        return f"{len(got)} outputs, not {len(want)}"
    for i, (g, w) in enumerate(zip(map(np.asarray, got), want)):
        if (g.shape, g.dtype) != (w.shape, w.dtype):
            return f"output {i} is {g.dtype}{list(g.shape)}, not {w.dtype}{list(w.shape)}"
        wrong = g != w
        if w.dtype.kind == "f":
            scale = max(float(np.abs(w[np.isfinite(w)]).max(initial=0)), 0.05)
            wrong = ~np.isclose(g.astype(float), w.astype(float), 0, tolerance * scale, equal_nan=True)
        if wrong.any():
            return f"output {i}: {wrong.sum()} of {w.size} differ, such as {g[wrong][:3]} for {w[wrong][:3]}"
    return None


def convert_and_compare(source, target, runs):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, FILES[target]) if FILES[target] else source
        try:
            if path != source:
                nnferry.convert(source, path)
            if target in ("run", "nnf"):
                model = nnferry.Model(path, threads=1)
        except nnferry.UnsupportedError as error:
            return "refused", " ".join(str(error).split())[:300]
        except nnferry.Error as error:
            return "FAILED", " ".join(str(error).split())[:300]
        if target in ("run", "nnf"):
            run = lambda arrays: model(*arrays)  # noqa: E731
        else:
            run = importlib.import_module(f"nnferry.runtimes.{target}").load(path)
        for arrays, want in runs:
            if problem := difference(run(arrays), want):
                return "WRONG", f"{problem}; inputs {[x.shape for x in arrays]}"
    return "ok", ""


def caught(function, *args):
    """Like `forked`, in this process."""
    try:
        return function(*args)
    except Exception as error:
        return RuntimeError(" ".join(f"{type(error).__name__}: {error}".split())[:300])


def verdict(source, target, runs, call=forked):
    result = call(convert_and_compare, source, target, runs)
    return ("BROKEN", str(result)) if isinstance(result, Exception) else result


def stable_runs(evaluate, feeds):
    runs, rng = [], np.random.default_rng(0)
    for arrays in feeds:
        try:
            want = evaluate(arrays)
            nudged = [
                [
                    np.asarray(x * (1 + 3e-6 * rng.standard_normal(x.shape)), x.dtype) if x.dtype.kind == "f" else x
                    for x in arrays
                ]
                for _ in range(4)
            ]
            if not any(difference(evaluate(other), want, TOLERANCE / 2) for other in nudged):
                runs.append((arrays, want))
        except Exception:
            continue
    return runs

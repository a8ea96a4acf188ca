"""Random graphs through every target and its runtime, against ONNX Runtime without its optimizer.

`RANDOM_GRAPHS=1000:5000` picks other seeds. A failure is shrunk before it is shown.
"""

import os
import subprocess

import onnx
import pytest

import harness
import rigs
from onnx_text import save
from rewritable_graphs import RewritableGraph, random_recipe
from stable_examples import TOLERANCE, agree, examples

SEEDS = range(*map(int, os.environ.get("RANDOM_GRAPHS", "0:25").split(":")))
# The causes for which a target may refuse a graph. Between them, they stop about one graph in eight.
LOOPS = "does not run a fixed number of times"
REFUSALS = {
    "run": (),
    "onnx": (),
    "tflite": (),
    "ncnn": (LOOPS, "needs bounds and steps", "depends on the data", "no float64", "only up to 2^24"),
    "pnnx": (LOOPS,),
    "nnf": (),
}
# The rigs that compute in float32.
RIGS = ["ncnn@arm", "ncnn@vulkan", "ncnn@oldest", "tflite@gpu", "tflite@oldest", "onnx@oldest"]


def is_expected(refusal, causes):
    _, *lines = refusal.splitlines()
    return lines and all(any(cause in line for cause in causes) for line in lines)


def outcome(shape, steps, target, level, folder):
    """How many inputs gave the right outputs, or else a text that says what went wrong."""
    graph, (kind, _, rig) = RewritableGraph(shape, steps), target.partition("@")
    if not graph.nodes or (rig == "gpu" and None in shape):  # The accelerator takes fixed sizes only.
        return 0
    path, output = save(graph.model(), folder), folder / f"converted{harness.SUFFIXES.get(kind)}"
    cases = list(examples(path, shape))
    try:
        if target != "run":
            command = [harness.COMMAND, "convert", path, "-o", output, "-O", level]
            done = subprocess.run(command, capture_output=True, text=True, timeout=60)
            if done.returncode == harness.REFUSED and is_expected(done.stderr, REFUSALS[kind]):
                return 0
            assert done.returncode == 0 and "internal error" not in done.stderr, done.stderr
        if rig:
            model = rigs.Loaded(output, target, done.stderr)
        else:
            model = harness.evaluator(path, "-O", level) if target == "run" else harness.load(output, target)
        for inputs, want in cases:
            assert agree(model(inputs), want, TOLERANCE), f"the outputs differ for an input of {inputs[0].shape}"
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return len(cases)


def shrunk(shape, steps, *how):
    """The failure of as few of the steps as will still fail."""
    for i in reversed(range(len(steps))):
        if isinstance(outcome(shape, fewer := steps[:i] + steps[i + 1 :], *how), str):
            return shrunk(shape, fewer, *how)
    return f"{outcome(shape, steps, *how)}\n{onnx.printer.to_text(RewritableGraph(shape, steps).model().graph)}"


@pytest.mark.parametrize("level", "02")
@pytest.mark.parametrize("target", [*REFUSALS, *RIGS])
def test_random_graphs(target, level, tmp_path):
    compared = 0
    for seed in SEEDS:
        case = *random_recipe(seed), target, level, tmp_path
        result = outcome(*case)
        assert isinstance(result, int), f"seed {seed}: {shrunk(*case)}"
        compared += result > 0
    assert compared >= 0.8 * len(SEEDS)

"""A refusal lists every cause, says what to do about each, and is what `inspect` foretells."""

import numpy as np
import pytest
import torch

import harness
import nnferry
from onnx_models import model, noise
from onnx_text import save
from verifying import DIGITS, exported

BRANCHES = """(float[1,1,T] x, bool wide) => (float[1,4] y) {
    y = If(wide) <
        then_branch = high () => (float[1,4] a) { frame = Conv<strides=[16]>(x, long) a = Squeeze(frame, last) },
        else_branch = low () => (float[1,4] b) { frames = Conv<strides=[8]>(x, short) b = Squeeze(frames, last) }> }"""

MODELS = {
    "sequence passed on": model("(seq(float[2]) x) => (seq(float[2]) y) { y = Identity(x) }"),
    "sequence and search": model(
        "(seq(float[2]) s, float[4] x) => (float[?] y, int64[1,?] z) "
        "{ y = ConcatFromSequence<axis=0>(s) z = NonZero(x) }"
    ),
    "text": model("(string[2] x) => (string[2] y) { y = Identity(x) }"),
    "custom": model("(float[2] x) => (float[2] y) { y = my.Secret(x) }", domains=["my"]),
    "axes as an input": model("(float[2,3] x, int64[1] axes) => (float[?,?] y) { y = ReduceSum(x, axes) }"),
    "slice by data": model("(float[9] x, int64[1] a, int64[1] b) => (float[?] y) { y = Slice(x, a, b) }"),
    "empty": model("(float[0,3] x) => (float[0,3] y) { y = Relu(x) }"),
    "doubles": model("(double[3] x) => (double[3] y) { y = Exp(x) }"),
    "remainder": model("(int64[3] x, int64[3] k) => (int64[3] y) { y = Mod(x, k) }"),
    "no size suits both branches": model(BRANCHES, long=noise(4, 1, 16), short=noise(4, 1, 8), last=np.int64([2])),
}


def causes(message):
    lines = [line for line in message.splitlines() if not line.startswith("nnferry: note:")]
    return [line for line in lines if not line.endswith(":")]


@pytest.mark.parametrize("name", MODELS)
def test_inspect_agrees_with_convert_and_each_cause_has_one_remedy(name, tmp_path):
    source = save(MODELS[name], tmp_path)
    taken = {target: verdict["supported"] for target, verdict in nnferry.inspect(source)["targets"].items()}
    assert set(taken) == set(harness.SUFFIXES)
    assert not all(taken.values())
    for target in harness.SUFFIXES:
        if taken[target]:
            assert harness.convert(source, tmp_path, target).exists()
        else:
            assert {line.count("; ") for line in causes(harness.refusal(source, tmp_path, target))} == {1}


def test_a_port_does_not_hide_a_node(tmp_path):
    message = harness.refusal(save(MODELS["sequence and search"], tmp_path), tmp_path, "ncnn")
    assert "input 's'" in message
    assert "NonZero (output 'z')" in message


def test_state_a_node_and_a_size_are_listed_together(tmp_path):
    class Counts(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.total = torch.nn.Buffer(torch.zeros(3))

        def forward(self, x, nothing):
            self.total += x
            return self.total.nonzero(), nothing.relu()

    message = harness.refusal(exported(Counts(), tmp_path, torch.randn(3), torch.randn(0, 2)), tmp_path, "ncnn")
    for words in ("--state io", "aten.nonzero", "no empty tensors"):
        assert words in message


def test_branches_that_need_other_sizes_are_refused_until_one_is_fixed(tmp_path):
    source = save(MODELS["no size suits both branches"], tmp_path)
    assert "no size suits every part" in harness.refusal(source, tmp_path, "ncnn")
    assert harness.convert(source, tmp_path, "ncnn", "--input-shape", "x=1,1,16").exists()


@pytest.mark.parametrize("node", ["LayerNormalization(t, k)", "Mod<fmod=1>(t, k)"])
@pytest.mark.parametrize("target", ["tflite", "ncnn", "pnnx"])
def test_what_follows_a_custom_op_is_neither_a_cause_nor_our_fault(node, target, tmp_path):
    made = model(f"(float[2,3] x) => (float[2,3] y) {{ t = my.Secret(x) y = {node} }}", domains=["my"], k=noise(3))
    (cause,) = causes(harness.refusal(save(made, tmp_path), tmp_path, target))
    assert "my.Secret" in cause


@pytest.mark.parametrize("name", ["decompose", "tflite-select", "legalize"])
def test_what_is_required_cannot_be_disabled(name, tmp_path):
    assert "is required" in harness.refusal(DIGITS, tmp_path, "tflite", "--disable", name, status=2)

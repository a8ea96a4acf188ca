"""Nodes that the specification forbids or reads otherwise, and that ONNX Runtime runs. We do as it does."""

import numpy as np
import pytest

import harness
from onnx_models import model
from onnx_text import save
from small_cases import Case, ints, normal, positive

TARGETS = ["onnx", "tflite", "ncnn", "pnnx", "run", "nnf"]
X, IMAGE, SHORT = normal(2, 3, 4), normal(1, 2, 5, 6), normal(1, 2, 2)
ONE = np.int64(1)


def case(nodes, x=X, opset=20, sizes=None, **weights):
    return Case(nodes, {"x": x}, sizes and {"x": sizes}, opset, **weights)


CASES = {
    "no axes to squeeze": case("y = Squeeze(x, a)", normal(1, 3, 1), a=ints()),
    "an axis twice": case("s = Squeeze(x, a) y = ReduceSum(s, b)", normal(4, 3, 1), a=ints(2, -1), b=ints(1, -1)),
    "keepdims of 2": case("y = ReduceMax<keepdims=2>(x, a)", a=ints(1)),
    "backwards to the largest int64": case("y = Slice(x, a, e, k, a)", a=ints(-1), e=ints(2**63 - 1), k=ints(2)),
    "backwards to the largest int32": case("y = Slice(x, a, e, k, a)", a=ints(-1), e=ints(2**31 - 1), k=ints(2)),
    "backwards from before the start": case("y = Slice(x, a, a, k, s)", a=ints(-100), k=ints(1), s=ints(-1)),
    "unbind": case("q = SplitToSequence<axis=1, keepdims=0>(x, k) y = SequenceAt(q, k)", k=ONE),
    "a signal of two axes": case("y = STFT(x, h, w)", normal(2, 32), h=np.int64(4), w=positive(8)),
    "a shape of two axes": case("y = Expand(x, a)", a=ints(5, 2, 3, 4)[None]),
    "more slopes than inputs": case("y = PRelu(x, w)", normal(3, 1), w=normal(2, 3, 4)),
    "scales that change no size": case('y = Resize<mode="linear">(x, , k)', IMAGE, k=np.float32([1, 1, 1.1, 1.1])),
    "a sample on a border": case(
        'y = Resize<nearest_mode="floor", coordinate_transformation_mode="asymmetric">(x, , , k)',
        normal(1, 2, 80, 7),
        k=ints(1, 2, 24, 7),
    ),
    "nearly a tie": case('y = Resize<nearest_mode="round_prefer_ceil">(x, , , k)', normal(1, 2, 14), k=ints(1, 2, 1)),
    "a negative power": case("y = Pow(x, k)", ints(2, 1, -1, 3), k=-ONE),
    "a crop beyond the axis": case("y = Pad(x, p)", p=ints(0, 0, -5, 0, 0, 3)),
    "a dilated SAME": case('y = MaxPool<kernel_shape=[2,3], dilations=[2,2], auto_pad="SAME_UPPER">(x)', IMAGE),
    "SAME below zero": case('y = AveragePool<kernel_shape=[1,2], strides=[4,6], auto_pad="SAME_LOWER">(x)', IMAGE),
    "no window at all": case("p = MaxPool<kernel_shape=[3]>(x) y = Concat<axis=2>(p, x)", SHORT),
}
for op, more, opset in [
    ("MaxPool", "", 20),
    ("LpPool", "", 20),
    ("AveragePool", "", 20),
    ("AveragePool", ", count_include_pad=1", 17),
]:
    for sizes in (None, "[1,2,n]"):
        nodes = f"y = {op}<kernel_shape=[3], strides=[2]{more}>(x)"
        CASES[f"{op}{more} on too short an input, {sizes or 'fixed'}"] = case(nodes, SHORT, opset, sizes)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CASES)
def test_node(name, target, tmp_path):
    CASES[name].check(tmp_path, target)


BY_RATE = """y = If(wide) <
    then_branch = high () => (float[1,4] a) { frame = Conv <strides=[16]> (x, long) a = Squeeze(frame, last) },
    else_branch = low () => (float[1,4] b) { frames = Conv <strides=[8]> (x, short) b = Squeeze(frames, last) }>"""
WEIGHTS = {"long": normal(4, 1, 16), "short": normal(4, 1, 8), "last": ints(2)}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("flags", [(), ("--input-shape", "given=1,1,16")], ids=["computed", "by an option"])
def test_branch_that_is_invalid_but_not_taken(flags, target, tmp_path):
    x, first = normal(1, 1, 16), "x = Identity(given)" if flags else "s = Neg(minus) x = Reshape(given, s)"
    inputs, minus = {"given": x, "wide": np.array([True])}, ints(-1, -1, -16)
    source = Case(f"{first} {BY_RATE}", inputs, {"given": "[1,1,n]"}, minus=minus, **WEIGHTS)
    loaded = source.check(tmp_path, target, *flags)
    if target in ("ncnn", "nnf"):  # Their kernels read beyond a table without failing.
        assert np.isnan(loaded([x, np.array([False])])[0]).all()
    else:
        with pytest.raises(Exception, match=r"(?i)index|indices|bounds"):
            loaded([x, np.array([False])])


def test_two_invalid_branches_are_an_error(tmp_path):
    source = model(f"(float[1,1,40] x, bool[1] wide) => (float y) {{ {BY_RATE} }}", 20, **WEIGHTS)
    assert "Squeeze" in harness.refusal(save(source, tmp_path), tmp_path, status=1)

"""The support matrix, held against what `convert` does."""

import json
import re

import onnx
import pytest

import harness
from harness import nnferry
from onnx_text import parse, save


@pytest.fixture(scope="module")
def matrix():
    return json.loads(nnferry("ops", "--json").stdout)["ops"]


def test_every_op_is_measured_for_every_target(matrix):
    """An op without a valid sample, or a fault on one, would make the command fail."""
    assert len(matrix) > 200
    for row in matrix.values():
        assert list(row) == ["run", *harness.SUFFIXES]
        assert set(row.values()) <= {"native", "decomposed", "no"}
    lines = nnferry("ops").stdout.splitlines()[1 : 1 + len(matrix)]
    assert [line.split() for line in lines] == [[op, *row.values()] for op, row in matrix.items()]


IMAGE = "(float[1,4,6,8] x) => (float[1,4,6,8] y)"
MODELS = {
    "Bernoulli": IMAGE + "{ y = Bernoulli(x) }",
    "BitwiseAnd": "(int32[1,8] a, int32[1,8] b) => (int32[1,8] y) { y = BitwiseAnd(a, b) }",
    "Compress": "(float[1,4,6,8] x, bool[8] keep) => (float[1,4,6,?] y) { y = Compress<axis = 3>(x, keep) }",
    "Erf": IMAGE + "{ y = Erf(x) }",
    "If": """(float[1,8] x, bool c) => (float[1,8] y) { y = If(c) <
        then_branch = yes () => (float[1,8] a) { a = Sin(x) },
        else_branch = no () => (float[1,8] b) { b = Cos(x) }> }""",
    "Loop": """(float[1,8] x) => (float[1,8] y) <int64 trips = {50}, bool on = {1}> { y = Loop(trips, on, x) <
        body = step (int64 i, bool go, float[1,8] v) => (bool more, float[1,8] w) {
            more = Identity(go) w = Sin(v) }> }""",
    "NonZero": "(float[1,4,6,8] x) => (int64[4,?] y) { y = NonZero(x) }",
    "RandomNormal": IMAGE + "{ noise = RandomNormal<shape = [1,4,6,8]>() y = Add(x, noise) }",
    "Softmax": IMAGE + "{ y = Softmax(x) }",
    "Unique": "(float[1,4,6,8] x) => (float[?] y) { y = Unique(x) }",
}


@pytest.mark.parametrize("target", harness.SUFFIXES)
@pytest.mark.parametrize("op", MODELS)
def test_no_means_that_convert_refuses(matrix, tmp_path, op, target):
    source = save(parse(MODELS[op]), tmp_path)
    if matrix[op][target] == "no":
        assert op in harness.refusal(source, tmp_path, target)
    else:
        assert harness.convert(source, tmp_path, target).exists()


@pytest.mark.parametrize(
    ("op", "target", "word"),
    [
        ("If", "ncnn", "decomposed"),
        ("Loop", "ncnn", "decomposed"),
        ("Compress", "ncnn", "no"),
        ("Bernoulli", "ncnn", "no"),
        ("RandomNormal", "ncnn", "no"),
        ("BitwiseNot", "tflite", "decomposed"),  # as a subtraction
        ("Squeeze", "tflite", "decomposed"),  # as a RESHAPE
        ("Conv", "tflite", "native"),  # under another name, between transposes
        ("Log", "tflite", "native"),  # with a guard around it
        ("Loop", "tflite", "native"),
        ("Clip", "pnnx", "native"),
        ("Attention", "onnx", "native"),  # beyond the default opset
        ("Attention", "run", "decomposed"),
    ],
)
def test_cells(matrix, op, target, word):
    assert matrix[op][target] == word


@pytest.mark.parametrize("op", ["Erf", "If", "Loop", "Softmax"])
def test_native_means_that_the_file_has_the_op(matrix, tmp_path, op):
    source = save(parse(MODELS[op]), tmp_path)
    nodes = onnx.load(harness.convert(source, tmp_path, "onnx")).graph.node
    layers = re.findall(r"^\w+", harness.convert(source, tmp_path, "ncnn").read_text(), re.MULTILINE)
    assert (matrix[op]["onnx"] == "native") == (op in [node.op_type for node in nodes])
    assert (matrix[op]["ncnn"] == "native") == (op in layers)

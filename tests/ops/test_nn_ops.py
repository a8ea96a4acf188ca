"""The layer ops' evaluators and decompositions beside ONNX Runtime, on random attributes. NNFERRY_SEEDS tries more."""

import os
import subprocess

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import harness
from nn_cases import GENERATORS, Case, Fixed, Random, expected, fixed, saved
from nnferry.runtimes.onnx import load

SEEDS = range(int(os.environ.get("NNFERRY_SEEDS", "8")))
DECOMPOSE = harness.BUILD / "tests/decompose"
PRIMITIVE = {"MatMul", "NonMaxSuppression"}
NEEDS_FIXED_SIZES = {"Det"}


def decomposed(source, op):
    output = source.with_name("decomposed.onnx")
    done = subprocess.run([DECOMPOSE, op, source, output], capture_output=True, text=True)
    assert done.returncode == 0 and "internal error" not in done.stderr, done.stderr
    assert op not in {node.op_type for node in onnx.load(output).graph.node}
    return load(output, optimize=False)


def run_arguments(folder, op, case):
    arguments = ["run", saved(folder, op, case), "-o", folder]
    for i, x in enumerate(case.fed):
        np.save(folder / f"{i}.npy", x)
        arguments += ["-i", folder / f"{i}.npy"]
    return arguments


def assert_same(got, want, case):
    if not case.steps:
        return harness.assert_close(got, want, 2e-4)
    errors = np.abs(got[0].astype(int) - want[0])
    assert got[0].dtype == want[0].dtype and errors.max() <= case.steps and errors.mean() < 0.05


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("op", GENERATORS)
def test_random_node(op, seed, tmp_path):
    case = GENERATORS[op](Random([seed, *op.encode()]), op)
    print(case.attributes, [np.shape(getattr(x, "array", x)) for x in case.inputs])
    want = expected(tmp_path, op, case)
    source = saved(tmp_path, op, case, symbolic=seed % 2 == 1 and op not in NEEDS_FIXED_SIZES)
    assert_same(harness.evaluator(source, "--training")(case.fed), want, case)
    if op not in PRIMITIVE:
        assert_same(decomposed(source, op)(case.fed), want, case)


def ones(*sizes):
    return np.ones(sizes, np.float32)


IMAGE, FILTERS, HEADS = ones(1, 4, 5, 5), ones(2, 4, 3, 3), ones(1, 2, 3, 4)
CELL = [ones(2, 1, 3), ones(1, 8, 3), ones(1, 8, 2)]
INVALID = [
    ("Conv", [IMAGE, ones(2, 3, 3, 3)], {}, "channels of input and weights differ"),
    ("Conv", [IMAGE, ones(2, 4, 3)], {}, "'w' must have 4 axes"),
    ("Conv", [IMAGE, ones(2, 4, 6, 3)], {}, "does not fit axis 2"),
    ("Conv", [IMAGE, ones(2, 4, 0, 3)], {}, "kernel is empty"),
    ("Conv", [IMAGE, FILTERS, ones(3)], {}, "'b' must be f32[2]"),
    ("Conv", [IMAGE, FILTERS], {"group": 0}, "'group' cannot be 0"),
    ("Conv", [IMAGE, FILTERS], {"strides": [1, 0]}, "'strides' cannot hold 0"),
    ("Conv", [IMAGE, FILTERS], {"dilations": [1, 2**62]}, "'dilations' cannot hold"),
    ("Conv", [IMAGE, FILTERS], {"pads": [1, 1]}, "'pads' must have 4 entries"),
    ("Conv", [IMAGE, FILTERS], {"auto_pad": "SAME"}, "'auto_pad' cannot be"),
    ("Conv", [IMAGE, FILTERS], {"kernel_shape": [3, 2]}, "'kernel_shape' and the weights differ"),
    ("ConvTranspose", [IMAGE, ones(4, 1, 3, 3)], {"group": 3}, "multiple of 3"),
    ("ConvTranspose", [IMAGE, ones(4, 1, 3, 3)], {"pads": [9, 0, 0, 0]}, "does not fit axis 2"),
    ("DeformConv", [IMAGE, FILTERS, ones(1, 9, 3, 3)], {}, "'offset' must be f32[1,18,3,3]"),
    ("Col2Im", [ones(1, 4, 5), fixed([3, 3]), fixed([2, 2])], {}, "blocks that are given and that fit"),
    ("MaxPool", [ones(5, 5)], {"kernel_shape": [2]}, "at least 3 axes"),
    ("AveragePool", [IMAGE], {"kernel_shape": [2, -1]}, "'kernel_shape' cannot hold -1"),
    ("MaxUnpool", [ones(1, 1, 2), np.array([[[0, 99]]])], {"kernel_shape": [2]}, "99"),
    ("MatMul", [ones(2, 3), ones(4, 2)], {}, "inner sizes differ"),
    ("MatMul", [ones(), ones(4, 2)], {}, "at least 1"),
    ("Gemm", [ones(2, 3), ones(3, 4), ones(3)], {}, "'c' must broadcast to f32[2,4]"),
    ("Det", [ones(2, 3)], {}, "rows and columns differ"),
    ("Einsum", [ones(2, 3)], {"equation": "ijk"}, "does not match"),
    ("Einsum", [ones(2, 3)], {"equation": "ij,jk"}, "more terms"),
    ("Einsum", [ones(2, 3)], {"equation": "ij->k"}, "in no input"),
    ("Einsum", [ones(2, 3)], {"equation": "i.j"}, "malformed"),
    ("Einsum", [ones(2, 3)], {"equation": "ii"}, "diagonal differ"),
    ("BatchNormalization", [IMAGE, ones(4), ones(4), ones(3), ones(4)], {}, "'input_mean' must be f32[4]"),
    ("GroupNormalization", [IMAGE, ones(4), ones(4)], {"num_groups": 3}, "multiple of 3"),
    ("LayerNormalization", [IMAGE, ones(5)], {"axis": 4}, "axis 4 is out of range"),
    ("LRN", [IMAGE], {"size": 0}, "'size' cannot be 0"),
    ("Attention", [ones(1, 3, 8)] * 3, {}, "need 'q_num_heads'"),
    ("Attention", [ones(1, 3, 3, 4), HEADS, HEADS], {}, "query heads (3) must be a multiple of 2"),
    ("Attention", [HEADS, HEADS, HEADS, ones(3, 4)], {}, "'attn_mask' must broadcast"),
    ("RotaryEmbedding", [HEADS, ones(1, 3, 3), ones(1, 3, 3)], {}, "'cos_cache' must be"),
    ("LSTM", CELL, {"hidden_size": 3}, "'w' must be f32[1,12,3]"),
    ("LSTM", CELL, {"activations": ["Tanh"]}, "activation 1 is missing"),
    ("Resize", [IMAGE], {}, "either 'scales' or 'sizes'"),
    ("Resize", [IMAGE, None, ones(2)], {}, "'scales' must be f32[4]"),
    ("Resize", [IMAGE, None, np.float32([1, 1, np.nan, 1])], {}, "a scale cannot be nan"),
    ("Resize", [IMAGE, None, ones(2)], {"axes": [3, -1]}, "twice"),
    ("GridSample", [IMAGE, ones(1, 2, 2, 3)], {}, "coordinates and the image's axes differ"),
    ("RoiAlign", [IMAGE, ones(1, 4), np.array([7])], {}, "out of range"),
    ("NonMaxSuppression", [ones(1, 3, 4), ones(1, 1, 5)], {}, "'boxes' must be f32[1,5,4]"),
    ("NegativeLogLikelihoodLoss", [ones(2, 3), np.array([0, 3])], {}, "out of range"),
]


@pytest.mark.parametrize(("op", "inputs", "attributes", "message"), INVALID, ids=lambda x: x if type(x) is str else "")
def test_invalid_node_is_rejected(op, inputs, attributes, message, tmp_path):
    assert message in harness.nnferry(*run_arguments(tmp_path, op, Case(inputs, attributes, opset=23)), status=1).stderr


def damage(r, case):
    """Changes one size of an input, its rank, or one integer attribute."""
    names = [name for name, value in case.attributes.items() if np.asarray(value).dtype.kind == "i"]
    if names and r.int(0, 1):
        name = r.pick(*names)
        value = np.array(case.attributes[name])
        value.flat[r.int(0, value.size - 1)] = r.pick(-(2**63), -1, 0, 1, 7, 100, 2**63 - 1)
        case.attributes[name] = value.tolist()
        return
    i = r.pick(*(i for i, x in enumerate(case.inputs) if x is not None))
    x = getattr(case.inputs[i], "array", case.inputs[i])
    sizes, axis = list(x.shape), r.int(0, max(x.ndim - 1, 0))
    sizes[axis : axis + 1] = r.pick([], [0], [0], [1], [7], [1, 2])
    case.inputs[i] = np.resize(x, sizes)


@pytest.mark.parametrize("op", GENERATORS)
def test_damaged_node_never_crashes(op, tmp_path):
    for seed in SEEDS:
        r = Random([seed, *op.encode()])
        case = GENERATORS[op](r, op)
        damage(r, case)
        run = [harness.COMMAND, *run_arguments(tmp_path, op, case)]
        for command in run, [DECOMPOSE, op, tmp_path / "model.onnx", tmp_path / "decomposed.onnx"]:
            done = subprocess.run(command, capture_output=True, text=True, timeout=60)
            assert done.returncode in (0, 1, 2, 3) and "internal error" not in done.stderr, (seed, done.stderr)


def test_recurrence_without_steps_keeps_its_states(tmp_path):
    case = Case([ones(0, 1, 3), *CELL[1:], None, None, ones(1, 1, 2)], outputs=3)
    got = harness.evaluator(saved(tmp_path, "LSTM", case))(case.fed)
    harness.assert_close(got, [ones(0, 1, 1, 2), ones(1, 1, 2), 0 * ones(1, 1, 2)])


def test_threads_do_not_change_the_result(tmp_path):
    r = Random(0)
    case = Case([r.floats(1, 64, 30, 30), Fixed(r.floats(50, 64, 3, 3))], {"pads": [1, 1, 1, 1]})
    source = saved(tmp_path, "Conv", case)
    one, five = (harness.evaluator(source, "--threads", count)(case.fed) for count in (1, 5))
    np.testing.assert_array_equal(one[0], five[0])
    harness.assert_close(five, expected(tmp_path, "Conv", case))


def test_folding_rounds_each_product_and_sum_on_every_cpu(tmp_path):
    r = Random(0)
    a, b = r.floats(7, 300), r.floats(300, 20)
    model = onnx.load(harness.convert(saved(tmp_path, "MatMul", Case([Fixed(a), Fixed(b)])), tmp_path))
    assert "MatMul" not in {node.op_type for node in model.graph.node}
    want = sum(a[:, k, None] * b[k] for k in range(300))
    np.testing.assert_array_equal(ReferenceEvaluator(model).run(None, {})[0], want)


def test_f64_convolution_keeps_its_precision(tmp_path):
    r = Random(0)
    case = Case([r.floats(2, 4, 6, dtype=np.float64), r.floats(6, 2, 3, dtype=np.float64)], {"group": 2}, 1, 21, True)
    got = harness.evaluator(saved(tmp_path, "Conv", case))(case.fed)
    np.testing.assert_allclose(got[0], expected(tmp_path, "Conv", case)[0], rtol=0, atol=1e-13)


def test_dropout_while_training_keeps_the_mean(tmp_path):
    case = Case([ones(10000), fixed(0.25, np.float32), np.array(True)], outputs=2)
    y, kept = harness.evaluator(saved(tmp_path, "Dropout", case))(case.fed)
    np.testing.assert_allclose(y, kept / 0.75, rtol=1e-6)
    assert 0.72 < kept.mean() < 0.78


@pytest.mark.parametrize("mask", [None, Fixed(np.tri(3, dtype=bool))])
def test_attention_has_no_guard_where_no_row_can_be_closed(mask, tmp_path):
    source = saved(tmp_path, "Attention", Case([HEADS, HEADS, HEADS, mask], {"is_causal": 1}, opset=23))
    decomposed(source, "Attention")
    ops = sorted(node.op_type for node in onnx.load(tmp_path / "decomposed.onnx").graph.node)
    assert ops == ["Add", "MatMul", "MatMul", "Mul", "Softmax", "Transpose"]

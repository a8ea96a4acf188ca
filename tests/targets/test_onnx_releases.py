"""The release of ONNX Runtime that the summary names, in the rig of that release."""

import re

import numpy as np
import pytest

import harness
import programs
import rigs
from onnx_models import model, run, samples
from onnx_text import parse, save
from rewritable_graphs import RewritableGraph, random_recipe
from stable_examples import TOLERANCE, agree, examples

RELEASES = re.findall(r"^rig onnx-(\S+)", (harness.ROOT / "tools/install_rigs.sh").read_text(), re.MULTILINE)
WEIGHTS = {
    "around": np.array([0, 0, 1, 1, 0, 0, 1, 1]),
    "crop": np.array([-4, 2]),
    "first": np.array([0]),
    "nine": np.array([9]),
    "three": np.array([3]),
    "lengths": np.array([0, 2]),
    "zero": np.array(0),
    "one": np.array(1),
    "step": np.float32(0.5),
    "point": np.uint8(3),
    "offset": np.int32(3),
    "gain": np.float32([2]),
    "gains": np.float32([1, 2, 3, 4]),
    "steps": np.float32([[1, 2], [3, 4]]),
    "hidden": np.array([[True, False], [False, False]]),
}
IMAGE = "float[1,3,8,11] x"
POOL = "kernel_shape=[3,3]"
COUNTED = f"{POOL}, count_include_pad=1"
CEILED = f"y = AveragePool<{COUNTED}, pads=[1,1,1,1], strides=[2,2], ceil_mode=1>(x)"
HEADS = "float[1,2,2,4] q, float[1,2,2,4] k"

# By reason: the release, the opset, the inputs, and nodes that make `y`.
REASONS = {
    "nothing": ("1.17", 20, IMAGE, "y = Relu(x)"),
    "even padding": ("1.17", 20, IMAGE, f"y = AveragePool<{COUNTED}, pads=[1,1,1,1]>(x)"),
    "zeros below a maximum": ("1.17", 20, IMAGE, f"r = Relu(x) p = Pad(r, around) y = MaxPool<{POOL}>(p)"),
    "a replaced NaN": ("1.17", 20, IMAGE, "n = IsNaN(x) m = Min(x, step) y = Where(n, step, m)"),
    "opset 21": ("1.18", 21, IMAGE, "y = Relu(x)"),
    "opset 22": ("1.21", 22, IMAGE, "y = Relu(x)"),
    "opset 23": ("1.23", 23, IMAGE, "y = Relu(x)"),
    "opset 26": ("1.25", 26, IMAGE, "y = Relu(x)"),
    "opset 28": ("1.32", 28, IMAGE, "y = Relu(x)"),
    "a late dtype": ("1.21", 20, "int8[4] x", "y = Mul(x, x)"),
    "a late dtype in a later slot": ("1.32", 20, "int8[4] x, bool[4] c", "n = Neg(x) y = Where(c, x, n)"),
    "a late kernel": ("1.25", 22, IMAGE, "y = LpNormalization(x)"),
    "a float64 Gemm": ("1.18", 20, "double[4,4] x", "g = Gemm(x, x, x) y = Tanh(g)"),
    "a float64 gate": ("1.32", 20, "double[4] x", "s = Sigmoid(x) y = Mul(x, s)"),
    "a float64 product": ("1.32", 20, "double[2,3,4] x", "t = Transpose<perm=[0,2,1]>(x) y = MatMul(x, t)"),
    "an empty Gemm": ("1.21", 20, "float[2,0] x", "y = Gemm<transB=1>(x, x)"),
    "an empty MatMul": ("1.32", 20, "float[2,1,2,0] x, float[3,0,2] w", "y = MatMul(x, w)"),
    "an empty maximum": ("1.21", 20, "float[0,2] x", "y = ReduceMax(x, first)"),
    "no axes": ("1.25", 20, "float[3,2] x, int64[0] axes", "y = ReduceSum<noop_with_empty_axes=1>(x, axes)"),
    "a NaN that is looked for": ("1.21", 20, "float[40] x", "s = Sqrt(x) m = Min(x, s) y = IsNaN(m)"),
    "a shared norm": ("1.21", 20, "float[2,4] x", "n = LayerNormalization(x, gains) s = Sin(n) y = Add(n, s)"),
    "a norm before a function": ("1.21", 20, "float[2,4] x", "n = LayerNormalization(x, gains) y = Mish(n)"),
    "a norm of one element": ("1.25", 20, "float[2,1] x", "y = LayerNormalization(x, gain)"),
    "a norm after a sum": ("1.25", 20, "float[3,2,2] x", "s = Add(x, x) y = LayerNormalization<axis=1>(s, steps)"),
    "uneven padding": ("1.25", 20, IMAGE, f"y = AveragePool<{COUNTED}, pads=[0,0,2,1]>(x)"),
    "an overhang": ("1.21", 20, IMAGE, CEILED),
    "an overhang in the old kernel": ("1.32", 18, IMAGE, CEILED),
    "zeros in a maximum": ("1.32", 20, IMAGE, "p = Pad(x, around) y = MaxPool<kernel_shape=[2,2]>(p)"),
    "a deep crop": ("1.25", 20, "float[3] x", "y = Pad(x, crop)"),
    "a narrowing cast": ("1.32", 20, IMAGE, "i = Cast<to=6>(x) y = Cast<to=9>(i)"),
    "blocks": ("1.21", 21, "int8[2,4] x", "y = DequantizeLinear<block_size=2>(x, steps)"),
    "an int32 zero point": ("1.25", 20, "int32[4] x", "y = DequantizeLinear(x, step, offset)"),
    "one zero point": ("1.23", 20, "uint8[1,1,4,4] x, uint8[1,1,2,2] w", 'y = ConvInteger(x, w, "", point)'),
    "a folded line": ("1.32", 20, "float[2,9,11] x", "y = Col2Im<pads=[2,2]>(x, nine, three)"),
    "half a spectrum": ("1.32", 20, "float[1,5,2] x", "y = DFT<inverse=1, onesided=1>(x)"),
    "a length of 0": ("1.32", 20, "float[3,2] x", "y = ReverseSequence(x, lengths)"),
    "plain attention": ("1.23", 23, HEADS, "y = Attention<is_causal=1>(q, k, k)"),
    "masked attention": ("1.32", 23, HEADS, "y = Attention(q, k, k, hidden)"),
}
# The release before reads stale memory on these, and so may be right by chance.
UNPROVED = {"a length of 0"}

# What is written in another form, since some release fails on the source's: the opset, the inputs and the nodes.
REWRITTEN = {
    "capitals": (20, "float[2,2] a, float[2] b", 'y = Einsum<equation="dE,E">(a, b)'),
    "ellipses": (20, "float[2,3,4] a, float[4] b", 'y = Einsum<equation="...i,...i->...">(a, b)'),
    "outside": (
        20,
        IMAGE,
        's = Constant<value_ints=[1,3,5,5]>() y = Resize<mode="linear", exclude_outside=1>(x, "", "", s)',
    ),
    "a lone window": (
        22,
        "float[1,1,7] x",
        "y = AveragePool<kernel_shape=[2], strides=[3], ceil_mode=1, count_include_pad=1>(x)",
    ),
    "nameless gathers": (
        20,
        "float[2,3] a, float[2,3] b",
        "c = Gather(a, zero) d = Gather(a, one) e = Gather(b, zero) f = Gather(b, one) y = Sum(c, d, e, f)",
    ),
}


def small_model(folder, opset, inputs, nodes):
    """Its path, and inputs for it."""
    weights = {name: x for name, x in WEIGHTS.items() if re.search(rf"\b{name}\b", nodes)}
    proto = model(f"({inputs}) => (y) {{ {nodes} }}", opset, **weights)
    return save(proto, folder), samples(proto)


def summary(source, folder, *flags, suffix=".onnx"):
    return harness.nnferry("convert", source, "-o", folder / f"converted{suffix}", *flags).stderr


def run_on(release, folder, inputs):
    return rigs.Loaded(folder / "converted.onnx", "onnx@oldest", f"for ONNX Runtime {release} or later")(inputs)


@pytest.mark.parametrize("name", programs.names())
def test_programs(name, tmp_path):
    programs.check(name, "onnx@oldest", tmp_path)


def test_random_graphs(tmp_path):
    for seed in range(60):
        shape, steps = random_recipe(seed)
        graph = RewritableGraph(shape, steps)
        if not graph.nodes:
            continue
        source = save(graph.model(), tmp_path)
        converted = harness.converted(source, tmp_path, "onnx@oldest")
        for inputs, want in examples(source, shape):
            assert agree(converted(inputs), want, TOLERANCE), f"seed {seed}"


@pytest.mark.parametrize("reason", REASONS)
def test_each_reason_for_a_release(reason, tmp_path):
    release, *recipe = REASONS[reason]
    source, inputs = small_model(tmp_path, *recipe)
    assert f"  opset {recipe[0]}, for ONNX Runtime {release} or later\n" in summary(source, tmp_path, "-O", 0)
    want, place = run(source, inputs, optimize=False), RELEASES.index(release)
    for later in RELEASES[place:]:
        harness.assert_close(run_on(later, tmp_path, inputs), want)
    if place and reason not in UNPROVED:
        with pytest.raises((AssertionError, RuntimeError)):
            harness.assert_close(run_on(RELEASES[place - 1], tmp_path, inputs), want)


@pytest.mark.parametrize("name", REWRITTEN)
def test_forms_that_every_release_takes(name, tmp_path):
    source, inputs = small_model(tmp_path, *REWRITTEN[name])
    assert "for ONNX Runtime 1.17 or later" in summary(source, tmp_path, "--opset", 20)
    want = harness.evaluator(source)(inputs)
    for release in RELEASES:
        harness.assert_close(run_on(release, tmp_path, inputs), want)


def test_sorting_needs_no_later_release(tmp_path):
    path, *_ = programs.build("movement.fixed_windows_and_reads")
    assert "opset 20, for ONNX Runtime 1.17 or later" in summary(path, tmp_path)


def test_a_body_counts(tmp_path):
    branches = "then_branch = a () => (int8[4] p) { p = Mul(x, x) }, else_branch = b () => (int8[4] q) { q = Neg(x) }"
    source, _ = small_model(tmp_path, 20, "int8[4] x, bool c", f"y = If<{branches}>(c)")
    assert rigs.oldest_release(summary(source, tmp_path)) == "1.21"


@pytest.mark.parametrize(
    ("node", "release"),
    [("com.microsoft.FastGelu", "1.17"), ("com.microsoft.ScaledSiLU", "1.32"), ("ai.onnx.ml.Binarizer", "1.17")],
)
def test_ops_that_the_runtime_has_built_in(node, release, tmp_path):
    proto = model(f"(float[2,4] x) => (float[2,4] y) {{ y = {node}(x) }}", domains=[node.rpartition(".")[0]])
    source, inputs = save(proto, tmp_path), samples(proto)
    assert rigs.oldest_release(summary(source, tmp_path)) == release
    harness.assert_close(run_on(release, tmp_path, inputs), run(source, inputs))


CALLS = '<domain: "local", opset_import: ["": 20, "custom": 1]> Twice(a) => (b) { c = custom.Op(a) b = custom.Op(c) }'
UNRUNNABLE = {
    "a later opset": model("(float[4] x) => (float[4] y) { y = Relu(x) }", 29),
    "a custom op": model("(float[4] x) => (float[4] y) { y = custom.Op(x) }", domains=["custom"]),
    "an op that is not built in": model("(float[4] x) => (y) { y = com.microsoft.Op(x) }", domains=["com.microsoft"]),
    "a function": parse("(float[4] x) => (y) { y = local.Twice(x) }", 20, 9, CALLS, ["local", "custom"]),
    "no kernel": model("(uint8[9] x) => (y) { y = ImageDecoder(x) }"),
    "a node that stays": model("(float[4] x) => (float[4] y) { y = RandomUniformLike(x) }", 22),
}


@pytest.mark.parametrize("name", UNRUNNABLE)
def test_what_no_release_runs_names_none(name, tmp_path):
    text = summary(save(UNRUNNABLE[name], tmp_path), tmp_path)
    assert "no release of ONNX Runtime" in text and "or later" not in text


def test_a_bundle_names_no_release(tmp_path):
    source, _ = small_model(tmp_path, *REASONS["nothing"][1:])
    assert "ONNX Runtime" not in summary(source, tmp_path, suffix=".nnf")

"""The TFLite target on LiteRT's GPU accelerator, and on the oldest release that the summary names."""

import numpy as np
import pytest
import torch

import harness
import programs
import rigs
from small_cases import Case, ints, normal, positive
from tflite_files import operators, read
from verifying import Counter

RUNNABLE = programs.names_for("tflite")
# The accelerator says that it cannot take a model that computes the size of a tensor as it runs.
SIZED_AT_RUN_TIME = """aliasing.through_views_of_free_size control.cond layers.embedding_bags layers.experts
layers.interpolation_of_any_size layers.regions movement.creation movement.sizes_from_data movement.symbolic_views
movement.symbolic_windows_and_reads movement.symbolic_writes reductions.symbolic sizes.arithmetic sizes.from_data
sizes.shared_and_derived""".split()  # noqa: SIM905
GPU_REFUSALS = dict.fromkeys(SIZED_AT_RUN_TIME, "Failed to modify graph")
GPU_REFUSALS |= {"elementwise.promotion": "int16", "elementwise.reinterpreted": "int16"}

IMAGE = {"a": normal(1, 4, 7, 8) - 1}
MATRIX = {"a": normal(3, 5)}
CUBE = {"a": normal(2, 3, 5)}
INTEGERS = {"a": (positive(3, 5) * 9).astype(np.int32)}
FRAME = ints(0, 0, 1, 1, 0, 0, 1, 1)
FILTERS = normal(4, 4, 3, 3)
THREE_CHANNELS = "c = Conv(a, e) p = Sigmoid(c) "
LAYER = {"e": normal(3, 4, 1, 1), "w": normal(4, 3, 3, 3), "k": positive(3, 1, 1), "one": 1.0, "channels": ints(1)}
RECURRENT = {"w": normal(1, 32, 4) / 2, "r": normal(1, 32, 8) / 3}
BRANCHES = """m = ReduceMean<keepdims=0>(a) c = Less(m, k) y = If<then_branch = t () => (float[3,5] u) { u = Tanh(a) },
              else_branch = e () => (float[3,5] v) { s = Sigmoid(a) v = Mul(s, a) }>(c)"""

CASES = {
    # What it merges.
    "a padded average": Case("y = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(a)", IMAGE),
    "zeros before a maximum": Case("t = Pad(a, p) y = MaxPool<kernel_shape=[3,3]>(t)", IMAGE, p=FRAME),
    "joined zeros before a pool": Case(
        "t = Concat<axis=2>(a, z) y = MaxPool<kernel_shape=[3,3]>(t)", IMAGE, z=np.zeros((1, 4, 2, 8), np.float32)
    ),
    "a fill before a convolution": Case("t = Pad(a, p, v) y = Conv(t, w)", IMAGE, p=FRAME, v=2.0, w=FILTERS),
    "two fills before a convolution": Case(
        "s = Pad(a, p, v) t = Pad(s, p) y = Conv(t, w)", IMAGE, p=FRAME, v=2.0, w=FILTERS
    ),
    "a factor before groups": Case(
        "t = Mul(a, k) y = Conv<group=2>(t, w)", {"a": normal(1, 8, 7, 8)}, k=normal(8, 1, 1), w=normal(8, 4, 3, 3)
    ),
    "an output before a bias": Case("y1 = MatMul(a, w) y = Add(y1, k)", MATRIX, w=normal(5, 7), k=normal(7)),
    "an output before a sum": Case("t = Tanh(a) y1 = Add(a, t) y = ReduceSum(y1, k)", MATRIX, k=ints(1)),
    "an output before a global pool": Case("t = Tanh(a) y1 = Add(a, t) y = AveragePool<kernel_shape=[7,8]>(y1)", IMAGE),
    "a sum before a maximum": Case(
        "t = Tanh(a) s = Add(a, t) y = ReduceMax(s, k) u = Add(s, t) y1 = MaxPool<kernel_shape=[7,8]>(u)",
        IMAGE, k=ints(1),
    ),
    "a sum of integers before a maximum": Case("m = Mul(a, a) s = Add(a, m) y = ReduceMax(s, k)", INTEGERS, k=ints(1)),
    "a double before a layer": Case("y1 = Add(a, a) y = MatMul(y1, w)", MATRIX, w=normal(5, 7)),
    "one tensor twice in a product": Case("y = MatMul(a, a)", {"a": normal(1, 5, 5)}),
    "a Gram matrix": Case("t = Transpose<perm=[0,2,1]>(a) y = MatMul(a, t)", CUBE),
    "one tensor twice in a selection": Case("c = Less(a, k) y = Where(c, a, a)", MATRIX, k=0.0),
    # Lanes beyond the last channel.
    "a division by channel": Case(
        THREE_CHANNELS + "t = Div(p, k) u = Pad(t, f) y = Conv(u, w)", IMAGE, f=FRAME, **LAYER
    ),
    "a reciprocal before a layer": Case(
        THREE_CHANNELS + "s = Add(p, one) t = Div(one, s) y = Conv(t, w)", IMAGE, **LAYER
    ),
    "a logarithm before a sum": Case(
        THREE_CHANNELS + "s = Mul(p, k) h = Add(s, k) t = Log(h) y = ReduceSum(t, channels)", IMAGE, **LAYER
    ),
    "a quotient of three axes": Case(
        "y1 = Div(a, b) y = MatMul(y1, w)", CUBE | {"b": positive(2, 3, 5)}, w=normal(5, 7)
    ),
    # Fewer than four axes.
    "a constant matrix": Case("y = Sub(a, k)", MATRIX, k=normal(3, 5, seed=1)),
    "a shorter operand": Case("y = Sub(a, b)", CUBE | {"b": normal(3, 5)}),
    "a constant with the batch": Case("y = Sub(a, k)", {"a": normal(1, 3, 6, 5)}, k=normal(2, 3, 6, 5)),
    "a constant condition": Case("y = Where(c, a, k)", CUBE, c=normal(3, 5) > 0, k=7.0),
    "a softmax of a vector": Case("y = Softmax(a)", {"a": normal(5)}),
    "a pad of three axes": Case("y = Pad(a, p)", CUBE, p=ints(1, 0, 2, 0, 1, 1)),
    "a row that is written": Case("y = ScatterND(a, i, u)", CUBE | {"i": np.int64([[1]]), "u": normal(1, 3, 5)}),
    "a constant row": Case("y = ScatterND(a, i, u)", CUBE | {"i": np.int64([[1]])}, u=normal(1, 3, 5)),
    # Kernels.
    "the best of a row": Case("y, y1 = TopK(a, k)", CUBE, k=ints(2)),
    "running sums": Case("y = CumSum(a, z) y1 = CumSum(a, m) y2 = CumSum<reverse=1>(a, m)", CUBE, z=0, m=-1),
    "powers": Case("t = Tanh(a) y = Pow(t, e) y1 = Pow(k, t)", MATRIX, e=11.0, k=2.0),
    "a steep leak": Case("y = LeakyRelu<alpha=3.0>(a)", MATRIX),
    "one slope": Case("y = PRelu(a, k)", IMAGE, k=positive(1) / 3),
    "slopes by row": Case("y = PRelu(a, k)", IMAGE, k=normal(7, 1)),
    "an infinite fill": Case("t = Pad(a, p, v) y = Max(t, k)", IMAGE, p=FRAME, v=-np.inf, k=-2.0),
    "an infinite channel before a pool": Case(
        "t = Pad(a, p, v) m = MaxPool<kernel_shape=[3,3]>(t) y = Max(m, k)",
        IMAGE, p=ints(0, 0, 1, 1, 0, 1, 1, 1), v=-np.inf, k=-9.0,
    ),
    "integers that wrap": Case("m = Mul(a, k) c = Cast<to=3>(m) y = Cast<to=1>(c)", INTEGERS, k=np.int32(20)),
    "integer constants": Case(
        "y = Sub(v, a) y1 = Max(a, k)", INTEGERS, v=np.int32([5, 4, 3, 2, 7]), k=np.int32(20000001)
    ),
    "float16 ports": Case("t = Abs(a) y = Sub(t, a)", {"a": normal(3, 5).astype(np.float16)}),
    "a computed bias": Case("y = Conv(a, w, b)", IMAGE | {"b": normal(4)}, w=FILTERS),
    "computed groups": Case("y = Conv<group=2>(a, w)", IMAGE | {"w": normal(6, 2, 3, 3)}),
    "one depthwise tap": Case("y = Conv<group=4>(a, w)", IMAGE, w=normal(8, 1, 1, 1)),
    "a window that skips rows": Case("y = Conv<strides=[2,1], pads=[0,1,0,1]>(a, w)", IMAGE, w=normal(4, 4, 1, 3)),
    "a transposed convolution": Case(
        "y = ConvTranspose<strides=[3,3], pads=[1,1,1,1]>(a, w)", IMAGE, w=normal(4, 6, 5, 5)
    ),
    "a product of five axes": Case(
        "y = Mul(a, b)", {"a": np.int32(normal(2, 3, 2, 3, 2) * 9), "b": np.int32(normal(2, 1, 2, 1, 2) * 9)}
    ),
    # Bodies.
    "a short LSTM": Case("y = LSTM<hidden_size=8>(a, w, r)", {"a": normal(6, 1, 4)}, **RECURRENT),
    "a long LSTM": Case("y = LSTM<hidden_size=8>(a, w, r)", {"a": normal(90, 2, 4)}, **RECURRENT),
    "one branch": Case(BRANCHES, MATRIX, k=9.0),
    "the other branch": Case(BRANCHES, MATRIX, k=-9.0),
}  # fmt: skip


@pytest.mark.parametrize("name", RUNNABLE)
def test_programs_on_the_oldest_release(name, tmp_path):
    programs.check_on_rig(name, "tflite@oldest", tmp_path)


@pytest.mark.parametrize("name", [name for name in RUNNABLE if name not in GPU_REFUSALS])
def test_programs_on_the_gpu(name, tmp_path):
    programs.check_on_rig(name, "tflite@gpu", tmp_path)


@pytest.mark.parametrize("name", GPU_REFUSALS)
def test_the_gpu_says_what_it_cannot_take(name, tmp_path):
    with pytest.raises(RuntimeError, match=GPU_REFUSALS[name]):
        programs.check_on_rig(name, "tflite@gpu", tmp_path)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("rig", ["tflite@gpu", "tflite@gpu16", "tflite@oldest"])
def test_kernels(rig, name, tmp_path):
    CASES[name].check(tmp_path, rig, "-O", 0)
    CASES[name].check(tmp_path, rig)


@pytest.mark.parametrize("name", ["a padded average", "a division by channel", "a Gram matrix", "a short LSTM"])
def test_a_safe_form_stays_on_the_gpu(name, tmp_path):
    assert "will run on the CPU" not in CASES[name].check(tmp_path, "tflite@gpu").log


@pytest.mark.parametrize("name", CASES)
def test_for_the_cpu_nothing_is_added(name, tmp_path):
    CASES[name].check(tmp_path, "tflite", "--device", "cpu")
    file = read(tmp_path / "converted.tflite")
    assert "LEAKY_RELU" not in operators(file) or name == "one slope"
    assert not any(graph.name.startswith(b"VALIDATION") for graph in file.subgraphs)


@pytest.mark.parametrize("name", ["a factor before groups", "a short LSTM", "a transposed convolution"])
@pytest.mark.parametrize("weights", ["fp16", "int8"])
def test_narrow_weights_on_the_gpu(name, weights, tmp_path):
    path, want = CASES[name].save(tmp_path)
    loaded = harness.converted(path, tmp_path, "tflite@gpu", "--weights", weights)
    harness.assert_close(loaded(list(CASES[name].inputs.values())), want, 0.03)


def test_an_image_is_normalized_on_the_gpu(tmp_path):
    pixels = np.uint8(positive(1, 9, 10, 3) * 60)
    planes = (np.moveaxis(pixels, 3, 1) - np.float32([124, 116, 104])[:, None, None]) / np.float32([58, 57, 56])[
        :, None, None
    ]
    path, want = Case("y = Conv<strides=[2,2], pads=[3,3,3,3]>(a, w)", {"a": planes}, w=normal(8, 3, 7, 7)).save(
        tmp_path
    )
    loaded = harness.converted(path, tmp_path, "tflite@gpu", "--image", "a=124,116,104/58,57,56")
    harness.assert_close(loaded([pixels]), want)


def test_a_scalar_state_on_the_gpu(tmp_path):
    counter, x = Counter(), torch.tensor(1.5)
    counter.total = torch.tensor(2.0)
    torch.export.save(torch.export.export(counter, (x,)), tmp_path / "m.pt2")
    loaded = harness.converted(tmp_path / "m.pt2", tmp_path, "tflite@gpu")
    assert [loaded([x.numpy()])[0] for _ in range(3)] == [3.5, 5.0, 6.5]


@pytest.mark.parametrize("count", [0, 3])
@pytest.mark.parametrize("samples", [0, 2])
@pytest.mark.parametrize("flags", [(), ("--device", "cpu"), ("-O", 0)])
def test_regions_on_the_oldest_release(count, samples, flags, tmp_path):
    boxes = np.concatenate([positive(count, 2), positive(count, 2) + 3], 1)
    inputs = IMAGE | {"boxes": boxes, "images": np.zeros(count, np.int64)}
    nodes = f"y = RoiAlign<output_height=2, output_width=3, sampling_ratio={samples}>(a, boxes, images)"
    Case(nodes, inputs, {"boxes": "[n,4]", "images": "[n]"}).check(tmp_path, "tflite@oldest", *flags)
    assert (
        rigs.oldest_release(harness.nnferry("convert", tmp_path / "model.onnx", "-o", tmp_path / "m.tflite").stderr)
        == "2.14"
    )


@pytest.mark.parametrize(
    ("case", "flags", "release"),
    [
        (Case("y = MatMul(a, w)", {"a": normal(2, 64)}, w=normal(64, 32)), ["--weights", "int8"], "1.0"),
        (Case(BRANCHES.replace("[3,5]", "[n,5]"), MATRIX, {"a": "[n,5]"}, k=9.0), [], "2.1"),
        (Case("y = Relu(a)", MATRIX), [], "2.14"),
    ],
)
def test_the_summary_names_the_oldest_release(case, flags, release, tmp_path):
    path, want = case.save(tmp_path)
    summary = harness.nnferry("convert", path, "-o", tmp_path / "m.tflite", *flags).stderr
    assert rigs.oldest_release(summary) == release
    loaded = rigs.Loaded(tmp_path / "m.tflite", "tflite@oldest", summary)
    harness.assert_close(loaded(list(case.inputs.values())), want, 0.03)

"""The ncnn target, in ncnn."""

import re
import runpy

import ncnn
import numpy as np
import pytest
import torch

import decoder
import harness
import programs
from nn_cases import GENERATORS, Random, expected
from onnx_models import model, noise, run, samples
from onnx_text import save
from small_cases import ints
from verifying import exported


@pytest.mark.parametrize("flags", [(), ("-O", 0)], ids=["default", "only translated"])
@pytest.mark.parametrize("name", programs.names_for("ncnn"))
def test_programs(name, flags, tmp_path):
    programs.check(name, "ncnn", tmp_path, *flags)


def test_special_values_are_recognised(tmp_path):
    path, references, _ = programs.build("elementwise.not_finite")
    inputs, outputs = references[0]
    got = harness.converted(path, tmp_path, "ncnn")(inputs)
    tests = [i for i, y in enumerate(outputs) if y.dtype == bool]
    harness.assert_close([got[i] for i in tests], [outputs[i] for i in tests])


@pytest.mark.parametrize("seed", [0, 10, 12])
@pytest.mark.parametrize(
    "op", ["Conv", "ConvTranspose", "AveragePool", "MaxPool", "GridSample", "Resize", "GRU", "LSTM"]
)
def test_random_layers(op, seed, tmp_path):
    case = GENERATORS[op](Random([seed, *op.encode()]), op)
    want = expected(tmp_path, op, case)
    harness.assert_close(harness.converted(save(case.model(op), tmp_path), tmp_path, "ncnn")(case.fed), want)


def graph(nodes, inputs, rank, result="float", **weights):
    """A model that computes `y`."""
    sizes = f"[{','.join('?' * rank)}]" if rank else ""
    return model(f"({inputs}) => ({result}{sizes} y) {{ {nodes} }}", **weights)


def layers(folder):
    """Each layer's words."""
    return [line.split() for line in (folder / "converted.ncnn.param").read_text().splitlines()[2:]]


def checked(source, folder, *flags, feeds=None, tolerance=1e-4):
    """Returns the types of the layers after the inputs, once the model has matched ONNX Runtime."""
    path = save(source, folder)
    converted = harness.converted(path, folder, "ncnn", *flags)
    for inputs in feeds or [samples(source)]:
        harness.assert_close(converted(inputs), run(path, inputs, optimize=False), tolerance)
    return [words[0] for words in layers(folder) if words[0] != "Input"]


def raw(folder, *blobs, **options):
    """Drives ncnn as a C++ program would."""
    net = ncnn.Net()
    for name, value in {"num_threads": 1, "use_fp16_storage": False, **options}.items():
        setattr(net.opt, name, value)
    assert not net.load_param(str(folder / "converted.ncnn.param"))
    assert not net.load_model(str(folder / "converted.ncnn.bin"))
    with net.create_extractor() as extractor:
        for i, x in enumerate(blobs):
            extractor.input(f"in{i}", ncnn.Mat(x).clone())
        return np.array(extractor.extract("out0")[1])


# Ports and files


@pytest.mark.parametrize("batch", [1, "n"])
def test_a_batch_of_one_is_dropped(batch, tmp_path):
    source = graph("y = Conv(x, w)", f"float[{batch},3,5,6] x", 4, w=noise(4, 3, 2, 2))
    x = noise(1, 3, 5, 6)
    checked(source, tmp_path, feeds=[[x], [noise(3, 3, 5, 6)]] if batch == "n" else [[x]])
    harness.assert_close([raw(tmp_path, x[0])], [run(source.SerializeToString(), [x])[0][0]])


def test_outputs_may_be_inputs_constants_and_each_other(tmp_path):
    ports = ", ".join(f"float[2] {name}" for name in ("z", "same", "again", "fixed", "in0"))
    nodes = "z = Mul(x, x) same = Identity(x) again = Identity(z) fixed = Identity(w) in0 = Neg(z)"
    checked(model(f"(float[2] x, float[3] unused) => ({ports}) {{ {nodes} }}", w=noise(2)), tmp_path)


def test_names_stay_text(tmp_path):
    source = graph("h = Relu(x) y = Tanh(h)", "float[n] x", 1)
    nasty = 'a b\n"); raise SystemExit #\\ 0=1 \u00e9' + "x" * 300
    source.graph.input[0].name = source.graph.node[0].input[0] = nasty
    source.graph.input[0].type.tensor_type.shape.dim[0].dim_param = nasty
    source.graph.node[0].name = source.graph.node[0].output[0] = source.graph.node[1].input[0] = nasty + "2"
    folder = tmp_path / 'a "b" \u00e9'
    folder.mkdir()
    assert checked(source, folder) == ["ReLU", "TanH"]
    assert runpy.run_path(str(folder / "converted_ncnn.py"))["INPUTS"][0].name == nasty


@pytest.mark.parametrize("x", [ints(1, 2, 3), ints(1, 2**24 + 1)])
def test_the_script_rejects_what_ncnn_would_get_wrong(x, tmp_path):
    inference = harness.converted(save(graph("y = Neg(x)", "int64[2] x", 1, "int64"), tmp_path), tmp_path, "ncnn")
    with pytest.raises(ValueError, match="input 'x'"):
        inference([x])


def test_an_image_comes_as_planar_pixels(tmp_path):
    harness.convert(
        save(graph("y = Neg(x)", "float[1,3,2,4] x", 4), tmp_path), tmp_path, "ncnn", "--image", "x=1,2,3/2"
    )
    pixels = np.arange(24, dtype=np.float32).reshape(3, 2, 4)
    np.testing.assert_allclose(raw(tmp_path, pixels), (np.reshape([1, 2, 3], (3, 1, 1)) - pixels) / 2, atol=1e-5)


@pytest.mark.parametrize(
    ("source", "release"),
    [
        (graph("y = Relu(x)", "float[1,n,m] x", 3), 20240410),
        (graph("y = Slice(x, a, b, c)", "float[1,n] x", 2, a=ints(1), b=ints(-1), c=ints(1)), 20250428),
        (graph("y = Slice(x, a, b, c, a)", "float[5] x", 1, a=ints(-1), b=ints(-9), c=ints(0)), 20250916),
        (graph("y = Conv(x, w)", "float[2,3,5] x", 3, w=noise(4, 3, 2)), 20261020),
    ],
)
def test_the_summary_names_the_oldest_release(source, release, tmp_path):
    done = harness.nnferry("convert", save(source, tmp_path), "-o", tmp_path / "x.ncnn.param")
    assert f"ncnn {release} or later" in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (graph("y = NonZero(x)", "float[4] x", 2, "int64"), "NonZero"),
        (graph("y = RandomUniformLike(x)", "float[4] x", 1), "no layer for RandomUniformLike"),
        (graph("y = Add(x, k)", "int64[4] x", 1, "int64", k=ints(2**40)), "2^24"),
        (graph("y = Reshape(x, s)", "float[12] x, int64[2] s", 2), "depends on the data"),
        (graph("y = Relu(x)", "float[0,3] x", 2), "no empty tensors"),
        (graph("v, y = TopK(x, k)", "float[5000] x", 1, "int64", k=ints(5000)), "cannot sort"),
    ],
)
def test_refusals(source, words, tmp_path):
    assert words in harness.refusal(save(source, tmp_path), tmp_path, "ncnn")


def test_a_program_that_was_exported_on_large_integers_is_refused(tmp_path):
    programs.save(programs.Program(lambda x: x + 1, lambda k: [torch.tensor([5, 2**30])]), tmp_path / "wide.pt2")
    assert "exported with larger numbers" in harness.refusal(tmp_path / "wide.pt2", tmp_path, "ncnn")


# Precision


@pytest.mark.parametrize(("scale", "halved"), [(1, True), (1e5, False), (1e-7, False)])
def test_weights_as_f16_unless_they_overflow_or_vanish(scale, halved, tmp_path):
    w = noise(33, 7) * np.float32(scale)
    checked(graph("y = MatMul(x, w)", "float[5,33] x", 2, w=w), tmp_path, "--weights", "fp16", tolerance=1e-3)
    stored = (tmp_path / "converted.ncnn.bin").read_bytes()[4:]
    assert stored == (w.astype(np.float16).tobytes() + bytes(2) if halved else w.tobytes())
    assert ("31=23" in layers(tmp_path)[-1]) != halved


def test_ids_and_indices_are_guarded_from_16_bit_storage(tmp_path):
    """bf16 storage stands in for fp16, which only ARM has: the runtime casts blobs for both in the same way."""
    nodes = "a = Gather(big, x) i = Sub(x, one) b = Gather(small, i) y = Concat<axis=2>(a, b)"
    big, small = (np.arange(9000 * width, dtype=np.float32).reshape(-1, width) % 251 for width in (128, 4))
    x = ints(8999, 4097, 301, 1)[None]
    kinds = checked(graph(nodes, "int64[1,4] x", 3, big=big, small=small, one=ints(1)), tmp_path, feeds=[[x]])
    assert kinds.count("Embed") == 1
    got = raw(tmp_path, x[0].astype(np.int32), use_bf16_storage=True)
    np.testing.assert_array_equal(got, np.concatenate([big[x[0]], small[x[0] - 1]], 1))


def test_an_exact_layer_may_follow_a_16_bit_one(tmp_path):
    x = np.zeros((8, 700), np.float32)
    x[range(8), range(601, 609)] = 1
    checked(graph("h = Relu(x) y = ArgMax<axis=1>(h)", "float[8,700] x", 2, "int64"), tmp_path, feeds=[[x]])
    np.testing.assert_array_equal(raw(tmp_path, x, use_bf16_storage=True)[:, 0], range(601, 609))


# The layers that are chosen


@pytest.mark.parametrize("activation", ["Relu(h)", "LeakyRelu(h)", "Sigmoid(h)", "HardSwish(h)", "Clip(h, a, b)"])
def test_activations_are_fused(activation, tmp_path):
    weights = {"w": noise(4, 3, 2, 2), "a": np.float32(-1), "b": np.float32(6)}
    source = graph(f"h = Conv(x, w) y = {activation}", "float[1,3,5,6] x", 4, **weights)
    assert checked(source, tmp_path) == ["Convolution"]


def test_an_activation_is_not_fused_where_others_read_its_input(tmp_path):
    nodes = "h = Conv(x, w) m = ReduceMean(h, a) g = Sigmoid(m) y = Mul(h, g)"
    assert "Sigmoid" in checked(graph(nodes, "float[1,3,1,6] x", 4, w=noise(4, 3, 1, 2), a=ints(2)), tmp_path)


@pytest.mark.parametrize(
    ("nodes", "shape", "weights", "wanted"),
    [
        ("h = MatMul(x, w) y = Add(h, b)", "1,5,6,8", {"w": noise(8, 3), "b": noise(3)}, "Gemm"),
        ("h = MatMul(x, w) y = Relu(h)", "1,8", {"w": noise(8, 3)}, "InnerProduct"),
        ("y = Conv(x, w)", "1,3,9", {"w": noise(4, 3, 2)}, "Convolution"),
        ("y = Conv<pads=[0,1,1,0,1,1]>(x, w)", "1,3,4,5,6", {"w": noise(4, 3, 1, 3, 3)}, "Convolution"),
        ("y = Conv<strides=[2,1,1]>(x, w)", "1,3,7,5,6", {"w": noise(4, 3, 3, 1, 1)}, "Convolution"),
        ("y = LayerNormalization(x, w, b)", "2,5,8", {"w": noise(8), "b": noise(8, seed=1)}, "LayerNorm"),
        ("y = InstanceNormalization(x, w, w)", "1,3,8", {"w": noise(3)}, "GroupNorm"),
    ],
)
def test_one_fast_layer_does_the_work(nodes, shape, weights, wanted, tmp_path):
    kinds = checked(graph(nodes, f"float[{shape}] x", shape.count(",") + 1, **weights), tmp_path)
    assert [kind for kind in kinds if kind not in ("Reshape", "Padding", "Crop")] == [wanted]


@pytest.mark.parametrize("rank", [3, 4])
def test_products_do_their_own_transposes(rank, tmp_path):
    last, back = [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)]
    nodes = f"t = Transpose<perm={last}>(x) h = MatMul(t, w) y = Transpose<perm={back}>(h)"
    source = graph(nodes, f"float[1,8,{'4,' * (rank - 3)}16] x", rank, w=noise(8, 12))
    assert "Permute" not in checked(source, tmp_path)


@pytest.mark.parametrize("mode", ['mode="linear"', 'nearest_mode="floor", coordinate_transformation_mode="asymmetric"'])
def test_a_dynamic_image_is_resized_by_a_fraction(mode, tmp_path):
    source = graph(f"y = Resize<{mode}>(x, , s)", "float[1,2,h,w] x", 4, s=np.float32([1, 1, 1.5, 0.75]))
    assert checked(source, tmp_path, feeds=[[noise(1, 2, 7, 9)], [noise(1, 2, 4, 14)]]).count("GridSample") == 0
    assert any(words[0] == "Interp" and "2=7.50000000e-01" in words for words in layers(tmp_path))


def test_attention_is_one_layer_and_closed_rows_give_zeros(tmp_path):
    def inputs(k):
        mask = torch.rand(2, 1, 3 + k, 7) > 0.4
        mask[1, 0, 2] = False
        return torch.randn(2, 4, 3 + k, 8), torch.randn(2, 2, 7, 8), torch.randn(2, 2, 7, 6), mask

    def attend(*x):
        return torch.nn.functional.scaled_dot_product_attention(*x, enable_gqa=True)

    length = {2: torch.export.Dim("n", max=64)}
    references = programs.save(programs.Program(attend, inputs, (length, None, None, length)), tmp_path / "a.pt2")
    for given, outputs in references:
        harness.assert_close(harness.converted(tmp_path / "a.pt2", tmp_path, "ncnn")(given), outputs)
    assert [words[0] for words in layers(tmp_path)].count("SDPA") == 1


# What ncnn lacks


@pytest.mark.parametrize(
    "nodes",
    [
        "t = Transpose<perm=[5,3,1,4,0,2]>(x) y = Softmax<axis=2>(t)",
        "y = Mul(x, w)",
        "y = ReduceMax(x, axes)",
        "y = MatMul(x, m)",
    ],
)
def test_ranks_above_four(nodes, tmp_path):
    weights = {"w": noise(2, 1, 4, 1, 3, 1), "axes": ints(0, 2, 4), "m": noise(3, 1, 2, 5, 4)}
    checked(graph(nodes, "float[2,3,4,2,3,5] x", 6, **weights), tmp_path)


@pytest.mark.parametrize("length", [300, 3 << 20])
def test_a_selection_ignores_what_it_does_not_take(length, tmp_path):
    nodes = "c = Greater(x, zero) l = Log(x) a = Where(c, l, low) d = Less(x, one) y = Where(d, a, x)"
    weights = {"zero": np.float32(0), "one": np.float32(1), "low": np.float32(-np.inf)}
    checked(graph(nodes, f"float[{length}] x", 1, **weights), tmp_path)


@pytest.mark.parametrize("node", ["Div(a, b)", "Mod(a, b)", "Mod<fmod=1>(a, b)"])
def test_integer_division_is_exact(node, tmp_path):
    a, b = np.meshgrid(np.arange(-700, 700) * 7, [-49, -7, -1, 3, 7, 41])
    checked(
        graph(f"y = {node}", "int64[6,1400] a, int64[6,1400] b", 2, "int64"),
        tmp_path,
        "--weights",
        "fp32",
        feeds=[[a, b]],
    )


def test_a_whole_quotient_is_not_rounded_down(tmp_path):
    x = np.arange(200, dtype=np.float32) * 7
    checked(graph("q = Div(x, k) y = Floor(q)", "float[200] x", 1, k=np.float32(7)), tmp_path, feeds=[[x]])


@pytest.mark.parametrize(
    "node", ["Reciprocal(x)", "Log(x)", "Pow(x, three)", "Pow(x, root)", "Pow(x, x)", "Div(root, x)"]
)
def test_zeros_and_negative_numbers(node, tmp_path):
    source = graph(f"y = {node}", "float[32] x", 1, three=np.float32(3), root=np.float32(-0.5))
    checked(source, tmp_path, feeds=[[np.arange(-8, 8, 0.5, dtype=np.float32)]])


@pytest.mark.parametrize(("length", "k"), [(9, 9), (3000, 20)])
def test_top_k_takes_the_first_of_equals(length, k, tmp_path):
    source = graph("v, y = TopK(x, k)", f"float[2,{length}] x", 2, "int64", k=ints(k))
    checked(source, tmp_path, feeds=[[np.round(noise(2, length))]])


@pytest.mark.parametrize("most", [40, None])
def test_positions_over_a_dynamic_size(most, tmp_path):
    def masked(x):
        n = x.shape[1]
        return (x + torch.arange(n)).masked_fill(torch.ones(n, n, dtype=torch.bool).triu(1), -1)

    dynamic = ({1: torch.export.Dim("n", max=most)},)
    made = programs.Program(masked, lambda k: [torch.randn(1, (5, 40, 3)[k])], dynamic)
    for inputs, outputs in programs.save(made, tmp_path / "masked.pt2"):
        harness.assert_close(harness.converted(tmp_path / "masked.pt2", tmp_path, "ncnn")(inputs), outputs)
    assert bool(re.search("^CumulativeSum", (tmp_path / "converted.ncnn.param").read_text(), re.M)) == (most is None)


def test_a_decoder_passes_its_static_cache(tmp_path):
    steps = decoder.save(tmp_path / "decoder.pt2")
    step = harness.converted(tmp_path / "decoder.pt2", tmp_path, "ncnn", "--state", "io")
    state = list(np.load(tmp_path / "converted.state.npz").values())
    for inputs, outputs in steps:
        logits, *state = step([*inputs, *state])
        harness.assert_close([logits], outputs)


@pytest.mark.parametrize("corners", [0, 1])
@pytest.mark.parametrize(
    "how", ['mode="nearest"', 'padding_mode="reflection"', 'mode="cubic", padding_mode="reflection"']
)
def test_samples_on_borders_and_far_outside(how, corners, tmp_path):
    grid = np.float32(np.stack(np.meshgrid(np.arange(-40, 41) / 4, np.arange(-12, 13) / 2), -1))[None]
    source = graph(f"y = GridSample<{how}, align_corners={corners}>(x, g)", "float[1,2,4,5] x, float[1,25,81,2] g", 4)
    checked(source, tmp_path, feeds=[[noise(1, 2, 4, 5), grid]])


@pytest.mark.parametrize("function", [torch.remainder, torch.fmod])
def test_remainders_of_floats_are_exact(function, tmp_path):
    x = torch.tensor([1, 0.3, -3, 3, -1, np.inf, 1, np.nan, 1, 7.5])
    y = torch.tensor([0.1, 0.1, np.inf, np.inf, -np.inf, 2, 0, 2, np.nan, -2])
    got = harness.converted(exported(function, tmp_path, x, y), tmp_path, "ncnn")([x.numpy(), y.numpy()])
    harness.assert_close(got, [function(x, y).numpy()], 1e-6)

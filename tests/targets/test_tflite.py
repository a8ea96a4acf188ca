"""The TFLite target, in LiteRT."""

import numpy as np
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter

import decoder
import harness
import programs
import tflite_schema
from nn_cases import GENERATORS, Random, expected
from nnferry.runtimes.tflite import load
from onnx_models import model, noise, samples
from onnx_text import save
from tflite_files import checked, highest_rank, operators, read, versions


@pytest.mark.parametrize("name", programs.names_for("tflite"))
def test_programs(name, tmp_path):
    programs.check(name, "tflite", tmp_path)


@pytest.mark.parametrize("flags", [("-O", 0), ("--layout-seed", 1)], ids=["only translated", "random layouts"])
@pytest.mark.parametrize("name", programs.names_for("tflite"))
def test_programs_on_builtin_kernels(name, flags, tmp_path):
    path, references, tolerance = programs.build_for(name, "tflite", tmp_path)
    inputs, outputs = references[0]
    run = load(harness.convert(path, tmp_path, "tflite", *flags), delegates=False)
    harness.assert_close(run(inputs), outputs, tolerance)


def test_only_nans_are_lost_among_special_values(tmp_path):
    path, references, _ = programs.build("elementwise.not_finite")
    (x, y), outputs = references[0]
    numbers = ~np.isnan(x) & ~np.isnan(y)
    got = harness.converted(path, tmp_path, "tflite")([x, y])
    harness.assert_close([g[numbers] for g in got], [w[numbers] for w in outputs])


def test_the_schema_is_the_installed_one():
    assert tflite_schema.HEADER.read_text() == tflite_schema.header()


def single(node, *shapes, rank=None, dtype="float", result=None, opset=20, **weights):
    """A model that computes `y` from inputs a, b... of these shapes."""
    inputs = ", ".join(f"{dtype}{list(shape) or ''} {name}".replace("'", "") for shape, name in zip(shapes, "abc"))
    sizes = ["?"] * (len(shapes[0]) if rank is None else rank)
    return model(f"({inputs}) => ({result or dtype}{sizes or ''} y) {{ {node} }}".replace("'", ""), opset, **weights)


# Ports and files


def test_ports_keep_their_names_and_order(tmp_path):
    outputs = ["z", "same", "a", "again", "fixed"]
    ports = ", ".join(f"float[2] {name}" for name in outputs)
    nodes = "z = Sub(x, b) same = Identity(x) a = Neg(b) again = Identity(z) fixed = Identity(w)"
    checked(model(f"(float[2] x, float[3] unused, float[2] b) => ({ports}) {{ {nodes} }}", w=noise(2)), tmp_path)
    runtime = Interpreter(str(tmp_path / "converted.tflite"))
    assert [port["name"] for port in runtime.get_input_details()] == ["x", "unused", "b"]
    assert [port["name"] for port in runtime.get_output_details()] == outputs
    results = runtime.get_signature_runner("serving_default")(x=noise(2), unused=noise(3), b=noise(2, seed=1))
    harness.assert_close([results["z"], results["same"]], [noise(2) - noise(2, seed=1), noise(2)])


def test_dynamic_inputs_store_sizes_at_which_the_model_runs(tmp_path):
    """The skip connection needs a multiple of 8, and the last window needs more than that."""
    nodes = """low = MaxPool<kernel_shape=[8,8], strides=[8,8]>(a) up = Resize(low, , scales)
        both = Concat<axis=1>(a, up) y = Conv(both, w)"""
    source = single(nodes, ["n", 2, "h", "w"], w=noise(3, 4, 9, 9), scales=np.float32([1, 1, 8, 8]))
    port = checked(source, tmp_path, feeds=[[noise(2, 2, 24, 16)]]).subgraphs[0].tensors[0]
    assert (list(port.shape), list(port.shapeSignature)) == ([1, 2, 16, 16], [-1, 2, -1, -1])


def test_channels_that_are_declared_free_get_the_size_that_fits(tmp_path):
    source = single("y = Conv(a, w)", ["n", "c", "h", "w"], w=noise(2, 3, 5, 2))
    assert list(checked(source, tmp_path, feeds=[[noise(2, 3, 6, 7)]]).subgraphs[0].tensors[0].shape) == [1, 3, 5, 2]


def test_tied_weights_are_written_once_and_aligned(tmp_path):
    nodes = "e = Gather(table, a) t = Transpose(table) y = MatMul(e, t)"
    source = single(nodes, [3], rank=2, dtype="int64", result="float", table=noise(100, 64))
    checked(source, tmp_path, feeds=[[np.array([5, -1, 99])]])
    data = (tmp_path / "converted.tflite").read_bytes()
    assert len(data) < 1.2 * noise(100, 64).nbytes and data.index(noise(100, 64).tobytes()) % 64 == 0


def test_weights_as_f16(tmp_path):
    nodes = "c = Conv(a, w) m = MatMul(c, huge) y = Add(m, mask)"
    source = single(nodes, [1, 16, 9, 9], w=noise(64, 16, 2, 2), huge=noise(8, 8) * 1e5, mask=noise(64, 8, 8))
    full = checked(source, tmp_path)
    half = checked(source, tmp_path, "--weights", "fp16", tolerance=2e-3)
    size = lambda file: sum(len(buffer.data) for buffer in file.buffers if buffer.data is not None)
    assert size(full) - size(half) == 64 * 16 * 2 * 2 * 2
    assert ("DEQUANTIZE", 3) in versions(half)


def test_a_float16_model_computes_in_float32(tmp_path):
    half = lambda *sizes: (noise(*sizes) / 6).astype(np.float16)
    source = single("c = Conv(a, w) r = Relu(c) y = Conv(r, w)", [1, 8, 5, 6], dtype="float16", w=half(8, 8, 1, 1))
    used = operators(checked(source, tmp_path))
    assert used.count("CAST") == 2 and "DEQUANTIZE" in used and "RELU" not in used


def test_float64_needs_consent(tmp_path):
    source = single("y = Exp(a)", [3], dtype="double")
    assert "--weights fp32" in harness.refusal(save(source, tmp_path), tmp_path, "tflite")
    checked(source, tmp_path, "--weights", "fp32")


@pytest.mark.parametrize("depthwise", [False, True])
def test_quantized_weights_stay_quantized(depthwise, tmp_path):
    weights = {"q": noise(4, 1 if depthwise else 4, 3, 3, dtype=np.int8), "s": np.float32([0.1, 0.2, 0.3, 0.4])}
    nodes = f"w = DequantizeLinear<axis=0>(q, s) y = Conv<group={4 if depthwise else 1}>(a, w)"
    result = checked(single(nodes, [1, 4, 5, 6], **weights), tmp_path, "--channels-last", "all")
    (stored,) = (tensor.quantization for tensor in result.subgraphs[0].tensors if tensor.quantization)
    assert (list(stored.scale), stored.quantizedDimension) == (list(weights["s"]), 3 if depthwise else 0)
    assert "TRANSPOSE" not in operators(result)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("(float[2] x) => (float[2] y) { y = my.Secret(x) }", "my.Secret"),
        ("(float[2] x) => (float[2] y) { y = tflite.ADD(x, x) }", "no operator for ADD"),
        ("(string[2] x) => (string[2] y) { y = Identity(x) }", "input 'x'"),
        ("(float[2] x) => (seq(float[2]) y) { y = SequenceConstruct(x, x) }", "no sequences"),
        ("(float[2,3] x, int64[1] axes) => (float[?,?] y) { y = ReduceSum(x, axes) }", "axes are not known"),
    ],
)
def test_refusals(graph, words, tmp_path):
    assert words in harness.refusal(save(model(graph, domains=["my", "tflite"]), tmp_path), tmp_path, "tflite")


# Operators


@pytest.mark.parametrize(
    ("node", "wanted"),
    [
        ("c = Conv<pads=[1,1,1,1]>(a, w) y = Clip(c, zero, six)", [("CONV_2D", 1)]),
        ("y = Conv<pads=[1,1,1,1], strides=[2,2]>(a, w)", [("PAD", 1), ("CONV_2D", 1)]),
        ("y = Conv<pads=[0,0,1,1], strides=[2,2]>(a, w)", [("CONV_2D", 1)]),
        ("y = Conv<group=2>(a, half)", [("CONV_2D", 6)]),
        ("y = Conv<group=4, dilations=[2,1]>(a, thin)", [("DEPTHWISE_CONV_2D", 2)]),
        ("y = ConvTranspose<strides=[2,2], pads=[0,0,1,1]>(a, w)", [("TRANSPOSE_CONV", 3)]),
        ("c = Conv(a, w) y = Tanh(c)", [("CONV_2D", 1), ("TANH", 1)]),
        ("y = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(a)", [("PADV2", 1), ("MAX_POOL_2D", 1)]),
        ('y = Resize<mode="linear">(a, , scales)', [("RESIZE_BILINEAR", 3)]),
        ("y = HardSigmoid<alpha=0.16666667>(a)", [("ADD", 1), ("MUL", 1)]),
    ],
)
def test_operators_and_their_lowest_versions(node, wanted, tmp_path):
    weights = {"w": noise(4, 4, 3, 3), "half": noise(4, 2, 3, 3), "thin": noise(8, 1, 3, 3)}
    numbers = {"zero": np.float32(0), "six": np.float32(6), "scales": np.float32([1, 1, 2, 2])}
    result = checked(single(node, [1, 4, 6, 8], **weights, **numbers), tmp_path, "--channels-last", "all")
    assert operators(result) == [name for name, _ in wanted] and versions(result) == set(wanted)


WINDOWS = [
    "Conv<strides=TWOS, pads=PADS>(a, w)",
    'Conv<strides=TWOS, auto_pad="SAME_LOWER">(a, w)',
    "Conv<group=2, dilations=TWOS, pads=PADS>(a, half)",
    "ConvTranspose<strides=TWOS, pads=PADS, output_padding=ONES>(a, w)",
    "ConvTranspose<strides=TWOS, output_padding=ONES>(a, w)",
    "MaxPool<kernel_shape=THREES, strides=TWOS, pads=PADS, ceil_mode=1>(a)",
    "AveragePool<kernel_shape=THREES, strides=TWOS, pads=PADS>(a)",
    "AveragePool<kernel_shape=THREES, strides=TWOS, pads=PADS, ceil_mode=1, count_include_pad=1>(a)",
]


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("spatial", [1, 2, 3])
@pytest.mark.parametrize("node", WINDOWS)
def test_windows(node, spatial, dynamic, tmp_path):
    for name, entries in {"ONES": [1], "TWOS": [2], "THREES": [3], "PADS": [1, 1]}.items():
        node = node.replace(name, str(entries * spatial))
    shapes = [[2, 4, 6, 7, 8][: 2 + spatial], [1, 4, 9, 6, 5][: 2 + spatial]][: 1 + dynamic]
    shape = ["n", 4, "d", "h", "w"][: 2 + spatial] if dynamic else shapes[0]
    source = single(f"y = {node}", shape, w=noise(4, 4, *[3] * spatial), half=noise(4, 2, *[3] * spatial))
    checked(source, tmp_path, feeds=[[noise(*sizes)] for sizes in shapes])


@pytest.mark.parametrize("seed", range(0, 16, 2))
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose", "AveragePool", "Resize", "NonMaxSuppression", "LSTM"])
def test_random_layers(op, seed, tmp_path):
    case = GENERATORS[op](Random([seed, *op.encode()]), op)
    want = expected(tmp_path, op, case)
    checked(case.model(op), tmp_path, feeds=[case.fed], want=lambda *_: want, tolerance=2e-4)


def test_faster_forms_of_convolutions(tmp_path):
    large = single("y = Conv<group=4, pads=[3,3,3,3]>(a, w, b)", [1, 4, 9, 8], w=noise(4, 1, 7, 7), b=noise(4))
    assert operators(checked(large, tmp_path)).count("DEPTHWISE_CONV_2D") == 3
    wide = single("y = Conv<dilations=[8,8], pads=[8,8,8,8]>(a, w)", [1, 5, 8, 9], w=noise(6, 5, 3, 3))
    assert [6, 1, 3, 5] in [list(tensor.shape) for tensor in checked(wide, tmp_path).subgraphs[0].tensors]


@pytest.mark.parametrize("shapes", [([5, 2, 8], [1, 6, 8]), ([1, 2, 8], [5, 6, 8]), ([5, 2, 8], [5, 6, 8])])
def test_for_the_cpu_a_product_transposes_its_own_operand(shapes, tmp_path):
    source = single("t = Transpose<perm=[0,2,1]>(b) y = MatMul(a, t)", *shapes)
    assert "TRANSPOSE" not in operators(checked(source, tmp_path, "--device", "cpu"))
    assert "TRANSPOSE" in operators(checked(source, tmp_path))


def test_masked_scores_need_no_large_select(tmp_path):
    nodes = "closed = Greater(b, one) masked = Where(closed, low, a) y = Softmax(masked)"
    source = single(nodes, [3, 4, 5], [5], one=np.float32(1), low=np.float32("-inf"))
    assert highest_rank(checked(source, tmp_path), "SELECT_V2") == 1


def test_concatenations_are_small_enough_for_xnnpack(tmp_path):
    nodes = "b = Neg(a) c = Exp(a) y = Concat<axis=1>(a, b, c, a, c, b, b, c, a, b, c, a)"
    assert max(len(op.inputs) for op in checked(single(nodes, [2, 3]), tmp_path).subgraphs[0].operators) == 5


EIGHT_AXES = [2, 3, 2, 3, 2, 3, 2, 3]


@pytest.mark.parametrize(
    ("node", "name", "most"),
    [
        ("y = Add(a, alternating)", "ADD", 4),
        ("m = Less(a, halves) y = Where(m, a, alternating)", "LESS", 4),
        ("y = Transpose<perm=[7,5,3,1,6,4,2,0]>(a)", "TRANSPOSE", 4),
        ("y = Transpose<perm=[4,5,6,7,0,1,2,3]>(a)", "TRANSPOSE", 2),
        ("y = Slice(a, ones, nines)", "SLICE", 4),
        ("y = Pad(a, pads)", "PAD", 5),
        ("t = Transpose<perm=[0,1,2,3,4,5,7,6]>(alternating) y = MatMul(a, t)", "BATCH_MATMUL", 4),
    ],
)
def test_ranks_that_older_runtimes_take(node, name, most, tmp_path):
    constants = {"alternating": noise(1, 3, 1, 3, 1, 3, 1, 3), "halves": noise(2, 3, 2, 3, 1, 1, 1, 1)}
    source = single(node, EIGHT_AXES, ones=[1] * 8, nines=[9] * 8, pads=[1, 0] * 8, **constants)
    assert highest_rank(checked(source, tmp_path), name) <= most


@pytest.mark.parametrize(
    ("node", "want"),
    [
        ("Div(a, b)", lambda a, b: (a - np.fmod(a, b)) // b),
        ("Mod<fmod=1>(a, b)", np.fmod),
        ("BitwiseAnd(a, b)", np.bitwise_and),
        ("BitwiseOr(a, b)", np.bitwise_or),
        ("Abs(a)", lambda a, b: abs(a)),
        ("Max(a, b)", np.maximum),
    ],
)
@pytest.mark.parametrize("dtype", ["int64", "int8", "uint32"])
def test_integers_are_exact_over_their_range(node, want, dtype, tmp_path):
    draw, limits = np.random.default_rng(0).integers, np.iinfo(dtype)
    a, b = draw(limits.min + 1, limits.max, (2, 2000), dtype) >> draw(0, limits.bits, (2, 2000)).astype(dtype)
    a[:2], b[:2], b[b == 0] = (limits.max, limits.min + 1), 1, 3
    source = single(f"y = {node}", [2000], [2000], dtype=dtype)
    checked(source, tmp_path, feeds=[[a, b]], want=lambda a, b: [want(a, b)])


@pytest.mark.parametrize("count", [1, 9, 600])
def test_the_last_of_repeated_updates_wins(count, tmp_path):
    ports = f"(float[7,2] x, int64[{count},1] at, float[{count},2] new) => (float[7,2] y)"
    feed = [noise(7, 2), np.arange(count)[:, None] % 4 - 2, noise(count, 2, seed=1)]
    checked(model(f"{ports} {{ y = ScatterND(x, at, new) }}"), tmp_path, feeds=[feed])


def test_an_operator_in_place_spares_the_readers_of_a_reshape(tmp_path):
    nodes = "n = Neg(a) s = Add(n, a) r = Reshape(s, shape) p = Softmax(r) back = Transpose(p) y = Sub(back, s)"
    checked(single(nodes, [4, 6], shape=[6, 4]), tmp_path)


@pytest.mark.parametrize("order", [0, 1])
def test_unique(order, tmp_path):
    ports = "(int64[3,4] x) => (int64[?] y, int64[?] first, int64[?] inverse, int64[?] counts)"
    checked(model(f"{ports} {{ y, first, inverse, counts = Unique<sorted={order}>(x) }}"), tmp_path)


def test_random_ops_stay_random(tmp_path):
    nodes = "u = RandomUniformLike<low=2.0, high=3.0>(a) v = RandomUniformLike<low=2.0, high=3.0>(a) y = Sub(u, v)"
    source = single(nodes, [50, 40])
    run = harness.converted(save(source, tmp_path), tmp_path, "tflite")
    (first,), (second,) = run(samples(source)), run(samples(source))
    assert 0.35 < first.std() < 0.47 and abs(first).max() <= 1 and not np.array_equal(first, second)


# Loops and state


def test_a_loop_that_stops_early_stacks_what_it_made(tmp_path):
    body = """step (int64 i, bool go, float[2] s, float[2] t) => (bool more, float[2] t, float[2] u, float[2] u) {
        u = Add(s, a) total = ReduceSum<keepdims=0>(u) more = Less(total, limit) }"""
    ports = "(float[2] a, int64 most) => (float[2] p, float[2] q, float[?,2] all)"
    source = model(f"{ports} {{ p, q, all = Loop<body={body}>(most, yes, a, a) }}", limit=np.float32(20), yes=True)
    feeds = [[np.float32([1, step]), np.array(most)] for step, most in [(2, 99), (30, 99), (0, 3)]]
    checked(source, tmp_path, feeds=feeds)


def test_a_recurrent_layer_does_not_grow_with_its_sequence(tmp_path):
    def size(steps):
        weights = {"w": noise(2, 12, 4) / 5, "r": noise(2, 12, 3) / 5}
        node = 'y = LSTM<hidden_size=3, direction="bidirectional">(a, w, r)'
        checked(single(node, [steps, 2, 4], rank=4, **weights), tmp_path)
        return (tmp_path / "converted.tflite").stat().st_size

    assert size(400) <= size(100)


def test_a_recurrent_layer_takes_any_length_and_batch(tmp_path):
    source = single(
        "y = GRU<hidden_size=3>(a, w, r)", ["t", "n", 4], rank=4, w=noise(1, 9, 4) / 5, r=noise(1, 9, 3) / 5
    )
    checked(source, tmp_path, feeds=[[noise(steps, batch, 4)] for steps, batch in [(1, 2), (64, 1), (71, 3), (5, 3)]])


def test_buffers_are_kept_between_calls(tmp_path):
    class Average(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.randn(3))
            self.register_buffer("steps", torch.tensor(2))

        def forward(self, x):
            before = self.mean.clone()
            self.steps += 1
            self.mean += (x - self.mean) / self.steps
            return before, self.mean

    eager = Average()
    torch.export.save(torch.export.export(eager, (torch.randn(3),)), tmp_path / "model.pt2")
    output = harness.convert(tmp_path / "model.pt2", tmp_path, "tflite")
    runs = load(output), load(output, delegates=False)
    for x in torch.randn(4, 3):
        want = programs.leaves(eager(x))
        for run in runs:
            harness.assert_close(run([x.numpy()]), want)
    assert len(read(output).subgraphs[0].inputs) == 1


def test_a_decoder_keeps_its_static_cache(tmp_path):
    steps = decoder.save(tmp_path / "decoder.pt2")
    run = harness.converted(tmp_path / "decoder.pt2", tmp_path, "tflite")
    for inputs, outputs in steps:
        harness.assert_close(run(inputs), outputs)

"""`--opset`, and the nodes that ONNX Runtime cannot take as they are."""

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator

import harness
import onnx_tables
import programs
import rigs
from nnferry.runtimes import as_pairs
from onnx_models import model, noise, ops, opset_of, run, samples
from onnx_text import save
from small_cases import ints

IMAGE = "float[2,3,6,7] x"


def floats(*values):
    return np.array(values, np.float32)


def case(name, nodes, inputs=IMAGE, opset=23, output="float", **weights):
    return pytest.param(model(f"({inputs}) => ({output}[] y) {{ {nodes} }}", opset, **weights), id=name)


def check(source, folder, want, *flags, inputs=None):
    output = harness.convert(save(source, folder), folder, "onnx", *flags)
    onnx.checker.check_model(output, full_check=True)
    harness.assert_close(run(output, inputs or samples(source)), want)
    return onnx.load(output)


def pool(op, attributes):
    return f"y = {op}<kernel_shape=[3,2], {attributes}>(x)"


CEIL = "strides=[3,2], pads=[1,1,1,1], ceil_mode=1"
FREE_IMAGE = "float[2,3,h,w] x"

CHANGED = [
    case("softmax_inner_axis", "y = Softmax<axis=1>(x)"),
    case("log_softmax_last_axis", "y = LogSoftmax(x)"),
    case("shape_range", "y = Shape<start=1, end=-1>(x)", FREE_IMAGE, output="int64"),
    case("split_unevenly", "a, b, y = Split<axis=3, num_outputs=3>(x)"),
    case("split_free_axis", "a, b, y = Split<axis=3, num_outputs=3>(x)", FREE_IMAGE),
    case("reduce", "a = ReduceSum<keepdims=0>(x, axes) y = ReduceMax(a, axes)", axes=ints(-1, 0)),
    case("reduce_nothing", "y = ReduceSumSquare<noop_with_empty_axes=1>(x)"),
    case("squeeze", "a = Unsqueeze(x, new) y = Squeeze(a, old)", new=ints(-1, 1), old=ints(1)),
    case("pad_axes", "y = Pad(x, pads, fill, axes)", pads=ints(1, 2, 0, 3), fill=np.float32(5), axes=ints(-1, 1)),
    case("pad_wrap", 'y = Pad<mode="wrap">(x, pads)', FREE_IMAGE, pads=ints(0, 0, 2, -1, 0, 0, 1, 3)),
    case("arg_max_last", "a = Sign(x) y = ArgMax<axis=2, select_last_index=1>(a)", output="int64"),
    case("gather_batch", "y = GatherND<batch_dims=1>(x, at)", at=ints(2, 0, 1, -1).reshape(2, 2, 1)),
    case("power_of_integer", "y = Pow(x, three)", three=np.int64(3)),
    case("resize_axes", 'y = Resize<mode="linear", axes=[3,2]>(x, , , sizes)', sizes=ints(9, 4)),
    case("resize_scales", "y = Resize<axes=[-1]>(x, , scales)", scales=floats(2)),
    case("grid_sample", 'y = GridSample<mode="cubic">(x, grid)', grid=noise(2, 4, 5, 2) / 4),
    case("max_pool_ceil", pool("MaxPool", CEIL), "float[2,3,2,5] x"),
    case("max_pool_ceil_free", pool("MaxPool", CEIL), FREE_IMAGE),
    case("average_pool_ceil", pool("AveragePool", CEIL), FREE_IMAGE),
    case("average_pool_counting", pool("AveragePool", CEIL + ", count_include_pad=1"), FREE_IMAGE),
    case("average_pool_dilated", pool("AveragePool", "dilations=[2,3]")),
    case("group_norm", "y = GroupNormalization<num_groups=1>(x, s, b)", s=noise(3), b=noise(3, seed=1)),
    case("quantize", "q = QuantizeLinear<output_dtype=3>(x, s) y = DequantizeLinear(q, s)", s=np.float32(0.1)),
    case("reshape_to_empty", "s = Shape(e) y = Reshape<allowzero=1>(x, s)", "float[3,0,2] x, float[0,5] e"),
]


@pytest.mark.parametrize("opset", [11, 13, 17, 21, 28])
@pytest.mark.parametrize("source", CHANGED)
def test_every_opset_computes_the_same(source, opset, tmp_path):
    want = run(source.SerializeToString(), samples(source), optimize=False)
    assert opset_of(check(source, tmp_path, want, "--opset", opset)) == opset


def test_sizes_that_may_be_zero_without_allowzero(tmp_path):
    source = model("(float[a,b] x, int64[3] s) => (float[c,d,e] y) { y = Reshape<allowzero=1>(x, s) }")
    for before, after in [((3, 0), (0, 4, 2)), ((0, 3), (2, 5, 0)), ((4, 6), (2, -1, 3))]:
        x = noise(*before)
        check(source, tmp_path, [x.reshape(after)], "--opset", 13, inputs=[x, ints(*after)])


OLD = [
    case("clip", "y = Clip<min=-1.0, max=2.5>(x)", opset=7),
    case("pad", "y = Pad<pads=[0,0,1,2,0,0,3,0], value=1.5>(x)", opset=7),
    case("slice", "y = Slice<starts=[1,2], ends=[5,-1], axes=[2,3]>(x)", opset=8),
    case("top_k", "y, i = TopK<k=2, axis=2>(x)", opset=9),
    case("softmax", "y = Softmax<axis=2>(x)", opset=9),
    case("gemm", "y = Gemm<transB=1>(x, w, c)", "float[2,3] x", 8, w=noise(4, 3), c=floats(0)),
    case("upsample_7", 'y = Upsample<scales=[1.0,1.0,2.0,3.0], mode="linear">(x)', opset=7),
    case("upsample_9", "y = Upsample(x, scales)", opset=9, scales=floats(1, 1, 2, 1.5)),
    case("resize_10", 'y = Resize<mode="linear">(x, scales)', opset=10, scales=floats(1, 1, 0.5, 2)),
    case("scatter", "y = Scatter<axis=1>(x, at, new)", "float[2,3] x", 9, at=ints(2, 0)[:, None], new=noise(2, 1)),
    case("split", "a, y = Split<axis=2>(x)", "float[2,3,h] x", 10),
    case("reduce", "a = ReduceMean<axes=[1]>(x) y = Squeeze<axes=[1]>(a)", opset=7),
]


@pytest.mark.parametrize("source", OLD)
def test_an_old_source_keeps_its_opset_or_goes_up(source, tmp_path):
    inputs = samples(source, free_size=6)
    want = run(source.SerializeToString(), inputs, optimize=False)
    assert opset_of(check(source, tmp_path, want, inputs=inputs)) == opset_of(source)
    assert opset_of(check(source, tmp_path, want, "--opset", 21, inputs=inputs)) == 21


BEYOND_THE_RUNTIME = [
    case("dilated_same", 'y = Conv<auto_pad="SAME_LOWER", dilations=[2,3]>(x, w)', w=noise(4, 3, 2, 2)),
    case("dilated_same_free", 'y = Conv<auto_pad="SAME_UPPER", dilations=[2,3], strides=[2,2]>(x, k)', FREE_IMAGE,
         k=noise(4, 3, 2, 2)),
    case("pool_wide_padding", pool("MaxPool", "dilations=[2,3], pads=[2,2,2,2]")),
    case("pad_after_transpose", "a = Transpose<perm=[3,1,0,2]>(x) y = Pad(a, pads, , axes)",
         pads=ints(1, 2), axes=ints(-1)),
    case("lstm_by_batch", "a, y = LSTM<hidden_size=2, layout=1>(x, w, r)", "float[3,5,4] x",
         w=noise(1, 8, 4) / 9, r=noise(1, 8, 2) / 9),
    case("relu_then_clip", "a = Relu(x) y = Clip(a, low, high)", "double[9] x", output="double",
         low=np.float64(-1), high=np.float64(2)),
    case("integer_inverse", "d = BitwiseOr(x, one) a = Div(one, d) y = Mul(a, z)", "int32[9] x, int32[9] z",
         output="int32", one=np.int32(1)),
    case("transpose_by_vector", "a = Transpose(x) y = MatMul(a, v)", "float[3,4] x, float[3] v"),
    case("gather_backwards", "s = Size(x) a = Add(s, k) r = Range(a, k, k) y = Gather(x, r)", "float[n] x",
         k=np.int64(-1)),
    case("inverse_of_higher_rank", "a = Div(one, x) y = Mul(a, z)", "float[3] x, float[3] z", one=floats(1)[None]),
    case("sum_then_wide_norm", "a = Add(x, z) y = LayerNormalization<axis=1>(a, w, w)",
         "float[2,3,4] x, float[2,3,4] z", w=noise(4)),
    case("resize_axes_transposed", "a = Transpose<perm=[0,3,1,2]>(x) y = Resize<axes=[1]>(a, , s)", s=floats(2)),
    *(case(f"resize_{mode}_transposed", f'a = Transpose<perm={perm}>(x) b = Relu(a) c = Resize<mode="{mode}">(b, , s) '
           f"y = Transpose<perm={np.argsort(perm).tolist()}>(c)", "float[2,4,6,8] x", s=floats(1, 1, 0.5, 2))
      for mode, perm in [("linear", [0, 2, 3, 1]), ("cubic", [0, 3, 1, 2])]),
    *(case(f"almost_a_norm_{power}", f"u = ReduceMean(x, last) c = Sub({pair}) a = Pow(c, p) m = ReduceMean(a, last) "
           "s = Add(m, e) r = Sqrt(s) d = Div(c, r) g = Mul(d, w) y = Add(g, w)",
           last=ints(-1), p=np.float32(power), e=np.float32(0.1), w=noise(7))
      for pair, power in [("u, x", 2), ("x, u", 4)]),
    case("one_hot_int32", "y = OneHot(x, depth, values)", "int32[5] x", output="int32",
         depth=np.int32(9), values=np.array([2, 5], np.int32)),
    case("where_bool", "y = Where(x, a, b)", "bool[3] x", output="bool", a=ints(1, 0, 1) > 0, b=ints(0, 1, 1) > 0),
    case("half_scatter_add", 'y = ScatterElements<reduction="add">(x, at, new)', "float16[4] x, float16[2] new",
         output="float16", at=ints(1, 1)),
    case("attention_shared_mask", "y = Attention(q, k, k, mask)",
         "float[2,2,3,4] q, float[2,2,5,4] k, float[2,1,1,5] mask"),
]  # fmt: skip


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("source", BEYOND_THE_RUNTIME)
def test_what_the_runtime_lacks_or_gets_wrong(source, level, tmp_path):
    feeds = {port.name: x for port, x in zip(source.graph.input, samples(source), strict=True)}
    check(source, tmp_path, ReferenceEvaluator(source).run(None, feeds), "-O", level)


def test_reflection_beyond_the_size(tmp_path):
    source = model(
        f'({IMAGE}) => (float[] y) {{ y = Pad<mode="reflect">(x, pads) }}', pads=ints(0, 0, 7, 0, 0, 0, 1, 15)
    )
    check(source, tmp_path, [np.pad(samples(source)[0], [(0, 0), (0, 0), (7, 1), (0, 15)], "reflect")])


@pytest.mark.parametrize("node", ["DFT<onesided=1>(x)", "STFT(x, length, , length)"])
def test_long_transforms_stay_accurate(node, tmp_path):
    source = model(f"(float[1,6000,1] x) => (float[] y) {{ y = {node} }}", length=np.int64(6000))
    spectrum = np.fft.rfft(samples(source)[0][..., 0])
    check(source, tmp_path, [as_pairs(spectrum[None] if "STFT" in node else spectrum).astype(np.float32)])


def test_output_padding_of_a_whole_stride(tmp_path):
    def transposed(attributes, bias):
        graph = f"({IMAGE}) => (float[] y) {{ y = ConvTranspose<dilations=[2,2]{attributes}>(x, w, b) }}"
        return model(graph, w=noise(3, 4, 2, 2), b=bias)

    source = transposed(", output_padding=[1,1], pads=[1,0,0,2]", noise(4))
    (whole,) = run(transposed("", noise(4) * 0).SerializeToString(), samples(source))
    check(source, tmp_path, [np.pad(whole[:, :, 1:, :-1], [(0, 0), (0, 0), (0, 1), (0, 0)]) + noise(4)[:, None, None]])


def test_composites_stay_whole_where_the_opset_has_them(tmp_path):
    source = model(f"({IMAGE}) => (float[] y) {{ a = LayerNormalization(x, s) y = Gelu(a) }}", s=noise(7))
    want = run(source.SerializeToString(), samples(source))
    for opset, whole in [(16, set()), (17, {"LayerNormalization"}), (20, {"LayerNormalization", "Gelu"})]:
        assert set(ops(check(source, tmp_path, want, "--opset", opset).graph)) & {"LayerNormalization", "Gelu"} == whole


@pytest.mark.parametrize("opset", [11, 17, 23])
@pytest.mark.parametrize("name", [name for name in programs.names() if name.startswith("layers.")])
def test_pytorch_layers(name, opset, tmp_path):
    programs.check(name, "onnx", tmp_path, "--opset", opset)


def test_a_pytorch_model_gets_opset_20_and_its_tied_weights_once(tmp_path):
    embedding, head = torch.nn.Embedding(300, 40), torch.nn.Linear(40, 300, bias=False)
    head.weight = embedding.weight
    made = programs.Program(torch.nn.Sequential(embedding, head), lambda k: (torch.randint(300, (2, 5)),))
    (inputs, outputs), _ = programs.save(made, tmp_path / "tied.pt2")
    output = harness.convert(tmp_path / "tied.pt2", tmp_path)
    harness.assert_close(harness.load(output, "onnx")(inputs), outputs)
    assert opset_of(onnx.load(output)) == 20
    assert output.stat().st_size < 1.1 * embedding.weight.nbytes


def test_refusal_names_the_node(tmp_path):
    source = model(f"({IMAGE}, int64[1] axes) => (float[] y) {{ [largest] y = ReduceMax(x, axes) }}")
    message = harness.refusal(save(source, tmp_path), tmp_path, "onnx", "--opset", 17)
    assert "'largest'" in message and "'axes' is not a constant" in message and "opset 17" in message


def test_opset_is_raised_only_where_none_was_given(tmp_path):
    """Scan lost its batch axis at opset 9."""
    body = "body=step(float[2] sum, float[2] item) => (float[2] next) { next = Add(sum, item) }"
    graph = (
        f"(float[3,2] first, float[3,4,2] x) => (float[3,2] y) {{ y = Scan<num_scan_inputs=1, {body}>(, first, x) }}"
    )
    source = model(graph, 8)
    path, inputs = save(source, tmp_path), samples(source)
    done = harness.nnferry("convert", path, "-o", tmp_path / "raised.onnx")
    raised = opset_of(onnx.load(tmp_path / "raised.onnx"))
    assert raised > 8 and f"writing opset {raised}, since opset 8 cannot" in done.stderr
    harness.assert_close(run(tmp_path / "raised.onnx", inputs), run(path, inputs))
    assert "opset 8" in harness.refusal(path, tmp_path, "onnx", "--opset", 8)


@pytest.mark.parametrize("opset", [10, 99])
def test_opset_out_of_range(opset, tmp_path):
    path = save(model("(float[2] x) => (float[2] y) { y = Relu(x) }"), tmp_path)
    assert "from 11 to" in harness.refusal(path, tmp_path, "onnx", "--opset", opset, status=2)


def test_an_opset_that_the_runtime_does_not_load_is_noted(tmp_path):
    path = save(model("(float[2] x) => (float[2] y) { y = Relu(x) }"), tmp_path)
    done = harness.nnferry("convert", path, "-o", tmp_path / "new.onnx", "--opset", onnx.defs.onnx_opset_version())
    assert "ONNX Runtime loads opsets up to" in done.stderr
    onnx.checker.check_model(tmp_path / "new.onnx", full_check=True)


def test_a_node_without_a_kernel_stays_only_as_its_source_had_it(tmp_path):
    graph = "(float[2] x) => (float[2] y) { y = RandomUniformLike(x) }"
    done = harness.nnferry("convert", save(model(graph, 22), tmp_path), "-o", tmp_path / "same.onnx")
    assert "RandomUniformLike stays as the source has it" in done.stderr
    assert "ONNX Runtime has no" in harness.refusal(save(model(graph, 21), tmp_path), tmp_path, "onnx", "--opset", 22)


def test_an_op_without_a_core_form_passes_only_between_equal_schemas(tmp_path):
    path = save(model("(string[2] x) => (string[2] y) { y = StringConcat(x, x) }"), tmp_path)
    output = harness.convert(path, tmp_path, "onnx", "--opset", 23)
    assert list(run(output, [np.array(["a", "bc"], object)])[0]) == ["aa", "bcbc"]
    assert "from opset 20 to 19" in harness.refusal(path, tmp_path, "onnx", "--opset", 19)


def test_tables_match_the_installed_packages():
    for minor in onnx_tables.rig_minors():
        rigs.require(f"onnx-1.{minor}")
    for path, make in onnx_tables.TABLES.items():
        assert path.read_text() == make(), "run tools/onnx_tables.py"
    assert (
        f"NEWEST_OPSET = {onnx.defs.onnx_opset_version()}" in (harness.ROOT / "src/formats/onnx/history.h").read_text()
    )

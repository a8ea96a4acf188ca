"""Each op's old forms compute what ONNX Runtime computes at that opset."""

import numpy as np
import pytest

from harness import assert_close, convert, evaluator, nnferry, refusal
from nnferry.runtimes.onnx import load
from onnx_text import assert_computes, noise, parse, random_inputs, save

X = "(float[2,3,4,5] x) => (float[?,?,?,?] y)"
SCAN_BODY = """body = step (float[2] sum, float[2] row) => (float[2] next, float[2] shown) {
    next = Add(sum, row) shown = Mul(next, row) }"""
REDUCTIONS = ["L1", "L2", "LogSumExp", "Max", "Mean", "Min", "Prod", "SumSquare"]

CASES = {
    "clip": (10, X + "{ y = Clip<min=-0.5, max=0.25>(x) }"),
    "clip above only": (10, X + "{ y = Clip<max=0.25>(x) }"),
    "pad": (10, X + "{ y = Pad<pads=[0,0,1,2,0,1,0,-1], value=1.5>(x) }"),
    "pad by reflection": (10, X + '{ y = Pad<pads=[0,0,1,2,0,0,2,1], mode="reflect">(x) }'),
    "slice": (9, X + "{ y = Slice<starts=[1,-3], ends=[9,-1], axes=[1,3]>(x) }"),
    "slice leading axes": (9, X + "{ y = Slice<starts=[1,0], ends=[2,2]>(x) }"),
    "split by sizes": (12, X + "{ a, y = Split<axis=3, split=[2,3]>(x) }"),
    "split evenly": (13, X + "{ a, y = Split<axis=2>(x) }"),
    "squeezes": (12, X + "{ a = Unsqueeze<axes=[0,3,-1]>(x) b = Squeeze<axes=[3]>(a) y = Squeeze(b) }"),
    "top k": (9, X + "{ y, i = TopK<k=2, axis=2>(x) }"),
    "dropout": (10, X + "{ y = Dropout<ratio=0.3>(x) }"),
    "reduce sum": (12, X + "{ y = ReduceSum<axes=[1,-1]>(x) }"),
    "reduce all": (17, X + "{ y = ReduceMean(x) }"),
    **{f"reduce {name}": (17, X + f"{{ y = Reduce{name}<axes=[0,2]>(x) }}") for name in REDUCTIONS},
    **{f"{op} by default": (12, X + f"{{ y = {op}(x) }}") for op in ("Softmax", "LogSoftmax", "Hardmax")},
    **{f"softmax from {axis}": (11, X + f"{{ y = Softmax<axis={axis}>(x) }}") for axis in (0, -2, 3, -1)},
    "softmax before unit axes": (9, "(float[2,3,1,1] x) => (float[?,?,?,?] y) { y = Softmax(x) }"),
    "upsample": (7, X + "{ y = Upsample<scales=[1.0,1.0,1.5,2.0]>(x) }"),
    "upsample linearly": (9, X + '<float[4] s = {1,1,1.5,2.2}> { y = Upsample<mode="linear">(x, s) }'),
    "resize up": (10, X + "<float[4] s = {1,1,1.5,2.6}> { y = Resize(x, s) }"),
    "resize down": (10, X + "<float[4] s = {1,1,0.75,0.6}> { y = Resize(x, s) }"),
    "resize both ways": (10, X + "<float[4] s = {1,1,1.5,0.6}> { y = Resize(x, s) }"),
    "resize linearly": (10, X + '<float[4] s = {1,1,1.5,0.6}> { y = Resize<mode="linear">(x, s) }'),
    "resize with empty inputs": (11, X + "<float[0] e = {}, int64[4] s = {2,3,7,3}> { y = Resize(x, e, e, s) }"),
    "resize as TensorFlow": (
        11,
        X
        + """<float[0] e = {}, float[4] s = {1,1,1.75,0.6}> {
            y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="floor">(x, e, s) }""",
    ),
    "roi align": (
        10,
        X
        + """<float[2,4] r = {0,0.5,3,2.5,1,1,1.2,3}, int64[2] i = {1,0}> {
            y = RoiAlign<output_height=2, output_width=3, sampling_ratio=2>(x, r, i) }""",
    ),
    "dft": (17, "(float[2,6,4,1] x) => (float[?,?,?,?] y) { y = DFT(x) }"),
    "dft along an axis": (19, "(float[2,6,4,2] x) => (float[?,?,?,?] y) { y = DFT<axis=2, inverse=1>(x) }"),
    **{
        f"grid sample {mode}": (
            16,
            f'(float[1,2,4,5] x, float[1,3,2,2] g) => (float[?,?,?,?] y) {{ y = GridSample<mode="{mode}">(x, g) }}',
        )
        for mode in ("bilinear", "bicubic")
    },
    "hamming window": (17, "() => (float[?] y) <int64 n = {10}> { y = HammingWindow(n) }"),
    "scatter": (
        10,
        "(float[3,2] x, float[1,2] u) => (float[?,?] y) <int64[1,2] i = {2,0}> { y = Scatter(x, i, u) }",
    ),
    "batch norm": (
        7,
        """(float[2,3,4] x, float[3] s, float[3] b, float[3] m, float[3] v) => (float[?,?,?] y) {
            w = Abs(v) y = BatchNormalization<spatial=1>(x, s, b, m, w) }""",
    ),
    "batch norm for each element": (
        7,
        """(float[2,3,4] x, float[3,4] s, float[3,4] b, float[3,4] m, float[3,4] v) => (float[?,?,?] y) {
            w = Abs(v) y = BatchNormalization<spatial=0>(x, s, b, m, w) }""",
    ),
    **{
        f"last window of {op}": (
            12,
            f"""(float[1,3,2,5] x) => (float[?,?,?,?] y) {{
                y = {op}<kernel_shape=[3,3], strides=[3,3], pads=[1,1,1,1], ceil_mode=1>(x) }}""",
        )
        for op in ("MaxPool", "AveragePool")
    },
    **{
        f"odd padding of a transposed convolution by {attribute}": (
            10,
            f"""(float[1,2,3,4] x, float[2,3,3,3] w) => (float[?,?,?,?] y) {{
                y = ConvTranspose<strides=[2,2], {attribute}>(x, w) }}""",
        )
        for attribute in ('auto_pad="SAME_UPPER"', "output_shape=[6,8]")
    },
    "layer norm before it was standard": (
        14,
        "(float[2,3,4] x, float[4] s) => (float[?,?,?] y) { y = LayerNormalization(x, s, s) }",
    ),
    "scan": (
        8,
        f"""(float[3,2] s, float[3,4,2] x) => (float[?,?] t, float[?,?,?] y) {{
            t, y = Scan<num_scan_inputs=1, directions=[1], {SCAN_BODY}>("", s, x) }}""",
    ),
    "scan with lengths": (
        8,
        f"""(float[3,2] s, float[3,4,2] x) => (float[?,?] t, float[?,?,?] y) <int64[3] n = {{2,4,1}}> {{
            t, y = Scan<num_scan_inputs=1, directions=[1], {SCAN_BODY}>(n, s, x) }}""",
    ),
    "inside a body": (
        11,
        X
        + """<float zero = {0}> { top = ReduceMax<keepdims=0>(x) c = Greater(top, zero)
            y = If(c) <then_branch = a () => (float[?,?,?,?] p) { p = Softmax<axis=2>(x) },
                       else_branch = b () => (float[?,?,?,?] q) { q = ReduceSum<axes=[1]>(x) }> }""",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_an_old_form_keeps_its_meaning(name, tmp_path):
    opset, graph = CASES[name]
    model = parse(graph, opset)
    path, inputs = save(model, tmp_path), random_inputs(model)
    want = load(path, optimize=False)(inputs)
    assert_close(evaluator(path)(inputs), want)
    assert_close(load(convert(path, tmp_path, "onnx", "--opset", 22))(inputs), want)


def test_resize_by_scales_that_are_an_input(tmp_path):
    path = save(parse("(float[1,2,4,5] x, float[4] s) => (float[?,?,?,?] y) { y = Resize(x, s) }", 10), tmp_path)
    assert_computes(path, [noise(1, 2, 4, 5), np.float32([1, 1, 0.6, 1.5])])


def test_softmax_on_sizes_that_vary(tmp_path):
    path = save(parse("(float[n,c,3] x) => (float[n,c,3] y) { y = Softmax(x) }", 11), tmp_path)
    assert_computes(path, [noise(2, 4, 3)])


def test_group_norm_had_a_scale_for_each_group(tmp_path):
    graph = (
        "(float[2,6,5] x, float[2] s, float[2] b) => (float[2,6,5] y) { y = GroupNormalization<num_groups=2>(x, s, b) }"
    )
    x, s, b = inputs = [noise(2, 6, 5), noise(2, seed=1), noise(2, seed=2)]
    groups = x.reshape(2, 2, -1)
    normal = (groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + np.float32(1e-5))
    assert_computes(save(parse(graph, 18), tmp_path), inputs, [(normal * s[:, None] + b[:, None]).reshape(x.shape)])


@pytest.mark.parametrize("bias", ["[5]", "[4,1]"])
def test_gemm_of_any_rank_since_opset_29(bias, tmp_path):
    ports = f"(float[2,3,4] a, float[5,3] b, float{bias} c) => (float[2,4,5] y)"
    model = parse(ports + "{ y = Gemm<transA=1, transB=1, alpha=0.5, beta=2.0>(a, b, c) }", 29)
    a, b, c = inputs = random_inputs(model)
    assert_close(evaluator(save(model, tmp_path))(inputs), [a.swapaxes(1, 2) @ b.T / 2 + 2 * c])


def test_the_mask_of_an_old_dropout_has_the_type_of_the_data(tmp_path):
    path = save(parse("(float[3] x) => (float[3] y, float[3] mask) { y, mask = Dropout(x) }", 9), tmp_path)
    assert_close(evaluator(path)([noise(3)]), [noise(3), np.ones(3, np.float32)])


@pytest.mark.parametrize(
    ("opset", "node", "formula"),
    [
        (6, "Add<broadcast=1, axis=1>(x, v)", lambda x, v: x + v[:, None]),
        (1, "Relu<consumed_inputs=[0]>(x)", lambda x, v: np.maximum(x, 0)),
        (6, "PRelu(x, v)", lambda x, v: np.where(x > 0, x, x * v[:, None])),
        (4, "Reshape<shape=[4,0,-1]>(x)", lambda x, v: x.reshape(4, 3, 2)),
        (3, "Concat(x, x)", lambda x, v: np.concatenate([x, x], 1)),
        (6, "Dropout<is_test=1>(x)", lambda x, v: x),
    ],
)
def test_forms_older_than_onnx_runtime_takes(opset, node, formula, tmp_path):
    model = parse(f"(float[2,3,4] x, float[3] v) => (float[?,?,?] y) {{ y = {node} }}", opset, ir=3)
    inputs = random_inputs(model)
    assert_computes(save(model, tmp_path), inputs, [formula(*inputs)])


@pytest.mark.parametrize(
    ("opset", "node", "cause"),
    [
        (13, "Add(x, v)", "broadcast"),
        (13, "Relu<gain=2>(x)", "no attribute 'gain'"),
        (13, "Reshape<allowzero=1>(x, v)", "no attribute 'allowzero' at opset 13"),
        (10, "Clip(x, v)", "does not take 2 inputs"),
        (10, 'Clip<min="low">(x)', "attribute 'min' is string"),
        (13, "Gelu(x)", "opset 13 does not have this op"),
        (13, "Cast<to=99>(x)", "element type 99"),
        (13, "Concat(x, x)", "axis"),
        (11, "Softmax<axis=7>(x)", "out of range"),
        (13, "Constant()", "exactly one value"),
    ],
)
def test_an_invalid_node_is_named(opset, node, cause, tmp_path):
    path = save(parse(f"(float[2,3,4] x, float[3] v) => (float[?] y) {{ [culprit] y = {node} }}", opset), tmp_path)
    message = refusal(path, tmp_path, status=1)
    assert "'culprit'" in message and cause in message


def test_a_form_without_a_successor_is_refused_by_name(tmp_path):
    graph = (
        X
        + """<float[0] e = {}, float[4] s = {1,1,2,2}> {
        [zoom] y = Resize<coordinate_transformation_mode="tf_half_pixel_for_nn", mode="linear">(x, e, s) }"""
    )
    message = nnferry("run", save(parse(graph, 11), tmp_path), "-o", tmp_path, status=3).stderr
    assert "'zoom'" in message and "tf_half_pixel_for_nn" in message


def test_a_pool_with_two_meanings_stays_as_it_is(tmp_path):
    attributes = "kernel_shape=[2], dilations=[2], strides=[2], ceil_mode=1, count_include_pad=1"
    path = save(parse(f"(float[1,2,6] x) => (float[?,?,?] y) {{ y = AveragePool<{attributes}>(x) }}", 22), tmp_path)
    assert "different counts" in nnferry("run", path, "-o", tmp_path, status=3).stderr
    assert_close(load(convert(path, tmp_path))([noise(1, 2, 6)]), load(path)([noise(1, 2, 6)]))

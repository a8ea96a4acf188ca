"""--quantize evens out the ranges of channels, so that a model whose channels differ much needs no layer in float."""

import numpy as np
import pytest

import harness
from onnx_models import model, noise, run
from quantized_models import TARGETS, calibrated, calibration, cosine, filters, float_operators, runs, saved

CHANNELS = 12
GAINS = np.float32([200, 1, 1.5, 2] * 3) / 4  # of the first layer's channels; the last layer takes them out again
IMAGES = noise(24, 3, 14, 18) / 3
ALONG = GAINS.reshape(-1, 1, 1)

# From `a` to `b`, between two convolutions.
BETWEEN = {
    "relu": "b = Relu(a)",
    "pools": "l = LeakyRelu(a) m = MaxPool<kernel_shape=[2,2]>(l) b = AveragePool<kernel_shape=[2,3]>(m)",
    "depthwise": "r = Relu(a) d = Conv<group=12>(r, depthwise, biases) b = Relu(d)",
    "groups": "r = Relu(a) b = Conv<group=3>(r, grouped)",
    "pad, slice and resize": "p = Pad(a, pads) s = Slice(p, two, nine, two) b = Resize(s, , scales)",
    "residual": "r = Relu(a) d = Conv<group=12, pads=[1,1,1,1]>(r, depthwise) s = Add(d, a) b = Relu(s)",
    "hard swish": "b = HardSwish(a)",
    "hard swish, taken apart": "t = Add(a, three) c = Clip(t, zero, six) m = Mul(a, c) b = Div(m, six)",
    "swish": "g = Sigmoid(a) b = Mul(a, g)",
    "squeeze and excite": """h = HardSwish(a) m = ReduceMean(h, plane) e = Conv(m, excite) g = HardSigmoid(e)
        b = Mul(g, h)""",
    "reshapes": "t = Transpose<perm=[0,2,3,1]>(a) r = Reshape(t, rows) u = Transpose<perm=[0,3,1,2]>(r) b = Relu(u)",
}


def uneven(between):
    graph = f"(float[1,3,14,18] x) => (float[1,5,?,?] y) {{ a = Conv(x, w1, b1) {between} y = Conv(b, w2) }}"
    within = GAINS[:4].reshape(1, 4, 1, 1)
    constants = {
        "w1": filters(CHANNELS, 3, 3, 3) * ALONG[..., None],
        "b1": noise(CHANNELS) / 30 * GAINS,
        "w2": filters(5, CHANNELS, 1, 1) / ALONG,
        "depthwise": filters(CHANNELS, 1, 3, 3),
        "biases": noise(CHANNELS, seed=1) / 30 * GAINS,
        "grouped": filters(CHANNELS, 4, 1, 2) / within * ALONG[..., None],
        "excite": filters(CHANNELS, CHANNELS, 1, 1) / ALONG,
        "pads": np.int64([0, 0, 1, 2, 0, 0, 0, 1]),
        **{name: np.float32(x) for name, x in (("zero", 0), ("three", 3), ("six", 6))},
        "two": np.int64([2]),
        "nine": np.int64([9]),
        "scales": np.float32([1, 1, 2, 1]),
        "plane": np.int64([2, 3]),
        "rows": np.int64([1, 8, 24, CHANNELS]),
    }
    words = set(graph.replace("(", " ").replace(")", " ").replace(",", " ").split())
    return model(graph, **{name: x for name, x in constants.items() if name in words})


def assert_accurate(source, output, target, x, least=0.997):
    for converted in runs(output, target):
        assert cosine(converted([x])[0], run(source, [x])[0]) > least


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", BETWEEN)
def test_small_channels_survive(tmp_path, name, target):
    source = saved(uneven(BETWEEN[name]), tmp_path)
    output, told = calibrated(source, target, IMAGES, "--accuracy", "0")
    assert not told["kept_float"]
    assert_accurate(source, output, target, noise(1, 3, 14, 18) / 3, 0.99)


@pytest.mark.parametrize("flags", [("--weight-scales", "tensor"), ("--device", "micro"), ("-O", "0")], ids=str)
def test_with_other_options(tmp_path, flags):
    source = saved(uneven(BETWEEN["hard swish, taken apart"]), tmp_path)
    output, _ = calibrated(source, "tflite", IMAGES, "--accuracy", "0", *flags)
    assert_accurate(source, output, "tflite", noise(1, 3, 14, 18) / 3, 0.98)


DEVICES = {
    "tflite@gpu": (),
    "tflite@oldest": (),
    "tflite@micro": ("--device", "micro"),
    "onnx@oldest": (),
    "onnx@qnn": ("--device", "npu"),
    "ncnn@arm": (),
    "ncnn@vulkan": (),
}


@pytest.mark.parametrize("rig", DEVICES)
@pytest.mark.parametrize("name", ["swish", "squeeze and excite"])
def test_on_devices_and_old_releases(tmp_path, name, rig):
    source, x = saved(uneven(BETWEEN[name]), tmp_path), noise(1, 3, 14, 18) / 3
    loaded = harness.converted(source, tmp_path, rig, *calibration(tmp_path, IMAGES), *DEVICES[rig])
    assert cosine(loaded([x])[0], run(source, [x])[0]) > 0.99


@pytest.mark.parametrize("name", ["swish", "squeeze and excite", "residual"])
def test_it_needs_no_float_node(tmp_path, name):
    output, _ = calibrated(saved(uneven(BETWEEN[name]), tmp_path), "tflite", IMAGES, "--quantized-ports", "int8")
    assert not float_operators(output)


@pytest.mark.parametrize("target", TARGETS)
def test_a_tensor_that_is_also_an_output_keeps_its_values(tmp_path, target):
    proto = uneven(BETWEEN["relu"])
    proto.graph.output.add().CopyFrom(proto.graph.output[0])
    proto.graph.output[1].name = "b"
    proto.graph.output[1].type.tensor_type.shape.dim[1].dim_value = CHANNELS
    source, x = saved(proto, tmp_path), noise(1, 3, 14, 18) / 3
    got, want = harness.load(calibrated(source, target, IMAGES)[0], target)([x]), run(source, [x])
    harness.assert_close([got[1] / ALONG], [want[1] / ALONG], 0.05)


OUTLIERS = {
    "after a norm": "n = LayerNormalization(x, gains, shifts) y = MatMul(n, w)",
    "beside a sum": "n = LayerNormalization(x, gains, shifts) p = MatMul(n, w) s = Div(n, gains) y = Add(p, s)",
    "after an activation": "p = MatMul(x, wide) q = Add(p, shifts) g = Gelu(q) y = MatMul(g, w)",
    "in the result": "p = MatMul(x, wide) s = Sin(x) q = Add(p, s) y = Div(q, gains)",
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", OUTLIERS)
def test_outliers_move_into_the_weights(tmp_path, name, target):
    square = filters(CHANNELS, CHANNELS).T
    constants = {"gains": GAINS, "shifts": noise(CHANNELS) / 30 * GAINS, "w": square / GAINS[:, None]}
    constants["wide"] = square * GAINS * 3
    graph = f"(float[1,70,12] x) => (float[1,70,12] y) {{ {OUTLIERS[name]} }}"
    source = saved(
        model(graph, **{k: x for k, x in constants.items() if f" {k})" in graph or f" {k}," in graph}), tmp_path
    )
    output, _ = calibrated(source, target, noise(24, 70, 12) / 3, "--accuracy", "0")
    assert_accurate(source, output, target, noise(1, 70, 12) / 3)


@pytest.mark.parametrize("target", TARGETS)
def test_shared_weights_stay_shared(tmp_path, target):
    graph = "(float[1,70,96] x) => (float[1,70,96] y) { a = MatMul(x, w) b = Relu(a) y = MatMul(b, w) }"
    source = saved(model(graph, w=filters(96, 96).T), tmp_path)
    output, _ = calibrated(source, target, noise(12, 70, 96))
    assert target == "ncnn" or output.stat().st_size < 1.6 * 96 * 96
    assert_accurate(source, output, target, noise(1, 70, 96))


@pytest.mark.parametrize("target", ["onnx", "tflite"])
@pytest.mark.parametrize("activation", ["b = HardSwish(a)", "g = Sigmoid(a) b = Mul(a, g)", "b = Gelu(a)"])
def test_a_grid_ends_where_the_activation_is_flat(tmp_path, activation, target):
    """Each channel reaches hundreds of times further down than up."""
    graph = f"(float[1,4,30,40] x) => (float[1,5,30,40] y) {{ a = Conv(x, w1) {activation} y = Conv(b, w2) }}"
    source = saved(model(graph, w1=np.eye(4, dtype="f4").reshape(4, 4, 1, 1), w2=filters(5, 4, 1, 1)), tmp_path)
    data = noise(13, 4, 30, 40) / 3
    data = np.where(data < -1, data * 10, data)
    output, _ = calibrated(source, target, data[1:], "--accuracy", "0")
    assert_accurate(source, output, target, data[:1])


@pytest.mark.parametrize("target", TARGETS)
def test_rounding_errors_of_weights_cancel(tmp_path, target):
    """The inputs are near copies of each other, and each small weight lies nearly half a step above 0."""
    w = np.full((4, 256), 0.45 / 127, np.float32)
    w[:, 0] = [1, -1, 1, -1]
    source = saved(model("(float[1,9,256] x) => (float[1,9,4] y) { y = MatMul(x, w) }", w=w.T), tmp_path)
    data = noise(33, 9, 1) + noise(33, 9, 256) / 100
    assert_accurate(source, calibrated(source, target, data[1:], "--accuracy", "0")[0], target, data[:1])

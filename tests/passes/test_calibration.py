"""--quantize: float models become integer ones that the real runtimes run, and that stay close to their source."""

import numpy as np
import onnx
import pytest

import harness
import tflite_files
from onnx_models import model, noise, ops, run
from quantized_models import (
    TARGETS,
    assert_runs_as,
    calibration,
    classifier,
    filters,
    float_operators,
    integer_layers,
    port_grids,
    runs,
    saved,
)

IMAGES = noise(16, 3, 14, 18) / 3


def all_layers(target):
    """Of the classifier. ncnn's depthwise layer is faster in float."""
    return 4 - (target == "ncnn")


def quantized(proto, data, folder, target, *flags, tolerance=0.04, dtype="int8"):
    """Converts, and compares on a sample."""
    source = saved(proto, folder)
    output = harness.convert(source, folder, target, *calibration(folder, data, dtype), *flags)
    inputs = [x[3:4] for x in (data.values() if isinstance(data, dict) else [data])]
    assert_runs_as(output, target, inputs, run(source, inputs), tolerance)
    return output


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("flags", [(), ("--weight-scales", "tensor"), ("-O", "0"), ("--layout-seed", "3")], ids=str)
def test_every_layer_runs_on_integers(tmp_path, target, flags):
    assert integer_layers(quantized(classifier(), IMAGES, tmp_path, target, *flags), target) == all_layers(target)


@pytest.mark.parametrize("target", TARGETS)
def test_a_dead_filter_keeps_its_bias(tmp_path, target):
    w, bias = filters(24, 3, 3, 3), noise(24) / 9
    w[:6], w[6], bias[:7] = w[:6] * 1e-15, 0, 2
    assert integer_layers(quantized(classifier(w1=w, b1=bias), IMAGES, tmp_path, target), target) == all_layers(target)


LAYERS = {
    "signal": ("Conv<pads=[2,0]>(x, w, b)", (6, 11), (8, 6, 3)),
    "groups": ("Conv<group=2, dilations=[2,1]>(x, w, b)", (6, 9, 7), (8, 3, 3, 3)),
    "padded groups": ("Conv<group=2, strides=[2,2], pads=[1,1,1,1]>(x, w, b)", (6, 10, 8), (8, 3, 3, 3)),
    "padded groups of a signal": ("Conv<group=2, pads=[2,2]>(x, w, b)", (6, 11), (8, 3, 4)),
    "multiplier": ("Conv<group=4>(x, w, b)", (4, 9, 7), (8, 1, 3, 3)),
    "one pixel": ("Conv(x, w, b)", (6, 1, 1), (8, 6, 1, 1)),
    "transposed": ("ConvTranspose<strides=[2,2], pads=[1,0,1,0]>(x, w, b)", (6, 5, 7), (6, 8, 3, 3)),
    "rows": ("MatMul(x, w) y = Add(t, b)", (5, 12), (12, 8)),
    "scaled product": ("Gemm<alpha=0.5, beta=2.0>(x, w, b)", (12,), (12, 8)),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", LAYERS)
def test_kinds_of_layer(tmp_path, name, target):
    text, sizes, weights = LAYERS[name]
    ports = f"(float{[1, *sizes]} x) => (float[1{',?' * len(sizes)}] y)"
    graph = f"{ports} {{ {'t' if 'y =' in text else 'y'} = {text} }}"
    proto, data = model(graph, w=filters(*weights), b=noise(8) / 9), noise(12, *sizes)
    if target == "ncnn" and ("group" in text or name == "transposed"):
        assert "no layer" in harness.refusal(saved(proto, tmp_path), tmp_path, target, *calibration(tmp_path, data))
        return
    output = quantized(proto, data, tmp_path, target)
    assert integer_layers(output, target) == ((target, name) != ("onnx", "transposed"))


@pytest.mark.parametrize("target", TARGETS)
def test_each_layer_of_a_mixed_chain_keeps_its_own_weights(tmp_path, target):
    kinds = ["Conv", "MatMul"] * 2 + ["MatMul", "Conv"] * 2
    steps = " ".join(f"s{i} = {op}(t{i}, w{i}) t{i + 1} = Neg(s{i})" for i, op in enumerate(kinds))
    weights = {
        f"w{i}": (filters(6, 6, 1, seed=i) if op == "Conv" else filters(50, 50, seed=i)) for i, op in enumerate(kinds)
    }
    proto = model(f"(float[1,6,50] t0) => (float[1,6,50] t8) {{ {steps} }}", **weights)
    assert integer_layers(quantized(proto, noise(12, 6, 50), tmp_path, target, tolerance=0.1), target) == 8


@pytest.mark.parametrize("target", TARGETS)
def test_a_float16_model(tmp_path, target):
    graph = "(float16[1,5,12] x) => (float16[1,5,8] y) { a = MatMul(x, v) b = Relu(a) y = MatMul(b, w) }"
    proto = model(graph, v=filters(12, 9).astype(np.float16), w=filters(9, 8).astype(np.float16))
    assert integer_layers(quantized(proto, noise(12, 5, 12, dtype=np.float16), tmp_path, target), target) == 2


@pytest.mark.parametrize("target", ["onnx", "tflite"])
@pytest.mark.parametrize("mean", ["GlobalAveragePool(a)", "ReduceMean(a, plane)"])
def test_a_mean_that_is_always_near_zero(tmp_path, mean, target):
    graph = f"(float[1,3,14,18] x) => (float[1,4,14,18] y) {{ a = Conv(x, v) m = {mean} s = Add(a, m) y = Conv(s, w) }}"
    constants = {"v": filters(5, 3, 1, 1), "w": filters(4, 5, 1, 1)} | (
        {"plane": np.int64([2, 3])} if "plane" in mean else {}
    )
    quantized(model(graph, **constants), IMAGES - IMAGES.mean((2, 3), keepdims=True), tmp_path, target)


def test_a_rare_outlier_does_not_set_the_range(tmp_path):
    data = np.clip(noise(40, 3, 64, 64) / 3, -2, 2)
    data[0, 0, 0, 0] = 6
    proto = model("(float[1,3,64,64] x) => (float[1,4,64,64] y) { y = Conv(x, w) }", w=filters(4, 3, 1, 1))
    output = harness.convert(
        saved(proto, tmp_path), tmp_path, "tflite", *calibration(tmp_path, data), "--quantized-ports", "int8"
    )
    scale, zero = port_grids(output)[0]
    assert 1.9 < (127 - zero) * scale < 5


def test_biases_make_up_for_rounded_weights(tmp_path):
    """Each small weight rounds down by nearly half a step, and the inputs are far from 0."""
    w = np.full((4, 256), 0.45 / 127, np.float32)
    w[:, 0] = 1
    proto = model("(float[1,256] x) => (float[1,4] y) { y = Gemm<transB=1>(x, w) }", w=w)
    quantized(proto, 1 + noise(12, 256) / 30, tmp_path, "tflite", tolerance=0.01)


MASKED = """(float[1,6,8] x, float[1,1,6] m) => (float[1,6,6] y) {
    s = MatMul(x, w)
    t = Add(s, m)
    y = Softmax(t)
}"""


@pytest.mark.parametrize("low", [-1e4, -3e38])
@pytest.mark.parametrize("target", TARGETS)
def test_masks_stay_out_of_the_ranges(tmp_path, target, low):
    mask = np.where(noise(12, 1, 6) > 1, np.float32(low), np.float32(0))
    mask[:, :, 0], mask[3, :, 1] = 0, low
    quantized(model(MASKED, w=filters(8, 6)), {"x": noise(12, 6, 8) / 3, "m": mask}, tmp_path, target)


@pytest.mark.parametrize("target", TARGETS)
def test_the_pad_of_a_max_pool_stays_out_of_the_ranges(tmp_path, target):
    graph = """(float[1,3,14,18] x) => (float[1,4,6,8] y) {
        a = Conv(x, w, b)
        p = Pad(a, pads, low)
        y = MaxPool<kernel_shape=[3,3], strides=[2,2]>(p)
    }"""
    pads, bias = np.int64([0, 0, 1, 1] * 2), np.full(4, -4, np.float32)
    output = quantized(
        model(graph, w=filters(4, 3, 3, 3), b=bias, pads=pads, low=np.float32(-np.inf)), IMAGES, tmp_path, target
    )
    assert target != "tflite" or "MAX_POOL_2D" not in float_operators(output)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("names", "left"), [("head", 3), ("mix", 3), ("stem,mix", 2), ("Conv", 1)])
def test_keep_float(tmp_path, target, names, left):
    left -= target == "ncnn" and names != "Conv"
    assert integer_layers(quantized(classifier(), IMAGES, tmp_path, target, "--keep-float", names), target) == left


def test_keep_float_takes_module_paths(tmp_path):
    import torch
    from torch import nn

    blocks = [nn.Sequential(nn.Conv2d(3, 3, 3, padding=1), nn.ReLU()) for _ in range(11)]
    torch.export.save(torch.export.export(nn.Sequential(*blocks), (torch.zeros(1, 3, 14, 18),)), tmp_path / "m.pt2")
    for target in TARGETS:
        output = harness.convert(
            tmp_path / "m.pt2", tmp_path, target, *calibration(tmp_path, IMAGES), "--keep-float", "1"
        )
        assert integer_layers(output, target) == 10


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("flags", "width"), [((), 1), (("--keep-float", "Gather"), 4)])
def test_a_large_table_is_stored_in_int8(tmp_path, target, flags, width):
    graph = "(int64[1,5] ids) => (float[1,5,8] y) { e = Gather(table, ids) f = Erf(e) y = MatMul(f, w) }"
    proto, ids = model(graph, table=noise(17000, 64) / 6, w=filters(64, 8)), np.arange(60).reshape(12, 5) * 17
    output = quantized(proto, ids, tmp_path, target, *flags)
    assert round((output.with_suffix(".bin") if target == "ncnn" else output).stat().st_size / (17000 * 64)) == width


@pytest.mark.parametrize("target", TARGETS)
def test_any_number_of_rows(tmp_path, target):
    source = saved(model("(float[1,n,12] x) => (float[1,n,8] y) { y = MatMul(x, w) }", w=filters(12, 8)), tmp_path)
    data = noise(12, 9, 12)
    output = harness.convert(source, tmp_path, target, *calibration(tmp_path, data))
    for x in (data[:1, :1], data[:1, :8]):
        assert_runs_as(output, target, [x], run(source, [x]), 0.04)


BLOCKS = """(float[1,3,14,18] x) => (float[1,63,8] y) {
    a = Conv(x, w1)
    b = HardSwish(a)
    c = GlobalAveragePool(b)
    d = HardSigmoid(c)
    e = Mul(b, d)
    f = AveragePool<kernel_shape=[2,2], strides=[2,2]>(e)
    g = Resize<mode="nearest">(f, , scales)
    h = LeakyRelu(a)
    i = Concat<axis=1>(g, h)
    j = Conv<strides=[2,2]>(i, w2)
    k = Reshape(j, shape)
    l = Transpose<perm=[0,2,1]>(k)
    m = Tanh(l)
    n = Sub(m, offsets)
    y = Softmax(n)
}"""


def blocks():
    constants = {"scales": np.float32([1, 1, 2, 2]), "shape": np.int64([1, 8, 63]), "offsets": noise(8) / 9}
    return model(BLOCKS, w1=filters(6, 3, 1, 1), w2=filters(8, 12, 1, 1), **constants)


@pytest.mark.parametrize(
    ("make", "dtype"), [(classifier, "int8"), (classifier, "uint8"), (classifier, "int16"), (blocks, "int8")]
)
def test_quantized_ports_leave_no_float(tmp_path, make, dtype):
    source = saved(make(), tmp_path)
    flags = calibration(tmp_path, IMAGES, dtype.lstrip("u"))
    output = harness.convert(source, tmp_path, "tflite", *flags, "--quantized-ports", dtype)
    assert not float_operators(output)
    (scale, zero), (out_scale, out_zero) = port_grids(output)
    x = np.clip(np.rint(IMAGES[:1] / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    for converted in runs(output, "tflite"):
        (y,) = converted([x])
        assert y.dtype == dtype
        harness.assert_close([(y.astype(np.float32) - out_zero) * out_scale], run(source, [IMAGES[:1]]), 0.05)


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_quantized_ports_in_onnx(tmp_path, dtype):
    source = saved(classifier(), tmp_path)
    output = harness.convert(source, tmp_path, "onnx", *calibration(tmp_path, IMAGES), "--quantized-ports", dtype)
    graph = onnx.load(output).graph
    stored = {t.name: onnx.numpy_helper.to_array(t) for t in graph.initializer}
    first, last = (next(n for n in graph.node if name in (*n.input, *n.output)) for name in "xy")
    (scale, zero), (out_scale, out_zero) = ([stored[name] for name in n.input[1:]] for n in (first, last))
    x = np.clip(np.rint(IMAGES[:1] / scale) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    (y,) = harness.load(output, "onnx")([x])
    harness.assert_close([(y.astype(np.float32) - out_zero) * out_scale], run(source, [IMAGES[:1]]), 0.04)
    assert integer_layers(output, "onnx") == 4


def test_quantized_ports_name_what_would_stay_in_float(tmp_path):
    graph = "(float[1,3,14,18] x) => (float[1,4,14,18] y) { a = Conv(x, w) [wave] y = Sin(a) }"
    source = saved(model(graph, w=filters(4, 3, 1, 1)), tmp_path)
    flags = *calibration(tmp_path, IMAGES), "--quantized-ports", "int8"
    assert "'wave'" in harness.refusal(source, tmp_path, "tflite", *flags)
    output = harness.convert(source, tmp_path, "tflite", *flags, "--keep-float", "wave")
    assert float_operators(output) == ["DEQUANTIZE", "SIN", "QUANTIZE"]


def test_int16_is_finer(tmp_path):
    assert (
        integer_layers(quantized(classifier(), IMAGES, tmp_path, "tflite", dtype="int16", tolerance=0.01), "tflite")
        == 4
    )


@pytest.mark.parametrize("target", TARGETS)
def test_an_image_input_is_calibrated_on_what_the_source_takes(tmp_path, target):
    pixels = np.random.default_rng(0).integers(0, 256, (8, 14, 18, 3), np.uint8)
    data = np.moveaxis((pixels - np.float32([120, 110, 100])) / np.float32([60, 50, 70]), -1, 1)
    source, flags = saved(classifier(), tmp_path), (*calibration(tmp_path, data), "--image", "x=120,110,100/60,50,70")
    given = np.moveaxis(pixels[:1], -1, 1).astype(np.float32) if target == "ncnn" else pixels[:1]
    assert_runs_as(harness.convert(source, tmp_path, target, *flags), target, [given], run(source, [data[:1]]), 0.04)
    if target == "tflite":
        output = harness.convert(source, tmp_path, target, *flags, "--quantized-ports", "uint8")
        (y,), (scale, zero) = harness.load(output, target)([given]), port_grids(output)[1]
        assert not float_operators(output)
        harness.assert_close([(y.astype(np.float32) - zero) * scale], run(source, [data[:1]]), 0.04)


def test_channels_last_and_free_sizes(tmp_path):
    proto = classifier()
    for port, axis in [(proto.graph.input[0], 0), (proto.graph.input[0], 2), (proto.graph.output[0], 0)]:
        port.type.tensor_type.shape.dim[axis].dim_param = f"size{axis}"
    source = saved(proto, tmp_path)
    output = harness.convert(source, tmp_path, "tflite", *calibration(tmp_path, IMAGES), "--channels-last", "x")
    x = IMAGES[:2, :, :11]
    assert_runs_as(output, "tflite", [np.moveaxis(x, 1, -1)], run(source, [x]), 0.04)
    assert float_operators(output) == ["QUANTIZE", "DEQUANTIZE"]
    assert "TRANSPOSE" not in tflite_files.operators(tflite_files.read(output))


def test_the_result_does_not_depend_on_threads(tmp_path):
    source, flags = saved(classifier(), tmp_path), calibration(tmp_path, IMAGES)
    one, two = (harness.convert(source, tmp_path / n, "onnx", *flags, "--threads", n) for n in "12")
    assert one.read_bytes() == two.read_bytes()
    assert "Relu" not in ops(onnx.load(one).graph)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (IMAGES[:, :, :9], "are f32[16,3,9,18], but it takes f32[1,3,14,18]"),
        (np.moveaxis(IMAGES, 1, -1), "channels last"),
        (IMAGES.astype(np.uint8), "For pixels, give --image"),
        (IMAGES.astype(np.float64) * 1e300, "holds a NaN or an infinity"),
        (IMAGES[0], "samples along axis 0"),
        (IMAGES[:0], "no samples"),
        (np.where(np.arange(16).reshape(-1, 1, 1, 1) == 5, np.nan, IMAGES), "sample 5 of input 'x' holds a NaN"),
        ({"a": IMAGES, "b": IMAGES}, "no samples for input 'x'"),
    ],
    ids=range(8),
)
def test_wrong_samples(tmp_path, data, words):
    assert words in harness.refusal(
        saved(classifier(), tmp_path), tmp_path, "onnx", *calibration(tmp_path, data), status=1
    )


@pytest.mark.parametrize(
    ("target", "flags", "words"),
    [
        ("onnx", "--quantize int8", "needs samples"),
        ("onnx", "--calibrate FILE", "needs --quantize"),
        ("onnx", "--keep-float Conv", "needs --quantize"),
        ("onnx", "--weight-scales tensor", "needs --quantize or --weights int8"),
        ("tflite", "--quantized-ports int8", "has no scale"),
        (
            "onnx",
            "--quantize int8 --calibrate FILE --keep-float heed",
            "no op or module 'heed'; the nearest are 'head'",
        ),
        ("onnx", "--quantize int8 --calibrate FILE --opset 11", "--opset 13"),
        ("onnx", "--quantize int16 --calibrate FILE", "no int16 kernels"),
        ("tflite", "--quantize int8 --calibrate FILE --quantized-ports int16", "quantized to 8 bits"),
        ("ncnn", "--quantize int8 --calibrate FILE --quantized-ports int8", "no quantized ports"),
        ("pnnx", "--quantize int8 --calibrate FILE", "no int8 kernels"),
        ("pnnx", "--weights int8", "cannot store int8"),
    ],
)
def test_wrong_usage(tmp_path, target, flags, words):
    flags = [calibration(tmp_path, IMAGES)[-1] if word == "FILE" else word for word in flags.split()]
    assert words in harness.refusal(saved(classifier(), tmp_path), tmp_path, target, *flags, status=2)

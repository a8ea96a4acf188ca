"""--weights: files get smaller, and compute nearly the same."""

import re

import numpy as np
import onnx
import pytest

import harness
from onnx_models import model, noise, ops, run
from quantized_models import TARGETS, assert_runs_as, filters, runtime_operators, saved

LAYERS = """(float[1,16,7,9] x) => (float[1,40] y) {
    a = Conv(x, w1)
    b = BatchNormalization(a, gain, shift, shift, gain)
    c = Conv<group=48>(b, w2)
    d = ConvTranspose(c, w3)
    e = Flatten(d)
    y = MatMul(e, w4)
}"""


def layers(**changed):
    weights = {
        "w1": filters(48, 16, 3, 3),
        "w2": filters(48, 1, 3, 3),
        "w3": filters(48, 20, 2, 2),
        "w4": filters(40, 480).T,
    }
    return model(LAYERS, gain=np.abs(noise(48)) / 3 + 0.5, shift=noise(48) / 9, **(weights | changed))


def size(path):
    return (path.with_suffix(".bin") if path.suffix == ".param" else path).stat().st_size


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("flags", "share", "tolerance"),
    [("fp32", 1.01, 1e-5), ("fp16", 0.53, 2e-3), ("int8", 0.32, 0.03), ("int8 --weight-scales tensor", 0.32, 0.08)],
)
def test_size_and_error(tmp_path, target, flags, share, tolerance):
    source, x = saved(layers(), tmp_path), noise(1, 16, 7, 9)
    output = harness.convert(source, tmp_path, target, "--weights", *flags.split())
    assert size(output) < share * size(harness.convert(source, tmp_path / "plain", target))
    assert_runs_as(output, target, [x], run(source, [x]), tolerance)


@pytest.mark.parametrize("target", TARGETS)
def test_weights_beyond_float16_stay_wide(tmp_path, target):
    source, x = saved(layers(w3=filters(48, 20, 2, 2) * 1e7), tmp_path), noise(1, 16, 7, 9)
    output = tmp_path / f"m{harness.SUFFIXES[target]}"
    assert "kept in float32" in harness.nnferry("convert", source, "-o", output, "--weights", "fp16").stderr
    assert_runs_as(output, target, [x], run(source, [x]), 2e-3)


@pytest.mark.parametrize("target", [*TARGETS, "pnnx", "nnf"])
def test_weights_that_would_vanish_in_float16_stay_wide(tmp_path, target):
    graph = "(float[3,128] x) => (float[3,40] y) { y = MatMul(x, w) }"
    source, x = saved(model(graph, w=filters(128, 40) * np.float32(1e-8)), tmp_path), noise(3, 128) * np.float32(1e8)
    output = tmp_path / f"m{harness.SUFFIXES[target]}"
    assert "kept in float32" in harness.nnferry("convert", source, "-o", output, "--weights", "fp16").stderr
    assert_runs_as(output, target, [x], run(source, [x]), 1e-4)


@pytest.mark.parametrize("target", TARGETS)
def test_an_infinite_weight_is_halved_but_not_made_an_integer(tmp_path, target):
    w = filters(128, 40)
    w[5, 7] = -np.inf
    source = saved(model("(float[3,128] x) => (float[3,40] y) { y = MatMul(x, w) }", w=w), tmp_path)
    output = tmp_path / f"m{harness.SUFFIXES[target]}"
    assert "kept" not in harness.nnferry("convert", source, "-o", output, "--weights", "fp16").stderr
    assert size(output) < 0.6 * w.nbytes
    assert "not finite" in harness.nnferry("convert", source, "-o", output, "--weights", "int8").stderr
    assert size(output) >= w.nbytes


@pytest.mark.parametrize("target", ["onnx", "tflite"])
@pytest.mark.parametrize(("dtype", "width"), [("fp16", 2), ("int8", 1)])
def test_tied_weights_stay_tied(tmp_path, target, dtype, width):
    graph = "(int64[1,5] ids) => (float[1,5,300] y) { e = Gather(w, ids) t = Transpose(w) y = MatMul(e, t) }"
    source, ids = saved(model(graph, w=filters(300, 128)), tmp_path), np.int64([[3, 299, 0, 150, 7]])
    output = harness.convert(source, tmp_path, target, "--weights", dtype)
    assert size(output) < 1.3 * 300 * 128 * width
    assert_runs_as(output, target, [ids], run(source, [ids]), 0.02)


PRODUCTS = {
    "product": "e = Cast<to=1>(ids) y = MatMul(e, w)",
    "linear layer": "e = Cast<to=1>(ids) y = Gemm<transB=1>(e, t, b)",
    "tied table": "g = Gather(t, ids) e = ReduceMean<keepdims=0>(g, one) v = Transpose(t) y = MatMul(e, v)",
}


def product(text, folder):
    constants = {"w": filters(300, 128).T, "t": filters(300, 128), "b": noise(300), "one": np.int64([1])}
    used = {name: x for name, x in constants.items() if re.search(rf"\b{name}[,)]", text)}
    return saved(model(f"(int64[2,128] ids) => (float[2,300] y) {{ {text} }}", **used), folder)


@pytest.mark.parametrize("scales", ["channel", "tensor"])
@pytest.mark.parametrize("name", PRODUCTS)
def test_int8_weights_stay_integers_in_onnx_runtime(tmp_path, name, scales):
    source, ids = product(PRODUCTS[name], tmp_path), np.arange(256).reshape(2, 128) - 40
    output = harness.convert(source, tmp_path, "onnx", "--weights", "int8", "--weight-scales", scales)
    assert "MatMulNBits" in runtime_operators(output) and size(output) < 1.2 * 300 * 128
    assert size(output.with_name("optimized.onnx")) < 3 * 300 * 128
    assert_runs_as(output, "onnx", [ids], run(source, [ids]), 0.03)


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (PRODUCTS["product"], "--min-runtime 1.24"),
        (PRODUCTS["product"], "--opset 11"),
        (PRODUCTS["linear layer"], "--device gpu"),
        ("e = Cast<to=1>(ids) y = Gemm<alpha=0.5>(e, w)", ""),
        ("e = Cast<to=1>(ids) s = Sin(e) p = MatMul(e, w) q = MatMul(s, w) y = Add(p, q)", ""),
    ],
)
def test_a_dequantization_that_would_run_in_every_call_is_avoided(tmp_path, text, flags):
    source, ids = product(text, tmp_path), np.arange(256).reshape(2, 128)
    output = harness.convert(source, tmp_path, "onnx", "--weights", "int8", *flags.split())
    assert "DequantizeLinear" not in ops(onnx.load(output).graph) and size(output) < 1.2 * 300 * 128
    assert_runs_as(output, "onnx", [ids], run(source, [ids]), 0.03)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("dtype", "width"), [("fp32", 4), ("int8", 1)])
def test_a_float16_source(tmp_path, target, dtype, width):
    graph = "(float16[3,128] x) => (float16[3,200] y) { y = MatMul(x, w) }"
    source, x = saved(model(graph, w=filters(128, 200).astype(np.float16)), tmp_path), noise(3, 128, dtype=np.float16)
    output = harness.convert(source, tmp_path, target, "--weights", dtype)
    assert 1 <= size(output) / (128 * 200 * width) < 1.2
    assert_runs_as(output, target, [x], run(source, [x]), 0.02)


def test_float16_rounds_as_numpy_does(tmp_path):
    """Every float16, every tie between two of them, and the floats next to those."""
    exact = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (exact[1:] + exact[:-1]) / 2
    w = np.concatenate([exact, -ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), np.float32([-np.inf, np.nan])])
    source = saved(model("(int64[1] i) => (float[1,?] y) { y = Gather(w, i) }", w=w[None]), tmp_path)
    (stored,) = onnx.load(harness.convert(source, tmp_path, "onnx", "--weights", "fp16")).graph.initializer
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(stored)[0], w.astype(np.float16), strict=True)

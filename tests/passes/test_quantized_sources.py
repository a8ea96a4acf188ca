"""Models that are quantized already keep their scales, and reach each target's integer kernels."""

import numpy as np
import onnx
import pytest

import harness
import tflite_files
from onnx_models import model, noise, ops, run
from quantized_models import TARGETS, assert_runs_as, float_operators, integer_layers, port_grids, saved

X = noise(1, 4, 7, 9) / 3
W = np.random.default_rng(0).integers(-63, 64, (6, 4, 3, 3), np.int8)
SCALES = np.linspace(0.002, 0.006, 6, dtype=np.float32)
BIAS = np.int32([-5000, 300, 4000, -7, 0, 1234])
ONE_STEP = 0.012

QDQ = """xq = QuantizeLinear(x, xs, xz)
    xd = DequantizeLinear(xq, xs, xz)
    wd = DequantizeLinear<axis=0>(w, ws, wz)
    bd = DequantizeLinear<axis=0>(b, bs)
    c = Conv<pads=[1,1,1,1], strides=[2,2]>(xd, wd, bd)
    cq = QuantizeLinear(c, ys, yz)
    cd = DequantizeLinear(cq, ys, yz)
    p = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(cd)
    yq = QuantizeLinear(p, ys, yz)
    y = DequantizeLinear(yq, ys, yz)"""
QLINEAR = """xq = QuantizeLinear(x, xs, xz)
    cq = QLinearConv<pads=[1,1,1,1], strides=[2,2]>(xq, xs, xz, w, ws, wz, ys, yz, b)
    yq = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(cq)
    y = DequantizeLinear(yq, ys, yz)"""
GRIDS = {
    "symmetric": {"xz": np.int8(0), "yz": np.int8(0)},
    "signed": {"xz": np.int8(-9), "yz": np.int8(14)},
    "unsigned": {"xz": np.uint8(120), "yz": np.uint8(140)},
    "unsigned weights": {
        "xz": np.uint8(120),
        "yz": np.uint8(140),
        "w": (W + 90.0).astype(np.uint8),
        "ws": SCALES[2],
        "wz": np.uint8(90),
    },
}


def convolution(body, ports="(float[1,4,7,9] x) => (float[1,6,2,3] y)", **changed):
    stored = {
        "xs": np.float32(0.025),
        "ys": np.float32(0.02),
        "w": W,
        "ws": SCALES,
        "wz": np.zeros(6, np.int8),
        "b": BIAS,
    } | changed
    return model(f"{ports} {{ {body} }}", bs=stored["xs"] * stored["ws"], **stored)


def convert(source, target, *flags):
    output = source.with_name(f"converted{harness.SUFFIXES[target]}")
    return output, harness.nnferry("convert", source, "-o", output, *flags).stderr


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("body", [QDQ, QLINEAR], ids=["qdq", "qlinear"])
def test_a_convolution_is_carried(tmp_path, body, grid, target):
    source = saved(convolution(body, **GRIDS[grid]), tmp_path)
    output, notes = convert(source, target)
    assert_runs_as(output, target, [X], run(source, [X], optimize=False), ONE_STEP)
    in_float = target == "ncnn" and grid != "symmetric"
    assert (integer_layers(output, target), "same values in float" in notes) == (not in_float, in_float)
    assert target != "tflite" or float_operators(output) == ["QUANTIZE", "DEQUANTIZE"]


@pytest.mark.parametrize("flags", [(), ("-O", "0"), ("--layout-seed", "5"), ("--channels-last", "all")], ids=str)
def test_tflite_holds_the_very_numbers(tmp_path, flags):
    file = tflite_files.read(convert(saved(convolution(QDQ, **GRIDS["signed"]), tmp_path), "tflite", *flags)[0])
    graph = file.subgraphs[0]
    layer = graph.operators[tflite_files.operators(file).index("CONV_2D")]
    x, w, bias, y = (graph.tensors[i] for i in (*layer.inputs, *layer.outputs))
    assert [(t.quantization.scale[0], t.quantization.zeroPoint[0]) for t in (x, y)] == [
        (np.float32(0.025), -9),
        (np.float32(0.02), 14),
    ]
    np.testing.assert_array_equal(w.quantization.scale, SCALES)
    np.testing.assert_array_equal(file.buffers[w.buffer].data.view(np.int8), W.transpose(0, 2, 3, 1).ravel())
    np.testing.assert_array_equal(file.buffers[bias.buffer].data.view(np.int32), BIAS)
    assert ("CONV_2D", 3) in tflite_files.versions(file)


@pytest.mark.parametrize("target", TARGETS)
def test_integer_ports_stay_so(tmp_path, target):
    body = "\n".join(QLINEAR.splitlines()[1:-1])
    source = saved(convolution(body, "(uint8[1,4,7,9] xq) => (uint8[1,6,2,3] yq)", **GRIDS["unsigned"]), tmp_path)
    output, x = convert(source, target)[0], (X * 30 + 120).clip(0, 255).astype(np.uint8)
    (got,), (want,) = harness.load(output, target)([x]), run(source, [x])
    assert got.dtype == np.uint8 and np.abs(got.astype(int) - want).max() <= 1
    if target == "tflite":
        assert not float_operators(output)
        assert port_grids(output) == [(np.float32(0.025), 120), (np.float32(0.02), 140)]


def test_ports_take_the_scales_of_the_source(tmp_path):
    output = convert(saved(convolution(QDQ, **GRIDS["unsigned"]), tmp_path), "tflite", "--quantized-ports", "int8")[0]
    assert not float_operators(output)
    assert port_grids(output) == [(np.float32(0.025), -8), (np.float32(0.02), 12)]


def test_weights_with_a_zero_point_for_each_channel_run_in_float(tmp_path):
    source = saved(convolution(QDQ, **GRIDS["signed"], wz=np.int8([1, 2, 3, -4, 0, 6])), tmp_path)
    output, notes = convert(source, "tflite")
    assert "same values in float" in notes
    assert_runs_as(output, "tflite", [X], run(source, [X], optimize=False), ONE_STEP)


def test_only_redundant_pairs_go(tmp_path):
    graph = """(float[1,4,7,9] x) => (float[1,4,7,9] y) {
        a = QuantizeLinear(x, s, z) b = DequantizeLinear(a, s, z)
        c = QuantizeLinear(b, s, z) d = DequantizeLinear(c, s, z)
        e = QuantizeLinear(d, t, z) y = DequantizeLinear(e, t, z)
    }"""
    source = saved(model(graph, s=np.float32(0.11), t=np.float32(0.03), z=np.int8(3)), tmp_path)
    assert ops(onnx.load(convert(source, "onnx")[0]).graph) == ["QuantizeLinear", "DequantizeLinear"] * 2
    for target in ("tflite", "ncnn"):
        assert_runs_as(convert(source, target)[0], target, [X], run(source, [X], optimize=False), 1e-6)


@pytest.mark.parametrize("target", TARGETS)
def test_a_dynamic_product(tmp_path, target):
    graph = """(float[1,5,36] x) => (float[1,5,6] y) {
        q, s, z = DynamicQuantizeLinear(x)
        i = MatMulInteger(q, w, z, wz)
        f = Cast<to=1>(i)
        both = Mul(s, ws)
        p = Mul(f, both)
        y = Add(p, b)
    }"""
    source = saved(model(graph, w=W.reshape(6, 36).T, ws=SCALES, wz=np.zeros(6, np.int8), b=noise(6) / 9), tmp_path)
    output, x = convert(source, target)[0], noise(1, 5, 36)
    assert_runs_as(output, target, [x], run(source, [x]), 1e-6)
    if target == "tflite":
        assert output.read_bytes().count(W[0].tobytes()) == 1


@pytest.fixture(scope="module")
def pt2e(tmp_path_factory):
    """Inputs and weights are near their limits, where products of u8 and i8 saturate without VNNI."""
    import torch
    import torch.ao.quantization.fx._decomposed

    calls = torch.ops.quantized_decomposed

    def snap(x, scale):
        grid = (scale, 0, -128, 127, torch.int8)
        return calls.dequantize_per_tensor(calls.quantize_per_tensor(x, *grid), *grid)

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("w", torch.from_numpy(np.abs(W) + 64))
            self.register_buffer("v", torch.from_numpy(W.reshape(6, 36)[:, :6] * 2))
            self.register_buffer("scales", torch.from_numpy(SCALES))
            self.register_buffer("bias", torch.from_numpy(noise(6)))

        def forward(self, x):
            w, v = (
                calls.dequantize_per_channel(t, self.scales, None, 0, -127, 127, torch.int8) for t in (self.w, self.v)
            )
            x = snap(torch.conv2d(snap(x, 0.02), w, self.bias).relu(), 0.4)
            return snap(torch.nn.functional.linear(x.flatten(2).transpose(1, 2), v, self.bias), 0.4)

    path, x = tmp_path_factory.mktemp("pt2e") / "model.pt2", np.abs(X).clip(0, 1) + 1.5
    torch.export.save(torch.export.export(Net(), (torch.from_numpy(x),)), path)
    return path, x, Net()(torch.from_numpy(x)).numpy()


@pytest.mark.parametrize("target", TARGETS)
def test_a_pt2e_archive(pt2e, target):
    source, x, want = pt2e
    output = convert(source, target)[0]
    assert_runs_as(output, target, [x], [want], 0.03)
    assert integer_layers(output, target) == 2

"""What other exporters write, and PyTorch's less common modes, in the targets that need ranks and have no sequences."""

import io

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.ao import quantization

import harness
import programs
from onnx_models import model, run
from onnx_text import save
from programs import assert_agrees
from small_cases import Case, ints, normal, positive

TARGETS = ["tflite", "ncnn", "pnnx"]


def traced(function, folder, example, free):
    names = [f"x{i}" for i in range(len(example))]
    options = {"input_names": names, "dynamic_axes": dict(zip(names, free)), "dynamo": False, "opset_version": 13}
    torch.onnx.export(programs.Function(function), example, file := io.BytesIO(), **options)
    return save(onnx.load_from_string(file.getvalue()), folder)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("function", "heights"),
    [
        (lambda x: x.squeeze(2).permute(2, 0, 1) * 2, [1]),
        (lambda x: x.squeeze(2).permute(3, 0, 2, 1) * 2, [2, 5]),
        (lambda x: x + x.sum(1, keepdim=True).squeeze(), [1, 4]),
        (lambda x: x.squeeze().softmax(1), [2, 5]),
    ],
)
def test_a_squeeze_of_a_free_size(tmp_path, function, heights, target):
    source = traced(function, tmp_path, (torch.randn(1, 3, heights[0], 6),), [[2]])
    loaded = harness.converted(source, tmp_path, target)
    for height in heights:
        assert_agrees(loaded, function, torch.randn(1, 3, height, 6))


def test_a_size_of_one_that_would_change_the_rank_fails(tmp_path):
    source = traced(lambda x: x.squeeze().softmax(1), tmp_path, (torch.randn(1, 3, 2, 6),), [[2]])
    with pytest.raises(RuntimeError):
        harness.converted(source, tmp_path, "tflite")([normal(1, 3, 1, 6)])


def test_a_list_of_pieces_of_any_length(tmp_path):
    function = lambda x, counts: x.repeat_interleave(counts, 1)
    source = traced(function, tmp_path, (torch.randn(2, 3, 4), torch.tensor([1, 2, 3])), [[1], [0]])
    loaded = harness.converted(source, tmp_path, "tflite")
    for counts in [2, 0, 1, 3], [5]:
        assert_agrees(loaded, function, torch.randn(2, len(counts), 4), torch.tensor(counts))


@pytest.mark.parametrize("target", TARGETS)
def test_a_loop_with_its_own_counter(tmp_path, target):
    nodes = """t, y, y1 = Loop(many, yes, start, a) <body = step (int64 i, bool on, int64 k, float[2,3] h) =>
        (bool more, int64 next, float[2,3] g, float[2,3] out) {
        g = Sin(h) out = Neg(g) next = Add(k, two) more = Less(next, limit) }>"""
    numbers = {"many": np.int64(2**62), "start": np.int64(1), "two": np.int64(2), "limit": np.int64(8)}
    Case(nodes, {"a": normal(2, 3)}, yes=np.array(True), **numbers).check(tmp_path, target)


@pytest.mark.parametrize("target", ["onnx", *TARGETS])
def test_an_input_without_a_rank(tmp_path, target):
    source = model("(float x) => (float[1,4,h,w] y) { r = Relu(x) y = Conv(r, k) }", k=normal(4, 3, 3, 3))
    source.graph.input[0].type.tensor_type.ClearField("shape")
    inputs = [normal(1, 3, 6, 7)]
    loaded = harness.converted(save(source, tmp_path), tmp_path, target)
    harness.assert_close(loaded(inputs), run(source.SerializeToString(), inputs))


def test_halves_of_halves_of_a_free_size(tmp_path):
    def last_quarter(x):
        half = x[x.shape[0] // 2 :]
        return nn.functional.pad(half[half.shape[0] // 2 :], (0, 0, 1, 0)) * 2

    loaded = harness.converted(traced(last_quarter, tmp_path, (torch.randn(9, 3),), [[0]]), tmp_path, "ncnn")
    for rows in 1, 6, 11:
        assert_agrees(loaded, last_quarter, torch.randn(rows, 3))


def test_a_float_range_over_a_size(tmp_path):
    nodes = "s = Shape(a) f = Cast<to=1>(s) w = Gather(f, one) r = Range(half, w, step) y = Add(a, r)"
    Case(nodes, {"a": normal(3, 5)}, {"a": "[3,w]"}, one=np.int64(1), half=0.5, step=1.0).check(tmp_path, "ncnn")


@pytest.mark.parametrize("centred", [0, 1])
def test_suppression_in_pytorch(tmp_path, centred):
    inputs = {"boxes": positive(2, 30, 4), "scores": normal(2, 3, 30)}
    nodes = f"y = NonMaxSuppression<center_point_box={centred}>(boxes, scores, most, overlap, least)"
    Case(nodes, inputs, most=ints(4), overlap=np.float32([0.2]), least=np.float32([0.3])).check(tmp_path, "pnnx")


def under_vmap(x, ids):
    steps = torch.arange(x.shape[-1])
    mask = torch.vmap(torch.vmap(lambda row, column: column <= row, (None, 0)), (0, None))(ids, steps)
    repeated = torch.vmap(torch.vmap(lambda a, b: a * 2, (0, None)), (None, 0))(x, steps)
    return ~mask, repeated + 1, torch.vmap(lambda column: column.sin() + x[:, 0], 1)(x)


def masked_updates(x, ids):
    y, rows = torch.zeros_like(x), x[:, 0] > 0
    y[x > 0] = x[x > 0].log() * x[x > 0]
    z = x.clone()
    z[~rows] = y[~rows] + torch.arange(float(x.shape[1]))[:5]
    return y, z


def under_autocast(x, ids):
    with torch.autocast("cpu", dtype=torch.bfloat16):
        y = (x @ x.t()).softmax(-1) @ x
        return (y + x).float(), nn.functional.mse_loss(y, x), nn.functional.layer_norm(y, [5], x[0], x[1]).float()


def onnx_operators(x, ids):
    q = torch.stack([x, x.cos()])[None, ..., :4]
    rotated = torch.onnx.ops.rotary_embedding(q, x[:, :2], x[:, 2:4], ids[None], interleaved=True)
    plain = torch.onnx.ops.attention(rotated, q, q, is_causal=True, scale=0.3)[0]
    return plain, *torch.onnx.ops.attention(q, q[:, :1], q[:, 1:], None, q[:, 1:], q[:, :1])[:3]


@pytest.mark.parametrize("function", [under_vmap, masked_updates, under_autocast, onnx_operators])
def test_pytorchs_other_modes(tmp_path, function):
    program = programs.Program(function, lambda k: (torch.randn(3, 5), torch.randint(3, (3,))))
    references = programs.save(program, source := tmp_path / "model.pt2")
    for target in "onnx", *TARGETS:
        loaded = harness.converted(source, tmp_path, target)
        for inputs, outputs in references:
            harness.assert_close(loaded(inputs), outputs, 3e-2 if function is under_autocast else 1e-4)


@pytest.mark.parametrize("backend", ["fbgemm", "qnnpack"])
def test_default_fake_quantizers(tmp_path, backend):
    torch.manual_seed(0)
    network = nn.Sequential(quantization.QuantStub(), nn.Conv2d(3, 6, 3), nn.ReLU(), nn.Conv2d(6, 4, 1))
    network.qconfig = quantization.get_default_qat_qconfig(backend)
    quantization.prepare_qat(network, inplace=True)(torch.randn(9, 3, 8, 7))
    program = programs.Program(network, lambda k: (torch.randn(1, 3, 8, 7),))
    programs.save(program, source := tmp_path / "model.pt2")
    assert "disable_observer" in harness.refusal(source, tmp_path)
    network.apply(quantization.disable_observer)
    inputs, outputs = programs.save(program, source)[0]
    for target in "run", "pnnx", "onnx", "tflite":
        harness.assert_close(
            harness.converted(source, tmp_path, target)(inputs), outputs, 1e-4 if target in ("run", "pnnx") else 3e-2
        )

"""What a comparison of results does not show: which ops a layer becomes, randomness, and refusals."""

import numpy as np
import onnx
import torch
from torch.nn import functional as F

import harness
import programs


def export(function, folder, *inputs):
    path = folder / "model.pt2"
    torch.export.save(torch.export.export(programs.Function(function), inputs), path)
    return path


def test_layers_stay_whole(tmp_path):
    def function(x):
        y = F.group_norm(F.rms_norm(F.layer_norm(x, (6,)), (6,)), 2)
        y = F.interpolate(F.scaled_dot_product_attention(y, y, y), scale_factor=1.5, mode="bilinear")
        return F.adaptive_avg_pool2d(F.adaptive_max_pool2d(y, (3, 4)), 1)

    model = onnx.load(
        harness.convert(export(function, tmp_path, torch.randn(1, 4, 8, 6)), tmp_path, "onnx", "--opset", 23)
    )
    norms = ["LayerNormalization", "RMSNormalization", "GroupNormalization"]
    assert [node.op_type for node in model.graph.node] == [
        *norms,
        "Attention",
        "Resize",
        "MaxPool",
        "GlobalAveragePool",
    ]


def test_scales_and_zero_points_are_carried_exactly(tmp_path):
    import torch.ao.quantization.fx._decomposed  # noqa: F401

    ops = torch.ops.quantized_decomposed
    grid = (torch.tensor([0.013, 0.7, 3e-5]), torch.tensor([3, 200, 0]), 1, 0, 255, torch.uint8)
    path = export(
        lambda x: ops.dequantize_per_channel(ops.quantize_per_channel(x, *grid), *grid), tmp_path, torch.randn(2, 3)
    )
    graph = onnx.load(harness.convert(path, tmp_path)).graph
    stored = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    assert [node.op_type for node in graph.node] == ["QuantizeLinear", "DequantizeLinear"]
    for node in graph.node:
        np.testing.assert_array_equal(stored[node.input[1]], grid[0].numpy(), strict=True)
        np.testing.assert_array_equal(stored[node.input[2]], grid[1].byte().numpy(), strict=True)


def test_dropout_in_training_stays_random(tmp_path):
    def function(x):
        return F.dropout(x, 0.25), F.dropout(x, 0.25), F.dropout1d(x, 0.25), F.alpha_dropout(x, 0.25, True)

    x = torch.randn(40, 50, 30)
    run = harness.converted(export(function, tmp_path, x), tmp_path, "onnx", "--training")
    plain, other, channels, alpha = run([x.numpy()])
    assert not np.array_equal(plain, other)
    for y in (plain, channels):
        assert abs((y == 0).mean() - 0.25) < 0.06
        np.testing.assert_allclose(y[y != 0], x.numpy()[y != 0] / 0.75, rtol=1e-6)
    assert ((channels == 0).all(2) == (channels == 0).any(2)).all()
    assert abs(alpha.mean()) < 0.03 and abs(alpha.std() - 1) < 0.03


def test_singular_vectors_are_refused(tmp_path):
    path = export(lambda x: torch.linalg.svd(x)[0], tmp_path, torch.randn(3, 4))
    assert "the signs of its vectors are arbitrary" in harness.refusal(path, tmp_path)

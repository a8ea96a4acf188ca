"""Conversions that would be faithful to the export, but not to what its author meant."""

import numpy as np
import pytest
import torch
from torch import nn

import harness
import nnferry
import onnx_text
from onnx_models import model, noise
from verifying import DIGITS, exported

X = torch.randn(2, 4, 6)
TRAINING = {
    "dropout": lambda: nn.Dropout(0.2),
    "dropout in place": lambda: nn.Sequential(nn.Tanh(), nn.Dropout(0.2, inplace=True)),
    "dropout of channels": lambda: nn.Dropout1d(0.2),
    "alpha dropout": lambda: nn.AlphaDropout(0.2),
    "batch norm": lambda: nn.BatchNorm1d(4),
    "instance norm": lambda: nn.InstanceNorm1d(4, track_running_stats=True),
    "random slopes": lambda: nn.RReLU(),
    "attention": lambda: nn.TransformerEncoderLayer(6, 2, 8, 0.1),
    "recurrent": lambda: nn.GRU(6, 3, 2, dropout=0.5),
}
HARMLESS = {
    "no dropout": lambda: nn.Dropout(0),
    "no statistics": lambda: nn.Sequential(nn.BatchNorm1d(4, track_running_stats=False), nn.InstanceNorm1d(4)),
    "unused dropout": lambda: lambda x: (nn.functional.dropout(x), x.tanh())[1],
}


@pytest.mark.parametrize("name", TRAINING)
def test_training_mode_is_refused(name, tmp_path):
    layer = TRAINING[name]()
    source = exported(layer, tmp_path, X)
    for target in harness.SUFFIXES:
        assert "call eval()" in harness.refusal(source, tmp_path, target)
    with pytest.raises(nnferry.UnsupportedError, match=r"eval\(\).*--training"):
        nnferry.Model(source)
    harness.convert(source, tmp_path, "onnx", "--training")
    harness.convert(exported(layer.eval(), tmp_path, X), tmp_path, "onnx")


@pytest.mark.parametrize("name", ["dropout", "batch norm"])
def test_a_decomposed_program_in_training_mode_is_refused(name, tmp_path):
    with pytest.raises(nnferry.UnsupportedError, match=r"eval\(\)"):
        nnferry.convert(torch.export.export(TRAINING[name](), (X,)).run_decompositions(), tmp_path / "m.onnx")


@pytest.mark.parametrize("name", HARMLESS)
def test_what_is_the_same_in_either_mode_converts(name, tmp_path):
    layer = HARMLESS[name]()
    run = harness.converted(exported(layer, tmp_path, X), tmp_path, "onnx")
    harness.assert_close(run([X.numpy()]), [layer(X).detach().numpy()])


@pytest.mark.parametrize(
    "nodes", ["y = Dropout(x, ratio, yes)", "y, a, b = BatchNormalization<training_mode=1>(x, w, w, w, w)"]
)
def test_an_onnx_model_in_training_mode_is_refused(nodes, tmp_path):
    weights = {"ratio": np.float32(0.3), "yes": np.array(True), "w": np.abs(noise(3))}
    source = onnx_text.save(model(f"(float[2,3] x) => (float[2,3] y) {{ {nodes} }}", **weights), tmp_path)
    assert "call eval()" in harness.refusal(source, tmp_path)
    harness.convert(source, tmp_path, "onnx", "--training")


def append(x, cache):
    cache[:, 1:3] += x
    return cache.sum(1)


CACHED = torch.randn(1, 2), torch.randn(1, 4)


@pytest.mark.usefixtures("in_process")
@pytest.mark.parametrize("target", harness.SUFFIXES)
def test_a_cache_that_is_an_input_needs_an_output(target, tmp_path):
    source = exported(append, tmp_path, *(x.clone() for x in CACHED))
    if target != "pnnx":
        assert "to its input 'x_1'" in harness.refusal(source, tmp_path, target)
    path = tmp_path / f"m{harness.SUFFIXES[target]}"
    assert nnferry.convert(source, path, state="io")["outputs"][1]["name"] == "x_1_next"
    total = append(CACHED[0], cache := CACHED[1].clone())
    harness.assert_close(harness.load(path, target)([x.numpy() for x in CACHED]), [total.numpy(), cache.numpy()])
    for reference in ("framework", "eval"):
        assert len(nnferry.verify(source, path, state="io", reference=reference)["outputs"]) == 2


def test_an_input_that_is_only_scratch_space_converts(tmp_path):
    source = exported(lambda x, y: x.mul_(y.shape[0]).relu_() + y, tmp_path, *(torch.randn(3) for _ in range(2)))
    assert "caller's array stays as it was" in harness.nnferry("convert", source, "-o", tmp_path / "m.onnx").stderr


@pytest.mark.parametrize(
    ("typed", "meant"), [("0.1307/0.3081", "33.3285/78.5655"), (".5/.5", "127.5/127.5"), ("0.5/1", "127.5/255")]
)
def test_image_statistics_for_pixels_up_to_1(typed, meant, tmp_path):
    assert f"={meant}" in harness.refusal(DIGITS, tmp_path, "onnx", "--image", typed, status=2)
    for right in (meant, "0/1", "0/255"):
        harness.convert(DIGITS, tmp_path, "onnx", "--image", right)

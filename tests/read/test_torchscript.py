"""TorchScript as a source, against the module that it was made of."""

import os
import zipfile

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import harness
import nnferry
import programs
from programs import assert_agrees
from script_cases import FORMS, lists, network, on_data, on_sizes, writes

TARGETS = ["onnx", "tflite", "ncnn", "pnnx"]


def saved(script, folder):
    script.save(str(folder / "model.pt"))
    return folder / "model.pt"


@pytest.mark.parametrize("form", FORMS)
def test_each_form_reaches_every_target(tmp_path, form):
    source = saved(FORMS[form](model := network()), tmp_path)
    for target in TARGETS:
        flags = [] if form == "traced" else ["--input-shape", "1,3,8,12"]
        assert_agrees(harness.converted(source, tmp_path, target, *flags), model, torch.randn(1, 3, 8, 12))
    run = harness.converted(source, tmp_path, "onnx", "--input-shape", "image=?,3,?,?")
    for sizes in (2, 3, 6, 10), (1, 3, 13, 4):
        assert_agrees(run, model, torch.randn(sizes))


def test_a_scripted_transformer(tmp_path):
    model = programs.randomize(nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 12, batch_first=True), 2))
    run = harness.converted(saved(torch.jit.script(model), tmp_path), tmp_path, "onnx", "--input-shape", "3,5,8")
    assert_agrees(run, model, torch.randn(3, 5, 8))


def test_pnnx_takes_its_second_shape_and_keeps_the_layers(tmp_path):
    source = saved(FORMS["scripted"](model := network()), tmp_path)
    harness.nnferry("pnnx", source, "inputshape=[1,3,8,12]f32", "inputshape2=[1,3,10,16]f32", "fp16=0")
    assert_agrees(harness.load(tmp_path / "model.ncnn.param", "ncnn"), model, torch.randn(1, 3, 12, 6))
    assert "self.stem_0 = nn.Conv2d(" in (tmp_path / "model_pnnx.py").read_text()


@pytest.mark.usefixtures("in_process")
def test_a_traced_module_converts_and_verifies(tmp_path):
    summary = nnferry.convert(FORMS["traced"](network()), tmp_path / "m.onnx", verify=True)
    assert [port["name"] for port in summary["inputs"] + summary["outputs"]] == ["image", "tokens", "mean"]
    assert summary["accuracy"]["reference"] == "torchscript"
    summary = nnferry.convert(FORMS["scripted"](network()), tmp_path / "m.onnx", torch.ones(2, 3, 4, 6))
    assert summary["inputs"][0]["shape"] == [2, 3, 4, 6]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("function", [lists, on_data, writes])
def test_scripted_code(tmp_path, function, target):
    run = harness.converted(saved(torch.jit.script(function), tmp_path), tmp_path, target, "--input-shape", "x=3,4")
    for shift in 1, -1, -9:
        assert_agrees(run, function, torch.randn(3, 4) + shift)


def test_a_branch_that_gives_constants_and_sizes(tmp_path):
    def choose(x: Tensor):
        if x.sum() > 0:
            return torch.tensor([1.0, 2.0]), x.size(0) * 2
        return torch.tensor([3.0, 4.0]), x.size(0) + 1

    run = harness.converted(saved(torch.jit.script(choose), tmp_path), tmp_path, "tflite", "--input-shape", "x=?,4")
    harness.assert_close(run([np.ones((3, 4), np.float32)]), [np.float32([1, 2]), np.int64(6)])
    harness.assert_close(run([-np.ones((2, 4), np.float32)]), [np.float32([3, 4]), np.int64(3)])


def test_branches_on_sizes_and_their_exceptions(tmp_path):
    source = saved(torch.jit.script(on_sizes), tmp_path)
    run = harness.converted(source, tmp_path, "onnx", "--input-shape", "x=?,4")
    for rows in 3, 8:
        assert_agrees(run, on_sizes, torch.randn(rows, 4))
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        run([np.ones((9, 4), np.float32)])
    assert "rows are too many" in harness.refusal(source, tmp_path, "onnx", "--input-shape", "x=9,4", status=2)
    assert "--input-shape x=1,3,224,224" in harness.refusal(source, tmp_path, status=2)


def test_numbers_of_a_trace_do_not_widen(tmp_path):
    function = lambda ids, pair: (ids.sum() * 2 + 1, pair[0].mean() * 0.1, pair[1].view(int(ids.shape[0] * 0.5), -1))
    inputs = torch.arange(4, dtype=torch.int32), (torch.randn(3), torch.randn(6).half())
    source = saved(torch.jit.trace(programs.Function(function), inputs), tmp_path)
    assert_agrees(harness.converted(source, tmp_path, "onnx"), function, *inputs)


class Running(nn.Module):
    def __init__(self, first):
        super().__init__()
        self.register_buffer("total", first)
        self.embedding = nn.Embedding(9, 3)

    def forward(self, ids, gain: int):
        old = self.total
        self.total = old + self.embedding(ids) * gain
        return old


def test_an_assigned_attribute_is_state(tmp_path):
    source = saved(torch.jit.script(model := Running(torch.randn(2, 3))), tmp_path)
    run = harness.converted(source, tmp_path, "tflite", "--input-shape", "ids=[2]i64")
    for gain in 2, 3, 4:
        with torch.no_grad():
            harness.assert_close(
                run([np.int64([4, gain]), np.int64(gain)]), [model(torch.tensor([4, gain]), gain).numpy()]
            )


class Stream(nn.Module):
    """It has the habits of Silero VAD."""

    def __init__(self, tail):
        super().__init__()
        self.context, self.last_rate, self.tail = torch.zeros(0), 0, tail
        self.filter = nn.Linear(6, 3)

    def forward(self, x, rate: int):
        if self.last_rate and self.last_rate != rate:
            self.context = torch.zeros(0)
        if not len(self.context):
            self.context = torch.ones(x.shape[0], 2)
        x = torch.cat([self.context.to(x.device), x], 1)
        self.context, self.last_rate = x[:, -self.tail :], rate
        return self.filter(x[:, -6:]) * rate


@pytest.mark.parametrize("target", ["tflite", "pnnx"])
def test_state_that_the_first_call_makes(tmp_path, target):
    np.save(tmp_path / "rate.npy", np.int64(3))
    flags = "--input-shape", "x=2,4", "--fix-input", f"rate={tmp_path / 'rate.npy'}"
    run = harness.converted(saved(torch.jit.script(model := Stream(2)), tmp_path), tmp_path, target, *flags)
    for x in torch.randn(3, 2, 4):
        harness.assert_close(run([x.numpy()]), programs.leaves(model(x, 3)))
    growing = saved(torch.jit.script(Stream(99)), tmp_path)
    assert "keeps 'context' between calls" in harness.refusal(growing, tmp_path, target, *flags)


def test_what_cannot_be_followed(tmp_path):
    def halve(x: Tensor):
        while bool(x.max() > 1):
            x = x / 2
        return x

    source = saved(torch.jit.script(halve), tmp_path)
    assert "how often a loop runs depends on the data" in harness.refusal(
        source, tmp_path, "onnx", "--input-shape", "3"
    )
    training = saved(torch.jit.script(nn.Dropout()), tmp_path)
    assert "eval()" in harness.refusal(training, tmp_path, "onnx", "--input-shape", "3")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"return", b"return )", "expected"),
        (b"torch.linear(", b"(self).forward(", "calls itself"),
        (b"self.weight", b"self.other", "no attribute 'other'"),
    ],
)
def test_damaged_code_gets_a_message(tmp_path, old, new, message):
    with zipfile.ZipFile(saved(torch.jit.trace(nn.Linear(2, 3), torch.ones(2)), tmp_path)) as whole:
        members = {name: whole.read(name) for name in whole.namelist()}
    with zipfile.ZipFile(source := tmp_path / "damaged.pt", "w") as damaged:
        for name, data in members.items():
            damaged.writestr(name, data.replace(old, new) if name.endswith(".py") else data)
    assert message in harness.refusal(source, tmp_path, status=1)
    os.truncate(source, source.stat().st_size // 2)
    assert "truncated" in harness.refusal(source, tmp_path, status=1)

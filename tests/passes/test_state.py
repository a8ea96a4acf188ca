"""Writes that outlive a call: to buffers, to constants that share their memory, and to inputs."""

import copy

import numpy as np
import onnx
import pytest
import torch
from torch import nn, randn

import decoder
import harness
import programs


def check_steps(source, steps, folder, *flags):
    """Feeds each step's state to the next, in ONNX Runtime. Returns the state's names."""
    run = harness.converted(source, folder, "onnx", "--state", "io", *flags)
    first = np.load(folder / "converted.state.npz")
    state = list(first.values())
    for inputs, outputs in steps:
        got = run([*inputs, *state])
        harness.assert_close(got[: len(outputs)], outputs)
        state = got[len(outputs) :]
    return list(first)


def export(model, shape, folder, decompose=False):
    """The archive, and (inputs, outputs) for a few steps of the eager model."""
    program = torch.export.export(copy.deepcopy(model), (randn(shape),))
    torch.export.save(program.run_decompositions() if decompose else program, folder / "model.pt2")
    feeds = [randn(shape) for _ in range(4)]
    return folder / "model.pt2", [(programs.leaves(x), programs.leaves(model(x))) for x in feeds]


class History(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("history", randn(3, 4))
        self.register_buffer("steps", torch.tensor(2))
        self.register_buffer("delay", randn(4), persistent=False)
        self.register_buffer("unread", torch.zeros(4))

    def forward(self, x):
        self.history[:2] = self.history[1:].clone()
        self.history[2] = self.delay  # The delay reaches a result only through another state, one call later.
        self.delay.copy_(x)
        self.unread += x
        self.steps += 1
        return self.history.sum(0) * self.steps, self.history[0]


@pytest.mark.parametrize("decompose", [False, True])
def test_buffers(decompose, tmp_path):
    source, steps = export(History(), 4, tmp_path, decompose)
    assert "--state io" in harness.refusal(source, tmp_path)
    assert sorted(check_steps(source, steps, tmp_path)) == ["delay", "history", "steps"]


@pytest.mark.parametrize("whole", [True, False], ids=["one holds the others", "they only overlap"])
def test_constants_that_share_storage(whole, tmp_path):
    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            store = randn(6, 4)
            self.register_buffer("written", store[1:4] if whole else store[1:4, 1:], persistent=False)
            self.row, self.column, self.apart = store[2], store[1:4, 2], store[5]

        def forward(self, x):
            before = self.row * 1
            self.written[1:, 1] += x[:2]
            return before + self.apart, self.row * x, self.column + 1

    source, steps = export(Model(), 4, tmp_path)
    assert check_steps(source, steps, tmp_path) == ["written" if whole else "written.storage"]


def test_an_assigned_buffer_leaves_the_old_tensor_alone(tmp_path):
    class Delay(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("last", randn(2, 3))
            self.register_buffer("turn", randn(3, dtype=torch.cfloat))

        def forward(self, x):
            old, self.last = self.last, x * 2
            return old[1], self.last, self.turn.mul_(x[0]).abs()

    assert sorted(check_steps(*export(Delay(), (2, 3), tmp_path), tmp_path)) == ["last", "turn"]


@torch.library.custom_op("tests::double_up", mutates_args=["x"])
def double_up(x: torch.Tensor) -> None:
    x.mul_(2)


@pytest.mark.parametrize(
    "name, write", [("double_up", double_up), ("_foreach_add_", lambda y: torch._foreach_add_([y], 1))]
)
def test_an_unknown_write_is_refused(name, write, tmp_path):
    source, _ = export(programs.Function(lambda x: (y := x + 1, write(y), y * 2)[2]), 3, tmp_path)
    assert name in harness.refusal(source, tmp_path)


def test_running_statistics_that_are_read(tmp_path):
    class Model(nn.Module):
        def __init__(self, norm):
            super().__init__()
            self.norm = norm.requires_grad_(False)

        def forward(self, x):
            return self.norm(x), self.norm.running_var * 1

    source, steps = export(Model(nn.BatchNorm1d(3)), (2, 3, 5), tmp_path)
    assert check_steps(source, steps, tmp_path, "--training") == ["norm.running_mean", "norm.running_var"]
    source, _ = export(Model(nn.InstanceNorm1d(3, track_running_stats=True)), (2, 3, 5), tmp_path)
    assert "running statistics" in harness.refusal(source, tmp_path, "onnx", "--training")
    source, steps = export(nn.BatchNorm1d(3), (2, 3, 5), tmp_path)
    loaded = harness.converted(source, tmp_path, "onnx", "--training")  # Nothing reads these, so they are no state.
    harness.assert_close(loaded(steps[0][0]), steps[0][1])


@pytest.mark.parametrize("decompose", [False, True])
def test_a_write_to_an_input(decompose, tmp_path):
    model = programs.Function(lambda x: (x + 1, x[:, 1:].mul_(3).sum(), x))
    source, steps = export(model, (2, 3), tmp_path, decompose)
    assert "x_0" in harness.nnferry("convert", source, "-o", tmp_path / "m.onnx").stderr.partition("\n")[0]
    assert len(onnx.load(tmp_path / "m.onnx").graph.output) == 3
    harness.assert_close(harness.load(tmp_path / "m.onnx", "onnx")(steps[0][0]), steps[0][1])


def test_decoder_with_a_static_cache(tmp_path):
    steps = decoder.save(tmp_path / "decoder.pt2")
    assert len(check_steps(tmp_path / "decoder.pt2", steps, tmp_path)) >= 4

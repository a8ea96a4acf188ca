"""Small models for the tests of verification, test cases and reports."""

import functools
import os
import sys
import tempfile
from pathlib import Path

import torch

import harness
import programs

DIGITS = harness.ROOT / "examples/digits/digits.pt2"
WITH_PYTHON = os.environ | {"NNFERRY_PYTHON": sys.executable}


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = torch.nn.Conv2d(3, 5, 3)
        self.body = torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Conv2d(5, 4, 3), torch.nn.Tanh())
        self.head = torch.nn.Linear(4, 7)

    def forward(self, image, gain):
        features = self.body(self.stem(image).contiguous().clone())
        return features * 1000, self.head(features.mean((2, 3))) * gain


class Counter(torch.nn.Module):
    def __init__(self, step=1.0):
        super().__init__()
        self.step = step
        self.register_buffer("total", torch.arange(6.0).reshape(1, 2, 3))

    def forward(self, x):
        y = x + self.total
        self.total.add_(x * self.step)
        return y


def net(change=lambda model: None):
    """With a dynamic height."""
    torch.manual_seed(0)
    model = programs.randomize(Net())
    with torch.no_grad():
        change(model)
    sizes = {"image": {2: torch.export.Dim("height", min=6, max=40)}, "gain": None}
    return torch.export.export(model, (torch.randn(1, 3, 8, 9), torch.rand(1, 7)), dynamic_shapes=sizes)


FOLDER = tempfile.TemporaryDirectory()
MAKERS = {
    "net": net,
    "wrong_body": lambda: net(lambda model: model.body[1].weight[2].mul_(1.05)),
    "wrong_head": lambda: net(lambda model: model.head.bias.add_(0.05)),
    "counter": lambda: torch.export.export(Counter(), (torch.randn(1, 2, 3),)),
    "wrong_counter": lambda: torch.export.export(Counter(0.5), (torch.randn(1, 2, 3),)),
}


@functools.cache
def archive(name):
    path = Path(FOLDER.name, f"{name}.pt2")
    torch.export.save(MAKERS[name](), path)
    return path


def exported(function, folder, *example, name="source.pt2", sizes=None):
    """The archive of a function or a module. `sizes` has the dynamic sizes of each input."""
    program = torch.export.export(programs.Function(function), example, dynamic_shapes=sizes and {"x": tuple(sizes)})
    torch.export.save(program, Path(folder, name))
    return Path(folder, name)

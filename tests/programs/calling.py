"""How a program is called, and what it stores."""

import collections
import dataclasses

import torch
from torch import nn, randn
from torch.utils import _pytree

from programs import Program, program

Pair = collections.namedtuple("Pair", "value gate")
_pytree._register_namedtuple(Pair, serialized_type_name="programs.Pair")


@dataclasses.dataclass
class Result:
    score: torch.Tensor
    rest: list


torch.export.register_dataclass(Result, serialized_type_name="programs.Result")


@program
def pytrees():
    class Model(nn.Module):
        def forward(self, axis, batch, pair, given, unused, mask=None, *, gain, shift):
            left, right = batch["views"]
            total = torch.stack([left, right, *batch["none"]]).sum(axis) * gain + shift
            rest = [None, {2: pair.value - pair.gate, "a b": left}, 7, Pair(total, given.score * given.rest[0])]
            return Result(total, rest)

    def inputs(k):
        batch = {"views": [randn(2, 3), randn(2, 3)], "none": []}
        args = (0, batch, Pair(randn(4), randn(4)), Result(randn(5), [randn(())]), randn(1), None)
        return args, {"shift": randn(3), "gain": 2.5}

    return Program(Model(), inputs)


@program
def stored_tensors():
    """Tied, strided, empty and literal ones, of each kind and in many dtypes."""

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            store = randn(9, 10)
            self.first, self.tied, self.unused = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(2, 2)
            self.tied.weight = self.first.weight
            self.register_buffer("turned", store[2:5, 3:7].t())
            self.register_buffer("expanded", store[4:6, 9:].expand(2, 3))
            self.register_buffer("stepped", store[8, 1:7:2], persistent=False)
            self.register_buffer("empty", torch.zeros(0, 3))
            dtypes = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.half, torch.bfloat16)
            self.numbers = [(torch.rand(3) * 100).to(dtype) for dtype in (*dtypes, torch.int64, torch.double)]

        def forward(self, x):
            y = self.tied(self.first(x)) @ self.turned * self.expanded + self.stepped
            return torch.cat([self.empty, y * torch.tensor([1.0, -2.0, 0.5]), *(y * n.float() for n in self.numbers)])

    return Program(Model(), lambda k: (randn(2, 4),))

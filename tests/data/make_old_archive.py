"""Writes torch_MAJOR.MINOR.pt2, beside this file, with the PyTorch that runs it. Tests build the same model."""

from pathlib import Path

import torch
from torch import nn


def ramp(*sizes):
    """The same numbers under every release."""
    return (torch.arange(torch.Size(sizes).numel()) * 7 % 11 - 5).reshape(sizes) / 8


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.tied = nn.Linear(4, 4, bias=False), nn.Linear(4, 4, bias=False)
        self.first.weight = self.tied.weight = nn.Parameter(ramp(4, 4))
        self.register_buffer("turned", ramp(6, 9)[1:5, 2:8:2].t())
        self.register_buffer("order", torch.tensor([2, 0, 1]), persistent=False)
        self.register_buffer("wide", torch.tensor([1, 40000, 3]).to(torch.uint16))
        self.gain = ramp(3).bfloat16()

    def forward(self, x, rest, *, shift):
        y = self.tied(self.first(x).relu_()) @ self.turned.t()
        y[:, 1:] += rest["pair"][0][:, self.order[1:]]
        with torch.no_grad():
            z = y.masked_fill(rest["pair"][1], float("-inf")).sigmoid() * self.gain + self.wide.float() / 30000
        return {"flat": z.reshape(x.size(0) * 3) + shift, "chosen": torch.cond(shift > 0, torch.sin, torch.cos, (y,))}


def inputs(n):
    return (ramp(n, 4), {"pair": [ramp(3, n).t().contiguous(), ramp(n, 3) > 0]}), {"shift": torch.tensor(n - 4.5)}


if __name__ == "__main__":
    free = {0: torch.export.Dim("n", max=50)}
    dynamic = {"x": free, "rest": {"pair": [free, free]}, "shift": None}
    program = torch.export.export(Model(), *inputs(5), dynamic_shapes=dynamic, strict=False)
    for module in program.graph_module.modules():
        for node in module.graph.nodes:
            node.meta.pop("stack_trace", None)  # It holds the paths of whoever ran this.
    torch.export.save(program, Path(__file__).with_name("torch_{}.{}.pt2".format(*torch.__version__.split("."))))

"""Wrote version_1.nnf and its results in eager PyTorch. Every later release has to run that file, so it stays as it is.

It has symbols with ranges, derived sizes, dim orders, a state, a constant output, weights and four steps.
"""

from pathlib import Path

import numpy as np
import torch

import nnferry


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.conv = torch.nn.Embedding(5, 12), torch.nn.Conv2d(3, 12, 3)
        self.register_buffer("total", torch.randn(12))
        self.register_buffer("anchors", torch.randn(2, 3))

    def forward(self, label, x):
        y = (self.conv(x) + self.embed(label).view(1, 12, 1, 1)).tanh()
        self.total.add_(y.mean((0, 2, 3)))
        return y, y.sum(1).view(-1, 2) * self.total[0], self.anchors


def inputs(k):
    return torch.tensor([k]), torch.randn(1, 6 + 2 * k, 5, 3).permute(0, 3, 1, 2)


if __name__ == "__main__":
    torch.manual_seed(0)
    model, here = Net(), Path(__file__).parent
    height = 2 * torch.export.Dim("half", min=3, max=8)
    exported = torch.export.export(model, inputs(0), dynamic_shapes=(None, {2: height}))
    nnferry.convert(exported, here / "version_1.nnf", skip_op="Tanh")
    arrays = {}
    for call in (1, 2):
        feed = inputs(call)
        arrays |= {f"in{call}_{i}": x.numpy() for i, x in enumerate(feed)}
        arrays |= {f"out{call}_{i}": y.detach().numpy() for i, y in enumerate(model(*feed))}
    np.savez_compressed(here / "version_1.npz", **arrays)

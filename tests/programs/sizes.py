"""Sizes that are not known until the model runs."""

import torch
from torch import randn
from torch.export import Dim
from torch.nn import functional as F

from programs import Program, program


@program
def shared_and_derived():
    """No input has the size s itself, and a batch that was traced as at least 2 admits 1."""

    def forward(doubled, edges):
        pairs = doubled.reshape(doubled.size(0), edges.size(1) - 1, 6)
        return pairs * (edges[:, 1:] - edges[:, :-1]), torch.cat([doubled, edges[..., :3]], 1)

    def inputs(k):
        n, s = ((3, 4), (1, 7), (5, 3))[k]
        return randn(n, 2 * s, 3), randn(n, s + 1, 6)

    n, s = Dim("n", min=2, max=8), Dim("s", min=2, max=32)
    return Program(forward, inputs, ({0: n, 1: 2 * s}, {0: n, 1: s + 1}))


@program
def arithmetic():
    def forward(x):
        h, w = x.shape[2:]
        rolled = torch.cat([x[..., w // 2 :], x[..., : w // 2]], 3)
        scaled = F.interpolate(x, scale_factor=1.5)
        return rolled.view(1, 2, h * w), x[..., : w - w % 3], x[:, :, : torch.sym_min(h, 7)], scaled, x / (h * w) ** 0.5

    return Program(
        forward, lambda k: (randn(1, 2, *((10, 13), (9, 8), (15, 22))[k]),), ({2: Dim.DYNAMIC, 3: Dim.DYNAMIC},)
    )


@program
def from_data():
    """The second feed keeps no row."""

    def forward(x):
        kept = x[x[:, 0] > 0]
        count = (x[0] > 0).sum().item()
        torch._check(count >= 0)
        torch._check(count <= x.size(1))
        return kept * 2, kept.sum(0), x[:, :count], (x > 0.3).nonzero()

    return Program(forward, lambda k: (randn(6, 5) - (0, 0, 9)[k],))

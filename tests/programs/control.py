"""Graphs within graphs."""

import torch
from torch import nn, randn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan

from programs import Program, program


class Layered(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.layer, self.function = nn.Linear(4, 4), function

    def forward(self, x):
        return self.function(self.layer, x)


@program
def wrappers():
    def forward(layer, x):
        y = layer(x)
        with torch.no_grad():
            gate = y.sigmoid()
            with torch.autocast("cpu", enabled=False):
                y[0].mul_(2)
                z = layer(y)
        return y * gate + z

    return Program(Layered(forward), lambda k: (randn(3, 4),))


@program
def cond():
    """Each feed takes another branch, and the one that it does not take would give NaN."""

    def forward(layer, x):
        positive = lambda x: (layer(x.log()).relu_(), x * x.size(0))
        negative = lambda x: ((-x).sqrt(), torch.cond(x[:1, :1] < -0.5, torch.sin, torch.cos, (x,)))
        return torch.cond(x.sum() > 0, positive, negative, (x,))

    inputs = lambda k: ((torch.rand(3 + k, 4) + 0.1) * (-1) ** k,)
    return Program(Layered(forward), inputs, ({0: torch.export.Dim.DYNAMIC},))


@program
def while_loop():
    """The second feed never enters the loop."""

    def forward(layer, x):
        step = lambda count, x: (count + 1, x * 1.5 + layer(x).sigmoid())
        return torch.while_loop(lambda count, x: x.sum() < 50, step, (torch.zeros((), dtype=torch.int64), x))

    return Program(Layered(forward), lambda k: (torch.rand(2, 4) + (0, 0, 9)[k],))


@program
def scan_and_map():
    def forward(layer, x):
        def step(state, row):
            state = (layer(state) + row).tanh()
            return state, state[:2] * 2

        last, states = scan(step, x[0] * 2, x, reverse=True)
        return last, map_rows(lambda state, shift: state.softmax(0) + shift.sum(), states, last)

    return Program(Layered(forward), lambda k: (randn(5, 4),))

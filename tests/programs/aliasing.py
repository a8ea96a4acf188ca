"""Writes in place, seen through every tensor that shares the memory."""

import torch
from torch import nn, randn

from programs import Program, program, randomize

VIEWS = [
    lambda y: y[1],
    lambda y: y[:, 1::2, -3:],
    lambda y: y.permute(2, 0, 1)[1:],
    lambda y: y.movedim(0, -1).mT[2],
    lambda y: y.flatten(1).t()[3:9].unsqueeze(0),
    lambda y: y.diagonal(1, 1, 2),
    lambda y: y.narrow(2, 1, 2),
    lambda y: y.split([1, 3], 1)[1].chunk(2, -1)[1],
    lambda y: y.unbind(2)[4],
    lambda y: y.hsplit(2)[1],
    lambda y: y.unfold(2, 2, 3),
    lambda y: y[1].as_strided((2, 2), (7, 2)),
    lambda y: y[:1].expand(5, 4, 6)[3],
    lambda y: torch.einsum("abc->cab", y)[2],
]


def write_through(x, views):
    y = x * 2
    made_first = [view(y) for view in views]
    for i, view in enumerate(made_first):
        view.mul_(0.75).add_(i)
    return y, *made_first


@program
def through_views():
    return Program(lambda x: write_through(x, VIEWS), lambda k: (randn(3, 4, 6),))


@program
def through_views_decomposed():
    return Program(lambda x: write_through(x, VIEWS[:9]), lambda k: (randn(3, 4, 6),), decompose=True)


@program
def through_views_of_free_size():
    views = [lambda y: y[1:, 2], lambda y: y.view(-1, 3)[:, 1], lambda y: y.t()[2:, : y.size(0) // 2]]
    return Program(
        lambda x: write_through(x, views), lambda k: (randn((6, 9, 5)[k], 6),), ({0: torch.export.Dim.DYNAMIC},)
    )


@program
def through_complex_views():
    def forward(x):
        y = x + 1
        z = torch.view_as_complex(y)
        z.real.mul_(3)
        z[1].imag.sub_(2)
        torch.view_as_real(z)[2].neg_()
        return y, z.real

    return Program(forward, lambda k: (randn(3, 4, 2),))


@program
def view_or_copy():
    """Whether each of these returns its argument's memory depends on strides, dtypes or flags."""

    def forward(x):
        y = x + 1
        calls = [
            lambda: y.reshape(4, 6),
            lambda: y.transpose(0, 1).reshape(3, 8),
            lambda: y[:, :, ::2].reshape(6, 2),
            lambda: y[:, :2].flatten(),
            lambda: y.contiguous(),
            lambda: y.mT.contiguous(),
            lambda: y.to(torch.float32),
            lambda: y.to(torch.float32, copy=True),
            lambda: y.half(),
            lambda: y.type_as(x),
            lambda: y.detach(),
            lambda: y.clone(),
            lambda: nn.functional.dropout(y, training=False),
            lambda: nn.functional.dropout(y, training=False, inplace=True),
            lambda: torch.atleast_3d(y[0]),
            lambda: torch.broadcast_tensors(x[0], y)[1],
            lambda: torch.einsum("abc->ab", y),
        ]
        return y, *(call().add_(2**i / 1000) for i, call in enumerate(calls))

    return Program(forward, lambda k: (randn(2, 3, 4),))


@program
def kinds_of_write():
    def forward(x, rows):
        y, before = x.clone(), x.clone()
        y[0] = y[1]
        y[1:, :2] += x[:2, 2:4]
        y[2, 1:3] = 7.0
        y[rows, 4] = x[:2, 0]
        y[:, 3].zero_()
        y.masked_fill_(x > 1, -2.0)
        y[:, 1:].fill_diagonal_(5.0)
        torch.mul(x[0], x[1], out=y[1])
        top, where = x.new_empty(3), rows.new_empty(3)
        torch.max(x, 1, out=(top, where))
        grown = torch.sin(x, out=x.new_empty(0))
        turned = x * 3
        turned.t_().unsqueeze_(0)[0, 1].relu_()
        counts = torch.tensor([1, 2, 3])
        counts += rows[0]
        counts &= 6
        return y, before, top, where, grown, turned, counts, x.half().add_(x), x.clone().gt_(0)

    return Program(forward, lambda k: (randn(3, 5), torch.randperm(3)[:2]))


@program
def writes_that_nothing_observes():
    """A counter that is never read, and a scratch buffer."""

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm = nn.BatchNorm1d(4, track_running_stats=False)
            self.register_buffer("calls", torch.zeros(()))
            self.register_buffer("scratch", randn(4, 3))

        def forward(self, x):
            self.calls += 1
            self.scratch.view(3, 4).copy_(self.norm(x))
            return self.scratch * 2

    return Program(randomize(Model()), lambda k: (randn(3, 4),))

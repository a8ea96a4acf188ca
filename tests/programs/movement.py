"""Views, joins, indexing and scatters, at fixed and at symbolic sizes and in both of ATen's vocabularies."""

import torch
from torch.export import Dim

from programs import Program, program

SYMBOLIC = ({0: Dim.DYNAMIC, 2: Dim.DYNAMIC},)


def block(k):
    return (torch.randn(4, 3, 6),)


def growing_block(k):
    return (torch.randn(5 + k, 3, 6 + 3 * k),)


def views(x):
    return (
        *(x.flatten(1), x.permute(2, 0, 1).reshape(-1, 3), x.movedim(0, 2), x.mT, x[None].squeeze(), x[1, :, -1]),
        *(x[1:, :, :-2], x[..., ::2], x.narrow(2, -3, 2), x[:, :1].expand(-1, 4, -1), x.repeat(2, 1, 1), x.flip(0, 2)),
        *(x.roll((1, -2), (0, 2)), x.rot90(1, (0, 2)), x.tril(1), x.repeat_interleave(2, 1), *x.unbind(1)),
        *(*x.split([2, 1], 1), *x.tensor_split([2], 2), torch.cat([x, x[:, :0], x * 2], 1), torch.stack([x, -x], 2)),
    )


def windows(x):
    return (
        *(x.unfold(2, 3, 2), x.unfold(0, 2, 2), x.diagonal(1, 0, 2), x.diagonal(-1, 2, 1), x[0].diag_embed(-1, 0, 2)),
        *(
            x.as_strided((2, 3), (5, 2), 1),
            x.transpose(0, 2).as_strided((4,), (3,)),
            x.roll(4),
        ),
        *(torch.block_diag(x[0], x[1, 0]), *torch.meshgrid(x[0, 0], x[0, :, 0], indexing="xy"), torch.dstack([x, x])),
    )


def reads(x):
    rows, columns = torch.tensor([[0], [-1]]), torch.tensor([2, -2, 1])
    order = x.argsort(2)
    return (
        *(x[rows], x[:, columns], x[rows, columns], x[rows, :, columns], x[:, rows, columns], x.take(columns)),
        *(x.index_select(2, columns.abs()), x.gather(2, order[:2, :, :4])),
    )


def writes(x):
    twice, once = torch.tensor([1, 3, 1]), torch.tensor([2, 0, 3])
    index, part = twice.view(3, 1, 1).expand(3, 3, 2), x[:3] + 1
    modes = ("sum", "prod", "mean", "amax", "amin")
    return (
        *(x.scatter_reduce(0, index, x, mode, include_self=keep) for mode in modes for keep in (False, True)),
        *(x.scatter(0, index[:2], 7), x.index_add(0, twice, part, alpha=2), x.index_copy(2, once, x[..., :3])),
        *(
            x.index_fill(2, twice, 5),
            x.index_put((twice, twice - 2), x[0, 0], accumulate=True),
            x.put(once, x[0, 0, :3]),
        ),
        *(torch.ops.aten.index_put(x, [once, None, -once], x[0, :, 0]), x.index_put((x[..., 0] > 0,), x[0, 0])),
        *(x.slice_scatter(part[:2], 0, 1, 3), x.slice_scatter(-x[..., 1::2], 2, 1, None, 2)),
        *(x.select_scatter(x[0], 0, -1), x.diagonal_scatter(x[0].T, 0, 0, 1), x.index_reduce(0, twice, part, "mean")),
        x.masked_scatter(x > 0, x * 2),
    )


@program
def fixed_views():
    return Program(views, block)


@program
def symbolic_views():
    return Program(views, growing_block, SYMBOLIC)


@program
def fixed_windows_and_reads():
    def model(x):
        return windows(x), reads(x), x.take_along_dim(x[:1].argsort(2), 2), x[1::2].as_strided((2,), (20,))

    return Program(model, block)


@program
def symbolic_windows_and_reads():
    return Program(lambda x: (windows(x), reads(x)), growing_block, SYMBOLIC)


@program
def fixed_writes():
    return Program(writes, block)


@program
def symbolic_writes():
    return Program(writes, growing_block, SYMBOLIC)


@program
def decomposed():
    return Program(lambda x: (views(x), windows(x), reads(x), writes(x)), block, decompose=True)


@program
def sizes_from_data():
    def model(x, times):
        none = x[x > 100]
        return (
            *(x[x > 0], x[:, x[0] > 0], x.masked_select(x[0] < 0), (x > 0).nonzero(), *torch.where(x > 1)),
            *(none, none.sum(), (none > 0).any(), (none > 0).all(), x.repeat_interleave(times, 1), times.bincount()),
            *(*times.unique(return_inverse=True, return_counts=True), *times.unique_consecutive(return_counts=True)),
        )

    return Program(model, lambda k: (torch.randn(4, 7), torch.randint(3, (7,))))


@program
def creation():
    def model(x):
        n = x.shape[0]
        return (
            *(torch.arange(n), torch.arange(1, n, 0.75), torch.arange(n, 0, -2.0), torch.eye(n, 3), x.new_ones(n // 2)),
            *(torch.full((2, n), n), torch.full_like(x, 1.5), torch.zeros_like(x, dtype=torch.bool), x * (n**-0.5)),
            *(x + torch.linspace(-1, 2, 6), x[0, 0] * torch.logspace(0, 1, 6), x[: (n + 1) // 2], x[n % 3] / n),
        )

    return Program(model, lambda k: (torch.randn(7 + 3 * k, 3, 6),), ({0: Dim.DYNAMIC},))

"""Reductions, scans, statistics and sorting."""

import torch
from torch.export import Dim

from programs import Program, program


def sums(x):
    return (
        *(x.sum(), x.sum((0, -1), keepdim=True), x.mean(1), x.amax((0, 1)), x.min(), x.prod(1), x.logsumexp(2)),
        *(x.var(1), x.std((0, 2), correction=0), *torch.var_mean(x, 2, keepdim=True), x.norm(dim=1), x.norm(1, 0)),
        *(x.norm(3, 2), x.norm(float("inf"), 1), x.diff(dim=2), torch.trapezoid(x, dx=0.5)),
    )


def orders(x):
    ties, edges = x.round(), x.flatten().sort().values
    return (
        *(*x.max(1), x.argmin(), x.argmax(0, keepdim=True), *x.topk(2), *x.topk(2, 0, largest=False), x.cumsum(2)),
        *(*ties.sort(stable=True, dim=0, descending=True), *x.median(2), x.median(), *x.kthvalue(2, 0)),
        *(ties.mode(2).values, *ties.cummax(2), *ties.cummin(0), x.cumprod(1), x.logcumsumexp(2)),
        *((x > 0).any(1), (x > -1).all(2), ties.count_nonzero(0), x.histc(4, -1, 2)),
        *(torch.searchsorted(edges, x[0], right=True), torch.bucketize(ties, torch.tensor([-1, 0, 0.5]))),
    )


@program
def fixed_sums():
    return Program(sums, lambda k: (torch.randn(4, 3, 7),))


@program
def fixed_orders():
    def model(x):
        return orders(x), x.quantile(torch.tensor([0.1, 0.5]), 2), x.quantile(0.3, interpolation="higher")

    return Program(model, lambda k: (torch.randn(4, 3, 7),))


@program
def symbolic():
    free = ({0: Dim.DYNAMIC, 2: Dim.DYNAMIC},)
    return Program(lambda x: (sums(x), orders(x)), lambda k: (torch.randn(4 + k, 3, 7 + 5 * k),), free)


@program
def other_dtypes():
    def model(i, half):
        mask, at = i > 0, torch.tensor([1, 3, 1]).expand(4, 3)
        return (
            *(r for x in (i, mask) for r in (x.sum(0), x.prod(1), x.amax(0), *x.min(1), x.cumsum(1), x.diff())),
            *(r for x in (i, mask) for r in (*x.sort(stable=True), *x.cummax(0), x.scatter_add(1, at, x), x.triu())),
            *(i.median(), i.mode().values, i.scatter_reduce(1, at, i, "mean"), i.byte().any(0), i.cumprod(0)),
            *(half.var(1), half.norm(), half.mean(0), *half.max(1)),
        )

    return Program(model, lambda k: (torch.randint(-4, 5, (4, 7), dtype=torch.int32), torch.randn(4, 7).half() * 50))


@program
def missing_values():
    def model(x):
        skipping = x.nansum(1), x.nanmean(0), *x.nanmedian(1), x.nanquantile(0.4, 1)
        return *skipping, *x.median(1), *x.cummax(1), *x.max(1), x.amin(0), x.argmin(), x.argsort(stable=True)

    return Program(
        model,
        lambda k: (
            torch.randn(4, 7).index_put((torch.tensor([0, 0, 2]), torch.tensor([k, 5, 0])), torch.tensor(torch.nan)),
        ),
    )


@program
def scalars_and_empty_tensors():
    def model(s, x):
        empty = x[:0]
        return (
            *(
                s.sum(0),
                s.amax(-1),
                s.argmax(),
                *s.max(0),
                s.cumsum(0),
                *s.sort(),
                *s.median(0),
                s.flip(0),
                s.flatten(),
            ),
            *(empty.sum(0), empty.prod(0), empty.mean(0), (empty > 0).all(0), empty.norm(), empty * s, empty.sum(1)),
        )

    return Program(model, lambda k: (torch.randn(()), torch.randn(2, 3)))

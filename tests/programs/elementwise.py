"""Arithmetic, logic and activations on each element, with PyTorch's type promotion and its rules for NaN."""

import torch
import torch.nn.functional as F

from programs import Program, program

INF, NAN = float("inf"), float("nan")


def pair(k):
    return torch.randn(2, 3, 5) * 3, torch.randn(3, 1) * 2


@program
def arithmetic():
    def model(x, y):
        positive = x.abs() + 0.1
        return (
            *(torch.add(x, y, alpha=2), torch.rsub(x, y, alpha=3), 2 - x, x * y, x / y, 1 / positive, -x),
            *(x**2, positive**y, positive**0.5, positive**-0.5, 2**x, x.square(), x.exp(), x.exp2()),
            *(positive.log(), positive.log2(), positive.log10(), x.sin(), x.cos(), x.floor(), x.ceil(), x.round()),
            *(torch.maximum(x, y), torch.min(x, y), x.clamp(-1, 2), x.clamp(min=0.5), x.clamp(y, y + 1)),
            *(x.clamp(2, -1), torch.addcmul(x, x, y, value=0.5), torch.lerp(x, y, 0.3), x.deg2rad()),
        )

    return Program(model, pair)


@program
def activations():
    def model(x, y):
        plain = (F.relu, F.relu6, F.silu, F.gelu, F.mish, F.selu, F.hardswish, F.hardsigmoid, F.logsigmoid, F.softplus)
        return (
            *(f(x) for f in (*plain, torch.sigmoid, torch.tanh)),
            *(F.gelu(x, approximate="tanh"), F.elu(x, 0.7), F.celu(x, 1.5), F.leaky_relu(x, 0.2), F.rrelu(x)),
            *(F.hardtanh(x, -0.5, 2), F.softplus(x, 2, 1), F.threshold(x, 0.5, -3), F.hardshrink(x, 1)),
            *(F.softshrink(x, 1), F.glu(x, 0), F.prelu(x, torch.tensor([0.1, -0.2, 0.3])) + y),
        )

    return Program(model, pair)


@program
def division_and_rounding():
    def model(x, y):
        i, j = (x * 5).long(), (y.sign() * 3).long()
        return (
            *(r for a, b in ((x, y), (i, j)) for r in (a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"))),
            *(i / j, i**3, i.floor(), x.frac(), x.trunc(), x.round(decimals=1), (x * 50).round(decimals=-1)),
        )

    return Program(model, pair)


@program
def promotion():
    def model(x, i, mask):
        wide, half = torch.tensor(2.5, dtype=torch.float64), x.half()
        return (
            *(x * wide, i * wide, i + 0.5, i * 2, i + mask, mask + mask, mask * 3, mask * 0.5, i.sqrt(), i > 2.5),
            *(i.to(torch.uint8) + i.to(torch.int8), i + torch.tensor(7), torch.cat([i, x]), i.sum(), mask.cumsum(0)),
            *(half / 1e6 * 1e5, half + i, torch.where(mask, i, 0.5), i.clamp(max=2.5), x.masked_fill(mask, 3)),
        )

    return Program(
        model, lambda k: (torch.randn(6) * 99, torch.randint(9, (6,), dtype=torch.int32), torch.rand(6) > 0.5)
    )


@program
def not_finite():
    def model(x, y):
        return (
            *(x.isnan(), x.isinf(), x.isfinite(), x.isposinf(), x.isneginf(), x.sign(), x.nan_to_num(1, 2, -3)),
            *(torch.fmax(x, y), torch.fmin(x, y), torch.maximum(x, y), x.clamp(min=0), x.clamp(-1, 1), x == y, x != y),
            *(torch.isclose(x, y, equal_nan=True), torch.logaddexp(x, y), torch.xlogy(x, y), x.sort().values),
            *(torch.hypot(x, x), torch.copysign(y, x.nan_to_num()), y.nan_to_num(0, 1, -1).signbit()),
        )

    def inputs(k):
        values = torch.tensor([NAN, INF, -INF, 0, -1.5, 2.5, k])
        return values.repeat(7), values.repeat_interleave(7)

    return Program(model, inputs)


@program
def bits():
    def model(i, j):
        p, q = i > 0, j > 3
        return (
            *(i & j, i | j, i ^ j, ~i, i << j, i >> j, i << 3, i >> 40, p & q, p | q, p ^ q, ~p, p < q),
            *(torch.logical_and(i, j), torch.logical_not(j), torch.isin(j, i % 9), torch.gcd(i, j), torch.lcm(i, j)),
        )

    return Program(model, lambda k: (torch.randint(-999, 999, (4, 5), dtype=torch.int32), torch.randint(9, (5,)).int()))


@program
def reinterpreted():
    def model(i):
        octets = i.view(torch.uint8)
        return (
            octets,
            i.view(torch.int16),
            i.view(torch.int64),
            (octets // 2).view(torch.int32),
            octets.view(torch.int8),
        )

    return Program(model, lambda k: (torch.randint(-(2**31), 2**31, (3, 4), dtype=torch.int32),))


@program
def floating_point():
    def model(x, y):
        steps = (torch.nextafter(x, y).double() - x.double()) / x.double()
        return *torch.frexp(x), torch.ldexp(x, y.round()) / x, steps * 1e7

    return Program(model, lambda k: (torch.tensor([1, -8, 0.25, 3e-30, -7e30, 0.1 * k]), torch.randn(6) * 4))


@program
def complex_numbers():
    def model(z, x):
        turn = torch.polar(torch.ones_like(x), x)
        rotated = torch.view_as_real(z * turn.view(1, 4)).flatten(1)
        return (
            *(rotated, z + x, 1j * z - 2, z / turn, z.abs(), z.angle(), z.conj() * z, z.exp(), z.log(), z.sqrt()),
            *(z**2, z.sin(), z.mH, z.sum(0), torch.cat([z[0], x]), z[:, [2, 0]], torch.where(x > 0, z, 1), z.var()),
            *(z == z.roll(1, 0), z.real * z.imag, z + torch.tensor([1 + 2j, 3, 4j, 0]), torch.ones_like(z)),
        )

    return Program(model, lambda k: (torch.randn(3, 4, dtype=torch.complex64), torch.randn(4)))

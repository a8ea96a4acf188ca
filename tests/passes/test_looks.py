"""Values that a model looks at: their last digit, their smallest sizes, and whether they are numbers at all."""

import json
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import harness
from verifying import exported

TARGETS = ["onnx", "tflite", "ncnn", "run", "nnf"]
RIGS = ["onnx@oldest", "tflite@oldest", "ncnn@oldest", "ncnn@arm", "ncnn@vulkan", "tflite@gpu"]
INF, NAN = math.inf, math.nan

torch.manual_seed(0)
LINEAR, CONV, MLP = nn.Linear(8, 8), nn.Conv1d(4, 4, 3), nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 8))
GRU, LSTM = nn.GRU(8, 3, batch_first=True), nn.LSTM(8, 3, batch_first=True)
CLOSED = torch.full((8, 8), -INF).triu()
WHOLE = torch.arange(1.0, 257).reshape(1, 16, 16)


def windows(x, size):
    return (x[None] > 0).float(), size, 1


# Each takes the whole numbers from 1 to 256, and gives what is exact in PyTorch for many of them.
EDGES = {
    "tenth_at_most": lambda x: x / 10 <= 0.9,
    "tenth_equal": lambda x: x / 10 == (x / 10).round(decimals=1),
    "by_255": lambda x: (x / 255 * 255).floor(),
    "by_7": lambda x: (x / 7).floor(),
    "by_49_up": lambda x: (x / 49 + 1).ceil(),
    "halves": lambda x: (x / 10).round(),
    "by_tensor": lambda x: ((x * x.transpose(1, 2)) / x).long(),
    "by_itself": lambda x: (x * 0.37 / (x * 0.37).amax(-1, keepdim=True) * 255).int(),
    "moved": lambda x: (x / 41).transpose(1, 2).flip(1).amax(1).floor(),
    "reciprocal": lambda x: (x.reciprocal() * x) >= 1,
    "remainder": lambda x: (x / 3) % 1 == 0,
    "by_zero": lambda x: x / (x - 3) > 2,
    "mean": lambda x: torch.stack([(x > 0).float().flatten()[:n].mean() for n in (41, 47, 55, 61)]) >= 1,
    "erosion": lambda x: F.avg_pool2d(*windows(x, (5, 11))) == 1,
    "count": lambda x: (F.conv2d((x[None] > 0).float(), torch.ones(1, 1, 7, 7)) / 49).floor(),
    "votes": lambda x: ((x > 0).float() @ torch.ones(16, 3) * 3 / 48).floor(),
    "root": lambda x: (x * x).sqrt().floor(),
    "root_up": lambda x: (x * x).sqrt().ceil(),
    "inverse_root": lambda x: (x * x).rsqrt() * 64 >= 1,
    "length": lambda x: torch.stack([3 * x, 4 * x]).norm(dim=0) <= 5 * x,
    "log2": lambda x: (2 ** (x % 48 - 24)).log2().floor(),
    "log2_of_nothing": lambda x: (x - 3).log2() < 2,
    "log2_up": lambda x: x.log2().ceil(),
    "bit_length": lambda x: (2 ** (x % 20 + 1) - 1).log2().long(),
    "log10": lambda x: (10 ** (x % 9)).log10().floor(),
    "buckets": lambda x: (torch.log(x / 8) / math.log(128 / 8) * 8).long(),
    "gray": lambda x: ((x * 40 - 5000).sigmoid() * 254).long(),
    "sure": lambda x: (x * 20 - 2010).tanh().abs() >= 1,
    "undecided": lambda x: (x - 128).sigmoid() >= 0.5,
    "exp2": lambda x: (x % 24).exp2().long(),
    "power": lambda x: ((x % 7 + 1) ** (x % 8)).floor(),
    "negative_power": lambda x: ((x % 5 - 2) ** (x % 7 - 3) * 8).clamp(-99, 99).floor(),
    "whole_power": lambda x: 3 ** (x.long() % 15),
}

# Each takes numbers from -30 to 0, and is close to 0 for most.
SMALL = {
    "sigmoid": torch.sigmoid,
    "softplus": F.softplus,
    "exp": torch.exp,
    "softmax": lambda x: x.flatten(1).softmax(1),
    "log_sigmoid": lambda x: -F.logsigmoid(-x),
    "silu": lambda x: -F.silu(x - 1),
    "mish": lambda x: -F.mish(x - 1),
    "tanh": lambda x: x.exp().tanh(),
    "log1p": lambda x: x.exp().log1p(),
    "expm1": lambda x: x.exp().expm1(),
    "elu": lambda x: -F.elu(-x.exp()),
    "erf": lambda x: x.exp().erf(),
    "erfc": lambda x: (-x / 5).erfc(),
    "sin": lambda x: x.exp().sin(),
    "sinh": lambda x: x.exp().sinh(),
    "asinh": lambda x: x.exp().asinh(),
    "atan": lambda x: x.exp().atan(),
    "atanh": lambda x: (x - 1).exp().atanh(),
    "gate": lambda x: (x.sigmoid() * (x + 1).sigmoid()).transpose(1, 2) + 1e-30,
}

# Each takes a NaN in one row, and either infinity in another.
KERNELS = {
    **{name: getattr(F, name) for name in "relu relu6 leaky_relu elu selu gelu silu mish softplus hardswish".split()},
    **{name: getattr(torch, name) for name in "sigmoid tanh exp expm1 log log1p sqrt rsqrt reciprocal erf".split()},
    **{name: getattr(torch, name) for name in "sin cos atan sinh abs floor round square clone".split()},
    "hardsigmoid": F.hardsigmoid,
    "overflow": lambda x: (x * 100).exp(),
    "clamp": lambda x: x.clamp(-1, 2),
    "clamp_below": lambda x: x.clamp(0.1),
    "clamp_to_infinity": lambda x: x.clamp(0.1, INF),
    "maximum": lambda x: torch.maximum(x, x.flip(1)),
    "minimum": lambda x: torch.minimum(x.flip(1), x),
    "quotient": lambda x: x.flip(1) / x,
    "power": lambda x: x.abs() ** 1.7,
    "masked": lambda x: x.masked_fill(x < 0, -INF),
    "masked_peak": lambda x: x.masked_fill(x < 9, -INF).amax(-1),
    "masked_least": lambda x: x.masked_fill(x > -9, INF).amin(-1) * 2,
    "masked_softmax": lambda x: x.masked_fill(x[..., :1] < 0, -INF).softmax(-1),
    "amax": lambda x: x.amax(-1),
    "amin": lambda x: x.amin(-1),
    "sum": lambda x: x.sum(-1),
    "mean": lambda x: x.mean(-1),
    "softmax": lambda x: x.softmax(-1),
    "log_softmax": lambda x: x.log_softmax(-1),
    "max_pool": lambda x: F.max_pool1d(x, 2),
    "avg_pool": lambda x: F.avg_pool1d(x, 2),
    "layer_norm": lambda x: F.layer_norm(x, (8,)),
    "linear": LINEAR,
    "conv": CONV,
    "mlp": MLP,
    "gru": lambda x: GRU(x.flip(1).clamp(-9, 9))[0],
    "lstm": lambda x: LSTM(x.clamp(-9, 9))[1][0],
    "attention": lambda x: (x @ x.mT).softmax(-1) @ x,
    "closed_rows": lambda x: (LINEAR.weight @ LINEAR.weight * x[:, 3:] + CLOSED).softmax(-1) @ x[:, 3:].expand(1, 8, 8),
}


def with_gaps():
    x = torch.randn(1, 4, 8, generator=torch.Generator().manual_seed(1))
    x[0, 0, 2], x[0, 1, 5], x[0, 2, 4] = NAN, INF, -INF
    return x


def assert_all_right(table, look, x, target, folder, tolerance=0):
    """All of a table is one model, with an input for each entry so that they share nothing."""

    def function(*inputs):
        return [look(f(x)) for f, x in zip(table.values(), inputs)]

    inputs = [x.clone() for _ in table]
    got = harness.converted(exported(function, folder, *inputs), folder, target)([x.numpy() for x in inputs])
    with torch.no_grad(), torch.backends.mkldnn.flags(enabled=False):  # Its GELU of infinity depends on the CPU.
        want = [y.numpy() for y in function(*inputs)]
    wrong = [name for name, a, b in zip(table, got, want) if not np.allclose(a, b, tolerance, tolerance)]
    assert not wrong, " ".join(wrong)


@pytest.mark.parametrize("target", TARGETS + RIGS)
def test_exact_results_stay_on_their_side_of_an_edge(target, tmp_path):
    assert_all_right(EDGES, lambda y: y, WHOLE, target, tmp_path)


@pytest.mark.parametrize("target", TARGETS + RIGS)
@pytest.mark.parametrize("look", [torch.log, lambda y: 2 / y.sqrt()], ids=["log", "root"])
def test_small_results_keep_their_digits(look, target, tmp_path):
    x = torch.linspace(-30, 0, 64).reshape(1, 4, 16)
    assert_all_right(SMALL, look, x, target, tmp_path, 2e-3)


@pytest.mark.parametrize("target", TARGETS + RIGS)
@pytest.mark.parametrize("look", [torch.isnan, torch.isinf, lambda y: y.nan_to_num(3, 5, 7)], ids=["nan", "inf", "num"])
def test_what_is_not_finite_arrives(look, target, tmp_path):
    assert_all_right(KERNELS, look, with_gaps(), target, tmp_path, 1e-3)


@pytest.mark.parametrize("target", ["ncnn@arm16", "ncnn@vulkan16", "tflite@gpu16"])
def test_exact_forms_hold_in_sixteen_bits(target, tmp_path):
    names = ["by_255", "by_7", "halves", "by_tensor", "log2_up", "buckets", "exp2", "root", "whole_power"]
    assert_all_right({name: EDGES[name] for name in names}, lambda y: y, WHOLE, target, tmp_path)


@pytest.mark.parametrize("target", ["onnx", "tflite", "ncnn"])
def test_nothing_is_spent_where_the_model_does_not_look(target, tmp_path):
    def nodes(function):
        source = exported(function, tmp_path, torch.randn(1, 8))
        done = harness.nnferry("convert", source, "-o", tmp_path / f"a{harness.SUFFIXES[target]}", "--json")
        return json.loads(done.stdout)["nodes_after"]

    assert nodes(lambda x: (LINEAR(x).sigmoid() + 1).log()) <= nodes(lambda x: LINEAR(x).log()) + 2
    assert nodes(lambda x: (MLP(x) / 10).sigmoid() > 0.5) < nodes(MLP) + 5
    assert nodes(lambda x: MLP(x.nan_to_num())) < nodes(torch.nan_to_num) + nodes(MLP) + 1


@pytest.mark.parametrize("target", ["onnx", "tflite", "ncnn", "nnf"])
@pytest.mark.parametrize("bounds", [(0.1, INF), (-INF, 0.1), (-INF, INF)])
def test_infinite_bound_after_a_layer(bounds, target, tmp_path):
    table = {
        "clamp": lambda x: LINEAR(x).clamp(*bounds),
        "apart": lambda x: MLP(x).clamp(bounds[0]).clamp(max=bounds[1]),
    }
    assert_all_right(table, lambda y: y, torch.randn(1, 8), target, tmp_path, 1e-5)


@pytest.mark.parametrize("target", TARGETS)
def test_infinity_lies_beyond_the_largest_number(target, tmp_path):
    most = torch.finfo(torch.float32).max
    table = {"sort": lambda x: x.argsort(), "argmax": lambda x: x.argmax(1), "argmin": lambda x: x.argmin(1)}
    assert_all_right(table, lambda y: y, torch.tensor([[most, INF, 1, -most, -INF, most / 2]]), target, tmp_path)


@pytest.mark.parametrize("target", TARGETS)
def test_question_that_a_lowering_has_asked_already(target, tmp_path):
    def function(x):
        y = x.clamp(-1, 1)
        return y.argmax(-1, keepdim=True) * 0 + y.isnan()

    assert_all_right({"both": function}, lambda y: y, with_gaps(), target, tmp_path)


@pytest.mark.parametrize("target", TARGETS + RIGS)
def test_comparison_that_gets_rid_of_a_nan(target, tmp_path):
    table = {
        "above": lambda x: torch.where((y := LINEAR(x)) > 0, y, 0.0),
        "between": lambda x: torch.where(((y := CONV(x)) >= -1) & (y < 1), y, 2.0),
    }
    x = with_gaps().nan_to_num(NAN, 1, -1)
    assert_all_right(table, lambda y: y, x, target, tmp_path, 1e-3)


# Each is finite at 0, though it passes through an infinity.
POLES = {
    "capped": lambda x: x.rsqrt().clamp(max=9),
    "inverted": lambda x: 1 / (x.pow(-0.5) + 1),
    "norm": lambda x: torch.linalg.vector_norm(x, -0.5, -1),
    "reciprocal": lambda x: x.reciprocal().clamp(max=9),
    "log": lambda x: x.log().clamp(min=-9),
}


@pytest.mark.parametrize("target", TARGETS + RIGS)
def test_a_pole_gives_no_nan(target, tmp_path):
    assert_all_right(POLES, lambda y: y, WHOLE % 19, target, tmp_path, 1e-3)

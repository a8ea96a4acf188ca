"""Integers and float64 in targets that have fewer digits: exact, or refused."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.export import Dim

import harness
from small_cases import Case, normal
from verifying import exported

IDS = torch.tensor([[3, 50000, 7, 41999, 0, 12]])
MASK = torch.tensor([[1, 1, 1, 1, 0, 0]])
TIMES = 1.7e9 + torch.arange(6.0, dtype=torch.float64)[None] * 3.3
TABLE = nn.Embedding(1009, 4)


def check(function, folder, target, *inputs, flags=(), sizes=None):
    loaded = harness.converted(exported(function, folder, *inputs, sizes=sizes), folder, target, *flags)
    with torch.no_grad():
        harness.assert_close(
            loaded([x.numpy() for x in inputs]), [function(*inputs).numpy()], 1e-2 if "16" in target else 1e-5
        )


TOO_LARGE = {
    "bigram": (lambda ids: TABLE((ids[:, 1:] * 50257 + ids[:, :-1]) % 1009), IDS),
    "small sample": (lambda ids: ids * 1000, MASK),
    "hashed id": (lambda ids: TABLE(ids % 1009), MASK),
    "square": (lambda ids: ids * ids, IDS),
    "product": (lambda ids: ids.prod(1), IDS),
    "power": (lambda ids: 3 ** (ids % 20), IDS.to(torch.int16)),
    "dot": (lambda ids: ids @ ids.T, IDS),
    "pixels": (lambda x: x.sum(), torch.zeros(300, 300, dtype=torch.uint8)),
    "fixed point": (lambda x: (x * 1e6).long() * 33 + 1, torch.rand(1, 4)),
    "sentinel": (lambda ids: ids == 2**24 + 1, IDS),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_ncnn_refuses_integers_that_may_be_rounded(name, tmp_path):
    function, ids = TOO_LARGE[name]
    assert "exactly only up to 2^24" in harness.refusal(exported(function, tmp_path, ids), tmp_path, "ncnn")


def test_rounding_of_integers_can_be_accepted(tmp_path):
    source = exported(lambda ids: ids * 1000, tmp_path, MASK)
    assert "--weights fp32" in harness.refusal(source, tmp_path, "ncnn")
    check(lambda ids: ids * 1000, tmp_path, "ncnn", MASK, flags=("--weights", "fp32"))


SMALL_ENOUGH = {
    "positions": lambda ids, mask: (mask.cumsum(1) - 1) * mask + 2,
    "masked ids": lambda ids, mask: ids * mask + (1 - mask) * 5,
    "pairs of flags": lambda ids, mask: mask[:, None] * mask[..., None],
    "as floats": lambda ids, mask: (ids * 50257).float(),
    "powers of two": lambda ids, mask: 2 ** (mask.cumsum(1) * 7),
    "cells": lambda ids, mask: TABLE.weight.flatten()[mask * 1000 + 7],
    "counts": lambda ids, mask: (ids > 5).sum(1) % 2,
    "bytes": lambda ids, mask: ((ids > 5).byte() * 200) @ (mask.byte() * 77).T,
    "sum of bytes": lambda ids, mask: (mask.to(torch.int8) * 60).cumsum(1, dtype=torch.int8),
}


@pytest.mark.parametrize("name", SMALL_ENOUGH)
def test_ncnn_computes_ordinary_integers_exactly(name, tmp_path):
    check(SMALL_ENOUGH[name], tmp_path, "ncnn", IDS, MASK)


@pytest.mark.parametrize("target", ["ncnn", "ncnn@oldest", "ncnn@arm16", "ncnn@vulkan16"])
@pytest.mark.parametrize("shift", [0, 3], ids=["given", "computed"])
def test_negative_indices_wrap_in_a_large_table(shift, target, tmp_path):
    table = torch.randn(70_000, 16)
    check(
        lambda ids: table[ids - shift if shift else ids], tmp_path, target, torch.tensor([[3, -1, 69_999, -69_000, 0]])
    )
    assert "Embed" in next(tmp_path.glob("**/*.param")).read_text()


def test_sums_of_bytes_are_exact_in_tflite(tmp_path):
    x = np.random.default_rng(0).integers(200, 256, (2, 4000), np.uint8)
    Case("y = MatMulInteger(x, w)", {"x": x}, w=x.T.copy()).check(tmp_path, "tflite")


def test_onnx_refuses_integers_that_its_runtime_would_round(tmp_path):
    source = exported(lambda ids: (ids * 2**40 + 1).sum(), tmp_path, IDS)
    assert "2^53" in harness.refusal(source, tmp_path, "onnx")


DOUBLES = {
    "intervals": lambda t: (t - t[:, :1]).float(),
    "order": lambda t: t[:, 1:] > t[:, :-1],
    "latest": lambda t: t.argmax(1),
    "phase": lambda t: t.sin().float(),
    "variance": lambda t: t.var(1).float(),
    "widened": lambda t: (t.float().double() + 1e12 - 1e12).float(),
    "positions": lambda t: t.float() + (torch.arange(t.shape[1], dtype=torch.float64) * 1e7 % 3).float(),
}


@pytest.mark.parametrize("target", ["tflite", "ncnn"])
@pytest.mark.parametrize("name", DOUBLES)
def test_float64_arithmetic_is_refused_until_it_is_accepted(name, target, tmp_path):
    source = exported(DOUBLES[name], tmp_path, TIMES, sizes=[{1: Dim.AUTO}] if name == "positions" else None)
    message = harness.refusal(source, tmp_path, target)
    assert "no float64" in message
    assert "--weights fp32" in message
    harness.convert(source, tmp_path, target, "--weights", "fp32")


def test_onnx_composes_float64_that_has_no_kernel(tmp_path):
    layer = nn.Conv1d(1, 2, 3).double()
    check(lambda t: (layer(t) - layer(t[..., :3])).float(), tmp_path, "onnx", TIMES[None])


HARMLESS = {
    "moved": lambda x: x.double().flip(1)[:, 1:].amax(1).float(),
    "scaled": lambda x: (x * torch.tensor([0.1, 0.2, 0.3, 0.4], dtype=torch.float64)).float(),
    "constants": lambda x: x + (torch.arange(4, dtype=torch.float64) + 1e9).sin().float(),
    "size": lambda x: x * x.shape[1] ** -0.5 / (x.shape[1] * 0.3),
}


@pytest.mark.parametrize("target", ["tflite", "ncnn"])
@pytest.mark.parametrize("name", HARMLESS)
def test_float64_that_is_only_rounded_converts(name, target, tmp_path):
    check(HARMLESS[name], tmp_path, target, torch.randn(1, 5, 4), sizes=[{1: Dim.AUTO}])


@pytest.mark.parametrize("target", ["tflite", "ncnn"])
def test_doubles_made_of_sizes_convert_from_onnx(target, tmp_path):
    nodes = "s = Shape<start=1>(x) d = Cast<to=11>(s) r = Sqrt(d) f = Cast<to=1>(r) y = Div(x, f)"
    Case(nodes, {"x": normal(2, 5)}, {"x": "[2,n]"}).check(tmp_path, target)

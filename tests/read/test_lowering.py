"""What the lowering of ATen calls refuses, and the calls whose results are random."""

import numpy as np
import pytest
import torch

import harness
import nnferry
from programs import Function


@torch.library.custom_op("tests::opaque", mutates_args=())
def opaque(x: torch.Tensor) -> torch.Tensor:
    return x + 1


opaque.register_fake(torch.empty_like)


def export(function, *inputs):
    return torch.export.export(Function(function), inputs)


def saved(exported, folder):
    torch.export.save(exported, folder / "model.pt2")
    return folder / "model.pt2"


def call_of(exported, target):
    return next(node for node in exported.graph.nodes if node.target == target)


def test_every_call_that_cannot_be_lowered_is_listed(tmp_path):
    def model(x, z):
        return opaque(x.relu()).sin(), (z * 2).cumprod(0).abs()

    message = harness.refusal(saved(export(model, torch.randn(6), torch.randn(3) * 1j), tmp_path), tmp_path)
    for words in ("tests.opaque", "aten.cumprod", "complex numbers", "__init__.py:"):
        assert words in message
    assert not any(name in message for name in ("aten.relu", "aten.sin", "aten.mul", "aten.abs"))


def test_a_call_in_a_body_is_listed_alone(tmp_path):
    exported = export(lambda x: torch.cond(x.sum() > 0, lambda x: opaque(x).cos(), torch.sin, (x,)), torch.randn(3))
    message = harness.refusal(saved(exported, tmp_path), tmp_path)
    assert "tests.opaque" in message
    assert "aten.cos" not in message


def test_a_dead_call_is_not_refused(tmp_path):
    exported = export(lambda x: (x.hash_tensor(), x * 2)[1], torch.randn(3))
    assert call_of(exported, torch.ops.aten.hash_tensor.default)
    x = np.arange(3, dtype=np.float32)
    harness.assert_close(harness.converted(saved(exported, tmp_path), tmp_path, "onnx")([x]), [x * 2])


def test_an_argument_that_is_not_honoured_is_refused(tmp_path):
    exported = export(lambda x: torch.rand_like(x), torch.randn(3))
    call_of(exported, torch.ops.aten.rand_like.default).update_kwarg("layout", torch.sparse_coo)
    assert "argument 'layout'" in harness.refusal(saved(exported, tmp_path), tmp_path)


def test_a_result_that_contradicts_the_record_is_our_fault(tmp_path):
    exported = export(lambda x: x.sum(0), torch.randn(2, 3))
    call_of(exported, torch.ops.aten.sum.dim_IntList).update_arg(1, [1])
    with pytest.raises(harness.Fault, match=r"would be f32\[2\], but the source recorded f32\[3\]"):
        harness.convert(saved(exported, tmp_path), tmp_path)
    with pytest.raises(nnferry.InternalError, match="Please report it"):
        nnferry.convert(exported, tmp_path / "model.onnx")
    assert not list(tmp_path.glob("*.onnx"))


def test_storage_around_a_view_at_a_symbolic_offset_is_refused(tmp_path):
    model, free = Function(lambda x: x[1::2].as_strided((2,), (1,))), (({1: torch.export.Dim.DYNAMIC},),)
    exported = torch.export.export(model, (torch.randn(7, 3),), dynamic_shapes=free)
    assert "gaps or repeats" in harness.refusal(saved(exported, tmp_path), tmp_path)


def draws(x):
    weights = torch.tensor([1.0, 0.0, 3.0])
    return (
        *(torch.rand_like(x), torch.randn(x.shape), torch.randint(2, 6, x.shape), torch.bernoulli(x + 0.25)),
        *(x.clone().uniform_(-3, 1), torch.normal(x + 2, 3), x.clone().exponential_(4), x.clone().geometric_(0.5)),
        *(torch.multinomial(weights, len(x), True), torch.multinomial(weights.expand(len(x), 3), 1)),
        torch.rand_like(x) - torch.rand_like(x),
        torch.randperm(len(x)),
    )


@pytest.mark.parametrize("target", ["onnx", "run"])
def test_random_calls_keep_their_distributions(target, tmp_path):
    x = torch.zeros(20000)
    got = harness.converted(saved(export(draws, x), tmp_path), tmp_path, target)([x.numpy()])
    torch.manual_seed(0)
    for ours, theirs in zip(got, (y.numpy() for y in draws(x)), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose([ours.mean(), ours.std()], [theirs.mean(), theirs.std()], atol=0.1 * theirs.std())
    assert sorted(got[-1]) == list(range(len(x))) != list(got[-1])

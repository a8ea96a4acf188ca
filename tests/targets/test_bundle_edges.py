"""Tensors in any dim order at the edges of a part, against eager PyTorch. Sums and convolutions show a wrong order."""

import subprocess

import numpy as np
import pytest
import torch
from torch import nn

import harness
import nnferry
from bundles import WITH_OPENVINO, assert_runs, from_module

FREE = torch.export.Dim.DYNAMIC
pytestmark = pytest.mark.usefixtures("openvino")


class Net(nn.Module):
    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            self.register_buffer(name, member) if torch.is_tensor(member) else self.add_module(name, member)

    def forward(self, *x):
        return self.function(self, *x)


def last(x):
    """With its channels last, also where axes of size 1 leave a choice."""
    return x.movedim(1, -1).contiguous().movedim(-1, 1)


def pixels(*sizes):
    return last(torch.randn(sizes))


def conv_for(sizes):
    return {4: nn.Conv2d, 5: nn.Conv3d}[len(sizes)](sizes[1], 4, 3, padding=1)


def check(model, inputs, folder, where, dynamic=None, **options):
    path = from_module(model, inputs(0), folder, dynamic and (dynamic,), **options)
    assert_runs(path, model, [inputs(k) for k in (1, 2, 3)], where)
    return path


def orders(path):
    bundle = nnferry.inspect(path)["bundle"]
    return bundle["input_orders"], bundle["output_orders"]


SIZES = [(2, 3, 5, 7), (2, 3, 6, 5, 7), (1, 4, 4, 4)]


def channels_last(sizes):
    return [0, *range(2, len(sizes)), 1]


@pytest.mark.parametrize("sizes", SIZES)
def test_as_input(sizes, tmp_path):
    model = Net(lambda m, x: (m.conv(x).contiguous(), x.sum(2).contiguous()), conv=conv_for(sizes))
    path = check(model, lambda k: (pixels(*sizes),), tmp_path, "part: Conv ReduceSum Transpose")
    assert orders(path) == ([channels_last(sizes)], [None, None])


@pytest.mark.parametrize("sizes", SIZES)
def test_as_output_in_both_orders(sizes, tmp_path):
    model = Net(lambda m, x: (last(y := m.conv(x)), y, last(x.sum(2, keepdim=True))), conv=conv_for(sizes))
    path = check(model, lambda k: (torch.randn(sizes),), tmp_path, "part: Conv ReduceSum Transpose")
    assert orders(path) == ([None], [channels_last(sizes), None, channels_last(sizes)])


@pytest.mark.parametrize("sizes", [(2, 3, 1, 1), (2, 1, 7, 5)])
def test_sizes_of_one_make_orders_the_same(sizes, tmp_path):
    model = Net(lambda m, x: (m.conv(x).contiguous(), x.sum(1)), conv=conv_for(sizes))
    path = check(model, lambda k: (pixels(*sizes) if k < 2 else torch.randn(sizes),), tmp_path, "part: Conv ReduceSum")
    assert orders(path) == ([None], [None, None])


def test_an_order_that_is_not_channels_last(tmp_path):
    model = Net(lambda m, x: x.cumsum(1).permute(1, 2, 0))
    path = check(model, lambda k: (torch.randn(5, 3, 2).permute(2, 1, 0),), tmp_path, "part: CumSum Transpose")
    assert orders(path) == ([[2, 1, 0]], [[2, 0, 1]])


def test_another_order_than_the_ports_is_still_right(tmp_path):
    model = Net(lambda m, x: last(m.conv(x)), conv=nn.Conv2d(4, 4, 1))
    feeds = [pixels(1, 4, 4, 4), torch.randn(1, 4, 4, 4), torch.randn(1, 4, 4, 4).mT, pixels(1, 4, 4, 8)[..., ::2]]
    check(model, lambda k: (feeds[k],), tmp_path, "part: Conv Transpose")


def test_dynamic_outputs_after_an_integer_input(tmp_path):
    def forward(m, label, x):
        y = last(m.conv(x) + m.embed(label).view(1, 4, 1, 1))
        return y, y.contiguous(), y.sum(2).contiguous()

    def inputs(k):
        return torch.tensor([k]), pixels(2, 3, *((6, 8), (9, 5), (7, 7), (4, 11))[k])

    model = Net(forward, conv=nn.Conv2d(3, 4, 3), embed=nn.Embedding(4, 4))
    where = "evaluator: Gather | part: Add Conv ReduceSum Reshape Transpose"
    path = check(model, inputs, tmp_path, where, (None, {2: FREE, 3: FREE}))
    assert orders(path) == ([None, [0, 2, 3, 1]], [[0, 2, 3, 1], None, None])


def test_an_output_whose_sizes_depend_on_data(tmp_path):
    def forward(m, x, keep):
        rows = x[keep]
        torch._check(rows.shape[0] > 1)
        return m.conv(rows).permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)

    model = Net(forward, conv=nn.Conv2d(3, 4, 3))
    where = "evaluator: NonZero | part: Conv Gather Squeeze Transpose"
    check(model, lambda k: (pixels(6, 3, 5, 7), torch.arange(6) < 2 + k), tmp_path, where)


@pytest.mark.parametrize("decomposed", [False, True])
def test_written_buffers_come_before_the_outputs(decomposed, tmp_path):
    def forward(m, x):
        m.total.add_(m.conv(x))
        m.turned.mul_(0.5).add_(x.sum((0, 1)))
        return last(m.total * 2), m.turned.sum(0)

    model = Net(forward, conv=nn.Conv2d(3, 4, 1), total=pixels(2, 4, 5, 7), turned=torch.randn(7, 5).T)
    exported = torch.export.export(model, (pixels(2, 3, 5, 7),))
    if decomposed:
        exported = exported.run_decompositions()
        assert exported.graph_signature.output_specs[0].kind.name == "BUFFER_MUTATION"
    nnferry.convert(exported, tmp_path / "model.nnf")
    feeds = [(pixels(2, 3, 5, 7),) for _ in range(3)]
    assert_runs(tmp_path / "model.nnf", model, feeds, "part: Add Conv Mul ReduceSum Transpose")


def test_outputs_that_are_the_input(tmp_path):
    def forward(m, x):
        return x, x.clone(), x.permute(0, 2, 3, 1), x.mT.mT, x.contiguous(), x.sum(2).contiguous()

    path = check(Net(forward), lambda k: (pixels(1, 4, 4, 4),), tmp_path, "part: ReduceSum Transpose")
    x = pixels(1, 4, 4, 4).numpy()
    outputs = [x, *nnferry.Model(path)(x)]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(outputs) for b in outputs[:i])


def test_transposes_that_cancel_leave_no_node(tmp_path):
    check(Net(lambda m, x: x.permute(0, 2, 3, 1)), lambda k: (pixels(2, 3, 5, 7),), tmp_path, "")


def test_between_parts(tmp_path):
    model = Net(lambda m, x: m.second(m.first(x).tanh()), first=nn.Conv2d(4, 4, 1), second=nn.Conv2d(4, 4, 1))
    where = "part: Conv Transpose | evaluator: Tanh | part: Conv Transpose"
    check(model, lambda k: (pixels(1, 4, 4, 4),), tmp_path, where, skip_op="Tanh")


def test_outputs_may_be_the_callers_own_even_its_input(tmp_path):
    model = Net(lambda m, x: m.conv(x), conv=nn.Conv2d(3, 3, 3, padding=1))
    loaded = nnferry.Model(from_module(model, (pixels(2, 3, 5, 7),), tmp_path))
    x = pixels(2, 3, 5, 7)
    want = [model(x).detach().numpy()]
    assert loaded.outputs[0].order == (0, 2, 3, 1)
    for out in (pixels(2, 3, 5, 7), torch.randn(2, 3, 5, 7), pixels(2, 3, 5, 14)[..., ::2], x):
        harness.assert_close(loaded.run([x], out=[out.numpy()]), want)


@pytest.mark.parametrize(("dynamic", "skipped"), [(None, None), (None, "Tanh"), (({0: FREE},), None)])
def test_a_warm_call_copies_and_allocates_nothing(dynamic, skipped, tmp_path):
    def forward(m, x):
        y = m.conv(m.conv(x).tanh())
        m.total.add_(y.sum(0))
        return y, (y + m.total).sum(2).contiguous()

    model = Net(forward, conv=nn.Conv2d(3, 3, 3, padding=1), total=torch.zeros(3, 50, 70))
    path = from_module(model, (pixels(2, 3, 50, 70),), tmp_path, dynamic and (dynamic,), skip_op=skipped)
    command = [harness.BUILD / "tests/watch_bundle", path, "4"]
    lines = subprocess.run(command, env=WITH_OPENVINO, capture_output=True, text=True, check=True).stdout.splitlines()
    allocations, bound = zip(*(map(int, line.split()) for line in lines), strict=True)
    assert allocations[0] > 0
    assert allocations[2:4] == allocations[6:] == (0, 0)
    assert bound == (3,) * 8

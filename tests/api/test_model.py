"""Running from Python, and through it the C API."""

import ctypes

import numpy as np
import pytest
import torch

import nnferry
from harness import assert_close
from nnferry.model import Model, Port, run
from onnx_text import noise, parse

SCALED = """(float[3] gain, float[n,3] x) => (float[n,3] y, int64 size) <float[3] gain = {1,2,3}> {
    y = Mul(x, gain) size = Size(x) }"""


@pytest.fixture
def model():
    with Model(parse(SCALED)) as loaded:
        yield loaded


def test_ports(model):
    assert model.inputs == [Port("gain", np.dtype("f4"), (3,), True), Port("x", np.dtype("f4"), ("n", 3), False)]
    assert model.outputs == [Port("y", np.dtype("f4"), ("n", 3), False), Port("size", np.dtype("i8"), (), False)]


def test_ways_to_give_inputs(model):
    x, gain = noise(2, 3), np.float32([1, 2, 3])
    for got in (model(x), model(x=torch.from_numpy(x)), model.run({"x": x}), model.run(x), run(parse(SCALED), [x])):
        assert_close(got, [x * gain, np.array(6)], 0)
    for got in (model(-gain, x), model(x, gain=[-1, -2, -3]), run(parse(SCALED), -gain, x, threads=1)):
        assert_close(got, [x * -gain, np.array(6)], 0)


def test_inputs_of_any_layout(model):
    field = np.zeros((4, 3), [("pad", "u1"), ("value", "f4")])["value"]
    field[:] = noise(4, 3)
    strided = noise(3, 4).T, noise(8, 6)[::-2, ::2], np.broadcast_to(noise(3), (5, 3)), field
    for x in (*strided, noise(2, 3).astype(">f4"), noise(0, 3)):
        assert_close(model(x)[:1], [x * np.float32([1, 2, 3])], 0)


def test_outputs_into_the_callers_memory(model):
    x, room = noise(2, 3), np.zeros((3, 4), np.float32)
    out = [room[:, ::-2].T, np.array(0)]
    model.run([x], out=out)
    assert_close(out, model(x), 0)
    assert not room[:, ::2].any()


def test_misuse_names_the_port_and_leaves_the_model_usable(model):
    x = noise(2, 3)
    for words, call in {
        "input 'x' is f64": lambda: model(np.zeros((2, 3))),
        "input 'x' is of dtype": lambda: model(np.array(["a"])),
        "input 'x' is missing": lambda: model(gain=[1, 1, 1]),
        "no input 'z'": lambda: model(z=x),
        "too many": lambda: model(x, x, x),
        r"output 'y' is f32\[2,3\]": lambda: model.run([x], out=[noise(3, 2), np.array(0)]),
        "has 2 outputs": lambda: model.run([x], out=[x]),
    }.items():
        with pytest.raises(nnferry.UsageError, match=words):
            call()
    assert model(x)[1] == 6
    model.close()
    with pytest.raises(nnferry.UsageError, match="closed"):
        model(x)


def test_a_model_that_cannot_be_run_lists_its_nodes():
    with pytest.raises(nnferry.UnsupportedError, match="my.Op 'odd'"):
        Model(parse("(float[2] x) => (float[2] y) { [odd] y = my.Op(x) }", domains=["my"]))


class Accumulator(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.tensor([1.0, 2.0, 3.0]))

    def forward(self, x):
        self.total.mul_(0.5).add_(x.sum(0))
        return self.total * 2


def test_state_is_kept_between_calls_and_survives_a_failed_one():
    rows = [{0: torch.export.Dim("n", max=4)}]
    model, eager = Model(torch.export.export(Accumulator(), (torch.ones(2, 3),), dynamic_shapes=rows)), Accumulator()
    assert [port.name for port in model.inputs] == ["x"]
    for count in (2, 4, 1):
        x = torch.from_numpy(noise(count, 3))
        assert_close(model(x), [eager(x).numpy()])
        with pytest.raises(nnferry.UsageError, match="input 'x'"):
            model(noise(5, 3))
        with pytest.raises(nnferry.UsageError, match="output"):
            model.run([x], out=[noise(4)])
    model.reset()
    assert_close(model(x), [Accumulator()(x).numpy()])


class Rotate(torch.nn.Module):
    def forward(self, z, half, count):
        return z * z, half + half, torch.arange(count)


def test_complex_bfloat16_and_integer_ports():
    z, half = torch.randn(2, 3, dtype=torch.complex64), torch.randn(4).bfloat16()
    program = torch.export.export(Rotate(), (z, half, 3), dynamic_shapes=(None, None, torch.export.Dim.DYNAMIC))
    with pytest.warns(nnferry.Note, match="bf"):
        got = run(program, z.T.contiguous().T, half, 5)
    assert got[0].dtype == np.complex64
    assert_close(got, [(z * z).numpy(), (half + half).float().numpy(), np.arange(5)])


class HeapUse(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (
        ("before", ctypes.c_size_t * 4),
        ("mapped", ctypes.c_size_t),
        ("between", ctypes.c_size_t * 2),
        ("allocated", ctypes.c_size_t),
        ("after", ctypes.c_size_t * 2),
    )


def heap_bytes():
    measure = ctypes.CDLL(None).mallinfo2
    measure.restype = HeapUse
    use = measure()
    return use.mapped + use.allocated


def test_failed_calls_leave_no_memory_behind():
    with Model(parse("(float[4] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }")) as loaded:

        def fail_at(indices):
            for index in indices:
                with pytest.raises(nnferry.InputError, match="Gather"):
                    loaded(noise(4), np.int64([index]))

        fail_at(range(10, 1000))
        before = heap_bytes()
        fail_at(range(1000, 21000))
        assert heap_bytes() - before < 500_000

"""The layout solver: any labelling is right, and the one that it chooses leaves few transposes."""

import numpy as np
import onnx
import pytest
import torch
from ai_edge_litert.interpreter import Interpreter
from torch import nn

import harness
import programs
from onnx_models import model, noise, ops, run
from onnx_text import save
from random_graphs import RandomGraph
from random_layouts import SHAPES, check_random_graph
from tflite_files import channels_last, checked, operators, read


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("kind", SHAPES)
def test_random_graphs(kind, seed, tmp_path):
    check_random_graph(SHAPES[kind], seed, tmp_path)


class Block(nn.Module):
    def __init__(self, forward, **layers):
        super().__init__()
        self.layers, self.compute = nn.ModuleDict(layers), forward

    def forward(self, x):
        return self.compute(x, **self.layers)


def conv(inputs=8, outputs=8, kernel=3, **options):
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, **options)


def shuffle(x, a, b):
    left, right = nn.functional.channel_shuffle(a(x), 2).chunk(2, 1)
    return torch.cat([left, b(right)], 1)


def dense(x, a, norm, b):
    x = torch.cat([x, a(x)], 1)
    return torch.cat([x, b(norm(x).relu())], 1)


def head(x, a, b):
    joined = torch.cat([a(x).flatten(2), b(x).flatten(2)], 2)
    return joined.sigmoid().transpose(1, 2)


# Each block, and how many transposes it needs between ports that have their channels last.
BLOCKS = {
    "residual": (0, lambda: Block(lambda x, a, b: (x + b(a(x).relu())).relu(), a=conv(), b=conv())),
    "gate": (0, lambda: Block(lambda x, a: x * a(x.mean((2, 3), keepdim=True)).sigmoid(), a=conv(kernel=1))),
    "dense": (0, lambda: Block(dense, a=conv(), norm=nn.BatchNorm2d(16), b=conv(16))),
    "norm and linear on the last axis": (
        0,
        lambda: Block(
            lambda x, a, norm, b: x + b(norm(a(x).permute(0, 2, 3, 1))).permute(0, 3, 1, 2),
            a=conv(kernel=7, groups=8),
            norm=nn.LayerNorm(8),
            b=nn.Linear(8, 8),
        ),
    ),
    "group norm": (0, lambda: nn.Sequential(conv(), nn.GroupNorm(2, 8), nn.SiLU(), conv())),
    "flatten into linear": (0, lambda: nn.Sequential(conv(), nn.Flatten(), nn.ReLU(), nn.Linear(8 * 6 * 10, 5))),
    "patches to tokens": (0, lambda: Block(lambda x, a: a(x).flatten(2).transpose(1, 2).softmax(-1), a=conv())),
    "detector head": (0, lambda: Block(head, a=conv(), b=conv(stride=2))),
    "channel shuffle": (1, lambda: Block(shuffle, a=conv(), b=conv(4, 4))),
    "pixel shuffle": (0, lambda: nn.Sequential(conv(), nn.PixelShuffle(2), conv(2))),
}


@pytest.mark.parametrize("name", BLOCKS)
def test_transposes_left(name, tmp_path):
    transposes, make = BLOCKS[name]
    made = programs.Program(programs.randomize(make()), lambda k: (torch.randn(2, 8, 6, 10),))
    inputs, outputs = programs.save(made, tmp_path / "model.pt2")[0]
    last = harness.convert(tmp_path / "model.pt2", tmp_path, "tflite", "--channels-last", "all")
    harness.assert_close(harness.load(last, "tflite")(channels_last(inputs)), channels_last(outputs))
    assert operators(read(last)).count("TRANSPOSE") == transposes
    first = harness.convert(tmp_path / "model.pt2", tmp_path, "tflite")
    assert operators(read(first)).count("TRANSPOSE") <= transposes + 1 + (outputs[0].ndim == 4)


def test_a_shared_constant_is_laid_out_for_each_user(tmp_path):
    nodes = "c = Conv(x, w) d = Mul(c, k) y = Conv(d, w) z = Add(u, k)"
    ports = "(float[1,4,4,4] x, float[4,4,4] u) => (float[1,4,4,4] y, float[4,4,4] z)"
    source = model(f"{ports} {{ {nodes} }}", w=noise(4, 4, 1, 1), k=noise(4, 4, 4))
    assert "TRANSPOSE" not in operators(checked(source, tmp_path, "--channels-last", "all"))


@pytest.mark.parametrize("seed", range(4))
def test_quantization_axes_follow(seed, tmp_path):
    nodes = """t = Transpose<perm=[0,3,1,2]>(x) q = QuantizeLinear<axis=1>(t, s, zero)
        d = DequantizeLinear<axis=1>(q, s, zero) y = Transpose<perm=[0,2,3,1]>(d)"""
    scales = {"s": np.float32([0.03, 0.05, 0.07, 0.11]), "zero": np.int8([0, 3, -4, 9])}
    path = save(model(f"(float[4,4,4,4] x) => (float[4,4,4,4] y) {{ {nodes} }}", **scales), tmp_path)
    output = harness.convert(path, tmp_path, "onnx", "--layout-seed", seed)
    harness.assert_close(run(output, [noise(4, 4, 4, 4)]), run(path, [noise(4, 4, 4, 4)]))
    assert seed or "Transpose" not in ops(onnx.load(output).graph)


@pytest.mark.parametrize("seed", range(8))
def test_onnx_never_gains_a_transpose(seed, tmp_path):
    path = save(RandomGraph(seed, SHAPES["distinct"]).model(), tmp_path)
    count = lambda *flags: ops(onnx.load(harness.convert(path, tmp_path, "onnx", *flags)).graph).count("Transpose")
    assert count() <= count("--disable", "remove-transposes")


def test_names_tell_the_permutation(tmp_path):
    nodes = "c = Conv(x, w) hidden = Tanh(c) y = Conv(hidden, w)"
    weights, x = noise(3, 3, 1, 1), noise(2, 3, 4, 5)
    checked(model(f"(float[2,3,4,5] x) => (float[2,3,4,5] y) {{ {nodes} }}", w=weights), tmp_path)
    runtime = Interpreter(str(tmp_path / "converted.tflite"), experimental_preserve_all_tensors=True)
    runtime.allocate_tensors()
    runtime.set_tensor(runtime.get_input_details()[0]["index"], x)
    runtime.invoke()
    tensors = {tensor["name"]: tensor["index"] for tensor in runtime.get_tensor_details()}
    want = np.tanh(np.einsum("oi,nihw->nohw", weights[..., 0, 0], x)).transpose(0, 2, 3, 1)
    harness.assert_close([runtime.get_tensor(tensors["hidden|0,2,3,1"])], [want])

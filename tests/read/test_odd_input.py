"""Ordinary input that is not clean gives what clean input gives, for every target."""

import json
import os
import shutil
import subprocess

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import harness
import programs
from onnx_models import model, noise, run
from onnx_text import save

DIGITS = harness.ROOT / "examples/digits/digits.pt2"
TARGETS = ["onnx", "tflite", "ncnn", "pnnx", "nnf"]
NAMES = [
    *("class", "None", "self", "torch", "forward", "a b", "a_b", "0", "in0", "out0", "a:0", "a=b", "a,b", "a|1,0"),
    *(
        "it's",
        'say "x"',
        '"""',
        "two\nlines",
        "tab\t\r",
        "back\\",
        "größe",
        "模型",
        "%s%n",
        "{x}",
        "<b>",
        "#",
        "n" * 300,
    ),
]


def check(source, folder, target, inputs, want):
    report = folder / "report.json"
    harness.assert_close(harness.converted(source, folder, target, "--report", report)(inputs), want)
    json.loads(report.read_text())


@pytest.mark.parametrize("target", TARGETS)
def test_names_of_tensors(target, tmp_path):
    """Each name serves for an input, a node, an output and, with a suffix, for weights and an inner value."""
    proto, ports = model("() => () {}"), lambda name: onnx.helper.make_tensor_value_info(name, 1, [1, 3])
    for i, (x, y) in enumerate(zip(NAMES[::2], NAMES[1::2] + ["last"])):
        proto.graph.input.append(ports(x))
        proto.graph.output.append(ports(y))
        proto.graph.initializer.append(onnx.numpy_helper.from_array(noise(3, 3, seed=i), f"{x}.w"))
        proto.graph.node.append(onnx.helper.make_node("MatMul", [x, f"{x}.w"], [f"{y}.v"], x))
        proto.graph.node.append(onnx.helper.make_node("Sin", [f"{y}.v"], [y], y))
    path, inputs = save(proto, tmp_path), [noise(1, 3, seed=i) for i in range(len(proto.graph.input))]
    check(path, tmp_path, target, inputs, run(path, inputs))
    facts = json.loads(harness.nnferry("inspect", path, "--json").stdout)
    assert [port["name"] for port in facts["inputs"]] == NAMES[::2]


class OddlyNamed(nn.Module):
    def __init__(self, names):
        super().__init__()
        self.layers = nn.ModuleDict({name: nn.Linear(3, 3) for name in names})

    def forward(self, x):
        return {name: layer(x[name]) for name, layer in self.layers.items()}


@pytest.fixture(scope="module")
def oddly_named(tmp_path_factory):
    names = [name for name in NAMES if name != "forward"]
    made = programs.Program(OddlyNamed(names), lambda _: ({name: torch.randn(1, 3) for name in names},))
    path = tmp_path_factory.mktemp("names") / "model.pt2"
    return path, programs.save(made, path)[0]


@pytest.mark.parametrize("target", TARGETS)
def test_names_of_layers_and_keys(oddly_named, target, tmp_path):
    path, (inputs, want) = oddly_named
    check(path, tmp_path, target, inputs, want)


@pytest.mark.parametrize("stem", ['a b/it\'s "模型" v1.2', "class", "back\\slash\n%s{x}", "-dash"])
@pytest.mark.parametrize("target", TARGETS)
def test_names_of_outputs(target, stem, tmp_path):
    seven, output = [np.load(DIGITS.with_name("seven.npy"))], stem + harness.SUFFIXES[target]
    harness.nnferry("convert", DIGITS, "-o", output, cwd=tmp_path)
    harness.assert_close(harness.load(tmp_path / output, target)(seven), harness.evaluator(DIGITS)(seven))


def test_a_read_only_folder(tmp_path):
    """Root is bound by permissions once it has dropped its capabilities."""
    (folder := tmp_path / "shared").mkdir()
    os.chmod(source := shutil.copy(DIGITS, folder), 0o444)
    folder.chmod(0o555)
    command = [*["setpriv", "--bounding-set=-all"] * (os.getuid() == 0), harness.COMMAND, "convert", source, "-o"]
    for suffix in map(harness.SUFFIXES.get, TARGETS):
        subprocess.run([*command, tmp_path / f"a{suffix}"], cwd=folder, capture_output=True, check=True)
        refused = subprocess.run([*command, folder / f"a{suffix}"], capture_output=True, text=True)
        assert refused.returncode == 1 and "Permission denied" in refused.stderr
    assert os.listdir(folder) == [DIGITS.name]


@pytest.mark.parametrize("ending", [b"\r\n", b" \t\n"])
def test_a_pnnx_file_saved_by_an_editor(ending, tmp_path):
    param = harness.convert(DIGITS, tmp_path, "pnnx")
    clean = harness.convert(param, tmp_path).read_bytes()
    param.write_bytes(param.read_bytes().replace(b"\n", ending))
    assert harness.convert(param, tmp_path).read_bytes() == clean

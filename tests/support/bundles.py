"""What the tests of bundles share."""

import copy
import importlib.util
import os
from pathlib import Path

import torch
from torch.utils import _pytree

import harness
import nnferry
import programs
from onnx_text import parse, save

LIBRARIES = Path(importlib.util.find_spec("openvino").origin).parent / "libs"
WITH_OPENVINO = {**os.environ, "OPENVINO_LIB_PATH": str(LIBRARIES)}


def places(steps):
    """`"part: Conv Relu | evaluator: Tanh"`, with each step's ops in alphabetical order, once each."""
    names = {"openvino": "part"}
    return " | ".join(
        f"{names.get(step['runs_on'], step['runs_on'])}: {' '.join(sorted({node['op'] for node in step['nodes']}))}"
        for step in steps
    )


def stored_places(path):
    return places(nnferry.inspect(path)["bundle"]["steps"])


def reasons(steps):
    return {node["op"]: node["reason"] for step in steps for node in step["nodes"] if node["reason"]}


def from_text(graph, folder, **options):
    """The source's path and the bundle's, of a graph in ONNX's own syntax."""
    source, path = save(parse(graph), folder), Path(folder, "model.nnf")
    nnferry.convert(source, path, **options)
    return source, path


def from_module(model, example, folder, dynamic=None, **options):
    path = Path(folder, "model.nnf")
    nnferry.convert(torch.export.export(copy.deepcopy(model), example, dynamic_shapes=dynamic), path, **options)
    return path


def assert_runs(path, model, feeds, where):
    """Call after call, the bundle gives what the module does, in the same dim orders, and its nodes run `where`."""
    model = copy.deepcopy(model)
    with nnferry.Model(path, threads=1) as loaded, torch.no_grad():
        assert places(loaded.steps) == where
        for feed in feeds:
            got, want = loaded(*feed), _pytree.tree_leaves(model(*feed))
            harness.assert_close(got, programs.leaves(want))
            assert [layout(torch.from_numpy(x)) for x in got] == [layout(x) for x in want]


def layout(x):
    return [stride for size, stride in zip(x.shape, x.stride(), strict=True) if size > 1]

"""Small ONNX models from text, and their comparison with ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from harness import assert_close, convert, evaluator
from nnferry.runtimes.onnx import load


def parse(graph, opset=20, ir=10, functions="", domains=()):
    """`graph` is `(INPUTS) => (OUTPUTS) <INITIALIZERS> { NODES }` in onnx's own syntax."""
    imports = ", ".join([f'"": {opset}', *(f'"{domain}": 1' for domain in domains)])
    return onnx.parser.parse_model(f"<ir_version: {ir}, opset_import: [{imports}]> main {graph} {functions}")


def save(model, folder, name="model.onnx"):
    """Writes the message as it is, valid or not."""
    path = Path(folder) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


def noise(*sizes, seed=0):
    return np.asarray(np.random.default_rng(seed).standard_normal(sizes), np.float32)


def random_inputs(model):
    """For float inputs of fixed sizes."""
    shapes = [[d.dim_value for d in port.type.tensor_type.shape.dim] for port in model.graph.input]
    return [noise(*shape, seed=i) for i, shape in enumerate(shapes)]


def assert_computes(path, inputs, want=None):
    """The evaluator, and the converted model in ONNX Runtime, give `want`: by default, what the source gives there."""
    want = load(path, optimize=False)(inputs) if want is None else want
    assert_close(evaluator(path)(inputs), want)
    assert_close(load(convert(path, path.parent))(inputs), want)

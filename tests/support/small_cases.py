"""ONNX models of a few nodes, for the tests on rigs. The values `y`, `y1`... are a case's outputs."""

import re

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import harness
from onnx_models import model, noise, run
from onnx_text import save

TYPE_NAMES = {"float32": "float", "float64": "double"}


def normal(*sizes, seed=0):
    return np.asarray(noise(*sizes, seed=seed) / 3)


def positive(*sizes, seed=0):
    return np.abs(normal(*sizes, seed=seed)) + np.float32(0.5)


def ints(*values):
    return np.array(values, np.int64)


def as_tensor(x):
    return np.asarray(x, np.float32 if isinstance(x, float) else None)


class Case:
    """`sizes` gives an input's sizes as text, where some are to be dynamic."""

    def __init__(self, nodes, inputs, sizes=None, opset=20, **weights):
        self.nodes, self.sizes, self.opset = nodes, sizes or {}, opset
        self.inputs = {name: as_tensor(x) for name, x in inputs.items()}
        self.weights = {name: as_tensor(x) for name, x in weights.items()}

    def port(self, name, x):
        return f"{TYPE_NAMES.get(x.dtype.name, x.dtype.name)}{self.sizes.get(name, list(x.shape) or '')} {name}"

    def compute(self, source):
        return run(source.SerializeToString(), list(self.inputs.values()), optimize=False)

    def save(self, folder):
        """The model's path, and what ONNX Runtime makes of the inputs."""
        ports = ", ".join(self.port(*item) for item in self.inputs.items())
        source = model(f"({ports}) => (float y) {{ {self.nodes} }}", self.opset, **self.weights)
        names = sorted(set(re.findall(r"\by\d?\b", self.nodes)))
        del source.graph.output[:]
        source.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        want = self.compute(source)
        for port, y in zip(source.graph.output, want):
            dtype = onnx.helper.np_dtype_to_tensor_dtype(y.dtype)
            port.type.CopyFrom(onnx.helper.make_tensor_type_proto(dtype, [None] * y.ndim))
        return save(source, folder), want

    def check(self, folder, target, *flags):
        """Returns the loaded file. A rig in 16 bits may be off by 2% of an output."""
        path, want = self.save(folder)
        loaded = harness.converted(path, folder, target, *flags)
        harness.assert_close(loaded(list(self.inputs.values())), want, 2e-2 if target.endswith("16") else 2e-4)
        return loaded


class StandardCase(Case):
    """For what ONNX Runtime cannot run: onnx's own evaluator gives the outputs."""

    def compute(self, source):
        return ReferenceEvaluator(source).run(None, self.inputs)

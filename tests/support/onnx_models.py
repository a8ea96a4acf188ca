"""Models with weights for the tests of what is written, and ways to look at the result."""

import numpy as np
import onnx
import onnxruntime as ort

import onnx_text

FIRST_IR_WITH_FUNCTIONS = 8


def model(graph, opset=20, ir_version=None, domains=(), **weights):
    """Its IR version is by default the lowest that fits."""
    lowest = onnx.helper.find_min_ir_version_for([onnx.helper.make_opsetid("", opset)])
    ir_version = ir_version or max(lowest, FIRST_IR_WITH_FUNCTIONS if domains else 4)
    result = onnx_text.parse(graph, opset, ir_version, domains=domains)
    result.graph.initializer.extend(onnx.numpy_helper.from_array(np.asarray(x), name) for name, x in weights.items())
    return result


def noise(*sizes, dtype=np.float32, seed=0):
    """Wide enough to give several integers, and different for each shape."""
    return (onnx_text.noise(*sizes, seed=[seed, *sizes]) * 3).astype(dtype)


def samples(proto, free_size=7):
    """Random inputs."""
    constants = {tensor.name for tensor in proto.graph.initializer}
    return [
        noise(
            *(d.dim_value if d.HasField("dim_value") else free_size for d in port.type.tensor_type.shape.dim),
            dtype=onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type),
            seed=i,
        )
        for i, port in enumerate(proto.graph.input)
        if port.name not in constants
    ]


def run(source, inputs, optimize=True):
    """`source` is a path, or a model's bytes."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(source, options)
    return session.run(None, dict(zip((port.name for port in session.get_inputs()), inputs, strict=True)))


def ops(graph):
    return [node.op_type for node in graph.node]


def names(items):
    return [item.name for item in items]


def opset_of(proto):
    return next(item.version for item in proto.opset_import if not item.domain)

"""What the tests of quantization share: small networks, and ways to see what a converted file holds."""

import json

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

import harness
import tflite_files
from onnx_models import model, noise

TARGETS = ["onnx", "tflite", "ncnn"]


def filters(*sizes, seed=0):
    """Each output has a size of its own, so that a scale on the wrong axis shows."""
    gains = np.linspace(0.3, 1.5, sizes[0]).reshape(-1, *[1] * (len(sizes) - 1))
    return (noise(*sizes, seed=seed) * gains / (3 * np.sqrt(np.prod(sizes[1:])))).astype(np.float32)


def classifier(**changed):
    graph = """(float[1,3,14,18] x) => (float[1,10] y) {
        [stem] a = Conv<strides=[2,2], pads=[1,1,1,1]>(x, w1, b1)
        b = Relu(a)
        c = MaxPool<kernel_shape=[3,3], strides=[1,1], pads=[1,1,1,1]>(b)
        d = Conv<group=24, pads=[1,1,1,1]>(c, w2)
        e = Clip(d, zero, six)
        [mix] f = Conv(e, w3, b3)
        g = Add(f, c)
        h = Relu(g)
        i = GlobalAveragePool(h)
        j = Flatten(i)
        [head] y = Gemm<transB=1>(j, w4, b4)
    }"""
    weights = {
        "w1": filters(24, 3, 3, 3),
        "w2": filters(24, 1, 3, 3),
        "w3": filters(24, 24, 1, 1),
        "w4": filters(10, 24),
    }
    biases = {"b1": noise(24) / 9, "b3": noise(24, seed=1) / 9, "b4": noise(10) / 9}
    return model(graph, zero=np.float32(0), six=np.float32(6), **(weights | biases | changed))


def saved(proto, folder):
    onnx.save(proto, folder / "source.onnx")
    return folder / "source.onnx"


def calibration(folder, data, dtype="int8"):
    """The flags that calibrate on an array, or on several by name."""
    path = folder / ("samples.npz" if isinstance(data, dict) else "samples.npy")
    np.savez(path, **data) if isinstance(data, dict) else np.save(path, data)
    return "--quantize", dtype, "--calibrate", path


def calibrated(source, target, data, *flags):
    """The converted file, and what the summary says of its calibration."""
    output = source.with_name(f"converted{harness.SUFFIXES[target]}")
    done = harness.nnferry("convert", source, "-o", output, *calibration(source.parent, data), "--json", *flags)
    return output, json.loads(done.stdout)["calibration"]


def cosine(got, want):
    return np.corrcoef(np.ravel(got), np.ravel(want))[0, 1]


def runs(path, target):
    """The file on each set of kernels that its runtime has."""
    if target == "tflite":
        return [tflite_files.load(path), tflite_files.load(path, delegates=False)]
    return [harness.load(path, target)]


def assert_runs_as(path, target, inputs, want, tolerance):
    for run in runs(path, target):
        harness.assert_close(run(inputs), want, tolerance)


def float_operators(path):
    """Of a TFLite file: those that touch a float tensor."""
    file = tflite_files.read(path)
    graph = file.subgraphs[0]
    return [
        name
        for op, name in zip(graph.operators, tflite_files.operators(file))
        if any(i >= 0 and graph.tensors[i].type == schema.TensorType.FLOAT32 for i in (*op.inputs, *op.outputs))
    ]


def port_grids(path):
    """Of a TFLite file: the scale and the zero point of its first input and output."""
    graph = tflite_files.read(path).subgraphs[0]
    grids = (graph.tensors[ports[0]].quantization for ports in (graph.inputs, graph.outputs))
    return [(float(q.scale[0]), int(q.zeroPoint[0])) for q in grids]


def integer_layers(path, target):
    """How many convolutions and products the runtime computes on integers."""
    if target == "ncnn":
        lines = [line.split() for line in path.read_text().splitlines()]
        return sum(line[0].startswith(("Convolution", "InnerProduct")) and "8=1" in line for line in lines)
    if target == "tflite":
        layers = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "FULLY_CONNECTED")
        everything = tflite_files.operators(tflite_files.read(path))
        return sum(map(everything.count, layers)) - sum(map(float_operators(path).count, layers))
    kernels = ("QLinearConv", "QGemm", "QLinearMatMul", "MatMulIntegerToFloat")
    return sum(op in kernels for op in runtime_operators(path))


def runtime_operators(path):
    """Of an ONNX file: those that ONNX Runtime makes of it."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path.with_name("optimized.onnx"))
    ort.InferenceSession(path, options)
    return [node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node]

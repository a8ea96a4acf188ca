"""Ways to make a .tflite file, to check it against its source, and to look inside it."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import harness
from nnferry.runtimes.tflite import load
from onnx_models import run, samples
from onnx_text import save

NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def read(path):
    return schema.ModelT.InitFromPackedBuf(path.read_bytes())


def versions(model):
    return {(NAMES[code.builtinCode], code.version) for code in model.operatorCodes}


def operators(model, subgraph=0):
    return [NAMES[model.operatorCodes[op.opcodeIndex].builtinCode] for op in model.subgraphs[subgraph].operators]


def highest_rank(model, name):
    """Among the tensors of the operators of that name."""
    graph = model.subgraphs[0]
    used = [op for op, own in zip(graph.operators, operators(model)) if own == name]
    return max(len(graph.tensors[i].shape) for op in used for i in (*op.inputs, *op.outputs))


def channels_last(arrays):
    return [np.moveaxis(x, 1, -1) if x.ndim in (4, 5) else x for x in arrays]


def checked(source, folder, *flags, feeds=None, want=None, tolerance=1e-4):
    """Converts an ONNX model, and returns the file's model once it has matched ONNX Runtime, or `want`, on XNNPACK's
    kernels and on the builtin ones."""
    path = save(source, folder)
    output = harness.convert(path, folder, "tflite", *flags)
    arrange = channels_last if "--channels-last" in flags else list
    runs = load(output), load(output, delegates=False)
    for inputs in feeds or [samples(source)]:
        outputs = want(*inputs) if want else run(path, inputs, optimize=False)
        for converted in runs:
            harness.assert_close(converted(arrange(inputs)), arrange(outputs), tolerance)
    return read(output)

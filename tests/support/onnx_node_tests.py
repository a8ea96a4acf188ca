"""ONNX's own node tests, with the outputs that they come with.

What a .npy file cannot hold (a sequence, an optional, bfloat16, int4...) is moved into the model, so those tests count
too. Left out are tests of strings, of training and of random ops.
"""

import pickle
import re

import numpy as np
import onnx
from onnx import helper, numpy_helper

import harness
import sweeping
from onnx_models import run

LEFT_OUT = re.compile("bernoulli|random|multinomial|training|^(adagrad|adam|momentum|nesterov)")


def as_array(x):
    if isinstance(x, onnx.TensorProto):
        return numpy_helper.to_array(x)
    return x if x is None else list(map(as_array, x)) if isinstance(x, list) else np.asarray(x)


def is_plain(x):
    return isinstance(x, np.ndarray) and x.dtype.type.__module__ == "numpy"


def holds_text(x):
    return any(map(holds_text, x)) if isinstance(x, list) else x is not None and x.dtype.kind in "OUS"


def constant_nodes(name, kind, x):
    """Nodes that make a value of that TypeProto."""
    if kind.HasField("optional_type"):
        held = kind.optional_type.elem_type
        if x is None:
            return [helper.make_node("Optional", [], [name], type=held)]
        return [*constant_nodes(f"{name}.held", held, x), helper.make_node("Optional", [f"{name}.held"], [name])]
    if not isinstance(x, list):
        return [helper.make_node("Constant", [], [name], value=numpy_helper.from_array(x))]
    if not x:
        return [helper.make_node("SequenceEmpty", [], [name], dtype=kind.sequence_type.elem_type.tensor_type.elem_type)]
    names = [f"{name}.{i}" for i in range(len(x))]
    items = [constant_nodes(item, kind.sequence_type.elem_type, y)[0] for item, y in zip(names, x, strict=True)]
    return [*items, helper.make_node("SequenceConstruct", names, [name])]


def within_range(name, inputs):
    """A float beyond a narrow integer's range may be cast to anything. The tests expect 0, so they are given 0."""
    if not (match := re.match(r"cast\w*_FLOAT\d*_to_(U?)INT([24])", name)):
        return inputs
    count = 2 ** int(match[2])
    x, low = inputs[0], 0 if match[1] else -count // 2
    return [np.where((x >= low) & (x < low + count), x, 0).astype(x.dtype), *inputs[1:]]


def plain_outputs(graph, name, kind, x):
    """Adds the nodes that turn one output into plain tensors, and returns their names and values."""

    def add(op, *inputs, **attributes):
        graph.node.append(helper.make_node(op, inputs, [f"{name}.{len(graph.node)}"], **attributes))
        return graph.node[-1].output[0]

    if kind.HasField("optional_type"):
        return plain_outputs(graph, add("OptionalGetElement", name), kind.optional_type.elem_type, x)
    if isinstance(x, list):
        places = [add("Constant", value=numpy_helper.from_array(np.array(i))) for i in range(len(x))]
        return [(add("SequenceAt", name, place), item) for place, item in zip(places, x, strict=True)]
    return [(name, x)] if is_plain(x) else [(add("Cast", name, to=onnx.TensorProto.FLOAT), x.astype(np.float32))]


def prepared(name, model, inputs, outputs, freeze):
    """The model's bytes, with only plain tensors at its ports, their values, and the tolerance."""
    model, inputs = onnx.load_from_string(model), within_range(name, inputs)
    tolerance = 2e-2 if "bf16" in name or "bfloat16" in name else 1e-3
    graph, fed, leading = model.graph, [], []
    for i, (port, x) in enumerate(zip(list(graph.input), inputs, strict=True)):
        if is_plain(x) and port.type.HasField("tensor_type") and not (freeze and i and x.dtype.kind in "iu"):
            fed.append(x)
            continue
        leading += constant_nodes(port.name, port.type, x)
        graph.input.remove(port)
    for node in reversed(leading):
        graph.node.insert(0, node)
    results = [
        y for port, x in zip(graph.output, outputs, strict=True) for y in plain_outputs(graph, port.name, port.type, x)
    ]
    del graph.output[:]
    for output, x in results:
        graph.output.append(helper.make_tensor_value_info(output, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape))
    return model.SerializeToString(), fed, [x for _, x in results], tolerance


def catalogue():
    """By name: the model's bytes, its inputs and its outputs. Making them is slow, so they are kept."""
    kept = harness.BUILD / f"onnx-nodes-{onnx.__version__}.pickle"
    if not kept.exists():
        from onnx.backend.test.case.node import collect_testcases

        tests = {}
        for test in collect_testcases(None):
            name, (inputs, outputs) = test.name.removeprefix("test_"), (as_array(list(x)) for x in test.data_sets[0])
            if not LEFT_OUT.search(name) and not holds_text(inputs + outputs):
                tests[name] = test.model.SerializeToString(), inputs, outputs
        kept.write_bytes(pickle.dumps(tests))
    return pickle.loads(kept.read_bytes())


def selected(globs, freeze):
    """The name of each test that a glob matches, and what `prepared` makes of it."""
    tests = catalogue()
    return ((name, prepared(name, *tests[name], freeze)) for name in sorted(tests) if sweeping.matches(name, globs))


def as_the_source(model, inputs, got, tolerance):
    """Whether ONNX Runtime makes the same of the source. Where it departs from the standard, it holds."""
    try:
        harness.assert_close(got, run(model, inputs), tolerance)
    except Exception:
        return False
    return True


def check(folder, target, model, inputs, outputs, tolerance, flags=()):
    """For `sweeping.sweep`."""
    source, output = folder / "source.onnx", folder / f"converted{harness.SUFFIXES.get(target)}"
    source.write_bytes(model)
    if target == "run":
        got = harness.evaluator(source)(inputs)
    else:
        notes = harness.nnferry("convert", source, "-o", output, *flags).stderr
        try:
            got = harness.load(output, target)(inputs)
        except Exception:
            if "ONNX Runtime loads" in notes or "stays as the source has it" in notes:
                return "warned", ""
            raise
    try:
        harness.assert_close(got, outputs, tolerance)
    except AssertionError:
        if as_the_source(model, inputs, got, tolerance):
            return "as the source", ""
        raise
    return None

"""ONNX's own node tests as bundles: checks the table of what OpenVINO takes. Run it on each new release of OpenVINO.

PYTHONPATH=python:tests:tests/support python tests/sweeps/openvino_nodes.py [--only GLOB] [--freeze] [--random N]

Each test gains a node that OpenVINO takes, so that its own nodes join a part even where they only move data.
"""

import argparse
import collections
import fnmatch
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import helper
from onnx_nodes import catalogue, prepared

import harness
import nnferry
from nnferry.runtimes.onnx import load
from onnx_text import noise, save
from random_graphs import RandomGraph

EXTRA = np.ones(1, np.float32)
# As the manual says: a NaN in Max, and a quotient that lies exactly between two steps.
KNOWN = ("logcumsumexp_special_values", "dynamicquantizelinear", "dynamicquantizelinear_expanded")
SHAPES = [(4, 4, 4, 4), (2, 6, 5, 4), (1, 6, 1, 4), (None, 6, None, None)]


def with_extra_node(message):
    model = onnx.load_from_string(message)
    if all(item.domain for item in model.opset_import):
        model.opset_import.append(helper.make_opsetid("", 20))
    model.graph.node.append(helper.make_node("Abs", ["extra.x"], ["extra.y"]))
    model.graph.input.append(helper.make_tensor_value_info("extra.x", onnx.TensorProto.FLOAT, [1]))
    model.graph.output.append(helper.make_tensor_value_info("extra.y", onnx.TensorProto.FLOAT, [1]))
    return model.SerializeToString()


def verdict(folder, message, inputs, outputs, tolerance):
    source, bundle = Path(folder, "source.onnx"), Path(folder, "bundle.nnf")
    source.write_bytes(with_extra_node(message))
    try:
        nnferry.convert(source, bundle)
    except nnferry.UnsupportedError:
        return "refused", ""
    steps = nnferry.inspect(bundle)["bundle"]["steps"]
    delegated = sum(len(step["nodes"]) for step in steps if step["runs_on"] == "openvino") > 1
    try:
        with nnferry.Model(bundle, threads=1, fallback=not delegated) as model:
            if delegated and model.steps != steps:
                return "BROKEN", "OpenVINO cannot compile it"
            harness.assert_close(model(*inputs, EXTRA), [*outputs, EXTRA], tolerance)
    except (AssertionError, nnferry.Error) as error:
        return "WRONG" if delegated else "WRONG on the evaluator", str(error) or "the shapes or dtypes differ"
    return "ok with OpenVINO" if delegated else "ok on the evaluator", ""


def node_tests(globs, freeze):
    tests = catalogue()
    for name in sorted({name for glob in globs.split(",") for name in fnmatch.filter(tests, glob)} - {*KNOWN}):
        yield name, prepared(name, *tests[name], freeze)


def random_tests(count, folder):
    for seed in range(count):
        shape = SHAPES[seed % len(SHAPES)]
        source = save(RandomGraph(seed, shape).model(), folder, "random.onnx")
        inputs = [noise(*(size or 2 + i for i, size in enumerate(shape))) / 3]
        yield f"seed {seed}", (source.read_bytes(), inputs, load(source, optimize=False)(inputs), 1e-3)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="*", help="globs, with commas between them")
    parser.add_argument("--freeze", action="store_true", help="make shapes, axes and indices constants")
    parser.add_argument("--random", type=int, metavar="N", help="instead, N random graphs, against ONNX Runtime")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    counts = collections.Counter()
    resident = nnferry.Model(harness.ROOT / "tests/data/version_1.nnf")  # Keeps OpenVINO's plugin in memory.
    with resident, tempfile.TemporaryDirectory() as folder:
        tests = random_tests(options.random, folder) if options.random else node_tests(options.only, options.freeze)
        for name, test in tests:
            result, why = verdict(folder, *test)
            counts[result] += 1
            if why:
                print(f"{result} {name}: {' '.join(why.split())[-240:]}", flush=True)
    print(", ".join(f"{count} {result}" for result, count in counts.most_common()))
    return any(result[0].isupper() for result in counts)


if __name__ == "__main__":
    sys.exit(main())

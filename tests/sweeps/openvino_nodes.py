"""ONNX's own node tests as bundles: checks the table of what OpenVINO takes. Run it on each new release of OpenVINO.

python tests/sweeps/openvino_nodes.py [--only GLOB] [--freeze] [--random N] [--update]

Each test gains a node that OpenVINO takes, so that its own nodes join a part even where they only move data. A test
that stays on the evaluator has to be right there, and counts as a refusal: the list says what OpenVINO does not get.
"""

import sys
import tempfile
import warnings

import numpy as np
import onnx
from onnx import helper

import harness
import nnferry
import onnx_node_tests
import sweeping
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


def check(folder, target, message, inputs, outputs, tolerance):
    source = folder / "source.onnx"
    source.write_bytes(with_extra_node(message))
    bundle = harness.convert(source, folder, target)
    steps = nnferry.inspect(bundle)["bundle"]["steps"]
    delegated = sum(len(step["nodes"]) for step in steps if step["runs_on"] == "openvino") > 1
    with nnferry.Model(bundle, threads=1, fallback=not delegated) as model:
        if delegated and model.steps != steps:
            return "BROKEN", "OpenVINO cannot compile it"
        harness.assert_close(model(*inputs, EXTRA), [*outputs, EXTRA], tolerance)
    return None if delegated else ("refused", "it stays on the evaluator")


def random_tests(count, folder):
    for seed in range(count):
        shape = SHAPES[seed % len(SHAPES)]
        source = save(RandomGraph(seed, shape).model(), folder, "random.onnx")
        inputs = [noise(*(size or 2 + i for i, size in enumerate(shape))) / 3]
        yield f"seed {seed}", (source.read_bytes(), inputs, load(source, optimize=False)(inputs), 1e-3)


def main():
    parser = sweeping.parser(__doc__, ["nnf"])
    parser.add_argument("--freeze", action="store_true", help="make shapes, axes and indices constants")
    parser.add_argument("--random", type=int, metavar="N", help="instead, N random graphs, against ONNX Runtime")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        tests = onnx_node_tests.selected(options.only, options.freeze)
        if options.random:
            tests = random_tests(options.random, folder)
        cases = ((name, [test]) for name, test in tests)
        return sweeping.sweep(sweeping.title("openvino_nodes", parser, options), cases, check, options, {"nnf": KNOWN})


if __name__ == "__main__":
    sys.exit(main())

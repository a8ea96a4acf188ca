"""ONNX's own node tests, converted at several opsets and run in ONNX Runtime. Each must be right, or a listed refusal.

python tests/sweeps/onnx_opsets.py [--to 11,13] [--only GLOB] [--dtype int8] [--update]

Opset 0 is the source's own. A failure is excused only where the converter warned of it, or where ONNX Runtime gives
the source the same values.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

import harness
import onnx_node_tests
import sweeping


def retyped(test, dtype, source):
    """The test with its float32 inputs as `dtype`, and the evaluator's outputs. None where that is no valid model."""
    model, inputs = onnx.load_from_string(test[0]), list(test[1])
    floats = [i for i, x in enumerate(inputs) if x.dtype == np.float32]
    for i in floats:
        model.graph.input[i].type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        inputs[i] = np.array(inputs[i] if dtype.kind == "f" else np.nan_to_num(abs(inputs[i])) % 5 + 1, dtype)
    for port in model.graph.output:
        port.type.tensor_type.ClearField("elem_type")
    try:
        model = onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True).SerializeToString()
        source.write_bytes(model)
        return (model, inputs, harness.evaluator(source)(inputs), test[3]) if floats else None
    except (onnx.shape_inference.InferenceError, AssertionError):
        return None


def cases(options, source):
    for name, test in onnx_node_tests.selected(options.only, options.freeze):
        if not options.dtype:
            yield name, [test]
        elif "_expanded" not in name and (changed := retyped(test, np.dtype(options.dtype), source)):
            yield name, [changed]


def check(folder, opset, *test):
    return onnx_node_tests.check(folder, "onnx", *test, flags=["--opset", opset] if int(opset) else [])


def main():
    parser = sweeping.parser(__doc__, ["11", "13", "17", "28"])
    parser.add_argument("--freeze", action="store_true", help="make shapes, axes and indices constants")
    parser.add_argument("--dtype", help="run the float32 tests on this dtype instead, against the evaluator")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    ort.set_default_logger_severity(4)
    title = sweeping.title("onnx_opsets", parser, options)
    with tempfile.TemporaryDirectory() as folder:
        return sweeping.sweep(title, cases(options, Path(folder, "source.onnx")), check, options)


if __name__ == "__main__":
    sys.exit(main())

"""ONNX's own node tests, converted at several opsets and run in ONNX Runtime. Each must be right, or refused.

python tests/sweeps/onnx_opsets.py [--opsets 0,11,13] [--only GLOB] [--dtypes int8,float64]

Opset 0 is the source's own. A failure is excused only where the converter warned of it, or where ONNX Runtime gives
the source the same values.
"""

import argparse
import collections
import fnmatch
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx_nodes import REFUSED, catalogue, prepared

import harness
from onnx_models import run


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


def fault(output, inputs, reference, tolerance):
    try:
        onnx.checker.check_model(output, full_check=True)
        harness.assert_close(run(output, inputs), reference(), tolerance)
    except Exception as error:
        return " ".join(str(error).split())[-240:] or "the shapes or dtypes differ"
    return ""


def verdict(source, opset, model, inputs, outputs, tolerance):
    source.write_bytes(model)
    output, flags = source.with_name("converted.onnx"), ["--opset", str(opset)] if opset else []
    done = subprocess.run([harness.COMMAND, "convert", source, "-o", output, *flags], capture_output=True, text=True)
    if done.returncode not in (0, REFUSED) or "internal error" in done.stderr:
        return "FAILED", f"exit {done.returncode}: {done.stderr[:240]!r}"
    if done.returncode:
        return "refused", done.stderr.splitlines()[-1].split(": ", 1)[-1]
    if not (why := fault(output, inputs, lambda: outputs, tolerance)):
        return "ok", ""
    if "ONNX Runtime loads" in done.stderr or "stays as the source has it" in done.stderr:
        return "warned", why
    return "WRONG" if fault(output, inputs, lambda: run(source, inputs), tolerance) else "as the source", why


def selected(options, source):
    tests = catalogue()
    for name in sorted({name for glob in options.only.split(",") for name in fnmatch.filter(tests, glob)}):
        test = prepared(name, *tests[name], options.freeze)
        if not options.dtypes:
            yield name, test
        elif "_expanded" not in name:
            changed = ((dtype, retyped(test, np.dtype(dtype), source)) for dtype in options.dtypes.split(","))
            yield from ((f"{name} as {dtype}", other) for dtype, other in changed if other)


def sweep(tests, opset, source):
    """Prints each failure, and how often each reason for a refusal came up. Returns whether there was a failure."""
    counts, reasons = collections.Counter(), collections.Counter()
    for name, test in tests:
        result, why = verdict(source, opset, *test)
        counts[result] += 1
        reasons.update([why] if result == "refused" else [])
        if result.isupper():
            print(f"{result} {name} at {opset}: {why}", flush=True)
    print(*(f"  {count:4} refused: {why}\n" for why, count in reasons.most_common()), sep="", end="")
    print(f"opset {opset}: {dict(counts)}", flush=True)
    return any(result.isupper() for result in counts)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--opsets", default="0,11,13,17,28")
    parser.add_argument("--only", default="*", help="globs, with commas between them")
    parser.add_argument("--freeze", action="store_true", help="make shapes, axes and indices constants")
    parser.add_argument("--dtypes", help="run the float32 tests on these dtypes instead, against the evaluator")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    ort.set_default_logger_severity(4)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source.onnx")
        tests = list(selected(options, source))
        return sum(sweep(tests, int(opset), source) for opset in options.opsets.split(",")) > 0


if __name__ == "__main__":
    sys.exit(main())

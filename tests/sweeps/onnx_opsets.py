"""ONNX's own node tests, converted at several opsets and run in ONNX Runtime. Each must be right, or refused.

PYTHONPATH=python:tests python tests/sweeps/onnx_opsets.py [--opsets 0,11,13] [--only GLOB] [--freeze] [--refusals]

Opset 0 is the source's own. A failure is excused only where the converter warned of it, or where ONNX Runtime gives
the source the same values.
"""

import argparse
import collections
import fnmatch
import pickle
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

import harness

UNPREDICTABLE = re.compile("bernoulli|random|training_dropout|multinomial")


def is_plain(x):
    return isinstance(x, list) and all(map(is_plain, x)) or isinstance(x, np.ndarray) and x.dtype.isbuiltin == 1


def as_array(x):
    if isinstance(x, onnx.TensorProto):
        return onnx.numpy_helper.to_array(x)
    return np.asarray(x) if isinstance(x, np.generic) else x


def node_tests():
    """By name: the model's bytes, its inputs and its outputs. Making them is slow, so they are kept."""
    kept = harness.BUILD / f"node-tests-{onnx.__version__}.pickle"
    if not kept.exists():
        from onnx.backend.test.case.node import collect_testcases

        tests = {}
        for test in collect_testcases(None):
            inputs, outputs = ([as_array(x) for x in side] for side in test.data_sets[0])
            if is_plain(inputs + outputs) and not UNPREDICTABLE.search(test.name):
                tests[test.name.removeprefix("test_")] = test.model.SerializeToString(), inputs, outputs
        kept.write_bytes(pickle.dumps(tests))
    return pickle.loads(kept.read_bytes())


def frozen(model, inputs):
    """Every input but the first becomes a constant, as in real models."""
    model, fed = onnx.load_from_string(model), inputs[:1]
    for port, x in list(zip(model.graph.input, inputs, strict=True))[1:]:
        if isinstance(x, list) or not port.type.HasField("tensor_type"):
            fed.append(x)
            continue
        model.graph.initializer.append(onnx.numpy_helper.from_array(x, port.name))
        model.graph.input.remove(port)
    model.ir_version = max(model.ir_version, 4)
    return model.SerializeToString(), fed


def flat(values):
    return [x for value in values for x in (value if isinstance(value, list) else [value])]


def run(path, inputs):
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(path, options)
    return flat(session.run(None, dict(zip((port.name for port in session.get_inputs()), inputs, strict=True))))


def fault(output, inputs, reference):
    try:
        onnx.checker.check_model(output, full_check=True)
        harness.assert_close(run(output, inputs), reference(), 1e-3)
    except Exception as error:
        return " ".join(str(error).split())[-240:] or "differs"
    return ""


def verdict(source, opset, inputs, outputs):
    output = source.with_name("converted.onnx")
    flags = ["--opset", str(opset)] if opset else []
    done = subprocess.run([harness.COMMAND, "convert", source, "-o", output, *flags], capture_output=True, text=True)
    if done.returncode == 3 and "internal error" not in done.stderr:
        return "refused", done.stderr.splitlines()[-1].split(": ", 1)[-1]
    if done.returncode or "internal error" in done.stderr:
        return "FAILED", f"exit {done.returncode}: {done.stderr[:240]!r}"
    if not (why := fault(output, inputs, lambda: flat(outputs))):
        return "ok", ""
    if "ONNX Runtime loads" in done.stderr or "stays as the source has it" in done.stderr:
        return "warned", why
    return ("WRONG", why) if fault(output, inputs, lambda: run(source, inputs)) else ("as-source", why)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--opsets", default="0,11,13,17,28")
    parser.add_argument("--only", default="*", help="globs, with commas between them")
    parser.add_argument("--freeze", action="store_true", help="make every input but the first a constant")
    parser.add_argument("--refusals", action="store_true", help="count the reasons for refusals")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    ort.set_default_logger_severity(4)
    tests, failed = node_tests(), False
    names = sorted({name for glob in options.only.split(",") for name in fnmatch.filter(tests, glob)})
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source.onnx")
        for opset in map(int, options.opsets.split(",")):
            counts, reasons = collections.Counter(), collections.Counter()
            for name in names:
                model, inputs, outputs = tests[name]
                model, inputs = frozen(model, inputs) if options.freeze else (model, inputs)
                source.write_bytes(model)
                result, why = verdict(source, opset, inputs, outputs)
                counts[result] += 1
                reasons[why] += result == "refused" and options.refusals
                if result.isupper():
                    failed = True
                    print(f"{result} {name} at {opset}: {why}", flush=True)
            print(*(f"  {count:4} {why}\n" for why, count in reasons.most_common() if count), sep="", end="")
            print(f"opset {opset}: {dict(counts)}", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(main())

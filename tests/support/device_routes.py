"""Conversions for a device or for an old release, each on the rig that stands for it."""

import json
import re

import numpy as np

import archives
import harness
import programs
import rigs
from nnferry.plan import make_plan
from program_limits import DEVICE_REFUSALS, Refusal

# For each route: its rig, and its flags.
ROUTES = {
    "tflite-gpu": ("tflite@gpu", "--device", "gpu"),
    "tflite-micro": ("tflite@micro", "--device", "micro"),
    "tflite-2.14": ("tflite@oldest", "--min-runtime", "2.14"),
    "ncnn-gpu": ("ncnn@vulkan", "--device", "gpu"),
    "ncnn-20240410": ("ncnn@oldest", "--min-runtime", "20240410"),
    "onnx-1.17": ("onnx@oldest", "--min-runtime", "1.17"),
}


def converted(source, folder, route, *flags):
    rig, option, value = ROUTES[route]
    loaded = rigs.converted(source, folder, rig, option, value, *flags, "--report", folder / "report.json")
    assert option != "--min-runtime" or rigs.oldest_release(loaded.summary) == value
    return loaded


def assert_gives(loaded, inputs, outputs, tolerance=1e-3):
    """A device may give int32 for int64."""
    pairs = zip(loaded(inputs), outputs, strict=True)
    got = [y.astype(np.int64) if (y.dtype, np.asarray(want).dtype) == ("i4", "i8") else y for y, want in pairs]
    harness.assert_close(got, outputs, tolerance)


def declined(folder):
    """The groups of operators that the last conversion says its device declines."""
    (conversion,) = json.loads((folder / "report.json").read_text())["conversions"]
    return conversion["summary"]["offloads"][0]["declined"]


def declined_in_log(log):
    """The names of the operators that LiteRT's accelerator says it declines."""
    return set(re.findall(r"^([A-Z_0-9]+): ", log, re.MULTILINE)) - {"INFO", "WARNING", "ERROR"}


def arena_share(loaded):
    """The summary's estimate, over what TFLite Micro uses."""
    return int(re.search(r"arena of about (\d+)", loaded.summary)[1]) / int(re.search(r"total (\d+)", loaded.log)[1])


def fixed_sizes(path, inputs):
    ports = zip(make_plan(path, []).inputs, inputs, strict=True)
    free = [(port["name"], x.shape) for port, x in ports if not all(isinstance(size, int) for size in port["shape"])]
    return [word for name, shape in free for word in ("--input-shape", f"{name}={','.join(map(str, shape))}")]


def check_program(name, route, folder):
    """With its sizes fixed. Returns the loaded file, or None where every output is refused."""
    path, references, tolerance = programs.build(name)
    (inputs, outputs), (rig, *flags) = references[0], ROUTES[route]
    more = *fixed_sizes(path, inputs), *programs.consent(name, rig)
    refusal = DEVICE_REFUSALS[route].get(name, Refusal("", []))
    refused = range(len(outputs)) if refusal.outputs is None else refusal.outputs
    for i in refused:
        alone = archives.keep_outputs(path, [i], folder / "alone.pt2")
        assert re.search(refusal.words, harness.refusal(alone, folder, rig, *flags, *more))
    if not (kept := [i for i in range(len(outputs)) if i not in refused]):
        return None
    loaded = converted(archives.keep_outputs(path, kept, folder / "kept.pt2"), folder, route, *more)
    assert_gives(loaded, inputs, [outputs[i] for i in kept], max(tolerance, 1e-3))
    return loaded


def check_case(case, route, folder, *flags):
    """For a `small_cases.Case`. Returns the loaded file."""
    path, want = case.save(folder)
    loaded = converted(path, folder, route, *flags)
    assert_gives(loaded, list(case.inputs.values()), want, 2e-4)
    return loaded

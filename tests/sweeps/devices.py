"""ONNX's own node tests for each device and old release, on its rig. Each must be right, or a listed refusal.

python tests/sweeps/devices.py [--to tflite-gpu,tflite-micro] [--only GLOB] [--update]
"""

import sys
import warnings

import onnxruntime as ort

import device_routes
import onnx_node_tests
import sweeping

PORT_DTYPES = ("float32", "int32", "int64", "int8", "uint8", "bool")
# Their inputs hold infinities or NaNs that the model never looks at, which the manual lets a runtime change.
NOT_FINITE = ("cast_FLOAT_to_BFLOAT16", "castlike_FLOAT_to_BFLOAT16", "castlike_FLOAT_to_BFLOAT16_expanded")
NOT_FINITE += ("log1p_special_values_float16", "log1p_special_values_float32", "logcumsumexp_special_values")
NOT_FINITE += tuple(f"attention_4d_with_past_and_present_qk_matmul_bias_{n}d_mask_causal_expanded" for n in (3, 4))
# The first has no opset for a constant. The others have sizes that their files do not state.
LEFT_OUT = ("ai_onnx_ml_array_feature_extractor", "sequence_map_*")


def check(folder, route, model, inputs, outputs, tolerance):
    if route == "tflite-gpu" and any(x.dtype.name not in PORT_DTYPES or not x.size for x in [*inputs, *outputs]):
        return "skipped", "LiteRT's buffers do not hold these ports"
    if route == "tflite-2.14" and any(x.dtype == "uint16" for x in [*inputs, *outputs]):
        return "skipped", "that release's Python binding has no uint16"
    (folder / "source.onnx").write_bytes(model)
    try:
        loaded = device_routes.converted(folder / "source.onnx", folder, route)
    except RuntimeError:
        if route == "tflite-gpu" and "computes a size" in device_routes.declined(folder)[0]["reason"]:
            return "declined", ""
        raise
    try:
        device_routes.assert_gives(loaded, inputs, outputs, tolerance)
    except AssertionError:
        if onnx_node_tests.as_the_source(model, inputs, loaded(inputs), tolerance):
            return "as the source", ""
        raise
    return None


def main():
    options = sweeping.parser(__doc__, list(device_routes.ROUTES)).parse_args()
    warnings.simplefilter("ignore")
    ort.set_default_logger_severity(4)
    tests = onnx_node_tests.selected(options.only, freeze=True)
    cases = ((name, [test]) for name, test in tests if not sweeping.matches(name, LEFT_OUT))
    return sweeping.sweep("devices", cases, check, options, dict.fromkeys(device_routes.ROUTES, NOT_FINITE))


if __name__ == "__main__":
    sys.exit(main())

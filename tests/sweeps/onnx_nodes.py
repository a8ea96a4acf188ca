"""ONNX's own node tests on every target. Each must be right, or a listed refusal.

python tests/sweeps/onnx_nodes.py [--to ncnn,run] [--only GLOB] [--freeze] [--update]
"""

import sys
import warnings

import onnxruntime as ort

import onnx_node_tests
import sweeping

# Their inputs hold infinities that the model never looks at, which the manual lets a runtime change.
KNOWN = {"ncnn": ("cast_FLOAT_to_BFLOAT16", "castlike_FLOAT_to_BFLOAT16", "castlike_FLOAT_to_BFLOAT16_expanded")}
KNOWN["ncnn"] += ("log1p_special_values_float16", "log1p_special_values_float32")  # It depends on the CPU.


def main():
    parser = sweeping.parser(__doc__)
    parser.add_argument("--freeze", action="store_true", help="make shapes, axes and indices constants")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    ort.set_default_logger_severity(4)
    cases = ((name, [test]) for name, test in onnx_node_tests.selected(options.only, options.freeze))
    return sweeping.sweep(sweeping.title("onnx_nodes", parser, options), cases, onnx_node_tests.check, options, KNOWN)


if __name__ == "__main__":
    sys.exit(main())

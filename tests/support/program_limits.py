"""What the targets cannot do with the programs of `tests/programs`."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass
class Refusal:
    words: str  # of the message
    outputs: Sequence[int] | None = None  # those that cause it, unless all do. The others are computed and compared.


# For each route, the programs that it cannot express.
REFUSALS = {
    "ncnn": {
        "aliasing.kinds_of_write": Refusal("only up to 2^24", [6]),
        "control.while_loop": Refusal("does not run a fixed number of times"),
        "elementwise.bits": Refusal("only up to 2^24", [0, 1, 2, 3, 4, 15]),
        "elementwise.reinterpreted": Refusal("only up to 2^24"),
        "layers.experts": Refusal("grouped_mm_fallback"),
        "layers.interpolation_of_any_size": Refusal("_upsample_bicubic2d_aa", [0, 1, 2, 8, 10, 11]),
        "layers.regions": Refusal("depends on the data", [0, 1]),
        "movement.creation": Refusal("aten.arange", [1, 2]),
        "movement.sizes_from_data": Refusal("aten.nonzero"),
        "numerics.iterations_on_matrices": Refusal("does not run a fixed number of times", [3]),
        "reductions.scalars_and_empty_tensors": Refusal("not supported by ncnn", [17, 18]),
        "reductions.symbolic": Refusal("does not run a fixed number of times", [33, 34, 35, 36, 37, 44]),
        "sizes.from_data": Refusal("aten.nonzero"),
    },
    "tflite": {
        "elementwise.floating_point": Refusal("--weights fp32", [3]),
        "elementwise.promotion": Refusal("--weights fp32", [1]),
    },
    "pnnx": {"control.while_loop": Refusal("PNNX has no subgraphs")},
    "pnnx from onnx": {
        "control.while_loop": Refusal("a fixed number of times"),
        "movement.sizes_from_data": Refusal("Unique", [12, 13, 14]),
        "numerics.iterations_on_matrices": Refusal("a fixed number of times", [3]),
        "reductions.symbolic": Refusal("a fixed number of times", [33, 34, 35, 36, 37, 44]),
    },
}
# The kernels of ncnn and LiteRT do not all pass a NaN on. Each has a test of what it does keep.
INEXACT = {"ncnn": ["elementwise.not_finite"], "tflite": ["elementwise.not_finite"]}

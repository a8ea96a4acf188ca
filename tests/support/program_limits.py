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

# The same for the routes of `device_routes.py`, which fix the programs' sizes.
NO_KERNEL, FROM_DATA, TOO_WIDE = "TFLite Micro (has no|cannot cast)", "needs fixed sizes", "no int64|no float64"
WIDE_NUMBERS = {
    "elementwise.bits": Refusal(TOO_WIDE, [4, 5]),
    "elementwise.division_and_rounding": Refusal(TOO_WIDE, [9]),
    "elementwise.floating_point": Refusal(TOO_WIDE, [3]),
}
NCNN_AT_FIXED_SIZES = {
    "aliasing.kinds_of_write": Refusal("only up to 2", [6]),
    "elementwise.bits": Refusal("only up to 2", [0, 1, 2, 3, 4, 15]),
    "layers.regions": Refusal("depends on the data", [0, 1]),
    "reductions.scalars_and_empty_tensors": Refusal("no empty tensors", [17, 18]),
}
DEVICE_REFUSALS = {
    "tflite-gpu": WIDE_NUMBERS,
    "tflite-micro": WIDE_NUMBERS
    | {
        "aliasing.kinds_of_write": Refusal(NO_KERNEL, [0, 6, 7]),
        "aliasing.view_or_copy": Refusal(NO_KERNEL, [9]),
        "control.while_loop": Refusal(NO_KERNEL),
        "elementwise.arithmetic": Refusal(NO_KERNEL, [8]),
        "elementwise.bits": Refusal(f"{NO_KERNEL}|{TOO_WIDE}", [0, 1, 2, 4, 5]),
        "elementwise.promotion": Refusal(f"{NO_KERNEL}|{TOO_WIDE}", [1, 10, 13, 15, 16]),
        "elementwise.reinterpreted": Refusal(f"{NO_KERNEL}|{TOO_WIDE}", [0, 2, 3, 4]),
        "layers.embedding_bags": Refusal(NO_KERNEL, [1, 2]),
        "layers.experts": Refusal(FROM_DATA),
        "layers.interpolation_of_bytes": Refusal(NO_KERNEL, [0, 1, 2, 3]),
        "layers.pools_with_indices": Refusal(NO_KERNEL, [1]),
        "layers.regions": Refusal(FROM_DATA, [0, 1]),
        "movement.sizes_from_data": Refusal(f"{NO_KERNEL}|{FROM_DATA}", range(17)),
        "numerics.large_matrices": Refusal(NO_KERNEL, [3]),
        "numerics.small_matrices": Refusal(NO_KERNEL, [3]),
        "reductions.fixed_orders": Refusal(NO_KERNEL, [16]),
        "reductions.other_dtypes": Refusal(
            NO_KERNEL, [0, 2, 3, 4, 14, 15, 18, 20, 21, 24, *range(26, 30), *range(31, 36)]
        ),
        "reductions.scalars_and_empty_tensors": Refusal("no empty tensors", [17, 18]),
        "reductions.symbolic": Refusal(NO_KERNEL, [33, 34, 35, 36, 37, 44]),
        "sizes.from_data": Refusal(FROM_DATA),
    },
    "ncnn-gpu": NCNN_AT_FIXED_SIZES,
    "ncnn-20240410": NCNN_AT_FIXED_SIZES,
}

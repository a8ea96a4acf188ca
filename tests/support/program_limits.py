"""What the targets cannot do with the programs of `tests/programs`."""

import programs

# For each target, the programs that it cannot express, and words of the message.
REFUSALS = {
    "ncnn": {
        "aliasing.kinds_of_write": "only up to 2^24",
        "control.while_loop": "does not run a fixed number of times",
        "elementwise.bits": "only up to 2^24",
        "elementwise.reinterpreted": "only up to 2^24",
        "layers.experts": "grouped_mm_fallback",
        "layers.interpolation_of_any_size": "_upsample_bicubic2d_aa",
        "layers.regions": "depends on the data",
        "movement.creation": "aten.arange",
        "movement.sizes_from_data": "aten.nonzero",
        "numerics.large_matrices": "does not run a fixed number of times",
        "reductions.scalars_and_empty_tensors": "not supported by ncnn",
        "reductions.symbolic": "does not run a fixed number of times",
        "sizes.from_data": "aten.nonzero",
    },
    "tflite": {"elementwise.floating_point": "--weights fp32", "elementwise.promotion": "--weights fp32"},
}
# The kernels of ncnn and LiteRT do not all pass a NaN on.
EXACT = [name for name in programs.names() if name != "elementwise.not_finite"]

/* Resampling images: interpolation, sampling on a grid, and shuffles between channels and pixels. */
#include "aten/lower/nn.h"

/* floor(size * scale). A simple fraction keeps a symbolic size an integer expression. */
static Value *scaled_size(Builder *b, Value *size, double scale) {
    for (int64_t denominator = 1; denominator <= 256 && fabs(scale) < 1e6; denominator *= 2) {
        double numerator = scale * (double)denominator;
        if (numerator == floor(numerator)) return Div(b, Mul(b, size, (int64_t)numerator), denominator);
    }
    return cast_to(b, Mul(b, cast_to(b, size, F64), scale), I64);
}

/* The row's data is the mode, and its variant whether to antialias. */
static Value *upsample(Builder *b, Call *c) {
    static const char *const scale_names[] = {"scales_d", "scales_h", "scales_w"};
    Value *x = arg(c, has_arg(c, "self") ? "self" : "input"), *size = arg_sizes(c, "output_size"), *sizes[3];
    int spatial = rank_of(x) - 2;
    Floats factors = arg_floats(c, "scale_factors");
    if (spatial < 1 || spatial > 3 || (!size && factors.count != spatial))
        return refuse(b, "it needs a size or a scale for each of one to three axes");
    double scales[3];
    for (int i = 0; i < spatial; i++) {
        scales[i] =
            size ? fmax(arg_float(c, spatial == 1 ? "scales" : scale_names[3 - spatial + i]), 0) : factors.at[i];
        sizes[i] = size ? select_index(b, size, 0, i) : scaled_size(b, size_value(b, x, i + 2), scales[i]);
    }
    if (!size) size = join_sizes(b, (Values){sizes, spatial});

    return interpolate(b, x, size,
                       (Sampling){.mode = c->row->data,
                                  .align_corners = arg_bool(c, "align_corners"),
                                  .antialias = c->row->variant,
                                  .scales = {scales, spatial}});
}

static Value *grid_sampler(Builder *b, Call *c) {
    static const char *const modes[] = {"linear", "nearest", "cubic"}, *const paddings[] = {"zeros", "border",
                                                                                            "reflection"};
    uint64_t mode = arg_int(c, "interpolation_mode"), padding = arg_int(c, "padding_mode");
    if (mode > 2 || padding > 2) return refuse(b, "its mode is not one of PyTorch's");
    return OP(b, GridSample, arg(c, "input"), arg(c, "grid"), ATTR("mode", modes[mode]),
              ATTR("padding_mode", paddings[padding]), ATTR("align_corners", arg_bool(c, "align_corners")));
}

/* With aligned corners, AffineGrid puts a lone sample at -1 and PyTorch at 0, so its column of theta is cleared. */
static Value *affine_grid(Builder *b, Call *c) {
    Value *theta = arg(c, "theta"), *size = arg_sizes(c, "size");
    bool aligned = arg_bool(c, "align_corners"), lone = false;
    DimList known;
    if (!known_dims(b->arena, size, &known)) return refuse(b, "it has no size");
    for (int i = 2; i < known.count; i++) lone |= dim_is(known.at[i], 1);
    if (aligned && lone) {
        Value *columns = SIZES(b, slice_ints(b, size, 0, -1, 1, -1), 2);
        theta = Mul(b, theta, cast_to(b, Greater(b, columns, 1), dtype_of(theta)));
    }
    return OP(b, AffineGrid, theta, size, ATTR("align_corners", aligned));
}

/* The row's data names the factor. */
static Value *pixel_shuffle(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    if (rank_of(x) < 3) return refuse(b, "its input has fewer than three axes");
    Value *y = APPLY(b, c->row->op, merge_axes(b, x, 0, rank_of(x) - 3), ATTR("blocksize", arg_int(c, c->row->data)),
                     ATTR("mode", "CRD"));
    return rank_of(x) == 4 ? y : split_axis(b, y, 0, sizes_value(b, x, 0, -3));
}

static Value *channel_shuffle(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *groups = arg_as(c, "groups", I64);
    Value *grouped = split_axis(b, x, 1, SIZES(b, groups, Div(b, size_value(b, x, 1), groups)));
    return reshape_to(b, swap_axes(b, grouped, 1, 2), shape_value(b, x));
}

const Lowering resample_lowerings[] = {
    {.calls = "upsample_nearest1d upsample_nearest2d upsample_nearest3d", .lower = upsample, .data = "nearest"},
    {.calls = "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d",
     .lower = upsample,
     .data = "nearest-exact"},
    {.calls = "upsample_linear1d upsample_bilinear2d upsample_trilinear3d", .lower = upsample, .data = "linear"},
    {.calls = "upsample_bicubic2d", .lower = upsample, .data = "cubic"},
    {.calls = "_upsample_bilinear2d_aa", .lower = upsample, .variant = true, .data = "linear"},
    {.calls = "_upsample_bicubic2d_aa", .lower = upsample, .variant = true, .data = "cubic"},
    {.calls = "_upsample_lanczos2d_aa", .lower = upsample, .variant = true, .data = "lanczos"},
    {.calls = "grid_sampler grid_sampler_2d grid_sampler_3d", .lower = grid_sampler},
    {.calls = "affine_grid_generator", .lower = affine_grid},
    {.calls = "pixel_shuffle",
     .lower = pixel_shuffle,
     .flags = BY_PARTS,
     .op = &op_DepthToSpace,
     .data = "upscale_factor"},
    {.calls = "pixel_unshuffle",
     .lower = pixel_shuffle,
     .flags = BY_PARTS,
     .op = &op_SpaceToDepth,
     .data = "downscale_factor"},
    {.calls = "channel_shuffle native_channel_shuffle", .lower = channel_shuffle, .flags = BY_PARTS},
    {0},
};

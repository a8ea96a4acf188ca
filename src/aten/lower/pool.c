/* Pooling. A row's variant is its count of spatial axes. */
#include "aten/lower/nn.h"

typedef struct {
    Ints kernel, strides, padding, dilations;
    bool ceil_mode;
} Window;

/* Whether rounding the count of windows up may add one. */
static bool may_add_window(const Value *x, Window w) {
    for (int i = 0; i < w.kernel.count; i++) {
        Dim span = dim_times(dim_of(w.kernel.at[i] - 1), w.dilations.at[i]);
        Dim padded = dim_plus(dim_plus(dim_at(x, i + 2), w.padding.at[i]), w.padding.at[i]);
        if (!dim_is(dim_mod(dim_sub(padded, dim_plus(span, 1)), dim_of(w.strides.at[i])), 0)) return true;
    }
    return false;
}

static Window read_window(Call *c, const Value *x) {
    static const int64_t ones[] = {1, 1, 1};
    int spatial = c->row->variant;
    Window w = {.kernel = arg_ints_for(c, "kernel_size", spatial), .padding = arg_ints_for(c, "padding", spatial)};
    w.strides = arg_ints(c, "stride").count ? arg_ints_for(c, "stride", spatial) : w.kernel;
    w.dilations = has_arg(c, "dilation") ? arg_ints_for(c, "dilation", spatial) : (Ints){ones, spatial};
    w.ceil_mode = arg_bool(c, "ceil_mode") && may_add_window(x, w);
    return w;
}

static Attrs window_attrs(Builder *b, Window w) {
    Attr attrs[] = {ATTR("kernel_shape", w.kernel), ATTR("strides", w.strides), ATTR("pads", both_ends(b, w.padding)),
                    ATTR("ceil_mode", w.ceil_mode), ATTR("dilations", w.dilations)};
    bool dilated = false;
    for (int i = 0; i < w.dilations.count; i++) dilated |= w.dilations.at[i] != 1;
    return (Attrs){COPY(b->arena, Attr, attrs, COUNT_OF(attrs)), COUNT_OF(attrs) - !dilated};
}

static Value *max_pool(Builder *b, Call *c) {
    Value *self = arg(c, "self"), *x = batched(b, self, c->row->variant);
    return unbatched(b, OP(b, MaxPool, x, window_attrs(b, read_window(c, x))), self);
}

static Value *with_indices(Builder *b, Call *c, Values pooled) {
    Value *self = arg(c, "self");
    return results(c, VALUES(unbatched(b, pooled.at[0], self), unbatched(b, pooled.at[1], self)));
}

/* MaxPool counts through the whole batch, and PyTorch within a channel. */
static Value *max_pool_with_indices(Builder *b, Call *c) {
    Value *x = batched(b, arg(c, "self"), c->row->variant);
    Values pooled = OUTPUTS(b, 2, MaxPool, x, window_attrs(b, read_window(c, x)));
    Value *plane = size_value(b, merge_axes(b, x, 2, rank_of(x)), 2);
    return with_indices(b, c, VALUES(pooled.at[0], OP(b, Mod, pooled.at[1], plane)));
}

/* Each window's sum, with zeros beyond the edge, over `divisor`. */
static Value *divided_sums(Builder *b, Value *x, Window w, Value *like, double divisor) {
    double area = 1;
    for (int i = 0; i < w.kernel.count; i++) {
        area *= (double)w.kernel.at[i];
        if (w.ceil_mode) x = OP(b, Pad, x, INTS(0, w.strides.at[i]), NULL, INTS(i + 2));
    }
    w.ceil_mode = false;
    Value *y = OP(b, AveragePool, x, window_attrs(b, w), ATTR("count_include_pad", 1));
    for (int axis = 2; axis < rank_of(y); axis++) y = slice_axis(b, y, axis, NULL, size_value(b, like, axis), 1);
    return times_number(b, y, area / divisor);
}

static Value *average_pool(Builder *b, Call *c) {
    Value *self = arg(c, "self"), *x = batched(b, self, c->row->variant);
    if (!is_float(dtype_of(x))) return refuse(b, "it averages integers");
    Window w = read_window(c, x);
    bool padded = false;
    for (int i = 0; i < w.padding.count; i++) padded |= w.padding.at[i] != 0;
    Value *y = OP(b, AveragePool, x, window_attrs(b, w),
                  ATTR("count_include_pad", arg_bool(c, "count_include_pad") && padded));
    if (has_arg(c, "divisor_override")) y = divided_sums(b, x, w, y, (double)arg_int(c, "divisor_override"));
    return unbatched(b, y, self);
}

static Value *output_size(Builder *b, Call *c) {
    return expand_to(b, required_sizes(c, "output_size"), SIZES(b, c->row->variant));
}

static Value *adaptive_average(Builder *b, Call *c) {
    Value *self = arg(c, "self");
    return unbatched(b, adaptive_average_pool(b, batched(b, self, c->row->variant), output_size(b, c)), self);
}

static Value *adaptive_max(Builder *b, Call *c) {
    Value *self = arg(c, "self"), *x = batched(b, self, c->row->variant), *size = output_size(b, c);
    if (is_wanted(c, 1)) return with_indices(b, c, OUTPUTS(b, 2, AdaptiveMaxPool, x, size));
    return unbatched(b, adaptive_max_pool(b, x, size), self);
}

/* Each channel has a sample for each axis, which shifts its windows. In two dimensions the width's comes first. */
static Value *fractional_max(Builder *b, Call *c) {
    int spatial = c->row->variant;
    Value *x = batched(b, arg(c, "self"), spatial), *size = output_size(b, c), *windows[3];
    Value *samples = arg(c, "random_samples");
    Ints kernel = arg_ints_for(c, "kernel_size", spatial);
    for (int i = 0; i < spatial; i++) {
        Value *u = Unsqueeze(b, select_index(b, samples, 2, spatial == 2 ? 1 - i : i), INTS(2, 3));
        Value *count = select_index(b, size, 0, i), *outputs = Unsqueeze(b, iota(b, count), INTS(1));
        Value *room = Sub(b, size_value(b, x, i + 2), kernel.at[i]), *last = Sub(b, count, 1);
        Value *step = Div(b, cast_to(b, room, dtype_of(u)), cast_to(b, Max(b, last, 1), dtype_of(u)));
        Value *at = Mul(b, Add(b, cast_to(b, outputs, dtype_of(u)), u), step);
        Value *starts = Sub(b, cast_to(b, at, I64), cast_to(b, Mul(b, u, step), I64));
        windows[i] = Add(b, Where(b, Less(b, outputs, last), starts, room), iota(b, scalar_int(b, I64, kernel.at[i])));
    }
    return with_indices(b, c, max_of_windows(b, x, (Values){windows, spatial}));
}

/* Puts each element of `x` at its index within a channel of that size. */
static Value *scatter_to_channels(Builder *b, Call *c, Value *x, Value *size, const char *reduction) {
    int rank = rank_of(x), first = rank - c->row->variant;
    Value *shape = SIZES(b, sizes_value(b, x, 0, first), size);
    Value *zeros = merge_axes(b, filled(b, dtype_of(x), shape, 0), first, rank);
    Value *indices = merge_axes(b, arg(c, "indices"), first, rank);
    Value *y = OP(b, ScatterElements, zeros, indices, merge_axes(b, x, first, rank), ATTR("axis", first),
                  ATTR("reduction", reduction));
    return reshape_to(b, y, shape);
}

static Value *max_unpool(Builder *b, Call *c) {
    ignore_args(c, "stride padding");
    return scatter_to_channels(b, c, arg(c, "self"), output_size(b, c), "none");
}

static Value *max_pool_gradient(Builder *b, Call *c) {
    ignore_args(c, "kernel_size stride padding dilation ceil_mode");
    Value *size = sizes_value(b, arg(c, "self"), -c->row->variant, INT64_MAX);
    return scatter_to_channels(b, c, arg(c, "grad_output"), size, "add");
}

const Lowering pool_lowerings[] = {
    {.calls = "max_pool1d", .lower = max_pool, .variant = 1},
    {.calls = "max_pool2d", .lower = max_pool, .variant = 2},
    {.calls = "max_pool3d", .lower = max_pool, .variant = 3},
    {.calls = "max_pool1d_with_indices", .lower = max_pool_with_indices, .variant = 1},
    {.calls = "max_pool2d_with_indices", .lower = max_pool_with_indices, .variant = 2},
    {.calls = "max_pool3d_with_indices", .lower = max_pool_with_indices, .variant = 3},
    {.calls = "avg_pool1d", .lower = average_pool, .variant = 1},
    {.calls = "avg_pool2d", .lower = average_pool, .variant = 2},
    {.calls = "avg_pool3d", .lower = average_pool, .variant = 3},
    {.calls = "adaptive_avg_pool1d", .lower = adaptive_average, .variant = 1},
    {.calls = "adaptive_avg_pool2d _adaptive_avg_pool2d", .lower = adaptive_average, .variant = 2},
    {.calls = "adaptive_avg_pool3d _adaptive_avg_pool3d", .lower = adaptive_average, .variant = 3},
    {.calls = "adaptive_max_pool1d", .lower = adaptive_max, .variant = 1},
    {.calls = "adaptive_max_pool2d", .lower = adaptive_max, .variant = 2},
    {.calls = "adaptive_max_pool3d", .lower = adaptive_max, .variant = 3},
    {.calls = "fractional_max_pool2d", .lower = fractional_max, .variant = 2},
    {.calls = "fractional_max_pool3d", .lower = fractional_max, .variant = 3},
    {.calls = "max_unpool2d", .lower = max_unpool, .variant = 2},
    {.calls = "max_unpool3d", .lower = max_unpool, .variant = 3},
    {.calls = "max_pool2d_with_indices_backward", .lower = max_pool_gradient, .variant = 2},
    {0},
};

/* PyTorch's interpolation: where ONNX's Resize is the same, and what it is elsewhere. */
#include "ops/nn_shared.h"
#include "ops/resize.h"

#include <math.h>

/* A symbolic size stands for any size up to this one. No longer axis is checked sample by sample. */
enum { TYPICAL_SIZE = 4096, LONGEST_AXIS = 1 << 20 };

static bool is_nearest(Sampling how) { return starts_with(how.mode, "nearest"); }
static bool filters_bytes(const Value *x, Sampling how) { return dtype_of(x) == U8 && !is_nearest(how); }
static double half_of(Sampling how) { return same_text(how.mode, "nearest") ? 0 : 0.5; }
static double scale_of(Sampling how, int i) {
    return i < how.scales.count && !how.align_corners ? how.scales.at[i] : 0;
}

/* PyTorch multiplies by a rounded step, and Resize divides by a scale, which a runtime may round. A sample that lies on
 * the border of two inputs can then fall to either. */
static bool same_nearest(int64_t n, int64_t m, double scale, double half) {
    if (n > LONGEST_AXIS || m > LONGEST_AXIS) return false;
    float step = scale ? (float)(1 / scale) : (float)n / (float)m, rounded = scale ? (float)scale : (float)m / (float)n;
    for (int64_t i = 0; i < m; i++) {
        double at = (double)i + half, exact = scale ? at / rounded : at * (double)n / (double)m;
        float ours = floorf((float)(at * step));
        if (ours != floorf((float)at / rounded) || ours != floor(exact)) return false;
    }
    return true;
}

/* Whether Resize, given `scale`, makes `m` samples of `n` where PyTorch does. */
static bool scale_is_exact(Sampling how, Dim n, Dim m, double scale) {
    if (!dim_is_static(n) || !dim_is_static(m)) {
        int exponent;
        if (fmod(scale, 0.5) != 0 && frexp(scale, &exponent) != 0.5) return false;
        return scale < 256 &&
               (!is_nearest(how) || same_nearest(TYPICAL_SIZE, TYPICAL_SIZE * scale, scale, half_of(how)));
    }
    float rounded = (float)scale;
    if (floor((double)n.value * rounded) != (double)m.value || floorf((float)n.value * rounded) != (float)m.value)
        return false;
    if (n.value == m.value || (is_nearest(how) && 2 * n.value == m.value))
        return scale * (double)n.value == (double)m.value;
    return !is_nearest(how) || same_nearest(n.value, m.value, scale, half_of(how));
}

/* The same, given the size. */
static bool size_is_exact(Sampling how, Dim n, Dim m, double scale) {
    bool fixed = dim_is_static(n) && dim_is_static(m);
    if (scale && !(fixed && (double)n.value * scale == (double)m.value)) return false;
    if (!is_nearest(how)) return true;
    if (fixed)
        return same_nearest(n.value, m.value, 0, half_of(how)) && same_nearest(n.value, m.value, scale, half_of(how));
    for (int64_t factor = 1; factor <= 32; factor++)
        if (dim_equal(dim_times(n, factor), m) || dim_equal(dim_times(m, factor), n)) return !(factor & (factor - 1));
    return dim_is(n, 1);
}

bool nearest_is_certain(const ResizeAxis *a, bool by_sizes) {
    Sampling how = {"nearest"};
    if (!a->changes || size_is_exact(how, a->in, a->out, by_sizes ? 0 : a->scale)) return true;
    if (!by_sizes && !dim_is_static(a->in) && a->scale > 0 && a->scale < 256)
        return same_nearest(TYPICAL_SIZE, (int64_t)(TYPICAL_SIZE * a->scale), a->scale, 0);
    return a->scale && scale_is_exact(how, a->in, a->out, a->scale);
}

static Value *resize(Builder *b, Value *x, Value *scales, Value *sizes, Sampling how) {
    bool plain = same_text(how.mode, "nearest");
    const char *coordinates = plain ? "asymmetric" : how.align_corners ? "align_corners" : "half_pixel";
    Attr placement = ATTR("coordinate_transformation_mode", coordinates);
    if (is_nearest(how))
        return OP(b, Resize, x, NULL, scales, sizes, placement,
                  ATTR("nearest_mode", plain ? "floor" : "round_prefer_ceil"));
    return OP(b, Resize, x, NULL, scales, sizes, placement, ATTR("mode", how.mode), ATTR("antialias", how.antialias),
              ATTR("exclude_outside", how.antialias), ATTR("cubic_coeff_a", how.antialias ? -0.5 : -0.75));
}

/* Null where no Resize gives the result. */
static Value *standard_resize(Builder *b, Value *x, Value *size, Sampling how) {
    DimList sizes;
    if (!known_dims(b->arena, size, &sizes) || sizes.count != rank_of(x) - 2) return NULL;
    if (same_text(how.mode, "lanczos") || (how.antialias && how.align_corners)) return NULL;
    if (!is_nearest(how) && !is_float(dtype_of(x))) return NULL;
    double scales[MAX_RANK] = {1, 1};
    bool by_scale = !how.antialias, by_size = true, same = true;
    for (int i = 0; i < sizes.count; i++) {
        Dim n = dim_at(x, i + 2), m = sizes.at[i];
        double scale = scale_of(how, i);
        scales[i + 2] = scale ? scale : 1;
        by_scale &= scale ? scale_is_exact(how, n, m, scale) : dim_equal(n, m);
        by_size &= size_is_exact(how, n, m, scale);
        same &= dim_equal(n, m) && scales[i + 2] == 1;
    }
    if (same) return x;
    if (by_scale) return resize(b, x, constant_floats(b, F32, INTS(rank_of(x)), scales), NULL, how);
    return by_size ? resize(b, x, NULL, SIZES(b, sizes_value(b, x, 0, 2), size), how) : NULL;
}

Value *interpolate(Builder *b, Value *x, Value *size, Sampling how) {
    Value *y = standard_resize(b, x, size, how);
    if (y) return y;
    return OP(b, Interpolate, x, size, ATTR("mode", how.mode), ATTR("align_corners", how.align_corners),
              ATTR("antialias", how.antialias), ATTR("scales", how.scales));
}

/* One axis of the resampling, in the float type that PyTorch computes it in. */
typedef struct {
    Value *n, *m, *step;
    Value *outputs; /* 0, 1... as a column */
} Axis;

/* Where PyTorch's kernels take a short cut, and go by the sizes although they have a scale; null where they never do.
 */
static Value *ignores_scale(Builder *b, Value *n, Value *m, Value *size, Sampling how, bool bytes) {
    if (same_text(how.mode, "linear") || how.antialias || bytes) return Equal(b, n, m);
    if (!same_text(how.mode, "nearest") || size_at(size, 0) != 2) return NULL;
    Value *small = LessOrEqual(b, Add(b, select_index(b, size, 0, 0), select_index(b, size, 0, 1)), 128);
    return And(b, small, Or(b, Equal(b, n, m), Equal(b, Mul(b, n, 2), m)));
}

static Axis measure_axis(Builder *b, const Node *node, int axis, DType dtype, Sampling how) {
    Value *n = size_value(b, node->in[0], axis), *m = select_index(b, node->in[1], 0, axis - 2);
    Axis a = {.n = cast_to(b, n, dtype),
              .m = cast_to(b, m, dtype),
              .outputs = Unsqueeze(b, cast_to(b, iota(b, m), dtype), INTS(1))};
    a.step = Div(b, a.n, a.m);
    if (how.align_corners) a.step = Where(b, Greater(b, a.m, 1), Div(b, Sub(b, a.n, 1), Max(b, Sub(b, a.m, 1), 1)), 0);
    double scale = scale_of(how, axis - 2);
    if (!scale) return a;
    Value *by_sizes = ignores_scale(b, n, m, node->in[1], how, filters_bytes(node->in[0], how));
    a.step = by_sizes ? Where(b, by_sizes, a.step, 1 / scale) : scalar_float(b, dtype, 1 / scale);
    return a;
}

static Value *sinc(Builder *b, Value *x) {
    Value *angle = Max(b, Mul(b, x, M_PI), 1e-20);
    return Div(b, Sin(b, angle), angle);
}

static int radius_of(Sampling how) { return same_text(how.mode, "linear") ? 1 : same_text(how.mode, "cubic") ? 2 : 3; }

/* The weight of an input at distance `d`. The cubic is Keys's. */
static Value *filter(Builder *b, Value *d, Sampling how) {
    if (radius_of(how) == 1) return Relu(b, Sub(b, 1, d));
    if (radius_of(how) == 3) return Where(b, Less(b, d, 3), Mul(b, sinc(b, d), sinc(b, Div(b, d, 3))), 0);
    double a = how.antialias ? -0.5 : -0.75;
    Value *near = Add(b, Mul(b, Sub(b, Mul(b, d, a + 2), a + 3), Mul(b, d, d)), 1);
    Value *far = Mul(b, Sub(b, Mul(b, Add(b, Mul(b, Sub(b, d, 5), d), 8), d), 4), a);
    return Where(b, Less(b, d, 1), near, Where(b, Less(b, d, 2), far, 0));
}

/* Both are (outputs, taps). The positions may lie outside the axis. */
typedef struct {
    Value *positions, *weights;
} Taps;

static Taps plain_taps(Builder *b, Axis a, Sampling how) {
    int radius = radius_of(how);
    Value *at = how.align_corners ? Mul(b, a.outputs, a.step) : Sub(b, Mul(b, Add(b, a.outputs, 0.5), a.step), 0.5);
    Value *positions = Add(b, Floor(b, at), axes_between(b, 1 - radius, 1 + radius));
    return (Taps){positions, filter(b, Abs(b, Sub(b, positions, at)), how)};
}

/* The filter widens with the step, and what falls outside the axis is left out. */
static Taps antialiased_taps(Builder *b, Axis a, Sampling how) {
    Value *stretch = Max(b, a.step, 1), *reach = Mul(b, stretch, radius_of(how));
    Value *centre = Mul(b, Add(b, a.outputs, 0.5), a.step);
    Value *first = Relu(b, Floor(b, Add(b, Sub(b, centre, reach), 0.5)));
    Value *positions = Add(b, first, cast_to(b, iota(b, Ceil(b, Mul(b, reach, 2))), dtype_of(a.step)));
    Value *weights = filter(b, Div(b, Abs(b, Add(b, Sub(b, positions, centre), 0.5)), stretch), how);
    weights = Where(b, Less(b, positions, a.n), weights, 0);
    Value *total = reduce_axes(b, &op_ReduceSum, weights, INTS(1), true);
    return (Taps){positions, Div(b, weights, Where(b, Equal(b, total, 0), 1, total))};
}

static Value *take(Builder *b, Value *x, int axis, Value *positions, Axis a) {
    return OP(b, Gather, x, cast_to(b, Clip(b, positions, 0, Sub(b, a.n, 1)), I64), ATTR("axis", axis));
}

/* For bytes, PyTorch rounds the weights to the finest power of two at which the largest fits 15 bits. */
static Value *fixed_point(Builder *b, Taps taps, Axis a, Sampling how) {
    Value *weights = taps.weights;
    if (!how.antialias) { /* Taps that the border joins are rounded as one. */
        Value *inside = Clip(b, taps.positions, 0, Sub(b, a.n, 1));
        Value *joined = cast_to(b, Equal(b, Unsqueeze(b, inside, INTS(2)), Unsqueeze(b, inside, INTS(1))), F64);
        Value *sums = reduce_axes(b, &op_ReduceSum, Mul(b, joined, Unsqueeze(b, weights, INTS(1))), INTS(2), false);
        weights = Where(b, Equal(b, inside, taps.positions), sums, 0);
    }
    Value *largest = reduce_axes(b, &op_ReduceMax, weights, INTS(0, 1), false);
    Value *bits = Sub(b, Ceil(b, Div(b, Log(b, Div(b, 32767.5, largest)), log(2))), 1);
    Value *unit = Pow(b, scalar_float(b, F64, 2), Min(b, bits, 22));
    return Div(b, Mul(b, Sign(b, weights), Floor(b, Add(b, Mul(b, Abs(b, weights), unit), 0.5))), unit);
}

static Value *filter_axis(Builder *b, Value *x, int axis, Axis a, Sampling how, bool bytes) {
    Taps taps = how.antialias ? antialiased_taps(b, a, how) : plain_taps(b, a, how);
    Value *weights = cast_to(b, bytes ? fixed_point(b, taps, a, how) : taps.weights, dtype_of(x));
    Value *terms = Mul(b, take(b, x, axis, taps.positions, a), pad_rank_back(b, weights, rank_of(x) - axis + 1));
    Value *y = reduce_axes(b, &op_ReduceSum, terms, INTS(axis + 1), false);
    return bytes ? Clip(b, Floor(b, Add(b, y, 0.5)), 0, 255) : y;
}

static Sampling sampling_of(const Node *n) {
    return (Sampling){.mode = attr_string(n, "mode"),
                      .align_corners = attr_int(n, "align_corners"),
                      .antialias = attr_int(n, "antialias"),
                      .scales = attr_floats(n, "scales")};
}

static Value *decompose_interpolate(Builder *b, Node *n) {
    Sampling how = sampling_of(n);
    Value *x = n->in[0], *y = standard_resize(b, x, n->in[1], how);
    if (y) return y;
    bool bytes = filters_bytes(x, how);
    DType exact = bytes || (dtype_of(x) == F64 && !is_nearest(how)) ? F64 : F32;
    y = is_nearest(how) ? x : cast_to(b, x, bytes ? F32 : exact);
    for (int axis = rank_of(x) - 1; axis >= 2; axis--) {
        if (!scale_of(how, axis - 2) && dim_equal(dim_at(x, axis), dim_at(n->out[0], axis))) continue;
        Axis a = measure_axis(b, n, axis, exact, how);
        if (is_nearest(how))
            y = take(b, y, axis, Squeeze(b, Mul(b, Add(b, a.outputs, half_of(how)), a.step), INTS(1)), a);
        else
            y = filter_axis(b, y, axis, a, how, bytes);
    }
    return cast_to(b, y, dtype_of(x));
}

static void interpolate_shape(Infer *s) {
    Sampling how = sampling_of(s->node);
    expect_choice(s, "mode", CHOICES("nearest", "nearest-exact", "linear", "cubic", "lanczos"));
    for (int64_t i = 0; i < how.scales.count; i++)
        if (!(how.scales.at[i] >= 0)) reject(s, "a scale is %g", how.scales.at[i]);
    resampled_shape(s);
}

DEFINE_OP(
    Interpolate,
    "(x: T, size: i64) {align_corners: int = 0, antialias: int = 0, mode: string, scales?: floats} -> T; T: float|u8",
    .shape = interpolate_shape, .decompose = decompose_interpolate, .flags = OP_EXTENSION);

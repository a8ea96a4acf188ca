/* Moments, histograms, and differences and integrals along an axis. */
#include "aten/lower/idioms.h"

static Value *variance(Builder *b, Call *c, Value *x, Value **mean) {
    Ints axes = arg_axes(c, has_arg(c, "dims") ? "dims" : "dim", rank_of(x));
    bool keep = arg_bool(c, "keepdim");
    double correction = has_arg(c, "unbiased")     ? arg_bool(c, "unbiased")
                        : has_arg(c, "correction") ? arg_float(c, "correction")
                                                   : 1;
    Value *centre = ATEN(b, "mean.dim", x, axes, true), *gap = ATEN(b, "sub.Tensor", x, centre);
    if (is_complex(dtype_of(gap))) gap = ATEN(b, "abs", gap);
    *mean = keep ? centre : ATEN(b, "squeeze.dims", centre, axes);
    if (correction == 0) return ATEN(b, "mean.dim", Mul(b, gap, gap), axes, keep);
    Value *freedom = Max(b, Sub(b, cast_to(b, count_over(b, gap, axes), dtype_of(gap)), correction), 0);
    return Div(b, reduce_over(b, &op_ReduceSum, Mul(b, gap, gap), axes, keep), freedom);
}

/* The row's op, if it has one, is applied to the variance. */
static Value *moments(Builder *b, Call *c) {
    Value *mean, *spread = variance(b, c, arg(c, has_arg(c, "inp") ? "inp" : "self"), &mean);
    return results(c, VALUES(c->row->op ? APPLY(b, c->row->op, spread) : spread, mean));
}

static Value *sum_of(Builder *b, Value *x) { return ATEN(b, "sum", x); }

static Value *cov(Builder *b, Call *c) {
    Value *x = pad_rank_front(b, arg(c, "self"), 2), *counts = optional_arg(c, "fweights");
    Value *shares = optional_arg(c, "aweights");
    Value *weights = counts ? counts : filled(b, c->dtype, SIZES(b, size_value(b, x, 1)), 1);
    if (shares) weights = Mul(b, weights, shares);
    Value *total = sum_of(b, weights);
    Value *lost = scalar_int(b, c->dtype, has_arg(c, "correction") ? arg_int(c, "correction") : 1);
    if (shares) lost = Div(b, Mul(b, lost, sum_of(b, Mul(b, weights, shares))), total);
    Value *gap = Sub(b, x, Div(b, reduce_axes(b, &op_ReduceSum, Mul(b, x, weights), INTS(1), true), total));
    Value *products = MatMul(b, gap, swap_axes(b, Mul(b, gap, weights), 0, 1));
    return ATEN(b, "squeeze", Div(b, products, Max(b, Sub(b, total, lost), 0)));
}

static Value *corrcoef(Builder *b, Call *c) {
    Value *matrix = cov(b, c);
    if (rank_of(matrix) == 0) return Div(b, matrix, matrix);
    Value *spread = Sqrt(b, ATEN(b, "diagonal", matrix));
    return Clip(b, Div(b, Div(b, matrix, Unsqueeze(b, spread, INTS(1))), spread), -1, 1);
}

/* The sum of the weights that fall in each of `count` bins. */
static Value *tally(Builder *b, Value *bins, Value *weights, Value *count) {
    Value *zeros = filled(b, dtype_of(weights), SIZES(b, count), 0);
    return scatter_slices(b, zeros, 0, bins, expand_like(b, weights, bins), "add");
}

static Value *bincount(Builder *b, Call *c) {
    Value *x = arg_as(c, "self", I64), *weights = optional_arg(c, "weights");
    Value *needed = concat(b, VALUES(Add(b, x, 1), SIZES(b, size_or(c, "minlength", 0))), 0);
    weights = weights ? cast_to(b, weights, result_dtype(c, F64)) : scalar_int(b, I64, 1);
    return tally(b, x, weights, ATEN(b, "max", needed));
}

typedef struct {
    Value *low, *high;
} Span;

/* The given ends, or else the data's own. A span of no width grows by `margin` each way. */
static Span span_of(Builder *b, Value *x, const double *ends, double margin) {
    static const double unit[] = {0, 1};
    if (!ends && dim_is(count_of(x), 0)) ends = unit;
    Value *low = ends ? scalar_float(b, dtype_of(x), ends[0]) : ATEN(b, "min", x);
    Value *high = ends ? scalar_float(b, dtype_of(x), ends[1]) : ATEN(b, "max", x);
    Value *grown = Mul(b, cast_to(b, Equal(b, low, high), dtype_of(x)), margin);
    return (Span){Sub(b, low, grown), Add(b, high, grown)};
}

static Value *lies_in(Builder *b, Value *x, Span s) {
    return And(b, GreaterOrEqual(b, x, s.low), LessOrEqual(b, x, s.high));
}

static Value *histc(Builder *b, Call *c) {
    Value *x = as_flat(b, arg(c, "self"));
    int64_t count = arg_int(c, "bins");
    double ends[] = {arg_float(c, "min"), arg_float(c, "max")};
    Span span = span_of(b, x, ends[0] == ends[1] && !dim_is(count_of(x), 0) ? NULL : ends, 1);
    Value *inside = lies_in(b, x, span),
          *place = Div(b, Mul(b, Sub(b, x, span.low), count), Sub(b, span.high, span.low));
    Value *bins = Min(b, cast_to(b, Where(b, inside, place, 0), I64), count - 1);
    return tally(b, bins, cast_to(b, inside, c->dtype), scalar_int(b, I64, count));
}

static Value *later(Builder *b, Value *x, int axis) { return slice_ints(b, x, axis, 1, INT64_MAX, 1); }
static Value *earlier(Builder *b, Value *x, int axis) { return slice_ints(b, x, axis, 0, -1, 1); }

static Value *difference(Builder *b, Value *x, int axis) {
    return APPLY(b, dtype_of(x) == BOOL ? &op_Xor : &op_Sub, later(b, x, axis), earlier(b, x, axis));
}

/* `bins` holds the edges, or says how many even bins there are. */
static Value *edges_for(Builder *b, Value *x, Value *bins, const double *ends) {
    if (rank_of(bins)) return bins;
    Span span = span_of(b, x, ends, 0.5);
    return ATEN(b, "linspace.Tensor_Tensor", span.low, span.high, Add(b, bins, 1), dtype_of(x));
}

/* `points` has a row for each point. The results are the histogram and each axis's edges. */
static Value *histogram_of(Builder *b, Call *c, Value *points) {
    Values bins = arg_list(c, "bins");
    Floats ends = arg_floats(c, "range");
    int64_t rank = size_at(points, 1);
    if (rank < 1 || rank > MAX_RANK || (bins.count != 1 && bins.count != rank) ||
        (ends.count && ends.count != 2 * rank))
        return refuse(b, "its bins do not fit its points");
    Value *made[MAX_RANK + 1], *sizes[MAX_RANK], *cell = scalar_int(b, I64, 0), *volume = scalar_int(b, c->dtype, 1);
    Value *weights = has_arg(c, "weight") ? as_flat(b, arg(c, "weight")) : volume;
    for (int i = 0; i < rank; i++) {
        Value *x = select_index(b, points, 1, i);
        Value *edges = made[i + 1] = edges_for(b, x, bins.at[i % bins.count], ends.count ? &ends.at[2 * i] : NULL);
        sizes[i] = Sub(b, size_value(b, edges, 0), 1);
        weights =
            Where(b, lies_in(b, x, (Span){select_index(b, edges, 0, 0), select_index(b, edges, 0, -1)}), weights, 0);
        cell = Add(b, Mul(b, cell, sizes[i]), count_below(b, slice_ints(b, edges, 0, 1, -1, 1), x, true));
        volume = Mul(b, Unsqueeze(b, volume, INTS(-1)), difference(b, edges, 0));
    }
    Value *shape = join_sizes(b, (Values){sizes, (int)rank});
    made[0] = reshape_to(b, tally(b, cell, weights, ATEN(b, "prod", shape)), shape);
    if (arg_bool(c, "density")) made[0] = Div(b, Div(b, made[0], sum_of(b, made[0])), volume);
    return results(c, (Values){made, (int)rank + 1});
}

static Value *histogram(Builder *b, Call *c) {
    return histogram_of(b, c, reshape_ints(b, arg(c, "self"), INTS(-1, 1)));
}

static Value *histogramdd(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return histogram_of(b, c, merge_axes(b, x, 0, rank_of(x) - 1));
}

static Value *histogramdd_edges(Builder *b, Call *c) {
    histogramdd(b, c);
    return failed(b->cx) ? NULL : results(c, (Values){c->results.at + 1, c->results.count - 1});
}

static Value *diff(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *before = optional_arg(c, "prepend"), *after = optional_arg(c, "append");
    int axis = arg_axis(c, "dim", rank_of(x));
    int64_t times = arg_int(c, "n");
    if (times > MAX_ELEMENTS) return refuse(b, "it is supported up to order %d", MAX_ELEMENTS);
    if (before && times) x = concat(b, VALUES(before, x), axis);
    if (after && times) x = concat(b, VALUES(x, after), axis);
    for (int64_t i = 0; i < times; i++) x = difference(b, x, axis);
    return x;
}

static Value *trapezoids(Builder *b, Call *c, int *axis) {
    Value *y = arg(c, "y"), *x = optional_arg(c, "x"), *width;
    *axis = arg_axis(c, "dim", rank_of(y));
    if (!x)
        width = arg(c, "dx");
    else if (rank_of(x) == 1)
        width = along_axis(b, difference(b, x, 0), *axis, rank_of(y));
    else
        width = difference(b, pad_rank_front(b, x, rank_of(y)), *axis);
    return Mul(b, Add(b, earlier(b, y, *axis), later(b, y, *axis)), Mul(b, width, 0.5));
}

static Value *trapezoid(Builder *b, Call *c) {
    int axis;
    Value *areas = trapezoids(b, c, &axis);
    return c->row->op == &op_CumSum ? OP(b, CumSum, areas, axis)
                                    : reduce_axes(b, &op_ReduceSum, areas, INTS(axis), false);
}

/* The slope of the parabola through each point and its neighbours. At the ends it is that of the line to the
 * neighbour, or with `curved_ends` that of the nearest parabola. `spacing` is a step or the points' coordinates. */
static Value *slope_along(Builder *b, Value *y, int axis, Value *spacing, bool curved_ends) {
    Value *steps =
        rank_of(spacing) ? difference(b, spacing, 0) : Expand(b, spacing, SIZES(b, Sub(b, size_value(b, y, axis), 1)));
    steps = pad_rank_front(b, along_axis(b, steps, axis, rank_of(y)), rank_of(y));
    Value *slopes = Div(b, difference(b, y, axis), steps);
    Value *bends = Div(b, difference(b, slopes, axis), Add(b, earlier(b, steps, axis), later(b, steps, axis)));
    Value *inner = Add(b, earlier(b, slopes, axis), Mul(b, bends, earlier(b, steps, axis)));
    Value *ends[2];
    for (int end = 0; end < 2; end++) {
        int64_t from = end ? -1 : 0, to = end ? INT64_MAX : 1;
        ends[end] = slice_ints(b, slopes, axis, from, to, 1);
        if (!curved_ends) continue;
        Value *change = Mul(b, slice_ints(b, bends, axis, from, to, 1), slice_ints(b, steps, axis, from, to, 1));
        ends[end] = APPLY(b, end ? &op_Add : &op_Sub, ends[end], change);
    }
    return concat(b, VALUES(ends[0], inner, ends[1]), axis);
}

static Value *gradient(Builder *b, Call *c) {
    Value *y = arg(c, "self");
    Ints axes = has_arg(c, "dim") ? arg_ints(c, "dim") : axes_between(b, 0, rank_of(y));
    Values spacings = arg_list(c, "spacing");
    Value **slopes = NEW(b->arena, Value *, axes.count);
    for (int i = 0; i < axes.count; i++) {
        Value *spacing = spacings.count ? spacings.at[i % spacings.count] : scalar_int(b, I64, 1);
        int axis = wrap_axis(b, axes.at[i], rank_of(y));
        slopes[i] = slope_along(b, y, axis, cast_to(b, spacing, c->dtype), arg_int(c, "edge_order") == 2);
    }
    return results(c, (Values){slopes, (int)axes.count});
}

const Lowering statistics_lowerings[] = {
    {.calls = "var var_mean prims::var", .lower = moments, .flags = IN_F32 | TAKES_COMPLEX},
    {.calls = "std std_mean", .lower = moments, .flags = IN_F32 | TAKES_COMPLEX, .op = &op_Sqrt},
    {.calls = "cov", .lower = cov, .flags = TO_FLOAT},
    {.calls = "corrcoef", .lower = corrcoef, .flags = TO_FLOAT},
    {.calls = "bincount", .lower = bincount},
    {.calls = "histc", .lower = histc, .flags = IN_F32},
    {.calls = "histogram", .lower = histogram},
    {.calls = "histogramdd _histogramdd_from_bin_cts _histogramdd_from_bin_tensors", .lower = histogramdd},
    {.calls = "_histogramdd_bin_edges", .lower = histogramdd_edges},
    {.calls = "diff", .lower = diff, .flags = PROMOTES | BY_PARTS},
    {.calls = "trapezoid trapz", .lower = trapezoid, .flags = TO_FLOAT},
    {.calls = "cumulative_trapezoid", .lower = trapezoid, .flags = TO_FLOAT, .op = &op_CumSum},
    {.calls = "gradient", .lower = gradient, .flags = TO_FLOAT},
    {0},
};

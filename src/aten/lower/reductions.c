/* Reductions, norms and scans. */
#include "aten/lower/idioms.h"

static Ints axes_of(Call *c, const Value *x) { return arg_axes(c, "dim", rank_of(x)); }

/* Runtimes skip a NaN when they look for an extreme, where PyTorch returns it. */
static Value *reduced(Builder *b, Call *c, const Op *op, Value *x) {
    Ints axes = axes_of(c, x);
    bool keep = arg_bool(c, "keepdim"), orders = op == &op_ReduceMax || op == &op_ReduceMin;
    Value *y = reduce_over(b, op, x, axes, keep);
    if (!orders || !is_float(dtype_of(x)) || !axes.count) return y;
    return Where(b, reduce_axes(b, &op_ReduceMax, IsNaN(b, x), axes, keep), NAN, y);
}

/* `self` in the dtype that a sum of it has. */
static Value *summand(Call *c) {
    DType dtype = arg_dtype(c, "dtype");
    return arg_as(c, "self", dtype ? dtype : is_float(c->dtype) ? c->dtype : I64);
}

static Value *as_countable(Builder *b, Value *x) { return dtype_of(x) == BOOL ? cast_to(b, x, I64) : x; }

static Value *accumulate(Builder *b, Call *c) {
    Value *x = summand(c);
    return cast_to(b, reduced(b, c, c->row->op, as_countable(b, x)), dtype_of(x));
}

/* The mean of nothing is NaN, which runtimes do not agree on. */
static Value *mean(Builder *b, Call *c) {
    Value *x = summand(c);
    if (!dim_is(count_of(x), 0)) return reduced(b, c, &op_ReduceMean, x);
    return Mul(b, reduced(b, c, &op_ReduceSum, x), NAN);
}

static Value *without_nan(Builder *b, Value *x) { return is_float(dtype_of(x)) ? Where(b, IsNaN(b, x), 0, x) : x; }

static Value *nansum(Builder *b, Call *c) {
    Value *x = without_nan(b, arg(c, "self"));
    return reduced(b, c, &op_ReduceSum, cast_to(b, x, dtype_of(summand(c))));
}

static Value *nanmean(Builder *b, Call *c) {
    Value *sum = nansum(b, c), *present = cast_to(b, Not(b, is_nan(b, arg(c, "self"))), I64);
    return Div(b, sum, cast_to(b, reduced(b, c, &op_ReduceSum, present), dtype_of(sum)));
}

static Value *count_nonzero(Builder *b, Call *c) {
    return reduced(b, c, &op_ReduceSum, cast_to(b, arg_as(c, "self", BOOL), I64));
}
static Value *plain(Builder *b, Call *c) { return reduced(b, c, c->row->op, arg(c, "self")); }

static Value *aminmax(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return results(c, VALUES(reduced(b, c, &op_ReduceMin, x), reduced(b, c, &op_ReduceMax, x)));
}

/* An empty list of axes reduces none here. Where there may be no elements it counts, which is defined for those too. */
static Value *all_or_any(Builder *b, Call *c) {
    Value *x = arg_as(c, "self", BOOL);
    bool all = c->row->op == &op_ReduceMin, keep = arg_bool(c, "keepdim");
    Ints axes = has_arg(c, "dim") && !arg_ints(c, "dim").count ? (Ints){0} : axes_of(c, x);
    bool filled = true;
    for (int64_t i = 0; i < axes.count; i++) filled &= dim_differs(dim_at(x, axes.at[i]), dim_of(0));
    if (filled) {
        x = reduce_over(b, c->row->op, x, axes, keep);
    } else {
        Value *count = reduce_over(b, &op_ReduceSum, cast_to(b, all ? Not(b, x) : x, I32), axes, keep);
        x = all ? Equal(b, count, 0) : Greater(b, count, 0);
    }
    return c->dtype == U8 ? cast_to(b, x, U8) : x;
}

static Value *position_of_extreme(Builder *b, Call *c, const Op *op) {
    Value *x = ordering_key(b, arg(c, "self"), op == &op_ArgMax);
    bool keep = arg_bool(c, "keepdim");
    int axis = arg_axis(c, "dim", rank_of(x));
    if (has_arg(c, "dim") && rank_of(x)) return APPLY(b, op, x, ATTR("axis", axis), ATTR("keepdims", keep));
    return pad_rank_front(b, APPLY(b, op, as_flat(b, x), ATTR("keepdims", 0)), keep ? rank_of(x) : 0);
}

static Value *arg_extreme(Builder *b, Call *c) { return position_of_extreme(b, c, c->row->op); }

/* The row's data is the op that finds the index. */
static Value *extreme_with_index(Builder *b, Call *c) {
    return results(c, VALUES(plain(b, c), position_of_extreme(b, c, c->row->data)));
}

static Value *sum_to_size(Builder *b, Call *c) {
    Value *x = summand(c), *sizes = required_sizes(c, "size");
    DimList wanted;
    int64_t axes[MAX_RANK], count = 0;
    if (!known_dims(b->arena, sizes, &wanted)) return refuse(b, "the rank of the result is not known");
    for (int axis = 0; axis < rank_of(x); axis++) {
        int64_t at = axis - (rank_of(x) - wanted.count);
        if (at < 0 || dim_is(wanted.at[at], 1)) axes[count++] = axis;
    }
    return reshape_to(b, reduce_over(b, &op_ReduceSum, x, (Ints){axes, count}, true), sizes);
}

static Value *vector_norm(Builder *b, Value *x, double p, Ints axes, bool keep) {
    if (is_complex(dtype_of(x))) x = ATEN(b, "abs", x);
    if (p == 0) return reduce_over(b, &op_ReduceSum, cast_to(b, cast_to(b, x, BOOL), dtype_of(x)), axes, keep);
    if (!axes.count) return Abs(b, x);
    if (p == 1 || p == 2) return reduce_axes(b, p == 1 ? &op_ReduceL1 : &op_ReduceL2, x, axes, keep);
    if (isinf(p)) return reduce_axes(b, p > 0 ? &op_ReduceMax : &op_ReduceMin, Abs(b, x), axes, keep);
    return Pow(b, reduce_axes(b, &op_ReduceSum, Pow(b, Abs(b, x), p), axes, keep), 1 / p);
}

static double order_of(Call *c) {
    return has_arg(c, "ord") ? arg_float(c, "ord") : has_arg(c, "p") ? arg_float(c, "p") : 2;
}

static Value *norm(Builder *b, Call *c) {
    Value *x = arg_as(c, "self", arg_dtype(c, "dtype"));
    DType dtype = dtype_real(dtype_of(x));
    if (dtype == F16 || dtype == BF16) x = arg_as(c, "self", F32);
    return cast_to(b, vector_norm(b, x, order_of(c), axes_of(c, x), arg_bool(c, "keepdim")), dtype);
}

static Value *dist(Builder *b, Call *c) {
    Value *gap = ATEN(b, "sub.Tensor", arg(c, "self"), arg(c, "other"));
    return vector_norm(b, gap, order_of(c), axes_of(c, gap), false);
}

static Value *renorm(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *most = arg(c, "maxnorm");
    int kept = arg_axis(c, "dim", rank_of(x));
    int64_t axes[MAX_RANK], count = 0;
    for (int axis = 0; axis < rank_of(x); axis++)
        if (axis != kept) axes[count++] = axis;
    Value *size = vector_norm(b, x, order_of(c), (Ints){axes, count}, true);
    return Mul(b, x, Where(b, Greater(b, size, most), Div(b, most, Add(b, size, 1e-7)), 1));
}

static Value *cumulate(Builder *b, Call *c) {
    Value *x = summand(c);
    int axis = arg_axis(c, "dim", rank_of(x));
    return rank_of(x) ? cast_to(b, APPLY(b, c->row->op, as_countable(b, x), axis), dtype_of(x)) : x;
}

static Value *logcumsumexp(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    int axis = arg_axis(c, "dim", rank_of(x));
    return rank_of(x) ? OP(b, LogCumSumExp, x, ATTR("axis", axis)) : x;
}

typedef struct {
    const Op *wins;
    int axis;
    Value *positions;
} RunningExtreme;

/* The state is the values and their indices, and each step doubles how far back they have looked. A later element
 * wins a tie, and a NaN wins over any number. */
static void look_further_back(Builder *b, Value *k, Value **state, const void *data) {
    const RunningExtreme *scan = data;
    Value *back = Max(b, Sub(b, scan->positions, Pow(b, scalar_int(b, I64, 2), k)), 0);
    Value *earlier = OP(b, Gather, state[0], back, ATTR("axis", scan->axis));
    Value *stays = APPLY(b, scan->wins, state[0], earlier);
    if (is_float(dtype_of(earlier))) stays = Or(b, stays, IsNaN(b, state[0]));
    state[0] = Where(b, stays, state[0], earlier);
    state[1] = Where(b, stays, state[1], OP(b, Gather, state[1], back, ATTR("axis", scan->axis)));
}

static Value *running_extreme(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    int axis = arg_axis(c, "dim", rank_of(x));
    if (!rank_of(x)) return results(c, VALUES(x, scalar_int(b, I64, 0)));
    Value *length = size_value(b, x, axis);
    RunningExtreme scan = {.wins = c->row->op, .axis = axis, .positions = iota(b, length)};
    Value *state[] = {x, expand_like(b, axis_positions(b, x, axis), x)};
    repeat_step(b, bit_length(b, Sub(b, length, 1)), state, COUNT_OF(state), look_further_back, &scan);
    return results(c, (Values){state, 2});
}

const Lowering reduction_lowerings[] = {
    {.calls = "sum", .lower = accumulate, .flags = BY_PARTS, .op = &op_ReduceSum},
    {.calls = "prod", .lower = accumulate, .op = &op_ReduceProd},
    {.calls = "mean", .lower = mean, .flags = BY_PARTS},
    {.calls = "nansum", .lower = nansum},
    {.calls = "nanmean", .lower = nanmean},
    {.calls = "count_nonzero", .lower = count_nonzero, .flags = TAKES_COMPLEX},
    {.calls = "sum_to_size", .lower = sum_to_size, .flags = BY_PARTS},
    {.calls = "logsumexp", .lower = plain, .flags = TO_FLOAT, .op = &op_ReduceLogSumExp},
    {.calls = "amax max.default", .lower = plain, .op = &op_ReduceMax},
    {.calls = "amin min.default", .lower = plain, .op = &op_ReduceMin},
    {.calls = "aminmax _aminmax", .lower = aminmax},
    {.calls = "all _is_all_true", .lower = all_or_any, .flags = TAKES_COMPLEX, .op = &op_ReduceMin},
    {.calls = "any _is_any_true", .lower = all_or_any, .flags = TAKES_COMPLEX, .op = &op_ReduceMax},
    {.calls = "argmax", .lower = arg_extreme, .op = &op_ArgMax},
    {.calls = "argmin", .lower = arg_extreme, .op = &op_ArgMin},
    {.calls = "max.dim", .lower = extreme_with_index, .flags = BOOL_AS_INT, .op = &op_ReduceMax, .data = &op_ArgMax},
    {.calls = "min.dim", .lower = extreme_with_index, .flags = BOOL_AS_INT, .op = &op_ReduceMin, .data = &op_ArgMin},
    {.calls = "norm linalg_vector_norm frobenius_norm", .lower = norm, .flags = TAKES_COMPLEX},
    {.calls = "dist", .lower = dist, .flags = TAKES_COMPLEX},
    {.calls = "renorm", .lower = renorm},
    {.calls = "cumsum", .lower = cumulate, .flags = BY_PARTS, .op = &op_CumSum},
    {.calls = "cumprod", .lower = cumulate, .op = &op_CumProd},
    {.calls = "logcumsumexp _logcumsumexp", .lower = logcumsumexp},
    {.calls = "cummax", .lower = running_extreme, .flags = BOOL_AS_INT, .op = &op_GreaterOrEqual},
    {.calls = "cummin", .lower = running_extreme, .flags = BOOL_AS_INT, .op = &op_LessOrEqual},
    {0},
};

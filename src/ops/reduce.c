/* Reductions, and running totals along one axis. */
#include "ops/kernels/lanes.h"

#include <math.h>

static void reduce_elements(Infer *s) {
    const Op *op = s->node->op;
    Dim (*combine)(Dim, Dim) = op == &op_ReduceProd  ? dim_mul
                               : op == &op_ReduceSum ? dim_add
                               : op == &op_ReduceMax ? dim_max
                               : op == &op_ReduceMin ? dim_min
                                                     : NULL;
    Tensor t;
    if (!combine || !dim_is(type_count(&s->out[0]), 1) || !elements_tensor(s, s->in[0], &t) || !tensor_count(&t))
        return;
    const Dim *elements = t.data;
    Dim total = elements[0];
    for (int64_t i = 1; i < tensor_count(&t); i++) total = combine(total, elements[i]);
    set_elements(s, 0, &total);
}

static void reduce_shape(Infer *s) {
    const Value *x = s->in[0], *listed = s->in[1];
    bool keep = attr_int(s->node, "keepdims");
    Dims dims = {0};
    Ints axes;
    if (listed) need_axes(s, listed, rank_of(x), &axes);
    if (!reduction_axes(s->scratch, s->node, &axes)) {
        if (keep || (listed && is_static(listed))) set_rank(s, 0, rank_of(x) - (keep ? 0 : count_of(listed).value));
        return;
    }
    for (int i = 0; i < rank_of(x); i++) {
        bool reduced = has_axis(axis_set(axes), i);
        if (keep || !reduced) dims.at[dims.rank++] = reduced ? dim_of(1) : dim_at(x, i);
    }
    set_dims(s, 0, &dims);
    reduce_elements(s);
}

static double reduce_reals(const Reducer *r, const Lanes *l, int64_t lane) {
    const double *x = lane_floats(l, lane);
    double total = r->start;
    if (r == &SUM_REDUCER)
        for (int64_t i = 0; i < l->length; i++) total += x[i];
    else
        for (int64_t i = 0; i < l->length; i++) total = r->real(total, x[i]);
    return total;
}

static int64_t reduce_integers(const Reducer *r, const Lanes *l, int64_t lane) {
    const int64_t *x = lane_ints(l, lane);
    int64_t flip = order_flip(r, l->dtype), total = integer_start(r, l->dtype) ^ flip;
    for (int64_t i = 0; i < l->length; i++) total = r->integer(total, x[i] ^ flip);
    return total ^ flip;
}

static void reduce_eval(Eval *e) {
    const Reducer *r = e->node->op->data;
    bool mean = e->node->op == &op_ReduceMean;
    Ints axes;
    if (!reduction_axes(e->scratch, e->node, &axes)) return;
    Lanes l = lanes_of(e, axis_set(axes));
    if (is_float(l.dtype) || !r->integer) {
        double *y = out_floats(e, 0);
        for (int64_t i = 0; i < l.count; i++) y[i] = reduce_reals(r, &l, i) / (mean ? (double)l.length : 1);
    } else {
        int64_t *y = out_ints(e, 0);
        for (int64_t i = 0; i < l.count; i++) y[i] = reduce_integers(r, &l, i) / (mean ? max_int(l.length, 1) : 1);
    }
}

/* Another reduction over the node's axes. */
static Value *reduce_like(Builder *b, const Node *n, const Op *op, Value *x) {
    return APPLY(b, op, x, n->in[1], n->attrs);
}

static Value *as_real(Builder *b, Value *x) { return is_float(dtype_of(x)) ? at_least_f32(b, x) : cast_to(b, x, F64); }

static Value *decompose_l1(Builder *b, Node *n) { return reduce_like(b, n, &op_ReduceSum, Abs(b, n->in[0])); }

static Value *decompose_sum_square(Builder *b, Node *n) {
    Value *x = at_least_f32(b, n->in[0]);
    return as_result(b, n, reduce_like(b, n, &op_ReduceSum, Mul(b, x, x)));
}

static Value *decompose_l2(Builder *b, Node *n) {
    return as_result(b, n, Sqrt(b, reduce_like(b, n, &op_ReduceSumSquare, as_real(b, n->in[0]))));
}

static Value *decompose_log_sum(Builder *b, Node *n) {
    return as_result(b, n, Log(b, reduce_like(b, n, &op_ReduceSum, as_real(b, n->in[0]))));
}

/* An infinite maximum is limited, so that taking it off leaves no NaN. */
static Value *decompose_log_sum_exp(Builder *b, Node *n) {
    Value *x = as_real(b, n->in[0]), *top = OP(b, ReduceMax, x, n->in[1], n->attrs, ATTR("keepdims", 1));
    top = Clip(b, top, dtype_min(dtype_of(x)), dtype_max(dtype_of(x)));
    Value *total = Log(b, reduce_like(b, n, &op_ReduceSum, Exp(b, Sub(b, x, top))));
    return as_result(b, n, Add(b, total, reshape_to(b, top, shape_value(b, total))));
}

static Value *decompose_mean(Builder *b, Node *n) {
    Value *x = at_least_f32(b, n->in[0]), *total = reduce_like(b, n, &op_ReduceSum, x);
    Value *count = Div(b, OP(b, Size, x), Max(b, OP(b, Size, total), 1));
    return as_result(b, n, Div(b, total, cast_to(b, count, dtype_of(x))));
}

/* Over no elements at all, the extreme of an i32 is not 0 or 1, so the result is compared, not cast. */
static Value *decompose_extreme(Builder *b, Node *n) {
    Value *x = n->in[0];
    if (dtype_of(x) == BOOL) return Greater(b, reduce_like(b, n, n->op, cast_to(b, x, I32)), 0);
    return n->op == &op_ReduceMin && is_float(dtype_of(x)) ? Neg(b, reduce_like(b, n, &op_ReduceMax, Neg(b, x))) : NULL;
}

#define REDUCTION(dtypes)                                                                                              \
    "(x: T, axes?: i64) {keepdims: int = 1, noop_with_empty_axes: int = 0} -> T; T: " dtypes, reduce_shape

DEFINE_OP(ReduceSum, REDUCTION("number"), .eval = reduce_eval, .data = &SUM_REDUCER);
DEFINE_OP(ReduceProd, REDUCTION("number"), .eval = reduce_eval, .data = &PRODUCT_REDUCER);
DEFINE_OP(ReduceMean, REDUCTION("number"), .eval = reduce_eval, .decompose = decompose_mean, .data = &SUM_REDUCER);
DEFINE_OP(ReduceMax, REDUCTION("number|bool"), .eval = reduce_eval, .decompose = decompose_extreme,
          .data = &MAX_REDUCER);
DEFINE_OP(ReduceMin, REDUCTION("number|bool"), .eval = reduce_eval, .decompose = decompose_extreme,
          .data = &MIN_REDUCER);
DEFINE_OP(ReduceLogSumExp, REDUCTION("number"), .eval = reduce_eval, .decompose = decompose_log_sum_exp,
          .data = &LOG_SUM_EXP_REDUCER);
DEFINE_OP(ReduceL1, REDUCTION("number"), .decompose = decompose_l1);
DEFINE_OP(ReduceL2, REDUCTION("number"), .decompose = decompose_l2);
DEFINE_OP(ReduceLogSum, REDUCTION("number"), .decompose = decompose_log_sum);
DEFINE_OP(ReduceSumSquare, REDUCTION("number"), .decompose = decompose_sum_square);

/* Running totals. */

static void running_shape(Infer *s) {
    Dim axis = scalar_dim(s, 1);
    if (dim_is_static(axis)) need_axis(s, axis.value, rank_of(s->in[0]));
    same_shape(s);
}

static bool running_axis(Arena *a, const Node *n, int *axis) {
    int64_t given = attr_if_any(n, "axis")->i;
    if (!is_ranked(n) || (n->in_count > 1 && !known_int(a, n->in[1], &given))) return false;
    *axis = (int)(given < 0 ? given + rank_of(n->in[0]) : given);
    return true;
}

static void running_eval(Eval *e) {
    const Reducer *r = e->node->op->data;
    bool exclusive = attr_if_any(e->node, "exclusive")->i, reverse = attr_if_any(e->node, "reverse")->i;
    int axis;
    if (!running_axis(e->scratch, e->node, &axis)) return;
    Lanes in = lanes_along(e, axis), out = out_lanes(e, 0, 1U << axis);
    for (int64_t lane = 0; lane < in.count && in.length; lane++) {
        double *reals = is_float(in.dtype) ? lane_floats(&in, lane) : NULL, real = r->start;
        int64_t *integers = reals ? NULL : lane_ints(&in, lane), integer = r == &PRODUCT_REDUCER;
        for (int64_t k = 0; k < in.length; k++) {
            int64_t i = reverse ? in.length - 1 - k : k, last_integer = integer;
            double last_real = real;
            if (reals) {
                real = r->real(real, reals[i]);
                reals[i] = exclusive ? last_real : real;
            } else {
                integer = r->integer(integer, integers[i]);
                integers[i] = exclusive ? last_integer : integer;
            }
        }
        store_lane(&out, lane, reals ? F64 : I64, in.buffer);
    }
}

/* Each element moves `distance` places on, and `fill` comes in behind. */
static Value *shifted(Builder *b, Value *x, int axis, int64_t distance, double fill) {
    int64_t pads[2 * MAX_RANK] = {0};
    pads[axis] = distance;
    Value *padded = OP(b, Pad, x, ((Ints){pads, 2 * rank_of(x)}), fill);
    return slice_ints(b, padded, axis, 0, -distance, 1);
}

static Value *combined(Builder *b, const Reducer *r, Value *x, Value *y) {
    if (r != &LOG_SUM_EXP_REDUCER) return APPLY(b, r == &SUM_REDUCER ? &op_Add : &op_Mul, x, y);
    Value *top = Max(b, x, y), *limited = Clip(b, top, dtype_min(dtype_of(x)), dtype_max(dtype_of(x)));
    return Add(b, top, OP(b, Log1p, Exp(b, Min(b, Sub(b, Min(b, x, y), limited), 0))));
}

/* Where the length has no small bound: each position reduces a masked copy of the whole axis. */
static Value *running_by_mask(Builder *b, const Reducer *r, Value *x, int axis) {
    Value *rows = Unsqueeze(b, x, INTS(axis)), *positions = index_along(b, x, axis);
    Value *earlier = LessOrEqual(b, positions, Unsqueeze(b, positions, INTS(1)));
    const Op *op = r == &SUM_REDUCER ? &op_ReduceSum : r == &PRODUCT_REDUCER ? &op_ReduceProd : &op_ReduceLogSumExp;
    return reduce_axes(b, op, Where(b, earlier, rows, r->start), INTS(axis + 1), false);
}

/* Each round doubles the stretch that a position has taken in. */
static Value *decompose_running(Builder *b, Node *n) {
    enum { LONGEST = 1 << 16 };
    const Reducer *r = n->op->data;
    int axis;
    if (!running_axis(b->arena, n, &axis)) return NULL;
    Value *x = at_least_f32(b, n->in[0]);
    int64_t length = dim_bounds(dim_at(x, axis)).max;
    bool reverse = attr_if_any(n, "reverse")->i, bounded = length <= LONGEST || size_at(x, axis) >= 0;
    if (reverse) x = slice_axis(b, x, axis, NULL, NULL, -1);
    if (attr_if_any(n, "exclusive")->i) x = shifted(b, x, axis, 1, r->start);
    for (int64_t reach = 1; bounded && reach < length && reach < INT64_MAX / 2; reach *= 2)
        x = combined(b, r, x, shifted(b, x, axis, reach, r->start));
    if (!bounded) x = running_by_mask(b, r, x, axis);
    return as_result(b, n, reverse ? slice_axis(b, x, axis, NULL, NULL, -1) : x);
}

#define RUNNING "(x: T, axis: i32|i64) {exclusive: int = 0, reverse: int = 0} -> T; T: number", running_shape

DEFINE_OP(CumSum, RUNNING, .eval = running_eval, .decompose = decompose_running, .data = &SUM_REDUCER);
DEFINE_OP(CumProd, RUNNING, .eval = running_eval, .decompose = decompose_running, .data = &PRODUCT_REDUCER);
DEFINE_OP(LogCumSumExp, "(x: T) {axis: int = 0} -> T; T: float", .shape = along_axis_shape, .eval = running_eval,
          .decompose = decompose_running, .data = &LOG_SUM_EXP_REDUCER);

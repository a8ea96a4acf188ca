/* Kernels drop a NaN in any maximum or clip, and make a large number of an infinity. So where the source would give
 * those is found from flags, and they are put there. */
#include "ops/family.h"
#include "ops/nn_shared.h"
#include "passes/exact/forms.h"
#include "passes/target.h"

#include <float.h>
#include <math.h>

/* Whether even a sum makes the largest number of an infinity. */
static bool saturates(const Builder *b) { return job_of(b)->target->short_cuts(job_of(b), &op_Add) & LOOK_INFINITY; }

/* A sum is the cheaper way, for a target that has no selection. */
static Value *put_where(Builder *b, Value *y, Value *flags, double what) {
    if (isfinite(what)) return y;
    Value *number = scalar_float(b, dtype_of(y), what);
    return saturates(b) ? Where(b, flags, number, y) : Add(b, y, Where(b, flags, number, 0));
}

static Value *is_above(Builder *b, Value *x, double limit) { return Greater(b, x, limit); }
static Value *clipped(Builder *b, Value *x) { return Clip(b, x, -FLT_MAX, FLT_MAX); }

static Value *applied_to(Builder *b, const Node *n, Value *x) {
    return APPLY(b, n->op, x, ((Values){n->in + 1, n->in_count - 1}), n->attrs);
}

static bool is_reliable(const Op *op) {
    return AMONG(op, &op_Neg, &op_Abs, &op_Where, &op_Cast, &op_CastLike, &op_Identity, &op_Floor, &op_Ceil, &op_Round,
                 &op_Trunc, &op_Sum, &op_Mean);
}

/* From which on the op gives what it gives for infinity. */
static double overflow_of(const Op *op) {
    if (AMONG(op, &op_Exp, &op_Expm1)) return logf(FLT_MAX);
    return AMONG(op, &op_Sinh, &op_Cosh) ? logf(FLT_MAX) + M_LN2 : FLT_MAX;
}

static Value *of_one_input(Builder *b, const Node *n) {
    Value *x = n->in[0], *y = applied_to(b, n, AMONG(n->op, &op_Relu, &op_Clip) ? x : clipped(b, x));
    for (int sign = -1; sign <= 1 && !AMONG(n->op, &op_Relu, &op_Clip); sign += 2) {
        double limit;
        if (known_float(b->arena, applied_to(b, n, scalar_float(b, F32, sign * (double)INFINITY)), &limit))
            y = put_where(b, y, is_above(b, sign > 0 ? x : Neg(b, x), overflow_of(n->op)), limit);
    }
    return put_where(b, y, IsNaN(b, x), NAN);
}

/* `y` has been cut off at the largest number, which it really is only where an operand is. */
static Value *unsaturated(Builder *b, const Node *n, Value *y) {
    Value *high = GreaterOrEqual(b, y, FLT_MAX), *low = LessOrEqual(b, y, -FLT_MAX);
    if (n->op->flags & OP_POINTWISE) {
        Value *was_cut = Not(b, Equal(b, Max(b, Abs(b, n->in[0]), Abs(b, n->in[1])), FLT_MAX));
        high = And(b, high, was_cut);
        low = And(b, low, was_cut);
    }
    return put_where(b, put_where(b, y, high, INFINITY), low, -INFINITY);
}

static Value *has_nan_along(Builder *b, Value *x, int axis) {
    return Greater(b, reduce_axes(b, &op_ReduceMax, cast_to(b, IsNaN(b, x), F32), INTS(axis), true), 0);
}

/* A product of two computed matrices may also make an infinity of a NaN. */
static Value *of_arithmetic(Builder *b, const Node *n) {
    if (!saturates(b)) return NULL;
    Value *left = n->in[0], *right = n->in[1], *y = unsaturated(b, n, APPLY(b, n->op, inputs_of(n), n->attrs));
    if (n->op != &op_MatMul || !(n->out[0]->looks & LOOK_NAN) || is_constant(right) || rank_of(left) < 2 ||
        rank_of(right) < 2)
        return y;
    return put_where(b, y, Or(b, has_nan_along(b, left, -1), has_nan_along(b, right, -2)), NAN);
}

static Value *of_quotient(Builder *b, const Node *n) {
    Value *x = n->in[0], *divisor = n->in[1];
    Value *undefined = And(b, is_above(b, Abs(b, x), FLT_MAX), is_above(b, Abs(b, divisor), FLT_MAX));
    Value *y = Div(b, x, clipped(b, divisor));
    return put_where(b, saturates(b) ? unsaturated(b, n, y) : y, Or(b, undefined, IsNaN(b, divisor)), NAN);
}

static Value *of_several_inputs(Builder *b, const Node *n) {
    Value *y = APPLY(b, n->op, inputs_of(n), n->attrs);
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && !is_constant(n->in[i]) && dtype_of(n->in[i]) == F32)
            y = put_where(b, y, IsNaN(b, n->in[i]), NAN);
    return y;
}

static Value *of_pointwise(Builder *b, const Node *n) {
    bool has_more = false;
    for (int i = 1; i < n->in_count; i++)
        has_more |= n->in[i] && !(is_constant(n->in[i]) && dim_is(count_of(n->in[i]), 1));
    if (is_reliable(n->op)) return NULL;
    if (AMONG(n->op, &op_Add, &op_Sub, &op_Mul) || (n->op == &op_Div && is_constant(n->in[1])))
        return of_arithmetic(b, n);
    if (n->op == &op_Div) return of_quotient(b, n);
    return has_more || AMONG(n->op, &op_Max, &op_Min) ? of_several_inputs(b, n) : of_one_input(b, n);
}

/* Whether any of the elements that make each result is flagged. */
static Value *any_of(Builder *b, const Node *n, Value *flags) {
    Value *x = cast_to(b, flags, F32);
    if (n->op == &op_LogCumSumExp) return Greater(b, OP(b, CumSum, x, attr_int(n, "axis")), 0);
    if (AMONG(n->op, &op_Softmax, &op_LogSoftmax))
        return Greater(b, reduce_axes(b, &op_ReduceMax, x, INTS(node_axis(n)), true), 0);
    return Greater(b, n->op == &op_ReduceMin ? OP(b, ReduceMax, x, n->in[1], n->attrs) : applied_to(b, n, x), 0);
}

static Value *of_group(Builder *b, const Node *n) {
    double sign = n->op == &op_ReduceMin ? -1 : 1;
    Value *x = n->in[0], *upright = sign > 0 ? x : Neg(b, x);
    Value *high = any_of(b, n, is_above(b, upright, FLT_MAX));
    Value *low = n->op == &op_AveragePool ? any_of(b, n, is_above(b, Neg(b, x), FLT_MAX))
                                          : Not(b, any_of(b, n, is_above(b, upright, -INFINITY)));
    bool shares = AMONG(n->op, &op_Softmax, &op_LogSoftmax);
    Value *undefined = Or(b, any_of(b, n, IsNaN(b, x)), shares ? Or(b, high, low) : And(b, high, low));
    Value *y = applied_to(b, n, shares ? x : clipped(b, x));
    if (!shares) y = put_where(b, put_where(b, y, high, sign * INFINITY), low, -sign * INFINITY);
    if (n->op == &op_LogSoftmax) y = put_where(b, y, is_above(b, Neg(b, x), FLT_MAX), -INFINITY);
    return put_where(b, y, undefined, NAN);
}

static Value *keep_non_finite(Builder *b, Node *n) {
    if (!(unmet_looks(b, n) & LOOK_NON_FINITE) || dtype_of(n->out[0]) != F32 || outputs_are_used(n, 1)) return NULL;
    if (n->op->flags & OP_POINTWISE) return dtype_of(n->in[0]) == F32 ? of_pointwise(b, n) : NULL;
    if (AMONG(n->op, &op_Conv, &op_ConvTranspose, &op_Gemm, &op_MatMul)) return of_arithmetic(b, n);
    bool is_group = AMONG(n->op, &op_ReduceMax, &op_ReduceMin, &op_MaxPool, &op_AveragePool, &op_Softmax,
                          &op_LogSoftmax, &op_LogCumSumExp);
    return is_group && is_ranked(n) ? of_group(b, n) : NULL;
}

const Rule non_finite_rules[] = {{.id = "keep-non-finite", .apply = keep_non_finite, .flags = RULE_REQUIRED}, {0}};

/* Logarithms and powers of numbers that are not positive, and powers that have to be exact. */
#include "ops/family.h"
#include "passes/simplify/looks.h"
#include "write/ncnn/rules.h"

#include <float.h>
#include <math.h>

enum { LARGEST_UNROLLED_POWER = 64 };

static Value *above_zero(Builder *b, Value *x) { return Max(b, x, FLT_MIN); }
static Value *is_zero_or_less(Builder *b, Value *x) { return Not(b, Greater(b, x, 0)); }

/* The square root makes NaN of a negative number, and 0 of the rest. */
static Value *logarithm(Builder *b, Node *n) {
    Value *x = at_least_f32(b, n->in[0]);
    Value *y = Add(b, Log(b, above_zero(b, x)), only_where(b, is_zero_or_less(b, x), dtype_of(x), -INFINITY));
    return as_result(b, n, interval_of(b->arena, n->in[0]).min >= 0 ? y : Add(b, y, Sqrt(b, Min(b, x, 0))));
}

/* The sum holds an exp(0), so it is at least 1. */
static Value *log_softmax(Builder *b, Node *n) {
    Ints axis = INTS(node_axis(n));
    Value *x = Sub(b, n->in[0], reduce_axes(b, &op_ReduceMax, n->in[0], axis, true));
    return Sub(b, x, Log(b, Max(b, reduce_axes(b, &op_ReduceSum, Exp(b, x), axis, true), 1)));
}

/* Exp makes 0 of a NaN, which would then drop out of the sum. */
static Value *log_sum_exp(Builder *b, Node *n) {
    if (stays_finite(b->arena, n->in[0], false)) return NULL;
    Value *y = n->op->decompose(b, n), *any = OP(b, ReduceMax, IsNaN(b, n->in[0]), n->in[1], n->attrs);
    return y ? Add(b, y, only_where(b, any, dtype_of(y), NAN)) : NULL;
}

bool is_plain_exponent(double y) {
    return fabs(y) == 0.5 || (y == floor(y) && y != 0 && fabs(y) <= LARGEST_UNROLLED_POWER);
}

bool needs_exact_power(const Node *n) {
    double exponent = 0;
    known_float(&n->graph->model->scratch, n->in[1], &exponent);
    return exponent == floor(exponent) && (!is_float(dtype_of(n->out[0])) || n->out[0]->looks & LOOK_EDGE);
}

static Value *plain_power(Builder *b, Value *x, double y) {
    if (fabs(y) == 0.5) return y > 0 ? Sqrt(b, x) : safe_quotient(b, &op_Rsqrt, NULL, x);
    Value *power = whole_power(b, x, (int64_t)fabs(y));
    return y > 0 ? power : safe_quotient(b, &op_Reciprocal, NULL, power);
}

/* A base of 0 is first taken for 1. A negative one gives a sign for an odd exponent, and NaN for a fraction. */
static Value *any_power(Builder *b, Value *x, Value *y) {
    DType dtype = dtype_of(x);
    Value *size = Abs(b, x), *zero = is_zero_or_less(b, size), *negative = Greater(b, Neg(b, x), 0);
    Value *power = Pow(b, above_zero(b, Add(b, size, one_if(b, zero, x))), y);
    power = Mul(b, power, one_if(b, Not(b, And(b, zero, Greater(b, y, 0))), x));
    power = Add(b, power, only_where(b, And(b, zero, Greater(b, Neg(b, y), 0)), dtype, INFINITY));
    Value *odd = Sub(b, y, Mul(b, Floor(b, Mul(b, y, 0.5)), 2));
    power = Mul(b, power, Sub(b, 1, Mul(b, Mul(b, odd, 2), one_if(b, negative, x))));
    return Add(b, power, only_where(b, And(b, negative, Greater(b, y, Floor(b, y))), dtype, NAN));
}

/* The kernel goes by a logarithm, so the whole part of the exponent is multiplied out, from its highest bit down. */
static Value *exact_power(Builder *b, Value *x, Value *y) {
    enum { BITS = 7 };
    Value *whole = Clip(b, Trunc(b, y), 1 - (1 << BITS), (1 << BITS) - 1), *left = Abs(b, whole), *product = NULL;
    for (int bit = BITS - 1; bit >= 0; bit--) {
        Value *set = one_if(b, Greater(b, left, (1 << bit) - 0.5), x), *factor = Add(b, Mul(b, x, set), Sub(b, 1, set));
        product = product ? Mul(b, Mul(b, product, product), factor) : factor;
        left = Sub(b, left, Mul(b, set, 1 << bit));
    }
    Value *limited = Clip(b, product, -FLT_MAX, FLT_MAX), *inverts = one_if(b, Greater(b, Neg(b, whole), 0), x);
    Value *above = Add(b, Mul(b, limited, Sub(b, 1, inverts)), inverts);
    Value *below = Add(b, Mul(b, limited, inverts), Sub(b, 1, inverts));
    return Mul(b, rounded_quotient(b, above, below), any_power(b, x, Sub(b, y, whole)));
}

/* An integer result drops the fraction that a negative exponent leaves, but not the error of one over 1. */
static Value *power(Builder *b, Node *n) {
    Value *x = at_least_f32(b, as_real(b, n->in[0]));
    double exponent;
    if (known_float(b->arena, n->in[1], &exponent) && rank_of(n->in[1]) <= rank_of(x) && is_plain_exponent(exponent)) {
        Value *y = plain_power(b, x, exponent);
        return as_result(b, n, is_float(dtype_of(n->out[0])) ? y : Add(b, y, Mul(b, Sign(b, y), 0.25)));
    }
    if (needs_exact_power(n)) return as_result(b, n, exact_power(b, as_index(b, x), as_index(b, n->in[1])));
    return as_result(b, n, any_power(b, x, cast_to(b, n->in[1], dtype_of(x))));
}

const Rule power_rules[] = {
    {.id = "ncnn-logarithm", .op = &op_Log, .apply = logarithm},
    {.id = "ncnn-logarithm", .op = &op_LogSoftmax, .apply = log_softmax},
    {.id = "ncnn-logarithm", .op = &op_ReduceLogSumExp, .apply = log_sum_exp},
    {.id = "ncnn-power", .op = &op_Pow, .apply = power},
    {0},
};

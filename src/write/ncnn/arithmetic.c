/* Exact quotients from ncnn's approximate division, and logarithms and powers of numbers that are not positive. */
#include "ops/family.h"
#include "passes/looks.h"
#include "write/ncnn/rules.h"

#include <float.h>
#include <math.h>

enum { LARGEST_UNROLLED_POWER = 64 };

static Value *as_real(Builder *b, Value *x) { return is_float(dtype_of(x)) ? x : as_index(b, x); }
static Value *one_if(Builder *b, Value *condition, const Value *like) { return cast_to(b, condition, dtype_of(like)); }

/* ARM's Round is wrong from 2^22 on. */
static Value *nearest_whole(Builder *b, Value *x) { return Floor(b, Add(b, x, 0.5)); }

/* Within this, no product below overflows. */
static Value *moderate(Builder *b, Value *x) { return Clip(b, x, -0x1p50, 0x1p50); }

/* Two halves of 12 bits each, whose products are exact. A constant is split in float32, before it is marked. */
static void split(Builder *b, Value *x, Value *halves[2]) {
    Value *spread = Mul(b, x, 0x1p12 + 1), *high = Sub(b, spread, Sub(b, spread, x));
    halves[0] = as_index(b, high);
    halves[1] = as_index(b, Sub(b, x, high));
}

static Value *marked_unless_constant(Builder *b, Value *x) {
    return is_constant(x) ? cast_to(b, x, F32) : as_index(b, x);
}

/* `x - q * y`, without rounding the product: Dekker's. The factors are moderate. */
static Value *exact_rest(Builder *b, Value *x, Value *q, Value *y) {
    Value *left[2], *right[2];
    split(b, q, left);
    split(b, y, right);
    for (int i = 0; i < 4; i++) x = Sub(b, x, Mul(b, left[i / 2], right[i % 2]));
    return x;
}

/* A product of whole numbers is exact as it is. */
static Value *rest_of(Builder *b, Value *x, Value *q, Value *y, bool are_whole) {
    if (are_whole) return Sub(b, x, Mul(b, q, y));
    return cast_to(
        b, exact_rest(b, as_index(b, x), moderate(b, as_index(b, q)), moderate(b, marked_unless_constant(b, y))),
        dtype_of(x));
}

/* The nearest whole quotient is one too many where it leaves a remainder of the wrong sign. */
static Value *floor_quotient(Builder *b, Value *x, Value *y, bool are_whole) {
    Value *nearest = nearest_whole(b, Div(b, x, y)), *rest = rest_of(b, x, nearest, y, are_whole);
    if (!is_positive(b->arena, y)) rest = Mul(b, rest, Sign(b, y));
    return Sub(b, nearest, one_if(b, Greater(b, Neg(b, rest), 0), x));
}

static Value *truncated_quotient(Builder *b, Value *x, Value *y, bool are_whole) {
    if (interval_of(b->arena, x).min >= 0 && is_positive(b->arena, y)) return floor_quotient(b, x, y, are_whole);
    return Mul(b, floor_quotient(b, Abs(b, x), Abs(b, y), are_whole), Mul(b, Sign(b, x), Sign(b, y)));
}

/* An infinite divisor has acted as a large one, and is what a floored remainder of the other sign comes to. */
static Value *with_special_rests(Builder *b, Value *rest, Value *x, Value *y, Value *quotient) {
    if (!stays_finite(b->arena, y, false)) {
        Value *wraps = And(b, Greater(b, Abs(b, y), FLT_MAX), Greater(b, Abs(b, quotient), 0));
        rest = Add(b, rest, Mul(b, only_where(b, wraps, dtype_of(x), INFINITY), Sign(b, y)));
    }
    if (is_positive(b->arena, y) && stays_finite(b->arena, x, false)) return rest;
    Value *defined = And(b, Greater(b, Abs(b, y), 0), Not(b, Greater(b, Abs(b, x), FLT_MAX)));
    return Add(b, rest, only_where(b, Not(b, defined), dtype_of(x), NAN));
}

static Value *divide(Builder *b, Node *n) {
    Value *x = at_least_f32(b, as_real(b, n->in[0])), *y = at_least_f32(b, as_real(b, n->in[1]));
    double divisor = 0.5;
    known_float(b->arena, y, &divisor);
    bool truncates = n->op == &op_Div || attr_int(n, "fmod"),
         are_whole = !is_float(dtype_of(n->in[0])) || (divisor && fmod(divisor, 1) == 0);
    Value *limited = are_whole ? y : Clip(b, y, -0x1p100, 0x1p100);
    Value *quotient = (truncates ? truncated_quotient : floor_quotient)(b, x, limited, are_whole);
    if (n->op != &op_Mod) return as_result(b, n, quotient);
    Value *rest = rest_of(b, x, quotient, limited, are_whole);
    return as_result(b, n, are_whole ? rest : with_special_rests(b, rest, x, y, quotient));
}

static bool is_power_of_two(Builder *b, const Value *v) {
    double x;
    int exponent;
    return known_float(b->arena, v, &x) && fabs(frexp(x, &exponent)) == 0.5;
}

/* The kernel's quotient may be off in its last digits. What it leaves of `x` is found exactly, and
 * corrects it. A remainder that is not small comes from a 0 or an extreme, and is left out. */
static Value *rounded_quotient(Builder *b, Value *x, Value *y) {
    Value *guess = Div(b, as_index(b, x), as_index(b, y));
    Value *divisor = moderate(b, marked_unless_constant(b, y)), *dividend = moderate(b, as_index(b, x));
    Value *rest = exact_rest(b, dividend, moderate(b, guess), divisor), *limit = Mul(b, Abs(b, dividend), 0x1p-18);
    Value *is_small = Greater(b, limit, Abs(b, rest)), *small = one_if(b, is_small, rest);
    divisor = as_index(b, divisor);
    if (!is_positive(b->arena, y)) divisor = Add(b, Mul(b, divisor, small), one_if(b, Not(b, is_small), rest));
    return Add(b, guess, Div(b, Mul(b, rest, small), divisor));
}

/* A quotient of marked numbers is one of these rules' own, which allow for its error. */
static Value *exact_quotient(Builder *b, Node *n) {
    Value *y = n->in[n->in_count - 1];
    if (!(n->out[0]->looks & LOOK_EDGE) || (job_of(b)->legal && dtype_of(y) == F64)) return NULL;
    if (n->op == &op_Div && is_power_of_two(b, y)) return Mul(b, n->in[0], Reciprocal(b, y));
    return as_result(b, n, rounded_quotient(b, n->op == &op_Div ? n->in[0] : scalar_float(b, F32, 1), y));
}

/* A sum with a constant, or with a flag, is how a divisor is kept from 0. */
static bool avoids_zero(Builder *b, const Value *v) {
    while (v->producer && (is_alias(v->producer) || AMONG(v->producer->op, &op_Sqrt, &op_Expand)))
        v = v->producer->in[0];
    const Node *sum = producer(v, &op_Add), *flag = sum ? producer(sum->in[1], &op_Cast) : NULL;
    if (sum && (is_constant(sum->in[0]) || is_constant(sum->in[1]) || (flag && producer(flag->in[0], &op_Not))))
        return true;
    Interval range = interval_of(b->arena, v);
    return range.min > 0 || range.max < 0 || is_only_sizes(v) ||
           (is_constant(v) && tensor_count(v->tensor) > MAX_ELEMENTS);
}

/* The kernels give NaN where the divisor is 0 or infinite. `x` is null for an op that has only a divisor. */
static Value *safe_quotient(Builder *b, const Op *op, Value *x, Value *y) {
    Value *divisor = y, *zero = avoids_zero(b, y) ? NULL : Not(b, Greater(b, Abs(b, y), 0));
    if (zero && !stays_finite(b->arena, y, true)) divisor = Max(b, Min(b, y, FLT_MAX), -FLT_MAX);
    if (zero) divisor = Add(b, divisor, one_if(b, zero, y));
    Value *quotient = x ? APPLY(b, op, x, divisor) : APPLY(b, op, divisor);
    return zero ? Mul(b, quotient, Add(b, only_where(b, zero, dtype_of(y), INFINITY), 1)) : quotient;
}

static Value *guard_division(Builder *b, Node *n) {
    Value *y = n->in[n->in_count - 1];
    if (!is_float(dtype_of(y)) || avoids_zero(b, y)) return NULL;
    return safe_quotient(b, n->op, n->op == &op_Div ? n->in[0] : NULL, y);
}

static Value *sign(Builder *b, Node *n) {
    Value *x = as_real(b, n->in[0]);
    return as_result(b, n, Sub(b, one_if(b, Greater(b, x, 0), x), one_if(b, Greater(b, Neg(b, x), 0), x)));
}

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

static Value *leaky(Builder *b, Node *n) { return Add(b, Relu(b, n->in[0]), Mul(b, Min(b, n->in[0], 0), n->in[1])); }

const Rule arithmetic_rules[] = {
    {"ncnn-divide", &op_Div, divide},
    {"ncnn-divide", &op_FloorDiv, divide},
    {"ncnn-divide", &op_Mod, divide},
    {"ncnn-sign", &op_Sign, sign},
    {"ncnn-logarithm", &op_Log, logarithm},
    {"ncnn-logarithm", &op_LogSoftmax, log_softmax},
    {"ncnn-logarithm", &op_ReduceLogSumExp, log_sum_exp},
    {"ncnn-power", &op_Pow, power},
    {"ncnn-leaky", &op_PRelu, leaky},
    {0},
};

const Rule quotient_rules[] = {
    {"ncnn-exact-quotient", &op_Div, exact_quotient, 0, RULE_REQUIRED},
    {"ncnn-exact-quotient", &op_Reciprocal, exact_quotient, 0, RULE_REQUIRED},
    {0},
};

void correct_new_quotients(Job *job) {
    find_looks(job->model);
    run_rules(job, RULE_TABLES(quotient_rules));
}

const Rule zero_divisor_rules[] = {
    {"ncnn-guard-division", &op_Div, guard_division, 0, RULE_REQUIRED},
    {"ncnn-guard-division", &op_Reciprocal, guard_division, 0, RULE_REQUIRED},
    {"ncnn-guard-division", &op_Rsqrt, guard_division, 0, RULE_REQUIRED},
    {0},
};

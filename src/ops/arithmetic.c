/* Sums, products, quotients, extremes and rounding. Integers wrap around. */
#include "ops/pointwise.h"

#include <tgmath.h>

static Dim add_sizes(const Dim *x) { return dim_add(x[0], x[1]); }
static Dim subtract_sizes(const Dim *x) { return dim_sub(x[0], x[1]); }
static Dim multiply_sizes(const Dim *x) { return dim_mul(x[0], x[1]); }
static Dim negate_size(const Dim *x) { return dim_times(x[0], -1); }
static Dim absolute_size(const Dim *x) { return dim_max(x[0], negate_size(x)); }

FLOAT_KERNELS(add, x + y)
FLOAT_KERNELS(subtract, x - y)
FLOAT_KERNELS(multiply, (x * y))
FLOAT_KERNELS(negate, -x)
FLOAT_KERNELS(absolute, fabs(x))
U64_KERNEL(add, x + y)
U64_KERNEL(subtract, x - y)
U64_KERNEL(multiply, (x * y))
U64_KERNEL(negate, 0 - x)
U64_KERNEL(absolute, x)
I64_KERNEL(absolute, x < 0 ? 0 - (uint64_t)x : (uint64_t)x)
F64_KERNEL(sign, x > 0 ? 1 : x < 0 ? -1 : x)

static bool is_unsigned(const Value *x) { return dtype_kind(dtype_of(x)) == KIND_UNSIGNED; }

static Value *decompose_neg(Builder *b, Node *n) {
    return is_float(dtype_of(n->in[0])) ? Mul(b, n->in[0], -1) : Sub(b, 0, n->in[0]);
}

static Value *decompose_abs(Builder *b, Node *n) {
    return is_unsigned(n->in[0]) ? n->in[0] : Max(b, n->in[0], Sub(b, 0, n->in[0]));
}

static Value *decompose_sign(Builder *b, Node *n) {
    Value *x = n->in[0];
    return Where(b, Greater(b, x, 0), 1, is_unsigned(x) ? x : Where(b, Less(b, x, 0), -1, x));
}

DEFINE_OP(Add, BINARY("number|bool"), POINTWISE(OP_COMMUTES, ON_FLOATS(add), .u64 = add_u64, .symbolic = add_sizes));
DEFINE_OP(Sub, BINARY("number"), POINTWISE(0, ON_FLOATS(subtract), .u64 = subtract_u64, .symbolic = subtract_sizes));
DEFINE_OP(Mul, BINARY("number|bool"),
          POINTWISE(OP_COMMUTES, ON_FLOATS(multiply), .u64 = multiply_u64, .symbolic = multiply_sizes));
DEFINE_OP(Neg, UNARY("number"), POINTWISE(0, ON_FLOATS(negate), .u64 = negate_u64, .symbolic = negate_size),
          .decompose = decompose_neg);
DEFINE_OP(Abs, UNARY("number"), POINTWISE(0, ON_ALL(absolute), .symbolic = absolute_size), .decompose = decompose_abs);
DEFINE_OP(Sign, UNARY("number"), POINTWISE(0, .f64 = sign_f64), .decompose = decompose_sign);

/* Quotients and remainders. The evaluator refuses an integer divisor of 0; the kernels meet one only as filling. */

static int64_t truncated_quotient(int64_t x, int64_t y) { return !y ? 0 : y == -1 ? floor_div(x, y) : x / y; }
static int64_t truncated_remainder(int64_t x, int64_t y) { return !y || y == -1 ? 0 : x % y; }

static int64_t floored_remainder(int64_t x, int64_t y) {
    int64_t rest = truncated_remainder(x, y);
    return rest && (rest < 0) != (y < 0) ? rest + y : rest;
}

static double floored_real_remainder(double x, double y) {
    double rest = fmod(x, y);
    return rest == 0 ? copysign(0.0, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}

/* Taking the remainder off first keeps a quotient just below an integer from rounding up to it. */
static double floored_real_quotient(double x, double y) {
    double rest = fmod(x, y), quotient = nearbyint((x - rest) / y) - (rest != 0 && (rest < 0) != (y < 0));
    return y == 0 ? x / y : quotient == 0 ? copysign(0.0, x / y) : quotient;
}

FLOAT_KERNELS(divide, x / y)
I64_KERNEL(divide, truncated_quotient(x, y))
U64_KERNEL(divide, y ? x / y : 0)
F64_KERNEL(floor_divide, floored_real_quotient(x, y))
I64_KERNEL(floor_divide, y ? floor_div(x, y) : 0)
F64_KERNEL(modulo, floored_real_remainder(x, y))
I64_KERNEL(modulo, floored_remainder(x, y))
U64_KERNEL(modulo, y ? x % y : 0)
F64_KERNEL(fmod, fmod(x, y))
I64_KERNEL(fmod, truncated_remainder(x, y))

static Dim floor_divide_sizes(const Dim *x) { return dim_floor_div(x[0], x[1]); }
static Dim modulo_sizes(const Dim *x) { return dim_mod(x[0], x[1]); }

static Dim divide_sizes(const Dim *x) {
    Dim zero = dim_of(0), floored = floor_divide_sizes(x);
    if (dim_equal(dim_mul(floored, x[1]), x[0])) return floored;
    if (!dim_at_most(zero, x[1])) return dim_unknown();
    return dim_at_most(zero, x[0]) ? floored : dim_at_most(x[0], zero) ? dim_ceil_div(x[0], x[1]) : dim_unknown();
}

static Dim fmod_sizes(const Dim *x) { return dim_sub(x[0], dim_mul(x[1], divide_sizes(x))); }

static void mod_shape(Infer *s) {
    int64_t truncates = attr_int(s->node, "fmod");
    if (!REQUIRE(s, truncates == 0 || truncates == 1, "fmod must be 0 or 1")) return;
    broadcast_shape(s);
    pointwise_elements(s, truncates ? fmod_sizes : modulo_sizes);
}

static void quotient_eval(Eval *e) {
    static const Pointwise FMOD = {.f64 = fmod_f64, .i64 = fmod_i64, .u64 = modulo_u64};
    if (is_integer(e->in[1]->dtype) && tensor_count(&e->out[0])) {
        const int64_t *divisors = in_ints(e, 1);
        for (int64_t i = tensor_count(e->in[1]) - 1; i >= 0; i--)
            if (!divisors[i]) eval_fail(e, "an integer is divided by zero");
    }
    e->out[0] = pointwise_apply(e, attr_if_any(e->node, "fmod")->i ? &FMOD : e->node->op->data, e->in, 2, e->keep);
}

static bool is_never_negative(Builder *b, const Value *x) {
    DimList known;
    bool never = known_dims(b->arena, x, &known);
    for (int64_t i = 0; never && i < known.count; i++) never = dim_at_most(dim_of(0), known.at[i]);
    return never || is_unsigned(x);
}

/* Where rounding the quotient toward zero, which left `rest`, did not round it down. */
static Value *rounded_up(Builder *b, Value *rest, Value *y) {
    if (is_never_negative(b, y)) return Less(b, rest, 0);
    return Less(b, Mul(b, rest, Sign(b, y)), 0);
}

static Value *decompose_floor_div(Builder *b, Node *n) {
    Value *x = at_least_f32(b, n->in[0]), *y = at_least_f32(b, n->in[1]), *quotient = Div(b, x, y);
    if (is_never_negative(b, x) && is_never_negative(b, y)) return quotient;
    Value *rest = is_float(dtype_of(x)) ? truncated_rest(b, x, y) : Sub(b, x, Mul(b, quotient, y));
    Value *excess = cast_to(b, rounded_up(b, rest, y), dtype_of(x));
    if (!is_float(dtype_of(x))) return Sub(b, quotient, excess);
    Value *floored = Sub(b, OP(b, Round, Div(b, Sub(b, x, rest), y)), excess);
    return as_result(b, n, Where(b, Equal(b, y, 0), quotient, floored));
}

static Value *decompose_mod(Builder *b, Node *n) {
    Value *x = at_least_f32(b, n->in[0]), *y = at_least_f32(b, n->in[1]);
    bool truncates = attr_int(n, "fmod");
    if (truncates && is_float(dtype_of(x))) {
        Value *whole = Trunc(b, Div(b, x, y)); /* It is 0 for an infinite divisor, and their product is not. */
        return as_result(b, n, Where(b, Equal(b, whole, 0), x, Sub(b, x, Mul(b, whole, y))));
    }
    Value *rest = truncated_rest(b, x, y);
    if (truncates || (is_never_negative(b, x) && is_never_negative(b, y))) return rest;
    return as_result(b, n, Where(b, rounded_up(b, rest, y), Add(b, rest, y), rest));
}

DEFINE_OP(Div, BINARY("number"), .shape = pointwise_shape, .eval = quotient_eval,
          WITH_KERNELS(0, ON_ALL(divide), .symbolic = divide_sizes));
DEFINE_OP(FloorDiv, BINARY("number"), .shape = pointwise_shape, .eval = quotient_eval, .decompose = decompose_floor_div,
          WITH_KERNELS(OP_EXTENSION, .f64 = floor_divide_f64, .i64 = floor_divide_i64, .u64 = divide_u64,
                       .symbolic = floor_divide_sizes));
DEFINE_OP(Mod, "(a: T, b: T) {fmod: int = 0} -> T; T: number", .shape = mod_shape, .eval = quotient_eval,
          .decompose = decompose_mod, WITH_KERNELS(0, .f64 = modulo_f64, ON_INTEGERS(modulo)));

/* Powers. */

static uint64_t wrapped_power(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}

FLOAT_KERNELS(power, y == 2 ? x * x : pow((double)x, (double)y))
I64_KERNEL(power, y < 0 && x != 1 && x != -1 ? 0 : wrapped_power((uint64_t)x, (uint64_t)y))
U64_KERNEL(power, wrapped_power(x, y))
FLOAT_KERNELS(reciprocal, 1 / x)

static Dim power_of_size(const Dim *x) {
    enum { HIGHEST = 8 };
    if (!dim_is_static(x[1]) || x[1].value < 0 || x[1].value > HIGHEST) return dim_unknown();
    Dim result = dim_of(1);
    for (int64_t i = 0; i < x[1].value; i++) result = dim_mul(result, x[0]);
    return result;
}

/* A small natural exponent becomes products. Otherwise, mixed dtypes become one. */
static Value *decompose_pow(Builder *b, Node *n) {
    enum { HIGHEST = 64 };
    Value *x = n->in[0], *y = n->in[1], *result = NULL;
    double exponent;
    if (known_float(b->arena, y, &exponent) && exponent >= 1 && exponent <= HIGHEST && exponent == floor(exponent)) {
        for (int left = (int)exponent; left; left >>= 1) {
            if (left & 1) result = result ? Mul(b, result, x) : x;
            x = Mul(b, x, x);
        }
        return rank_of(y) ? Expand(b, result, shape_value(b, y)) : result;
    }
    if (dtype_of(x) == dtype_of(y)) return NULL;
    DType common = is_float(dtype_of(x)) || !is_float(dtype_of(y)) ? dtype_of(x) : dtype_of(y);
    return as_result(b, n, Pow(b, cast_to(b, x, common), cast_to(b, y, common)));
}

static Value *decompose_reciprocal(Builder *b, Node *n) { return Div(b, 1, n->in[0]); }

DEFINE_OP(Pow, "(x: T, y: T1) -> T; T: number, T1: number", POINTWISE(0, ON_ALL(power), .symbolic = power_of_size),
          .decompose = decompose_pow);
DEFINE_OP(Reciprocal, UNARY("float"), POINTWISE(0, ON_FLOATS(reciprocal)), .decompose = decompose_reciprocal);

/* Ops on any number of inputs. An extreme is NaN where any input is. */

FLOAT_KERNELS(larger, (x > y) | isnan(x) ? x : y)
FLOAT_KERNELS(smaller, (x < y) | isnan(x) ? x : y)
INTEGER_KERNELS(larger, x > y ? x : y)
INTEGER_KERNELS(smaller, x < y ? x : y)

static Dim larger_size(const Dim *x) { return dim_max(x[0], x[1]); }
static Dim smaller_size(const Dim *x) { return dim_min(x[0], x[1]); }

static void extreme_shape(Infer *s) {
    if (s->node->in_count == 2)
        pointwise_shape(s);
    else
        broadcast_shape(s);
}

static void extreme_eval(Eval *e) {
    Tensor best = *e->in[0];
    for (int last = e->node->in_count - 1, i = last > 0; i <= last; i++)
        best = pointwise_apply(e, e->node->op->data, (const Tensor *[]){&best, e->in[i]}, 2,
                               i == last ? e->keep : e->scratch);
    e->out[0] = best;
}

static Value *in_pairs(Builder *b, const Op *op, Values inputs) {
    Value *result = inputs.at[0];
    for (int i = 1; i < inputs.count; i++) result = APPLY(b, op, result, inputs.at[i]);
    return result;
}

static Value *decompose_extreme(Builder *b, Node *n) {
    if (n->in_count != 2) return in_pairs(b, n->op, inputs_of(n));
    Value *x = n->in[0], *y = n->in[1];
    bool largest = n->op == &op_Max;
    if (dtype_of(x) == BOOL) return largest ? Or(b, x, y) : And(b, x, y);
    return is_integer(dtype_of(x)) ? Where(b, largest ? Less(b, y, x) : Less(b, x, y), x, y) : NULL;
}

static Value *decompose_sum(Builder *b, Node *n) { return in_pairs(b, &op_Add, inputs_of(n)); }
static Value *decompose_mean(Builder *b, Node *n) { return Div(b, decompose_sum(b, n), n->in_count); }

DEFINE_OP(Max, "(inputs...: T) -> T; T: number|bool", .shape = extreme_shape, .eval = extreme_eval,
          .decompose = decompose_extreme, WITH_KERNELS(OP_COMMUTES, ON_ALL(larger), .symbolic = larger_size));
DEFINE_OP(Min, "(inputs...: T) -> T; T: number|bool", .shape = extreme_shape, .eval = extreme_eval,
          .decompose = decompose_extreme, WITH_KERNELS(OP_COMMUTES, ON_ALL(smaller), .symbolic = smaller_size));
DEFINE_OP(Sum, "(inputs...: T) -> T; T: number", .shape = broadcast_shape, .decompose = decompose_sum,
          .flags = OP_POINTWISE);
DEFINE_OP(Mean, "(inputs...: T) -> T; T: number", .shape = broadcast_shape, .decompose = decompose_mean,
          .flags = OP_POINTWISE);

/* Where Clip's limits cross, the upper one wins. */

ALL_KERNELS(clip, (x < y ? y : x) > z ? z : (x < y ? y : x))

static void clip_shape(Infer *s) {
    Tensor t;
    if (!need_scalar(s, 1) || !need_scalar(s, 2)) return;
    same_shape(s);
    if (!elements_tensor(s, s->in[0], &t)) return;
    Dim *elements = COPY(s->scratch, Dim, t.data, tensor_count(&t));
    for (int64_t i = 0; i < tensor_count(&t); i++) {
        if (s->in[1]) elements[i] = dim_max(elements[i], scalar_dim(s, 1));
        if (s->in[2]) elements[i] = dim_min(elements[i], scalar_dim(s, 2));
    }
    set_elements(s, 0, elements);
}

static Tensor clip_limit(Eval *e, int input, double infinity, int64_t extreme) {
    DType dtype = e->in[0]->dtype;
    if (e->in[input]) return tensor_reshape(e->scratch, e->in[input], (Ints){0});
    if (is_float(dtype)) return tensor_from_floats(e->scratch, F32, (Ints){0}, &infinity);
    return tensor_from_ints(e->scratch, dtype, (Ints){0}, &extreme);
}

static void clip_eval(Eval *e) {
    DType dtype = e->in[0]->dtype;
    Tensor low = clip_limit(e, 1, -INFINITY, dtype_min_int(dtype)),
           high = clip_limit(e, 2, INFINITY, dtype_max_int(dtype));
    e->out[0] = pointwise_apply(e, e->node->op->data, (const Tensor *[]){e->in[0], &low, &high}, 3, e->keep);
}

static bool is_bound(Builder *b, const Value *v, double none) {
    double number;
    return v && !(known_float(b->arena, v, &number) && number == none);
}

static Value *decompose_clip(Builder *b, Node *n) {
    Value *raised = is_bound(b, n->in[1], -INFINITY) ? Max(b, n->in[0], as_scalar(b, n->in[1])) : n->in[0];
    return is_bound(b, n->in[2], INFINITY) ? Min(b, raised, as_scalar(b, n->in[2])) : raised;
}

DEFINE_OP(Clip, "(x: T, min?: T, max?: T) -> T; T: number", .shape = clip_shape, .eval = clip_eval,
          .decompose = decompose_clip, WITH_KERNELS(0, ON_ALL(clip)));

/* Rounding leaves an integer as it is. */

F64_KERNEL(floor, floor(x))
F64_KERNEL(ceil, ceil(x))
F64_KERNEL(trunc, trunc(x))
F64_KERNEL(round, nearbyint(x))
U64_KERNEL(same, x)

static Dim same_size(const Dim *x) { return x[0]; }

static Value *ceil_formula(Builder *b, Value *x) { return Neg(b, Floor(b, Neg(b, x))); }

static Value *trunc_formula(Builder *b, Value *x) { return Where(b, Less(b, x, 0), Ceil(b, x), Floor(b, x)); }

static Value *round_formula(Builder *b, Value *x) {
    Value *down = Floor(b, x), *part = Sub(b, x, down), *up = Add(b, down, 1);
    Value *even = Mul(b, Floor(b, Mul(b, up, 0.5)), 2);
    return Where(b, Greater(b, part, 0.5), up, Where(b, Equal(b, part, 0.5), even, down));
}

static Value *decompose_rounding(Builder *b, Node *n) {
    return !is_float(dtype_of(n->in[0])) ? n->in[0] : n->op == &op_Floor ? NULL : decompose_formula(b, n);
}

#define ROUNDING(flags, ...)                                                                                           \
    UNARY("number"), POINTWISE(flags, .u64 = same_u64, .symbolic = same_size, __VA_ARGS__),                            \
        .decompose = decompose_rounding

DEFINE_OP(Floor, ROUNDING(0, .f64 = floor_f64));
DEFINE_OP(Ceil, ROUNDING(0, .f64 = ceil_f64, .formula = ceil_formula));
DEFINE_OP(Round, ROUNDING(0, .f64 = round_f64, .formula = round_formula));
DEFINE_OP(Trunc, ROUNDING(OP_EXTENSION, .f64 = trunc_f64, .formula = trunc_formula));

/* Arithmetic on each element. */
#include "aten/lower/idioms.h"

#include <float.h>

static Value *add(Builder *b, Call *c) {
    return APPLY(b, c->row->op, arg(c, "self"), scaled_by(b, c, arg(c, "other"), "alpha"));
}

static Value *rsub(Builder *b, Call *c) { return Sub(b, arg(c, "other"), scaled_by(b, c, arg(c, "self"), "alpha")); }
static Value *add_relu(Builder *b, Call *c) { return Relu(b, add(b, c)); }
static Value *square(Builder *b, Call *c) { return Mul(b, arg(c, "self"), arg(c, "self")); }

static Value *divide(Builder *b, Call *c) {
    const char *mode = arg_string(c, "rounding_mode");
    DType dtype = *mode || is_float(c->dtype) ? c->dtype : result_dtype(c, F32);
    Value *x = arg_as(c, "self", dtype), *y = arg_as(c, "other", dtype);
    if (same_text(mode, "floor")) return FloorDiv(b, x, y);
    return *mode && is_float(dtype) ? Trunc(b, Div(b, x, y)) : Div(b, x, y);
}

static Value *fmod_of(Builder *b, Call *c) { return truncated_rest(b, arg(c, "self"), arg(c, "other")); }

static Value *remainder_of(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *y = arg(c, "other");
    if (!is_float(c->dtype)) return OP(b, Mod, x, y);
    Value *rest = truncated_rest(b, x, y);
    return Where(b, Less(b, Mul(b, rest, Sign(b, y)), 0), Add(b, rest, y), rest);
}

static Value *power_in(Builder *b, Call *c, DType dtype) {
    Value *x = arg_as(c, "self", dtype);
    double exponent;
    if (arg_is_known(c, "exponent", &exponent)) {
        if (exponent == 1) return x;
        if (!is_float(dtype) && exponent >= 0) return whole_power(b, x, arg_int(c, "exponent"));
        if (is_float(dtype) && fabs(exponent) == 0.5) return exponent > 0 ? Sqrt(b, x) : Rsqrt(b, x);
        if (is_float(dtype) && exponent == -1) return Reciprocal(b, x);
    }
    return Pow(b, x, arg_as(c, "exponent", dtype));
}

static Value *power(Builder *b, Call *c) { return power_in(b, c, c->dtype); }
static Value *float_power(Builder *b, Call *c) { return power_in(b, c, F64); }
static Value *exp2_of(Builder *b, Call *c) { return Pow(b, scalar_int(b, c->dtype, 2), arg(c, "self")); }
static Value *times_power_of_two(Builder *b, Value *x, Value *n) {
    return Mul(b, x, Pow(b, scalar_int(b, dtype_of(x), 2), n));
}
static Value *ldexp_of(Builder *b, Call *c) { return times_power_of_two(b, arg(c, "self"), arg(c, "other")); }

static double row_number(const Call *c) { return *(const double *)c->row->data; }
static Value *times_constant(Builder *b, Call *c) { return Mul(b, arg(c, "self"), row_number(c)); }

static Value *rounding(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return is_float(c->dtype) ? APPLY(b, c->row->op, x) : x;
}

static Value *round_to_decimals(Builder *b, Call *c) {
    int64_t decimals = arg_int(c, "decimals");
    double scale = pow(10, fabs((double)decimals));
    Value *x = arg(c, "self");
    if (!is_float(c->dtype)) return decimals ? refuse(b, "integers are rounded only to 0 decimals") : x;
    return decimals < 0 ? Mul(b, OP(b, Round, Div(b, x, scale)), scale) : Div(b, OP(b, Round, Mul(b, x, scale)), scale);
}

static Value *frac(Builder *b, Call *c) { return Sub(b, arg(c, "self"), Trunc(b, arg(c, "self"))); }

static Value *sign(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return is_float(c->dtype) ? Where(b, IsNaN(b, x), 0, Sign(b, x)) : Sign(b, x);
}

static Value *angle(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return Where(b, IsNaN(b, x), x, Mul(b, cast_to(b, Less(b, x, 0), c->dtype), M_PI));
}

static Value *copy_sign(Builder *b, Call *c) {
    Value *sign = Where(b, ATEN(b, "signbit", arg(c, "other")), scalar_int(b, c->dtype, -1), 1);
    return Mul(b, Abs(b, arg(c, "self")), sign);
}

static Value *skip_nan(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *y = arg(c, "other");
    if (!is_float(c->dtype)) return APPLY(b, c->row->op, x, y);
    return APPLY(b, c->row->op, Where(b, IsNaN(b, x), y, x), Where(b, IsNaN(b, y), x, y));
}

/* A Clip with one bound would make the other infinity finite. */
static Value *clamp(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *low = optional_arg(c, "min"), *high = optional_arg(c, "max");
    double from, to;
    if (arg_is_known(c, "min", &from) && arg_is_known(c, "max", &to) && from <= to) return Clip(b, x, low, high);
    if (low) x = Max(b, x, low);
    return high ? Min(b, x, high) : x;
}

static Value *add_product(Builder *b, Call *c) {
    return Add(b, arg(c, "self"), APPLY(b, c->row->op, scaled_by(b, c, arg(c, "tensor1"), "value"), arg(c, "tensor2")));
}

static Value *lerp(Builder *b, Call *c) {
    Value *start = arg(c, "self");
    return Add(b, start, Mul(b, arg(c, "weight"), Sub(b, arg(c, "end"), start)));
}

/* Scaled, since the squares may overflow. */
static Value *hypotenuse(Builder *b, Call *c) {
    Value *x = Abs(b, arg(c, "self")), *y = Abs(b, arg(c, "other")), *high = Max(b, x, y), *low = Min(b, x, y);
    Value *ratio = Where(b, Equal(b, low, high), 1, Div(b, low, high));
    return Mul(b, high, Sqrt(b, Add(b, Mul(b, ratio, ratio), 1)));
}

/* Equal infinities have no difference. */
static Value *log_add_exp(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *y = arg(c, "other");
    Value *gap = Where(b, Equal(b, x, y), 0, Neg(b, Abs(b, Sub(b, x, y))));
    if (!c->row->variant) return Add(b, Max(b, x, y), OP(b, Log1p, Exp(b, gap)));
    return Add(b, Max(b, x, y), Div(b, OP(b, Log1p, Exp(b, Mul(b, gap, M_LN2))), M_LN2));
}

static Value *xlogy(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *y = arg(c, "other");
    return Where(b, And(b, Equal(b, x, 0), Not(b, IsNaN(b, y))), 0, Mul(b, x, Log(b, y)));
}

static Value *logit(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    double eps = has_arg(c, "eps") ? arg_float(c, "eps") : -1;
    if (eps >= 0) x = Where(b, Less(b, x, eps), eps, Min(b, x, 1 - eps));
    return Log(b, Div(b, x, Sub(b, 1, x)));
}

static Value *sinc(Builder *b, Call *c) {
    Value *x = Mul(b, arg(c, "self"), M_PI);
    return Where(b, Equal(b, x, 0), 1, Div(b, Sin(b, x), x));
}

static Value *heaviside(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return Where(b, Equal(b, x, 0), arg(c, "values"), cast_to(b, Greater(b, x, 0), c->dtype));
}

static Value *nan_to_num(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    double nan = arg_float(c, "nan"), high = arg_float(c, "posinf"), low = arg_float(c, "neginf");
    if (!is_float(c->dtype)) return x;
    Value *y = Where(b, Equal(b, x, INFINITY), has_arg(c, "posinf") ? high : dtype_max(c->dtype), x);
    y = Where(b, Equal(b, x, -INFINITY), has_arg(c, "neginf") ? low : dtype_min(c->dtype), y);
    return Where(b, IsNaN(b, x), nan, y);
}

/* In two steps, since 2 to the whole exponent may be out of range. */
static Value *without_exponent(Builder *b, Value *x, Value *exponent) {
    Value *half = Floor(b, Mul(b, exponent, 0.5));
    return times_power_of_two(b, times_power_of_two(b, x, Neg(b, half)), Sub(b, half, exponent));
}

/* As a float. The logarithm may be off by one, which the mantissa shows. */
static Value *exponent_of(Builder *b, Value *x) {
    Value *regular = And(b, is_finite(b, x), cast_to(b, x, BOOL)), *size = Where(b, regular, Abs(b, x), 0.5);
    Value *guess = Add(b, Floor(b, Div(b, Log(b, size), M_LN2)), 1), *mantissa = without_exponent(b, size, guess);
    return Where(b, Less(b, mantissa, 0.5), Sub(b, guess, 1), Where(b, Less(b, mantissa, 1), guess, Add(b, guess, 1)));
}

static Value *frexp_of(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *exponent = exponent_of(b, x);
    return results(c, VALUES(without_exponent(b, x, exponent), cast_to(b, exponent, I32)));
}

static Value *next_after(Builder *b, Call *c) {
    if (c->dtype != F32 && c->dtype != F64) return refuse(b, "it is supported only on f32 and f64");
    int digits = c->dtype == F32 ? FLT_MANT_DIG : DBL_MANT_DIG, least = c->dtype == F32 ? FLT_MIN_EXP : DBL_MIN_EXP;
    Value *x = arg(c, "self"), *goal = arg(c, "other"), *direction = Sign(b, Sub(b, goal, x));
    Value *exponent = Where(b, Equal(b, x, 0), least, exponent_of(b, x));
    /* Below a power of two the numbers lie twice as close. */
    Value *closer = Equal(b, Mul(b, without_exponent(b, x, exponent), direction), -0.5);
    exponent = Max(b, Sub(b, exponent, cast_to(b, closer, c->dtype)), least);
    Value *next = Add(b, x, times_power_of_two(b, direction, Sub(b, exponent, digits)));
    next = Where(b, OP(b, IsInf, x), Mul(b, direction, -dtype_max(c->dtype)), next);
    return Where(b, Equal(b, x, goal), goal, next);
}

static void euclid_step(Builder *b, Value *k, Value **pair, const void *data) {
    (void)k;
    (void)data;
    Value *done = Equal(b, pair[1], 0), *rest = OP(b, Mod, pair[0], Max(b, pair[1], 1));
    pair[0] = Where(b, done, pair[0], pair[1]);
    pair[1] = rest;
}

/* Euclid's algorithm takes fewer than 1.5 steps for each bit. */
static Value *gcd(Builder *b, Call *c) {
    Value *x = Abs(b, arg(c, "self")), *y = Abs(b, arg(c, "other"));
    Value *pair[] = {expand_like(b, x, y), expand_like(b, y, x)};
    repeat_step(b, scalar_int(b, I64, dtype_bits(c->dtype) * 3 / 2 + 2), pair, 2, euclid_step, NULL);
    return pair[0];
}

static Value *lcm(Builder *b, Call *c) {
    return Abs(b, Mul(b, Div(b, arg(c, "self"), Max(b, gcd(b, c), 1)), arg(c, "other")));
}

#define NUMBER(x)                                                                                                      \
    .data = &(const double) { x }

const Lowering elementwise_lowerings[] = {
    {.calls = "add", .lower = add, .flags = BOOL_AS_INT, .op = &op_Add},
    {.calls = "sub subtract", .lower = add, .flags = PROMOTES, .op = &op_Sub},
    {.calls = "rsub", .lower = rsub, .flags = PROMOTES},
    {.calls = "_add_relu", .lower = add_relu, .flags = PROMOTES, .op = &op_Add},
    {.calls = "mul multiply", .flags = BOOL_AS_INT, .op = &op_Mul},
    {.calls = "div divide true_divide", .lower = divide, .flags = PROMOTES},
    {.calls = "floor_divide", .flags = PROMOTES, .op = &op_FloorDiv},
    {.calls = "fmod", .lower = fmod_of, .flags = PROMOTES},
    {.calls = "remainder", .lower = remainder_of, .flags = PROMOTES},
    {.calls = "pow", .lower = power, .flags = BOOL_AS_INT},
    {.calls = "float_power", .lower = float_power},
    {.calls = "square", .lower = square, .flags = PROMOTES},
    {.calls = "neg negative _neg_view _neg_view_copy", .flags = BY_PARTS, .op = &op_Neg},
    {.calls = "abs absolute", .op = &op_Abs},
    {.calls = "sign sgn", .lower = sign, .flags = BOOL_AS_INT},
    {.calls = "angle", .lower = angle, .flags = TO_FLOAT},
    {.calls = "copysign", .lower = copy_sign, .flags = TO_FLOAT},
    {.calls = "maximum max.other", .flags = BOOL_AS_INT, .op = &op_Max},
    {.calls = "minimum min.other", .flags = BOOL_AS_INT, .op = &op_Min},
    {.calls = "fmax", .lower = skip_nan, .flags = BOOL_AS_INT, .op = &op_Max},
    {.calls = "fmin", .lower = skip_nan, .flags = BOOL_AS_INT, .op = &op_Min},
    {.calls = "clamp clip clamp_min clamp_max", .lower = clamp, .flags = BOOL_AS_INT | NEVER_WIDENS},
    {.calls = "addcmul", .lower = add_product, .flags = IN_F32, .op = &op_Mul},
    {.calls = "addcdiv", .lower = add_product, .flags = TO_FLOAT | IN_F32, .op = &op_Div},
    {.calls = "lerp", .lower = lerp, .flags = IN_F32},
    {.calls = "heaviside", .lower = heaviside, .flags = BOOL_AS_INT},
    {.calls = "nan_to_num", .lower = nan_to_num, .flags = BY_PARTS},
    {.calls = "gcd", .lower = gcd, .flags = PROMOTES},
    {.calls = "lcm", .lower = lcm, .flags = PROMOTES},

    {.calls = "ceil", .lower = rounding, .op = &op_Ceil},
    {.calls = "floor", .lower = rounding, .op = &op_Floor},
    {.calls = "round", .lower = rounding, .op = &op_Round},
    {.calls = "trunc fix", .lower = rounding, .op = &op_Trunc},
    {.calls = "round.decimals", .lower = round_to_decimals, .flags = IN_F32},
    {.calls = "frac", .lower = frac},
    {.calls = "frexp", .lower = frexp_of, .flags = IN_F32},
    {.calls = "ldexp", .lower = ldexp_of, .flags = TO_FLOAT | IN_F32},
    {.calls = "nextafter", .lower = next_after, .flags = PROMOTES},

    {.calls = "reciprocal", .flags = TO_FLOAT, .op = &op_Reciprocal},
    {.calls = "sqrt", .flags = TO_FLOAT, .op = &op_Sqrt},
    {.calls = "rsqrt", .flags = TO_FLOAT, .op = &op_Rsqrt},
    {.calls = "hypot", .lower = hypotenuse, .flags = TO_FLOAT | IN_F32},
    {.calls = "exp", .flags = TO_FLOAT, .op = &op_Exp},
    {.calls = "exp2", .lower = exp2_of, .flags = TO_FLOAT},
    {.calls = "expm1", .flags = TO_FLOAT, .op = &op_Expm1},
    {.calls = "log", .flags = TO_FLOAT, .op = &op_Log},
    {.calls = "log1p", .flags = TO_FLOAT, .op = &op_Log1p},
    {.calls = "log2", .flags = TO_FLOAT, .op = &op_Log2},
    {.calls = "log10", .flags = TO_FLOAT, .op = &op_Log10},
    {.calls = "logaddexp", .lower = log_add_exp, .flags = TO_FLOAT | IN_F32},
    {.calls = "logaddexp2", .lower = log_add_exp, .flags = TO_FLOAT | IN_F32, .variant = 2},
    {.calls = "xlogy", .lower = xlogy, .flags = TO_FLOAT | IN_F32},
    {.calls = "logit", .lower = logit, .flags = TO_FLOAT | IN_F32},
    {.calls = "erf", .flags = TO_FLOAT, .op = &op_Erf},
    {.calls = "sin", .flags = TO_FLOAT, .op = &op_Sin},
    {.calls = "cos", .flags = TO_FLOAT, .op = &op_Cos},
    {.calls = "tan", .flags = TO_FLOAT, .op = &op_Tan},
    {.calls = "sinh", .flags = TO_FLOAT, .op = &op_Sinh},
    {.calls = "cosh", .flags = TO_FLOAT, .op = &op_Cosh},
    {.calls = "asin arcsin", .flags = TO_FLOAT, .op = &op_Asin},
    {.calls = "acos arccos", .flags = TO_FLOAT, .op = &op_Acos},
    {.calls = "atan arctan", .flags = TO_FLOAT, .op = &op_Atan},
    {.calls = "atan2 arctan2", .flags = TO_FLOAT, .op = &op_Atan2},
    {.calls = "asinh arcsinh", .flags = TO_FLOAT, .op = &op_Asinh},
    {.calls = "acosh arccosh", .flags = TO_FLOAT, .op = &op_Acosh},
    {.calls = "atanh arctanh", .flags = TO_FLOAT, .op = &op_Atanh},
    {.calls = "sinc", .lower = sinc, .flags = TO_FLOAT | IN_F32},
    {.calls = "deg2rad", .lower = times_constant, .flags = TO_FLOAT | IN_F32, NUMBER(M_PI / 180)},
    {.calls = "rad2deg", .lower = times_constant, .flags = TO_FLOAT | IN_F32, NUMBER(180 / M_PI)},
    {0},
};

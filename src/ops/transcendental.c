/* Roots, exponentials, logarithms, and the circular, hyperbolic and error functions. Sqrt, Exp, Log, Sin, Cos and Tanh
 * are in every target, and the others decompose into them without losing digits near 0. */
#include "ops/kernels/quick_math.h"
#include "ops/pointwise.h"

#include <math.h>

/* Floats go through the double functions. The float ones differ in their last bit from one C library to the next, and
 * so would folded constants. */
#define BASIC(op, name)                                                                                                \
    FLOAT_KERNELS(name, name((double)x))                                                                               \
    DEFINE_OP(op, UNARY("float"), POINTWISE(0, ON_FLOATS(name)))

#define DERIVED(op, name)                                                                                              \
    F64_KERNEL(name, name(x))                                                                                          \
    DEFINE_OP(op, UNARY("float"), POINTWISE(0, .f64 = name##_f64, .formula = name##_formula),                          \
              .decompose = decompose_formula)

/* Its square is finite in f32, and beside it 1 is lost even in f64. */
static const double LARGE = 1e18;

static Value *log_one_plus(Builder *b, Value *x) { return OP(b, Log1p, x); }
static Value *hypotenuse(Builder *b, Value *x) { return Sqrt(b, Add(b, Mul(b, x, x), 1)); }

/* c0 x + c1 x^3 + c2 x^5... */
static Value *odd_polynomial(Builder *b, Value *x, Floats c) {
    Value *square = Mul(b, x, x), *sum = scalar_float(b, dtype_of(x), c.at[c.count - 1]);
    for (int64_t i = c.count - 2; i >= 0; i--) sum = Add(b, Mul(b, square, sum), c.at[i]);
    return Mul(b, sum, x);
}

static Value *expm1_formula(Builder *b, Value *x) { return Mul(b, Tanh(b, Mul(b, x, 0.5)), Add(b, Exp(b, x), 1)); }

/* The second term gives back what rounding 1 + x lost. Away from 0 the limits make it vanish. */
static Value *log1p_formula(Builder *b, Value *x) {
    Value *sum = Add(b, x, 1), *near = Clip(b, sum, 0.5, 2);
    return Add(b, Log(b, sum), Div(b, Sub(b, Clip(b, x, -0.5, 1), Sub(b, near, 1)), near));
}

static Value *tan_formula(Builder *b, Value *x) { return Div(b, Sin(b, x), Cos(b, x)); }

/* Halving the angle twice brings its tangent below 0.42, where the series converges quickly. */
static Value *atan_formula(Builder *b, Value *x) {
    enum { SINGLE_TERMS = 8, DOUBLE_TERMS = 20 };
    double series[DOUBLE_TERMS];
    for (int i = 0; i < DOUBLE_TERMS; i++) series[i] = (i % 2 ? -4.0 : 4.0) / (2 * i + 1);
    x = Clip(b, x, -LARGE, LARGE);
    for (int i = 0; i < 2; i++) x = Div(b, x, Add(b, hypotenuse(b, x), 1));
    return odd_polynomial(b, x, (Floats){series, dtype_of(x) == F64 ? DOUBLE_TERMS : SINGLE_TERMS});
}

static Value *asin_formula(Builder *b, Value *x) {
    return Mul(b, OP(b, Atan, Div(b, x, Add(b, Sqrt(b, Mul(b, Sub(b, 1, x), Add(b, x, 1))), 1))), 2);
}

static Value *acos_formula(Builder *b, Value *x) {
    return Mul(b, OP(b, Atan, Div(b, Sqrt(b, Sub(b, 1, x)), Sqrt(b, Add(b, x, 1)))), 2);
}

static Value *cosh_formula(Builder *b, Value *x) {
    Value *root = Exp(b, Mul(b, Abs(b, x), 0.5)), *half = Mul(b, Mul(b, root, 0.5), root);
    return Add(b, half, Div(b, 0.25, half));
}

static Value *sinh_formula(Builder *b, Value *x) { return Mul(b, Tanh(b, x), OP(b, Cosh, x)); }

static Value *asinh_formula(Builder *b, Value *x) {
    Value *size = Abs(b, x), *limited = Min(b, size, LARGE);
    Value *ratio = Div(b, limited, Add(b, hypotenuse(b, limited), 1));
    return Mul(b, Sign(b, x), log_one_plus(b, Mul(b, size, Add(b, ratio, 1))));
}

static Value *acosh_formula(Builder *b, Value *x) {
    Value *excess = Sub(b, x, 1);
    return log_one_plus(b, Add(b, excess, Mul(b, Sqrt(b, excess), Sqrt(b, Add(b, x, 1)))));
}

static Value *atanh_formula(Builder *b, Value *x) {
    return Mul(b, Sub(b, log_one_plus(b, x), log_one_plus(b, Neg(b, x))), 0.5);
}

/* Halving the argument changes no digit, and makes the coefficients large enough for float16. */
static Value *erf_formula(Builder *b, Value *x) {
    double fit[COUNT_OF(ERF_FIT)];
    for (int i = 0; i < COUNT_OF(fit); i++) fit[i] = ldexp(ERF_FIT[i], 2 * i + 1);
    Value *half = Clip(b, Mul(b, x, 0.5), -ERF_LIMIT / 2, ERF_LIMIT / 2);
    return Tanh(b, odd_polynomial(b, half, (Floats){fit, COUNT_OF(fit)}));
}

BASIC(Sqrt, sqrt);
BASIC(Exp, exp);
BASIC(Log, log);
BASIC(Sin, sin);
BASIC(Cos, cos);
DERIVED(Expm1, expm1);
DERIVED(Log1p, log1p);
DERIVED(Tan, tan);
DERIVED(Atan, atan);
DERIVED(Asin, asin);
DERIVED(Acos, acos);
DERIVED(Cosh, cosh);
DERIVED(Sinh, sinh);
DERIVED(Asinh, asinh);
DERIVED(Acosh, acosh);
DERIVED(Atanh, atanh);

F32_KERNEL(tanh, quick_tanh(x))
F64_KERNEL(tanh, tanh(x))
F32_KERNEL(erf, quick_tanh(erf_angle(x)))
F64_KERNEL(erf, erf(x))

DEFINE_OP(Tanh, UNARY("float"), POINTWISE(0, ON_FLOATS(tanh)));
DEFINE_OP(Erf, UNARY("number"), POINTWISE(0, ON_FLOATS(erf), .formula = erf_formula), .decompose = decompose_formula);

F64_KERNEL(log2, log2(x))
F64_KERNEL(log10, log10(x))

static Value *log2_formula(Builder *b, Value *x) { return Div(b, Log(b, x), M_LN2); }
static Value *log10_formula(Builder *b, Value *x) { return Div(b, Log(b, x), M_LN10); }

DEFINE_OP(Log2, UNARY("float"), POINTWISE(OP_EXTENSION, .f64 = log2_f64, .formula = log2_formula),
          .decompose = decompose_formula);
DEFINE_OP(Log10, UNARY("float"), POINTWISE(OP_EXTENSION, .f64 = log10_f64, .formula = log10_formula),
          .decompose = decompose_formula);

F32_KERNEL(rsqrt, 1 / sqrtf(x))
F64_KERNEL(rsqrt, 1 / sqrt(x))
F64_KERNEL(atan2, atan2(x, y))

static Value *decompose_rsqrt(Builder *b, Node *n) { return Reciprocal(b, Sqrt(b, n->in[0])); }

/* True for -0 too. */
static Value *has_sign_bit(Builder *b, Value *x) { return Less(b, Add(b, x, Div(b, 1, x)), 0); }

/* The angle is found in the first quadrant, and mirrored. Equal sizes may be 0 / 0, or infinite. */
static Value *decompose_atan2(Builder *b, Node *n) {
    Value *y = at_least_f32(b, n->in[0]), *x = at_least_f32(b, n->in[1]), *rise = Abs(b, y), *run = Abs(b, x);
    Value *slope = Where(b, Equal(b, rise, run), Sign(b, rise), Div(b, rise, run));
    Value *angle = OP(b, Atan, slope), *upper = Where(b, has_sign_bit(b, x), Sub(b, M_PI, angle), angle);
    return as_result(b, n, Where(b, has_sign_bit(b, y), Neg(b, upper), upper));
}

DEFINE_OP(Rsqrt, UNARY("float"), POINTWISE(OP_EXTENSION, ON_FLOATS(rsqrt)), .decompose = decompose_rsqrt);
DEFINE_OP(Atan2, "(y: T, x: T) -> T; T: float", POINTWISE(OP_EXTENSION, .f64 = atan2_f64),
          .decompose = decompose_atan2);

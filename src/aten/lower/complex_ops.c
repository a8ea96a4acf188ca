/* Making complex tensors, taking them apart, and arithmetic on them. */
#include "aten/lower/idioms.h"

enum { COMPLEX_ONLY = FOR_COMPLEX | PROMOTES };

typedef struct {
    Value *re, *im;
} Parts;

static Parts parts_of(Builder *b, Value *z) { return (Parts){real_part(b, z), imaginary_part(b, z)}; }
static Parts self_parts(Builder *b, Call *c) { return parts_of(b, arg(c, "self")); }
static Value *modulus(Builder *b, Parts z) { return Sqrt(b, Add(b, Mul(b, z.re, z.re), Mul(b, z.im, z.im))); }
static Value *phase(Builder *b, Parts z) { return OP(b, Atan2, z.im, z.re); }

static Value *from_polar(Builder *b, Value *radius, Value *angle) {
    return complex_from_parts(b, Mul(b, radius, Cos(b, angle)), Mul(b, radius, Sin(b, angle)));
}

static Value *quotient(Builder *b, Value *x, Value *y) {
    Parts d = parts_of(b, y);
    if (is_complex(dtype_of(y))) {
        x = complex_multiply(b, x, complex_conjugate(b, y));
        y = Add(b, Mul(b, d.re, d.re), Mul(b, d.im, d.im));
    }
    return complex_from_parts(b, Div(b, real_part(b, x), y), Div(b, imaginary_part(b, x), y));
}

static Value *inverse(Builder *b, Value *z) { return quotient(b, scalar_int(b, dtype_real(dtype_of(z)), 1), z); }
static Value *exponential(Builder *b, Value *z) { return from_polar(b, Exp(b, real_part(b, z)), imaginary_part(b, z)); }

static Value *logarithm(Builder *b, Value *z) {
    return complex_from_parts(b, Log(b, modulus(b, parts_of(b, z))), phase(b, parts_of(b, z)));
}

static Value *make_complex(Builder *b, Call *c) { return complex_from_parts(b, arg(c, "real"), arg(c, "imag")); }
static Value *polar(Builder *b, Call *c) { return from_polar(b, arg(c, "abs"), arg(c, "angle")); }
static Value *view_as_complex(Builder *b, Call *c) { return complex_from_pairs(b, arg(c, "self")); }
static Value *view_as_real(Builder *b, Call *c) { return complex_pairs(b, arg(c, "self")); }
static Value *real(Builder *b, Call *c) { return real_part(b, arg(c, "self")); }
static Value *imag(Builder *b, Call *c) { return imaginary_part(b, arg(c, "self")); }
static Value *conjugate(Builder *b, Call *c) { return complex_conjugate(b, arg(c, "self")); }
static Value *absolute(Builder *b, Call *c) { return modulus(b, self_parts(b, c)); }
static Value *angle(Builder *b, Call *c) { return phase(b, self_parts(b, c)); }

/* The variant says that the operands change places. */
static Value *add(Builder *b, Call *c) {
    Parts x = parts_of(b, arg(c, c->row->variant ? "other" : "self"));
    Parts y = parts_of(b, scaled_by(b, c, arg(c, c->row->variant ? "self" : "other"), "alpha"));
    return complex_from_parts(b, APPLY(b, c->row->op, x.re, y.re), APPLY(b, c->row->op, x.im, y.im));
}

static Value *multiply(Builder *b, Call *c) { return complex_multiply(b, arg(c, "self"), arg(c, "other")); }
static Value *square(Builder *b, Call *c) { return complex_multiply(b, arg(c, "self"), arg(c, "self")); }
static Value *divide(Builder *b, Call *c) { return quotient(b, arg(c, "self"), arg(c, "other")); }
static Value *reciprocal(Builder *b, Call *c) { return inverse(b, arg(c, "self")); }
static Value *exp_of(Builder *b, Call *c) { return exponential(b, arg(c, "self")); }
static Value *log_of(Builder *b, Call *c) { return logarithm(b, arg(c, "self")); }

static Value *sqrt_of(Builder *b, Call *c) {
    Parts z = self_parts(b, c);
    return from_polar(b, Sqrt(b, modulus(b, z)), Mul(b, phase(b, z), 0.5));
}

static Value *rsqrt_of(Builder *b, Call *c) { return inverse(b, sqrt_of(b, c)); }

/* A real exponent goes by the modulus and the phase, which is right at 0 too. */
static Value *power(Builder *b, Call *c) {
    Value *z = arg(c, "self"), *exponent = arg(c, "exponent");
    if (is_complex(dtype_of(exponent))) return exponential(b, complex_multiply(b, logarithm(b, z), exponent));
    return from_polar(b, Pow(b, modulus(b, parts_of(b, z)), exponent), Mul(b, phase(b, parts_of(b, z)), exponent));
}

static Value *sgn(Builder *b, Call *c) {
    Value *radius = absolute(b, c);
    return quotient(b, arg(c, "self"), Where(b, Equal(b, radius, 0), 1, radius));
}

static Value *sigmoid(Builder *b, Call *c) {
    return inverse(b, ATEN(b, "add.Scalar", exponential(b, ATEN(b, "neg", arg(c, "self"))), 1));
}

static Value *silu(Builder *b, Call *c) { return complex_multiply(b, arg(c, "self"), sigmoid(b, c)); }

static Value *product_parts(Builder *b, Value *p, Value *q, Value *r, Value *s) {
    return complex_from_parts(b, Mul(b, p, q), Mul(b, r, s));
}

static Value *sin_of(Builder *b, Call *c) {
    Parts z = self_parts(b, c);
    return product_parts(b, Sin(b, z.re), OP(b, Cosh, z.im), Cos(b, z.re), OP(b, Sinh, z.im));
}

static Value *cos_of(Builder *b, Call *c) {
    Parts z = self_parts(b, c);
    return product_parts(b, Cos(b, z.re), OP(b, Cosh, z.im), Neg(b, Sin(b, z.re)), OP(b, Sinh, z.im));
}

static Value *sinh_of(Builder *b, Call *c) {
    Parts z = self_parts(b, c);
    return product_parts(b, OP(b, Sinh, z.re), Cos(b, z.im), OP(b, Cosh, z.re), Sin(b, z.im));
}

static Value *cosh_of(Builder *b, Call *c) {
    Parts z = self_parts(b, c);
    return product_parts(b, OP(b, Cosh, z.re), Cos(b, z.im), OP(b, Sinh, z.re), Sin(b, z.im));
}

static Value *tan_of(Builder *b, Call *c) { return quotient(b, sin_of(b, c), cos_of(b, c)); }
static Value *tanh_of(Builder *b, Call *c) { return quotient(b, sinh_of(b, c), cosh_of(b, c)); }

static Value *equal(Builder *b, Call *c) {
    Parts x = self_parts(b, c), y = parts_of(b, arg(c, "other"));
    return And(b, Equal(b, x.re, y.re), Equal(b, x.im, y.im));
}

static Value *differs(Builder *b, Call *c) { return Not(b, equal(b, c)); }
static Value *isreal(Builder *b, Call *c) { return Equal(b, imag(b, c), 0); }

/* The same test on both parts, joined by the row's op. */
static Value *test_parts(Builder *b, Call *c) {
    return APPLY(b, c->row->op, ATEN(b, c->name, real(b, c)), ATEN(b, c->name, imag(b, c)));
}

const Lowering complex_lowerings[] = {
    {.calls = "complex", .lower = make_complex},
    {.calls = "polar", .lower = polar},
    {.calls = "view_as_complex view_as_complex_copy", .lower = view_as_complex},
    {.calls = "view_as_real view_as_real_copy", .lower = view_as_real, .flags = TAKES_COMPLEX},
    {.calls = "real", .lower = real, .flags = TAKES_COMPLEX},
    {.calls = "imag", .lower = imag, .flags = TAKES_COMPLEX},
    {.calls = "conj _conj _conj_copy conj_physical _conj_physical", .lower = conjugate, .flags = TAKES_COMPLEX},

    {.calls = "abs absolute", .lower = absolute, .flags = FOR_COMPLEX},
    {.calls = "angle", .lower = angle, .flags = FOR_COMPLEX},
    {.calls = "sgn", .lower = sgn, .flags = FOR_COMPLEX},
    {.calls = "add", .lower = add, .flags = COMPLEX_ONLY, .op = &op_Add},
    {.calls = "sub subtract", .lower = add, .flags = COMPLEX_ONLY, .op = &op_Sub},
    {.calls = "rsub", .lower = add, .flags = COMPLEX_ONLY, .op = &op_Sub, .variant = 1},
    {.calls = "mul multiply", .lower = multiply, .flags = COMPLEX_ONLY},
    {.calls = "div divide true_divide", .lower = divide, .flags = COMPLEX_ONLY},
    {.calls = "pow", .lower = power, .flags = COMPLEX_ONLY},
    {.calls = "square", .lower = square, .flags = FOR_COMPLEX},
    {.calls = "reciprocal", .lower = reciprocal, .flags = FOR_COMPLEX},
    {.calls = "sqrt", .lower = sqrt_of, .flags = FOR_COMPLEX},
    {.calls = "rsqrt", .lower = rsqrt_of, .flags = FOR_COMPLEX},
    {.calls = "exp", .lower = exp_of, .flags = FOR_COMPLEX},
    {.calls = "log", .lower = log_of, .flags = FOR_COMPLEX},
    {.calls = "sigmoid", .lower = sigmoid, .flags = FOR_COMPLEX},
    {.calls = "silu", .lower = silu, .flags = FOR_COMPLEX},
    {.calls = "sin", .lower = sin_of, .flags = FOR_COMPLEX},
    {.calls = "cos", .lower = cos_of, .flags = FOR_COMPLEX},
    {.calls = "tan", .lower = tan_of, .flags = FOR_COMPLEX},
    {.calls = "sinh", .lower = sinh_of, .flags = FOR_COMPLEX},
    {.calls = "cosh", .lower = cosh_of, .flags = FOR_COMPLEX},
    {.calls = "tanh", .lower = tanh_of, .flags = FOR_COMPLEX},
    {.calls = "eq", .lower = equal, .flags = COMPLEX_ONLY},
    {.calls = "ne not_equal", .lower = differs, .flags = COMPLEX_ONLY},
    {.calls = "isreal", .lower = isreal, .flags = FOR_COMPLEX},
    {.calls = "isnan isinf", .lower = test_parts, .flags = FOR_COMPLEX, .op = &op_Or},
    {.calls = "isfinite", .lower = test_parts, .flags = FOR_COMPLEX, .op = &op_And},
    {0},
};

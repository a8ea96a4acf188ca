/* `torch.special`: the error function's family, orthogonal polynomials, and other names for elementwise calls. */
#include "aten/lower/nn.h"

/* erfc(x) e^(x^2), for an x that is not negative; far out, by Laplace's continued fraction. */
static double scaled_erfc(double x) {
    if (x < 4) return erfc(x) * exp(x * x);
    double fraction = x;
    for (int k = 60; k > 0; k--) fraction = x + k / 2. / fraction;
    return M_2_SQRTPI / 2 / fraction;
}

/* These curves run in t = 2 / (2 + x), which covers all x from 0 on. */
static double erfcx_curve(double t, int order) {
    (void)order;
    return scaled_erfc(2 / t - 2) / t;
}

static Value *positive_erfcx(Builder *b, Value *x) {
    Value *t = Div(b, 2, Add(b, x, 2));
    return Mul(b, t, fitted_curve(b, t, erfcx_curve, 0));
}

static Value *erfc_of(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *tail = Mul(b, positive_erfcx(b, Abs(b, x)), Exp(b, Neg(b, Mul(b, x, x))));
    return Where(b, Less(b, x, 0), Sub(b, 2, tail), tail);
}

static Value *erfcx(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *y = positive_erfcx(b, Abs(b, x));
    return Where(b, Less(b, x, 0), Sub(b, Mul(b, Exp(b, Mul(b, x, x)), 2), y), y);
}

static Value *ndtr(Builder *b, Call *c) { return Mul(b, Add(b, Erf(b, Mul(b, arg(c, "self"), M_SQRT1_2)), 1), 0.5); }

static Value *log_ndtr(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *t = Mul(b, Abs(b, x), M_SQRT1_2);
    Value *log_tail = Sub(b, Log(b, Mul(b, positive_erfcx(b, t), 0.5)), Mul(b, t, t));
    return Where(b, Less(b, x, 0), log_tail, OP(b, Log1p, Neg(b, Exp(b, log_tail))));
}

/* The largest w that a double gives below is 27.3, which is t = 0.068. */
#define LEAST_T 0.0625

/* With w^2 = -log(1 - x^2), erfinv(x) / x grows as w. It is found by bisection. */
static double erfinv_curve(double position, int order) {
    (void)order;
    double t = LEAST_T + (1 - LEAST_T) * position, w = 2 / t - 2, x = sqrt(-expm1(-w * w)), low = 0, high = w;
    for (int i = 0; i < 64; i++) {
        double y = (low + high) / 2;
        bool is_short = w < 1 ? erf(y) < x : log(scaled_erfc(y)) - y * y > -w * w - log1p(x);
        *(is_short ? &low : &high) = y;
    }
    return low / x * t;
}

/* `gap` is 1 - x^2, which the caller can compute more exactly. */
static Value *inverse_erf(Builder *b, Value *x, Value *gap) {
    Value *log_gap = Where(b, Less(b, gap, 0.5), Log(b, gap), OP(b, Log1p, Neg(b, Mul(b, x, x))));
    Value *t = Div(b, 2, Add(b, Sqrt(b, Neg(b, log_gap)), 2)),
          *position = Relu(b, Div(b, Sub(b, t, LEAST_T), 1 - LEAST_T));
    return Div(b, Mul(b, x, fitted_curve(b, position, erfinv_curve, 0)), t);
}

static Value *erfinv(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return inverse_erf(b, x, Mul(b, Sub(b, 1, x), Add(b, x, 1)));
}

static Value *ndtri(Builder *b, Call *c) {
    Value *p = arg(c, "self");
    return Mul(b, inverse_erf(b, Sub(b, Mul(b, p, 2), 1), Mul(b, Mul(b, p, 4), Sub(b, 1, p))), M_SQRT2);
}

static Value *entropy(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return Where(b, Less(b, x, 0), -INFINITY, Where(b, Equal(b, x, 0), 0, Neg(b, Mul(b, x, Log(b, x)))));
}

static Value *xlog1py(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *y = arg(c, "other");
    return Where(b, And(b, Equal(b, x, 0), Not(b, IsNaN(b, y))), 0, Mul(b, x, OP(b, Log1p, y)));
}

/* P(0) = 1, P(1) = first(x), and divisor(k) P(k+1) = (slope(k) x + offset(k)) P(k) - lag(k) P(k-1). Each of these is a
 * line, given by its value at 0 and its gradient. */
typedef struct {
    double first[2], slope[2], offset[2], lag[2], divisor[2];
} Family;

static const Family CHEBYSHEV_T = {.first = {0, 1}, .slope = {2}, .offset = {0}, .lag = {1}, .divisor = {1}},
                    CHEBYSHEV_U = {.first = {0, 2}, .slope = {2}, .offset = {0}, .lag = {1}, .divisor = {1}},
                    CHEBYSHEV_V = {.first = {-1, 2}, .slope = {2}, .offset = {0}, .lag = {1}, .divisor = {1}},
                    CHEBYSHEV_W = {.first = {1, 2}, .slope = {2}, .offset = {0}, .lag = {1}, .divisor = {1}},
                    HERMITE_H = {.first = {0, 2}, .slope = {2}, .offset = {0}, .lag = {0, 2}, .divisor = {1}},
                    HERMITE_HE = {.first = {0, 1}, .slope = {1}, .offset = {0}, .lag = {0, 1}, .divisor = {1}},
                    LAGUERRE = {.first = {1, -1}, .slope = {-1}, .offset = {1, 2}, .lag = {0, 1}, .divisor = {1, 1}},
                    LEGENDRE = {.first = {0, 1}, .slope = {1, 2}, .offset = {0}, .lag = {0, 1}, .divisor = {1, 1}};

typedef struct {
    const Family *family;
    Value *x, *degree;
} Polynomial;

static Value *line_at(Builder *b, const double line[static 2], Value *x) { return Add(b, Mul(b, x, line[1]), line[0]); }

/* The state is P(k-1) and P(k), and stops at each element's own degree. */
static void polynomial_step(Builder *b, Value *step, Value **state, const void *context) {
    const Polynomial *p = context;
    Value *k = cast_to(b, Add(b, step, 1), dtype_of(p->x));
    Value *factor = Add(b, Mul(b, line_at(b, p->family->slope, k), p->x), line_at(b, p->family->offset, k));
    Value *next = Sub(b, Mul(b, factor, state[1]), Mul(b, line_at(b, p->family->lag, k), state[0]));
    state[0] = state[1];
    state[1] = Where(b, Less(b, k, p->degree), Div(b, next, line_at(b, p->family->divisor, k)), state[1]);
}

/* The row's variant is true for the shifted forms. */
static Value *polynomial(Builder *b, Call *c) {
    Polynomial p = {.family = c->row->data, .x = arg(c, "x"), .degree = Trunc(b, arg(c, "n"))};
    if (c->row->variant) p.x = Sub(b, Mul(b, p.x, 2), 1);
    Value *shape = shape_value(b, Add(b, p.x, p.degree));
    Value *state[] = {filled(b, c->dtype, shape, 1), Expand(b, line_at(b, p.family->first, p.x), shape)};
    Value *steps = Max(b, Sub(b, cast_to(b, ATEN(b, "max", p.degree), I64), 1), 0);
    repeat_step(b, steps, state, 2, polynomial_step, &p);
    return Where(b, Less(b, p.degree, 0), 0, Where(b, Equal(b, p.degree, 0), 1, state[1]));
}

/* The row's data is the call's other name. */
static Value *alias(Builder *b, Call *c) { return ATEN(b, c->row->data, arg(c, "self")); }
static Value *xlogy(Builder *b, Call *c) { return ATEN(b, "xlogy.Tensor", arg(c, "self"), arg(c, "other")); }

static Value *logit(Builder *b, Call *c) {
    return has_arg(c, "eps") ? ATEN(b, "logit", arg(c, "self"), arg_float(c, "eps")) : ATEN(b, "logit", arg(c, "self"));
}

static Value *logsumexp(Builder *b, Call *c) {
    return ATEN(b, "logsumexp", arg(c, "self"), arg_ints(c, "dim"), arg_bool(c, "keepdim"));
}

static Value *round_to(Builder *b, Call *c) {
    return ATEN(b, "round.decimals", arg(c, "self"), ATTR("decimals", arg_int(c, "decimals")));
}

const Lowering special_lowerings[] = {
    {.calls = "erfc", .lower = erfc_of, .flags = TO_FLOAT | IN_F32},
    {.calls = "special_erfcx", .lower = erfcx, .flags = TO_FLOAT | IN_F32},
    {.calls = "special_ndtr", .lower = ndtr, .flags = TO_FLOAT},
    {.calls = "special_log_ndtr", .lower = log_ndtr, .flags = TO_FLOAT | IN_F32},
    {.calls = "erfinv special_erfinv", .lower = erfinv, .flags = TO_FLOAT | IN_F32},
    {.calls = "special_ndtri", .lower = ndtri, .flags = TO_FLOAT | IN_F32},
    {.calls = "special_entr", .lower = entropy, .flags = TO_FLOAT},
    {.calls = "special_xlog1py", .lower = xlog1py, .flags = TO_FLOAT},
    {.calls = "special_chebyshev_polynomial_t", .lower = polynomial, .flags = TO_FLOAT, .data = &CHEBYSHEV_T},
    {.calls = "special_chebyshev_polynomial_u", .lower = polynomial, .flags = TO_FLOAT, .data = &CHEBYSHEV_U},
    {.calls = "special_chebyshev_polynomial_v", .lower = polynomial, .flags = TO_FLOAT, .data = &CHEBYSHEV_V},
    {.calls = "special_chebyshev_polynomial_w", .lower = polynomial, .flags = TO_FLOAT, .data = &CHEBYSHEV_W},
    {.calls = "special_shifted_chebyshev_polynomial_t",
     .lower = polynomial,
     .flags = TO_FLOAT,
     .variant = true,
     .data = &CHEBYSHEV_T},
    {.calls = "special_shifted_chebyshev_polynomial_u",
     .lower = polynomial,
     .flags = TO_FLOAT,
     .variant = true,
     .data = &CHEBYSHEV_U},
    {.calls = "special_shifted_chebyshev_polynomial_v",
     .lower = polynomial,
     .flags = TO_FLOAT,
     .variant = true,
     .data = &CHEBYSHEV_V},
    {.calls = "special_shifted_chebyshev_polynomial_w",
     .lower = polynomial,
     .flags = TO_FLOAT,
     .variant = true,
     .data = &CHEBYSHEV_W},
    {.calls = "special_hermite_polynomial_h", .lower = polynomial, .flags = TO_FLOAT, .data = &HERMITE_H},
    {.calls = "special_hermite_polynomial_he", .lower = polynomial, .flags = TO_FLOAT, .data = &HERMITE_HE},
    {.calls = "special_laguerre_polynomial_l", .lower = polynomial, .flags = TO_FLOAT, .data = &LAGUERRE},
    {.calls = "special_legendre_polynomial_p", .lower = polynomial, .flags = TO_FLOAT, .data = &LEGENDRE},
    {.calls = "special_erf", .lower = alias, .data = "erf"},
    {.calls = "special_erfc", .lower = alias, .data = "erfc"},
    {.calls = "special_exp2", .lower = alias, .flags = TAKES_COMPLEX, .data = "exp2"},
    {.calls = "special_expit", .lower = alias, .flags = TAKES_COMPLEX, .data = "sigmoid"},
    {.calls = "special_expm1", .lower = alias, .flags = TAKES_COMPLEX, .data = "expm1"},
    {.calls = "special_log1p", .lower = alias, .flags = TAKES_COMPLEX, .data = "log1p"},
    {.calls = "special_sinc", .lower = alias, .data = "sinc"},
    {.calls = "special_xlogy", .lower = xlogy, .flags = TO_FLOAT},
    {.calls = "special_logit", .lower = logit},
    {.calls = "special_logsumexp", .lower = logsumexp},
    {.calls = "special_round", .lower = round_to},
    {0},
};

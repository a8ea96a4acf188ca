/* The gamma function's family. Arguments below 1 are shifted up, and negative ones reflected. */
#include "aten/lower/nn.h"

/* What the asymptotic formula leaves over at u = 1/t: of lgamma for order 0, and of digamma for order 1. */
static double asymptotic_error(double t, int order) {
    double u = 1 / t, sum = 0;
    for (int k = 0; k < 40; k++, u++) sum += order ? log1p(1 / u) - 1 / u : (u + 0.5) * log1p(1 / u) - 1;
    double v = 1 / (u * u);
    if (order) return sum - 0.5 / u - v * (1. / 12 - v * (1. / 120 - v * (1. / 252 - v / 240)));
    return sum + (1. / 12 - v * (1. / 360 - v * (1. / 1260 - v / 1680))) / u;
}

/* Pi times the distance from the nearest integer, which keeps a sine exact near the poles. */
static Value *pole_angle(Builder *b, Value *x) { return Mul(b, Sub(b, x, OP(b, Round, x)), M_PI); }

static Value *log_gamma(Builder *b, Value *x) {
    Value *size = Abs(b, x), *u = Add(b, size, 1);
    Value *stirling = Add(b, Mul(b, Sub(b, u, 0.5), Sub(b, Log(b, u), 1)), log(2 * M_PI) / 2 - 0.5);
    Value *above = Add(b, stirling, fitted_curve(b, Reciprocal(b, u), asymptotic_error, 0));
    Value *reflected = Sub(b, Sub(b, log(M_PI), Log(b, Abs(b, Sin(b, pole_angle(b, x))))), above);
    return Where(b, OP(b, IsInf, x), INFINITY, Where(b, Less(b, x, 0), reflected, Sub(b, above, Log(b, size))));
}

static Value *digamma(Builder *b, Value *x) {
    Value *u = Add(b, Abs(b, x), 1), *angle = pole_angle(b, x);
    Value *above = Add(b, Log(b, u), fitted_curve(b, Reciprocal(b, u), asymptotic_error, 1));
    Value *reflected =
        Where(b, Equal(b, angle, 0), NAN, Sub(b, above, Div(b, Mul(b, Cos(b, angle), M_PI), Sin(b, angle))));
    return Where(b, Less(b, x, 0), reflected, Sub(b, above, Reciprocal(b, x)));
}

/* The sum of (q + k)^-s over all k, for a positive q, by the Euler-Maclaurin formula. */
static Value *positive_zeta(Builder *b, Value *s, Value *q) {
    static const double bernoulli[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730, 7. / 6};
    enum { DIRECT_TERMS = 10 };
    Value *exponent = Neg(b, s), *w = Add(b, q, DIRECT_TERMS), *term = Pow(b, w, exponent);
    Value *sum = Mul(b, term, Add(b, Div(b, w, Sub(b, s, 1)), 0.5));
    for (int k = 0; k < (dtype_of(q) == F64 ? COUNT_OF(bernoulli) : 3); k++) {
        if (k) term = Div(b, Mul(b, term, Add(b, s, 2 * k - 1)), Mul(b, w, 2 * k + 1));
        term = Div(b, Mul(b, term, Add(b, s, 2 * k)), Mul(b, w, 2 * k + 2));
        sum = Add(b, sum, Mul(b, term, bernoulli[k]));
    }
    for (int k = DIRECT_TERMS - 1; k >= 0; k--) sum = Add(b, sum, Pow(b, Add(b, q, k), exponent));
    return sum;
}

/* Below 0, the terms up to the first positive one are a difference of two such sums. */
static Value *zeta(Builder *b, Value *s, Value *q) {
    Value *above = Greater(b, q, 0), *fraction = Sub(b, q, Floor(b, q));
    Value *sum = positive_zeta(b, s, Where(b, above, q, fraction));
    Value *before = Sub(b, positive_zeta(b, s, Sub(b, Ceil(b, q), q)), positive_zeta(b, s, Sub(b, 1, q)));
    Value *sign = Pow(b, scalar_float(b, dtype_of(s), -1), s);
    Value *below = Where(b, Equal(b, fraction, 0), INFINITY, Add(b, sum, Mul(b, sign, before)));
    return Where(b, Equal(b, s, 1), INFINITY, Where(b, Less(b, s, 1), NAN, Where(b, above, sum, below)));
}

static Value *lower_log_gamma(Builder *b, Call *c) { return log_gamma(b, arg(c, "self")); }
static Value *lower_zeta(Builder *b, Call *c) { return zeta(b, arg(c, "self"), arg(c, "other")); }

static Value *polygamma(Builder *b, Call *c) {
    double n = (double)arg_int(c, "n");
    if (n == 0) return digamma(b, arg(c, "self"));
    return times_number(b, zeta(b, scalar_float(b, c->dtype, n + 1), arg(c, "self")), pow(-1, n + 1) * tgamma(n + 1));
}

static Value *multivariate_log_gamma(Builder *b, Call *c) {
    double p = (double)arg_int(c, "p");
    Value *steps = Mul(b, cast_to(b, iota(b, arg_as(c, "p", I64)), c->dtype), 0.5);
    Value *terms = log_gamma(b, Sub(b, Unsqueeze(b, arg(c, "self"), INTS(-1)), steps));
    return Add(b, sum_along(b, terms, -1, false), p * (p - 1) / 4 * log(M_PI));
}

typedef struct {
    Value *a, *x, *count;
} Incomplete;

/* One more level of the series for the lower function, and of the continued fraction for the upper, from inside out. */
static void incomplete_step(Builder *b, Value *step, Value **state, const void *context) {
    const Incomplete *in = context;
    Value *k = cast_to(b, Sub(b, in->count, step), F64), *gap = Sub(b, k, in->a);
    state[0] = Add(b, Div(b, Mul(b, state[0], in->x), Add(b, in->a, k)), 1);
    state[1] = Div(b, Mul(b, k, gap), Sub(b, Add(b, Add(b, in->x, gap), Add(b, k, 1)), state[1]));
}

/* The row's variant is true for the upper function. Both sums need a count of terms that grows as the root of a. */
static Value *incomplete_gamma(Builder *b, Call *c) {
    Value *a = arg_as(c, "self", F64), *x = arg_as(c, "other", F64);
    Value *largest = ATEN(b, "max", Where(b, Less(b, Abs(b, a), 1e9), Abs(b, a), 0));
    Incomplete in = {.a = a, .x = x, .count = cast_to(b, Add(b, Mul(b, Sqrt(b, largest), 9), 90), I64)};
    Value *zeros = filled_like(b, Add(b, a, x), 0), *state[] = {zeros, zeros};
    repeat_step(b, in.count, state, 2, incomplete_step, &in);
    Value *front = Exp(b, Sub(b, Sub(b, Mul(b, a, Log(b, x)), x), log_gamma(b, a)));
    Value *lower = Where(b, Equal(b, a, 0), 1, Where(b, OP(b, IsInf, a), 0, Div(b, Mul(b, front, state[0]), a)));
    Value *upper = Where(b, OP(b, IsInf, x), 0, Div(b, front, Sub(b, Add(b, Sub(b, x, a), 1), state[1])));
    Value *by_series = Less(b, x, Add(b, a, 1));
    Value *y =
        c->row->variant ? Where(b, by_series, Sub(b, 1, lower), upper) : Where(b, by_series, lower, Sub(b, 1, upper));
    Value *undefined = Or(b, Less(b, Min(b, a, x), 0), And(b, Equal(b, a, x), Or(b, Equal(b, a, 0), OP(b, IsInf, a))));
    return cast_to(b, Where(b, undefined, NAN, y), c->dtype);
}

const Lowering gamma_lowerings[] = {
    {.calls = "lgamma special_gammaln", .lower = lower_log_gamma, .flags = TO_FLOAT | IN_F32},
    {.calls = "digamma special_digamma special_psi polygamma special_polygamma",
     .lower = polygamma,
     .flags = TO_FLOAT | IN_F32},
    {.calls = "special_zeta", .lower = lower_zeta, .flags = TO_FLOAT | IN_F32},
    {.calls = "mvlgamma special_multigammaln", .lower = multivariate_log_gamma, .flags = TO_FLOAT | IN_F32},
    {.calls = "igamma special_gammainc", .lower = incomplete_gamma, .flags = TO_FLOAT},
    {.calls = "igammac special_gammaincc", .lower = incomplete_gamma, .flags = TO_FLOAT, .variant = true},
    {0},
};

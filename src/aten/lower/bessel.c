/* Bessel functions of order 0 and 1. Each is two fitted curves, one in x up to a border and one in 1/x beyond it, from
 * which the growth, the oscillation and the singularity at 0 have been taken out. */
#include "aten/lower/nn.h"

enum { ORDER = 1, SCALED = 2, SECOND_KIND = 4 };
enum { BORDER = 8, K_BORDER = 2 };

/* I(x) e^-x and K(x) e^x from their integrals, on which the trapezoid rule converges exponentially. */
static double scaled_i(double x, int order) {
    int count = 32 + (int)(6 * sqrt(x));
    double sum = 0;
    for (int i = 0; i < count; i++) {
        double t = M_PI * (i + 0.5) / count;
        sum += exp(-2 * x * pow(sin(t / 2), 2)) * (order ? x * pow(sin(t), 2) : 1);
    }
    return sum / count;
}

static double scaled_k(double x, int order) {
    double step = 0.2 / sqrt(1 + x), sum = 0.5;
    for (int i = 1; i < 100; i++) sum += exp(-2 * x * pow(sinh(i * step / 2), 2)) * cosh(order * i * step);
    return sum * step;
}

static double near_i(double t, int order) { return scaled_i(BORDER * t, order) / pow(BORDER * t, order); }
static double far_i(double t, int order) { return scaled_i(BORDER / t, order) * sqrt(BORDER / t); }
static double far_k(double t, int order) { return scaled_k(K_BORDER / t, order) * sqrt(K_BORDER / t); }
static double near_j(double t, int order) { return jn(order, BORDER * t) / pow(BORDER * t, order); }

static double near_k(double t, int order) {
    double x = K_BORDER * t, singular = log(x) * scaled_i(x, order) * exp(x);
    return pow(x, order) * (scaled_k(x, order) * exp(-x) + (order ? -singular : singular));
}

static double near_y(double t, int order) {
    double x = BORDER * t;
    return pow(x, order) * (yn(order, x) - M_2_PI * log(x) * jn(order, x));
}

/* J + iY is (A - iB) e^ix / sqrt(x), where A and B do not oscillate. */
static double far_a(double t, int order) {
    double x = BORDER / t;
    return sqrt(x) * (jn(order, x) * cos(x) + yn(order, x) * sin(x));
}

static double far_b(double t, int order) {
    double x = BORDER / t;
    return sqrt(x) * (jn(order, x) * sin(x) - yn(order, x) * cos(x));
}

static Value *near(Builder *b, Value *x, int border, Curve *curve, int order) {
    return fitted_curve(b, Div(b, Min(b, x, border), border), curve, order);
}

static Value *far(Builder *b, Value *x, int border, Curve *curve, int order) {
    return Div(b, fitted_curve(b, Div(b, border, Max(b, x, border)), curve, order), Sqrt(b, x));
}

static Value *operand(Call *c) { return arg(c, has_arg(c, "self") ? "self" : "x"); }

/* For an x that is not negative. */
static Value *near_first_kind(Builder *b, Value *x, Curve *curve, int order) {
    return scale_and_shift(b, near(b, x, BORDER, curve, order), order ? x : NULL, NULL);
}

/* The second kind near 0: `smooth` over x to the order, plus log(x) times `partner`. */
static Value *near_second_kind(Builder *b, Value *x, Value *smooth, Value *partner, int order) {
    if (!order) return Add(b, smooth, Mul(b, Log(b, x), partner));
    return Add(b, Div(b, smooth, x), Where(b, Equal(b, x, 0), 0, Mul(b, Log(b, x), partner)));
}

static Value *modified_i(Builder *b, Call *c) {
    int order = c->row->variant & ORDER;
    Value *x = operand(c), *size = Abs(b, x);
    Value *y =
        Where(b, Less(b, size, BORDER), near_first_kind(b, size, near_i, order), far(b, size, BORDER, far_i, order));
    if (!(c->row->variant & SCALED)) y = Mul(b, y, Exp(b, size));
    return order ? Mul(b, y, Sign(b, x)) : y;
}

static Value *modified_k(Builder *b, Call *c) {
    int order = c->row->variant & ORDER;
    Value *x = operand(c),
          *partner = times_number(b, Mul(b, near_first_kind(b, x, near_i, order), Exp(b, x)), order ? 1 : -1);
    Value *small = near_second_kind(b, x, near(b, x, K_BORDER, near_k, order), partner, order);
    Value *large = far(b, x, K_BORDER, far_k, order), *is_small = Less(b, x, K_BORDER);
    if (c->row->variant & SCALED) return Where(b, is_small, Mul(b, small, Exp(b, x)), large);
    return Where(b, is_small, small, Mul(b, large, Exp(b, Neg(b, x))));
}

static Value *bessel(Builder *b, Call *c) {
    int order = c->row->variant & ORDER;
    Value *x = operand(c), *size = Abs(b, x), *j = near_first_kind(b, size, near_j, order);
    Value *p = far(b, size, BORDER, far_a, order), *q = far(b, size, BORDER, far_b, order);
    Value *cosine = Cos(b, size), *sine = Sin(b, size);
    if (c->row->variant & SECOND_KIND) {
        Value *small = near_second_kind(b, x, near(b, size, BORDER, near_y, order), Mul(b, j, M_2_PI), order);
        return Where(b, Less(b, x, BORDER), small, Sub(b, Mul(b, p, sine), Mul(b, q, cosine)));
    }
    j = Where(b, Less(b, size, BORDER), j, Add(b, Mul(b, p, cosine), Mul(b, q, sine)));
    return order ? Mul(b, j, Sign(b, x)) : j;
}

static Value *spherical_j0(Builder *b, Call *c) {
    Value *x = operand(c);
    return Where(b, Equal(b, x, 0), 1, Where(b, OP(b, IsInf, x), 0, Div(b, Sin(b, x), x)));
}

const Lowering bessel_lowerings[] = {
    {.calls = "i0 special_i0 special_modified_bessel_i0", .lower = modified_i, .flags = TO_FLOAT | IN_F32},
    {.calls = "special_i1 special_modified_bessel_i1",
     .lower = modified_i,
     .flags = TO_FLOAT | IN_F32,
     .variant = ORDER},
    {.calls = "special_i0e", .lower = modified_i, .flags = TO_FLOAT | IN_F32, .variant = SCALED},
    {.calls = "special_i1e", .lower = modified_i, .flags = TO_FLOAT | IN_F32, .variant = ORDER | SCALED},
    {.calls = "special_modified_bessel_k0", .lower = modified_k, .flags = TO_FLOAT},
    {.calls = "special_modified_bessel_k1", .lower = modified_k, .flags = TO_FLOAT, .variant = ORDER},
    {.calls = "special_scaled_modified_bessel_k0", .lower = modified_k, .flags = TO_FLOAT, .variant = SCALED},
    {.calls = "special_scaled_modified_bessel_k1", .lower = modified_k, .flags = TO_FLOAT, .variant = ORDER | SCALED},
    {.calls = "special_bessel_j0", .lower = bessel, .flags = TO_FLOAT},
    {.calls = "special_bessel_j1", .lower = bessel, .flags = TO_FLOAT, .variant = ORDER},
    {.calls = "special_bessel_y0", .lower = bessel, .flags = TO_FLOAT, .variant = SECOND_KIND},
    {.calls = "special_bessel_y1", .lower = bessel, .flags = TO_FLOAT, .variant = ORDER | SECOND_KIND},
    {.calls = "special_spherical_bessel_j0", .lower = spherical_j0, .flags = TO_FLOAT},
    {0},
};

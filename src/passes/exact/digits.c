/* Forms that keep an exact result exact, and a small one accurate, whatever short cuts the kernels take. */
#include "ops/family.h"
#include "ops/nn_shared.h"
#include "passes/exact/forms.h"
#include "passes/exact/halves.h"
#include "passes/simplify/tables.h"

#include <float.h>
#include <math.h>

/* Tails. */

/* Below this, three terms of a series are better than a kernel whose error is that of a result near 1. */
#define NEAR_ZERO 0x1p-5

typedef struct {
    const Op *op;
    double terms[3]; /* of x, x^2 and x^3 */
} Series;

static const Series SERIES[] = {
    {.op = &op_Tanh, .terms = {1, 0, -1.0 / 3}},
    {.op = &op_Sinh, .terms = {1, 0, 1.0 / 6}},
    {.op = &op_Asinh, .terms = {1, 0, -1.0 / 6}},
    {.op = &op_Atanh, .terms = {1, 0, 1.0 / 3}},
    {.op = &op_Log1p, .terms = {1, -0.5, 1.0 / 3}},
    {.op = &op_Expm1, .terms = {1, 0.5, 1.0 / 6}},
    {.op = &op_Erf, .terms = {M_2_SQRTPI, 0, -M_2_SQRTPI / 3}},
};

/* `op` of `x`; null where it has no series. A product with a flag is a choice that every target has. */
static Value *with_series(Builder *b, const Op *op, Value *x) {
    const Series *s = SERIES;
    while (s < SERIES + COUNT_OF(SERIES) && s->op != op) s++;
    if (s == SERIES + COUNT_OF(SERIES)) return NULL;
    Value *t = Clip(b, x, -NEAR_ZERO, NEAR_ZERO), *near = cast_to(b, Less(b, Abs(b, x), NEAR_ZERO), dtype_of(x));
    Value *sum = Mul(b, Add(b, Mul(b, Add(b, Mul(b, t, s->terms[2]), s->terms[1]), t), s->terms[0]), t);
    return Add(b, Mul(b, APPLY(b, op, x), Sub(b, 1, near)), Mul(b, sum, near));
}

static Value *sigmoid(Builder *b, Value *x) { return Reciprocal(b, Add(b, Exp(b, Neg(b, x)), 1)); }

static Value *softplus(Builder *b, Value *x) {
    return Add(b, Relu(b, x), with_series(b, &op_Log1p, Exp(b, Neg(b, Abs(b, x)))));
}

static Value *tail_of(Builder *b, const Node *n, Value *x) {
    if (n->op == &op_Sigmoid) return sigmoid(b, x);
    if (n->op == &op_Swish) return Mul(b, x, sigmoid(b, Mul(b, x, attr_float(n, "alpha"))));
    if (n->op == &op_Softplus) return softplus(b, x);
    if (n->op == &op_Mish) return Mul(b, x, with_series(b, &op_Tanh, softplus(b, x)));
    if (n->op != &op_Elu) return with_series(b, n->op, x);
    return Add(b, Relu(b, x), Mul(b, with_series(b, &op_Expm1, Min(b, x, 0)), attr_float(n, "alpha")));
}

static Value *keep_tail(Builder *b, Node *n) {
    Value *y = unmet_looks(b, n) & LOOK_TAIL && n->in_count == 1 ? tail_of(b, n, at_least_f32(b, n->in[0])) : NULL;
    return y ? as_result(b, n, y) : NULL;
}

/* Edges. */

/* The logarithm of the nearest power of the base is known, and that of the ratio to it is 0 for the power itself. A
 * natural logarithm goes by powers of 2, with ln 2 in two parts so that the product is rounded once. */
static Value *logarithm(Builder *b, Node *n) {
    static const double LN2_HEAD = 0x1.62e4p-1;
    if (!(unmet_looks(b, n) & LOOK_EDGE)) return NULL;
    double base = n->op == &op_Log10 ? 10 : 2, powers[2 * FLT_MAX_EXP];
    int most = n->op == &op_Log10 ? -FLT_MIN_10_EXP : -FLT_MIN_EXP;
    for (int k = -most; k <= most; k++) powers[most + k] = pow(base, k);
    Value *x = at_least_f32(b, n->in[0]), *table = constant_floats(b, dtype_of(x), INTS(2 * most + 1), powers);
    Value *k = OP(b, Round, Clip(b, Mul(b, Log(b, Max(b, x, FLT_MIN)), 1 / log(base)), -most, most));
    Value *power = OP(b, Gather, table, Clip(b, cast_to(b, Add(b, k, most), I32), 0, 2 * most));
    Value *excess = Max(b, Mul(b, Sub(b, x, power), Exp(b, Mul(b, k, -log(base)))), -0.99);
    Value *rest = Add(b, with_series(b, &op_Log1p, excess), Sqrt(b, Min(b, x, 0))); /* NaN below 0 */
    Value *y = n->op == &op_Log ? Add(b, Mul(b, k, LN2_HEAD), Add(b, Mul(b, k, M_LN2 - LN2_HEAD), rest))
                                : Add(b, k, Mul(b, rest, 1 / log(base)));
    return as_result(b, n, Add(b, y, Where(b, Equal(b, x, 0), scalar_float(b, dtype_of(x), -INFINITY), 0)));
}

/* The root of a square, whose last digits may be off, is rounded to the 12 bits that a square of 24 has room for. */
static Value *exact_root(Builder *b, Value *x) {
    Value *root = Sqrt(b, x), *limited = Min(b, root, 0x1p64);
    Value *short_root = high_half(b, limited);
    Value *is_root = cast_to(b, Equal(b, Mul(b, short_root, short_root), x), dtype_of(x));
    return Add(b, root, Mul(b, Sub(b, short_root, limited), is_root));
}

static Value *root(Builder *b, Node *n) {
    if (!(unmet_looks(b, n) & LOOK_EDGE) || dtype_of(n->in[0]) != F32) return NULL;
    if (n->op == &op_ReduceL2) return exact_root(b, OP(b, ReduceSumSquare, inputs_of(n), n->attrs));
    return n->op == &op_Sqrt ? exact_root(b, n->in[0]) : Div(b, 1, exact_root(b, n->in[0]));
}

/* `y`, which is nearly `value` where the flags hold, becomes just that. */
static Value *pinned(Builder *b, Value *y, Value *flags, double value) {
    return Add(b, y, Mul(b, Sub(b, value, y), cast_to(b, flags, dtype_of(y))));
}

static bool meets_only_thresholds(Builder *b, const Value *v) {
    double threshold;
    EACH_USE (use, v)
        if (!AMONG(use->node->op, &op_Less, &op_LessOrEqual, &op_Greater, &op_GreaterOrEqual) ||
            !known_float(b->arena, use->node->in[1], &threshold) || fabs(threshold) >= 1)
            return false;
    return true;
}

/* The ends of the curve, from where float32 rounds to them; and a sigmoid's middle, where its input may be just 0. */
static Value *curve(Builder *b, Node *n) {
    bool is_sigmoid = n->op == &op_Sigmoid, has_middle = is_sigmoid && n->in[0]->looks & LOOK_EDGE;
    if (!(unmet_looks(b, n) & LOOK_EDGE) || (!has_middle && meets_only_thresholds(b, n->out[0]))) return NULL;
    double end = is_sigmoid ? FLT_MANT_DIG * M_LN2 : (FLT_MANT_DIG + 2) * M_LN2 / 2;
    Value *x = n->in[0], *y = pinned(b, APPLY(b, n->op, x), Greater(b, x, end), 1);
    if (!is_sigmoid) return pinned(b, y, Less(b, x, -end), -1);
    return has_middle ? pinned(b, y, Equal(b, x, 0), 0.5) : y;
}

/* Kernels multiply by one over the count. */
static Value *mean(Builder *b, Node *n) {
    Ints axes;
    if (!(unmet_looks(b, n) & LOOK_EDGE) || !reduction_axes(b->arena, n, &axes)) return NULL;
    Value *x = at_least_f32(b, n->in[0]), *count = scalar_int(b, I64, 1);
    for (int64_t i = 0; i < axes.count; i++) count = Mul(b, count, size_value(b, x, axes.at[i]));
    return as_result(b, n, Div(b, OP(b, ReduceSum, x, n->in[1], n->attrs), cast_to(b, count, dtype_of(x))));
}

static Value *window_sums(Builder *b, const Node *n, Value *x) {
    int64_t sizes[MAX_RANK] = {size_at(x, 1), 1};
    Ints kernel = attr_ints(n, "kernel_shape");
    memcpy(sizes + 2, kernel.at, (size_t)kernel.count * sizeof *sizes);
    Tensor ones = tensor_broadcast(b->arena, scalar_float(b, dtype_of(x), 1)->tensor, (Ints){sizes, rank_of(x)});
    return OP(b, Conv, x, constant(b, &ones), NULL, ATTR("group", sizes[0]), *attr_of(n, "auto_pad"),
              *attr_of(n, "pads"), *attr_of(n, "strides"), *attr_of(n, "dilations"));
}

static Value *window_mean(Builder *b, Node *n) {
    if (!(unmet_looks(b, n) & LOOK_EDGE) || size_at(n->in[0], 1) < 1 || attr_int(n, "ceil_mode")) return NULL;
    Value *x = at_least_f32(b, n->in[0]),
          *count = scalar_int(b, dtype_of(x), checked_count(attr_ints(n, "kernel_shape")));
    if (!attr_int(n, "count_include_pad"))
        count = window_sums(b, n, filled(b, dtype_of(x), SIZES(b, 1, 1, sizes_value(b, x, 2, rank_of(x))), 1));
    return as_result(b, n, Div(b, window_sums(b, n, x), count));
}

/* Its parts can then be given forms that keep a NaN. */
static Value *recurrence(Builder *b, Node *n) { return unmet_looks(b, n) & LOOK_NAN ? n->op->decompose(b, n) : NULL; }

#define FORM(of, rule) {.id = "keep-digits", .op = of, .apply = rule, .flags = RULE_REQUIRED}

const Rule digit_rules[] = {
    FORM(NULL, keep_tail),
    FORM(&op_Log, logarithm),
    FORM(&op_Log2, logarithm),
    FORM(&op_Log10, logarithm),
    FORM(&op_Sqrt, root),
    FORM(&op_Rsqrt, root),
    FORM(&op_ReduceL2, root),
    FORM(&op_ReduceMean, mean),
    FORM(&op_Sigmoid, curve),
    FORM(&op_Tanh, curve),
    FORM(&op_LSTM, recurrence),
    FORM(&op_GRU, recurrence),
    FORM(&op_RNN, recurrence),
    FORM(&op_AveragePool, window_mean),
    {0},
};

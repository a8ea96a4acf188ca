#include "passes/exact/magnitudes.h"

#include "ops/query/grid.h"
#include "passes/quant/quant.h"
#include "passes/quant/scan.h"

#include <float.h>
#include <math.h>

/* An ordinary number is taken to reach 16. Below TINY a value has too few digits left. */
#define USUAL 16.0
#define TINY 0x1p-10

enum { MOST_STEPS_TO_PEAK = 4 };

static const Magnitude ORDINARY = {{-USUAL, USUAL}};
static const Interval POSITIVE = {0, USUAL};

static double size_of(Magnitude x) { return fmax(-x.range.min, x.range.max); }
static bool is_tiny(double size) { return size > 0 && size < TINY; }
static bool is_guard(Magnitude x) {
    return x.bounded && x.range.min >= 0 && x.range.max > 0 && x.range.max < LEAST_HALF;
}
static bool is_variable(const Value *v) { return v && !is_constant(v) && is_float(dtype_of(v)); }
static Magnitude within(Interval range) { return (Magnitude){.range = range, .bounded = true}; }

static Magnitude *slot_at(Magnitudes *m, int64_t id) {
    while (m->by_id.count <= id) PUSH(&m->arena, m->by_id, ORDINARY);
    return &m->by_id.at[id];
}

static Magnitude *slot_of(Magnitudes *m, const Value *v) { return slot_at(m, v->id); }

Magnitude magnitude_of(const Magnitudes *m, const Value *v) {
    return v && v->id < m->by_id.count ? m->by_id.at[v->id] : ORDINARY;
}

void pin_magnitudes(Magnitudes *m, int64_t first, const Value *result, double guard) {
    for (int64_t id = first; id < m->job->model->value_ids; id++) slot_at(m, id)->pinned = true;
    if (guard && result->id >= first)
        *slot_of(m, result) = (Magnitude){.range = POSITIVE, .guard = guard, .risks = RISK_GUARD, .pinned = true};
}

/* Each constant is read once. */
static Magnitude operand(Magnitudes *m, const Value *v) {
    if (!is_constant(v) || magnitude_of(m, v).pinned) return magnitude_of(m, v);
    Magnitude x = within(finite_range(&m->job->model->scratch, v->tensor));
    x.extreme = size_of(x) > MOST_HALF;
    x.pinned = true;
    return *slot_of(m, v) = x;
}

/* Risks, from the inputs to the outputs. */

static Magnitude either(Magnitude a, Magnitude b) {
    return (Magnitude){.range = interval_hull(a.range, b.range),
                       .guard = fmax(a.guard, b.guard),
                       .risks = a.risks | b.risks,
                       .bounded = a.bounded && b.bounded,
                       .extreme = a.extreme || b.extreme,
                       .inverse = a.inverse || b.inverse};
}

static Magnitude guarded(Magnitude x, Magnitude other) {
    if (is_guard(other)) x.guard = fmax(x.guard, other.range.max);
    return x;
}

static Magnitude unguarded(Magnitude x) {
    x.guard = 0;
    x.risks &= ~RISK_FADING;
    return x;
}

static Magnitude negated(Magnitude x) {
    x.range = (Interval){-x.range.max, -x.range.min};
    return x;
}

static Magnitude of_choice(Magnitudes *m, const Node *n) {
    int first = n->op == &op_Where;
    Magnitude y = operand(m, n->in[first]);
    for (int i = first + 1; i < n->in_count; i++)
        if (n->in[i] && is_float(dtype_of(n->in[i]))) y = either(y, operand(m, n->in[i]));
    return n->op == &op_Where ? guarded(guarded(y, operand(m, n->in[1])), operand(m, n->in[2])) : y;
}

static bool is_peak(const Value *v, int steps) {
    const Node *n = before_moves(v)->producer;
    if (!n || n->op == &op_ReduceMax || !steps) return n && n->op == &op_ReduceMax;
    for (int i = 0; AMONG(n->op, &op_Where, &op_Max, &op_Min, &op_Add) && i < n->in_count; i++)
        if (is_peak(n->in[i], steps - 1)) return true;
    return false;
}

/* Two computed terms are not added up, or a long residual stream would seem to grow without end. */
static Magnitude of_sum(Magnitudes *m, const Node *n) {
    Magnitude a = operand(m, n->in[0]), b = operand(m, n->in[1]);
    if (n->op == &op_Sub) b = negated(b);
    if (n->in[0] == n->in[1] && a.bounded && size_of(a) > FLT_MAX / 2) return within((Interval){0, 0}); /* infinity */
    Magnitude y = guarded(guarded(either(a, b), a), b);
    if (is_constant(n->in[0]) || is_constant(n->in[1])) {
        y.range = (Interval){a.range.min + b.range.min, a.range.max + b.range.max};
        return size_of(is_constant(n->in[0]) ? a : b) < LEAST_HALF || is_tiny(y.range.min) ? y : unguarded(y);
    }
    if (!a.bounded && !b.bounded && !(a.risks & b.risks & RISK_PRODUCT) && !(y.risks & RISK_SQUARE))
        y.risks &= ~RISK_PRODUCT;
    if (!(a.risks & b.risks & RISK_TINY)) y.risks &= ~RISK_TINY;
    if (n->op == &op_Sub && is_peak(n->in[1], MOST_STEPS_TO_PEAK)) y.range.max = 0;
    return y;
}

static Magnitude scaled(Magnitude x, Interval factor) {
    double size = size_of(within(factor));
    x.range = interval_product(x.range, factor);
    x.guard *= size;
    x.strained = size > MOST_HALF;
    x.extreme = (x.extreme || size * USUAL > MOST_HALF) && size_of(x) > MOST_HALF;
    if (is_tiny(size_of(x)) || (size > 0 && size < LEAST_HALF)) x.risks |= RISK_TINY;
    return x;
}

static Magnitude squared(Magnitude x) {
    double size = size_of(x);
    x.range = (Interval){0, x.bounded || x.extreme ? size * size : USUAL};
    x.guard *= x.guard;
    if (!x.bounded) x.risks |= RISK_SQUARE | RISK_PRODUCT;
    return x;
}

static bool is_inverse(const Value *v) {
    const Node *n = before_moves(v)->producer;
    return n && (AMONG(n->op, &op_Rsqrt, &op_Reciprocal) || (n->op == &op_Div && is_constant(n->in[0])));
}

static Magnitude of_product(Magnitudes *m, const Node *n) {
    Magnitude a = operand(m, n->in[0]), b = operand(m, n->in[1]), y = either(a, b);
    if (is_constant(n->in[0]) || is_constant(n->in[1]))
        return is_constant(n->in[0]) ? scaled(b, a.range) : scaled(a, b.range);
    if (n->in[0] == n->in[1]) return squared(a);
    y.range = interval_product(a.range, b.range);
    y.inverse = false;
    y.risks &= ~RISK_FADING;
    if (!y.extreme && !a.bounded && !b.bounded) y.range = (Interval){y.range.min < 0 ? -USUAL : 0, USUAL};
    if (is_inverse(n->in[0]) || is_inverse(n->in[1]))
        return (Magnitude){.range = y.range, .risks = y.risks & RISK_DIGITS};
    if (!a.bounded && !b.bounded) y.risks |= RISK_PRODUCT;
    return y;
}

/* One over `x` to that power. */
static Magnitude inverted(Magnitude x, double power) {
    bool overflows = x.guard && pow(x.guard, -power) > MOST_HALF;
    return (Magnitude){.range = x.range.min >= 0 ? POSITIVE : ORDINARY.range,
                       .risks = x.risks & RISK_DIGITS,
                       .inverse = overflows || (power == 1 && (x.risks & RISK_SQUARE || size_of(x) > MOST_HALF))};
}

static Magnitude of_inverse(Magnitudes *m, const Node *n) {
    return inverted(operand(m, n->in[0]), n->op == &op_Rsqrt ? 0.5 : 1);
}

/* A quotient of two computed values is how a model makes a value ordinary. */
static Magnitude of_quotient(Magnitudes *m, const Node *n) {
    Magnitude a = operand(m, n->in[0]), b = operand(m, n->in[1]);
    if (is_constant(n->in[0])) return scaled(inverted(b, 1), a.range);
    if (is_constant(n->in[1]) && b.range.min * b.range.max > 0) {
        Magnitude y = scaled(a, (Interval){1 / b.range.max, 1 / b.range.min});
        y.strained |= b.extreme || size_of(b) < LEAST_HALF;
        return y;
    }
    if (a.bounded && b.bounded && b.range.min > 0) {
        a.range = interval_product(a.range, (Interval){1 / b.range.max, 1 / b.range.min});
        return a;
    }
    bool positive = a.range.min >= 0 && b.range.min >= 0;
    return (Magnitude){.range = positive ? POSITIVE : ORDINARY.range,
                       .guard = a.guard,
                       .risks = (a.risks | b.risks) & RISK_DIGITS,
                       .strained = is_constant(n->in[1]) && b.extreme};
}

static Magnitude at_least(Magnitude x, Magnitude low) {
    Magnitude y = guarded(guarded(either(x, low), low), x);
    y.range.min = fmax(x.range.min, low.range.min);
    y.bounded |= x.range.max <= 0 && low.bounded;
    if (y.range.min >= LEAST_HALF) y = unguarded(y);
    y.extreme &= size_of(y) > MOST_HALF;
    return y;
}

/* A bound just below 1 guards `1 - x`. */
static Magnitude at_most(Magnitude x, Magnitude high) {
    Magnitude y = negated(at_least(negated(x), negated(high)));
    y.guard = high.bounded && is_tiny(1 - high.range.max) ? fmax(x.guard, 1 - high.range.max) : x.guard;
    return y;
}

/* An infinite bound has no finite elements, and leaves the range alone. */
static bool is_bound(Magnitudes *m, const Value *v) {
    double number;
    return v && !(known_float(&m->job->model->scratch, v, &number) && isinf(number));
}

static Magnitude of_clip(Magnitudes *m, const Node *n) {
    Magnitude y = operand(m, n->in[0]);
    for (int i = 1; i < n->in_count; i++) {
        bool from_below = n->op == &op_Max || (n->op == &op_Clip && i == 1);
        if (is_bound(m, n->in[i])) y = (from_below ? at_least : at_most)(y, operand(m, n->in[i]));
    }
    if (y.bounded) y.risks &= ~RISK_SCALE;
    return y;
}

static Magnitude of_signs(Magnitudes *m, const Node *n) {
    Magnitude x = operand(m, n->in[0]);
    if (n->op == &op_Neg) return negated(x);
    x.range = (Interval){0, n->op == &op_Abs ? size_of(x) : fmax(x.range.max, 0)};
    return x;
}

static Magnitude of_root(Magnitudes *m, const Node *n) {
    Magnitude x = operand(m, n->in[0]);
    x.range = (Interval){0, x.bounded || x.extreme ? sqrt(size_of(x)) : USUAL};
    x.guard = sqrt(x.guard);
    x.risks &= ~(RISK_SQUARE | RISK_PRODUCT | RISK_TINY);
    x.extreme &= size_of(x) > MOST_HALF;
    x.inverse = false;
    return x;
}

static Magnitude of_power(Magnitudes *m, const Node *n) {
    double exponent;
    if (!known_float(&m->job->model->scratch, n->in[1], &exponent)) exponent = 2;
    if (exponent < 0) return inverted(operand(m, n->in[0]), -exponent);
    return exponent < 1 ? of_root(m, n) : squared(operand(m, n->in[0]));
}

static Magnitude of_exponential(Magnitudes *m, const Node *n) {
    Magnitude x = operand(m, n->in[0]);
    bool bounded = n->op == &op_Exp && (x.bounded || x.range.max <= 0);
    Magnitude y = {{n->op == &op_Exp ? 0 : -USUAL, bounded ? exp(fmin(x.range.max, logf(FLT_MAX))) : USUAL}};
    y.bounded = bounded;
    y.risks = (x.risks & RISK_DIGITS) | RISK_FADING | (bounded ? 0 : RISK_SQUARE);
    return y;
}

/* Terms of both signs mostly cancel. A sum of an unknown number of terms may be of any size. */
static Magnitude of_total(Magnitudes *m, const Node *n) {
    Magnitude x = operand(m, n->in[0]);
    Dim terms = count_of(n->in[0]);
    int64_t axis;
    if (n->op != &op_CumSum)
        terms = dim_floor_div(terms, dim_max(count_of(n->out[0]), dim_of(1)));
    else if (known_int(&m->job->model->scratch, n->in[1], &axis))
        terms = dim_at(n->in[0], axis);
    double count = (double)min_int(dim_bounds(terms).max, INT32_MAX), typical = x.bounded ? 1 : 1 / USUAL;
    double growth = fmax(x.range.min >= 0 ? count * typical : sqrt(count), 1);
    x.range = interval_product(x.range, (Interval){growth, growth});
    x.risks &= ~RISK_FADING;
    return x;
}

/* An integer that may be anything is an id, a count or a flag. */
static Magnitude of_cast(Magnitudes *m, const Node *n) {
    if (is_float(dtype_of(n->in[0]))) return operand(m, n->in[0]);
    Interval range = interval_of(&m->job->model->scratch, n->in[0]);
    Magnitude y = range.min <= INT32_MIN ? ORDINARY : within(range);
    if (dtype_of(n->in[0]) != BOOL) y.risks = RISK_DIGITS;
    return y;
}

static Magnitude of_range(Magnitudes *m, const Node *n) {
    Magnitude y = either(operand(m, n->in[0]), operand(m, n->in[1]));
    y.risks |= RISK_DIGITS;
    return y;
}

static Magnitude of_pair(Magnitudes *m, const Node *n) {
    (void)m;
    Grid g;
    return grid_of(n, &g) ? within((Interval){grid_min(g), grid_max(g)}) : ORDINARY;
}

/* Weights without a sign, such as a bank of filters, only add up what they are given. The largest weight overstates the
 * others, so the gain grows slowly with their number. */
static Magnitude of_weights(Magnitudes *m, const Node *n, const Value *data, const Value *weights) {
    Magnitude x = operand(m, data), w = operand(m, weights), y = ORDINARY;
    double gain = size_of(w) * pow((double)max_int(size_at(data, n->op == &op_Conv ? 1 : -1), 1), 0.25);
    if (w.range.min >= 0) y = either(y, x);
    if (x.extreme || gain * USUAL > MOST_HALF || is_tiny(gain * USUAL)) {
        y = scaled(x, (Interval){-gain, gain});
        y.risks &= RISK_TINY;
        y.bounded = false;
    }
    y.risks = (y.risks & ~RISK_DIGITS) | (x.risks & RISK_SCALE);
    if (size_of(w) > 0 && size_of(w) < 4 * LEAST_HALF) y.risks |= RISK_TINY;
    return y;
}

static Magnitude of_layer(Magnitudes *m, const Node *n) {
    int data = is_foreign(n->op) ? m->layer_input(n) : 0;
    const Value *x = n->in[data], *w = n->in[1];
    if (is_constant(x) && !is_constant(w)) return of_weights(m, n, w, x);
    Magnitude a = operand(m, x), b = operand(m, w);
    if (n->op == &op_MatMul && size_at(x, -1) == 1) return of_product(m, n);
    Magnitude y = is_constant(w) ? of_weights(m, n, x, w) : a.extreme || b.extreme ? either(a, b) : ORDINARY;
    if (n->op == &op_MatMul && !is_constant(w) && !a.bounded && !b.bounded) y.risks |= RISK_PRODUCT;
    for (int i = 2; i < n->in_count; i++) {
        Magnitude bias = is_constant(n->in[i]) ? operand(m, n->in[i]) : ORDINARY;
        if (bias.extreme) y = either(y, bias);
    }
    return y;
}

/* Its result is ordinary, unless its parameters are not. */
static Magnitude of_norm(Magnitudes *m, const Node *n) {
    Magnitude y = ORDINARY;
    for (int i = 1; i < n->in_count; i++) y.strained |= is_constant(n->in[i]) && operand(m, n->in[i]).extreme;
    if (n->op == &op_BatchNormalization) y.risks = operand(m, n->in[0]).risks & RISK_SCALE;
    return y;
}

static Magnitude of_attention(Magnitudes *m, const Node *n) { return either(ORDINARY, operand(m, n->in[2])); }

static Magnitude of_logarithm(Magnitudes *m, const Node *n) {
    return (Magnitude){.range = ORDINARY.range, .risks = operand(m, n->in[0]).risks & RISK_DIGITS};
}

enum { UNDONE = RISK_SQUARE | RISK_PRODUCT, DIVIDED = UNDONE | RISK_GUARD };

/* An op without a row gives its first input's elements, or what lies near them. */
typedef struct {
    const Op *op;
    Magnitude (*estimate)(Magnitudes *m, const Node *n); /* null where `range` always holds */
    unsigned shows[2];                                   /* the risks of its first two inputs that it makes live */
    Interval range;
    unsigned risks;
} Row;

static Magnitude of_first(Magnitudes *m, const Node *n) { return n->in_count ? operand(m, n->in[0]) : ORDINARY; }

// clang-format off
static const Row ROWS[] = {
    {.op = &op_Add, .estimate = of_sum}, {.op = &op_Sub, .estimate = of_sum}, {.op = &op_Mul, .estimate = of_product},
    {.op = &op_Div, .estimate = of_quotient, .shows = {UNDONE, DIVIDED}},
    {.op = &op_Reciprocal, .estimate = of_inverse, .shows = {DIVIDED}}, {.op = &op_Rsqrt, .estimate = of_inverse, .shows = {DIVIDED}},
    {.op = &op_Sqrt, .estimate = of_root, .shows = {UNDONE}}, {.op = &op_Pow, .estimate = of_power, .shows = {DIVIDED}},
    {.op = &op_Log, .estimate = of_logarithm, .shows = {DIVIDED | RISK_FADING}}, {.op = &op_LogSoftmax, .estimate = of_logarithm},
    {.op = &op_Exp, .estimate = of_exponential}, {.op = &op_Expm1, .estimate = of_exponential}, {.op = &op_Sinh, .estimate = of_exponential}, {.op = &op_Cosh, .estimate = of_exponential},
    {.op = &op_Max, .estimate = of_clip}, {.op = &op_Min, .estimate = of_clip}, {.op = &op_Clip, .estimate = of_clip},
    {.op = &op_Abs, .estimate = of_signs}, {.op = &op_Neg, .estimate = of_signs}, {.op = &op_Relu, .estimate = of_signs},
    {.op = &op_Where, .estimate = of_choice}, {.op = &op_Concat, .estimate = of_choice}, {.op = &op_Pad, .estimate = of_choice}, {.op = &op_ScatterND, .estimate = of_choice},
    {.op = &op_ReduceSum, .estimate = of_total}, {.op = &op_CumSum, .estimate = of_total}, {.op = &op_ReduceProd, .estimate = of_exponential},
    {.op = &op_Cast, .estimate = of_cast}, {.op = &op_Range, .estimate = of_range}, {.op = &op_FakeQuantize, .estimate = of_pair},
    {.op = &op_Conv, .estimate = of_layer}, {.op = &op_ConvTranspose, .estimate = of_layer}, {.op = &op_DeformConv, .estimate = of_layer}, {.op = &op_Gemm, .estimate = of_layer},
    {.op = &op_MatMul, .estimate = of_layer}, {.op = &op_Attention, .estimate = of_attention},
    {.op = &op_BatchNormalization, .estimate = of_norm}, {.op = &op_GroupNormalization, .estimate = of_norm}, {.op = &op_InstanceNormalization, .estimate = of_norm},
    {.op = &op_LayerNormalization, .estimate = of_norm}, {.op = &op_RMSNormalization, .estimate = of_norm}, {.op = &op_DequantizeLinear, .estimate = of_norm},
    {.op = &op_LSTM, .estimate = of_norm}, {.op = &op_GRU, .estimate = of_norm}, {.op = &op_RNN, .estimate = of_norm},
    {.op = &op_Floor, .estimate = of_first, .shows = {RISK_DIGITS}}, {.op = &op_Ceil, .estimate = of_first, .shows = {RISK_DIGITS}}, {.op = &op_Round, .estimate = of_first, .shows = {RISK_DIGITS}},
    {.op = &op_Trunc, .estimate = of_first, .shows = {RISK_DIGITS}}, {.op = &op_Mod, .estimate = of_first, .shows = {RISK_DIGITS}}, {.op = &op_Tan, .estimate = of_logarithm, .shows = {RISK_DIGITS}},
    {.op = &op_Sin, .shows = {RISK_DIGITS}, .range = {-1, 1}}, {.op = &op_Cos, .shows = {RISK_DIGITS}, .range = {-1, 1}},
    {.op = &op_Sigmoid, .range = {0, 1}, .risks = RISK_FADING}, {.op = &op_Softmax, .range = {0, 1}, .risks = RISK_FADING},
    {.op = &op_HardSigmoid, .range = {0, 1}}, {.op = &op_Tanh, .range = {-1, 1}}, {.op = &op_Erf, .range = {-1, 1}},
    {.op = &op_Sign, .range = {-1, 1}}, {.op = &op_Asin, .range = {-2, 2}}, {.op = &op_Atan, .range = {-2, 2}},
    {.op = &op_Acos, .range = {0, 4}}, {.op = &op_Atan2, .shows = {UNDONE, UNDONE}, .range = {-4, 4}},
};
// clang-format on

static const Row *row_of(const Magnitudes *m, const Node *n) {
    static const Row PLAIN = {NULL, of_first}, LAYER = {NULL, of_layer}, OPAQUE = {NULL, of_norm};
    if (n->body_count) return &OPAQUE;
    if (is_foreign(n->op) && m->layer_input && m->layer_input(n) >= 0) return &LAYER;
    for (const Row *row = ROWS; row < ROWS + COUNT_OF(ROWS); row++)
        if (row->op == n->op) return row;
    return n->in_count && n->in[0] && is_float(dtype_of(n->in[0])) ? &PLAIN : &OPAQUE;
}

static void estimate(Magnitudes *m, const Node *n) {
    const Row *row = row_of(m, n);
    bool gives_floats = false;
    for (int i = 0; i < n->out_count; i++) gives_floats |= is_variable(n->out[i]);
    if (!gives_floats) return;
    Magnitude y =
        row->estimate ? row->estimate(m, n) : (Magnitude){.range = row->range, .risks = row->risks, .bounded = true};
    if (!AMONG(n->op, &op_Mul, &op_Div) && row->estimate != of_layer && row->estimate != of_norm) y.strained = false;
    y = guarded(y, y);
    y.risks = y.guard ? y.risks | RISK_GUARD : y.risks & ~RISK_GUARD;
    y.live = 0;
    y.pinned = false;
    for (int i = 0; i < n->out_count; i++)
        if (!slot_of(m, n->out[i])->pinned) *slot_of(m, n->out[i]) = y;
}

/* Which risks are live, from the outputs back. */

/* A tiny term is lost in a sum in any precision. */
static bool absorbs(const Magnitudes *m, const Node *n, int input) {
    return AMONG(n->op, &op_Add, &op_Sub) && (is_variable(n->in[1 - input]) || is_guard(magnitude_of(m, n->in[input])));
}

static unsigned shown_by(const Magnitudes *m, const Node *n, int input) {
    Magnitude y = magnitude_of(m, n->out[0]);
    if (y.pinned) return 0;
    bool by_constant = n->op == &op_Div && is_constant(n->in[1]), rescales = y.live & RISK_TINY || y.extreme;
    unsigned shown = y.live | (input < 2 && !by_constant ? row_of(m, n)->shows[input] : 0);
    if (n->op == &op_Cast && is_integer(dtype_of(n->out[0]))) shown |= RISK_DIGITS;
    if (!(y.risks & RISK_TINY) && !absorbs(m, n, input)) shown |= RISK_TINY;
    if (rescales && (AMONG(n->op, &op_Mul, &op_Div) || row_of(m, n)->estimate == of_layer)) shown |= RISK_SCALE;
    return shown;
}

static void show(Magnitudes *m, const Value *v, unsigned risks) {
    if (is_variable(v)) slot_of(m, v)->live |= magnitude_of(m, v).risks & risks;
}

static void find_live(Magnitudes *m, const Graph *g) {
    for (int i = 0; i < g->results->in_count; i++) show(m, g->results->in[i], RISK_SQUARE | RISK_TINY);
    for (const Node *n = g->results->prev; !is_results(n); n = n->prev) {
        for (int i = 0; i < n->body_count; i++) find_live(m, n->bodies[i]);
        for (int i = 0; n->out_count && i < n->in_count; i++) {
            if (!is_variable(n->in[i])) continue;
            unsigned shown = shown_by(m, n, i);
            for (int k = 1; k < n->out_count; k++) shown |= magnitude_of(m, n->out[k]).live;
            show(m, n->in[i], shown);
        }
    }
}

void find_magnitudes(Magnitudes *m) {
    Model *model = m->job->model;
    for (int i = 0; i < model->graph->in_count; i++)
        *slot_of(m, model->graph->in[i]) = (Magnitude){.range = ORDINARY.range, .risks = RISK_DIGITS | RISK_SCALE};
    EACH_NODE_DEEP (n, model->graph) {
        ArenaMark mark = arena_mark(&model->scratch);
        estimate(m, n);
        arena_rewind(&model->scratch, mark);
    }
    find_live(m, model->graph);
}

static bool overflows(Magnitude x) { return x.inverse || size_of(x) > MOST_HALF; }

bool is_wide(const Magnitudes *m, const Value *v) {
    Magnitude x = magnitude_of(m, v);
    return is_variable(v) && (x.live || x.strained || overflows(x));
}

bool has_wide_value(const Magnitudes *m, const Node *n) {
    for (int i = 0; i < n->out_count; i++)
        if (is_wide(m, n->out[i])) return true;
    for (int i = 0; i < n->in_count; i++) {
        Magnitude x = magnitude_of(m, n->in[i]);
        if (is_variable(n->in[i]) && (overflows(x) || (x.live && x.live & shown_by(m, n, i)))) return true;
    }
    return false;
}

/* The part of a tensor's range that its readers can tell apart. A grid need not reach beyond it. */
#include "passes/quant/calibration/calibration.h"
#include "passes/quant/scan.h"

#include <math.h>

enum { MOST_STEPS = 4 };

static const Interval EVERYTHING = {-INFINITY, INFINITY};

/* A bound that is shifted may fall between two steps of the grid before, so it is moved out a little. */
static const double MARGIN = 1.01;

/* Beyond these bounds an op is flat, or within half a step of that where its result is rounded to 8 bits. */
static const struct {
    const Op *op;
    Interval bounds;
    bool needs_rounding;
} FLAT_BEYOND[] = {
    {.op = &op_Relu, .bounds = {0, INFINITY}},
    {.op = &op_HardSwish, .bounds = {-3, INFINITY}},
    {.op = &op_Gelu, .bounds = {-4.5, INFINITY}},
    {.op = &op_Sigmoid, .bounds = {-6.4, 6.4}, .needs_rounding = true},
    {.op = &op_Tanh, .bounds = {-3.2, 3.2}, .needs_rounding = true},
};

static Interval matters_within(const Calibration *c, const Value *v, int steps);

static Interval clip_bounds(Arena *a, const Node *n) {
    Interval bounds = EVERYTHING;
    if (n->in[1]) known_float(a, n->in[1], &bounds.min);
    if (n->in[2]) known_float(a, n->in[2], &bounds.max);
    return bounds;
}

/* Whether `gate` is a rising function of `x` that is 0 where `x` is too low to matter to it. */
static bool is_gate_of(Arena *a, const Value *gate, const Value *x) {
    const Node *n = gate->producer;
    if (!n || (n->op != &op_Sigmoid && (n->op != &op_Clip || clip_bounds(a, n).min != 0))) return false;
    const Value *t = n->in[0];
    if (producer(t, &op_Add) && is_constant(t->producer->in[1])) t = t->producer->in[0];
    if (producer(t, &op_Mul) && is_constant(t->producer->in[1]) && finite_range(a, t->producer->in[1]->tensor).min > 0)
        t = t->producer->in[0];
    return t == x;
}

/* Through a sum or a product with a constant. */
static Interval matters_before(const Calibration *c, const Node *n, int steps) {
    Interval k = finite_range(&c->job->model->scratch, n->in[1]->tensor), y = matters_within(c, n->out[0], steps - 1);
    if (n->op == &op_Add) return (Interval){(y.min - k.max) * MARGIN, (y.max - k.min) * MARGIN};
    return k.min > 0 ? (Interval){y.min / k.min, y.max / k.min} : EVERYTHING;
}

static Interval matters_to(const Calibration *c, const Use *use, int steps) {
    Arena *a = &c->job->model->scratch;
    const Node *n = use->node;
    if (n->op == &op_Mul && is_gate_of(a, n->in[!use->index], n->in[use->index])) return (Interval){0, INFINITY};
    if (use->index) return EVERYTHING;
    for (int i = 0; i < COUNT_OF(FLAT_BEYOND); i++)
        if (FLAT_BEYOND[i].op == n->op && (role_of(c, n) || !FLAT_BEYOND[i].needs_rounding))
            return FLAT_BEYOND[i].bounds;
    if (n->op == &op_Swish && attr_float(n, "alpha") > 0) return (Interval){-6.4 / attr_float(n, "alpha"), INFINITY};
    if (n->op == &op_Clip) return clip_bounds(a, n);
    bool passes = steps && AMONG(n->op, &op_Add, &op_Mul) && is_constant(n->in[1]);
    return passes ? matters_before(c, n, steps) : EVERYTHING;
}

static Interval matters_within(const Calibration *c, const Value *v, int steps) {
    Interval all = {0, 0};
    EACH_USE (use, v) all = interval_hull(all, matters_to(c, use, steps));
    return all;
}

Interval what_matters(const Calibration *c, const Value *v) {
    return dtype_bits(c->dtype) == 8 && is_used(v) ? matters_within(c, v, MOST_STEPS) : EVERYTHING;
}

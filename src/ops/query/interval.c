#include "ops/query/interval.h"

#include "ops/query/grid.h"

#include <math.h>

enum { DEPTH = 8, MOST_SCANNED = 1 << 20, MOST_BRANCHES = 4 };

static const Interval NOTHING = {INFINITY, -INFINITY}, ANYTHING = {-INFINITY, INFINITY}, SIZE = {0, INT32_MAX};

Interval interval_hull(Interval a, Interval b) { return (Interval){fmin(a.min, b.min), fmax(a.max, b.max)}; }
static Interval including(Interval a, double x) { return isnan(x) ? ANYTHING : interval_hull(a, (Interval){x, x}); }

static Interval of_constant(Arena *scratch, const Tensor *t) {
    Tensor distinct = tensor_unbroadcast(t);
    int64_t count = tensor_count(&distinct);
    if (count > MOST_SCANNED) return ANYTHING;
    ArenaMark mark = arena_mark(scratch);
    const double *at = tensor_floats(scratch, &distinct);
    Interval all = count ? NOTHING : (Interval){0, 0};
    for (int64_t i = 0; i < count; i++) all = including(all, at[i]);
    arena_rewind(scratch, mark);
    return all;
}

/* Sizes have 32 bits in the runtimes, and arithmetic on them is taken to fit as well. */
static bool of_sizes(const Value *v, Interval *all) {
    *all = NOTHING;
    for (int64_t i = 0; v->elements && i < count_of(v).value; i++) {
        if (dim_is_unknown(v->elements[i])) return false;
        Bounds b = dim_bounds(v->elements[i]);
        bool symbolic = !dim_is_static(v->elements[i]);
        *all = including(*all, (double)(symbolic ? max_int(b.min, -INT32_MAX) : b.min));
        *all = including(*all, (double)(symbolic ? min_int(b.max, INT32_MAX) : b.max));
    }
    return all->min <= all->max;
}

Interval interval_product(Interval a, Interval b) {
    return including(including(including(including(NOTHING, a.min * b.min), a.min * b.max), a.max * b.min),
                     a.max * b.max);
}

static Interval of_pair(const Node *n, Interval a, Interval b) {
    const Op *op = n->op;
    if (op == &op_Add) return (Interval){a.min + b.min, a.max + b.max};
    if (op == &op_Sub) return (Interval){a.min - b.max, a.max - b.min};
    if (op == &op_Max) return (Interval){fmax(a.min, b.min), fmax(a.max, b.max)};
    if (op == &op_Min) return (Interval){fmin(a.min, b.min), fmin(a.max, b.max)};
    if (op == &op_Mul) return interval_product(a, b);
    if (b.min < 0 || is_float(dtype_of(n->out[0]))) return ANYTHING;
    return op == &op_Mod && !attr_int(n, "fmod") ? (Interval){0, b.max} : including(a, 0);
}

static Interval cast_of(Interval x, DType to) {
    if (to == F32 || to == F64) return (Interval){round_to_dtype(to, x.min), round_to_dtype(to, x.max)};
    return is_integer(to) ? (Interval){trunc(x.min), trunc(x.max)} : ANYTHING;
}

static Interval search(Arena *scratch, const Value *v, int depth);

static double largest_size(Dim size) { return (double)min_int(dim_bounds(size).max, INT32_MAX); }

/* Of any sum of `count` elements or fewer. */
static Interval summed(Interval x, Dim count) {
    return (Interval){fmin(x.min, 0) * largest_size(count), fmax(x.max, 0) * largest_size(count)};
}

static Interval of_node(Arena *scratch, const Node *n, int output, int depth) {
    const Op *op = n->op;
    Grid g;
    if (op == &op_FakeQuantize && grid_of(n, &g)) return (Interval){grid_min(g), grid_max(g)};
    if (AMONG(op, &op_NonZero, &op_Shape)) return SIZE;
    if (AMONG(op, &op_ArgMax, &op_ArgMin) || (op == &op_TopK && output == 1))
        return (Interval){0, largest_size(dim_at(n->in[0], attr_int(n, "axis")))};
    if (AMONG(op, &op_CumSum, &op_ReduceSum) && is_integer(dtype_of(n->in[0])))
        return summed(search(scratch, n->in[0], depth), count_of(n->in[0]));
    if (op == &op_MatMul && is_integer(dtype_of(n->in[0])))
        return summed(interval_product(search(scratch, n->in[0], depth), search(scratch, n->in[1], depth)),
                      dim_at(n->in[0], -1));
    if (AMONG(op, &op_Relu, &op_Abs)) return (Interval){0, INFINITY};
    if (AMONG(op, &op_Neg, &op_Exp)) {
        Interval x = search(scratch, n->in[0], depth);
        return op == &op_Neg ? (Interval){-x.max, -x.min} : (Interval){0, (float)exp(x.max)};
    }
    if ((is_foreign(op) && op->flags & OP_VIEW) ||
        AMONG(op, &op_Reshape, &op_Squeeze, &op_Unsqueeze, &op_Flatten, &op_Transpose, &op_Slice, &op_Gather,
              &op_Expand, &op_Tile, &op_ReduceMax, &op_ReduceMin, &op_Identity, &op_Split, &op_GatherElements,
              &op_GatherND, &op_TopK))
        return search(scratch, n->in[0], depth);
    if (op == &op_Cast) return cast_of(search(scratch, n->in[0], depth), dtype_of(n->out[0]));
    if (op == &op_Clip && n->in[1] && n->in[2])
        return interval_hull(search(scratch, n->in[1], depth), search(scratch, n->in[2], depth));
    if (op == &op_Range) return interval_hull(search(scratch, n->in[0], depth), search(scratch, n->in[1], depth));
    if (n->in_count == 2 && AMONG(op, &op_Add, &op_Sub, &op_Mul, &op_Max, &op_Min, &op_Mod, &op_Div, &op_FloorDiv))
        return of_pair(n, search(scratch, n->in[0], depth), search(scratch, n->in[1], depth));
    if (!AMONG(op, &op_Concat, &op_Where) || n->in_count > MOST_BRANCHES) return ANYTHING;
    Interval all = NOTHING;
    for (int i = op == &op_Where; i < n->in_count; i++) all = interval_hull(all, search(scratch, n->in[i], depth - 1));
    return all;
}

/* TFLite's form of a Loop keeps the counter as the first input too. */
static bool counts_iterations(const Value *v) {
    const Node *owner = v->graph && !v->producer ? v->graph->owner : NULL;
    return owner && v->index == 0 && (owner->op == &op_Loop || same_text(owner->op->name, "WHILE"));
}

/* An integer result that may leave its dtype wraps, and then may be anything. */
static Interval search(Arena *scratch, const Value *v, int depth) {
    Interval found = counts_iterations(v) ? SIZE : ANYTHING;
    if (is_constant(v)) return of_constant(scratch, v->tensor);
    if (v->producer && !of_sizes(v, &found))
        found = depth > 0 ? of_node(scratch, v->producer, v->index, depth - 1) : ANYTHING;
    if (!dtype_of(v) || is_float(dtype_of(v))) return found;
    Interval whole = {dtype_min(dtype_of(v)), dtype_max(dtype_of(v))};
    return found.min >= whole.min && found.max <= whole.max ? found : whole;
}

Interval interval_of(Arena *scratch, const Value *v) { return search(scratch, v, DEPTH); }

double largest_of(Arena *scratch, const Value *v) {
    Interval range = interval_of(scratch, v);
    return fmax(-range.min, range.max);
}

bool is_known_power_of_two(Arena *scratch, const Value *v) {
    double x;
    int exponent;
    return known_float(scratch, v, &x) && fabs(frexp(x, &exponent)) == 0.5;
}

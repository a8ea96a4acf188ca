/* For a device without int64: its ports are int32 already, and the nodes between them follow. */
#include "passes/exact/precision.h"
#include "passes/quant/scan.h"
#include "passes/refusal.h"
#include "write/tflite/devices.h"

#include <math.h>

/* A number beyond this one stands for "no bound", as the ends of int64 do. */
#define SENTINEL 0x1p62

/* Arithmetic on dynamic sizes stays as it is: the shape rules have to go on seeing through it. */
static bool holds_sizes(const Value *v) {
    for (int64_t i = 0; v->elements && i < count_of(v).value; i++)
        if (!dim_is_static(v->elements[i]) && !dim_is_unknown(v->elements[i]) && !dim_is_anonymous(v->elements[i]))
            return true;
    return false;
}

/* Sizes and axes are int64 by their op's signature, and become int32 as builtins are selected. */
static bool is_wide_data(Model *m, const Node *n, int input) {
    if (!n->in[input] || dtype_of(n->in[input]) != I64) return false;
    return input_slot(signature_of(m, n->op), input)->dtypes & DTYPE_BIT(I32);
}

static Interval range_of_constant(Arena *a, const Value *v) {
    return count_of(v).value > MAX_ELEMENTS ? finite_range(a, v->tensor) : interval_of(a, v);
}

/* Whether the node gives the same for the nearest int32s, as a bound does that no int32 reaches. */
static bool may_saturate(Arena *a, const Node *n, int input) {
    Interval range = range_of_constant(a, n->in[input]);
    bool is_low = range.min < INT32_MIN;
    bool is_high = range.max > INT32_MAX;
    if (!is_low && !is_high) return true;
    if (n->op == &op_Slice || AMONG(n->op, &op_Equal, &op_Less, &op_LessOrEqual, &op_Greater, &op_GreaterOrEqual))
        return true;
    if (n->op == &op_Min || (n->op == &op_Clip && input == 2)) return !is_low;
    if (n->op == &op_Max || (n->op == &op_Clip && input == 1)) return !is_high;
    return AMONG(n->op, &op_Where, &op_Pad) && fmin(fabs(range.min), fabs(range.max)) >= SENTINEL;
}

static Value *nearest_int32(Builder *b, Value *v) {
    if (!is_constant(v)) return cast_to(b, v, I32);
    Interval range = range_of_constant(b->arena, v);
    bool fits = range.min >= INT32_MIN && range.max <= INT32_MAX;
    return weights_of(b, cast_to(b, fits ? v : Clip(b, v, INT32_MIN, INT32_MAX), I32));
}

/* Nodes are visited in order, so what has been narrowed comes out of a Cast. */
static bool holds_int32(const Value *v) {
    const Node *n = v->producer;
    if (!n) return false;
    if (n->op == &op_Cast) return !(DTYPE_BIT(dtype_of(n->in[0])) & (DTYPE_BIT(U32) | DTYPE_BIT(U64) | DTYPE_BIT(I64)));
    return holds_sizes(v) || AMONG(n->op, &op_ArgMax, &op_ArgMin) || (n->op == &op_TopK && v->index);
}

static bool can_narrow(Builder *b, const Node *n) {
    bool has_data = false;
    if (is_foreign(n->op) || n->body_count || !n->out_count || holds_sizes(n->out[0])) return false;
    if (AMONG(n->op, &op_Cast, &op_CastLike, &op_BitCast)) return false;
    for (int i = 0; i < (n->op == &op_Slice ? 1 : n->in_count); i++) {
        if (!is_wide_data(b->model, n, i)) continue;
        if (is_constant(n->in[i]) ? !may_saturate(&b->model->scratch, n, i) : !holds_int32(n->in[i])) return false;
        has_data = true;
    }
    return has_data;
}

static Value *narrow_node(Builder *b, Node *n) {
    if (!can_narrow(b, n)) return NULL;
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 0; i < (n->op == &op_Slice ? 1 : n->in_count); i++)
        if (is_wide_data(b->model, n, i)) in[i] = nearest_int32(b, in[i]);
    Values out = build_values(b, n->op, (Values){in, n->in_count}, n->attrs, n->out_count);
    for (int i = 0; i < n->out_count; i++) also_replace(b, n->out[i], cast_to(b, out.at[i], dtype_of(n->out[i])));
    return NULL;
}

/* Only a Cast from 32 bits to int64 is left, which dies once its readers are narrowed. */
static Value *narrow_cast(Builder *b, Node *n) {
    Value *x = n->in[0];
    DType to = dtype_of(n->out[0]);
    if (to == I64 && dtype_of(x) != I32 && holds_int32(n->out[0])) return cast_to(b, cast_to(b, x, I32), I64);
    const Node *inner = dtype_of(x) == I64 ? producer(x, &op_Cast) : NULL;
    return inner && dtype_of(inner->in[0]) == I32 ? cast_to(b, inner->in[0], to) : NULL;
}

const Rule narrowing_rules[] = {
    {.id = "tflite-no-int64", .op = &op_Cast, .apply = narrow_cast, .flags = RULE_REQUIRED},
    {.id = "tflite-no-int64", .apply = narrow_node, .flags = RULE_REQUIRED},
    {0},
};

static const char *passes_int32(Job *job, const Node *n) {
    (void)job;
    return dtype_of(n->out[0]) == I64 ? "its result may pass 2^31, and the device has no int64" : NULL;
}

static bool needs_all_bits(Model *m, const Node *n) {
    Arena *a = &m->scratch;
    if (n->op == &op_BitCast) return dtype_of(n->out[0]) == I64;
    if (n->op == &op_Cast) return dtype_of(n->out[0]) == I64 && !holds_int32(n->out[0]) && dtype_of(n->in[0]) != I64;
    if (n->op == &op_BitShift && dtype_of(n->out[0]) == I64 && attr_is(n, "direction", "LEFT"))
        return largest_of(a, n->in[0]) * exp2(largest_of(a, n->in[1])) > INT32_MAX;
    for (int i = 0; i < n->in_count; i++)
        if (is_constant(n->in[i]) && is_wide_data(m, n, i) && !may_saturate(a, n, i)) return true;
    return false;
}

void narrow_integers(Job *job) {
    Model *m = job->model;
    check_integers(job, passes_int32, INT32_MAX, integer_samples(job));
    EACH_NODE_DEEP (n, m->graph) {
        ArenaMark mark = arena_mark(&m->scratch);
        if (!is_foreign(n->op) && n->out_count && !holds_sizes(n->out[0]) && needs_all_bits(m, n))
            forbid(job, n, "it needs more than 32 bits, and the device has no int64; do this step in your app");
        arena_rewind(&m->scratch, mark);
    }
    run_rules(job, RULE_TABLES(narrowing_rules));
}

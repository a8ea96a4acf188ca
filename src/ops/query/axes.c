#include "ops/query/axes.h"

/* Where a node names the axes that it works along. */
typedef enum { NOWHERE, IN_ATTRIBUTE, IN_INPUT, ALWAYS_LAST } Naming;

enum {
    ALL_INPUTS = 1, /* every input has the frame's axes, not only the first */
    BROADCASTS = 2, /* the frame is the result's, and an input may lack leading axes */
    SPLITS = 4,     /* a named axis may be split, and its factors then are all named */
    STAYS_LAST = 8, /* runtimes are only fast, or only able, along the last axis */
    SIZES_INPUT = 16,
};

struct AxisRule {
    const Op *op;
    Naming naming;
    int input; /* IN_INPUT, SIZES_INPUT */
    unsigned flags;
    bool (*applies)(const Node *n); /* null for always */
};

static bool gathers_along_one_axis(const Node *n) { return rank_of(n->in[1]) == 0 || rank_of(n->in[1]) == 1; }
static bool multiplies_by_matrix(const Node *n) { return rank_of(n->in[1]) == 2; }
static bool is_per_tensor(const Node *n) { return !attr_int(n, "block_size") && rank_of(n->in[1]) == 0; }
static bool is_per_axis(const Node *n) { return !attr_int(n, "block_size") && rank_of(n->in[1]) == 1; }
static bool reduces_something(const Node *n) {
    return !attr_int(n, "noop_with_empty_axes") || (n->in[1] && size_at(n->in[1], 0) > 0);
}

static bool normalizes_last_axis(const Node *n) {
    for (int i = 1; i < n->in_count; i++)
        if (n->in[i] && rank_of(n->in[i]) != 1) return false;
    return attr_int(n, "axis") == -1 || attr_int(n, "axis") == rank_of(n->in[0]) - 1;
}

#define REDUCTION(name)                                                                                                \
    {.op = &op_##name, .naming = IN_INPUT, .input = 1, .flags = SPLITS, .applies = reduces_something}

static const AxisRule POINTWISE = {.flags = ALL_INPUTS | BROADCASTS};
static const AxisRule RULES[] = {
    {.op = &op_Concat, .naming = IN_ATTRIBUTE, .flags = ALL_INPUTS},
    {.op = &op_Split, .naming = IN_ATTRIBUTE},
    {.op = &op_Gather, .naming = IN_ATTRIBUTE, .applies = gathers_along_one_axis},
    {.op = &op_ArgMax, .naming = IN_ATTRIBUTE},
    {.op = &op_ArgMin, .naming = IN_ATTRIBUTE},
    {.op = &op_LpNormalization, .naming = IN_ATTRIBUTE},
    {.op = &op_Softmax, .naming = IN_ATTRIBUTE, .flags = STAYS_LAST},
    {.op = &op_LogSoftmax, .naming = IN_ATTRIBUTE, .flags = STAYS_LAST},
    {.op = &op_TopK, .naming = IN_ATTRIBUTE, .flags = STAYS_LAST},
    {.op = &op_LayerNormalization, .naming = IN_ATTRIBUTE, .flags = STAYS_LAST, .applies = normalizes_last_axis},
    {.op = &op_RMSNormalization, .naming = IN_ATTRIBUTE, .flags = STAYS_LAST, .applies = normalizes_last_axis},
    {.op = &op_MatMul, .naming = ALWAYS_LAST, .flags = STAYS_LAST, .applies = multiplies_by_matrix},
    {.op = &op_QuantizeLinear, .naming = NOWHERE, .applies = is_per_tensor},
    {.op = &op_QuantizeLinear, .naming = IN_ATTRIBUTE, .applies = is_per_axis},
    {.op = &op_DequantizeLinear, .naming = NOWHERE, .applies = is_per_tensor},
    {.op = &op_DequantizeLinear, .naming = IN_ATTRIBUTE, .applies = is_per_axis},
    {.op = &op_Expand, .naming = NOWHERE, .input = 1, .flags = BROADCASTS | SIZES_INPUT},
    {.op = &op_Slice, .naming = IN_INPUT, .input = 3},
    {.op = &op_Pad, .naming = IN_INPUT, .input = 3},
    {.op = &op_CumSum, .naming = IN_INPUT, .input = 1},
    REDUCTION(ReduceL1),
    REDUCTION(ReduceL2),
    REDUCTION(ReduceLogSum),
    REDUCTION(ReduceLogSumExp),
    REDUCTION(ReduceMax),
    REDUCTION(ReduceMean),
    REDUCTION(ReduceMin),
    REDUCTION(ReduceProd),
    REDUCTION(ReduceSum),
    REDUCTION(ReduceSumSquare),
};

static const AxisRule *rule_for(const Node *n) {
    for (const AxisRule *rule = RULES; rule < RULES + COUNT_OF(RULES); rule++)
        if (rule->op == n->op && (!rule->applies || rule->applies(n))) return rule;
    return n->op->flags & OP_POINTWISE ? &POINTWISE : NULL;
}

/* Without a list of axes a Slice names as many as it has starts, and other ops name them all. */
static bool find_named(Arena *a, const Node *n, Frame *f) {
    Naming naming = f->rule->naming;
    if (naming == NOWHERE) return true;
    Ints given = INTS(naming == IN_ATTRIBUTE ? attr_int(n, "axis") : -1);
    if (naming == IN_INPUT) {
        const Value *axes = n->in[f->rule->input];
        given.count = 0;
        if (axes && !known_ints(a, axes, &given)) return false;
        if (axes && !given.count && !(f->rule->flags & SPLITS)) return false;
    }
    int64_t count = given.count ? given.count : n->op == &op_Slice ? size_at(n->in[1], 0) : f->rank;
    if (count < 1 || count > f->rank) return false;
    int64_t *named = NEW(a, int64_t, count);
    for (int64_t i = 0; i < count; i++) named[i] = !given.count ? i : given.at[i] + (given.at[i] < 0 ? f->rank : 0);
    f->named = (Ints){named, count};
    return true;
}

Dims frame_dims(const Frame *f, const Value *v) {
    AxisSet lacking = f->rule->flags & BROADCASTS ? axis_bit(f->rank - rank_of(v)) - 1 : axis_set(f->named);
    if (rank_of(v) == f->rank) lacking = 0;
    Dims dims = {f->rank};
    for (int i = 0, own = 0; i < f->rank; i++) {
        if (has_axis(lacking, i))
            dims.at[i] = dim_of(1);
        else
            dims.at[i] = dim_at(v, own++);
    }
    return dims;
}

static bool join_frame(Frame *f, const Value *main, const Value *v) {
    if (!v) return true;
    if (!type_is_tensor(v->type) || rank_of(v) < 0 || rank_of(v) > f->rank || dim_is(count_of(v), 0)) return false;
    Dims dims = frame_dims(f, v);
    for (int i = 0; i < f->rank; i++) {
        if (dim_is(dims.at[i], 1)) continue;
        f->spread |= axis_bit(i);
        if (!dim_equal(dims.at[i], dim_at(main, i))) f->whole |= axis_bit(i);
    }
    return true;
}

bool frame_of(Arena *a, const Node *n, Frame *f) {
    const AxisRule *rule = rule_for(n);
    if (!rule) return false;
    const Value *main = rule->flags & BROADCASTS ? n->out[0] : n->in[0];
    *f = (Frame){.rule = rule, .rank = rank_of(main), .input_count = rule->flags & ALL_INPUTS ? n->in_count : 1};
    if (f->rank < 1 || n->out[0]->elements || !find_named(a, n, f)) return false;
    if (!(rule->flags & SPLITS)) f->whole = axis_set(f->named);
    f->keeps_last = rule->flags & STAYS_LAST && f->named.at[0] == f->rank - 1;
    for (int i = 0; i < f->input_count; i++)
        if (!join_frame(f, main, n->in[i])) return false;
    for (int i = 0; i < n->out_count; i++)
        if (!join_frame(f, main, n->out[i])) return false;
    return true;
}

bool takes_sizes(const Frame *f) { return f->rule->flags & SIZES_INPUT; }

Node *reframe(Builder *b, const Node *n, const Frame *f, Values inputs, Ints named, Value *sizes) {
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    Attr *attrs = COPY(b->arena, Attr, n->attrs.at, n->attrs.count);
    for (int i = 0; i < inputs.count; i++) in[i] = inputs.at[i];
    if (f->rule->naming == IN_ATTRIBUTE) attrs[attr_of(n, "axis") - n->attrs.at].i = named.at[0];
    if (f->rule->naming == IN_INPUT) {
        const Value *old = in[f->rule->input], *like = n->op == &op_Slice ? in[1] : old;
        Ints shape = {&named.count, !old || rank_of(old) > 0};
        Tensor axes = tensor_from_ints(b->arena, like ? dtype_of(like) : I64, shape, named.at);
        in[f->rule->input] = constant(b, &axes);
    }
    if (takes_sizes(f)) in[f->rule->input] = sizes;
    return build_node(b, n->op, (Values){in, n->in_count}, (Attrs){attrs, n->attrs.count}, n->out_count);
}

bool only_reshapes(const Node *n) {
    return n->op == &op_Reshape || n->op == &op_Flatten || n->op == &op_Squeeze || n->op == &op_Unsqueeze;
}

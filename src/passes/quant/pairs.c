/* Rules on models that are quantized already. None changes a scale or a zero point. */
#include "ops/compose.h"
#include "ops/query/axes.h"
#include "passes/quant/rules.h"
#include "passes/simplify/simplify.h"

#include <math.h>

static bool undoes(const Node *outer, const Op *inner) {
    Grid own, other;
    return grid_of(outer, &own) && grid_of(producer(outer->in[0], inner), &other) && same_grid(own, other);
}

static Value *drop_round_trip(Builder *b, Node *n) {
    if (undoes(n, &op_FakeQuantize))
        return OP(b, QuantizeLinear, n->in[0]->producer->in[0], n->in[1], n->in[2], n->attrs);
    return undoes(n, &op_DequantizeLinear) ? n->in[0]->producer->in[0] : NULL;
}

static Value *drop_second_pair(Builder *b, Node *n) {
    (void)b;
    return undoes(n, &op_FakeQuantize) || undoes(n, &op_DequantizeLinear) ? n->in[0] : NULL;
}

/* The grid saturates where the clip would act. */
static Value *drop_covered_clip(Builder *b, Node *n) {
    const Node *clip = n->in[0]->producer;
    Grid g;
    double low = 0, high = INFINITY;
    if (!clip || (clip->op != &op_Relu && clip->op != &op_Clip) || !grid_of(n, &g)) return NULL;
    if (clip->op == &op_Clip) {
        low = -INFINITY;
        if (clip->in[1] && !known_float(b->arena, clip->in[1], &low)) return NULL;
        if (clip->in[2] && !known_float(b->arena, clip->in[2], &high)) return NULL;
    }
    bool covered = low < grid_min(g) + g.scale / 2 && high > grid_max(g) - g.scale / 2;
    return covered ? fake_quantize(b, clip->in[0], g) : NULL;
}

static bool is_times_half(Arena *a, const Node *n, const Value *x) {
    double factor;
    return n && n->in[0] == x && known_float(a, n->in[1], &factor) && factor == 0.5;
}

/* Integers hold no NaN and no infinity, so they are their own keys: see `ordering_key`. */
static Value *order_integers_plainly(Builder *b, Node *n) {
    const Node *key = producer(n->in[0], &op_Where), *test = key ? producer(key->in[0], &op_IsNaN) : NULL;
    const Node *bound = test && is_constant(key->in[1]) ? key->in[2]->producer : NULL;
    if (!bound || !AMONG(bound->op, &op_Min, &op_Max) ||
        !is_times_half(b->arena, producer(bound->in[0], &op_Mul), test->in[0]))
        return NULL;
    const Value *x = before_moves(test->in[0]);
    bool is_integer = has_integer_ports(job_of(b)) || pair_before(x) || producer(x, &op_DequantizeLinear);
    double most;
    if (!is_integer || !known_float(b->arena, bound->in[1], &most) || fabs(most) != dtype_max(dtype_of(x))) return NULL;
    if (n->op == &op_TopK && is_used(n->out[0])) return NULL;
    Values out = on_other_input(b, n, test->in[0]);
    also_replace(b, n->out[n->out_count - 1], out.at[out.count - 1]);
    return NULL;
}

const Rule ordering_rules[] = {
    {.id = "order-integers-plainly", .op = &op_ArgMax, .apply = order_integers_plainly, .flags = RULE_REQUIRED},
    {.id = "order-integers-plainly", .op = &op_ArgMin, .apply = order_integers_plainly, .flags = RULE_REQUIRED},
    {.id = "order-integers-plainly", .op = &op_TopK, .apply = order_integers_plainly, .flags = RULE_REQUIRED},
    {0},
};

const Rule redundant_pair_rules[] = {
    {.id = "drop-redundant-pair", .op = &op_QuantizeLinear, .apply = drop_round_trip, .level = 1},
    {.id = "drop-redundant-pair", .op = &op_FakeQuantize, .apply = drop_second_pair, .level = 1},
    {.id = "drop-covered-clip", .op = &op_FakeQuantize, .apply = drop_covered_clip, .level = 0},
    {0},
};

static Value *decompose(Builder *b, Node *n) { return n->op->decompose(b, n); }
static Value *fold_quantized_weights(Builder *b, Node *n) { return as_constant(b, n->out[0]); }

static Value *fold_parameters(Builder *b, Node *n) {
    Value *in[3];
    bool changed = false;
    for (int i = 0; i < COUNT_OF(in); i++) {
        if (!(in[i] = as_constant(b, n->in[i])) && n->in[i]) return NULL;
        changed |= in[i] != n->in[i];
    }
    return changed ? OP(b, DequantizeLinear, in[0], in[1], in[2], n->attrs) : NULL;
}

static Value *join_pair(Builder *b, Node *n) {
    Grid g;
    return undoes(n, &op_QuantizeLinear) && grid_of(n, &g) ? fake_quantize(b, n->in[0]->producer->in[0], g) : NULL;
}

/* Integers that are only moved, after a QuantizeLinear or on their way from the caller, are moved as floats instead. */
static Value *quantize_after_move(Builder *b, Node *n) {
    const Node *before = only_moves(n) ? producer(n->in[0], &op_QuantizeLinear) : NULL;
    Grid g;
    if (!grid_of(before, &g)) return NULL;
    Values moved = on_other_input(b, n, fake_quantize(b, before->in[0], g));
    for (int i = 0; i < n->out_count; i++)
        if (is_used(n->out[i])) also_replace(b, n->out[i], quantize_to_grid(b, moved.at[i], g));
    return NULL;
}

static Value *dequantize_before_move(Builder *b, Node *n) {
    const Value *root = before_moves(n->in[0]);
    const Node *move = n->in[0]->producer;
    Grid g;
    if (!move || root->producer || is_constant(root) || !grid_of(n, &g)) return NULL;
    return fake_quantize(b, on_other_input(b, move, dequantize_from_grid(b, move->in[0], g)).at[n->in[0]->index], g);
}

const Rule pair_rules[] = {
    {.id = "quantized-to-pairs", .op = &op_QLinearConv, .apply = decompose, .flags = RULE_REQUIRED},
    {.id = "quantized-to-pairs", .op = &op_QLinearMatMul, .apply = decompose, .flags = RULE_REQUIRED},

    {.id = "quantized-to-pairs", .op = &op_QuantizeLinear, .apply = fold_quantized_weights, .flags = RULE_REQUIRED},
    {.id = "quantized-to-pairs", .op = &op_DequantizeLinear, .apply = fold_parameters, .flags = RULE_REQUIRED},
    {.id = "quantized-to-pairs", .op = &op_DequantizeLinear, .apply = dequantize_before_move, .flags = RULE_REQUIRED},
    {.id = "quantized-to-pairs", .op = &op_DequantizeLinear, .apply = join_pair, .flags = RULE_REQUIRED},
    {.id = "quantized-to-pairs", .apply = quantize_after_move, .flags = RULE_REQUIRED},
    {0},
};

static Value *transpose_weights(Builder *b, Node *n) {
    Quantized q;
    if (!quantized_constant(b->arena, n->in[0], &q)) return NULL;
    Ints perm = transpose_perm(b->arena, n);
    int axis = 0;
    while (axis < perm.count && perm.at[axis] != q.axis) axis++;
    q.integers = tensor_permute(&q.integers, perm.at);
    q.axis = axis;
    return dequantized(b, &q);
}

/* The axis of the scales has to survive whole, with as many elements before it. */
static Value *reshape_weights(Builder *b, Node *n) {
    Quantized q;
    if (!is_static(n->out[0]) || !quantized_constant(b->arena, n->in[0], &q)) return NULL;
    int64_t sizes[MAX_RANK], before = checked_count((Ints){q.integers.sizes, q.axis});
    int rank = rank_of(n->out[0]), axis = 0;
    for (int i = 0; i < rank; i++) sizes[i] = size_at(n->out[0], i);
    while (axis < rank && (sizes[axis] != q.scales.count || checked_count((Ints){sizes, axis}) != before)) axis++;
    if (axis == rank && q.scales.count != 1) return NULL;
    q.integers = tensor_reshape(b->arena, &q.integers, (Ints){sizes, rank});
    q.axis = axis;
    return dequantized(b, &q);
}

const Rule weight_view_rules[] = {
    {.id = "view-quantized-weights", .op = &op_Transpose, .apply = transpose_weights, .flags = RULE_REQUIRED},
    {.id = "view-quantized-weights", .op = &op_Reshape, .apply = reshape_weights, .flags = RULE_REQUIRED},
    {.id = "view-quantized-weights", .op = &op_Squeeze, .apply = reshape_weights, .flags = RULE_REQUIRED},
    {.id = "view-quantized-weights", .op = &op_Unsqueeze, .apply = reshape_weights, .flags = RULE_REQUIRED},
    {.id = "view-quantized-weights", .op = &op_Flatten, .apply = reshape_weights, .flags = RULE_REQUIRED},
    {0},
};

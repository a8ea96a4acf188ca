/* The ops of training that also turn up in trained models: losses and dropout. */
#include "ops/nn_shared.h"

static void loss_shape(Infer *s) {
    if (!expect_rank(s, 0, 2, MAX_RANK) || !expect_choice(s, "reduction", CHOICES("none", "sum", "mean"))) return;
    Dims samples = {rank_of(s->in[0]) - 1};
    for (int i = 0; i < samples.rank; i++) samples.at[i] = dim_at(s->in[0], i ? i + 1 : 0);
    expect_sizes(s, 1, samples.rank, samples.at);
    EXPECT_SIZES(s, 2, dim_at(s->in[0], 1));
    set_shape(s, 0, attr_is(s->node, "reduction", "none") ? samples.rank : 0, samples.at);
    set_shape_like(s, 1, s->in[0]);
}

static Value *sum_of_all(Builder *b, Value *x) {
    return reduce_axes(b, &op_ReduceSum, x, axes_between(b, 0, rank_of(x)), false);
}

static Value *likelihood_loss(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *x = to_working_dtype(b, n->in[0]), *target = cast_to(b, n->in[1], I64);
    Value *ignored = has_attr(n, "ignore_index") ? Equal(b, target, attr_int(n, "ignore_index")) : NULL;
    if (ignored) target = Where(b, ignored, 0, target);
    Value *chosen = OP(b, GatherElements, x, Unsqueeze(b, target, INTS(1)), ATTR("axis", 1));
    Value *weight = n->in[2] ? OP(b, Gather, to_working_dtype(b, n->in[2]), target) : NULL;
    Value *loss = times_optional(b, Neg(b, Squeeze(b, chosen, INTS(1))), weight);
    if (!weight) weight = filled_like(b, loss, 1);
    if (ignored) {
        loss = Where(b, ignored, 0, loss);
        weight = Where(b, ignored, 0, weight);
    }
    if (!attr_is(n, "reduction", "none")) loss = sum_of_all(b, loss);
    if (attr_is(n, "reduction", "mean")) loss = Div(b, loss, sum_of_all(b, weight));
    return cast_to(b, loss, dtype_of(n->in[0]));
}

static Value *cross_entropy_loss(Builder *b, Node *n) {
    Value *logarithms = OP(b, LogSoftmax, n->in[0], ATTR("axis", 1));
    also_replace(b, n->out[1], logarithms);
    return OP(b, NegativeLogLikelihoodLoss, logarithms, n->in[1], n->in[2], n->attrs);
}

static void dropout_shape(Infer *s) {
    if (expect_rank(s, 1, 0, 1) && expect_rank(s, 2, 0, 1)) same_shape(s);
}

static Value *dropout(Builder *b, Node *n) {
    Value *x = n->in[0], *ratio = n->in[1] ? cast_to(b, n->in[1], F32) : scalar_float(b, F32, 0.5);
    double dropped = 0;
    if (n->in[2]) ratio = Squeeze(b, Where(b, n->in[2], ratio, 0));
    if (!n->in[2] || (known_float(b->arena, n->in[2], &dropped) && dropped == 0) ||
        (known_float(b->arena, ratio, &dropped) && dropped == 0)) {
        if (must_give(n, 1)) also_replace(b, n->out[1], filled(b, BOOL, shape_value(b, x), 1));
        return x;
    }
    Value *kept = GreaterOrEqual(b, OP(b, RandomUniformLike, x, ATTR("dtype", F32), *attr_of(n, "seed")), ratio);
    also_replace(b, n->out[1], kept);
    return Where(b, kept, Mul(b, x, cast_to(b, Div(b, 1, Sub(b, 1, ratio)), dtype_of(x))), 0);
}

#define LOSS_ATTRIBUTES "{ignore_index?: int, reduction: string = \"mean\"}"

DEFINE_OP(NegativeLogLikelihoodLoss, "(input: T, target: i32|i64, weight?: T) " LOSS_ATTRIBUTES " -> T; T: float",
          .shape = loss_shape, .decompose = likelihood_loss);
DEFINE_OP(SoftmaxCrossEntropyLoss, "(scores: T, labels: i32|i64, weights?: T) " LOSS_ATTRIBUTES " -> T, T?; T: float",
          .shape = loss_shape, .decompose = cross_entropy_loss);
DEFINE_OP(Dropout, "(data: T, ratio?: float, training_mode?: bool) {seed?: int} -> T, bool?; T: float",
          .shape = dropout_shape, .decompose = dropout, .flags = OP_RANDOM);

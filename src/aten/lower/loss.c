/* Losses. */
#include "aten/lower/nn.h"

enum { NO_REDUCTION, MEAN, SUM };

static Value *total(Builder *b, Value *x) { return ATEN(b, "sum", x); }

static Value *reduced(Builder *b, Call *c, Value *x) {
    int64_t reduction = arg_int(c, "reduction");
    return reduction == NO_REDUCTION ? x : reduction == MEAN ? ATEN(b, "mean", x) : total(b, x);
}

static Value *weighted(Builder *b, Call *c, Value *x) { return scale_and_shift(b, x, optional_arg(c, "weight"), NULL); }
static Value *error(Builder *b, Call *c) { return Sub(b, arg(c, "self"), arg(c, "target")); }
static Value *l1_loss(Builder *b, Call *c) { return reduced(b, c, Abs(b, error(b, c))); }

static Value *mse_loss(Builder *b, Call *c) {
    Value *e = error(b, c);
    return reduced(b, c, Mul(b, e, e));
}

static Value *huber(Builder *b, Value *e, double delta) {
    Value *size = Abs(b, e), *near = Min(b, size, delta);
    return Mul(b, near, Sub(b, size, Mul(b, near, 0.5)));
}

static Value *huber_loss(Builder *b, Call *c) { return reduced(b, c, huber(b, error(b, c), arg_float(c, "delta"))); }

static Value *smooth_l1_loss(Builder *b, Call *c) {
    double beta = arg_float(c, "beta");
    return beta ? reduced(b, c, Div(b, huber(b, error(b, c), beta), beta)) : l1_loss(b, c);
}

static Value *soft_margin_loss(Builder *b, Call *c) {
    return reduced(b, c, OP(b, Softplus, Neg(b, Mul(b, arg(c, "self"), arg(c, "target")))));
}

static Value *binary_cross_entropy(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *t = arg(c, "target");
    Value *log_yes = Max(b, Log(b, x), -100), *log_no = Max(b, OP(b, Log1p, Neg(b, x)), -100);
    return reduced(b, c, weighted(b, c, Sub(b, Mul(b, Sub(b, t, 1), log_no), Mul(b, t, log_yes))));
}

static Value *cross_entropy_of_logits(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *t = arg(c, "target"), *surprise = OP(b, Softplus, Neg(b, x));
    if (has_arg(c, "pos_weight")) surprise = Mul(b, surprise, Add(b, Mul(b, Sub(b, arg(c, "pos_weight"), 1), t), 1));
    return reduced(b, c, weighted(b, c, Add(b, Mul(b, Sub(b, 1, t), x), surprise)));
}

static Value *kl_div(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *t = arg(c, "target");
    if (arg_bool(c, "log_target")) return reduced(b, c, Mul(b, Exp(b, t), Sub(b, t, x)));
    return reduced(b, c, Sub(b, ATEN(b, "xlogy.Tensor", t, t), Mul(b, t, x)));
}

static Value *poisson_nll_loss(Builder *b, Call *c) {
    Value *x = arg(c, "input"), *t = arg(c, "target");
    double eps = arg_float(c, "eps");
    Value *loss =
        arg_bool(c, "log_input") ? Sub(b, Exp(b, x), Mul(b, t, x)) : Sub(b, x, Mul(b, t, Log(b, Add(b, x, eps))));
    Value *stirling = Add(b, Sub(b, Mul(b, t, Log(b, t)), t), Mul(b, Log(b, Mul(b, t, 2 * M_PI)), 0.5));
    return reduced(b, c, arg_bool(c, "full") ? Add(b, loss, Where(b, LessOrEqual(b, t, 1), 0, stirling)) : loss);
}

static Value *hinge_embedding_loss(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *t = arg_as(c, "target", dtype_of(x)),
          *short_by = Relu(b, Sub(b, arg_float(c, "margin"), x));
    return reduced(b, c, Add(b, Where(b, Equal(b, t, 1), 0, short_by), Where(b, Equal(b, t, -1), 0, x)));
}

static Value *margin_ranking_loss(Builder *b, Call *c) {
    Value *lead = Mul(b, arg(c, "target"), Sub(b, arg(c, "input1"), arg(c, "input2")));
    return reduced(b, c, Relu(b, Sub(b, arg_float(c, "margin"), lead)));
}

static Value *cosine_embedding_loss(Builder *b, Call *c) {
    Value *x = arg(c, "input1"), *y = arg(c, "input2"), *t = arg(c, "target");
    Value *xx = Add(b, sum_along(b, Mul(b, x, x), -1, false), 1e-12),
          *yy = Add(b, sum_along(b, Mul(b, y, y), -1, false), 1e-12);
    Value *cosine = Div(b, sum_along(b, Mul(b, x, y), -1, false), Sqrt(b, Mul(b, xx, yy)));
    Value *unlike = Where(b, Equal(b, t, -1), Relu(b, Sub(b, cosine, arg_float(c, "margin"))), 0);
    return reduced(b, c, Where(b, Equal(b, t, 1), Sub(b, 1, cosine), unlike));
}

static Value *distance(Builder *b, Call *c, const char *from, const char *to) {
    return ATEN(b, "pairwise_distance", arg(c, from), arg(c, to), arg_float(c, "p"), arg_float(c, "eps"));
}

static Value *triplet_margin_loss(Builder *b, Call *c) {
    Value *near = distance(b, c, "anchor", "positive"), *far = distance(b, c, "anchor", "negative");
    if (arg_bool(c, "swap")) far = Min(b, far, distance(b, c, "positive", "negative"));
    return reduced(b, c, Relu(b, Sub(b, Add(b, near, arg_float(c, "margin")), far)));
}

static Value *mean_over_classes(Builder *b, Value *x) { return reduce_axes(b, &op_ReduceMean, x, INTS(-1), false); }

static Value *multi_margin_loss(Builder *b, Call *c) {
    Value *x = pad_rank_front(b, arg(c, "self"), 2), *t = reshape_ints(b, arg(c, "target"), INTS(-1, 1));
    Value *short_by = Relu(b, Add(b, Sub(b, arg(c, "margin"), OP(b, GatherElements, x, t, ATTR("axis", 1))), x));
    if (arg_float(c, "p") == 2) short_by = Mul(b, short_by, short_by);
    if (has_arg(c, "weight")) short_by = Mul(b, short_by, OP(b, Gather, pad_rank_front(b, arg(c, "weight"), 1), t));
    Value *loss = mean_over_classes(b, Where(b, Equal(b, axis_positions(b, x, 1), t), 0, short_by));
    return reduced(b, c, unbatched(b, loss, arg(c, "target")));
}

/* A sample's targets end at the first -1. The tensors of rank 3 are (sample, target, class). */
static Value *multilabel_margin_loss(Builder *b, Call *c) {
    Value *self = arg(c, "self"), *x = pad_rank_front(b, self, 2), *t = pad_rank_front(b, arg(c, "target"), 2);
    Value *counts = Unsqueeze(b, Equal(b, OP(b, CumSum, cast_to(b, Less(b, t, 0), I64), 1), 0), INTS(2));
    Value *hits = And(b, counts, Equal(b, Unsqueeze(b, t, INTS(2)), axis_positions(b, x, 1)));
    Value *is_target = reduce_axes(b, &op_ReduceMax, cast_to(b, hits, dtype_of(x)), INTS(1), true);
    Value *scores = Unsqueeze(b, OP(b, GatherElements, x, Max(b, t, 0), ATTR("axis", 1)), INTS(2));
    Value *short_by = Relu(b, Add(b, Sub(b, 1, scores), Unsqueeze(b, x, INTS(1))));
    Value *loss =
        mean_over_classes(b, sum_along(b, Where(b, And(b, counts, Equal(b, is_target, 0)), short_by, 0), 1, false));
    loss = reduced(b, c, rank_of(self) < 2 ? Squeeze(b, loss, INTS(0)) : loss);
    return c->row->variant ? results(c, VALUES(loss, reshape_to(b, is_target, shape_value(b, arg(c, "target")))))
                           : loss;
}

static int class_axis(const Value *x) { return rank_of(x) > 1; }

/* Minus the sum over the classes, each with its weight. */
static Value *class_loss(Builder *b, Call *c, Value *x) {
    x = scale_and_shift(b, x, along_axis(b, optional_arg(c, "weight"), class_axis(x), rank_of(x)), NULL);
    return Neg(b, sum_along(b, x, class_axis(x), false));
}

/* The loss for targets that are class numbers. `weight` gets the total weight of those that count. */
static Value *negative_likelihood(Builder *b, Call *c, Value *x, double smoothing, Value **weight) {
    int axis = class_axis(x);
    Value *t = arg_as(c, "target", I64);
    if (rank_of(t) == rank_of(x)) t = Squeeze(b, t, INTS(0));
    Value *ignored = Equal(b, t, arg_as(c, "ignore_index", I64));
    t = Where(b, ignored, 0, t);
    Value *loss =
        Squeeze(b, Neg(b, OP(b, GatherElements, x, Unsqueeze(b, t, INTS(axis)), ATTR("axis", axis))), INTS(axis));
    Value *weights = has_arg(c, "weight") ? OP(b, Gather, arg(c, "weight"), t) : NULL;
    loss = scale_and_shift(b, loss, weights, NULL);
    if (smoothing) {
        Value *spread = Div(b, class_loss(b, c, x), cast_to(b, size_value(b, x, axis), dtype_of(x)));
        loss = Add(b, Mul(b, loss, 1 - smoothing), Mul(b, spread, smoothing));
    }
    loss = Where(b, ignored, 0, loss);
    *weight = total(b, Where(b, ignored, 0, weights ? weights : scalar_float(b, dtype_of(x), 1)));
    return arg_int(c, "reduction") == MEAN ? Div(b, total(b, loss), *weight) : reduced(b, c, loss);
}

static Value *nll_loss(Builder *b, Call *c) {
    Value *weight, *loss = negative_likelihood(b, c, arg(c, "self"), 0, &weight);
    if (!c->row->variant) return loss;
    return results(c, VALUES(loss, rank_of(loss) ? scalar_float(b, dtype_of(loss), 0) : weight));
}

static Value *cross_entropy(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *t = arg(c, "target"), *weight;
    double smoothing = arg_float(c, "label_smoothing");
    x = OP(b, LogSoftmax, x, ATTR("axis", class_axis(x)));
    if (!is_float(dtype_of(t))) return negative_likelihood(b, c, x, smoothing, &weight);
    t = cast_to(b, t, dtype_of(x));
    if (smoothing)
        t = Add(b, Mul(b, t, 1 - smoothing),
                Div(b, smoothing, cast_to(b, size_value(b, x, class_axis(x)), dtype_of(x))));
    ignore_args(c, "ignore_index");
    return reduced(b, c, class_loss(b, c, Mul(b, x, t)));
}

const Lowering loss_lowerings[] = {
    {.calls = "l1_loss", .lower = l1_loss, .flags = PROMOTES},
    {.calls = "mse_loss", .lower = mse_loss, .flags = PROMOTES},
    {.calls = "huber_loss", .lower = huber_loss, .flags = PROMOTES},
    {.calls = "smooth_l1_loss", .lower = smooth_l1_loss, .flags = PROMOTES},
    {.calls = "soft_margin_loss", .lower = soft_margin_loss, .flags = PROMOTES},
    {.calls = "binary_cross_entropy", .lower = binary_cross_entropy, .flags = PROMOTES},
    {.calls = "binary_cross_entropy_with_logits", .lower = cross_entropy_of_logits, .flags = PROMOTES},
    {.calls = "kl_div", .lower = kl_div, .flags = TO_FLOAT},
    {.calls = "poisson_nll_loss", .lower = poisson_nll_loss, .flags = TO_FLOAT},
    {.calls = "hinge_embedding_loss", .lower = hinge_embedding_loss},
    {.calls = "margin_ranking_loss", .lower = margin_ranking_loss, .flags = TO_FLOAT},
    {.calls = "cosine_embedding_loss", .lower = cosine_embedding_loss, .flags = TO_FLOAT},
    {.calls = "triplet_margin_loss", .lower = triplet_margin_loss, .flags = TO_FLOAT},
    {.calls = "multi_margin_loss", .lower = multi_margin_loss},
    {.calls = "multilabel_margin_loss", .lower = multilabel_margin_loss},
    {.calls = "multilabel_margin_loss_forward", .lower = multilabel_margin_loss, .variant = true},
    {.calls = "nll_loss nll_loss2d nll_loss_nd", .lower = nll_loss},
    {.calls = "nll_loss_forward nll_loss2d_forward", .lower = nll_loss, .variant = true},
    {.calls = "cross_entropy_loss", .lower = cross_entropy},
    {0},
};

/* Normalizations. Statistics are taken in at least f32. */
#include "ops/nn_shared.h"

static Value *mean_over(Builder *b, Value *x, Ints axes) { return reduce_axes(b, &op_ReduceMean, x, axes, true); }

/* Pow, Sqrt and then Div are the form in which runtimes recognise a layer or RMS norm, and fuse it. */
static Value *mean_square(Builder *b, Value *x, Ints axes) {
    return mean_over(b, Pow(b, x, scalar_int(b, dtype_of(x), 2)), axes);
}

typedef struct {
    Value *mean, *centred, *variance;
} Moments;

static Moments moments(Builder *b, Value *x, Ints axes) {
    Value *mean = mean_over(b, x, axes), *centred = Sub(b, x, mean);
    return (Moments){.mean = mean, .centred = centred, .variance = mean_over(b, Mul(b, centred, centred), axes)};
}

static Value *deviation(Builder *b, const Node *n, Value *variance) {
    return Sqrt(b, Add(b, variance, attr_float(n, "epsilon")));
}

static DType stash_dtype(const Node *n) { return has_attr(n, "stash_type") ? attr_dtype(n, "stash_type") : F32; }
static Value *stashed(Builder *b, const Node *n, Value *x) {
    return stash_dtype(n) == F64 ? cast_to(b, x, F64) : to_working_dtype(b, x);
}

static Value *per_channel(Builder *b, Value *vector, const Value *x) {
    return along_axis(b, cast_to(b, vector, dtype_of(x)), 1, rank_of(x));
}

/* Every input after the first has one element for each channel. */
static bool check_channel_inputs(Infer *s) {
    Dim channels = rank_of(s->in[0]) > 1 ? dim_at(s->in[0], 1) : dim_of(1);
    for (int i = 1; i < s->node->in_count; i++)
        if (!EXPECT_SIZES(s, i, channels)) return false;
    return true;
}

static void batch_norm_shape(Infer *s) {
    if (!expect_rank(s, 0, 1, MAX_RANK) || !check_channel_inputs(s)) return;
    set_shape_like(s, 0, s->in[0]);
    set_shape_like(s, 1, s->in[3]);
    set_shape_like(s, 2, s->in[4]);
}

static Value *moving_average(Builder *b, const Node *n, Value *old, Value *batch) {
    double momentum = attr_float(n, "momentum");
    Value *sum = Add(b, Mul(b, cast_to(b, old, dtype_of(batch)), momentum), Mul(b, batch, 1 - momentum));
    return cast_to(b, sum, dtype_of(old));
}

static Value *batch_norm(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *x = to_working_dtype(b, n->in[0]);
    DType dtype = dtype_of(x);
    Value *mean = cast_to(b, n->in[3], dtype), *variance = cast_to(b, n->in[4], dtype);
    Value *next_mean = n->in[3], *next_variance = n->in[4];
    if (attr_int(n, "training_mode")) {
        int64_t axes[MAX_RANK] = {0}; /* all but the channels */
        for (int i = 2; i < rank_of(x); i++) axes[i - 1] = i;
        Moments m = moments(b, x, (Ints){axes, max_int(rank_of(x) - 1, 1)});
        mean = merge_axes(b, m.mean, 0, rank_of(x));
        variance = merge_axes(b, m.variance, 0, rank_of(x));
        next_mean = moving_average(b, n, n->in[3], mean);
        next_variance = moving_average(b, n, n->in[4], variance);
    }
    also_replace(b, n->out[1], next_mean);
    also_replace(b, n->out[2], next_variance);
    Value *factor = Div(b, cast_to(b, n->in[1], dtype), deviation(b, n, variance));
    Value *shift = Sub(b, cast_to(b, n->in[2], dtype), Mul(b, mean, factor));
    return cast_to(b, Add(b, Mul(b, x, per_channel(b, factor, x)), per_channel(b, shift, x)), dtype_of(n->in[0]));
}

static void instance_norm_shape(Infer *s) {
    if (expect_rank(s, 0, 2, MAX_RANK) && check_channel_inputs(s)) same_shape(s);
}

static Value *instance_norm(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *x = to_working_dtype(b, n->in[0]);
    Moments m = moments(b, x, axes_between(b, 2, rank_of(x)));
    Value *factor = Div(b, per_channel(b, n->in[1], x), deviation(b, n, m.variance));
    return cast_to(b, Add(b, Mul(b, m.centred, factor), per_channel(b, n->in[2], x)), dtype_of(n->in[0]));
}

static void group_norm_shape(Infer *s) {
    instance_norm_shape(s);
    if (expect_at_least(s, "num_groups", 1))
        expect_divisible(s, dim_at(s->in[0], 1), dim_of(attr_int(s->node, "num_groups")), "the number of channels");
}

static Value *group_norm(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *x = stashed(b, n, n->in[0]);
    int64_t groups = attr_int(n, "num_groups");
    Value *members = Div(b, count_between(b, x, 1, rank_of(x)), groups), *each_group = SIZES(b, groups);
    Value *y = reshape_to(b, x, SIZES(b, size_value(b, x, 0), groups, members));
    y = OP(b, InstanceNormalization, y, filled(b, dtype_of(x), each_group, 1), filled(b, dtype_of(x), each_group, 0),
           *attr_of(n, "epsilon"));
    y = cast_to(b, reshape_to(b, y, shape_value(b, x)), dtype_of(n->in[0]));
    return Add(b, Mul(b, y, per_channel(b, n->in[1], y)), per_channel(b, n->in[2], y));
}

static void layer_norm_shape(Infer *s) {
    Dims dims = dims_of(s->in[0]);
    int axis = need_axis(s, attr_int(s->node, "axis"), dims.rank);
    if (!REQUIRE(s, is_float(stash_dtype(s->node)), "'stash_type' must be a float type")) return;
    for (int i = 1; i < s->node->in_count; i++) expect_broadcasts_to(s, i, dims.rank, dims.at);
    set_dims(s, 0, &dims);
    for (int i = axis; i < dims.rank; i++) dims.at[i] = dim_of(1);
    for (int i = 1; i < s->node->out_count; i++) {
        s->out[i].dtype = stash_dtype(s->node);
        set_dims(s, i, &dims);
    }
}

static Ints normalized_axes(Builder *b, const Node *n) {
    int64_t axis = attr_int(n, "axis");
    if (axis >= 0 && !inputs_are_known(b, n)) return (Ints){0};
    return axes_between(b, axis < 0 ? max_int(axis, -MAX_RANK) : axis - rank_of(n->in[0]), 0);
}

static Value *layer_norm(Builder *b, Node *n) {
    Ints axes = normalized_axes(b, n);
    Value *x = stashed(b, n, n->in[0]), *mean = mean_over(b, x, axes), *centred = Sub(b, x, mean);
    Value *spread = deviation(b, n, mean_square(b, centred, axes));
    Value *y = cast_to(b, Div(b, centred, spread), dtype_of(n->in[0]));
    if (must_give(n, 1)) also_replace(b, n->out[1], cast_to(b, mean, stash_dtype(n)));
    if (must_give(n, 2)) also_replace(b, n->out[2], cast_to(b, Reciprocal(b, spread), stash_dtype(n)));
    return plus_optional(b, Mul(b, y, n->in[1]), n->in[2]);
}

static Value *rms_norm(Builder *b, Node *n) {
    Value *x = stashed(b, n, n->in[0]);
    Value *y = Div(b, x, deviation(b, n, mean_square(b, x, normalized_axes(b, n))));
    return Mul(b, cast_to(b, y, dtype_of(n->in[1])), n->in[1]);
}

static void lp_norm_shape(Infer *s) {
    int64_t p = attr_int(s->node, "p");
    need_axis(s, attr_int(s->node, "axis"), rank_of(s->in[0]));
    if (REQUIRE(s, p == 1 || p == 2, "'p' must be 1 or 2")) same_shape(s);
}

/* A vector of zeros stays as it is. */
static Value *lp_norm(Builder *b, Node *n) {
    Value *x = to_working_dtype(b, n->in[0]);
    const Op *length_of = attr_int(n, "p") == 1 ? &op_ReduceL1 : &op_ReduceL2;
    Value *length = reduce_axes(b, length_of, x, INTS(attr_int(n, "axis")), true);
    return cast_to(b, Div(b, x, Where(b, Equal(b, length, 0), 1, length)), dtype_of(n->in[0]));
}

static void mean_variance_norm_shape(Infer *s) {
    if (expect_distinct_axes(s)) same_shape(s);
}

static Value *mean_variance_norm(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Ints axes = attr_ints(n, "axes").count ? attr_ints(n, "axes") : axes_between(b, 0, rank_of(n->in[0]));
    Moments m = moments(b, to_working_dtype(b, n->in[0]), axes);
    return cast_to(b, Div(b, m.centred, Add(b, Sqrt(b, m.variance), attr_float(n, "epsilon"))), dtype_of(n->in[0]));
}

static void lrn_shape(Infer *s) {
    if (expect_rank(s, 0, 2, MAX_RANK) && expect_at_least(s, "size", 1)) same_shape(s);
}

/* The mean over neighbouring channels is a pool, once the channels are an image's rows. */
static Value *lrn(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *x = to_working_dtype(b, n->in[0]);
    int64_t size = attr_int(n, "size");
    Value *squares = Unsqueeze(b, merge_axes(b, Mul(b, x, x), 2, rank_of(x)), INTS(1));
    squares = pad_along(b, squares, 2, scalar_int(b, I64, (size - 1) / 2), scalar_int(b, I64, size / 2), 0);
    Value *mean = reshape_to(b, OP(b, AveragePool, squares, ATTR("kernel_shape", INTS(size, 1))), shape_value(b, x));
    Value *base = Add(b, Mul(b, mean, attr_float(n, "alpha")), attr_float(n, "bias"));
    return cast_to(b, Div(b, x, Pow(b, base, scalar_float(b, dtype_of(x), attr_float(n, "beta")))), dtype_of(n->in[0]));
}

DEFINE_OP(BatchNormalization,
          "(x: T, scale: S, b: S, input_mean: M, input_var: M) "
          "{epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0} -> T, M?, M?; "
          "T: float, S: float, M: float",
          .shape = batch_norm_shape, .decompose = batch_norm);
DEFINE_OP(InstanceNormalization, "(input: T, scale: T, b: T) {epsilon: float = 1e-5} -> T; T: float",
          .shape = instance_norm_shape, .decompose = instance_norm);
DEFINE_OP(GroupNormalization,
          "(x: T, scale: T, bias: T) {epsilon: float = 1e-5, num_groups: int, stash_type?: dtype} -> T; T: float",
          .shape = group_norm_shape, .decompose = group_norm);
DEFINE_OP(LayerNormalization,
          "(x: T, scale: T, b?: T) {axis: int = -1, epsilon: float = 1e-5, stash_type?: dtype} -> T, any?, any?; "
          "T: float",
          .shape = layer_norm_shape, .decompose = layer_norm);
DEFINE_OP(RMSNormalization,
          "(x: T, scale: V) {axis: int = -1, epsilon: float = 1e-5, stash_type?: dtype} -> V; T: float, V: float",
          .shape = layer_norm_shape, .decompose = rms_norm);
DEFINE_OP(LpNormalization, "(input: T) {axis: int = -1, p: int = 2} -> T; T: float", .shape = lp_norm_shape,
          .decompose = lp_norm);
DEFINE_OP(MeanVarianceNormalization, "(x: T) {axes: ints = [0,2,3], epsilon: float = 1e-9} -> T; T: float",
          .shape = mean_variance_norm_shape, .decompose = mean_variance_norm);
DEFINE_OP(LRN, "(x: T) {alpha: float = 1e-4, beta: float = 0.75, bias: float = 1, size: int} -> T; T: float",
          .shape = lrn_shape, .decompose = lrn);

/* Normalizations, softmax and dropout. */
#include "aten/lower/nn.h"

#include <float.h>

/* Over some axes, which are kept. */
typedef struct {
    Value *mean, *centred, *variance, *inverse_deviation;
} Moments;

static Moments moments(Builder *b, Value *x, Ints axes, double epsilon) {
    x = widened(b, x);
    Moments m = {.mean = reduce_axes(b, &op_ReduceMean, x, axes, true)};
    m.centred = Sub(b, x, m.mean);
    m.variance = reduce_axes(b, &op_ReduceMean, Mul(b, m.centred, m.centred), axes, true);
    m.inverse_deviation = Rsqrt(b, Add(b, m.variance, epsilon));
    return m;
}

/* The argument, or else `otherwise` in that shape. */
static Value *parameter(Builder *b, Call *c, const char *name, DType dtype, Value *sizes, double otherwise) {
    return has_arg(c, name) ? arg_as(c, name, dtype) : filled(b, dtype, sizes, otherwise);
}

/* Halves may have f32 parameters, and are then normalized in f32. */
static DType parameter_dtype(Call *c, const Value *x) {
    Value *weight = optional_arg(c, "weight");
    return weight ? promote_types(dtype_of(x), dtype_of(weight)) : dtype_of(x);
}

/* A statistic that the call returns, in the dtype that the source recorded. */
static Value *statistic(Builder *b, Call *c, int index, Value *v) {
    const Type *recorded = recorded_result(c, index);
    return recorded && recorded->dtype ? cast_to(b, v, recorded->dtype) : v;
}

static Value *per_channel_norm(Builder *b, Call *c, const Op *op, Value *x, Values statistics, Attrs attrs) {
    DType dtype = statistics.count ? promote_types(dtype_of(x), dtype_of(statistics.at[0])) : parameter_dtype(c, x);
    Value *channels = sizes_value(b, x, 1, 2);
    Value *y =
        APPLY(b, op, cast_to(b, x, dtype), parameter(b, c, "weight", dtype, channels, 1),
              parameter(b, c, "bias", dtype, channels, 0), statistics, attrs, ATTR("epsilon", arg_float(c, "eps")));
    return cast_to(b, y, dtype_of(x));
}

static Value *by_running_statistics(Builder *b, Call *c) {
    Values running = VALUES(arg(c, "running_mean"), arg(c, "running_var"));
    return per_channel_norm(b, c, &op_BatchNormalization, arg(c, "input"), running, (Attrs){0});
}

static Value *moving_average(Builder *b, Call *c, const char *name, Value *latest) {
    if (!has_arg(c, name)) return NULL;
    double momentum = arg_float(c, "momentum");
    Value *old = arg(c, name), *kept = Mul(b, cast_to(b, old, dtype_of(latest)), 1 - momentum);
    return cast_to(b, Add(b, kept, Mul(b, latest, momentum)), dtype_of(old));
}

/* The normalized batch, its mean and inverse deviation, and the next running mean and variance. */
static void by_batch_statistics(Builder *b, Call *c, Value *out[static 5]) {
    Value *x = arg(c, "input");
    int64_t axes[MAX_RANK] = {0};
    for (int i = 2; i < rank_of(x); i++) axes[i - 1] = i;
    Ints others = {axes, max_int(rank_of(x) - 1, 1)};
    Moments m = moments(b, x, others, arg_float(c, "eps"));
    Value *y = scale_and_shift(b, Mul(b, m.centred, m.inverse_deviation),
                               along_axis(b, optional_arg(c, "weight"), 1, rank_of(x)),
                               along_axis(b, optional_arg(c, "bias"), 1, rank_of(x)));
    Value *count = cast_to(b, Div(b, OP(b, Size, x), Max(b, size_value(b, x, 1), 1)), dtype_of(y));
    Value *unbiased = Mul(b, Squeeze(b, m.variance, others), Div(b, count, Sub(b, count, 1)));
    out[0] = cast_to(b, y, dtype_of(x));
    out[1] = statistic(b, c, 1, Squeeze(b, m.mean, others));
    out[2] = statistic(b, c, 2, Squeeze(b, m.inverse_deviation, others));
    out[3] = moving_average(b, c, "running_mean", Squeeze(b, m.mean, others));
    out[4] = moving_average(b, c, "running_var", unbiased);
}

static Value *nothing(Builder *b, DType dtype) { return filled(b, dtype, SIZES(b, 0), 0); }

/* A variant is the count of results, and perhaps these. A reserve is an empty fourth result. */
enum { RESULT_COUNT = 7, TRAINS = 8, HAS_RESERVE = 16 };

static Value *batch_norm(Builder *b, Call *c) {
    int variant = c->row->variant;
    Value *out[6] = {0};
    ignore_args(c, "momentum cudnn_enabled");
    if (variant & TRAINS || arg_bool(c, "training")) {
        by_batch_statistics(b, c, out);
    } else {
        out[0] = by_running_statistics(b, c);
        for (int i = 1; i <= 2; i++) out[i] = statistic(b, c, i, nothing(b, dtype_of(out[0])));
        out[3] = arg(c, "running_mean");
        out[4] = arg(c, "running_var");
    }
    if (variant & HAS_RESERVE) {
        out[5] = out[4];
        out[4] = out[3];
        out[3] = nothing(b, U8);
    }
    return results(c, (Values){out, variant & RESULT_COUNT});
}

static Value *instance_norm(Builder *b, Call *c) {
    ignore_args(c, "running_mean running_var momentum cudnn_enabled");
    if (!arg_bool(c, "use_input_stats")) return by_running_statistics(b, c);
    return per_channel_norm(b, c, &op_InstanceNormalization, arg(c, "input"), (Values){0}, (Attrs){0});
}

static Value *group_norm_of(Builder *b, Call *c, int64_t groups) {
    Value *x = arg(c, "input");
    Attr count = ATTR("num_groups", groups);
    Value *y = per_channel_norm(b, c, &op_GroupNormalization, pad_rank_back(b, x, 3), (Values){0}, (Attrs){&count, 1});
    ignore_args(c, "cudnn_enabled N C HxW");
    return rank_of(x) == 2 ? Squeeze(b, y, INTS(2)) : y;
}

static Value *group_norm(Builder *b, Call *c) { return group_norm_of(b, c, arg_int(c, "num_groups")); }

static Value *native_group_norm(Builder *b, Call *c) {
    int64_t groups = arg_int(c, "group");
    Value *y = group_norm_of(b, c, groups), *x = arg(c, "input");
    if (!is_wanted(c, 1) && !is_wanted(c, 2)) return y;
    x = merge_axes(b, x, 1, rank_of(x));
    Moments m = moments(b, split_axis(b, x, 1, SIZES(b, groups, Div(b, size_value(b, x, 1), groups))), INTS(2),
                        arg_float(c, "eps"));
    return results(c, VALUES(y, statistic(b, c, 1, Squeeze(b, m.mean, INTS(2))),
                             statistic(b, c, 2, Squeeze(b, m.inverse_deviation, INTS(2)))));
}

/* The first of the axes that `normalized_shape` covers, counted from the end. */
static int64_t first_normalized(Call *c) {
    Value *shape = arg_sizes(c, "normalized_shape");
    return shape ? -size_at(shape, 0) : 0;
}

static Value *trailing_norm(Builder *b, Call *c, const Op *op, double epsilon) {
    Value *x = arg(c, "input");
    DType dtype = parameter_dtype(c, x);
    int64_t axis = first_normalized(c);
    Value *scale = parameter(b, c, "weight", dtype, sizes_value(b, x, axis, INT64_MAX), 1);
    Value *y = APPLY(b, op, cast_to(b, x, dtype), scale, has_arg(c, "bias") ? arg_as(c, "bias", dtype) : NULL,
                     ATTR("axis", axis), ATTR("epsilon", epsilon));
    ignore_args(c, "cudnn_enable");
    return cast_to(b, y, dtype_of(x));
}

static Value *layer_norm(Builder *b, Call *c) {
    return trailing_norm(b, c, &op_LayerNormalization, arg_float(c, "eps"));
}

static Value *native_layer_norm(Builder *b, Call *c) {
    Value *y = layer_norm(b, c);
    if (!is_wanted(c, 1) && !is_wanted(c, 2)) return y;
    Moments m =
        moments(b, arg(c, "input"), axes_between(b, rank_of(y) + first_normalized(c), rank_of(y)), arg_float(c, "eps"));
    return results(c, VALUES(y, statistic(b, c, 1, m.mean), statistic(b, c, 2, m.inverse_deviation)));
}

static double rms_epsilon(Call *c) {
    return has_arg(c, "eps") ? arg_float(c, "eps") : c->dtype == F64 ? DBL_EPSILON : FLT_EPSILON;
}

static Value *rms_norm(Builder *b, Call *c) { return trailing_norm(b, c, &op_RMSNormalization, rms_epsilon(c)); }

static Value *fused_rms_norm(Builder *b, Call *c) {
    Value *y = rms_norm(b, c), *x = widened(b, arg(c, "input"));
    Ints axes = axes_between(b, rank_of(y) + first_normalized(c), rank_of(y));
    Value *mean_square = reduce_axes(b, &op_ReduceMean, Mul(b, x, x), axes, true);
    return results(c, VALUES(y, statistic(b, c, 1, Rsqrt(b, Add(b, mean_square, rms_epsilon(c))))));
}

/* The norm over every axis but `dim`, where -1 stands for none. */
static Value *norm_of_slices(Builder *b, Value *x, double p, int64_t dim) {
    int64_t axes[MAX_RANK], count = 0, kept = dim == -1 ? -1 : wrap_axis(b, dim, rank_of(x));
    for (int i = 0; i < rank_of(x); i++)
        if (i != kept) axes[count++] = i;
    return count ? ATEN(b, "linalg_vector_norm", x, p, ((Ints){axes, count}), dim != -1) : Abs(b, x);
}

static Value *norm_except_dim(Builder *b, Call *c) {
    return norm_of_slices(b, arg(c, "v"), (double)arg_int(c, "pow"), arg_int(c, "dim"));
}

static Value *weight_norm(Builder *b, Call *c) {
    Value *v = widened(b, arg(c, "v")), *norm = norm_of_slices(b, v, 2, arg_int(c, "dim"));
    Value *y = cast_to(b, Mul(b, v, Div(b, widened(b, arg(c, "g")), norm)), c->dtype);
    return c->row->variant ? results(c, VALUES(y, statistic(b, c, 1, norm))) : y;
}

static Value *renorm(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *norm = norm_of_slices(b, x, arg_float(c, "p"), arg_axis(c, "dim", rank_of(x)));
    Value *limit = arg(c, "maxnorm");
    return Mul(b, x, Where(b, Greater(b, norm, limit), Div(b, limit, Add(b, norm, 1e-7)), 1));
}

Value *safe_softmax(Builder *b, Value *x, int64_t axis) {
    Value *empty = Equal(b, reduce_axes(b, &op_ReduceMax, x, INTS(axis), true), -INFINITY);
    return Where(b, empty, 0, OP(b, Softmax, x, ATTR("axis", axis)));
}

/* Without an op, it is the safe one. */
static Value *softmax(Builder *b, Call *c) {
    Value *self = arg_as(c, "self", arg_bool(c, "half_to_float") ? F32 : arg_dtype(c, "dtype"));
    Value *x = pad_rank_front(b, self, 1);
    int axis = arg_axis(c, "dim", rank_of(x));
    return unbatched(b, c->row->op ? APPLY(b, c->row->op, x, ATTR("axis", axis)) : safe_softmax(b, x, axis), self);
}

static Value *softmax_gradient(Builder *b, Call *c) {
    Value *y = arg(c, "output"), *weighted = Mul(b, arg(c, "grad_output"), y);
    Value *total = reduce_axes(b, &op_ReduceSum, weighted, arg_axes(c, "dim", rank_of(y)), true);
    return cast_to(b, Sub(b, weighted, Mul(b, y, total)), arg_dtype(c, "input_dtype"));
}

/* Which elements of a tensor of those sizes stay. */
static Value *survivors(Builder *b, Value *sizes, double p) {
    return GreaterOrEqual(b, OP(b, RandomUniformLike, filled(b, F32, sizes, 0)), p);
}

static Value *rescale_survivors(Builder *b, Value *x, Value *stays, double p) {
    return Mul(b, x, Mul(b, cast_to(b, stays, dtype_of(x)), p == 1 ? 0 : 1 / (1 - p)));
}

Value *drop_out(Builder *b, Value *x, double p) {
    return p ? rescale_survivors(b, x, survivors(b, shape_value(b, x), p), p) : x;
}

enum { WHOLE_CHANNELS = 1, KEEPS_VARIANCE = 2 };

static Value *dropout(Builder *b, Call *c) {
    Value *x = arg(c, "input");
    double p = arg_float(c, "p");
    if (!arg_bool(c, "train") || p == 0) return x;
    Value *sizes = sizes_value(b, x, 0, c->row->variant & WHOLE_CHANNELS ? 2 : INT64_MAX);
    Value *stays = pad_rank_back(b, survivors(b, sizes, p), rank_of(x));
    if (!(c->row->variant & KEEPS_VARIANCE) || p == 1) return rescale_survivors(b, x, stays, p);
    double lowest = -1.7580993408473766; /* of SELU */
    return Mul(b, Sub(b, Where(b, stays, x, lowest), lowest * p), 1 / sqrt((1 - p) * (1 + p * lowest * lowest)));
}

static Value *native_dropout(Builder *b, Call *c) {
    Value *x = arg(c, "input"), *sizes = shape_value(b, x);
    double p = arg_float(c, "p");
    if ((has_arg(c, "train") && !arg_bool(c, "train")) || p == 0)
        return results(c, VALUES(x, filled(b, BOOL, sizes, 1)));
    Value *stays = survivors(b, sizes, p);
    return results(c, VALUES(rescale_survivors(b, x, stays, p), stays));
}

static Value *dropout_gradient(Builder *b, Call *c) {
    return Mul(b, Mul(b, arg(c, "grad_output"), arg_as(c, "mask", c->dtype)), arg_float(c, "scale"));
}

const Lowering norm_lowerings[] = {
    {.calls = "batch_norm", .lower = batch_norm, .variant = 1},
    {.calls = "native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training",
     .lower = batch_norm,
     .variant = 3},
    {.calls = "_native_batch_norm_legit_functional", .lower = batch_norm, .variant = 5},
    {.calls = "_batch_norm_no_update", .lower = batch_norm, .variant = 4 | HAS_RESERVE},
    {.calls = "_batch_norm_with_update_functional", .lower = batch_norm, .variant = 6 | HAS_RESERVE | TRAINS},
    {.calls = "instance_norm", .lower = instance_norm},
    {.calls = "group_norm", .lower = group_norm},
    {.calls = "native_group_norm", .lower = native_group_norm},
    {.calls = "layer_norm", .lower = layer_norm},
    {.calls = "native_layer_norm", .lower = native_layer_norm},
    {.calls = "rms_norm", .lower = rms_norm},
    {.calls = "_fused_rms_norm", .lower = fused_rms_norm},
    {.calls = "norm_except_dim", .lower = norm_except_dim},
    {.calls = "_weight_norm", .lower = weight_norm},
    {.calls = "_weight_norm_interface", .lower = weight_norm, .variant = true},
    {.calls = "renorm", .lower = renorm},
    {.calls = "softmax _softmax special_softmax", .lower = softmax, .op = &op_Softmax},
    {.calls = "log_softmax _log_softmax special_log_softmax", .lower = softmax, .op = &op_LogSoftmax},
    {.calls = "_safe_softmax", .lower = softmax},
    {.calls = "_softmax_backward_data", .lower = softmax_gradient},
    {.calls = "dropout", .lower = dropout, .flags = TAKES_COMPLEX},
    {.calls = "feature_dropout", .lower = dropout, .variant = WHOLE_CHANNELS},
    {.calls = "alpha_dropout", .lower = dropout, .variant = KEEPS_VARIANCE},
    {.calls = "feature_alpha_dropout", .lower = dropout, .variant = WHOLE_CHANNELS | KEEPS_VARIANCE},
    {.calls = "native_dropout", .lower = native_dropout},
    {.calls = "native_dropout_backward", .lower = dropout_gradient},
    {0},
};

/* Looking rows up by index. */
#include "aten/lower/nn.h"

static Value *embedding(Builder *b, Call *c) {
    ignore_args(c, "padding_idx scale_grad_by_freq sparse");
    return OP(b, Gather, arg(c, "weight"), arg(c, "indices"));
}

/* Combines row `i` of `rows` into row `targets[i]` of `count` rows that hold `start`. */
static Value *combine_rows(Builder *b, Value *rows, Value *targets, Value *count, double start, const char *reduction) {
    Value *table = filled(b, dtype_of(rows), SIZES(b, count, sizes_value(b, rows, 1, INT64_MAX)), start);
    return scatter_slices(b, table, 0, targets, rows, reduction);
}

static Value *count_hits(Builder *b, Value *targets, Value *count) {
    return combine_rows(b, filled_like(b, targets, 1), targets, count, 0, "add");
}

enum { BAG_SUM, BAG_MEAN, BAG_MAX };

/* Padding goes to one more bag, which is dropped. */
static Value *embedding_bag(Builder *b, Call *c) {
    Value *weight = arg(c, "weight"), *indices = arg_as(c, "indices", I64), *offsets = arg_as(c, "offsets", I64);
    int64_t mode = arg_int(c, "mode"), padding = has_arg(c, "padding_idx") ? arg_int(c, "padding_idx") : -1;
    ignore_args(c, "scale_grad_by_freq sparse");
    Value *length = size_value(b, indices, 0);
    Value *bags = Sub(b, size_value(b, offsets, 0), arg_bool(c, "include_last_offset")), *room = Add(b, bags, 1);
    Value *starts = slice_axis(b, count_hits(b, offsets, Add(b, length, 1)), 0, NULL, length, 1);
    Value *bag_of = Sub(b, OP(b, CumSum, starts, 0), 1);
    if (padding >= 0 || (has_arg(c, "padding_idx") && !c->row->variant)) {
        Value *padding_row = Add(b, padding < 0 ? size_value(b, weight, 0) : scalar_int(b, I64, 0), padding);
        bag_of = Where(b, Equal(b, indices, padding_row), bags, bag_of);
    }
    Value *rows = widened(b, OP(b, Gather, weight, indices));
    rows = scale_and_shift(b, rows, along_axis(b, optional_arg(c, "per_sample_weights"), 0, rank_of(rows)), NULL);
    Value *y = combine_rows(b, rows, bag_of, room, mode == BAG_MAX ? -INFINITY : 0, mode == BAG_MAX ? "max" : "add");
    Value *sizes = Unsqueeze(b, count_hits(b, bag_of, room), INTS(1));
    if (mode == BAG_MEAN) y = Div(b, y, Max(b, cast_to(b, sizes, dtype_of(y)), 1));
    if (mode == BAG_MAX) y = Where(b, Equal(b, sizes, 0), 0, y);
    if (is_wanted(c, 1) || is_wanted(c, 2) || is_wanted(c, 3)) return refuse(b, "only its first result is defined");
    return cast_to(b, slice_axis(b, y, 0, NULL, bags, 1), dtype_of(weight));
}

static Value *embedding_renorm(Builder *b, Call *c) {
    Value *weight = arg(c, "self"), *indices = reshape_ints(b, arg_as(c, "indices", I64), INTS(-1));
    Value *used = Unsqueeze(b, Greater(b, count_hits(b, indices, size_value(b, weight, 0)), 0), INTS(1));
    return Where(b, used, ATEN(b, "renorm", weight, arg_float(c, "norm_type"), 0, arg_float(c, "max_norm")), weight);
}

static Value *one_hot(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *classes = arg_as(c, "num_classes", I64);
    double known;
    if (arg_is_known(c, "num_classes", &known) && known == -1) classes = Add(b, ATEN(b, "max", x), 1);
    return cast_to(b, Equal(b, Unsqueeze(b, x, INTS(-1)), iota(b, classes)), I64);
}

const Lowering embedding_lowerings[] = {
    {.calls = "embedding", .lower = embedding, .flags = BY_PARTS},
    {.calls = "embedding_bag", .lower = embedding_bag},
    {.calls = "_embedding_bag _embedding_bag_forward_only",
     .lower = embedding_bag,
     .variant = true}, /* Here -1 means no padding. */
    {.calls = "embedding_renorm", .lower = embedding_renorm},
    {.calls = "one_hot", .lower = one_hot},
    {0},
};

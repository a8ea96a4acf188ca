/* Padding. PyTorch lists both ends of each axis, from the last axis back, and a negative amount crops. */
#include "aten/lower/nn.h"

static bool never_negative(Builder *b, const Value *amount) {
    DimList known;
    return known_dims(b->arena, amount, &known) && known.count == 1 && dim_at_most(dim_of(0), known.at[0]);
}

static Value *growth(Builder *b, Value *amount) { return never_negative(b, amount) ? amount : Max(b, amount, 0); }

static Value *crop(Builder *b, Value *x, Value *amounts) {
    for (int i = 0; i + 1 < size_at(amounts, 0); i += 2) {
        Value *before = select_index(b, amounts, 0, i), *after = select_index(b, amounts, 0, i + 1);
        int axis = -1 - i / 2;
        Value *start = never_negative(b, before) ? NULL : growth(b, Neg(b, before));
        Value *end = never_negative(b, after) ? NULL : Add(b, size_value(b, x, axis), Min(b, after, 0));
        if (start || end) x = slice_axis(b, x, axis, start, end, 1);
    }
    return x;
}

static Value *grow(Builder *b, Value *x, Value *amounts, const char *mode, Value *fill) {
    Value *ends[2 * MAX_RANK];
    int rank = rank_of(x);
    bool grows = false;
    for (int i = 0; i < 2 * rank; i++) {
        Value *amount = i < size_at(amounts, 0) ? growth(b, select_index(b, amounts, 0, i)) : scalar_int(b, I64, 0);
        int64_t known;
        grows |= !known_int(b->arena, amount, &known) || known;
        ends[i % 2 * rank + rank - 1 - i / 2] = amount;
    }
    return grows ? OP(b, Pad, x, join_sizes(b, (Values){ends, 2 * rank}), fill, ATTR("mode", mode)) : x;
}

/* Only a wrap reads what is left after cropping. */
static Value *pad_with(Builder *b, Value *x, Value *amounts, const char *mode, Value *fill) {
    if (!amounts || size_at(amounts, 0) % 2 || size_at(amounts, 0) > 2 * rank_of(x))
        return refuse(b, "its padding is not a pair for each of the last axes");
    if (same_text(mode, "wrap")) return grow(b, crop(b, x, amounts), amounts, mode, fill);
    return crop(b, grow(b, x, amounts, mode, fill), amounts);
}

static Value *constant_pad(Builder *b, Call *c) {
    double known;
    bool zero = !has_arg(c, "value") || (arg_is_known(c, "value", &known) && known == 0);
    return pad_with(b, arg(c, "self"), arg_sizes(c, "pad"), "constant", zero ? NULL : arg(c, "value"));
}

static Value *pad(Builder *b, Call *c) {
    static const char *const modes[][2] = {{"reflect", "reflect"}, {"replicate", "edge"}, {"circular", "wrap"}};
    if (arg_is(c, "mode", "constant")) return constant_pad(b, c);
    ignore_args(c, "value");
    for (int i = 0; i < COUNT_OF(modes); i++)
        if (arg_is(c, "mode", modes[i][0])) return pad_with(b, arg(c, "self"), arg_sizes(c, "pad"), modes[i][1], NULL);
    return refuse(b, "there is no mode '%s'", arg_string(c, "mode"));
}

/* The row's data is Pad's mode. */
static Value *pad_in_mode(Builder *b, Call *c) {
    return pad_with(b, arg(c, "self"), arg_sizes(c, has_arg(c, "pad") ? "pad" : "padding"), c->row->data, NULL);
}

static Value *pad_sequence(Builder *b, Call *c) {
    Values items = arg_list(c, "sequences");
    if (!items.count) return refuse(b, "it has no sequences");
    Value *longest = size_value(b, items.at[0], 0), **padded = NEW(b->arena, Value *, items.count);
    for (int i = 1; i < items.count; i++) longest = Max(b, longest, size_value(b, items.at[i], 0));
    for (int i = 0; i < items.count; i++) {
        Value *missing = Sub(b, longest, size_value(b, items.at[i], 0));
        Value *ends = arg_is(c, "padding_side", "left") ? SIZES(b, missing, 0) : SIZES(b, 0, missing);
        padded[i] = OP(b, Pad, items.at[i], ends, arg_as(c, "padding_value", dtype_of(items.at[i])), INTS(0));
    }
    return stack(b, (Values){padded, items.count}, !arg_bool(c, "batch_first"));
}

const Lowering pad_lowerings[] = {
    {.calls = "pad", .lower = pad, .flags = BY_PARTS},
    {.calls = "constant_pad_nd", .lower = constant_pad, .flags = BY_PARTS},
    {.calls = "reflection_pad1d reflection_pad2d reflection_pad3d",
     .lower = pad_in_mode,
     .flags = BY_PARTS,
     .data = "reflect"},
    {.calls = "replication_pad1d replication_pad2d replication_pad3d",
     .lower = pad_in_mode,
     .flags = BY_PARTS,
     .data = "edge"},
    {.calls = "_pad_circular", .lower = pad_in_mode, .flags = BY_PARTS, .data = "wrap"},
    {.calls = "pad_sequence", .lower = pad_sequence},
    {0},
};

/* Operators that make, reshape, cut and join tensors. */
#include "read/tflite/translate.h"

static Value *shape(Builder *b, Operator *o) { return cast_to(b, shape_value(b, input(o, 0)), output_dtype(o, 0)); }
static Value *rank(Builder *b, Operator *o) { return scalar_int(b, I32, rank_of(input(o, 0))); }
static Value *zeros_like(Builder *b, Operator *o) { return filled_like(b, input(o, 0), 0); }
static Value *fill(Builder *b, Operator *o) { return Expand(b, input(o, 1), index_input(o, 0)); }
static Value *with_sizes(Builder *b, Operator *o) { return APPLY(b, o->row->op, input(o, 0), index_input(o, 1)); }
static Value *expand_dims(Builder *b, Operator *o) { return Unsqueeze(b, input(o, 0), INTS(known_number(o, 1))); }

static Value *range(Builder *b, Operator *o) {
    Value *limits[3];
    DType dtype = is_integer(output_dtype(o, 0)) ? I64 : output_dtype(o, 0);
    for (int i = 0; i < COUNT_OF(limits); i++) limits[i] = reshape_ints(b, cast_to(b, input(o, i), dtype), (Ints){0});
    return cast_to(b, OP(b, Range, ((Values){limits, COUNT_OF(limits)})), output_dtype(o, 0));
}

static Value *broadcast_sizes(Builder *b, Operator *o) {
    Value *sides[] = {ranked_input(o, 0, 1, 1), ranked_input(o, 1, 1, 1)};
    Value *count = Max(b, size_value(b, sides[0], 0), size_value(b, sides[1], 0));
    for (int i = 0; i < COUNT_OF(sides); i++)
        sides[i] = pad_along(b, sides[i], 0, Sub(b, count, size_value(b, sides[i], 0)), scalar_int(b, I64, 0), 1);
    return Where(b, Equal(b, sides[0], 1), sides[1], sides[0]);
}

/* Old files have the sizes as an option, where [0] stands for no axes. */
static Value *reshape(Builder *b, Operator *o) {
    Value *sizes = optional_input(o, 1);
    Ints listed = list_option(o, "new_shape");
    if (sizes && rank_of(sizes) == 1) return reshape_to(b, input(o, 0), cast_to(b, sizes, I64));
    return reshape_ints(b, input(o, 0), ints_equal(listed, INTS(0)) ? (Ints){0} : listed);
}

static Value *squeeze(Builder *b, Operator *o) {
    Value *x = input(o, 0);
    Ints axes = list_option(o, "squeeze_dims");
    return axes.count ? Squeeze(b, x, axes) : Squeeze(b, x);
}

static Value *transpose(Builder *b, Operator *o) {
    Ints given = known_input(o, 1);
    int64_t *perm = NEW(b->arena, int64_t, given.count);
    for (int64_t i = 0; i < given.count; i++) perm[i] = axis_of(b, given.at[i], (int)min_int(given.count, MAX_RANK));
    return OP(b, Transpose, input(o, 0), ATTR("perm", ((Ints){perm, given.count})));
}

static Value *join(Builder *b, Operator *o) {
    Value **parts = NEW(b->arena, Value *, o->node->in_count);
    if (!o->node->in_count) return input(o, 0);
    for (int i = 0; i < o->node->in_count; i++) parts[i] = input(o, i);
    int axis = axis_of(b, option(o, "axis"), rank_of(parts[0]) + !o->row->op);
    return activated(o, (o->row->op ? concat : stack)(b, (Values){parts, o->node->in_count}, axis));
}

static Value *split_evenly(Builder *b, Operator *o, Value *x, int64_t axis) {
    int count = o->node->out_count;
    Value *sizes = Expand(b, Div(b, size_value(b, x, axis), max_int(count, 1)), INTS(count));
    return give_all(o, OUTPUTS(b, count, Split, x, sizes, ATTR("axis", axis)));
}

static Value *split(Builder *b, Operator *o) {
    Value *x = input(o, 1);
    return split_evenly(b, o, x, axis_of(b, known_number(o, 0), rank_of(x)));
}

static Value *unpack(Builder *b, Operator *o) {
    Value *x = input(o, 0);
    int axis = axis_of(b, option(o, "axis"), rank_of(x));
    for (int i = 0; i < o->node->out_count; i++) o->results[i] = select_index(b, x, axis, i);
    return o->results[0];
}

/* A size of -1 takes what is left. */
static Value *split_by_sizes(Builder *b, Operator *o) {
    Value *x = input(o, 0), *given = index_input(o, 1);
    int axis = axis_of(b, known_number(o, 2), rank_of(x));
    Value *rest = Sub(b, size_value(b, x, axis), reduce_axes(b, &op_ReduceSum, Max(b, given, 0), INTS(0), false));
    return give_all(
        o, OUTPUTS(b, o->node->out_count, Split, x, Where(b, Less(b, given, 0), rest, given), ATTR("axis", axis)));
}

static Value *slice(Builder *b, Operator *o) {
    Value *x = input(o, 0), *starts = index_input(o, 1), *sizes = index_input(o, 2);
    for (int axis = 0; axis < rank_of(x) && !failed(b->cx); axis++) {
        Value *start = select_index(b, starts, 0, axis), *size = select_index(b, sizes, 0, axis);
        int64_t known;
        bool is_open = known_int(b->arena, size, &known) && known < 0;
        x = slice_axis(b, x, axis, start,
                       is_open ? NULL : Where(b, Less(b, size, 0), size_value(b, x, axis), Add(b, start, size)), 1);
    }
    return x;
}

static bool has_bit(const Operator *o, const char *mask, int64_t index) {
    return index < 32 && option(o, mask) >> index & 1;
}

/* Null for the axis's own end, for which the largest int32 stands too. */
static Value *bound(Builder *b, const Operator *o, Value *bounds, const char *mask, int64_t index, int64_t direction) {
    Value *v = select_index(b, bounds, 0, index);
    int64_t known;
    bool is_far = known_int(b->arena, v, &known) && (direction > 0 ? known >= INT32_MAX : known <= -INT32_MAX);
    return has_bit(o, mask, index) || is_far ? NULL : v;
}

static Value *strided_slice(Builder *b, Operator *o) {
    Value *x = input(o, 0), *starts = index_input(o, 1), *ends = index_input(o, 2);
    Ints steps = known_input(o, 3);
    if (option(o, "offset")) ends = Add(b, starts, ends);
    for (int64_t i = 0, axis = 0; i < steps.count && !failed(b->cx); i++) {
        if (has_bit(o, "ellipsis_mask", i)) {
            axis = rank_of(x);
            for (int64_t k = i + 1; k < steps.count; k++) axis -= !has_bit(o, "new_axis_mask", k);
        } else if (has_bit(o, "new_axis_mask", i)) {
            x = Unsqueeze(b, x, INTS(axis++));
        } else if (axis < 0 || axis >= rank_of(x) || !steps.at[i]) {
            return invalid_node(b, "it slices more axes than there are, or by a step of 0");
        } else if (has_bit(o, "shrink_axis_mask", i)) {
            Value *place = has_bit(o, "begin_mask", i) ? scalar_int(b, I64, 0) : select_index(b, starts, 0, i);
            int64_t known;
            x = known_int(b->arena, place, &known) ? select_index(b, x, axis, known)
                                                   : OP(b, Gather, x, place, ATTR("axis", axis));
        } else {
            int64_t step = steps.at[i], sign = step > 0 ? 1 : -1;
            x = slice_axis(b, x, axis++, bound(b, o, starts, "begin_mask", i, -sign),
                           bound(b, o, ends, "end_mask", i, sign), step);
        }
    }
    return x;
}

static Value *reverse(Builder *b, Operator *o) {
    Value *x = input(o, 0);
    Ints axes = known_input(o, 1);
    for (int64_t i = 0; i < min_int(axes.count, MAX_RANK); i++)
        x = slice_axis(b, x, axis_of(b, axes.at[i], rank_of(x)), NULL, NULL, -1);
    return x;
}

static Value *reverse_sequence(Builder *b, Operator *o) {
    Value *x = ranked_input(o, 0, 2, MAX_RANK);
    int batch = axis_of(b, option(o, "batch_dim"), rank_of(x)), time = axis_of(b, option(o, "seq_dim"), rank_of(x));
    time += time < batch;
    Value *y = OP(b, ReverseSequence, move_axis(b, move_axis(b, x, batch, 0), time, 1), index_input(o, 1),
                  ATTR("batch_axis", 0), ATTR("time_axis", 1));
    return move_axis(b, move_axis(b, y, 1, time), 0, batch);
}

/* One side of amounts that come as [axes, 2]. */
static Value *side_of(Builder *b, Operator *o, int index, int side) {
    return slice_ints(b, reshape_ints(b, index_input(o, index), INTS(-1)), 0, side, INT64_MAX, 2);
}

static Value *amounts(Builder *b, Operator *o) {
    return concat(b, VALUES(side_of(b, o, 1, 0), side_of(b, o, 1, 1)), 0);
}

static Value *pad(Builder *b, Operator *o) {
    Value *value = optional_input(o, 2);
    return OP(b, Pad, input(o, 0), amounts(b, o), value ? reshape_ints(b, value, (Ints){0}) : NULL);
}

static Value *mirror(Builder *b, Operator *o) {
    Value *x = input(o, 0);
    if (option(o, "mode") == MIRROR_REFLECT) return OP(b, Pad, x, amounts(b, o), ATTR("mode", "reflect"));
    Ints given = known_input(o, 1);
    if (given.count != 2 * (int64_t)rank_of(x)) return invalid_node(b, "it needs two amounts for each axis");
    for (int64_t axis = 0; axis < rank_of(x); axis++) {
        int64_t before = given.at[2 * axis], after = given.at[2 * axis + 1];
        Value *y = x;
        if (before > 0) y = concat(b, VALUES(slice_ints(b, x, axis, before - 1, INT64_MIN, -1), y), axis);
        if (after > 0) y = concat(b, VALUES(y, slice_ints(b, x, axis, -1, -1 - after, -1)), axis);
        x = y;
    }
    return x;
}

static Ints block_sizes(Builder *b, Operator *o, const Value *x) {
    Ints blocks = known_input(o, 1);
    if (blocks.count >= rank_of(x) || checked_count(blocks) < 1) invalid_node(b, "its blocks do not fit its input");
    return failed(b->cx) ? (Ints){0} : blocks;
}

/* Each axis's place within its block moves in front of the batch, the last axis's first. */
static Value *space_to_batch(Builder *b, Operator *o) {
    Value *x = input(o, 0);
    Ints blocks = block_sizes(b, o, x);
    x = OP(b, Pad, x, concat(b, VALUES(side_of(b, o, 2, 0), side_of(b, o, 2, 1)), 0), NULL,
           axes_between(b, 1, 1 + blocks.count));
    for (int64_t axis = blocks.count; axis > 0; axis--) {
        int64_t block = blocks.at[axis - 1];
        x = split_axis(b, x, axis, SIZES(b, Div(b, size_value(b, x, axis), block), block));
        x = merge_axes(b, move_axis(b, x, axis + 1, 0), 0, 2);
    }
    return x;
}

static Value *batch_to_space(Builder *b, Operator *o) {
    Value *x = input(o, 0), *before = side_of(b, o, 2, 0), *after = side_of(b, o, 2, 1);
    Ints blocks = block_sizes(b, o, x);
    for (int64_t axis = 1; axis <= blocks.count; axis++) {
        int64_t block = blocks.at[axis - 1];
        x = split_axis(b, x, 0, SIZES(b, block, Div(b, size_value(b, x, 0), block)));
        x = merge_axes(b, move_axis(b, x, 0, axis + 1), axis, axis + 2);
        x = slice_axis(b, x, axis, select_index(b, before, 0, axis - 1),
                       Sub(b, size_value(b, x, axis), select_index(b, after, 0, axis - 1)), 1);
    }
    return x;
}

const Translation tensor_translations[] = {
    {.name = "BATCH_TO_SPACE_ND", .build = batch_to_space},
    {.name = "BROADCAST_ARGS", .build = broadcast_sizes},
    {.name = "BROADCAST_TO", .build = with_sizes, .op = &op_Expand},
    {.name = "CONCATENATION", .build = join, .op = &op_Concat},
    {.name = "EXPAND_DIMS", .build = expand_dims, .flags = MOVES_PARTS},
    {.name = "FILL", .build = fill},
    {.name = "MIRROR_PAD", .build = mirror},
    {.name = "PACK", .build = join},
    {.name = "PAD", .build = pad},
    {.name = "PADV2", .build = pad},
    {.name = "RANGE", .build = range},
    {.name = "RANK", .build = rank},
    {.name = "RESHAPE", .build = reshape, .flags = MOVES_PARTS},
    {.name = "REVERSE_SEQUENCE", .build = reverse_sequence},
    {.name = "REVERSE_V2", .build = reverse},
    {.name = "SHAPE", .build = shape, .flags = STORED_VALUES},
    {.name = "SLICE", .build = slice, .flags = MOVES_PARTS},
    {.name = "SPACE_TO_BATCH_ND", .build = space_to_batch},
    {.name = "SPLIT", .build = split},
    {.name = "SPLIT_V", .build = split_by_sizes},
    {.name = "SQUEEZE", .build = squeeze, .flags = MOVES_PARTS},
    {.name = "STRIDED_SLICE", .build = strided_slice, .flags = MOVES_PARTS},
    {.name = "TILE", .build = with_sizes, .op = &op_Tile},
    {.name = "TRANSPOSE", .build = transpose, .flags = MOVES_PARTS},
    {.name = "UNPACK", .build = unpack},
    {.name = "ZEROS_LIKE", .build = zeros_like},
    {0},
};

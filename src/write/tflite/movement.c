/* Reshapes, transposes, slices, pads, and the other ops that only move elements. */
#include "ops/query/axes.h"
#include "write/tflite/devices.h"
#include "write/tflite/quantized.h"

/* XNNPACK joins at most this many floats, and TFLite Micro twice as many of any dtype. */
enum { MOST_JOINED = 5 };

Value *reshape_builtin(Builder *b, Value *x, Type type, Value *shape) {
    /* An empty vector cannot be a constant in the file, so a scalar's shape is left out. */
    return type.rank ? TFL(b, RESHAPE, type, x, shape) : TFL(b, RESHAPE, type, x);
}

static Value *shape32(Builder *b, Value *x) {
    Dims dims = {1, {dim_of(rank_of(x))}};
    return TFL(b, SHAPE, tensor_type(I32, 1, dims.at), x, ATTR("out_type", TYPE_INT32));
}

Value *in_shape_of(Builder *b, Value *x, Value *like) {
    Dims dims = dims_of(like);
    int64_t sizes[MAX_RANK];
    Value *shape = fixed_shape(&dims, sizes) ? vector32(b, (Ints){sizes, dims.rank}) : shape32(b, like);
    Attrs grid = quantization_of(job_of(b), like).count ? grid_attrs(b, tensor_grid(b, like)) : (Attrs){0};
    return TFL(b, RESHAPE, type_of(like), x, ((Values){&shape, dims.rank > 0}), grid);
}

/* Without `allowzero`, a 0 stands for the input's size. */
static Value *reshape_sizes(Builder *b, const Node *n) {
    Value *x = n->in[0], *sizes = n->in[1];
    if (attr_if_any(n, "allowzero")->i || interval_of(&b->model->scratch, sizes).min > 0) return sizes;
    SizeTable table = {{.arena = b->arena}};
    Dims dims = dims_of(n->out[0]);
    offer_sizes(&table, x);
    if (can_read_shape(&table, b->graph, n->out[0])) return read_sizes(b, &table, &dims);
    int64_t shared = min_int(dims.rank, rank_of(x)), zeros[MAX_RANK] = {0};
    return Where(b, Equal(b, sizes, 0), SIZES(b, sizes_value(b, x, 0, shared), ((Ints){zeros, dims.rank - shared})),
                 sizes);
}

/* Of a Squeeze or an Unsqueeze. */
static Value *sizes_around_units(Builder *b, const Node *n) {
    Value *x = n->in[0], *sizes[MAX_RANK] = {0};
    int rank = (int)max_int(rank_of(x), rank_of(n->out[0]));
    Ints axes = {0};
    if (n->in[1] && !known_axes(b->arena, n->in[1], rank, &axes))
        return refuse(b, "its axes are not known before the model runs" FIX_OPERAND);
    for (int i = 0, own = 0; i < rank; i++) {
        bool unit = n->in[1] ? has_axis(axis_set(axes), i) : size_at(x, i) == 1;
        if (n->op == &op_Unsqueeze)
            sizes[i] = unit ? scalar_int(b, I64, 1) : size_value(b, x, own++);
        else if (!unit)
            sizes[i] = size_value(b, x, i);
    }
    return join_sizes(b, (Values){sizes, rank});
}

static Value *select_reshape(Builder *b, Node *n) {
    Value *x = n->in[0];
    Dims dims = dims_of(n->out[0]);
    int64_t sizes[MAX_RANK];
    if (n->op == &op_Identity || types_equal(x->type, n->out[0]->type)) return x;
    if (fixed_shape(&dims, sizes))
        return reshape_builtin(b, x, type_of(n->out[0]), vector32(b, (Ints){sizes, dims.rank}));
    if (n->op == &op_Flatten) return n->op->decompose(b, n);
    Value *shape = n->op == &op_Reshape ? reshape_sizes(b, n) : sizes_around_units(b, n);
    return reshape_builtin(b, x, type_of(n->out[0]), cast_to(b, shape, I32));
}

/* TensorFlow Lite 2.14 divides by the size of a leading axis that stays, so one that may be empty gains an element. */
static Value *select_transpose(Builder *b, Node *n) {
    Value *x = n->in[0];
    if (rank_of(x) < 2) return x;
    Ints perm = transpose_perm(b->arena, n);
    Dims dims = dims_of(n->out[0]);
    int axis = 0;
    while (axis < dims.rank && perm.at[axis] == axis && !may_be_empty(job_of(b), dims.at[axis])) axis++;
    if (axis == dims.rank || perm.at[axis] != axis) return TFL(b, TRANSPOSE, type_of(n->out[0]), x, vector32(b, perm));
    dims.at[axis] = dim_plus(dims.at[axis], 1);
    Value *y = TFL(b, TRANSPOSE, with_dims(x, &dims), OP(b, Pad, x, INTS(0, 1), NULL, INTS(axis)), vector32(b, perm));
    return slice_ints(b, y, axis, 0, -1, 1);
}

static Value *select_shape(Builder *b, Node *n) {
    Value *x = n->in[0];
    Dims dims = {1, {dim_of(rank_of(x))}};
    Value *shape = TFL(b, SHAPE, tensor_type(I64, 1, dims.at), x, ATTR("out_type", TYPE_INT64));
    if (!failed(b->cx)) value_set_elements(b->model, shape, x->type->dims);
    return slice_ints(b, shape, 0, attr_int(n, "start"), has_attr(n, "end") ? attr_int(n, "end") : INT64_MAX, 1);
}

static Value *select_concat(Builder *b, Node *n) {
    int axis = node_axis(n), count = 0;
    Value **parts = NEW(b->arena, Value *, n->in_count);
    for (int i = 0; i < n->in_count; i++)
        if (size_at(n->in[i], axis) != 0) parts[count++] = n->in[i];
    if (count < 2) return count ? parts[0] : n->in[0];
    if (count <= MOST_JOINED || (dtype_of(n->out[0]) != F32 && !device_of(job_of(b))))
        return TFL(b, CONCATENATION, type_of(n->out[0]), ((Values){parts, count}), ATTR("axis", axis));
    int groups = 0;
    for (int i = 0; i < count; i += MOST_JOINED)
        parts[groups++] = concat(b, (Values){parts + i, (int)min_int(MOST_JOINED, count - i)}, axis);
    return concat(b, (Values){parts, groups}, axis);
}

static const char *slice_objects(Arena *a, const Node *n) {
    AxisRange ranges[MAX_RANK];
    return slice_ranges(a, n, ranges) ? NULL : "its axes or steps are not known before the model runs" FIX_OPERAND;
}

typedef struct {
    int64_t begin[MAX_RANK], end[MAX_RANK], step[MAX_RANK];
    int64_t end_mask;
} Strides;

/* A position on an axis as a number: from its start, or else from its end. */
static bool fixed_position(Dim position, Dim size, int64_t *number) {
    Dim from_end = dim_sub(position, size);
    *number = dim_is_static(position) ? position.value : from_end.value;
    return dim_is_static(position) ? position.value >= 0 : dim_is_static(from_end) && from_end.value < 0;
}

/* XNNPACK does not clamp, so only bounds that are proved to lie within the axis become constants. */
static bool fixed_strides(const Value *x, const AxisRange *ranges, Strides *s) {
    for (int i = 0; i < rank_of(x); i++) {
        AxisRange r = ranges[i];
        Dim size = dim_at(x, i),
            end = dim_plus(dim_add(r.start, dim_times(dim_plus(r.count, -1), r.step)), r.step > 0 ? 1 : -1);
        s->step[i] = r.step;
        if (!fixed_position(r.start, size, &s->begin[i])) return false;
        if (r.step > 0 ? dim_equal(end, size) : dim_is(end, -1))
            s->end_mask |= 1 << i;
        else if (!fixed_position(end, size, &s->end[i]))
            return false;
    }
    return true;
}

/* Python's rule, which STRIDED_SLICE follows, after clamping to what 32 bits hold. */
static Value *bounds_at_run_time(Builder *b, const Node *n, int input, Ints axes) {
    Value *x = n->in[0], *bounds[MAX_RANK];
    for (int i = 0; i < rank_of(x); i++) bounds[i] = constant_ints(b, INTS(input == 1 ? 0 : INT32_MAX));
    for (int64_t k = 0; k < axes.count; k++) {
        Value *size = sizes_value(b, x, axes.at[k], axes.at[k] + 1);
        Value *given = cast_to(b, slice_ints(b, n->in[input], 0, k, k + 1, 1), I64);
        bounds[axes.at[k]] = Max(b, Min(b, given, size), Sub(b, input == 1 ? 0 : -1, size));
    }
    return cast_to(b, join_sizes(b, (Values){bounds, rank_of(x)}), I32);
}

static Ints listed_axes(Builder *b, const Value *axes, int rank, int64_t otherwise) {
    Ints listed;
    return axes && known_axes(b->arena, axes, rank, &listed) ? listed : axes_between(b, 0, otherwise);
}

static Value *select_slice(Builder *b, Node *n) {
    Value *x = n->in[0];
    int rank = rank_of(x);
    AxisRange ranges[MAX_RANK];
    Strides s = {0};
    int64_t sizes[MAX_RANK], steps[MAX_RANK];
    bool plain = is_static(x) && is_static(n->out[0]);
    if (!rank) return x;
    slice_ranges(b->arena, n, ranges);
    for (int i = 0; i < rank; i++) {
        steps[i] = dim_is(ranges[i].count, 1) && dim_is_static(ranges[i].start) ? 1 : ranges[i].step;
        sizes[i] = size_at(n->out[0], i);
        plain &= steps[i] == 1;
    }
    Type type = type_of(n->out[0]);
    if (!fixed_strides(x, ranges, &s)) {
        Ints axes = listed_axes(b, n->in[3], rank, size_at(n->in[1], 0));
        for (int i = 0; i < rank; i++) steps[i] = ranges[i].step;
        return TFL(b, STRIDED_SLICE, type, x, bounds_at_run_time(b, n, 1, axes), bounds_at_run_time(b, n, 2, axes),
                   vector32(b, (Ints){steps, rank}), ATTR("end_mask", (axis_bit(rank) - 1) & ~axis_set(axes)));
    }
    if (plain && types_equal(x->type, n->out[0]->type)) return x;
    Value *begin = vector32(b, (Ints){s.begin, rank});
    if (plain) return TFL(b, SLICE, type, x, begin, vector32(b, (Ints){sizes, rank}));
    return TFL(b, STRIDED_SLICE, type, x, begin, vector32(b, (Ints){s.end, rank}), vector32(b, (Ints){s.step, rank}),
               ATTR("end_mask", s.end_mask));
}

static const char *pad_objects(Arena *a, const Node *n) {
    AxisPads pads[MAX_RANK];
    if (!pad_amounts(a, n, pads)) return "its axes are not known before the model runs" FIX_OPERAND;
    if (attr_is(n, "mode", "constant")) return NULL;
    if (!attr_is(n, "mode", "reflect")) return "TFLite pads with a constant, or by reflection";
    for (int i = 0; i < rank_of(n->in[0]); i++) {
        Dim kept = dim_add(dim_at(n->in[0], i),
                           dim_add(dim_min(pads[i].before, dim_of(0)), dim_min(pads[i].after, dim_of(0))));
        if (dim_at_most(kept, dim_max(pads[i].before, pads[i].after))) return "MIRROR_PAD reflects only once";
    }
    return NULL;
}

/* The amounts before and after each axis, as vectors of one element. */
typedef struct {
    AxisPads known[MAX_RANK];
    Value *at[2 * MAX_RANK];
} Sides;

static Dim known_side(const Sides *s, int i) { return i % 2 ? s->known[i / 2].after : s->known[i / 2].before; }

static Sides sides_of(Builder *b, const Node *n) {
    int rank = rank_of(n->in[0]);
    Ints axes = listed_axes(b, n->in[3], rank, rank);
    Sides s;
    pad_amounts(b->arena, n, s.known);
    for (int i = 0; i < 2 * rank; i++) s.at[i] = constant_ints(b, INTS(known_side(&s, i).value));
    for (int64_t k = 0; k < 2 * axes.count; k++) {
        int i = (int)(2 * axes.at[k % axes.count] + k / axes.count);
        if (!dim_is_static(known_side(&s, i))) s.at[i] = slice_ints(b, n->in[1], 0, k, k + 1, 1);
    }
    return s;
}

static Value *crop(Builder *b, Value *x, const Sides *s) {
    for (int i = 0; i < 2 * rank_of(x); i++) {
        if (dim_at_most(dim_of(0), known_side(s, i))) continue;
        Value *cut = Max(b, Neg(b, s->at[i]), 0);
        x = i % 2 ? slice_axis(b, x, i / 2, NULL, Sub(b, size_value(b, x, i / 2), cut), 1)
                  : slice_axis(b, x, i / 2, cut, NULL, 1);
    }
    return x;
}

static Value *extend(Builder *b, const Node *n, Value *x, const Sides *s) {
    Value *gains[2 * MAX_RANK];
    Dims dims = dims_of(x);
    bool grows = false;
    for (int i = 0; i < 2 * dims.rank; i++) {
        Dim gain = dim_max(known_side(s, i), dim_of(0));
        gains[i] = dim_equal(gain, known_side(s, i)) ? s->at[i] : Max(b, s->at[i], 0);
        dims.at[i / 2] = dim_add(dims.at[i / 2], gain);
        grows |= !dim_is(gain, 0);
    }
    if (!grows) return x;
    Value *table = reshape_ints(b, cast_to(b, join_sizes(b, (Values){gains, 2 * dims.rank}), I32), INTS(dims.rank, 2));
    Type type = with_dims(x, &dims);
    double fill = 0;
    if (attr_is(n, "mode", "reflect")) return TFL(b, MIRROR_PAD, type, x, table, ATTR("mode", MIRROR_REFLECT));
    if (!n->in[2] || (known_float(b->arena, n->in[2], &fill) && fill == 0)) return TFL(b, PAD, type, x, table);
    return TFL(b, PADV2, type, x, table, reshape_ints(b, n->in[2], (Ints){0}));
}

/* A negative amount cuts. It may cut into a constant that the other side gains, but what it cuts is not reflected. */
static Value *select_pad(Builder *b, Node *n) {
    Sides s = sides_of(b, n);
    return attr_is(n, "mode", "reflect") ? extend(b, n, crop(b, n->in[0], &s), &s)
                                         : crop(b, extend(b, n, n->in[0], &s), &s);
}

/* BROADCAST_TO needs the result's own shape, while a 1 in Expand's keeps the input's size. */
static Value *select_expand(Builder *b, Node *n) {
    Value *x = n->in[0], *y = n->out[0], *sizes[MAX_RANK];
    if (types_equal(x->type, y->type)) return x;
    for (int i = 0, back = -rank_of(y); back < 0; i++, back++) {
        Value *own = rank_of(x) >= -back ? size_value(b, x, back) : NULL;
        Value *given = size_at(n->in[1], 0) >= -back ? select_index(b, n->in[1], 0, back) : NULL;
        if (size_at(y, i) >= 0)
            sizes[i] = scalar_int(b, I64, size_at(y, i));
        else if (!given || dim_equal(dim_at(x, back), dim_at(y, i)))
            sizes[i] = own;
        else
            sizes[i] = !own || size_at(x, back) == 1 ? given : Where(b, Equal(b, given, 1), own, given);
    }
    return TFL(b, BROADCAST_TO, type_of(y), x, cast_to(b, join_sizes(b, (Values){sizes, rank_of(y)}), I32));
}

static Value *select_tile(Builder *b, Node *n) {
    return rank_of(n->in[0]) ? TFL(b, TILE, type_of(n->out[0]), inputs_of(n)) : n->in[0];
}

/* RANGE fails where it should be empty. */
static Value *select_range(Builder *b, Node *n) {
    Value *in[3];
    for (int i = 0; i < 3; i++) in[i] = reshape_ints(b, n->in[i], (Ints){0});
    Value *upward = Max(b, in[0], in[1]);
    double step;
    bool rises = known_float(b->arena, in[2], &step) && step > 0;
    Value *limit = rises ? upward : Where(b, Greater(b, in[2], 0), upward, Min(b, in[0], in[1]));
    return TFL(b, RANGE, type_of(n->out[0]), in[0], limit, in[2]);
}

static Value *select_reversal(Builder *b, Node *n) {
    return TFL(b, REVERSE_SEQUENCE, type_of(n->out[0]), inputs_of(n), ATTR("seq_dim", attr_int(n, "time_axis")),
               ATTR("batch_dim", attr_int(n, "batch_axis")));
}

const Row movement_rows[] = {
    {.op = &op_Reshape,
     .builtin = TFL_RESHAPE,
     .dtypes = ANY_DTYPE & ~DTYPE_BIT(U64),
     .most_axes = 0,
     .select = select_reshape},
    {.op = &op_Squeeze,
     .builtin = TFL_RESHAPE,
     .dtypes = ANY_DTYPE & ~DTYPE_BIT(U64),
     .most_axes = 0,
     .select = select_reshape},
    {.op = &op_Unsqueeze,
     .builtin = TFL_RESHAPE,
     .dtypes = ANY_DTYPE & ~DTYPE_BIT(U64),
     .most_axes = 0,
     .select = select_reshape},
    {.op = &op_Flatten,
     .builtin = TFL_RESHAPE,
     .dtypes = ANY_DTYPE & ~DTYPE_BIT(U64),
     .most_axes = 0,
     .select = select_reshape},
    {.op = &op_Identity, .builtin = TFL_RESHAPE, .dtypes = ANY_DTYPE, .most_axes = 0, .select = select_reshape},
    {.op = &op_Transpose, .builtin = TFL_TRANSPOSE, .dtypes = MOVABLE, .most_axes = 6, .select = select_transpose},
    {.op = &op_Shape, .builtin = TFL_SHAPE, .dtypes = ANY_DTYPE, .most_axes = 0, .select = select_shape},
    {.op = &op_Concat, .builtin = TFL_CONCATENATION, .dtypes = MOVABLE, .most_axes = 0, .select = select_concat},
    {.op = &op_Slice,
     .builtin = TFL_SLICE,
     .dtypes = MOVABLE,
     .most_axes = 5,
     .select = select_slice,
     .objects = slice_objects},
    {.op = &op_Pad,
     .builtin = TFL_PAD,
     .dtypes = NUMBERS,
     .most_axes = 5,
     .select = select_pad,
     .objects = pad_objects},
    {.op = &op_Expand, .builtin = TFL_BROADCAST_TO, .dtypes = MOVABLE, .most_axes = 8, .select = select_expand},
    {.op = &op_Tile, .builtin = TFL_TILE, .dtypes = MOVABLE, .most_axes = 0, .select = select_tile},
    {.op = &op_Range, .builtin = TFL_RANGE, .dtypes = NUMBERS, .most_axes = 0, .select = select_range},
    {.op = &op_ReverseSequence,
     .builtin = TFL_REVERSE_SEQUENCE,
     .dtypes = NUMBERS,
     .most_axes = 0,
     .select = select_reversal},
    {0},
};

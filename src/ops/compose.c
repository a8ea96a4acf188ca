#include "ops/compose.h"

#include <inttypes.h>

/* After an error it gives 0, and the caller must not index by it unless there is an axis. */
static int64_t axis_of(Builder *b, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
    if (rank == UNKNOWN_RANK) refuse(b, "the rank of a tensor is not known" FIX_SIZES);
    fail(b->cx, BAD_INPUT, "axis %" PRId64 " is out of range for %d axes", axis, rank);
    return 0;
}

Ints axes_between(Builder *b, int64_t from, int64_t to) {
    int64_t count = max_int(to - from, 0), *axes = NEW(b->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++) axes[i] = from + i;
    return (Ints){axes, count};
}

Value *cast_to(Builder *b, Value *x, DType dtype) {
    return dtype_of(x) == dtype ? x : OP(b, Cast, x, ATTR("to", dtype));
}

Value *size_value(Builder *b, Value *x, int64_t axis) {
    return size_at(x, axis) >= 0 ? scalar_int(b, I64, size_at(x, axis)) : OP(b, Gather, shape_value(b, x), axis);
}

Value *sizes_value(Builder *b, Value *x, int64_t from, int64_t to) {
    return slice_ints(b, shape_value(b, x), 0, from, to, 1);
}

static Value *as_vector(Builder *b, Value *x) {
    x = cast_to(b, x, I64);
    return rank_of(x) == 0 ? Unsqueeze(b, x, INTS(0)) : x;
}

/* A run of constants becomes one, without a node for each. */
Value *join_sizes(Builder *b, Values parts) {
    VEC(Value *) vectors = {0};
    VEC(int64_t) run = {0};
    for (int i = 0; i < parts.count; i++) {
        Value *part = parts.at[i];
        Ints known = {0};
        if (is_constant(part) && rank_of(part) <= 1 && known_ints(b->arena, part, &known)) {
            for (int64_t k = 0; k < known.count; k++) PUSH(b->arena, run, known.at[k]);
        } else if (part && size_at(part, 0) != 0) {
            if (run.count) PUSH(b->arena, vectors, constant_ints(b, (Ints){run.at, run.count}));
            PUSH(b->arena, vectors, as_vector(b, part));
            run.count = 0;
        }
    }
    if (run.count || !vectors.count) PUSH(b->arena, vectors, constant_ints(b, (Ints){run.at, run.count}));
    return concat(b, (Values){vectors.at, (int)vectors.count}, 0);
}

Value *join_size_operands(Builder *b, const Operand *parts, int count) {
    Value **vectors = NEW(b->arena, Value *, count);
    for (int i = 0; i < count; i++) {
        const Operand *o = &parts[i];
        if (o->kind == OPERAND_VALUE) vectors[i] = o->value;
        if (o->kind == OPERAND_VALUES) vectors[i] = join_sizes(b, o->values);
        if (o->kind == OPERAND_INT) vectors[i] = constant_ints(b, INTS(o->i));
        if (o->kind == OPERAND_INTS) vectors[i] = constant_ints(b, o->ints);
    }
    return join_sizes(b, (Values){vectors, count});
}

static Value *unless_unchanged(Value *result, Value *x) { return types_equal(result->type, x->type) ? x : result; }

/* `allowzero` needs opset 14 and forbids -1 beside 0, so it is set only where a size may be 0. */
Value *reshape_to(Builder *b, Value *x, Value *sizes) {
    DimList known;
    bool listed = known_dims(b->arena, sizes, &known), zero = !listed;
    for (int64_t i = 0; listed && i < known.count; i++) zero |= !dim_differs(known.at[i], dim_of(0));
    return unless_unchanged(OP(b, Reshape, x, sizes, ATTR("allowzero", zero)), x);
}

Value *reshape_ints(Builder *b, Value *x, Ints sizes) { return reshape_to(b, x, constant_ints(b, sizes)); }

Value *merge_axes(Builder *b, Value *x, int64_t from, int64_t to) {
    int rank = rank_of(x);
    from += from < 0 ? rank : 0;
    to += to < 0 ? rank : 0;
    if (to == from + 1) return x;
    Value *merged = to > from ? size_value(b, x, from) : scalar_int(b, I64, 1);
    for (int64_t axis = from + 1; axis < to; axis++) merged = Mul(b, merged, size_value(b, x, axis));
    return reshape_to(b, x, SIZES(b, sizes_value(b, x, 0, from), merged, sizes_value(b, x, to, INT64_MAX)));
}

Value *split_axis(Builder *b, Value *x, int64_t axis, Value *sizes) {
    axis = axis_of(b, axis, rank_of(x));
    return reshape_to(b, x, SIZES(b, sizes_value(b, x, 0, axis), sizes, sizes_value(b, x, axis + 1, INT64_MAX)));
}

Value *pad_rank_front(Builder *b, Value *x, int rank) {
    return rank_of(x) >= rank ? x : Unsqueeze(b, x, axes_between(b, 0, rank - rank_of(x)));
}

Value *pad_rank_back(Builder *b, Value *x, int rank) {
    return rank_of(x) >= rank ? x : Unsqueeze(b, x, axes_between(b, rank_of(x), rank));
}

Value *permute(Builder *b, Value *x, Ints perm) {
    int64_t *axes = NEW(b->arena, int64_t, perm.count);
    bool moves = perm.count != rank_of(x);
    for (int64_t i = 0; i < perm.count; i++) moves |= (axes[i] = axis_of(b, perm.at[i], (int)perm.count)) != i;
    return moves ? OP(b, Transpose, x, ATTR("perm", (Ints){axes, perm.count})) : x;
}

Value *swap_axes(Builder *b, Value *x, int64_t first, int64_t second) {
    int64_t perm[MAX_RANK];
    for (int i = 0; i < MAX_RANK; i++) perm[i] = i;
    first = axis_of(b, first, rank_of(x));
    second = axis_of(b, second, rank_of(x));
    perm[first] = second;
    perm[second] = first;
    return failed(b->cx) ? b->model->poison : permute(b, x, (Ints){perm, rank_of(x)});
}

Value *move_axis(Builder *b, Value *x, int64_t from, int64_t to) {
    int64_t perm[MAX_RANK], next = 0;
    from = axis_of(b, from, rank_of(x));
    to = axis_of(b, to, rank_of(x));
    for (int i = 0; i < rank_of(x); i++) {
        if (i != to && next == from) next++;
        perm[i] = i == to ? from : next;
        if (i != to) next++;
    }
    return failed(b->cx) ? b->model->poison : permute(b, x, (Ints){perm, rank_of(x)});
}

Value *slice_axis(Builder *b, Value *x, int64_t axis, Value *start, Value *end, int64_t step) {
    start = start ? as_vector(b, start) : constant_ints(b, INTS(step > 0 ? 0 : -1));
    end = end ? as_vector(b, end) : constant_ints(b, INTS(step > 0 ? INT64_MAX : INT64_MIN));
    if (rank_of(x) != UNKNOWN_RANK) axis = axis_of(b, axis, rank_of(x));
    Value *part = OP(b, Slice, x, start, end, INTS(axis), step == 1 ? NULL : constant_ints(b, INTS(step)));
    return step > 0 ? unless_unchanged(part, x) : part;
}

Value *slice_ints(Builder *b, Value *x, int64_t axis, int64_t start, int64_t end, int64_t step) {
    return slice_axis(b, x, axis, constant_ints(b, INTS(start)), constant_ints(b, INTS(end)), step);
}

Value *select_index(Builder *b, Value *x, int64_t axis, int64_t index) {
    if (rank_of(x) != UNKNOWN_RANK) axis = axis_of(b, axis, rank_of(x));
    return OP(b, Gather, x, index, ATTR("axis", axis));
}

Value *concat(Builder *b, Values parts, int64_t axis) {
    return parts.count == 1 ? parts.at[0] : OP(b, Concat, parts, ATTR("axis", axis));
}

Value *stack(Builder *b, Values parts, int64_t axis) {
    Value **raised = NEW(b->arena, Value *, parts.count);
    for (int i = 0; i < parts.count; i++) raised[i] = Unsqueeze(b, parts.at[i], INTS(axis));
    return concat(b, (Values){raised, parts.count}, axis);
}

Value *reduce_axes(Builder *b, const Op *op, Value *x, Ints axes, bool keep) {
    if (axes.count) return APPLY(b, op, x, axes, ATTR("keepdims", keep));
    return APPLY(b, op, Unsqueeze(b, x, INTS(0)), INTS(0), ATTR("keepdims", 0));
}

Value *iota(Builder *b, Value *count) { return OP(b, Range, 0, cast_to(b, count, I64), 1); }

Value *filled(Builder *b, DType dtype, Value *sizes, double value) {
    Value *element = scalar_float(b, dtype, value);
    return size_at(sizes, 0) == 0 ? element : Expand(b, element, sizes);
}

Value *filled_like(Builder *b, Value *x, double value) { return filled(b, dtype_of(x), shape_value(b, x), value); }

Value *whole_power(Builder *b, Value *x, int64_t exponent) {
    if (exponent <= 1) return exponent ? x : filled_like(b, x, 1);
    Value *half = whole_power(b, x, exponent / 2), *square = Mul(b, half, half);
    return exponent % 2 ? Mul(b, square, x) : square;
}

/* Some runtimes take the fmod of integers through doubles. */
Value *truncated_rest(Builder *b, Value *x, Value *y) {
    return is_float(dtype_of(x)) ? OP(b, Mod, x, y, ATTR("fmod", 1)) : Sub(b, x, Mul(b, Div(b, x, y), y));
}

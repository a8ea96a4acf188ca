/* Reading elements by index or by mask. */
#include "aten/lower/idioms.h"

static Value *read_at(Builder *b, Indexing at) { return OP(b, Gather, at.merged, at.index, ATTR("axis", at.axis)); }

static Value *index_of(Builder *b, Call *c) {
    return read_at(b, resolve_indices(b, arg(c, "self"), arg_list(c, "indices")));
}
static Value *diagonal(Builder *b, Call *c) {
    return read_at(b, resolve_diagonal(b, c, arg(c, has_arg(c, "A") ? "A" : "self")));
}
static Value *as_strided(Builder *b, Call *c) { return read_at(b, resolve_strides(b, c, arg(c, "self"))); }
static Value *take(Builder *b, Call *c) { return OP(b, Gather, as_flat(b, arg(c, "self")), arg(c, "index")); }

Values clamped_indices(Builder *b, Value *x, Values indices) {
    Value **clamped = COPY(b->arena, Value *, indices.at, indices.count);
    for (int i = 0; i < indices.count; i++) {
        Value *size = size_value(b, x, i);
        if (clamped[i]) clamped[i] = Min(b, Max(b, cast_to(b, clamped[i], I64), Neg(b, size)), Sub(b, size, 1));
    }
    return (Values){clamped, indices.count};
}

/* Where the mask is false, the indices may be out of range. */
static Value *masked_index(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *fill = arg(c, "fill");
    Indexing at = resolve_indices(b, x, clamped_indices(b, x, arg_list(c, "indices")));
    bool empty = size_at(at.merged, at.axis) == 0;
    Value *read = empty ? Expand(b, fill, shape_with(b, at.merged, at.axis, shape_value(b, at.index))) : read_at(b, at);
    return Where(b, arg_as(c, "mask", BOOL), read, fill);
}

static Value *index_select(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *index = as_flat(b, arg(c, "index"));
    int axis = arg_axis(c, "dim", rank_of(x));
    return rank_of(x) ? OP(b, Gather, x, index, ATTR("axis", axis)) : x;
}

static Value *gather(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *index = arg(c, "index");
    Value *read = take_along(b, with_an_axis(b, x), arg_axis(c, "dim", rank_of(x)), with_an_axis(b, index));
    return rank_of(index) ? read : Squeeze(b, read, INTS(0));
}

static Value *take_along_dim(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *index = arg(c, "indices"), *one = scalar_int(b, I64, 1);
    if (!has_arg(c, "dim")) return OP(b, Gather, as_flat(b, x), as_flat(b, index));
    int axis = arg_axis(c, "dim", rank_of(x));
    if (!rank_of(x)) return x;
    return take_along(b, expand_to(b, x, shape_with(b, index, axis, one)), axis,
                      expand_to(b, index, shape_with(b, x, axis, one)));
}

static Value *masked_select(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *mask = arg_as(c, "mask", BOOL);
    Value *flat = as_flat(b, expand_like(b, x, mask));
    return read_at(b, resolve_indices(b, flat, VALUES(as_flat(b, expand_like(b, mask, x)))));
}

/* A row for each axis, or one for rank 0. */
static Value *coordinates(Builder *b, Call *c) {
    return OP(b, NonZero, with_an_axis(b, arg_as(c, has_arg(c, "self") ? "self" : "condition", BOOL)));
}

static Value *nonzero(Builder *b, Call *c) {
    return swap_axes(b, slice_ints(b, coordinates(b, c), 0, 0, rank_of(arg(c, "self")), 1), 0, 1);
}

static Value *nonzero_by_axis(Builder *b, Call *c) {
    return results(c, ATEN_RESULTS(b, "unbind.int", coordinates(b, c)));
}

static Value *nonzero_static(Builder *b, Call *c) {
    Value *found = nonzero(b, c), *size = size_or(c, "size", 0);
    Value *padding = Expand(b, size_or(c, "fill_value", -1), shape_with(b, found, 0, size));
    return slice_axis(b, concat(b, VALUES(found, padding), 0), 0, NULL, size, 1);
}

const Lowering gather_lowerings[] = {
    {.calls = "index _unsafe_index", .lower = index_of, .flags = BY_PARTS},
    {.calls = "_unsafe_masked_index", .lower = masked_index, .flags = BY_PARTS},
    {.calls = "diagonal diagonal_copy linalg_diagonal", .lower = diagonal, .flags = BY_PARTS},
    {.calls = "as_strided as_strided_copy", .lower = as_strided, .flags = BY_PARTS},
    {.calls = "take", .lower = take, .flags = BY_PARTS},
    {.calls = "index_select", .lower = index_select, .flags = BY_PARTS},
    {.calls = "gather", .lower = gather, .flags = BY_PARTS},
    {.calls = "take_along_dim", .lower = take_along_dim, .flags = BY_PARTS},
    {.calls = "masked_select", .lower = masked_select, .flags = BY_PARTS},
    {.calls = "nonzero argwhere", .lower = nonzero, .flags = TAKES_COMPLEX},
    {.calls = "nonzero_numpy where.default", .lower = nonzero_by_axis, .flags = TAKES_COMPLEX},
    {.calls = "nonzero_static", .lower = nonzero_static, .flags = TAKES_COMPLEX},
    {0},
};

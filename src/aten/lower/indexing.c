/* Reducing PyTorch's ways to name elements to one index into one axis, which serves reads and writes alike. */
#include "aten/lower/idioms.h"

static bool is_mask(const Value *v) { return v && (dtype_of(v) == BOOL || dtype_of(v) == U8); }

/* Gather counts a negative index from the end, but a sum of indices cannot. */
static Value *from_front(Builder *b, Value *index, Value *size) { return OP(b, Mod, index, Max(b, size, 1)); }

/* The indexed axes, first to last, come together: in place where they are neighbours, else at the front. */
static Indexing gather_axes(Builder *b, Value *x, const bool *indexed) {
    int rank = rank_of(x), first = 0, count = 0, next = 0;
    bool adjacent = true;
    for (int axis = 0; axis < rank; axis++) {
        if (!indexed[axis]) continue;
        if (!count) first = axis;
        adjacent &= axis == first + count++;
    }
    int64_t *perm = NEW(b->arena, int64_t, rank);
    for (int axis = 0; axis < rank; axis++)
        if (adjacent || indexed[axis]) perm[next++] = axis;
    for (int axis = 0; axis < rank; axis++)
        if (!adjacent && !indexed[axis]) perm[next++] = axis;
    Indexing at = {.axis = adjacent ? first : 0, .permuted = permute(b, x, (Ints){perm, rank}), .perm = {perm, rank}};
    at.merged = merge_axes(b, at.permuted, at.axis, at.axis + count);
    return at;
}

Indexing resolve_indices(Builder *b, Value *x, Values indices) {
    bool indexed[MAX_RANK] = {0};
    Value *sum = NULL;
    int axis = 0, given = 0;
    for (int i = 0; i < indices.count; i++) given += indices.at[i] != NULL;
    for (int i = 0; i < indices.count && !failed(b->cx); i++) {
        Value *index = indices.at[i];
        int span = is_mask(index) ? rank_of(index) : 1, from = axis;
        axis += span;
        if (axis > rank_of(x) || span < 1) refuse(b, "its indices do not fit the tensor's axes");
        if (!index || failed(b->cx)) continue;
        for (int k = from; k < axis; k++) indexed[k] = true;
        Value *size = count_over(b, x, axes_between(b, from, axis));
        if (is_mask(index))
            index = Squeeze(b, OP(b, NonZero, as_flat(b, index)), INTS(0));
        else if (given > 1)
            index = from_front(b, cast_to(b, index, I64), size);
        sum = sum ? Add(b, Mul(b, sum, size), index) : index;
    }
    Indexing at = gather_axes(b, x, indexed);
    at.index = sum ? sum : scalar_int(b, I64, 0);
    return at;
}

Indexing resolve_diagonal(Builder *b, Call *c, Value *x) {
    int rank = rank_of(x), first = arg_axis(c, "dim1", rank), second = arg_axis(c, "dim2", rank), next = 0;
    int64_t *perm = NEW(b->arena, int64_t, rank + 2);
    for (int axis = 0; axis < rank; axis++)
        if (axis != first && axis != second) perm[next++] = axis;
    perm[next] = first;
    perm[next + 1] = second;
    Indexing at = {.axis = next, .perm = {perm, next + 2}};
    at.permuted = permute(b, x, at.perm);
    at.merged = merge_axes(b, at.permuted, next, next + 2);
    Value *offset = size_or(c, "offset", 0), *row = Max(b, Neg(b, offset), 0), *column = Max(b, offset, 0);
    Value *width = size_value(b, x, second);
    Value *length = Max(b, Min(b, Sub(b, size_value(b, x, first), row), Sub(b, width, column)), 0);
    at.index = Add(b, Mul(b, iota(b, length), Add(b, width, 1)), Add(b, Mul(b, row, width), column));
    return at;
}

bool storage_order(const Type *t, int64_t *perm) {
    bool taken[MAX_RANK] = {0};
    Dim run = dim_of(1);
    for (int place = t->rank - 1; place >= 0; place--) {
        int axis = t->rank - 1;
        while (axis >= 0 && (taken[axis] || !(dim_is(t->dims[axis], 1) || dim_equal(t->strides[axis], run)))) axis--;
        if (axis < 0) return false;
        taken[axis] = true;
        perm[place] = axis;
        run = dim_mul(run, t->dims[axis]);
    }
    return true;
}

/* The storage beyond the tensor is not in the graph. */
static void require_within(Builder *b, Value *x, Value *first, Value *last) {
    Dim end = dim_plus(count_of(x), -1);
    if ((first->elements && dim_less(*first->elements, dim_of(0))) ||
        (last->elements && dim_less(end, *last->elements)))
        refuse(b, "it reaches into storage outside its input");
}

Indexing resolve_strides(Builder *b, Call *c, Value *x) {
    const Type *t = recorded_arg(c, "self");
    bool recorded = t && t->strides && t->rank == rank_of(x);
    Ints perm = axes_between(b, 0, rank_of(x));
    int64_t *order = COPY(b->arena, int64_t, perm.at, perm.count);
    if (recorded && !storage_order(t, order))
        refuse(b, "its input has gaps or repeats in its storage; call contiguous() on it first");
    Value *first = size_or(c, "storage_offset", 0);
    if (recorded && has_arg(c, "storage_offset"))
        first = dim_is_static(t->offset) ? Sub(b, first, t->offset.value)
                                         : refuse(b, "its input's offset is symbolic" FIX_SIZES);
    Values sizes = arg_list(c, "size"), strides = arg_list(c, "stride");
    if (sizes.count != strides.count) refuse(b, "it needs a stride for each size");
    Indexing at = {.index = first, .perm = {order, perm.count}};
    Value *last = first;
    for (int i = 0; i < sizes.count && !failed(b->cx); i++) {
        at.index = Add(b, Unsqueeze(b, at.index, INTS(-1)), Mul(b, iota(b, sizes.at[i]), strides.at[i]));
        last = Add(b, last, Mul(b, Sub(b, sizes.at[i], 1), strides.at[i]));
    }
    require_within(b, x, first, last);
    at.permuted = permute(b, x, at.perm);
    at.merged = as_flat(b, at.permuted);
    return at;
}

/* ScatterND needs the axis in front, and may race where it combines updates. */
Value *scatter_slices(Builder *b, Value *x, int axis, Value *index, Value *updates, const char *reduction) {
    if (size_at(index, 0) == 0) return x;
    index = cast_to(b, index, I64);
    if (axis == 0 && same_text(reduction, "none")) return OP(b, ScatterND, x, Unsqueeze(b, index, INTS(1)), updates);
    index = expand_like(b, along_axis(b, index, axis, rank_of(x)), updates);
    return OP(b, ScatterElements, x, index, updates, ATTR("axis", axis), ATTR("reduction", reduction));
}

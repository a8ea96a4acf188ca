#include "ops/query/parameters.h"

#include "ops/ops.h"

AxisSet axis_set(Ints axes) {
    AxisSet set = 0;
    for (int64_t i = 0; i < axes.count; i++) set |= 1U << axes.at[i];
    return set;
}

static Ints axes_in(Arena *a, AxisSet set, int rank) {
    int64_t *axes = NEW(a, int64_t, rank), count = 0;
    for (int i = 0; i < rank; i++)
        if (has_axis(set, i)) axes[count++] = i;
    return (Ints){axes, count};
}

int node_axis(const Node *n) {
    int64_t axis = attr_int(n, "axis");
    return (int)(axis < 0 ? axis + rank_of(n->in[0]) : axis);
}

bool known_axes(Arena *a, const Value *v, int rank, Ints *axes) {
    Ints given;
    if (rank > MAX_RANK || !known_ints(a, v, &given)) return false;
    int64_t *at = NEW(a, int64_t, given.count);
    for (int64_t i = 0; i < given.count; i++) {
        if (given.at[i] < -rank || given.at[i] >= rank) return false;
        at[i] = given.at[i] < 0 ? given.at[i] + rank : given.at[i];
    }
    *axes = (Ints){at, given.count};
    return __builtin_popcount(axis_set(*axes)) == given.count;
}

bool reduction_axes(Arena *a, const Node *n, Ints *axes) {
    int rank = rank_of(n->in[0]);
    Ints given = {0};
    if (rank == UNKNOWN_RANK || (n->in[1] && !known_axes(a, n->in[1], rank, &given))) return false;
    *axes = axes_in(a, given.count || attr_int(n, "noop_with_empty_axes") ? axis_set(given) : ~0U, rank);
    return true;
}

Ints transpose_perm(Arena *a, const Node *n) {
    if (has_attr(n, "perm")) return attr_ints(n, "perm");
    int64_t rank = max_int(rank_of(n->in[0]), 0), *perm = NEW(a, int64_t, rank);
    for (int64_t i = 0; i < rank; i++) perm[i] = rank - 1 - i;
    return (Ints){perm, rank};
}

/* Without the input, the first `count` axes. */
static bool listed_axes(Arena *a, const Value *v, int rank, int64_t count, Ints *axes) {
    if (rank == UNKNOWN_RANK || count > rank) return false;
    *axes = axes_in(a, ~0U, (int)count);
    return !v || (known_axes(a, v, rank, axes) && axes->count == count);
}

/* Exporters write "to the end" as the extreme of 32 or of 64 bits. */
static Dim clamp_index(Dim index, Dim size, Dim lowest, Dim highest) {
    bool may_be_extreme = dim_is_static(index) && !dim_is_static(size);
    if (may_be_extreme && index.value >= INT32_MAX) return highest;
    if (may_be_extreme && index.value <= -INT32_MAX) return lowest;
    if (dim_equal(index, highest) && dim_equal(size, highest)) return index;
    if (dim_at_most(dim_of(0), index))
        return dim_is(index, 0) && dim_equal(size, highest) ? index : dim_min(index, highest);
    return dim_less(index, dim_of(0)) ? dim_max(dim_add(index, size), lowest) : dim_unknown();
}

static AxisRange clamped_range(Dim size, Dim start, Dim end, int64_t step) {
    Dim zero = dim_of(0), last = dim_plus(size, -1), span;
    if (step > 0) {
        start = clamp_index(start, size, zero, size);
        span = dim_sub(clamp_index(end, size, zero, size), start);
    } else {
        start = dim_is(start, -1) || dim_is(size, 0) ? last : clamp_index(start, size, zero, last);
        span = dim_sub(start, clamp_index(end, size, dim_of(-1), last));
    }
    if (!dim_equal(span, size)) span = dim_max(span, zero);
    return (AxisRange){.start = start,
                       .count = dim_ceil_div(span, dim_of(step > 0 ? step : -max_int(step, -INT64_MAX))),
                       .step = step};
}

bool slice_ranges(Arena *a, const Node *n, AxisRange ranges[static MAX_RANK]) {
    const Value *x = n->in[0];
    DimList starts, ends;
    Ints axes, steps = {0};
    if (!known_dims(a, n->in[1], &starts) || !known_dims(a, n->in[2], &ends) || starts.count != ends.count)
        return false;
    if (!listed_axes(a, n->in[3], rank_of(x), starts.count, &axes)) return false;
    if (n->in[4] && (!known_ints(a, n->in[4], &steps) || steps.count != starts.count)) return false;
    for (int i = 0; i < rank_of(x); i++) ranges[i] = (AxisRange){.start = dim_of(0), .count = dim_at(x, i), .step = 1};
    for (int64_t i = 0; i < axes.count; i++) {
        int64_t step = steps.count ? steps.at[i] : 1;
        if (!step) return false;
        ranges[axes.at[i]] = clamped_range(dim_at(x, axes.at[i]), starts.at[i], ends.at[i], step);
    }
    return true;
}

bool pad_amounts(Arena *a, const Node *n, AxisPads pads[static MAX_RANK]) {
    int rank = rank_of(n->in[0]);
    DimList amounts;
    Ints axes;
    if (!known_dims(a, n->in[1], &amounts) || !listed_axes(a, n->in[3], rank, amounts.count / 2, &axes)) return false;
    for (int i = 0; i < rank; i++) pads[i] = (AxisPads){0};
    for (int64_t i = 0; i < axes.count; i++) pads[axes.at[i]] = (AxisPads){amounts.at[i], amounts.at[axes.count + i]};
    return true;
}

QuantParameters quant_parameters(const Node *n) {
    const Value *quantized = n->op == &op_QuantizeLinear ? n->out[0] : n->in[0];
    QuantParameters q = {
        .granularity = PER_TENSOR, .dtype = dtype_of(quantized), .scale = n->in[1], .zero_point = n->in[2]};
    if (dim_is(count_of(q.scale), 1)) return q;
    q.axis = node_axis(n);
    q.block_size = attr_int(n, "block_size");
    q.granularity = q.block_size ? PER_BLOCK : PER_AXIS;
    return q;
}

/* Adaptive pooling. */
#include "ops/nn_shared.h"

void resampled_shape(Infer *s) {
    Dims dims = dims_of(s->in[0]);
    DimList size;
    if (!REQUIRE(s, dims.rank >= 3 && rank_of(s->in[1]) == 1, "it takes a batch of channels, and a list of sizes"))
        return;
    need_same(s, dim_at(s->in[1], 0), dim_of(dims.rank - 2), "the counts of sizes and of spatial axes");
    bool known = known_dims(s->scratch, s->in[1], &size) && size.count == dims.rank - 2;
    for (int i = 2; i < dims.rank; i++) {
        Dim wanted = known ? size.at[i - 2] : dim_unknown();
        if (dim_is(dims.at[i], 0) && dim_differs(wanted, dim_of(0))) reject(s, "axis %d is empty", i);
        dims.at[i] = wanted;
    }
    for (int i = 0; i < s->node->out_count; i++) set_dims(s, i, &dims);
}

/* Whether the `m` windows over `n` elements have one width and one stride. */
static bool are_regular(int64_t n, int64_t m, int64_t *width, int64_t *stride) {
    if (n < 1 || m < 1 || n > INT32_MAX || m > 1 << 20) return false;
    *width = ceil_div(n, m);
    *stride = max_int(n / m, 1);
    for (int64_t i = 0; i < m; i++)
        if (i * n / m != i * *stride || ceil_div((i + 1) * n, m) != i * *stride + *width) return false;
    return true;
}

/* Null where neither a global pool nor a plain one gives the result. */
static Value *standard_pool(Builder *b, const Op *global, const Op *plain, Value *x, Value *size) {
    DimList sizes;
    int64_t widths[MAX_RANK], strides[MAX_RANK];
    if (!known_dims(b->arena, size, &sizes) || sizes.count != rank_of(x) - 2) return NULL;
    bool same = true, single = true, regular = true;
    for (int i = 0; i < sizes.count; i++) {
        Dim m = sizes.at[i];
        same &= dim_equal(m, dim_at(x, i + 2));
        single &= dim_is(m, 1);
        regular &= dim_is_static(m) && are_regular(size_at(x, i + 2), m.value, &widths[i], &strides[i]);
    }
    if (same) return x;
    if (single) return APPLY(b, global, x);
    if (!regular) return NULL;
    return APPLY(b, plain, x, ATTR("kernel_shape", (Ints){widths, sizes.count}),
                 ATTR("strides", (Ints){strides, sizes.count}));
}

Value *adaptive_average_pool(Builder *b, Value *x, Value *size) {
    Value *y = standard_pool(b, &op_GlobalAveragePool, &op_AveragePool, x, size);
    return y ? y : OP(b, AdaptiveAveragePool, x, size);
}

Value *adaptive_max_pool(Builder *b, Value *x, Value *size) {
    Value *y = standard_pool(b, &op_GlobalMaxPool, &op_MaxPool, x, size);
    return y ? y : OP(b, AdaptiveMaxPool, x, size);
}

/* The windows along one axis, as (outputs, taps). A narrow window repeats its last position, which is not `inside`. */
typedef struct {
    Value *positions, *inside, *widths;
} Windows;

static Windows adaptive_windows(Builder *b, Value *x, Value *size, int axis) {
    Value *n = size_value(b, x, axis), *m = select_index(b, size, 0, axis - 2);
    Value *scaled = Mul(b, Unsqueeze(b, iota(b, m), INTS(1)), n), *almost_n = Sub(b, n, 1);
    Value *first = Div(b, scaled, m), *last = Div(b, Add(b, scaled, almost_n), m);
    Value *taps = Add(b, Div(b, Add(b, almost_n, Sub(b, m, 1)), m), 1);
    Value *positions = Add(b, first, iota(b, taps));
    return (Windows){.positions = Min(b, positions, last),
                     .inside = LessOrEqual(b, positions, last),
                     .widths = Add(b, Sub(b, last, first), 1)};
}

static Value *decompose_average(Builder *b, Node *n) {
    Value *x = n->in[0], *y = standard_pool(b, &op_GlobalAveragePool, &op_AveragePool, x, n->in[1]);
    if (y) return y;
    for (int axis = 2, rank = rank_of(x); axis < rank; axis++) {
        if (dim_equal(dim_at(x, axis), dim_at(n->out[0], axis))) continue;
        Windows w = adaptive_windows(b, x, n->in[1], axis);
        Value *taps = OP(b, Gather, x, w.positions, ATTR("axis", axis));
        taps = Where(b, pad_rank_back(b, w.inside, rank - axis + 1), taps, 0);
        Value *widths = pad_rank_back(b, Squeeze(b, cast_to(b, w.widths, dtype_of(x)), INTS(1)), rank - axis);
        x = Div(b, reduce_axes(b, &op_ReduceSum, taps, INTS(axis + 1), false), widths);
    }
    return x;
}

Values max_of_windows(Builder *b, Value *x, Values windows) {
    Value *flat = windows.at[0], *size = size_value(b, flat, 2), *planes = sizes_value(b, x, 0, 2);
    for (int i = 1; i < windows.count; i++) {
        Value *outer = Unsqueeze(b, Mul(b, flat, size_value(b, x, i + 2)), INTS(3, 5));
        flat = merge_axes(b, merge_axes(b, Add(b, outer, Unsqueeze(b, windows.at[i], INTS(2, 4))), 4, 6), 2, 4);
        size = SIZES(b, size, size_value(b, windows.at[i], 2));
    }
    flat = Expand(b, flat, SIZES(b, planes, 1, 1));
    Value *taps = OP(b, GatherElements, merge_axes(b, x, 2, rank_of(x)), merge_axes(b, flat, 2, 4), ATTR("axis", 2));
    taps = reshape_to(b, taps, shape_value(b, flat));
    Value *where = OP(b, GatherElements, flat, OP(b, ArgMax, taps, ATTR("axis", 3)), ATTR("axis", 3));
    Value **results = NEW(b->arena, Value *, 2), *shape = SIZES(b, planes, size);
    results[0] = reshape_to(b, reduce_axes(b, &op_ReduceMax, taps, INTS(3), false), shape);
    results[1] = reshape_to(b, where, shape);
    return (Values){results, 2};
}

static Value *max_with_indices(Builder *b, Node *n) {
    Value *x = n->in[0], *windows[MAX_RANK];
    for (int axis = 2; axis < rank_of(x); axis++)
        windows[axis - 2] = pad_rank_front(b, adaptive_windows(b, x, n->in[1], axis).positions, 4);
    Values results = max_of_windows(b, x, (Values){windows, rank_of(x) - 2});
    also_replace(b, n->out[1], results.at[1]);
    return results.at[0];
}

static Value *decompose_max(Builder *b, Node *n) {
    if (rank_of(n->in[0]) == UNKNOWN_RANK) return NULL;
    if (must_give(n, 1)) return max_with_indices(b, n);
    Value *x = n->in[0], *y = standard_pool(b, &op_GlobalMaxPool, &op_MaxPool, x, n->in[1]);
    if (y) return y;
    for (int axis = 2, rank = rank_of(x); axis < rank; axis++) {
        if (dim_equal(dim_at(x, axis), dim_at(n->out[0], axis))) continue;
        Value *taps = OP(b, Gather, x, adaptive_windows(b, x, n->in[1], axis).positions, ATTR("axis", axis));
        x = reduce_axes(b, &op_ReduceMax, taps, INTS(axis + 1), false);
    }
    return x;
}

DEFINE_OP(AdaptiveAveragePool, "(x: T, size: i64) -> T; T: float", .shape = resampled_shape,
          .decompose = decompose_average, .flags = OP_EXTENSION);
DEFINE_OP(AdaptiveMaxPool, "(x: T, size: i64) -> T, i64?; T: number", .shape = resampled_shape,
          .decompose = decompose_max, .flags = OP_EXTENSION);

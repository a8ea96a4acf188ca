/* Pools, and MaxUnpool. */
#include "ops/kernels/nn.h"
#include "ops/nn_shared.h"
#include "ops/query/window.h"

#include <math.h>

static bool expect_order(Infer *s) {
    return !AMONG(s->node->op, &op_LpPool, &op_GlobalLpPool) || expect_at_least(s, "p", 1);
}

static void pool_shape(Infer *s) {
    if (!expect_rank(s, 0, 3, MAX_RANK) || !check_window(s, rank_of(s->in[0]) - 2) || !expect_order(s)) return;
    Window w = window_of(s->node);
    for (int i = 0; i < s->node->out_count; i++) set_window_shape(s, i, dim_at(s->in[0], 1), &w);
}

static void global_pool_shape(Infer *s) {
    if (!expect_rank(s, 0, 2, MAX_RANK) || !expect_order(s)) return;
    Dims dims = dims_of(s->in[0]);
    for (int i = 2; i < dims.rank; i++) dims.at[i] = dim_of(1);
    set_dims(s, 0, &dims);
}

static Value *reduce_space(Builder *b, const Op *op, Value *x) {
    return rank_of(x) == 2 ? x : reduce_axes(b, op, x, axes_between(b, 2, rank_of(x)), true);
}

static Value *global_pool(Builder *b, Node *n) {
    return inputs_are_known(b, n) ? reduce_space(b, n->op->data, n->in[0]) : NULL;
}

static Value *lp_power(Builder *b, Value *x, int64_t p) {
    x = to_working_dtype(b, x);
    return p == 1 ? Abs(b, x) : p == 2 ? Mul(b, x, x) : Pow(b, Abs(b, x), scalar_int(b, dtype_of(x), p));
}

static Value *lp_root(Builder *b, Value *x, int64_t p) {
    return p == 1 ? x : p == 2 ? Sqrt(b, x) : Pow(b, x, scalar_float(b, dtype_of(x), 1.0 / (double)p));
}

static Value *global_lp_pool(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    int64_t p = attr_int(n, "p");
    return cast_to(b, lp_root(b, reduce_space(b, &op_ReduceSum, lp_power(b, n->in[0], p)), p), dtype_of(n->in[0]));
}

/* One axis of a pool. The decompositions take the axes in turn, since a box's sum or maximum can be had so. */
typedef struct {
    int axis;
    WindowValues v;
    Value *positions; /* [out, kernel]: where each tap reads, counted from the padding's start */
} PoolAxis;

static PoolAxis pool_axis(Builder *b, const Node *n, const Window *w, int i) {
    WindowValues v = window_values(b, n, i);
    Value *starts = pad_rank_back(b, Mul(b, iota(b, v.out), w->at[i].stride), 2);
    return (PoolAxis){.axis = 2 + i, .v = v, .positions = Add(b, starts, Mul(b, iota(b, v.kernel), w->at[i].dilation))};
}

/* The axis becomes two: the windows, and each one's taps. */
static Value *gather_taps(Builder *b, Value *x, const PoolAxis *a, double fill) {
    x = pad_along(b, x, a->axis, a->v.before, Add(b, a->v.after, a->v.overhang), fill);
    return OP(b, Gather, x, a->positions, ATTR("axis", a->axis));
}

static Value *sum_taps(Builder *b, Value *x, const PoolAxis *a) {
    return reduce_axes(b, &op_ReduceSum, gather_taps(b, x, a, 0), INTS(a->axis + 1), false);
}

/* Which taps lie in the input, or else in the input and its padding. */
static Value *taps_inside(Builder *b, const Node *n, const PoolAxis *a, bool with_padding) {
    Value *end = Add(b, a->v.before, size_value(b, n->in[0], a->axis));
    if (with_padding) return Less(b, a->positions, Add(b, end, a->v.after));
    return And(b, GreaterOrEqual(b, a->positions, a->v.before), Less(b, a->positions, end));
}

static Value *average_pool(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Window w = window_of(n);
    Value *x = to_working_dtype(b, n->in[0]);
    for (int i = 0; i < w.rank; i++) {
        PoolAxis a = pool_axis(b, n, &w, i);
        Value *counted = cast_to(b, taps_inside(b, n, &a, attr_int(n, "count_include_pad")), dtype_of(x));
        Value *counts = Max(b, reduce_axes(b, &op_ReduceSum, counted, INTS(1), false), 1);
        x = Div(b, sum_taps(b, x, &a), along_axis(b, counts, a.axis, 2 + w.rank));
    }
    return cast_to(b, x, dtype_of(n->in[0]));
}

static Value *lp_pool(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Window w = window_of(n);
    Value *x = lp_power(b, n->in[0], attr_int(n, "p"));
    for (int i = 0; i < w.rank; i++) {
        PoolAxis a = pool_axis(b, n, &w, i);
        x = sum_taps(b, x, &a);
    }
    return cast_to(b, lp_root(b, x, attr_int(n, "p")), dtype_of(n->in[0]));
}

/* Each element's index in the flattened tensor. In storage order 1 the first spatial axis runs fastest. */
static Value *element_indices(Builder *b, Value *x, bool column_major) {
    int64_t perm[MAX_RANK];
    int rank = rank_of(x);
    for (int i = 0; i < rank; i++) perm[i] = column_major && i >= 2 ? rank + 1 - i : i;
    Value *sizes = OP(b, Gather, shape_value(b, x), ((Ints){perm, rank}));
    return permute(b, reshape_to(b, iota(b, count_between(b, x, 0, rank)), sizes), (Ints){perm, rank});
}

/* Padding wins only by a tie, and then the window's first real element is as large. */
static Value *indices_of_largest(Builder *b, const Node *n, const PoolAxis *a, Value *indices, Value *taps) {
    Value *inside = taps_inside(b, n, a, false), *positions = Sub(b, a->positions, a->v.before);
    Value *last = Sub(b, size_value(b, n->in[0], a->axis), 1);
    Value *first = reduce_axes(b, &op_ReduceMin, Where(b, inside, positions, last), INTS(1), true);
    Value *candidates = OP(b, Gather, indices, Where(b, inside, positions, first), ATTR("axis", a->axis));
    Attr along_taps = ATTR("axis", a->axis + 1);
    return Squeeze(b, OP(b, GatherElements, candidates, OP(b, ArgMax, taps, along_taps), along_taps),
                   INTS(a->axis + 1));
}

/* Taking the last axis first makes the first of equal elements win. */
static Value *max_pool(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Window w = window_of(n);
    Value *x = n->in[0], *indices = must_give(n, 1) ? element_indices(b, x, attr_int(n, "storage_order")) : NULL;
    double lowest = is_float(dtype_of(x)) ? -INFINITY : dtype_min(dtype_of(x));
    for (int i = w.rank - 1; i >= 0; i--) {
        PoolAxis a = pool_axis(b, n, &w, i);
        Value *taps = gather_taps(b, x, &a, lowest);
        if (indices) indices = indices_of_largest(b, n, &a, indices, taps);
        x = reduce_axes(b, &op_ReduceMax, taps, INTS(a.axis + 1), false);
    }
    also_replace(b, n->out[1], indices);
    return x;
}

static void max_unpool_shape(Infer *s) {
    int rank = rank_of(s->in[0]);
    if (!expect_rank(s, 0, 3, MAX_RANK) || !check_window(s, rank - 2) ||
        !expect_sizes(s, 1, rank, s->in[0]->type->dims) || !EXPECT_SIZES(s, 2, dim_of(rank)))
        return;
    DimList sizes;
    Window w = window_of(s->node);
    if (!s->in[2])
        set_window_shape(s, 0, dim_at(s->in[0], 1), &w);
    else if (known_dims(s->scratch, s->in[2], &sizes))
        set_shape(s, 0, rank, sizes.at);
    else
        set_rank(s, 0, rank);
}

static Value *max_unpool(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *x = n->in[0], *sizes = n->in[2] ? n->in[2] : sizes_value(b, x, 0, 2), *count = NULL;
    int rank = rank_of(x);
    for (int i = 0; !n->in[2] && i < rank - 2; i++) sizes = SIZES(b, sizes, window_values(b, n, i).out);
    for (int i = 0; i < rank; i++) count = times_optional(b, count, select_index(b, sizes, 0, i));
    Value *zeros = filled(b, dtype_of(x), SIZES(b, count), 0);
    return reshape_to(b, OP(b, ScatterElements, zeros, merge_axes(b, n->in[1], 0, rank), merge_axes(b, x, 0, rank)),
                      sizes);
}

static Dim pool_flops(const Node *n) {
    return dim_times(count_of(n->out[0]), checked_count(attr_ints(n, "kernel_shape")));
}

#define POOL_ATTRIBUTES                                                                                                \
    "auto_pad: string = \"NOTSET\", ceil_mode: int = 0, dilations?: ints, kernel_shape: ints, pads?: ints, "           \
    "strides?: ints"

DEFINE_OP(AveragePool, "(x: T) {" POOL_ATTRIBUTES ", count_include_pad: int = 0} -> T; T: float", .shape = pool_shape,
          .eval = average_pool_eval, .decompose = average_pool, .flops = pool_flops);
DEFINE_OP(MaxPool, "(x: T) {" POOL_ATTRIBUTES ", storage_order: int = 0} -> T, i64?; T: number", .shape = pool_shape,
          .eval = max_pool_eval, .decompose = max_pool, .flops = pool_flops);
DEFINE_OP(LpPool, "(x: T) {" POOL_ATTRIBUTES ", p: int = 2} -> T; T: float", .shape = pool_shape, .decompose = lp_pool,
          .flops = pool_flops);
DEFINE_OP(MaxUnpool,
          "(x: T, i: i64, output_shape?: i64) {kernel_shape: ints, pads?: ints, strides?: ints} -> T; T: number",
          .shape = max_unpool_shape, .decompose = max_unpool);
DEFINE_OP(GlobalAveragePool, "(x: T) -> T; T: float", .shape = global_pool_shape, .decompose = global_pool,
          .data = &op_ReduceMean);
DEFINE_OP(GlobalMaxPool, "(x: T) -> T; T: number", .shape = global_pool_shape, .decompose = global_pool,
          .data = &op_ReduceMax);
DEFINE_OP(GlobalLpPool, "(x: T) {p: int = 2} -> T; T: float", .shape = global_pool_shape, .decompose = global_lp_pool);

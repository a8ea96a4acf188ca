/* Pools, and MaxUnpool. */
#include "ops/nn_kernels.h"
#include "ops/nn_shared.h"
#include "ops/window.h"

#include <math.h>

static void pool_shape(Infer *s) {
    if (!expect_rank(s, 0, 3, MAX_RANK) || !check_window(s, rank_of(s->in[0]) - 2) || !expect_at_least(s, "p", 1))
        return;
    Window w = window_of(s->node);
    for (int i = 0; i < s->node->out_count; i++) set_window_shape(s, i, dim_at(s->in[0], 1), &w);
}

static void global_pool_shape(Infer *s) {
    if (!expect_rank(s, 0, 2, MAX_RANK) || !expect_at_least(s, "p", 1)) return;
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

// MORE

#define POOL_ATTRIBUTES                                                                                                \
    "auto_pad: string = \"NOTSET\", ceil_mode: int = 0, dilations?: ints, kernel_shape: ints, pads?: ints, "           \
    "strides?: ints"

DEFINE_OP(AveragePool, "(x: T) {" POOL_ATTRIBUTES ", count_include_pad: int = 0} -> T; T: float", .shape = pool_shape);
DEFINE_OP(MaxPool, "(x: T) {" POOL_ATTRIBUTES ", storage_order: int = 0} -> T, i64?; T: number", .shape = pool_shape);
DEFINE_OP(LpPool, "(x: T) {" POOL_ATTRIBUTES ", p: int = 2} -> T; T: float", .shape = pool_shape);
DEFINE_OP(GlobalAveragePool, "(x: T) -> T; T: float", .shape = global_pool_shape, .decompose = global_pool,
          .data = &op_ReduceMean);
DEFINE_OP(GlobalMaxPool, "(x: T) -> T; T: number", .shape = global_pool_shape, .decompose = global_pool,
          .data = &op_ReduceMax);
DEFINE_OP(GlobalLpPool, "(x: T) {p: int = 2} -> T; T: float", .shape = global_pool_shape, .decompose = global_lp_pool);

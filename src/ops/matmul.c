/* Matrix products. */
#include "ops/kernels/nn.h"
#include "ops/nn_shared.h"
#include "ops/products.h"

#include <math.h>

void set_matmul_shape(Infer *s, int right) {
    if (!expect_rank(s, 0, 1, MAX_RANK) || !expect_rank(s, right, 1, MAX_RANK)) return;
    const Value *a = s->in[0], *b = s->in[right];
    need_same(s, dim_at(a, -1), dim_at(b, rank_of(b) > 1 ? -2 : 0), "the inner sizes");
    Dims dims = {0};
    broadcast_into(s, &dims, (int)max_int(rank_of(a) - 2, 0), a->type->dims);
    broadcast_into(s, &dims, (int)max_int(rank_of(b) - 2, 0), b->type->dims);
    if (rank_of(a) > 1) dims.at[dims.rank++] = dim_at(a, -2);
    if (rank_of(b) > 1) dims.at[dims.rank++] = dim_at(b, -1);
    set_dims(s, 0, &dims);
}

static void matmul_shape(Infer *s) { set_matmul_shape(s, 1); }

Dim matmul_flops(const Node *n) {
    int axis = attr_if_any(n, "transA")->i ? 0 : -1;
    return dim_times(dim_mul(count_of(n->out[0]), dim_at(n->in[0], axis)), 2);
}

/* It has two axes whatever is known about its inputs. */
static void gemm_shape(Infer *s) {
    for (int i = 0; i < 2; i++)
        if (rank_of(s->in[i]) != UNKNOWN_RANK && !expect_rank(s, i, 2, 2)) return;
    bool left = attr_int(s->node, "transA"), right = attr_int(s->node, "transB");
    need_same(s, dim_at(s->in[0], !left), dim_at(s->in[1], right), "the inner sizes");
    Dim sizes[] = {dim_at(s->in[0], left), dim_at(s->in[1], !right)};
    expect_broadcasts_to(s, 2, 2, sizes);
    set_shape(s, 0, 2, sizes);
}

static Value *transposed_if(Builder *b, Value *x, bool transposed) {
    return transposed ? permute(b, x, INTS(1, 0)) : x;
}

/* Integers are scaled as reals, and the sum is truncated. */
static Value *gemm(Builder *b, Node *n) {
    double alpha = attr_float(n, "alpha"), beta = attr_float(n, "beta");
    DType dtype = dtype_of(n->out[0]);
    DType scaled = is_integer(dtype) && (alpha != trunc(alpha) || beta != trunc(beta)) ? F64 : dtype;
    Value *y =
        MatMul(b, transposed_if(b, n->in[0], attr_int(n, "transA")), transposed_if(b, n->in[1], attr_int(n, "transB")));
    y = times_number(b, cast_to(b, y, scaled), alpha);
    if (n->in[2] && beta != 0) y = Add(b, y, times_number(b, cast_to(b, n->in[2], scaled), beta));
    return cast_to(b, y, dtype);
}

static void grouped_matmul_shape(Infer *s) {
    if (!expect_rank(s, 0, 2, 2) || !expect_rank(s, 1, 3, 3) || !expect_rank(s, 2, 2, 2)) return;
    bool transposed = attr_int(s->node, "transB");
    Dim columns = dim_at(s->in[1], 2 - transposed);
    need_same(s, dim_at(s->in[0], 1), dim_at(s->in[1], 1 + transposed), "the inner sizes");
    EXPECT_SIZES(s, 3, dim_at(s->in[1], 0), columns);
    Dim rows = need_same(s, dim_at(s->in[0], 0), dim_at(s->in[2], 0), "the rows of input and indices");
    SET_SIZES(s, 0, rows, dim_at(s->in[2], 1), columns);
}

/* Every row meets every group, which costs less than a copy of the weights for each row would. */
static Value *grouped_matmul(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *weights = attr_int(n, "transB") ? swap_axes(b, n->in[1], 1, 2) : n->in[1];
    Value *all = MatMul(b, pad_rank_front(b, n->in[0], 3), weights); /* [groups, rows, columns] */
    if (n->in[3]) all = Add(b, all, Unsqueeze(b, n->in[3], INTS(1)));
    Value *rows = size_value(b, n->in[0], 0);
    Value *chosen = Add(b, Mul(b, cast_to(b, n->in[2], I64), rows), pad_rank_back(b, iota(b, rows), 2));
    return OP(b, Gather, merge_axes(b, all, 0, 2), chosen);
}

static void det_shape(Infer *s) {
    if (!expect_rank(s, 0, 2, MAX_RANK)) return;
    need_same(s, dim_at(s->in[0], -2), dim_at(s->in[0], -1), "the rows and columns");
    set_shape(s, 0, rank_of(s->in[0]) - 2, s->in[0]->type->dims);
}

/* Gaussian elimination with partial pivoting, in place. */
static double determinant(double *m, int64_t size) {
    double product = 1;
    for (int64_t k = 0; k < size; k++) {
        double *top = m + k * size, *pivot = top;
        for (double *row = top + size; row < m + size * size; row += size)
            if (fabs(row[k]) > fabs(pivot[k]) || isnan(row[k])) pivot = row;
        for (int64_t j = k; j < size; j++) {
            double displaced = top[j];
            top[j] = pivot[j];
            pivot[j] = displaced;
        }
        if (top[k] == 0) return 0;
        product *= pivot == top ? top[k] : -top[k];
        for (double *row = top + size; row < m + size * size; row += size)
            for (int64_t j = size - 1; j >= k; j--) row[j] -= row[k] / top[k] * top[j];
    }
    return product;
}

static void det_eval(Eval *e) {
    int64_t size = e->in[0]->sizes[e->in[0]->rank - 1];
    double *matrices = COPY(e->scratch, double, in_floats(e, 0), tensor_count(e->in[0])), *y = out_floats(e, 0);
    for (int64_t i = 0; i < tensor_count(&e->out[0]); i++) y[i] = determinant(matrices + i * size * size, size);
}

/* The same elimination, unrolled: each step takes one row and one column from the matrices. */
static Value *det(Builder *b, Node *n) {
    enum { LARGEST_UNROLLED = 64 };
    int64_t size = max_int(size_at(n->in[0], -1), size_at(n->in[0], -2));
    if (size < 0 || size > LARGEST_UNROLLED)
        return refuse(b, "it needs a fixed size of at most %d" FIX_SIZES, LARGEST_UNROLLED);
    Value *m = to_working_dtype(b, n->in[0]), *product = NULL;
    if (!size) return filled(b, dtype_of(n->in[0]), sizes_value(b, m, 0, -2), 1);
    for (; size > 1; size--) {
        Value *best = OP(b, ArgMax, Abs(b, slice_ints(b, m, -1, 0, 1, 1)), ATTR("axis", -2));
        Value *chosen = Equal(b, pad_rank_back(b, iota(b, scalar_int(b, I64, size)), 2), best);
        Value *row = reduce_axes(b, &op_ReduceSum, Where(b, chosen, m, 0), INTS(-2), true);
        Value *rest = slice_ints(b, Where(b, chosen, slice_ints(b, m, -2, 0, 1, 1), m), -2, 1, size, 1);
        Value *pivot = slice_ints(b, row, -1, 0, 1, 1);
        Value *factors = Div(b, slice_ints(b, rest, -1, 0, 1, 1), Where(b, Equal(b, pivot, 0), 1, pivot));
        product = times_optional(b, product, Where(b, Equal(b, best, 0), pivot, Neg(b, pivot)));
        m = slice_ints(b, Sub(b, rest, Mul(b, factors, row)), -1, 1, size, 1);
    }
    return cast_to(b, Squeeze(b, times_optional(b, product, m), INTS(-2, -1)), dtype_of(n->in[0]));
}

DEFINE_OP(MatMul, "(a: T, b: T) -> T; T: number", .shape = matmul_shape, .eval = matmul_eval, .flops = matmul_flops);
DEFINE_OP(Gemm,
          "(a: T, b: T, c?: T) {alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0} -> T; T: number",
          .shape = gemm_shape, .decompose = gemm, .flags = OP_ANY_RANK, .flops = matmul_flops);
DEFINE_OP(GroupedMatMul, "(input: T, weights: T, group_indices: i32|i64, bias?: T) {transB: int = 0} -> T; T: number",
          .shape = grouped_matmul_shape, .decompose = grouped_matmul, .flops = matmul_flops);
DEFINE_OP(Det, "(x: T) -> T; T: float", .shape = det_shape, .eval = det_eval, .decompose = det);

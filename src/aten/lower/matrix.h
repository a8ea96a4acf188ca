/* Factorizations of batches of real matrices, as loops of core ops. They pivot and reflect as LAPACK does, so their
 * factors are PyTorch's. */
#pragma once

#include "aten/lower/nn.h"

/* The matrix of a call, under whichever name. */
static inline Value *matrix_arg(Call *c) {
    return arg(c, has_arg(c, "A") ? "A" : has_arg(c, "self") ? "self" : "input");
}

static inline Value *transposed(Builder *b, Value *a) { return swap_axes(b, a, -1, -2); }
static inline Value *transposed_if(Builder *b, Value *a, bool flip) { return flip ? transposed(b, a) : a; }
Value *identity_like(Builder *b, Value *a);
Value *identity_matrix(Builder *b, DType dtype, Value *rows, Value *columns);
/* The lesser of the two sizes. */
Value *diagonal_length(Builder *b, Value *a);
/* `a` with the batch axes of both. */
Value *broadcast_batch(Builder *b, Value *a, Value *other);
/* Row `i` of the result is row `order[i]` of `a`; `order` is a column. */
Value *take_rows(Builder *b, Value *a, Value *order);

/* The rows of A in `order` are L U. Both are in `packed`, and L has a unit diagonal. */
typedef struct {
    Value *packed, *order;
    Value *pivots; /* i32: step k swapped row k with this one, counted from 1 */
} Lu;

Lu lu_factor(Builder *b, Value *a);
Lu lu_from_pivots(Builder *b, Value *packed, Value *pivots);

/* X of A X = B. The first reads one triangle of A. */
Value *solve_triangular(Builder *b, Value *a, Value *rhs, bool upper, bool unit_diagonal);
Value *lu_solve(Builder *b, Lu lu, Value *rhs, bool transpose);

/* The lower factor, from the lower triangle. Where A is not positive definite, its diagonal turns 0 or NaN. */
Value *cholesky(Builder *b, Value *a);

/* R, with the Householder vectors below its diagonal, and their factors. */
typedef struct {
    Value *packed, *factors;
} Qr;

Qr qr_factor(Builder *b, Value *a);
/* Q X, or Q^T X. */
Value *qr_apply(Builder *b, Qr qr, Value *x, bool transpose);

/* A V has orthogonal columns, whose lengths are the singular values. The results are f64, and in no order. */
typedef struct {
    Value *av, *v;
    Value *values; /* a row */
} Svd;

Svd svd_factor(Builder *b, Value *a);

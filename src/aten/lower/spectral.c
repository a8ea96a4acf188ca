/* What follows from a real matrix's singular values: norms, ranks, pseudo-inverses and eigenvalues. */
#include "aten/lower/matrix.h"

#include <float.h>

/* Factors the matrix or, if that is proved narrower, its transpose; `flipped` says which. */
static Svd narrow_svd(Builder *b, Value *a, bool *flipped) {
    *flipped = dim_less(dim_at(a, -2), dim_at(a, -1));
    return svd_factor(b, transposed_if(b, a, *flipped));
}

/* Descending, in f64. */
static Value *singular_values(Builder *b, Value *a) {
    bool flipped;
    return OP(b, TopK, Squeeze(b, narrow_svd(b, a, &flipped).values, INTS(-2)), SIZES(b, diagonal_length(b, a)));
}

static Value *symmetric_from(Builder *b, Value *a, bool upper) {
    Value *is_given =
        APPLY(b, upper ? &op_LessOrEqual : &op_GreaterOrEqual, axis_positions(b, a, -2), axis_positions(b, a, -1));
    return Where(b, is_given, a, transposed(b, a));
}

static Value *operand(Builder *b, Call *c) {
    return arg_bool(c, "hermitian") ? symmetric_from(b, matrix_arg(c), false) : matrix_arg(c);
}

static Value *refuse_vectors(Builder *b) {
    return refuse(b, "the signs of its vectors are arbitrary, and would differ from PyTorch's");
}

static Value *svdvals(Builder *b, Call *c) { return cast_to(b, singular_values(b, matrix_arg(c)), c->dtype); }

static Value *svd(Builder *b, Call *c) {
    ignore_args(c, "full_matrices some compute_uv");
    return is_wanted(c, 0) || is_wanted(c, 2) ? refuse_vectors(b) : results(c, VALUES(NULL, svdvals(b, c)));
}

/* Shifted by its norm, the matrix has no negative eigenvalue, so they are its singular values. */
static Value *eigenvalues(Builder *b, Call *c) {
    Value *a = cast_to(b, symmetric_from(b, matrix_arg(c), arg_is(c, "UPLO", "U") || arg_is(c, "UPLO", "u")), F64);
    Value *shift = Sqrt(b, reduce_axes(b, &op_ReduceSum, Mul(b, a, a), INTS(-2, -1), true));
    Value *values = singular_values(b, Sub(b, Mul(b, identity_like(b, a), shift), a));
    ignore_args(c, "compute_v");
    if (c->row->variant && is_wanted(c, 1)) return refuse_vectors(b);
    return cast_to(b, Sub(b, Squeeze(b, shift, INTS(-1)), values), c->dtype);
}

static Value *tolerance(Builder *b, Call *c, const char *name, const char *old_name) {
    if (!has_arg(c, name)) name = old_name;
    return has_arg(c, name) ? Unsqueeze(b, arg_as(c, name, F64), INTS(-2, -1)) : NULL;
}

/* Which singular values count. Unless a positive `atol` is given, the default `rtol` is the rounding error. */
static Value *significant(Builder *b, Call *c, Value *values) {
    Value *a = matrix_arg(c), *absolute = tolerance(b, c, "atol", "tol"), *relative = tolerance(b, c, "rtol", "rcond");
    if (!absolute) absolute = scalar_float(b, F64, 0);
    if (!relative) {
        Value *size = cast_to(b, Max(b, size_value(b, a, -2), size_value(b, a, -1)), F64);
        double epsilon = has_arg(c, "tol") ? 0 : c->dtype == F64 ? DBL_EPSILON : FLT_EPSILON;
        relative = Where(b, Greater(b, absolute, 0), 0, Mul(b, size, epsilon));
    }
    return Greater(b, values,
                   Max(b, absolute, Mul(b, relative, reduce_axes(b, &op_ReduceMax, values, INTS(-1), true))));
}

static Value *matrix_rank(Builder *b, Call *c) {
    bool flipped;
    Value *counts = significant(b, c, narrow_svd(b, operand(b, c), &flipped).values);
    return reduce_axes(b, &op_ReduceSum, cast_to(b, counts, I64), INTS(-2, -1), false);
}

static Value *pseudo_inverse(Builder *b, Call *c) {
    bool flipped;
    Svd s = narrow_svd(b, operand(b, c), &flipped);
    Value *weights = Where(b, significant(b, c, s.values), Reciprocal(b, Mul(b, s.values, s.values)), 0);
    return cast_to(b, transposed_if(b, MatMul(b, Mul(b, s.v, weights), transposed(b, s.av)), flipped), c->dtype);
}

/* The largest of nothing is 0. */
static Value *combine_last(Builder *b, const Op *op, Value *x) {
    Value *y = reduce_axes(b, op, x, INTS(-1), false);
    return dim_differs(dim_at(x, -1), dim_of(0)) ? y : Relu(b, y);
}

/* Over the last two axes. An order that is not a number has a name. */
static Value *norm_of(Builder *b, Value *a, double order, const char *name) {
    const Op *pick = order > 0 ? &op_ReduceMax : &op_ReduceMin;
    if (same_text(name, "fro")) return ATEN(b, "linalg_vector_norm", a, 2, INTS(-2, -1));
    if (!*name && fabs(order) != 2)
        return combine_last(b, pick, sum_along(b, ATEN(b, "abs", a), isinf(order) ? -1 : -2, false));
    if (is_complex(dtype_of(a))) return refuse(b, "it needs the singular values of a complex matrix");
    return cast_to(b, combine_last(b, *name ? &op_ReduceSum : pick, singular_values(b, a)), dtype_of(a));
}

static Value *norm_over(Builder *b, Call *c, Ints axes, double order, const char *name) {
    Value *x = arg_as(c, "self", arg_dtype(c, "dtype"));
    if (axes.count != 2) axes = axes_between(b, -2, 0);
    Value *norm = norm_of(b, ATEN(b, "movedim.intlist", x, axes, INTS(-2, -1)), order, name);
    return arg_bool(c, "keepdim") ? Unsqueeze(b, norm, axes) : norm;
}

static Value *matrix_norm(Builder *b, Call *c) {
    bool named = c->row->variant;
    return norm_over(b, c, arg_ints(c, "dim"), named ? 0 : arg_float(c, "ord"), named ? arg_string(c, "ord") : "");
}

static Value *nuclear_norm(Builder *b, Call *c) { return norm_over(b, c, arg_ints(c, "dim"), 0, "nuc"); }

static Value *vector_or_matrix_norm(Builder *b, Call *c) {
    Ints axes = arg_ints(c, "dim");
    Value *x = arg_as(c, "self", arg_dtype(c, "dtype"));
    if (has_arg(c, "ord") && (axes.count ? axes.count : rank_of(x)) == 2) return matrix_norm(b, c);
    return ATEN(b, "linalg_vector_norm", x, has_arg(c, "ord") ? arg_float(c, "ord") : 2, axes, arg_bool(c, "keepdim"));
}

static Value *condition_number(Builder *b, Call *c) {
    const char *name = c->row->variant ? arg_string(c, "p") : "";
    double order = *name ? 0 : has_arg(c, "p") ? arg_float(c, "p") : 2;
    Value *a = matrix_arg(c);
    if (fabs(order) == 2) {
        Value *values = singular_values(b, a);
        return cast_to(b, Div(b, select_index(b, values, -1, -(order < 0)), select_index(b, values, -1, -(order > 0))),
                       c->dtype);
    }
    Value *y = Mul(b, norm_of(b, a, order, name), norm_of(b, ATEN(b, "linalg_inv", a), order, name));
    return Where(b, IsNaN(b, y), INFINITY, y);
}

const Lowering spectral_lowerings[] = {
    {.calls = "linalg_svdvals", .lower = svdvals},
    {.calls = "svd linalg_svd _linalg_svd", .lower = svd},
    {.calls = "linalg_eigvalsh", .lower = eigenvalues},
    {.calls = "linalg_eigh _linalg_eigh", .lower = eigenvalues, .variant = true},
    {.calls = "linalg_matrix_rank", .lower = matrix_rank},
    {.calls = "linalg_pinv pinverse", .lower = pseudo_inverse},
    {.calls = "linalg_matrix_norm", .lower = matrix_norm, .flags = TAKES_COMPLEX},
    {.calls = "linalg_matrix_norm.str_ord linalg_norm.ord_str",
     .lower = matrix_norm,
     .flags = TAKES_COMPLEX,
     .variant = true},
    {.calls = "linalg_norm", .lower = vector_or_matrix_norm, .flags = TAKES_COMPLEX},
    {.calls = "nuclear_norm", .lower = nuclear_norm},
    {.calls = "linalg_cond", .lower = condition_number},
    {.calls = "linalg_cond.p_str", .lower = condition_number, .variant = true},
    {0},
};

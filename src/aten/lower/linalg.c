/* `torch.linalg`: solving, inverting and factoring real matrices. Where PyTorch raises an error for a singular matrix,
 * the result holds infinities or NaNs. */
#include "aten/lower/matrix.h"

static Value *diagonal(Builder *b, Value *a) { return ATEN(b, "diagonal", a, 0, -2, -1); }
static Value *triangle(Builder *b, Value *a, bool upper) { return OP(b, Trilu, a, NULL, ATTR("upper", upper)); }

static Value *inverse(Builder *b, Value *a) { return lu_solve(b, lu_factor(b, a), identity_like(b, a), false); }

/* LAPACK's `info`: the first position, from 1, at which `sound` is false; else 0. */
static Value *first_fault(Builder *b, Call *c, Value *sound) {
    Value *faults = OP(b, Pad, cast_to(b, Not(b, sound), F32), INTS(1, 0), NULL, INTS(rank_of(sound) - 1));
    ignore_args(c, "check_errors");
    return cast_to(b, OP(b, ArgMax, faults, ATTR("axis", rank_of(sound) - 1), ATTR("keepdims", 0)), I32);
}

static Value *lu_info(Builder *b, Call *c, Lu lu) {
    return first_fault(b, c, Not(b, Equal(b, diagonal(b, lu.packed), 0)));
}

/* A row's variant is how many of these results its calls give. */
static Value *first_results(Call *c, Values all) { return results(c, (Values){all.at, c->row->variant}); }

static Value *lower_inverse(Builder *b, Call *c) {
    Lu lu = lu_factor(b, matrix_arg(c));
    return first_results(c, VALUES(lu_solve(b, lu, identity_like(b, lu.packed), false), lu_info(b, c, lu)));
}

static Value *lower_lu_factor(Builder *b, Call *c) {
    Lu lu = lu_factor(b, matrix_arg(c));
    return first_results(c, VALUES(lu.packed, lu.pivots, lu_info(b, c, lu)));
}

static Value *unpacked(Builder *b, Call *c, Lu lu) {
    Value *a = lu.packed, *k = diagonal_length(b, a), *left = slice_axis(b, a, -1, NULL, k, 1);
    Value *p = cast_to(b, Equal(b, axis_positions(b, a, -2), transposed(b, lu.order)), dtype_of(a));
    Value *l = Add(b, OP(b, Trilu, left, -1, ATTR("upper", 0)), identity_like(b, left));
    Value *u = triangle(b, slice_axis(b, a, -2, NULL, k, 1), true), *nothing = filled(b, dtype_of(a), SIZES(b, 0), 0);
    if (has_arg(c, "unpack_pivots") && !arg_bool(c, "unpack_pivots")) p = nothing;
    if (has_arg(c, "unpack_data") && !arg_bool(c, "unpack_data")) l = u = nothing;
    return results(c, VALUES(p, l, u));
}

static Value *lower_lu(Builder *b, Call *c) { return unpacked(b, c, lu_factor(b, matrix_arg(c))); }
static Lu given_lu(Builder *b, Call *c) { return lu_from_pivots(b, arg(c, "LU_data"), arg(c, "LU_pivots")); }
static Value *lu_unpack(Builder *b, Call *c) { return unpacked(b, c, given_lu(b, c)); }
static Value *solve_with_lu(Builder *b, Call *c) { return lu_solve(b, given_lu(b, c), arg(c, "self"), false); }

/* X A = B is A^T X^T = B^T. */
static Value *solve_on_side(Builder *b, Call *c, Lu lu, Value *rhs) {
    bool right = !arg_bool(c, "left");
    return transposed_if(b, lu_solve(b, lu, transposed_if(b, rhs, right), right != arg_bool(c, "adjoint")), right);
}

static Value *linalg_lu_solve(Builder *b, Call *c) {
    return solve_on_side(b, c, lu_from_pivots(b, arg(c, "LU"), arg(c, "pivots")), arg(c, "B"));
}

static Value *solve(Builder *b, Call *c) {
    Value *a = matrix_arg(c), *rhs = arg(c, "B");
    bool vectors = rank_of(rhs) == rank_of(a) - 1;
    for (int i = 0; vectors && i < rank_of(rhs); i++) vectors = dim_equal(dim_at(rhs, i), dim_at(a, i));
    vectors |= rank_of(rhs) == 1;
    Lu lu = lu_factor(b, a);
    Value *x = solve_on_side(b, c, lu, vectors ? Unsqueeze(b, rhs, INTS(-1)) : rhs), *info = lu_info(b, c, lu);
    if (vectors) x = Squeeze(b, x, INTS(-1));
    return first_results(c, c->row->variant == 4 ? VALUES(x, lu.packed, lu.pivots, info) : VALUES(x, info));
}

static Value *linalg_solve_triangular(Builder *b, Call *c) {
    bool right = !arg_bool(c, "left");
    Value *x = solve_triangular(b, transposed_if(b, matrix_arg(c), right), transposed_if(b, arg(c, "B"), right),
                                arg_bool(c, "upper") != right, arg_bool(c, "unitriangular"));
    return transposed_if(b, x, right);
}

static Value *triangular_solve(Builder *b, Call *c) {
    bool flip = arg_bool(c, "transpose");
    Value *a = arg(c, "A"), *rhs = arg(c, "self");
    Value *x =
        solve_triangular(b, transposed_if(b, a, flip), rhs, arg_bool(c, "upper") != flip, arg_bool(c, "unitriangular"));
    return results(c, VALUES(x, broadcast_batch(b, a, rhs)));
}

static Value *product_along(Builder *b, Value *x) { return reduce_axes(b, &op_ReduceProd, x, INTS(-1), false); }

/* The diagonal of U, with a change of sign for each swap of rows. */
static Value *signed_diagonal(Builder *b, Lu lu) {
    Value *d = diagonal(b, lu.packed),
          *stayed = Equal(b, cast_to(b, lu.pivots, I64), Add(b, axis_positions(b, d, -1), 1));
    return Where(b, stayed, d, Neg(b, d));
}

static Value *determinant(Builder *b, Call *c) {
    Lu lu = lu_factor(b, matrix_arg(c));
    return first_results(c, VALUES(product_along(b, signed_diagonal(b, lu)), lu.packed, lu.pivots));
}

static Value *sign_and_log(Builder *b, Call *c) {
    Lu lu = lu_factor(b, matrix_arg(c));
    Value *d = signed_diagonal(b, lu), *sign = product_along(b, Sign(b, d)),
          *size = sum_along(b, Log(b, Abs(b, d)), -1, false);
    return c->row->variant ? first_results(c, VALUES(sign, size, lu.packed, lu.pivots))
                           : Where(b, Less(b, sign, 0), NAN, size);
}

static Value *lower_cholesky(Builder *b, Call *c) {
    bool upper = arg_bool(c, "upper");
    Value *l = cholesky(b, transposed_if(b, matrix_arg(c), upper));
    return first_results(c, VALUES(transposed_if(b, l, upper), first_fault(b, c, Greater(b, diagonal(b, l), 0))));
}

static Value *solve_with_cholesky(Builder *b, Call *c, Value *factor, Value *rhs) {
    Value *l = transposed_if(b, factor, arg_bool(c, "upper"));
    return solve_triangular(b, transposed(b, l), solve_triangular(b, l, rhs, false, false), true, false);
}

static Value *cholesky_solve(Builder *b, Call *c) {
    return solve_with_cholesky(b, c, arg(c, "input2"), arg(c, "self"));
}
static Value *cholesky_inverse(Builder *b, Call *c) {
    return solve_with_cholesky(b, c, matrix_arg(c), identity_like(b, matrix_arg(c)));
}

static Value *geqrf(Builder *b, Call *c) {
    Qr qr = qr_factor(b, matrix_arg(c));
    return results(c, VALUES(qr.packed, qr.factors));
}

static Value *lower_qr(Builder *b, Call *c) {
    Qr qr = qr_factor(b, matrix_arg(c));
    Value *rows = size_value(b, qr.packed, -2),
          *width = arg_is(c, "mode", "complete") ? rows : diagonal_length(b, qr.packed);
    Value *q = arg_is(c, "mode", "r") ? filled(b, c->dtype, SIZES(b, 0), 0)
                                      : qr_apply(b, qr, identity_matrix(b, c->dtype, rows, width), false);
    return results(c, VALUES(q, triangle(b, slice_axis(b, qr.packed, -2, NULL, width, 1), true)));
}

static Qr given_qr(Call *c) { return (Qr){matrix_arg(c), arg(c, has_arg(c, "tau") ? "tau" : "input2")}; }
static Value *householder_product(Builder *b, Call *c) {
    return qr_apply(b, given_qr(c), identity_like(b, matrix_arg(c)), false);
}

static Value *ormqr(Builder *b, Call *c) {
    bool right = !arg_bool(c, "left");
    return transposed_if(
        b, qr_apply(b, given_qr(c), transposed_if(b, arg(c, "input3"), right), arg_bool(c, "transpose") != right),
        right);
}

static Value *tensor_inverse(Builder *b, Call *c) {
    Value *x = matrix_arg(c);
    int64_t split = wrap_axis(b, arg_int(c, "ind") - 1, rank_of(x)) + 1;
    Value *square = merge_axes(b, merge_axes(b, x, split, rank_of(x)), 0, split);
    return reshape_to(b, inverse(b, square),
                      SIZES(b, sizes_value(b, x, split, INT64_MAX), sizes_value(b, x, 0, split)));
}

static Value *tensor_solve(Builder *b, Call *c) {
    Value *x = matrix_arg(c), *rhs = reshape_ints(b, arg(c, "other"), INTS(-1, 1)), *n = size_value(b, rhs, 0);
    Ints moved = arg_ints(c, "dims");
    if (moved.count) x = ATEN(b, "movedim.intlist", x, moved, axes_between(b, -moved.count, 0));
    Value *solved = lu_solve(b, lu_factor(b, reshape_to(b, x, SIZES(b, n, n))), rhs, false);
    return reshape_to(b, solved, sizes_value(b, x, rank_of(arg(c, "other")), INT64_MAX));
}

static Value *matrix_power(Builder *b, Call *c) {
    int64_t n = arg_int(c, "n");
    Value *square = n < 0 ? inverse(b, matrix_arg(c)) : matrix_arg(c), *y = NULL;
    for (; n; n /= 2) {
        if (n % 2) y = y ? MatMul(b, y, square) : square;
        square = MatMul(b, square, square);
    }
    return y ? y : broadcast_batch(b, identity_like(b, square), square);
}

static void squaring_step(Builder *b, Value *k, Value **y, const void *halvings) {
    *y = Where(b, Less(b, cast_to(b, k, dtype_of(*y)), *(Value *const *)halvings), MatMul(b, *y, *y), *y);
}

/* A Taylor series of the matrix, halved until its norm is below 1, and squared as often. */
static Value *matrix_exp(Builder *b, Call *c) {
    Value *a = widened(b, matrix_arg(c)), *identity = identity_like(b, a), *y = identity;
    Value *norm = reduce_axes(b, &op_ReduceMax, sum_along(b, Abs(b, a), -1, true), INTS(-2), true);
    Value *halvings = Ceil(b, Div(b, Log(b, Where(b, Less(b, norm, INFINITY), Max(b, norm, 1), 1)), M_LN2));
    a = Div(b, a, Pow(b, scalar_float(b, dtype_of(a), 2), halvings));
    for (int k = dtype_of(a) == F64 ? 18 : 10; k > 0; k--) y = Add(b, identity, Div(b, MatMul(b, a, y), k));
    repeat_step(b, cast_to(b, ATEN(b, "max", halvings), I64), &y, 1, squaring_step, (const void *)&halvings);
    return cast_to(b, y, c->dtype);
}

static Value *trace(Builder *b, Call *c) { return ATEN(b, "sum", diagonal(b, matrix_arg(c))); }

/* `linalg_vander` has no argument for the direction, and rises. */
static Value *vandermonde(Builder *b, Call *c) {
    Value *x = with_an_axis(b, arg_as(c, "x", is_float(c->dtype) ? c->dtype : I64));
    Value *count = has_arg(c, "N") ? arg_size(c, "N") : size_value(b, x, -1), *powers = iota(b, count);
    if (has_arg(c, "increasing") && !arg_bool(c, "increasing")) powers = Sub(b, Sub(b, count, 1), powers);
    return ATEN(b, "pow.Tensor_Tensor", Unsqueeze(b, x, INTS(-1)), cast_to(b, powers, dtype_of(x)));
}

static Value *check_errors(Builder *b, Call *c) {
    (void)b;
    ignore_args(c, "info api_name is_matrix");
    return results(c, (Values){0});
}

const Lowering linalg_lowerings[] = {
    {.calls = "linalg_inv inverse", .lower = lower_inverse, .variant = 1},
    {.calls = "linalg_inv_ex", .lower = lower_inverse, .variant = 2},
    {.calls = "linalg_lu_factor", .lower = lower_lu_factor, .variant = 2},
    {.calls = "linalg_lu_factor_ex _lu_with_info", .lower = lower_lu_factor, .variant = 3},
    {.calls = "linalg_lu", .lower = lower_lu},
    {.calls = "lu_unpack", .lower = lu_unpack},
    {.calls = "lu_solve", .lower = solve_with_lu},
    {.calls = "linalg_lu_solve", .lower = linalg_lu_solve},
    {.calls = "linalg_solve", .lower = solve, .variant = 1},
    {.calls = "linalg_solve_ex", .lower = solve, .variant = 2},
    {.calls = "_linalg_solve_ex", .lower = solve, .variant = 4},
    {.calls = "linalg_solve_triangular", .lower = linalg_solve_triangular},
    {.calls = "triangular_solve", .lower = triangular_solve},
    {.calls = "linalg_det det", .lower = determinant, .variant = 1},
    {.calls = "_linalg_det", .lower = determinant, .variant = 3},
    {.calls = "logdet", .lower = sign_and_log},
    {.calls = "linalg_slogdet slogdet", .lower = sign_and_log, .variant = 2},
    {.calls = "_linalg_slogdet", .lower = sign_and_log, .variant = 4},
    {.calls = "linalg_cholesky", .lower = lower_cholesky, .variant = 1},
    {.calls = "linalg_cholesky_ex", .lower = lower_cholesky, .variant = 2},
    {.calls = "cholesky_solve", .lower = cholesky_solve},
    {.calls = "cholesky_inverse", .lower = cholesky_inverse},
    {.calls = "geqrf", .lower = geqrf},
    {.calls = "linalg_qr", .lower = lower_qr},
    {.calls = "linalg_householder_product orgqr", .lower = householder_product},
    {.calls = "ormqr", .lower = ormqr},
    {.calls = "linalg_tensorinv", .lower = tensor_inverse},
    {.calls = "linalg_tensorsolve", .lower = tensor_solve},
    {.calls = "linalg_matrix_power matrix_power", .lower = matrix_power},
    {.calls = "linalg_matrix_exp matrix_exp", .lower = matrix_exp},
    {.calls = "trace", .lower = trace, .flags = TAKES_COMPLEX},
    {.calls = "linalg_vander vander", .lower = vandermonde},
    {.calls = "_linalg_check_errors", .lower = check_errors},
    {0},
};

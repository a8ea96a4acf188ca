#include "aten/lower/matrix.h"

static Value *rows_of(Builder *b, Value *a) { return axis_positions(b, a, -2); }
static Value *columns_of(Builder *b, Value *a) { return axis_positions(b, a, -1); }
static Value *row(Builder *b, Value *a, Value *k) {
    return OP(b, Gather, a, SIZES(b, k), ATTR("axis", rank_of(a) - 2));
}
static Value *column(Builder *b, Value *a, Value *k) {
    return OP(b, Gather, a, SIZES(b, k), ATTR("axis", rank_of(a) - 1));
}
static Value *unless_zero(Builder *b, Value *divisor) { return Where(b, Equal(b, divisor, 0), 1, divisor); }

Value *identity_matrix(Builder *b, DType dtype, Value *rows, Value *columns) {
    return cast_to(b, Equal(b, Unsqueeze(b, iota(b, rows), INTS(1)), iota(b, columns)), dtype);
}

Value *identity_like(Builder *b, Value *a) {
    return identity_matrix(b, dtype_of(a), size_value(b, a, -2), size_value(b, a, -1));
}

Value *diagonal_length(Builder *b, Value *a) { return Min(b, size_value(b, a, -2), size_value(b, a, -1)); }

Value *broadcast_batch(Builder *b, Value *a, Value *other) {
    return rank_of(other) > 2 ? expand_to(b, a, SIZES(b, sizes_value(b, other, 0, -2), 1, 1)) : a;
}

Value *take_rows(Builder *b, Value *a, Value *order) {
    a = broadcast_batch(b, a, order);
    return OP(b, GatherElements, a, Expand(b, order, shape_value(b, a)), ATTR("axis", rank_of(a) - 2));
}

/* The order of rows in which `k` and `other` have changed places. */
static Value *exchange(Builder *b, Value *rows, Value *k, Value *other) {
    return Where(b, Equal(b, rows, k), other, Where(b, Equal(b, rows, other), k, rows));
}

/* The state is the matrix, the order of its rows, and the pivots as a row. */
static void lu_step(Builder *b, Value *k, Value **state, const void *context) {
    (void)context;
    Value *a = state[0], *rows = rows_of(b, a), *columns = columns_of(b, a), *below = Greater(b, rows, k);
    Value *candidates = Where(b, Less(b, rows, k), -1, Abs(b, column(b, a, k)));
    Value *pivot = OP(b, ArgMax, candidates, ATTR("axis", rank_of(a) - 2)), *order = exchange(b, rows, k, pivot);
    a = take_rows(b, a, order);
    Value *top = row(b, a, k), *factors = Div(b, column(b, a, k), unless_zero(b, column(b, top, k)));
    Value *eliminated = Where(b, Equal(b, columns, k), factors, Sub(b, a, Mul(b, factors, top)));
    state[0] = Where(b, And(b, below, GreaterOrEqual(b, columns, k)), eliminated, a);
    state[1] = take_rows(b, state[1], order);
    state[2] = Where(b, Equal(b, columns_of(b, state[2]), k), pivot, state[2]);
}

static Value *zero_row(Builder *b, Value *a, DType dtype) {
    return filled(b, dtype, SIZES(b, sizes_value(b, a, 0, -2), 1, diagonal_length(b, a)), 0);
}

Lu lu_factor(Builder *b, Value *a) {
    Value *state[] = {a, broadcast_batch(b, rows_of(b, a), a), zero_row(b, a, I64)};
    repeat_step(b, diagonal_length(b, a), state, 3, lu_step, NULL);
    return (Lu){
        .packed = state[0], .order = state[1], .pivots = cast_to(b, Add(b, Squeeze(b, state[2], INTS(-2)), 1), I32)};
}

static void pivot_step(Builder *b, Value *k, Value **order, const void *pivots) {
    *order = take_rows(b, *order, exchange(b, rows_of(b, *order), k, column(b, *(Value *const *)pivots, k)));
}

Lu lu_from_pivots(Builder *b, Value *packed, Value *pivots) {
    Value *from_zero = Unsqueeze(b, Sub(b, cast_to(b, pivots, I64), 1), INTS(-2));
    Value *order = broadcast_batch(b, rows_of(b, packed), from_zero);
    repeat_step(b, size_value(b, pivots, -1), &order, 1, pivot_step, (const void *)&from_zero);
    return (Lu){.packed = packed, .order = order, .pivots = pivots};
}

typedef struct {
    Value *a;
    bool upper, unit_diagonal;
} Triangle;

static void substitution_step(Builder *b, Value *step, Value **x, const void *context) {
    const Triangle *t = context;
    Value *k = t->upper ? Sub(b, Sub(b, size_value(b, t->a, -1), 1), step) : step, *rows = rows_of(b, t->a);
    Value *factors = column(b, t->a, k), *solved = row(b, *x, k);
    if (!t->unit_diagonal) solved = Div(b, solved, row(b, factors, k));
    Value *open = t->upper ? Less(b, rows, k) : Greater(b, rows, k);
    *x = Where(b, open, Sub(b, *x, Mul(b, factors, solved)), Where(b, Equal(b, rows, k), solved, *x));
}

Value *solve_triangular(Builder *b, Value *a, Value *rhs, bool upper, bool unit_diagonal) {
    Value *x = broadcast_batch(b, rhs, a);
    repeat_step(b, size_value(b, a, -1), &x, 1, substitution_step,
                &(Triangle){.a = a, .upper = upper, .unit_diagonal = unit_diagonal});
    return x;
}

Value *lu_solve(Builder *b, Lu lu, Value *rhs, bool transpose) {
    Value *a = transpose ? transposed(b, lu.packed) : lu.packed, *x = transpose ? rhs : take_rows(b, rhs, lu.order);
    x = solve_triangular(b, a, solve_triangular(b, a, x, false, !transpose), true, transpose);
    if (!transpose) return x;
    return OP(b, ScatterElements, x, Expand(b, lu.order, shape_value(b, x)), x, ATTR("axis", rank_of(x) - 2));
}

static void cholesky_step(Builder *b, Value *k, Value **a, const void *context) {
    (void)context;
    Value *columns = columns_of(b, *a), *own = column(b, *a, k);
    own = Where(b, Less(b, rows_of(b, *a), k), 0, Div(b, own, Sqrt(b, row(b, own, k))));
    *a = Where(b, Greater(b, columns, k), Sub(b, *a, Mul(b, own, transposed(b, own))),
               Where(b, Equal(b, columns, k), own, *a));
}

Value *cholesky(Builder *b, Value *a) {
    repeat_step(b, size_value(b, a, -1), &a, 1, cholesky_step, NULL);
    return a;
}

/* (I - factor v v^T) x, where v is 1 at row k, and `tail` below it. */
static Value *reflect(Builder *b, Value *x, Value *k, Value *tail, Value *factor) {
    Value *rows = rows_of(b, tail),
          *v = Where(b, Greater(b, rows, k), tail, cast_to(b, Equal(b, rows, k), dtype_of(x)));
    return Sub(b, x, Mul(b, Mul(b, v, factor), sum_along(b, Mul(b, v, x), -2, true)));
}

/* The state is the matrix, and the factors as a row. A column with nothing below its diagonal is left as it is. */
static void qr_step(Builder *b, Value *k, Value **state, const void *context) {
    (void)context;
    Value *a = state[0], *columns = columns_of(b, a), *below = Greater(b, rows_of(b, a), k);
    Value *own = column(b, a, k), *head = row(b, own, k),
          *rest = sum_along(b, Where(b, below, Mul(b, own, own), 0), -2, true);
    Value *length = Sqrt(b, Add(b, Mul(b, head, head), rest));
    Value *diagonal = Where(b, Equal(b, rest, 0), head, Where(b, Less(b, head, 0), length, Neg(b, length)));
    Value *tail = Div(b, own, unless_zero(b, Sub(b, head, diagonal)));
    Value *factor = Div(b, Sub(b, diagonal, head), unless_zero(b, diagonal));
    a = Where(b, Less(b, columns, k), a, reflect(b, a, k, tail, factor));
    state[0] = Where(b, And(b, below, Equal(b, columns, k)), tail, a);
    state[1] = Where(b, Equal(b, columns_of(b, state[1]), k), factor, state[1]);
}

Qr qr_factor(Builder *b, Value *a) {
    Value *state[] = {a, zero_row(b, a, dtype_of(a))};
    repeat_step(b, diagonal_length(b, a), state, 2, qr_step, NULL);
    return (Qr){state[0], Squeeze(b, state[1], INTS(-2))};
}

typedef struct {
    Qr qr;
    bool transpose;
} Reflections;

static void reflection_step(Builder *b, Value *step, Value **x, const void *context) {
    const Reflections *r = context;
    Value *k = r->transpose ? step : Sub(b, Sub(b, size_value(b, r->qr.factors, -1), 1), step);
    *x = reflect(b, *x, k, column(b, r->qr.packed, k), Unsqueeze(b, column(b, r->qr.factors, k), INTS(-1)));
}

Value *qr_apply(Builder *b, Qr qr, Value *x, bool transpose) {
    x = broadcast_batch(b, x, qr.packed);
    repeat_step(b, size_value(b, qr.factors, -1), &x, 1, reflection_step, &(Reflections){qr, transpose});
    return x;
}

/* One round of one-sided Jacobi: column i and column (round - i) mod n are rotated to be orthogonal. The state is A V
 * and V. */
static void jacobi_step(Builder *b, Value *round, Value **state, const void *context) {
    (void)context;
    Attr last = ATTR("axis", rank_of(state[0]) - 1);
    Value *n = size_value(b, state[0], -1), *own = iota(b, n), *partner = OP(b, Mod, Sub(b, Add(b, round, n), own), n);
    Value *others[] = {OP(b, Gather, state[0], partner, last), OP(b, Gather, state[1], partner, last)};
    Value *squares = sum_along(b, Mul(b, state[0], state[0]), -2, true);
    Value *overlap = Mul(b, sum_along(b, Mul(b, state[0], others[0]), -2, true), 2);
    Value *gap = Sub(b, squares, OP(b, Gather, squares, partner, last));
    Value *side = Where(b, Equal(b, gap, 0), cast_to(b, Sign(b, Sub(b, partner, own)), F64), Sign(b, gap));
    Value *run = Add(b, Abs(b, gap), Sqrt(b, Add(b, Mul(b, gap, gap), Mul(b, overlap, overlap))));
    Value *tangent = Div(b, Mul(b, side, overlap), unless_zero(b, run)),
          *secant = Sqrt(b, Add(b, Mul(b, tangent, tangent), 1));
    for (int i = 0; i < 2; i++) state[i] = Div(b, Add(b, state[i], Mul(b, tangent, others[i])), secant);
}

/* The method converges quadratically, after a count of sweeps that grows as the logarithm of the size. */
Svd svd_factor(Builder *b, Value *a) {
    Value *n = size_value(b, a, -1), *sweeps = Add(b, Mul(b, Log(b, cast_to(b, Max(b, n, 1), F32)), 4), 4);
    Value *state[] = {cast_to(b, a, F64), broadcast_batch(b, identity_matrix(b, F64, n, n), a)};
    repeat_step(b, Mul(b, n, cast_to(b, sweeps, I64)), state, 2, jacobi_step, NULL);
    return (Svd){.av = state[0], .v = state[1], .values = Sqrt(b, sum_along(b, Mul(b, state[0], state[0]), -2, true))};
}

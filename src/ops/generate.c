/* Ops that make their elements from positions. */
#include "ops/family.h"

#include <math.h>

static Dim real_range_count(Infer *s) {
    double x[3];
    for (int i = 0; i < 3; i++)
        if (!known_float(s->scratch, s->in[i], &x[i])) return dim_unknown();
    double count = ceil((x[1] - x[0]) / x[2]);
    if (!REQUIRE(s, x[2] != 0 && count < 0x1p62, "the range has no end")) return dim_unknown();
    return dim_of(count > 0 ? (int64_t)count : 0);
}

static void range_shape(Infer *s) {
    Dim start = scalar_dim(s, 0), span = dim_sub(scalar_dim(s, 1), start), step = scalar_dim(s, 2),
        count = dim_unknown();
    Dim elements[MAX_ELEMENTS];
    Ints sizes;
    if (is_float(s->out[0].dtype))
        count = real_range_count(s);
    else if (REQUIRE(s, !dim_is(step, 0), "the step is 0"))
        count = dim_max(dim_ceil_div(span, step), dim_of(0));
    set_shape(s, 0, 1, &count);
    if (!carries_elements(s, 0, &sizes)) return;
    for (int64_t i = 0; i < count.value; i++) elements[i] = dim_add(start, dim_times(step, i));
    set_elements(s, 0, elements);
}

/* Each element is computed in 64 bits, which is all that `stash_type` can ask for. */
static void range_eval(Eval *e) {
    int64_t count = e->out[0].sizes[0];
    if (count < 0 && !eval_fail(e, "the range is too long")) return;
    if (is_float(e->out[0].dtype)) {
        double start = *in_floats(e, 0), step = *in_floats(e, 2), *y = out_floats(e, 0);
        for (int64_t i = 0; i < count; i++) y[i] = start + (double)i * step;
    } else {
        int64_t start = *in_ints(e, 0), step = *in_ints(e, 2), *y = out_ints(e, 0);
        for (int64_t i = 0; i < count; i++) y[i] = start + i * step;
    }
}

static Value *decompose_range(Builder *b, Node *n) {
    DType dtype = dtype_of(n->out[0]), wide = is_integer(dtype) ? I64 : attr_dtype(n, "stash_type") == F64 ? F64 : F32;
    if (dtype_bits(dtype) >= 32) return NULL;
    return as_result(b, n,
                     OP(b, Range, cast_to(b, n->in[0], wide), cast_to(b, n->in[1], wide), cast_to(b, n->in[2], wide)));
}

DEFINE_OP(Range, "(start: T, limit: T, delta: T) {stash_type?: dtype} -> T; T: number", .shape = range_shape,
          .eval = range_eval, .decompose = decompose_range);

static Tensor fill_value(Arena *a, const Node *n) {
    if (has_attr(n, "value")) return tensor_reshape(a, attr_of(n, "value")->tensor, (Ints){0});
    return tensor_from_floats(a, F32, (Ints){0}, &(double){0});
}

static void constant_of_shape_shape(Infer *s) {
    const Node *n = s->node;
    if (has_attr(n, "value") && tensor_count(attr_of(n, "value")->tensor) != 1 &&
        !reject(s, "value must be one number"))
        return;
    Tensor value = fill_value(s->scratch, n);
    Dim elements[MAX_ELEMENTS];
    Dims dims;
    Ints sizes;
    s->out[0].dtype = value.dtype;
    if (need_sizes(s, 0, &dims)) set_dims(s, 0, &dims);
    if (!carries_elements(s, 0, &sizes)) return;
    for (int64_t i = 0, each = *tensor_ints(s->scratch, &value); i < MAX_ELEMENTS; i++) elements[i] = dim_of(each);
    set_elements(s, 0, elements);
}

static void constant_of_shape_eval(Eval *e) {
    Tensor value = fill_value(e->scratch, e->node);
    value = tensor_copy(e->keep, &value);
    if (tensor_count(&e->out[0]) < 0)
        eval_fail(e, "the result is too large");
    else
        e->out[0] = tensor_broadcast(e->keep, &value, tensor_sizes(&e->out[0]));
}

static Value *decompose_constant_of_shape(Builder *b, Node *n) {
    Tensor value = fill_value(b->arena, n);
    return Expand(b, constant(b, &value), n->in[0]);
}

DEFINE_OP(ConstantOfShape, "(shape: i64) {value?: tensor} -> any", .shape = constant_of_shape_shape,
          .eval = constant_of_shape_eval, .decompose = decompose_constant_of_shape, .flags = OP_ANY_RANK);

/* The rest are comparisons of positions, and are evaluated as such. */

static Value *columns_of(Builder *b, Value *x) { return iota(b, size_value(b, x, -1)); }

/* For each row of the matrices in `x`, the column of diagonal `k`. */
static Value *diagonal_of(Builder *b, Value *x, Value *k) {
    return Unsqueeze(b, Add(b, iota(b, size_value(b, x, -2)), k), INTS(1));
}

static void eye_shape(Infer *s) {
    need_number_dtype(s, "dtype", dtype_of(s->in[0]));
    Dim dims[2];
    if (need_matrix(s, dims)) set_shape(s, 0, 2, dims);
}

static Value *decompose_eye(Builder *b, Node *n) {
    Value *x = n->in[0];
    return as_result(b, n, Equal(b, columns_of(b, x), diagonal_of(b, x, scalar_int(b, I64, attr_int(n, "k")))));
}

static void trilu_shape(Infer *s) {
    if (need_least_rank(s, 0, 2) && need_scalar(s, 1)) same_shape(s);
}

static Value *decompose_trilu(Builder *b, Node *n) {
    Value *x = n->in[0],
          *k = n->in[1] ? Clip(b, as_scalar(b, n->in[1]), -INT32_MAX / 2, INT32_MAX / 2) : scalar_int(b, I64, 0);
    Value *columns = columns_of(b, x), *diagonal = diagonal_of(b, x, k);
    return Where(b, attr_int(n, "upper") ? Less(b, columns, diagonal) : Less(b, diagonal, columns), 0, x);
}

static void one_hot_shape(Infer *s) {
    const Value *indices = s->in[0];
    Dim dims[MAX_RANK + 1], depth = scalar_dim(s, 1);
    int rank = rank_of(indices) + 1, axis = need_axis(s, attr_int(s->node, "axis"), rank);
    double real;
    if (is_float(dtype_of(s->in[1])) && known_float(s->scratch, s->in[1], &real) && fabs(real) < 0x1p62)
        depth = dim_of((int64_t)real);
    need_same(s, count_of(s->in[2]), dim_of(2), "the numbers of values given and needed");
    for (int i = 0; i < rank; i++) dims[i] = i == axis ? depth : dim_at(indices, i - (i > axis));
    set_shape(s, 0, rank, dims);
}

static Value *decompose_one_hot(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    int64_t rank = rank_of(n->in[0]) + 1, axis = attr_int(n, "axis") + (attr_int(n, "axis") < 0 ? rank : 0);
    Value *indices = cast_to(b, n->in[0], I64), *depth = as_scalar(b, cast_to(b, n->in[1], I64));
    Value *hot = Unsqueeze(b, Where(b, Less(b, indices, 0), Add(b, indices, depth), indices), INTS(axis));
    Value *classes = pad_rank_back(b, iota(b, depth), (int)(rank - axis)), *values = reshape_ints(b, n->in[2], INTS(2));
    return Where(b, Equal(b, hot, classes), select_index(b, values, 0, 1), select_index(b, values, 0, 0));
}

DEFINE_OP(EyeLike, "(x: T) {dtype?: dtype, k: int = 0} -> any", .shape = eye_shape, .decompose = decompose_eye,
          .flags = OP_ANY_RANK);
DEFINE_OP(Trilu, "(x: T, k?: i64) {upper: int = 1} -> T", .shape = trilu_shape, .decompose = decompose_trilu);
DEFINE_OP(OneHot, "(indices: T1, depth: T2, values: T) {axis: int = -1} -> T; T1: number, T2: number",
          .shape = one_hot_shape, .decompose = decompose_one_hot);

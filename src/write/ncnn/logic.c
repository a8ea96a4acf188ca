/* Comparisons from Greater, which is a threshold, and selection from arithmetic or from a gather. */
#include "ops/family.h"
#include "ops/query/size_table.h"
#include "write/ncnn/rules.h"

#include <float.h>
#include <math.h>

static Value *is_number(Builder *b, Value *x) { return Greater(b, Abs(b, x), -1); }

/* `holds`, except where an operand is NaN. */
static Value *if_ordered(Builder *b, const Node *n, Value *holds) {
    double number = 0;
    bool seeks_infinity = known_float(b->arena, n->in[1], &number) && isinf(number);
    for (int i = 0; i < 2; i++)
        if (seeks_infinity || !stays_finite(b->arena, n->in[i], false)) holds = And(b, holds, is_number(b, n->in[i]));
    return holds;
}

static Value *less(Builder *b, Node *n) { return Greater(b, n->in[1], n->in[0]); }
static Value *at_most(Builder *b, Node *n) { return if_ordered(b, n, Not(b, Greater(b, n->in[0], n->in[1]))); }
static Value *at_least(Builder *b, Node *n) { return if_ordered(b, n, Not(b, Greater(b, n->in[1], n->in[0]))); }
static Value *is_nan(Builder *b, Node *n) { return Not(b, is_number(b, as_index(b, n->in[0]))); }

/* Equal infinities differ by NaN, which is not above 0. */
static Value *differ(Builder *b, const Node *n) {
    DType dtype = is_float(dtype_of(n->in[0])) ? dtype_of(n->in[0]) : dtype_of(n->in[0]) == BOOL ? F32 : F64;
    return Greater(b, Abs(b, Sub(b, cast_to(b, n->in[0], dtype), cast_to(b, n->in[1], dtype))), 0);
}

static Value *equal(Builder *b, Node *n) {
    return dtype_of(n->in[0]) == STRING ? NULL : if_ordered(b, n, Not(b, differ(b, n)));
}

static Value *exclusive_or(Builder *b, Node *n) { return differ(b, n); }

static Value *cast_to_bool(Builder *b, Node *n) {
    return dtype_of(n->out[0]) == BOOL && dtype_of(n->in[0]) != STRING ? Not(b, Equal(b, n->in[0], 0)) : NULL;
}

/* These reductions start from a finite number, so by themselves they never give the infinity beyond it. */
static Value *reach_infinity(Builder *b, Node *n) {
    Value *x = n->in[0];
    Ints axes;
    if (!is_float(dtype_of(x)) || !reduction_axes(b->arena, n, &axes)) return NULL;
    bool largest = n->op == &op_ReduceMax, keep = attr_int(n, "keepdims");
    Value *finite = largest ? Max(b, at_least_f32(b, x), -FLT_MAX) : Min(b, at_least_f32(b, x), FLT_MAX);
    Value *any = reduce_axes(b, &op_ReduceMax, Greater(b, largest ? x : Neg(b, x), -INFINITY), axes, keep);
    Value *beyond = only_where(b, Not(b, any), dtype_of(finite), largest ? -INFINITY : INFINITY);
    return as_result(b, n, Add(b, reduce_axes(b, n->op, finite, axes, keep), beyond));
}

/* Infinity is made by overflow, since 0 times it would be NaN. */
Value *only_where(Builder *b, Value *condition, DType dtype, double value) {
    if (isnan(value)) return cast_to(b, Sqrt(b, Neg(b, cast_to(b, condition, F32))), dtype);
    if (isfinite(round_to_dtype(F32, value))) return Mul(b, cast_to(b, condition, dtype), value);
    Value *huge = Mul(b, cast_to(b, condition, F32), copysign(FLT_MAX, value));
    return cast_to(b, Add(b, huge, huge), dtype);
}

static bool is_single_number(Builder *b, const Value *v, double *number) {
    if (!is_constant(v)) return false;
    Tensor distinct = tensor_unbroadcast(v->tensor);
    if (tensor_count(&distinct) != 1) return false;
    *number = *tensor_floats(b->arena, &distinct);
    return true;
}

static bool can_be_masked(Builder *b, const Value *v) {
    double number;
    return is_single_number(b, v, &number) || stays_finite(b->arena, v, false);
}

/* Null where the result is 0 throughout. */
static Value *masked(Builder *b, Value *condition, Value *x, DType dtype) {
    double number;
    if (is_single_number(b, x, &number)) return number == 0 ? NULL : only_where(b, condition, dtype, number);
    return Mul(b, cast_to(b, x, dtype), cast_to(b, condition, dtype));
}

static Value *full_shape(Builder *b, const Node *n) {
    SizeTable sizes = {{.arena = b->arena}};
    Dims dims = dims_of(n->out[0]);
    for (int i = 0; i < n->in_count; i++) offer_sizes(&sizes, n->in[i]);
    return read_sizes(b, &sizes, &dims);
}

/* Only moving the elements keeps a NaN on the side that is not taken out of the result. */
static Value *select_by_gather(Builder *b, const Node *n) {
    Value *shape = full_shape(b, n), *flat[3];
    for (int i = 0; i < 3; i++)
        flat[i] = merge_axes(b, pad_rank_front(b, Expand(b, n->in[i], shape), 1), 0, max_int(rank_of(n->out[0]), 1));
    Value *count = size_value(b, flat[0], 0);
    Value *places = Add(b, iota(b, count), Mul(b, cast_to(b, flat[0], I64), count));
    return reshape_to(b, OP(b, Gather, concat(b, VALUES(flat[2], flat[1]), 0), places), shape);
}

/* `where(x > 0, x, 0)` is also how a model gets rid of a NaN, whatever made it. */
static bool keeps_only_numbers(const Node *n) {
    const Node *test = n->in[0]->producer;
    while (test && test->op == &op_And) test = test->in[0]->producer;
    if (test && test->op == &op_Not) test = test->in[0]->producer;
    return test && is_constant(n->in[2]) && !is_constant(n->in[1]) && is_float(dtype_of(n->in[1])) &&
           test->op == &op_Greater && (test->in[0] == n->in[1] || test->in[1] == n->in[1]);
}

/* One condition for all elements is a branch, which may guard against anything. */
static Value *where(Builder *b, Node *n) {
    DType dtype = dtype_of(n->out[0]), working = is_integer(dtype) ? F64 : dtype == F64 ? F64 : F32;
    if (dtype == BOOL || dtype == STRING || !is_ranked(n)) return NULL;
    bool branches =
        is_float(dtype) && dim_is(count_of(n->in[0]), 1) && !(is_constant(n->in[1]) && is_constant(n->in[2]));
    if (branches || keeps_only_numbers(n) || !can_be_masked(b, n->in[1]) || !can_be_masked(b, n->in[2]))
        return select_by_gather(b, n);
    Value *yes = masked(b, n->in[0], n->in[1], working), *no = masked(b, Not(b, n->in[0]), n->in[2], working);
    Value *y = yes ? plus_optional(b, yes, no) : no ? no : scalar_float(b, working, 0);
    bool is_full = rank_of(y) == rank_of(n->out[0]) && dim_equal(count_of(y), count_of(n->out[0]));
    return cast_to(b, is_full ? y : Expand(b, y, full_shape(b, n)), dtype);
}

const Rule logic_rules[] = {
    {.id = "ncnn-compare", .op = &op_Less, .apply = less},
    {.id = "ncnn-compare", .op = &op_LessOrEqual, .apply = at_most},
    {.id = "ncnn-compare", .op = &op_GreaterOrEqual, .apply = at_least},
    {.id = "ncnn-compare", .op = &op_Equal, .apply = equal},
    {.id = "ncnn-compare", .op = &op_Xor, .apply = exclusive_or},
    {.id = "ncnn-compare", .op = &op_IsNaN, .apply = is_nan},
    {.id = "ncnn-compare", .op = &op_Cast, .apply = cast_to_bool},
    {.id = "ncnn-reach-infinity", .op = &op_ReduceMax, .apply = reach_infinity},
    {.id = "ncnn-reach-infinity", .op = &op_ReduceMin, .apply = reach_infinity},
    {.id = "ncnn-select", .op = &op_Where, .apply = where},
    {0},
};

/* Comparisons, logic, selection, and ops on the bits of integers. */
#include "ops/pointwise.h"

#include <math.h>

static Dim proved(bool holds, bool fails) { return holds || fails ? dim_of(holds) : dim_unknown(); }
static Dim equal_sizes(const Dim *x) { return proved(dim_equal(x[0], x[1]), dim_differs(x[0], x[1])); }
static Dim less_sizes(const Dim *x) { return proved(dim_less(x[0], x[1]), dim_at_most(x[1], x[0])); }
static Dim at_most_sizes(const Dim *x) { return proved(dim_at_most(x[0], x[1]), dim_less(x[1], x[0])); }
static Dim greater_sizes(const Dim *x) { return less_sizes((Dim[]){x[1], x[0]}); }
static Dim at_least_sizes(const Dim *x) { return at_most_sizes((Dim[]){x[1], x[0]}); }

F64_KERNEL(equal, x == y)
U64_KERNEL(equal, x == y)
F64_KERNEL(less, x < y)
INTEGER_KERNELS(less, x < y)
F64_KERNEL(at_most, x <= y)
INTEGER_KERNELS(at_most, x <= y)

/* Greater and GreaterOrEqual are their opposites, on the inputs the other way round. */
static void mirrored_eval(Eval *e) {
    e->out[0] = pointwise_apply(e, e->node->op->data, (const Tensor *[]){e->in[1], e->in[0]}, 2, e->keep);
}

static Value *decompose_greater(Builder *b, Node *n) { return Less(b, n->in[1], n->in[0]); }

static Value *decompose_or_equal(Builder *b, Node *n) {
    bool mirrored = n->op == &op_GreaterOrEqual;
    Value *low = n->in[mirrored], *high = n->in[!mirrored];
    return is_float(dtype_of(low)) ? Or(b, Less(b, low, high), Equal(b, low, high)) : Not(b, Less(b, high, low));
}

#define ORDERING "(a: T, b: T) -> bool; T: number|bool"

DEFINE_OP(Equal, "(a: T, b: T) -> bool",
          POINTWISE(OP_COMMUTES, .f64 = equal_f64, .u64 = equal_u64, .symbolic = equal_sizes));
DEFINE_OP(Less, ORDERING, POINTWISE(0, .f64 = less_f64, ON_INTEGERS(less), .symbolic = less_sizes));
DEFINE_OP(Greater, ORDERING, .shape = pointwise_shape, .eval = mirrored_eval, .decompose = decompose_greater,
          WITH_KERNELS(0, .f64 = less_f64, ON_INTEGERS(less), .symbolic = greater_sizes));
DEFINE_OP(LessOrEqual, ORDERING, POINTWISE(0, .f64 = at_most_f64, ON_INTEGERS(at_most), .symbolic = at_most_sizes),
          .decompose = decompose_or_equal);
DEFINE_OP(GreaterOrEqual, ORDERING, .shape = pointwise_shape, .eval = mirrored_eval, .decompose = decompose_or_equal,
          WITH_KERNELS(0, .f64 = at_most_f64, ON_INTEGERS(at_most), .symbolic = at_least_sizes));

F64_KERNEL(is_nan, isnan(x) != 0)

static Value *decompose_is_nan(Builder *b, Node *n) {
    Value *x = at_least_f32(b, n->in[0]);
    return Not(b, Equal(b, x, x));
}

static Value *decompose_is_inf(Builder *b, Node *n) {
    bool negative = attr_int(n, "detect_negative"), positive = attr_int(n, "detect_positive");
    Value *x = at_least_f32(b, n->in[0]);
    if (!is_float(dtype_of(x)) || (!negative && !positive)) return filled(b, BOOL, shape_value(b, x), 0);
    return Equal(b, negative && positive ? Abs(b, x) : x, positive ? INFINITY : -INFINITY);
}

DEFINE_OP(IsNaN, "(x: T) -> bool; T: number", POINTWISE(0, .f64 = is_nan_f64), .decompose = decompose_is_nan);
DEFINE_OP(IsInf, "(x: T) {detect_negative: int = 1, detect_positive: int = 1} -> bool; T: number", .shape = same_shape,
          .decompose = decompose_is_inf, .flags = OP_POINTWISE);

/* Logic and selection. */

U64_KERNEL(both, (x & y))
U64_KERNEL(either, x | y)
U64_KERNEL(one_of, x ^ y)
U64_KERNEL(opposite, !x)
FLOAT_KERNELS(choose, x != 0 ? y : z)
U64_KERNEL(choose, x ? y : z)

static Dim both_known(const Dim *x) {
    return proved(dim_is(x[0], 1) && dim_is(x[1], 1), dim_is(x[0], 0) || dim_is(x[1], 0));
}

static Dim either_known(const Dim *x) {
    return proved(dim_is(x[0], 1) || dim_is(x[1], 1), dim_is(x[0], 0) && dim_is(x[1], 0));
}

static Dim opposite_known(const Dim *x) { return proved(dim_is(x[0], 0), dim_is(x[0], 1)); }
static Dim one_of_known(const Dim *x) { return opposite_known((Dim[]){equal_sizes(x)}); }

static Dim chosen_size(const Dim *x) {
    return dim_is(x[0], 0) ? x[2] : dim_is(x[0], 1) || dim_equal(x[1], x[2]) ? x[1] : dim_unknown();
}

static Value *decompose_or(Builder *b, Node *n) { return Not(b, And(b, Not(b, n->in[0]), Not(b, n->in[1]))); }

static Value *decompose_xor(Builder *b, Node *n) {
    return And(b, Or(b, n->in[0], n->in[1]), Not(b, And(b, n->in[0], n->in[1])));
}

static Value *decompose_where(Builder *b, Node *n) {
    if (dtype_of(n->in[1]) != BOOL) return NULL;
    return Or(b, And(b, n->in[0], n->in[1]), And(b, Not(b, n->in[0]), n->in[2]));
}

#define CONNECTIVE "(a: bool, b: bool) -> bool"

DEFINE_OP(And, CONNECTIVE, POINTWISE(OP_COMMUTES, .u64 = both_u64, .symbolic = both_known));
DEFINE_OP(Or, CONNECTIVE, POINTWISE(OP_COMMUTES, .u64 = either_u64, .symbolic = either_known),
          .decompose = decompose_or);
DEFINE_OP(Xor, CONNECTIVE, POINTWISE(OP_COMMUTES, .u64 = one_of_u64, .symbolic = one_of_known),
          .decompose = decompose_xor);
DEFINE_OP(Not, "(x: bool) -> bool", POINTWISE(0, .u64 = opposite_u64, .symbolic = opposite_known));
DEFINE_OP(Where, "(condition: bool, x: T, y: T) -> T",
          POINTWISE(0, ON_FLOATS(choose), .u64 = choose_u64, .symbolic = chosen_size), .decompose = decompose_where);

/* Bits. A shift by a negative amount, or by the whole width or more, leaves only copies of the sign. */

U64_KERNEL(invert, ~x)
U64_KERNEL(shift_left, y < (uint64_t)run->bits ? x << y : 0)
U64_KERNEL(shift_right, y < (uint64_t)run->bits ? x >> y : 0)
I64_KERNEL(shift_right, x >> (y >= 0 && y < run->bits ? y : 63))

static void shift_shape(Infer *s) {
    if (need_choice(s, "direction", "LEFT|RIGHT")) broadcast_shape(s);
}

static void shift_eval(Eval *e) {
    static const Pointwise LEFT = {.u64 = shift_left_u64}, RIGHT = {ON_INTEGERS(shift_right)};
    e->out[0] = pointwise_apply(e, attr_is(e->node, "direction", "LEFT") ? &LEFT : &RIGHT, e->in, 2, e->keep);
}

static bool is_signed(const Value *x) { return dtype_kind(dtype_of(x)) == KIND_SIGNED; }

/* 1, 2, 4... in the dtype of `x`. */
static Value *powers_of_two(Builder *b, const Value *x, int count) {
    int64_t powers[64];
    for (int i = 0; i < count; i++) powers[i] = (int64_t)((uint64_t)1 << i);
    return cast_to(b, constant_ints(b, (Ints){powers, count}), dtype_of(x));
}

/* The bits below the sign, along a new last axis. */
static Value *digits_of(Builder *b, Value *x, Value *weights) {
    if (is_signed(x)) x = Where(b, Less(b, x, 0), Sub(b, x, dtype_min_int(dtype_of(x))), x);
    return OP(b, Mod, Div(b, Unsqueeze(b, x, INTS(-1)), weights), 2);
}

static Value *decompose_bitwise_and(Builder *b, Node *n) {
    Value *x = n->in[is_constant(n->in[0])], *y = n->in[!is_constant(n->in[0])];
    int64_t mask;
    if (known_int(b->arena, y, &mask) && mask > 0 && mask < dtype_max_int(dtype_of(x)) && !(mask & (mask + 1)))
        return OP(b, Mod, x, Add(b, y, 1));
    Value *weights = powers_of_two(b, x, dtype_bits(dtype_of(x)) - is_signed(x));
    Value *common = Mul(b, digits_of(b, x, weights), digits_of(b, y, weights));
    Value *low = reduce_axes(b, &op_ReduceSum, Mul(b, common, weights), INTS(-1), false);
    if (!is_signed(x)) return low;
    return Where(b, Less(b, Max(b, x, y), 0), Add(b, low, dtype_min_int(dtype_of(x))), low);
}

/* Terms that have no bit in common add up without a carry. */
static Value *decompose_bitwise_or(Builder *b, Node *n) {
    Value *x = n->in[0], *y = n->in[1], *common = OP(b, BitwiseAnd, x, y);
    return Add(b, Sub(b, x, common), n->op == &op_BitwiseXor ? Sub(b, y, common) : y);
}

static Value *decompose_bitwise_not(Builder *b, Node *n) { return Sub(b, -1, n->in[0]); }

static Value *decompose_shift(Builder *b, Node *n) {
    bool left = attr_is(n, "direction", "LEFT");
    Value *x = n->in[0], *amount = cast_to(b, n->in[1], I64);
    int usable = dtype_bits(dtype_of(x)) - (!left && is_signed(x));
    Value *clamped = Clip(b, amount, 0, usable - 1), *within = Equal(b, clamped, amount);
    Value *factor = OP(b, Gather, powers_of_two(b, x, usable), clamped);
    if (left) return Mul(b, x, Where(b, within, factor, 0));
    Value *sign = is_signed(x) ? Clip(b, x, -1, 0) : scalar_int(b, dtype_of(x), 0);
    return Where(b, within, FloorDiv(b, x, factor), sign);
}

DEFINE_OP(BitwiseAnd, BINARY("integer"), POINTWISE(OP_COMMUTES, .u64 = both_u64), .decompose = decompose_bitwise_and);
DEFINE_OP(BitwiseOr, BINARY("integer"), POINTWISE(OP_COMMUTES, .u64 = either_u64), .decompose = decompose_bitwise_or);
DEFINE_OP(BitwiseXor, BINARY("integer"), POINTWISE(OP_COMMUTES, .u64 = one_of_u64), .decompose = decompose_bitwise_or);
DEFINE_OP(BitwiseNot, UNARY("integer"), POINTWISE(0, .u64 = invert_u64), .decompose = decompose_bitwise_not);
DEFINE_OP(BitShift, "(x: T, y: T) {direction: string} -> T; T: integer", .shape = shift_shape, .eval = shift_eval,
          .decompose = decompose_shift, .flags = OP_POINTWISE);

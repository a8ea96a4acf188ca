/* Comparisons, tests, logic and bits. */
#include "aten/lower/idioms.h"

enum { COMPARES = PROMOTES | NEVER_WIDENS };

static Value *differs(Builder *b, Call *c) { return not_equal(b, arg(c, "self"), arg(c, "other")); }
static Value *logical_not(Builder *b, Call *c) { return Not(b, arg_as(c, "self", BOOL)); }
static Value *logical(Builder *b, Call *c) {
    return APPLY(b, c->row->op, arg_as(c, "self", BOOL), arg_as(c, "other", BOOL));
}

/* The row's data is the op for bools. */
static Value *bitwise(Builder *b, Call *c) {
    const Op *op = c->dtype == BOOL ? c->row->data : c->row->op;
    return has_arg(c, "other") ? APPLY(b, op, arg(c, "self"), arg(c, "other")) : APPLY(b, op, arg(c, "self"));
}

/* By arithmetic, since BitShift is for unsigned types. A count out of range shifts every bit out. */
static Value *shift(Builder *b, Call *c) {
    bool left = c->row->op == &op_Mul;
    int64_t powers[64], limit = min_int(dtype_bits(c->dtype), left ? 64 : 63);
    for (int i = 0; i < limit; i++) powers[i] = (int64_t)((uint64_t)1 << i);
    Value *x = cast_to(b, arg(c, "self"), I64), *count = cast_to(b, arg(c, "other"), I64);
    Value *valid = And(b, GreaterOrEqual(b, count, 0), Less(b, count, limit));
    Value *power = OP(b, Gather, constant_ints(b, (Ints){powers, limit}), Where(b, valid, count, 0));
    Value *emptied = left ? scalar_int(b, I64, 0) : Neg(b, cast_to(b, Less(b, x, 0), I64));
    return cast_to(b, choose(b, valid, APPLY(b, c->row->op, x, power), emptied), c->dtype);
}

static Value *all_the_same(Builder *b, Value *x, bool answer) { return filled(b, BOOL, shape_value(b, x), answer); }
static Value *isnan_of(Builder *b, Call *c) { return is_nan(b, arg(c, "self")); }
static Value *isfinite_of(Builder *b, Call *c) { return is_finite(b, arg(c, "self")); }
static Value *isreal(Builder *b, Call *c) { return all_the_same(b, arg(c, "self"), true); }

/* The variant is the sign to look for, or 0 for both. */
static Value *isinf_of(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    if (!is_float(c->dtype)) return all_the_same(b, x, false);
    return c->row->variant ? Equal(b, x, c->row->variant > 0 ? INFINITY : -INFINITY) : OP(b, IsInf, x);
}

/* Only its reciprocal shows the sign of a zero. */
static Value *sign_bit(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return is_float(c->dtype) ? Or(b, Less(b, x, 0), Less(b, Reciprocal(b, x), 0)) : Less(b, x, 0);
}

static Value *isclose(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *y = arg(c, "other"), *gap = ATEN(b, "abs", ATEN(b, "sub.Tensor", x, y));
    Value *allowed = Add(b, Mul(b, ATEN(b, "abs", y), arg_float(c, "rtol")), arg_float(c, "atol"));
    Value *close = Or(b, ATEN(b, "eq.Tensor", x, y), And(b, is_finite(b, gap), LessOrEqual(b, gap, allowed)));
    return arg_bool(c, "equal_nan") ? Or(b, close, And(b, ATEN(b, "isnan", x), ATEN(b, "isnan", y))) : close;
}

static Value *allclose(Builder *b, Call *c) { return ATEN(b, "all", isclose(b, c)); }

static Value *isin(Builder *b, Call *c) {
    Value *x = arg(c, has_arg(c, "elements") ? "elements" : "element");
    Value *set = arg(c, has_arg(c, "test_elements") ? "test_elements" : "test_element");
    Value *found = ATEN(b, "any.dim", Equal(b, Unsqueeze(b, x, INTS(-1)), as_flat(b, set)), -1);
    ignore_args(c, "assume_unique");
    return arg_bool(c, "invert") ? Not(b, found) : found;
}

static Value *where(Builder *b, Call *c) {
    return Where(b, arg_as(c, "condition", BOOL), arg(c, "self"), arg(c, "other"));
}

static Value *masked_fill(Builder *b, Call *c) {
    return Where(b, arg_as(c, "mask", BOOL), arg_as(c, "value", c->dtype), arg(c, "self"));
}

const Lowering logic_lowerings[] = {
    {.calls = "eq", .flags = COMPARES, .op = &op_Equal},
    {.calls = "ne not_equal", .lower = differs, .flags = COMPARES},
    {.calls = "lt less", .flags = COMPARES | BOOL_AS_INT, .op = &op_Less},
    {.calls = "le less_equal", .flags = COMPARES | BOOL_AS_INT, .op = &op_LessOrEqual},
    {.calls = "gt greater", .flags = COMPARES | BOOL_AS_INT, .op = &op_Greater},
    {.calls = "ge greater_equal", .flags = COMPARES | BOOL_AS_INT, .op = &op_GreaterOrEqual},
    {.calls = "isclose", .lower = isclose, .flags = TO_FLOAT | TAKES_COMPLEX},
    {.calls = "allclose", .lower = allclose, .flags = TO_FLOAT | TAKES_COMPLEX},
    {.calls = "isin", .lower = isin, .flags = COMPARES},
    {.calls = "isnan", .lower = isnan_of},
    {.calls = "isfinite", .lower = isfinite_of},
    {.calls = "isreal", .lower = isreal},
    {.calls = "isinf", .lower = isinf_of},
    {.calls = "isposinf", .lower = isinf_of, .variant = 1},
    {.calls = "isneginf", .lower = isinf_of, .variant = -1},
    {.calls = "signbit", .lower = sign_bit, .flags = BOOL_AS_INT},

    {.calls = "logical_not", .lower = logical_not, .flags = TAKES_COMPLEX},
    {.calls = "logical_and", .lower = logical, .flags = TAKES_COMPLEX, .op = &op_And},
    {.calls = "logical_or", .lower = logical, .flags = TAKES_COMPLEX, .op = &op_Or},
    {.calls = "logical_xor", .lower = logical, .flags = TAKES_COMPLEX, .op = &op_Xor},
    {.calls = "bitwise_not", .lower = bitwise, .flags = PROMOTES, .op = &op_BitwiseNot, .data = &op_Not},
    {.calls = "bitwise_and __and__", .lower = bitwise, .flags = PROMOTES, .op = &op_BitwiseAnd, .data = &op_And},
    {.calls = "bitwise_or __or__", .lower = bitwise, .flags = PROMOTES, .op = &op_BitwiseOr, .data = &op_Or},
    {.calls = "bitwise_xor __xor__", .lower = bitwise, .flags = PROMOTES, .op = &op_BitwiseXor, .data = &op_Xor},
    {.calls = "bitwise_left_shift __lshift__", .lower = shift, .flags = PROMOTES, .op = &op_Mul},
    {.calls = "bitwise_right_shift __rshift__", .lower = shift, .flags = PROMOTES, .op = &op_FloorDiv},

    {.calls = "where", .lower = where, .flags = COMPARES | BY_PARTS},
    {.calls = "masked_fill", .lower = masked_fill, .flags = BY_PARTS},
    {0},
};

/* Integer arithmetic that has no kernel, built exactly from the kernels that there are. */
#include "passes/exact/precision.h"
#include "write/tflite/rules.h"

#include <math.h>

/* Each round of a division gains the 22 bits that a float quotient is sure of. */
enum { DIVISION_ROUNDS = 3, EXPONENT_BITS = 6, EXACT_IN_F32 = 1 << 24, SMALL_FACTOR = 1 << 9 };

static Value *rebuilt_in(Builder *b, const Node *n, DType dtype) {
    Value **in = NEW(b->arena, Value *, n->in_count);
    for (int i = 0; i < n->in_count; i++) in[i] = n->in[i] ? cast_to(b, n->in[i], dtype) : NULL;
    return APPLY(b, n->op, ((Values){in, n->in_count}), n->attrs);
}

static Value *narrow_where_safe(Builder *b, Node *n) {
    if (dtype_of(n->in[0]) != I64) return NULL;
    for (int i = 0; i < n->in_count; i++)
        if (largest_of(&b->model->scratch, n->in[i]) > INT32_MAX) return NULL;
    return cast_to(b, rebuilt_in(b, n, I32), I64);
}

/* Without its remainder the dividend is a multiple, whose quotient estimates in f32 reach exactly. */
static Value *long_division(Builder *b, Node *n) {
    if (dtype_of(n->in[0]) != I64 && dtype_of(n->in[0]) != U32) return NULL;
    Value *x = cast_to(b, n->in[0], I64), *y = cast_to(b, n->in[1], I64), *quotient = NULL;
    Value *multiple = Sub(b, x, OP(b, Mod, x, y, ATTR("fmod", n->op == &op_Div))), *divisor = cast_to(b, y, F32);
    for (int round = 0; round < DIVISION_ROUNDS; round++) {
        Value *left = quotient ? Sub(b, multiple, Mul(b, quotient, y)) : multiple;
        Value *estimate = Div(b, cast_to(b, left, F32), divisor);
        if (!round) estimate = Mul(b, estimate, 1 - 0x1p-22); /* Falling short, it cannot overflow. */
        estimate = cast_to(b, OP(b, Round, estimate), I64);
        quotient = quotient ? Add(b, quotient, estimate) : estimate;
    }
    return cast_to(b, quotient, dtype_of(n->out[0]));
}

static Value *absolute(Builder *b, Node *n) {
    if (dtype_kind(dtype_of(n->in[0])) == KIND_UNSIGNED) return n->in[0];
    return dtype_of(n->in[0]) == I64 ? Max(b, n->in[0], Neg(b, n->in[0])) : NULL;
}

static Value *sign(Builder *b, Node *n) {
    DType dtype = dtype_of(n->in[0]);
    return dtype == I64 || dtype == U32 ? Clip(b, n->in[0], dtype == I64 ? -1 : 0, 1) : NULL;
}

static Value *rectified(Builder *b, Node *n) { return is_integer(dtype_of(n->in[0])) ? Max(b, n->in[0], 0) : NULL; }
static Value *already_whole(Builder *b, Node *n) {
    (void)b;
    return is_integer(dtype_of(n->in[0])) ? n->in[0] : NULL;
}

static Value *position_of_extreme(Builder *b, Node *n) {
    if (dtype_of(n->in[0]) != I64 && dtype_of(n->in[0]) != U32) return NULL;
    Value *best =
        reduce_axes(b, n->op == &op_ArgMax ? &op_ReduceMax : &op_ReduceMin, n->in[0], INTS(node_axis(n)), true);
    return OP(b, ArgMax, cast_to(b, Equal(b, n->in[0], best), I32), n->attrs);
}

/* By squaring. Beyond 64, and below 0, only an exponent's parity matters to a result that does not overflow. */
static Value *integer_power(Builder *b, Node *n) {
    if (!is_integer(dtype_of(n->in[0])) || !is_integer(dtype_of(n->in[1]))) return NULL;
    Value *x = n->in[0], *y = cast_to(b, n->in[1], I64), *result = scalar_int(b, dtype_of(x), 1);
    Value *bits = cast_to(b, Min(b, Abs(b, y), Add(b, OP(b, Mod, y, 2), (1 << EXPONENT_BITS) - 2)), I32), *square = x;
    for (int bit = 0; bit < EXPONENT_BITS; bit++) {
        result = Where(b, Equal(b, OP(b, Mod, FloorDiv(b, bits, 1 << bit), 2), 1), Mul(b, result, square), result);
        square = Mul(b, square, square);
    }
    return Where(b, And(b, Less(b, y, 0), Not(b, Equal(b, Abs(b, x), 1))), 0, result);
}

static Value *multiplied_out(Builder *b, Value *x, Value *y) {
    return reduce_axes(b, &op_ReduceSum, Mul(b, Unsqueeze(b, x, INTS(-1)), Unsqueeze(b, y, INTS(-3))), INTS(-2), false);
}

/* Products of 8-bit numbers go to the float kernels. Others are multiplied out, or refused. */
static Value *integer_product(Builder *b, Node *n) {
    Value *x = n->in[0], *y = n->in[1];
    if (!is_integer(dtype_of(x)) || rank_of(x) < 2 || rank_of(y) < 2) return NULL;
    double left = largest_of(&b->model->scratch, x), right = largest_of(&b->model->scratch, y);
    if (left > SMALL_FACTOR || right > SMALL_FACTOR) {
        if (n->op != &op_MatMul)
            return refuse(b, "TFLite has no convolution of wide integers; cast to float32 in the model");
        return multiplied_out(b, x, y);
    }
    Dim terms = n->op == &op_MatMul ? dim_at(x, -1) : dim_floor_div(count_of(y), dim_at(y, 0));
    bool is_exact = (double)dim_bounds(terms).max * left * right <= EXACT_IN_F32;
    if (!is_exact && n->op == &op_MatMul && !ends_as_floats(n->out[0])) return multiplied_out(b, x, y);
    if (!is_exact && !ends_as_floats(n->out[0]) && job_of(b)->options->weights != F32)
        return refuse(b, "TFLite sums these products in float32, which rounds them beyond 2^24" ACCEPTING);
    return cast_to(b, cast_to(b, rebuilt_in(b, n, F32), I64), dtype_of(n->out[0]));
}

/* Bitwise ops work on 32-bit words; a 64-bit integer is an axis of two. */
static Value *to_words(Builder *b, Value *x) {
    if (dtype_bits(dtype_of(x)) < 64) return cast_to(b, x, I32);
    Dims dims = dims_of(x);
    if (dims.rank == MAX_RANK) return refuse(b, "it has too many axes");
    dims.at[dims.rank++] = dim_of(2);
    return TFL(b, BITCAST, tensor_type(I32, dims.rank, dims.at), x);
}

static Value *half(Builder *b, Value *x) { return FloorDiv(b, x, 2); }

/* x + y = (x ^ y) + 2 * (x & y), halved so that it cannot overflow. */
static Value *bitwise(Builder *b, Node *n) {
    DType dtype = dtype_of(n->out[0]);
    if (dtype == BOOL)
        return APPLY(b, n->op == &op_BitwiseAnd ? &op_And : n->op == &op_BitwiseOr ? &op_Or : &op_Xor, inputs_of(n));
    if (dtype == I32 && n->op == &op_BitwiseXor) return NULL;
    Value *x = to_words(b, n->in[0]), *y = to_words(b, n->in[1]), *either = OP(b, BitwiseXor, x, y);
    Value *carry = Mul(b, OP(b, Mod, x, 2), OP(b, Mod, y, 2));
    Value *both = Sub(b, Add(b, Add(b, half(b, x), half(b, y)), carry), half(b, either));
    Value *words = n->op == &op_BitwiseAnd ? both : n->op == &op_BitwiseOr ? OP(b, BitwiseXor, both, either) : either;
    return dtype_bits(dtype) < 64 ? cast_to(b, words, dtype) : TFL(b, BITCAST, type_of(n->out[0]), words);
}

static Value *complement(Builder *b, Node *n) {
    return dtype_of(n->in[0]) == BOOL ? Not(b, n->in[0]) : Sub(b, -1, n->in[0]);
}

/* A shift is a product with a power of two, or a quotient; in two halves, since 2^63 and 2^64 are not i64. */
static Value *shift(Builder *b, Node *n) {
    enum { WIDTH = 64 };
    int64_t powers[WIDTH / 2 + 1];
    for (int i = 0; i < COUNT_OF(powers); i++) powers[i] = (int64_t)1 << i;
    bool left = attr_is(n, "direction", "LEFT");
    Value *x = cast_to(b, n->in[0], I64), *count = cast_to(b, n->in[1], I64);
    Value *table = constant_ints(b, (Ints){powers, COUNT_OF(powers)});
    count = Where(b, Less(b, count, 0), WIDTH, Min(b, count, WIDTH));
    Value *first = Min(b, count, WIDTH / 2), *halves[] = {first, Sub(b, count, first)};
    for (int i = 0; i < 1 + (dtype_bits(dtype_of(n->in[0])) > WIDTH / 2); i++) {
        Value *factor = OP(b, Gather, table, halves[i]);
        if (!left && i == 0 && dtype_of(n->in[0]) == U64)
            return refuse(b, "TFLite cannot divide u64; cast to int64 in the model");
        x = left ? Mul(b, x, factor) : FloorDiv(b, x, factor);
    }
    return cast_to(b, x, dtype_of(n->out[0]));
}

/* A u64 has the bits of an i64, to which other integers wrap. */
static Value *cast_u64(Builder *b, Node *n) {
    Value *x = n->in[0];
    DType to = dtype_of(n->out[0]);
    if (dtype_of(x) == to) return x;
    if (to == U64) return OP(b, BitCast, cast_to(b, x, I64), ATTR("to", U64));
    if (dtype_of(x) != U64) return NULL;
    Value *bits = OP(b, BitCast, x, ATTR("to", I64)), *y = cast_to(b, bits, to);
    return is_float(to) ? Where(b, Less(b, bits, 0), Add(b, y, 0x1p64), y) : y;
}

/* Most ops treat a u64 as they do its bits. Those that compare do so once the top bit is flipped. */
static Value *compute_u64(Builder *b, Node *n) {
    bool found = false;
    for (int i = 0; i < n->in_count; i++) found |= n->in[i] && dtype_of(n->in[i]) == U64;
    if (!found || !row_for(n) || n->body_count) return NULL;
    if (AMONG(n->op, &op_Div, &op_FloorDiv, &op_Mod, &op_Pow, &op_Sign, &op_Abs, &op_Relu, &op_Cast, &op_ReduceMean,
              &op_ScatterND, &op_Range))
        return NULL;
    bool orders = AMONG(n->op, &op_Less, &op_LessOrEqual, &op_Greater, &op_GreaterOrEqual, &op_Max, &op_Min,
                        &op_ReduceMax, &op_ReduceMin, &op_ArgMax, &op_ArgMin, &op_TopK, &op_Clip);
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 0; i < n->in_count; i++) {
        if (!in[i] || dtype_of(in[i]) != U64) continue;
        in[i] = cast_to(b, in[i], I64);
        if (orders) in[i] = Add(b, in[i], INT64_MIN);
    }
    Values out = build_values(b, n->op, (Values){in, n->in_count}, n->attrs, n->out_count);
    for (int i = 0; i < n->out_count; i++) {
        bool flips = orders && dtype_of(n->out[i]) == U64;
        also_replace(b, n->out[i], cast_to(b, flips ? Add(b, out.at[i], INT64_MIN) : out.at[i], dtype_of(n->out[i])));
    }
    return NULL;
}

const Rule integer_rules[] = {
    {.id = "tflite-u64", .op = &op_Cast, .apply = cast_u64},
    {.id = "tflite-narrow", .op = &op_Div, .apply = narrow_where_safe},
    {.id = "tflite-narrow", .op = &op_FloorDiv, .apply = narrow_where_safe},
    {.id = "tflite-narrow", .op = &op_ArgMax, .apply = narrow_where_safe},
    {.id = "tflite-narrow", .op = &op_ArgMin, .apply = narrow_where_safe},
    {.id = "tflite-integer-division", .op = &op_Div, .apply = long_division},
    {.id = "tflite-integer-division", .op = &op_FloorDiv, .apply = long_division},
    {.id = "tflite-integer-math", .op = &op_Abs, .apply = absolute},
    {.id = "tflite-integer-math", .op = &op_Sign, .apply = sign},
    {.id = "tflite-integer-math", .op = &op_Relu, .apply = rectified},
    {.id = "tflite-integer-math", .op = &op_Floor, .apply = already_whole},
    {.id = "tflite-integer-math", .op = &op_Ceil, .apply = already_whole},
    {.id = "tflite-integer-math", .op = &op_Round, .apply = already_whole},
    {.id = "tflite-integer-math", .op = &op_ArgMax, .apply = position_of_extreme},
    {.id = "tflite-integer-math", .op = &op_ArgMin, .apply = position_of_extreme},
    {.id = "tflite-integer-math", .op = &op_Pow, .apply = integer_power},
    {.id = "tflite-integer-product", .op = &op_MatMul, .apply = integer_product},
    {.id = "tflite-integer-product", .op = &op_Conv, .apply = integer_product},
    {.id = "tflite-bitwise", .op = &op_BitwiseAnd, .apply = bitwise},
    {.id = "tflite-bitwise", .op = &op_BitwiseOr, .apply = bitwise},
    {.id = "tflite-bitwise", .op = &op_BitwiseXor, .apply = bitwise},
    {.id = "tflite-bitwise", .op = &op_BitwiseNot, .apply = complement},
    {.id = "tflite-bitwise", .op = &op_BitShift, .apply = shift},
    {.id = "tflite-u64", .apply = compute_u64},
    {0},
};

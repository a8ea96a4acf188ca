/* Operators on each element, and reductions. */
#include "read/tflite/translate.h"

#include <math.h>

Value *activation(Builder *b, int64_t code, Value *x) {
    if (code == ACTIVATION_RELU) return Relu(b, x);
    if (code == ACTIVATION_RELU_N1_TO_1) return Clip(b, x, -1, 1);
    if (code == ACTIVATION_RELU6) return Clip(b, x, 0, 6);
    if (code == ACTIVATION_TANH) return Tanh(b, x);
    return code == ACTIVATION_NONE ? x
                                   : refuse(b, "its fused activation is not supported; export the model without it");
}

Value *activated(Operator *o, Value *x) { return activation(o->b, option(o, "fused_activation_function"), x); }

static Value *relu6(Builder *b, Operator *o) { return Clip(b, input(o, 0), 0, 6); }
static Value *relu_to_1(Builder *b, Operator *o) { return Clip(b, input(o, 0), 0, 1); }
static Value *within_1(Builder *b, Operator *o) { return Clip(b, input(o, 0), -1, 1); }
static Value *leaky_relu(Builder *b, Operator *o) {
    return OP(b, LeakyRelu, input(o, 0), ATTR("alpha", real_option(o, "alpha")));
}
static Value *not_equal(Builder *b, Operator *o) { return Not(b, Equal(b, input(o, 0), input(o, 1))); }
static Value *softmax(Builder *b, Operator *o) {
    return OP(b, Softmax, times_number(b, input(o, 0), real_option(o, "beta")));
}

/* A wide number is a last axis of narrow ones, the lowest first. */
static Value *bit_cast(Builder *b, Operator *o) {
    static const DType WORDS[] = {[8] = I8, [16] = I16, [32] = I32, [64] = I64};
    Value *x = input(o, 0);
    DType to = output_dtype(o, 0);
    int from_bits = dtype_bits(dtype_of(x)), to_bits = dtype_bits(to), narrow = (int)min_int(from_bits, to_bits);
    if (from_bits == to_bits || narrow < 8 || max_int(from_bits, to_bits) > 64)
        return OP(b, BitCast, x, ATTR("to", to));
    int count = (int)max_int(from_bits, to_bits) / narrow;
    int64_t base = (int64_t)1 << narrow;
    Value *words = cast_to(b, OP(b, BitCast, x, ATTR("to", WORDS[from_bits])), I64), *parts[8], *y = NULL;
    for (int i = 0; from_bits > to_bits && i < count; i++) {
        parts[i] = Sub(b, OP(b, Mod, Add(b, OP(b, Mod, words, base), base / 2), base), base / 2);
        words = FloorDiv(b, words, base);
    }
    for (int i = count - 1; from_bits < to_bits && i >= 0; i--) {
        Value *part = select_index(b, words, -1, i);
        y = y ? Add(b, Mul(b, y, base), OP(b, Mod, part, base)) : part;
    }
    return OP(b, BitCast, cast_to(b, y ? y : stack(b, (Values){parts, count}, -1), WORDS[to_bits]), ATTR("to", to));
}

static Value *shift(Builder *b, Operator *o) {
    return OP(b, BitShift, input(o, 0), input(o, 1), ATTR("direction", "RIGHT"));
}

static Value *gelu(Builder *b, Operator *o) {
    return OP(b, Gelu, input(o, 0), ATTR("approximate", option(o, "approximate") ? "tanh" : "none"));
}

static Value *square(Builder *b, Operator *o) {
    Value *x = o->row->op ? Sub(b, input(o, 0), input(o, 1)) : input(o, 0);
    return Mul(b, x, x);
}

/* Weights stay a view of the file. */
static Value *cast(Builder *b, Operator *o) {
    Value *x = input(o, 0);
    DType dtype = output_dtype(o, 0);
    if (is_complex(dtype) || !dtype || dtype == STRING)
        return refuse(b, "it casts to what is no real number; export the model without it");
    if (!is_constant(x) || !is_float(dtype_of(x)) || !dtype_holds(dtype, dtype_of(x))) return cast_to(b, x, dtype);
    Tensor wide = tensor_cast(b->arena, x->tensor, dtype);
    return constant_new(b->model, &wide, x->name);
}

/* A vector chooses whole rows. */
static Value *select_rows(Builder *b, Operator *o) {
    Value *x = input(o, 1);
    return Where(b, pad_rank_back(b, input(o, 0), rank_of(x)), x, input(o, 2));
}

static Value *l2_normalization(Builder *b, Operator *o) {
    Value *x = ranked_input(o, 0, 1, MAX_RANK);
    return activated(o, Div(b, x, Max(b, reduce_axes(b, &op_ReduceL2, x, INTS(-1), true), 1e-6)));
}

static Value *fake_quantize(Builder *b, Operator *o) {
    double low = real_option(o, "min"), high = real_option(o, "max");
    int64_t bits = option(o, "num_bits");
    if (bits < 2 || bits > 16 || !(low < high) || option(o, "narrow_range"))
        return invalid_node(b, "its range or its bits are invalid");
    float top = (float)((1 << bits) - 1), step = (float)(high - low) / top,
          zero = fminf(fmaxf(roundf((float)-low / step), 0), top);
    Value *above = Sub(b, Clip(b, input(o, 0), -zero * step, (top - zero) * step), -zero * step);
    return Add(b, Mul(b, Floor(b, Add(b, Mul(b, above, 1 / step), 0.5)), step), -zero * step);
}

static Value *bucketize(Builder *b, Operator *o) {
    const Attr *bounds = attr_of(o->node, "boundaries");
    if (bounds->kind != ATTR_FLOATS) return invalid_node(b, "it has no boundaries");
    Value *x = Unsqueeze(b, cast_to(b, input(o, 0), F32), INTS(-1));
    Value *passed = GreaterOrEqual(b, x, constant_floats(b, F32, INTS(bounds->floats.count), bounds->floats.at));
    return reduce_axes(b, &op_ReduceSum, cast_to(b, passed, I32), INTS(-1), false);
}

/* An axis may be listed twice. */
static Value *reduce(Builder *b, Operator *o) {
    Value *x = input(o, 0);
    Ints given = known_input(o, 1);
    bool is_chosen[MAX_RANK] = {0};
    int64_t axes[MAX_RANK], count = 0;
    for (int64_t i = 0; rank_of(x) && i < given.count; i++) is_chosen[axis_of(b, given.at[i], rank_of(x))] = true;
    for (int axis = 0; axis < rank_of(x); axis++)
        if (is_chosen[axis]) axes[count++] = axis;
    return reduce_axes(b, o->row->op, x, (Ints){axes, count}, option(o, "keep_dims"));
}

static Value *place_of_extreme(Builder *b, Operator *o) {
    return cast_to(b, APPLY(b, o->row->op, input(o, 0), ATTR("axis", known_number(o, 1)), ATTR("keepdims", 0)),
                   output_dtype(o, 0));
}

static Value *running_sum(Builder *b, Operator *o) {
    return OP(b, CumSum, input(o, 0), scalar_int(b, I64, known_number(o, 1)), ATTR("exclusive", option(o, "exclusive")),
              ATTR("reverse", option(o, "reverse")));
}

static Value *draw(Builder *b, Operator *o) {
    return APPLY(b, o->row->op, filled(b, output_dtype(o, 0), index_input(o, 0), 0));
}

static Value *multinomial(Builder *b, Operator *o) {
    return OP(b, Multinomial, input(o, 0), ATTR("sample_size", known_number(o, 1)), ATTR("dtype", output_dtype(o, 0)));
}

static Value *real_part(Builder *b, Operator *o) { return select_index(b, input(o, 0), -1, 0); }
static Value *imaginary_part(Builder *b, Operator *o) { return select_index(b, input(o, 0), -1, 1); }
static Value *magnitude(Builder *b, Operator *o) { return reduce_axes(b, &op_ReduceL2, input(o, 0), INTS(-1), false); }

static Value *fourier(Builder *b, Operator *o) {
    Value *x = Unsqueeze(b, ranked_input(o, 0, 2, MAX_RANK - 2), INTS(-1));
    Ints lengths = known_input(o, 1);
    if (lengths.count != 2) return invalid_node(b, "it needs two lengths");
    x = OP(b, DFT, x, scalar_int(b, I64, lengths.at[1]), scalar_int(b, I64, -2), ATTR("onesided", 1));
    return lengths.at[0] == 1 && size_at(x, -3) == 1
               ? x
               : OP(b, DFT, x, scalar_int(b, I64, lengths.at[0]), scalar_int(b, I64, -3));
}

const Translation math_translations[] = {
    {.name = "ABS", .op = &op_Abs},
    {.name = "ADD", .op = &op_Add},
    {.name = "ADD_N", .op = &op_Sum},
    {.name = "ARG_MAX", .build = place_of_extreme, .op = &op_ArgMax},
    {.name = "ARG_MIN", .build = place_of_extreme, .op = &op_ArgMin},
    {.name = "ATAN2", .op = &op_Atan2},
    {.name = "BITCAST", .build = bit_cast, .flags = STORED_VALUES},
    {.name = "BITWISE_XOR", .op = &op_BitwiseXor},
    {.name = "BUCKETIZE", .build = bucketize},
    {.name = "CAST", .build = cast, .flags = STORED_VALUES},
    {.name = "CEIL", .op = &op_Ceil},
    {.name = "COMPLEX_ABS", .build = magnitude, .flags = TAKES_PAIRS},
    {.name = "COS", .op = &op_Cos},
    {.name = "CUMSUM", .build = running_sum},
    {.name = "DENSIFY", .build = cast, .flags = STORED_VALUES},
    {.name = "DEQUANTIZE", .build = cast},
    {.name = "DIV", .op = &op_Div},
    {.name = "ELU", .op = &op_Elu},
    {.name = "EQUAL", .op = &op_Equal},
    {.name = "EXP", .op = &op_Exp},
    {.name = "FAKE_QUANT", .build = fake_quantize},
    {.name = "FLOOR", .op = &op_Floor},
    {.name = "FLOOR_DIV", .op = &op_FloorDiv},
    {.name = "FLOOR_MOD", .op = &op_Mod},
    {.name = "GELU", .build = gelu},
    {.name = "GREATER", .op = &op_Greater},
    {.name = "GREATER_EQUAL", .op = &op_GreaterOrEqual},
    {.name = "HARD_SWISH", .op = &op_HardSwish},
    {.name = "IMAG", .build = imaginary_part, .flags = TAKES_PAIRS},
    {.name = "L2_NORMALIZATION", .build = l2_normalization},
    {.name = "LEAKY_RELU", .build = leaky_relu},
    {.name = "LESS", .op = &op_Less},
    {.name = "LESS_EQUAL", .op = &op_LessOrEqual},
    {.name = "LOG", .op = &op_Log},
    {.name = "LOGICAL_AND", .op = &op_And},
    {.name = "LOGICAL_NOT", .op = &op_Not},
    {.name = "LOGICAL_OR", .op = &op_Or},
    {.name = "LOGISTIC", .op = &op_Sigmoid},
    {.name = "LOG_SOFTMAX", .op = &op_LogSoftmax},
    {.name = "MAXIMUM", .op = &op_Max},
    {.name = "MEAN", .build = reduce, .op = &op_ReduceMean},
    {.name = "MINIMUM", .op = &op_Min},
    {.name = "MUL", .op = &op_Mul},
    {.name = "MULTINOMIAL", .build = multinomial},
    {.name = "NEG", .op = &op_Neg},
    {.name = "NOT_EQUAL", .build = not_equal},
    {.name = "POW", .op = &op_Pow},
    {.name = "PRELU", .op = &op_PRelu},
    {.name = "QUANTIZE", .build = cast},
    {.name = "RANDOM_STANDARD_NORMAL", .build = draw, .op = &op_RandomNormalLike},
    {.name = "RANDOM_UNIFORM", .build = draw, .op = &op_RandomUniformLike},
    {.name = "READ_VARIABLE", .build = cast, .flags = STORED_VALUES},
    {.name = "REAL", .build = real_part, .flags = TAKES_PAIRS},
    {.name = "REDUCE_ALL", .build = reduce, .op = &op_ReduceMin},
    {.name = "REDUCE_ANY", .build = reduce, .op = &op_ReduceMax},
    {.name = "REDUCE_MAX", .build = reduce, .op = &op_ReduceMax},
    {.name = "REDUCE_MIN", .build = reduce, .op = &op_ReduceMin},
    {.name = "REDUCE_PROD", .build = reduce, .op = &op_ReduceProd},
    {.name = "RELU", .op = &op_Relu},
    {.name = "RELU6", .build = relu6},
    {.name = "RELU_0_TO_1", .build = relu_to_1},
    {.name = "RELU_N1_TO_1", .build = within_1},
    {.name = "RFFT2D", .build = fourier},
    {.name = "RIGHT_SHIFT", .build = shift},
    {.name = "ROUND", .op = &op_Round},
    {.name = "RSQRT", .op = &op_Rsqrt},
    {.name = "SELECT", .build = select_rows},
    {.name = "SELECT_V2", .op = &op_Where},
    {.name = "SIGN", .op = &op_Sign},
    {.name = "SIN", .op = &op_Sin},
    {.name = "SOFTMAX", .build = softmax},
    {.name = "SQRT", .op = &op_Sqrt},
    {.name = "SQUARE", .build = square},
    {.name = "SQUARED_DIFFERENCE", .build = square, .op = &op_Sub},
    {.name = "SUB", .op = &op_Sub},
    {.name = "SUM", .build = reduce, .op = &op_ReduceSum},
    {.name = "TANH", .op = &op_Tanh},
    {0},
};

/* Pointwise arithmetic, activations and reductions. */
#include "ops/query/facts.h"
#include "passes/quant/quant.h"
#include "write/tflite/devices.h"
#include "write/tflite/rules.h"

#include <math.h>

enum { MOST_MULTIPLIED_POWER = 8 };

/* XNNPACK merges a bound into the operator before it, and then writes no result if that bound is infinite. */
static bool is_idle_bound(Arena *a, const Node *n, int input) {
    double bound;
    return known_float(a, n->in[input], &bound) && bound == (n->op == &op_Min ? INFINITY : -INFINITY) &&
           rank_of(n->in[input]) <= rank_of(n->in[1 - input]);
}

static const char *extreme_objects(Arena *a, const Node *n) {
    if (n->in_count != 2) return "it does not have two inputs";
    return is_idle_bound(a, n, 0) || is_idle_bound(a, n, 1) ? "its bound is infinite" : NULL;
}

static Value *chain_pairs(Builder *b, Node *n) {
    if (n->in_count == 2) return extreme_objects(b->arena, n) ? n->in[is_idle_bound(b->arena, n, 0)] : NULL;
    Value *result = n->in[0];
    for (int i = 1; i < n->in_count; i++) result = APPLY(b, n->op, result, n->in[i]);
    return result;
}

static bool is_multiplied_out(Arena *a, const Node *n, double *power) {
    if (!known_float(a, n->in[1], power) || rank_of(n->in[1]) > rank_of(n->in[0])) return false;
    bool whole = *power == trunc(*power) && *power && fabs(*power) <= MOST_MULTIPLIED_POWER;
    return is_float(dtype_of(n->in[0])) ? whole || fabs(*power) == 0.5 : whole && *power > 0;
}

static const char *pow_objects(Arena *a, const Node *n) {
    double power;
    if (is_multiplied_out(a, n, &power)) return "XNNPACK has no POW";
    return dtype_of(n->in[0]) == F32 && dtype_of(n->in[1]) == F32 ? NULL : "POW takes floats only";
}

static Value *simplify_power(Builder *b, Node *n) {
    Value *x = n->in[0];
    double power;
    if (!is_multiplied_out(b->arena, n, &power)) {
        bool floats = is_float(dtype_of(x)) || is_float(dtype_of(n->in[1]));
        if (!floats || !pow_objects(b->arena, n)) return NULL;
        return cast_to(b, Pow(b, cast_to(b, x, F32), cast_to(b, n->in[1], F32)), dtype_of(x));
    }
    if (fabs(power) == 0.5) return power > 0 ? Sqrt(b, x) : Rsqrt(b, x);
    Value *y = whole_power(b, x, (int)fabs(power));
    return power > 0 ? y : Div(b, 1, y);
}

static const char *mod_objects(Arena *a, const Node *n) {
    (void)a;
    return attr_int(n, "fmod") ? "FLOOR_MOD follows the divisor's sign" : NULL;
}

static Value *truncated_remainder(Builder *b, Node *n) {
    if (!attr_int(n, "fmod") || dtype_of(n->in[0]) == F64 || dtype_of(n->in[0]) == U64) return NULL;
    if (dtype_kind(dtype_of(n->in[0])) == KIND_UNSIGNED) return OP(b, Mod, inputs_of(n));
    Value *size = OP(b, Mod, Abs(b, n->in[0]), Abs(b, n->in[1]));
    return Where(b, Less(b, n->in[0], 0), Neg(b, size), size);
}

/* BUILTIN_COUNT where no activation has these bounds. */
static Builtin clip_builtin(Arena *a, const Node *n) {
    double low = -INFINITY, high = INFINITY;
    if ((n->in[1] && !known_float(a, n->in[1], &low)) || (n->in[2] && !known_float(a, n->in[2], &high)))
        return BUILTIN_COUNT;
    if (dtype_of(n->in[0]) != F32) return BUILTIN_COUNT;
    if (low == 0 && (high == 6 || high == INFINITY)) return high == 6 ? TFL_RELU6 : TFL_RELU;
    return low == -1 && high == 1 ? TFL_RELU_N1_TO_1 : BUILTIN_COUNT;
}

static const char *clip_objects(Arena *a, const Node *n) {
    return clip_builtin(a, n) == BUILTIN_COUNT ? "no activation has its bounds" : NULL;
}

static Value *select_clip(Builder *b, Node *n) {
    return BUILTIN(b, clip_builtin(b->arena, n), type_of(n->out[0]), n->in[0]);
}

/* Scaled so that its clip is RELU6, which fuses into the addition. */
static Value *hard_sigmoid(Builder *b, Node *n) {
    float slope = (float)(6 * attr_float(n, "alpha"));
    Value *x = slope == 1 ? n->in[0] : Mul(b, n->in[0], slope);
    return Mul(b, Clip(b, Add(b, x, 6 * attr_float(n, "beta")), 0, 6), 1.0 / 6);
}

static const char *leaky_objects(Arena *a, const Node *n) {
    (void)a;
    return attr_float(n, "alpha") >= 0 && attr_float(n, "alpha") <= 1 ? NULL
                                                                      : "the GPU takes the larger of the two sides";
}

/* Older XNNPACK reads a slope for each channel, and the GPU delegate takes no other. */
static Value *select_prelu(Builder *b, Node *n) {
    Value *x = n->in[0], *slopes = n->in[1];
    double slope;
    if (known_float(b->arena, slopes, &slope) && types_equal(x->type, n->out[0]->type))
        return OP(b, LeakyRelu, x, ATTR("alpha", slope));
    bool fits = dim_equal(count_of(slopes), dim_at(x, -1)) && dim_equal(dim_at(slopes, -1), dim_at(x, -1));
    return fits || !is_constant(slopes) ? TFL(b, PRELU, type_of(n->out[0]), x, slopes) : n->op->decompose(b, n);
}

static const char *elu_objects(Arena *a, const Node *n) {
    (void)a;
    return attr_float(n, "alpha") == 1 ? NULL : "ELU has no alpha";
}

static Value *select_gelu(Builder *b, Node *n) {
    return TFL(b, GELU, type_of(n->out[0]), n->in[0], ATTR("approximate", attr_is(n, "approximate", "tanh")));
}

/* XNNPACK gives a finite logarithm for infinity and for NaN. */
static Value *select_log(Builder *b, Node *n) {
    Value *x = n->in[0], *y = TFL(b, LOG, type_of(n->out[0]), x);
    return interval_of(&b->model->scratch, x).max < INFINITY ? y : Where(b, Less(b, x, INFINITY), y, x);
}

/* For a builtin whose options have the names of the node's attributes. */
static Value *select_with_attributes(Builder *b, Node *n) {
    return BUILTIN(b, row_for(n)->builtin, type_of(n->out[0]), inputs_of(n), n->attrs);
}

static bool may_saturate(Arena *a, const Node *n) {
    DType to = dtype_of(n->out[0]);
    if (!is_float(dtype_of(n->in[0])) || !is_integer(to) || dtype_bits(to) > 16) return false;
    Interval range = interval_of(a, n->in[0]);
    return range.min <= dtype_min(to) - 1 || range.max >= dtype_max(to) + 1;
}

static Value *wrap_around(Builder *b, Node *n) {
    return may_saturate(b->arena, n) ? cast_to(b, cast_to(b, n->in[0], I32), dtype_of(n->out[0])) : NULL;
}

/* A widened constant is only a view, which `store_weights_pass` may narrow again. */
static const char *cast_objects(Arena *a, const Node *n) {
    if (may_saturate(a, n)) return "CAST saturates, where the source wraps around";
    if (is_constant(n->in[0]) && is_float(dtype_of(n->in[0]))) return "its input is a constant";
    return dtype_of(n->in[0]) == U64 || dtype_of(n->out[0]) == U64 ? "CAST has no u64" : NULL;
}

static Value *select_cast(Builder *b, Node *n) {
    return dtype_of(n->in[0]) == dtype_of(n->out[0]) ? n->in[0] : TFL(b, CAST, type_of(n->out[0]), n->in[0]);
}

static const char *reduction_objects(Arena *a, const Node *n) {
    Ints axes;
    return reduction_axes(a, n, &axes) ? NULL : "its axes are not known before the model runs" FIX_OPERAND;
}

static Value *select_reduction(Builder *b, Node *n) {
    Ints axes;
    reduction_axes(b->arena, n, &axes);
    if (!axes.count) return n->in[0];
    return BUILTIN(b, row_for(n)->builtin, type_of(n->out[0]), n->in[0], vector32(b, axes),
                   ATTR("keep_dims", attr_int(n, "keepdims") != 0));
}

static const char *unless_last_axis(Arena *a, const Node *n) {
    (void)a;
    return node_axis(n) == rank_of(n->in[0]) - 1 ? NULL : "its kernel works along the last axis only";
}

static Value *along_last_axis(Builder *b, Node *n) {
    if (!unless_last_axis(b->arena, n) || rank_of(n->in[0]) == UNKNOWN_RANK) return NULL;
    Value *x = move_axis(b, n->in[0], node_axis(n), -1);
    Values rest = {n->in + 1, n->in_count - 1};
    Values out = build_operands(b, n->op, n->out_count, OPERANDS(x, rest, n->attrs, ATTR("axis", -1)));
    for (int i = 0; i < n->out_count; i++) also_replace(b, n->out[i], move_axis(b, out.at[i], -1, node_axis(n)));
    return NULL;
}

static Value *select_softmax(Builder *b, Node *n) {
    return TFL(b, SOFTMAX, type_of(n->out[0]), n->in[0], ATTR("beta", 1.0));
}

static Value *select_cumsum(Builder *b, Node *n) {
    Value *axis = OP(b, Mod, reshape_ints(b, cast_to(b, n->in[1], I32), (Ints){0}), rank_of(n->in[0]));
    return TFL(b, CUMSUM, type_of(n->out[0]), n->in[0], axis, n->attrs);
}

static Value *select_argument(Builder *b, Node *n) {
    int axis = node_axis(n);
    bool last = attr_int(n, "select_last_index");
    Value *x = last ? slice_axis(b, n->in[0], axis, NULL, NULL, -1) : n->in[0];
    Dims dims = dims_of(n->in[0]);
    memmove(&dims.at[axis], &dims.at[axis + 1], (size_t)(--dims.rank - axis) * sizeof(Dim));
    DType dtype = is_for_gpu(job_of(b)) ? I64 : index_dtype(job_of(b));
    Value *index = BUILTIN(b, row_for(n)->builtin, tensor_type(dtype, dims.rank, dims.at), x, scalar32(b, axis),
                           ATTR("output_type", type_code(dtype)));
    index = cast_to(b, index, I64);
    if (last) index = Sub(b, Sub(b, size_value(b, x, axis), 1), index);
    return attr_int(n, "keepdims") ? Unsqueeze(b, index, INTS(axis)) : index;
}

static Value *reversed_order(Builder *b, Value *x) { return is_float(dtype_of(x)) ? Neg(b, x) : Sub(b, -1, x); }

static Value *select_top(Builder *b, Node *n) {
    bool largest = attr_int(n, "largest");
    Value *x = largest ? n->in[0] : reversed_order(b, n->in[0]);
    Value *count = reshape_ints(b, cast_to(b, n->in[1], I32), (Ints){0});
    Values out = build_values(b, &builtins[TFL_TOPK_V2], VALUES(x, count), (Attrs){0}, 2);
    also_replace(b, n->out[1], cast_to(b, typed(b, out.at[1], with_dtype(n->out[1], I32)), I64));
    Value *values = typed(b, out.at[0], type_of(n->out[0]));
    return largest ? values : reversed_order(b, values);
}

static const char *rsqrt_objects(Arena *a, const Node *n) {
    return pair_before(n->in[0]) || is_positive(a, n->in[0]) ? NULL : "XNNPACK's float kernel gives NaN for 0";
}

#define UNARY(ours, theirs) {.op = &op_##ours, .builtin = TFL_##theirs, .dtypes = FLOATS_ONLY}
#define REDUCTION(ours, theirs, taken)                                                                                 \
    {.op = &op_##ours,                                                                                                 \
     .builtin = TFL_##theirs,                                                                                          \
     .dtypes = taken,                                                                                                  \
     .most_axes = 8,                                                                                                   \
     .select = select_reduction,                                                                                       \
     .objects = reduction_objects}

const Row math_rows[] = {
    {.op = &op_Add, .builtin = TFL_ADD, .dtypes = NUMBERS, .most_axes = 6},
    {.op = &op_Sub, .builtin = TFL_SUB, .dtypes = NUMBERS, .most_axes = 5},
    {.op = &op_Mul, .builtin = TFL_MUL, .dtypes = NUMBERS, .most_axes = 6},
    {.op = &op_Div, .builtin = TFL_DIV, .dtypes = NARROW_NUMBERS, .most_axes = 5},
    {.op = &op_FloorDiv,
     .builtin = TFL_FLOOR_DIV,
     .dtypes = DTYPE_BIT(I32),
     .most_axes = 4}, /* On floats it fails at a division by 0. */
    {.op = &op_Mod, .builtin = TFL_FLOOR_MOD, .dtypes = NUMBERS, .most_axes = 4, .objects = mod_objects},
    {.op = &op_Pow, .builtin = TFL_POW, .dtypes = ANY_DTYPE, .most_axes = 4, .objects = pow_objects},
    {.op = &op_Max, .builtin = TFL_MAXIMUM, .dtypes = NUMBERS, .most_axes = 5, .objects = extreme_objects},
    {.op = &op_Min, .builtin = TFL_MINIMUM, .dtypes = NUMBERS, .most_axes = 5, .objects = extreme_objects},
    {.op = &op_Abs, .builtin = TFL_ABS, .dtypes = NARROW_NUMBERS},
    {.op = &op_Neg, .builtin = TFL_NEG, .dtypes = NUMBERS},
    {.op = &op_Sign, .builtin = TFL_SIGN, .dtypes = NARROW_NUMBERS},
    {.op = &op_Equal, .builtin = TFL_EQUAL, .dtypes = NUMBERS | DTYPE_BIT(BOOL), .most_axes = 4},
    {.op = &op_Greater, .builtin = TFL_GREATER, .dtypes = NUMBERS, .most_axes = 4},
    {.op = &op_GreaterOrEqual, .builtin = TFL_GREATER_EQUAL, .dtypes = NUMBERS, .most_axes = 4},
    {.op = &op_Less, .builtin = TFL_LESS, .dtypes = NUMBERS, .most_axes = 4},
    {.op = &op_LessOrEqual, .builtin = TFL_LESS_EQUAL, .dtypes = NUMBERS, .most_axes = 4},
    {.op = &op_And, .builtin = TFL_LOGICAL_AND, .dtypes = ANY_DTYPE, .most_axes = 4},
    {.op = &op_Or, .builtin = TFL_LOGICAL_OR, .dtypes = ANY_DTYPE, .most_axes = 4},
    {.op = &op_Xor, .builtin = TFL_NOT_EQUAL, .dtypes = ANY_DTYPE, .most_axes = 4},
    {.op = &op_Not, .builtin = TFL_LOGICAL_NOT, .dtypes = ANY_DTYPE},
    {.op = &op_BitwiseXor, .builtin = TFL_BITWISE_XOR, .dtypes = DTYPE_BIT(I32), .most_axes = 4},
    {.op = &op_Where, .builtin = TFL_SELECT_V2, .dtypes = MOVABLE, .most_axes = 5},
    {.op = &op_Cast,
     .builtin = TFL_CAST,
     .dtypes = ANY_DTYPE,
     .most_axes = 0,
     .select = select_cast,
     .objects = cast_objects},
    {.op = &op_BitCast, .builtin = TFL_BITCAST, .dtypes = ANY_DTYPE},
    UNARY(Floor, FLOOR),
    UNARY(Ceil, CEIL),
    UNARY(Round, ROUND),
    UNARY(Exp, EXP),
    {.op = &op_Log, .builtin = TFL_LOG, .dtypes = FLOATS_ONLY, .most_axes = 0, .select = select_log},
    UNARY(Sqrt, SQRT),
    {.op = &op_Rsqrt, .builtin = TFL_RSQRT, .dtypes = FLOATS_ONLY, .objects = rsqrt_objects},
    UNARY(Sin, SIN),
    UNARY(Cos, COS),
    UNARY(Tanh, TANH),
    UNARY(Sigmoid, LOGISTIC),
    UNARY(Relu, RELU),
    UNARY(HardSwish, HARD_SWISH),
    {.op = &op_Clip,
     .builtin = TFL_RELU6,
     .dtypes = FLOATS_ONLY,
     .most_axes = 0,
     .select = select_clip,
     .objects = clip_objects},
    {.op = &op_Elu, .builtin = TFL_ELU, .dtypes = FLOATS_ONLY, .objects = elu_objects},
    {.op = &op_Gelu, .builtin = TFL_GELU, .dtypes = FLOATS_ONLY, .most_axes = 0, .select = select_gelu},
    {.op = &op_LeakyRelu,
     .builtin = TFL_LEAKY_RELU,
     .dtypes = FLOATS_ONLY,
     .most_axes = 0,
     .select = select_with_attributes,
     .objects = leaky_objects},
    {.op = &op_PRelu, .builtin = TFL_PRELU, .dtypes = FLOATS_ONLY, .most_axes = 4, .select = select_prelu},
    {.op = &op_Softmax,
     .builtin = TFL_SOFTMAX,
     .dtypes = FLOATS_ONLY,
     .most_axes = 0,
     .select = select_softmax,
     .objects = unless_last_axis},
    {.op = &op_LogSoftmax, .builtin = TFL_LOG_SOFTMAX, .dtypes = FLOATS_ONLY, .objects = unless_last_axis},
    {.op = &op_TopK,
     .builtin = TFL_TOPK_V2,
     .dtypes = NUMBERS,
     .most_axes = 0,
     .select = select_top,
     .objects = unless_last_axis},
    {.op = &op_CumSum, .builtin = TFL_CUMSUM, .dtypes = NUMBERS, .most_axes = 0, .select = select_cumsum},
    {.op = &op_ArgMax, .builtin = TFL_ARG_MAX, .dtypes = NARROW_NUMBERS, .most_axes = 0, .select = select_argument},
    {.op = &op_ArgMin, .builtin = TFL_ARG_MIN, .dtypes = NARROW_NUMBERS, .most_axes = 0, .select = select_argument},
    REDUCTION(ReduceSum, SUM, NUMBERS),
    REDUCTION(ReduceMean, MEAN, FLOATS_ONLY),
    REDUCTION(ReduceMax, REDUCE_MAX, NUMBERS),
    REDUCTION(ReduceMin, REDUCE_MIN, NUMBERS),
    REDUCTION(ReduceProd, REDUCE_PROD, NUMBERS),
    {0},
};

/* ATAN2 does not broadcast. */
static Value *arctangent(Builder *b, Node *n) {
    Value *y = n->in[0], *x = n->in[1];
    if (!device_has(job_of(b), TFL_ATAN2, F32)) return NULL;
    if (!types_equal(y->type, x->type)) {
        y = Expand(b, y, shape_value(b, x));
        x = Expand(b, x, shape_value(b, y));
    }
    return TFL(b, ATAN2, type_of(n->out[0]), y, x);
}

/* XNNPACK's maximum and exponential drop a NaN, so a sum of zeros carries it past them. */
static Value *log_of_sums(Builder *b, Node *n) {
    if (dtype_of(n->in[0]) != F32) return NULL;
    Value *y = n->op->decompose(b, n), *zeros = Mul(b, Clip(b, n->in[0], -1, 1), 0);
    if (!y) return NULL;
    bool running = n->op == &op_LogCumSumExp;
    return Add(b, y, running ? OP(b, CumSum, zeros, attr_int(n, "axis")) : OP(b, ReduceSum, zeros, n->in[1], n->attrs));
}

const Rule math_rules[] = {
    {.id = "tflite-log-of-sums", .op = &op_ReduceLogSumExp, .apply = log_of_sums},
    {.id = "tflite-log-of-sums", .op = &op_LogCumSumExp, .apply = log_of_sums},
    {.id = "tflite-chain-pairs", .op = &op_Max, .apply = chain_pairs},
    {.id = "tflite-chain-pairs", .op = &op_Min, .apply = chain_pairs},
    {.id = "tflite-wrap-around", .op = &op_Cast, .apply = wrap_around},
    {.id = "tflite-power", .op = &op_Pow, .apply = simplify_power},
    {.id = "tflite-remainder", .op = &op_Mod, .apply = truncated_remainder},
    {.id = "tflite-hard-sigmoid", .op = &op_HardSigmoid, .apply = hard_sigmoid},
    {.id = "tflite-arctangent", .op = &op_Atan2, .apply = arctangent},
    {.id = "tflite-last-axis", .op = &op_Softmax, .apply = along_last_axis},
    {.id = "tflite-last-axis", .op = &op_LogSoftmax, .apply = along_last_axis},
    {.id = "tflite-last-axis", .op = &op_TopK, .apply = along_last_axis},
    {0},
};

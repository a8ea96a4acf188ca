/* Activation functions. */
#include "aten/lower/idioms.h"

/* Above this, softplus differs from its input by less than a float's rounding. */
static const double LINEAR_SOFTPLUS = 20;

static Value *relu6(Builder *b, Call *c) { return Clip(b, arg(c, "self"), 0, 6); }
static Value *hardtanh(Builder *b, Call *c) { return Clip(b, arg(c, "self"), arg(c, "min_val"), arg(c, "max_val")); }
static Value *hardsigmoid(Builder *b, Call *c) { return OP(b, HardSigmoid, arg(c, "self"), ATTR("alpha", 1.0 / 6)); }
static Value *celu(Builder *b, Call *c) { return OP(b, Celu, arg(c, "self"), ATTR("alpha", arg_float(c, "alpha"))); }

static Value *gelu(Builder *b, Call *c) {
    return OP(b, Gelu, arg(c, "self"), ATTR("approximate", arg_string(c, "approximate")));
}

static Value *leaky_relu(Builder *b, Call *c) {
    return OP(b, LeakyRelu, arg(c, "self"), ATTR("alpha", arg_float(c, "negative_slope")));
}

static Value *elu(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    double alpha = arg_float(c, "alpha"), scale = arg_float(c, "scale"), inner = arg_float(c, "input_scale");
    if (inner != 1) return Mul(b, Where(b, Greater(b, x, 0), x, Mul(b, OP(b, Expm1, Mul(b, x, inner)), alpha)), scale);
    return scale == 1 ? OP(b, Elu, x, ATTR("alpha", alpha))
                      : OP(b, Selu, x, ATTR("alpha", alpha), ATTR("gamma", scale));
}

static Value *prelu(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *slope = arg(c, "weight");
    if (rank_of(x) == 0) return OP(b, PRelu, x, reshape_ints(b, slope, (Ints){0}));
    return OP(b, PRelu, x, rank_of(slope) == 1 ? along_axis(b, slope, 1, rank_of(x)) : slope);
}

static Value *rrelu(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *noise = optional_arg(c, "noise");
    double low = arg_float(c, "lower"), high = arg_float(c, "upper");
    if (!arg_bool(c, "training"))
        return results(c, VALUES(OP(b, LeakyRelu, x, ATTR("alpha", (low + high) / 2)), noise));
    noise = Where(b, Greater(b, x, 0), 1, ATEN(b, "uniform", x, low, high));
    return results(c, VALUES(Mul(b, x, noise), noise));
}

static Value *softplus(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    double beta = arg_float(c, "beta"), threshold = arg_float(c, "threshold");
    Value *z = beta == 1 ? x : Mul(b, x, beta), *soft = OP(b, Softplus, z);
    if (beta != 1) soft = Div(b, soft, beta);
    return threshold >= LINEAR_SOFTPLUS && c->dtype != F64 ? soft : Where(b, Greater(b, z, threshold), x, soft);
}

static Value *log_sigmoid(Builder *b, Call *c) { return Neg(b, OP(b, Softplus, Neg(b, arg(c, "self")))); }

static Value *threshold(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return Where(b, LessOrEqual(b, x, arg(c, "threshold")), arg(c, "value"), x);
}

static Value *hardshrink(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return Where(b, LessOrEqual(b, Abs(b, x), arg(c, "lambd")), 0, x);
}

static Value *softshrink(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *bound = arg(c, "lambd");
    return Sub(b, x, Clip(b, x, Neg(b, bound), bound));
}

static Value *glu(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    int axis = arg_axis(c, "dim", rank_of(x));
    Value *half = FloorDiv(b, size_value(b, x, axis), 2);
    Values halves = OUTPUTS(b, 2, Split, x, SIZES(b, half, half), ATTR("axis", axis));
    return Mul(b, halves.at[0], Sigmoid(b, halves.at[1]));
}

const Lowering activation_lowerings[] = {
    {.calls = "relu", .op = &op_Relu},
    {.calls = "sigmoid", .flags = TO_FLOAT, .op = &op_Sigmoid},
    {.calls = "tanh", .flags = TO_FLOAT, .op = &op_Tanh},
    {.calls = "silu", .op = &op_Swish},
    {.calls = "mish", .op = &op_Mish},
    {.calls = "selu", .op = &op_Selu},
    {.calls = "hardswish", .op = &op_HardSwish},
    {.calls = "_prelu_kernel", .op = &op_PRelu},
    {.calls = "relu6", .lower = relu6},
    {.calls = "hardtanh", .lower = hardtanh},
    {.calls = "hardsigmoid", .lower = hardsigmoid},
    {.calls = "celu", .lower = celu},
    {.calls = "gelu", .lower = gelu},
    {.calls = "leaky_relu", .lower = leaky_relu},
    {.calls = "elu", .lower = elu},
    {.calls = "prelu", .lower = prelu},
    {.calls = "rrelu rrelu_with_noise_functional", .lower = rrelu},
    {.calls = "softplus", .lower = softplus},
    {.calls = "log_sigmoid log_sigmoid_forward", .lower = log_sigmoid},
    {.calls = "threshold", .lower = threshold},
    {.calls = "hardshrink", .lower = hardshrink},
    {.calls = "softshrink", .lower = softshrink},
    {.calls = "glu", .lower = glu},
    {0},
};

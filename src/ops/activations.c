/* Activations. Their decompositions avoid comparisons where they can, since not every target has those. */
#include "ops/kernels/quick_math.h"
#include "ops/pointwise.h"

#include <math.h>

#define ACTIVATION(attrs) "(x: T) {" attrs "} -> T; T: float"

static double alpha_of(const Node *n) { return attr_float(n, "alpha"); }
static Value *times(Builder *b, Value *x, double factor) { return factor == 1 ? x : Mul(b, x, factor); }

/* Straight pieces. */

FLOAT_KERNELS(relu, x < 0 ? 0 : x)
INTEGER_KERNELS(relu, x > 0 ? x : 0)
F32_KERNEL(leaky_relu, blend(x < 0, (x * alpha), x))
F64_KERNEL(leaky_relu, x < 0 ? x * alpha : x)
F32_KERNEL(prelu, blend(x < 0, (x * y), x))
F64_KERNEL(prelu, x < 0 ? x * y : x)
I64_KERNEL(prelu, (uint64_t)x *(uint64_t)(x < 0 ? y : 1))
U64_KERNEL(prelu, x)
F64_KERNEL(thresholded_relu, x > alpha ? x : 0)
F64_KERNEL(shrink, x<-beta ? x + alpha : x> beta ? x - alpha : 0)
FLOAT_KERNELS(hard_sigmoid, CLAMP(beta + alpha * x, 0, 1))
FLOAT_KERNELS(hard_swish, CLAMP(x + 3, 0, 6) * x / 6)

static Dim relu_of_size(const Dim *x) { return dim_max(x[0], dim_of(0)); }

static void prelu_shape(Infer *s) {
    const Value *x = s->in[0], *slope = s->in[1];
    if (!need_least_rank(s, 0, rank_of(slope))) return;
    for (int i = 1; i <= rank_of(slope); i++)
        if (dim_differs(dim_at(slope, -i), dim_of(1)))
            need_same(s, dim_at(x, -i), dim_at(slope, -i), "the sizes of the input and of the slope");
    same_shape(s);
}

static Value *decompose_relu(Builder *b, Node *n) { return Max(b, n->in[0], 0); }

static Value *decompose_prelu(Builder *b, Node *n) {
    Value *x = n->in[0], *slope = n->op == &op_PRelu ? n->in[1] : scalar_float(b, dtype_of(x), alpha_of(n));
    return Add(b, Relu(b, x), Mul(b, Min(b, x, 0), slope));
}

static Value *decompose_thresholded_relu(Builder *b, Node *n) {
    return Where(b, Greater(b, n->in[0], alpha_of(n)), n->in[0], 0);
}

static Value *decompose_shrink(Builder *b, Node *n) {
    Value *x = is_float(dtype_of(n->in[0])) ? n->in[0] : cast_to(b, n->in[0], F32);
    double bias = attr_float(n, "bias"), limit = attr_float(n, "lambd");
    Value *above = Where(b, Greater(b, x, limit), Sub(b, x, bias), 0);
    return as_result(b, n, Where(b, Less(b, x, -limit), Add(b, x, bias), above));
}

static Value *decompose_hard_sigmoid(Builder *b, Node *n) {
    return Clip(b, Add(b, Mul(b, n->in[0], alpha_of(n)), attr_float(n, "beta")), 0, 1);
}

static Value *decompose_hard_swish(Builder *b, Node *n) {
    return Mul(b, n->in[0], OP(b, HardSigmoid, n->in[0], ATTR("alpha", 1.0 / 6)));
}

DEFINE_OP(Relu, UNARY("number"), POINTWISE(0, ON_ALL(relu), .symbolic = relu_of_size), .decompose = decompose_relu);
DEFINE_OP(LeakyRelu, ACTIVATION("alpha: float = 0.01"), POINTWISE(0, ON_FLOATS(leaky_relu)),
          .decompose = decompose_prelu);
DEFINE_OP(PRelu, "(x: T, slope: T) -> T; T: number", .shape = prelu_shape, .eval = pointwise_eval,
          .decompose = decompose_prelu, WITH_KERNELS(0, ON_ALL(prelu)));
DEFINE_OP(ThresholdedRelu, ACTIVATION("alpha: float = 1"), POINTWISE(0, .f64 = thresholded_relu_f64),
          .decompose = decompose_thresholded_relu);
DEFINE_OP(Shrink, "(x: T) {bias: float = 0, lambd: float = 0.5} -> T; T: number", POINTWISE(0, .f64 = shrink_f64),
          .decompose = decompose_shrink);
DEFINE_OP(HardSigmoid, ACTIVATION("alpha: float = 0.2, beta: float = 0.5"), POINTWISE(0, ON_FLOATS(hard_sigmoid)),
          .decompose = decompose_hard_sigmoid);
DEFINE_OP(HardSwish, UNARY("float"), POINTWISE(0, ON_FLOATS(hard_swish)), .decompose = decompose_hard_swish);

/* Exponential tails. */

static double softplus(double x) { return (x > 0 ? x : 0) + log1p(exp(-fabs(x))); }

F64_KERNEL(elu, x < 0 ? alpha * expm1(x) : x)
F64_KERNEL(celu, x < 0 ? alpha * expm1(x / alpha) : x)
F64_KERNEL(selu, beta *(x < 0 ? alpha * expm1(x) : x))
F64_KERNEL(softplus, softplus(x))
F64_KERNEL(softsign, x / (1 + fabs(x)))
F64_KERNEL(mish, (x * tanh(softplus(x))))

static Value *decompose_elu(Builder *b, Node *n) {
    return Add(b, Relu(b, n->in[0]), times(b, OP(b, Expm1, Min(b, n->in[0], 0)), alpha_of(n)));
}

static Value *decompose_celu(Builder *b, Node *n) {
    Value *x = n->in[0];
    double alpha = alpha_of(n);
    if (alpha > 0) return times(b, OP(b, Elu, times(b, x, 1 / alpha)), alpha);
    return Add(b, Relu(b, x), Mul(b, OP(b, Expm1, Div(b, Min(b, x, 0), alpha)), alpha));
}

static Value *decompose_selu(Builder *b, Node *n) {
    return times(b, OP(b, Elu, n->in[0], ATTR("alpha", alpha_of(n))), attr_float(n, "gamma"));
}

static Value *softplus_formula(Builder *b, Value *x) {
    return Add(b, Relu(b, x), OP(b, Log1p, Exp(b, Neg(b, Abs(b, x)))));
}

static Value *decompose_softsign(Builder *b, Node *n) { return Div(b, n->in[0], Add(b, Abs(b, n->in[0]), 1)); }
static Value *decompose_mish(Builder *b, Node *n) { return Mul(b, n->in[0], Tanh(b, OP(b, Softplus, n->in[0]))); }

DEFINE_OP(Elu, ACTIVATION("alpha: float = 1"), POINTWISE(0, .f64 = elu_f64), .decompose = decompose_elu);
DEFINE_OP(Celu, ACTIVATION("alpha: float = 1"), POINTWISE(0, .f64 = celu_f64), .decompose = decompose_celu);
DEFINE_OP(Selu, ACTIVATION("alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805"),
          POINTWISE(0, .f64 = selu_f64), .decompose = decompose_selu);
DEFINE_OP(Softplus, UNARY("float"), POINTWISE(0, .f64 = softplus_f64, .formula = softplus_formula),
          .decompose = decompose_formula);
DEFINE_OP(Softsign, UNARY("float"), POINTWISE(0, .f64 = softsign_f64), .decompose = decompose_softsign);
DEFINE_OP(Mish, UNARY("float"), POINTWISE(0, .f64 = mish_f64), .decompose = decompose_mish);

/* Gates. */

#define GELU_LINEAR (M_2_SQRTPI * M_SQRT1_2)
#define GELU_CUBIC (GELU_LINEAR * 0.044715)

F32_KERNEL(sigmoid, quick_sigmoid(x))
F64_KERNEL(sigmoid, 1 / (1 + exp(-x)))
F32_KERNEL(swish, (x * quick_sigmoid(alpha * x)))
F64_KERNEL(swish, x / (1 + exp(-alpha * x)))
F32_KERNEL(gelu, (x * quick_normal_cdf(x)))
F64_KERNEL(gelu, (x * erfc(-x * M_SQRT1_2) / 2))
F32_KERNEL(tanh_gelu, (x * quick_sigmoid(2 * x * ((float)GELU_LINEAR + (float)GELU_CUBIC * x * x))))
F64_KERNEL(tanh_gelu, x / (1 + exp(-2 * x * (GELU_LINEAR + GELU_CUBIC * x * x))))

static void gelu_shape(Infer *s) {
    if (need_choice(s, "approximate", "none|tanh")) same_shape(s);
}

static void gelu_eval(Eval *e) {
    static const Pointwise EXACT = {ON_FLOATS(gelu)}, BY_TANH = {ON_FLOATS(tanh_gelu)};
    e->out[0] = pointwise_apply(e, attr_is(e->node, "approximate", "tanh") ? &BY_TANH : &EXACT, e->in, 1, e->keep);
}

static void gated_shape(Infer *s) {
    const Value *gate = s->in[0], *linear = s->in[1];
    if (s->node->op == &op_GeGLU) need_choice(s, "approximate", "none|tanh");
    if (REQUIRE(s, types_compatible(gate->type, linear->type), "the inputs differ in shape")) same_shape(s);
}

static Value *sigmoid_formula(Builder *b, Value *x) { return Div(b, 1, Add(b, Exp(b, Neg(b, x)), 1)); }

static Value *decompose_swish(Builder *b, Node *n) {
    return Mul(b, n->in[0], Sigmoid(b, times(b, n->in[0], alpha_of(n))));
}

/* In the very form that runtimes look for and fuse again. */
static Value *decompose_gelu(Builder *b, Node *n) {
    Value *x = at_least_f32(b, n->in[0]), *curve;
    if (attr_is(n, "approximate", "tanh"))
        curve = Tanh(b, Mul(b, x, Add(b, Mul(b, Mul(b, x, x), GELU_CUBIC), GELU_LINEAR)));
    else
        curve = Erf(b, Div(b, x, M_SQRT2));
    return as_result(b, n, Mul(b, Mul(b, x, Add(b, curve, 1)), 0.5));
}

static Value *decompose_gated(Builder *b, Node *n) {
    Value *gate = APPLY(b, n->op == &op_GeGLU ? &op_Gelu : &op_Swish, at_least_f32(b, n->in[0]), n->attrs);
    return as_result(b, n, Mul(b, gate, at_least_f32(b, n->in[1])));
}

DEFINE_OP(Sigmoid, UNARY("float"), POINTWISE(0, ON_FLOATS(sigmoid), .formula = sigmoid_formula),
          .decompose = decompose_formula);
DEFINE_OP(Swish, ACTIVATION("alpha: float = 1"), POINTWISE(0, ON_FLOATS(swish)), .decompose = decompose_swish);
DEFINE_OP(Gelu, ACTIVATION("approximate: string = \"none\""), .shape = gelu_shape, .eval = gelu_eval,
          .decompose = decompose_gelu, .flags = OP_POINTWISE);
DEFINE_OP(GeGLU, "(a: T, b: T) {approximate: string = \"none\"} -> T; T: float", .shape = gated_shape,
          .decompose = decompose_gated, .flags = OP_POINTWISE);
DEFINE_OP(SwiGLU, "(a: T, b: T) {alpha: float = 1} -> T; T: float", .shape = gated_shape, .decompose = decompose_gated,
          .flags = OP_POINTWISE);

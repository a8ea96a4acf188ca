/* Layers for pointwise ops. A bool is 0 or 1. */
#include "ops/query/axes.h"
#include "passes/exact/halves.h"
#include "passes/quant/quant.h"
#include "write/ncnn/rules.h"

#include <math.h>

static Blob *unary(Plan *p, int code, Blob *x) {
    Blob *y = apply(p, "UnaryOp", x, x->shape);
    set_parameters(y->layer, "0=%d", code);
    return y;
}

Blob *binary(Plan *p, int code, Blob *x, Blob *y, Shape shape) {
    Blob *z = apply(p, "BinaryOp", x, shape);
    add_input(p, z->layer, y);
    set_parameters(z->layer, "0=%d", code);
    return z;
}

Blob *with_scalar(Plan *p, int code, Blob *x, double y) {
    Blob *z = apply(p, "BinaryOp", x, x->shape);
    set_parameters(z->layer, "0=%d 1=1 2=%s", code, real(p, y));
    z->layer->exact |= fabs(y) > dtype_max(F16) || (y && fabs(y) < LEAST_HALF);
    return z;
}

static int with_operands_swapped(int code) {
    static const int REVERSED[] = {
        [BINARY_SUB] = BINARY_REVERSED_SUB,
        [BINARY_DIV] = BINARY_REVERSED_DIV,
        [BINARY_POW] = BINARY_REVERSED_POW,
        [BINARY_ATAN2] = BINARY_REVERSED_ATAN2,
    };
    return REVERSED[code] ? REVERSED[code] : code;
}

/* A number that leaves the other operand's shape alone. */
static bool is_scalar(Plan *p, const Value *v, const Value *result, const Value *other, double *number) {
    if (!is_constant(v) || !dim_equal(count_of(other), count_of(result))) return false;
    Tensor distinct = tensor_unbroadcast(v->tensor);
    return tensor_count(&distinct) == 1 && is_spellable(*number = *tensor_floats(p->arena, &distinct));
}

static Dim aligned_dim(const Value *v, int rank, int axis) {
    return axis < rank - rank_of(v) ? dim_of(1) : dim_at(v, axis - rank);
}

static Blob *broadcasting(Plan *p, int code, const Node *n) {
    const Value *x = n->in[0], *y = n->in[1];
    Dims dims = dims_of(n->out[0]), x_dims = dims_of(x), y_dims = dims_of(y);
    int kinds[MAX_RANK];
    bool alike = true;
    for (int i = 0; i < dims.rank; i++) {
        kinds[i] = broadcast_kind(aligned_dim(x, dims.rank, i), aligned_dim(y, dims.rank, i), i);
        alike &= kinds[i] <= 0;
    }
    const Value *leader = is_constant(x) || !dim_equal(count_of(x), count_of(n->out[0])) ? y : x;
    Blob *lead = is_constant(leader) ? NULL : whole(p, leader);
    if (alike && lead) return binary(p, code, blob_as(p, x, lead->shape), blob_as(p, y, lead->shape), lead->shape);
    Grouping f = group_by_kinds(lead, &dims, kinds, BLOB_AXES);
    if (f.rank <= BLOB_AXES)
        return binary(p, code, blob_as(p, x, shape_in(&f, &x_dims)), blob_as(p, y, shape_in(&f, &y_dims)),
                      shape_in(&f, &dims));
    Blob *full = broadcast(p, x, &dims);
    return binary(p, code, full, view(p, broadcast(p, y, &dims), full->shape), full->shape);
}

static Blob *combine(Plan *p, int code, const Node *n) {
    const Value *x = n->in[0], *y = n->in[1];
    double number;
    if (is_scalar(p, y, n->out[0], x, &number)) return with_scalar(p, code, whole(p, x), number);
    if (is_scalar(p, x, n->out[0], y, &number)) return with_scalar(p, with_operands_swapped(code), whole(p, y), number);
    return code == BINARY_MUL && x == y ? unary(p, UNARY_SQUARE, whole(p, x)) : broadcasting(p, code, n);
}

/* A narrow integer wraps around. */
static Blob *wrapped(Plan *p, Blob *x, DType dtype, Interval range) {
    if (!is_integer(dtype) || dtype_bits(dtype) > 16 || (range.min > dtype_min(dtype) || range.max < dtype_max(dtype)))
        return x;
    double period = ldexp(1, dtype_bits(dtype));
    Blob *turns = with_scalar(p, BINARY_MUL, with_scalar(p, BINARY_SUB, x, dtype_min(dtype)), 1 / period);
    return binary(p, BINARY_SUB, x, with_scalar(p, BINARY_MUL, unary(p, UNARY_FLOOR, turns), period), x->shape);
}

Blob *as_result_of(Plan *p, const Node *n, Blob *x) {
    DType dtype = dtype_of(n->out[0]);
    bool may_leave = AMONG(n->op, &op_Add, &op_Sub, &op_Mul, &op_Neg, &op_Abs, &op_Cast, &op_MatMul, &op_Gemm, &op_Conv,
                           &op_ReduceSum, &op_ReduceProd, &op_CumSum);
    if (n->op == &op_Cast && dtype_holds(dtype, dtype_of(n->in[0]))) return x;
    return may_leave && is_integer(dtype) ? wrapped(p, x, dtype, interval_of(p->arena, n->out[0])) : x;
}

static Blob *emit_binary(Plan *p, const Node *n) {
    Blob *linear = n->op == &op_Add ? linear_with_bias(p, n) : NULL;
    int code = n->op == &op_Add && dtype_of(n->out[0]) == BOOL ? BINARY_MAX : p->row->code;
    return linear ? linear : combine(p, code, n);
}

/* An integer, and what a flag has masked, may be held as -0, which would turn a half circle the other way. */
static Blob *emit_angle(Plan *p, const Node *n) {
    const Node *maker = before_moves(n->in[0])->producer;
    if (maker && (maker->op == &op_Cast || (maker->op == &op_Mul && producer(maker->in[1], &op_Cast))))
        define(p, n->in[0], with_scalar(p, BINARY_ADD, whole(p, n->in[0]), 0));
    return combine(p, BINARY_ATAN2, n);
}

static Blob *emit_unary(Plan *p, const Node *n) {
    Blob *y = unary(p, p->row->code, whole(p, n->in[0]));
    need_release(y->layer, p->row->release);
    return y;
}

static Blob *emit_not(Plan *p, const Node *n) {
    return with_scalar(p, with_operands_swapped(BINARY_SUB), whole(p, n->in[0]), 1);
}

/* Older releases skip all but the first slice of a blob of four axes in Threshold and Erf. */
static Blob *without_depth(Plan *p, Blob *x) {
    const Dim *at = x->shape.at;
    return x->shape.rank < BLOB_AXES || x->shape.batched ? x : view(p, x, SHAPE(at[0], dim_mul(at[1], at[2]), at[3]));
}

/* Threshold has no Vulkan kernel. */
static Blob *is_positive_by_rounding(Plan *p, Blob *x) {
    return unary(p, UNARY_CEIL, with_scalar(p, BINARY_MIN, with_scalar(p, BINARY_MAX, x, 0), 1));
}

/* Equal infinities differ by NaN, which is above no threshold. */
static Blob *emit_greater(Plan *p, const Node *n) {
    double threshold;
    bool fixed = is_scalar(p, n->in[1], n->out[0], n->in[0], &threshold);
    Blob *x = without_depth(p, fixed ? whole(p, n->in[0]) : combine(p, BINARY_SUB, n));
    if (prefers_vulkan(p->job) && !p->exact && stays_finite(p->arena, n->in[0], true) &&
        stays_finite(p->arena, n->in[1], true))
        return is_positive_by_rounding(p, fixed ? with_scalar(p, BINARY_SUB, x, threshold) : x);
    Blob *y = apply(p, "Threshold", x, x->shape);
    set_parameters(y->layer, "0=%s", real(p, fixed ? threshold : 0));
    return y;
}

static bool casts_number(Arena *a, const Node *n) {
    (void)a;
    DType to = dtype_of(n->out[0]);
    return to == BOOL ? dtype_of(n->in[0]) == BOOL : is_integer(to) || dtype_bits(to) >= 16;
}

/* `high_half`, with fewer digits and in layers. */
static Blob *rounded_to_bf16(Plan *p, Blob *x) {
    enum { BF16_DIGITS = 8 };
    p->exact = true;
    Blob *scaled = with_scalar(p, BINARY_MUL, x, splitting_factor(BF16_DIGITS));
    return binary(p, BINARY_SUB, scaled, binary(p, BINARY_SUB, scaled, x, x->shape), x->shape);
}

static Blob *emit_cast(Plan *p, const Node *n) {
    DType from = dtype_of(n->in[0]), to = dtype_of(n->out[0]);
    Blob *x = whole(p, n->in[0]);
    if (to == BF16 && from != BOOL && stays_finite(p->arena, n->in[0], true)) return rounded_to_bf16(p, x);
    return is_integer(to) && is_float(from) ? unary(p, UNARY_TRUNC, x) : x;
}

bool is_alias(const Node *n) {
    if (n->op != &op_Cast) return n->op == &op_Identity || only_reshapes(n);
    DType from = dtype_of(n->in[0]), to = dtype_of(n->out[0]);
    return to == F32 || to == F64 || (is_integer(from) && is_integer(to) && dtype_bits(to) >= 32);
}

/* Activations. */

/* `first` and `second` are the layer's parameters 0 and 1, where `count` says that it has them. */
static Blob *activate(Plan *p, const Node *n, int count, double first, double second) {
    Blob *x = whole(p, n->in[0]);
    Layer *host = x->layer;
    if (p->row->code && host->activates && !x->shared) {
        set_parameters(host, "9=%d", p->row->code);
        if (count) set_parameters(host, "-23310=2,%s,%s", real(p, first), real(p, second));
        host->activates = false;
        x->name = NULL;
        host->exact |= p->exact;
        return x;
    }
    Blob *y = apply(p, p->row->layer, x, x->shape);
    if (count) set_parameters(y->layer, "0=%s", real(p, first));
    if (count > 1) set_parameters(y->layer, "1=%s", real(p, second));
    return y;
}

static Blob *emit_activation(Plan *p, const Node *n) {
    const Attr *alpha = attr_if_any(n, "alpha"), *second = attr_if_any(n, n->op == &op_Selu ? "gamma" : "beta");
    int count = n->op == &op_Swish ? 0 : (alpha->kind != ATTR_NONE) + (second->kind != ATTR_NONE);
    return activate(p, n, count, alpha->f, second->f);
}

static Blob *emit_erf(Plan *p, const Node *n) {
    Blob *x = without_depth(p, whole(p, n->in[0]));
    return apply(p, "Erf", x, x->shape);
}

static Blob *emit_hard_swish(Plan *p, const Node *n) { return activate(p, n, 2, 1.0 / 6, 0.5); }

static Blob *emit_gelu(Plan *p, const Node *n) {
    Blob *y = activate(p, n, 0, 0, 0);
    if (attr_is(n, "approximate", "tanh")) set_parameters(y->layer, "0=1");
    return y;
}

static bool clip_bounds(Arena *a, const Node *n, double *low, double *high) {
    *low = -INFINITY;
    *high = INFINITY;
    return (!n->in[1] || known_float(a, n->in[1], low)) && (!n->in[2] || known_float(a, n->in[2], high)) &&
           *low <= *high;
}

static bool has_fixed_bounds(Arena *a, const Node *n) {
    double low, high;
    return clip_bounds(a, n, &low, &high);
}

static Blob *emit_clip(Plan *p, const Node *n) {
    double low, high;
    clip_bounds(p->arena, n, &low, &high);
    if (is_spellable(low) && is_spellable(high)) return activate(p, n, 2, low, high);
    Blob *x = whole(p, n->in[0]);
    if (is_spellable(low)) return with_scalar(p, BINARY_MAX, x, low);
    return is_spellable(high) ? with_scalar(p, BINARY_MIN, x, high) : x;
}

/* One slope, or one for each position along the outermost axis that is not 1. */
static bool has_channel_slopes(Arena *a, const Node *n) {
    (void)a;
    int rank = rank_of(n->in[0]), axis = 0;
    while (axis < rank - 1 && size_at(n->in[0], axis) == 1) axis++;
    Dim slopes = count_of(n->in[1]);
    return is_constant(n->in[1]) && (dim_is(slopes, 1) || dim_equal(slopes, aligned_dim(n->in[1], rank, axis)));
}

static Blob *emit_prelu(Plan *p, const Node *n) {
    Dim slopes = count_of(n->in[1]);
    Blob *x = by_channel(p, n->in[0], dim_of(1), slopes), *y = apply(p, "PReLU", x, x->shape);
    set_parameters(y->layer, "0=%d", (int)slopes.value);
    add_weights(p, y->layer, n->in[1]->tensor, 1, false);
    return y;
}

static bool is_pair(Arena *a, const Node *n) {
    (void)a;
    return n->in_count == 2;
}

static bool is_real(Arena *a, const Node *n) {
    (void)a;
    return is_float(dtype_of(n->in[0]));
}

/* The vector kernels of Log and Pow give wrong numbers for 0 and below. */
static bool has_positive_input(Arena *a, const Node *n) { return is_real(a, n) && is_positive(a, n->in[0]); }

static bool fits_power(Arena *a, const Node *n) {
    double exponent;
    return has_positive_input(a, n) && !needs_exact_power(n) &&
           !(known_float(a, n->in[1], &exponent) && is_plain_exponent(exponent));
}

static bool has_usual_alpha(Arena *a, const Node *n) {
    return is_real(a, n) && (n->op == &op_Swish ? attr_float(n, "alpha") == 1 : attr_float(n, "alpha") > 0);
}

#define ON_FLOATS_ONLY "ncnn's layer takes only floats; cast to float32 before it"
#define TWO_INPUTS "ncnn's layer takes two inputs; combine them in pairs"
#define USUAL_ALPHA "ncnn's layer takes only floats, and not this alpha; write out the formula in the model"

const Row pointwise_layers[] = {
    {.op = &op_Add, .emit = emit_binary, .code = BINARY_ADD},
    {.op = &op_Sub, .emit = emit_binary, .code = BINARY_SUB},
    {.op = &op_Mul, .emit = emit_binary, .code = BINARY_MUL},
    {.op = &op_Div, .emit = emit_binary, .fits = is_real, .otherwise = ON_FLOATS_ONLY, .code = BINARY_DIV},
    {.op = &op_Max, .emit = emit_binary, .fits = is_pair, .otherwise = TWO_INPUTS, .code = BINARY_MAX},
    {.op = &op_Min, .emit = emit_binary, .fits = is_pair, .otherwise = TWO_INPUTS, .code = BINARY_MIN},
    {.op = &op_Pow,
     .emit = emit_binary,
     .fits = fits_power,
     .otherwise = "ncnn's layer needs a positive base; clamp the base in the model",
     .code = BINARY_POW},
    {.op = &op_Atan2, .emit = emit_angle},
    {.op = &op_And, .emit = emit_binary, .code = BINARY_MUL},
    {.op = &op_Or, .emit = emit_binary, .code = BINARY_MAX},
    {.op = &op_Not, .emit = emit_not},
    {.op = &op_Greater, .emit = emit_greater},
    {.op = &op_Cast,
     .emit = emit_cast,
     .fits = casts_number,
     .otherwise = "ncnn's layer has no floats narrower than 16 bits; keep this value in float32"},
    {.op = &op_Abs, .emit = emit_unary, .code = UNARY_ABS},
    {.op = &op_Neg, .emit = emit_unary, .code = UNARY_NEG},
    {.op = &op_Floor, .emit = emit_unary, .code = UNARY_FLOOR},
    {.op = &op_Ceil, .emit = emit_unary, .code = UNARY_CEIL},
    {.op = &op_Sqrt, .emit = emit_unary, .code = UNARY_SQRT},
    {.op = &op_Rsqrt, .emit = emit_unary, .code = UNARY_RSQRT},
    {.op = &op_Exp, .emit = emit_unary, .code = UNARY_EXP},
    {.op = &op_Log,
     .emit = emit_unary,
     .fits = has_positive_input,
     .otherwise = "ncnn's layer needs a positive input; clamp it in the model",
     .code = UNARY_LOG},
    {.op = &op_Sin, .emit = emit_unary, .code = UNARY_SIN},
    {.op = &op_Cos, .emit = emit_unary, .code = UNARY_COS},
    {.op = &op_Tan, .emit = emit_unary, .code = UNARY_TAN},
    {.op = &op_Asin, .emit = emit_unary, .code = UNARY_ASIN},
    {.op = &op_Acos, .emit = emit_unary, .code = UNARY_ACOS},
    {.op = &op_Atan, .emit = emit_unary, .code = UNARY_ATAN},
    {.op = &op_Reciprocal, .emit = emit_unary, .code = UNARY_RECIPROCAL},
    {.op = &op_Round, .emit = emit_unary, .code = UNARY_ROUND},
    {.op = &op_Trunc, .emit = emit_unary, .code = UNARY_TRUNC},
    {.op = &op_Expm1, .emit = emit_unary, .code = UNARY_EXPM1, .release = WITH_HYPERBOLICS},
    {.op = &op_Sinh, .emit = emit_unary, .code = UNARY_SINH, .release = WITH_HYPERBOLICS},
    {.op = &op_Asinh, .emit = emit_unary, .code = UNARY_ASINH, .release = WITH_HYPERBOLICS},
    {.op = &op_Cosh, .emit = emit_unary, .code = UNARY_COSH, .release = WITH_HYPERBOLICS},
    {.op = &op_Relu, .emit = emit_activation, .layer = "ReLU", .code = FUSED_RELU},
    {.op = &op_LeakyRelu, .emit = emit_activation, .layer = "ReLU", .code = FUSED_LEAKY_RELU},
    {.op = &op_Sigmoid, .emit = emit_activation, .layer = "Sigmoid", .code = FUSED_SIGMOID},
    {.op = &op_Mish, .emit = emit_activation, .layer = "Mish"},
    {.op = &op_HardSwish, .emit = emit_hard_swish, .layer = "HardSwish", .code = FUSED_HARD_SWISH},
    {.op = &op_Clip,
     .emit = emit_clip,
     .fits = has_fixed_bounds,
     .otherwise = "ncnn's layer needs constant bounds" FIX_OPERAND,
     .layer = "Clip",
     .code = FUSED_CLIP},
    {.op = &op_HardSigmoid,
     .emit = emit_activation,
     .fits = has_usual_alpha,
     .otherwise = USUAL_ALPHA,
     .layer = "HardSigmoid"},
    {.op = &op_Swish, .emit = emit_activation, .fits = has_usual_alpha, .otherwise = USUAL_ALPHA, .layer = "Swish"},
    {.op = &op_Elu, .emit = emit_activation, .layer = "ELU"},
    {.op = &op_Selu, .emit = emit_activation, .layer = "SELU"},
    {.op = &op_Tanh, .emit = emit_activation, .layer = "TanH"},
    {.op = &op_Erf, .emit = emit_erf, .fits = is_real, .otherwise = ON_FLOATS_ONLY},
    {.op = &op_Gelu, .emit = emit_gelu, .layer = "GELU"},
    {.op = &op_PRelu,
     .emit = emit_prelu,
     .fits = has_channel_slopes,
     .otherwise = "ncnn's layer needs one constant slope, or one for each channel" FIX_OPERAND},
    {0},
};

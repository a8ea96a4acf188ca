/* Conv and MatMul on quantized tensors. */
#include "ops/nn_shared.h"
#include "ops/products.h"

/* In a QLinear op each tensor is followed by its scale and its zero point. */
enum { LEFT = 0, RIGHT = 3, RESULT = 5, BIAS = 8 };

static bool is_single(const Value *v) { return dim_is(count_of(v), 1); }
static Value *as_scalar(Builder *b, Value *v) { return reshape_ints(b, v, (Ints){0}); }

/* A scale or a zero point, shaped to broadcast: a vector runs along `axis` of `x`. */
static Value *fitted(Builder *b, Value *v, const Value *x, int axis) {
    if (is_single(v)) return as_scalar(b, v);
    return rank_of(v) == 1 ? along_axis(b, v, axis < 0 ? axis + rank_of(x) : axis, rank_of(x)) : v;
}

static Value *centred(Builder *b, Value *x, Value *zero, int axis, DType dtype) {
    return zero ? Sub(b, cast_to(b, x, dtype), cast_to(b, fitted(b, zero, x, axis), dtype)) : cast_to(b, x, dtype);
}

/* DequantizeLinear and QuantizeLinear around a float product are the form from which targets make their own kernels. */
static Value *dequantized(Builder *b, const Node *n, int input, int axis) {
    Value *x = n->in[input], *scale = cast_to(b, n->in[input + 1], F32), *zero = n->in[input + 2];
    if (is_single(scale) && is_single(zero)) return OP(b, DequantizeLinear, x, as_scalar(b, scale), as_scalar(b, zero));
    if (rank_of(scale) > 1 || rank_of(zero) > 1)
        return Mul(b, centred(b, x, zero, axis, F32), fitted(b, scale, x, axis));
    Value *size = SIZES(b, size_value(b, x, axis));
    return OP(b, DequantizeLinear, x, Expand(b, scale, size), Expand(b, zero, size), ATTR("axis", axis));
}

static Value *quantized(Builder *b, const Node *n, Value *y) {
    return OP(b, QuantizeLinear, y, as_scalar(b, cast_to(b, n->in[RESULT + 1], F32)), as_scalar(b, n->in[RESULT + 2]));
}

/* One number, or one for each of `count`. */
static void expect_parameters(Infer *s, int first, int end, Dim count) {
    for (int i = first; i < end; i++) expect_broadcasts_to(s, i, 1, &count);
}

static void conv_integer_shape(Infer *s) {
    set_conv_shape(s, 1, 0);
    expect_parameters(s, 2, 3, dim_of(1));
    expect_parameters(s, 3, 4, dim_at(s->in[1], 0));
}

static Value *conv_integer(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    return OP(b, Conv, centred(b, n->in[0], n->in[2], 1, I32), centred(b, n->in[1], n->in[3], 0, I32), n->attrs);
}

static void qlinear_conv_shape(Infer *s) {
    set_conv_shape(s, RIGHT, BIAS);
    expect_parameters(s, LEFT + 1, LEFT + 3, dim_of(1));
    expect_parameters(s, RIGHT + 1, RIGHT + 3, dim_at(s->in[RIGHT], 0));
    expect_parameters(s, RESULT + 1, RESULT + 3, dim_of(1));
}

static Value *qlinear_conv(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *bias = n->in[BIAS], *scale = Mul(b, n->in[LEFT + 1], n->in[RIGHT + 1]);
    if (bias) bias = OP(b, DequantizeLinear, bias, is_single(scale) ? as_scalar(b, scale) : scale, ATTR("axis", 0));
    return quantized(b, n, OP(b, Conv, dequantized(b, n, LEFT, 1), dequantized(b, n, RIGHT, 0), bias, n->attrs));
}

/* One number, one for each row or column, or a tensor that broadcasts to the matrices. */
static void expect_matrix_parameter(Infer *s, int input, const Value *matrices, int axis) {
    if (s->in[input] && rank_of(s->in[input]) > 1)
        expect_broadcasts_to(s, input, rank_of(matrices), matrices->type->dims);
    else
        expect_parameters(s, input, input + 1, rank_of(matrices) > 1 ? dim_at(matrices, axis) : dim_of(1));
}

static void matmul_integer_shape(Infer *s) {
    set_matmul_shape(s, 1);
    expect_matrix_parameter(s, 2, s->in[0], -2);
    expect_matrix_parameter(s, 3, s->in[1], -1);
}

static Value *matmul_integer(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    return MatMul(b, centred(b, n->in[0], n->in[2], -2, I32), centred(b, n->in[1], n->in[3], -1, I32));
}

static void qlinear_matmul_shape(Infer *s) {
    set_matmul_shape(s, RIGHT);
    for (int i = 1; i <= 2; i++) {
        expect_matrix_parameter(s, LEFT + i, s->in[LEFT], -2);
        expect_matrix_parameter(s, RIGHT + i, s->in[RIGHT], -1);
    }
    expect_parameters(s, RESULT + 1, RESULT + 3, dim_of(1));
}

static Value *qlinear_matmul(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    return quantized(b, n, MatMul(b, dequantized(b, n, LEFT, -2), dequantized(b, n, RIGHT, -1)));
}

DEFINE_OP(ConvInteger,
          "(x: X, w: W, x_zero_point?: X, w_zero_point?: W) {" CONV_ATTRIBUTES "} -> i32; X: i8|u8, W: i8|u8",
          .shape = conv_integer_shape, .decompose = conv_integer, .flops = conv_flops);
DEFINE_OP(QLinearConv,
          "(x: X, x_scale: f32, x_zero_point: X, w: W, w_scale: f32, w_zero_point: W, y_scale: f32, y_zero_point: Y, "
          "b?: i32) {" CONV_ATTRIBUTES "} -> Y; X: integer, W: integer, Y: integer",
          .shape = qlinear_conv_shape, .decompose = qlinear_conv, .flops = conv_flops);
DEFINE_OP(MatMulInteger, "(a: A, b: B, a_zero_point?: A, b_zero_point?: B) -> i32; A: i8|u8, B: i8|u8",
          .shape = matmul_integer_shape, .decompose = matmul_integer, .flops = matmul_flops);
DEFINE_OP(QLinearMatMul,
          "(a: A, a_scale: S, a_zero_point: A, b: B, b_scale: S, b_zero_point: B, y_scale: S, y_zero_point: Y) -> Y; "
          "A: number, B: number, Y: number, S: float",
          .shape = qlinear_matmul_shape, .decompose = qlinear_matmul, .flops = matmul_flops);

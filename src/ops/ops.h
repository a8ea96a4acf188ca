/* The core ops. Each has the inputs, attributes and meaning of its ONNX namesake at opset 23, with what later opsets
 * added, but takes any dtype that makes sense. An attribute that names an element type is an ATTR_DTYPE. There is no
 * Constant: a constant is a value. The flag OP_EXTENSION marks the ops that ONNX does not have. */
#pragma once

#include "ir/build.h"
#include "ops/nn_ops.h"
#include "ops/tensor_ops.h"
#include "ops/torch_ops.h"

/* The last one is made by passes only; see `ops/query/grid.h`. */
#define CORE_OPS(X) TENSOR_OPS(X) NN_OPS(X) TORCH_OPS(X) X(FakeQuantize)

#define NUMBER_OP(name) OP_ID_##name,
enum { FOREIGN_OP_ID, CORE_OPS(NUMBER_OP) OP_ID_COUNT };

#define DEFINE_OP(op, ...) const Op op_##op = {.name = #op, .id = OP_ID_##op, .signature = __VA_ARGS__}

#define DECLARE_OP(name) extern const Op op_##name;
CORE_OPS(DECLARE_OP)

/* Ends with null. */
extern const Op *const core_ops[];
/* Null where no core op has that name. */
const Op *find_op(const char *name);

/* `OP` for the commonest ops, so that a lowering reads like its formula. */
#define Abs(b, ...) OP(b, Abs, __VA_ARGS__)
#define Add(b, ...) OP(b, Add, __VA_ARGS__)
#define And(b, ...) OP(b, And, __VA_ARGS__)
#define Ceil(b, ...) OP(b, Ceil, __VA_ARGS__)
#define Clip(b, ...) OP(b, Clip, __VA_ARGS__)
#define Cos(b, ...) OP(b, Cos, __VA_ARGS__)
#define Div(b, ...) OP(b, Div, __VA_ARGS__)
#define Equal(b, ...) OP(b, Equal, __VA_ARGS__)
#define Erf(b, ...) OP(b, Erf, __VA_ARGS__)
#define Exp(b, ...) OP(b, Exp, __VA_ARGS__)
#define Expand(b, ...) OP(b, Expand, __VA_ARGS__)
#define Floor(b, ...) OP(b, Floor, __VA_ARGS__)
#define FloorDiv(b, ...) OP(b, FloorDiv, __VA_ARGS__)
#define Greater(b, ...) OP(b, Greater, __VA_ARGS__)
#define GreaterOrEqual(b, ...) OP(b, GreaterOrEqual, __VA_ARGS__)
#define IsNaN(b, ...) OP(b, IsNaN, __VA_ARGS__)
#define Less(b, ...) OP(b, Less, __VA_ARGS__)
#define LessOrEqual(b, ...) OP(b, LessOrEqual, __VA_ARGS__)
#define Log(b, ...) OP(b, Log, __VA_ARGS__)
#define MatMul(b, ...) OP(b, MatMul, __VA_ARGS__)
#define Max(b, ...) OP(b, Max, __VA_ARGS__)
#define Min(b, ...) OP(b, Min, __VA_ARGS__)
#define Mul(b, ...) OP(b, Mul, __VA_ARGS__)
#define Neg(b, ...) OP(b, Neg, __VA_ARGS__)
#define Not(b, ...) OP(b, Not, __VA_ARGS__)
#define Or(b, ...) OP(b, Or, __VA_ARGS__)
#define Pow(b, ...) OP(b, Pow, __VA_ARGS__)
#define Reciprocal(b, ...) OP(b, Reciprocal, __VA_ARGS__)
#define Relu(b, ...) OP(b, Relu, __VA_ARGS__)
#define Rsqrt(b, ...) OP(b, Rsqrt, __VA_ARGS__)
#define Sigmoid(b, ...) OP(b, Sigmoid, __VA_ARGS__)
#define Sign(b, ...) OP(b, Sign, __VA_ARGS__)
#define Sin(b, ...) OP(b, Sin, __VA_ARGS__)
#define Sqrt(b, ...) OP(b, Sqrt, __VA_ARGS__)
#define Squeeze(b, ...) OP(b, Squeeze, __VA_ARGS__)
#define Sub(b, ...) OP(b, Sub, __VA_ARGS__)
#define Tanh(b, ...) OP(b, Tanh, __VA_ARGS__)
#define Trunc(b, ...) OP(b, Trunc, __VA_ARGS__)
#define Unsqueeze(b, ...) OP(b, Unsqueeze, __VA_ARGS__)
#define Where(b, ...) OP(b, Where, __VA_ARGS__)

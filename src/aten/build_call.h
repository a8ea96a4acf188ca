/* Making calls of PyTorch's operators, in the form that `aten/aten.h` describes. No type is inferred: a tensor's is
 * unknown until the caller sets it. */
#pragma once

#include "aten/aten.h"
#include "aten/schema.h"

/* `relu`, `add.Tensor`, or `_operator::add`. */
const Op *callee_named(Model *m, const char *name);

/* A floating call. Each ATTR_INPUT among the arguments is an index into `values`; a constant Python number becomes a
 * literal. It has at least `out_count` outputs, and one for each result of its schema. */
Node *build_call(Builder *b, const Op *op, Attrs arguments, Value *const *values, int out_count);
Values build_call_of(Builder *b, const char *name, int out_count, const Operand *operands, int count);

/* `CALL(b, "sum.dim_IntList", x, axes, ATTR("keepdim", 1))` takes the operands of `OP`: in the schema's order, or by
 * name. An integer also serves as a bool or a dtype. `CALLS` gives all the results. */
#define CALL(b, name, ...) (CALLS(b, 1, name, __VA_ARGS__).at[0])
#define CALLS(b, count, name, ...) build_call_of(b, name, count, OPERANDS(__VA_ARGS__))

/* Constant Python numbers. */
Value *python_int(Builder *b, int64_t value);
Value *python_float(Builder *b, double value);
/* Unlike `is_python_number`, this also knows the copies that inlining makes. */
bool holds_number(const Value *v);
/* The one element of a constant, as a number of its kind. */
Attr literal_of(Arena *a, const Value *v);

/* A function of Python's numbers. */
typedef struct {
    const char *call;   /* for `callee_named` */
    const char *pnnx;   /* its name in a `pnnx.Expression` */
    const char *python; /* a function's name, or an operator */
    DType result;       /* NO_DTYPE where that is the widest of its arguments' */
} NumberFunction;

/* Ends with `{0}`. */
extern const NumberFunction number_functions[];
/* Null for any other op. */
const NumberFunction *number_function(const Op *op);

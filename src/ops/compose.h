/* Small compositions of core ops, for lowerings, decompositions and rules. They work on symbolic sizes too, and build
 * nothing where the result would be the input. A negative axis counts from the end. */
#pragma once

#include "ops/ops.h"

Value *cast_to(Builder *b, Value *x, DType dtype);

/* A size as a rank-0 i64, and a run of sizes as a vector. They are constants where the sizes are numbers. */
Value *size_value(Builder *b, Value *x, int64_t axis);
Value *sizes_value(Builder *b, Value *x, int64_t from, int64_t to);
static inline Value *shape_value(Builder *b, Value *x) { return OP(b, Shape, x); }

/* Integer scalars and vectors, joined into one i64 vector. Null ones are left out. */
Value *join_sizes(Builder *b, Values parts);
Value *join_size_operands(Builder *b, const Operand *parts, int count);
/* `SIZES(b, size_value(b, x, 0), -1, INTS(3, 4))` takes values, numbers and lists of either. */
#define SIZES(b, ...) join_size_operands(b, OPERANDS(__VA_ARGS__))

/* A 0 in `sizes` is a size of 0, and one -1 takes what is left. */
Value *reshape_to(Builder *b, Value *x, Value *sizes);
Value *reshape_ints(Builder *b, Value *x, Ints sizes);
/* Axes `from` up to, but without, `to` become one. */
Value *merge_axes(Builder *b, Value *x, int64_t from, int64_t to);
/* The axis becomes several, whose sizes are the vector `sizes`. */
Value *split_axis(Builder *b, Value *x, int64_t axis, Value *sizes);
/* Adds leading, or trailing, axes of size 1. */
Value *pad_rank_front(Builder *b, Value *x, int rank);
Value *pad_rank_back(Builder *b, Value *x, int rank);

Value *permute(Builder *b, Value *x, Ints perm);
Value *swap_axes(Builder *b, Value *x, int64_t first, int64_t second);
Value *move_axis(Builder *b, Value *x, int64_t from, int64_t to);

/* Python's `x[start:end:step]` along one axis. The bounds are integers of rank 0 or 1; null is the end of the axis. */
Value *slice_axis(Builder *b, Value *x, int64_t axis, Value *start, Value *end, int64_t step);
Value *slice_ints(Builder *b, Value *x, int64_t axis, int64_t start, int64_t end, int64_t step);
/* Python's `x[index]` along one axis, which it drops. */
Value *select_index(Builder *b, Value *x, int64_t axis, int64_t index);
Value *concat(Builder *b, Values parts, int64_t axis);
/* Joins along a new axis. */
Value *stack(Builder *b, Values parts, int64_t axis);

/* By products, which for integers are exact where a runtime's Pow is not. `exponent` is not negative. */
Value *whole_power(Builder *b, Value *x, int64_t exponent);
/* The remainder that has the sign of `x`. */
Value *truncated_rest(Builder *b, Value *x, Value *y);

/* `op` is one of the Reduce ops. Without axes nothing is reduced. */
Value *reduce_axes(Builder *b, const Op *op, Value *x, Ints axes, bool keep);

/* 0, 1... below `count`, a rank-0 integer; as i64. */
Value *iota(Builder *b, Value *count);
Value *filled(Builder *b, DType dtype, Value *sizes, double value);
Value *filled_like(Builder *b, Value *x, double value);

/* `from`, `from + 1`... below `to`, in the builder's arena. */
Ints axes_between(Builder *b, int64_t from, int64_t to);

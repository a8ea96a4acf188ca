/* What the families of tensor ops share in their shape rules, evaluators and decompositions. */
#pragma once

#include "ir/infer.h"
#include "ops/compose.h"
#include "ops/query/parameters.h"

#include <inttypes.h>

/* Shape rules. Each `need` rejects the node where it is proved wrong. */

/* The `axis` attribute, as an axis of the first input. */
int need_node_axis(Infer *s);
/* False where the axes are invalid, or not known. */
bool need_axes(Infer *s, const Value *v, int rank, Ints *axes);
/* An absent input passes these two. */
bool need_vector(Infer *s, int input);
bool need_scalar(Infer *s, int input);
bool need_least_rank(Infer *s, int input, int rank);
/* Of the first input, whose rank need not be known. */
bool need_matrix(Infer *s, Dim rows_and_columns[static 2]);
/* `choices` are joined by '|'. */
bool need_choice(Infer *s, const char *attr, const char *choices);
/* Gives the first output the dtype that the attribute names, or else `otherwise`. It has to hold real numbers. */
bool need_number_dtype(Infer *s, const char *attr, DType otherwise);
/* The one element of an integer input, which may be unknown. */
Dim scalar_dim(Infer *s, int input);
/* The elements of a vector of sizes. False where not even their count is known. */
bool need_sizes(Infer *s, int input, Dims *sizes);
/* The first input's shape, with another size on one axis. */
void set_shape_but(Infer *s, int output, int axis, Dim size);
void set_static_shape(Infer *s, int output, Ints sizes);
/* The shape rule of an op that works along the `axis` of its input, and keeps its shape. */
void along_axis_shape(Infer *s);
/* What holds for a value that is of either type. They must agree in dtype. */
Type common_type(Infer *s, const Type *a, const Type *b);
/* One item of a sequence. A size without a name may differ from item to item, so it is unknown. */
Type item_type(Infer *s, const Type *sequence);

/* A value's elements as a tensor whose elements are `Dim`s. So whatever moves data in an evaluator also moves sizes in
 * a shape rule. False unless the value is small and holds integers. */
bool elements_tensor(Infer *s, const Value *v, Tensor *t);
void set_elements_tensor(Infer *s, int output, const Tensor *t);
/* Whether the output is one that can carry elements; its sizes go to `sizes`. */
bool carries_elements(Infer *s, int output, Ints *sizes);

/* Evaluators. */

/* A row-major tensor as `outer` runs of `size` blocks of `inner` elements. */
typedef struct {
    int64_t outer, size, inner;
} Around;

Around around_axis(const Tensor *t, int axis);
Tensor concatenated(Arena *keep, Arena *scratch, const Tensor *const *parts, int64_t count, int axis);
/* The blocks at those positions along the axis. Position -1 is a block of `fill`, which may otherwise be null. */
Tensor taken(Arena *keep, Arena *scratch, const Tensor *t, int axis, Ints positions, const void *fill);
/* Counts a negative index from the end. One out of range fails the evaluation. */
bool wrap_index(Eval *e, int64_t *index, int64_t size);
/* Fails the evaluation unless the dtype is bool, an integer or a float. */
bool need_numbers(Eval *e, DType dtype);
/* Fails the evaluation unless a whole model is being run. */
bool need_runner(Eval *e);
/* Makes the output a sequence, and returns its items to be filled. */
Tensor *out_items(Eval *e, int output, int64_t count);

/* Decompositions. */

/* A float of fewer than 32 bits as f32; anything else as it is. */
Value *at_least_f32(Builder *b, Value *x);
/* `x` in the dtype of the node's first output. */
Value *as_result(Builder *b, const Node *n, Value *x);
Value *as_scalar(Builder *b, Value *x);
/* 0, 1... along that axis of `x`, as i64, in a shape that broadcasts with `x`. */
Value *index_along(Builder *b, Value *x, int axis);
/* `x` with zeros after it on that axis, up to `size`, which is a rank-0 integer. */
Value *fit_axis(Builder *b, Value *x, int64_t axis, Value *size);

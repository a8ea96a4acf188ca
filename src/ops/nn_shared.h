/* What the shape rules and decompositions of the layer ops have in common. */
#pragma once

#include "ir/infer.h"
#include "ops/compose.h"

/* These reject the node, naming the input, and return false. An absent input passes. */
bool expect_rank(Infer *s, int input, int least, int most);
bool expect_sizes(Infer *s, int input, int rank, const Dim *sizes);
#define EXPECT_SIZES(s, input, ...)                                                                                    \
    expect_sizes(s, input, COUNT_OF(((const Dim[]){__VA_ARGS__})), (const Dim[]){__VA_ARGS__})
bool expect_broadcasts_to(Infer *s, int input, int rank, const Dim *sizes);
/* `whole / parts`, after rejecting the node if that is proved to leave a remainder. */
Dim expect_divisible(Infer *s, Dim whole, Dim parts, const char *what);
/* Rejects the node unless the integer attribute lies between `least` and INT32_MAX, or is absent. */
bool expect_at_least(Infer *s, const char *attribute, int64_t least);
/* The same unless the attribute `axes` lists distinct axes of the first input. */
bool expect_distinct_axes(Infer *s);

/* The position of a string attribute among `names`, which end with null; -1 where it is none of them. */
int attr_choice(const Node *n, const char *attribute, const char *const *names);
bool expect_choice(Infer *s, const char *attribute, const char *const *names);
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

#define SET_SIZES(s, output, ...)                                                                                      \
    set_shape(s, output, COUNT_OF(((const Dim[]){__VA_ARGS__})), (const Dim[]){__VA_ARGS__})

/* Whether a decomposition has to give that output. */
static inline bool must_give(const Node *n, int output) { return n->state == NODE_FLOATING || is_used(n->out[output]); }
/* Refuses the node unless its inputs' ranks and dtypes are known. */
bool inputs_are_known(Builder *b, const Node *n);

/* The dtype in which sums and coordinates of this one are computed. */
static inline DType working_dtype(DType dtype) { return dtype == F64 ? F64 : F32; }
static inline Value *to_working_dtype(Builder *b, Value *x) { return cast_to(b, x, working_dtype(dtype_of(x))); }
/* A vector, shaped to broadcast along that axis of a tensor of that rank. */
Value *along_axis(Builder *b, Value *vector, int axis, int rank);
/* These two build nothing for an absent operand. */
Value *plus_optional(Builder *b, Value *x, Value *y);
Value *times_optional(Builder *b, Value *x, Value *y);
Value *times_number(Builder *b, Value *x, double factor);
/* The product of a run of sizes, as a rank-0 integer. */
Value *count_between(Builder *b, Value *x, int from, int to);
/* Pads one axis with `fill`. The amounts are rank-0 integers. */
Value *pad_along(Builder *b, Value *x, int axis, Value *before, Value *after, double fill);
/* The same with zeros, where a negative amount cuts instead. */
Value *pad_or_cut(Builder *b, Value *x, int axis, Value *before, Value *after);

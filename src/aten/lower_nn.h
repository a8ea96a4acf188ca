/* The lowerings of PyTorch's layers, losses, transforms and linear algebra, and what they share. */
#pragma once

#include "aten/lower.h"

extern const Lowering attention_lowerings[], conv_lowerings[], embedding_lowerings[], norm_lowerings[], pad_lowerings[],
    pool_lowerings[], product_lowerings[], resample_lowerings[];

/* A layer over `spatial` axes also takes one sample alone. These add the batch axis, and take it off the result. */
Value *batched(Builder *b, Value *x, int spatial);
Value *unbatched(Builder *b, Value *y, const Value *x);

/* PyTorch's padding of both ends, as ONNX lists it. */
Ints both_ends(Builder *b, Ints padding);
/* A vector, shaped to broadcast along `axis` of `x`. Null stays null. */
Value *on_axis(Builder *b, Value *vector, const Value *x, int axis);
/* `x * scale + shift`, where either may be null. */
Value *scale_and_shift(Builder *b, Value *x, Value *scale, Value *shift);
/* `x * factor`, which builds nothing for 1. */
Value *times(Builder *b, Value *x, double factor);
/* Halves as f32, which is how PyTorch computes with them. Null stays null. */
Value *widened(Builder *b, Value *x);

Value *sum_along(Builder *b, Value *x, int64_t axis, bool keep);
/* 0, 1... up to the size of that axis, shaped to broadcast along it. */
Value *positions_along(Builder *b, Value *x, int64_t axis);
/* `torch.nn.functional.linear` on real values; `bias` may be null. */
Value *linear(Builder *b, Value *x, Value *weight, Value *bias);
/* Zeroes elements at random, and scales the rest to keep the mean. */
Value *drop_out(Builder *b, Value *x, double p);
/* Softmax, but a row that is all minus infinity gives zeros. */
Value *safe_softmax(Builder *b, Value *x, int64_t axis);

/* Extends a function that is linear in each of its real operands to complex ones. */
typedef Value *LinearFn(Builder *b, Values operands, const void *state);
Value *multilinear(Builder *b, LinearFn *function, Values operands, const void *state);

/* The lowerings of PyTorch's layers, losses, transforms and linear algebra, and what they share. */
#pragma once

#include "aten/lower/idioms.h"

extern const Lowering attention_lowerings[], bessel_lowerings[], conv_lowerings[], distance_lowerings[],
    embedding_lowerings[], fft_lowerings[], gamma_lowerings[], linalg_lowerings[], loss_lowerings[], norm_lowerings[],
    pad_lowerings[], pool_lowerings[], product_lowerings[], quantized_lowerings[], recurrent_lowerings[],
    resample_lowerings[], signal_lowerings[], special_lowerings[], spectral_lowerings[], vision_lowerings[];

/* A layer over `spatial` axes also takes one sample alone. These add the batch axis, and take it off the result. */
Value *batched(Builder *b, Value *x, int spatial);
Value *unbatched(Builder *b, Value *y, const Value *x);

/* PyTorch's padding of both ends, as ONNX lists it. */
Ints both_ends(Builder *b, Ints padding);
/* `x * scale + shift`, where either may be null. */
Value *scale_and_shift(Builder *b, Value *x, Value *scale, Value *shift);
/* Halves as f32, which is how PyTorch computes with them. Null stays null. */
Value *widened(Builder *b, Value *x);

Value *sum_along(Builder *b, Value *x, int64_t axis, bool keep);
/* `torch.nn.functional.linear` on real values; `bias` may be null. */
Value *linear(Builder *b, Value *x, Value *weight, Value *bias);
/* Zeroes elements at random, and scales the rest to keep the mean. */
Value *drop_out(Builder *b, Value *x, double p);
/* Softmax, but a row that is all minus infinity gives zeros. */
Value *safe_softmax(Builder *b, Value *x, int64_t axis);

/* Extends a function that is linear in each of its real operands to complex ones. */
typedef Value *LinearFn(Builder *b, Values operands, const void *state);
Value *multilinear(Builder *b, LinearFn *function, Values operands, const void *state);

/* A function that is smooth on [0, 1], as the Chebyshev series in `t` that reaches the precision of its dtype. */
typedef double Curve(double t, int order);
Value *fitted_curve(Builder *b, Value *t, Curve *curve, int order);

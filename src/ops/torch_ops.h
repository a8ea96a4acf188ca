/* The extensions that keep a PyTorch layer whole where ONNX would lose it. Each takes `x` as (batch, channel,
 * spatial...) and `size`, the result's spatial sizes.
 *
 * - AdaptiveAveragePool, AdaptiveMaxPool: output `i` of `m` covers inputs floor(i*n/m) up to ceil((i+1)*n/m). The
 *   indices count within one channel, row-major.
 * - Interpolate: `torch.nn.functional.interpolate`. `mode` is nearest, nearest-exact, linear, cubic or lanczos. Samples
 *   lie 1/scale apart, whatever `size` is; where `scales` is absent or 0, they lie n/m apart.
 *   PyTorch also goes by n/m for some axes that keep or double their size. */
#pragma once

#include "ir/build.h"

#define TORCH_OPS(X) X(AdaptiveAveragePool) X(AdaptiveMaxPool) X(Interpolate)

/* The shape rule of all three. */
void resampled_shape(Infer *s);

/* These build the standard op where that gives the same result, and the extension otherwise. */
Value *adaptive_average_pool(Builder *b, Value *x, Value *size);
Value *adaptive_max_pool(Builder *b, Value *x, Value *size);

typedef struct {
    const char *mode;
    bool align_corners, antialias;
    Floats scales;
} Sampling;

Value *interpolate(Builder *b, Value *x, Value *size, Sampling how);

/* The largest element of each window, and its index within the channel. `windows` has, for each spatial axis, the
 * positions along it as (batch or 1, channel or 1, outputs, taps). */
Values max_of_windows(Builder *b, Value *x, Values windows);

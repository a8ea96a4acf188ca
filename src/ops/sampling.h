/* Reading an image at positions that are known only at run time. */
#pragma once

#include "ir/build.h"

/* The elements along one axis that each position draws on. Indices are floats that lie within the axis. */
typedef struct {
    int count;
    Value *index[4], *weight[4];
} AxisTaps;

/* Every combination of one tap from each spatial axis of `x` gives an element times its weights; `combine` is Add or
 * Max. The taps and `image`, an i64 index into the batch, broadcast together; the result has the channels after that.
 */
Value *sample_image(Builder *b, Value *x, Value *image, const AxisTaps *axes, const Op *combine);

/* Keys' cubic convolution kernel, with its parameter `a`. */
Value *cubic_weight(Builder *b, Value *distance, double a);
/* Inclusive, and false for a NaN. */
Value *lies_between(Builder *b, Value *x, double low, Value *high);

/* The weights of any kind of layer, in one layout. */
#pragma once

#include "ops/ops.h"

/* Row-major, along these four axes. `outputs` and `inputs` count the channels of one group. */
typedef struct {
    float *at;
    int64_t groups, outputs, inputs, taps;
} Filters;

static inline int64_t filter_count(const Filters *f) { return f->groups * f->outputs; }
static inline int64_t filter_size(const Filters *f) { return f->inputs * f->taps; }
/* The input channel that a filter's weight meets. */
static inline int64_t channel_of(const Filters *f, int64_t filter, int64_t weight) {
    return filter / f->outputs * f->inputs + weight / f->taps;
}

/* A copy of the layer's weights, which the caller may change. */
Filters filters_of(Arena *a, const Node *n);
/* Elements in that layout, which lie in `home`, as a view that has the shape of the layer's weights. */
Tensor as_weights(const Node *n, DType dtype, const void *elements, Arena *home);

/* The axis of the channels, in the layer's input and in its result. */
int channel_axis(const Node *n, const Value *v);

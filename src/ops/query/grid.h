/* Quantization with one scale and one zero point for a whole tensor. */
#pragma once

#include "ops/ops.h"

/* The values `(i - zero) * scale`, for each `i` of the dtype. */
typedef struct {
    DType dtype;
    float scale;
    int64_t zero;
} Grid;

static inline double grid_min(Grid g) { return (dtype_min(g.dtype) - (double)g.zero) * g.scale; }
static inline double grid_max(Grid g) { return (dtype_max(g.dtype) - (double)g.zero) * g.scale; }
/* The same values in another dtype of the same width. */
static inline Grid grid_as(Grid g, DType dtype) {
    return (Grid){.dtype = dtype, .scale = g.scale, .zero = g.zero - dtype_min_int(g.dtype) + dtype_min_int(dtype)};
}
static inline bool same_grid(Grid a, Grid b) { return a.dtype == b.dtype && a.scale == b.scale && a.zero == b.zero; }

/* A FakeQuantize is a pair with one grid, held as one pointwise node, so that no pass comes between its halves. It
 * decomposes to them. */
Value *fake_quantize(Builder *b, Value *x, Grid g);
Value *quantize_to_grid(Builder *b, Value *x, Grid g);
Value *dequantize_from_grid(Builder *b, Value *x, Grid g);

/* Of a FakeQuantize, or of either half where it has one constant grid of 8 or 16 bits, and f32 values. Accepts null. */
bool grid_of(const Node *n, Grid *g);

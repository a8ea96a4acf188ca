/* Quantized weights, and where core nodes take weights. */
#pragma once

#include "ops/ops.h"
#include "passes/job.h"

/* `(integer - zero) * scale`, with one scale and zero, or one of each for every index along `axis`. */
typedef struct {
    Tensor integers;
    Floats scales;
    Ints zeros;
    int axis;
    const char *name;
} Quantized;

/* Where `v` is a DequantizeLinear of constants, to f32 and without blocks. Accepts null. */
bool quantized_constant(Arena *a, const Value *v, Quantized *q);
/* The DequantizeLinear that `quantized_constant` reads. */
Value *dequantized(Builder *b, const Quantized *q);
/* Whether every zero point is `zero`. */
bool has_zeros(const Quantized *q, int64_t zero);
/* The same values in the other 8-bit dtype, or as they are where they have this one. */
Quantized shifted_to(Arena *a, const Quantized *q, DType dtype);

/* Whether the values can be i8 without a zero point. If so, they are afterwards. */
bool make_symmetric(Arena *a, Quantized *q);

/* The input that holds a core node's weights, or -1; `axis` is where they have the channels, or a table its rows. */
int weights_input(const Node *n, int *axis);
/* A Conv with one filter for each of several channels. */
bool is_depthwise(const Node *n);

/* Weights in fewer bits: what the targets share to honour `--weights`, and to read weights that are quantized already.
 * Nothing here holds a whole tensor of floats in memory. */
#pragma once

#include "ops/query/interval.h"
#include "passes/job.h"

/* Smaller constants are not worth storing in fewer bits. */
enum { FEWEST_WEIGHTS = 64 };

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

/* Passes the elements to `read`, row-major and as f32, in chunks. */
void stream_floats(Context *cx, const Tensor *t, SinkFn *read, void *state);
/* The largest magnitude at each index along `axis`; a NaN counts as infinite. */
double *largest_magnitudes(Arena *a, const Tensor *t, int axis);
double largest_magnitude(Context *cx, const Tensor *t);
/* What the finite elements lie between; 0 and 0 where there are none. */
Interval finite_range(Arena *scratch, const Tensor *t);
/* Whether the finite elements stay so in f16. If not, a note says that they are kept wider. */
bool fits_f16(Job *job, const Tensor *t);

/* The int8 form of a constant whose channels lie along `axis`, as a view; null where an element is not finite. Tied
 * weights stay tied, through `known`, which starts empty. */
const Quantized *int8_weights(Job *job, Map *known, const Value *w, int axis);

/* The input that holds a core node's weights, or -1; `axis` is where they have the channels, or a table its rows. */
int weights_input(const Node *n, int *axis);
/* A Conv with one filter for each of several channels. */
bool is_depthwise(const Node *n);

/* What a node's attributes and constant inputs mean, in one normal form: for shape rules, evaluators, rewrite rules and
 * writers alike. Axes count from the front. A function that returns false could not tell before the model runs. */
#pragma once

#include "ir/graph.h"

/* Bit `i` stands for axis `i`. */
typedef unsigned AxisSet;

static inline bool has_axis(AxisSet set, int64_t axis) { return set >> axis & 1; }
AxisSet axis_set(Ints axes);

/* The node's `axis` attribute, as an axis of its first input. */
int node_axis(const Node *n);
/* The elements of `v`, as distinct axes out of `rank`. */
bool known_axes(Arena *a, const Value *v, int rank, Ints *axes);

/* The axes that a Reduce node reduces, in ascending order. */
bool reduction_axes(Arena *a, const Node *n, Ints *axes);

Ints transpose_perm(Arena *a, const Node *n);

/* The indices `start`, `start + step`..., `count` of them, all within the axis. `start` and `count` may be unknown. */
typedef struct {
    Dim start, count;
    int64_t step;
} AxisRange;

/* One range for each axis of a Slice's input. */
bool slice_ranges(Arena *a, const Node *n, AxisRange ranges[static MAX_RANK]);
static inline bool range_is_whole(AxisRange r, Dim size) {
    return r.step == 1 && dim_is(r.start, 0) && dim_equal(r.count, size);
}

/* A negative amount crops, before anything is padded. An amount may be unknown. */
typedef struct {
    Dim before, after;
} AxisPads;

/* One pair for each axis of a Pad's input. */
bool pad_amounts(Arena *a, const Node *n, AxisPads pads[static MAX_RANK]);

typedef enum { PER_TENSOR, PER_AXIS, PER_BLOCK } Granularity;

/* Of a QuantizeLinear or a DequantizeLinear. */
typedef struct {
    Granularity granularity;
    int axis;                  /* unless PER_TENSOR */
    int64_t block_size;        /* PER_BLOCK */
    DType dtype;               /* the quantized one */
    Value *scale, *zero_point; /* an absent zero point is 0 */
} QuantParameters;

QuantParameters quant_parameters(const Node *n);

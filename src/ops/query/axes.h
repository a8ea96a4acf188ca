/* How each op treats axes: what the layout solver has to know to run a node on tensors whose axes are in another
 * order. An op that is neither pointwise nor listed in `layout.c` runs in the source's order only. */
#pragma once

#include "ops/ops.h"
#include "ops/query/parameters.h"

static inline AxisSet axis_bit(int64_t axis) { return (AxisSet)1 << axis; }

typedef struct AxisRule AxisRule;

/* The axes that a node's tensors share. They are the first inputs, and all the outputs. */
typedef struct {
    const AxisRule *rule;
    int rank, input_count;
    Ints named;      /* the axes that the node works along, in its own order */
    AxisSet spread;  /* those on which some tensor's size may not be 1 */
    AxisSet whole;   /* those that cannot be split into factors */
    bool keeps_last; /* the last axis has to stay last */
} Frame;

/* False where the node's axes cannot be reordered. */
bool frame_of(Arena *a, const Node *n, Frame *frame);
/* The sizes of one of the node's tensors, with 1 for each axis of the frame that it lacks. */
Dims frame_dims(const Frame *frame, const Value *v);

/* A copy of `n` on other tensors, where it works along the axes `named`. `sizes` is its result's shape, for a node that
 * `takes_sizes`. Null after an error. */
Node *reframe(Builder *b, const Node *n, const Frame *frame, Values inputs, Ints named, Value *sizes);
bool takes_sizes(const Frame *frame);

/* Whether the node only gives its first input another shape. */
bool only_reshapes(const Node *n);

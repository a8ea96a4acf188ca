/* Sets of tensors whose channels can be rescaled together, without changing what the model computes. */
#pragma once

#include "passes/quant/calibration/calibration.h"

typedef struct {
    Value *value;
    int axis; /* of the channels */
    /* By channel, where the tensor gets a grid: the extremes that matter, and the sum of the squares of `seen`
     * elements. */
    float *low, *high;
    double *squares;
    int64_t seen;
    Interval matters; /* see `what_matters` */
} Member;

/* What has to change at the edge of a set, where each channel of its tensors is divided by a factor. */
typedef enum {
    MAKING_LAYER,  /* its filters are divided */
    READING_LAYER, /* its weights are multiplied */
    DIVIDED,       /* a constant: a bias, or a scale that makes a member */
    MULTIPLIED,    /* a constant that scales a member */
    GATE,          /* a Swish or a HardSwish, whose gate needs the input as it was */
    ENTRY,         /* a use of a tensor that stays as it is, and so is divided by a new node, in float */
    EXIT,          /* a use that needs the tensor as it was, and gets it from a new node, in float */
} EdgeKind;

typedef struct {
    EdgeKind kind;
    Node *node;
    int input;
    int trailing; /* how many axes follow the channels there */
} Edge;

typedef struct {
    int64_t channels;
    VEC(Member) members;
    VEC(Edge) edges;
    int new_nodes; /* that the edges cost */
} ChannelSet;

typedef VEC(ChannelSet) ChannelSets;

/* Those around the layers that the roles quantize. No tensor is in two. */
ChannelSets find_channel_sets(const Calibration *c, Arena *a);

/* The factors that lower the set's rounding errors most, or null where none repay the new nodes. */
const double *choose_factors(const Calibration *c, Arena *a, const ChannelSet *set);

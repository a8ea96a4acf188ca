/* Which values would not survive 16-bit arithmetic, the default on phones. ncnn keeps their layers in float32, and
 * TFLite rewrites them.
 *
 * These are estimates, so they may choose among forms that are equal in float32, and nothing else. A model's inputs and
 * the results of its layers are taken to be ordinary: to fit in float16, as they do wherever it is used. The analysis
 * follows what arithmetic makes of ordinary numbers. A value has a risk where that may leave float16, and the risk is
 * live where a later node would show the loss. */
#pragma once

#include "ops/query/interval.h"
#include "passes/job.h"

/* float16's least normal number, below which a GPU may hold only 0; and a bound that leaves room below its largest. */
#define LEAST_HALF 0x1p-14
#define MOST_HALF 0x1p15

typedef enum {
    RISK_SQUARE = 1,  /* a square or an exponential, which overflows from 256, or 11, on */
    RISK_PRODUCT = 2, /* any product of two ordinary numbers; it shows where a root or a quotient undoes it */
    RISK_GUARD = 4,   /* kept from 0 by a constant that vanishes */
    RISK_FADING = 8,  /* exponentially small, which a logarithm shows */
    RISK_DIGITS = 16, /* computed from the inputs by no layer, so that a sine or a floor may need all its digits */
    RISK_TINY = 32,   /* scaled down by a constant */
    RISK_SCALE = 64,  /* as large as the inputs make it, which an extreme factor later on puts in doubt */
} Risk;

typedef struct {
    Interval range; /* of its finite elements */
    double guard;   /* with RISK_GUARD: what it is in place of 0 */
    unsigned risks, live;
    bool bounded;  /* the range holds whatever the inputs are */
    bool extreme;  /* a large constant went into it, so that layers after it do not make it ordinary */
    bool inverse;  /* one over a value that is at risk */
    bool strained; /* its node multiplies by a constant that float16 cannot hold */
    bool pinned;
} Magnitude;

/* The input of a target's own node that its weights, at input 1, are applied to; -1 where it is no such layer. */
typedef int LayerInputFn(const Node *n);

typedef struct {
    Job *job;
    Arena arena;               /* the caller frees it */
    LayerInputFn *layer_input; /* may be null */
    VEC(Magnitude) by_id;
} Magnitudes;

/* Estimates every value of the model. It may be called again after edits. */
void find_magnitudes(Magnitudes *m);
/* As last found. A value that is newer than that has no risks. */
Magnitude magnitude_of(const Magnitudes *m, const Value *v);
/* Has later estimates take the values from the id `first` on to be ordinary. `result` keeps a guard, unless that is 0.
 */
void pin_magnitudes(Magnitudes *m, int64_t first, const Value *result, double guard);

/* Whether a computed value needs more than 16 bits; and whether the node makes such a value, or has to read it so. */
bool is_wide(const Magnitudes *m, const Value *v);
bool has_wide_value(const Magnitudes *m, const Node *n);

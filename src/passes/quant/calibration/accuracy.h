/* Comparing the quantized model with the float one, on the samples that were set aside. */
#pragma once

#include "passes/quant/calibration/calibration.h"

/* A tensor that is compared, as one node reads it: an output, or the last floats before a decision such as an argmax,
 * whose result a cosine says nothing about. */
typedef struct {
    const Node *node;
    int input;
    Tensor *wanted; /* for each of `checking` */
} Probe;

/* The elements of a probe that are of one order of magnitude, at some indices along one axis. */
typedef struct {
    const Probe *probe;
    const char *name;
    int axis;
    const bool *indices; /* null where the part is the whole */
    int64_t size;        /* of that axis */
} Part;

typedef struct {
    VEC(Probe) probes;
    VEC(Part) parts;
} References;

/* Sums of products of the wanted and the got elements: as they are, and less the mean of their sample. */
typedef struct {
    double wanted[2], got[2], both[2];
} Tally;

/* Runs the float model. */
References take_references(Calibration *c);
/* Runs a call of `checking[turn]` from `first` to its end, and adds to the tally of each part on the way. */
void tally_call(const References *r, Call *call, const Node *first, int64_t turn, Tally *tallies);
void tally_part(Context *cx, const Part *part, int64_t turn, const Tensor *got, Tally *tally);
/* One less the lower of the two cosines; 0 for an empty tally. */
double loss_of(const Tally *tally);
/* The loss of each part, for the graph as it is. */
double *measure_losses(Calibration *c, const References *r);

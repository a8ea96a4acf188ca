/* How an evaluator works along axes: as lanes, one for each position on the other axes, in row-major order. */
#pragma once

#include "ops/family.h"

typedef struct {
    const uint8_t *data;
    DType dtype;
    int64_t count, length;
    void *buffer; /* holds the lane that was read last */
} Lanes;

/* Of the first input. */
Lanes lanes_of(Eval *e, AxisSet axes);
static inline Lanes lanes_along(Eval *e, int axis) { return lanes_of(e, 1U << axis); }

/* The caller may write to these. */
double *lane_floats(const Lanes *l, int64_t lane);
int64_t *lane_ints(const Lanes *l, int64_t lane);
float *lane_f32(const Lanes *l, int64_t lane);

/* Integers in the lane's order, whatever its dtype: -0 and 0 are one, and NaN is above all else. */
int64_t *lane_keys(const Lanes *l, int64_t lane);

/* Makes the output, and returns where its elements go: in its own dtype, lane after lane. */
Lanes out_lanes(Eval *e, int output, AxisSet axes);
void store_lane(const Lanes *out, int64_t lane, DType dtype, const void *elements);

/* A way to take elements into a total. An extreme is NaN where any element is, and integers wrap around. */
typedef struct {
    double (*real)(double total, double x);
    int64_t (*integer)(int64_t total, int64_t x); /* null where integers are taken as reals */
    double start;                                 /* the total of nothing */
} Reducer;

extern const Reducer SUM_REDUCER, PRODUCT_REDUCER, MAX_REDUCER, MIN_REDUCER, LOG_SUM_EXP_REDUCER;

int64_t integer_start(const Reducer *r, DType dtype);
/* The bits to flip before `integer`, and again after it, so that it orders a U64 rightly. */
int64_t order_flip(const Reducer *r, DType dtype);

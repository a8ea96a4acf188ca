/* Mixed precision: which nodes to keep in float. */
#pragma once

#include "passes/quant/calibration/accuracy.h"

/* A source of error: the rounding of one tensor, or of the constants that meet it, or both. */
typedef struct {
    VEC(Value *) values; /* the tensor, and those that only move its elements */
    bool of_tensor, of_constants;
    double *losses; /* that it causes alone, for each part */
} Noise;

typedef VEC(Noise) Noises;

/* For the float graph, with the roles, the grids and the rounded weights of a plan that was tried. */
Noises measure_noises(Calibration *c, const References *r);

/* One plan of a series, of which each keeps more in float than the one before. */
typedef struct {
    bool *kept;      /* as in `Calibration` */
    double expected; /* the loss of the worst part */
    double cost;     /* the share of the model's work that is in float, plus that of its weights */
} MixedPlan;

typedef VEC(MixedPlan) MixedPlans;

/* The series starts with the present plan, which had `losses`, and ends before the last layer would be in float. */
MixedPlans rank_plans(Calibration *c, const References *r, Noises noises, const double *losses);

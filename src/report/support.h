/* What a target makes of a core op, measured by taking the op's sample through the target's passes. */
#pragma once

#include "passes/target.h"
#include "report/trial.h"

/* From worst to best. */
typedef enum {
    SUPPORT_NONE,
    SUPPORT_DECOMPOSED, /* it converts, but is built from other operators */
    SUPPORT_NATIVE,     /* the target has an operator of its own for it */
} Support;

/* A sample that ends with anything but a refusal is an INTERNAL error on `cx`. */
Support measure_support(Context *cx, Trials *trials, const Op *op, const Target *target);

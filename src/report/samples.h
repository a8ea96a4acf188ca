/* A small model for each core op, in which the op is used as models commonly use it. */
#pragma once

#include "ir/graph.h"

/* Its data comes from inputs, and only its weights and settings are constants, so it does not fold away.
 * Null after an error, which is ours. */
Model *sample_model(Context *cx, const Op *op);

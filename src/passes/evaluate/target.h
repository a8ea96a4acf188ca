/* The evaluator as a target: it takes every core op, and writes nothing. */
#pragma once

#include "passes/target.h"

extern const Target eval_target;
/* The same for a graph that was stored after its passes, and so gets none. */
extern const Target stored_eval_target;

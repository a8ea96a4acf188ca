/* Which values a model looks at, so that an error which is small elsewhere changes its answer. Rewrites and kernels may
 * take short cuts for the others. */
#pragma once

#include "ir/look.h"
#include "passes/pass.h"

/* Marks what the source tests for NaN or infinity, before such a test can be merged with one of a lowering's. */
void note_questions(const Graph *g);
/* Adds to the `looks` of each value. What a rule puts in a value's place keeps them; other new values have none. */
void find_looks(Model *m);

/* Whether each element of the op's result is one of its inputs', but for its sign or its dtype. */
bool only_chooses(const Op *op);

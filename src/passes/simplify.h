/* Simplification: the rules that serve every target. */
#pragma once

#include "passes/pass.h"

/* Folding, common subexpressions, no-ops, and chains of reshapes and transposes: every rule that is exact. A pass that
 * leaves such things behind runs this. It does nothing at `-O 0` but erase dead nodes. */
void clean_up(Job *job);

extern const Pass *const simplify_passes[];

/* Simplification: the rules that serve every target. */
#pragma once

#include "passes/pass.h"

/* Folding, common subexpressions, no-ops, and chains of reshapes and transposes: every rule that is exact. A pass that
 * leaves such things behind runs this. It does nothing at `-O 0` but erase dead nodes. */
void clean_up(Job *job);

/* Replaces a node whose inputs are constants by its results, whatever their size. Null where it cannot be evaluated. */
Value *fold_regardless(Builder *b, Node *n);
/* `v` as a constant, where it depends on constants alone and the rules left it unfolded to keep the file small: for a
 * target that needs it to be one. Null otherwise. */
Value *as_constant(Builder *b, Value *v);

/* All of it, as far as `-O` asks. */
extern const Pass simplify_pass;
/* After legalization: moves the scales and shifts that decompositions have made into the layers before them. */
extern const Pass fuse_decomposed_pass;

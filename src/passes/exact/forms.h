/* Where a value is looked at, and the target's kernels take a short cut, this pass puts a form that bears the look. */
#pragma once

#include "passes/simplify/looks.h"

extern const Pass exact_forms_pass;
extern const Rule digit_rules[], non_finite_rules[];
/* The looks at the node's result that the target's kernels for it would not bear. */
unsigned unmet_looks(const Builder *b, const Node *n);

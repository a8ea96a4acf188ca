/* How far the sizes that an archive records can be trusted.
 *
 * PyTorch traces as if no size were 1, and it bounds a size wherever that saves it a `min`. The calls themselves hold
 * beyond those assumptions, and the record does not. */
#pragma once

#include "ir/graph.h"

/* Drops the ranges and guards that only the record needs: that a size is not 0 or 1, and that a slice such as `x[-16:]`
 * keeps all of an axis. */
void lift_assumptions(Model *m);
/* Whether, at some sizes that the model admits, the shape rules and the record give other shapes. */
bool record_may_mislead(const Model *m, const Type *recorded, const Type *inferred);

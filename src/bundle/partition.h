/* The partitioner: groups the nodes of the main graph into as few parts as leave no cycle. */
#pragma once

#include "bundle/bundle.h"

/* Why the node may not be in a part, as text that lives as long as the context; null where it may. */
typedef const char *ReasonFn(void *state, const Node *n);

/* Gives the bundle its steps, in the order in which they run, in the context's arena. */
void partition(Bundle *bundle, ReasonFn *reason_against, void *state);

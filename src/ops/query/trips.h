/* How often a node runs its body. */
#pragma once

#include "ir/graph.h"

/* The places of a Loop's inputs, and of its body's. */
enum { LOOP_TRIPS, LOOP_CONDITION, LOOP_CARRIED };

/* Of a Loop, a Scan or a SequenceMap. Unknown for any other node, and where only running it would tell. */
Dim trip_count(Arena *a, const Node *n);

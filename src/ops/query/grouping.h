/* Merging neighbouring axes, for kernels that take only so many. */
#pragma once

#include "ir/type.h"

/* Which of `rank` merged axes each of a tensor's `axes` goes into. */
typedef struct {
    int rank, axes;
    int of[MAX_RANK];
} Grouping;

/* The kind of an axis that may join any other: it has size 1 in every tensor concerned, and no work is done along it.
 */
enum { IDLE = -1 };

/* Merges neighbours that are of one kind. It starts at the front, and stops once the rank is down to `enough`; with 0
 * it merges all that it can. The rank is at least 1. */
Grouping group_axes(int axes, const int *kinds, int enough);
/* The sizes of the merged axes. `dims` may lack leading axes. */
Dims grouped_dims(const Grouping *g, const Dims *dims);

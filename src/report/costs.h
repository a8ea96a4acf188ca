/* What a model costs to store and to run. */
#pragma once

#include "ir/graph.h"

typedef struct {
    int64_t elements, bytes;
} ParameterCount;

/* Of a model as it was read: the tensors that the file stores for its nodes, in bodies and functions too, each once. */
ParameterCount count_parameters(Arena *a, const Model *m);

typedef struct {
    Dim total;              /* unknown where `depends_on` is set */
    const char *depends_on; /* what is only known at run time, or null */
} FlopCount;

/* A multiply-add is two. A loop counts its body once for each trip, and an If its dearer branch. */
FlopCount count_flops(Arena *a, const Graph *g);

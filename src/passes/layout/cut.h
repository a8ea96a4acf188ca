/* A minimum cut: the cheapest way to answer yes or no at each vertex. */
#pragma once

#include "base/arena.h"

typedef struct {
    int to, next;
    int64_t room;
} Arc;

typedef struct {
    int first_arc, distance;
    int64_t excess;
} Vertex;

/* `(Network){a}` is empty. */
typedef struct {
    Arena *arena;
    VEC(Vertex) vertices;
    VEC(Arc) arcs; /* in pairs, one for each direction */
} Network;

#define FORBIDDEN (INT64_MAX / 2)

int add_vertex(Network *net);
/* A cost for that answer at `v`. */
void charge(Network *net, int v, bool answer, int64_t cost);
/* A cost for `answer` at `v` together with the other answer at `other`. */
void charge_pair(Network *net, int v, bool answer, int other, int64_t cost);

/* Ties go to yes. Its time is linear, so on a very hard network the answers may not be the cheapest. */
void find_cut(Network *net);
static inline bool says_yes(const Network *net, int v) { return net->vertices.at[v].distance < 0; }

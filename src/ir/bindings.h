/* Finds the values of a model's symbols from its inputs' actual sizes, and checks its ranges and guards. */
#pragma once

#include "ir/graph.h"

typedef struct Claim Claim;

typedef struct {
    Model *model;
    Status blame; /* of the errors that it records */
    Map values;   /* by symbol */
    VEC(Claim) claims;
} Bindings;

static inline Bindings bindings_in(Arena *a, Model *m, Status blame) {
    return (Bindings){.model = m, .blame = blame, .values = {.arena = a}};
}

/* Says that an axis of the input named `port`, which the model declares as `size`, has `value` elements. Axis -1
 * is the input's own value. */
void claim_size(Bindings *b, const char *port, int axis, Dim size, int64_t value);
/* Solves for what the claims decide. Fails where they contradict one another, a range or a guard. */
bool solve_bindings(Bindings *b);
/* `size`, with the values that are known put in. */
Dim bound_size(Bindings *b, Dim size);

/* Whether it surely fails where its difference is that. */
bool breaks_guard(const Guard *guard, Dim difference);
/* `n - 2*(n//2) == 0`. */
const char *guard_text(Arena *a, const Guard *guard);
/* `1..8`, `2..`. */
const char *bounds_text(Arena *a, Bounds bounds);

/* The IR's invariants: values are defined before use and in scope, the indices are current, every core node meets its
 * signature and shape rule, and the ports are sound. */
#pragma once

#include "ir/graph.h"

typedef struct {
    const Node *node; /* a graph's `results` for a problem of the graph itself */
    const char *message;
    Status status; /* BAD_INPUT where a model can be the cause, and INTERNAL where only an edit of ours can */
} Problem;

typedef VEC(Problem) Problems;

/* Lists every violation, in `a`, and leaves the context without an error. */
Problems find_problems(Arena *a, Model *m);
/* Makes the first violation an error. */
bool verify_model(Model *m);

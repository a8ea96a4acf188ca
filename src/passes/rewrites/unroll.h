/* Control flow for formats that have no subgraphs. */
#pragma once

#include "passes/rules.h"

/* For a target's own rules. A Loop that runs a fixed number of times is unrolled, and so is a Scan, which decomposes to
 * one. An If computes both branches, and selects with a Where. */
extern const Rule unroll_rules[];

/* The rule for a Loop, and whether it would apply within these bounds. */
Value *unroll(Builder *b, Node *n);
bool unrolls_to_few(Builder *b, const Node *n, int64_t most_steps, int64_t most_nodes);

/* A loop of any vocabulary. Its node's first outputs are carried from step to step; each of the others piles up. */
typedef struct {
    int64_t steps;     /* at least 1 */
    double step_nodes; /* how many nodes one step makes */
    Values carried;    /* into the first step */
    /* Builds one step, and gives a value for each of the node's outputs. */
    Values (*step)(Builder *b, const Node *n, int64_t index, Values carried);
    Value *(*pile)(Builder *b, Values parts);
} Unrolling;

/* Replaces the node's outputs, or refuses where that would make too many nodes. */
Value *unroll_steps(Builder *b, Node *n, const Unrolling *loop);

/* Control flow for formats that have no subgraphs. */
#pragma once

#include "passes/rules.h"

/* For a target's own rules. A Loop that runs a fixed number of times is unrolled, and so is a Scan, which decomposes to
 * one. An If computes both branches, and selects with a Where. */
extern const Rule unroll_rules[];

/* The rule for a Loop, and whether it would apply within these bounds. */
Value *unroll(Builder *b, Node *n);
bool unrolls_to_few(Builder *b, const Node *n, int64_t most_steps, int64_t most_nodes);

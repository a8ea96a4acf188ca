/* Control flow for formats that have no subgraphs. */
#pragma once

#include "passes/rules.h"

/* For a target's own rules. A Loop that runs a fixed number of times is unrolled, and so is a Scan, which decomposes to
 * one. An If computes both branches, and selects with a Where. */
extern const Rule unroll_rules[];

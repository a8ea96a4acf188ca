/* Where a bundle's nodes run, in a few lines for people. */
#pragma once

#include "bundle/bundle.h"
#include "passes/options.h"

/* The totals, and then the nodes outside, by op and reason: at most `most` lines of those. */
Strings placement_summary(Arena *a, const Bundle *bundle, int64_t most);

/* A Slice that steps backwards, for runtimes whose slices cannot. */
#pragma once

#include "ir/build.h"

bool slices_backwards(Arena *a, const Node *n);
/* Each such axis becomes a Gather. Null where there is none, or where a bound is dynamic. */
Value *reverse_by_gathering(Builder *b, Node *n);

/* A product of batches of matrices, for runtimes that multiply only one pair at a time. */
#pragma once

#include "ir/build.h"

/* `count` is the fixed number of matrices in the MatMul's result. */
Value *unfold_product(Builder *b, const Node *n, int64_t count);

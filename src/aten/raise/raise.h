/* Raising: from core ops back to PyTorch's calls. What has no row here, or a form that its row declines, is left to
 * its decomposition. */
#pragma once

#include "aten/build_call.h"
#include "ops/compose.h"

/* Replaces a core node by calls, and perhaps by simpler core nodes. */
Value *raise_node(Builder *b, Node *n);

/* The rest is what the files of rows share. Tables end with `{0}`. */
typedef struct Raising Raising;
struct Raising {
    const Op *op;
    Value *(*raise)(Builder *b, Node *n, const Raising *row);
    const char *call, *other; /* for the function to use */
};

extern const Raising tensor_raisings[], layer_raisings[];

/* The double with the fewest digits that the dtype rounds as it does `x`. */
double shortest_float(DType dtype, double x);
/* An element of a tensor of rank 0 or 1, as a Python number. It is computed from the sizes of the node's inputs or of
 * the model's where it can be, so that the result can be exported. */
Value *number_at(Builder *b, const Node *n, Value *v, int64_t index);
/* All of a vector's elements likewise. Refuses where their count is not known. */
Values numbers_in(Builder *b, const Node *n, Value *v);

/* What ONNX Runtime's CPU provider runs, and runs correctly: less than the standard allows. */
#pragma once

#include "formats/onnx/downgrade.h"

/* The newest opset that it loads. Later ones are taken to have the same kernels. */
int newest_loaded_opset(void);

/* The dtypes that it has kernels for at one of the schema's slots. */
DTypes listed_dtypes(const Schema *schema, char slot);
/* Those among them whose kernels work for this node. */
DTypes runtime_dtypes(const Node *n, const Schema *schema, char slot);

/* Why it would fail on the node, or compute something else, beyond what `runtime_dtypes` says; else null. */
const char *runtime_objection(Arena *a, const Node *n, const Schema *schema);
/* The part of that which is the work of its graph optimizer, and depends on the nodes before this one. */
const char *optimizer_fault(Arena *a, const Node *n);
/* Whether that optimizer may move a Transpose down to where `v` is used. */
bool transpose_reaches(const Value *v);
/* Whether some release has this op of `com.microsoft` or `ai.onnx.ml`. */
bool is_listed_op(const Op *op);

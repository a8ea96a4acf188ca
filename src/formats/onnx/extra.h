/* Operators beyond the standard that ONNX Runtime runs: its own, those that early opsets had, and `ai.onnx.ml`'s.
 *
 * Each has a function that builds its core form. The node is refused if that function never reads one of its inputs or
 * attributes, or gives no value for an output that is used. */
#pragma once

#include "ops/nn_shared.h"

#define RUNTIME_DOMAIN "com.microsoft"

typedef struct ExtraOp ExtraOp;

typedef struct {
    Builder *b;
    const Node *node;
    const ExtraOp *row;
    bool *read_inputs, *read_attrs;
    Value **results; /* a slot for each output, and at least MOST_EXTRA_RESULTS */
} Extra;

enum { MOST_EXTRA_RESULTS = 4 };

/* Tables end with `{0}`. */
struct ExtraOp {
    const char *name;
    Value *(*build)(Builder *b, Extra *e); /* returns the first output, and puts any others in `results` */
    const Op *op;                          /* for a function that several rows share */
};

extern const ExtraOp extra_layers[], extra_attentions[], extra_quantized[], extra_blocks[], early_ops[], ml_ops[];

/* Null where the node is none of them. */
const ExtraOp *extra_op_for(const Node *n);
/* It fails as `upgrade_node` does. */
Values build_extra(Builder *b, const Node *n);

/* The node is invalid without the first kind of input. The second may be null. */
Value *operand(Extra *e, int index);
Value *optional_operand(Extra *e, int index);
/* With that many axes. */
Value *ranked_operand(Extra *e, int index, int least, int most);
int64_t int_or(Extra *e, const char *name, int64_t otherwise);
double float_or(Extra *e, const char *name, double otherwise);
const char *text_or(Extra *e, const char *name, const char *otherwise);
/* Empty where the attribute is absent. */
Ints ints_in(Extra *e, const char *name);
Floats floats_in(Extra *e, const char *name);
/* Those that the node has, of the attributes with these names, which have spaces between them. */
Attrs attrs_named(Extra *e, const char *names);
/* Refuses the node unless each of these attributes is absent or has that value. */
void only_at(Extra *e, const char *names, double value);

/* `extra_attention.c`: what `com.microsoft.Attention` does with its queries, keys and values, which lie side by side.
 */
Value *attend_to_packed(Builder *b, Extra *e, Value *packed, Value *mask, Value *past, Value *bias);

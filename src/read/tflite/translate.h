/* Translating an operator: a function from its inputs to core ops, and a row in a table.
 *
 * The function sees a quantized input as the floats that it stands for, and its results are quantized as their tensors
 * are. A layer is built with its channels first, between transposes that the layout solver removes. */
#pragma once

#include "ops/nn_shared.h"
#include "read/tflite/reader.h"

typedef struct Translation Translation;

typedef struct {
    Builder *b;
    const Node *node;
    const Translation *row;
    Value **inputs;  /* as they are stored: quantized ones are integers, and complex ones have a last axis of 2 */
    Value **results; /* a slot for each output, and at least MOST_RESULTS */
} Operator;

enum { MOST_RESULTS = 4 };
enum {
    STORED_VALUES = 1, /* it takes and gives values as they are stored */
    MOVES_PARTS = 2,   /* of a complex first input, it moves the real parts and then the imaginary ones */
    TAKES_PAIRS = 4,
};

/* Tables end with `{0}`. */
struct Translation {
    const char *name;
    Value *(*build)(Builder *b, Operator *o); /* gives the first result; null applies `op` to the inputs */
    const Op *op;
    unsigned flags;
};

extern const Translation math_translations[], layer_translations[], tensor_translations[], index_translations[],
    control_translations[], detection_translations[];

/* The operator is invalid without the first kind. The second may be null. */
Value *input(Operator *o, int index);
Value *optional_input(Operator *o, int index);
Value *ranked_input(Operator *o, int index, int least, int most);
/* As i64. */
Value *index_input(Operator *o, int index);
/* These refuse what is not known before the model runs. */
Ints known_input(Operator *o, int index);
int64_t known_number(Operator *o, int index);
/* The input with its axes in that order. Weights are permuted before they are dequantized. */
Value *permuted_input(Operator *o, int index, Ints perm);
/* Integers of 32 or 64 bits stand for floats only here. May be null. */
Value *bias_input(Operator *o, int index);
static inline int64_t option(const Operator *o, const char *name) {
    return attr_of(o->node, name)->kind == ATTR_INT ? attr_int(o->node, name) : 0;
}
static inline double real_option(const Operator *o, const char *name) {
    return attr_of(o->node, name)->kind == ATTR_FLOAT ? attr_float(o->node, name) : 0;
}
static inline Ints list_option(const Operator *o, const char *name) {
    return attr_of(o->node, name)->kind == ATTR_INTS ? attr_ints(o->node, name) : (Ints){0};
}
Bytes custom_options(const Operator *o);
DType output_dtype(const Operator *o, int index);
/* Fills the slot of each output, and returns the first. */
Value *give_all(Operator *o, Values results);
/* Counted from the front. After an error it is 0. */
int axis_of(Builder *b, int64_t axis, int rank);

/* By one of the schema's ACTIVATION codes; and by the operator's own. */
Value *activation(Builder *b, int64_t code, Value *x);
Value *activated(Operator *o, Value *x);
/* Builds a subgraph's nodes in the builder's graph, and gives its outputs, of which there have to be `count`. */
Values translate_body(Builder *b, const Graph *body, Values inputs, int count);

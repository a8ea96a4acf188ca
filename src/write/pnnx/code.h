/* Writing `X_pnnx.py`. Text from the model reaches it only in string literals, or through `claim_identifier`. */
#pragma once

#include "write/pnnx/listing.h"

/* How tightly an expression binds, as Python has it. */
typedef enum { COMPARISON, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, UNARY, POWER, ATOM } Precedence;

typedef struct {
    const char *text;
    Precedence precedence;
} Code;

typedef struct {
    const Listing *listing;
    Arena *arena;
    Map names;              /* of the script, and of the locals of its functions */
    const char **arguments; /* of `forward`, by port */
    const char **variables; /* by value id: what holds it now. Null where its expression stands at its one use */
    Text classes;           /* the named tuples that the outputs need */
    Map class_names;
    bool uses_math;
} Script;

/* expression.c */
const char *tuple_of(Arena *a, Strings items);
const char *joined(Arena *a, Strings items);
Code value_code(Script *s, const Value *v);
Code literal_code(Script *s, const Attr *literal);
Code call_code(Script *s, const Operator *o);
/* `nn.Conv2d(3, 8, 3)`. */
const char *constructor_code(Script *s, const Operator *o);

/* forward.c: the body of `forward`. */
void print_forward(Script *s, Text *t);
/* contract.c: `check_inputs`, `sample_inputs` and `dynamic_sizes`. Returns whether any size is dynamic. */
bool print_contract(Script *s, Text *t);

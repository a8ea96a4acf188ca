/* Making core nodes. Each call checks the op's signature, infers the result's type, and folds small constants.
 *
 * After an error every call returns the model's poison value, so a chain of calls needs no checks. New nodes float
 * until whoever drives the builder places their results (see `ir/edit.h`). */
#pragma once

#include "ir/edit.h"
#include "ir/evaluate.h"

typedef enum { FOLD_SMALL, FOLD_NOTHING, FOLD_EVERYTHING } Folding;

typedef struct {
    Value *old, *with;
} Replacement;

struct Builder {
    Model *model;
    Context *cx;
    Arena *arena; /* the model's: for whatever a rule needs to allocate */
    Graph *graph;
    const Origin *origin; /* given to each new node */
    Folding folding;
    Arena *data;    /* FOLD_EVERYTHING: where results go */
    Runner *runner; /* FOLD_EVERYTHING: may be null */
    void *job;      /* see `passes/job.h`; null while a decomposition is evaluated */
    VEC(Replacement) replacements;
};

Builder builder_in(Graph *g, const Origin *origin);
/* For nodes that will replace `n`. */
static inline Builder builder_before(const Node *n) { return builder_in(n->graph, n->origin); }
/* A builder in a new, empty graph, to be a body of a node that `outer` makes. Give `.graph` its inputs and outputs. */
Builder builder_for_body(const Builder *outer);

/* Asks the driver of a rule to replace one more value. A null `with` is ignored. */
void also_replace(Builder *b, Value *old, Value *with);
/* Records what is wrong with the source's node, and returns poison. */
Value *invalid_node(Builder *b, const char *what);
/* Records why this valid node cannot be expressed, as `CAUSE; REMEDY`, and returns poison. */
Value *refuse(Builder *b, const char *pattern, ...) PRINTF_LIKE(2, 3);
/* The remedies that many reasons share. */
#define FIX_SIZES "; export with fixed sizes, or give them with --input-shape"
#define FIX_OPERAND "; make that a constant in the model, or with --fix-input"

/* Constants. The elements are copied, except those of `constant`. */
Value *constant(Builder *b, const Tensor *tensor);
Value *scalar_float(Builder *b, DType dtype, double value);
Value *scalar_int(Builder *b, DType dtype, int64_t value);
Value *constant_ints(Builder *b, Ints values); /* i64, rank 1 */
Value *constant_floats(Builder *b, DType dtype, Ints sizes, const double *values);

/* Binds attributes to the signature, pads inputs and outputs to it, and infers the types; it does not fold. `out_count`
 * matters for a variadic op only. Null after an error. */
Node *build_node(Builder *b, const Op *op, Values inputs, Attrs attrs, int out_count);
/* The same with folding; a foreign op is copied as it is, with outputs of unknown type. The result has at least one
 * value, and at least `out_count`. */
Values build_values(Builder *b, const Op *op, Values inputs, Attrs attrs, int out_count);

/* One argument of `OP`. */
typedef struct {
    enum { OPERAND_VALUE, OPERAND_VALUES, OPERAND_INT, OPERAND_FLOAT, OPERAND_INTS, OPERAND_ATTR, OPERAND_ATTRS } kind;
    union {
        Value *value;
        Values values;
        int64_t i;
        double f;
        Ints ints;
        Attr attr;
        Attrs attrs;
    };
} Operand;

Values build_operands(Builder *b, const Op *op, int out_count, const Operand *operands, int count);

/* `OP(b, Conv, x, w, NULL, ATTR("group", 2))` builds a node and gives its first output. The arguments are
 *  - a `Value *`, or NULL for an absent input; `Values`, for several;
 *  - a number, which becomes a scalar of the dtype that the signature gives it: that of the other inputs, as a rule;
 *  - `Ints`, which become a vector likewise;
 *  - an `Attr`; `Attrs`, for several. A later attribute overrides an earlier one, and ATTR_NONE gives the default.
 * `OUTPUTS` gives all the outputs; `count` says how many where the op is variadic. `APPLY` takes the op as a pointer.
 */
#define OP(b, op, ...) APPLY(b, &op_##op, __VA_ARGS__)
#define APPLY(b, op, ...) (build_operands(b, op, 1, OPERANDS(__VA_ARGS__)).at[0])
#define OUTPUTS(b, count, op, ...) build_operands(b, &op_##op, count, OPERANDS(__VA_ARGS__))

static inline Operand value_operand(void *v) { return (Operand){.kind = OPERAND_VALUE, .value = v}; }
static inline Operand values_operand(Values v) { return (Operand){.kind = OPERAND_VALUES, .values = v}; }
static inline Operand int_operand(int64_t i) { return (Operand){.kind = OPERAND_INT, .i = i}; }
static inline Operand float_operand(double f) { return (Operand){.kind = OPERAND_FLOAT, .f = f}; }
static inline Operand ints_operand(Ints ints) { return (Operand){.kind = OPERAND_INTS, .ints = ints}; }
static inline Operand attr_operand(Attr attr) { return (Operand){.kind = OPERAND_ATTR, .attr = attr}; }
static inline Operand attrs_operand(Attrs attrs) { return (Operand){.kind = OPERAND_ATTRS, .attrs = attrs}; }

#define OPERAND(x)                                                                                                     \
    _Generic((x),                                                                                                      \
        Value *: value_operand,                                                                                        \
        void *: value_operand,                                                                                         \
        Values: values_operand,                                                                                        \
        double: float_operand,                                                                                         \
        float: float_operand,                                                                                          \
        Ints: ints_operand,                                                                                            \
        Attr: attr_operand,                                                                                            \
        Attrs: attrs_operand,                                                                                          \
        default: int_operand)(x)

/* An argument that holds a bare comma, such as a compound literal, needs parentheses around it. */
#define OPERANDS(...)                                                                                                  \
    OPERANDS_N(COUNT_ARGUMENTS(__VA_ARGS__, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0), __VA_ARGS__)
#define COUNT_ARGUMENTS(a, b, c, d, e, f, g, h, i, j, k, l, m, n, count, ...) count
#define OPERANDS_N(count, ...) OPERANDS_OF(count, __VA_ARGS__)
#define OPERANDS_OF(count, ...) (const Operand[]){OPERANDS_##count(__VA_ARGS__)}, count
#define OPERANDS_1(x) OPERAND(x)
#define OPERANDS_2(x, ...) OPERAND(x), OPERANDS_1(__VA_ARGS__)
#define OPERANDS_3(x, ...) OPERAND(x), OPERANDS_2(__VA_ARGS__)
#define OPERANDS_4(x, ...) OPERAND(x), OPERANDS_3(__VA_ARGS__)
#define OPERANDS_5(x, ...) OPERAND(x), OPERANDS_4(__VA_ARGS__)
#define OPERANDS_6(x, ...) OPERAND(x), OPERANDS_5(__VA_ARGS__)
#define OPERANDS_7(x, ...) OPERAND(x), OPERANDS_6(__VA_ARGS__)
#define OPERANDS_8(x, ...) OPERAND(x), OPERANDS_7(__VA_ARGS__)
#define OPERANDS_9(x, ...) OPERAND(x), OPERANDS_8(__VA_ARGS__)
#define OPERANDS_10(x, ...) OPERAND(x), OPERANDS_9(__VA_ARGS__)
#define OPERANDS_11(x, ...) OPERAND(x), OPERANDS_10(__VA_ARGS__)
#define OPERANDS_12(x, ...) OPERAND(x), OPERANDS_11(__VA_ARGS__)
#define OPERANDS_13(x, ...) OPERAND(x), OPERANDS_12(__VA_ARGS__)
#define OPERANDS_14(x, ...) OPERAND(x), OPERANDS_13(__VA_ARGS__)

/* Builds a copy of `g`'s nodes in the builder's graph, with `inputs` for its inputs, and returns the copies of its
 * outputs: how a body or a function is inlined. Captures stay as they are. `arguments` answer the attributes that a
 * function's body refers to. */
Values build_inline(Builder *b, const Graph *g, Values inputs, Attrs arguments);

/* What an op is. `src/ops` defines the core ones; a foreign op is only a name.
 *
 * A signature reads `(INPUTS) {ATTRIBUTES} -> OUTPUTS; CONSTRAINTS`, where the attributes and constraints may be left
 * out:
 *
 *     (x: T, axes?: i64) {keepdims: int = 1} -> T; T: number
 *
 * - After a name, `?` makes it optional and `...` takes any number; on an output they follow the type.
 * - An input's type is a variable (`T`, `T1`), dtypes (`i64`, `i32|i64`, `float`), `seq` and one of those, or `value`
 *   for anything at all. A variable without a constraint takes any dtype.
 * - An output's type is a variable or a dtype; otherwise (`any`, `value`) the shape rule gives it.
 * - An attribute's kind is one of `attr_kind_name`. Without `?` or a default it is required. */
#pragma once

#include "ir/graph.h"

typedef struct Builder Builder;
typedef struct Eval Eval;
typedef struct Infer Infer;

/* Builds what replaces the node's first output, and gives the others through `also_replace`. Returns null where it
 * does not apply, or `refuse` to say why. */
typedef Value *RewriteFn(Builder *b, Node *n);

enum {
    OP_RANDOM = 1,     /* never folded or merged */
    OP_EXTENSION = 2,  /* not an ONNX op */
    OP_COMMUTES = 4,   /* its two inputs may change places */
    OP_ANY_RANK = 8,   /* its shape rule copes with inputs of unknown rank */
    OP_UNFOLDED = 16,  /* stays a node even on constants, because targets read meaning into it */
    OP_VIEW = 32,      /* it gives views of its first input */
    OP_POINTWISE = 64, /* each output element depends on the broadcast inputs' elements at its own position alone */
    OP_PURE = 128,     /* a foreign op that may be merged with its equal */
    OP_INTERNAL = 256, /* no source has it, and users never name it */
};

struct Op {
    const char *name;
    int id;                  /* the core ops are numbered from 1, and a foreign one has 0 */
    const char *signature;   /* null for a foreign op */
    void (*shape)(Infer *s); /* see `ir/infer.h` */
    void (*eval)(Eval *e);   /* see `ir/evaluate.h`; without one, the decomposition is evaluated */
    RewriteFn *decompose;    /* into simpler ops, for any target that lacks this one */
    unsigned flags;
    const void *data;            /* for a shape rule or evaluator that several ops share */
    Dim (*flops)(const Node *n); /* where that is more than one for each output element; a multiply-add is two */

    const char *domain; /* these two are set for a foreign op only */
    int version;
};

static inline bool is_foreign(const Op *op) { return op->domain != NULL; }
/* The model's one op of that name. */
const Op *foreign_op(Model *m, const char *domain, const char *name, int version);
/* `Conv`, or `domain.name`. */
const char *op_full_name(Arena *a, const Op *op);
/* Null where the op calls none of the model's functions. */
const Function *function_of(const Model *m, const Op *op);
/* Whether running the node twice on the same inputs must give the same outputs. */
bool is_pure(const Node *n);
/* `ops` ends with null. */
bool is_among(const Op *op, const Op *const *ops);
#define AMONG(op, ...) is_among(op, (const Op *const[]){__VA_ARGS__, NULL})

enum { MAX_PARAMETERS = 24, NO_VARIABLE = -1 };

/* An input or an output. */
typedef struct {
    const char *name;
    bool optional, variadic, sequence, anything;
    int variable;
    DTypes dtypes;
} Slot;

typedef struct {
    int in_count, out_count, attr_count;
    Slot in[MAX_PARAMETERS], out[MAX_PARAMETERS];
    Attr defaults[MAX_PARAMETERS];
    AttrKind kinds[MAX_PARAMETERS];
    bool required[MAX_PARAMETERS];
} Signature;

/* Parsed on first use. */
const Signature *signature_of(Model *m, const Op *op);
/* A variadic slot serves every index from its own on. Null beyond the last. */
const Slot *input_slot(const Signature *s, int index);
const Slot *output_slot(const Signature *s, int index);
/* The slot's dtype, where it allows only one. */
DType only_dtype(const Slot *slot);

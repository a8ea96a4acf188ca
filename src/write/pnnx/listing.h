/* The model as a list of operators in Python's terms. The graph file and the script are two prints of it. */
#pragma once

#include "aten/program.h"
#include "formats/pnnx/spelling.h"
#include "write/file_set.h"

/* An argument. ATTR_INPUT counts among the node's inputs. */
typedef struct {
    const Key *key;
    Attr value;
    bool at_default;
} Field;

typedef struct {
    const char *name;
    const Tensor *tensor;
} Weight;

typedef struct {
    const Node *node;
    const Spelling *spelling;
    const NumberFunction *number; /* where it is one of Python's functions on numbers */
    VEC(Field) fields;
    VEC(Weight) weights; /* that a module holds */
    const char *name;    /* in the graph file */
    const char *member;  /* of a module: in the script's class */
} Operator;

/* A tensor that the model itself holds: a constant, or a state. */
typedef struct {
    const Value *value;
    const Tensor *tensor;
    const char *name, *member;
    bool is_parameter;
} Stored;

typedef struct {
    Job *job;
    Model *model;
    Arena *arena;
    FileSet files;
    const Program *program; /* null for ONNX input */
    Operator *operators;    /* by node id */
    Stored **stored_as;     /* by value id */
    VEC(Stored *) stored;
    VEC(int) inputs;                          /* the ports that a caller passes */
    int output_count;                         /* of plain ports */
    const Tree *input_tree, *output_tree;     /* null where the ports are not the source's */
    Map names;                                /* of operators */
    const char **input_names, **output_names; /* by port */
} Listing;

Listing list_operators(Job *job, const char *path);
/* Chooses the node's spelling, and fills in its fields and weights. */
Operator spell_call(Vocabulary *vocabulary, Arena *a, const Node *n);

Operator spell_attention(Arena *a, const Node *n);
/* Whether the source had this very module. */
bool was_module(const Node *n, const char *type);
static inline bool is_constant_number(const Value *v) { return is_constant(v) && is_python_number(v); }

/* `name`, or that with a number after it, which `taken` then holds. */
const char *claim_name(Map *taken, const char *name);
/* A set of names that holds Python's keywords, and `reserved`, which has spaces between its words. */
Map python_names(Arena *a, const char *reserved);
/* An identifier that resembles `name`, which is any text. `kind` goes before one that would not start with a letter. */
const char *claim_identifier(Map *taken, const char *name, const char *kind);

void write_graph_file(Listing *l, Sink *sink);
void write_weights_file(const Listing *l, Sink *sink);
/* The line that it starts with, and all of it. */
extern const char PNNX_SCRIPT_TITLE[];
const char *pnnx_script(const Listing *l);

/* What the files that encode a view share. */
#pragma once

#include "formats/onnx/fields.h"
#include "formats/onnx/source.h"
#include "ir/op.h"
#include "write/onnx/view.h"

/* Names that must differ from one another. */
typedef struct {
    Map owners;   /* by name: what has it, or has reserved it */
    Map suffixes; /* by name: how many numbered forms were tried */
} Names;

/* The constants that a graph will list as its initializers, in order of first use. */
typedef VEC(const Value *) Initializers;

typedef struct {
    Context *cx;
    Arena *arena;
    const Model *model;
    const OnnxModel
        *source; /* null unless the model was read from ONNX: then no record is one of `formats/onnx/source.h` */
    Encoding how;
    PbDraft out;
    bool lists_initializers; /* among the inputs, as IR 3 demands */
    bool has_namesakes;      /* two symbols have one name */
    bool keeps_traces;       /* the model is only serialized, and not converted */
    int ir_version;          /* the least that what was written needs */

    Names value_names, node_names;
    Map names;         /* by value */
    Map constants;     /* by content or by view: the first such constant */
    Map origins;       /* those whose doc string and metadata were written */
    Map open_graphs;   /* by graph: its `Initializers` while it is being written */
    Initializers root; /* of the view's own graph, and of any other that is not open */

    OnnxImports imports;
    Map imported;  /* by domain */
    Map functions; /* the model's, by domain and name */
    Map listed;    /* those among them that are in `called` */
    VEC(const Function *) called;
} Encoder;

/* view.c */

/* A graph where it stands: its captures are not among its inputs. */
View view_of_body(Arena *a, const Graph *g);

/* names.c */

/* Gives the ports their names, and reserves the source's for the other values. Returns the outputs' names; where one
 * is not its value's, the graph needs an Identity. */
const char **name_ports(Encoder *e, const View *view);
/* Makes a constant an initializer too, the first time. */
const char *name_of(Encoder *e, const Value *v);
const char *fresh_name(Names *names, const char *wanted, const void *owner);

/* tensors.c */

/* `name` may be null. `label` is what the caller of `Encoding.place` is told then. */
void put_tensor(Encoder *e, uint32_t field, const char *name, const char *label, const Tensor *t);
void put_sparse_tensor(Encoder *e, uint32_t field, const char *name, const char *label, const Tensor *t);
static inline bool is_sparse(const Tensor *t) { return t->source && ((const OnnxTensor *)t->source)->values; }
void put_type(Encoder *e, uint32_t field, const Type *type);
/* `declared` may be null. */
void put_value_info(Encoder *e, uint32_t field, const char *name, const Type *type, const OnnxValue *declared);
/* ONNX's code, with a note of the IR version that it needs. */
int use_dtype(Encoder *e, DType dtype);

/* graph.c */

void put_view(Encoder *e, const View *view);
void put_body(Encoder *e, uint32_t field, const Graph *g);

/* nodes.c */

void put_node(Encoder *e, uint32_t field, const Node *n);
void put_attribute(Encoder *e, uint32_t field, const Attr *attr, const char *label);

/* model.c */

/* Imports the op's domain, and has its function written. Returns the record of that function, or null. */
const OnnxFunction *use_op(Encoder *e, const Op *op);

#define FIELD(number) ((uint32_t)1 << (number))
/* Copies those fields of a message of the source. */
void carry_fields(Encoder *e, Bytes message, uint32_t fields);
/* The same for its doc string and its metadata, but without stack traces and folders. */
void carry_remarks(Encoder *e, Bytes message, uint32_t doc, uint32_t metadata);

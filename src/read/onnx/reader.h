/* What the files of the ONNX reader share. */
#pragma once

#include "codec/protobuf_read.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/source.h"
#include "ir/edit.h"

typedef struct {
    Context *cx;
    Model *model;
    Arena *keep; /* the context's: for the records, and for elements that had to be decoded */
    Arena work;  /* until the model is read */
    OnnxModel *source;
    const OnnxImports *imports; /* of the function that is being read; else null */
    Map functions;              /* from a function's op at version 0, to the op that calls it */
    const Mapping *only_data;   /* of an embedded model; else null */
    Map data_files;             /* by location */
    bool met_negative_size;     /* in a declared type */
} Reader;

/* The names that a graph defines, inside those of the graphs around it. */
typedef struct Scope {
    const struct Scope *outer;
    Graph *graph;
    OnnxGraph *source;
    Map values;
} Scope;

typedef VEC(Bytes) Fields;

/* For `%.*s`. */
#define SHOWN(bytes) (int)min_int((int64_t)(bytes).size, 200), (bytes).size ? (const char *)(bytes).at : ""

/* Each payload of a repeated field, in the work arena. */
Fields all_fields(Reader *r, Bytes message, uint32_t number);
/* As a string that lives as long as the context. */
const char *keep_name(Reader *r, Bytes name);
const char *name_field(Reader *r, Bytes message, uint32_t number);

/* Checks the whole file, the parts that are never read too: that it parses, that its nesting is bounded, and that no
 * tensor claims to lie at a memory address. All that follows relies on this. `checks_text` also asks for UTF-8, which
 * is one of the few signs of damage in a file without a checksum. */
bool screen_model(Context *cx, Bytes message, bool checks_text);

/* The op that a NodeProto calls. */
const Op *read_op(Reader *r, Bytes node);
/* The NodeProtos in an order in which they can run: their own, where that is one. */
Fields sort_nodes(Reader *r, Fields nodes);
void read_main_graph(Reader *r, Bytes message);
Graph *read_body(Reader *r, const Scope *outer, Bytes message);
Graph *read_function_body(Reader *r, Bytes message);
/* `scope` may be null. */
Attr read_attribute(Reader *r, const Scope *scope, Bytes message);
const Origin *read_origin(Reader *r, Bytes node, const Op *op);

/* From a TypeProto. An input of the main graph gets a symbol of its own for each size that is not a number. */
const Type *read_type(Reader *r, Bytes message, bool is_port);
/* Never null. */
const Tensor *read_tensor(Reader *r, Bytes message);
const Tensor *read_sparse_tensor(Reader *r, Bytes message);
/* Maps the data of an external tensor, whose dtype, sizes and record are set. */
void map_external_data(Reader *r, Tensor *t, OnnxTensor *source);

/* What the ONNX reader keeps beside the IR, so that a model can be written back without loss.
 *
 * Each record holds its `message`, as it lies in the mapped file and already checked to be well formed. What the IR has
 * no use for (doc strings, metadata, denotations, annotations) is carried by copying those fields from it. The records
 * live as long as the context, and are there only where `onnx_model_of` gives one. A value or a tensor that a pass
 * made has none, and a node that a pass made shares the origin of the one it replaced.
 *
 * In the IR as it is read:
 *  - the domain `ai.onnx` is "", and a function with an overload, like its calls, has the op name `NAME:OVERLOAD`;
 *  - an attribute's `source_kind` is its AttributeType; an element type is an ATTR_INT that holds ONNX's code; strings,
 *    tensors, graphs and types in lists are an ATTR_LIST; a sparse tensor is a dense one whose record has the parts;
 *  - an output that was left out has the name "". */
#pragma once

#include "ir/graph.h"

typedef struct {
    const char *domain;
    int version;
} OnnxImport;

typedef VEC(OnnxImport) OnnxImports;

/* `Model.record` */
typedef struct {
    Bytes message; /* ModelProto */
    const Mapping *file;
    int64_t ir_version;
    OnnxImports imports;
    int opset; /* of the default domain; 0 where it imports none */
} OnnxModel;

extern const char ONNX_RECORD[];
/* Null for a model that was not read from ONNX. */
static inline const OnnxModel *onnx_model_of(const Model *m) { return record_of_kind(m->record, ONNX_RECORD); }
static inline bool is_from_onnx(const Model *m) { return onnx_model_of(m) != NULL; }
/* 0 for such a model. */
static inline int source_opset(const Model *m) { return is_from_onnx(m) ? onnx_model_of(m)->opset : 0; }

/* `Graph.source`. A function's body has one too, whose message is the FunctionProto. */
typedef struct {
    Bytes message; /* GraphProto */
    VEC(Value *)
    initializers; /* the constants that it defines, used or not: the dense ones first, in the file's order */
    Map declared; /* by name: the `OnnxValue` of each input, output and value_info */
} OnnxGraph;

/* `Value.source`, of a value that is declared or is an initializer. */
typedef struct {
    Bytes message;          /* ValueInfoProto, or empty */
    const Type *type;       /* as declared, or null. Except for an input of the main graph, its sizes are only hints */
    const Graph *owner;     /* of an initializer: the graph that defines it */
    bool has_negative_size; /* for one that is not known, which the checker would take at its word */
} OnnxValue;

/* `Origin.source` */
typedef struct {
    Bytes message; /* NodeProto */
} OnnxNode;

/* `Tensor.source`, also of a `Port.initial`. */
typedef struct {
    Bytes message;        /* TensorProto, or SparseTensorProto */
    const char *location; /* of external data, as the file gives it; else null. `Tensor.file` maps it */
    uint64_t offset, length;
    const Tensor *values, *indices; /* of a sparse tensor, each with a record of its own; indices keep their dtype */
} OnnxTensor;

/* `Function.source` */
typedef struct {
    Bytes message; /* FunctionProto */
    const char *name, *overload;
    OnnxImports imports;
} OnnxFunction;

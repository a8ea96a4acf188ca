/* A part of a model as the bytes of an ONNX file. The target, the serialization API and partitions all write this way.
 * Nothing here edits the model, or allocates in its context. */
#pragma once

#include "codec/protobuf_write.h"
#include "ir/graph.h"

typedef struct {
    const Graph *graph;
    VEC(const Node *) nodes; /* of that graph, in its order */
    VEC(Value *) inputs, outputs;
    const Port *input_ports, *output_ports; /* one for each; where null, the values keep their own names */
    bool whole;                             /* it is all of the graph */
} View;

/* The main graph, or a body, whose captures follow its own inputs. */
View view_of_graph(Arena *a, const Graph *g);
/* `nodes` are in the order of their graph. The inputs are the values, constants aside, that they take from elsewhere;
 * the outputs are theirs that are used elsewhere. */
View view_of_nodes(Arena *a, const Graph *g, const Node *const *nodes, int64_t count);

typedef struct {
    const char *location; /* null: in the message itself */
    uint64_t offset, length;
} DataPlace;

/* Decides where a tensor's elements go, and sees to it that they get there. It may record an error. */
typedef DataPlace PlaceFn(void *state, const char *name, const Tensor *t);

typedef struct {
    int opset;      /* at which core nodes are spelled: see `formats/onnx/downgrade.h` */
    bool as_read;   /* no pass has touched the model: names, types and initializers stay as its file had them */
    PlaceFn *place; /* asked once about each tensor but those of strings, in the order of writing; may be null */
    void *state;
} Encoding;

/* A ModelProto, in `a`, to be streamed with `pb_stream` if it is within PB_MAX_SIZE. Errors go to `a`'s context. */
PbDraft encode_view(Arena *a, const View *view, const Encoding *how);
/* The IR version that such a ModelProto declares. */
int encoded_ir_version(const PbDraft *model);

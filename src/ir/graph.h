/* The one IR: a model of graphs, nodes and values, in SSA form and in execution order.
 *
 * Anyone may read these structures. Only `ir/edit.h` writes to a node, a value or a graph once it is in the model, so
 * producers and uses are always current and every edit can be taken back. */
#pragma once

#include "ir/attr.h"

typedef struct Generation Generation;
typedef struct Model Model;
typedef struct Node Node;
typedef struct Op Op;
typedef struct Source Source;
typedef struct Use Use;
typedef struct Value Value;

/* Integer tensors up to this many elements carry them as expressions. */
enum { MAX_ELEMENTS = 64 };

typedef struct {
    Value *const *at;
    int count;
} Values;

#define VALUES(...) ((Values){(Value *const[]){__VA_ARGS__}, COUNT_OF(((Value *const[]){__VA_ARGS__}))})

/* A node's output, a graph's input, or a constant. A constant belongs to no graph and serves any. A body may use the
 * values of the graphs around it directly; those are its captures. */
struct Value {
    const Type *type;
    const char *name; /* a hint from the source: may be null, and need not be unique */
    Node *producer;
    int index;            /* among its producer's outputs, or its graph's inputs */
    Graph *graph;         /* null for a constant */
    const Tensor *tensor; /* set only for a constant */
    const Dim *elements;  /* of a small integer or bool tensor, row-major, or null; some may be unknown */
    Use *uses;
    unsigned looks;     /* a hint, which is set directly and never taken back: see `passes/simplify/looks.h` */
    int64_t id;         /* below `Model.value_ids`: an index for side tables. Never order anything by it */
    const void *source; /* the reader's own record, for a writer of the same format */
};

struct Use {
    Node *node;
    int index; /* among the node's inputs */
    Use *prev, *next;
};

/* Where a node came from, for messages and reports. Any field may be null. Nodes that replace it share it. */
typedef struct {
    const char *name, *op; /* the source's own */
    const char *module;    /* `encoder.layers.0.attention` */
    const char *location;  /* `model.py:42` */
    const void *source;    /* the reader's own record, for a writer of the same format */
} Origin;

typedef enum { NODE_FLOATING, NODE_PLACED, NODE_ERASED } NodeState;

/* A core node has a slot for every input, output and attribute in its op's signature. An absent input is null, an
 * absent attribute is ATTR_NONE, and an output that nobody wants has no uses. */
struct Node {
    const Op *op;
    Value **in, **out;
    int in_count, out_count;
    Attrs attrs;
    Graph **bodies; /* the graphs among its attributes, in their order */
    int body_count;
    const Origin *origin; /* never null */
    Graph *graph;
    Node *prev, *next;
    Use *uses; /* one for each input */
    NodeState state;
    int64_t id; /* below `Model.node_ids`, like a value's */
};

struct Graph {
    Model *model;
    Node *owner; /* null for the main graph and for a function's body */
    Value **in;
    int in_count;
    Node *results; /* a pseudo-node that closes the ring of nodes; its inputs are the graph's outputs */
    const char *name;
    const void *source; /* the reader's own record */
};

typedef enum {
    PORT_PLAIN,
    PORT_STATE,   /* an input that the model keeps between calls, or the output that is its next value */
    PORT_WRITTEN, /* an output that is what the source leaves in the caller's input */
} PortRole;

/* An input or output of the main graph. Plain ports come first. Names are unique among the inputs. */
typedef struct {
    const char *name;
    PortRole role;
    int input;                 /* of an output that is not plain: the input that it updates */
    const Tensor *initial;     /* of an input: a state's first value, or a default that the caller may override */
    DType source_dtype;        /* where the graph holds it otherwise: complex as a trailing axis of 2, bf16 as f32 */
    const Tensor *first_value; /* of an input that was a state: what the caller has to pass at first */
    bool was_written;          /* of an output that `--state io` made plain: it is what the source leaves in `input` */
    bool channels_last;        /* an option has moved its axis 1 to the end */
    bool channels_first;       /* or its last axis to place 1 */
    bool is_image;             /* it takes pixels, and the model normalizes them */
} Port;

/* The source's axis that is that axis of the port, whose last one, a complex number's aside, is `last`. */
static inline int source_axis(const Port *port, int axis, int last) {
    if (!axis || axis > last) return axis;
    if (port->channels_last) return axis == last ? 1 : axis + 1;
    return !port->channels_first ? axis : axis == 1 ? last : axis - 1;
}

/* What the source assumed about its sizes, beyond the symbols' bounds. */
typedef struct {
    Dim difference;
    enum { GUARD_ZERO, GUARD_NONZERO, GUARD_NOT_NEGATIVE } holds;
} Guard;

/* A graph that foreign nodes call by name. */
typedef struct {
    const Op *op;
    Graph *body;
    Attrs defaults; /* its attributes: ATTR_NONE where one has no default */
    const void *source;
} Function;

/* What a reader keeps about the whole model. Its format's header has a function that gives it, or else null. */
typedef struct {
    const void *kind; /* the address of an object of that format's */
    const void *at;
} Record;

static inline const void *record_of_kind(Record record, const void *kind) {
    return record.kind == kind ? record.at : NULL;
}

typedef struct Undo Undo;
typedef struct Store Store;

struct Model {
    Context *cx;
    Arena arena;   /* all that the graphs hold; rewound with the journal */
    Arena scratch; /* for work that marks it and rewinds it */
    Symbols symbols;
    Graph *graph;
    const Port *inputs, *outputs; /* one for each of the main graph's */
    VEC(Guard) guards;            /* these two grow in the context's arena, outside the journal */
    VEC(Function) functions;
    const Source *source; /* the format of the file that it was read from, or null; see `passes/source.h` */
    Record record;
    int64_t source_nodes; /* how many nodes the file held */

    /* A source may have several entry points. Each is a model of its own, and they share weights and state. */
    const char *entry; /* its name; null where a model is one call without a name */
    Model *next_entry;
    const Generation *generation; /* where the entry points together generate text; see `passes/generation.h` */

    Value *poison; /* what a builder returns after an error: a rank-0 f32 that is safe to query */
    int64_t node_ids, value_ids;
    int64_t placed_nodes;   /* in all graphs and functions; the edits keep it, since a walk of a large graph is slow */
    int64_t misfits;        /* how often a shape rule has rejected a node that fits its signature */
    int64_t lacking_dtypes; /* how often a signature has rejected a node for the dtype of a tensor */
    Map signatures, foreign_ops, row_indexes;
    Map broadcasts, broadcast_operands; /* see `undecided_broadcast` */
    VEC(Undo) journal;
    int open_marks;
    Store *stores;
};

/* An empty model, which lives as long as the context. */
Model *model_new(Context *cx);

static inline Values inputs_of(const Node *n) { return (Values){n->in, n->in_count}; }
static inline Values outputs_of(const Node *n) { return (Values){n->out, n->out_count}; }
static inline Values graph_inputs(const Graph *g) { return (Values){g->in, g->in_count}; }
static inline Values graph_outputs(const Graph *g) { return inputs_of(g->results); }
static inline bool is_results(const Node *n) { return n == n->graph->results; }

/* The loop's body may erase the current node. */
#define EACH_NODE(n, g) for (Node *n = (g)->results->next; n != (g)->results; n = n->next)
/* Bodies too, each right after its owner. Each graph's `results` is left out. */
#define EACH_NODE_DEEP(n, g) for (Node *n = next_deep((g), NULL); n; n = next_deep((g), n))
#define EACH_USE(u, v) for (const Use *u = (v)->uses; u; u = u->next)
Node *next_deep(const Graph *root, const Node *n);
int64_t count_nodes(const Graph *g);

/* Whether `inner` is `outer`, or nested in it. */
bool graph_is_within(const Graph *inner, const Graph *outer);
/* The values from outside that the node's bodies use, constants aside, in order of first use. */
Values captures_of(Arena *a, const Node *n);

static inline DType dtype_of(const Value *v) { return v->type->dtype; }
static inline int rank_of(const Value *v) { return v->type->rank; }
/* A negative axis counts from the end. Unknown where there is no such axis. */
Dim dim_at(const Value *v, int64_t axis);
/* The size as a number, or -1 where it is not one. */
int64_t size_at(const Value *v, int64_t axis);
/* An unknown rank gives no sizes. */
Dims dims_of(const Value *v);
static inline Dim count_of(const Value *v) { return type_count(v->type); }
/* Of the sizes of the axes from `from` up to, but without, `to`. */
Dim product_between(const Value *v, int from, int to);
static inline bool is_static(const Value *v) { return type_is_static(v->type); }
bool are_static(Values values);

/* These accept a null value. */
static inline bool is_constant(const Value *v) { return v && v->tensor; }
static inline bool is_used(const Value *v) { return v && v->uses; }
static inline bool has_one_use(const Value *v) { return is_used(v) && !v->uses->next; }
static inline Node *only_user(const Value *v) { return has_one_use(v) ? v->uses->node : NULL; }
/* The node that makes `v`, if it has this op. */
static inline Node *producer(const Value *v, const Op *op) {
    return v && v->producer && v->producer->op == op ? v->producer : NULL;
}

/* Whether any output from `first` on is used. */
static inline bool outputs_are_used(const Node *n, int first) {
    while (first < n->out_count && !is_used(n->out[first])) first++;
    return first < n->out_count;
}
/* Whether the inputs' dtypes and ranks are known, which nearly every shape rule and decomposition needs. */
bool is_ranked(const Node *n);

/* An integer tensor's elements, as far as they are known: unknown ones are `dim_unknown()`. False where `v` is null, or
 * not even their count is known. */
typedef struct {
    const Dim *at;
    int64_t count;
} DimList;
bool known_dims(Arena *a, const Value *v, DimList *dims);
/* The same, where all are numbers. */
bool known_ints(Arena *a, const Value *v, Ints *ints);
/* Where `v` has exactly one element, and it is known. */
bool known_int(Arena *a, const Value *v, int64_t *value);
bool known_float(Arena *a, const Value *v, double *value);

/* Attributes by name. An absent one reads as 0, "" or an empty list. So does one that a core op's signature lacks, but
 * that is an INTERNAL error. */
const Attr *attr_of(const Node *n, const char *name);
static inline bool has_attr(const Node *n, const char *name) { return attr_of(n, name)->kind != ATTR_NONE; }
static inline int64_t attr_int(const Node *n, const char *name) { return attr_of(n, name)->i; }
static inline double attr_float(const Node *n, const char *name) { return attr_of(n, name)->f; }
static inline Ints attr_ints(const Node *n, const char *name) { return attr_of(n, name)->ints; }
static inline Floats attr_floats(const Node *n, const char *name) { return attr_of(n, name)->floats; }
static inline DType attr_dtype(const Node *n, const char *name) { return (DType)attr_of(n, name)->i; }
static inline Graph *attr_graph(const Node *n, const char *name) { return attr_of(n, name)->graph; }
const char *attr_string(const Node *n, const char *name);
static inline bool attr_is(const Node *n, const char *name, const char *s) {
    return same_text(attr_string(n, name), s);
}
/* For code that serves several ops, of which only some have the attribute: on the others it is absent. */
const Attr *attr_if_any(const Node *n, const char *name);

/* "aten.conv2d.default 'conv2d_3' in layer1.0.conv1 (resnet.py:92)", with whatever of that is known. */
const char *describe_node(Arena *a, const Node *n);

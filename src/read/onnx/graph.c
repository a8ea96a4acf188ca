/* Graphs and function bodies: the names that they define, and their nodes. */
#include "ir/op.h"
#include "read/onnx/reader.h"

enum { FIRST_IR_WITH_DEFAULTS = 4 };

static Scope open_scope(Reader *r, const Scope *outer, Graph *g, Bytes message) {
    OnnxGraph *source = NEW(r->keep, OnnxGraph, 1);
    *source = (OnnxGraph){.message = message, .declared = {.arena = r->keep}};
    g->source = source;
    return (Scope){.outer = outer, .graph = g, .source = source, .values = {.arena = &r->work}};
}

static Value *look_up(Reader *r, const Scope *scope, Bytes name) {
    for (; scope; scope = scope->outer) {
        Value *v = map_get(&scope->values, name);
        if (v) return v;
    }
    fail(r->cx, BAD_INPUT, "'%.*s' is used, but nothing defines it", SHOWN(name));
    return NULL;
}

/* Names a new value, and gives it what was declared about that name. */
static void define(Reader *r, Scope *scope, Value *v, Bytes name) {
    v->name = keep_name(r, name);
    if (!name.size) return;
    void **slot = map_slot(&scope->values, name);
    if (*slot) fail(r->cx, BAD_INPUT, "'%s' is defined twice", v->name);
    *slot = v;
    const OnnxValue *declared = v->source = map_get(&scope->source->declared, name);
    if (declared && declared->type && !is_constant(v)) v->type = declared->type;
}

/* The first declaration of a name holds. */
static void declare_all(Reader *r, Scope *scope, uint32_t number, bool are_ports) {
    EACH_FIELD (f, r->cx, scope->source->message) {
        if (f.number != number) continue;
        Bytes name = pb_find_bytes(r->cx, f.payload, INFO_NAME), type = pb_find_bytes(r->cx, f.payload, INFO_TYPE);
        if (map_get(&scope->source->declared, name)) continue;
        r->met_negative_size = false;
        OnnxValue declared = {f.payload, type.size ? read_type(r, type, are_ports) : NULL};
        declared.has_negative_size = r->met_negative_size;
        *map_slot(&scope->source->declared, name) = COPY(r->keep, OnnxValue, &declared, 1);
        blame(r->cx, "the type of '%.*s'", SHOWN(name));
    }
}

static Values read_inputs(Reader *r, const Scope *scope, Bytes node) {
    Fields names = all_fields(r, node, NODE_INPUT);
    Value **values = NEW(&r->work, Value *, names.count);
    for (int64_t i = 0; i < names.count; i++)
        if (names.at[i].size) values[i] = look_up(r, scope, names.at[i]);
    return (Values){values, (int)names.count};
}

static Attrs read_attributes(Reader *r, const Scope *scope, Bytes node) {
    VEC(Attr) attrs = {0};
    Map seen = {.arena = &r->work};
    EACH_FIELD (f, r->cx, node) {
        if (f.number != NODE_ATTRIBUTE) continue;
        Attr attr = read_attribute(r, scope, f.payload);
        void **slot = map_slot(&seen, bytes_of(attr.name));
        if (*slot) fail(r->cx, BAD_INPUT, "attribute '%s' is given twice", attr.name);
        *slot = &seen;
        PUSH(&r->work, attrs, attr);
    }
    return (Attrs){attrs.at, attrs.count};
}

static void read_node(Reader *r, Scope *scope, Bytes message) {
    const Op *op = read_op(r, message);
    if (failed(r->cx)) return;
    Values inputs = read_inputs(r, scope, message);
    Attrs attrs = read_attributes(r, scope, message);
    Fields outputs = all_fields(r, message, NODE_OUTPUT);
    Node *n = node_new(scope->graph, op, inputs, attrs, (int)outputs.count, read_origin(r, message, op));
    for (int i = 0; i < n->out_count; i++) define(r, scope, n->out[i], outputs.at[i]);
    if (failed(r->cx))
        blame(r->cx, "%s", describe_node(&r->work, n));
    else
        node_append(n);
    r->model->source_nodes++;
}

static void read_nodes(Reader *r, Scope *scope, uint32_t number) {
    Fields nodes = sort_nodes(r, all_fields(r, scope->source->message, number));
    for (int64_t i = 0; i < nodes.count && !failed(r->cx); i++) read_node(r, scope, nodes.at[i]);
}

static void set_outputs(Reader *r, const Scope *scope, Fields names) {
    Value **values = NEW(&r->work, Value *, names.count);
    for (int64_t i = 0; i < names.count; i++) values[i] = look_up(r, scope, names.at[i]);
    if (!failed(r->cx)) graph_set_outputs(scope->graph, (Values){values, (int)names.count});
}

/* The names of a graph's inputs or outputs. */
static Fields names_of(Reader *r, Bytes graph, uint32_t number) {
    Fields names = all_fields(r, graph, number);
    for (int64_t i = 0; i < names.count; i++) {
        names.at[i] = pb_find_bytes(r->cx, names.at[i], INFO_NAME);
        if (!names.at[i].size) fail(r->cx, BAD_INPUT, "an input or output of the graph has no name");
    }
    return names;
}

static void read_initializers(Reader *r, Scope *scope, uint32_t number) {
    bool sparse = number == GRAPH_SPARSE_INITIALIZER;
    EACH_FIELD (f, r->cx, scope->source->message) {
        if (f.number != number) continue;
        Bytes named = sparse ? pb_find_bytes(r->cx, f.payload, SPARSE_VALUES) : f.payload;
        Bytes name = pb_find_bytes(r->cx, named, TENSOR_NAME);
        const Tensor *t = sparse ? read_sparse_tensor(r, f.payload) : read_tensor(r, f.payload);
        blame(r->cx, "initializer '%.*s'", SHOWN(name));
        if (failed(r->cx)) return;
        Value *v = constant_new(r->model, t, NULL);
        define(r, scope, v, name);
        OnnxValue *source = v->source ? COPY(r->keep, OnnxValue, v->source, 1) : NEW(r->keep, OnnxValue, 1);
        source->owner = scope->graph;
        v->source = source;
        PUSH(r->keep, scope->source->initializers, v);
    }
}

/* An input that has an initializer is a constant, except that since IR 4 the main graph's may be overridden. */
static Port read_input(Reader *r, Scope *scope, Bytes name) {
    const Value *known = map_get(&scope->values, name);
    const Tensor *initial = is_constant(known) ? known->tensor : NULL;
    if (initial && (r->source->ir_version < FIRST_IR_WITH_DEFAULTS || scope->graph != r->model->graph))
        return (Port){0};
    if (initial) *map_slot(&scope->values, name) = NULL;
    Value *v = graph_add_input(scope->graph, initial ? *known->type : UNKNOWN_TYPE, NULL);
    define(r, scope, v, name);
    if (initial && !types_compatible(v->type, known->type))
        fail(r->cx, BAD_INPUT, "input '%s' is %s, but its initializer is %s", v->name, type_text(&r->work, v->type),
             type_text(&r->work, known->type));
    return (Port){.name = v->name, .initial = initial};
}

static void drop_defaults_from_initializers(Scope *scope) {
    int64_t kept = 0;
    for (int64_t i = 0; i < scope->source->initializers.count; i++) {
        Value *v = scope->source->initializers.at[i];
        if (map_get(&scope->values, bytes_of(v->name)) == v) scope->source->initializers.at[kept++] = v;
    }
    scope->source->initializers.count = kept;
}

/* Returns a port for each input. */
static const Port *read_graph(Reader *r, Scope *scope) {
    Bytes message = scope->source->message;
    scope->graph->name = name_field(r, message, GRAPH_NAME);
    declare_all(r, scope, GRAPH_INPUT, scope->graph == r->model->graph);
    declare_all(r, scope, GRAPH_OUTPUT, false);
    declare_all(r, scope, GRAPH_VALUE_INFO, false);
    read_initializers(r, scope, GRAPH_INITIALIZER);
    read_initializers(r, scope, GRAPH_SPARSE_INITIALIZER);
    Fields inputs = names_of(r, message, GRAPH_INPUT);
    VEC(Port) ports = {0};
    for (int64_t i = 0; i < inputs.count && !failed(r->cx); i++) {
        Port port = read_input(r, scope, inputs.at[i]);
        if (port.name) PUSH(&r->work, ports, port);
    }
    drop_defaults_from_initializers(scope);
    read_nodes(r, scope, GRAPH_NODE);
    set_outputs(r, scope, names_of(r, message, GRAPH_OUTPUT));
    return ports.at;
}

void read_main_graph(Reader *r, Bytes message) {
    Graph *g = r->model->graph;
    Scope scope = open_scope(r, NULL, g, message);
    const Port *inputs = read_graph(r, &scope);
    for (int i = 0; i < g->in_count; i++)
        if (!dtype_of(g->in[i]) && !g->in[i]->type->opaque.size)
            fail(r->cx, BAD_INPUT, "input '%s' has no element type", g->in[i]->name);
    if (failed(r->cx)) return;
    Port *outputs = NEW(&r->work, Port, g->results->in_count);
    for (int i = 0; i < g->results->in_count; i++) outputs[i].name = g->results->in[i]->name;
    model_set_ports(r->model, inputs, outputs);
}

Graph *read_body(Reader *r, const Scope *outer, Bytes message) {
    Scope scope = open_scope(r, outer, graph_new(r->model), message);
    read_graph(r, &scope);
    return scope.graph;
}

Graph *read_function_body(Reader *r, Bytes message) {
    Scope scope = open_scope(r, NULL, graph_new(r->model), message);
    declare_all(r, &scope, FUNCTION_VALUE_INFO, false);
    EACH_FIELD (f, r->cx, message)
        if (f.number == FUNCTION_INPUT)
            define(r, &scope, graph_add_input(scope.graph, UNKNOWN_TYPE, NULL), pb_bytes(&f));
    read_nodes(r, &scope, FUNCTION_NODE);
    set_outputs(r, &scope, all_fields(r, message, FUNCTION_OUTPUT));
    node_append(scope.graph->results);
    return scope.graph;
}

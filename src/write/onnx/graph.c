/* GraphProto. */
#include "formats/onnx/downgrade.h"
#include "formats/onnx/traces.h"
#include "write/onnx/encoder.h"

static void put_identity(Encoder *e, const Value *v, const char *name) {
    if (identity_opset(v->type) > e->how.opset)
        fail(e->cx, UNSUPPORTED, "output '%s' passes on a value of type %s, which needs opset %d; give that --opset",
             name, type_text(e->arena, v->type), identity_opset(v->type));
    int64_t node = pb_open(&e->out, GRAPH_NODE);
    pb_put_text(&e->out, NODE_INPUT, name_of(e, v));
    pb_put_text(&e->out, NODE_OUTPUT, name);
    pb_put_text(&e->out, NODE_OP_TYPE, "Identity");
    pb_close(&e->out, node);
}

static void put_nodes(Encoder *e, const View *view, const char *const *outputs) {
    Map copied = {e->arena};
    for (int64_t i = 0; i < view->nodes.count && !failed(e->cx); i++) put_node(e, GRAPH_NODE, view->nodes.at[i]);
    for (int64_t i = 0; i < view->outputs.count; i++) {
        void **done = map_slot(&copied, bytes_of(outputs[i]));
        if (!*done && !same_text(outputs[i], name_of(e, view->outputs.at[i])))
            put_identity(e, view->outputs.at[i], outputs[i]);
        *done = e;
    }
}

static void put_initializer(Encoder *e, const char *name, const Tensor *t) {
    if (e->how.as_read && is_sparse(t))
        put_sparse_tensor(e, GRAPH_SPARSE_INITIALIZER, name, name, t);
    else
        put_tensor(e, GRAPH_INITIALIZER, name, name, t);
}

static void put_initializers(Encoder *e, const View *view, const Initializers *constants) {
    for (int64_t i = 0; view->input_ports && i < view->inputs.count; i++) {
        const Port *port = &view->input_ports[i];
        if (port->role == PORT_PLAIN && port->initial)
            put_initializer(e, name_of(e, view->inputs.at[i]), port->initial);
    }
    for (int64_t i = 0; i < constants->count; i++)
        put_initializer(e, name_of(e, constants->at[i]), constants->at[i]->tensor);
}

static const OnnxValue *declaration(const Encoder *e, const Graph *g, const char *name) {
    const OnnxGraph *record = e->source ? g->source : NULL;
    return record ? map_get(&record->declared, bytes_of(name)) : NULL;
}

static bool has_name(Dim d) { return !dim_is_unknown(d) && !dim_is_anonymous(d); }

/* What the source declared fills the gaps in what is known. Its sizes are only hints, so only their names are taken. */
static const Type *with_hints(Encoder *e, const Type *known, const OnnxValue *declared) {
    const Type *hint = declared ? declared->type : NULL;
    if (!hint || hint == known) return known;
    if (hint->opaque.size) return hint;
    Type *type = COPY(e->arena, Type, known->dtype ? known : hint, 1);
    if (!type_is_tensor(type) || (known->rank != UNKNOWN_RANK && known->rank != hint->rank)) return type;
    Dim *dims = NEW(e->arena, Dim, max_int(hint->rank, 0));
    for (int i = 0; i < hint->rank; i++) {
        dims[i] = i < known->rank ? known->dims[i] : dim_unknown();
        if (!has_name(dims[i]) && !dim_is_static(hint->dims[i])) dims[i] = hint->dims[i];
    }
    type->rank = hint->rank;
    type->dims = dims;
    return type;
}

static void put_port(Encoder *e, uint32_t field, const View *view, const Value *v, const char *name) {
    const OnnxValue *own = declaration(e, view->graph, name), *declared = own || !e->source ? own : v->source;
    bool nested = view->graph->owner && map_get_int(&e->open_graphs, (uintptr_t)view->graph);
    bool kept = e->how.as_read && view->whole && own && own->type && (nested || !view->graph->owner);
    const Type *type = kept ? own->type : with_hints(e, v->type, declared);
    if (!nested && field == GRAPH_INPUT && !type->dtype && !type->opaque.size)
        fail(e->cx, UNSUPPORTED, "the type of '%s' is not known, so it cannot be an input", name);
    put_value_info(e, field, name, nested && e->how.as_read && !kept ? &UNKNOWN_TYPE : type, declared);
}

static void put_ports(Encoder *e, const View *view, const Initializers *constants, const char *const *outputs) {
    for (int64_t i = 0; i < view->inputs.count; i++)
        put_port(e, GRAPH_INPUT, view, view->inputs.at[i], name_of(e, view->inputs.at[i]));
    for (int64_t i = 0; e->lists_initializers && i < constants->count; i++)
        put_value_info(e, GRAPH_INPUT, name_of(e, constants->at[i]), constants->at[i]->type, NULL);
    for (int64_t i = 0; i < view->outputs.count; i++) put_port(e, GRAPH_OUTPUT, view, view->outputs.at[i], outputs[i]);
}

/* ONNX Runtime shares a buffer between values whose sizes have the same names. A source may give one name to sizes that
 * differ, so its names go no further than it spread them itself. */
static const Type *inner_type(Encoder *e, const Value *v) {
    if (!e->has_namesakes || rank_of(v) <= 0) return v->type;
    Type *type = COPY(e->arena, Type, v->type, 1);
    Dim *dims = NEW(e->arena, Dim, type->rank);
    for (int i = 0; i < type->rank; i++) dims[i] = size_at(v, i) < 0 ? dim_unknown() : dim_at(v, i);
    type->dims = dims;
    return with_hints(e, type, declaration(e, v->graph, name_of(e, v)));
}

static void put_inner_types(Encoder *e, const View *view) {
    Map ports = {e->arena};
    for (int64_t i = 0; i < view->outputs.count; i++) *map_slot_int(&ports, (uintptr_t)view->outputs.at[i]) = e;
    for (int64_t i = 0; i < view->nodes.count && !failed(e->cx); i++) {
        for (int k = 0; k < view->nodes.at[i]->out_count; k++) {
            const Value *v = view->nodes.at[i]->out[k];
            const OnnxValue *declared = v->source;
            if (map_get_int(&ports, (uintptr_t)v)) continue;
            if (e->how.as_read && declared && declared->type)
                put_value_info(e, GRAPH_VALUE_INFO, name_of(e, v), declared->type, declared);
            if (!e->how.as_read && dtype_of(v) && is_used(v))
                put_value_info(e, GRAPH_VALUE_INFO, name_of(e, v), inner_type(e, v), NULL);
        }
    }
}

static void put_graph(Encoder *e, uint32_t field, const View *view, const Initializers *constants,
                      const char *const *outputs) {
    const Graph *g = view->graph;
    const OnnxGraph *record = view->whole && e->source ? g->source : NULL;
    int64_t graph = pb_open(&e->out, field);
    put_nodes(e, view, outputs);
    Bytes name = bytes_of(g->name && *g->name ? g->name : g->owner ? "body" : "main");
    pb_put_bytes(&e->out, GRAPH_NAME, e->keeps_traces ? name : without_folders(e->arena, name));
    put_initializers(e, view, constants);
    put_ports(e, view, constants, outputs);
    put_inner_types(e, view);
    if (record) carry_remarks(e, record->message, GRAPH_DOC, GRAPH_METADATA);
    if (record && e->how.as_read) carry_fields(e, record->message, FIELD(GRAPH_QUANTIZATION));
    pb_close(&e->out, graph);
}

/* A runtime wants each of a body's outputs made by a node of its own. */
static const char **name_body_outputs(Encoder *e, const Graph *g) {
    Values values = graph_outputs(g);
    const char **names = NEW(e->arena, const char *, values.count);
    Map listed = {e->arena};
    for (int i = 0; i < values.count; i++) {
        const Value *v = values.at[i];
        void **seen = map_slot_int(&listed, (uintptr_t)v);
        bool own = v->graph == g && (v->producer || identity_opset(v->type) > e->how.opset);
        names[i] = name_of(e, v);
        if (!e->how.as_read && (*seen || !own)) names[i] = fresh_name(&e->value_names, names[i], &names[i]);
        *seen = e;
    }
    return names;
}

void put_body(Encoder *e, uint32_t field, const Graph *g) {
    View view = view_of_body(e->arena, g);
    Initializers constants = {0};
    *map_slot_int(&e->open_graphs, (uintptr_t)g) = &constants;
    put_graph(e, field, &view, &constants, name_body_outputs(e, g));
    *map_slot_int(&e->open_graphs, (uintptr_t)g) = NULL;
}

void put_view(Encoder *e, const View *view) { put_graph(e, MODEL_GRAPH, view, &e->root, name_ports(e, view)); }

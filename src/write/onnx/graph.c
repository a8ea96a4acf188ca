/* GraphProto, NodeProto and AttributeProto. */
#include "onnx/downgrade.h"
#include "write/onnx/encoder.h"

static void put_body(Encoder *e, uint32_t field, const Graph *g);

static OnnxKind kind_of(const Attr *attr) {
    static const OnnxKind kinds[ATTR_KIND_COUNT] = {
        [ATTR_INT] = ONNX_INT,       [ATTR_DTYPE] = ONNX_INT,     [ATTR_BOOL] = ONNX_INT,     [ATTR_FLOAT] = ONNX_FLOAT,
        [ATTR_STRING] = ONNX_STRING, [ATTR_TENSOR] = ONNX_TENSOR, [ATTR_GRAPH] = ONNX_GRAPH,  [ATTR_TYPE] = ONNX_TYPE,
        [ATTR_INTS] = ONNX_INTS,     [ATTR_FLOATS] = ONNX_FLOATS, [ATTR_LIST] = ONNX_STRINGS,
    };
    bool says_more = attr->kind == ATTR_LIST || attr->kind == ATTR_REFERENCE || attr->kind == ATTR_TENSOR;
    return says_more && attr->source_kind ? (OnnxKind)attr->source_kind : kinds[attr->kind];
}

static void put_attribute_value(Encoder *e, uint32_t field, const Attr *attr, const char *label) {
    switch (attr->kind) {
    case ATTR_FLOAT: pb_put_float(&e->out, field, (float)attr->f); break;
    case ATTR_STRING: pb_put_bytes(&e->out, field, (Bytes){(const uint8_t *)attr->s, attr->size}); break;
    case ATTR_REFERENCE: pb_put_text(&e->out, ATTRIBUTE_REFERENCE, attr->s); break;
    case ATTR_DTYPE: pb_put_int(&e->out, field, use_dtype(e, (DType)attr->i)); break;
    case ATTR_INTS: pb_put_ints(&e->out, field, attr->ints); break;
    case ATTR_TYPE: put_type(e, field, attr->type); break;
    case ATTR_GRAPH: put_body(e, field, attr->graph); break;
    case ATTR_FLOATS:
        for (int64_t i = 0; i < attr->floats.count; i++) pb_put_float(&e->out, field, (float)attr->floats.at[i]);
        break;
    case ATTR_LIST:
        for (int64_t i = 0; i < attr->list.count; i++) put_attribute_value(e, field, &attr->list.at[i], label);
        break;
    case ATTR_TENSOR:
        (field == ATTRIBUTE_SPARSE || field == ATTRIBUTE_SPARSES ? put_sparse_tensor : put_tensor)(e, field, NULL,
                                                                                                   label, attr->tensor);
        break;
    default: pb_put_int(&e->out, field, attr->i);
    }
}

void put_attribute(Encoder *e, uint32_t field, const Attr *attr, const char *label) {
    int64_t attribute = pb_open(&e->out, field);
    pb_put_text(&e->out, ATTRIBUTE_NAME, attr->name);
    put_attribute_value(e, (uint32_t)onnx_attribute_field(kind_of(attr)), attr, label);
    pb_put_int(&e->out, ATTRIBUTE_KIND, kind_of(attr));
    pb_close(&e->out, attribute);
}

static void put_inputs(Encoder *e, Value *const *inputs, int64_t count) {
    for (int64_t i = 0; i < count; i++) pb_put_text(&e->out, NODE_INPUT, inputs[i] ? name_of(e, inputs[i]) : "");
}

static void put_attributes(Encoder *e, const Node *n, Attrs attrs) {
    for (int64_t i = 0; i < attrs.count; i++) {
        const char *label = n->out_count && n->out[0]->name ? n->out[0]->name : attrs.at[i].name;
        if (attrs.at[i].kind != ATTR_NONE) put_attribute(e, NODE_ATTRIBUTE, &attrs.at[i], label);
    }
}

static bool is_left_out(const Value *v) { return v->name && !*v->name && !is_used(v); }

static void put_foreign_node(Encoder *e, const Node *n) {
    if (!e->source) fail(e->cx, UNSUPPORTED, "%s is not an ONNX op", describe_node(e->arena, n));
    const OnnxFunction *function = use_op(e, n->op);
    put_inputs(e, n->in, n->in_count);
    for (int i = 0; i < n->out_count; i++)
        pb_put_text(&e->out, NODE_OUTPUT, is_left_out(n->out[i]) ? "" : name_of(e, n->out[i]));
    pb_put_text(&e->out, NODE_OP_TYPE, function ? function->name : n->op->name);
    if (*n->op->domain) pb_put_text(&e->out, NODE_DOMAIN, n->op->domain);
    if (function && function->overload && *function->overload) pb_put_text(&e->out, NODE_OVERLOAD, function->overload);
    put_attributes(e, n, n->attrs);
}

/* An optional output that nobody uses is left out, so that the runtime need not compute it. */
static bool needs_output(const Node *n, const Spelling *spelling, int i) {
    const char *slots = spelling->schema->outputs;
    return is_used(n->out[i]) || i < spelling->needed_outputs || ends_with(slots, "*") ||
           slot_is_required(schema_slot(slots, i));
}

static void put_core_node(Encoder *e, const Node *n) {
    Spelling spelling;
    const char *why = spell_node(e->arena, n, e->how.opset, &spelling);
    if (why) {
        fail(e->cx, UNSUPPORTED, "%s: %s", describe_node(e->arena, n), why);
        return;
    }
    int count = n->out_count;
    while (count > 1 && !needs_output(n, &spelling, count - 1)) count--;
    put_inputs(e, spelling.inputs.at, spelling.inputs.count);
    for (int i = 0; i < count; i++)
        pb_put_text(&e->out, NODE_OUTPUT, count == 1 || needs_output(n, &spelling, i) ? name_of(e, n->out[i]) : "");
    pb_put_text(&e->out, NODE_OP_TYPE, spelling.schema->name);
    put_attributes(e, n, (Attrs){spelling.attrs.at, spelling.attrs.count});
}

/* The first of the nodes that came from one of the source takes its name and metadata. */
static void put_origin(Encoder *e, const Node *n) {
    const char *name = n->origin->name;
    const OnnxNode *record = e->source ? n->origin->source : NULL;
    void **seen = map_slot_int(&e->origins, (uintptr_t)n->origin);
    if (name && *name && !e->how.as_read)
        name = fresh_name(&e->node_names, *seen ? format(e->arena, "%s/%s", name, n->op->name) : name, n);
    if (name && *name) pb_put_text(&e->out, NODE_NAME, name);
    if (record && !*seen)
        carry_fields(e, record->message,
                     FIELD(NODE_DOC) | FIELD(NODE_METADATA) | (e->how.as_read ? FIELD(NODE_DEVICES) : 0));
    *seen = e;
}

void put_node(Encoder *e, uint32_t field, const Node *n) {
    int64_t node = pb_open(&e->out, field);
    put_origin(e, n);
    (is_foreign(n->op) ? put_foreign_node : put_core_node)(e, n);
    pb_close(&e->out, node);
}

static void put_identity(Encoder *e, const Value *v, const char *name) {
    if (identity_opset(v->type) > e->how.opset)
        fail(e->cx, UNSUPPORTED, "output '%s' passes on a value of type %s, which needs opset %d", name,
             type_text(e->arena, v->type), identity_opset(v->type));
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

/* What the source declared fills the gaps in what is known. Its sizes are only hints, so only their names are taken. */
static const Type *port_type(Encoder *e, const Value *v, const OnnxValue *declared) {
    const Type *hint = declared ? declared->type : NULL;
    if (!hint || hint == v->type) return v->type;
    if (hint->opaque.size || (e->how.as_read && (hint->rank != UNKNOWN_RANK || !dtype_of(v)))) return hint;
    Type *type = COPY(e->arena, Type, dtype_of(v) ? v->type : hint, 1);
    if (!type_is_tensor(type) || (rank_of(v) != UNKNOWN_RANK && rank_of(v) != hint->rank)) return type;
    Dim *dims = NEW(e->arena, Dim, max_int(hint->rank, 0));
    for (int i = 0; i < hint->rank; i++) {
        dims[i] = dim_at(v, i);
        if ((dim_is_unknown(dims[i]) || dim_is_anonymous(dims[i])) && !dim_is_static(hint->dims[i]))
            dims[i] = hint->dims[i];
    }
    type->rank = hint->rank;
    type->dims = dims;
    return type;
}

static void put_port(Encoder *e, uint32_t field, const View *view, const Value *v, const char *name) {
    const OnnxValue *declared = declaration(e, view->graph, name);
    if (!declared && e->source) declared = v->source;
    put_value_info(e, field, name, port_type(e, v, declared), declared);
}

static void put_ports(Encoder *e, const View *view, const Initializers *constants, const char *const *outputs) {
    for (int64_t i = 0; i < view->inputs.count; i++)
        put_port(e, GRAPH_INPUT, view, view->inputs.at[i], name_of(e, view->inputs.at[i]));
    for (int64_t i = 0; e->lists_initializers && i < constants->count; i++)
        put_value_info(e, GRAPH_INPUT, name_of(e, constants->at[i]), constants->at[i]->type, NULL);
    for (int64_t i = 0; i < view->outputs.count; i++) put_port(e, GRAPH_OUTPUT, view, view->outputs.at[i], outputs[i]);
}

static void put_inner_types(Encoder *e, const View *view) {
    Map ports = {e->arena};
    for (int64_t i = 0; i < view->outputs.count; i++) *map_slot_int(&ports, (uintptr_t)view->outputs.at[i]) = e;
    for (int64_t i = 0; i < view->nodes.count && !failed(e->cx); i++) {
        for (int k = 0; k < view->nodes.at[i]->out_count; k++) {
            const Value *v = view->nodes.at[i]->out[k];
            const OnnxValue *declared = e->how.as_read ? v->source : NULL;
            const Type *type = !e->how.as_read ? v->type : declared ? declared->type : NULL;
            if (type && (declared || (type->dtype && is_used(v))) && !map_get_int(&ports, (uintptr_t)v))
                put_value_info(e, GRAPH_VALUE_INFO, name_of(e, v), type, declared);
        }
    }
}

static void put_graph(Encoder *e, uint32_t field, const View *view, const Initializers *constants,
                      const char *const *outputs) {
    const Graph *g = view->graph;
    const OnnxGraph *record = view->whole && e->source ? g->source : NULL;
    int64_t graph = pb_open(&e->out, field);
    put_nodes(e, view, outputs);
    pb_put_text(&e->out, GRAPH_NAME, g->name && *g->name ? g->name : g->owner ? "body" : "main");
    put_initializers(e, view, constants);
    put_ports(e, view, constants, outputs);
    put_inner_types(e, view);
    if (record)
        carry_fields(e, record->message,
                     FIELD(GRAPH_DOC) | FIELD(GRAPH_METADATA) | (e->how.as_read ? FIELD(GRAPH_QUANTIZATION) : 0));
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

static void put_body(Encoder *e, uint32_t field, const Graph *g) {
    View view = view_of_body(e->arena, g);
    Initializers constants = {0};
    *map_slot_int(&e->open_graphs, (uintptr_t)g) = &constants;
    put_graph(e, field, &view, &constants, name_body_outputs(e, g));
    *map_slot_int(&e->open_graphs, (uintptr_t)g) = NULL;
}

void put_view(Encoder *e, const View *view) { put_graph(e, MODEL_GRAPH, view, &e->root, name_ports(e, view)); }

/* NodeProto and AttributeProto. */
#include "formats/onnx/downgrade.h"
#include "write/onnx/encoder.h"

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

/* ONNX Runtime 1.18 to 1.21 fuses these into a Split that it names after them, and then rejects two of one name. */
static bool needs_name(const Node *n) { return n->op == &op_Gather || n->op == &op_Slice; }

/* The first of the nodes that came from one of the source takes its name and metadata. */
static void put_origin(Encoder *e, const Node *n) {
    const char *name = n->origin->name;
    const OnnxNode *record = e->source ? n->origin->source : NULL;
    void **seen = map_slot_int(&e->origins, (uintptr_t)n->origin);
    if (name && *name && !e->how.as_read)
        name = fresh_name(&e->node_names, *seen ? format(e->arena, "%s/%s", name, n->op->name) : name, n);
    else if (needs_name(n))
        name = fresh_name(&e->node_names, n->op->name, n);
    if (name && *name) pb_put_text(&e->out, NODE_NAME, name);
    if (record && !*seen) carry_remarks(e, record->message, NODE_DOC, NODE_METADATA);
    if (record && !*seen && e->how.as_read) carry_fields(e, record->message, FIELD(NODE_DEVICES));
    *seen = e;
}

void put_node(Encoder *e, uint32_t field, const Node *n) {
    int64_t node = pb_open(&e->out, field);
    put_origin(e, n);
    (is_foreign(n->op) ? put_foreign_node : put_core_node)(e, n);
    pb_close(&e->out, node);
}

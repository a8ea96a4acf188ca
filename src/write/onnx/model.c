/* ModelProto: what stands around the graph. */
#include "base/version.h"
#include "codec/protobuf_read.h"
#include "formats/onnx/history.h"
#include "formats/onnx/traces.h"
#include "write/onnx/encoder.h"

enum { FUNCTIONS_IR = 8, DEFAULTS_IR = 9, OVERLOADS_IR = 10 };

void carry_fields(Encoder *e, Bytes message, uint32_t fields) {
    EACH_FIELD (f, e->cx, message)
        if (f.number < 32 && fields & FIELD(f.number)) pb_put_encoded(&e->out, f.whole);
}

static void put_without_traces(Encoder *e, uint32_t field, Bytes text) {
    if (!has_stack_trace(text)) pb_put_bytes(&e->out, field, without_folders(e->arena, text));
}

static void put_metadata(Encoder *e, uint32_t field, Bytes entry) {
    Bytes key = pb_find_bytes(e->cx, entry, ENTRY_KEY), value = pb_find_bytes(e->cx, entry, ENTRY_VALUE);
    if (is_trace_entry(e->arena, key, value)) return;
    int64_t opened = pb_open(&e->out, field);
    pb_put_bytes(&e->out, ENTRY_KEY, key);
    pb_put_bytes(&e->out, ENTRY_VALUE, without_folders(e->arena, value));
    pb_close(&e->out, opened);
}

void carry_remarks(Encoder *e, Bytes message, uint32_t doc, uint32_t metadata) {
    if (e->keeps_traces) {
        carry_fields(e, message, FIELD(doc) | FIELD(metadata));
        return;
    }
    EACH_FIELD (f, e->cx, message) {
        if (f.number == doc) put_without_traces(e, doc, pb_bytes(&f));
        if (f.number == metadata) put_metadata(e, metadata, pb_bytes(&f));
    }
}

static void import(Encoder *e, const char *domain, int version) {
    void **known = map_slot(&e->imported, bytes_of(domain));
    if (!*known) PUSH(e->arena, e->imports, (OnnxImport){domain, (int)max_int(version, 1)});
    *known = e;
}

static void put_imports(Encoder *e, uint32_t field, const OnnxImports *imports) {
    for (int64_t i = 0; i < imports->count; i++) {
        const OnnxImport *item = &imports->at[i];
        int64_t opened = pb_open(&e->out, field);
        pb_put_text(&e->out, OPSET_DOMAIN, item->domain);
        pb_put_int(&e->out, OPSET_VERSION, *item->domain || !e->how.opset ? item->version : e->how.opset);
        pb_close(&e->out, opened);
    }
}

/* Callers may import a function's domain at different versions, so it is found by name. */
static Bytes function_key(Arena *a, const Op *op) {
    return bytes_of(format(a, "%zu %s%s", strlen(op->domain), op->domain, op->name));
}

const OnnxFunction *use_op(Encoder *e, const Op *op) {
    import(e, op->domain, op->version);
    const Function *function = e->functions.count ? map_get(&e->functions, function_key(e->arena, op)) : NULL;
    if (!function) return NULL;
    void **listed = map_slot_int(&e->listed, (uintptr_t)function);
    if (!*listed) PUSH(e->arena, e->called, function);
    *listed = e;
    return function->source;
}

static void put_parameters(Encoder *e, Attrs defaults) {
    for (int64_t i = 0; i < defaults.count; i++) {
        const Attr *attr = &defaults.at[i];
        if (attr->kind == ATTR_NONE) {
            pb_put_text(&e->out, FUNCTION_ATTRIBUTE, attr->name);
        } else {
            put_attribute(e, FUNCTION_DEFAULT, attr, attr->name);
            e->ir_version = (int)max_int(e->ir_version, DEFAULTS_IR);
        }
    }
}

static void put_function(Encoder *e, const Function *function) {
    const OnnxFunction *record = function->source;
    int64_t opened = pb_open(&e->out, MODEL_FUNCTION);
    carry_fields(e, record->message,
                 FIELD(FUNCTION_NAME) | FIELD(FUNCTION_DOMAIN) | FIELD(FUNCTION_OVERLOAD) | FIELD(FUNCTION_INPUT) |
                     FIELD(FUNCTION_OUTPUT) | (e->keeps_traces ? FIELD(FUNCTION_VALUE_INFO) : 0));
    carry_remarks(e, record->message, FUNCTION_DOC, FUNCTION_METADATA);
    put_parameters(e, function->defaults);
    EACH_NODE (n, function->body) put_node(e, FUNCTION_NODE, n);
    put_imports(e, FUNCTION_OPSET_IMPORT, &record->imports);
    pb_close(&e->out, opened);
    e->ir_version = (int)max_int(e->ir_version, record->overload && *record->overload ? OVERLOADS_IR : FUNCTIONS_IR);
}

/* Those that are called; of a whole model as it was read, all. No pass touches a function's body. */
static void put_functions(Encoder *e, const View *view) {
    bool all = e->how.as_read && view->whole && view->graph == e->model->graph;
    for (int64_t i = 0; all && i < e->model->functions.count; i++) use_op(e, e->model->functions.at[i].op);
    e->how.as_read = true;
    for (int64_t i = 0; i < e->called.count && !failed(e->cx); i++) put_function(e, e->called.at[i]);
}

static void put_description(Encoder *e, const OnnxModel *source) {
    uint32_t always = FIELD(MODEL_DOMAIN) | FIELD(MODEL_VERSION);
    uint32_t as_read = FIELD(MODEL_PRODUCER_NAME) | FIELD(MODEL_PRODUCER_VERSION) | FIELD(MODEL_CONFIGURATION);
    if (!e->how.as_read) {
        pb_put_text(&e->out, MODEL_PRODUCER_NAME, "nnferry");
        pb_put_text(&e->out, MODEL_PRODUCER_VERSION, VERSION_TEXT);
    }
    if (source) carry_fields(e, source->message, always | (e->how.as_read ? as_read : 0));
    if (source) carry_remarks(e, source->message, MODEL_DOC, MODEL_METADATA);
}

/* IR 3 is kept only for a source that had it, which then holds nothing newer. */
static int least_ir_version(const OnnxModel *source, const Encoding *how) {
    if (source && how->as_read) return (int)min_int(source->ir_version, INT8_MAX);
    return (int)max_int(ir_version_for_opset(how->opset), source && source->ir_version < 4 ? 3 : 4);
}

static bool has_namesakes(Arena *a, const Model *m) {
    Map symbols = {a};
    for (int i = 0; i < m->graph->in_count; i++) {
        for (int axis = 0; axis < rank_of(m->graph->in[i]); axis++) {
            Dim d = dim_at(m->graph->in[i], axis);
            if (!dim_is_symbol(d) || dim_is_anonymous(d)) continue;
            void **first = map_slot(&symbols, bytes_of(d.expr->name));
            if (*first && *first != d.expr) return true;
            *first = (void *)d.expr;
        }
    }
    return false;
}

PbDraft encode_view(Arena *a, const View *view, const Encoding *how) {
    const Model *m = view->graph->model;
    const OnnxModel *source = onnx_model_of(m);
    Map empty = {a};
    Encoder e = {.cx = a->cx,
                 .arena = a,
                 .model = m,
                 .source = source,
                 .how = *how,
                 .out = {{a}},
                 .ir_version = least_ir_version(source, how)};
    e.value_names = e.node_names = (Names){empty, empty};
    e.names = e.constants = e.origins = e.open_graphs = e.imported = e.functions = e.listed = empty;
    e.keeps_traces = how->as_read;
    e.lists_initializers = e.ir_version < 4;
    e.has_namesakes = has_namesakes(a, m);
    for (int64_t i = 0; i < m->functions.count; i++)
        *map_slot(&e.functions, function_key(a, m->functions.at[i].op)) = &m->functions.at[i];
    if (how->opset) import(&e, "", how->opset);

    pb_put_int(&e.out, MODEL_IR_VERSION, 0); /* Readers look for it first. It is one byte, which is set below. */
    put_description(&e, source);
    put_view(&e, view);
    put_functions(&e, view);
    put_imports(&e, MODEL_OPSET_IMPORT, &e.imports);
    e.out.bytes.at[1] = (char)(e.lists_initializers ? 3 : e.ir_version);
    return e.out;
}

int encoded_ir_version(const PbDraft *model) { return model->bytes.at[1]; }

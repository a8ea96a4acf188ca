/* The ModelProto: versions, opset imports and local functions. */
#include "aten/aten.h"
#include "formats/onnx/traces.h"
#include "formats/onnx/upgrade.h"
#include "passes/exact/precision.h"
#include "passes/ports/ports.h"
#include "read/onnx/onnx.h"
#include "read/onnx/reader.h"

#include <inttypes.h>

enum { FIRST_IR_WITH_IMPORTS = 3, MOST_IMPORTS = 1000 };

Fields all_fields(Reader *r, Bytes message, uint32_t number) {
    Fields fields = {0};
    EACH_FIELD (f, r->cx, message)
        if (f.number == number) PUSH(&r->work, fields, pb_bytes(&f));
    return fields;
}

const char *keep_name(Reader *r, Bytes name) {
    const char *kept = arena_text(r->keep, name);
    if (strlen(kept) != name.size) fail(r->cx, BAD_INPUT, "the name that starts '%s' holds a NUL byte", kept);
    return kept;
}

const char *name_field(Reader *r, Bytes message, uint32_t number) {
    return keep_name(r, pb_find_bytes(r->cx, message, number));
}

static const char *read_domain(Reader *r, Bytes message, uint32_t number) {
    const char *domain = name_field(r, message, number);
    return same_text(domain, "ai.onnx") ? "" : domain;
}

static OnnxImports read_imports(Reader *r, Bytes message, uint32_t number) {
    OnnxImports imports = {0};
    Fields fields = all_fields(r, message, number);
    if (fields.count > MOST_IMPORTS) fail(r->cx, BAD_INPUT, "there are more than %d opset imports", MOST_IMPORTS);
    for (int64_t i = 0; i < fields.count; i++) {
        const char *domain = read_domain(r, fields.at[i], OPSET_DOMAIN);
        int64_t version = pb_find_int(r->cx, fields.at[i], OPSET_VERSION);
        if (version < !*domain || version > INT32_MAX)
            fail(r->cx, BAD_INPUT, "the opset import of domain '%s' has version %" PRId64, domain, version);
        PUSH(r->keep, imports, (OnnxImport){domain, (int)version});
    }
    return imports;
}

/* -1 where the domain is not imported. The last import of a domain holds. */
static int imported_version(const OnnxImports *imports, const char *domain) {
    for (int64_t i = imports ? imports->count - 1 : -1; i >= 0; i--)
        if (same_text(imports->at[i].domain, domain)) return imports->at[i].version;
    return -1;
}

static const char *with_overload(Reader *r, const char *name, const char *overload) {
    return *overload ? format(&r->work, "%s:%s", name, overload) : name;
}

const Op *read_op(Reader *r, Bytes node) {
    const char *domain = read_domain(r, node, NODE_DOMAIN);
    const char *name = with_overload(r, name_field(r, node, NODE_OP_TYPE), name_field(r, node, NODE_OVERLOAD));
    if (r->functions.count) {
        const Op *call = map_get_int(&r->functions, (uintptr_t)foreign_op(r->model, domain, name, 0));
        if (call) return call;
    }
    int version = imported_version(r->imports, domain);
    if (version < 0) version = imported_version(&r->source->imports, domain);
    if (version < 0) fail(r->cx, BAD_INPUT, "%s is of domain '%s', for which there is no opset import", name, domain);
    if (!*name) fail(r->cx, BAD_INPUT, "a node has no op type");
    return foreign_op(r->model, domain, name, version);
}

/* Every function is declared before any is read, since they call one another in any order. */
static void declare_function(Reader *r, Bytes message) {
    OnnxFunction *source = NEW(r->keep, OnnxFunction, 1);
    source->message = message;
    source->name = name_field(r, message, FUNCTION_NAME);
    source->overload = name_field(r, message, FUNCTION_OVERLOAD);
    source->imports = read_imports(r, message, FUNCTION_OPSET_IMPORT);
    const char *domain = read_domain(r, message, FUNCTION_DOMAIN);
    const char *name = with_overload(r, source->name, source->overload);
    const Op *op = foreign_op(r->model, domain, name, (int)max_int(imported_version(&r->source->imports, domain), 1));
    void **slot = map_slot_int(&r->functions, (uintptr_t)foreign_op(r->model, domain, name, 0));
    if (*slot) fail(r->cx, BAD_INPUT, "function '%s' is defined twice", op_full_name(&r->work, op));
    *slot = (void *)op;
    PUSH(r->keep, r->model->functions, (Function){.op = op, .source = source});
}

static void read_function(Reader *r, Function *function) {
    const OnnxFunction *source = function->source;
    VEC(Attr) defaults = {0};
    r->imports = &source->imports;
    EACH_FIELD (f, r->cx, source->message) {
        if (f.number == FUNCTION_ATTRIBUTE) PUSH(r->keep, defaults, (Attr){keep_name(r, pb_bytes(&f))});
        if (f.number == FUNCTION_DEFAULT) PUSH(r->keep, defaults, read_attribute(r, NULL, f.payload));
    }
    function->defaults = attr_keep(r->keep, list_attr(NULL, (Attrs){defaults.at, defaults.count})).list;
    function->body = read_function_body(r, source->message);
    r->imports = NULL;
    blame(r->cx, "function '%s'", source->name);
}

static void read_header(Reader *r) {
    OnnxModel *source = r->source;
    source->ir_version = pb_find_int(r->cx, source->message, MODEL_IR_VERSION);
    source->imports = read_imports(r, source->message, MODEL_OPSET_IMPORT);
    if (source->ir_version < 1) fail(r->cx, BAD_INPUT, "the model has no IR version");
    if (source->ir_version < FIRST_IR_WITH_IMPORTS && !source->imports.count)
        PUSH(r->keep, source->imports, (OnnxImport){"", 1});
    if (!source->imports.count) fail(r->cx, BAD_INPUT, "the model has no opset import; the file may be cut short");
    source->opset = (int)max_int(imported_version(&source->imports, ""), 0);
    r->model->record = (Record){.kind = ONNX_RECORD, .at = source};
}

static void read_contents(Reader *r) {
    Bytes message = r->source->message, graph = pb_find_bytes(r->cx, message, MODEL_GRAPH);
    if (!graph.at) fail(r->cx, BAD_INPUT, "the model has no graph");
    read_header(r);
    EACH_FIELD (f, r->cx, message)
        if (f.number == MODEL_FUNCTION) declare_function(r, f.payload);
    read_main_graph(r, graph);
    for (int64_t i = 0; i < r->model->functions.count && !failed(r->cx); i++)
        read_function(r, &r->model->functions.at[i]);
}

Model *read_embedded_onnx(Context *cx, const Mapping *file, Bytes message, const Mapping *data) {
    Reader r = {.cx = cx,
                .model = model_new(cx),
                .keep = &cx->arena,
                .work = {.cx = cx},
                .source = NEW(&cx->arena, OnnxModel, 1),
                .only_data = data};
    r.functions = r.data_files = (Map){.arena = &r.work};
    *r.source = (OnnxModel){message, file};
    if (screen_model(cx, message, !data)) read_contents(&r);
    arena_free(&r.work);
    mapping_release(file, message);
    return failed(cx) ? NULL : r.model;
}

static Model *read_onnx(Context *cx, Mapping *file, const Options *options) {
    (void)options;
    return read_embedded_onnx(cx, file, file->bytes, NULL);
}

/* Writers put the IR version first, which also tells a file that is cut short. Any other order has to parse. */
static bool looks_like_onnx(Bytes bytes) {
    PbField first = {NULL, bytes};
    if (pb_next(&first) && first.number == MODEL_IR_VERSION && first.wire == PB_VARINT) return true;
    return pb_find_int(NULL, bytes, MODEL_IR_VERSION) > 0 && pb_find_bytes(NULL, bytes, MODEL_GRAPH).size;
}

static MetadataEntries metadata_of(const Model *m) {
    Arena *a = &m->cx->arena;
    MetadataEntries entries = {0};
    EACH_FIELD (f, m->cx, onnx_model_of(m)->message) {
        if (f.number != MODEL_METADATA) continue;
        Bytes key = pb_find_bytes(m->cx, pb_bytes(&f), ENTRY_KEY),
              value = pb_find_bytes(m->cx, pb_bytes(&f), ENTRY_VALUE);
        if (!is_trace_entry(a, key, value))
            PUSH(a, entries, (MetadataEntry){arena_text(a, key), without_folders(a, value)});
    }
    return entries;
}

/* Nodes gain their types by the upgrade, so the cut follows it. */
const Source onnx_source = {
    .name = "onnx",
    .description = "an ONNX model",
    .sniff = looks_like_onnx,
    .read = read_onnx,
    .passes = PASSES(&overwrite_sizes_pass, &upgrade_pass, &training_pass, &doubles_pass, &cut_pass),
    .metadata = metadata_of,
};

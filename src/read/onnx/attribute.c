/* What a node holds besides its values: attributes, and where it came from. */
#include "ir/op.h"
#include "read/onnx/reader.h"

#include <inttypes.h>
#include <stdlib.h>

static Attr text_attr(Reader *r, AttrKind kind, Bytes text) {
    return (Attr){.kind = kind, .s = arena_text(&r->work, text), .size = text.size};
}

/* A value that is one field of bytes. */
static Attr read_item(Reader *r, const Scope *scope, OnnxKind kind, Bytes bytes) {
    switch (kind) {
    case ONNX_TENSOR:
    case ONNX_TENSORS: return tensor_attr(NULL, read_tensor(r, bytes));
    case ONNX_SPARSE:
    case ONNX_SPARSES: return tensor_attr(NULL, read_sparse_tensor(r, bytes));
    case ONNX_GRAPH:
    case ONNX_GRAPHS: return graph_attr(NULL, read_body(r, scope, bytes));
    case ONNX_TYPE:
    case ONNX_TYPES: return type_attr(NULL, read_type(r, bytes, false));
    default: return text_attr(r, ATTR_STRING, bytes);
    }
}

static Attr read_list(Reader *r, const Scope *scope, OnnxKind kind, Fields fields) {
    Attr *items = NEW(&r->work, Attr, fields.count);
    for (int64_t i = 0; i < fields.count && !failed(r->cx); i++) items[i] = read_item(r, scope, kind, fields.at[i]);
    return list_attr(NULL, (Attrs){items, fields.count});
}

static Floats read_floats(Reader *r, Bytes message, uint32_t field) {
    Bytes run = pb_fixed(&r->work, message, field, sizeof(float));
    int64_t count = (int64_t)(run.size / sizeof(float));
    double *values = NEW(&r->work, double, count);
    if (count) load_floats(F32, run.at, 1, count, values);
    return (Floats){values, count};
}

static Attr read_value(Reader *r, const Scope *scope, OnnxKind kind, Bytes message) {
    uint32_t field = (uint32_t)onnx_attribute_field(kind);
    Floats floats = kind == ONNX_FLOAT || kind == ONNX_FLOATS ? read_floats(r, message, field) : (Floats){0};
    switch (kind) {
    case ONNX_INT: return int_attr(NULL, pb_find_int(r->cx, message, field));
    case ONNX_INTS: return ints_attr(NULL, pb_varints(&r->work, message, field));
    case ONNX_FLOAT: return float_attr(NULL, floats.count ? floats.at[floats.count - 1] : 0);
    case ONNX_FLOATS: return floats_attr(NULL, floats);
    case ONNX_STRINGS:
    case ONNX_TENSORS:
    case ONNX_SPARSES:
    case ONNX_GRAPHS:
    case ONNX_TYPES: return read_list(r, scope, kind, all_fields(r, message, field));
    default: return read_item(r, scope, kind, pb_find_bytes(r->cx, message, field));
    }
}

/* The oldest files leave the kind to be told from the field that is set. */
static int64_t kind_of(Reader *r, Bytes message) {
    int64_t kind = pb_find_int(r->cx, message, ATTRIBUTE_KIND);
    EACH_FIELD (f, r->cx, message)
        for (int k = ONNX_FLOAT; !kind && k < ONNX_KIND_COUNT; k++)
            if (f.number == (uint32_t)onnx_attribute_field((OnnxKind)k)) kind = k;
    return kind;
}

Attr read_attribute(Reader *r, const Scope *scope, Bytes message) {
    Bytes reference = pb_find_bytes(r->cx, message, ATTRIBUTE_REFERENCE);
    int64_t kind = kind_of(r, message);
    Attr attr = {0};
    if (kind < !reference.size || kind >= ONNX_KIND_COUNT)
        fail(r->cx, BAD_INPUT, "its kind, %" PRId64 ", is unknown", kind);
    else if (reference.size && !r->imports)
        fail(r->cx, BAD_INPUT, "it refers to '%.*s', but is not in a function", SHOWN(reference));
    else
        attr = reference.size ? text_attr(r, ATTR_REFERENCE, reference) : read_value(r, scope, (OnnxKind)kind, message);
    attr.name = name_field(r, message, ATTRIBUTE_NAME);
    attr.source_kind = (int)kind;
    blame(r->cx, "attribute '%s'", attr.name);
    return attr;
}

/* From PyTorch's list of scopes, `['', 'layer1', 'layer1.0', 'add']`, whose last item is the node itself. */
static const char *innermost_module(Reader *r, const char *scopes) {
    const char *quotes[4] = {0};
    for (const char *at = scopes; (at = strchr(at, '\'')); at++) {
        memmove((void *)quotes, (void *)(quotes + 1), 3 * sizeof *quotes);
        quotes[3] = at;
    }
    return quotes[0] ? intern(r->cx, (Bytes){(const uint8_t *)quotes[0] + 1, (size_t)(quotes[1] - quotes[0] - 1)})
                     : NULL;
}

/* From a Python traceback: the last frame that is not in PyTorch itself, or else the last. */
static const char *source_line(Reader *r, char *traceback) {
    static const char opening[] = "File \"", middle[] = "\", line ";
    const char *file = NULL;
    long line = 0;
    for (char *at = strstr(traceback, opening), *end; at; at = strstr(end + 1, opening)) {
        end = strstr(at, middle);
        if (!end) break;
        *end = 0;
        if (file && (strstr(at, "/torch/") || strstr(at, "\\torch\\"))) continue;
        file = at + min_int((int64_t)strlen(opening), end - at);
        while (strpbrk(file, "/\\")) file = strpbrk(file, "/\\") + 1;
        line = strtol(end + strlen(middle), NULL, 10);
    }
    return file ? format(r->keep, "%s:%ld", file, line) : NULL;
}

const Origin *read_origin(Reader *r, Bytes node, const Op *op) {
    Origin o = {.name = name_field(r, node, NODE_NAME),
                .op = op_full_name(r->keep, op),
                .source = COPY(r->keep, OnnxNode, &(OnnxNode){node}, 1)};
    ArenaMark mark = arena_mark(&r->work);
    EACH_FIELD (f, r->cx, node) {
        if (f.number == NODE_OUTPUT && !*o.name && !o.location)
            o.location = format(r->keep, "output '%.*s'", SHOWN(f.payload));
        if (f.number != NODE_METADATA) continue;
        Bytes key = pb_find_bytes(r->cx, f.payload, ENTRY_KEY), value = pb_find_bytes(r->cx, f.payload, ENTRY_VALUE);
        if (bytes_equal(key, bytes_of("pkg.torch.onnx.name_scopes")))
            o.module = innermost_module(r, arena_text(&r->work, value));
        if (bytes_equal(key, bytes_of("pkg.torch.onnx.stack_trace")))
            o.location = source_line(r, arena_text(&r->work, value));
    }
    arena_rewind(&r->work, mark);
    return COPY(r->keep, Origin, &o, 1);
}

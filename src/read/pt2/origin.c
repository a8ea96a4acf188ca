/* A node's module and source line, from its metadata. That text is most of an archive's JSON, so it is searched where
 * it lies, from the end, and only what is kept is decoded. */
#include "read/pt2/reader.h"

/* Cuts `text` at the last `separator`, and returns what followed it: everything, where there is none. */
static Bytes cut_last(Bytes *text, const char *separator) {
    size_t size = strlen(separator);
    Bytes whole = *text;
    for (size_t end = whole.size; end >= size; end--) {
        if (whole.at[end - size] != (uint8_t)*separator || memcmp(whole.at + end - size, separator, size) != 0)
            continue;
        text->size = end - size;
        return (Bytes){whole.at + end, whole.size - end};
    }
    text->size = 0;
    return whole;
}

static const char *keep(Reader *r, Bytes raw) { return intern(r->cx, json_unescape(r->temporary, raw)); }

/* The innermost frame outside PyTorch's own package, or else the innermost of all. A frame reads
 * `File "PATH", line N, in FUNCTION`, and ends with its code. */
static const char *read_location(Reader *r, Bytes trace) {
    Bytes file = {0}, line = {0};
    for (bool in_torch = true; in_torch && trace.size;) {
        Bytes after = cut_last(&trace, "\\\", line ");
        if (!trace.size) break;
        Bytes path = cut_last(&trace, "File \\\"");
        if (bytes_start_with(path, "<eval_with_key>")) continue; /* code that PyTorch generated */
        in_torch = bytes_contain(path, "/torch/") || bytes_contain(path, "\\torch\\");
        if (in_torch && file.at) continue;
        file = cut_last(&path, "/");
        path = file;
        file = cut_last(&path, "\\\\");
        line = (Bytes){after.at, 0};
        while (line.size < after.size && after.at[line.size] >= '0' && after.at[line.size] <= '9') line.size++;
    }
    if (!file.at) return NULL;
    Text text = {.arena = r->temporary};
    text_add_bytes(&text, file);
    text_add_bytes(&text, bytes_of(":"));
    text_add_bytes(&text, line);
    return keep(r, bytes_of(text_of(&text)));
}

/* A higher-order op may have none of its own; that of its body's first node then serves. */
static Bytes stack_trace(const Json *node) {
    Bytes trace = json_raw(json_get(json_get(node, "metadata"), "stack_trace"));
    if (trace.size) return trace;
    EACH_JSON (input, json_get(node, "inputs")) {
        const Json *body = json_get(json_get(json_get(input, "arg"), "as_graph"), "graph");
        if (json_count(body)) return stack_trace(json_item(json_get(body, "nodes"), 0));
    }
    return trace;
}

const Origin *read_metadata(Reader *r, const Json *node, const char *op, Bytes name) {
    const Json *metadata = json_get(node, "metadata");
    Origin *origin = NEW(&r->cx->arena, Origin, 1);
    *origin =
        (Origin){.name = arena_text(&r->cx->arena, name), .op = op, .location = read_location(r, stack_trace(node))};
    Bytes modules = json_raw(json_get(metadata, "nn_module_stack")); /* `KEY,PATH,CLASS;...`, the outermost first */
    if (modules.size) {
        origin->source = keep(r, cut_last(&modules, ","));
        origin->module = keep(r, cut_last(&modules, ","));
    }
    return origin;
}

/* Our report of a conversion, under the field names of onnx2tf's. */
#include "compat/onnx2tf.h"
#include "report/describe.h"

#include <inttypes.h>
#include <stdlib.h>

/* A string as it was written; null for anything else. */
static const char *member(Arena *a, const Json *object, const char *key) {
    const Json *j = json_get(object, key);
    return j->kind == JSON_STRING ? format(a, "\"%s\"", arena_text(a, json_raw(j))) : "null";
}

static const Json *nodes_of(const Json *report) { return json_get(json_get(report, "coverage"), "nodes"); }

static bool is_supported(const Json *node) {
    Bytes status = json_raw(json_get(node, "status"));
    return bytes_equal(status, bytes_of("converted")) || bytes_equal(status, bytes_of("absorbed"));
}

static void add_node(Text *json, const Json *node) {
    Arena *a = json->arena;
    bool supported = is_supported(node);
    next_item(json);
    text_add(json,
             "\n{\"node_name\": %s, \"onnx_op\": %s, \"supported\": %s, \"dispatch_mode\": \"%s\", "
             "\"reason_code\": %s, \"message\": %s}",
             member(a, node, "name"), member(a, node, "op"), json_bool(supported),
             supported ? "builtin" : "unsupported", supported ? "null" : "\"unsupported_onnx_op\"",
             supported ? "null" : member(a, node, "reason"));
}

static int by_text(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

typedef enum { SUPPORTED = 1, REFUSED = 2 } Kinds;

static bool is_of(const Json *node, unsigned kinds) { return kinds & (is_supported(node) ? SUPPORTED : REFUSED); }

/* Sorted, and each once. */
static void add_ops(Text *json, const char *key, const Json *nodes, unsigned kinds) {
    Strings ops = {0};
    EACH_JSON (node, nodes)
        if (is_of(node, kinds)) PUSH(json->arena, ops, member(json->arena, node, "op"));
    if (ops.count) qsort((void *)ops.at, (size_t)ops.count, sizeof *ops.at, by_text);
    text_add(json, ",\n\"%s\": [", key);
    for (int64_t i = 0; i < ops.count; i++)
        if (!i || !same_text(ops.at[i], ops.at[i - 1])) text_add(json, "%s%s", i ? ", " : "", ops.at[i]);
    text_add(json, "]");
}

static int64_t add_nodes(Text *json, const char *key, const Json *nodes, unsigned kinds) {
    int64_t count = 0;
    text_add(json, ",\n\"%s\": [", key);
    EACH_JSON (node, nodes)
        if (is_of(node, kinds)) add_node(json, node), count++;
    text_add(json, "]");
    return count;
}

/* The rules that changed the graph. */
static void add_rules(Text *json, const Json *report) {
    text_add(json, ",\n\"preprocess_report\": {\"schema_version\": 1, \"applied_rules\": [");
    EACH_JSON (rule, json_get(report, "rules")) {
        int64_t changes = json_get(rule, "changes")->i;
        if (!changes) continue;
        next_item(json);
        text_add(json, "{\"rule_id\": %s, \"rewritten_nodes\": %" PRId64 ", \"changed\": true}",
                 member(json->arena, rule, "id"), changes);
    }
    text_add(json, "]}");
}

void write_coverage(Sink *sink, const Json *report) {
    Text json = {.arena = &sink->cx->arena};
    const Json *nodes = nodes_of(report);
    text_add(&json, "{\"schema_version\": 1, \"conversion_error\": %s", member(json.arena, report, "error"));
    add_ops(&json, "graph_ops", nodes, SUPPORTED | REFUSED);
    add_ops(&json, "graph_supported_ops", nodes, SUPPORTED);
    add_ops(&json, "graph_unsupported_ops", nodes, REFUSED);
    int64_t total = add_nodes(&json, "graph_node_reports", nodes, SUPPORTED | REFUSED);
    int64_t refused = add_nodes(&json, "unsupported_nodes", nodes, REFUSED);
    text_add(&json, ",\n\"unsupported_reason_counts\": {");
    if (refused) text_add(&json, "\"unsupported_onnx_op\": %" PRId64, refused);
    text_add(&json,
             "},\n\"graph_summary\": {\"total_nodes\": %" PRId64 ", \"supported_nodes\": %" PRId64
             ", \"custom_lowered_nodes\": 0, \"unsupported_nodes\": %" PRId64 ", \"coverage_ratio\": ",
             total, total - refused, refused);
    text_add_float(&json, total ? (double)(total - refused) / (double)total : 1);
    text_add(&json, "},\n\"graph_custom_ops\": [], \"custom_lowered_nodes\": [], \"schema_policy_counts\": {}, "
                    "\"custom_op_policy\": {\"allow_custom_ops\": false, \"custom_op_allowlist\": null}");
    add_rules(&json, report);
    text_add(&json, "}\n");
    sink_write(sink, json.at, json.size);
}

enum { DIRECT, REWRITTEN, MISSING, STATUS_COUNT };

typedef struct {
    Text json;
    Map tensors; /* our report's entries, by the source's names */
    int64_t counts[STATUS_COUNT], total;
} Correspondence;

static bool puts_channels_last(const Json *permutation) {
    int64_t place = 0, last = json_count(permutation) - 1;
    EACH_JSON (axis, permutation) {
        if (axis->i != (place == last ? 1 : place + (place > 0))) return false;
        place++;
    }
    return last > 1;
}

static void add_permutation(Text *json, const Json *permutation) {
    text_add(json, ", \"permutation\": %s", json_count(permutation) ? "[" : "null");
    EACH_JSON (axis, permutation) text_add(json, "%" PRId64 "%s", axis->i, axis->next ? ", " : "]");
}

static void add_record(Correspondence *c, const Json *node, const Json *output, int index) {
    static const char *const statuses[] = {[DIRECT] = "direct", [REWRITTEN] = "rewritten", [MISSING] = "missing"};
    Arena *a = c->json.arena;
    const Json *tensor = map_get(&c->tensors, json_raw(output));
    if (!tensor) return;
    const char *source = member(a, tensor, "source"), *emitted = member(a, tensor, "emitted");
    const Json *permutation = json_get(tensor, "permutation");
    int status = same_text(emitted, "null") ? MISSING : same_text(emitted, source) ? DIRECT : REWRITTEN;
    c->counts[status]++;
    next_item(&c->json);
    text_add(&c->json,
             "\n{\"identifier\": %" PRId64 ", \"onnx_op_type\": %s, \"onnx_op_name\": %s, \"onnx_output_index\": %d, "
             "\"onnx_output_name\": %s, \"resolved_tflite_tensor_name\": %s, \"exists_in_final_model\": %s, "
             "\"producer_operator_index\": null, \"producer_op_type\": %s, \"assume_channel_last_layout\": %s, "
             "\"status\": \"%s\", \"is_rewritten\": %s, \"rewrite_name_chain\": [%s%s%s], \"split\": %s",
             ++c->total, member(a, node, "op"), member(a, node, "name"), index, source, emitted,
             json_bool(status != MISSING), member(a, tensor, "producer"),
             json_bool(puts_channels_last(permutation) && json_get(tensor, "split")->kind == JSON_NULL),
             statuses[status], json_bool(status == REWRITTEN), source, status == REWRITTEN ? ", " : "",
             status == REWRITTEN ? emitted : "", member(a, tensor, "split"));
    add_permutation(&c->json, permutation);
    text_add(&c->json, "}");
}

void write_correspondence(Sink *sink, const Json *report) {
    Arena *a = &sink->cx->arena;
    Correspondence c = {{.arena = a}, {.arena = a}};
    EACH_JSON (tensor, json_get(report, "tensors"))
        *map_slot(&c.tensors, json_raw(json_get(tensor, "source"))) = (void *)tensor;
    text_add(&c.json, "{\"schema_version\": 1, \"lineage_events\": [], \"records\": [");
    EACH_JSON (node, nodes_of(report)) {
        int index = 0;
        EACH_JSON (output, json_get(node, "outputs")) add_record(&c, node, output, index++);
    }
    text_add(&c.json,
             "],\n\"summary\": {\"total_onnx_node_outputs\": %" PRId64 ", \"direct_count\": %" PRId64
             ", \"rewritten_count\": %" PRId64 ", \"missing_count\": %" PRId64
             ", \"inferred_count\": 0, \"rewritten_but_missing_count\": 0, \"lineage_event_count\": 0}}\n",
             c.total, c.counts[DIRECT], c.counts[REWRITTEN], c.counts[MISSING]);
    sink_write(sink, c.json.at, c.json.size);
}

/* Our report of a conversion, under the field names of onnx2tf's. */
#include "compat/onnx2tf.h"

#include <stdlib.h>

static const char REASON_CODE[] = "unsupported_onnx_op";

static void copy_member(JsonWriter *json, const char *key, const Json *object, const char *our_key) {
    json_put_value(json, key, json_get(object, our_key));
}

static void put_empty_array(JsonWriter *json, const char *key) {
    json_open_array(json, key);
    json_close(json);
}

static JsonWriter start_report(Sink *sink) {
    JsonWriter json = json_writer(&sink->cx->arena);
    json_open_object(&json, NULL);
    json_put_int(&json, "schema_version", 1);
    return json;
}

static void finish_report(Sink *sink, JsonWriter *json) {
    const char *text = json_finish(json);
    sink_write(sink, text, strlen(text));
    sink_write(sink, "\n", 1);
}

static const Json *nodes_of(const Json *report) { return json_get(json_get(report, "coverage"), "nodes"); }

/* Coverage. */

static bool is_supported(const Json *node) {
    Bytes status = json_raw(json_get(node, "status"));
    return bytes_equal(status, bytes_of("converted")) || bytes_equal(status, bytes_of("absorbed"));
}

static void put_node(JsonWriter *json, const Json *node) {
    json_break_line(json);
    json_open_object(json, NULL);
    copy_member(json, "node_name", node, "name");
    copy_member(json, "onnx_op", node, "op");
    json_put_bool(json, "supported", is_supported(node));
    if (is_supported(node)) {
        json_put_text(json, "dispatch_mode", "builtin");
        json_put_null(json, "reason_code");
        json_put_null(json, "message");
    } else {
        json_put_text(json, "dispatch_mode", "unsupported");
        json_put_text(json, "reason_code", REASON_CODE);
        copy_member(json, "message", node, "reason");
    }
    json_close(json);
}

static int by_text(const void *a, const void *b) { return strcmp(*(const char *const *)a, *(const char *const *)b); }

typedef enum { SUPPORTED = 1, REFUSED = 2 } Kinds;

static bool is_of(const Json *node, unsigned kinds) { return kinds & (is_supported(node) ? SUPPORTED : REFUSED); }

/* Sorted, and each once. */
static void put_ops(JsonWriter *json, const char *key, const Json *nodes, unsigned kinds) {
    Arena *a = json->text.arena;
    Strings ops = {0};
    EACH_JSON (node, nodes)
        if (is_of(node, kinds)) PUSH(a, ops, json_text(a, json_get(node, "op")));
    if (ops.count) qsort((void *)ops.at, (size_t)ops.count, sizeof *ops.at, by_text);
    json_break_line(json);
    json_open_array(json, key);
    for (int64_t i = 0; i < ops.count; i++)
        if (!i || !same_text(ops.at[i], ops.at[i - 1])) json_put_text(json, NULL, ops.at[i]);
    json_close(json);
}

/* Returns how many there are. */
static int64_t put_nodes(JsonWriter *json, const char *key, const Json *nodes, unsigned kinds) {
    int64_t count = 0;
    json_break_line(json);
    json_open_array(json, key);
    EACH_JSON (node, nodes) {
        if (!is_of(node, kinds)) continue;
        put_node(json, node);
        count++;
    }
    json_close(json);
    return count;
}

static void put_totals(JsonWriter *json, int64_t total, int64_t refused) {
    json_break_line(json);
    json_open_object(json, "unsupported_reason_counts");
    if (refused) json_put_int(json, REASON_CODE, refused);
    json_close(json);

    json_break_line(json);
    json_open_object(json, "graph_summary");
    json_put_int(json, "total_nodes", total);
    json_put_int(json, "supported_nodes", total - refused);
    json_put_int(json, "custom_lowered_nodes", 0);
    json_put_int(json, "unsupported_nodes", refused);
    json_put_float(json, "coverage_ratio", total ? (double)(total - refused) / (double)total : 1);
    json_close(json);
}

/* No custom operator is ever written. */
static void put_custom_ops(JsonWriter *json) {
    json_break_line(json);
    put_empty_array(json, "graph_custom_ops");
    put_empty_array(json, "custom_lowered_nodes");
    json_open_object(json, "schema_policy_counts");
    json_close(json);
    json_open_object(json, "custom_op_policy");
    json_put_bool(json, "allow_custom_ops", false);
    json_put_null(json, "custom_op_allowlist");
    json_close(json);
}

/* The rules that changed the graph. */
static void put_rules(JsonWriter *json, const Json *report) {
    json_break_line(json);
    json_open_object(json, "preprocess_report");
    json_put_int(json, "schema_version", 1);
    json_open_array(json, "applied_rules");
    EACH_JSON (rule, json_get(report, "rules")) {
        if (!json_get(rule, "changes")->i) continue;
        json_open_object(json, NULL);
        copy_member(json, "rule_id", rule, "id");
        copy_member(json, "rewritten_nodes", rule, "changes");
        json_put_bool(json, "changed", true);
        json_close(json);
    }
    json_close(json);
    json_close(json);
}

void write_coverage(Sink *sink, const Json *report) {
    JsonWriter json = start_report(sink);
    const Json *nodes = nodes_of(report);
    copy_member(&json, "conversion_error", report, "error");
    put_ops(&json, "graph_ops", nodes, SUPPORTED | REFUSED);
    put_ops(&json, "graph_supported_ops", nodes, SUPPORTED);
    put_ops(&json, "graph_unsupported_ops", nodes, REFUSED);
    int64_t total = put_nodes(&json, "graph_node_reports", nodes, SUPPORTED | REFUSED);
    int64_t refused = put_nodes(&json, "unsupported_nodes", nodes, REFUSED);
    put_totals(&json, total, refused);
    put_custom_ops(&json);
    put_rules(&json, report);
    finish_report(sink, &json);
}

/* Correspondence of tensors. */

typedef enum { DIRECT, REWRITTEN, MISSING, MATCH_COUNT } Match;

typedef struct {
    JsonWriter json;
    Map tensors; /* our report's entries, by the source's names */
    int64_t counts[MATCH_COUNT], total;
} Correspondence;

static Match match_of(const Json *tensor) {
    const Json *emitted = json_get(tensor, "emitted");
    if (emitted->kind == JSON_NULL) return MISSING;
    return bytes_equal(json_raw(emitted), json_raw(json_get(tensor, "source"))) ? DIRECT : REWRITTEN;
}

static bool has_channels_last(const Json *tensor) {
    const Json *permutation = json_get(tensor, "permutation");
    int64_t place = 0, last = json_count(permutation) - 1;
    EACH_JSON (axis, permutation) {
        if (axis->i != (place == last ? 1 : place + (place > 0))) return false;
        place++;
    }
    return last > 1 && json_get(tensor, "split")->kind == JSON_NULL;
}

static void put_record(Correspondence *c, const Json *node, const Json *output, int index) {
    static const char *const statuses[] = {[DIRECT] = "direct", [REWRITTEN] = "rewritten", [MISSING] = "missing"};
    JsonWriter *json = &c->json;
    const Json *tensor = map_get(&c->tensors, json_raw(output));
    if (!tensor) return;
    Match match = match_of(tensor);
    c->counts[match]++;
    c->total++;
    json_break_line(json);
    json_open_object(json, NULL);
    json_put_int(json, "identifier", c->total);
    copy_member(json, "onnx_op_type", node, "op");
    copy_member(json, "onnx_op_name", node, "name");
    json_put_int(json, "onnx_output_index", index);
    copy_member(json, "onnx_output_name", tensor, "source");
    copy_member(json, "resolved_tflite_tensor_name", tensor, "emitted");
    json_put_bool(json, "exists_in_final_model", match != MISSING);
    json_put_null(json, "producer_operator_index");
    copy_member(json, "producer_op_type", tensor, "producer");
    json_put_bool(json, "assume_channel_last_layout", has_channels_last(tensor));
    json_put_text(json, "status", statuses[match]);
    json_put_bool(json, "is_rewritten", match == REWRITTEN);
    json_open_array(json, "rewrite_name_chain");
    copy_member(json, NULL, tensor, "source");
    if (match == REWRITTEN) copy_member(json, NULL, tensor, "emitted");
    json_close(json);
    copy_member(json, "split", tensor, "split");
    copy_member(json, "permutation", tensor, "permutation");
    json_close(json);
}

static void put_summary(Correspondence *c) {
    JsonWriter *json = &c->json;
    json_break_line(json);
    json_open_object(json, "summary");
    json_put_int(json, "total_onnx_node_outputs", c->total);
    json_put_int(json, "direct_count", c->counts[DIRECT]);
    json_put_int(json, "rewritten_count", c->counts[REWRITTEN]);
    json_put_int(json, "missing_count", c->counts[MISSING]);
    json_put_int(json, "inferred_count", 0);
    json_put_int(json, "rewritten_but_missing_count", 0);
    json_put_int(json, "lineage_event_count", 0);
    json_close(json);
}

void write_correspondence(Sink *sink, const Json *report) {
    Correspondence c = {.json = start_report(sink), .tensors = {.arena = &sink->cx->arena}};
    EACH_JSON (tensor, json_get(report, "tensors"))
        *map_slot(&c.tensors, json_raw(json_get(tensor, "source"))) = (void *)tensor;
    put_empty_array(&c.json, "lineage_events");
    json_open_array(&c.json, "records");
    EACH_JSON (node, nodes_of(report)) {
        int index = 0;
        EACH_JSON (output, json_get(node, "outputs")) put_record(&c, node, output, index++);
    }
    json_close(&c.json);
    put_summary(&c);
    finish_report(sink, &c.json);
}

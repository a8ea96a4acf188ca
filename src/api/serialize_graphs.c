/* Opening a model to be serialized, and walking it. The public handles are the IR's own graphs and nodes. */
#include "api/api.h"
#include "formats/onnx/source.h"
#include "formats/onnx/upgrade.h"
#include "write/onnx/onnx.h"

static Job *open_as_read(Context *cx, const char *path, const Options *options) {
    Model *m = read_model(cx, path, options);
    if (m && !is_from_onnx(m))
        fail(cx, BAD_USAGE, "'%s' is not an ONNX file; open it with nnferry_read_converted", path);
    if (failed(cx)) return NULL;
    Job *job = job_new(m, options, NULL);
    infer_source_types(job);
    return job;
}

static Job *open_converted(Context *cx, const char *path, const Options *options) {
    Job *job = prepare_model(cx, path, options, &onnx_target);
    return failed(cx) ? NULL : job;
}

nnferry_status nnferry_read(nnferry_context *context, const char *path, nnferry_model **model) {
    return api_open_model(context, path, open_as_read, model);
}

nnferry_status nnferry_read_converted(nnferry_context *context, const char *path, nnferry_model **model) {
    return api_open_model(context, path, open_converted, model);
}

static const Node *node_of(const nnferry_node *node) { return (const Node *)node; }
static const char *or_empty(const char *text) { return text ? text : ""; }

const nnferry_graph *nnferry_main_graph(const nnferry_model *model) {
    return (const nnferry_graph *)model->job->model->graph;
}

const nnferry_node *nnferry_next_node(const nnferry_graph *graph, const nnferry_node *node) {
    const Node *next = (node ? node_of(node) : ((const Graph *)graph)->results)->next;
    return is_results(next) ? NULL : (const nnferry_node *)next;
}

const char *nnferry_node_name(const nnferry_node *node) { return or_empty(node_of(node)->origin->name); }
const char *nnferry_node_op(const nnferry_node *node) { return node_of(node)->op->name; }
const char *nnferry_node_domain(const nnferry_node *node) { return or_empty(node_of(node)->op->domain); }

static const char *name_at(Values values, size_t index) {
    if (index >= (size_t)values.count) return NULL;
    return values.at[index] ? or_empty(values.at[index]->name) : "";
}

const char *nnferry_node_input(const nnferry_node *node, size_t index) {
    return name_at(inputs_of(node_of(node)), index);
}

const char *nnferry_node_output(const nnferry_node *node, size_t index) {
    return name_at(outputs_of(node_of(node)), index);
}

static bool holds_graph(const Attr *attr, const Graph *g) {
    for (int64_t i = 0; attr->kind == ATTR_LIST && i < attr->list.count; i++)
        if (holds_graph(&attr->list.at[i], g)) return true;
    return attr->kind == ATTR_GRAPH && attr->graph == g;
}

const nnferry_graph *nnferry_node_body(const nnferry_node *node, size_t index, const char **attribute) {
    const Node *n = node_of(node);
    if (index >= (size_t)n->body_count) return NULL;
    for (int64_t i = 0; attribute && i < n->attrs.count; i++)
        if (holds_graph(&n->attrs.at[i], n->bodies[index])) *attribute = n->attrs.at[i].name;
    return (const nnferry_graph *)n->bodies[index];
}

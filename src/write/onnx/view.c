#include "write/onnx/encoder.h"

typedef struct {
    View *view;
    Map members; /* the view's nodes */
    Map known;   /* the values that it defines or has as inputs */
} Boundary;

static bool is_new(Map *set, const void *item) {
    void **slot = map_slot_int(set, (uintptr_t)item);
    if (*slot) return false;
    *slot = set;
    return true;
}

static void define(Boundary *b, Values values) {
    for (int i = 0; i < values.count; i++) is_new(&b->known, values.at[i]);
}

/* In execution order, a value that has not been met by its first use comes from outside. */
static void find_inputs(Boundary *b, const Node *n) {
    is_new(&b->members, n);
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && !is_constant(n->in[i]) && is_new(&b->known, n->in[i]))
            PUSH(b->known.arena, b->view->inputs, n->in[i]);
    for (int i = 0; i < n->body_count; i++) {
        define(b, graph_inputs(n->bodies[i]));
        EACH_NODE (inner, n->bodies[i]) find_inputs(b, inner);
        find_inputs(b, n->bodies[i]->results);
    }
    define(b, outputs_of(n));
}

View view_of_body(Arena *a, const Graph *g) {
    View view = {.graph = g, .whole = true};
    for (int i = 0; i < g->in_count; i++) PUSH(a, view.inputs, g->in[i]);
    for (int i = 0; i < g->results->in_count; i++) PUSH(a, view.outputs, g->results->in[i]);
    EACH_NODE (n, g) PUSH(a, view.nodes, n);
    return view;
}

View view_of_graph(Arena *a, const Graph *g) {
    View view = view_of_body(a, g);
    Boundary b = {.view = &view, .members = {a}, .known = {a}};
    if (g == g->model->graph) {
        view.input_ports = g->model->inputs;
        view.output_ports = g->model->outputs;
        return view;
    }
    define(&b, graph_inputs(g));
    EACH_NODE (n, g) find_inputs(&b, n);
    find_inputs(&b, g->results);
    return view;
}

static bool leaves(const Boundary *b, const Value *v) {
    EACH_USE (use, v)
        if (!map_get_int(&b->members, (uintptr_t)use->node)) return true;
    return false;
}

View view_of_nodes(Arena *a, const Graph *g, const Node *const *nodes, int64_t count) {
    View view = {g};
    Boundary b = {.view = &view, .members = {a}, .known = {a}};
    for (int64_t i = 0; i < count; i++) {
        PUSH(a, view.nodes, nodes[i]);
        find_inputs(&b, nodes[i]);
    }
    for (int64_t i = 0; i < count; i++)
        for (int k = 0; k < nodes[i]->out_count; k++)
            if (leaves(&b, nodes[i]->out[k])) PUSH(a, view.outputs, nodes[i]->out[k]);
    return view;
}

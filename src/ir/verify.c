#include "ir/verify.h"

#include "ir/infer.h"

typedef struct {
    Arena *arena;
    Model *model;
    bool *in_scope; /* by value id */
    Problems problems;
} Verifier;

static void expect(Verifier *v, const Node *n, bool holds, const char *message) {
    if (!holds) PUSH(v->arena, v->problems, (Problem){.node = n, .message = message, .status = INTERNAL});
}

static void expect_of_model(Verifier *v, const Node *n, bool holds, const char *message) {
    if (!holds) PUSH(v->arena, v->problems, (Problem){.node = n, .message = message, .status = BAD_INPUT});
}

static void check_inputs(Verifier *v, const Node *n) {
    for (int i = 0; i < n->in_count; i++) {
        const Value *in = n->in[i];
        const Use *use = &n->uses[i];
        expect(v, n, in || !is_results(n), "an output of the graph is missing");
        if (!in) continue;
        expect(v, n, is_constant(in) || v->in_scope[in->id], "an input is not defined before its use");
        expect(v, n, (use->prev ? use->prev->next : in->uses) == use, "a use is not on its value's list");
    }
}

static void define(Verifier *v, const Node *where, const Graph *g, Values values, const Node *producer) {
    for (int i = 0; i < values.count; i++) {
        const Value *value = values.at[i];
        expect(v, where, value->producer == producer && value->index == i && value->graph == g,
               "a value does not know its place");
        expect(v, where, !v->in_scope[value->id], "a value is defined twice");
        EACH_USE (use, value)
            expect(v, where, use->node->state == NODE_PLACED && use->node->in[use->index] == value, "a use is stale");
        v->in_scope[value->id] = true;
    }
}

static void forget(Verifier *v, Values values) {
    for (int i = 0; i < values.count; i++) v->in_scope[values.at[i]->id] = false;
}

static void check_types(Verifier *v, const Node *n) {
    Model *m = v->model;
    ArenaMark mark = arena_mark(&m->scratch);
    Infer s;
    if (infer_types(m, n, &s)) {
        for (int i = 0; i < n->out_count; i++)
            expect_of_model(v, n, types_compatible(n->out[i]->type, &s.out[i]),
                            "an output's type contradicts the shape rule");
    } else if (forgive(m->cx, NODE_ERRORS)) {
        expect_of_model(v, n, false, format(v->arena, "%s", m->cx->message));
    }
    arena_rewind(&m->scratch, mark);
}

static void check_graph(Verifier *v, const Graph *g, const Node *owner) {
    expect(v, g->results, g->owner == owner, "a body does not know its owner");
    define(v, g->results, g, graph_inputs(g), NULL);
    EACH_NODE (n, g) {
        expect(v, n, n->graph == g && n->state == NODE_PLACED && n->next->prev == n,
               "the node does not know its place");
        check_inputs(v, n);
        for (int i = 0; i < n->body_count; i++) check_graph(v, n->bodies[i], n);
        if (!is_foreign(n->op)) check_types(v, n);
        define(v, n, g, outputs_of(n), n);
    }
    check_inputs(v, g->results);
    forget(v, graph_inputs(g));
    EACH_NODE (n, g) forget(v, outputs_of(n));
}

static void check_ports(Verifier *v) {
    const Model *m = v->model;
    const Node *results = m->graph->results;
    Map names = {.arena = v->arena};
    for (int i = 0; i < m->graph->in_count; i++) {
        const Port *port = &m->inputs[i];
        void **seen = map_slot(&names, bytes_of(port->name));
        expect_of_model(v, results, !*seen, "two inputs have one name");
        expect(v, results, port->role != PORT_STATE || port->initial, "a state has no first value");
        *seen = v;
    }
    for (int i = 0; i < results->in_count; i++) {
        const Port *port = &m->outputs[i];
        if (port->role == PORT_PLAIN || !results->in[i]) continue;
        expect_of_model(v, results,
                        port->input >= 0 && port->input < m->graph->in_count &&
                            types_compatible(m->graph->in[port->input]->type, results->in[i]->type),
                        "an output does not fit the input that it updates");
    }
}

Problems find_problems(Arena *a, Model *m) {
    Verifier v = {.arena = a, .model = m, .in_scope = NEW(a, bool, m->value_ids)};
    if (failed(m->cx)) return v.problems;
    check_graph(&v, m->graph, NULL);
    for (int64_t i = 0; i < m->functions.count; i++) check_graph(&v, m->functions.at[i].body, NULL);
    check_ports(&v);
    return v.problems;
}

bool verify_model(Model *m) {
    Arena a = {.cx = m->cx};
    Problems problems = find_problems(&a, m);
    if (problems.count)
        fail(m->cx, problems.at[0].status, "the graph is invalid at %s: %s", describe_node(&a, problems.at[0].node),
             problems.at[0].message);
    arena_free(&a);
    return !failed(m->cx);
}

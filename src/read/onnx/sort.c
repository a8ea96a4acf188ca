/* Puts nodes after those whose outputs they use, directly or from inside their bodies. */
#include "read/onnx/reader.h"

static void add_used_names(Reader *r, Bytes node, Fields *names);

static void add_names(Reader *r, Map *set, Bytes message, uint32_t number) {
    EACH_FIELD (f, r->cx, message)
        if (f.number == number) *map_slot(set, f.payload) = set;
}

/* The names that a body uses and does not define. */
static void add_captured_names(Reader *r, Bytes graph, Fields *names) {
    Map defined = {.arena = &r->work};
    Fields used = {0};
    EACH_FIELD (f, r->cx, graph) {
        if (f.number == GRAPH_INPUT) add_names(r, &defined, f.payload, INFO_NAME);
        if (f.number == GRAPH_INITIALIZER) add_names(r, &defined, f.payload, TENSOR_NAME);
        if (f.number == GRAPH_SPARSE_INITIALIZER)
            add_names(r, &defined, pb_find_bytes(r->cx, f.payload, SPARSE_VALUES), TENSOR_NAME);
        if (f.number == GRAPH_OUTPUT) PUSH(&r->work, used, pb_find_bytes(r->cx, f.payload, INFO_NAME));
        if (f.number != GRAPH_NODE) continue;
        add_names(r, &defined, f.payload, NODE_OUTPUT);
        add_used_names(r, f.payload, &used);
    }
    for (int64_t i = 0; i < used.count; i++)
        if (!map_get(&defined, used.at[i])) PUSH(&r->work, *names, used.at[i]);
}

static void add_used_names(Reader *r, Bytes node, Fields *names) {
    EACH_FIELD (f, r->cx, node) {
        if (f.number == NODE_INPUT) PUSH(&r->work, *names, pb_bytes(&f));
        if (f.number != NODE_ATTRIBUTE) continue;
        EACH_FIELD (part, r->cx, f.payload)
            if (part.number == ATTRIBUTE_GRAPH || part.number == ATTRIBUTE_GRAPHS)
                add_captured_names(r, part.payload, names);
    }
}

typedef struct Visit {
    Bytes node;
    enum { UNSEEN, WAITING, DONE } state;
    Fields needs;
    int64_t next;         /* among its needs */
    struct Visit *waiter; /* the node that asked for this one */
} Visit;

static Visit *begin_visit(Reader *r, Visit *v, Visit *waiter) {
    v->state = WAITING;
    v->waiter = waiter;
    add_used_names(r, v->node, &v->needs);
    return v;
}

/* A depth-first walk without recursion, since a chain may be of any length. */
static void visit(Reader *r, const Map *producers, Visit *root, Fields *order) {
    for (Visit *v = begin_visit(r, root, NULL); v && !failed(r->cx);) {
        if (v->next == v->needs.count) {
            order->at[order->count++] = v->node;
            v->state = DONE;
            v = v->waiter;
            continue;
        }
        Bytes name = v->needs.at[v->next++];
        Visit *needed = map_get(producers, name);
        if (needed && needed->state == WAITING)
            fail(r->cx, BAD_INPUT, "the graph has a cycle: '%.*s' depends on itself", SHOWN(name));
        if (needed && needed->state == UNSEEN) v = begin_visit(r, needed, v);
    }
}

Fields sort_nodes(Reader *r, Fields nodes) {
    Fields order = {.at = NEW(&r->work, Bytes, nodes.count), .capacity = nodes.count};
    ArenaMark mark = arena_mark(&r->work);
    Map producers = {.arena = &r->work};
    Visit *visits = NEW(&r->work, Visit, nodes.count);
    for (int64_t i = nodes.count - 1; i >= 0; i--) {
        visits[i].node = nodes.at[i];
        EACH_FIELD (f, r->cx, nodes.at[i])
            if (f.number == NODE_OUTPUT && pb_bytes(&f).size) *map_slot(&producers, f.payload) = &visits[i];
    }
    for (int64_t i = 0; i < nodes.count; i++)
        if (visits[i].state == UNSEEN) visit(r, &producers, &visits[i], &order);
    arena_rewind(&r->work, mark);
    return order;
}

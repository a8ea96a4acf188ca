#include "ops/query/trips.h"

#include "ops/ops.h"

static bool is_true(Arena *a, const Value *v) {
    int64_t truth;
    return known_int(a, v, &truth) && truth;
}

static bool may_stop_early(Arena *a, const Node *loop) {
    const Graph *body = attr_graph(loop, "body");
    const Value *next = body->results->in[0];
    while (producer(next, &op_Identity)) next = next->producer->in[0];
    if (loop->in[1] && !is_true(a, loop->in[1])) return true;
    return next != body->in[1] && !is_true(a, next);
}

static Dim loop_trips(Arena *a, const Node *loop) {
    DimList limit;
    if (!known_dims(a, loop->in[0], &limit) || limit.count != 1 || may_stop_early(a, loop)) return dim_unknown();
    return dim_max(limit.at[0], dim_of(0));
}

/* The scanned inputs come last, and all have one length. */
static Dim scan_trips(const Node *scan) {
    Ints axes = attr_ints(scan, "scan_input_axes");
    return dim_at(scan->in[scan->in_count - 1], axes.count ? axes.at[axes.count - 1] : 0);
}

Dim trip_count(Arena *a, const Node *n) {
    if (n->op == &op_Loop) return loop_trips(a, n);
    if (n->op == &op_Scan) return scan_trips(n);
    const Node *list = n->op == &op_SequenceMap ? producer(n->in[0], &op_SequenceConstruct) : NULL;
    return list ? dim_of(list->in_count) : dim_unknown();
}

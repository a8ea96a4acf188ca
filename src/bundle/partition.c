/* Each node gets a level: even ones run on the evaluator, odd ones are parts. A node takes the lowest level of its
 * parity that is not below its producers', so there are as many parts as the path that changes sides most often needs.
 */
#include "bundle/partition.h"

#include "ir/op.h"

/* A part reaches its delegate as one ONNX message, which holds 2 GB. Some of that is left for the nodes. */
static const uint64_t MOST_PART_BYTES = PB_MAX_SIZE - (64 << 20);

typedef struct {
    const Node *node;
    const char *reason; /* why it stays outside */
    VEC(int64_t) producers;
    bool fixed;   /* it depends on constants alone */
    bool leading; /* no real work of a part has to come before it */
    int64_t level;
} Item;

typedef struct {
    Arena arena;
    Bundle *bundle;
    Item *items; /* in the graph's order */
    int64_t count, levels;
    int64_t *index; /* by node id */
} Partitioner;

static void add_operands(Partitioner *p, Item *item, Values operands) {
    for (int i = 0; i < operands.count; i++) {
        const Value *v = operands.at[i];
        if (!v || is_constant(v)) continue;
        const Item *from = v->producer ? &p->items[p->index[v->producer->id]] : NULL;
        item->fixed &= from && from->fixed;
        item->leading &= !from || from->leading;
        if (from) PUSH(&p->arena, item->producers, from - p->items);
    }
}

/* Of the constants that are not in `counted` yet, which then are. */
static uint64_t constant_bytes(const Node *n, Map *counted) {
    uint64_t bytes = 0;
    for (int i = 0; i < n->in_count; i++) {
        if (!is_constant(n->in[i])) continue;
        void **seen = counted ? map_slot_int(counted, (uint64_t)n->in[i]->id) : &(void *){NULL};
        if (!*seen) bytes += tensor_file_size(n->in[i]->tensor);
        *seen = counted;
    }
    return bytes;
}

static bool is_view(const Node *n) { return n->op->flags & OP_VIEW; }

static void survey(Partitioner *p, ReasonFn *reason_against, void *state) {
    EACH_NODE (n, p->bundle->model->graph) {
        Item *item = &p->items[p->index[n->id] = p->count++];
        *item = (Item){.node = n, .reason = reason_against(state, n), .fixed = is_pure(n), .leading = true};
        if (!item->reason && constant_bytes(n, NULL) > MOST_PART_BYTES) item->reason = "its weights pass 2 GB";
        add_operands(p, item, inputs_of(n));
        if (n->body_count) add_operands(p, item, captures_of(&p->arena, n));
        item->leading &= item->reason || item->fixed || is_view(n) || !is_float(dtype_of(n->out[0]));
    }
}

/* Indices, masks and views that lead from the inputs to a node outside are not worth a part of their own. */
static void leave_preparations(Partitioner *p) {
    for (int64_t i = p->count - 1; i >= 0; i--) {
        const Item *item = &p->items[i];
        for (int64_t k = 0; item->reason && item->leading && k < item->producers.count; k++) {
            Item *from = &p->items[item->producers.at[k]];
            if (!from->reason) from->reason = "it only prepares an input of a node outside";
        }
    }
}

static int64_t parity(const Item *item) { return item->reason ? 0 : 1; }

/* What is computed from constants, such as a weight's dequantization, moves to its first user. */
static void sink_fixed_nodes(Partitioner *p) {
    int64_t *first_use = NEW(&p->arena, int64_t, p->count);
    for (int64_t i = 0; i < p->count; i++) first_use[i] = p->levels;
    for (int64_t i = p->count - 1; i >= 0; i--) {
        Item *item = &p->items[i];
        if (item->fixed && first_use[i] < p->levels) item->level = first_use[i] - (first_use[i] % 2 != parity(item));
        for (int64_t k = 0; k < item->producers.count; k++)
            first_use[item->producers.at[k]] = min_int(first_use[item->producers.at[k]], item->level);
    }
}

static void assign_levels(Partitioner *p) {
    p->levels = 0;
    for (Item *item = p->items; item < p->items + p->count; item++) {
        int64_t level = 0;
        for (int64_t k = 0; k < item->producers.count; k++)
            level = max_int(level, p->items[item->producers.at[k]].level);
        item->level = level + (level % 2 != parity(item));
        p->levels = max_int(p->levels, item->level + 1);
    }
    sink_fixed_nodes(p);
}

/* On the evaluator a view is free, and in a part it is a copy. */
static void dissolve_idle_parts(Partitioner *p) {
    bool *works = NEW(&p->arena, bool, p->levels);
    for (Item *item = p->items; item < p->items + p->count; item++) works[item->level] |= !is_view(item->node);
    for (Item *item = p->items; item < p->items + p->count; item++)
        if (!item->reason && !works[item->level]) item->reason = "its part would only move data";
}

typedef VEC(const Item *) Items;

static void add_step(Partitioner *p, const Item *const *items, int64_t count) {
    Model *m = p->bundle->model;
    Arena *keep = &m->cx->arena;
    const Node **nodes = NEW(&p->arena, const Node *, count);
    Step step = {!items[0]->reason};
    for (int64_t i = 0; i < count; i++) {
        const Node *n = nodes[i] = items[i]->node;
        PUSH(keep, step.nodes, (Placement){.op = n->op->name, .origin = *n->origin, .reason = items[i]->reason});
    }
    step.view = view_of_nodes(keep, m->graph, nodes, count);
    PUSH(keep, p->bundle->steps, step);
}

/* A level is one step, unless it is a part that has to be cut for its size. */
static void add_level(Partitioner *p, Items items) {
    for (int64_t start = 0, end; start < items.count; start = end) {
        Map counted = {&p->arena};
        uint64_t bytes = 0;
        for (end = start; end < items.count; end++)
            if (!items.at[end]->reason && (bytes += constant_bytes(items.at[end]->node, &counted)) > MOST_PART_BYTES)
                break;
        add_step(p, items.at + start, end - start);
    }
}

void partition(Bundle *bundle, ReasonFn *reason_against, void *state) {
    Model *m = bundle->model;
    Partitioner p = {{.cx = m->cx}, bundle};
    p.items = NEW(&p.arena, Item, count_nodes(m->graph));
    p.index = NEW(&p.arena, int64_t, m->node_ids);
    survey(&p, reason_against, state);
    leave_preparations(&p);
    assign_levels(&p);
    dissolve_idle_parts(&p);
    assign_levels(&p);
    Items *by_level = NEW(&p.arena, Items, p.levels);
    for (const Item *item = p.items; item < p.items + p.count; item++) PUSH(&p.arena, by_level[item->level], item);
    for (int64_t level = 0; level < p.levels; level++) add_level(&p, by_level[level]);
    arena_free(&p.arena);
}

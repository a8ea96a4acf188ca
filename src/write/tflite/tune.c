/* Rewrites of core nodes that make XNNPACK faster. */
#include "ops/window.h"
#include "write/tflite/rules.h"

const Rule tuning_rules[] = {{0}};

static uint64_t hash_parts(const Node *n, int count) {
    uint64_t hash = (uint64_t)node_axis(n);
    for (int i = 0; i < count; i++) hash = hash_mix(hash, (uint64_t)n->in[i]->id);
    return hash;
}

typedef struct {
    const Node *node; /* as it was, with all its parts */
    Value *joined;
} Joined;

static bool is_prefix(const Joined *known, const Node *n) {
    if (!known || known->node->in_count != n->in_count - 1 || node_axis(known->node) != node_axis(n)) return false;
    return known->joined->graph == n->graph &&
           !memcmp(known->node->in, n->in, (size_t)(n->in_count - 1) * sizeof *n->in);
}

/* A concatenation that extends an earlier one by one part, as in a dense block, copies that one in long runs. */
void reuse_concatenations(Job *job) {
    Arena arena = {.cx = job->cx};
    Map earlier = {.arena = &arena};
    EACH_NODE_DEEP (n, job->model->graph) {
        if (n->op != &op_Concat || rank_of(n->out[0]) == UNKNOWN_RANK || n->out[0]->elements) continue;
        const Joined *known = map_get_int(&earlier, hash_parts(n, n->in_count - 1));
        Joined own = {n, n->out[0]};
        if (n->in_count > 2 && is_prefix(known, n)) {
            Builder b = job_builder(job, n->graph, n->origin);
            Node *copy = build_node(&b, &op_Concat, VALUES(known->joined, n->in[n->in_count - 1]), n->attrs, 1);
            if (!copy) break;
            node_place(copy, n);
            value_set_name(job->model, own.joined = copy->out[0], n->out[0]->name);
            replace_uses(n->out[0], own.joined);
            node_erase(n);
        }
        *map_slot_int(&earlier, hash_parts(n, n->in_count)) = COPY(&arena, Joined, &own, 1);
    }
    arena_free(&arena);
}

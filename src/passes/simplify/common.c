/* Common subexpressions, by value numbering. Two results are one where their nodes agree, or where the shape rules have
 * given them the same symbolic elements: that is what shortens the chains of Shape, Gather and Concat. */
#include "passes/simplify/tables.h"

/* Larger constants are compared as views, not by their elements. */
enum { LARGEST_COMPARED = 1024, LONGEST_SEARCH = 16 };

typedef struct Known Known;
struct Known {
    Node *node;
    Known *next;
};

typedef struct {
    Job *job;
    Counters *counters;
    Arena arena;
    Map by_hash;
    int64_t merged;
} Merger;

static bool has_symbolic_elements(const Node *n) {
    const Value *v = n->out[0];
    if (n->out_count != 1 || !v->elements) return false;
    for (int64_t i = 0; i < count_of(v).value; i++)
        if (dim_is_unknown(v->elements[i])) return false;
    return true;
}

static uint64_t hash_elements(const Value *v) {
    uint64_t hash = (uint64_t)rank_of(v);
    for (int64_t i = 0; i < count_of(v).value; i++)
        hash = hash_mix(hash_mix(hash, (uintptr_t)v->elements[i].expr), (uint64_t)v->elements[i].value);
    return hash;
}

static bool same_elements(const Value *a, const Value *b) {
    if (!a->elements || !types_equal(a->type, b->type)) return false;
    for (int64_t i = 0; i < count_of(a).value; i++)
        if (!dim_equal(a->elements[i], b->elements[i])) return false;
    return true;
}

static bool is_compared(const Tensor *t) { return t->dtype != STRING && tensor_count(t) <= LARGEST_COMPARED; }

static uint64_t hash_input(Arena *scratch, uint64_t hash, const Value *v) {
    if (!is_constant(v)) return hash_mix(hash, v ? (uint64_t)v->id + 1 : 0);
    const Tensor *t = v->tensor;
    if (!is_compared(t)) return hash_mix(hash_mix(hash, (uintptr_t)t->data), (uint64_t)t->offset);
    if (tensor_count(t) > MAX_ELEMENTS) return hash_mix(hash, (uint64_t)tensor_count(t));
    size_t size = (size_t)tensor_count(t) * dtype_size(t->dtype);
    return hash_bytes((Bytes){tensor_elements(scratch, t, t->dtype), size}, hash);
}

static bool same_input(Arena *scratch, const Value *a, const Value *b) {
    if (!is_constant(a) || !is_constant(b)) return a == b;
    return is_compared(a->tensor) ? tensors_equal(scratch, a->tensor, b->tensor)
                                  : tensors_identical(a->tensor, b->tensor);
}

static uint64_t hash_node(Arena *scratch, const Node *n) {
    uint64_t hash = (uintptr_t)n->op;
    for (int i = 0; i < n->in_count; i++) hash = hash_input(scratch, hash, n->in[i]);
    for (int64_t i = 0; i < n->attrs.count; i++) hash = hash_attr(hash, &n->attrs.at[i]);
    return hash;
}

static bool same_node(Arena *scratch, const Node *a, const Node *b) {
    if (a->op != b->op || a->in_count != b->in_count || a->out_count != b->out_count) return false;
    if (a->attrs.count != b->attrs.count) return false;
    for (int i = 0; i < a->in_count; i++)
        if (!same_input(scratch, a->in[i], b->in[i])) return false;
    for (int64_t i = 0; i < a->attrs.count; i++)
        if (!attrs_equal(scratch, &a->attrs.at[i], &b->attrs.at[i])) return false;
    for (int i = 0; is_foreign(a->op) && i < a->out_count; i++) /* Its type may be part of what it computes. */
        if (!types_equal(a->out[i]->type, b->out[i]->type)) return false;
    for (int i = 0; i < a->out_count; i++) /* An output that comes into use may be one that the target lacks. */
        if (is_used(b->out[i]) && !is_used(a->out[i]) && a->out_count > 1) return false;
    return true;
}

/* An earlier node, in scope, that gives what `n` gives. Without one, `n` is remembered. */
static Node *find_twin(Merger *m, Node *n) {
    Arena *scratch = &m->job->model->scratch;
    bool by_elements = has_symbolic_elements(n);
    uint64_t hash = by_elements ? hash_elements(n->out[0]) : hash_node(scratch, n);
    Known *first = map_get_int(&m->by_hash, hash), *k = first;
    for (int tries = 0; k && tries < LONGEST_SEARCH; k = k->next, tries++) {
        if (!graph_is_within(n->graph, k->node->graph)) continue;
        if (by_elements ? same_elements(k->node->out[0], n->out[0]) : same_node(scratch, k->node, n)) return k->node;
    }
    k = COPY(&m->arena, Known, (&(Known){n, first}), 1);
    *map_slot_int(&m->by_hash, hash) = k;
    return NULL;
}

static void merge_node(Merger *m, Node *n) {
    Model *model = m->job->model;
    ArenaMark mark = arena_mark(&model->scratch);
    Node *twin = find_twin(m, n);
    arena_rewind(&model->scratch, mark);
    m->counters->visits++;
    if (!twin || !take_rewrite(m->job, m->counters)) return;
    for (int i = 0; i < n->out_count; i++) replace_uses(n->out[i], twin->out[i]);
    node_erase(n);
    m->merged++;
}

int64_t merge_common_nodes(Job *job) {
    Merger m = {.job = job, .counters = counters_for(job, "merge-common-nodes"), .arena = {.cx = job->cx}};
    m.by_hash.arena = &m.arena;
    m.counters->is_rule = true;
    if (job->options->level < 1 || is_disabled(job, m.counters->id) || failed(job->cx)) return 0;
    EACH_NODE_DEEP (n, job->model->graph)
        if (n->out_count && !n->body_count && is_pure(n)) merge_node(&m, n);
    arena_free(&m.arena);
    return m.merged;
}

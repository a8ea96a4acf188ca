/* Constant folding, within a budget for the file's size. */
#include "ops/ops.h"
#include "passes/simplify/simplify.h"
#include "passes/simplify/tables.h"

enum {
    FREE_GROWTH = 256,       /* bytes: about what the node itself takes */
    BASE_GROWTH = 8 << 10,   /* bytes for a whole model, */
    WEIGHTS_PER_GROWTH = 50, /* and one more for each this many of its weights */
    MOST_SHARERS = 16,
    LARGEST_FORCED = 1 << 28,
    DEEPEST_CHAIN = 200
};

static int count_uses(const Value *v) {
    int count = 0;
    for (const Use *use = v->uses; use && count <= MOST_SHARERS; use = use->next) count++;
    return count;
}

/* A constant's bytes, divided among its users. */
static int64_t share_of(const Value *v) {
    int uses = is_constant(v) ? count_uses(v) : 0;
    return uses && uses <= MOST_SHARERS ? (int64_t)tensor_file_size(v->tensor) / uses : 0;
}

void allow_growth(Job *job) {
    int64_t weights = 0;
    EACH_NODE_DEEP (n, job->model->graph)
        for (int i = 0; i < n->in_count; i++) weights += min_int(share_of(n->in[i]), INT64_MAX - weights);
    job->growth_left = BASE_GROWTH + weights / WEIGHTS_PER_GROWTH;
}

static bool can_fold(const Node *n) { return !n->body_count && !is_foreign(n->op) && is_pure(n); }

static bool inputs_are_constant(const Node *n) {
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && !is_constant(n->in[i])) return false;
    return true;
}

/* Of the outputs that are used. A size that depends on the data counts as nothing until it is known. */
static int64_t result_bytes(const Node *n, Value *const *results) {
    double bytes = 0;
    for (int i = 0; i < n->out_count; i++) {
        double count = is_used(n->out[i]) && is_static(results[i]);
        for (int axis = 0; count && axis < rank_of(results[i]); axis++) count *= (double)size_at(results[i], axis);
        bytes += count * dtype_bits(dtype_of(results[i])) / 8;
    }
    return bytes < 0x1p60 ? (int64_t)bytes : INT64_MAX / 2;
}

/* Null where an output is not an array, or the evaluation fails: it may lie on a path that is never taken. */
static Value **evaluate_constants(Builder *b, const Node *n, Value *const *inputs) {
    const Tensor **in = NEW(b->arena, const Tensor *, n->in_count);
    Tensor *out = NEW(b->arena, Tensor, n->out_count);
    Value **results = NEW(b->arena, Value *, n->out_count);
    for (int i = 0; i < n->in_count; i++) in[i] = inputs[i] ? inputs[i]->tensor : NULL;
    for (int i = 0; i < n->out_count; i++)
        if (!type_is_tensor(n->out[i]->type)) return NULL;
    if (!evaluate_node(b->model, n, in, out, store_new(b->model), NULL)) {
        forgive(b->cx, NODE_ERRORS);
        return NULL;
    }
    const char *name = n->in_count && inputs[0] && n->op->flags & OP_VIEW ? inputs[0]->name : NULL;
    for (int i = 0; i < n->out_count; i++) {
        if (out[i].form != FORM_ARRAY) return NULL;
        results[i] = out[i].data ? constant_new(b->model, &out[i], n->out_count == 1 ? name : NULL) : n->out[i];
    }
    return results;
}

static Value *replace_outputs(Builder *b, const Node *n, Value *const *results) {
    for (int i = 1; results && i < n->out_count; i++) also_replace(b, n->out[i], results[i]);
    return results ? results[0] : NULL;
}

Value *fold_regardless(Builder *b, Node *n) {
    if (!inputs_are_constant(n) || !can_fold(n)) return NULL;
    if (!(n->op->flags & OP_VIEW) && result_bytes(n, n->out) > LARGEST_FORCED) return NULL;
    return replace_outputs(b, n, evaluate_constants(b, n, n->in));
}

static Value *fold_chain(Builder *b, Map *known, Value *v, int depth) {
    const Node *n = v->producer;
    if (is_constant(v)) return v;
    if (!n || depth > DEEPEST_CHAIN || !can_fold(n) || result_bytes(n, n->out) > LARGEST_FORCED) return NULL;
    Value **results = map_get_int(known, (uint64_t)n->id), **inputs = NEW(known->arena, Value *, n->in_count);
    for (int i = 0; !results && i < n->in_count; i++)
        if (n->in[i] && !(inputs[i] = fold_chain(b, known, n->in[i], depth + 1))) return NULL;
    if (!results) results = evaluate_constants(b, n, inputs);
    *map_slot_int(known, (uint64_t)n->id) = (void *)results;
    return results && is_constant(results[v->index]) ? results[v->index] : NULL;
}

static bool may_be_constant(const Value *v) {
    for (int depth = 0; v && v->producer && depth < DEEPEST_CHAIN; depth++)
        v = v->producer->in_count ? v->producer->in[0] : NULL;
    return is_constant(v);
}

Value *as_constant(Builder *b, Value *v) {
    if (is_constant(v) || failed(b->cx) || !may_be_constant(v)) return is_constant(v) ? v : NULL;
    Arena temporary = {.cx = b->cx};
    Value *result = fold_chain(b, &(Map){.arena = &temporary}, v, 0);
    arena_free(&temporary);
    return result;
}

static Value *fold_constants(Builder *b, Node *n) {
    if (!inputs_are_constant(n) || !can_fold(n) || n->op->flags & OP_UNFOLDED) return NULL;
    Job *job = job_of(b);
    int64_t freed = 0, allowed = max_int(job->growth_left, FREE_GROWTH);
    for (int i = 0; i < n->in_count; i++) freed += share_of(n->in[i]);
    if (result_bytes(n, n->out) - freed > allowed) return NULL;
    Value **results = evaluate_constants(b, n, n->in);
    int64_t growth = results ? result_bytes(n, results) - freed : 0;
    if (growth > allowed) return NULL;
    if (growth > FREE_GROWTH) job->growth_left -= growth;
    return replace_outputs(b, n, results);
}

/* A result whose elements the shape rules have worked out, or that has none, needs no node. */
static Value *fold_known(Builder *b, Node *n) {
    Value *v = n->out_count == 1 ? n->out[0] : NULL;
    Ints elements = {0};
    int64_t sizes[MAX_RANK];
    if (!v || !is_static(v) || is_foreign(n->op) || dtype_of(v) == STRING) return NULL;
    if (!dim_is(count_of(v), 0) && !(v->elements && known_ints(b->arena, v, &elements))) return NULL;
    for (int i = 0; i < rank_of(v); i++) sizes[i] = size_at(v, i);
    Tensor t = tensor_from_ints(b->arena, dtype_of(v), (Ints){sizes, rank_of(v)}, elements.at);
    return constant(b, &t);
}

const Rule fold_rules[] = {
    {.id = "fold-known-values", .apply = fold_known, .level = 1},
    {.id = "fold-constants", .apply = fold_constants, .level = 1},
    {0},
};

/* One grid serves all channels of a tensor, so the small ones get few of its steps. Here each channel is divided by a
 * factor where it is made, and multiplied by it again where it is read. */
#include "base/vectors.h"
#include "ops/compose.h"
#include "ops/query/axes.h"
#include "passes/quant/calibration/channels.h"
#include "passes/quant/calibration/filters.h"
#include "passes/simplify/simplify.h"

/* Measuring */

/* `state` holds the members, by value. */
static void watch_channels(void *state, const Value *v, const Tensor *t, int64_t turn) {
    (void)turn;
    Member *m = ((Member **)state)[v->id];
    if (!m) return;
    float least = (float)m->matters.min, most = (float)m->matters.max;
    int64_t channels = t->sizes[m->axis], run = t->strides[m->axis], count = tensor_count(t);
    for (const float *x = t->data, *end = x + count; x < end;) {
        for (int64_t k = 0; k < channels; k++) {
            float low = m->low[k], high = m->high[k], squares = 0;
            for (int64_t i = 0; i < run; i++, x++) {
                float y = *x > least ? *x : least;
                y = y < most ? y : most;
                low = y < low ? y : low;
                high = y > high ? y : high;
                squares += y * y;
            }
            m->low[k] = low;
            m->high[k] = high;
            m->squares[k] += squares;
        }
    }
    m->seen += count / channels;
}

static void measure_channels(Calibration *c, Arena *a, ChannelSets sets) {
    Member **members = NEW(a, Member *, c->value_ids);
    for (const ChannelSet *set = sets.at; set < sets.at + sets.count; set++) {
        for (Member *m = set->members.at; m < set->members.at + set->members.count; m++) {
            if (!gets_grid(c, m->value) || (is_made_on_grid(c, m->value) && only_reshapes(m->value->producer)))
                continue;
            m->low = NEW(a, float, set->channels);
            m->high = NEW(a, float, set->channels);
            m->squares = NEW(a, double, set->channels);
            m->matters = what_matters(c, m->value);
            members[m->value->id] = m;
        }
    }
    if (sets.count) watch_samples(c, c->learning, "measuring channels", watch_channels, (void *)members);
}

/* Rewriting */

typedef struct {
    Calibration *c;
    const ChannelSet *set;
    const double *factors, *inverses;
    Map made; /* by value: the product that its entries, or its exits, share */
    Nodes *in_float;
} Rewrite;

static Value *factors_at(Builder *b, const Rewrite *r, const Edge *edge, bool divides) {
    int64_t sizes[MAX_RANK] = {r->set->channels};
    for (int i = 1; i <= edge->trailing; i++) sizes[i] = 1;
    return constant_floats(b, F32, (Ints){sizes, edge->trailing + 1}, divides ? r->inverses : r->factors);
}

static Value *scaled_weights(Builder *b, const Rewrite *r, const Edge *edge) {
    Arena *store = store_new(b->model);
    Filters f = filters_of(store, edge->node);
    float *factors = NEW(store, float, filter_size(&f));
    for (int64_t filter = 0; filter < filter_count(&f); filter++) {
        bool reads = edge->kind == READING_LAYER;
        for (int64_t i = 0; reads && filter % f.outputs == 0 && i < filter_size(&f); i++)
            factors[i] = (float)r->factors[channel_of(&f, filter, i)];
        if (!reads) factors[0] = (float)r->inverses[filter];
        float *weights = f.at + filter * filter_size(&f);
        multiply_floats(weights, weights, factors, reads, filter_size(&f));
    }
    Tensor view = as_weights(edge->node, F32, f.at, store);
    return constant(b, &view);
}

static Value *scaled_tensor(Builder *b, Rewrite *r, const Edge *edge) {
    Value *x = edge->node->in[edge->input];
    void **slot = map_slot_int(&r->made, (uint64_t)x->id);
    if (*slot) return *slot;
    b->origin = x->producer ? x->producer->origin : NULL;
    Value *y = *slot = Mul(b, x, factors_at(b, r, edge, edge->kind == ENTRY));
    node_place(y->producer, x->producer ? x->producer->next : b->graph->results->next);
    PUSH(&r->c->arena, *r->in_float, y->producer);
    if (edge->kind == EXIT) value_set_name(b->model, y, x->name);
    return y;
}

static void rewrite_operand(Rewrite *r, const Edge *edge) {
    Builder b = job_builder(r->c->job, r->c->graph, edge->node->origin);
    Value *old = edge->node->in[edge->input], *with;
    if (edge->kind == MAKING_LAYER || edge->kind == READING_LAYER)
        with = scaled_weights(&b, r, edge);
    else if (edge->kind == DIVIDED || edge->kind == MULTIPLIED)
        with = as_constant(&b, Mul(&b, old, factors_at(&b, r, edge, edge->kind == DIVIDED)));
    else
        with = scaled_tensor(&b, r, edge);
    if (!with || failed(b.cx)) {
        fail(b.cx, INTERNAL, "a constant of %s cannot be scaled", describe_node(b.arena, edge->node));
        return;
    }
    if (is_constant(with)) value_set_name(b.model, with, old->name);
    node_set_input(edge->node, edge->input, with);
}

static void rewrite_gate(const Rewrite *r, const Edge *edge) {
    Node *n = edge->node;
    Builder b = job_builder(r->c->job, n->graph, n->origin);
    Value *y = gated(&b, n, n->in[0], factors_at(&b, r, edge, false));
    if (failed(b.cx)) return;
    node_place(y->producer, n);
    value_set_name(b.model, y, n->out[0]->name);
    replace_uses(n->out[0], y);
    node_erase(n);
}

static bool is_entered(const ChannelSet *set, const Value *v) {
    for (const Edge *edge = set->edges.at; edge < set->edges.at + set->edges.count; edge++)
        if (edge->kind == ENTRY && edge->node->in[edge->input] == v) return true;
    return false;
}

/* A tensor that is divided along axis 1 is called `NAME*1`, which tells `verify` how to compare it with the source's.
 */
static void rename_members(Model *m, const ChannelSet *set, const char **names) {
    for (int64_t i = 0; i < set->members.count; i++)
        if (names[i])
            value_set_name(m, set->members.at[i].value, format(&m->arena, "%s*%d", names[i], set->members.at[i].axis));
}

static void rewrite_set(Rewrite *r) {
    const ChannelSet *set = r->set;
    const char **names = NEW(r->made.arena, const char *, set->members.count);
    for (int64_t i = 0; i < set->members.count; i++)
        if (!is_entered(set, set->members.at[i].value)) names[i] = set->members.at[i].value->name;
    for (int64_t i = 0; i < set->edges.count; i++)
        if (set->edges.at[i].kind != GATE) rewrite_operand(r, &set->edges.at[i]);
    rename_members(r->c->job->model, set, names);
    for (int64_t i = 0; i < set->edges.count; i++)
        if (set->edges.at[i].kind == GATE) rewrite_gate(r, &set->edges.at[i]);
}

Nodes equalize(Calibration *c) {
    Arena a = {.cx = c->job->cx};
    Nodes in_float = {0};
    ChannelSets sets = find_channel_sets(c, &a);
    measure_channels(c, &a, sets);
    const double **chosen = NEW(&a, const double *, sets.count);
    for (int64_t i = 0; i < sets.count && !failed(a.cx); i++) {
        Arena work = {.cx = a.cx};
        const double *factors = choose_factors(c, &work, &sets.at[i]);
        if (factors) chosen[i] = COPY(&a, double, factors, sets.at[i].channels);
        arena_free(&work);
    }
    for (int64_t i = 0; i < sets.count && !failed(a.cx); i++) {
        if (!chosen[i]) continue;
        double *inverses = NEW(&a, double, sets.at[i].channels);
        for (int64_t k = 0; k < sets.at[i].channels; k++) inverses[k] = 1 / chosen[i][k];
        rewrite_set(&(Rewrite){.c = c,
                               .set = &sets.at[i],
                               .factors = chosen[i],
                               .inverses = inverses,
                               .made = {.arena = &a},
                               .in_float = &in_float});
        collect_stores(c->job->model);
    }
    arena_free(&a);
    return in_float;
}

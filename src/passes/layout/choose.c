/* Choosing labels. Each costly edge proposes the label that would make it free. The proposal floods a region, in which
 * a minimum cut decides which steps take it, and the move stays only if the true cost falls. A step joins one region in
 * each round, so time is linear. */
#include "passes/layout/cut.h"
#include "passes/layout/problem.h"

enum { MOST_FACTORS = 6, NO_VERTEX = -1 };

typedef struct {
    Layout *l;
    int round;
    int64_t id;
    VEC(Step *) steps;
    Network net;
} Region;

static bool suits(const Frame *frame, const Label *label) {
    int64_t last = label->parts.count - 1;
    for (int64_t k = 0; k <= last; k++)
        if (is_factor(label, k) && has_axis(frame->whole, label->axis[k])) return false;
    return last < max_int(frame->rank, MOST_FACTORS) && (!frame->keeps_last || label->parts.perm[last] == last);
}

static bool was_proposed(const Step *step, const Label *label) {
    for (int round = 0; round < ROUNDS; round++)
        if (step->proposed >> round & 1 && step->proposals[round] == label) return true;
    return false;
}

/* Adds the step, with the label that holds `v` in that order. A tensor that is broadcast does not tell the label. */
static void propose(Region *r, Step *step, const Value *v, const Shuffle *order) {
    if (!step || step->kind != STEP_LABELLED || step->proposed >> r->round & 1) return;
    Dims dims = frame_dims(&step->frame, v);
    Label label;
    if (spread_of(&dims) != step->frame.spread || !label_from(order, &dims, &label)) return;
    const Label *proposal = intern_label(&r->l->pool, &label);
    if (proposal == step->label || !suits(&step->frame, &label)) return;
    if (!r->steps.count && was_proposed(step, proposal)) return;
    step->proposals[r->round] = proposal;
    step->proposed |= 1U << r->round;
    step->region = r->id;
    PUSH(&r->l->arena, r->steps, step);
}

static void propose_to_consumer(Region *r, const Edge *e, const Shuffle *layout) {
    Map *pool = &r->l->pool;
    if (e - e->step->edges >= e->step->frame.input_count) return;
    propose(r, e->step, e->value, shuffle_then(pool, shuffle_inverse(pool, e->reading.view), layout));
}

/* The root may come in that order, or else its other consumers may share one copy in it. */
static void propose_to_root(Region *r, Root *root, const Shuffle *order) {
    propose(r, root->step, root->value, order);
    if (!root->weight || root->flooded > r->round) return;
    root->flooded = r->round + 1;
    for (const Edge *e = root->edges; e; e = e->next) propose_to_consumer(r, e, order);
}

static void flood(Region *r) {
    for (int64_t i = 0; i < r->steps.count; i++) {
        const Step *step = r->steps.at[i];
        const Label *label = step->proposals[r->round];
        for (const Edge *e = step->edges; e < step->edges + step->frame.input_count; e++)
            if (e->value) propose_to_root(r, e->reading.root, demand_under(r->l, e, label)->order);
        for (int k = 0; k < step->node->out_count; k++) {
            const Root *root = root_of(r->l, step->node->out[k]);
            const Shuffle *layout = order_under(r->l, step, label, root->value);
            for (const Edge *e = root->edges; e; e = e->next) propose_to_consumer(r, e, layout);
        }
    }
}

/* In the network, yes means that a step takes its proposal. */

static bool is_inside(const Region *r, const Step *step) { return step && step->region == r->id; }

static bool meets(Region *r, const Root *root, bool answer, const Demand *d) {
    if (!answer || !is_inside(r, root->step)) return root->layout == d->order;
    return order_under(r->l, root->step, root->step->proposals[r->round], root->value) == d->order;
}

static Demand *touch(const Region *r, Demand *d) {
    if (d->region != r->id) {
        d->region = r->id;
        d->inside = 0;
        d->vertices[0] = d->vertices[1] = NO_VERTEX;
    }
    return d;
}

/* Whether an edge that the region cannot change wants it. */
static bool is_held(const Region *r, Demand *d) { return d->count > touch(r, d)->inside; }

/* A vertex that has `answer` as soon as one of the steps that then want `d` has it, and pays for `d`. Where the
 * producer would have to answer otherwise to meet it, which no cut can express, the cost is overestimated. */
static int demand_vertex(Region *r, const Root *root, Demand *d, bool answer) {
    if (d->vertices[answer] != NO_VERTEX) return d->vertices[answer];
    int v = d->vertices[answer] = add_vertex(&r->net);
    bool with = meets(r, root, answer, d), against = meets(r, root, !answer, d);
    if (with && !against) charge_pair(&r->net, v, answer, root->step->vertex, root->weight);
    if (against && !with) charge(&r->net, root->step->vertex, answer, root->weight);
    if (!with && !against) charge(&r->net, v, answer, root->weight);
    return v;
}

static void count_inside(Region *r, Step *step) {
    step->vertex = add_vertex(&r->net);
    for (const Edge *e = step->edges; e < step->edges + step->frame.input_count; e++)
        if (e->value && demand_under(r->l, e, step->proposals[r->round]) != e->demand) touch(r, e->demand)->inside++;
}

static void charge_inputs(Region *r, const Step *step) {
    for (const Edge *e = step->edges; e < step->edges + step->frame.input_count; e++) {
        if (!e->value) continue;
        Demand *wanted[2] = {e->demand, demand_under(r->l, e, step->proposals[r->round])};
        for (int answer = 0; answer < 2 && wanted[0] != wanted[1]; answer++) {
            if (is_held(r, wanted[answer])) continue;
            int v = demand_vertex(r, e->reading.root, wanted[answer], answer);
            charge_pair(&r->net, step->vertex, answer, v, FORBIDDEN);
        }
    }
}

static void charge_outputs(Region *r, const Step *step) {
    for (int i = 0; i < step->node->out_count; i++) {
        const Root *root = root_of(r->l, step->node->out[i]);
        for (Demand *d = root->demands; d; d = d->next)
            for (int answer = 0; answer < 2 && is_held(r, d); answer++)
                if (!meets(r, root, answer, d)) charge(&r->net, step->vertex, answer, root->weight);
    }
}

static bool is_better(const Layout *l, Cost before) {
    return l->cost.bytes < before.bytes && (!l->only_removes || l->cost.moves < before.moves);
}

static void try_move(Region *r) {
    Arena *scratch = &r->l->job->model->scratch;
    ArenaMark mark = arena_mark(scratch);
    r->net = (Network){scratch};
    for (int64_t i = 0; i < r->steps.count; i++) count_inside(r, r->steps.at[i]);
    for (int64_t i = 0; i < r->steps.count; i++) {
        charge_inputs(r, r->steps.at[i]);
        charge_outputs(r, r->steps.at[i]);
    }
    find_cut(&r->net);
    Cost before = r->l->cost;
    const Label **old = NEW(scratch, const Label *, r->steps.count);
    for (int64_t i = 0; i < r->steps.count; i++) {
        Step *step = r->steps.at[i];
        old[i] = step->label;
        if (says_yes(&r->net, step->vertex)) set_label(r->l, step, step->proposals[r->round]);
    }
    bool better = is_better(r->l, before);
    for (int64_t i = 0; !better && i < r->steps.count; i++) set_label(r->l, r->steps.at[i], old[i]);
    arena_rewind(scratch, mark);
}

static bool try_edge(Region *r, const Edge *e) {
    const Root *root = e->reading.root;
    if (!e->value || !root->weight || e->demand->order == root->layout) return false;
    r->id++;
    r->steps.count = 0;
    propose_to_consumer(r, e, root->layout);
    if (!r->steps.count) propose(r, root->step, root->value, e->demand->order);
    if (!r->steps.count) return false;
    flood(r);
    try_move(r);
    return true;
}

void choose_labels(Layout *l) {
    Region r = {l};
    for (bool tried = true; tried && r.round < ROUNDS; r.round++) {
        tried = false;
        for (int64_t i = 0; i < l->steps.count; i++)
            for (int k = 0; k < l->steps.at[i]->edge_count; k++) tried |= try_edge(&r, &l->steps.at[i]->edges[k]);
    }
}

static int64_t draw(uint64_t *state, int64_t below) {
    return (int64_t)(((*state = hash_mix(*state, 1)) >> 16) % (uint64_t)below);
}

/* Some axes are split in two. */
static Label random_label(const Step *step, uint64_t *state) {
    const Frame *frame = &step->frame;
    Dims in = frame_dims(frame, step->edges[0].value), out = frame_dims(frame, step->node->out[0]);
    Label label = {0};
    int64_t count = 0;
    for (int axis = 0; axis < frame->rank; axis++) {
        Dim size = dim_is(in.at[axis], 1) ? out.at[axis] : in.at[axis];
        int64_t factor = 2 + draw(state, 4);
        bool splits = !has_axis(frame->whole, axis) && count + frame->rank - axis < MOST_FACTORS;
        if (splits && dim_is_static(size) && size.value > factor && size.value % factor == 0) {
            label.parts.sizes[count] = dim_of(factor);
            label.parts.sizes[count + 1] = dim_of(size.value / factor);
            label.axis[count++] = axis;
        }
        label.axis[count++] = axis;
    }
    label.parts.count = count;
    for (int64_t i = 0; i < count; i++) {
        int64_t j = i == count - 1 && frame->keeps_last ? i : draw(state, i + 1);
        label.parts.perm[i] = label.parts.perm[j];
        label.parts.perm[j] = i;
    }
    return label;
}

void choose_random_labels(Layout *l, uint64_t seed) {
    for (int64_t i = 0; i < l->steps.count; i++) {
        if (l->steps.at[i]->kind != STEP_LABELLED) continue;
        Label label = random_label(l->steps.at[i], &seed);
        set_label(l, l->steps.at[i], intern_label(&l->pool, &label));
    }
}

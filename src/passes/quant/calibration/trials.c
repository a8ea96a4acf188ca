/* Trying plans. Each puts its pairs in and fits the layers, and is taken back unless its outputs are close enough to
 * the float model's. */
#include "passes/quant/calibration/mixed.h"
#include "passes/quant/calibration/verdict.h"

#include <math.h>

enum { MOST_TRIALS = 5, FEWEST_TO_HALVE = 1 << 15 };

/* Shares of the loss that the goal allows. Few samples measure a plan, and it is chosen on them, so it has to stay
 * within the first. One below the last has kept more than it needs. */
static const double ENOUGH = 0.8, AIM = 0.65, LAVISH = 0.5;
/* A difference in `MixedPlan.cost` that is not worth another trial. */
static const double SLIGHT_COST = 0.08;

typedef struct {
    Calibration *c;
    References references;
    const Role *first_roles;
    double allowed;
    const double *losses; /* of the last plan */
    double loss;          /* the worst of them */
} Trials;

static void measure(Trials *t) {
    t->losses = measure_losses(t->c, &t->references);
    t->loss = t->references.parts.count ? t->losses[worst_part(&t->references, t->losses)] : 0;
}

/* LiteRT would widen the weights anew after each change of size. */
static bool may_halve(const Trials *t, const Node *n) {
    const Calibration *c = t->c;
    return n->id < c->node_ids && c->kept[n->id] && t->first_roles[n->id] == LAYER && has_one_use(n->in[1]) &&
           is_static(n->out[0]) && tensor_count(n->in[1]->tensor) >= FEWEST_TO_HALVE;
}

/* Rounds the weights of the large layers that were kept to float16, which targets then store as such, unless the loss
 * would pass `most`. */
static void try_halves(Trials *t, double most) {
    Model *m = t->c->job->model;
    if (t->c->quantizer->is_for_accelerator || t->c->job->options->weights) return;
    Mark mark = edit_begin(m);
    EACH_NODE (n, m->graph) {
        if (!may_halve(t, n)) continue;
        Arena *store = store_new(m);
        Tensor halves = tensor_new(store, F16, tensor_sizes(n->in[1]->tensor));
        tensor_read(store, n->in[1]->tensor, F16, tensor_buffer(&halves));
        Tensor widened = tensor_cast(store, &halves, F32);
        node_set_input(n, 1, constant_new(m, &widened, n->in[1]->name));
    }
    Trials halved = *t;
    if (edited_since(m, mark)) measure(&halved);
    if (halved.loss > most) {
        edit_rollback(m, mark);
        return;
    }
    edit_commit(m, mark);
    *t = halved;
}

/* Quantizes the graph as the roles say, and takes that back unless the loss lies within the bounds. */
static bool try_plan(Trials *t, double least, double most) {
    Calibration *c = t->c;
    Model *m = c->job->model;
    Mark mark = edit_begin(m);
    choose_grids(c);
    add_pairs(c);
    if (!failed(m->cx)) fit_layers(c);
    measure(t);
    if (failed(m->cx) || t->loss < least || t->loss > most) {
        edit_rollback(m, mark);
        return false;
    }
    try_halves(t, fmax(most, t->allowed * (1 + ENOUGH) / 2));
    store_layers(c);
    edit_commit(m, mark);
    tell_result(c, &t->references, t->losses, t->first_roles);
    return true;
}

static bool try_mixed_plan(Trials *t, const MixedPlan *plan, double least, double most) {
    t->c->kept = plan->kept;
    plan_roles(t->c);
    return try_plan(t, least, most);
}

/* A place in the series of plans. One beyond its end stands for the float model. */
typedef struct {
    int64_t index;
    double expected, loss;
} Bound;

/* The first plan between two that should lose no more than `aim`, if losses follow what is expected of them. */
static int64_t plan_between(MixedPlans plans, Bound failing, Bound passing, double aim) {
    double share = (aim - passing.loss) / (failing.loss - passing.loss);
    double expected = passing.expected + share * (failing.expected - passing.expected);
    int64_t index = failing.index + 1;
    while (index < passing.index - 1 && plans.at[index].expected > expected) index++;
    return index;
}

/* Narrows in on the first plan that is enough. Where none is, the last that was tried only has to reach the goal. */
static bool try_mixed_plans(Trials *t) {
    Calibration *c = t->c;
    Noises noises = measure_noises(c, &t->references);
    MixedPlans plans = rank_plans(c, &t->references, noises, t->losses);
    if (!plans.count || failed(c->job->cx)) return false;
    Bound failing = {.expected = plans.at[0].expected, .loss = t->loss}, passing = {.index = plans.count};
    for (int trial = 1; trial <= MOST_TRIALS && failing.index + 1 < passing.index; trial++) {
        bool is_last = trial == MOST_TRIALS, has_passed = passing.index < plans.count;
        double aim = t->allowed * (has_passed ? AIM : AIM * pow(ENOUGH, trial - 1));
        int64_t i = is_last && !has_passed ? plans.count - 1 : plan_between(plans, failing, passing, aim);
        bool is_cheap = i == failing.index + 1 || plans.at[i].cost - plans.at[failing.index].cost < SLIGHT_COST;
        if (try_mixed_plan(t, &plans.at[i], is_last || is_cheap ? 0 : t->allowed * LAVISH, t->allowed * ENOUGH))
            return true;
        if (failed(c->job->cx)) return false;
        *(t->loss > t->allowed * ENOUGH ? &failing : &passing) =
            (Bound){.index = i, .expected = plans.at[i].expected, .loss = t->loss};
    }
    Bound best = passing.index < plans.count ? passing : failing;
    return best.loss <= t->allowed && try_mixed_plan(t, &plans.at[best.index], 0, t->allowed);
}

void search_plans(Calibration *c) {
    Job *job = c->job;
    Trials t = {.c = c,
                .references = take_references(c),
                .first_roles = COPY(&c->arena, Role, c->roles, c->node_ids),
                .allowed = 1 - accuracy_goal(job)};
    bool may_mix = !has_integer_ports(job) && t.allowed < 1;
    if (failed(job->cx) || try_plan(&t, 0, may_mix ? t.allowed * ENOUGH : t.allowed)) return;
    if (may_mix && !failed(job->cx) && try_mixed_plans(&t)) return;
    if (!failed(job->cx)) refuse_result(c, &t.references, t.losses);
}

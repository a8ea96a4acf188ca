/* The errors of the sources add up, nearly. So plans are ranked without a run, by silencing, one after another, the
 * source that saves most for what its nodes cost in float. */
#include "passes/quant/calibration/mixed.h"

#include <math.h>

enum { MOST_CANDIDATES = 32, MOST_STEPS = 400 };

typedef struct {
    Calibration *c;
    Noises noises;
    int64_t parts;
    double *trust; /* by part: what was measured, over what the sources add up to */
    double *costs; /* by node, in float: its share of the model's work, and of its weights */
} Search;

static bool rounds_constants(const Calibration *c, const Node *n) {
    Role role = role_of(c, n);
    for (int i = 0; role == COMPUTES && i < data_input_count(n); i++)
        if (is_constant(n->in[i])) return true;
    return role == LAYER;
}

static bool is_heard(const Calibration *c, const Noise *noise) {
    for (int64_t i = 0; i < noise->values.count; i++) {
        if (noise->of_tensor && gets_grid(c, noise->values.at[i])) return true;
        EACH_USE (use, noise->values.at[i])
            if (rounds_constants(c, use->node)) return true;
    }
    return false;
}

static void add_up(const Search *s, double *losses) {
    memset(losses, 0, (size_t)s->parts * sizeof *losses);
    for (const Noise *noise = s->noises.at; noise < s->noises.at + s->noises.count; noise++) {
        bool heard = is_heard(s->c, noise);
        for (int64_t k = 0; heard && k < s->parts; k++) losses[k] += noise->losses[k];
    }
}

/* Of the parts' expected losses, as the length of their vector, so that the worst part counts most. */
static double expected_loss(const Search *s, double *losses) {
    double squares = 0;
    add_up(s, losses);
    for (int64_t k = 0; k < s->parts; k++) squares += pow(losses[k] *= s->trust[k], 2);
    return sqrt(squares);
}

static double *node_costs(const Calibration *c, Arena *a) {
    double *costs = NEW(a, double, c->node_ids), work = total_work(c), weights = 1;
    EACH_NODE (n, c->graph) weights += has_plain_weights(n) ? (double)tensor_count(n->in[1]->tensor) : 0;
    EACH_NODE (n, c->graph)
        costs[n->id] =
            work_of(c, n) / work + (has_plain_weights(n) ? (double)tensor_count(n->in[1]->tensor) / weights : 0);
    return costs;
}

static double float_cost(const Search *s) {
    double cost = 0;
    EACH_NODE (n, s->c->graph) cost += role_of(s->c, n) ? 0 : s->costs[n->id];
    return cost;
}

/* Keeps the kernel that makes the source's tensor, and the layers that read it. Other readers follow their inputs. For
 * constants alone, it keeps their nodes. */
static void silence(Calibration *c, const Noise *noise) {
    const Value *v = noise->values.at[0];
    if (noise->of_tensor && is_made_on_grid(c, v)) c->kept[kernel_start(c, v->producer)->id] = true;
    for (int64_t i = 0; i < noise->values.count; i++)
        EACH_USE (use, noise->values.at[i])
            if (noise->of_tensor ? role_of(c, use->node) == LAYER : rounds_constants(c, use->node))
                c->kept[use->node->id] = true;
    plan_roles(c);
}

/* The sources that do most to the worst parts. */
static int loudest(const Search *s, Arena *a, const double *losses, const Noise *found[static MOST_CANDIDATES]) {
    double *levels = NEW(a, double, s->noises.count);
    for (int64_t i = 0; i < s->noises.count; i++) {
        bool heard = is_heard(s->c, &s->noises.at[i]);
        for (int64_t k = 0; heard && k < s->parts; k++)
            levels[i] += s->noises.at[i].losses[k] * s->trust[k] * losses[k];
    }
    for (int count = 0; count < MOST_CANDIDATES; count++) {
        int64_t best = 0;
        for (int64_t i = 1; i < s->noises.count; i++)
            if (levels[i] > levels[best]) best = i;
        if (!(levels[best] > 0)) return count;
        found[count] = &s->noises.at[best];
        levels[best] = 0;
    }
    return MOST_CANDIDATES;
}

/* Null where nothing helps. */
static const Noise *best_to_silence(const Search *s, Arena *a) {
    Calibration *c = s->c;
    double *losses = NEW(a, double, s->parts), loss = expected_loss(s, losses), cost = float_cost(s), best_yield = 0;
    const bool *kept = COPY(a, bool, c->kept, c->node_ids);
    const Role *roles = COPY(a, Role, c->roles, c->node_ids);
    const Noise *candidates[MOST_CANDIDATES], *best = NULL;
    for (int i = 0, count = loudest(s, a, losses, candidates); i < count; i++) {
        silence(c, candidates[i]);
        double yield = (loss - expected_loss(s, losses)) / (float_cost(s) - cost + 1e-6);
        if (yield > best_yield) {
            best_yield = yield;
            best = candidates[i];
        }
        memcpy(c->kept, kept, (size_t)c->node_ids * sizeof *kept);
        memcpy(c->roles, roles, (size_t)c->node_ids * sizeof *roles);
    }
    return best;
}

static MixedPlan present_plan(const Search *s, Arena *a) {
    Calibration *c = s->c;
    MixedPlan plan = {.kept = COPY(&c->arena, bool, c->kept, c->node_ids), .cost = float_cost(s)};
    double *losses = NEW(a, double, s->parts);
    expected_loss(s, losses);
    for (int64_t k = 0; k < s->parts; k++) plan.expected = fmax(plan.expected, losses[k]);
    return plan;
}

MixedPlans rank_plans(Calibration *c, const References *r, Noises noises, const double *losses) {
    Arena a = {.cx = c->job->cx};
    Search s = {.c = c, .noises = noises, .parts = r->parts.count, .costs = node_costs(c, &a)};
    s.trust = NEW(&a, double, s.parts);
    add_up(&s, s.trust);
    for (int64_t k = 0; k < s.parts; k++) s.trust[k] = s.trust[k] > 0 ? losses[k] / s.trust[k] : 0;
    MixedPlans plans = {0};
    for (const Noise *noise = noises.at; noise && count_layers(c) && plans.count < MOST_STEPS;) {
        ArenaMark mark = arena_mark(&a);
        MixedPlan plan = present_plan(&s, &a);
        PUSH(&c->arena, plans, plan);
        noise = best_to_silence(&s, &a);
        if (noise) silence(c, noise);
        arena_rewind(&a, mark);
    }
    arena_free(&a);
    return plans;
}

/* What each rounding does to the outputs. The float model runs once for a sample, and at each source of error a branch
 * runs on with that source alone. */
#include "passes/quant/calibration/mixed.h"

#include <math.h>

enum { MOST_SAMPLES = 4, FEWEST_RUNS = 24, MOST_SPLIT = 16 };

/* What all branches may take together, in the units of `work_of`. */
static const double BUDGET = 2.5e12;

static void add_noises(Calibration *c, Noises *noises, int64_t *places, Values values, int64_t parts) {
    for (int i = 0; i < values.count; i++) {
        Value *v = values.at[i];
        if (!c->grids[v->id].dtype) continue;
        const Node *n = v->producer;
        places[v->id] = role_of(c, n) == KEEPS_GRID ? places[n->in[0]->id] : noises->count;
        if (places[v->id] == noises->count)
            PUSH(&c->arena, *noises,
                 (Noise){.of_tensor = true, .of_constants = true, .losses = NEW(&c->arena, double, parts)});
        PUSH(&c->arena, noises->at[places[v->id]].values, v);
    }
}

static Node *start_of(const Calibration *c, const Noise *noise) {
    const Node *maker = noise->values.at[0]->producer;
    return maker ? maker->prev : c->graph->results;
}

static void switch_on(Calibration *c, const Noise *noise) {
    for (int64_t i = 0; i < noise->values.count; i++) {
        EACH_USE (use, noise->values.at[i]) {
            if (!noise->of_constants) break;
            if (role_of(c, use->node) == LAYER) use_rounded_weights(c, use->node);
            quantize_constants(c, use->node);
        }
        add_pair(c, noise->values.at[i]);
    }
}

static void run_branch(Calibration *c, const References *r, Call *trunk, const Noise *group, int64_t count,
                       int64_t turn, Tally *tallies) {
    Arena a = {.cx = c->job->cx};
    const Node *before = start_of(c, group);
    Mark mark = edit_begin(c->job->model);
    for (int64_t i = 0; i < count; i++) switch_on(c, &group[i]);
    recycle_blocks(a.cx);
    Call *branch = branch_call(trunk, &a);
    tally_call(r, branch, before->next, turn, tallies);
    end_call(branch);
    edit_rollback(c->job->model, mark);
    arena_free(&a);
}

/* A large model has neighbouring sources measured together. Each then gets a share by how coarse its own grid is. */
static void share_out(const Calibration *c, Noise *group, int64_t count, const Tally *tallies, int64_t parts) {
    double total = 0x1p-200;
    for (int round = 0; round < 2; round++) {
        for (int64_t i = 0; i < count; i++) {
            int64_t id = group[i].values.at[0]->id;
            double coarseness = relative_error(&c->ranges[id], c->grids[id]);
            total += round ? 0 : coarseness;
            for (int64_t k = 0; k < parts; k++) group[i].losses[k] = loss_of(&tallies[k]) * coarseness / total;
        }
    }
}

/* Fills their losses, from that many samples, in groups of that size. They are in the graph's order. */
static void run_noises(Calibration *c, const References *r, Noises noises, int64_t samples, int64_t size) {
    Context *cx = c->job->cx;
    int64_t parts = r->parts.count;
    Tally *tallies = NEW(&c->arena, Tally, noises.count * parts);
    for (int64_t turn = 0; turn < samples && noises.count && !failed(cx); turn++) {
        Arena a = {.cx = cx};
        Call *trunk = begin_sample(c, c->checking.at[turn], &a);
        const Node *done = c->graph->results;
        for (int64_t i = 0; i < noises.count && !failed(cx); i += size) {
            while (done != start_of(c, &noises.at[i])) step_call(trunk, done = done->next);
            run_branch(c, r, trunk, &noises.at[i], min_int(size, noises.count - i), turn, tallies + i * parts);
            progress(cx, "finding sensitive layers", (uint64_t)(turn * noises.count + min_int(i + size, noises.count)),
                     (uint64_t)(samples * noises.count));
        }
        end_call(trunk);
        arena_free(&a);
    }
    for (int64_t i = 0; i < noises.count; i += size)
        share_out(c, &noises.at[i], min_int(size, noises.count - i), tallies + i * parts, parts);
}

static bool is_loud(Noises noises, const Noise *noise, int64_t parts) {
    for (int64_t k = 0; k < parts; k++) {
        double total = 0;
        for (int64_t i = 0; i < noises.count; i++) total += noises.at[i].losses[k];
        if (noise->losses[k] * MOST_SPLIT > total) return true;
    }
    return false;
}

/* Where a source is loud, it matters whether its tensor or its constants are to blame, since the constants' share goes
 * as soon as the readers are in float. */
static void split_loud_noises(Calibration *c, const References *r, Noises *noises, int64_t samples) {
    Noises tensors = {0};
    VEC(Noise *) wholes = {0};
    for (Noise *noise = noises->at; noise < noises->at + noises->count && wholes.count < MOST_SPLIT; noise++) {
        if (!is_loud(*noises, noise, r->parts.count)) continue;
        PUSH(&c->arena, wholes, noise);
        PUSH(&c->arena, tensors,
             (Noise){.values = noise->values, .of_tensor = true, .losses = NEW(&c->arena, double, r->parts.count)});
    }
    run_noises(c, r, tensors, samples, 1);
    for (int64_t i = 0; i < tensors.count; i++) {
        wholes.at[i]->of_tensor = false;
        for (int64_t k = 0; k < r->parts.count; k++)
            wholes.at[i]->losses[k] = fmax(wholes.at[i]->losses[k] - tensors.at[i].losses[k], 0);
    }
    for (int64_t i = 0; i < tensors.count; i++) PUSH(&c->arena, *noises, tensors.at[i]);
}

Noises measure_noises(Calibration *c, const References *r) {
    Noises noises = {0};
    int64_t *places = NEW(&c->arena, int64_t, c->value_ids);
    add_noises(c, &noises, places, graph_inputs(c->graph), r->parts.count);
    EACH_NODE (n, c->graph) add_noises(c, &noises, places, outputs_of(n), r->parts.count);
    if (!noises.count) return noises;
    int64_t runs = (int64_t)fmax(fmin(2 * BUDGET / total_work(c), 0x1p30), FEWEST_RUNS);
    int64_t samples = min_int(min_int(max_int(runs / noises.count, 1), MOST_SAMPLES), c->checking.count);
    run_noises(c, r, noises, samples, ceil_div(noises.count, runs));
    split_loud_noises(c, r, &noises, samples);
    return noises;
}

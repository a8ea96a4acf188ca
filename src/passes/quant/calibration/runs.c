/* Running the samples. */
#include "passes/quant/calibration/calibration.h"

#include <math.h>

enum { MOST_ASIDE = 16, SHARE_ASIDE = 4, WORK_OF_AN_ELEMENT = 100 };

static bool has_state(const Model *m) {
    for (int i = 0; i < m->graph->in_count; i++)
        if (m->inputs[i].role == PORT_STATE) return true;
    return false;
}

/* With its state at hand, a sample can be run alone, and in any order. */
static void record_states(Calibration *c) {
    const Model *m = c->job->model;
    c->states = NEW(&c->arena, const Tensor **, c->samples.count + 1);
    for (int64_t i = 0; i <= c->samples.count; i++) c->states[i] = NEW(&c->arena, const Tensor *, c->graph->in_count);
    for (int64_t i = 0; i < c->samples.count && !failed(m->cx); i++) {
        Arena run = {.cx = m->cx};
        Call *call = begin_sample(c, i, &run);
        EACH_NODE (n, c->graph) step_call(call, n);
        for (int k = 0; k < c->graph->results->in_count && !failed(m->cx); k++) {
            if (m->outputs[k].role != PORT_STATE) continue;
            Tensor next = tensor_copy(&c->arena, value_in_call(call, c->graph->results->in[k]));
            c->states[i + 1][m->outputs[k].input] = COPY(&c->arena, Tensor, &next, 1);
        }
        end_call(call);
        arena_free(&run);
        blame(m->cx, "--calibrate, sample %d", (int)i);
    }
}

/* Files often have their samples by class, or in turns of classes, so any part of them is taken from a shuffle. */
static Ints shuffled(Arena *a, int64_t count) {
    int64_t *order = NEW(a, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        uint64_t place = hash_mix(1, (uint64_t)i) % (uint64_t)(i + 1);
        order[i] = order[place];
        order[place] = i;
    }
    return (Ints){order, count};
}

void prepare_runs(Calibration *c) {
    c->executor = executor_new(c->job->model, c->job->options->threads, 0);
    Ints all = shuffled(&c->arena, c->samples.count);
    int64_t aside = min_int(all.count / SHARE_ASIDE, MOST_ASIDE);
    c->learning = (Ints){all.at + aside, all.count - aside};
    c->checking = aside ? (Ints){all.at, aside} : all;
    if (has_state(c->job->model)) record_states(c);
}

Call *begin_sample(Calibration *c, int64_t index, Arena *keep) {
    const Tensor **in = sample_at(c->job, keep, &c->samples, index);
    for (int i = 0; c->states && i < c->graph->in_count; i++)
        if (c->states[index][i]) in[i] = c->states[index][i];
    return begin_call(c->executor, in, c->job->options->seed + (uint64_t)index, keep);
}

typedef struct {
    const Graph *graph;
    SampleFn *watch;
    void *state;
    int64_t turn;
} Watcher;

static void pass_on(void *state, const Value *v, const Tensor *t) {
    const Watcher *w = state;
    if (v->graph != w->graph || !t || t->form != FORM_ARRAY || t->dtype != F32) return;
    Arena scratch = {.cx = w->graph->model->cx};
    Tensor dense = dense_floats(&scratch, t);
    w->watch(w->state, v, &dense, w->turn);
    arena_free(&scratch);
}

void watch_samples(Calibration *c, Ints samples, const char *stage, SampleFn *watch, void *state) {
    Context *cx = c->job->cx;
    Watcher w = {.graph = c->graph, .watch = watch, .state = state};
    c->executor->watch = pass_on;
    c->executor->watch_state = &w;
    for (; w.turn < samples.count && !failed(cx); w.turn++) {
        Arena run = {.cx = cx};
        recycle_blocks(cx);
        Call *call = begin_sample(c, samples.at[w.turn], &run);
        EACH_NODE (n, c->graph) step_call(call, n);
        end_call(call);
        arena_free(&run);
        blame(cx, "--calibrate, sample %d", (int)samples.at[w.turn]);
        progress(cx, stage, (uint64_t)w.turn + 1, (uint64_t)samples.count);
    }
    c->executor->watch = NULL;
    c->executor->watch_state = NULL;
}

double work_of(const Calibration *c, const Node *n) {
    if (!n->out_count || n->op->flags & OP_VIEW) return 0;
    double elements = (double)c->ranges[n->out[0]->id].elements, products = 0;
    int axis;
    if (has_plain_weights(n) && weights_input(n, &axis) == 1)
        products = 2 * elements * (double)tensor_count(n->in[1]->tensor) / (double)size_at(n->in[1], axis);
    else if (n->op->flops && is_ranked(n) && dim_is_static(n->op->flops(n)))
        products = (double)n->op->flops(n).value;
    return products + WORK_OF_AN_ELEMENT * elements;
}

double total_work(const Calibration *c) {
    double work = 1;
    EACH_NODE (n, c->graph) work += work_of(c, n);
    return work;
}

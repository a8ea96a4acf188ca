/* Calibration: the float model is made easier to quantize, and measured, and then plans are tried on it. */
#include "passes/quant/calibration/calibration.h"
#include "passes/quant/rules.h"

/* Refuses the nodes that keep the model from being run. */
static bool can_be_run(Job *job) {
    bool runs = true;
    EACH_NODE_DEEP (n, job->model->graph) {
        if (!is_foreign(n->op)) continue;
        const char *reason = recorded_reason(job, n);
        refuse_node(
            job, n,
            reason
                ? reason
                : "calibration has to run the model, and there is no evaluator for this op; --weights int8 needs none");
        runs = false;
    }
    return runs;
}

static void prepare_graph(Calibration *c) {
    begin_plans(c);
    plan_roles(c);
    Nodes in_float = equalize(c);
    if (!failed(c->job->cx)) split_gates(c->job);
    begin_plans(c);
    for (int64_t i = 0; i < in_float.count; i++) c->kept[in_float.at[i]->id] = true;
    plan_roles(c);
    measure_ranges(c);
    plan_roles(c); /* Masks are known now. */
}

void calibrate(Job *job) {
    if (!can_be_run(job)) return;
    const Quantizer *q = job->profile.quantizer;
    bool wide = job->options->quantize == I16;
    Calibration c = {.job = job,
                     .graph = job->model->graph,
                     .quantizer = q,
                     .dtype = wide ? I16 : q->carrier,
                     .symmetric = wide || q->symmetric,
                     .arena = {.cx = job->cx},
                     .rounded = {.arena = &c.arena},
                     .samples = read_samples(job)};
    if (!failed(job->cx)) prepare_for_calibration(job);
    if (!failed(job->cx)) prepare_runs(&c);
    if (!failed(job->cx)) prepare_graph(&c);
    if (!failed(job->cx) && !count_layers(&c) && !has_integer_ports(job))
        fail(job->cx, UNSUPPORTED,
             "--quantize: the model has no layer with float weights that %s runs faster on integers; leave --quantize "
             "out",
             job->target->name);
    if (!failed(job->cx)) search_plans(&c);
    if (!failed(job->cx)) run_rules(job, RULE_TABLES(redundant_pair_rules));
    arena_free(&c.arena);
}

#include "report/support.h"

#include "driver/driver.h"
#include "ops/ops.h"
#include "passes/evaluate/target.h"
#include "report/samples.h"
#include "write/onnx/onnx.h"
#include "write/onnx/runtime.h"

#include <ctype.h>

/* A target that has its own vocabulary leaves foreign nodes. `LOG_SOFTMAX` and `log_softmax.int` are namesakes of
 * LogSoftmax, and `TOPK_V2` is one of TopK. */
static bool is_namesake(const Op *theirs, const Op *ours) {
    const char *at = theirs->name;
    for (const char *letter = ours->name; *letter; letter++) {
        if (*at == '_') at++;
        if (tolower((uint8_t)*at) != tolower((uint8_t)*letter)) return false;
        at++;
    }
    return !*at || *at == '.' || (starts_with(at, "_V") && isdigit((uint8_t)at[2]));
}

static bool has_namesake(const Graph *g, const Op *op) {
    EACH_NODE_DEEP (n, g)
        if (n->op == op || (is_foreign(n->op) && is_namesake(n->op, op))) return true;
    return false;
}

/* It only brings an operand into the form that an operator wants, or computes a size. */
static bool is_adapter(const Node *n) {
    if (n->out_count == 1 && n->out[0]->elements) return true;
    return is_namesake(n->op, &op_Reshape) || is_namesake(n->op, &op_Transpose) || is_namesake(n->op, &op_Cast);
}

/* The one node that does the work; null where none does, or several do. */
static const Node *only_worker(const Graph *g) {
    const Node *worker = NULL;
    EACH_NODE (n, g) {
        if (is_adapter(n)) continue;
        if (worker) return NULL;
        worker = n;
    }
    return worker;
}

static bool has_bodies(const Graph *g) {
    EACH_NODE (n, g)
        if (n->body_count) return true;
    return false;
}

/* Whether an operator of another name took the op's place. An elementwise one that needs more operands is another
 * function, as a subtraction from -1 is for BitwiseNot. */
static bool has_counterpart(Job *job, const Op *op, bool had_bodies) {
    Model *m = job->model;
    if (counters_for(job, "decompose")->changes) return false;
    if (had_bodies) return has_bodies(m->graph);
    const Node *worker = only_worker(m->graph);
    if (!worker || !is_foreign(worker->op)) return false;
    const Signature *signature = signature_of(m, op);
    return !(op->flags & OP_POINTWISE) || input_slot(signature, worker->in_count - 1);
}

typedef struct {
    const Op *op;
    const Target *target;
    Options options;
    bool is_native;
} Measurement;

/* A conversion goes on after a faulty rule is taken back, but what came of it would say nothing about the target. */
static void fail_on_own_fault(void *cx, const char *message) {
    if (starts_with(message, INTERNAL_ERROR)) fail(cx, INTERNAL, "%s", message + strlen(INTERNAL_ERROR));
}

static void legalize_sample(Context *cx, void *state) {
    Measurement *measurement = state;
    const Op *op = measurement->op;
    cx->listener = (Listener){.note = fail_on_own_fault, .state = cx};
    Model *m = sample_model(cx, op);
    if (!m) return;
    bool had_bodies = has_bodies(m->graph);
    Job *job = start_job(m, &measurement->options, measurement->target);
    if (failed(cx)) return;
    if (measurement->target == &eval_target) /* It decomposes a node only as it runs it. */
        measurement->is_native = op->eval != NULL;
    else
        measurement->is_native = has_namesake(m->graph, op) || has_counterpart(job, op, had_bodies);
}

/* Optimization is off, since it would replace an op that the target has with one that it likes better. */
static Support measure_at(Context *cx, Trials *trials, const Op *op, const Target *target, int opset) {
    Measurement measurement = {.op = op, .target = target, .options = DEFAULT_OPTIONS};
    measurement.options.level = 0;
    measurement.options.opset = opset;
    const Context *trial = run_trial(trials, legalize_sample, &measurement);
    if (!failed(trial)) return measurement.is_native ? SUPPORT_NATIVE : SUPPORT_DECOMPOSED;
    if (trial->status == NO_MEMORY) out_of_memory(cx);
    if (trial->status != UNSUPPORTED)
        fail(cx, INTERNAL, "the sample of %s fails for %s: %s", op->name, target->name, trial->message);
    return SUPPORT_NONE;
}

/* ONNX has some ops only beyond its default opset. */
Support measure_support(Context *cx, Trials *trials, const Op *op, const Target *target) {
    Support usual = measure_at(cx, trials, op, target, DEFAULT_OPTIONS.opset);
    if (target != &onnx_target || usual == SUPPORT_NATIVE) return usual;
    Support newest = measure_at(cx, trials, op, target, newest_loaded_opset());
    return newest > usual ? newest : usual;
}

#include "bundle/target.h"

#include "bundle/edges.h"
#include "bundle/openvino/openvino.h"
#include "bundle/partition.h"
#include "bundle/skips.h"
#include "bundle/summary.h"
#include "codec/npy.h"
#include "formats/onnx/downgrade.h"
#include "passes/layout/layout.h"
#include "passes/simplify/looks.h"
#include "write/onnx/rules.h"

enum { LISTED_REASONS = 8 };

typedef struct {
    const nnferry_delegate *delegate;
    Bundle bundle;
    SourceOrders orders;
    Skips skips;
    Job *onnx_job; /* lends the rules that get a node to the delegate's opset */
    bool settled;  /* all has been tried, so a node that the delegate wants decomposed may stay as it is */
} BundleState;

static BundleState *state_of(const Job *job) { return job->target_state; }

static void begin(Job *job) {
    Arena *a = &job->cx->arena;
    const Options *options = job->options;
    const nnferry_delegate *delegate = options->delegate ? options->delegate : openvino_delegate(job->cx);
    Options *for_onnx = COPY(a, Options, options, 1);
    BundleState *s = job->target_state = NEW(a, BundleState, 1);
    *s = (BundleState){delegate, {job->model, delegate->name}, source_orders(job), skips_for(job)};
    s->bundle.device = options->device ? options->device : "CPU";
    s->bundle.precision = options->precision ? options->precision : F32;
    if (!options->delegate) check_openvino_device(job->cx, s->bundle.device, s->bundle.precision, BAD_USAGE);
    if (!options->delegate && starts_with(s->bundle.device, "NPU"))
        note_once(job, "an NPU computes in fp16, whatever --precision says");
    for_onnx->opset = delegate->opset;
    onnx_target.begin(s->onnx_job = job_new(job->model, for_onnx, &onnx_target));
    note_skips(&s->skips);
}

static bool can_cross_edge(const Value *v) {
    if (!v) return true;
    bool is_standard = npy_dtype_for(dtype_of(v)) == dtype_of(v) || dtype_of(v) == BF16 || is_constant(v);
    return dtype_of(v) && is_standard && type_is_tensor(v->type) && rank_of(v) != UNKNOWN_RANK;
}

/* What rules the node out for any delegate. */
static const char *general_objection(const BundleState *s, const Node *n) {
    const char *skipped = reason_to_skip(&s->skips, n);
    if (skipped) return skipped;
    if (n->body_count || n->graph->owner) return "control flow runs on the evaluator";
    for (int i = 0; i < n->in_count + n->out_count; i++) {
        const Value *v = i < n->in_count ? n->in[i] : n->out[i - n->in_count];
        if ((i <= n->in_count || is_used(v)) && !can_cross_edge(v))
            return format(&n->graph->model->scratch, "a part cannot hold a value of type %s",
                          type_text(&n->graph->model->scratch, v->type));
    }
    return NULL;
}

static const char *misspelling(const Node *n, int opset) {
    Spelling spelling;
    return spell_node(&n->graph->model->scratch, n, opset, &spelling);
}

/* The reason is in the model's scratch arena, or is the delegate's. */
static nnferry_answer ask(const BundleState *s, const Node *n, const char **why) {
    const nnferry_delegate *d = s->delegate;
    if ((*why = general_objection(s, n))) return NNFERRY_LEAVE;
    nnferry_answer answer = d->ask(d->state, (const nnferry_node *)n, s->bundle.device, why);
    if (answer == NNFERRY_TAKE) {
        *why = misspelling(n, d->opset);
        return *why ? NNFERRY_DECOMPOSE : NNFERRY_TAKE;
    }
    if (!*why) *why = "the delegate does not take it";
    return answer;
}

static const char *objects(Job *job, const Node *n) {
    if (is_foreign(n->op)) return "there is no evaluator for this op";
    const char *why = misspelling(n, NEWEST_OPSET);
    return why || (!state_of(job)->settled && ask(state_of(job), n, &why) == NNFERRY_DECOMPOSE) ? why : NULL;
}

/* A delegate may leave a node to the evaluator, but not one that the bundle has to take apart. */
static unsigned short_cuts(const Job *job, const Op *op) {
    (void)job;
    if (AMONG(op, &op_Log2, &op_Log10)) return LOOK_EDGE;
    return AMONG(op, &op_Sigmoid, &op_Swish) ? 0 : LOOK_TAIL;
}

static Value *apply_first_for_op(Builder *b, Node *n, const Rule *rules) {
    for (const Rule *rule = rules; rule->id; rule++)
        if (rule->op == n->op) return rule->apply(b, n);
    return NULL;
}

static Value *lower_opset(Builder *b, Node *n) {
    Job *job = job_of(b);
    if (is_foreign(n->op) || !misspelling(n, state_of(job)->delegate->opset)) return NULL;
    b->job = state_of(job)->onnx_job;
    Value *result = apply_first_for_op(b, n, onnx_layer_rules);
    if (!result && !b->replacements.count) result = apply_first_for_op(b, n, onnx_tensor_rules);
    b->job = job;
    return result;
}

static void check_side(Job *job, const Port *ports, Values values) {
    for (int i = 0; i < values.count; i++) {
        const Type *t = values.at[i]->type;
        if (t->sequence || t->opaque.size || t->dtype == STRING || is_complex(t->dtype))
            fail(job->cx, UNSUPPORTED, "port '%s' is not a tensor of numbers, so a bundle cannot run", ports[i].name);
    }
}

static void before_legalizing(Job *job) {
    check_side(job, job->model->inputs, graph_inputs(job->model->graph));
    check_side(job, job->model->outputs, graph_outputs(job->model->graph));
    note_skips(&state_of(job)->skips);
}

static void settle(Job *job) {
    state_of(job)->settled = true;
    find_looks(job->model);
}

static const char *reason_against(void *state, const Node *n) {
    Model *m = n->graph->model;
    ArenaMark mark = arena_mark(&m->scratch);
    const char *why, *kept = ask(state, n, &why) == NNFERRY_TAKE ? NULL : intern(m->cx, bytes_of(why));
    arena_rewind(&m->scratch, mark);
    return kept;
}

const Bundle *plan_bundle(Job *job) {
    BundleState *s = state_of(job);
    put_ports_in_memory_order(job, &s->orders, &s->bundle);
    note_skips(&s->skips);
    check_skips(&s->skips);
    if (!failed(job->cx)) partition(&s->bundle, reason_against, s);
    return &s->bundle;
}

const Bundle *written_bundle(const Job *job) { return job->target == &nnf_target ? &state_of(job)->bundle : NULL; }

/* The ports go back to the caller's order afterwards, for the summary and the reports. */
static void write_file(Job *job, const char *path) {
    Mark mark = edit_begin(job->model);
    const Bundle *bundle = plan_bundle(job);
    if (!failed(job->cx)) write_bundle(sink_file(job->cx, path), bundle, state_of(job)->delegate->opset);
    Strings lines = placement_summary(&job->cx->arena, bundle, LISTED_REASONS);
    for (int64_t i = 0; i < lines.count; i++) remark(job, "%s", lines.at[i]);
    edit_rollback(job->model, mark);
}

static const Rule rules[] = {{"bundle-opset", NULL, lower_opset}, {0}};

const Target nnf_target = {
    .name = "nnf",
    .suffix = ".nnf",
    .keeps_state = true,
    .needs_one_window = true,
    .weights = DTYPE_BIT(F32) | DTYPE_BIT(F16),
    .begin = begin,
    .objects = objects,
    .short_cuts = short_cuts,
    .rules = RULE_TABLES(rules),
    .passes = (const Pass *const[]){&remove_transposes_pass, &onnx_weights_pass,
                                    &(const Pass){"bundle-ports", PHASE_LEGALIZE, -1, .run = before_legalizing},
                                    &(const Pass){"bundle-settle", PHASE_LEGALIZE, 1, .run = settle}, NULL},
    .write = write_file,
};

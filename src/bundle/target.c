#include "bundle/target.h"

#include "bundle/edges.h"
#include "bundle/openvino/openvino.h"
#include "bundle/partition.h"
#include "bundle/skips.h"
#include "bundle/summary.h"
#include "codec/npy.h"
#include "formats/onnx/downgrade.h"
#include "passes/exact/forms.h"
#include "passes/layout/layout.h"
#include "passes/legalize/legalize.h"
#include "passes/quant/quant.h"
#include "passes/quant/storage.h"
#include "passes/simplify/simplify.h"
#include "write/onnx/rules.h"

enum { LISTED_REASONS = 8 };

typedef struct {
    const nnferry_delegate *delegate;
    Bundle bundle;
    SourceOrders orders;
    Skips skips;
} BundleState;

static BundleState *state_of(const Job *job) { return job->target_state; }

static void begin(Job *job) {
    Arena *a = &job->cx->arena;
    const Options *options = job->options;
    const nnferry_delegate *delegate = options->delegate ? options->delegate : openvino_delegate(job->cx);
    BundleState *s = job->target_state = NEW(a, BundleState, 1);
    *s = (BundleState){.delegate = delegate,
                       .bundle = {job->model, delegate->name},
                       .orders = source_orders(job),
                       .skips = skips_for(job)};
    s->bundle.device = options->device ? options->device : "CPU";
    s->bundle.precision = options->precision ? options->precision : F32;
    if (!options->delegate) check_openvino_device(job->cx, s->bundle.device, s->bundle.precision, BAD_USAGE);
    if (!options->delegate && starts_with(s->bundle.device, "NPU"))
        note_once(job, "an NPU computes in fp16, whatever --precision says");
    job->profile.opset = delegate->opset;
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

/* What the evaluator runs, and the bundle can store for it. */
static const char *stored_objection(Job *job, const Node *n) {
    (void)job;
    return is_foreign(n->op) ? "there is no evaluator for this op" : misspelling(n, NEWEST_OPSET);
}

/* That, and what the delegate would rather have decomposed. */
static const char *delegate_objection(Job *job, const Node *n) {
    const char *why = stored_objection(job, n);
    return why || ask(state_of(job), n, &why) == NNFERRY_DECOMPOSE ? why : NULL;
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

/* Where the delegate's opset lacks the node, ONNX's rules may have a form for it. */
static Value *lower_opset(Builder *b, Node *n) {
    if (is_foreign(n->op) || !misspelling(n, opset_of(b))) return NULL;
    Value *result = apply_first_for_op(b, n, onnx_layer_rules);
    return result || b->replacements.count ? result : apply_first_for_op(b, n, onnx_tensor_rules);
}

static const char *cannot_hold(Job *job, const Value *v, Standing standing) {
    (void)job;
    const Type *t = v->type;
    bool is_numbers = !t->sequence && !t->opaque.size && t->dtype != STRING && !is_complex(t->dtype);
    return standing == INSIDE || is_numbers
               ? NULL
               : "it is not a tensor of numbers; have the model take and give plain tensors";
}

static void find_skips(Job *job) { note_skips(&state_of(job)->skips); }

/* The delegate asks for the looks when the graph is partitioned. */
static void settle(Job *job) { find_looks(job->model); }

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

static const Rule rules[] = {{.id = "bundle-opset", .apply = lower_opset}, {0}};

static const Pass *const delegate_passes[] = {
    &simplify_pass,
    &remove_transposes_pass,
    &quantize_pass,
    &exact_forms_pass,
    &(const Pass){.id = "bundle-find-skips", .run = find_skips},
    &try_to_legalize_pass,
    NULL,
};

static const Pass *const stored_passes[] = {
    &(const Pass){.id = "bundle-settle", .judges = true, .run = settle},
    &fuse_decomposed_pass,
    &last_clean_up_pass,
    &store_weights_pass,
    NULL,
};

/* Once all has been tried, a node that the delegate wants decomposed stays as it is, for the evaluator. */
static const Stage stages[] = {
    {.objects = delegate_objection, .rules = RULE_TABLES(rules), .passes = delegate_passes},
    {.objects = stored_objection, .rules = RULE_TABLES(rules), .passes = stored_passes},
    {0},
};

static const Profile profiles[] = {{.needs_one_window = true}, {.device = ANY_DEVICE, .needs_one_window = true}, {0}};

const Target nnf_target = {
    .name = "nnf",
    .suffix = ".nnf",
    .options = "skip-op skip-node precision layout-seed",
    .profiles = profiles,
    .stages = stages,
    .keeps_state = true,
    .weights = &onnx_float_weights,
    .begin = begin,
    .cannot_hold = cannot_hold,
    .short_cuts = short_cuts,
    .write = write_file,
};

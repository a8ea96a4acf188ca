/* Makes a graph of nodes that the target takes, and names those that remain. */
#include "base/printable.h"
#include "ops/compose.h"
#include "ops/query/interval.h"
#include "passes/exact/precision.h"
#include "passes/simplify/simplify.h"
#include "passes/simplify/tables.h"
#include "passes/target.h"

#include <inttypes.h>

/* The first input whose dtype has no kernel, or -1. */
static int input_without_kernel(Job *job, const Node *n) {
    for (int i = 0; job->target->kernels && !is_foreign(n->op) && i < n->in_count; i++)
        if (n->in[i] && dtype_of(n->in[i]) && !(job->target->kernels(job, n, i) & DTYPE_BIT(dtype_of(n->in[i]))))
            return i;
    return -1;
}

const char *objection_to(Job *job, const Node *n) {
    const char *objection = job->target->objects(job, n);
    int input = objection ? -1 : input_without_kernel(job, n);
    if (input < 0) return objection;
    return format(&job->model->scratch, "the runtime has no %s for %s", n->op->name,
                  dtype_name(dtype_of(n->in[input])));
}

static bool lacks_rank(const Value *v) { return v && type_is_tensor(v->type) && rank_of(v) == UNKNOWN_RANK; }

static bool has_wide_size(const Value *v) {
    for (int i = 0; v && i < rank_of(v); i++)
        if (size_at(v, i) > INT32_MAX) return true;
    return false;
}

/* A rule cannot give an input another shape, so what it made would be objected to in turn, without end. */
bool wants_rewrite(Job *job, const Node *n) {
    for (int i = 0; job->target->limits_shapes && i < n->in_count; i++)
        if (lacks_rank(n->in[i]) || has_wide_size(n->in[i])) return false;
    return objection_to(job, n) != NULL;
}

/* These read meaning into a dtype, so they would compute something else on another. */
static bool depends_on_dtypes(const Op *op) {
    return AMONG(op, &op_Cast, &op_CastLike, &op_BitCast, &op_QuantizeLinear, &op_QLinearConv, &op_QLinearMatMul);
}

static bool share_dtype(const Signature *s, int a, int b) {
    return a == b ||
           (input_slot(s, a)->variable != NO_VARIABLE && input_slot(s, a)->variable == input_slot(s, b)->variable);
}

static DTypes usable_dtypes(Job *job, const Node *n, int input) {
    const Signature *signature = signature_of(job->model, n->op);
    DTypes usable = input_slot(signature, input)->dtypes;
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && share_dtype(signature, input, i)) usable &= job->target->kernels(job, n, i);
    return usable;
}

/* Integers come first, since they wrap as the narrow type does. */
static DType wider_dtype(DType narrow, DTypes usable) {
    static const DType order[] = {U8, I8, I32, I16, U16, U32, I64, U64, F32, F64, F16};
    for (int i = 0; i < COUNT_OF(order); i++)
        if (usable & DTYPE_BIT(order[i]) && dtype_holds(order[i], narrow)) return order[i];
    return NO_DTYPE;
}

static DType nearest_dtype(DType wide, DTypes usable) {
    DType nearest = wide == F64 ? F32 : wide == I64 || wide == U64 ? F64 : NO_DTYPE;
    return usable & DTYPE_BIT(nearest) ? nearest : NO_DTYPE;
}

static Value *compute_in(Builder *b, const Node *n, int input, DType dtype) {
    const Signature *signature = signature_of(b->model, n->op);
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 0; i < n->in_count; i++)
        if (in[i] && share_dtype(signature, input, i)) in[i] = cast_to(b, in[i], dtype);
    Values out = build_values(b, n->op, (Values){in, n->in_count}, n->attrs, n->out_count);
    for (int i = 0; i < n->out_count; i++)
        also_replace(b, n->out[i], dtype_of(n->out[i]) ? cast_to(b, out.at[i], dtype_of(n->out[i])) : out.at[i]);
    return NULL;
}

static bool can_cast_around(const Node *n) {
    for (int i = 0; i < n->in_count + n->out_count; i++) {
        const Value *v = i < n->in_count ? n->in[i] : n->out[i - n->in_count];
        if (v && !type_is_tensor(v->type)) return false;
    }
    return !n->body_count && !depends_on_dtypes(n->op);
}

static bool loses_digits(Builder *b, const Node *n, int input) {
    if (dtype_of(n->in[input]) == F64) return source_has_doubles(job_of(b), n);
    Interval range = interval_of(b->arena, n->in[input]);
    return range.min < -0x1p53 || range.max > 0x1p53;
}

/* Exact ways come first: a wider dtype, folding, the decomposition. */
static Value *widen(Builder *b, Node *n) {
    Job *job = job_of(b);
    int input = input_without_kernel(job, n);
    if (input < 0 || job->target->objects(job, n)) return NULL;
    DTypes usable = can_cast_around(n) ? usable_dtypes(job, n, input) : 0;
    DType dtype = dtype_of(n->in[input]), other = wider_dtype(dtype, usable);
    if (other) return compute_in(b, n, input, other);
    Value *exact = fold_regardless(b, n);
    if (!exact && n->op->decompose) exact = n->op->decompose(b, n);
    if (!(other = nearest_dtype(dtype, usable)) || (exact && !failed(b->cx))) return exact;
    forgive(b->cx, STATUS_BIT(UNSUPPORTED));
    b->replacements.count = 0;
    if (job->options->weights != F32 && loses_digits(b, n, input))
        return refuse(b, "the runtime has no %s for %s" ACCEPTING, n->op->name, dtype_name(dtype));
    return compute_in(b, n, input, other);
}

static Value *decompose(Builder *b, Node *n) { return n->op->decompose ? n->op->decompose(b, n) : NULL; }

static const Rule last_resort[] = {
    {"widen", NULL, widen}, {"decompose", NULL, decompose}, {"fold-for-target", NULL, fold_regardless}, {0}};

/* Folding runs alongside, so that a node's weights are constants by the time the target is asked about it. */
static int64_t make_legal(Job *job) {
    VEC(const Rule *) tables = {0};
    for (const Rule *const *own = job->target->rules; own && *own; own++) PUSH(&job->cx->arena, tables, *own);
    PUSH(&job->cx->arena, tables, last_resort);
    PUSH(&job->cx->arena, tables, NULL);
    job->legal = false;
    int64_t rewrites = run_legalizing_rules(job, RULE_TABLES(fold_rules), tables.at);
    job->legal = true;
    return rewrites;
}

/* Whether a target takes a node may depend on its neighbours, which the clean-up changes. */
static void clean_up_legally(Job *job) {
    int64_t before = job->rewrites;
    if (!is_disabled(job, "clean-up")) clean_up(job);
    if (job->rewrites > before) make_legal(job);
}

void legalize(Job *job) {
    if (make_legal(job)) clean_up_legally(job);
}

static bool has_target(const Job *job) { return job->target != NULL; }
static bool has_own_passes(const Job *job) { return job->target && job->target->passes; }

const Pass *const legalize_passes[] = {
    &(const Pass){"legalize", PHASE_LEGALIZE, 0, 0, has_target, legalize},
    &(const Pass){"last-clean-up", PHASE_FINISH, 0, 1, has_own_passes, clean_up_legally},
    NULL,
};

/* The calls in such a body were never lowered, which is no fault of theirs. */
static bool lies_in_refused_call(Job *job, const Node *n) {
    for (const Node *owner = n->graph->owner; owner; owner = owner->graph->owner)
        if (is_foreign(owner->op) && recorded_reason(job, owner) && !recorded_reason(job, n) && is_foreign(n->op))
            return true;
    return false;
}

static bool follows_refused_node(Job *job, const Node *n) {
    for (int i = 0; !is_foreign(n->op) && i < n->in_count; i++)
        if (lacks_rank(n->in[i]) && n->in[i]->producer && objection_to(job, n->in[i]->producer)) return true;
    return false;
}

Refusals find_refusals(Arena *a, Job *job) {
    Refusals refusals = {0};
    Map seen = {.arena = a};
    EACH_NODE_DEEP (n, job->model->graph) {
        ArenaMark mark = arena_mark(&job->model->scratch);
        bool is_blameless = lies_in_refused_call(job, n) || follows_refused_node(job, n);
        const char *reason = why_forbidden(job, n), *objection = reason;
        if (!objection && !is_blameless) objection = objection_to(job, n);
        if (objection && !reason) reason = recorded_reason(job, n);
        void **slot = objection ? map_slot_int(&seen, n->origin->op ? (uintptr_t)n->origin : (uintptr_t)n) : NULL;
        if (slot && !*slot) {
            *slot = n;
            PUSH(a, refusals, (Refusal){n, format(a, "%s", reason ? reason : objection)});
        }
        arena_rewind(&job->model->scratch, mark);
    }
    return refusals;
}

static void check_ports(Job *job) {
    const Model *m = job->model;
    if (!m->graph->results->in_count && !job->target->takes_aten)
        refuse_ports(job, "the model returns no tensor, so there is nothing for %s to compute", job->target->name);
    Text names = {.arena = &job->cx->arena};
    for (int i = 0; !job->target->keeps_state && i < m->graph->in_count; i++)
        if (m->inputs[i].role == PORT_STATE) text_add(&names, "%s'%s'", names.size ? ", " : "", m->inputs[i].name);
    if (names.size)
        refuse_ports(job,
                     "the model keeps state between calls, which %s cannot hold; --state io makes inputs and outputs "
                     "of %s",
                     job->target->name, text_of(&names));
}

bool check_legal(Job *job) {
    if (!job || failed(job->cx)) return false;
    Arena *a = &job->cx->arena;
    check_ports(job);
    Refusals refusals = find_refusals(a, job);
    Strings ports = job->port_refusals;
    Text list = {.arena = a};
    for (int64_t i = 0; i < refusals.count; i++)
        text_add(&list, "\n  %s: %s", describe_node(a, refusals.at[i].node), shown_name(a, refusals.at[i].reason));
    for (int64_t i = !refusals.count; i < ports.count; i++) text_add(&list, "\n  %s", shown_name(a, ports.at[i]));
    if (refusals.count)
        fail(job->cx, UNSUPPORTED, "%" PRId64 " node%s not supported by %s:", refusals.count,
             refusals.count > 1 ? "s are" : " is", job->target->name);
    else if (ports.count)
        fail(job->cx, UNSUPPORTED, "%s", ports.at[0]);
    if (failed(job->cx)) job->cx->details = text_of(&list);
    return !failed(job->cx);
}

#include "passes/refusal.h"

#include "base/printable.h"
#include "passes/target.h"

#include <inttypes.h>

/* Rules replace nodes but keep their origins. Nodes that we add on our own share one without an op. */
static uint64_t identity_of(const Node *n) { return n->origin->op ? (uintptr_t)n->origin : (uintptr_t)n; }

static const char *kept_text(Job *job, const char *text) { return intern(job->cx, bytes_of(text)); }

void refuse_node(Job *job, const Node *n, const char *reason) {
    Arena *a = &job->cx->arena;
    void **listed = map_slot_int(&job->refused, identity_of(n));
    if (*listed) return;
    *listed = job;
    const char *remedy = strstr(reason, "; ") ? ""
                                              : "; compute this step another way in the model, or end the model "
                                                "before it with --cut-outputs";
    Refusal refusal = {.origin = n->origin, .node = describe_node(a, n), .reason = format(a, "%s%s", reason, remedy)};
    PUSH(a, job->refusals, refusal);
}

void refuse_model(Job *job, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const char *reason = first_saying(job, pattern, arguments);
    va_end(arguments);
    if (reason) PUSH(&job->cx->arena, job->refusals, (Refusal){.reason = reason});
}

void forbid(Job *job, const Node *n, const char *reason) {
    void **slot = map_slot_int(&job->forbidden, (uintptr_t)n->origin);
    if (!*slot) *slot = (void *)kept_text(job, reason);
}

void record_reason(Job *job, const Node *n, const char *reason) {
    const char *kept = kept_text(job, reason);
    *map_slot_int(&job->reasons, (uint64_t)n->id) = (void *)kept;
}

const char *recorded_reason(const Job *job, const Node *n) { return map_get_int(&job->reasons, (uint64_t)n->id); }

void record_fault(Job *job, const Node *n, const char *fault) {
    const char *kept = kept_text(job, fault);
    *map_slot_int(&job->faults, identity_of(n)) = (void *)kept;
}

/* Nodes. */

/* A size that follows from the inputs' is blamed on those alone. */
static const char *why_not_fixed(const Job *job, const Value *v, Standing standing) {
    if (!job->profile.needs_fixed_sizes || !v || is_static(v) || !dtype_of(v) || standing == AS_OUTPUT) return NULL;
    if (standing == AS_INPUT) return "the device needs fixed sizes" FIX_SIZES;
    if (!are_static(graph_inputs(job->model->graph))) return NULL;
    return "the size of a tensor depends on the data, and the device needs fixed sizes";
}

static const char *why_not_held(Job *job, const Value *v, Standing standing) {
    const char *reason = why_not_fixed(job, v, standing);
    if (reason) return reason;
    return v && job->target->cannot_hold ? job->target->cannot_hold(job, v, standing) : NULL;
}

static const char *unheld_value(Job *job, const Node *n) {
    const char *reason = NULL;
    for (int i = 0; !reason && i < n->in_count; i++) reason = why_not_held(job, n->in[i], INSIDE);
    for (int i = 0; !reason && i < n->out_count; i++)
        if (is_used(n->out[i])) reason = why_not_held(job, n->out[i], INSIDE);
    return reason;
}

const char *why_refused(Job *job, const Node *n) {
    const char *forbidden = map_get_int(&job->forbidden, (uintptr_t)n->origin);
    if (forbidden) return forbidden;
    const char *objection = objection_to(job, n);
    if (!objection) return unheld_value(job, n);
    return recorded_reason(job, n) ? recorded_reason(job, n) : objection;
}

/* The calls in such a body were never lowered, which is no fault of theirs. */
static bool lies_in_refused_call(Job *job, const Node *n) {
    if (!is_foreign(n->op) || recorded_reason(job, n)) return false;
    for (const Node *owner = n->graph->owner; owner; owner = owner->graph->owner)
        if (is_foreign(owner->op) && recorded_reason(job, owner)) return true;
    return false;
}

/* Whether the node lacks the rank of something whose own node, or port, is refused. */
static bool follows_refusal(Job *job, const Node *n) {
    for (int i = 0; !is_foreign(n->op) && i < n->in_count; i++) {
        const Value *v = n->in[i];
        if (!v || !type_is_tensor(v->type) || rank_of(v) != UNKNOWN_RANK) continue;
        if (v->producer && why_refused(job, v->producer)) return true;
        if (!v->producer && v->graph == job->model->graph && why_not_held(job, v, AS_INPUT)) return true;
    }
    return false;
}

static void judge_node(Job *job, const Node *n) {
    const char *reason = why_refused(job, n);
    if (!reason) return;
    bool is_forbidden = map_get_int(&job->forbidden, (uintptr_t)n->origin);
    if (!is_forbidden && (lies_in_refused_call(job, n) || follows_refusal(job, n))) return;
    const char *fault = map_get_int(&job->faults, identity_of(n));
    if (fault && !is_forbidden)
        fail(job->cx, INTERNAL, "%s", fault);
    else
        refuse_node(job, n, reason);
}

/* Ports. */

static void judge_port(Job *job, const Port *port, const Value *v, Standing standing) {
    const char *reason = why_not_held(job, v, standing);
    if (!reason || (v->producer && why_refused(job, v->producer))) return;
    refuse_model(job, "%s '%s' is not supported by %s: %s", standing == AS_INPUT ? "input" : "output", port->name,
                 job->target->name, reason);
}

static void judge_state(Job *job) {
    const Model *m = job->model;
    Text names = {.arena = &job->model->scratch};
    for (int i = 0; i < m->graph->in_count; i++)
        if (m->inputs[i].role == PORT_STATE) text_add(&names, "%s'%s'", names.size ? ", " : "", m->inputs[i].name);
    if (names.size)
        refuse_model(job,
                     "the model keeps state between calls, which %s cannot hold; --state io makes inputs and outputs "
                     "of %s",
                     job->target->name, text_of(&names));
}

static void judge_ports(Job *job) {
    const Model *m = job->model;
    Values inputs = graph_inputs(m->graph), outputs = graph_outputs(m->graph);
    int own_inputs = job->has_stand_ins ? inputs.count / 2 : inputs.count;
    for (int i = 0; i < own_inputs; i++) judge_port(job, &m->inputs[i], inputs.at[i], AS_INPUT);
    for (int i = 0; i < outputs.count; i++) judge_port(job, &m->outputs[i], outputs.at[i], AS_OUTPUT);
    if (!outputs.count && !job->target->writes_inputs)
        refuse_model(job,
                     "the model returns no tensor, so there is nothing for %s to compute; return its result from "
                     "`forward`, and export it again",
                     job->target->name);
    if (!job->target->keeps_state) judge_state(job);
}

void judge(Job *job) {
    Arena *scratch = &job->model->scratch;
    if (failed(job->cx)) return;
    ArenaMark mark = arena_mark(scratch);
    EACH_NODE_DEEP (n, job->model->graph) {
        judge_node(job, n);
        arena_rewind(scratch, mark);
    }
    judge_ports(job);
    arena_rewind(scratch, mark);
}

/* The nodes come first, under a heading. Without any, the first cause serves as one. */
void fail_on_refusals(Job *job) {
    if (failed(job->cx) || !job->refusals.count) return;
    Arena *a = &job->cx->arena;
    const Refusal *first = job->refusals.at, *end = first + job->refusals.count;
    Text list = {.arena = a};
    int64_t nodes = 0;
    for (const Refusal *r = first; r < end; r++) {
        if (!r->node) continue;
        text_add(&list, "\n  %s: %s", r->node, shown_name(a, r->reason));
        nodes++;
    }
    for (const Refusal *r = nodes ? first : first + 1; r < end; r++)
        if (!r->node) text_add(&list, "\n  %s", shown_name(a, r->reason));
    if (nodes)
        fail(job->cx, UNSUPPORTED, "%" PRId64 " node%s not supported by %s:", nodes, nodes > 1 ? "s are" : " is",
             job->target->name);
    else
        fail(job->cx, UNSUPPORTED, "%s", first->reason);
    job->cx->details = text_of(&list);
}

#include "passes/rules.h"

#include "ir/infer.h"
#include "passes/target.h"

/* A run stops after this many optional rewrites for each node, in case two rules undo each other. */
enum { REWRITES_PER_NODE = 200, REWRITES_TO_SPARE = 200000 };
/* How often a legalizing rule may stand in a node's lineage for one op. */
enum { MOST_REPEATS = 8 };

enum { QUEUED = 1, STALE = 2, LISTED = 4 };

typedef struct {
    const Rule *rule;
    Counters *counters;
    bool required, if_objected;
} Entry;

/* The legalizing rewrites that have led to a node, the last one first. */
typedef struct Lineage Lineage;
struct Lineage {
    const Lineage *earlier;
    RewriteFn *apply;
    const Op *op;
};

typedef VEC(Entry) Entries;
typedef VEC(Node *) Nodes;

typedef struct {
    Job *job;
    Arena arena;
    Entries entries;
    Map by_op;
    uint8_t *flags; /* by node id */
    int64_t flag_count;
    VEC(const Lineage *) lineages; /* by node id */
    Nodes work, made, dying;
    int64_t rewrites;
    int64_t fuel; /* for the rules that have no lineage */
} Driver;

static bool rewrites_left(const Job *job) {
    return job->options->stop_after < 0 || job->rewrites < job->options->stop_after;
}

bool take_rewrite(Job *job, Counters *counters) {
    if (!rewrites_left(job)) return false;
    job->rewrites++;
    counters->changes++;
    return true;
}

static void add_rules(Driver *d, const Rule *const *tables, bool if_objected) {
    for (; tables && *tables; tables++) {
        for (const Rule *rule = *tables; rule->id; rule++) {
            Entry e = {.rule = rule,
                       .counters = counters_for(d->job, rule->id),
                       .required = if_objected || rule->flags & RULE_REQUIRED,
                       .if_objected = if_objected};
            e.counters->is_rule = true;
            if (rule->level <= d->job->options->level && (e.required || !is_disabled(d->job, rule->id)))
                PUSH(&d->arena, d->entries, e);
        }
    }
}

static const Entries *rules_for(Driver *d, const Op *op) {
    Entries *found = map_get_int(&d->by_op, (uintptr_t)op);
    if (found) return found;
    found = NEW(&d->arena, Entries, 1);
    for (int64_t i = 0; i < d->entries.count; i++)
        if (!d->entries.at[i].rule->op || d->entries.at[i].rule->op == op) PUSH(&d->arena, *found, d->entries.at[i]);
    return *map_slot_int(&d->by_op, (uintptr_t)op) = found;
}

static uint8_t *flags_of(Driver *d, const Node *n) {
    if (n->id >= d->flag_count) {
        int64_t count = 2 * d->job->model->node_ids;
        uint8_t *flags = NEW(&d->arena, uint8_t, count);
        if (d->flag_count) memcpy(flags, d->flags, (size_t)d->flag_count);
        d->flags = flags;
        d->flag_count = count;
    }
    return &d->flags[n->id];
}

/* A body's results stand for its owner. */
static void enqueue(Driver *d, Node *n, unsigned more) {
    if (n && is_results(n)) n = n->graph->owner;
    if (!n) return;
    if (!(*flags_of(d, n) & QUEUED)) PUSH(&d->arena, d->work, n);
    *flags_of(d, n) |= QUEUED | more;
}

static void enqueue_users(Driver *d, const Value *v) {
    EACH_USE (use, v) enqueue(d, use->node, STALE);
}

static bool is_dead(const Node *n) { return n->state == NODE_PLACED && !outputs_are_used(n, 0); }

/* A value that has lost a use may be dead, or let a rule match at its last user. */
static void release(Driver *d, Values values) {
    for (int i = 0; i < values.count; i++) {
        const Value *v = values.at[i];
        if (has_one_use(v)) enqueue(d, v->uses->node, 0);
        if (v && !v->uses && v->producer) PUSH(&d->arena, d->dying, v->producer);
    }
}

static void erase_if_dead(Driver *d, Node *n) {
    PUSH(&d->arena, d->dying, n);
    while (d->dying.count) {
        n = d->dying.at[--d->dying.count];
        if (!is_dead(n)) {
            enqueue(d, n->state == NODE_PLACED ? n : NULL, 0);
            continue;
        }
        Values captures = n->body_count ? captures_of(&d->arena, n) : (Values){0};
        node_erase(n);
        release(d, inputs_of(n));
        release(d, captures);
    }
}

static void list_if_new(Driver *d, Node *n, int64_t first_id) {
    if (!n || n->id < first_id || *flags_of(d, n) & LISTED) return;
    *flags_of(d, n) |= LISTED;
    PUSH(&d->arena, d->made, n);
}

/* Lists the new nodes that the replacements need, in their order. They were placed just before the old values'
 * producers, but for those that a body made in an outer graph. */
static void list_made(Driver *d, const Builder *b, int64_t first_id) {
    d->made.count = 0;
    for (int64_t i = 0; i < b->replacements.count; i++) {
        Node *end = b->replacements.at[i].old->producer, *n = end;
        while (n && !is_results(n->prev) && n->prev->id >= first_id) n = n->prev;
        for (; n != end; n = next_deep(end->graph, n)) list_if_new(d, n, first_id);
    }
}

/* The new value takes over what was known about the old one, where that holds wherever the new one is used. */
static void inherit(Model *m, Value *with, const Value *old, int64_t first_id) {
    if (with->id >= first_id && old->name && (with->producer || !with->name)) value_set_name(m, with, old->name);
    if (!is_constant(with)) with->looks |= old->looks;
    if (!with->producer || with->graph != old->graph) return;
    value_refine_type(m, with, old->type);
    if (old->elements && !with->elements && is_static(with)) value_set_elements(m, with, old->elements);
}

static bool place_replacements(Builder *b, Node *n) {
    for (int64_t i = 0; i < b->replacements.count; i++) {
        Replacement r = b->replacements.at[i];
        if (!types_compatible(r.old->type, r.with->type))
            return fail(b->cx, BAD_INPUT, "it gives %s for %s", type_text(b->arena, r.with->type),
                        type_text(b->arena, r.old->type));
        if (is_used(r.old)) node_place(r.with->producer, r.old->producer ? r.old->producer : n);
    }
    return true;
}

static bool target_takes_made(const Driver *d, const Entry *e) {
    bool matters = d->job->target && (e->rule->flags & RULE_IF_TAKEN || (d->job->legal && !e->required));
    for (int64_t i = 0; matters && i < d->made.count; i++)
        if (objection_to(d->job, d->made.at[i])) return false;
    return true;
}

/* The first output comes first, since the nodes that it shares with later values have to precede them all. */
static void put_first(Builder *b, Node *n, Value *result) {
    if (!result || !n->out_count) return;
    also_replace(b, n->out[0], result);
    Replacement *at = b->replacements.at, last = at[b->replacements.count - 1];
    memmove(at + 1, at, (size_t)(b->replacements.count - 1) * sizeof *at);
    at[0] = last;
}

static bool attempt(Driver *d, const Entry *e, Builder *b, Node *n) {
    int64_t first_node = b->model->node_ids, first_value = b->model->value_ids;
    put_first(b, n, e->rule->apply(b, n));
    if (failed(b->cx) || !b->replacements.count || !place_replacements(b, n)) return false;
    list_made(d, b, first_node);
    if (!target_takes_made(d, e)) return false;
    for (int64_t i = 0; i < b->replacements.count; i++) {
        Replacement r = b->replacements.at[i];
        if (!is_used(r.old) || r.old == r.with) continue;
        inherit(b->model, r.with, r.old, first_value);
        enqueue_users(d, r.old);
        replace_uses(r.old, r.with);
    }
    return is_dead(n) || fail(b->cx, BAD_INPUT, "it leaves its node in use");
}

/* Nothing says what a custom op gives, unless the file does. */
static bool has_untyped_input(const Node *n) {
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && !dtype_of(n->in[i])) return true;
    return false;
}

static void explain_failure(Job *job, const Entry *e, const Node *n) {
    if (!failed(job->cx)) return;
    if (forgive(job->cx, STATUS_BIT(UNSUPPORTED))) {
        record_reason(job, n, job->cx->message);
    } else if (has_untyped_input(n) && forgive(job->cx, STATUS_BIT(BAD_INPUT))) {
        record_reason(job, n, "the type of an input is not known; save the model with its value_info");
    } else if (forgive(job->cx, STATUS_BIT(BAD_INPUT))) {
        const char *fault = format(&job->model->scratch, "rule '%s' was taken back at %s: %s", e->rule->id,
                                   describe_node(&job->model->scratch, n), job->cx->message);
        e->counters->rollbacks++;
        note_once(job, INTERNAL_ERROR "%s", fault);
        if (e->required) record_fault(job, n, fault);
    }
}

static const Lineage *lineage_of(const Driver *d, const Node *n) {
    return n->id < d->lineages.count ? d->lineages.at[n->id] : NULL;
}

static bool would_recur(const Driver *d, const Entry *e, const Node *n) {
    int repeats = 0;
    for (const Lineage *l = lineage_of(d, n); l; l = l->earlier)
        repeats += l->apply == e->rule->apply && l->op == n->op;
    return repeats >= MOST_REPEATS;
}

/* The nodes from `first_id` on were made of `n`. */
static void pass_lineage_on(Driver *d, const Entry *e, const Node *n, int64_t first_id) {
    const Lineage *lineage = lineage_of(d, n);
    int64_t end = d->job->model->node_ids;
    if (e->if_objected) {
        Lineage step = {.earlier = lineage, .apply = e->rule->apply, .op = n->op};
        lineage = COPY(&d->arena, Lineage, &step, 1);
        d->fuel += REWRITES_PER_NODE * (end - first_id);
    } else {
        d->fuel--;
    }
    while (lineage && d->lineages.count < end) PUSH(&d->arena, d->lineages, NULL);
    for (int64_t id = first_id; lineage && id < end; id++) d->lineages.at[id] = lineage;
}

static bool try_rule(Driver *d, const Entry *e, Node *n) {
    Job *job = d->job;
    Builder b = job_builder(job, n->graph, n->origin);
    Mark mark = edit_begin(job->model);
    int64_t queued = d->work.count, first_id = job->model->node_ids;
    e->counters->visits++;
    if (!attempt(d, e, &b, n)) {
        while (d->work.count > queued) *flags_of(d, d->work.at[--d->work.count]) = 0;
        edit_rollback(job->model, mark);
        explain_failure(job, e, n);
        return false;
    }
    edit_commit(job->model, mark);
    d->rewrites++;
    e->counters->changes++;
    job->rewrites += !e->required;
    pass_lineage_on(d, e, n, first_id);
    for (int64_t i = b.replacements.count - 1; i >= 0; i--)
        if (b.replacements.at[i].old->producer) erase_if_dead(d, b.replacements.at[i].old->producer);
    erase_if_dead(d, n);
    while (d->made.count) enqueue(d, d->made.at[--d->made.count], 0);
    return true;
}

/* A node that sharper inputs have proved invalid is left for the verifier to name. */
static bool sharpen(Driver *d, Node *n) {
    if (infer_again(d->job->model, n))
        for (int i = 0; i < n->out_count; i++) enqueue_users(d, n->out[i]);
    if (!failed(d->job->cx)) return true;
    forgive(d->job->cx, NODE_ERRORS);
    return false;
}

static void visit(Driver *d, Node *n, bool stale) {
    Job *job = d->job;
    if (is_dead(n)) erase_if_dead(d, n);
    if (n->state != NODE_PLACED || (stale && !sharpen(d, n))) return;
    const Entries *entries = rules_for(d, n->op);
    bool asked = false, objected = false;
    for (int64_t i = 0; i < entries->count && !failed(job->cx); i++) {
        const Entry *e = &entries->at[i];
        if (e->if_objected && !asked) {
            asked = true;
            objected = objection_to(job, n) != NULL;
        }
        bool is_wanted = e->if_objected ? objected && !would_recur(d, e, n) : e->required || rewrites_left(job);
        if (is_wanted && try_rule(d, e, n)) return;
    }
}

/* Dead nodes go first, from the end, so that no rule is misled by their uses. The rest are queued to come out in
 * order. */
static void seed(Driver *d) {
    Nodes all = {0};
    EACH_NODE_DEEP (n, d->job->model->graph) PUSH(&d->arena, all, n);
    while (all.count) {
        Node *n = all.at[--all.count];
        if (is_dead(n))
            node_erase(n);
        else
            enqueue(d, n, 0);
    }
}

int64_t run_legalizing_rules(Job *job, const Rule *const *tables, const Rule *const *for_objected) {
    Driver d = {job, {.cx = job->cx}};
    d.by_op.arena = &d.arena;
    add_rules(&d, tables, false);
    add_rules(&d, for_objected, true);
    if (!failed(job->cx)) seed(&d);
    d.fuel = REWRITES_TO_SPARE + REWRITES_PER_NODE * d.work.count;
    while (d.work.count && !failed(job->cx) && d.fuel > 0) {
        ArenaMark scratch = arena_mark(&job->model->scratch);
        Node *n = d.work.at[--d.work.count];
        leave_if_interrupted(job->cx);
        bool stale = *flags_of(&d, n) & STALE;
        *flags_of(&d, n) = 0;
        visit(&d, n, stale);
        arena_rewind(&job->model->scratch, scratch);
    }
    if (d.fuel <= 0) fail(job->cx, INTERNAL, "the rules do not settle");
    arena_free(&d.arena);
    return d.rewrites;
}

int64_t run_rules(Job *job, const Rule *const *tables) { return run_legalizing_rules(job, tables, NULL); }

#include "passes/pass.h"

#include "ir/text_form.h"
#include "ir/verify.h"

enum { MOST_ROUNDS = 32 };

static uint64_t hash_inputs(uint64_t hash, const Node *n, const uint64_t *numbers) {
    for (int i = 0; i < n->in_count; i++) {
        const Value *v = n->in[i];
        hash = hash_mix(hash, !v ? 0 : is_constant(v) ? (uint64_t)tensor_count(v->tensor) : numbers[v->id]);
    }
    return hash;
}

static uint64_t hash_graph(uint64_t hash, const Graph *g, uint64_t *numbers) {
    for (int i = 0; i < g->in_count; i++) numbers[g->in[i]->id] = hash = hash_mix(hash, 1);
    EACH_NODE (n, g) {
        hash = hash_inputs(hash_bytes(bytes_of(n->op->name), hash), n, numbers);
        for (int64_t i = 0; i < n->attrs.count; i++) hash = hash_attr(hash, &n->attrs.at[i]);
        for (int i = 0; i < n->body_count; i++) hash = hash_graph(hash, n->bodies[i], numbers);
        for (int i = 0; i < n->out_count; i++) numbers[n->out[i]->id] = hash_mix(hash, (uint64_t)i);
    }
    return hash_inputs(hash, g->results, numbers);
}

uint64_t fingerprint(const Graph *g) {
    Arena arena = {.cx = g->model->cx};
    uint64_t hash = hash_graph(0, g, NEW(&arena, uint64_t, g->model->value_ids));
    arena_free(&arena);
    return hash;
}

static void run_once(Job *job, const Pass *pass) {
    Counters *counters = counters_for(job, pass->id);
    counters->calls++;
    counters->visits += job->nodes;
    pass->run ? pass->run(job) : (void)run_rules(job, pass->rules);
}

/* Stops at the first graph that was seen before: the last one where it has settled, an earlier one in a cycle. */
static void run_rounds(Job *job, const Pass *pass) {
    uint64_t seen[MOST_ROUNDS];
    int rounds = (int)min_int(pass->rounds, MOST_ROUNDS);
    if (rounds < 2) run_once(job, pass);
    for (int round = 0; rounds > 1 && round < rounds && !failed(job->cx); round++) {
        seen[round] = fingerprint(job->model->graph);
        for (int i = 0; i < round; i++)
            if (seen[i] == seen[round]) return;
        run_once(job, pass);
    }
}

typedef struct {
    int64_t node;
    const char *text;
} Finding;

typedef VEC(Finding) Findings;

/* Unlike problems, findings outlive a rollback. */
static Findings examine(Arena *a, Model *m) {
    Problems problems = find_problems(a, m);
    Findings findings = {0};
    for (int64_t i = 0; i < problems.count; i++) {
        const Problem *p = &problems.at[i];
        PUSH(a, findings, (Finding){p->node->id, format(a, "%s: %s", describe_node(a, p->node), p->message)});
    }
    return findings;
}

static const char *first_new_finding(Arena *a, Findings before, Findings after) {
    Map old = {.arena = a};
    for (int64_t i = 0; i < before.count; i++) *map_slot_int(&old, (uint64_t)before.at[i].node) = a;
    for (int64_t i = 0; i < after.count; i++)
        if (!map_get_int(&old, (uint64_t)after.at[i].node)) return after.at[i].text;
    return NULL;
}

/* Problems are rare, so the graph from before the pass is examined only once one is found. */
static void run_optional(Job *job, const Pass *pass) {
    Model *m = job->model;
    Arena a = {.cx = job->cx};
    int64_t rewrites = job->rewrites;
    Mark mark = edit_begin(m);
    run_rounds(job, pass);
    Findings after = edited_since(m, mark) ? examine(&a, m) : (Findings){0};
    after.count ? edit_rollback(m, mark) : edit_commit(m, mark);
    if (after.count) {
        const char *problem = first_new_finding(&a, examine(&a, m), after);
        job->rewrites = rewrites;
        counters_for(job, pass->id)->rollbacks += problem != NULL;
        problem ? note(job->cx, "internal error: pass '%s' was taken back: %s", pass->id, problem)
                : run_rounds(job, pass);
    }
    arena_free(&a);
}

static void dump(Job *job, const char *title) {
    Arena a = {.cx = job->cx};
    Text text = {.arena = &a};
    print_model(&text, job->model);
    note(job->cx, "# %s\n%s", title, text_of(&text));
    arena_free(&a);
}

static int64_t rule_changes(const Job *job) {
    int64_t changes = 0;
    for (int64_t i = 0; i < job->counters.count; i++)
        if (job->counters.at[i]->is_rule) changes += job->counters.at[i]->changes;
    return changes;
}

static void run_pass(Job *job, const Pass *pass) {
    if (pass->level > job->options->level || (pass->level && is_disabled(job, pass->id))) return;
    if (pass->applies && !pass->applies(job)) return;
    Counters *counters = counters_for(job, pass->id);
    int64_t changes = rule_changes(job), nodes = job->nodes;
    double start = now();
    pass->level ? run_optional(job, pass) : run_rounds(job, pass);
    if (failed(job->cx)) return;
    collect_stores(job->model);
    counters->changes += rule_changes(job) - changes;
    job->nodes = count_nodes(job->model->graph);
    counters->growth += job->nodes - nodes;
    counters->seconds += now() - start;
    if (job->options->dump_ir) dump(job, format(&job->cx->arena, "after %s", pass->id));
}

static bool comes_before(const Pass *a, const Pass *b) {
    return a->phase != b->phase ? a->phase < b->phase : a->priority < b->priority;
}

static void register_ids(Job *job, const Pass *pass) {
    counters_for(job, pass->id);
    for (const Rule *const *table = pass->rules; table && *table; table++)
        for (const Rule *rule = *table; rule->id; rule++) counters_for(job, rule->id)->is_rule = true;
    if (!pass->level && is_disabled(job, pass->id))
        fail(job->cx, BAD_USAGE, "--disable: the pass '%s' is required", pass->id);
}

static void check_disabled(Job *job) {
    Arena *a = &job->cx->arena;
    for (int64_t i = 0; i < job->options->disabled.count; i++) {
        const char *id = job->options->disabled.at[i], **ids = NEW(a, const char *, job->counters.count);
        if (map_get(&job->counters_by_id, bytes_of(id))) continue;
        for (int64_t k = 0; k < job->counters.count; k++) ids[k] = job->counters.at[k]->id;
        fail(job->cx, BAD_USAGE, "--disable: there is no pass or rule '%s'; the nearest are %s", id,
             nearest_names(a, id, ids, job->counters.count));
    }
}

void run_passes(Job *job, const Pass *const *const *lists) {
    VEC(const Pass *) order = {0};
    for (; *lists; lists++) {
        for (const Pass *const *pass = *lists; *pass; pass++) {
            int64_t i = order.count;
            PUSH(&job->cx->arena, order, *pass);
            for (; i && comes_before(*pass, order.at[i - 1]); i--) order.at[i] = order.at[i - 1];
            order.at[i] = *pass;
        }
    }
    for (int64_t i = 0; i < order.count; i++) register_ids(job, order.at[i]);
    job->nodes = count_nodes(job->model->graph);
    if (job->options->dump_ir && !failed(job->cx)) dump(job, "as read");
    for (int64_t i = 0; i < order.count && !failed(job->cx); i++) run_pass(job, order.at[i]);
    check_disabled(job);
    verify_model(job->model);
}

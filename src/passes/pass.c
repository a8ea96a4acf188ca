#include "passes/pass.h"

#include "ir/text_form.h"
#include "ir/verify.h"
#include "passes/target.h"

static void run_once(Job *job, const Pass *pass) {
    Counters *counters = counters_for(job, pass->id);
    counters->calls++;
    counters->visits += job->model->placed_nodes;
    if (pass->run)
        pass->run(job);
    else
        run_rules(job, pass->rules);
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
    run_once(job, pass);
    Findings after = edited_since(m, mark) ? examine(&a, m) : (Findings){0};
    if (after.count) {
        edit_rollback(m, mark);
        job->rewrites = rewrites;
        const char *problem = first_new_finding(&a, examine(&a, m), after);
        if (problem) {
            counters_for(job, pass->id)->rollbacks++;
            note(job->cx, INTERNAL_ERROR "pass '%s' was taken back: %s", pass->id, problem);
        } else {
            run_once(job, pass);
        }
    } else {
        edit_commit(m, mark);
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
    Counters *counters = counters_for(job, pass->id);
    int64_t changes = rule_changes(job), nodes = job->model->placed_nodes;
    double start = now();
    if (pass->level)
        run_optional(job, pass);
    else
        run_once(job, pass);
    if (pass->judges) judge(job);
    if (failed(job->cx)) return;
    collect_stores(job->model);
    counters->changes += rule_changes(job) - changes;
    counters->growth += job->model->placed_nodes - nodes;
    counters->seconds += now() - start;
    if (job->options->dump_ir) dump(job, format(&job->cx->arena, "after %s", pass->id));
}

static bool is_wanted(const Job *job, const Pass *pass) {
    if (pass->level > job->options->level || (pass->level && is_disabled(job, pass->id))) return false;
    return !pass->applies || pass->applies(job);
}

/* Returns whether a judge has refused the model, which `refused` says of those before this list. */
static bool run_list(Job *job, const Pass *const *passes, bool refused) {
    for (; passes && *passes && !failed(job->cx); passes++) {
        const Pass *pass = *passes;
        if ((refused && !pass->judges && !pass->group) || !is_wanted(job, pass)) continue;
        if (pass->group)
            refused = run_list(job, pass->group, refused);
        else
            run_pass(job, pass);
        if (pass->judges && job->refusals.count) refused = true;
    }
    return refused;
}

/* Ids. */

static void register_rules(Job *job, const Rule *const *tables, bool may_be_optional) {
    for (; tables && *tables; tables++) {
        for (const Rule *rule = *tables; rule->id; rule++) {
            Counters *counters = counters_for(job, rule->id);
            counters->is_rule = true;
            counters->is_optional |= may_be_optional && !(rule->flags & RULE_REQUIRED);
        }
    }
}

static void register_passes(Job *job, const Pass *const *passes) {
    for (; passes && *passes; passes++) {
        const Pass *pass = *passes;
        if (pass->id) counters_for(job, pass->id)->is_optional |= pass->level > 0;
        register_rules(job, pass->rules, true);
        register_passes(job, pass->group);
    }
}

static void check_disabled(Job *job, const char *id) {
    Arena *a = &job->cx->arena;
    const Counters *known = map_get(&job->counters_by_id, bytes_of(id));
    if (known && !known->is_optional)
        fail(job->cx, BAD_USAGE, "--disable: the %s '%s' is required", known->is_rule ? "rule" : "pass", id);
    if (known) return;
    Strings ids = {0};
    for (int64_t i = 0; i < job->counters.count; i++)
        if (job->counters.at[i]->is_optional) PUSH(a, ids, job->counters.at[i]->id);
    fail(job->cx, BAD_USAGE, "--disable: there is no pass or rule '%s'; the nearest are %s", id,
         nearest_names(a, id, ids.at, ids.count));
}

static void register_ids(Job *job, const Pass *const *passes) {
    register_passes(job, passes);
    register_rules(job, job->profile.tuning, true);
    for (const Stage *stage = job->stage; stage && stage->objects; stage++) {
        register_passes(job, stage->passes);
        register_rules(job, stage->rules, false);
    }
    for (int64_t i = 0; i < job->options->disabled.count; i++) check_disabled(job, job->options->disabled.at[i]);
}

/* The passes after the last judge have to leave a graph that the target still takes. */
static void run_stages(Job *job) {
    bool refused = false;
    for (const Stage *stage = job->target->stages; stage->objects && !failed(job->cx); stage++) {
        job->stage = stage;
        refused = run_list(job, stage->passes, refused);
    }
    if (!refused) judge(job);
}

bool run_passes(Job *job, const Pass *const *passes) {
    register_ids(job, passes);
    if (job->options->dump_ir && !failed(job->cx)) dump(job, "as read");
    run_list(job, passes, false);
    if (job->target) {
        run_stages(job);
        /* A pass that could not go on has one more cause. */
        if (forgive(job->cx, STATUS_BIT(UNSUPPORTED))) refuse_model(job, "%s", job->cx->message);
        fail_on_refusals(job);
    }
    verify_model(job->model);
    return !failed(job->cx);
}

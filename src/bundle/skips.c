#include "bundle/skips.h"

#include "passes/ports/ports.h"

static SkipList skip_list(Arena *a, const char *option, const char *kind, Strings typed) {
    return (SkipList){
        .option = option,
        .kind = kind,
        .typed = typed,
        .matched = NEW(a, bool, typed.count),
        .known = NEW(a, bool, typed.count),
        .candidates = {.seen = {.arena = a}},
    };
}

Skips skips_for(Job *job) {
    Arena *a = &job->cx->arena;
    return (Skips){.job = job,
                   .ops = skip_list(a, "--skip-op", "op", job->options->skip_ops),
                   .nodes = skip_list(a, "--skip-node", "node or module", job->options->skip_nodes),
                   .origins = {a}};
}

static void note_matches(SkipList *list, const Graph *g, bool (*selects)(const char *typed, const Node *n)) {
    for (int64_t i = 0; i < list->typed.count; i++) {
        list->matched[i] = false;
        EACH_NODE_DEEP (n, g) list->matched[i] |= selects(list->typed.at[i], n);
        list->known[i] |= list->matched[i];
    }
}

void note_skips(Skips *s) {
    const Graph *g = s->job->model->graph;
    if (!s->ops.typed.count && !s->nodes.typed.count) return;
    note_matches(&s->ops, g, selects_by_op);
    note_matches(&s->nodes, g, selects_by_name);
    EACH_NODE_DEEP (n, g) {
        if (s->ops.typed.count) add_op_candidates(&s->ops.candidates, n);
        if (s->nodes.typed.count) add_name_candidates(&s->nodes.candidates, n);
        /* A bundle cannot hold an extension, only its decomposition. */
        const char *reason = n->op->flags & OP_EXTENSION && n->origin->op ? reason_to_skip(s, n) : NULL;
        if (reason) *map_slot_int(&s->origins, (uintptr_t)n->origin) = (void *)reason;
    }
}

const char *reason_to_skip(const Skips *s, const Node *n) {
    for (int64_t i = 0; i < s->ops.typed.count; i++)
        if (selects_by_op(s->ops.typed.at[i], n)) return "--skip-op names it";
    for (int64_t i = 0; i < s->nodes.typed.count; i++)
        if (selects_by_name(s->nodes.typed.at[i], n)) return "--skip-node names it";
    return map_get_int(&s->origins, (uintptr_t)n->origin);
}

static void check_list(Job *job, const SkipList *list, bool of_ops) {
    for (int64_t i = 0; i < list->typed.count && !failed(job->cx); i++) {
        const char *typed = list->typed.at[i];
        const Op *core = of_ops ? core_op_named(typed) : NULL;
        if (!list->known[i] && core)
            note_once(job, "%s: the model has no %s", list->option, typed);
        else if (!list->known[i])
            unknown_name(job, list->option, list->kind, typed, list->candidates.names);
        else if (!list->matched[i] && !(core && core->flags & OP_EXTENSION))
            note_once(job, "%s: '%s' was folded or fused into other nodes; -O 0 keeps it", list->option, typed);
    }
}

void check_skips(const Skips *s) {
    check_list(s->job, &s->ops, true);
    check_list(s->job, &s->nodes, false);
}

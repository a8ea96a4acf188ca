#include "bundle/skips.h"

#include "ops/ops.h"
#include "passes/ports/ports.h"

static SkipList skip_list(Arena *a, const char *option, const char *kind, Strings typed) {
    return (SkipList){option, kind, typed, NEW(a, bool, typed.count), NEW(a, bool, typed.count), .listed = {a}};
}

Skips skips_for(Job *job) {
    Arena *a = &job->cx->arena;
    return (Skips){job,
                   skip_list(a, "--skip-op", "op", job->options->skip_ops),
                   skip_list(a, "--skip-node", "node or module", job->options->skip_nodes),
                   {a}};
}

static bool starts_path(const char *path, const char *typed) {
    return path && starts_with(path, typed) && (!path[strlen(typed)] || path[strlen(typed)] == '.');
}

static bool is_named(const char *name, const char *typed) { return name && same_text(name, typed); }

static bool has_op(const Node *n, const char *typed) {
    const char *source = n->origin->op, *dot = source ? strchr(source, '.') : NULL;
    return is_named(n->op->name, typed) || starts_path(source, typed) || (dot && starts_path(dot + 1, typed));
}

static bool has_name(const Node *n, const char *typed) {
    return is_named(n->origin->name, typed) || starts_path(n->origin->module, typed) ||
           (n->out_count && is_named(n->out[0]->name, typed));
}

static void list_name(SkipList *list, const char *name) {
    if (!list->typed.count || !name || !*name || map_get(&list->listed, bytes_of(name))) return;
    Arena *a = list->listed.arena;
    const char *kept = arena_text(a, bytes_of(name));
    *map_slot(&list->listed, bytes_of(kept)) = list;
    PUSH(a, list->names, kept);
}

static void note_matches(SkipList *list, const Graph *g, bool (*matches)(const Node *, const char *)) {
    for (int64_t i = 0; i < list->typed.count; i++) {
        list->matched[i] = false;
        EACH_NODE_DEEP (n, g) list->matched[i] |= matches(n, list->typed.at[i]);
        list->known[i] |= list->matched[i];
    }
}

void note_skips(Skips *s) {
    const Graph *g = s->job->model->graph;
    if (!s->ops.typed.count && !s->nodes.typed.count) return;
    note_matches(&s->ops, g, has_op);
    note_matches(&s->nodes, g, has_name);
    EACH_NODE_DEEP (n, g) {
        if (!is_foreign(n->op)) list_name(&s->ops, n->op->name);
        list_name(&s->ops, n->origin->op);
        list_name(&s->nodes, n->origin->name);
        list_name(&s->nodes, n->origin->module);
        /* A bundle cannot hold an extension, only its decomposition. */
        const char *reason = n->op->flags & OP_EXTENSION && n->origin->op ? reason_to_skip(s, n) : NULL;
        if (reason) *map_slot_int(&s->origins, (uintptr_t)n->origin) = (void *)reason;
    }
}

const char *reason_to_skip(const Skips *s, const Node *n) {
    for (int64_t i = 0; i < s->ops.typed.count; i++)
        if (has_op(n, s->ops.typed.at[i])) return "--skip-op names it";
    for (int64_t i = 0; i < s->nodes.typed.count; i++)
        if (has_name(n, s->nodes.typed.at[i])) return "--skip-node names it";
    return map_get_int(&s->origins, (uintptr_t)n->origin);
}

static void check_list(Job *job, const SkipList *list, bool of_ops) {
    for (int64_t i = 0; i < list->typed.count && !failed(job->cx); i++) {
        const char *typed = list->typed.at[i];
        const Op *core = of_ops ? find_op(typed) : NULL;
        if (!list->known[i] && core)
            note_once(job, "%s: the model has no %s", list->option, typed);
        else if (!list->known[i])
            unknown_name(job, list->option, list->kind, typed, list->names);
        else if (!list->matched[i] && !(core && core->flags & OP_EXTENSION))
            note_once(job, "%s: '%s' was folded or fused into other nodes; -O 0 keeps it", list->option, typed);
    }
}

void check_skips(const Skips *s) {
    check_list(s->job, &s->ops, true);
    check_list(s->job, &s->nodes, false);
}

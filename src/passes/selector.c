#include "passes/selector.h"

#include "ops/ops.h"

bool names_op(const char *typed, const Op *op) { return same_in_any_case(typed, op->name); }

const Op *core_op_named(const char *typed) {
    for (const Op *const *op = core_ops; *op; op++)
        if (!((*op)->flags & OP_INTERNAL) && names_op(typed, *op)) return *op;
    return NULL;
}

static bool is_separator(char c) { return c == '.' || c == '/'; }

/* Whether the first `length` characters of the path are whole parts of it. */
static bool ends_part(const char *path, size_t length) {
    return !path[length] || is_separator(path[length]) || (length && is_separator(path[length - 1]));
}

static bool lies_under(const char *path, const char *typed) {
    return path && starts_with(path, typed) && ends_part(path, strlen(typed));
}

static bool lies_under_in_any_case(const char *path, const char *typed) {
    return same_start_in_any_case(path, typed, strlen(typed)) && ends_part(path, strlen(typed));
}

bool selects_by_op(const char *typed, const Node *n) {
    if (names_op(typed, n->op)) return true;
    const char *source = n->origin->op;
    if (!source) return false;
    const char *dot = strchr(source, '.');
    return lies_under_in_any_case(source, typed) || (dot && lies_under_in_any_case(dot + 1, typed));
}

bool selects_by_name(const char *typed, const Node *n) {
    const char *output = n->out_count ? n->out[0]->name : NULL;
    return lies_under(n->origin->name, typed) || lies_under(n->origin->module, typed) ||
           (output && same_text(output, typed));
}

static void add_candidate(Candidates *c, const char *name) {
    if (!name || !*name || map_get(&c->seen, bytes_of(name))) return;
    const char *kept = arena_text(c->seen.arena, bytes_of(name));
    *map_slot(&c->seen, bytes_of(kept)) = c;
    PUSH(c->seen.arena, c->names, kept);
}

void add_op_candidates(Candidates *c, const Node *n) {
    if (!is_foreign(n->op)) add_candidate(c, n->op->name);
    add_candidate(c, n->origin->op);
}

void add_name_candidates(Candidates *c, const Node *n) {
    add_candidate(c, n->origin->name);
    add_candidate(c, n->origin->module);
}

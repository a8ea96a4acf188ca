#include "aten/functionalize/alias.h"

Alias *new_root(Memory *m, Value *v) {
    Alias *root = NEW(m->arena, Alias, 1);
    *root = (Alias){.storage = COPY(m->arena, Storage, (&(Storage){root, root}), 1), .value = v, .current = v};
    return root;
}

Alias *new_view(Memory *m, Alias *parent, Value *v, View view, bool overlaps) {
    Alias *solid = overlaps && !parent->solid ? parent : parent->solid;
    Alias alias = {.storage = parent->storage,
                   .value = v,
                   .parent = parent,
                   .view = view,
                   .depth = parent->depth + 1,
                   .solid = solid,
                   .current = v,
                   .version = parent->storage->version};
    return COPY(m->arena, Alias, &alias, 1);
}

Alias *alias_of(Memory *m, Value *v) {
    if (!m->aliases[v->id]) m->aliases[v->id] = new_root(m, v);
    return m->aliases[v->id];
}

static void refresh(Alias *alias, Value *v) {
    alias->current = v;
    alias->version = alias->storage->version;
}

Value *read_alias(Memory *m, Alias *alias) {
    Storage *storage = alias->storage;
    Aliases stale = {0};
    for (Alias *at = alias; at->version != storage->version;) {
        Alias *holder = storage->holder;
        if (at->depth > holder->depth) {
            PUSH(m->arena, stale, at);
            at = at->parent;
        } else {
            storage->holder = holder->parent;
            refresh(holder->parent, scatter_view(m, holder, holder->parent, holder->current));
        }
    }
    while (stale.count) {
        Alias *view = stale.at[--stale.count];
        refresh(view, apply_view(m, view, view->parent->current, dtype_of(view->value)));
    }
    return alias->current;
}

/* Where elements may occur twice, a write changes more of the views above than it names, so it goes past them at once.
 */
void write_alias(Memory *m, Alias *alias, Value *v) {
    Storage *storage = alias->storage;
    Alias *holder = alias->solid ? alias->solid : alias;
    read_alias(m, holder);
    if (holder != alias) v = scatter_view(m, alias, holder, v);
    if (storage->version++ == 0) PUSH(m->arena, m->written, storage->root);
    storage->holder = holder;
    refresh(holder, v);
}

static Value *typed_result(Memory *m, const Op *op, Values inputs, Attrs arguments, Type type) {
    Value *v = node_new(m->graph, op, inputs, arguments, 1, m->origin)->out[0];
    value_set_type(m->graph->model, v, type);
    return v;
}

Value *new_call(Memory *m, const char *name, Values inputs, Attrs arguments, Type type) {
    return typed_result(m, foreign_op(m->graph->model, "aten", name, 0), inputs, arguments, type);
}

static const Op INEXPRESSIBLE = {.name = "inexpressible", .domain = "nnferry"};

Value *inexpressible(Memory *m, Values inputs, const Type *type, const char *problem) {
    return typed_result(m, &INEXPRESSIBLE, inputs, ARGUMENTS(ATTR("problem", problem)), *type);
}

const char *problem_of(const Node *n) { return n->op == &INEXPRESSIBLE ? attr_string(n, "problem") : NULL; }

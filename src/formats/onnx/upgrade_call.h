/* What the steps that upgrade one node share. */
#pragma once

#include "ops/compose.h"

/* A node on its way to the core form. A step edits it, or sets `results` to finish it. */
typedef struct {
    Builder *b;
    const Node *node;
    const Op *op;
    Value **in; /* with room for any op's inputs */
    int in_count, out_count;
    VEC(Attr) attrs;
    Values results;
} Call;

static inline Attrs attrs_of(const Call *c) { return (Attrs){c->attrs.at, c->attrs.count}; }
static inline Values build(Call *c) {
    return build_values(c->b, c->op, (Values){c->in, c->in_count}, attrs_of(c), c->out_count);
}
static inline void finish(Call *c, Values results) {
    c->results = (Values){COPY(c->b->arena, Value *, results.at, results.count), results.count};
}

static inline void set_input(Call *c, int index, Value *v) {
    c->in[index] = v;
    c->in_count = (int)max_int(c->in_count, index + 1);
}

/* Removes the attribute. It reads as zero where it is absent, or after an error for being of another kind. */
static inline Attr take(Call *c, const char *name, AttrKind kind) {
    Attr *slot = (Attr *)attr_find(attrs_of(c), name), taken = slot ? *slot : (Attr){0};
    if (slot) *slot = c->attrs.at[--c->attrs.count];
    if (taken.kind && !attr_coerce(c->b->arena, &taken, kind))
        fail(c->b->cx, BAD_INPUT, "attribute '%s' is %s, not %s", name, attr_kind_name(taken.kind),
             attr_kind_name(kind));
    return taken.kind == kind ? taken : (Attr){0};
}

static inline void put(Call *c, Attr attr) {
    take(c, attr.name, attr.kind);
    PUSH(c->b->arena, c->attrs, attr);
}

/* The last step, on the core form: see `leniency.c`. */
void follow_runtime(Call *c);

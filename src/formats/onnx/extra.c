#include "formats/onnx/extra.h"

static const struct {
    const char *domain;
    const ExtraOp *rows;
} TABLES[] = {
    {.domain = RUNTIME_DOMAIN, .rows = extra_layers},
    {.domain = RUNTIME_DOMAIN, .rows = extra_attentions},
    {.domain = RUNTIME_DOMAIN, .rows = extra_quantized},
    {.domain = RUNTIME_DOMAIN, .rows = extra_blocks},
    {.domain = "", .rows = early_ops},
    {.domain = "ai.onnx.ml", .rows = ml_ops},
};

const ExtraOp *extra_op_for(const Node *n) {
    for (int i = 0; is_foreign(n->op) && i < COUNT_OF(TABLES); i++)
        for (const ExtraOp *row = TABLES[i].rows; same_text(n->op->domain, TABLES[i].domain) && row->name; row++)
            if (same_text(n->op->name, row->name)) return row;
    return NULL;
}

Values build_extra(Builder *b, const Node *n) {
    Extra e = {.b = b,
               .node = n,
               .row = extra_op_for(n),
               .read_inputs = NEW(b->arena, bool, n->in_count),
               .read_attrs = NEW(b->arena, bool, n->attrs.count),
               .results = NEW(b->arena, Value *, max_int(n->out_count, MOST_EXTRA_RESULTS))};
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && (!dtype_of(n->in[i]) || dtype_of(n->in[i]) == STRING))
            refuse(b, "its input %d holds strings, or what is not known; export the model without it", i);
    if (!failed(b->cx)) e.results[0] = e.row->build(b, &e);
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && !e.read_inputs[i]) refuse(b, "its input %d is not supported; export the model without it", i);
    for (int64_t i = 0; i < n->attrs.count; i++)
        if (!e.read_attrs[i] && n->attrs.at[i].kind != ATTR_NONE)
            refuse(b, "its attribute '%s' is not supported; export the model without it", n->attrs.at[i].name);
    for (int i = 0; i < n->out_count; i++)
        if (is_used(n->out[i]) && !e.results[i])
            refuse(b, "its output %d is not supported; export the model without it", i);
    return (Values){e.results, n->out_count};
}

Value *optional_operand(Extra *e, int index) {
    if (index >= e->node->in_count) return NULL;
    e->read_inputs[index] = true;
    return e->node->in[index];
}

Value *operand(Extra *e, int index) {
    Value *v = optional_operand(e, index);
    return v ? v : invalid_node(e->b, format(e->b->arena, "it needs an input %d", index));
}

Value *ranked_operand(Extra *e, int index, int least, int most) {
    Value *v = operand(e, index);
    if (rank_of(v) >= least && rank_of(v) <= most) return v;
    return refuse(e->b, "its input %d is read only with %d to %d axes; export the model without it", index, least,
                  most);
}

static const Attr *take(Extra *e, const char *name, AttrKind kind) {
    const Attr *attr = attr_find(e->node->attrs, name);
    if (!attr || attr->kind == ATTR_NONE) return NULL;
    e->read_attrs[attr - e->node->attrs.at] = true;
    Attr *copy = COPY(e->b->arena, Attr, attr, 1);
    if (!kind || attr_coerce(e->b->arena, copy, kind)) return copy;
    invalid_node(e->b, format(e->b->arena, "its attribute '%s' is of the wrong kind", name));
    return NULL;
}

int64_t int_or(Extra *e, const char *name, int64_t otherwise) {
    const Attr *attr = take(e, name, ATTR_INT);
    return attr ? attr->i : otherwise;
}

double float_or(Extra *e, const char *name, double otherwise) {
    const Attr *attr = take(e, name, ATTR_FLOAT);
    return attr ? attr->f : otherwise;
}

const char *text_or(Extra *e, const char *name, const char *otherwise) {
    const Attr *attr = take(e, name, ATTR_STRING);
    return attr ? attr->s : otherwise;
}

Ints ints_in(Extra *e, const char *name) {
    const Attr *attr = take(e, name, ATTR_INTS);
    return attr ? attr->ints : (Ints){0};
}

Floats floats_in(Extra *e, const char *name) {
    const Attr *attr = take(e, name, ATTR_FLOATS);
    return attr ? attr->floats : (Floats){0};
}

Attrs attrs_named(Extra *e, const char *names) {
    VEC(Attr) found = {0};
    for (size_t size; *names; names += size + strspn(names + size, " ")) {
        size = strcspn(names, " ");
        const Attr *attr = take(e, arena_text(e->b->arena, (Bytes){(const uint8_t *)names, size}), ATTR_NONE);
        if (attr) PUSH(e->b->arena, found, *attr);
    }
    return (Attrs){found.at, found.count};
}

void only_at(Extra *e, const char *names, double value) {
    Attrs given = attrs_named(e, names);
    for (int64_t i = 0; i < given.count; i++)
        if (float_or(e, given.at[i].name, value) != value)
            refuse(e->b, "its attribute '%s' is supported only as %g; export the model without it", given.at[i].name,
                   value);
}

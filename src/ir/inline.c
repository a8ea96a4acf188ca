/* Copying a graph's nodes into another graph. */
#include "ir/build.h"

typedef struct {
    Map copies; /* by value id; an absent input of a function maps to the map itself */
    Attrs arguments;
} Copier;

static Values copy_nodes(Copier *c, Builder *b, const Graph *g, Values inputs);

static Values copies_of(Copier *c, Values values) {
    Value **copies = NEW(c->copies.arena, Value *, values.count);
    for (int i = 0; i < values.count; i++) {
        void *copy = values.at[i] ? map_get_int(&c->copies, (uint64_t)values.at[i]->id) : NULL;
        copies[i] = copy == c ? NULL : copy ? copy : values.at[i];
    }
    return (Values){copies, values.count};
}

static Graph *copy_body(Copier *c, const Builder *outer, const Graph *body) {
    Builder b = builder_for_body(outer);
    for (int i = 0; i < body->in_count; i++) graph_add_input(b.graph, *body->in[i]->type, body->in[i]->name);
    graph_set_outputs(b.graph, copy_nodes(c, &b, body, graph_inputs(b.graph)));
    return b.graph;
}

static Attrs copy_attrs(Copier *c, const Builder *b, Attrs attrs) {
    Attr *copies = COPY(c->copies.arena, Attr, attrs.at, attrs.count);
    for (int64_t i = 0; i < attrs.count; i++) {
        Attr *attr = &copies[i];
        if (attr->kind == ATTR_REFERENCE) {
            const Attr *given = attr_find(c->arguments, attr->s);
            *attr = given ? *given : (Attr){0};
            attr->name = attrs.at[i].name;
        }
        if (attr->kind == ATTR_GRAPH) attr->graph = copy_body(c, b, attr->graph);
        if (attr->kind == ATTR_LIST) attr->list = copy_attrs(c, b, attr->list);
    }
    return (Attrs){copies, attrs.count};
}

static void copy_node(Copier *c, Builder *b, const Node *n) {
    const Origin *outer = b->origin;
    if (n->origin->op) b->origin = n->origin;
    Attrs attrs = copy_attrs(c, b, n->attrs);
    Values results = build_values(b, n->op, copies_of(c, inputs_of(n)), attrs, n->out_count);
    b->origin = outer;
    for (int i = 0; i < n->out_count && !failed(b->cx); i++) {
        Value *copy = results.at[i];
        if (is_foreign(n->op)) value_refine_type(b->model, copy, n->out[i]->type);
        if (!copy->name) value_set_name(b->model, copy, n->out[i]->name);
        *map_slot_int(&c->copies, (uint64_t)n->out[i]->id) = copy;
    }
}

static Values copy_nodes(Copier *c, Builder *b, const Graph *g, Values inputs) {
    for (int i = 0; i < g->in_count; i++) {
        Value *given = i < inputs.count ? inputs.at[i] : NULL;
        *map_slot_int(&c->copies, (uint64_t)g->in[i]->id) = given ? (void *)given : c;
    }
    EACH_NODE (n, g) copy_node(c, b, n);
    return copies_of(c, graph_outputs(g));
}

Values build_inline(Builder *b, const Graph *g, Values inputs, Attrs arguments) {
    Arena temporary = {.cx = b->cx};
    Copier c = {{.arena = &temporary}, arguments};
    Values results = copy_nodes(&c, b, g, inputs);
    Value **kept = COPY(b->arena, Value *, results.at, results.count);
    for (int i = 0; failed(b->cx) && i < results.count; i++) kept[i] = b->model->poison;
    arena_free(&temporary);
    return (Values){kept, results.count};
}

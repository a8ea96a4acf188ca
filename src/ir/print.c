#include "ir/bindings.h"
#include "ir/op.h"
#include "ir/text_form.h"

#include <inttypes.h>

enum { LONGEST_CONSTANT = 32 };

typedef struct {
    Text *text;
    Model *model;
    Arena *arena;
    Map names, taken; /* by value id; by name */
    int64_t unnamed;
    int depth;
} Printer;

static void print_graph(Printer *p, const Graph *g);

static void print_name(Text *t, const char *name) {
    bool plain = is_word(name) && !dtype_named(bytes_of(name)) && !same_text(name, "_") && !same_text(name, "return") &&
                 !same_text(name, "state");
    if (plain)
        text_add(t, "%s", name);
    else
        text_add_quoted(t, bytes_of(name));
}

static void print_element(Printer *p, const Tensor *t, const void *elements, int64_t i) {
    if (t->dtype == STRING) {
        text_add_quoted(p->text, ((const Bytes *)elements)[i]);
    } else if (!is_float(t->dtype)) {
        text_add(p->text, t->dtype == U64 ? "%" PRIu64 : "%" PRId64, ((const int64_t *)elements)[i]);
    } else { /* the fewest digits that give the same element */
        double x = ((const double *)elements)[i], shorter = x;
        for (int digits = 1; digits < 17; digits++) {
            Scanner s = {.cx = p->model->cx, .start = "", .at = format(p->arena, "%.*g", digits, x)};
            if (round_to_dtype(t->dtype, shorter = scan_float(&s)) == x) break;
        }
        text_add_float(p->text, round_to_dtype(t->dtype, shorter) == x ? shorter : x);
    }
}

static void print_tensor(Printer *p, const Tensor *t) {
    Dims dims;
    Type type = tensor_type_of(t, &dims);
    type_print(p->text, &type);
    if (tensor_count(t) > LONGEST_CONSTANT || is_complex(t->dtype)) {
        text_add(p->text, "{...}");
        return;
    }
    const void *elements = tensor_elements(p->arena, t, t->dtype == STRING ? STRING : is_float(t->dtype) ? F64 : I64);
    text_add(p->text, "{");
    for (int64_t i = 0; i < tensor_count(t); i++) {
        text_add(p->text, "%s", i ? "," : "");
        print_element(p, t, elements, i);
    }
    text_add(p->text, "}");
}

static const char *name_of(Printer *p, const Value *v, const char *wish) {
    const char *name = map_get_int(&p->names, (uint64_t)v->id);
    if (name) return name;
    for (name = wish; !name || !*name || map_get(&p->taken, bytes_of(name));)
        name = format(p->arena, "v%" PRId64, p->unnamed++);
    *map_slot(&p->taken, bytes_of(name)) = p;
    *map_slot_int(&p->names, (uint64_t)v->id) = (void *)name;
    return name;
}

static void print_value(Printer *p, const Value *v) {
    if (!v)
        text_add(p->text, "_");
    else if (is_constant(v))
        print_tensor(p, v->tensor);
    else
        print_name(p->text, name_of(p, v, v->name));
}

static void print_definition(Printer *p, const Value *v) {
    print_value(p, v);
    text_add(p->text, ": ");
    type_print(p->text, v->type);
}

static void print_other_attr(void *state, const Attr *attr) {
    Printer *p = state;
    if (attr->kind == ATTR_TENSOR) print_tensor(p, attr->tensor);
    if (attr->kind == ATTR_GRAPH) print_graph(p, attr->graph);
    if (attr->kind == ATTR_TYPE) text_add(p->text, "type %s", type_text(p->arena, attr->type));
}

static void print_attr(Printer *p, const Attr *attr, bool first) {
    text_add(p->text, "%s", first ? "" : ", ");
    print_name(p->text, attr->name);
    text_add(p->text, "=");
    attr_print(p->text, attr, print_other_attr, p);
}

static void print_op(Printer *p, const Op *op) {
    if (!is_foreign(op)) {
        text_add(p->text, "%s", op->name);
        return;
    }
    text_add_quoted(p->text, bytes_of(format(p->arena, "%s::%s", op->domain, op->name)));
    if (op->version) text_add(p->text, "@%d", op->version);
}

static void print_node(Printer *p, const Node *n) {
    const Signature *signature = is_foreign(n->op) ? NULL : signature_of(p->model, n->op);
    int outputs = n->out_count, inputs = n->in_count;
    while (signature && outputs > 1 && output_slot(signature, outputs - 1)->optional && !is_used(n->out[outputs - 1]))
        outputs--;
    while (signature && inputs && !n->in[inputs - 1]) inputs--;
    for (int i = 0; i < outputs; i++) {
        print_definition(p, n->out[i]);
        text_add(p->text, "%s", i + 1 < outputs ? ", " : " ");
    }
    text_add(p->text, "= ");
    print_op(p, n->op);
    text_add(p->text, "(");
    for (int i = 0; i < inputs; i++) {
        text_add(p->text, "%s", i ? ", " : "");
        print_value(p, n->in[i]);
    }
    for (int64_t i = 0, shown = inputs; i < n->attrs.count; i++)
        if (!signature || !attrs_equal(p->arena, &n->attrs.at[i], &signature->defaults[i]))
            print_attr(p, &n->attrs.at[i], shown++ == 0);
    text_add(p->text, ")");
}

static void print_inputs(Printer *p, const Graph *g, const Port *ports) {
    for (int i = 0; i < g->in_count; i++) {
        text_add(p->text, "%s%s", i ? ", " : "", ports && ports[i].role == PORT_STATE ? "state " : "");
        if (ports) name_of(p, g->in[i], ports[i].name);
        print_definition(p, g->in[i]);
        if (!ports || !ports[i].initial) continue;
        text_add(p->text, " = ");
        print_tensor(p, ports[i].initial);
    }
}

static void print_outputs(Printer *p, const Graph *g, const Port *ports) {
    text_add(p->text, "return");
    for (int i = 0; i < g->results->in_count; i++) {
        const Value *v = g->results->in[i];
        text_add(p->text, "%s", i ? ", " : " ");
        print_value(p, v);
        if (ports && (!v || is_constant(v) || !same_text(ports[i].name, name_of(p, v, v->name)))) {
            text_add(p->text, " as ");
            print_name(p->text, ports[i].name);
        }
        if (!ports || ports[i].role == PORT_PLAIN) continue;
        text_add(p->text, " updates ");
        print_name(p->text, p->model->inputs[ports[i].input].name);
    }
}

static void new_line(Printer *p) { text_add(p->text, "\n%*s", 2 * p->depth, ""); }

static void print_graph(Printer *p, const Graph *g) {
    bool main = g == p->model->graph;
    text_add(p->text, "graph(");
    print_inputs(p, g, main ? p->model->inputs : NULL);
    text_add(p->text, ") {");
    p->depth++;
    EACH_NODE (n, g) {
        new_line(p);
        print_node(p, n);
    }
    new_line(p);
    print_outputs(p, g, main ? p->model->outputs : NULL);
    p->depth--;
    new_line(p);
    text_add(p->text, "}");
}

static void print_sizes(Text *t, const Model *m) {
    for (int64_t i = 0; i < m->symbols.named.count; i++) {
        const Expr *symbol = m->symbols.named.at[i];
        if (symbol->bounds.min != 0 || symbol->bounds.max != INT64_MAX)
            text_add(t, "symbol %s in %s\n", symbol->text, bounds_text(t->arena, symbol->bounds));
    }
    for (int64_t i = 0; i < m->guards.count; i++) text_add(t, "guard %s\n", guard_text(t->arena, &m->guards.at[i]));
}

static void print_function(Printer *p, const Function *f) {
    text_add(p->text, "function ");
    print_op(p, f->op);
    text_add(p->text, " {");
    for (int64_t i = 0; i < f->defaults.count; i++) print_attr(p, &f->defaults.at[i], i == 0);
    text_add(p->text, "} ");
    print_graph(p, f->body);
    text_add(p->text, "\n");
}

void print_model(Text *t, Model *m) {
    Arena arena = {.cx = m->cx};
    const Printer fresh = {
        .text = t, .model = m, .arena = &arena, .names = {.arena = &arena}, .taken = {.arena = &arena}};
    Printer p = fresh;
    print_sizes(t, m);
    for (int64_t i = 0; i < m->functions.count; i++, p = fresh) print_function(&p, &m->functions.at[i]);
    print_graph(&p, m->graph);
    text_add(t, "\n");
    arena_free(&arena);
}

#include "report/describe.h"

#include "ir/bindings.h"

#include <inttypes.h>

const char *amount_text(Arena *a, double amount, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    int scale = 0;
    for (; amount >= 999.95 && scale + 1 < COUNT_OF(prefixes); scale++) amount /= 1000;
    return format(a, "%.*f%s%s%s", scale ? 1 : 0, amount, scale || *unit ? " " : "", prefixes[scale], unit);
}

const char *quoted_or_null(Arena *a, const char *text) { return text && *text ? quoted(a, text) : "null"; }

void next_item(Text *json) {
    if (json->size && !strchr("[{", json->at[json->size - 1])) text_add(json, ", ");
}

const char *long_dtype_name(Arena *a, DType dtype) {
    static const char *const kinds[] = {
        [KIND_UNSIGNED] = "uint", [KIND_SIGNED] = "int", [KIND_FLOAT] = "float", [KIND_COMPLEX] = "complex"};
    const char *name = dtype_name(dtype), *kind = kinds[dtype_kind(dtype)];
    return dtype == BF16 ? "bfloat16" : kind ? format(a, "%s%s", kind, name + 1) : name;
}

/* Symbols that are namesakes show as their name alone. */
static const char *size_text(Arena *a, Dim d) {
    return dim_is_symbol(d) && d.expr->name ? d.expr->name : dim_text(a, d);
}

static const char *port_type_text(Arena *a, const Type *t) {
    if (t->rank < 1 || !type_is_tensor(t)) return type_text(a, t);
    Text text = {.arena = a};
    text_add(&text, "%s", dtype_name(t->dtype));
    for (int i = 0; i < t->rank; i++) text_add(&text, "%c%s", i ? ',' : '[', size_text(a, t->dims[i]));
    return format(a, "%s]", text.at);
}

void add_shape(Text *json, const Type *t) {
    text_add(json, t->rank == UNKNOWN_RANK ? "null" : "[");
    for (int i = 0; i < t->rank; i++) {
        Dim d = t->dims[i];
        const char *size = size_text(json->arena, d);
        text_add(json, "%s%s", i ? ", " : "",
                 dim_is_static(d)      ? size
                 : dim_is_anonymous(d) ? "null"
                                       : quoted(json->arena, size));
    }
    text_add(json, "%s", t->rank == UNKNOWN_RANK ? "" : "]");
}

static void describe_side(Description *d, const char *side, const Port *ports, Values values) {
    static const char *const roles[] = {[PORT_PLAIN] = "plain", [PORT_STATE] = "state", [PORT_WRITTEN] = "written"};
    Arena *a = d->text.arena;
    text_add(&d->json, "\"%ss\": [", side);
    for (int i = 0; i < values.count; i++) {
        const Type *t = values.at[i]->type;
        const char *name = ports[i].name, *role = roles[ports[i].role];
        text_add(&d->text, "  %-7s %s: %s%s%s\n", side, shown_name(a, name), shown_name(a, port_type_text(a, t)),
                 ports[i].role ? ", " : "", ports[i].role ? role : "");
        text_add(&d->json, "%s{\"name\": %s, \"dtype\": \"%s\", \"shape\": ", i ? ", " : "", quoted(a, name),
                 long_dtype_name(a, t->dtype));
        add_shape(&d->json, t);
        text_add(&d->json, ", \"sequence\": %s, \"role\": \"%s\"}", t->sequence ? "true" : "false", role);
    }
    text_add(&d->json, "]");
}

void describe_ports(Description *d, const Model *m) {
    describe_side(d, "input", m->inputs, graph_inputs(m->graph));
    text_add(&d->json, ", ");
    describe_side(d, "output", m->outputs, graph_outputs(m->graph));
}

static const char *bound_json(Arena *a, int64_t bound) {
    return bound == INT64_MIN || bound == INT64_MAX ? "null" : format(a, "%" PRId64, bound);
}

void describe_sizes(Description *d, const Model *m) {
    Arena *a = d->text.arena;
    text_add(&d->json, ", \"symbols\": {");
    for (int64_t i = 0, shown = 0; i < m->symbols.named.count; i++) {
        const Expr *s = m->symbols.named.at[i];
        if (s->bounds.min == 0 && s->bounds.max == INT64_MAX) continue;
        text_add(&d->text, "  %-7s %s in %s\n", "size", shown_name(a, size_text(a, (Dim){s, 0})),
                 bounds_text(a, s->bounds));
        text_add(&d->json, "%s%s: {\"min\": %s, \"max\": %s}", shown++ ? ", " : "", quoted(a, s->name),
                 bound_json(a, s->bounds.min), bound_json(a, s->bounds.max));
    }
    text_add(&d->json, "}, \"guards\": [");
    for (int64_t i = 0; i < m->guards.count; i++) {
        text_add(&d->text, "  %-7s %s\n", "guard", shown_name(a, guard_text(a, &m->guards.at[i])));
        text_add(&d->json, "%s%s", i ? ", " : "", quoted(a, guard_text(a, &m->guards.at[i])));
    }
    text_add(&d->json, "]");
}

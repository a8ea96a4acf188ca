/* What the script knows about its inputs: how to check them, how to make some, and which of their sizes may vary. */

#include "write/pnnx/code.h"

#include <inttypes.h>

/* For a size that the source gave no example of. Strided layers need room, and an export needs more than 1. */
enum { SOME_BATCH = 2, SOME_SIZE = 64 };

/* A symbol that an input's size decides. */
typedef struct {
    Dim symbol, variable;
    int port, axis; /* axis -1 is the value of a number */
    int64_t factor, offset, example;
} Size;

typedef struct {
    Script *script;
    Arena *arena;
    const Model *model;
    Symbols variables; /* the same symbols, under their names in the script */
    VEC(Size *) sizes;
    Map by_symbol;
} Contract;

static void add_size(Contract *c, int port, int axis, Dim d) {
    if (dim_is_static(d) || dim_is_anonymous(d)) return;
    Term term = dim_term(d);
    if (term.expr->kind != EXPR_SYMBOL || term.coefficient < 1 || map_get_int(&c->by_symbol, (uintptr_t)term.expr))
        return;
    Dim symbol = {term.expr, 0},
        variable = dim_symbol(&c->variables, claim_identifier(&c->script->names, term.expr->name, "size"));
    Size size = {.symbol = symbol,
                 .variable = variable,
                 .port = port,
                 .axis = axis,
                 .factor = term.coefficient,
                 .offset = d.value,
                 .example = dim_example(symbol, axis ? SOME_SIZE : SOME_BATCH).value};
    PUSH(c->arena, c->sizes, COPY(c->arena, Size, &size, 1));
    *map_slot_int(&c->by_symbol, (uintptr_t)term.expr) = c->sizes.at[c->sizes.count - 1];
}

static Dim variable_for(void *contract, Dim symbol) {
    const Size *size = map_get_int(&((Contract *)contract)->by_symbol, (uintptr_t)symbol.expr);
    return size ? size->variable : dim_unknown();
}

static Dim example_for(void *contract, Dim symbol) {
    const Size *size = map_get_int(&((Contract *)contract)->by_symbol, (uintptr_t)symbol.expr);
    return size ? dim_of(size->example) : dim_unknown();
}

/* Null where the inputs do not decide it. */
static const char *size_code(Contract *c, Dim d) {
    d = dim_substitute(d, variable_for, c);
    return dim_is_unknown(d) ? NULL : dim_text(c->arena, d);
}

static int64_t example_size(Contract *c, Dim d, int axis) {
    Dim known = dim_substitute(d, example_for, c);
    return dim_is_static(known) ? known.value : dim_example(d, axis ? SOME_SIZE : SOME_BATCH).value;
}

static void print_guard(Contract *c, Text *t, const Guard *guard) {
    static const char *const relations[] = {[GUARD_ZERO] = "==", [GUARD_NONZERO] = "!=", [GUARD_NOT_NEGATIVE] = ">="};
    Dim d = guard->difference;
    const char *left = d.expr ? size_code(c, (Dim){d.expr, 0}) : NULL;
    if (!left) return;
    const char *condition =
        format(c->arena, "%s %s %s", left, relations[guard->holds], dim_text(c->arena, dim_times(dim_of(d.value), -1)));
    text_add(t, "    if not %s:\n        raise ValueError(%s)\n", condition,
             quoted(c->arena, format(c->arena, "the sizes must satisfy %s", condition)));
}

static void print_size(Contract *c, Text *t, const Size *size) {
    const char *name = size->variable.expr->name, *input = c->script->arguments[size->port];
    const char *code =
        size->axis < 0 ? format(c->arena, "int(%s)", input) : format(c->arena, "%s.size(%d)", input, size->axis);
    if (size->offset)
        code = format(c->arena, size->factor > 1 ? "(%s %c %" PRId64 ")" : "%s %c %" PRId64, code,
                      size->offset > 0 ? '-' : '+', (int64_t)imaxabs(size->offset));
    text_add(t, size->factor > 1 ? "    %s = %s // %" PRId64 "\n" : "    %s = %s\n", name, code, size->factor);
    Bounds bounds = size->symbol.expr->bounds;
    const char *low = bounds.min > 0 ? format(c->arena, "%" PRId64 " <= ", bounds.min) : "";
    const char *high = bounds.max < INT64_MAX ? format(c->arena, " <= %" PRId64, bounds.max) : "";
    if (!*low && !*high) return;
    text_add(t, "    if not %s%s%s:\n        raise ValueError(f\"%s must satisfy %s%s%s, but %s is {%s}\")\n", low,
             name, high, input, low, name, high, name, name);
}

static void print_input_check(Contract *c, Text *t, int port, bool sizes_known) {
    const Value *v = c->model->graph->in[port];
    const char *name = c->script->arguments[port];
    Strings sizes = {0};
    bool dynamic = !is_static(v);
    if (is_python_number(v) || (sizes_known && !dynamic)) return;
    for (int axis = 0; axis < rank_of(v); axis++) {
        const char *code = sizes_known || dim_is_static(dim_at(v, axis)) ? size_code(c, dim_at(v, axis)) : NULL;
        PUSH(c->arena, sizes, code ? code : "None");
    }
    text_add(t, "    check_shape(\"%s\", %s, %s)\n", name, name, tuple_of(c->arena, sizes));
}

static void print_checks(Contract *c, Text *t, const char *arguments) {
    const Listing *l = c->script->listing;
    text_add(
        t,
        "\n\ndef check_inputs(%s):\n    if torch.compiler.is_compiling() or torch.jit.is_tracing():\n        return\n",
        arguments);
    for (int64_t i = 0; i < l->inputs.count; i++) print_input_check(c, t, l->inputs.at[i], false);
    for (int64_t i = 0; i < c->sizes.count; i++) print_size(c, t, c->sizes.at[i]);
    for (int64_t i = 0; c->sizes.count && i < l->inputs.count; i++) print_input_check(c, t, l->inputs.at[i], true);
    for (int64_t i = 0; i < c->model->guards.count; i++) print_guard(c, t, &c->model->guards.at[i]);
}

/* As pnnx makes them. */
static const char *sample_code(Contract *c, const Value *v) {
    DType dtype = dtype_of(v);
    if (is_python_number(v)) return format(c->arena, "%" PRId64, v->elements ? example_size(c, *v->elements, 0) : 1);
    Strings sizes = {0};
    for (int axis = 0; axis < rank_of(v); axis++)
        PUSH(c->arena, sizes, format(c->arena, "%" PRId64, example_size(c, dim_at(v, axis), axis)));
    const char *shape = tuple_of(c->arena, sizes);
    if (dtype == F32) return format(c->arena, "torch.rand(%s)", sizes.count ? joined(c->arena, sizes) : shape);
    if (dtype >= F16) return format(c->arena, "torch.rand(%s, dtype=%s)", shape, torch_dtype_name(dtype));
    return format(c->arena, "torch.randint(%d, %s).to(%s)", dtype == BOOL ? 2 : 10, shape, torch_dtype_name(dtype));
}

/* `torch.export` has names only for a multiple of one size, plus a number. */
static const char *dynamic_axes_code(Contract *c, const Value *v) {
    if (is_python_number(v)) return "Dim.DYNAMIC";
    Strings axes = {0};
    for (int axis = 0; axis < rank_of(v); axis++) {
        Dim d = dim_at(v, axis);
        if (dim_is_static(d)) continue;
        bool linear = dim_term(d).expr->kind == EXPR_SYMBOL;
        const char *code = linear ? size_code(c, d) : NULL;
        PUSH(c->arena, axes, format(c->arena, "%d: %s", axis, code ? code : "Dim.AUTO"));
    }
    return format(c->arena, "{%s}", joined(c->arena, axes));
}

static void print_dynamic_sizes(Contract *c, Text *t) {
    const Listing *l = c->script->listing;
    text_add(t, "\n\ndef dynamic_sizes():\n");
    for (int64_t i = 0; i < c->sizes.count; i++) {
        const char *name = c->sizes.at[i]->variable.expr->name;
        Bounds bounds = c->sizes.at[i]->symbol.expr->bounds;
        text_add(t, "    %s = Dim(\"%s\"", name, name);
        bounds.min = declared_minimum(l->program, c->sizes.at[i]->symbol);
        if (bounds.min > 0) text_add(t, ", min=%" PRId64, bounds.min);
        if (bounds.max < INT64_MAX) text_add(t, ", max=%" PRId64, bounds.max);
        text_add(t, ")\n");
    }
    Strings inputs = {0};
    for (int64_t i = 0; i < l->inputs.count; i++)
        PUSH(c->arena, inputs, dynamic_axes_code(c, c->model->graph->in[l->inputs.at[i]]));
    text_add(t, "    return [%s]\n", joined(c->arena, inputs));
}

bool print_contract(Script *s, Text *t) {
    const Listing *l = s->listing;
    Contract c = {.script = s,
                  .arena = s->arena,
                  .model = l->model,
                  .variables = {l->job->cx, {s->arena}},
                  .by_symbol = {s->arena}};
    Strings arguments = {0}, samples = {0};
    bool dynamic = false;
    for (int64_t i = 0; i < l->inputs.count; i++) {
        int port = l->inputs.at[i];
        const Value *v = l->model->graph->in[port];
        for (int axis = 0; axis < rank_of(v); axis++) add_size(&c, port, axis, dim_at(v, axis));
        if (is_python_number(v) && v->elements) add_size(&c, port, -1, *v->elements);
        dynamic |= is_python_number(v) || !is_static(v);
        PUSH(s->arena, arguments, s->arguments[port]);
    }
    print_checks(&c, t, joined(s->arena, arguments));
    for (int64_t i = 0; i < l->inputs.count; i++)
        PUSH(s->arena, samples, sample_code(&c, l->model->graph->in[l->inputs.at[i]]));
    text_add(t, "\n\ndef sample_inputs():\n    torch.manual_seed(0)\n    return %s\n", tuple_of(s->arena, samples));
    if (dynamic) print_dynamic_sizes(&c, t);
    return dynamic;
}

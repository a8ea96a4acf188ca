#include "eval/ports.h"

#include "codec/npy.h"

#include <inttypes.h>

int count_plain_ports(const Port *ports, int count) {
    while (count && ports[count - 1].role != PORT_PLAIN) count--;
    return count;
}

static bool is_complex_port(const Port *port) {
    return is_complex(port->source_dtype) && npy_dtype_for(port->source_dtype);
}

Type callers_type(const Port *port, const Value *v) {
    Type t = *v->type;
    if (is_complex_port(port) && t.rank > 0) t.rank--;
    t.dtype = is_complex_port(port) ? port->source_dtype : npy_dtype_for(t.dtype);
    return t;
}

static Tensor as_pairs(const Tensor *t) {
    Tensor pairs = *t;
    pairs.dtype = pairs.stored = dtype_real(t->dtype);
    pairs.offset *= 2;
    for (int i = 0; i < t->rank; i++) pairs.strides[i] *= 2;
    pairs.sizes[t->rank] = 2, pairs.strides[pairs.rank++] = 1;
    return pairs;
}

Tensor from_caller(Arena *a, const Port *port, const Value *v, const Tensor *t) {
    if (t->dtype != callers_type(port, v).dtype) return *t;
    if (is_complex_port(port)) return t->rank < MAX_RANK ? as_pairs(t) : *t;
    Tensor own = tensor_cast(a, t, dtype_of(v));
    return own.dtype == own.stored ? own : tensor_copy(a, &own);
}

Tensor to_caller(Arena *a, const Port *port, const Tensor *t) {
    if (is_complex_port(port) && t->rank)
        return tensor_over(port->source_dtype, (Ints){t->sizes, t->rank - 1}, t->data);
    DType dtype = npy_dtype_for(t->dtype);
    return tensor_over(dtype, tensor_sizes(t), tensor_elements(a, t, dtype));
}

/* A number that an input gives to one of the model's expressions: a size, or the value of a symbolic integer. */
typedef struct {
    Dim expected;
    int64_t actual;
    int input, axis; /* the axis is -1 for a value */
} Fact;

typedef struct {
    int64_t value;
    const Fact *from;
} Binding;

typedef struct {
    Model *model;
    Arena arena;
    VEC(Fact) facts;
    Map bindings; /* by symbol */
    Text used;    /* the symbols that were last looked up, with where each came from */
} Checker;

static const char *describe_fact(Checker *c, const Fact *f) {
    const char *name = c->model->inputs[f->input].name;
    return f->axis < 0 ? format(&c->arena, "input '%s'", name)
                       : format(&c->arena, "axis %d of input '%s'", f->axis, name);
}

static Dim look_up(void *state, Dim symbol) {
    const Binding *binding = map_get_int(&((Checker *)state)->bindings, (uintptr_t)symbol.expr);
    return binding ? dim_of(binding->value) : symbol;
}

static Dim explain_symbol(void *state, Dim symbol) {
    Checker *c = state;
    const Binding *binding = map_get_int(&c->bindings, (uintptr_t)symbol.expr);
    const char *line = binding ? format(&c->arena, "; %s is %" PRId64 ", from %s", dim_text(&c->arena, symbol),
                                        binding->value, describe_fact(c, binding->from))
                               : "";
    if (!strstr(text_of(&c->used), line)) text_add(&c->used, "%s", line);
    return symbol;
}

static const char *explain(Checker *c, Dim d) {
    dim_substitute(d, explain_symbol, c);
    return text_of(&c->used);
}

/* Binds the symbol of a fact that has come down to `k * symbol + m`. Returns whether it did. */
static bool solve(Checker *c, const Fact *f) {
    Dim rest = dim_substitute(f->expected, look_up, c);
    Term term =
        rest.expr && rest.expr->kind == EXPR_SUM && rest.expr->count == 1 ? rest.expr->terms[0] : (Term){1, rest.expr};
    if (!term.expr || term.expr->kind != EXPR_SYMBOL) return false;
    Dim value = dim_floor_div(dim_sub(dim_of(f->actual), dim_of(rest.value)), dim_of(term.coefficient));
    Bounds bounds = term.expr->bounds;
    if (!dim_is_static(value)) return false;
    if (value.value < bounds.min || value.value > bounds.max)
        fail(c->model->cx, BAD_USAGE, "%s is %" PRId64 ", but the model needs %s to be at %s %" PRId64,
             describe_fact(c, f), f->actual, term.expr->text, value.value < bounds.min ? "least" : "most",
             value.value < bounds.min ? bounds.min : bounds.max);
    *map_slot_int(&c->bindings, (uintptr_t)term.expr) = COPY(&c->arena, Binding, &((Binding){value.value, f}), 1);
    return true;
}

static void check_facts(Checker *c) {
    for (bool news = true; news;) {
        news = false;
        for (int64_t i = 0; i < c->facts.count; i++) news |= solve(c, &c->facts.at[i]);
    }
    for (int64_t i = 0; i < c->facts.count && !failed(c->model->cx); i++) {
        const Fact *f = &c->facts.at[i];
        Dim expected = dim_substitute(f->expected, look_up, c);
        if (dim_is_static(expected) && expected.value != f->actual)
            fail(c->model->cx, BAD_USAGE, "%s is %" PRId64 ", but the model needs %s%s", describe_fact(c, f), f->actual,
                 dim_text(&c->arena, f->expected), explain(c, f->expected));
    }
}

/* A guard on a size that depends on data cannot be decided here. */
static void check_guards(Checker *c) {
    static const char *const relations[] = {[GUARD_ZERO] = "==", [GUARD_NONZERO] = "!=", [GUARD_NOT_NEGATIVE] = ">="};
    for (int64_t i = 0; i < c->model->guards.count && !failed(c->model->cx); i++) {
        const Guard *g = &c->model->guards.at[i];
        Dim d = dim_substitute(g->difference, look_up, c);
        bool holds = g->holds == GUARD_ZERO ? !d.value : g->holds == GUARD_NONZERO ? d.value != 0 : d.value >= 0;
        if (dim_is_static(d) && !holds)
            fail(c->model->cx, BAD_USAGE, "the model needs %s %s 0%s", dim_text(&c->arena, g->difference),
                 relations[g->holds], explain(c, g->difference));
    }
}

static void gather_facts(Checker *c, int input, const Tensor *t) {
    const Value *v = c->model->graph->in[input];
    Dims dims;
    Type given = tensor_type_of(t, &dims);
    if (t->form == FORM_NOTHING && v->type->optional) return;
    bool fits = t->dtype == dtype_of(v) && given.sequence == v->type->sequence && !given.optional;
    bool ranked = !given.sequence && rank_of(v) != UNKNOWN_RANK;
    for (int i = 0; ranked && i < t->rank; i++) fits &= size_at(v, i) < 0 || size_at(v, i) == t->sizes[i];
    if (!fits || (ranked && rank_of(v) != t->rank)) {
        fail(c->model->cx, BAD_USAGE, "input '%s' is %s, but the model takes %s", c->model->inputs[input].name,
             type_text(&c->arena, &given), type_text(&c->arena, v->type));
        return;
    }
    for (int i = 0; ranked && i < t->rank; i++)
        if (size_at(v, i) < 0) PUSH(&c->arena, c->facts, (Fact){dim_at(v, i), t->sizes[i], input, i});
    if (v->elements && !t->rank) PUSH(&c->arena, c->facts, (Fact){*v->elements, *tensor_ints(&c->arena, t), input, -1});
}

bool check_inputs(Model *m, const Tensor *const *in) {
    Checker c = {m, {.cx = m->cx}, .bindings = {.arena = &c.arena}, .used = {.arena = &c.arena}};
    for (int i = 0; i < m->graph->in_count && !failed(m->cx); i++) gather_facts(&c, i, in[i]);
    check_facts(&c);
    check_guards(&c);
    arena_free(&c.arena);
    return !failed(m->cx);
}

#include "aten/lower/record.h"

#include "aten/aten.h"
#include "aten/schema.h"
#include "ir/bindings.h"

/* The traced sizes, but for one symbol. */
typedef struct {
    const Expr *symbol;
    int64_t value;
    bool was_read;
} Probe;

static Dim probed_symbol(void *state, Dim symbol) {
    Probe *p = state;
    p->was_read |= symbol.expr == p->symbol;
    if (symbol.expr == p->symbol) return dim_of(p->value);
    return symbol.expr->has_example ? dim_of(symbol.expr->example) : dim_unknown();
}

static Dim probed(Probe p, Dim d) { return dim_substitute(d, probed_symbol, &p); }

static bool mentions(Dim d, const Expr *symbol) {
    Probe p = {symbol, symbol->example};
    dim_substitute(d, probed_symbol, &p);
    return p.was_read;
}

static bool is_admitted(const Model *m, Probe p) {
    for (int64_t i = 0; i < m->guards.count; i++)
        if (breaks_guard(&m->guards.at[i], probed(p, m->guards.at[i].difference))) return false;
    return p.value >= p.symbol->bounds.min && p.value <= p.symbol->bounds.max;
}

static bool may_differ(const Model *m, Dim recorded, Dim inferred) {
    enum { FAR = 4096 };
    for (int64_t i = 0; i < m->symbols.named.count; i++) {
        const Expr *symbol = m->symbols.named.at[i];
        if (!symbol->has_example || symbol->example > INT32_MAX || symbol->example < 0) continue;
        int64_t values[] = {1, max_int(symbol->bounds.min, 2), symbol->example * FAR, symbol->example * FAR + 1};
        for (int k = 0; k < COUNT_OF(values); k++) {
            Probe p = {symbol, values[k]};
            Dim said = probed(p, recorded);
            if (dim_at_most(dim_of(0), said) && dim_differs(said, probed(p, inferred)) && is_admitted(m, p))
                return true;
        }
    }
    return false;
}

bool record_may_mislead(const Model *m, const Type *recorded, const Type *inferred) {
    for (int i = 0; recorded->rank == inferred->rank && i < recorded->rank; i++)
        if (!dim_equal(recorded->dims[i], inferred->dims[i]) && may_differ(m, recorded->dims[i], inferred->dims[i]))
            return true;
    return false;
}

/* Lifting. */

/* A slice that kept all of an axis of that size, and would cut a longer one to `limit`. */
typedef struct {
    Dim size;
    int64_t limit;
} Cap;

static bool find_cap(const Node *n, Cap *cap) {
    const Attr *start = call_argument(n, "start"), *end = call_argument(n, "end");
    const Value *x = call_input(n, "self");
    if (!x || n->in_count > 1 || start->i < -INT32_MAX) return false;
    bool is_open = end->kind == ATTR_NONE || end->i > INT32_MAX;
    *cap = (Cap){dim_at(x, call_argument(n, "dim")->i), is_open ? -start->i : start->i ? 0 : end->i};
    return cap->limit > 0 && !dim_is_static(cap->size) && types_equal(x->type, n->out[0]->type);
}

/* PyTorch reads a size from any tensor that it believes to have it, and writes no call for what it takes to be empty.
 */
static bool relies_on(const Node *n, const Expr *symbol) {
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && is_python_number(n->in[i]) && (!n->in[i]->elements || mentions(*n->in[i]->elements, symbol)))
            return true;
    for (int i = 0; i < n->out_count; i++)
        if (dim_is(count_of(n->out[i]), 0)) return true;
    return n->body_count > 0;
}

static bool can_lift(const Model *m, const Node *slice, Dim size) {
    for (int64_t i = 0; i < m->symbols.named.count; i++) {
        const Expr *symbol = m->symbols.named.at[i];
        if (!mentions(size, symbol)) continue;
        for (const Node *n = slice; !is_results(n); n = n->next)
            if (relies_on(n, symbol)) return false;
    }
    return true;
}

static bool is_about_limit(Dim size, Cap cap) { return dim_is(size, cap.limit) || dim_is(size, cap.limit - 1); }

static void drop_guard(Model *m, int64_t index) {
    memmove(&m->guards.at[index], &m->guards.at[index + 1], (size_t)(--m->guards.count - index) * sizeof(Guard));
}

static void lift_cap(Model *m, Cap cap) {
    for (int64_t i = m->guards.count - 1; i >= 0; i--) {
        const Guard *g = &m->guards.at[i];
        if (g->holds == GUARD_NOT_NEGATIVE && is_about_limit(dim_add(g->difference, cap.size), cap)) drop_guard(m, i);
    }
    for (int64_t i = 0; i < m->symbols.named.count; i++) {
        const Expr *symbol = m->symbols.named.at[i];
        if (symbol->bounds.max == INT64_MAX) continue;
        Dim last = probed((Probe){symbol, symbol->bounds.max}, cap.size);
        if (is_about_limit(last, cap) && dim_less(last, probed((Probe){symbol, symbol->bounds.max + 1}, cap.size)))
            symbol_set_bounds((Dim){symbol, 0}, (Bounds){symbol->bounds.min, INT64_MAX});
    }
}

/* What is left of an axis, as by `x[1:]`, was taken to be 2 or more, and so was the count of its elements. It may be
 * 0 or 1, like an input's size. */
static void lift_least(Model *m, const Node *slice) {
    Dim rest = dim_at(slice->out[0], call_argument(slice, "dim")->i), symbol = {rest.expr, 0};
    if (!dim_is_symbol(symbol) || rest.value >= 0) return;
    if (dim_bounds(rest).min == 2) symbol_set_bounds(symbol, (Bounds){-rest.value, symbol.expr->bounds.max});
    Dim count = count_of(slice->out[0]);
    for (int64_t i = m->guards.count - 1; i >= 0 && !dim_equal(count, rest); i--) {
        Guard *g = &m->guards.at[i];
        if (g->holds == GUARD_NOT_NEGATIVE && dim_equal(dim_plus(g->difference, 2), count)) g->difference = rest;
    }
}

/* What is 0 just where a recorded size is 1: that size or a stride less 1, and a stride less the next. */
typedef struct {
    Map less_one, steps;
} Units;

static bool has_dim(const Map *set, Dim d) { return map_get(set, (Bytes){(const uint8_t *)&d, sizeof d}); }

static void add_dim(Map *set, Dim d) {
    if (!dim_is_static(d) && !has_dim(set, d))
        *map_slot(set, (Bytes){(const uint8_t *)COPY(set->arena, Dim, &d, 1), sizeof d}) = set;
}

static void add_units(Units *u, Values values) {
    for (int k = 0; k < values.count; k++) {
        const Type *t = values.at[k]->type;
        for (int i = 0; i < t->rank; i++) {
            add_dim(&u->less_one, dim_plus(t->dims[i], -1));
            if (!t->strides || dim_is_static(t->strides[i])) continue;
            add_dim(&u->less_one, dim_plus(t->strides[i], -1));
            if (i + 1 < t->rank && dim_equal(t->strides[i], dim_mul(t->dims[i + 1], t->strides[i + 1])))
                add_dim(&u->steps, dim_sub(t->strides[i], t->strides[i + 1]));
        }
    }
}

static void lift_units(Model *m) {
    Arena arena = {.cx = m->cx};
    Units u = {{&arena}, {&arena}};
    add_units(&u, graph_inputs(m->graph));
    EACH_NODE (n, m->graph) add_units(&u, outputs_of(n));
    for (int64_t i = m->guards.count - 1; i >= 0; i--) {
        Guard g = m->guards.at[i];
        if (g.holds == GUARD_NONZERO ? has_dim(&u.less_one, g.difference) || has_dim(&u.steps, g.difference)
                                     : g.holds == GUARD_NOT_NEGATIVE && has_dim(&u.steps, dim_plus(g.difference, 1)))
            drop_guard(m, i);
    }
    arena_free(&arena);
}

void lift_assumptions(Model *m) {
    EACH_NODE (n, m->graph) {
        Cap cap;
        if (!is_foreign(n->op) || n->out_count != 1 || !calls_one_of(n, "slice slice_copy")) continue;
        if (find_cap(n, &cap) && can_lift(m, n, cap.size)) lift_cap(m, cap);
        lift_least(m, n);
    }
    if (m->guards.count) lift_units(m);
}

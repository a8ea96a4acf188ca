#include "ir/bindings.h"

#include <inttypes.h>

struct Claim {
    const char *port;
    int axis;
    Dim size;
    int64_t value;
};

typedef struct {
    int64_t value;
    const Claim *source;
} Binding;

const char *guard_text(Arena *a, const Guard *guard) {
    static const char *const relations[] = {[GUARD_ZERO] = "==", [GUARD_NONZERO] = "!=", [GUARD_NOT_NEGATIVE] = ">="};
    return format(a, "%s %s 0", dim_text(a, guard->difference), relations[guard->holds]);
}

const char *bounds_text(Arena *a, Bounds bounds) {
    return format(a, "%s..%s", bounds.min == INT64_MIN ? "" : format(a, "%" PRId64, bounds.min),
                  bounds.max == INT64_MAX ? "" : format(a, "%" PRId64, bounds.max));
}

void claim_size(Bindings *b, const char *port, int axis, Dim size, int64_t value) {
    PUSH(b->values.arena, b->claims, (Claim){.port = port, .axis = axis, .size = size, .value = value});
}

static Dim look_up(void *state, Dim symbol) {
    const Binding *binding = map_get_int(&((Bindings *)state)->values, (uintptr_t)symbol.expr);
    return binding ? dim_of(binding->value) : symbol;
}

Dim bound_size(Bindings *b, Dim size) { return size.expr ? dim_substitute(size, look_up, b) : size; }

static bool contradict(Bindings *b, const Claim *c, const char *expected) {
    if (c->axis < 0)
        return fail(b->model->cx, b->blame, "input '%s' is %" PRId64 ", but the model needs %s", c->port, c->value,
                    expected);
    return fail(b->model->cx, b->blame, "axis %d of input '%s' has size %" PRId64 ", but the model needs %s", c->axis,
                c->port, c->value, expected);
}

/* Solves `coefficient * symbol + offset == value`; other forms are only checked. */
static bool solve(Bindings *b, const Claim *c) {
    Arena *a = b->values.arena;
    Dim left = bound_size(b, c->size);
    if (!left.expr) return false;
    Term term = dim_term(left);
    Dim rest = dim_sub(dim_of(c->value), dim_of(left.value));
    if (term.expr->kind != EXPR_SYMBOL || !dim_is_static(rest)) return false;
    int64_t value = floor_div(rest.value, term.coefficient);
    if (!dim_equal(dim_times(dim_of(value), term.coefficient), rest)) return contradict(b, c, dim_text(a, c->size));
    if (value < term.expr->bounds.min || value > term.expr->bounds.max)
        return contradict(b, c,
                          format(a, "%s, with %s in the range %s", dim_text(a, c->size),
                                 dim_text(a, (Dim){term.expr, 0}), bounds_text(a, term.expr->bounds)));
    Binding *binding = COPY(a, Binding, (&(Binding){value, c}), 1);
    *map_slot_int(&b->values, (uintptr_t)term.expr) = binding;
    return true;
}

static void check_claim(Bindings *b, const Claim *c) {
    Arena *a = b->values.arena;
    Dim left = bound_size(b, c->size);
    if (!dim_differs(left, dim_of(c->value))) return;
    const Binding *shared = dim_is_symbol(c->size) ? map_get_int(&b->values, (uintptr_t)c->size.expr) : NULL;
    const char *why = shared                     ? format(a, ", to match input '%s'", shared->source->port)
                      : dim_equal(left, c->size) ? ""
                                                 : format(a, " (%s)", dim_text(a, c->size));
    contradict(b, c, format(a, "%s%s", dim_text(a, left), why));
}

bool breaks_guard(const Guard *guard, Dim difference) {
    if (guard->holds == GUARD_ZERO) return dim_differs(difference, dim_of(0));
    return guard->holds == GUARD_NONZERO ? dim_is(difference, 0) : dim_less(difference, dim_of(0));
}

static void check_guard(Bindings *b, const Guard *guard) {
    if (b->values.count && breaks_guard(guard, bound_size(b, guard->difference)))
        fail(b->model->cx, b->blame, "the inputs' sizes break a guard that the model was exported under: %s",
             guard_text(b->values.arena, guard));
}

bool solve_bindings(Bindings *b) {
    Context *cx = b->model->cx;
    for (bool news = true; news;) {
        news = false;
        for (int64_t i = 0; i < b->claims.count && !failed(cx); i++) news |= solve(b, &b->claims.at[i]);
    }
    for (int64_t i = 0; i < b->claims.count && !failed(cx); i++) check_claim(b, &b->claims.at[i]);
    for (int64_t i = 0; i < b->model->guards.count && !failed(cx); i++) check_guard(b, &b->model->guards.at[i]);
    return !failed(cx);
}

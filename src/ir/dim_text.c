/* The text of sizes, which is also the key that interns them. */
#include "ir/dim.h"

#include <inttypes.h>

/* Longer expressions become unknown, which also bounds every recursion over them. */
enum { LONGEST_TEXT = 600, DEEPEST_PARENTHESES = 100 };

static void print_operand(Text *t, Dim d) {
    bool compound = d.expr && (d.value || (d.expr->kind != EXPR_SYMBOL && d.expr->kind < EXPR_MIN));
    text_add(t, "%s", compound ? "(" : "");
    dim_print_exactly(t, d);
    text_add(t, "%s", compound ? ")" : "");
}

static void print_term(Text *t, Term term, bool first) {
    int64_t size = term.coefficient < 0 ? -term.coefficient : term.coefficient;
    text_add(t, "%s", term.coefficient < 0 ? (first ? "-" : " - ") : (first ? "" : " + "));
    if (size != 1) text_add(t, "%" PRId64 "*", size);
    bool bare = term.expr->kind != EXPR_FLOORDIV || term.coefficient == 1 || (term.coefficient == -1 && !first);
    text_add(t, bare ? "%s" : "(%s)", term.expr->text);
}

static void print_expr(Text *t, const Expr *e) {
    for (int i = 0; e->kind == EXPR_SUM && i < e->count; i++) print_term(t, e->terms[i], i == 0);
    for (int i = 0; e->kind == EXPR_PRODUCT && i < e->count; i++) {
        text_add(t, "%s", i ? "*" : "");
        print_operand(t, (Dim){e->terms[i].expr, 0});
    }
    if (e->kind == EXPR_SYMBOL) {
        if (is_word(e->name))
            text_add(t, "%s", e->name);
        else
            text_add_quoted(t, bytes_of(e->name));
    }
    if (e->kind == EXPR_FLOORDIV) {
        print_operand(t, e->a);
        text_add(t, "//");
        print_operand(t, e->b);
    }
    if (e->kind == EXPR_MIN || e->kind == EXPR_MAX) {
        text_add(t, "%s(", e->kind == EXPR_MIN ? "min" : "max");
        dim_print_exactly(t, e->a);
        text_add(t, ", ");
        dim_print_exactly(t, e->b);
        text_add(t, ")");
    }
}

void dim_print_exactly(Text *t, Dim d) {
    if (!d.expr) {
        text_add(t, "%" PRId64, d.value);
        return;
    }
    text_add(t, "%s", d.expr->text);
    if (d.value)
        text_add(t, " %c %" PRIu64, d.value < 0 ? '-' : '+', d.value < 0 ? 0 - (uint64_t)d.value : (uint64_t)d.value);
}

void dim_print(Text *t, Dim d) {
    if (dim_is_anonymous(d))
        text_add(t, "?");
    else
        dim_print_exactly(t, d);
}

const char *dim_text(Arena *a, Dim d) {
    Text t = {.arena = a};
    dim_print(&t, d);
    return text_of(&t);
}

static Expr *keep(Expr expr, const char *text) {
    Arena *arena = &expr.pool->cx->arena;
    expr.text = text;
    expr.terms = COPY(arena, Term, expr.terms, expr.count);
    expr.anonymous |= dim_is_anonymous(expr.a) || dim_is_anonymous(expr.b);
    for (int i = 0; i < expr.count; i++) expr.anonymous |= expr.terms[i].expr->anonymous;
    return COPY(arena, Expr, &expr, 1);
}

Dim expr_intern(Expr expr) {
    Symbols *pool = expr.pool;
    Arena scratch = {.cx = pool->cx};
    Text text = {.arena = &scratch};
    print_expr(&text, &expr);
    Expr *found = map_get(&pool->by_text, bytes_of(text.at));
    if (!found && (text.size <= LONGEST_TEXT || expr.kind == EXPR_SYMBOL)) {
        found = keep(expr, arena_text(&pool->cx->arena, bytes_of(text.at)));
        *map_slot(&pool->by_text, bytes_of(found->text)) = found;
        if (expr.kind == EXPR_SYMBOL) PUSH(&pool->cx->arena, pool->named, found);
    }
    arena_free(&scratch);
    return found ? (Dim){found, 0} : dim_unknown();
}

Dim dim_symbol(Symbols *pool, const char *name) {
    return expr_intern(
        (Expr){.kind = EXPR_SYMBOL, .pool = pool, .name = intern(pool->cx, bytes_of(name)), .bounds = SIZE_BOUNDS});
}

Dim dim_namesake(Symbols *pool, const char *name) {
    int64_t known = pool->named.count;
    Dim symbol = dim_symbol(pool, name);
    const char *shared = symbol.expr->name;
    while (pool->named.count == known)
        symbol = dim_symbol(pool, name = format(&pool->cx->arena, "%s#%" PRId64, name, known + 1));
    ((Expr *)symbol.expr)->name = shared;
    return symbol;
}

Dim dim_fresh(Symbols *pool, Bounds bounds) {
    const char *text = format(&pool->cx->arena, "?%" PRId64, pool->anonymous_count++);
    return (Dim){keep((Expr){.kind = EXPR_SYMBOL, .pool = pool, .anonymous = true, .bounds = bounds}, text), 0};
}

void symbol_set_bounds(Dim symbol, Bounds bounds) { ((Expr *)symbol.expr)->bounds = bounds; }

void symbol_set_example(Dim symbol, int64_t example) {
    ((Expr *)symbol.expr)->has_example = true;
    ((Expr *)symbol.expr)->example = example;
}

static Dim parse_sum(Symbols *pool, Scanner *s, int depth);

static Dim parse_extreme(Symbols *pool, Scanner *s, int depth, Dim (*extreme)(Dim, Dim)) {
    Dim result = parse_sum(pool, s, depth);
    while (scan_item(s, 1, ")")) result = extreme(result, parse_sum(pool, s, depth));
    return result;
}

static Dim parse_operand(Symbols *pool, Scanner *s, int depth) {
    if (depth > DEEPEST_PARENTHESES) scan_fail(s, "the expression is nested too deeply");
    if (scan_at_integer(s)) return dim_of(scan_int(s));
    if (scan_accept(s, "?") || failed(s->cx)) return dim_unknown();
    if (scan_accept(s, "-")) return dim_times(parse_operand(pool, s, depth + 1), -1);
    if (scan_accept(s, "min(")) return parse_extreme(pool, s, depth + 1, dim_min);
    if (scan_accept(s, "max(")) return parse_extreme(pool, s, depth + 1, dim_max);
    if (!scan_accept(s, "(")) return dim_symbol(pool, scan_name(s));
    Dim inner = parse_sum(pool, s, depth + 1);
    scan_expect(s, ")");
    return inner;
}

static Dim parse_product(Symbols *pool, Scanner *s, int depth) {
    Dim result = parse_operand(pool, s, depth);
    for (;;) {
        Dim (*apply)(Dim, Dim) = scan_accept(s, "*")    ? dim_mul
                                 : scan_accept(s, "//") ? dim_floor_div
                                 : scan_accept(s, "%")  ? dim_mod
                                                        : NULL;
        if (!apply) return result;
        result = apply(result, parse_operand(pool, s, depth));
    }
}

static Dim parse_sum(Symbols *pool, Scanner *s, int depth) {
    Dim result = parse_product(pool, s, depth);
    for (;;) {
        Dim (*apply)(Dim, Dim) = scan_accept(s, "+") ? dim_add : scan_accept(s, "-") ? dim_sub : NULL;
        if (!apply) return result;
        result = apply(result, parse_product(pool, s, depth));
    }
}

Dim dim_parse(Symbols *pool, Scanner *s) { return parse_sum(pool, s, 0); }

/* Arithmetic on sizes. The canonical form is a polynomial whose variables are symbols, quotients, minima and maxima,
 * with terms and factors sorted by their text. A remainder is written with its quotient. */
#include "ir/dim.h"

enum { MAX_TERMS = 24 };

const Expr UNKNOWN_EXPR = {.kind = EXPR_UNKNOWN, .text = "?", .anonymous = true};

typedef struct {
    int count;
    bool overflowed;
    int64_t constant;
    Term terms[MAX_TERMS];
} Polynomial;

static bool insert_term(Term *terms, int *count, Term term) {
    if (*count == MAX_TERMS) return false;
    int i = (*count)++;
    for (; i > 0 && strcmp(terms[i - 1].expr->text, term.expr->text) > 0; i--) terms[i] = terms[i - 1];
    terms[i] = term;
    return true;
}

/* p += a * b * expr, where a null expression is 1. */
static void add_term(Polynomial *p, int64_t a, int64_t b, const Expr *expr) {
    int64_t amount, *total = expr ? NULL : &p->constant;
    p->overflowed |= __builtin_mul_overflow(a, b, &amount) || expr == &UNKNOWN_EXPR;
    for (int i = 0; i < p->count; i++)
        if (p->terms[i].expr == expr) total = &p->terms[i].coefficient;
    if (total)
        p->overflowed |= __builtin_add_overflow(*total, amount, total);
    else if (amount)
        p->overflowed |= !insert_term(p->terms, &p->count, (Term){amount, expr});
}

static void add_dim(Polynomial *p, int64_t factor, Dim d) {
    add_term(p, factor, d.value, NULL);
    if (d.expr && d.expr->kind != EXPR_SUM) add_term(p, factor, 1, d.expr);
    for (int i = 0; d.expr && d.expr->kind == EXPR_SUM && i < d.expr->count; i++)
        add_term(p, factor, d.expr->terms[i].coefficient, d.expr->terms[i].expr);
}

static Polynomial expand(Dim d) {
    Polynomial p = {0};
    add_dim(&p, 1, d);
    return p;
}

static Dim collect(Polynomial *p) {
    int kept = 0;
    for (int i = 0; i < p->count; i++) {
        p->overflowed |= p->terms[i].coefficient == INT64_MIN;
        if (p->terms[i].coefficient) p->terms[kept++] = p->terms[i];
    }
    if (p->overflowed) return dim_unknown();
    if (kept == 0 || (kept == 1 && p->terms[0].coefficient == 1))
        return (Dim){kept ? p->terms[0].expr : NULL, p->constant};
    Dim sum = expr_intern((Expr){.kind = EXPR_SUM, .pool = p->terms[0].expr->pool, .count = kept, .terms = p->terms});
    return dim_is_unknown(sum) ? sum : (Dim){sum.expr, p->constant};
}

static Dim add_scaled(Dim a, int64_t factor, Dim b) {
    Polynomial p = expand(a);
    add_dim(&p, factor, b);
    return collect(&p);
}

Dim dim_add(Dim a, Dim b) {
    int64_t sum;
    if (!a.expr && !b.expr) return __builtin_add_overflow(a.value, b.value, &sum) ? dim_unknown() : dim_of(sum);
    return add_scaled(a, 1, b);
}

Dim dim_sub(Dim a, Dim b) { return add_scaled(a, -1, b); }

typedef struct {
    int count;
    Term at[MAX_TERMS];
} Factors;

static bool add_factors(Factors *f, const Expr *monomial) {
    if (!monomial) return true;
    if (monomial->kind != EXPR_PRODUCT) return insert_term(f->at, &f->count, (Term){1, monomial});
    bool fits = true;
    for (int i = 0; i < monomial->count; i++) fits &= insert_term(f->at, &f->count, monomial->terms[i]);
    return fits;
}

static const Expr *monomial_of(const Factors *f) {
    if (f->count < 2) return f->count ? f->at[0].expr : NULL;
    return expr_intern((Expr){.kind = EXPR_PRODUCT, .pool = f->at[0].expr->pool, .count = f->count, .terms = f->at})
        .expr;
}

/* Term `count` of a polynomial is its constant. */
static Term term_at(const Polynomial *p, int i) { return i < p->count ? p->terms[i] : (Term){p->constant, NULL}; }

Dim dim_mul(Dim a, Dim b) {
    int64_t product;
    if (!a.expr && !b.expr) return __builtin_mul_overflow(a.value, b.value, &product) ? dim_unknown() : dim_of(product);
    if (dim_is(a, 0) || dim_is(b, 0)) return dim_of(0);
    if (dim_is_unknown(a) || dim_is_unknown(b)) return dim_unknown();
    Polynomial left = expand(a), right = expand(b), p = {0};
    for (int i = 0; i <= left.count; i++) {
        for (int j = 0; j <= right.count; j++) {
            Term x = term_at(&left, i), y = term_at(&right, j);
            Factors f = {0};
            if (!add_factors(&f, x.expr) || !add_factors(&f, y.expr)) return dim_unknown();
            add_term(&p, x.coefficient, y.coefficient, monomial_of(&f));
        }
    }
    return collect(&p);
}

Dim dim_product(const Dim *dims, int64_t count) {
    Dim product = dim_of(1);
    for (int64_t i = 0, number; i < count; i++) {
        bool is_plain =
            !product.expr && !dims[i].expr && !__builtin_mul_overflow(product.value, dims[i].value, &number);
        product = is_plain ? dim_of(number) : dim_mul(product, dims[i]);
    }
    return product;
}

/* Both operands are known, and one is symbolic. */
static Dim operation(ExprKind kind, Dim a, Dim b) {
    return expr_intern((Expr){.kind = kind, .pool = a.expr ? a.expr->pool : b.expr->pool, .a = a, .b = b});
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a < 0 ? -a : a; }

/* (whole * c + rest) // c = whole + rest // c, and (x // k + m) // c = (x + m * k) // (k * c). */
static Dim divide_by_constant(Dim a, int64_t c) {
    Polynomial p = expand(a), whole = {.constant = floor_div(p.constant, c)}, rest = {0};
    int64_t common = c;
    for (int i = 0; i < p.count; i++) {
        Term t = p.terms[i];
        if (t.coefficient % c)
            add_term(&rest, t.coefficient, 1, t.expr);
        else
            add_term(&whole, t.coefficient / c, 1, t.expr);
        common = common_divisor(common, t.coefficient);
    }
    for (int i = 0; i < rest.count; i++) rest.terms[i].coefficient /= common;
    rest.constant = (p.constant % c + (p.constant % c < 0 ? c : 0)) / common;
    Dim left = collect(&rest), divisor = dim_of(c / common), quotient;
    Bounds bounds = dim_bounds(left);
    if (dim_is_unknown(left)) return left;
    if (bounds.min >= 0 && bounds.max < divisor.value)
        quotient = dim_of(0);
    else if (left.expr->kind == EXPR_FLOORDIV && dim_is_static(left.expr->b))
        quotient = dim_floor_div(add_scaled(left.expr->a, left.value, left.expr->b), dim_mul(left.expr->b, divisor));
    else
        quotient = operation(EXPR_FLOORDIV, left, divisor);
    return dim_add(collect(&whole), quotient);
}

/* The monomial that `divisor` multiplies to give `whole`; UNKNOWN_EXPR where there is none. */
static const Expr *divide_monomial(const Expr *whole, const Expr *divisor) {
    Factors rest = {0}, taken = {0};
    add_factors(&rest, whole);
    add_factors(&taken, divisor);
    int kept = 0, next = 0;
    for (int i = 0; i < rest.count; i++) {
        if (next < taken.count && rest.at[i].expr == taken.at[next].expr)
            next++;
        else
            rest.at[kept++] = rest.at[i];
    }
    rest.count = kept;
    return next == taken.count ? monomial_of(&rest) : &UNKNOWN_EXPR;
}

static int degree(const Expr *monomial) { return monomial->kind == EXPR_PRODUCT ? monomial->count : 1; }

/* Terms are sorted by text, so this orders them by degree and then by name, which products preserve. */
static Term leading_term(Dim d) {
    Polynomial p = expand(d);
    Term lead = term_at(&p, 0);
    for (int i = 1; i < p.count; i++)
        if (degree(p.terms[i].expr) > degree(lead.expr)) lead = p.terms[i];
    return lead;
}

/* Long division by a symbolic divisor. Unknown unless nothing remains. */
static Dim divide_exactly(Dim a, Dim b) {
    Term divisor = leading_term(b);
    Dim quotient = dim_of(0);
    for (int step = 0; step < MAX_TERMS && a.expr && !dim_is_unknown(a); step++) {
        Term lead = leading_term(a);
        const Expr *monomial = divide_monomial(lead.expr, divisor.expr);
        if (monomial == &UNKNOWN_EXPR || lead.coefficient % divisor.coefficient) break;
        Dim part = dim_times((Dim){monomial, !monomial}, lead.coefficient / divisor.coefficient);
        quotient = dim_add(quotient, part);
        a = dim_sub(a, dim_mul(part, b));
    }
    return dim_is(a, 0) ? quotient : dim_unknown();
}

Dim dim_floor_div(Dim a, Dim b) {
    if (dim_is_unknown(a) || dim_is_unknown(b) || dim_is(b, 0)) return dim_unknown();
    if (!b.expr && b.value < 0) return dim_floor_div(dim_times(a, -1), dim_times(b, -1));
    if (!b.expr) return a.expr ? divide_by_constant(a, b.value) : dim_of(floor_div(a.value, b.value));
    Dim exact = divide_exactly(a, b);
    return dim_is_unknown(exact) ? operation(EXPR_FLOORDIV, a, b) : exact;
}

Dim dim_ceil_div(Dim a, Dim b) {
    if (!a.expr && !b.expr && b.value > 0) return dim_of(ceil_div(a.value, b.value));
    if (!b.expr && b.value > 0) return dim_floor_div(dim_plus(a, b.value - 1), b);
    return dim_times(dim_floor_div(dim_times(a, -1), b), -1);
}

Dim dim_mod(Dim a, Dim b) { return dim_sub(a, dim_mul(b, dim_floor_div(a, b))); }

static Dim extreme(ExprKind kind, Dim a, Dim b) {
    if (dim_is_unknown(a) || dim_is_unknown(b)) return dim_unknown();
    if (dim_at_most(a, b)) return kind == EXPR_MIN ? a : b;
    if (dim_at_most(b, a)) return kind == EXPR_MIN ? b : a;
    bool in_order = !b.expr || (a.expr && strcmp(a.expr->text, b.expr->text) < 0);
    return in_order ? operation(kind, a, b) : operation(kind, b, a);
}

Dim dim_min(Dim a, Dim b) { return extreme(EXPR_MIN, a, b); }
Dim dim_max(Dim a, Dim b) { return extreme(EXPR_MAX, a, b); }

Dim dim_substitute(Dim d, Dim (*lookup)(void *state, Dim symbol), void *state) {
    static Dim (*const binary[])(Dim, Dim) = {
        [EXPR_SUM] = dim_add, [EXPR_PRODUCT] = dim_mul, [EXPR_FLOORDIV] = dim_floor_div,
        [EXPR_MIN] = dim_min, [EXPR_MAX] = dim_max,
    };
    const Expr *e = d.expr;
    if (!e || dim_is_unknown(d)) return d;
    if (e->kind == EXPR_SYMBOL) return dim_plus(lookup(state, (Dim){e, 0}), d.value);
    Dim result = dim_of(e->kind == EXPR_PRODUCT);
    for (int i = 0; i < e->count; i++) {
        Dim term = dim_substitute((Dim){e->terms[i].expr, 0}, lookup, state);
        result = binary[e->kind](result, dim_times(term, e->terms[i].coefficient));
    }
    if (!e->count) {
        Dim a = dim_substitute(e->a, lookup, state);
        result = binary[e->kind](a, dim_substitute(e->b, lookup, state));
    }
    return dim_plus(result, d.value);
}

static Dim example_of(void *otherwise, Dim symbol) {
    const Expr *e = symbol.expr;
    if (e->has_example) return dim_of(e->example);
    return dim_of(min_int(max_int(*(int64_t *)otherwise, e->bounds.min), e->bounds.max));
}

Dim dim_example(Dim d, int64_t otherwise) { return dim_substitute(d, example_of, &otherwise); }

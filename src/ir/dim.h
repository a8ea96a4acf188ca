/* Sizes: integer expressions over named symbols, interned in one canonical form so that equality is a comparison. */
#pragma once

#include "base/scanner.h"

enum { MAX_RANK = 16 };

typedef struct Expr Expr;

/* `expr + value`. A constant has no expression, so `(Dim){0}` is 0. */
typedef struct {
    const Expr *expr;
    int64_t value;
} Dim;

typedef struct {
    int rank;
    Dim at[MAX_RANK];
} Dims;

/* Inclusive. INT64_MIN and INT64_MAX stand for no bound. */
typedef struct {
    int64_t min, max;
} Bounds;

#define SIZE_BOUNDS ((Bounds){0, INT64_MAX})
#define NO_BOUNDS ((Bounds){INT64_MIN, INT64_MAX})

/* A model's expressions. They live as long as the context. */
typedef struct {
    Context *cx;
    Map by_text;
    VEC(Expr *) named; /* in order of creation */
    int64_t anonymous_count;
} Symbols;

typedef enum { EXPR_UNKNOWN, EXPR_SYMBOL, EXPR_SUM, EXPR_PRODUCT, EXPR_FLOORDIV, EXPR_MIN, EXPR_MAX } ExprKind;

typedef struct {
    int64_t coefficient;
    const Expr *expr;
} Term;

struct Expr {
    ExprKind kind;
    Symbols *pool;
    const char *text;
    bool anonymous;    /* it holds a symbol without a name */
    const char *name;  /* SYMBOL */
    Bounds bounds;     /* SYMBOL */
    bool has_example;  /* SYMBOL */
    int64_t example;   /* its value when the source was traced */
    int count;         /* SUM, PRODUCT */
    const Term *terms; /* SUM: the terms. PRODUCT: the factors, each with coefficient 1 */
    Dim a, b;          /* FLOORDIV, MIN, MAX */
};

extern const Expr UNKNOWN_EXPR;

static inline Dim dim_of(int64_t value) { return (Dim){NULL, value}; }
/* Equal to nothing, itself included. Arithmetic gives it on overflow, and passes it on. A shape rule may return it;
 * the builder then makes a fresh symbol, so a value's type never holds it. */
static inline Dim dim_unknown(void) { return (Dim){&UNKNOWN_EXPR, 0}; }

/* The symbol of that name, made with SIZE_BOUNDS on first use. */
Dim dim_symbol(Symbols *pool, const char *name);
/* Like `dim_symbol`, but a new symbol even where one has that name already. Only its text then differs: `"n#2"`. */
Dim dim_namesake(Symbols *pool, const char *name);
/* A new symbol without a name. */
Dim dim_fresh(Symbols *pool, Bounds bounds);
void symbol_set_bounds(Dim symbol, Bounds bounds);
void symbol_set_example(Dim symbol, int64_t example);

static inline bool dim_is_static(Dim d) { return !d.expr; }
static inline bool dim_is(Dim d, int64_t value) { return !d.expr && d.value == value; }
static inline bool dim_is_unknown(Dim d) { return d.expr == &UNKNOWN_EXPR; }
static inline bool dim_is_anonymous(Dim d) { return d.expr && d.expr->anonymous; }
static inline bool dim_is_symbol(Dim d) { return d.expr && d.expr->kind == EXPR_SYMBOL && !d.value; }
/* What a size that is not static holds beside its constant, as a multiple of one expression. */
static inline Term dim_term(Dim d) {
    return d.expr->kind == EXPR_SUM && d.expr->count == 1 ? d.expr->terms[0] : (Term){1, d.expr};
}

Dim dim_add(Dim a, Dim b);
Dim dim_sub(Dim a, Dim b);
Dim dim_mul(Dim a, Dim b);
/* These three follow Python: the quotient rounds down, or up, and the remainder takes the divisor's sign. */
Dim dim_floor_div(Dim a, Dim b);
Dim dim_ceil_div(Dim a, Dim b);
Dim dim_mod(Dim a, Dim b);
Dim dim_min(Dim a, Dim b);
Dim dim_max(Dim a, Dim b);
Dim dim_product(const Dim *dims, int64_t count);
static inline Dim dim_plus(Dim a, int64_t b) { return dim_add(a, dim_of(b)); }
static inline Dim dim_times(Dim a, int64_t b) { return dim_mul(a, dim_of(b)); }

/* Each of these is true only where it can be proved; false means "perhaps not". */
static inline bool dim_equal(Dim a, Dim b) { return a.expr == b.expr && a.value == b.value && !dim_is_unknown(a); }
bool dim_differs(Dim a, Dim b);
bool dim_at_most(Dim a, Dim b);
bool dim_less(Dim a, Dim b);

Bounds dim_bounds(Dim d);

/* `d` with each symbol replaced by what `lookup` gives for it, which may be the symbol itself. */
Dim dim_substitute(Dim d, Dim (*lookup)(void *state, Dim symbol), void *state);
/* `d` at the sizes with which the source was traced, at which every guard holds. A symbol without an example counts as
 * `otherwise`, moved into its bounds. A number, or else unknown. */
Dim dim_example(Dim d, int64_t otherwise);

/* Python's infix notation, with `min` and `max`; `?` where a symbol has no name. */
void dim_print(Text *t, Dim d);
const char *dim_text(Arena *a, Dim d);
Dim dim_parse(Symbols *pool, Scanner *s);

/* The finding and making of canonical expressions, shared by this module's files. */
Dim expr_intern(Expr expr);
void dim_print_exactly(Text *t, Dim d);

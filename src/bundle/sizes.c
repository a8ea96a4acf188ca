/* Shapes, symbolic sizes and guards in a bundle's header. A size is stored as a tree, so no text has to stay stable. */
#include "bundle/format.h"
#include "codec/protobuf_read.h"
#include "formats/onnx/fields.h"

enum { DEEPEST_SIZE = 256 };

/* By their numbers in the file, where 0 is a constant. */
static const struct {
    ExprKind kind;
    Dim (*combine)(Dim, Dim);
} FORMS[] = {
    {0},
    {.kind = EXPR_UNKNOWN},
    {.kind = EXPR_SYMBOL},
    {.kind = EXPR_SUM, .combine = dim_add},
    {.kind = EXPR_PRODUCT, .combine = dim_mul},
    {.kind = EXPR_FLOORDIV, .combine = dim_floor_div},
    {.kind = EXPR_MIN, .combine = dim_min},
    {.kind = EXPR_MAX, .combine = dim_max},
};

static const int RELATIONS[] = {GUARD_ZERO, GUARD_NONZERO, GUARD_NOT_NEGATIVE};

static int64_t symbol_index(SymbolTable *symbols, const Expr *symbol) {
    Arena *a = symbols->indices.arena;
    int64_t **index = (int64_t **)map_slot_int(&symbols->indices, (uintptr_t)symbol);
    if (*index) return **index;
    *index = COPY(a, int64_t, &symbols->list.count, 1);
    PUSH(a, symbols->list, (Dim){symbol});
    return **index;
}

static void put_multiple(PbDraft *d, uint32_t field, SymbolTable *symbols, Dim size, int64_t factor) {
    const Expr *e = size.expr;
    int64_t opened = pb_open(d, field), form = 1;
    if (size.value) pb_put_int(d, SIZE_CONSTANT, size.value);
    if (e) {
        while (FORMS[form].kind != e->kind) form++;
        pb_put_int(d, SIZE_FORM, form);
        pb_put_int(d, SIZE_FACTOR, factor);
        if (e->kind == EXPR_SYMBOL) pb_put_int(d, SIZE_SYMBOL, symbol_index(symbols, e));
        for (int i = 0; i < e->count; i++)
            put_multiple(d, SIZE_OPERAND, symbols, (Dim){e->terms[i].expr}, e->terms[i].coefficient);
        for (int i = 0; FORMS[form].combine && !e->count && i < 2; i++)
            put_size_tree(d, SIZE_OPERAND, symbols, i ? e->b : e->a);
    }
    pb_close(d, opened);
}

void put_size_tree(PbDraft *d, uint32_t field, SymbolTable *symbols, Dim size) {
    put_multiple(d, field, symbols, size, 1);
}

void put_shape(PbDraft *d, uint32_t field, SymbolTable *symbols, const Type *type) {
    int64_t opened = pb_open(d, field);
    pb_put_int(d, SHAPE_DTYPE, onnx_dtype_code(type->dtype));
    for (int i = 0; i < type->rank; i++) put_size_tree(d, SHAPE_SIZE, symbols, type->dims[i]);
    if (type->rank == UNKNOWN_RANK) pb_put_int(d, SHAPE_UNRANKED, 1);
    if (type->sequence) pb_put_int(d, SHAPE_IS_SEQUENCE, 1);
    if (type->optional) pb_put_int(d, SHAPE_IS_OPTIONAL, 1);
    pb_close(d, opened);
}

void put_guards_and_symbols(PbDraft *d, SymbolTable *symbols, const Model *m) {
    for (int64_t i = 0; i < m->guards.count; i++) {
        int64_t opened = pb_open(d, HEADER_GUARD), kind = 0;
        while (RELATIONS[kind] != (int)m->guards.at[i].holds) kind++;
        put_size_tree(d, RELATION_SIZE, symbols, m->guards.at[i].difference);
        pb_put_int(d, RELATION_KIND, kind);
        pb_close(d, opened);
    }
    for (int64_t i = 0; i < symbols->list.count; i++) {
        const Expr *symbol = symbols->list.at[i].expr;
        int64_t opened = pb_open(d, HEADER_SYMBOL);
        if (!symbol->anonymous) pb_put_text(d, SYMBOL_NAME, symbol->name);
        pb_put_int(d, SYMBOL_MIN, symbol->bounds.min);
        pb_put_int(d, SYMBOL_MAX, symbol->bounds.max);
        pb_close(d, opened);
    }
}

static Dim invalid_size(Context *cx) {
    fail(cx, BAD_INPUT, "a size is invalid");
    return dim_unknown();
}

static Dim read_nested_size(Context *cx, const SymbolTable *symbols, Bytes message, int depth) {
    Dim constant = dim_of(pb_find_int(cx, message, SIZE_CONSTANT)), result = dim_unknown();
    int64_t form = pb_find_int(cx, message, SIZE_FORM), symbol = pb_find_int(cx, message, SIZE_SYMBOL), count = 0;
    if (!form) return constant;
    if (form < 0 || form >= COUNT_OF(FORMS) || depth > DEEPEST_SIZE) return invalid_size(cx);
    if (FORMS[form].kind == EXPR_SYMBOL)
        result = symbol >= 0 && symbol < symbols->list.count ? symbols->list.at[symbol] : invalid_size(cx);
    EACH_FIELD (f, cx, message) {
        if (f.number != SIZE_OPERAND || !FORMS[form].combine) continue;
        Dim operand = read_nested_size(cx, symbols, pb_bytes(&f), depth + 1);
        result = count++ ? FORMS[form].combine(result, operand) : operand;
    }
    return dim_add(dim_times(result, pb_find_int(cx, message, SIZE_FACTOR)), constant);
}

Dim read_size_tree(Context *cx, const SymbolTable *symbols, Bytes message) {
    return read_nested_size(cx, symbols, message, 0);
}

Type read_shape(Context *cx, const SymbolTable *symbols, Bytes message, Dims *dims) {
    int64_t sizes[MAX_RANK];
    dims->rank = 0;
    EACH_FIELD (f, cx, message) {
        if (f.number != SHAPE_SIZE) continue;
        Dim d = dims->rank < MAX_RANK ? read_size_tree(cx, symbols, pb_bytes(&f)) : invalid_size(cx);
        if (failed(cx)) break;
        sizes[dims->rank] = dim_is_static(d) ? d.value : 1;
        dims->at[dims->rank++] = d;
    }
    if (checked_count((Ints){sizes, dims->rank}) < 0) invalid_size(cx);
    return (Type){.dtype = onnx_dtype(pb_find_int(cx, message, SHAPE_DTYPE)),
                  .rank = pb_find_int(cx, message, SHAPE_UNRANKED) ? UNKNOWN_RANK : dims->rank,
                  .dims = dims->at,
                  .sequence = pb_find_int(cx, message, SHAPE_IS_SEQUENCE),
                  .optional = pb_find_int(cx, message, SHAPE_IS_OPTIONAL)};
}

static Dim read_symbol(Model *m, Bytes message) {
    Bytes name = pb_find_bytes(m->cx, message, SYMBOL_NAME);
    Bounds bounds = {pb_find_int(m->cx, message, SYMBOL_MIN), pb_find_int(m->cx, message, SYMBOL_MAX)};
    if (bounds.min > bounds.max) return invalid_size(m->cx);
    Dim symbol = name.size ? dim_namesake(&m->symbols, intern(m->cx, name)) : dim_fresh(&m->symbols, bounds);
    symbol_set_bounds(symbol, bounds);
    return symbol;
}

SymbolTable read_guards_and_symbols(Model *m, Bytes header) {
    Context *cx = m->cx;
    SymbolTable symbols = {0};
    EACH_FIELD (f, cx, header)
        if (f.number == HEADER_SYMBOL) PUSH(&cx->arena, symbols.list, read_symbol(m, pb_bytes(&f)));
    EACH_FIELD (f, cx, header) {
        if (f.number != HEADER_GUARD) continue;
        Dim difference = read_size_tree(cx, &symbols, pb_find_bytes(cx, pb_bytes(&f), RELATION_SIZE));
        int64_t kind = pb_find_int(cx, pb_bytes(&f), RELATION_KIND);
        if (kind < 0 || kind >= COUNT_OF(RELATIONS))
            fail(cx, BAD_INPUT, "a guard is invalid");
        else
            PUSH(&cx->arena, m->guards, (Guard){difference, RELATIONS[kind]});
    }
    return symbols;
}

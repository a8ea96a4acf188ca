#include "ir/type.h"

bool type_is_static(const Type *t) {
    for (int i = 0; i < t->rank; i++)
        if (!dim_is_static(t->dims[i])) return false;
    return t->dtype && t->rank != UNKNOWN_RANK && type_is_tensor(t);
}

Dim type_count(const Type *t) { return t->rank == UNKNOWN_RANK ? dim_unknown() : dim_product(t->dims, t->rank); }

static bool same_container(const Type *a, const Type *b) {
    return a->sequence == b->sequence && a->optional == b->optional;
}

bool types_equal(const Type *a, const Type *b) {
    if (!a->dtype || a->dtype != b->dtype || a->rank == UNKNOWN_RANK || a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (!dim_equal(a->dims[i], b->dims[i])) return false;
    return same_container(a, b);
}

bool types_compatible(const Type *a, const Type *b) {
    if (a->dtype && b->dtype && (a->dtype != b->dtype || !same_container(a, b))) return false;
    if (a->rank == UNKNOWN_RANK || b->rank == UNKNOWN_RANK) return true;
    if (a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (dim_differs(a->dims[i], b->dims[i])) return false;
    return true;
}

static int precision(Dim d) { return dim_is_static(d) ? 3 : !dim_is_anonymous(d) ? 2 : !dim_is_unknown(d); }

bool type_refine(const Type *known, const Type *more, Type *result, Dims *dims) {
    Type t = *known;
    bool better = false;
    if (!t.dtype && !t.opaque.size && (more->dtype || more->opaque.size)) {
        t.dtype = more->dtype;
        t.sequence = more->sequence;
        t.optional = more->optional;
        t.opaque = more->opaque;
        better = true;
    }
    if (t.rank == UNKNOWN_RANK && more->rank != UNKNOWN_RANK) {
        t.rank = more->rank;
        t.dims = more->dims;
        better = true;
    }
    dims->rank = t.rank;
    for (int i = 0; i < t.rank; i++) {
        bool sharper = more->rank == t.rank && precision(more->dims[i]) > precision(t.dims[i]);
        dims->at[i] = sharper ? more->dims[i] : t.dims[i];
        better |= sharper;
    }
    t.dims = dims->at;
    *result = t;
    return better;
}

const Type *type_keep(Arena *arena, Symbols *pool, Type t) {
    Dim *dims = COPY(arena, Dim, t.dims, max_int(t.rank, 0));
    for (int i = 0; i < t.rank; i++)
        if (dim_is_unknown(dims[i])) dims[i] = dim_fresh(pool, SIZE_BOUNDS);
    t.dims = dims;
    if (t.strides) t.strides = COPY(arena, Dim, t.strides, max_int(t.rank, 0));
    return COPY(arena, Type, &t, 1);
}

void type_print(Text *text, const Type *t) {
    text_add(text, "%s%s%s", t->optional ? "optional " : "", t->sequence ? "seq " : "", dtype_name(t->dtype));
    if (t->rank == UNKNOWN_RANK) {
        text_add(text, "%s", t->dtype ? "[*]" : "");
        return;
    }
    text_add(text, "[");
    for (int i = 0; i < t->rank; i++) {
        text_add(text, "%s", i ? "," : "");
        dim_print(text, t->dims[i]);
    }
    text_add(text, "]");
}

const char *type_text(Arena *a, const Type *t) {
    Text text = {.arena = a};
    type_print(&text, t);
    return text_of(&text);
}

Type type_parse(Symbols *pool, Scanner *s, Dims *dims) {
    Type t = UNKNOWN_TYPE;
    t.optional = scan_accept(s, "optional");
    t.sequence = scan_accept(s, "seq");
    if (!scan_accept(s, "?") && !(t.dtype = dtype_named(scan_word(s)))) scan_fail(s, "expected a dtype");
    if (scan_accept(s, "[*]") || !scan_accept(s, "[")) return t;
    for (dims->rank = 0; scan_item(s, dims->rank, "]");) {
        if (dims->rank == MAX_RANK) scan_fail(s, "more than %d axes", MAX_RANK);
        if (!failed(s->cx)) dims->at[dims->rank++] = dim_parse(pool, s);
    }
    t.rank = dims->rank;
    t.dims = dims->at;
    return t;
}

#include "ir/attr.h"

#include <inttypes.h>

const char *attr_kind_name(AttrKind kind) {
    static const char *const names[ATTR_KIND_COUNT] = {
        [ATTR_NONE] = "none",   [ATTR_INT] = "int",
        [ATTR_FLOAT] = "float", [ATTR_STRING] = "string",
        [ATTR_INTS] = "ints",   [ATTR_FLOATS] = "floats",
        [ATTR_DTYPE] = "dtype", [ATTR_TENSOR] = "tensor",
        [ATTR_TYPE] = "type",   [ATTR_GRAPH] = "graph",
        [ATTR_BOOL] = "bool",   [ATTR_LIST] = "list",
        [ATTR_INPUT] = "input", [ATTR_REFERENCE] = "reference",
    };
    return names[kind];
}

const Attr *attr_find(Attrs attrs, const char *name) {
    for (int64_t i = 0; i < attrs.count; i++)
        if (same_text(attrs.at[i].name, name)) return &attrs.at[i];
    return NULL;
}

static Bytes string_of(const Attr *attr) { return (Bytes){(const uint8_t *)attr->s, attr->size}; }

Attr attr_keep(Arena *arena, Attr attr) {
    if (attr.kind == ATTR_STRING || attr.kind == ATTR_REFERENCE) attr.s = arena_text(arena, string_of(&attr));
    if (attr.kind == ATTR_INTS) attr.ints.at = COPY(arena, int64_t, attr.ints.at, attr.ints.count);
    if (attr.kind == ATTR_FLOATS) attr.floats.at = COPY(arena, double, attr.floats.at, attr.floats.count);
    if (attr.kind == ATTR_TENSOR) attr.tensor = COPY(arena, Tensor, attr.tensor, 1);
    if (attr.kind == ATTR_LIST) {
        Attr *items = NEW(arena, Attr, attr.list.count);
        for (int64_t i = 0; i < attr.list.count; i++) items[i] = attr_keep(arena, attr.list.at[i]);
        attr.list.at = items;
    }
    return attr;
}

bool attr_coerce(Arena *arena, Attr *attr, AttrKind kind) {
    if (attr->kind == ATTR_INT && kind == ATTR_FLOAT) *attr = float_attr(attr->name, (double)attr->i);
    if (attr->kind == ATTR_INT && kind == ATTR_DTYPE && attr->i > NO_DTYPE && attr->i < DTYPE_COUNT) attr->kind = kind;
    if (attr->kind == ATTR_INTS && kind == ATTR_LIST && !attr->ints.count) *attr = list_attr(attr->name, (Attrs){0});
    if (attr->kind == ATTR_INTS && kind == ATTR_FLOATS) {
        double *values = NEW(arena, double, attr->ints.count);
        load_floats(I64, attr->ints.at, 1, attr->ints.count, values);
        *attr = floats_attr(attr->name, (Floats){values, attr->ints.count});
    }
    return attr->kind == kind;
}

static Bytes bytes_of_floats(const double *at, int64_t count) {
    return (Bytes){(const uint8_t *)at, (size_t)count * sizeof *at};
}

uint64_t hash_attr(uint64_t seed, const Attr *attr) {
    if (attr->kind == ATTR_INT || attr->kind == ATTR_DTYPE) return hash_mix(seed, (uint64_t)attr->i);
    if (attr->kind == ATTR_STRING) return hash_bytes((Bytes){(const uint8_t *)attr->s, attr->size}, seed);
    for (int64_t i = 0; attr->kind == ATTR_INTS && i < attr->ints.count; i++)
        seed = hash_mix(seed, (uint64_t)attr->ints.at[i]);
    return hash_mix(seed, attr->kind);
}

bool attrs_equal(Arena *scratch, const Attr *a, const Attr *b) {
    if (a->kind != b->kind) return false;
    switch (a->kind) {
    case ATTR_NONE: return true;
    case ATTR_FLOAT: return bytes_equal(bytes_of_floats(&a->f, 1), bytes_of_floats(&b->f, 1));
    case ATTR_STRING:
    case ATTR_REFERENCE: return bytes_equal(string_of(a), string_of(b));
    case ATTR_INTS: return ints_equal(a->ints, b->ints);
    case ATTR_FLOATS:
        return bytes_equal(bytes_of_floats(a->floats.at, a->floats.count),
                           bytes_of_floats(b->floats.at, b->floats.count));
    case ATTR_TENSOR: return tensors_equal(scratch, a->tensor, b->tensor);
    case ATTR_TYPE: return a->type == b->type || types_equal(a->type, b->type);
    case ATTR_GRAPH: return a->graph == b->graph;
    case ATTR_LIST:
        for (int64_t i = 0; i < min_int(a->list.count, b->list.count); i++)
            if (!attrs_equal(scratch, &a->list.at[i], &b->list.at[i])) return false;
        return a->list.count == b->list.count;
    default: return a->i == b->i;
    }
}

static void print_list(Text *t, const Attr *attr, AttrPrinter *other, void *state) {
    int64_t count = attr->kind == ATTR_INTS     ? attr->ints.count
                    : attr->kind == ATTR_FLOATS ? attr->floats.count
                                                : attr->list.count;
    text_add(t, "[");
    for (int64_t i = 0; i < count; i++) {
        Attr item = attr->kind == ATTR_INTS     ? int_attr(NULL, attr->ints.at[i])
                    : attr->kind == ATTR_FLOATS ? float_attr(NULL, attr->floats.at[i])
                                                : attr->list.at[i];
        text_add(t, "%s", i ? "," : "");
        attr_print(t, &item, other, state);
    }
    text_add(t, "]");
}

void attr_print(Text *t, const Attr *attr, AttrPrinter *other, void *state) {
    switch (attr->kind) {
    case ATTR_NONE: text_add(t, "none"); break;
    case ATTR_INT: text_add(t, "%" PRId64, attr->i); break;
    case ATTR_FLOAT: text_add_real(t, attr->f); break;
    case ATTR_STRING: text_add_quoted(t, string_of(attr)); break;
    case ATTR_DTYPE: text_add(t, "%s", dtype_name((DType)attr->i)); break;
    case ATTR_BOOL: text_add(t, "%s", attr->i ? "true" : "false"); break;
    case ATTR_INPUT: text_add(t, "$%" PRId64, attr->i); break;
    case ATTR_REFERENCE:
        text_add(t, "@");
        text_add_quoted(t, string_of(attr));
        break;
    case ATTR_INTS:
    case ATTR_FLOATS:
    case ATTR_LIST: print_list(t, attr, other, state); break;
    default:
        if (other)
            other(state, attr);
        else
            text_add(t, "<%s>", attr_kind_name(attr->kind));
    }
}

/* A list of numbers alone becomes INTS or FLOATS. */
static Attr narrow_list(Arena *arena, Attrs items) {
    int64_t *ints = NEW(arena, int64_t, items.count);
    double *floats = NEW(arena, double, items.count);
    bool whole = true;
    for (int64_t i = 0; i < items.count; i++) {
        Attr item = items.at[i];
        whole &= item.kind == ATTR_INT;
        if (whole) ints[i] = item.i;
        if (!attr_coerce(arena, &item, ATTR_FLOAT)) return list_attr(NULL, items);
        floats[i] = item.f;
    }
    return whole ? ints_attr(NULL, (Ints){ints, items.count}) : floats_attr(NULL, (Floats){floats, items.count});
}

Attr attr_parse(Arena *arena, Scanner *s, AttrParser *other, void *state) {
    Attr attr = {0};
    if ((other && other(state, &attr)) || scan_accept(s, "none")) return attr;
    if (scan_at_integer(s)) return int_attr(NULL, scan_int(s));
    if (scan_at_number(s)) return float_attr(NULL, scan_float(s));
    if (scan_peek(s) == '"') return string_attr(NULL, scan_name(s));
    if (scan_accept(s, "true")) return (Attr){.kind = ATTR_BOOL, .i = 1};
    if (scan_accept(s, "false")) return (Attr){.kind = ATTR_BOOL, .i = 0};
    if (scan_accept(s, "$")) return (Attr){.kind = ATTR_INPUT, .i = scan_int(s)};
    if (scan_accept(s, "@")) {
        attr = string_attr(NULL, scan_name(s));
        attr.kind = ATTR_REFERENCE;
        return attr;
    }
    if (scan_accept(s, "[")) {
        VEC(Attr) items = {0};
        while (scan_item(s, items.count, "]")) PUSH(arena, items, attr_parse(arena, s, other, state));
        return narrow_list(arena, (Attrs){items.at, items.count});
    }
    attr = (Attr){.kind = ATTR_DTYPE, .i = dtype_named(scan_word(s))};
    if (!attr.i) scan_fail(s, "expected an attribute's value");
    return attr;
}

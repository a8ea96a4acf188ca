/* The archive's Arguments: objects of one member, whose key says what kind of value it holds. */
#include "ir/edit.h"
#include "read/pt2/reader.h"

#include <math.h>

typedef struct {
    Reader *r;
    Scope *scope;
    ValueList *inputs;
} Arguments;

typedef Attr ReadFn(Arguments *a, const Json *j);
static ReadFn read_union;

static Attr read_none(Arguments *a, const Json *j) {
    (void)a;
    (void)j;
    return (Attr){0};
}

static Attr read_bool(Arguments *a, const Json *j) {
    return (Attr){.kind = ATTR_BOOL, .i = json_expect(a->r->cx, j, JSON_BOOL)->i};
}

static Attr read_float(Arguments *a, const Json *j) {
    Bytes text = json_raw(j);
    if (bytes_equal(text, bytes_of("NaN"))) return float_attr(NULL, NAN);
    if (bytes_equal(text, bytes_of("Infinity"))) return float_attr(NULL, INFINITY);
    if (bytes_equal(text, bytes_of("-Infinity"))) return float_attr(NULL, -INFINITY);
    return float_attr(NULL, j->kind == JSON_INT ? (double)j->i : json_expect(a->r->cx, j, JSON_FLOAT)->f);
}

/* Python's integers have any size, and old writers put bools here. */
static Attr read_int(Arguments *a, const Json *j) {
    if (j->kind == JSON_FLOAT) return read_float(a, j);
    return j->kind == JSON_BOOL ? read_bool(a, j) : int_attr(NULL, json_expect(a->r->cx, j, JSON_INT)->i);
}

static Attr read_complex(Arguments *a, const Json *j) {
    double parts[] = {read_float(a, json_get(j, "real")).f, read_float(a, json_get(j, "imag")).f};
    Tensor t = tensor_over(C128, (Ints){0}, COPY(&a->r->cx->arena, double, parts, 2));
    return tensor_attr(NULL, COPY(a->r->temporary, Tensor, &t, 1));
}

static Attr read_string(Arguments *a, const Json *j) {
    return string_attr(NULL, json_text(a->r->temporary, json_expect(a->r->cx, j, JSON_STRING)));
}

static Attr read_device(Arguments *a, const Json *j) { return read_string(a, json_get(j, "type")); }

static Attr read_scalar_type(Arguments *a, const Json *j) {
    return (Attr){.kind = ATTR_DTYPE, .i = read_dtype(a->r, j)};
}

static Attr read_enum(Arguments *a, const Json *j, const char *const *names, int count) {
    int64_t code = json_expect(a->r->cx, j, JSON_INT)->i;
    return string_attr(NULL, code > 0 && code <= count ? names[code - 1] : "unknown");
}

static Attr read_layout(Arguments *a, const Json *j) {
    static const char *const names[] = {"sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr",
                                        "sparse_bsc", "_mkldnn",    "strided"};
    return read_enum(a, j, names, COUNT_OF(names));
}

static Attr read_memory_format(Arguments *a, const Json *j) {
    static const char *const names[] = {"contiguous_format", "channels_last", "channels_last_3d", "preserve_format"};
    return read_enum(a, j, names, COUNT_OF(names));
}

static Attr read_name(Arguments *a, const Json *j) {
    Reader *r = a->r;
    Bytes name = json_string(r->temporary, json_expect(r->cx, j, JSON_STRING));
    Value *v = map_get(&a->scope->values, name);
    if (!v) fail(r->cx, BAD_INPUT, "'%.*s' is used before it is defined", (int)name.size, name.at);
    PUSH(r->temporary, *a->inputs, v ? v : r->model->poison);
    return (Attr){.kind = ATTR_INPUT, .i = a->inputs->count - 1};
}

static Attr read_tensor(Arguments *a, const Json *j) { return read_name(a, json_get(j, "name")); }
static Attr read_graph(Arguments *a, const Json *j) {
    return graph_attr(NULL, read_subgraph(a->r, json_get(j, "graph")));
}

/* A list of integers or bools alone becomes INTS, and one of floats alone FLOATS. */
static Attr narrow_list(Arena *arena, Attrs items) {
    int64_t *ints = NEW(arena, int64_t, items.count), int_count = 0, float_count = 0;
    double *floats = NEW(arena, double, items.count);
    for (int64_t i = 0; i < items.count; i++) {
        if (items.at[i].kind == ATTR_INT || items.at[i].kind == ATTR_BOOL) ints[int_count++] = items.at[i].i;
        if (items.at[i].kind == ATTR_FLOAT) floats[float_count++] = items.at[i].f;
    }
    if (int_count == items.count) return ints_attr(NULL, (Ints){ints, int_count});
    return float_count == items.count ? floats_attr(NULL, (Floats){floats, float_count}) : list_attr(NULL, items);
}

static Attr read_nested(Arguments *a, const Json *j, ReadFn *read, int depth) {
    if (!depth) return read(a, j);
    j = json_expect(a->r->cx, j, JSON_ARRAY);
    Attr *items = NEW(a->r->temporary, Attr, json_count(j)), *next = items;
    EACH_JSON (item, j) *next++ = read_nested(a, item, read, depth - 1);
    Attrs list = {items, json_count(j)};
    return !list.count && read == read_tensor ? list_attr(NULL, list) : narrow_list(a->r->temporary, list);
}

/* A dict is a list whose items have names. */
static Attr read_dict(Arguments *a, const Json *j) {
    Attr *items = NEW(a->r->temporary, Attr, json_count(j)), *next = items;
    EACH_JSON (item, j) {
        *next = read_union(a, item);
        next++->name = intern(a->r->cx, json_key(item));
    }
    return list_attr(NULL, (Attrs){items, json_count(j)});
}

static Attr read_union(Arguments *a, const Json *j) {
    static const struct {
        const char *key;
        ReadFn *read;
        int list_depth;
    } kinds[] = {
        {.key = "as_tensor", .read = read_tensor},
        {.key = "as_tensors", .read = read_tensor, .list_depth = 1},
        {.key = "as_nested_tensors", .read = read_tensor, .list_depth = 2},
        {.key = "as_int", .read = read_int},
        {.key = "as_ints", .read = read_int, .list_depth = 1},
        {.key = "as_int_lists", .read = read_int, .list_depth = 2},
        {.key = "as_float", .read = read_float},
        {.key = "as_floats", .read = read_float, .list_depth = 1},
        {.key = "as_float_lists", .read = read_float, .list_depth = 2},
        {.key = "as_none", .read = read_none},
        {.key = "as_name", .read = read_name},
        {.key = "as_bool", .read = read_bool},
        {.key = "as_bools", .read = read_bool, .list_depth = 1},
        {.key = "as_sym_int", .read = read_union},
        {.key = "as_sym_ints", .read = read_union, .list_depth = 1},
        {.key = "as_sym_bool", .read = read_union},
        {.key = "as_sym_bools", .read = read_union, .list_depth = 1},
        {.key = "as_sym_float", .read = read_union},
        {.key = "as_sym_floats", .read = read_union, .list_depth = 1},
        {.key = "as_optional_tensor", .read = read_union},
        {.key = "as_optional_tensors", .read = read_union, .list_depth = 1},
        {.key = "as_string", .read = read_string},
        {.key = "as_strings", .read = read_string, .list_depth = 1},
        {.key = "as_operator", .read = read_string},
        {.key = "as_scalar_type", .read = read_scalar_type},
        {.key = "as_device", .read = read_device},
        {.key = "as_layout", .read = read_layout},
        {.key = "as_memory_format", .read = read_memory_format},
        {.key = "as_complex", .read = read_complex},
        {.key = "as_graph", .read = read_graph},
        {.key = "as_string_to_argument", .read = read_dict},
    };
    const Json *member = json_first(json_expect(a->r->cx, j, JSON_OBJECT));
    if (!member) fail(a->r->cx, BAD_INPUT, "an argument is empty");
    if (!member || failed(a->r->cx)) return (Attr){0};
    for (int i = 0; i < COUNT_OF(kinds); i++)
        if (json_key_is(member, kinds[i].key)) return read_nested(a, member, kinds[i].read, kinds[i].list_depth);
    fail(a->r->cx, UNSUPPORTED, "an argument of the kind '%.*s' cannot be converted", (int)member->key_size,
         member->key);
    return (Attr){0};
}

Attr read_argument(Reader *r, Scope *s, const Json *argument, ValueList *inputs) {
    return read_union(&(Arguments){.r = r, .scope = s, .inputs = inputs}, argument);
}

Value *read_operand(Reader *r, Scope *s, const Json *argument) {
    ValueList inputs = {0};
    Attr attr = read_argument(r, s, argument, &inputs);
    if (attr.kind == ATTR_INPUT) return inputs.at[0];
    if (attr.kind != ATTR_INT && attr.kind != ATTR_BOOL && attr.kind != ATTR_FLOAT) return NULL;
    Arena *home = &r->cx->arena;
    Tensor t = attr.kind == ATTR_FLOAT ? tensor_from_floats(home, F64, (Ints){0}, &attr.f)
                                       : tensor_from_ints(home, attr.kind == ATTR_INT ? I64 : BOOL, (Ints){0}, &attr.i);
    Value *number = constant_new(r->model, &t, NULL);
    set_value_kind(number, PYTHON_NUMBER);
    return number;
}

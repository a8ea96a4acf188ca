/* A node's attributes: named values that are fixed before the model runs. */
#pragma once

#include "ir/tensor.h"

typedef struct Attr Attr;
typedef struct Graph Graph;

typedef enum {
    ATTR_NONE, /* an optional attribute that is absent, or Python's None */
    ATTR_INT,
    ATTR_FLOAT,
    ATTR_STRING,
    ATTR_INTS,
    ATTR_FLOATS,
    ATTR_DTYPE,
    ATTR_TENSOR,
    ATTR_TYPE,
    ATTR_GRAPH,
    /* The rest occur on foreign nodes only. */
    ATTR_BOOL,
    ATTR_LIST,      /* of attributes without names */
    ATTR_INPUT,     /* stands for the node's input number `i`: how a call's arguments hold values */
    ATTR_REFERENCE, /* in a function's body: the caller's attribute named `s` */
    ATTR_KIND_COUNT
} AttrKind;

typedef struct {
    const Attr *at;
    int64_t count;
} Attrs;

struct Attr {
    const char *name;
    AttrKind kind;
    int source_kind; /* the source format's own code for the kind, where it says more: what an empty list holds */
    union {
        int64_t i; /* INT, DTYPE, BOOL, INPUT */
        double f;
        struct {
            const char *s; /* ends with a NUL, which `size` does not count; it may hold others */
            size_t size;
        };
        Ints ints;
        Floats floats;
        const Tensor *tensor;
        const Type *type;
        Graph *graph;
        Attrs list;
    };
};

static inline Attr int_attr(const char *name, int64_t i) { return (Attr){.name = name, .kind = ATTR_INT, .i = i}; }
static inline Attr float_attr(const char *name, double f) { return (Attr){.name = name, .kind = ATTR_FLOAT, .f = f}; }
static inline Attr ints_attr(const char *name, Ints ints) {
    return (Attr){.name = name, .kind = ATTR_INTS, .ints = ints};
}
static inline Attr floats_attr(const char *name, Floats f) {
    return (Attr){.name = name, .kind = ATTR_FLOATS, .floats = f};
}
static inline Attr tensor_attr(const char *name, const Tensor *t) {
    return (Attr){.name = name, .kind = ATTR_TENSOR, .tensor = t};
}
static inline Attr type_attr(const char *name, const Type *type) {
    return (Attr){.name = name, .kind = ATTR_TYPE, .type = type};
}
static inline Attr graph_attr(const char *name, Graph *graph) {
    return (Attr){.name = name, .kind = ATTR_GRAPH, .graph = graph};
}
static inline Attr list_attr(const char *name, Attrs list) {
    return (Attr){.name = name, .kind = ATTR_LIST, .list = list};
}
static inline Attr string_attr(const char *name, const char *s) {
    return (Attr){.name = name, .kind = ATTR_STRING, .s = s, .size = strlen(s)};
}

/* An attribute of the kind that `value` has. An integer also serves as a float or a dtype where the op asks for one. */
#define ATTR(name, ...)                                                                                                \
    _Generic((__VA_ARGS__),                                                                                            \
        double: float_attr,                                                                                            \
        float: float_attr,                                                                                             \
        char *: string_attr,                                                                                           \
        const char *: string_attr,                                                                                     \
        Ints: ints_attr,                                                                                               \
        Floats: floats_attr,                                                                                           \
        Tensor *: tensor_attr,                                                                                         \
        const Tensor *: tensor_attr,                                                                                   \
        const Type *: type_attr,                                                                                       \
        Graph *: graph_attr,                                                                                           \
        Attrs: list_attr,                                                                                              \
        default: int_attr)(name, __VA_ARGS__)

const char *attr_kind_name(AttrKind kind);
/* Null where no attribute has that name. */
const Attr *attr_find(Attrs attrs, const char *name);
/* A copy of the value in `arena`. The name, a tensor's elements, a type and a graph are shared. */
Attr attr_keep(Arena *arena, Attr attr);
/* Reads `attr` as `kind` where that loses nothing: an integer as a float or a dtype, integers as floats. */
bool attr_coerce(Arena *arena, Attr *attr, AttrKind kind);
/* Compares values, not names. Graphs are equal only to themselves. */
bool attrs_equal(Arena *scratch, const Attr *a, const Attr *b);
static inline bool attr_is_number(const Attr *a) {
    return a->kind == ATTR_INT || a->kind == ATTR_BOOL || a->kind == ATTR_FLOAT;
}
/* Equal attributes mix in equally. */
uint64_t hash_attr(uint64_t seed, const Attr *attr);

/* A number, a string, `true`, `false`, `none`, a dtype, `$INPUT`, `@REFERENCE`, or a list. The text form handles the
 * other kinds, at any depth, through `other`; when parsing, it returns false to leave the value to this function. */
typedef void AttrPrinter(void *state, const Attr *attr);
typedef bool AttrParser(void *state, Attr *attr);
void attr_print(Text *t, const Attr *attr, AttrPrinter *other, void *state);
Attr attr_parse(Arena *arena, Scanner *s, AttrParser *other, void *state);

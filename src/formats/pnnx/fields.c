#include "formats/pnnx/fields.h"

#include "formats/pnnx/spelling.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

enum { DEEPEST_LIST = 200 };

static const char *const tree_kinds[] = {
    [TREE_TUPLE] = "tuple", [TREE_LIST] = "list", [TREE_DICT] = "dict", [TREE_OBJECT] = "object"};

static void print_escaped(Text *t, const char *text, const char *special) {
    for (const uint8_t *c = (const uint8_t *)text; *c; c++) {
        if (isgraph(*c) && *c != '%' && !strchr(special, *c))
            text_add_bytes(t, (Bytes){c, 1});
        else
            text_add(t, "%%%02X", *c);
    }
}

const char *escaped(Arena *a, const char *text) {
    Text t = {.arena = a};
    print_escaped(&t, text, "=\\");
    return text_of(&t);
}

const char *unescaped(Arena *a, Bytes text) {
    char *copy = arena_text(a, text), *to = copy;
    for (const char *from = copy; *from; to++) {
        bool code = *from == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2]);
        *to = (char)(code ? strtol((char[]){from[1], from[2], 0}, NULL, 16) : *from);
        from += code ? 3 : 1;
    }
    *to = 0;
    return copy;
}

static Attr parse_number(Arena *a, const char *text) {
    char *end;
    errno = 0;
    int64_t whole = strtoll(text, &end, 10);
    if (!*end && !errno) return int_attr(NULL, whole);
    double parts[2] = {strtod(text, &end)};
    if (!*end) return float_attr(NULL, parts[0]);
    if (*end == '+') parts[1] = strtod(end + 1, &end);
    if (!same_text(end, "j")) return (Attr){0};
    Tensor t = tensor_over(C128, (Ints){0}, COPY(&a->cx->arena, double, parts, 2));
    return tensor_attr(NULL, COPY(a, Tensor, &t, 1));
}

static Attr parse_word(Arena *a, Bytes word) {
    const char *text = arena_text(a, word), *digits = text + (*text == '-');
    if (same_text(text, "None")) return (Attr){0};
    if (same_text(text, "True") || same_text(text, "False")) return (Attr){.kind = ATTR_BOOL, .i = *text == 'T'};
    for (DType t = BOOL; starts_with(text, "torch.") && t < DTYPE_COUNT; t++)
        if (torch_dtype_name(t) && same_text(torch_dtype_name(t), text)) return (Attr){.kind = ATTR_DTYPE, .i = t};
    bool numeric = isdigit((uint8_t)*digits) || starts_with(digits, "inf") || starts_with(digits, "nan");
    Attr number = numeric ? parse_number(a, text) : (Attr){0};
    return number.kind ? number : string_attr(NULL, unescaped(a, word));
}

static Attr parse_item(Arena *a, const char **at, int depth) {
    if (**at != '(' && **at != '[') {
        Bytes word = {(const uint8_t *)*at, strcspn(*at, ",)]")};
        *at += word.size;
        return parse_word(a, word);
    }
    VEC(Attr) items = {0};
    if (depth > DEEPEST_LIST) fail(a->cx, BAD_INPUT, "a list is nested too deeply");
    for (++*at; **at && !strchr(")]", **at) && !failed(a->cx); *at += **at == ',')
        PUSH(a, items, parse_item(a, at, depth + 1));
    if (**at)
        ++*at;
    else
        fail(a->cx, BAD_INPUT, "a list is not closed");
    return list_attr(NULL, (Attrs){items.at, items.count});
}

Attr parse_field(Arena *a, Bytes text) {
    if (!bytes_start_with(text, "(") && !bytes_start_with(text, "[")) return parse_word(a, text);
    const char *at = arena_text(a, text);
    Attr list = parse_item(a, &at, 0);
    if (*at) fail(a->cx, BAD_INPUT, "a list is followed by '%.20s'", at);
    return list;
}

/* A string that looks like anything else starts with an escape. */
static void print_string(Text *t, const char *text, bool in_list) {
    if (*text && parse_word(t->arena, bytes_of(text)).kind != ATTR_STRING) text_add(t, "%%%02X", (uint8_t)*text++);
    if (!*text && in_list) text_add(t, "%%00");
    print_escaped(t, text, in_list ? "()[]," : "()[]");
}

static void print_item(Text *t, const Attr *value, bool in_expression, bool in_list) {
    switch (value->kind) {
    case ATTR_NONE: text_add(t, "None"); return;
    case ATTR_BOOL: text_add(t, "%s", value->i ? "True" : "False"); return;
    case ATTR_INT: text_add(t, "%" PRId64, value->i); return;
    case ATTR_FLOAT: text_add_real(t, value->f); return;
    case ATTR_STRING: print_string(t, value->s, in_list); return;
    case ATTR_DTYPE: text_add(t, "%s", torch_dtype_name((DType)value->i)); return;
    case ATTR_INPUT: text_add(t, "@%" PRId64, value->i); return;
    case ATTR_TENSOR: {
        const double *parts = value->tensor->data;
        text_add_real(t, parts[0]);
        text_add(t, "+");
        text_add_real(t, parts[1]);
        text_add(t, "j");
        return;
    }
    default: break;
    }
    text_add(t, "%c", in_expression ? '[' : '(');
    for (int64_t i = 0; i < item_count(value); i++) {
        Attr item = item_of(value, i);
        text_add(t, "%s", i ? "," : "");
        print_item(t, &item, in_expression, true);
    }
    text_add(t, "%c", in_expression ? ']' : ')');
}

void print_field(Text *t, const Attr *value, bool in_expression) { print_item(t, value, in_expression, in_expression); }

void print_shape(Text *t, const Type *type) {
    text_add(t, "(");
    for (int i = 0; i < type->rank; i++) {
        Dim d = type->dims[i];
        text_add(t, "%s%s", i ? "," : "", dim_is_static(d) || dim_is_anonymous(d) ? "" : "%");
        char *text = (char *)dim_text(t->arena, d), *to = text;
        bool has_quotes = strchr(text, '"');
        for (const char *from = text; (*to = *from); from++) to += has_quotes || *from != ' ';
        print_escaped(t, text, ",=");
    }
    text_add(t, ")%s", dtype_name(type->dtype));
}

Dim parse_extent(Model *m, const char *text) {
    Scanner s = {.cx = m->cx, .start = text, .at = text};
    Dim d = dim_parse(&m->symbols, &s);
    if (scan_peek(&s)) fail(m->cx, BAD_INPUT, "'%.40s' is not a size", text);
    return d;
}

Type parse_shape(Model *m, Bytes text, Dims *dims) {
    char *at = arena_text(&m->scratch, text), *close = strrchr(at, ')');
    DType dtype = *at == '(' && close ? dtype_named(bytes_of(close + 1)) : NO_DTYPE;
    if (!close || !torch_dtype_name(dtype)) {
        if (!close || !same_text(close + 1, "null")) fail(m->cx, BAD_INPUT, "'%.40s' is not a shape", at);
        return UNKNOWN_TYPE;
    }
    *close = 0;
    dims->rank = 0;
    for (at++; *at && !failed(m->cx); at += strcspn(at, ","), at += *at == ',') {
        at += *at == '%';
        Dim d = parse_extent(m, unescaped(&m->scratch, (Bytes){(const uint8_t *)at, strcspn(at, ",")}));
        if (dims->rank == MAX_RANK) fail(m->cx, UNSUPPORTED, "a tensor has more than %d axes", MAX_RANK);
        if (!failed(m->cx)) dims->at[dims->rank++] = dim_is_static(d) && d.value < 0 ? dim_unknown() : d;
    }
    return tensor_type(dtype, dims->rank, dims->at);
}

Attr tree_field(Arena *a, const Tree *tree) {
    if (tree->kind == TREE_PORT) return int_attr(NULL, tree->port);
    if (tree->kind == TREE_LITERAL) return list_attr(NULL, (Attrs){&tree->literal, 1});
    Attr *items = NEW(a, Attr, 2 + 2 * tree->count);
    items[0] = string_attr(NULL, tree_kinds[tree->kind]);
    items[1] = string_attr(NULL, tree->type);
    for (int64_t i = 0; i < tree->count; i++) {
        items[2 + 2 * i] = tree->children[i].key;
        items[3 + 2 * i] = tree_field(a, &tree->children[i]);
    }
    return list_attr(NULL, (Attrs){items, 2 + 2 * tree->count});
}

Tree parse_tree(Arena *a, const Attr *field, int *ports) {
    if (field->kind == ATTR_INT && field->i == *ports) return (Tree){.kind = TREE_PORT, .port = (*ports)++};
    Attrs items = field->kind == ATTR_LIST ? field->list : (Attrs){0};
    if (items.count == 1) return (Tree){.kind = TREE_LITERAL, .literal = attr_keep(a, items.at[0])};
    Tree tree = {TREE_TUPLE};
    bool sound =
        items.count && items.count % 2 == 0 && items.at[0].kind == ATTR_STRING && items.at[1].kind == ATTR_STRING;
    if (!sound) fail(a->cx, BAD_INPUT, "the nesting of the ports is malformed");
    if (failed(a->cx)) return tree;
    while (tree.kind < TREE_OBJECT && !same_text(tree_kinds[tree.kind], items.at[0].s)) tree.kind++;
    tree.type = arena_text(a, bytes_of(items.at[1].s));
    tree.count = items.count / 2 - 1;
    tree.children = NEW(a, Tree, tree.count);
    for (int64_t i = 0; i < tree.count; i++) {
        tree.children[i] = parse_tree(a, &items.at[3 + 2 * i], ports);
        tree.children[i].key = attr_keep(a, items.at[2 + 2 * i]);
    }
    return tree;
}

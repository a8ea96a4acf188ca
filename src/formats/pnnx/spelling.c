#include "formats/pnnx/spelling.h"

#include <inttypes.h>

typedef VEC(Key) Keys;

static Key key_for(const Parameter *p, const char *name) {
    return (Key){.kind = KEY_ARGUMENT, .name = name, .parameter = p, .has_default = !p->required, .preset = p->preset};
}

static Key parse_key(Scanner *s, const Schema *schema) {
    static const char marks[] = " @+!~^";
    const char *mark = strchr(marks, scan_peek(s));
    s->at += mark != NULL;
    KeyKind kind = mark ? (KeyKind)(mark - marks) : KEY_ARGUMENT;
    const char *name = scan_name(s), *argument = scan_accept(s, ":") ? scan_name(s) : name;
    const Parameter *p =
        kind == KEY_ARGUMENT || kind == KEY_WEIGHT || kind == KEY_HIDDEN ? find_argument(schema, argument) : NULL;
    if (!p && same_text(argument, "input")) p = &schema->arguments[0];
    Key key = p ? key_for(p, name) : (Key){.name = name};
    key.kind = kind;
    if (scan_peek(s) == '[') key.choices = attr_parse(&s->cx->arena, s, NULL, NULL).list;
    if (scan_accept(s, "=")) {
        key.has_default = true;
        key.preset = attr_parse(&s->cx->arena, s, NULL, NULL);
    }
    return key;
}

static Keys keys_of(Context *cx, const SpellingRow *row, const Schema *schema) {
    Keys keys = {0};
    Scanner s = {.cx = cx, .start = row->keys, .at = row->keys};
    while (row->keys && scan_peek(&s) && (!keys.count || scan_expect(&s, ",")))
        PUSH(&cx->arena, keys, parse_key(&s, schema));
    for (const Parameter *p = schema->arguments; !row->keys && p < schema->arguments + schema->argument_count; p++)
        PUSH(&cx->arena, keys,
             key_for(p, same_text(p->name, "self") && !(row->flags & SPELT_BY_SCHEMA) ? "input" : p->name));
    return keys;
}

static Spelling *add_spelling(Vocabulary *v, const SpellingRow *row, const char *type, const Op *op, int rank) {
    Context *cx = v->model->cx;
    const Schema *schema = schema_of(v->model, op);
    if (!schema) return NULL;
    Keys keys = keys_of(cx, row, schema);
    Spelling *s = COPY(
        &cx->arena, Spelling,
        (&(Spelling){
            .type = type, .op = op, .flags = row->flags, .rank = rank, .keys = keys.at, .key_count = (int)keys.count}),
        1);
    Spelling **last = (Spelling **)map_slot_int(&v->by_op, (uintptr_t)op);
    while (*last) last = &(*last)->next_of_op;
    *last = s;
    for (last = (Spelling **)map_slot(&v->by_type, bytes_of(type)); *last;) last = &(*last)->next_of_type;
    return *last = s;
}

static bool writes(const Schema *schema) {
    for (int i = 0; schema && i < schema->argument_count; i++)
        if (schema->arguments[i].written) return true;
    return false;
}

/* `name` without an overload stands for all of them that write nothing. */
static void add_overloads(Vocabulary *v, const SpellingRow *row, const char *type, const char *name, int rank) {
    const Strings *all = strchr(name, '.') ? NULL : map_get(&v->overloads, bytes_of(name));
    if (!all) add_spelling(v, row, type, foreign_op(v->model, "aten", name, 0), rank);
    for (int64_t i = 0; all && i < all->count; i++) {
        const Op *op = ends_with(all->at[i], "out") ? NULL : foreign_op(v->model, "aten", all->at[i], 0);
        if (op && !writes(schema_of(v->model, op))) add_spelling(v, row, type, op, rank);
    }
}

static char *with_digit(Arena *a, Bytes text, int digit) {
    char *copy = arena_text(a, text), *mark = strchr(copy, '#');
    if (mark) *mark = (char)('0' + digit);
    return copy;
}

/* `fft_rfft` is `torch.fft.rfft`. */
static const char *type_for(Arena *a, const char *type, const char *call) {
    if (!ends_with(type, ".")) return type;
    bool nested = starts_with(call, "fft_") || starts_with(call, "linalg_") || starts_with(call, "special_");
    char *name = arena_text(a, (Bytes){(const uint8_t *)call, strcspn(call, ".")});
    if (nested) *strchr(name, '_') = '.';
    return format(a, "%s%s", type, name);
}

static void add_row(Vocabulary *v, const SpellingRow *row) {
    Arena *a = &v->model->cx->arena;
    for (const char *at = row->calls; *at; at += strcspn(at, " "), at += *at == ' ') {
        Bytes word = {(const uint8_t *)at, strcspn(at, " ")};
        int last = memchr(word.at, '#', word.size) || strchr(row->type, '#') ? 3 : 1;
        for (int digit = 1; digit <= last; digit++) {
            const char *call = with_digit(a, word, digit),
                       *type = type_for(a, with_digit(a, bytes_of(row->type), digit), call);
            add_overloads(v, row, type, call, row->flags & SPELT_FOR_RANK ? digit + 2 : row->rank);
        }
    }
}

Vocabulary *vocabulary_new(Model *m) {
    Arena *a = &m->cx->arena;
    Vocabulary *v = COPY(a, Vocabulary, (&(Vocabulary){.model = m, .by_op = {a}, .by_type = {a}, .overloads = {a}}), 1);
    for (int64_t i = 0;; i++) {
        const char *name = schema_name(a, i);
        if (!name || !starts_with(name, "aten.")) break;
        name += strlen("aten.");
        Strings **all = (Strings **)map_slot(&v->overloads, (Bytes){(const uint8_t *)name, strcspn(name, ".")});
        if (!*all) *all = NEW(a, Strings, 1);
        PUSH(a, **all, name);
    }
    for (const SpellingRow *row = spelling_rows; row->type; row++) add_row(v, row);
    return v;
}

static const SpellingRow by_schema = {.flags = SPELT_BY_SCHEMA};

const Spelling *spellings_of_op(Vocabulary *v, const Op *op) {
    const Spelling *last = map_get_int(&v->by_op, (uintptr_t)op);
    while (last && last->next_of_op) last = last->next_of_op;
    if (!last || !(last->flags & SPELT_BY_SCHEMA))
        add_spelling(v, &by_schema, format(&v->model->cx->arena, "%s::%s", op->domain, op->name), op, 0);
    return map_get_int(&v->by_op, (uintptr_t)op);
}

const Spelling *spellings_of_type(Vocabulary *v, const char *type) {
    const char *colons = strstr(type, "::");
    if (colons && !map_get(&v->by_type, bytes_of(type))) {
        type = intern(v->model->cx, bytes_of(type));
        if (strchr(colons, '.'))
            add_spelling(v, &by_schema, type, callee_named(v->model, type), 0);
        else if (starts_with(type, "aten::"))
            add_overloads(v, &by_schema, type, colons + 2, 0);
    }
    return map_get(&v->by_type, bytes_of(type));
}

int64_t item_count(const Attr *list) {
    if (list->kind == ATTR_INTS) return list->ints.count;
    return list->kind == ATTR_FLOATS ? list->floats.count : list->kind == ATTR_LIST ? list->list.count : -1;
}

Attr item_of(const Attr *list, int64_t index) {
    if (list->kind == ATTR_INTS) return int_attr(NULL, list->ints.at[index]);
    return list->kind == ATTR_FLOATS ? float_attr(NULL, list->floats.at[index]) : list->list.at[index];
}

bool is_immaterial(const char *argument, const Attr *value) {
    static const char *const names[] = {"device",   "pin_memory",    "non_blocking", "memory_format", "requires_grad",
                                        "implicit", "cudnn_enabled", "cudnn_enable", "inplace",       "sparse_grad"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (same_text(argument, names[i])) return true;
    return same_text(argument, "layout") &&
           (value->kind == ATTR_NONE || (value->kind == ATTR_STRING && same_text(value->s, "strided")));
}

bool same_literal(Arena *scratch, const Attr *a, const Attr *b) {
    if (!attr_is_number(a) || !attr_is_number(b) || a->kind == b->kind) return attrs_equal(scratch, a, b);
    return (a->kind == ATTR_FLOAT ? a->f : (double)a->i) == (b->kind == ATTR_FLOAT ? b->f : (double)b->i);
}

const char *torch_dtype_name(DType t) {
    static const char *const names[DTYPE_COUNT] = {
        [BOOL] = "torch.bool",
        [I8] = "torch.int8",
        [U8] = "torch.uint8",
        [I16] = "torch.short",
        [U16] = "torch.uint16",
        [I32] = "torch.int",
        [U32] = "torch.uint32",
        [I64] = "torch.long",
        [U64] = "torch.uint64",
        [F8E4M3FN] = "torch.float8_e4m3fn",
        [F8E4M3FNUZ] = "torch.float8_e4m3fnuz",
        [F8E5M2] = "torch.float8_e5m2",
        [F8E5M2FNUZ] = "torch.float8_e5m2fnuz",
        [F8E8M0] = "torch.float8_e8m0fnu",
        [F16] = "torch.half",
        [BF16] = "torch.bfloat16",
        [F32] = "torch.float",
        [F64] = "torch.double",
        [C32] = "torch.complex32",
        [C64] = "torch.complex64",
        [C128] = "torch.complex128",
    };
    return names[t];
}

Strings recurrent_weight_names(Arena *a, int64_t layers, bool bidirectional, bool biased, bool projected) {
    const char *const stems[] = {"weight_ih", "weight_hh", biased ? "bias_ih" : NULL, biased ? "bias_hh" : NULL,
                                 projected ? "weight_hr" : NULL};
    Strings names = {0};
    for (int64_t layer = 0; layer < layers; layer++)
        for (int reverse = 0; reverse <= bidirectional; reverse++)
            for (int i = 0; i < COUNT_OF(stems); i++)
                if (stems[i])
                    PUSH(a, names, format(a, "%s_l%" PRId64 "%s", stems[i], layer, reverse ? "_reverse" : ""));
    return names;
}

/* From an operator to the call that it spells. Of the spellings that have its type, the one whose parameters its
 * arguments fit best is taken, as Python takes an overload. */
#include "read/pnnx/reader.h"

typedef enum { MISFIT, CONVERTIBLE, CLOSE, EXACT } Fit;

typedef struct {
    Reader *reader;
    const Line *line;
    const Spelling *spelling;
    AttrList arguments; /* under the schema's names */
    int64_t next_operand, weights_taken, score;
} Binding;

static Fit fit_item(const Reader *r, const Parameter *p, const Attr *given) {
    const Value *v = value_of(r, given);
    AttrKind kind = given->kind;
    if (kind == ATTR_NONE) return p->optional ? EXACT : MISFIT;
    if (v && !holds_number(v))
        return p->kind == TAKES_TENSOR ? EXACT : p->kind == TAKES_INT && rank_of(v) < 1 ? CONVERTIBLE : MISFIT;
    if (v) kind = dtype_of(v) == F64 ? ATTR_FLOAT : dtype_of(v) == BOOL ? ATTR_BOOL : ATTR_INT;
    bool whole = kind == ATTR_INT || kind == ATTR_BOOL, number = whole || kind == ATTR_FLOAT || kind == ATTR_TENSOR;
    switch (p->kind) {
    case TAKES_TENSOR: return number ? CONVERTIBLE : MISFIT;
    case TAKES_SCALAR: return number ? EXACT : MISFIT;
    case TAKES_INT: return kind == ATTR_INT ? EXACT : whole ? CONVERTIBLE : MISFIT;
    case TAKES_FLOAT: return kind == ATTR_FLOAT ? EXACT : whole ? CLOSE : MISFIT;
    case TAKES_BOOL: return kind == ATTR_BOOL ? EXACT : whole ? CONVERTIBLE : MISFIT;
    case TAKES_DTYPE: return kind == ATTR_DTYPE ? EXACT : MISFIT;
    default: return kind == ATTR_STRING ? EXACT : MISFIT;
    }
}

/* One number stands for a list: as long as the schema says, or as there are spatial axes to resize. */
static Attr as_list(const Binding *b, const Key *key, Attr item) {
    const Value *x = b->arguments.count ? value_of(b->reader, &b->arguments.at[0]) : NULL;
    bool spatial = x && (same_text(key->parameter->name, "output_size") || same_text(key->name, "scale_factor"));
    int64_t count = max_int(key->parameter->length ? key->parameter->length : spatial ? rank_of(x) - 2 : 1, 1);
    Attr *items = NEW(b->reader->arena, Attr, count);
    for (int64_t i = 0; i < count; i++) items[i] = item;
    return list_attr(NULL, (Attrs){items, count});
}

static bool give(Binding *b, const Key *key, Attr given) {
    const Parameter *p = key->parameter;
    for (int64_t i = 0; i < key->choices.count; i++)
        if (attrs_equal(b->reader->arena, &given, &key->choices.at[i])) given = int_attr(NULL, i);
    Fit fit = EXACT;
    if (p->list && given.kind != ATTR_NONE && item_count(&given) < 0) {
        given = as_list(b, key, given);
        fit = CONVERTIBLE;
    }
    for (int64_t i = 0; p->list && i < item_count(&given); i++) {
        Attr item = item_of(&given, i);
        fit = (Fit)min_int(fit, fit_item(b->reader, p, &item));
    }
    if (!p->list || given.kind == ATTR_NONE) fit = fit_item(b->reader, p, &given);
    given.name = p->name;
    PUSH(b->reader->arena, b->arguments, given);
    b->score -= EXACT - (int)fit;
    return fit != MISFIT;
}

/* A list of tensors takes all that are left, unless the next is a list itself. */
static Attr next_operand(Binding *b, const Parameter *p) {
    const AttrList *operands = &b->line->operands;
    Attr first = operands->at[b->next_operand++];
    if (!p->list || p->kind != TAKES_TENSOR || first.kind == ATTR_LIST) return first;
    Attrs rest = {&operands->at[b->next_operand - 1], operands->count - b->next_operand + 1};
    b->next_operand = operands->count;
    return list_attr(NULL, rest);
}

static bool bind_key(Binding *b, const Key *key) {
    const AttrList *list = key->kind == KEY_WEIGHT ? &b->line->weights : &b->line->arguments;
    const Attr *found = attr_find((Attrs){list->at, list->count}, key->name);
    Attr given = found ? *found : (Attr){0};
    const Parameter *p = key->parameter;
    b->weights_taken += found && key->kind == KEY_WEIGHT;
    if (key->kind == KEY_DERIVED) return true;
    if (key->kind >= KEY_HIDDEN) {
        bool holds =
            given.kind == ATTR_NONE ? key->kind != KEY_CHOSEN : same_literal(b->reader->arena, &given, &key->preset);
        b->score -= !holds;
        return p ? holds && give(b, key, key->preset) : holds || (same_text(key->name, "return_indices") && !given.i);
    }
    if (!found && key->kind == KEY_ARGUMENT && b->next_operand < b->line->operands.count) given = next_operand(b, p);
    if (!p->required && (given.kind == ATTR_NONE || is_immaterial(p->name, &given)) &&
        (!found || !p->optional || p->preset.kind == ATTR_NONE))
        return true;
    return give(b, key, given.kind == ATTR_NONE && key->has_default && !(found && p->optional) ? key->preset : given);
}

static bool has_key(const Spelling *s, const char *name) {
    for (int i = 0; i < s->key_count; i++)
        if (s->keys[i].kind != KEY_WEIGHT && same_text(s->keys[i].name, name)) return true;
    return false;
}

/* What the schema requires and Python does not show changes no value. */
static void give_the_rest(Binding *b) {
    const Schema *schema = schema_of(b->reader->model, b->spelling->op);
    AttrList ordered = {0};
    for (const Parameter *p = schema->arguments; p < schema->arguments + schema->argument_count; p++) {
        const Attr *given = attr_find((Attrs){b->arguments.at, b->arguments.count}, p->name);
        Attr filler = p->kind == TAKES_DEVICE ? string_attr(p->name, "cpu")
                                              : (Attr){p->name, p->kind == TAKES_BOOL ? ATTR_BOOL : ATTR_NONE};
        if (given || p->required) PUSH(b->reader->arena, ordered, given ? *given : filler);
    }
    b->arguments = ordered;
}

static bool bind_line(Binding *b) {
    const Spelling *s = b->spelling;
    const Line *line = b->line;
    for (const Attr *given = line->arguments.at; given < line->arguments.at + line->arguments.count; given++) {
        if (has_key(s, given->name)) continue;
        if (given->kind != ATTR_NONE && !is_immaterial(given->name, given)) return false;
        b->score--;
    }
    for (int i = 0; i < s->key_count; i++)
        if (!bind_key(b, &s->keys[i])) return false;
    const Value *x = b->arguments.count ? value_of(b->reader, &b->arguments.at[0]) : NULL;
    if (s->rank && x && rank_of(x) != UNKNOWN_RANK && rank_of(x) != s->rank) return false;
    return b->next_operand == line->operands.count && b->weights_taken == line->weights.count;
}

Values read_call(Reader *r, Line *line) {
    Binding best = {0};
    for (const Spelling *s = spellings_of_type(r->vocabulary, line->type); s; s = s->next_of_type) {
        Binding b = {.reader = r, .line = line, .spelling = s};
        if (bind_line(&b) && (!best.spelling || b.score > best.score)) best = b;
    }
    if (!best.spelling || failed(r->cx)) return (Values){0};
    give_the_rest(&best);
    Node *n = build_call(&r->builder, best.spelling->op, (Attrs){best.arguments.at, best.arguments.count}, r->values.at,
                         (int)line->outputs.count);
    node_append(n);
    return outputs_of(n);
}

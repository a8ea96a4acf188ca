/* Calls of PyTorch's operators. The code names no overload, so the one whose parameters the arguments fit best is
 * taken. */
#include "read/torchscript/script.h"

enum { MISFIT = -1000, FIRST_WITH_TRUE_DIVISION = 4 };

static const DType DTYPES[] = {U8, I8, I16, I32, I64, F16, F32, F64, C32, C64, C128, BOOL, [15] = BF16};

int64_t dtype_code(DType dtype) {
    for (int i = 0; i < COUNT_OF(DTYPES); i++)
        if (DTYPES[i] == dtype) return i;
    return -1;
}

static ItemKind number_kind(Item x) { return x.kind == ITEM_NUMBER ? kind_for(dtype_of(x.tracked->value)) : x.kind; }

/* 0 for an exact fit, and less for each conversion. */
static int fit_one(const Parameter *p, Item x) {
    ItemKind kind = number_kind(x);
    if (kind == ITEM_NONE) return p->optional ? 0 : MISFIT;
    switch (p->kind) {
    case TAKES_TENSOR: return kind == ITEM_TENSOR ? 0 : is_number(x) ? -8 : MISFIT;
    case TAKES_SCALAR: return is_number(x) ? -1 : MISFIT;
    case TAKES_INT: return kind == ITEM_INT ? 0 : MISFIT;
    case TAKES_FLOAT: return kind == ITEM_FLOAT ? 0 : kind == ITEM_INT ? -2 : MISFIT;
    case TAKES_BOOL: return kind == ITEM_BOOL ? 0 : x.kind == ITEM_INT && p->list ? -2 : MISFIT;
    case TAKES_STRING:
    case TAKES_DEVICE: return kind == ITEM_TEXT ? 0 : MISFIT;
    default: return x.kind == ITEM_INT && p->kind != TAKES_OTHER ? -1 : MISFIT;
    }
}

static int fit(const Parameter *p, Item x) {
    if (!p->list || x.kind == ITEM_NONE) return fit_one(p, x);
    if (!is_sequence(x)) return p->length ? fit_one(p, x) - 4 : MISFIT;
    int worst = 0;
    for (int64_t i = 0; i < x.items->count; i++) worst = (int)min_int(worst, fit_one(p, x.items->at[i]));
    return worst;
}

/* Null where it is not given. */
static const Item *given_for(const Schema *schema, int place, Arguments arguments) {
    if (place < arguments.count && !arguments.at[place].keyword && !schema->arguments[place].keyword_only)
        return &arguments.at[place];
    for (int64_t i = 0; i < arguments.count; i++)
        if (arguments.at[i].keyword && same_text(arguments.at[i].keyword, schema->arguments[place].name))
            return &arguments.at[i];
    return NULL;
}

static int64_t fit_all(const Schema *schema, Arguments arguments) {
    int64_t score = 0, taken = 0;
    for (int i = 0; i < schema->argument_count; i++) {
        const Parameter *p = &schema->arguments[i];
        const Item *given = given_for(schema, i, arguments);
        taken += given != NULL;
        score += given ? fit(p, *given) : p->required ? MISFIT : 0;
    }
    return taken == arguments.count ? score : MISFIT;
}

typedef VEC(const Op *) Overloads;

static const Overloads *overloads_of(Script *s, const char *name) {
    Overloads *found = map_get(&s->overloads, bytes_of(name));
    if (found) return found;
    *map_slot(&s->overloads, bytes_of(name)) = found = NEW(s->arena, Overloads, 1);
    const char *prefix = format(s->arena, "%s.", name);
    for (int64_t i = first_schema_from(prefix);; i++) {
        char *full = (char *)schema_name(s->arena, i), *dot = full ? strchr(full, '.') : NULL;
        if (!dot || !starts_with(full, prefix)) return found;
        *dot = 0;
        PUSH(s->arena, *found, foreign_op(s->model, full, dot + 1, 0));
    }
}

typedef struct {
    Script *script;
    VEC(Tracked *) operands;
    VEC(Attr) arguments;
} Binding;

static Attr named_by(Script *s, int64_t code, const char *const *names, int count) {
    if (code >= 0 && code < count) return ATTR(NULL, names[code]);
    unsupported(s, "it asks for a sparse or an unknown layout" EXPORT_INSTEAD);
    return (Attr){0};
}

static Attr bind(Binding *b, ParameterKind kind, Item x) {
    static const char *const FORMATS[] = {"contiguous_format", "preserve_format", "channels_last", "channels_last_3d"};
    Script *s = b->script;
    if (is_sequence(x)) {
        Attr *items = NEW(s->arena, Attr, x.items->count);
        for (int64_t i = 0; i < x.items->count && take_steps(s, 1); i++) items[i] = bind(b, kind, x.items->at[i]);
        return list_attr(NULL, (Attrs){items, x.items->count});
    }
    if (x.kind == ITEM_TENSOR || x.kind == ITEM_NUMBER) {
        PUSH(s->arena, b->operands, newest(x));
        return input_attr(NULL, (int)b->operands.count - 1);
    }
    if (x.kind == ITEM_TEXT) return ATTR(NULL, kind == TAKES_DEVICE ? "cpu" : intern(s->cx, bytes_of(x.text)));
    if (x.kind == ITEM_FLOAT) return ATTR(NULL, x.f);
    if (x.kind != ITEM_INT) return x.kind == ITEM_BOOL ? (Attr){.kind = ATTR_BOOL, .i = x.i} : (Attr){0};
    if (kind == TAKES_MEMORY_FORMAT) return named_by(s, x.i, FORMATS, COUNT_OF(FORMATS));
    if (kind == TAKES_LAYOUT) return named_by(s, x.i, (const char *[]){"strided"}, 1);
    if (kind != TAKES_DTYPE) return ATTR(NULL, x.i);
    if (x.i < 0 || x.i >= COUNT_OF(DTYPES) || !DTYPES[x.i])
        unsupported(s, "it asks for a quantized or an unknown dtype" EXPORT_INSTEAD);
    return (Attr){.kind = ATTR_DTYPE, .i = failed(s->cx) ? F32 : DTYPES[x.i]};
}

static void add_argument(Binding *b, const char *name, ParameterKind kind, Item x) {
    Attr attr = bind(b, kind, x);
    attr.name = name;
    PUSH(b->script->arena, b->arguments, attr);
}

static Item finish(Binding *b, const Op *op) {
    if (failed(b->script->cx)) return new_container(b->script, ITEM_TUPLE);
    return add_call(b->script, op, (Attrs){b->arguments.at, b->arguments.count}, b->operands.at,
                    (int)b->operands.count);
}

/* A trace stores a Python number as a tensor of 64 bits, which would widen a tensor without axes. Only sizes, which a
 * trace also holds in tensors, need those bits. */
static Item as_traced(Script *s, const Parameter *p, Item x, Arguments arguments) {
    if (x.kind != ITEM_TENSOR || !newest(x)->was_number || !same_text(p->name, "other") ||
        arguments.at[0].kind != ITEM_TENSOR)
        return x;
    const Value *self = newest(arguments.at[0])->value;
    if (!rank_of(self) && is_integer(dtype_of(self)) && is_float(dtype_of(x.tracked->value))) return x;
    Attr literal = literal_of(s->arena, x.tracked->value);
    return literal.kind == ATTR_FLOAT  ? (Item){.kind = ITEM_FLOAT, .f = literal.f}
           : literal.kind == ATTR_BOOL ? bool_item(literal.i)
                                       : int_item(literal.i);
}

static bool are_integers(Arguments arguments) {
    for (int64_t i = 0; i < arguments.count; i++)
        if (arguments.at[i].kind == ITEM_TENSOR ? !is_integer(dtype_of(arguments.at[i].tracked->value))
                                                : number_kind(arguments.at[i]) != ITEM_INT)
            return false;
    return true;
}

Item call_operator(Script *s, const char *name, Arguments arguments) {
    if (s->version < FIRST_WITH_TRUE_DIVISION && same_text(name, "aten.div") && arguments.count == 2 &&
        are_integers(arguments))
        return call_operator(
            s, name,
            GIVEN(arguments.at[0], arguments.at[1], {.kind = ITEM_TEXT, .text = "trunc", .keyword = "rounding_mode"}));
    const Overloads *overloads = overloads_of(s, name);
    const Op *best = NULL;
    int64_t best_score = MISFIT / 2;
    for (int64_t i = 0; i < overloads->count && arguments.count <= MAX_PARAMETERS + 8; i++) {
        const Schema *schema = schema_of(s->model, overloads->at[i]);
        int64_t score = schema ? fit_all(schema, arguments) : MISFIT;
        if (score > best_score) best = overloads->at[i];
        best_score = max_int(best_score, score);
    }
    const Schema *schema = best ? schema_of(s->model, best) : NULL;
    if (!schema)
        return unsupported(s, "%s is not supported%s" EXPORT_INSTEAD, name,
                           overloads->count ? " on such arguments" : "");
    Binding b = {.script = s};
    for (int i = 0; i < schema->argument_count; i++) {
        const Parameter *p = &schema->arguments[i];
        const Item *given = given_for(schema, i, arguments);
        if (given) add_argument(&b, p->name, p->kind, as_traced(s, p, *given, arguments));
    }
    Item results = finish(&b, best);
    if (schema->result_count != 1) return schema->result_count ? results : none_item();
    if (schema->results[0].list) results.kind = ITEM_LIST;
    return schema->results[0].list ? results : results.items->count ? results.items->at[0] : (Item){0};
}

Item call_on_numbers(Script *s, const char *name, Arguments arguments) {
    static const char *const NAMES[] = {"a", "b"};
    Binding b = {.script = s};
    for (int i = 0; i < arguments.count; i++) {
        if (i >= COUNT_OF(NAMES) || !is_number(arguments.at[i]))
            return damaged(s, "%s is called on what are not one or two numbers", name);
        add_argument(&b, NAMES[i], TAKES_SCALAR, arguments.at[i]);
    }
    Item results = finish(&b, callee_named(s->model, name));
    return results.items->count ? results.items->at[0] : (Item){0};
}

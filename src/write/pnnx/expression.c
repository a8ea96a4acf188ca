/* A call as people write it: with Python's operators and subscripts, and without the arguments at their default. */
#include "write/pnnx/code.h"

#include <inttypes.h>
#include <math.h>

static const struct {
    const char *symbol, *calls;
    Precedence precedence;
} binary_operators[] = {
    {.symbol = "+", .calls = "add", .precedence = SUM},
    {.symbol = "-", .calls = "sub rsub", .precedence = SUM},
    {.symbol = "*", .calls = "mul", .precedence = PRODUCT},
    {.symbol = "/", .calls = "div", .precedence = PRODUCT},
    {.symbol = "//", .calls = "floor_divide", .precedence = PRODUCT},
    {.symbol = "%", .calls = "remainder", .precedence = PRODUCT},
    {.symbol = "@", .calls = "matmul", .precedence = PRODUCT},
    {.symbol = "**", .calls = "pow", .precedence = POWER},
    {.symbol = "<<", .calls = "__lshift__", .precedence = SHIFT},
    {.symbol = ">>", .calls = "__rshift__", .precedence = SHIFT},
    {.symbol = "&", .calls = "bitwise_and __and__", .precedence = BIT_AND},
    {.symbol = "^", .calls = "bitwise_xor __xor__", .precedence = BIT_XOR},
    {.symbol = "|", .calls = "bitwise_or __or__", .precedence = BIT_OR},
    {.symbol = "==", .calls = "eq", .precedence = COMPARISON},
    {.symbol = "!=", .calls = "ne", .precedence = COMPARISON},
    {.symbol = "<", .calls = "lt", .precedence = COMPARISON},
    {.symbol = "<=", .calls = "le", .precedence = COMPARISON},
    {.symbol = ">", .calls = "gt", .precedence = COMPARISON},
    {.symbol = ">=", .calls = "ge", .precedence = COMPARISON},
};

static Code atom(const char *text) { return (Code){text, ATOM}; }
static const char *within(Arena *a, Code c, Precedence least) {
    return c.precedence < least ? format(a, "(%s)", c.text) : c.text;
}

const char *joined(Arena *a, Strings items) {
    Text t = {.arena = a};
    for (int64_t i = 0; i < items.count; i++) text_add(&t, "%s%s", i ? ", " : "", items.at[i]);
    return text_of(&t);
}

const char *tuple_of(Arena *a, Strings items) {
    return format(a, items.count == 1 ? "(%s,)" : "(%s)", joined(a, items));
}

static Code float_code(Script *s, double x) {
    Text t = {.arena = s->arena};
    s->uses_math |= !isfinite(x);
    if (isfinite(x))
        text_add_float(&t, x);
    else
        text_add(&t, "%s", isnan(x) ? "math.nan" : x < 0 ? "-math.inf" : "math.inf");
    if (!strpbrk(t.at, ".e")) text_add(&t, ".0");
    return (Code){t.at, *t.at == '-' ? UNARY : ATOM};
}

static Code attr_code(Script *s, const Node *n, const Attr *value);

static Strings item_codes(Script *s, const Node *n, const Attr *list, bool of_bools) {
    Strings items = {0};
    for (int64_t i = 0; i < item_count(list); i++) {
        Attr item = item_of(list, i);
        if (of_bools && item.kind == ATTR_INT) item.kind = ATTR_BOOL;
        PUSH(s->arena, items, attr_code(s, n, &item).text);
    }
    return items;
}

static Code attr_code(Script *s, const Node *n, const Attr *value) {
    switch (value->kind) {
    case ATTR_NONE: return atom("None");
    case ATTR_BOOL: return atom(value->i ? "True" : "False");
    case ATTR_INT: return (Code){format(s->arena, "%" PRId64, value->i), value->i < 0 ? UNARY : ATOM};
    case ATTR_FLOAT: return float_code(s, value->f);
    case ATTR_STRING: return atom(quoted(s->arena, value->s));
    case ATTR_DTYPE: return atom(torch_dtype_name((DType)value->i));
    case ATTR_INPUT: return n ? value_code(s, n->in[value->i]) : atom("None");
    case ATTR_TENSOR: {
        const double *parts = value->tensor->data;
        return atom(format(s->arena, "complex(%s, %s)", float_code(s, parts[0]).text, float_code(s, parts[1]).text));
    }
    default: return atom(tuple_of(s->arena, item_codes(s, n, value, false)));
    }
}

Code literal_code(Script *s, const Attr *literal) { return attr_code(s, NULL, literal); }

Code value_code(Script *s, const Value *v) {
    if (s->variables[v->id]) return atom(s->variables[v->id]);
    if (v->producer) return call_code(s, &s->listing->operators[v->producer->id]);
    Attr literal = literal_of(s->arena, v);
    return literal_code(s, &literal);
}

/* `3` for `(3, 3)`, where one number stands for a list. */
static bool is_one_number(const Operator *o, const Field *f) {
    const Parameter *p = f->key->parameter;
    int64_t count = item_count(&f->value);
    if (count < 1 || f->value.kind == ATTR_LIST || o->spelling->flags & SPELT_BY_SCHEMA) return false;
    bool repeats = !p || same_text(f->key->name, "scale_factor");
    if (!repeats && p->length != count && !(count == 1 && o->member && !same_text(p->name, "pad"))) return false;
    for (int64_t i = 1; i < count; i++)
        if (item_of(&f->value, i).i != item_of(&f->value, 0).i) return false;
    return true;
}

static Code field_code(Script *s, const Operator *o, const Field *f) {
    const Parameter *p = f->key->parameter;
    Attr value = is_one_number(o, f) ? item_of(&f->value, 0) : f->value;
    if (p && (p->kind == TAKES_LAYOUT || p->kind == TAKES_MEMORY_FORMAT) && value.kind == ATTR_STRING)
        return atom(format(s->arena, "getattr(torch, %s)", quoted(s->arena, value.s)));
    if (!p || item_count(&value) < 0) return attr_code(s, o->node, &value);
    Strings items = item_codes(s, o->node, &value, p->kind == TAKES_BOOL);
    return atom(p->kind == TAKES_TENSOR && !o->member ? format(s->arena, "[%s]", joined(s->arena, items))
                                                      : tuple_of(s->arena, items));
}

static bool is_operand(const Field *f) { return f->key->parameter && f->key->parameter->kind == TAKES_TENSOR; }

/* `torch.ops` has names that Python forbids, such as `from`, so there only what has to be named is. */
static bool goes_by_name(const Operator *o, const Field *f) {
    const Key *key = f->key;
    if (key->parameter && key->parameter->keyword_only) return true;
    if (o->spelling->flags & SPELT_BY_SCHEMA) return false;
    bool ends_call = f == &o->fields.at[o->fields.count - 1] || f[1].key->has_default;
    bool is_axis = same_text(key->name, "dim") && ends_call && !calls_one_of(o->node, "sym_size squeeze unsqueeze");
    return key->has_default || is_axis || f->value.kind == ATTR_BOOL;
}

/* The arguments from field `first` on. A module's constructor takes no operands. */
static Strings argument_codes(Script *s, const Operator *o, int64_t first) {
    Strings codes = {0};
    int64_t placed = 0; /* by schema, those before the last positional argument are given even at their default */
    for (int64_t i = 0; o->spelling->flags & SPELT_BY_SCHEMA && i < o->fields.count; i++)
        if (!o->fields.at[i].at_default && !goes_by_name(o, &o->fields.at[i])) placed = i;
    bool by_name = false;
    for (int64_t i = first; i < o->fields.count; i++) {
        const Field *f = &o->fields.at[i];
        if (o->member && is_operand(f)) continue;
        bool left_out = f->at_default && i >= placed;
        by_name |= left_out || goes_by_name(o, f);
        if (left_out) continue;
        const char *code = field_code(s, o, f).text;
        PUSH(s->arena, codes, by_name ? format(s->arena, "%s=%s", f->key->name, code) : code);
    }
    return codes;
}

const char *constructor_code(Script *s, const Operator *o) {
    Strings codes = argument_codes(s, o, 0);
    DType dtype = o->weights.count ? o->weights.at[0].tensor->dtype : F32;
    if (dtype != F32) PUSH(s->arena, codes, format(s->arena, "dtype=%s", torch_dtype_name(dtype)));
    return format(s->arena, "%s(%s)", o->spelling->type, joined(s->arena, codes));
}

static bool has_type(const Operator *o, const char *type) { return same_text(o->spelling->type, type); }

static Code module_call(Script *s, const Operator *o) {
    Strings codes = {0};
    for (const Field *f = o->fields.at; f < o->fields.at + o->fields.count; f++) {
        if (!is_operand(f)) continue;
        const char *code = field_code(s, o, f).text;
        PUSH(s->arena, codes, f->key->parameter->keyword_only ? format(s->arena, "%s=%s", f->key->name, code) : code);
    }
    bool drops_weights = has_type(o, "nn.MultiheadAttention") && o->node->out_count == 1;
    return atom(format(s->arena, drops_weights ? "self.%s(%s, need_weights=False)[0]" : "self.%s(%s)", o->member,
                       joined(s->arena, codes)));
}

/* How many fields there are, up to the last that is not at its default. */
static int64_t given_fields(const Operator *o) {
    int64_t count = o->fields.count;
    while (count && o->fields.at[count - 1].at_default) count--;
    return count;
}

static bool is_tensor(const Operator *o, int field) {
    const Attr *value = &o->fields.at[field].value;
    return value->kind == ATTR_INPUT && !holds_number(o->node->in[value->i]);
}

/* No text where Python has no operator for it. */
static Code operator_code(Script *s, const Operator *o) {
    const char *own = o->number ? o->number->python : "";
    int64_t count = given_fields(o);
    if (!count || count > 2 || !(o->number || is_tensor(o, 0) || is_tensor(o, (int)count - 1))) return (Code){0};
    const char *sign = calls_one_of(o->node, "neg") ? "-" : calls_one_of(o->node, "bitwise_not") ? "~" : own;
    if (count == 1 && *sign && strchr("+-~", *sign))
        return (Code){format(s->arena, "%s%s", sign, within(s->arena, field_code(s, o, &o->fields.at[0]), POWER)),
                      UNARY};
    for (int i = 0; count == 2 && i < COUNT_OF(binary_operators); i++) {
        if (!same_text(own, binary_operators[i].symbol) && !calls_one_of(o->node, binary_operators[i].calls)) continue;
        Precedence p = binary_operators[i].precedence;
        bool reversed = calls_one_of(o->node, "rsub");
        const char *left =
            within(s->arena, field_code(s, o, &o->fields.at[reversed]), p + (p == POWER || p == COMPARISON));
        const char *right = within(s->arena, field_code(s, o, &o->fields.at[!reversed]), p == POWER ? UNARY : p + 1);
        return (Code){format(s->arena, "%s %s %s", left, binary_operators[i].symbol, right), p};
    }
    return (Code){0};
}

/* The subscripts of each axis; null where it is taken whole. */
typedef struct {
    const char *at[MAX_RANK];
    int rank;
} Subscripts;

static const char *limit_code(Script *s, const Operator *o, int field, int64_t open) {
    const Field *f = &o->fields.at[field];
    return f->value.kind == ATTR_NONE || (f->value.kind == ATTR_INT && f->value.i == open) ? ""
                                                                                           : field_code(s, o, f).text;
}

static const char *range_code(Script *s, const Operator *o) {
    const char *step = limit_code(s, o, 4, 1);
    return format(s->arena, "%s:%s%s%s", limit_code(s, o, 2, 0), limit_code(s, o, 3, INT64_MAX), *step ? ":" : "",
                  step);
}

/* Adds that of a `slice` or a `select`, if its axis is known and free. */
static bool add_subscript(Script *s, const Operator *o, Subscripts *subscripts) {
    const Attr *dim = &o->fields.at[1].value;
    int64_t axis = dim->i < 0 ? dim->i + subscripts->rank : dim->i;
    if (dim->kind != ATTR_INT || axis < 0 || axis >= MAX_RANK || subscripts->at[axis]) return false;
    subscripts->at[axis] = calls_one_of(o->node, "select") ? field_code(s, o, &o->fields.at[2]).text : range_code(s, o);
    return true;
}

/* Python reads an index of rank 0 as a number, which may put the other indices' axes elsewhere. */
static bool add_indices(Script *s, const Operator *o, Subscripts *subscripts) {
    const Attr *indices = &o->fields.at[1].value;
    if (indices->kind != ATTR_LIST || indices->list.count > MAX_RANK) return false;
    for (int64_t i = 0; i < indices->list.count; i++) {
        const Value *index = indices->list.at[i].kind == ATTR_INPUT ? o->node->in[indices->list.at[i].i] : NULL;
        if (index && rank_of(index) < 1) return false;
        if (index) subscripts->at[i] = value_code(s, index).text;
        if (index && rank_of(index) > 1 && !is_integer(dtype_of(index))) subscripts->rank = UNKNOWN_RANK;
    }
    return true;
}

static const char *subscripts_text(Arena *a, const Subscripts *subscripts) {
    int first = 0, end = MAX_RANK;
    while (end > 1 && (!subscripts->at[end - 1] || same_text(subscripts->at[end - 1], ":"))) end--;
    while (first < end && !subscripts->at[first]) first++;
    bool trailing = first > 1 && end == subscripts->rank;
    Strings items = {0};
    if (trailing) PUSH(a, items, "...");
    for (int i = trailing ? first : 0; i < end; i++) PUSH(a, items, subscripts->at[i] ? subscripts->at[i] : ":");
    return joined(a, items);
}

/* Slices of other axes that feed it join in. No text where it is not a subscript. */
static Code subscript_code(Script *s, const Operator *o) {
    bool indexes = has_type(o, "Tensor.index");
    if (!indexes && !has_type(o, "Tensor.slice") && !has_type(o, "Tensor.select")) return (Code){0};
    const Value *x = o->node->in[0];
    Subscripts subscripts = {.rank = rank_of(x)};
    if (!(indexes ? add_indices : add_subscript)(s, o, &subscripts)) return (Code){0};
    while (!indexes && !s->variables[x->id] && x->producer) {
        const Operator *inner = &s->listing->operators[x->producer->id];
        if (!has_type(inner, "Tensor.slice") || !add_subscript(s, inner, &subscripts)) break;
        x = inner->node->in[0];
    }
    return atom(
        format(s->arena, "%s[%s]", within(s->arena, value_code(s, x), ATOM), subscripts_text(s->arena, &subscripts)));
}

static Code method_call(Script *s, const Operator *o) {
    const Field *sizes = o->fields.count == 2 ? &o->fields.at[1] : NULL;
    bool spread = sizes && item_count(&sizes->value) > 0 &&
                  calls_one_of(o->node, "reshape view _unsafe_view permute expand repeat");
    Strings codes = spread ? item_codes(s, o->node, &sizes->value, false) : argument_codes(s, o, 1);
    return atom(format(s->arena, "%s%s(%s)", within(s->arena, field_code(s, o, &o->fields.at[0]), ATOM),
                       strchr(o->spelling->type, '.'), joined(s->arena, codes)));
}

Code call_code(Script *s, const Operator *o) {
    const Op *op = o->node->op;
    if (o->member) return module_call(s, o);
    Code code = operator_code(s, o);
    if (!code.text) code = subscript_code(s, o);
    if (code.text) return code;
    Operator plain = *o;
    if (has_type(o, "Tensor.index") || has_type(o, "Tensor.slice")) { /* These are no methods. */
        while (plain.spelling->next_of_op) plain.spelling = plain.spelling->next_of_op;
    } else if (starts_with(o->spelling->type, "Tensor.") || o->spelling->flags & SPELT_AS_METHOD) {
        return method_call(s, o);
    }
    const char *function = o->number ? o->number->python : o->spelling->type;
    if (!o->number && plain.spelling->flags & SPELT_BY_SCHEMA)
        function = format(s->arena, "torch.ops.%s.%s", op->domain, op->name);
    s->uses_math |= starts_with(function, "math.");
    return atom(format(s->arena, "%s(%s)", function, joined(s->arena, argument_codes(s, &plain, 0))));
}

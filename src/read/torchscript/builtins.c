/* What TorchScript does without an operator on tensors: with numbers, lists, dicts, texts and types. */
#include "read/torchscript/script.h"

enum { DEEPEST_COMPARISON = 8 };

typedef struct Builtin Builtin;

/* It gets at least `least` arguments, and the first is of one of the `kinds`. */
struct Builtin {
    const char *names; /* with spaces between them */
    unsigned kinds;
    int least;
    Item (*call)(Script *s, const Builtin *row, Arguments a);
    const char *data;
};

#define KIND(kind) (1U << (kind))
enum {
    NUMBERS = KIND(ITEM_BOOL) | KIND(ITEM_INT) | KIND(ITEM_FLOAT) | KIND(ITEM_NUMBER),
    SEQUENCES = KIND(ITEM_TUPLE) | KIND(ITEM_LIST),
    TENSORS = KIND(ITEM_TENSOR),
    DICTS = KIND(ITEM_DICT),
    ANYTHING = KIND(ITEM_UNDECIDED) - 1,
};

static const Value *value_in(Item x) { return newest(x)->value; }
static Item operate(Script *s, const char *name, Item a, Item b) { return call_on_numbers(s, name, GIVEN(a, b)); }

/* Numbers. */

static Item on_numbers(Script *s, const Builtin *row, Arguments a) {
    bool has_tensor = a.count > 1 && a.at[1].kind == ITEM_TENSOR;
    return has_tensor ? call_operator(s, format(s->arena, "aten.%.*s", (int)strcspn(row->names, " "), row->names), a)
                      : call_on_numbers(s, row->data, a);
}

/* A trace holds a size in a tensor, and takes it out again by these. */
static Item convert(Script *s, const Builtin *row, Arguments a) {
    Item x = a.at[0].kind == ITEM_TENSOR ? call_operator(s, "aten.item", GIVEN(a.at[0])) : a.at[0];
    if (!row->data || !is_number(x)) return x;
    if (same_text(row->names, "bool")) return operate(s, row->data, x, int_item(0));
    bool is_whole = x.kind == ITEM_INT || (x.kind == ITEM_NUMBER && dtype_of(value_in(x)) == I64);
    return is_whole && same_text(row->names, "int") ? x : call_on_numbers(s, row->data, GIVEN(x));
}

static Item to_tensor(Script *s, const Builtin *row, Arguments a) {
    Item x = a.at[0];
    DType dtype = x.kind == ITEM_NUMBER  ? dtype_of(value_in(x))
                  : x.kind == ITEM_FLOAT ? F64
                  : x.kind == ITEM_BOOL  ? BOOL
                                         : I64;
    Item code = int_item(dtype_code(row->data && dtype == F64 ? F32 : dtype));
    code.keyword = "dtype";
    return call_operator(s, "aten.scalar_tensor", GIVEN(x, code));
}

static Item nested_tensor(Script *s, Item x, int depth) {
    if (is_number(x)) return to_tensor(s, &(Builtin){0}, GIVEN(x));
    if (!is_sequence(x) || depth > MAX_RANK) return damaged(s, "it makes a tensor of what are no numbers");
    Item parts = new_container(s, ITEM_LIST);
    for (int64_t i = 0; i < x.items->count && !failed(s->cx); i++)
        append_item(s, parts, nested_tensor(s, x.items->at[i], depth + 1));
    if (parts.items->count) return call_operator(s, "aten.stack", GIVEN(parts));
    append_item(s, parts, int_item(0));
    return call_operator(s, "aten.zeros", GIVEN(parts));
}

static Item literal_tensor(Script *s, const Builtin *row, Arguments a) {
    (void)row;
    Item x = a.at[0].kind == ITEM_TENSOR ? a.at[0] : nested_tensor(s, a.at[0], 0);
    if (x.kind != ITEM_TENSOR) return x;
    Item code =
        int_item(dtype_code(dtype_of(value_in(x)) == F64 && a.at[0].kind != ITEM_TENSOR ? F32 : dtype_of(value_in(x))));
    for (int64_t i = 1; i < a.count; i++)
        if (a.at[i].keyword && same_text(a.at[i].keyword, "dtype") && a.at[i].kind == ITEM_INT) code.i = a.at[i].i;
    return call_operator(s, "aten.to", GIVEN(x, code));
}

static Item range_length(Script *s, const Builtin *row, Arguments a) {
    (void)row;
    Item steps = operate(s, "_operator::floordiv", operate(s, "_operator::sub", a.at[0], a.at[1]), a.at[2]);
    return operate(s, "torch::sym_max", call_on_numbers(s, "_operator::neg", GIVEN(steps)), int_item(0));
}

static Item range_item(Script *s, const Builtin *row, Arguments a) {
    (void)row;
    return operate(s, "_operator::add", a.at[1], operate(s, "_operator::mul", a.at[0], a.at[2]));
}

static Item fold(Script *s, const Builtin *row, Arguments a) {
    const Items *items = a.at[0].items;
    Item all = items->count                   ? items->at[0]
               : same_text(row->names, "sum") ? int_item(0)
                                              : bool_item(same_text(row->names, "all"));
    for (int64_t i = 1; i < items->count; i++) all = operate(s, row->data, all, items->at[i]);
    return all;
}

/* Tensors. */

static Item size(Script *s, const Builtin *row, Arguments a) {
    (void)row;
    const Value *x = value_in(a.at[0]);
    if (a.count > 1 && a.at[1].kind == ITEM_INT && size_at(x, a.at[1].i) >= 0) return int_item(size_at(x, a.at[1].i));
    if (a.count > 1) return call_operator(s, "aten.sym_size", a);
    Item sizes = new_container(s, ITEM_LIST);
    for (int i = 0; i < rank_of(x); i++) append_item(s, sizes, size(s, row, GIVEN(a.at[0], int_item(i))));
    return sizes;
}

static Item length(Script *s, const Builtin *row, Arguments a) {
    Item x = a.at[0];
    if (x.kind == ITEM_TENSOR) return size(s, row, GIVEN(x, int_item(0)));
    return int_item(x.kind == ITEM_TEXT ? (int64_t)strlen(x.text) : x.items->count / (1 + (x.kind == ITEM_DICT)));
}

static Item property(Script *s, const Builtin *row, Arguments a) {
    (void)s;
    const Value *x = value_in(a.at[0]);
    if (same_text(row->names, "dim")) return int_item(rank_of(x));
    if (same_text(row->names, "dtype")) return int_item(dtype_code(dtype_of(x)));
    return bool_item(same_text(row->names, "is_complex") ? is_complex(dtype_of(x)) : is_float(dtype_of(x)));
}

static Item other_operator(Script *s, const Builtin *row, Arguments a) { return call_operator(s, row->data, a); }

/* As the layer's own function, which reads better. */
static Item convolution(Script *s, const Builtin *row, Arguments a) {
    enum { INPUT, WEIGHT, BIAS, STRIDE, PADDING, DILATION, TRANSPOSED, OUTPUT_PADDING, GROUPS };
    int axes = a.at[WEIGHT].kind == ITEM_TENSOR ? rank_of(value_in(a.at[WEIGHT])) - 2 : 0;
    if (axes < 1 || axes > 3 || a.at[TRANSPOSED].kind != ITEM_BOOL) return other_operator(s, row, a);
    if (!a.at[TRANSPOSED].i)
        return call_operator(
            s, format(s->arena, "aten.conv%dd", axes),
            GIVEN(a.at[INPUT], a.at[WEIGHT], a.at[BIAS], a.at[STRIDE], a.at[PADDING], a.at[DILATION], a.at[GROUPS]));
    return call_operator(s, format(s->arena, "aten.conv_transpose%dd", axes),
                         GIVEN(a.at[INPUT], a.at[WEIGHT], a.at[BIAS], a.at[STRIDE], a.at[PADDING], a.at[OUTPUT_PADDING],
                               a.at[GROUPS], a.at[DILATION]));
}

/* Containers. */

static Item compare(Script *s, Item a, Item b, int depth) {
    if (!take_steps(s, 1)) return bool_item(false);
    if (is_literal_number(a) && is_literal_number(b) && a.kind == b.kind) return bool_item(a.i == b.i && a.f == b.f);
    if (is_number(a) && is_number(b)) return operate(s, "_operator::eq", a, b);
    if (a.kind == ITEM_TEXT || a.kind == ITEM_GLOBAL) return bool_item(a.kind == b.kind && same_text(a.text, b.text));
    if (!is_container(a) || !is_container(b))
        return bool_item(a.kind == b.kind && (a.kind == ITEM_TENSOR ? newest(a) == newest(b) : a.object == b.object));
    Item all = bool_item(a.items->count == b.items->count && depth < DEEPEST_COMPARISON);
    for (int64_t i = 0; i < a.items->count && (all.kind == ITEM_NUMBER || all.i); i++) {
        Item same = compare(s, a.items->at[i], b.items->at[i], depth + 1);
        all = all.kind == ITEM_BOOL ? same : operate(s, "_operator::and_", all, same);
    }
    return all;
}

bool items_equal(Script *s, Item a, Item b) {
    Item same = compare(s, a, b, 0);
    return same.kind == ITEM_BOOL && same.i;
}

static Item equal(Script *s, const Builtin *row, Arguments a) {
    Item same = compare(s, a.at[0], a.at[1], 0);
    return !row->data ? same : same.kind == ITEM_BOOL ? bool_item(!same.i) : call_on_numbers(s, row->data, GIVEN(same));
}

/* Of the item in a list, or of the key's value in a dict; -1 where there is none. */
static int64_t place_of(Script *s, Item container, Item index) {
    const Items *items = container.items;
    if (index.kind == ITEM_NUMBER)
        unsupported(s, "it indexes a list by what depends on the data or on a dynamic size" FIX_SIZES);
    for (int64_t i = 0; container.kind == ITEM_DICT && i + 1 < items->count; i += 2)
        if (items_equal(s, items->at[i], index)) return i + 1;
    if (container.kind == ITEM_DICT || index.kind != ITEM_INT || index.i < -items->count || index.i >= items->count)
        return -1;
    return index.i < 0 ? index.i + items->count : index.i;
}

Item get_item(Script *s, Item container, Item index) {
    if (!is_container(container)) return unsupported(s, "it indexes what is no list, tuple or dict" EXPORT_INSTEAD);
    int64_t place = place_of(s, container, index);
    return place < 0 ? raise_exception(s, "an index or a key is out of range") : container.items->at[place];
}

static Item get(Script *s, const Builtin *row, Arguments a) {
    if (!row->data) return get_item(s, a.at[0], a.at[1]);
    int64_t place = place_of(s, a.at[0], a.at[1]);
    return place >= 0 ? a.at[0].items->at[place] : a.count > 2 ? a.at[2] : none_item();
}

static Item set_item(Script *s, const Builtin *row, Arguments a) {
    (void)row;
    int64_t place = may_change(s, a.at[0].items->home) ? place_of(s, a.at[0], a.at[1]) : -1;
    if (place < 0 && a.at[0].kind != ITEM_DICT) return raise_exception(s, "an index is out of range");
    if (place >= 0) a.at[0].items->at[place] = a.at[2];
    for (int i = 1; place < 0 && i <= 2; i++) append_item(s, a.at[0], a.at[i]);
    return a.at[0];
}

static Item contains(Script *s, const Builtin *row, Arguments a) {
    (void)row;
    Item any = bool_item(false);
    for (int64_t i = 0; i < a.at[0].items->count && !failed(s->cx); i += 1 + (a.at[0].kind == ITEM_DICT)) {
        Item same = compare(s, a.at[0].items->at[i], a.at[1], 0);
        any = any.kind == ITEM_BOOL && !any.i ? same : operate(s, "_operator::or_", any, same);
    }
    return any;
}

static Item append_all(Script *s, Item to, Item from, int64_t first, int64_t end, int64_t step) {
    for (int64_t i = first; (step > 0 ? i < end : i > end) && !failed(s->cx); i += step)
        append_item(s, to, from.items->at[i]);
    return to;
}

static Item copy_of(Script *s, Item x) {
    return append_all(s, new_container(s, x.kind == ITEM_DICT ? x.kind : ITEM_LIST), x, 0, x.items->count, 1);
}

static Item copy(Script *s, const Builtin *row, Arguments a) {
    if (!row->data) return copy_of(s, a.at[0]);
    return append_all(s, new_container(s, ITEM_LIST), a.at[0], same_text(row->data, "values"), a.at[0].items->count, 2);
}

static Item pairs(Script *s, const Builtin *row, Arguments a) {
    (void)row;
    Item list = new_container(s, ITEM_LIST);
    for (int64_t i = 0; i + 1 < a.at[0].items->count; i += 2)
        append_item(s, list, append_all(s, new_container(s, ITEM_TUPLE), a.at[0], i, i + 2, 1));
    return list;
}

static Item append(Script *s, const Builtin *row, Arguments a) {
    (void)row;
    if (may_change(s, a.at[0].items->home)) append_item(s, a.at[0], a.at[1]);
    return a.at[0];
}

static Item extend(Script *s, const Builtin *row, Arguments a) {
    Item to = row->data ? copy_of(s, a.at[0]) : a.at[0];
    if (!is_sequence(a.at[1])) return damaged(s, "it joins a list with what is none");
    return may_change(s, to.items->home) ? append_all(s, to, a.at[1], 0, a.at[1].items->count, 1) : to;
}

static Item repeat(Script *s, const Builtin *row, Arguments a) {
    (void)row;
    Item list = new_container(s, ITEM_LIST);
    if (a.at[1].kind != ITEM_INT)
        return unsupported(s, "a list's length depends on the data or on a dynamic size" FIX_SIZES);
    for (int64_t i = 0; i < a.at[1].i && take_steps(s, 1); i++)
        append_all(s, list, a.at[0], 0, a.at[0].items->count, 1);
    return list;
}

static int64_t slice_bound(Script *s, Arguments a, int place, int64_t step, int64_t otherwise) {
    int64_t count = a.at[0].items->count;
    if (place >= a.count || a.at[place].kind == ITEM_NONE) return otherwise;
    if (a.at[place].kind != ITEM_INT)
        unsupported(s, "a list's length depends on the data or on a dynamic size" FIX_SIZES);
    int64_t bound = a.at[place].i < 0 ? a.at[place].i + count : a.at[place].i;
    return min_int(max_int(bound, -(step < 0)), count - (step < 0));
}

static Item slice(Script *s, const Builtin *row, Arguments a) {
    (void)row;
    int64_t count = a.at[0].items->count,
            step = a.count > 3 && a.at[3].i ? max_int(min_int(a.at[3].i, INT32_MAX), -INT32_MAX) : 1;
    int64_t first = slice_bound(s, a, 1, step, step > 0 ? 0 : count - 1),
            end = slice_bound(s, a, 2, step, step > 0 ? count : -1);
    return append_all(s, new_container(s, a.at[0].kind), a.at[0], first, end, step);
}

/* `insert`, `pop` and `reverse`. */
static Item rearrange(Script *s, const Builtin *row, Arguments a) {
    Item list = a.at[0], old = copy_of(s, list), taken = none_item();
    int64_t count = list.items->count, place = row->least == 3
                                                   ? slice_bound(s, a, 1, 1, 0)
                                                   : place_of(s, list, a.count > 1 ? a.at[1] : int_item(-1));
    if (!may_change(s, list.items->home)) return taken;
    list.items->count = 0;
    if (same_text(row->names, "reverse")) return append_all(s, list, old, count - 1, -1, -1);
    if (place < 0) return raise_exception(s, "an index is out of range");
    append_all(s, list, old, 0, place, 1);
    if (row->least == 3)
        append_item(s, list, a.at[2]);
    else
        taken = old.items->at[place++];
    append_all(s, list, old, place, count, 1);
    return taken;
}

/* The rest. */

static Item constant_of(Script *s, const Builtin *row, Arguments a) {
    (void)s;
    (void)a;
    if (!row->data) return none_item();
    if (same_text(row->data, "unset")) return (Item){0};
    if (same_text(row->data, "0")) return int_item(0);
    return same_text(row->data, "cpu") ? text_item(row->data) : bool_item(same_text(row->data, "true"));
}

static Item first(Script *s, const Builtin *row, Arguments a) {
    (void)s;
    (void)row;
    return a.at[0];
}

/* `annotate(int, x)` also takes the number out of a tensor. */
static Item annotated(Script *s, const Builtin *row, Arguments a) {
    const char *type = a.at[0].text;
    bool is_number_type = same_text(type, "int") || same_text(type, "float");
    if (a.at[1].kind != ITEM_TENSOR || !row->data) return a.at[1];
    return is_number_type              ? call_global(s, type, GIVEN(a.at[1]))
           : same_text(type, "number") ? call_operator(s, "aten.item", GIVEN(a.at[1]))
                                       : a.at[1];
}

static Item is_instance(Script *s, const Builtin *row, Arguments a) {
    static const char *const TYPES[ITEM_UNDECIDED] = {
        [ITEM_NONE] = "NoneType", [ITEM_BOOL] = "bool", [ITEM_INT] = "int",
        [ITEM_FLOAT] = "float",   [ITEM_TEXT] = "str",  [ITEM_TENSOR] = "Tensor",
        [ITEM_TUPLE] = "Tuple",   [ITEM_LIST] = "List", [ITEM_DICT] = "Dict"};
    Item x = a.at[0];
    if (x.kind == ITEM_NUMBER) x.kind = kind_for(dtype_of(value_in(x)));
    const Item *types = is_sequence(a.at[1]) ? a.at[1].items->at : &a.at[1];
    bool is_one = false;
    for (int64_t i = 0; TYPES[x.kind] && i < (is_sequence(a.at[1]) ? a.at[1].items->count : 1); i++)
        is_one |= types[i].kind == ITEM_GLOBAL && same_in_any_case(types[i].text, TYPES[x.kind]);
    return TYPES[x.kind] ? bool_item(is_one)
                         : unsupported(s, "%s is not supported on objects" EXPORT_INSTEAD, row->names);
}

static Item attribute(Script *s, const Builtin *row, Arguments a) {
    if (a.at[1].kind != ITEM_TEXT || (row->data && a.count < 3)) return damaged(s, "an attribute has no name");
    if (!row->data) return get_attribute(s, a.at[0].object, a.at[1].text);
    set_attribute(s, a.at[0].object, a.at[1].text, a.at[2]);
    return none_item();
}

static Item raise(Script *s, const Builtin *row, Arguments a) {
    (void)row;
    return raise_exception(s, a.at[0].text);
}

/* Scripts have overloads of their own, in which the device and the dtype may be None. */
static Item move(Script *s, const Builtin *row, Arguments a) {
    int64_t at = 1 + (a.count > 1 && (a.at[1].kind == ITEM_TEXT || (a.at[1].kind == ITEM_NONE && a.count > 2)));
    bool keeps_dtype = at == a.count || a.at[at].kind == ITEM_NONE;
    if (!keeps_dtype || a.at[a.count - 1].keyword) return call_operator(s, row->data, a);
    return a.count > at + 2 && a.at[at + 2].i ? call_operator(s, "aten.clone", GIVEN(a.at[0])) : a.at[0];
}

#define ARITHMETIC(name, function)                                                                                     \
    {.names = (name), .kinds = NUMBERS, .least = 1, .call = on_numbers, .data = (function)}

static const Builtin BUILTINS[] = {
    ARITHMETIC("add add_", "_operator::add"),
    ARITHMETIC("sub", "_operator::sub"),
    ARITHMETIC("mul", "_operator::mul"),
    ARITHMETIC("div", "_operator::truediv"),
    ARITHMETIC("floordiv", "_operator::floordiv"),
    ARITHMETIC("remainder", "_operator::mod"),
    ARITHMETIC("pow", "_operator::pow"),
    ARITHMETIC("neg", "_operator::neg"),
    ARITHMETIC("abs", "_operator::abs"),
    ARITHMETIC("__lshift__", "_operator::lshift"),
    ARITHMETIC("__rshift__", "_operator::rshift"),
    ARITHMETIC("__and__", "_operator::and_"),
    ARITHMETIC("__or__", "_operator::or_"),
    ARITHMETIC("__xor__", "_operator::xor"),
    ARITHMETIC("__not__", "_operator::not_"),
    ARITHMETIC("lt", "_operator::lt"),
    ARITHMETIC("le", "_operator::le"),
    ARITHMETIC("gt", "_operator::gt"),
    ARITHMETIC("ge", "_operator::ge"),
    ARITHMETIC("min", "torch::sym_min"),
    ARITHMETIC("max", "torch::sym_max"),
    ARITHMETIC("floor", "math::floor"),
    ARITHMETIC("ceil", "math::ceil"),
    ARITHMETIC("sqrt", "math::sqrt"),
    ARITHMETIC("round", "builtins::round"),
    {.names = "int", .kinds = NUMBERS | TENSORS, .least = 1, .call = convert, .data = "math::trunc"},
    {.names = "float", .kinds = NUMBERS | TENSORS, .least = 1, .call = convert, .data = "torch::sym_float"},
    {.names = "bool", .kinds = NUMBERS | TENSORS, .least = 1, .call = convert, .data = "_operator::ne"},
    {.names = "ScalarImplicit IntImplicit FloatImplicit", .kinds = TENSORS, .least = 1, .call = convert},
    {.names = "NumToTensor", .kinds = NUMBERS, .least = 1, .call = to_tensor},
    {.names = "tensor as_tensor", .kinds = NUMBERS | SEQUENCES | TENSORS, .least = 1, .call = literal_tensor},
    {.names = "__range_length", .kinds = NUMBERS, .least = 3, .call = range_length},
    {.names = "__derive_index", .kinds = NUMBERS, .least = 3, .call = range_item},
    {.names = "min", .kinds = SEQUENCES, .least = 1, .call = fold, .data = "torch::sym_min"},
    {.names = "max", .kinds = SEQUENCES, .least = 1, .call = fold, .data = "torch::sym_max"},
    {.names = "sum", .kinds = SEQUENCES, .least = 1, .call = fold, .data = "_operator::add"},
    {.names = "any", .kinds = SEQUENCES, .least = 1, .call = fold, .data = "_operator::or_"},
    {.names = "all", .kinds = SEQUENCES, .least = 1, .call = fold, .data = "_operator::and_"},

    {.names = "size shape", .kinds = TENSORS, .least = 1, .call = size},
    {.names = "len", .kinds = TENSORS | SEQUENCES | DICTS | KIND(ITEM_TEXT), .least = 1, .call = length},
    {.names = "dim", .kinds = TENSORS, .least = 1, .call = property},
    {.names = "dtype", .kinds = TENSORS, .least = 1, .call = property},
    {.names = "is_floating_point", .kinds = TENSORS, .least = 1, .call = property},
    {.names = "is_complex", .kinds = TENSORS, .least = 1, .call = property},
    {.names = "numel", .kinds = TENSORS, .least = 1, .call = other_operator, .data = "aten.sym_numel"},
    {.names = "_convolution", .kinds = TENSORS, .least = 9, .call = convolution, .data = "aten._convolution"},

    {.names = "eq __is__", .kinds = ANYTHING & ~TENSORS, .least = 2, .call = equal},
    {.names = "ne __isnot__", .kinds = ANYTHING & ~TENSORS, .least = 2, .call = equal, .data = "_operator::not_"},
    {.names = "__is__", .kinds = TENSORS, .least = 2, .call = equal},
    {.names = "__isnot__", .kinds = TENSORS, .least = 2, .call = equal, .data = "_operator::not_"},
    {.names = "__getitem__", .kinds = SEQUENCES | DICTS, .least = 2, .call = get},
    {.names = "get", .kinds = DICTS, .least = 2, .call = get, .data = "or the default"},
    {.names = "_set_item", .kinds = SEQUENCES | DICTS, .least = 3, .call = set_item},
    {.names = "__contains__", .kinds = SEQUENCES | DICTS, .least = 2, .call = contains},
    {.names = "list copy dict", .kinds = SEQUENCES | DICTS, .least = 1, .call = copy},
    {.names = "keys", .kinds = DICTS, .least = 1, .call = copy, .data = "keys"},
    {.names = "values", .kinds = DICTS, .least = 1, .call = copy, .data = "values"},
    {.names = "items", .kinds = DICTS, .least = 1, .call = pairs},
    {.names = "append", .kinds = SEQUENCES, .least = 2, .call = append},
    {.names = "extend add_", .kinds = SEQUENCES, .least = 2, .call = extend},
    {.names = "add", .kinds = SEQUENCES, .least = 2, .call = extend, .data = "a copy"},
    {.names = "mul", .kinds = SEQUENCES, .least = 2, .call = repeat},
    {.names = "slice", .kinds = SEQUENCES, .least = 1, .call = slice},
    {.names = "insert", .kinds = SEQUENCES, .least = 3, .call = rearrange},
    {.names = "pop", .kinds = SEQUENCES, .least = 1, .call = rearrange},
    {.names = "reverse", .kinds = SEQUENCES, .least = 1, .call = rearrange},

    {.names = "device", .kinds = ANYTHING, .call = constant_of, .data = "cpu"},
    {.names = "type", .kinds = KIND(ITEM_TEXT), .call = constant_of, .data = "cpu"},
    {.names = "layout", .kinds = TENSORS, .call = constant_of, .data = "0"},
    {.names = "uninitialized", .kinds = ANYTHING, .call = constant_of, .data = "unset"},
    {.names = "is_cpu is_scripting", .kinds = ANYTHING, .call = constant_of, .data = "true"},
    {.names = "is_cuda is_xpu is_mps is_meta is_nested is_sparse is_quantized is_mkldnn requires_grad is_grad_enabled "
              "is_autocast_enabled "
              "is_autocast_cpu_enabled has_torch_function is_tracing",
     .kinds = ANYTHING,
     .call = constant_of,
     .data = "false"},
    {.names = "warn print set_grad_enabled Enter Exit", .kinds = ANYTHING, .call = constant_of},
    {.names = "format add", .kinds = KIND(ITEM_TEXT), .least = 1, .call = first}, /* Texts are only for messages. */
    {.names = "to", .kinds = TENSORS, .least = 1, .call = move, .data = "aten.to"},
    {.names = "data cpu", .kinds = TENSORS, .least = 1, .call = first},
    {.names = "annotate", .kinds = KIND(ITEM_GLOBAL), .least = 2, .call = annotated, .data = "converts"},
    {.names = "unchecked_cast", .kinds = KIND(ITEM_GLOBAL), .least = 2, .call = annotated},
    {.names = "isinstance", .kinds = ANYTHING, .least = 2, .call = is_instance},
    {.names = "getattr", .kinds = KIND(ITEM_OBJECT), .least = 2, .call = attribute},
    {.names = "setattr", .kinds = KIND(ITEM_OBJECT), .least = 2, .call = attribute, .data = "sets"},
    {.names = "RaiseException", .kinds = KIND(ITEM_TEXT), .least = 1, .call = raise},
};

Item call_global(Script *s, const char *name, Arguments arguments) {
    const char *dot = strrchr(name, '.'), *last = dot ? dot + 1 : name;
    bool is_ours = !starts_with(name, "ops.") || starts_with(name, "ops.prim.") || starts_with(name, "ops.aten.");
    unsigned kind = arguments.count ? KIND(arguments.at[0].kind) : KIND(ITEM_NONE);
    for (const Builtin *row = BUILTINS; is_ours && row < BUILTINS + COUNT_OF(BUILTINS); row++)
        if (row->kinds & kind && arguments.count >= row->least && lists_word(row->names, last))
            return row->call(s, row, arguments);
    if (same_text(last, "dict") && !arguments.count) return new_container(s, ITEM_DICT);
    if (same_text(name, "str")) return text_item("...");
    return call_operator(s, is_ours ? format(s->arena, "aten.%s", last) : name + strlen("ops."), arguments);
}

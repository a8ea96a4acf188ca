/* Reading a call's arguments. */
#include "aten/lower/call.h"

#include <inttypes.h>

static const Argument NONE = {.name = ""};

static bool is_none(const Argument *a) { return !a->value && a->literal.kind == ATTR_NONE; }

static Argument *find(const Call *c, Bytes name) {
    for (int i = 0; i < c->argument_count; i++)
        if (bytes_equal(bytes_of(c->arguments[i].name), name)) return &c->arguments[i];
    return NULL;
}

static const Argument *peek(const Call *c, const char *name) {
    const Argument *a = find(c, bytes_of(name));
    return a ? a : &NONE;
}

static const Argument *take(Call *c, const char *name) {
    ignore_args(c, name);
    return peek(c, name);
}

void ignore_args(Call *c, const char *names) {
    for (; *names; names += strspn(names, " ")) {
        size_t size = strcspn(names, " ");
        Argument *a = find(c, (Bytes){(const uint8_t *)names, size});
        if (a) a->read = true;
        names += size;
    }
}

static Value *wrong_kind(Call *c, const char *name, const char *expected) {
    return refuse(c->builder, "its argument '%s' has to be %s", name, expected);
}

bool has_arg(const Call *c, const char *name) { return !is_none(peek(c, name)); }
const Type *recorded_arg(const Call *c, const char *name) { return peek(c, name)->recorded; }

bool arg_is_number(const Call *c, const char *name) {
    const Argument *a = peek(c, name);
    return a->value ? a->is_number : argument_dtype(a) != NO_DTYPE;
}

static bool known_number(Call *c, const Argument *a, double *value) {
    if (a->value) return !is_complex(dtype_of(a->value)) && known_float(c->builder->arena, a->value, value);
    if (argument_dtype(a)) *value = a->literal.kind == ATTR_FLOAT ? a->literal.f : (double)a->literal.i;
    return argument_dtype(a) != NO_DTYPE;
}

bool arg_is_known(Call *c, const char *name, double *value) {
    if (!arg_is_number(c, name) || !known_number(c, peek(c, name), value)) return false;
    ignore_args(c, name);
    return true;
}

/* A real value stays real beside complex ones, and the other way round; `dtype` sets the precision. */
static Value *value_of(Call *c, const Argument *a, DType dtype) {
    Builder *b = c->builder;
    if (!dtype) dtype = argument_dtype(a);
    if (a->value && !is_complex(dtype_of(a->value))) return cast_to(b, a->value, dtype_real(dtype));
    if (a->value)
        return is_float(dtype_real(dtype)) ? convert_to(b, a->value, dtype_complex(dtype))
                                           : convert_to(b, a->value, dtype);
    if (a->literal.kind == ATTR_FLOAT) return scalar_float(b, dtype_real(dtype), a->literal.f);
    if (argument_dtype(a)) return scalar_int(b, dtype_real(dtype), a->literal.i);
    return wrong_kind(c, a->name, "a tensor or a number");
}

/* What the row sees of a value that may be complex. */
static Value *as_seen(Call *c, Value *v) {
    Builder *b = c->builder;
    if (c->row->flags & AS_PAIRS && is_complex(dtype_of(v))) return complex_pairs(b, v);
    if (c->part == WHOLE_NUMBERS || !is_float(dtype_real(dtype_of(v)))) return v;
    return c->part == REAL_PARTS ? real_part(b, v) : imaginary_part(b, v);
}

Value *optional_arg(Call *c, const char *name) {
    const Argument *a = take(c, name);
    if (is_none(a)) return NULL;
    bool converts = c->row->flags & PROMOTES || !a->value || a->is_number;
    return as_seen(c, value_of(c, a, converts ? c->dtype : NO_DTYPE));
}

Value *arg(Call *c, const char *name) {
    Value *v = optional_arg(c, name);
    return v ? v : wrong_kind(c, name, "given");
}

Value *arg_as(Call *c, const char *name, DType dtype) {
    const Argument *a = take(c, name);
    return is_none(a) ? wrong_kind(c, name, "given") : as_seen(c, value_of(c, a, dtype));
}

/* Any list as items. A lone number stands for a list of one. */
static const Argument *items_of(Call *c, const Argument *a, int *count) {
    Builder *b = c->builder;
    bool is_vector = a->value && a->is_number && rank_of(a->value) == 1 && is_static(a->value);
    AttrKind kind = a->literal.kind;
    *count = kind == ATTR_LIST ? a->item_count : !is_none(a);
    if (kind == ATTR_LIST) return a->items;
    if (!is_vector && kind != ATTR_INTS && kind != ATTR_FLOATS) return a;
    *count = (int)(is_vector           ? size_at(a->value, 0)
                   : kind == ATTR_INTS ? a->literal.ints.count
                                       : a->literal.floats.count);
    Argument *items = NEW(b->arena, Argument, *count);
    for (int i = 0; i < *count; i++) {
        items[i] = (Argument){.name = a->name, .is_number = true};
        if (is_vector) items[i].value = select_index(b, a->value, 0, i);
        if (kind == ATTR_INTS) items[i].literal = int_attr(a->name, a->literal.ints.at[i]);
        if (kind == ATTR_FLOATS) items[i].literal = float_attr(a->name, a->literal.floats.at[i]);
    }
    return items;
}

Values arg_list(Call *c, const char *name) {
    int count;
    const Argument *list = take(c, name), *items = items_of(c, list, &count);
    Value **values = NEW(c->builder->arena, Value *, count);
    for (int i = 0; i < count; i++) {
        bool converts = c->row->flags & PROMOTES && items[i].value && !items[i].is_number;
        if (is_none(&items[i]) && (!list->parameter || list->parameter->optional)) continue;
        values[i] = as_seen(c, value_of(c, &items[i], converts ? c->dtype : NO_DTYPE));
    }
    return (Values){values, count};
}

Value *arg_size(Call *c, const char *name) {
    const Argument *a = take(c, name);
    return is_none(a) ? NULL : value_of(c, a, I64);
}

Value *arg_sizes(Call *c, const char *name) {
    const Argument *a = take(c, name);
    if (is_none(a)) return NULL;
    if (a->literal.kind == ATTR_INTS) return constant_ints(c->builder, a->literal.ints);
    return a->value ? join_sizes(c->builder, VALUES(a->value)) : join_sizes(c->builder, arg_list(c, name));
}

static int64_t int_of(Call *c, const Argument *a) {
    int64_t value = 0;
    AttrKind kind = a->literal.kind;
    if (kind == ATTR_INT || kind == ATTR_BOOL || kind == ATTR_DTYPE) return a->literal.i;
    if (!is_none(a) && !known_int(c->builder->arena, a->value, &value))
        wrong_kind(c, a->name, "an integer that is known before the model runs");
    return value;
}

static double float_of(Call *c, const Argument *a) {
    double value = 0;
    if (!is_none(a) && !known_number(c, a, &value))
        wrong_kind(c, a->name, "a real number that is known before the model runs");
    return value;
}

int64_t arg_int(Call *c, const char *name) { return int_of(c, take(c, name)); }
double arg_float(Call *c, const char *name) { return float_of(c, take(c, name)); }

static const Attr *literal_of(Call *c, const char *name, AttrKind kind, const char *expected) {
    const Argument *a = take(c, name);
    if (a->literal.kind == kind) return &a->literal;
    if (!is_none(a)) wrong_kind(c, name, expected);
    return &NONE.literal;
}

const char *arg_string(Call *c, const char *name) {
    const char *s = literal_of(c, name, ATTR_STRING, "a string")->s;
    return s ? s : "";
}

const Graph *arg_graph(Call *c, const char *name) { return literal_of(c, name, ATTR_GRAPH, "a graph")->graph; }

DType arg_dtype(Call *c, const char *name) {
    /* A lowering names a dtype by an integer. */
    DType dtype = (DType)(c->node ? literal_of(c, name, ATTR_DTYPE, "a dtype")->i : arg_int(c, name));
    return c->part == WHOLE_NUMBERS ? dtype : dtype_real(dtype);
}

Ints arg_ints(Call *c, const char *name) {
    int count;
    const Argument *a = take(c, name);
    if (a->literal.kind == ATTR_INTS) return a->literal.ints;
    const Argument *items = items_of(c, a, &count);
    int64_t *values = NEW(c->builder->arena, int64_t, count);
    for (int i = 0; i < count; i++) values[i] = int_of(c, &items[i]);
    return (Ints){values, count};
}

Floats arg_floats(Call *c, const char *name) {
    int count;
    const Argument *items = items_of(c, take(c, name), &count);
    double *values = NEW(c->builder->arena, double, count);
    for (int i = 0; i < count; i++) values[i] = float_of(c, &items[i]);
    return (Floats){values, count};
}

Ints arg_ints_for(Call *c, const char *name, int count) {
    Ints given = arg_ints(c, name);
    count = (int)max_int(count, 0);
    if (given.count == count) return given;
    if (given.count > 1)
        refuse(c->builder, "its argument '%s' needs %d numbers, not %" PRId64, name, count, given.count);
    int64_t *values = NEW(c->builder->arena, int64_t, count);
    for (int i = 0; i < count && given.count == 1; i++) values[i] = given.at[0];
    return (Ints){values, count};
}

int wrap_axis(Builder *b, int64_t axis, int rank) {
    int64_t axes = max_int(rank, 1);
    if (axis >= -axes && axis < axes) return (int)(axis < 0 ? axis + axes : axis);
    refuse(b, "axis %" PRId64 " is out of range for %d axes", axis, rank);
    return 0;
}

int arg_axis(Call *c, const char *name, int rank) { return wrap_axis(c->builder, arg_int(c, name), rank); }

Ints arg_axes(Call *c, const char *name, int rank) {
    Ints given = arg_ints(c, name);
    bool chosen[MAX_RANK + 1] = {0};
    int64_t *axes = NEW(c->builder->arena, int64_t, MAX_RANK), count = 0;
    for (int64_t i = 0; i < given.count; i++) chosen[wrap_axis(c->builder, given.at[i], rank)] = true;
    for (int axis = 0; axis < rank; axis++)
        if (chosen[axis] || !given.count) axes[count++] = axis;
    return (Ints){axes, count};
}

#include "aten/build_call.h"

const NumberFunction number_functions[] = {
    {.call = "_operator::add", .pnnx = "add", .python = "+"},
    {.call = "_operator::sub", .pnnx = "sub", .python = "-"},
    {.call = "_operator::mul", .pnnx = "mul", .python = "*"},
    {.call = "_operator::truediv", .pnnx = "div", .python = "/", .result = F64},
    {.call = "_operator::floordiv", .pnnx = "floor_divide", .python = "//"},
    {.call = "_operator::mod", .pnnx = "remainder", .python = "%"},
    {.call = "_operator::pow", .pnnx = "pow", .python = "**"},
    {.call = "_operator::neg", .pnnx = "neg", .python = "-"},
    {.call = "_operator::pos", .pnnx = "pos", .python = "+"},
    {.call = "_operator::abs", .pnnx = "abs", .python = "abs"},
    {.call = "_operator::lshift", .pnnx = "lshift", .python = "<<"},
    {.call = "_operator::rshift", .pnnx = "rshift", .python = ">>"},
    {.call = "_operator::and_", .pnnx = "and", .python = "&"},
    {.call = "_operator::or_", .pnnx = "or", .python = "|"},
    {.call = "_operator::xor", .pnnx = "xor", .python = "^"},
    {.call = "_operator::eq", .pnnx = "eq", .python = "==", .result = BOOL},
    {.call = "_operator::ne", .pnnx = "ne", .python = "!=", .result = BOOL},
    {.call = "_operator::lt", .pnnx = "lt", .python = "<", .result = BOOL},
    {.call = "_operator::le", .pnnx = "le", .python = "<=", .result = BOOL},
    {.call = "_operator::gt", .pnnx = "gt", .python = ">", .result = BOOL},
    {.call = "_operator::ge", .pnnx = "ge", .python = ">=", .result = BOOL},
    {.call = "torch::sym_not", .pnnx = "not", .python = "torch.sym_not", .result = BOOL},
    {.call = "_operator::not_", .pnnx = "not", .python = "torch.sym_not", .result = BOOL},
    {.call = "torch::sym_max", .pnnx = "max", .python = "torch.sym_max"},
    {.call = "torch::sym_min", .pnnx = "min", .python = "torch.sym_min"},
    {.call = "torch::sym_int", .pnnx = "int", .python = "torch.sym_int", .result = I64},
    {.call = "torch::sym_float", .pnnx = "float", .python = "torch.sym_float", .result = F64},
    {.call = "torch::sym_ite", .pnnx = "ite", .python = "torch.sym_ite"},
    {.call = "torch::sym_sum", .pnnx = "sum", .python = "sum"},
    {.call = "torch::sym_sqrt", .pnnx = "sqrt", .python = "torch.sym_sqrt", .result = F64},
    {.call = "torch::_sym_sqrt", .pnnx = "sqrt", .python = "torch.sym_sqrt", .result = F64},
    {.call = "math::sqrt", .pnnx = "sqrt", .python = "torch.sym_sqrt", .result = F64},
    {.call = "math::log2", .pnnx = "log2", .python = "math.log2", .result = F64},
    {.call = "torch::_sym_log2", .pnnx = "log2", .python = "math.log2", .result = F64},
    {.call = "math::trunc", .pnnx = "trunc", .python = "math.trunc", .result = I64},
    {.call = "math::floor", .pnnx = "floor", .python = "math.floor", .result = I64},
    {.call = "math::ceil", .pnnx = "ceil", .python = "math.ceil", .result = I64},
    {.call = "builtins::round", .pnnx = "round", .python = "round", .result = I64},
    {0},
};

const NumberFunction *number_function(const Op *op) {
    if (!is_foreign(op) || strchr(op->name, '.')) return NULL;
    size_t size = strlen(op->domain);
    for (const NumberFunction *f = number_functions; f->call; f++)
        if (starts_with(f->call, op->domain) && starts_with(f->call + size, "::") &&
            same_text(f->call + size + 2, op->name))
            return f;
    return NULL;
}

const Op *callee_named(Model *m, const char *name) {
    const char *colons = strstr(name, "::");
    if (colons) return foreign_op(m, format(&m->arena, "%.*s", (int)(colons - name), name), colons + 2, 0);
    return foreign_op(m, "aten", strchr(name, '.') ? name : format(&m->arena, "%s.default", name), 0);
}

static Value *as_number(Value *v) {
    if (is_constant(v)) set_value_kind(v, PYTHON_NUMBER);
    return v;
}

Value *python_int(Builder *b, int64_t value) { return as_number(scalar_int(b, I64, value)); }
Value *python_float(Builder *b, double value) { return as_number(scalar_float(b, F64, value)); }

bool holds_number(const Value *v) {
    if (is_python_number(v) || !v->producer) return is_python_number(v);
    const Schema *schema = schema_of(v->graph->model, v->producer->op);
    if (!schema) return number_function(v->producer->op);
    return v->index < schema->result_count && schema->results[v->index].kind != TAKES_TENSOR;
}

Attr literal_of(Arena *a, const Value *v) {
    if (is_float(dtype_of(v))) return float_attr(NULL, *tensor_floats(a, v->tensor));
    return (Attr){.kind = dtype_of(v) == BOOL ? ATTR_BOOL : ATTR_INT, .i = *tensor_ints(a, v->tensor)};
}

typedef struct {
    Arena *arena;
    Value *const *values;
    VEC(Value *) inputs;
} Binder;

static Attr bind(Binder *to, Attr given);

/* A list of integers alone becomes INTS, and one of floats alone FLOATS. */
static Attr bind_list(Binder *to, Attrs given) {
    Attr *items = NEW(to->arena, Attr, given.count);
    int64_t *ints = NEW(to->arena, int64_t, given.count), int_count = 0, float_count = 0;
    double *floats = NEW(to->arena, double, given.count);
    for (int64_t i = 0; i < given.count; i++) {
        items[i] = bind(to, given.at[i]);
        if (items[i].kind == ATTR_INT || items[i].kind == ATTR_BOOL) ints[int_count++] = items[i].i;
        if (items[i].kind == ATTR_FLOAT) floats[float_count++] = items[i].f;
    }
    if (int_count == given.count) return ints_attr(NULL, (Ints){ints, int_count});
    return float_count == given.count ? floats_attr(NULL, (Floats){floats, float_count})
                                      : list_attr(NULL, (Attrs){items, given.count});
}

static Attr bind(Binder *to, Attr given) {
    if (given.kind == ATTR_LIST) return bind_list(to, given.list);
    if (given.kind != ATTR_INPUT) return given;
    Value *v = to->values[given.i];
    if (!v) return (Attr){0};
    if (is_constant(v) && is_python_number(v)) return literal_of(to->arena, v);
    PUSH(to->arena, to->inputs, v);
    return input_attr(NULL, (int)to->inputs.count - 1);
}

/* Of a number that is computed from the node's arguments. */
static DType widest_number(const Node *n) {
    bool real = false, whole = false;
    for (int i = 0; i < n->in_count; i++) {
        real |= is_float(dtype_of(n->in[i]));
        whole |= dtype_of(n->in[i]) != BOOL;
    }
    for (int64_t i = 0; i < n->attrs.count; i++) {
        real |= n->attrs.at[i].kind == ATTR_FLOAT;
        whole |= n->attrs.at[i].kind == ATTR_INT;
    }
    return real ? F64 : whole ? I64 : BOOL;
}

static void type_number(Model *m, Value *v, const Schema *schema) {
    const Node *n = v->producer;
    ParameterKind kind = schema ? schema->results[v->index].kind : TAKES_SCALAR;
    DType dtype = schema ? NO_DTYPE : number_function(n->op)->result;
    if (kind != TAKES_SCALAR) dtype = kind == TAKES_FLOAT ? F64 : kind == TAKES_BOOL ? BOOL : I64;
    value_set_type(m, v, tensor_type(dtype ? dtype : widest_number(n), 0, NULL));
    set_value_kind(v, PYTHON_NUMBER);
}

Node *build_call(Builder *b, const Op *op, Attrs arguments, Value *const *values, int out_count) {
    const Schema *schema = schema_of(b->model, op);
    Binder binder = {b->arena, values};
    Attr *bound = NEW(b->arena, Attr, arguments.count);
    for (int64_t i = 0; i < arguments.count; i++) {
        const Parameter *p = schema ? find_argument(schema, arguments.at[i].name) : NULL;
        bound[i] = bind(&binder, arguments.at[i]);
        bound[i].name = arguments.at[i].name;
        if (p && p->kind == TAKES_BOOL && bound[i].kind == ATTR_INT) bound[i].kind = ATTR_BOOL;
        if (p && p->kind == TAKES_DTYPE) attr_coerce(b->arena, &bound[i], ATTR_DTYPE);
        if (p && p->kind == TAKES_FLOAT) attr_coerce(b->arena, &bound[i], p->list ? ATTR_FLOATS : ATTR_FLOAT);
    }
    Node *n =
        node_new(b->graph, op, (Values){binder.inputs.at, (int)binder.inputs.count}, (Attrs){bound, arguments.count},
                 (int)max_int(out_count, schema ? schema->result_count : 0), b->origin);
    for (int i = 0; i < n->out_count; i++)
        if (holds_number(n->out[i])) type_number(b->model, n->out[i], schema);
    return n;
}

static Attr operand_attr(Binder *to, const Operand *o) {
    if (o->kind == OPERAND_INT) return int_attr(NULL, o->i);
    if (o->kind == OPERAND_FLOAT) return float_attr(NULL, o->f);
    if (o->kind == OPERAND_INTS) return ints_attr(NULL, o->ints);
    if (o->kind == OPERAND_ATTR) return o->attr;
    Values values = o->kind == OPERAND_VALUES ? o->values : (Values){&o->value, 1};
    Attr *items = NEW(to->arena, Attr, values.count);
    for (int i = 0; i < values.count; i++) {
        items[i] = input_attr(NULL, (int)to->inputs.count);
        PUSH(to->arena, to->inputs, values.at[i]);
    }
    return o->kind == OPERAND_VALUES ? list_attr(NULL, (Attrs){items, values.count}) : items[0];
}

Values build_call_of(Builder *b, const char *name, int out_count, const Operand *operands, int count) {
    static const char *const unnamed[] = {"a", "b", "c"};
    const Op *op = callee_named(b->model, name);
    const Schema *schema = schema_of(b->model, op);
    Binder table = {b->arena};
    Attr *arguments = NEW(b->arena, Attr, count);
    for (int i = 0; i < count; i++) {
        arguments[i] = operand_attr(&table, &operands[i]);
        if (!arguments[i].name) arguments[i].name = schema ? schema->arguments[i].name : unnamed[i % COUNT_OF(unnamed)];
    }
    /* After an error there is no schema, and the caller may still look at every result. */
    if (failed(b->cx)) out_count = (int)max_int(out_count, MAX_PARAMETERS);
    return outputs_of(build_call(b, op, (Attrs){arguments, count}, table.inputs.at, out_count));
}

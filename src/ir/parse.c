#include "ir/build.h"
#include "ir/text_form.h"

typedef struct {
    Model *model;
    Scanner *s;
    FindOp *find_op;
    Arena *arena;
    Map values; /* by name */
    uint64_t noise;
    VEC(Port) inputs, outputs;
} Parser;

static void parse_graph(Parser *p, Graph *g);

static bool at_tensor(Scanner *s) {
    Scanner ahead = *s;
    return dtype_named(scan_word(&ahead)) && scan_peek(&ahead) == '[';
}

/* Floats in (-1, 1); integers from 0 to 3. */
static void fill_with_noise(Parser *p, Tensor *t) {
    DType part = dtype_real(t->dtype);
    int64_t count = tensor_count(t) * (is_complex(t->dtype) ? 2 : 1);
    if (t->dtype == STRING) memset(tensor_buffer(t), 0, (size_t)count * sizeof(Bytes));
    for (int64_t i = 0; t->dtype != STRING && i < count; i++) {
        double unit = (double)(hash_mix(0, p->noise++) >> 11) * 0x1p-53, x = is_float(part) ? 2 * unit - 1 : 4 * unit;
        store_floats(part, (uint8_t *)tensor_buffer(t) + i * (int64_t)dtype_size(part), 1, &x);
    }
}

static void parse_element(Parser *p, DType dtype, void *to) {
    if (dtype == STRING)
        *(Bytes *)to = bytes_of(scan_name(p->s));
    else if (is_float(dtype))
        store_floats(dtype, to, 1, &(double){scan_float(p->s)});
    else
        store_ints(dtype, to, 1, &(int64_t){scan_int(p->s)});
}

static const Tensor *parse_tensor(Parser *p) {
    Dims dims;
    int64_t sizes[MAX_RANK], count = 0;
    Type type = type_parse(&p->model->symbols, p->s, &dims);
    if (!type_is_static(&type)) scan_fail(p->s, "a constant needs a static type");
    if (failed(p->s->cx)) type = tensor_type(F32, 0, NULL);
    for (int i = 0; i < type.rank; i++) sizes[i] = dims.at[i].value;
    Tensor t = tensor_new(&p->model->arena, type.dtype, (Ints){sizes, type.rank});
    fill_with_noise(p, &t);
    if (!scan_accept(p->s, "{...}") && scan_expect(p->s, "{")) {
        for (; count < tensor_count(&t) && scan_item(p->s, count, "}"); count++)
            parse_element(p, t.dtype, (uint8_t *)tensor_buffer(&t) + count * (int64_t)dtype_size(t.dtype));
        if (count == tensor_count(&t))
            scan_expect(p->s, "}");
        else
            scan_fail(p->s, "the constant has too few elements");
    }
    return COPY(&p->model->arena, Tensor, &t, 1);
}

static Value *parse_value(Parser *p) {
    if (scan_accept(p->s, "_")) return NULL;
    if (at_tensor(p->s)) return constant_new(p->model, parse_tensor(p), NULL);
    const char *name = scan_name(p->s);
    Value *v = map_get(&p->values, bytes_of(name));
    if (!v) scan_fail(p->s, "'%s' is not defined", name);
    return v ? v : p->model->poison;
}

typedef struct {
    const char *name;
    Type type;
} Definition;

static Definition parse_definition(Parser *p) {
    Definition d = {scan_name(p->s), UNKNOWN_TYPE};
    if (scan_accept(p->s, ":")) d.type = type_parse(&p->model->symbols, p->s, NEW(p->arena, Dims, 1));
    return d;
}

static void define(Parser *p, Value *v, const char *name) {
    value_set_name(p->model, v, name);
    *map_slot(&p->values, bytes_of(name)) = v;
}

static bool parse_other_attr(void *state, Attr *attr) {
    Parser *p = state;
    Model *m = p->model;
    Dims dims;
    if (at_tensor(p->s)) {
        *attr = tensor_attr(NULL, parse_tensor(p));
    } else if (scan_accept(p->s, "type")) {
        *attr = type_attr(NULL, type_keep(&m->arena, &m->symbols, type_parse(&m->symbols, p->s, &dims)));
    } else if (scan_accept(p->s, "graph")) {
        *attr = graph_attr(NULL, graph_new(m));
        parse_graph(p, attr->graph);
    }
    return attr->kind != ATTR_NONE;
}

static bool at_attr(const Scanner *s) {
    Scanner ahead = *s;
    scan_name(&ahead);
    return scan_accept(&ahead, "=");
}

static Attr parse_attr(Parser *p) {
    const char *name = scan_name(p->s);
    scan_expect(p->s, "=");
    Attr attr = attr_parse(&p->model->arena, p->s, parse_other_attr, p);
    attr.name = name;
    return attr;
}

static const Op *parse_op(Parser *p) {
    const char *name = scan_name(p->s), *colons = strstr(name, "::");
    if (colons) {
        const char *domain = arena_text(p->arena, (Bytes){(const uint8_t *)name, (size_t)(colons - name)});
        return foreign_op(p->model, domain, colons + 2, scan_accept(p->s, "@") ? (int)scan_int(p->s) : 0);
    }
    const Op *op = p->find_op(name);
    if (!op) scan_fail(p->s, "there is no op '%s'", name);
    return op;
}

static void parse_node(Parser *p, Graph *g) {
    VEC(Definition) outputs = {0};
    VEC(Value *) inputs = {0};
    VEC(Attr) attrs = {0};
    while (scan_item(p->s, outputs.count, "=")) PUSH(p->arena, outputs, parse_definition(p));
    const Op *op = parse_op(p);
    for (scan_expect(p->s, "("); scan_item(p->s, inputs.count + attrs.count, ")");) {
        if (at_attr(p->s))
            PUSH(p->arena, attrs, parse_attr(p));
        else
            PUSH(p->arena, inputs, parse_value(p));
    }
    if (failed(p->s->cx)) return;
    Builder b = builder_in(g, NULL);
    Values in = {inputs.at, (int)inputs.count};
    Attrs given = {attrs.at, attrs.count};
    Node *n = is_foreign(op) ? node_new(g, op, in, given, (int)outputs.count, NULL)
                             : build_node(&b, op, in, given, (int)outputs.count);
    if (!n && forgive(b.cx, NODE_ERRORS)) scan_fail(p->s, "%s", format(p->arena, "%s", b.cx->message));
    for (int i = 0; n && i < outputs.count; i++) {
        if (types_compatible(n->out[i]->type, &outputs.at[i].type))
            value_refine_type(p->model, n->out[i], &outputs.at[i].type);
        else
            scan_fail(p->s, "'%s' is %s", outputs.at[i].name, type_text(p->arena, n->out[i]->type));
        define(p, n->out[i], outputs.at[i].name);
    }
    if (n) node_append(n);
}

static void parse_input(Parser *p, Graph *g) {
    Port port = {.role = scan_accept(p->s, "state") ? PORT_STATE : PORT_PLAIN};
    Definition d = parse_definition(p);
    define(p, graph_add_input(g, d.type, NULL), port.name = d.name);
    if (scan_accept(p->s, "=")) port.initial = parse_tensor(p);
    if (g == p->model->graph) PUSH(p->arena, p->inputs, port);
}

static Value *parse_output(Parser *p, const Graph *g) {
    Value *v = parse_value(p);
    Port port = {.name = scan_accept(p->s, "as") ? scan_name(p->s) : v && v->name ? v->name : "output"};
    if (scan_accept(p->s, "updates")) {
        const Value *input = parse_value(p);
        if (input && input->graph == p->model->graph && !input->producer) {
            port.input = input->index;
            port.role = p->inputs.at[input->index].role == PORT_STATE ? PORT_STATE : PORT_WRITTEN;
        } else {
            scan_fail(p->s, "only an input can be updated");
        }
    }
    if (g == p->model->graph) PUSH(p->arena, p->outputs, port);
    return v;
}

static void parse_graph(Parser *p, Graph *g) {
    VEC(Value *) outputs = {0};
    for (scan_expect(p->s, "("); scan_item(p->s, g->in_count, ")");) parse_input(p, g);
    for (scan_expect(p->s, "{"); !scan_accept(p->s, "return") && !failed(p->s->cx); scan_accept(p->s, ";"))
        parse_node(p, g);
    while (scan_item(p->s, outputs.count, "}")) PUSH(p->arena, outputs, parse_output(p, g));
    graph_set_outputs(g, (Values){outputs.at, (int)outputs.count});
}

static void parse_symbol(Parser *p) {
    Dim symbol = dim_symbol(&p->model->symbols, scan_name(p->s));
    Bounds bounds = NO_BOUNDS;
    scan_expect(p->s, "in");
    if (scan_at_integer(p->s)) bounds.min = scan_int(p->s);
    scan_expect(p->s, "..");
    if (scan_at_integer(p->s)) bounds.max = scan_int(p->s);
    symbol_set_bounds(symbol, bounds);
}

static void parse_guard(Parser *p) {
    Guard guard = {dim_parse(&p->model->symbols, p->s), GUARD_ZERO};
    if (scan_accept(p->s, "!="))
        guard.holds = GUARD_NONZERO;
    else if (scan_accept(p->s, ">="))
        guard.holds = GUARD_NOT_NEGATIVE;
    else
        scan_expect(p->s, "==");
    guard.difference = dim_sub(guard.difference, dim_parse(&p->model->symbols, p->s));
    PUSH(&p->s->cx->arena, p->model->guards, guard);
}

static void parse_function(Parser *p) {
    Model *m = p->model;
    Function f = {.op = parse_op(p), .body = graph_new(m)};
    VEC(Attr) defaults = {0};
    for (scan_expect(p->s, "{"); scan_item(p->s, defaults.count, "}");) PUSH(&m->arena, defaults, parse_attr(p));
    f.defaults = (Attrs){defaults.at, defaults.count};
    scan_expect(p->s, "graph");
    parse_graph(p, f.body);
    node_append(f.body->results);
    PUSH(&m->cx->arena, m->functions, f);
}

bool parse_model(Model *m, Scanner *s, FindOp *find_op) {
    Arena arena = {.cx = m->cx};
    Parser p = {.model = m, .s = s, .find_op = find_op, .arena = &arena, .values = {.arena = &arena}};
    while (scan_accept(s, "symbol")) parse_symbol(&p);
    while (scan_accept(s, "guard")) parse_guard(&p);
    while (scan_accept(s, "function")) parse_function(&p);
    scan_expect(s, "graph");
    parse_graph(&p, m->graph);
    if (!failed(m->cx)) model_set_ports(m, p.inputs.at, p.outputs.at);
    arena_free(&arena);
    return !failed(m->cx);
}

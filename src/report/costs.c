#include "report/costs.h"

#include "ops/ops.h"
#include "ops/query/trips.h"

/* Parameters. */

typedef struct {
    const Model *model;
    Map seen; /* of tensors and functions */
    VEC(const Function *) called;
    ParameterCount count;
} Census;

static bool is_new(Census *c, const void *thing) {
    void **slot = map_slot_int(&c->seen, (uintptr_t)thing);
    bool was_seen = *slot != NULL;
    *slot = c;
    return !was_seen;
}

/* Views that repeat one element can declare more than any integer holds. */
static int64_t capped_sum(int64_t total, int64_t more) { return total + min_int(more, INT64_MAX - total); }

static void add_elements(Census *c, int64_t elements, int64_t bytes) {
    c->count.elements = capped_sum(c->count.elements, elements);
    c->count.bytes = capped_sum(c->count.bytes, bytes);
}

static void add_tensor(Census *c, const Tensor *t) {
    if (t && is_new(c, t)) add_elements(c, tensor_count(t), (int64_t)tensor_file_size(t));
}

/* A constant without a name is a number among a call's arguments. */
static void add_inputs(Census *c, const Node *n) {
    for (int i = 0; i < n->in_count; i++)
        if (is_constant(n->in[i]) && n->in[i]->name) add_tensor(c, n->in[i]->tensor);
}

static void add_tensor_attrs(Census *c, Attrs attrs) {
    for (int64_t i = 0; i < attrs.count; i++)
        if (attrs.at[i].kind == ATTR_TENSOR) add_tensor(c, attrs.at[i].tensor);
}

/* ONNX's Constant may spell its value as numbers, which stand for int64 or float32. */
static void add_constant_node(Census *c, const Node *n) {
    const int64_t int_size = sizeof(int64_t), float_size = sizeof(float);
    add_tensor_attrs(c, n->attrs);
    for (int64_t i = 0; i < n->attrs.count; i++) {
        const Attr *value = &n->attrs.at[i];
        if (value->kind == ATTR_INT) add_elements(c, 1, int_size);
        if (value->kind == ATTR_INTS) add_elements(c, value->ints.count, value->ints.count * int_size);
        if (value->kind == ATTR_FLOAT) add_elements(c, 1, float_size);
        if (value->kind == ATTR_FLOATS) add_elements(c, value->floats.count, value->floats.count * float_size);
    }
}

/* A function's Constant may take its tensor from the call. */
static void add_call(Census *c, const Node *n, const Function *function) {
    add_tensor_attrs(c, n->attrs);
    if (is_new(c, function)) PUSH(c->seen.arena, c->called, function);
}

static void add_graph(Census *c, const Graph *g) {
    add_inputs(c, g->results);
    EACH_NODE_DEEP (n, g) {
        const Function *function = function_of(c->model, n->op);
        add_inputs(c, n);
        for (int i = 0; i < n->body_count; i++) add_inputs(c, n->bodies[i]->results);
        if (function)
            add_call(c, n, function);
        else if (is_foreign(n->op) && !*n->op->domain && same_text(n->op->name, "Constant"))
            add_constant_node(c, n);
    }
}

ParameterCount count_parameters(Arena *a, const Model *m) {
    Census c = {.model = m, .seen = {.arena = a}};
    for (int i = 0; i < m->graph->in_count; i++) add_tensor(&c, m->inputs[i].initial);
    add_graph(&c, m->graph);
    for (int64_t i = 0; i < c.called.count; i++) {
        add_tensor_attrs(&c, c.called.at[i]->defaults);
        add_graph(&c, c.called.at[i]->body);
    }
    return c.count;
}

/* FLOPs. */

static bool is_known(Dim d) { return !dim_is_unknown(d) && !dim_is_anonymous(d); }
static FlopCount depending_on(const char *cause) { return (FlopCount){.total = dim_unknown(), .depends_on = cause}; }
static FlopCount counted(Dim total) { return is_known(total) ? (FlopCount){.total = total} : depending_on("sizes"); }

static FlopCount combine(FlopCount x, FlopCount y, Dim (*how)(Dim x, Dim y)) {
    if (x.depends_on) return x;
    if (y.depends_on) return y;
    return counted(how(x.total, y.total));
}

static FlopCount count_bodies(Arena *a, const Node *n) {
    FlopCount dearest = counted(dim_of(0));
    for (int i = 0; i < n->body_count; i++) dearest = combine(dearest, count_flops(a, n->bodies[i]), dim_max);
    if (n->op == &op_If || dim_is(dearest.total, 0)) return dearest;
    Dim trips = trip_count(a, n);
    if (!is_known(trips)) return depending_on("how often a loop runs");
    return combine(dearest, counted(trips), dim_mul);
}

static FlopCount count_node(Arena *a, const Node *n) {
    if (n->body_count) return count_bodies(a, n);
    if (n->op->flops) return counted(n->op->flops(n));
    if (n->op->flags & OP_POINTWISE && is_float(dtype_of(n->out[0]))) return counted(count_of(n->out[0]));
    return counted(dim_of(0));
}

FlopCount count_flops(Arena *a, const Graph *g) {
    FlopCount sum = counted(dim_of(0));
    EACH_NODE (n, g) sum = combine(sum, count_node(a, n), dim_add);
    return sum;
}

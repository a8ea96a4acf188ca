/* A functional graph has values alone, but the script has memory: strides, and tensors that share a storage. */
#include "aten/build_call.h"
#include "aten/functionalize/alias.h"
#include "aten/lower/idioms.h"
#include "write/pnnx/rules.h"

static Value *known_number(Builder *b, Node *n) {
    const Value *v = n->out_count == 1 ? n->out[0] : NULL;
    return v && is_python_number(v) && dtype_of(v) == I64 && v->elements && dim_is_static(*v->elements)
               ? python_int(b, v->elements->value)
               : NULL;
}

/* The call, on `x` for its first input, and with `more` for the argument of that name, unless that has no name. */
static Value *call_on(Builder *b, const Node *n, Value *x, Attr more) {
    Value **inputs = COPY(b->arena, Value *, n->in, n->in_count);
    Attr *arguments = COPY(b->arena, Attr, n->attrs.at, n->attrs.count);
    inputs[0] = x;
    for (int64_t i = 0; more.name && i < n->attrs.count; i++)
        if (same_text(arguments[i].name, more.name)) arguments[i] = more;
    return build_call(b, n->op, (Attrs){arguments, n->attrs.count}, inputs, 1)->out[0];
}

static bool made_by(const Value *v, const char *calls) { return v && v->producer && calls_one_of(v->producer, calls); }

/* These need their last axis to be dense. */
static Value *reinterpret_densely(Builder *b, Node *n) {
    if (!calls_one_of(n, "view_as_complex view.dtype") || !call_input(n, "self") || made_by(n->in[0], "contiguous"))
        return NULL;
    return call_on(b, n, CALL(b, "contiguous", n->in[0]), (Attr){0});
}

/* `as_strided` gets a flat copy, in the order and at the start of the storage that the source had. */
static Value *stride_a_copy(Builder *b, Node *n) {
    Value *x = calls_one_of(n, "as_strided as_strided_copy as_strided_scatter") ? call_input(n, "self") : NULL;
    if (!x || (made_by(x, "clone") && made_by(call_input(x->producer, "self"), "flatten") && !x->type->strides))
        return NULL;
    int64_t rank = max_int(rank_of(x), 0), order[MAX_RANK], inverse[MAX_RANK];
    for (int i = 0; i < rank; i++) order[i] = i;
    Attr offset = *attr_of(n, "storage_offset");
    bool shifted = offset.kind != ATTR_NONE && x->type->strides && !dim_is(x->type->offset, 0);
    if ((x->type->strides && !storage_order(x->type, order)) ||
        (shifted && (offset.kind != ATTR_INT || !dim_is_static(x->type->offset))))
        return refuse(b, "its input has gaps or repeats in its storage; call contiguous() on it first");
    if (shifted && (offset.i -= x->type->offset.value) < 0) return refuse(b, "it reaches beyond its input");
    bool turned = false;
    for (int i = 0; i < rank; i++) {
        inverse[order[i]] = i;
        turned |= order[i] != i;
    }
    if (turned) x = CALL(b, "permute", x, ((Ints){order, rank}));
    Value *result = call_on(b, n, CALL(b, "clone", CALL(b, "flatten.using_ints", x)), shifted ? offset : (Attr){0});
    if (!calls_one_of(n, "as_strided_scatter")) return result;
    result = CALL(b, "reshape_as", result, x);
    return turned ? CALL(b, "permute", result, ((Ints){inverse, rank})) : result;
}

const Rule pnnx_call_rules[] = {
    {.id = "known-number", .apply = known_number, .flags = RULE_REQUIRED},
    {.id = "reinterpret-densely", .apply = reinterpret_densely, .flags = RULE_REQUIRED},
    {.id = "stride-a-copy", .apply = stride_a_copy, .flags = RULE_REQUIRED},
    {0},
};

/* Whatever the strides were in the source. */
static bool may_return_a_view(const Node *n) {
    const Schema *schema = schema_of(n->graph->model, n->op);
    int input;
    if (!schema || !schema->result_count || !n->out_count) return false;
    return schema->results[0].aliased || calls_one_of(n, "_to_copy type_as") || aliasing_of(n, 0, &input) != OWN_MEMORY;
}

/* By value id: whether it may share memory with a tensor that is written. */
static bool *find_exposed(Model *m) {
    bool *exposed = NEW(&m->arena, bool, m->value_ids);
    for (int i = 0; i < m->graph->results->in_count; i++)
        if (m->outputs[i].role != PORT_PLAIN) exposed[m->graph->in[m->outputs[i].input]->id] = true;
    EACH_NODE (n, m->graph) {
        bool reads = false;
        for (int i = 0; i < n->in_count; i++) reads |= n->in[i] && exposed[n->in[i]->id];
        for (int i = 0; reads && i < n->out_count; i++) exposed[n->out[i]->id] = may_return_a_view(n);
    }
    return exposed;
}

static Value *typed_like(Builder *b, Value *v, const Value *like) {
    value_set_type(b->model, v, tensor_type(dtype_of(like), rank_of(like), like->type->dims));
    return v;
}

void carry_writes_back(Job *job) {
    Model *m = job->model;
    Node *results = m->graph->results;
    if (!results->in_count || m->outputs[results->in_count - 1].role == PORT_PLAIN) return;
    Builder b = job_builder(job, m->graph, NULL);
    const bool *exposed = find_exposed(m);
    for (int i = 0; i < results->in_count; i++)
        if (exposed[results->in[i]->id])
            node_set_input(results, i, typed_like(&b, CALL(&b, "clone", results->in[i]), results->in[i]));
    for (int i = 0; i < results->in_count; i++) {
        if (m->outputs[i].role == PORT_PLAIN) continue;
        Value *target = m->graph->in[m->outputs[i].input], *next = results->in[i];
        /* Otherwise autograd would keep every earlier call alive. */
        if (m->outputs[i].role == PORT_STATE && dtype_kind(dtype_of(next)) >= KIND_FLOAT)
            next = typed_like(&b, CALL(&b, "detach", next), next);
        node_append(typed_like(&b, CALL(&b, "copy_", target, next), target)->producer);
    }
}

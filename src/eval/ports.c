#include "eval/ports.h"

#include "codec/npy.h"

int count_plain_ports(const Port *ports, int count) {
    while (count && ports[count - 1].role != PORT_PLAIN) count--;
    return count;
}

static bool is_complex_port(const Port *port) {
    return is_complex(port->source_dtype) && npy_dtype_for(port->source_dtype);
}

Type callers_type(const Port *port, const Value *v) {
    Type t = *v->type;
    if (is_complex_port(port) && t.rank > 0) t.rank--;
    t.dtype = is_complex_port(port) ? port->source_dtype : npy_dtype_for(t.dtype);
    return t;
}

Tensor from_caller(Arena *a, const Port *port, const Value *v, const Tensor *t) {
    if (t->dtype != callers_type(port, v).dtype) return *t;
    if (is_complex_port(port)) return t->rank < MAX_RANK ? tensor_pairs(t) : *t;
    Tensor own = tensor_cast(a, t, dtype_of(v));
    return own.dtype == own.stored ? own : tensor_copy(a, &own);
}

Tensor to_caller(Arena *a, const Port *port, const Tensor *t) {
    if (is_complex_port(port) && t->rank)
        return tensor_over(port->source_dtype, (Ints){t->sizes, t->rank - 1}, t->data);
    DType dtype = npy_dtype_for(t->dtype);
    return dtype == t->dtype ? *t : tensor_over(dtype, tensor_sizes(t), tensor_elements(a, t, dtype));
}

static bool fits(const Tensor *t, const Value *v) {
    if (t->form == FORM_NOTHING) return v->type->optional;
    if (t->dtype != dtype_of(v) || (t->form == FORM_SEQUENCE) != v->type->sequence) return false;
    if (t->form == FORM_SEQUENCE || rank_of(v) == UNKNOWN_RANK) return true;
    for (int i = 0; i < t->rank; i++)
        if (size_at(v, i) >= 0 && size_at(v, i) != t->sizes[i]) return false;
    return t->rank == rank_of(v);
}

static void claim_input(Bindings *bindings, const char *name, const Value *v, const Tensor *t) {
    Arena *a = bindings->values.arena;
    Dims dims;
    Type given = tensor_type_of(t, &dims);
    if (!fits(t, v))
        fail(a->cx, BAD_USAGE, "input '%s' is %s, but the model takes %s", name, type_text(a, &given),
             type_text(a, v->type));
    if (failed(a->cx) || t->form != FORM_ARRAY) return;
    for (int i = 0; i < rank_of(v); i++) claim_size(bindings, name, i, dim_at(v, i), t->sizes[i]);
    if (v->elements && !t->rank) claim_size(bindings, name, -1, *v->elements, *tensor_ints(a, t));
}

bool check_inputs(Bindings *bindings, const Tensor *const *in) {
    const Model *m = bindings->model;
    for (int i = 0; i < m->graph->in_count; i++) claim_input(bindings, m->inputs[i].name, m->graph->in[i], in[i]);
    return !failed(m->cx) && solve_bindings(bindings);
}

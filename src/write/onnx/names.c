/* Names for values. Ports get exactly theirs; then the source's stay wherever they are free. */
#include "write/onnx/encoder.h"

#include <inttypes.h>

enum { SMALL_BYTES = 256 };

static bool claim(Names *names, const char *name, const void *owner) {
    void **slot = map_slot(&names->owners, bytes_of(name));
    if (!*slot) *slot = (void *)owner;
    return *slot == owner;
}

const char *fresh_name(Names *names, const char *wanted, const void *owner) {
    if (claim(names, wanted, owner)) return wanted;
    void **slot = map_slot(&names->suffixes, bytes_of(wanted));
    int64_t *tried = *slot ? *slot : (*slot = NEW(names->owners.arena, int64_t, 1));
    for (;;) {
        const char *name = format(names->owners.arena, "%s_%" PRId64, wanted, ++*tried);
        if (claim(names, name, owner)) return name;
    }
}

static uint64_t hash_tensor(Arena *a, const Tensor *t, bool small) {
    uint64_t hash = hash_bytes((Bytes){(const uint8_t *)t->sizes, (size_t)t->rank * sizeof *t->sizes}, t->dtype);
    if (!small) return hash_mix(hash_mix(hash, (uintptr_t)t->data), (uint64_t)t->offset ^ (uintptr_t)t->scale);
    return hash_bytes((Bytes){tensor_elements(a, t, t->dtype), (size_t)tensor_count(t) * dtype_size(t->dtype)}, hash);
}

/* The constant that stands for `v`: the first that is small and equal, or is the same view of the same memory. */
static const Value *first_alike(Encoder *e, const Value *v) {
    if (!is_constant(v) || e->how.as_read) return v;
    bool small = dtype_of(v) != STRING && tensor_file_size(v->tensor) <= SMALL_BYTES;
    for (uint64_t key = hash_tensor(e->arena, v->tensor, small);; key++) {
        void **slot = map_slot_int(&e->constants, key);
        const Value *first = *slot ? *slot : (*slot = (void *)v);
        if (small ? tensors_equal(e->arena, first->tensor, v->tensor) : tensors_identical(first->tensor, v->tensor))
            return first;
    }
}

static const char *given_name(const Encoder *e, const Value *v) { return map_get_int(&e->names, (uintptr_t)v); }

static const char *give_name(Encoder *e, const Value *v, const char *name) {
    *map_slot_int(&e->names, (uintptr_t)v) = (void *)name;
    if (!is_constant(v)) return name;
    const OnnxValue *record = e->how.as_read ? v->source : NULL;
    Initializers *list = record ? map_get_int(&e->open_graphs, (uintptr_t)record->owner) : NULL;
    if (!list) list = &e->root;
    PUSH(e->arena, *list, v);
    return name;
}

static bool has_name(const Value *v) { return v && v->name && *v->name; }

static const char *wanted_name(Encoder *e, const Value *v) {
    if (has_name(v)) return v->name;
    if (!v->producer) return is_constant(v) ? "constant" : "input";
    const char *place = v->producer->origin->name, *op = v->producer->op->name;
    return place && *place ? format(e->arena, "%s/%s", place, op) : op;
}

const char *name_of(Encoder *e, const Value *v) {
    if (!given_name(e, v)) v = first_alike(e, v);
    if (given_name(e, v)) return given_name(e, v);
    return give_name(e, v, e->how.as_read && v->name ? v->name : fresh_name(&e->value_names, wanted_name(e, v), v));
}

static void reserve(Encoder *e, Values values) {
    for (int i = 0; i < values.count; i++)
        if (has_name(values.at[i]) && !given_name(e, values.at[i]))
            claim(&e->value_names, values.at[i]->name, values.at[i]);
}

static void reserve_within(Encoder *e, const Node *n) {
    reserve(e, inputs_of(n));
    reserve(e, outputs_of(n));
    for (int i = 0; i < n->body_count; i++)
        EACH_NODE (inner, n->bodies[i]) reserve_within(e, inner);
}

static const char *name_output(Encoder *e, const Value *v, const Port *port, const Map *listed) {
    v = first_alike(e, v);
    if (!given_name(e, v)) return give_name(e, v, fresh_name(&e->value_names, port->name, v));
    if (same_text(given_name(e, v), port->name) || map_get(listed, bytes_of(port->name)) == v) return port->name;
    return fresh_name(&e->value_names, port->name, port);
}

const char **name_ports(Encoder *e, const View *view) {
    const char **outputs = NEW(e->arena, const char *, view->outputs.count);
    Map listed = {e->arena};
    for (int64_t i = 0; view->input_ports && i < view->inputs.count; i++)
        give_name(e, view->inputs.at[i], fresh_name(&e->value_names, view->input_ports[i].name, view->inputs.at[i]));
    for (int64_t i = 0; view->output_ports && i < view->outputs.count; i++) {
        outputs[i] = name_output(e, view->outputs.at[i], &view->output_ports[i], &listed);
        *map_slot(&listed, bytes_of(outputs[i])) = view->outputs.at[i];
    }
    for (int64_t i = 0; i < view->nodes.count; i++) reserve_within(e, view->nodes.at[i]);
    for (int64_t i = 0; !view->output_ports && i < view->outputs.count; i++)
        outputs[i] = name_of(e, view->outputs.at[i]);
    return outputs;
}

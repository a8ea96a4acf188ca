/* Reading and writing elements by their indices. A negative index counts from the end. */
#include "ops/family.h"

static void gather_elements(Infer *s, int axis) {
    Ints indices, sizes;
    Tensor t;
    if (!carries_elements(s, 0, &sizes) || !elements_tensor(s, s->in[0], &t) ||
        !known_ints(s->scratch, s->in[1], &indices))
        return;
    int64_t *positions = COPY(s->scratch, int64_t, indices.at, indices.count), size = t.sizes[axis];
    for (int64_t i = 0; i < indices.count; i++) {
        if (positions[i] < -size || positions[i] >= size) return; /* The node may lie on a path that is never taken. */
        if (positions[i] < 0) positions[i] += size;
    }
    t = taken(s->scratch, s->scratch, &t, axis, (Ints){positions, indices.count}, NULL);
    set_elements_tensor(s, 0, &t);
}

static void gather_shape(Infer *s) {
    const Value *x = s->in[0], *indices = s->in[1];
    int axis = need_node_axis(s), added = rank_of(indices), rank = rank_of(x) - 1 + added;
    Dim dims[2 * MAX_RANK];
    for (int i = 0; i < rank; i++)
        dims[i] = i < axis ? dim_at(x, i) : i < axis + added ? dim_at(indices, i - axis) : dim_at(x, i - added + 1);
    set_shape(s, 0, rank, dims);
    gather_elements(s, axis);
}

/* The indices, to be changed in place. */
static int64_t *own_indices(Eval *e) { return COPY(e->scratch, int64_t, in_ints(e, 1), tensor_count(e->in[1])); }

static void take_into_output(Eval *e, const Tensor *from, int axis, Ints positions) {
    Tensor t = taken(e->keep, e->scratch, from, axis, positions, NULL);
    e->out[0] = tensor_reshape(e->keep, &t, tensor_sizes(&e->out[0]));
}

static void gather_eval(Eval *e) {
    int axis = node_axis(e->node);
    int64_t *positions = own_indices(e), count = tensor_count(e->in[1]);
    for (int64_t i = 0; i < count; i++)
        if (!wrap_index(e, &positions[i], e->in[0]->sizes[axis])) return;
    take_into_output(e, e->in[0], axis, (Ints){positions, count});
}

DEFINE_OP(Gather, "(x: T, indices: i32|i64) {axis: int = 0} -> T", gather_shape, gather_eval);

#include "passes/rewrites/scatters.h"

#include "ops/compose.h"
#include "ops/nn_shared.h"
#include "ops/query/parameters.h"

/* The indices without the axes along which they only repeat. */
static Value *before_broadcast(Builder *b, Value *indices) {
    if (producer(indices, &op_Expand)) return indices->producer->in[0];
    if (!is_constant(indices)) return indices;
    Tensor distinct = tensor_unbroadcast(indices->tensor);
    return constant_new(b->model, &distinct, NULL);
}

Value *scattered_slices(Builder *b, const Node *n) {
    if (!is_ranked(n) || rank_of(n->in[0]) < 2 || !attr_is(n, "reduction", "none")) return NULL;
    int axis = node_axis(n), rank = rank_of(n->in[0]);
    for (int i = 0; i < rank; i++)
        if (i != axis && !dim_equal(dim_at(n->in[0], i), dim_at(n->in[1], i))) return NULL;
    Value *places = before_broadcast(b, n->in[1]);
    if (rank_of(places) == UNKNOWN_RANK) return NULL;
    Dim own = axis < rank - rank_of(places) ? dim_of(1) : dim_at(places, axis - rank);
    if (!dim_equal(count_of(places), own) || !dim_equal(own, dim_at(n->in[2], axis))) return NULL;
    return reshape_ints(b, places, INTS(-1));
}

Value *scatter_by_gather(Builder *b, Node *n) {
    Value *places = scattered_slices(b, n);
    if (!places) return NULL;
    int axis = node_axis(n);
    Value *length = cast_to(b, size_value(b, n->in[0], axis), I32);
    Value *end = Add(b, length, cast_to(b, size_value(b, places, 0), I32));
    Value *sources =
        OP(b, ScatterND, OP(b, Range, 0, length, 1), Unsqueeze(b, places, INTS(1)), OP(b, Range, length, end, 1));
    return OP(b, Gather, concat(b, VALUES(n->in[0], n->in[2]), axis), sources, ATTR("axis", axis));
}

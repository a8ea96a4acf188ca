#include "passes/quant/calibration/filters.h"

#include "passes/quant/weights.h"

/* Brings the axis of the filters to the front, or back from there. */
static Tensor turned(const Node *n, const Tensor *t) {
    int axis;
    int64_t perm[MAX_RANK];
    weights_input(n, &axis);
    for (int i = 0; i < t->rank; i++) perm[i] = i < 2 ? i ^ axis : i;
    return tensor_permute(t, perm);
}

Filters filters_of(Arena *a, const Node *n) {
    Tensor w = turned(n, n->in[1]->tensor);
    int64_t groups = n->op == &op_Conv ? attr_int(n, "group") : 1;
    Filters f = {.at = arena_buffer(a, tensor_count(&w), sizeof(float)),
                 .groups = groups,
                 .outputs = w.sizes[0] / groups,
                 .inputs = w.sizes[1],
                 .taps = checked_count((Ints){w.sizes + 2, w.rank - 2})};
    tensor_read(a, &w, F32, f.at);
    return f;
}

Tensor as_weights(const Node *n, DType dtype, const void *elements, Arena *home) {
    Tensor shape = turned(n, n->in[1]->tensor), dense = tensor_over(dtype, tensor_sizes(&shape), elements);
    dense.home = home;
    return turned(n, &dense);
}

int channel_axis(const Node *n, const Value *v) { return n->op == &op_MatMul ? rank_of(v) - 1 : 1; }

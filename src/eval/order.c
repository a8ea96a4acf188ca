#include "eval/order.h"

/* For a symbol without an example: any size above 1 sorts the strides in the same way. */
enum { SOME_SIZE = 2 };

static bool descends(const Type *t, const int64_t *strides, const int64_t *order) {
    int64_t outer = INT64_MAX;
    for (int i = 0; i < t->rank; i++) {
        if (dim_is(t->dims[order[i]], 1)) continue;
        if (strides[order[i]] > outer) return false;
        outer = strides[order[i]];
    }
    return true;
}

Ints order_of_type(Arena *a, const Type *t) {
    if (!t->strides || t->rank < 2) return (Ints){0};
    int64_t strides[MAX_RANK] = {0}, *order = NEW(a, int64_t, t->rank);
    for (int i = 0; i < t->rank; i++) {
        Dim stride = dim_example(t->strides[i], SOME_SIZE);
        if (!dim_is(t->dims[i], 1) && (!dim_is_static(stride) || stride.value < 1)) return (Ints){0};
        strides[i] = stride.value;
        order[i] = i;
    }
    if (descends(t, strides, order)) return (Ints){0};
    for (int i = 1; i < t->rank; i++) order[i] = i + 1 < t->rank ? i + 1 : 1;
    if (descends(t, strides, order)) return (Ints){order, t->rank};
    for (int axis = 0; axis < t->rank; axis++) {
        int i = axis;
        for (; i && strides[order[i - 1]] < strides[axis]; i--) order[i] = order[i - 1];
        order[i] = axis;
    }
    return (Ints){order, t->rank};
}

Ints order_undoing(Arena *a, Ints order) {
    int64_t *inverse = NEW(a, int64_t, order.count);
    for (int64_t i = 0; i < order.count; i++) inverse[order.at[i]] = i;
    return (Ints){inverse, order.count};
}

Type permuted_type(const Type *t, Ints order, Dims *dims) {
    if (!order.count) return *t;
    dims->rank = t->rank;
    for (int i = 0; i < t->rank; i++) dims->at[i] = t->dims[order.at[i]];
    return tensor_type(t->dtype, t->rank, dims->at);
}

Tensor tensor_in_order(DType dtype, Ints sizes, Ints order) {
    Tensor t = tensor_over(dtype, sizes, NULL);
    for (int64_t i = t.rank - 1, stride = 1; order.count == t.rank && i >= 0; i--) {
        t.strides[order.at[i]] = stride;
        stride *= max_int(sizes.at[order.at[i]], 1);
    }
    return t;
}

Tensor in_memory_order(const Tensor *t, Ints order) {
    return order.count && order.count == t->rank ? tensor_permute(t, order.at) : *t;
}

#include "passes/rewrites/products.h"

#include "ops/compose.h"

static Value *as_matrices(Builder *b, Value *x, const Value *product) {
    int64_t sizes[MAX_RANK], rank = rank_of(product);
    for (int axis = 0; axis < rank; axis++) sizes[axis] = axis < rank - 2 ? size_at(product, axis) : 1;
    return merge_axes(b, Expand(b, x, constant_ints(b, (Ints){sizes, rank})), 0, -2);
}

Value *unfold_product(Builder *b, const Node *n, int64_t count) {
    Value *x = as_matrices(b, n->in[0], n->out[0]), *y = as_matrices(b, n->in[1], n->out[0]);
    Value **products = NEW(b->arena, Value *, count);
    for (int64_t i = 0; i < count; i++) products[i] = MatMul(b, select_index(b, x, 0, i), select_index(b, y, 0, i));
    return split_axis(b, stack(b, (Values){products, (int)count}, 0), 0, sizes_value(b, n->out[0], 0, -2));
}

/* Which values lie on a grid, and putting constants on one. */
#include "ops/query/axes.h"
#include "passes/quant/quant.h"

#include <math.h>

enum { MOST_MOVES = 16 };

bool only_moves(const Node *n) {
    if (!n || (n->op == &op_MaxPool && is_used(n->out[1]))) return false;
    return only_reshapes(n) || AMONG(n->op, &op_Transpose, &op_Slice, &op_Split, &op_Gather, &op_Identity, &op_Expand,
                                     &op_Tile, &op_MaxPool, &op_GlobalMaxPool, &op_DepthToSpace, &op_SpaceToDepth);
}

const Value *before_moves(const Value *v) {
    for (int i = 0; i < MOST_MOVES && only_moves(v->producer); i++) v = v->producer->in[0];
    return v;
}

Values on_other_input(Builder *b, const Node *n, Value *x) {
    return build_operands(b, n->op, n->out_count, OPERANDS(x, ((Values){n->in + 1, n->in_count - 1}), n->attrs));
}

Quantized quantized_on(Arena *a, const Tensor *t, Grid g) {
    Arena work = {.cx = a->cx};
    int64_t count = tensor_count(t);
    double *at = arena_buffer(&work, count, sizeof *at), scale = g.scale, low = dtype_min(g.dtype),
           high = dtype_max(g.dtype);
    tensor_read(&work, t, F64, at);
    for (int64_t i = 0; i < count; i++) at[i] = fmin(fmax(rint(at[i] / scale) + (double)g.zero, low), high);
    Tensor integers = tensor_from_floats(a, g.dtype, tensor_sizes(t), at);
    arena_free(&work);
    return (Quantized){
        .integers = integers, .scales = {COPY(a, double, &scale, 1), 1}, .zeros = {COPY(a, int64_t, &g.zero, 1), 1}};
}

bool quantized_bias(Arena *a, const Tensor *bias, Grid input, Floats weight_scales, DType dtype, Quantized *q) {
    int64_t count = tensor_count(bias), scale_count = weight_scales.count;
    if (scale_count != 1 && scale_count != count) return false;
    double *scales = NEW(a, double, scale_count), *steps = NEW(a, double, count);
    const double *values = tensor_floats(a, bias);
    for (int64_t i = 0; i < scale_count; i++) scales[i] = input.scale * (float)weight_scales.at[i];
    for (int64_t i = 0; i < count; i++) {
        steps[i] = rint(values[i] / scales[i % scale_count]);
        if (!(fabs(steps[i]) < dtype_max(dtype))) return false;
    }
    *q = (Quantized){.integers = tensor_from_floats(a, dtype, INTS(count), steps),
                     .scales = {scales, scale_count},
                     .zeros = {NEW(a, int64_t, scale_count), scale_count}};
    return true;
}

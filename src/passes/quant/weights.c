#include "passes/quant/weights.h"

#include "ops/compose.h"
#include "ops/query/parameters.h"

enum { SIGN_BIT = 0x80 };

bool quantized_constant(Arena *a, const Value *v, Quantized *q) {
    const Node *n = producer(v, &op_DequantizeLinear);
    if (!n || !is_constant(n->in[0]) || !is_constant(n->in[1]) || (n->in[2] && !is_constant(n->in[2]))) return false;
    QuantParameters p = quant_parameters(n);
    if (p.granularity == PER_BLOCK || !is_integer(p.dtype) || dtype_of(v) != F32) return false;
    int64_t count = tensor_count(p.scale->tensor);
    if (!count) return false;
    const int64_t *zeros = p.zero_point ? tensor_ints(a, p.zero_point->tensor) : NEW(a, int64_t, count);
    *q = (Quantized){.integers = *n->in[0]->tensor,
                     .scales = {tensor_floats(a, p.scale->tensor), count},
                     .zeros = {zeros, count},
                     .axis = p.granularity == PER_AXIS ? p.axis : 0,
                     .name = n->in[0]->name};
    return true;
}

Value *dequantized(Builder *b, const Quantized *q) {
    Ints sizes = {&q->scales.count, q->scales.count != 1};
    Tensor zeros = tensor_from_ints(b->arena, q->integers.dtype, sizes, q->zeros.at);
    return OP(b, DequantizeLinear, constant_new(b->model, &q->integers, q->name),
              constant_floats(b, F32, sizes, q->scales.at), constant(b, &zeros),
              ATTR("axis", sizes.count ? q->axis : 1));
}

bool has_zeros(const Quantized *q, int64_t zero) {
    for (int64_t i = 0; i < q->zeros.count; i++)
        if (q->zeros.at[i] != zero) return false;
    return true;
}

Quantized shifted_to(Arena *a, const Quantized *q, DType dtype) {
    Quantized shifted = *q;
    if (q->integers.dtype == dtype) return shifted;
    shifted.integers = tensor_copy(a, &q->integers);
    shifted.integers.dtype = shifted.integers.stored = dtype;
    uint8_t *bytes = tensor_buffer(&shifted.integers);
    for (int64_t i = 0, count = tensor_count(&q->integers); i < count; i++) bytes[i] ^= SIGN_BIT;
    int64_t *zeros = NEW(a, int64_t, q->zeros.count);
    for (int64_t i = 0; i < q->zeros.count; i++) zeros[i] = q->zeros.at[i] + (dtype == U8 ? SIGN_BIT : -SIGN_BIT);
    shifted.zeros.at = zeros;
    return shifted;
}

bool make_symmetric(Arena *a, Quantized *q) {
    if (q->integers.dtype == U8 && has_zeros(q, SIGN_BIT)) *q = shifted_to(a, q, I8);
    return q->integers.dtype == I8 && has_zeros(q, 0);
}

int weights_input(const Node *n, int *axis) {
    const Op *op = n->op;
    *axis = op == &op_ConvTranspose ? 1 : 0;
    if (op == &op_Gather) return node_axis(n) == 0 && rank_of(n->in[0]) == 2 ? 0 : -1;
    if (op == &op_Gemm) *axis = !attr_int(n, "transB");
    if (op == &op_MatMul) *axis = rank_of(n->in[1]) - 1;
    bool is_layer = op == &op_Conv || op == &op_ConvTranspose || op == &op_Gemm || op == &op_MatMul;
    return is_layer && rank_of(n->in[1]) >= 2 ? 1 : -1;
}

bool is_depthwise(const Node *n) {
    int64_t groups = n->op == &op_Conv ? attr_int(n, "group") : 1;
    return groups > 1 && size_at(n->in[1], 0) == groups && size_at(n->in[1], 1) == 1;
}

/* Linear quantization. These are evaluated as they decompose, which rounds each step as the definition does. */
#include "ops/family.h"

static void need_parameter_shapes(Infer *s) {
    const Value *x = s->in[0], *scale = s->in[1];
    int64_t block = attr_int(s->node, "block_size");
    if (!is_ranked(s->node) || !REQUIRE(s, block >= 0, "block_size is negative")) return;
    if (s->in[2]) need_same(s, count_of(scale), count_of(s->in[2]), "the numbers of scales and of zero points");
    if (!dim_differs(count_of(scale), dim_of(1))) return;
    if (block && s->in[2] &&
        !types_compatible(scale->type,
                          &(Type){.dtype = NO_DTYPE, .rank = rank_of(s->in[2]), .dims = s->in[2]->type->dims}))
        reject(s, "the scale and the zero point differ in shape");
    if (!block) need_vector(s, 2);
    int axis = need_node_axis(s);
    if (!REQUIRE(s, rank_of(scale) == (block ? rank_of(x) : 1), "the scale has the wrong rank")) return;
    if (!block) need_same(s, dim_at(x, axis), dim_at(scale, 0), "the size of the axis and the number of scales");
    for (int i = 0; block && i < rank_of(x); i++) {
        Dim blocks = i == axis ? dim_ceil_div(dim_at(x, i), dim_of(block)) : dim_at(x, i);
        need_same(s, blocks, dim_at(scale, i), "the numbers of blocks and of scales");
    }
}

static void quantize_shape(Infer *s) {
    DType given = s->in[2] ? dtype_of(s->in[2]) : U8;
    if (need_number_dtype(s, "output_dtype", given) && given && s->in[2] && s->out[0].dtype != given)
        reject(s, "output_dtype is not the dtype of the zero point");
    need_parameter_shapes(s);
    same_shape(s);
}

static void dequantize_shape(Infer *s) {
    need_number_dtype(s, "output_dtype", dtype_of(s->in[1]));
    need_parameter_shapes(s);
    same_shape(s);
}

/* A scale or a zero point as `dtype`, in a shape that broadcasts with the input. */
static Value *spread(Builder *b, const Node *n, Value *parameter, DType dtype) {
    QuantParameters q = quant_parameters(n);
    Value *x = n->in[0], *p = cast_to(b, parameter, dtype);
    if (q.granularity == PER_TENSOR) return as_scalar(b, p);
    if (q.granularity == PER_AXIS) return pad_rank_back(b, p, rank_of(x) - q.axis);
    return OP(b, Gather, p, Div(b, iota(b, size_value(b, x, q.axis)), q.block_size), ATTR("axis", q.axis));
}

static bool has_zero_point(Builder *b, const Node *n) {
    double value;
    return n->in[2] && !(is_constant(n->in[2]) && tensor_is_uniform(b->arena, n->in[2]->tensor, &value) && value == 0);
}

static Value *decompose_quantize(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    DType to = dtype_of(n->out[0]), scale = dtype_of(n->in[1]), precision = attr_dtype(n, "precision");
    if (!precision) precision = is_float(scale) && dtype_bits(scale) >= 16 ? scale : F32;
    Value *y = at_least_f32(b, Div(b, cast_to(b, n->in[0], precision), spread(b, n, n->in[1], precision)));
    if (is_integer(to)) y = OP(b, Round, y);
    if (!dtype_holds(dtype_of(y), to)) y = cast_to(b, y, F64);
    if (has_zero_point(b, n)) y = Add(b, y, spread(b, n, n->in[2], dtype_of(y)));
    if (is_integer(to)) return cast_to(b, Clip(b, y, dtype_min(to), dtype_max(to)), to);
    return OP(b, Cast, y, ATTR("to", to), *attr_of(n, "saturate"));
}

static Value *decompose_dequantize(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    DType working = dtype_of(n->out[0]) == F64 ? F64 : F32;
    Value *y = cast_to(b, n->in[0], working);
    if (has_zero_point(b, n)) y = Sub(b, y, spread(b, n, n->in[2], working));
    return as_result(b, n, Mul(b, y, spread(b, n, n->in[1], working)));
}

static void dynamic_quantize_shape(Infer *s) {
    set_shape_like(s, 0, s->in[0]);
    set_rank(s, 1, 0);
    set_rank(s, 2, 0);
}

static Value *decompose_dynamic_quantize(Builder *b, Node *n) {
    Value *x = n->in[0], *low = Min(b, OP(b, ReduceMin, x, ATTR("keepdims", 0)), 0);
    Value *span = Sub(b, Max(b, OP(b, ReduceMax, x, ATTR("keepdims", 0)), 0), low);
    Value *scale = Where(b, Equal(b, span, 0), 1, Div(b, span, UINT8_MAX));
    Value *zero_point = cast_to(b, OP(b, Round, Clip(b, Neg(b, Div(b, low, scale)), 0, UINT8_MAX)), U8);
    also_replace(b, n->out[1], scale);
    also_replace(b, n->out[2], zero_point);
    return OP(b, QuantizeLinear, x, scale, zero_point);
}

DEFINE_OP(QuantizeLinear,
          "(x: T1, scale: T2, zero_point?: T3) {axis: int = 1, block_size: int = 0, output_dtype?: dtype, "
          "precision?: dtype, saturate: int = 1} -> T3; T1: number, T2: number, T3: number",
          .shape = quantize_shape, .decompose = decompose_quantize, .flags = OP_ANY_RANK);
DEFINE_OP(DequantizeLinear,
          "(x: T1, scale: T2, zero_point?: T1) {axis: int = 1, block_size: int = 0, output_dtype?: dtype} -> any; "
          "T1: number, T2: float",
          .shape = dequantize_shape, .decompose = decompose_dequantize, .flags = OP_ANY_RANK | OP_UNFOLDED);
DEFINE_OP(DynamicQuantizeLinear, "(x: f32) -> u8, f32, u8", .shape = dynamic_quantize_shape,
          .decompose = decompose_dynamic_quantize);

/* Rules for the ops on plain tensors. */
#include "write/onnx/rules.h"

static Value *softmax_on_last_axis(Builder *b, Node *n) {
    if (form_is_taken(b, n)) return NULL;
    int64_t axis = attr_int(n, "axis");
    return swap_axes(b, APPLY(b, n->op, swap_axes(b, n->in[0], axis, -1)), axis, -1);
}

static Value *slice_whole_shape(Builder *b, Node *n) {
    if (form_is_taken(b, n)) return NULL;
    int64_t end = has_attr(n, "end") ? attr_int(n, "end") : INT64_MAX;
    return OP(b, Slice, OP(b, Shape, n->in[0]), INTS(attr_int(n, "start")), INTS(end));
}

/* Without `allowzero` a 0 copies the input's size, so the input first gets a 0 on each of those axes. */
static Value *reshape_by_copying_zeros(Builder *b, Node *n) {
    int64_t rank = size_at(n->in[1], 0);
    if (form_is_taken(b, n) || rank < 1) return NULL;
    Value *column = pad_rank_back(b, OP(b, Reshape, n->in[0], INTS(-1)), (int)rank);
    Value *kept = cast_to(b, cast_to(b, n->in[1], BOOL), I64);
    return OP(b, Reshape, Expand(b, column, kept), n->in[1]);
}

static Value *decompose_other_forms(Builder *b, Node *n) { return form_is_taken(b, n) ? NULL : n->op->decompose(b, n); }

/* A reduction over no axes is one over a new axis of size 1. */
static Value *reduce_new_axis(Builder *b, Node *n) {
    bool none = !n->in[1] || dim_is(count_of(n->in[1]), 0);
    if (form_is_taken(b, n) || !none || !attr_int(n, "noop_with_empty_axes")) return NULL;
    return reduce_axes(b, n->op, Unsqueeze(b, n->in[0], INTS(0)), INTS(0), false);
}

/* Opset 11 has these for no narrow integer, and the extreme of no floats is an infinity, which a Cast takes for true.
 */
static Value *extreme_of_bools(Builder *b, Node *n) {
    if (dtype_of(n->in[0]) != BOOL || opset_of(b) >= 12) return NULL;
    return Greater(b, APPLY(b, n->op, cast_to(b, n->in[0], F32), n->in[1], n->attrs), 0);
}

/* Reflection and wrapping, as a Gather of the positions that they repeat. */
static Value *pad_by_gather(Builder *b, Value *x, int64_t axis, Value *before, Value *after, bool reflect) {
    Value *size = size_value(b, x, axis), *start = Neg(b, Min(b, before, 0));
    Value *kept = Sub(b, Add(b, size, Min(b, after, 0)), start);
    Value *position = OP(b, Range, Neg(b, Max(b, before, 0)), Add(b, kept, Max(b, after, 0)), 1);
    Value *period = reflect ? Max(b, Sub(b, Mul(b, kept, 2), 2), 1) : kept;
    Value *index = OP(b, Mod, position, period);
    if (reflect) index = Min(b, index, Sub(b, period, index));
    return OP(b, Gather, x, Add(b, index, start), ATTR("axis", axis));
}

/* The pads of every axis, from those of the listed ones. */
static Value *pads_of_all_axes(Builder *b, const Node *n) {
    int rank = rank_of(n->in[0]);
    Value *axes = OP(b, Mod, cast_to(b, n->in[3], I64), rank);
    Value *places = concat(b, VALUES(axes, Add(b, axes, rank)), 0);
    return OP(b, ScatterElements, filled(b, I64, SIZES(b, 2 * rank), 0), places, n->in[1]);
}

static Value *pad_plainly(Builder *b, Node *n) {
    Value *x = n->in[0];
    int rank = rank_of(x);
    bool reflect = attr_is(n, "mode", "reflect");
    if (form_is_taken(b, n) || rank == UNKNOWN_RANK) return NULL;
    if (rank == 0) return x;
    if (n->in[3]) return OP(b, Pad, x, pads_of_all_axes(b, n), n->in[2], n->attrs);
    if (!reflect && !attr_is(n, "mode", "wrap")) return NULL;
    for (int axis = 0; axis < rank; axis++) {
        Value *before = select_index(b, n->in[1], 0, axis), *after = select_index(b, n->in[1], 0, rank + axis);
        int64_t first, last;
        if (known_int(b->arena, before, &first) && known_int(b->arena, after, &last) && !first && !last) continue;
        x = pad_by_gather(b, x, axis, before, after, reflect);
    }
    return x;
}

static Value *last_index_by_flipping(Builder *b, Node *n) {
    if (form_is_taken(b, n) || !attr_int(n, "select_last_index")) return NULL;
    int64_t axis = attr_int(n, "axis");
    Value *flipped = OP(b, Slice, n->in[0], INTS(-1), INTS(INT64_MIN), INTS(axis), INTS(-1));
    Value *index = APPLY(b, n->op, flipped, n->attrs, ATTR("select_last_index", 0));
    return Sub(b, Sub(b, size_value(b, n->in[0], axis), 1), index);
}

/* Each batch axis becomes one more index. */
static Value *gather_without_batch(Builder *b, Node *n) {
    int rank = rank_of(n->in[1]), batch = (int)attr_int(n, "batch_dims");
    if (form_is_taken(b, n) || !batch || rank == UNKNOWN_RANK) return NULL;
    Value *parts[MAX_RANK + 1], *sizes = SIZES(b, sizes_value(b, n->in[1], 0, rank - 1), 1);
    for (int i = 0; i < batch; i++)
        parts[i] = Expand(b, pad_rank_back(b, iota(b, size_value(b, n->in[1], i)), rank - i), sizes);
    parts[batch] = cast_to(b, n->in[1], I64);
    return OP(b, GatherND, n->in[0], concat(b, (Values){parts, batch + 1}, -1));
}

static Value *power_in_one_dtype(Builder *b, Node *n) {
    DType base = dtype_of(n->in[0]), common = is_float(base) ? base : F64;
    if (form_is_taken(b, n) || base == dtype_of(n->in[1])) return NULL;
    return cast_to(b, Pow(b, cast_to(b, n->in[0], common), cast_to(b, n->in[1], common)), base);
}

/* A remainder whose sign is not the divisor's is one divisor short. */
static Value *floored_remainder(Builder *b, Node *n) {
    if (form_is_taken(b, n) || attr_int(n, "fmod") || !is_float(dtype_of(n->in[0]))) return NULL;
    Value *divisor = n->in[1], *rest = OP(b, Mod, n->in[0], divisor, ATTR("fmod", 1));
    return Where(b, Less(b, Mul(b, Sign(b, rest), Sign(b, divisor)), 0), Add(b, rest, divisor), rest);
}

/* Among integers only 1 and -1 have an inverse that is not 0. */
static Value *inverse_without_division(Builder *b, Node *n) {
    Value *x = n->in[1];
    if (form_is_taken(b, n)) return NULL;
    if (is_float(dtype_of(x))) return pad_rank_front(b, Reciprocal(b, x), rank_of(n->in[0]));
    return Mul(b, x, cast_to(b, Equal(b, Abs(b, x), n->in[0]), dtype_of(x)));
}

static Value *root_as_power(Builder *b, Node *n) { return form_is_taken(b, n) ? NULL : Pow(b, n->in[0], 0.5); }

static Value *gather_from_front(Builder *b, Node *n) {
    if (form_is_taken(b, n)) return NULL;
    Value *size = Max(b, size_value(b, n->in[0], attr_int(n, "axis")), 1);
    return OP(b, Gather, n->in[0], OP(b, Mod, cast_to(b, n->in[1], I64), size), n->attrs);
}

static Value *one_hot_of_int64(Builder *b, Node *n) {
    if (dtype_of(n->in[0]) == I64 && dtype_of(n->in[1]) == I64) return NULL;
    return OP(b, OneHot, cast_to(b, n->in[0], I64), cast_to(b, n->in[1], I64), n->in[2], n->attrs);
}

static Value *expand_constant(Builder *b, Node *n) {
    if (form_is_taken(b, n) || !has_attr(n, "value")) return NULL;
    Tensor scalar = tensor_reshape(b->arena, attr_of(n, "value")->tensor, (Ints){0});
    return Expand(b, constant(b, &scalar), n->in[0]);
}

/* An op that is told its result's type makes f32 where it cannot make that one. */
static Value *make_f32_and_cast(Builder *b, Node *n) {
    if (is_foreign(n->op) || n->out_count != 1 || !type_is_tensor(n->out[0]->type)) return NULL;
    const char *name = attr_find(n->attrs, "output_datatype") ? "output_datatype" : "dtype";
    if (!attr_find(n->attrs, name) || dtype_of(n->out[0]) == F32 || form_is_taken(b, n)) return NULL;
    Value *made = APPLY(b, n->op, inputs_of(n), n->attrs, ATTR(name, F32));
    return is_constant(made) || (made->producer && form_is_taken(b, made->producer))
               ? cast_to(b, made, dtype_of(n->out[0]))
               : NULL;
}

static Value *optional_of_plain_value(Builder *b, Node *n) {
    if (n->in[0] && n->in[0]->type->optional) return NULL;
    return n->op == &op_OptionalGetElement ? n->in[0] : scalar_int(b, BOOL, n->in[0] != NULL);
}

static Value *drop_identity(Builder *b, Node *n) { return form_is_taken(b, n) ? NULL : n->in[0]; }

const Rule onnx_tensor_rules[] = {
    {.id = "onnx-softmax-axis", .op = &op_Softmax, .apply = softmax_on_last_axis},
    {.id = "onnx-softmax-axis", .op = &op_LogSoftmax, .apply = softmax_on_last_axis},
    {.id = "onnx-softmax-axis", .op = &op_Hardmax, .apply = softmax_on_last_axis},
    {.id = "onnx-shape-range", .op = &op_Shape, .apply = slice_whole_shape},
    {.id = "onnx-reshape-zeros", .op = &op_Reshape, .apply = reshape_by_copying_zeros},
    {.id = "onnx-split", .op = &op_Split, .apply = decompose_other_forms},
    {.id = "onnx-reduce-nothing", .op = &op_ReduceL1, .apply = reduce_new_axis},
    {.id = "onnx-reduce-nothing", .op = &op_ReduceL2, .apply = reduce_new_axis},
    {.id = "onnx-reduce-nothing", .op = &op_ReduceLogSum, .apply = reduce_new_axis},
    {.id = "onnx-reduce-nothing", .op = &op_ReduceLogSumExp, .apply = reduce_new_axis},
    {.id = "onnx-reduce-nothing", .op = &op_ReduceMax, .apply = reduce_new_axis},
    {.id = "onnx-reduce-nothing", .op = &op_ReduceMean, .apply = reduce_new_axis},
    {.id = "onnx-reduce-nothing", .op = &op_ReduceMin, .apply = reduce_new_axis},
    {.id = "onnx-reduce-nothing", .op = &op_ReduceProd, .apply = reduce_new_axis},
    {.id = "onnx-reduce-nothing", .op = &op_ReduceSum, .apply = reduce_new_axis},
    {.id = "onnx-reduce-nothing", .op = &op_ReduceSumSquare, .apply = reduce_new_axis},
    {.id = "onnx-reduce-bools", .op = &op_ReduceMax, .apply = extreme_of_bools},
    {.id = "onnx-reduce-bools", .op = &op_ReduceMin, .apply = extreme_of_bools},
    {.id = "onnx-pad", .op = &op_Pad, .apply = pad_plainly},
    {.id = "onnx-last-index", .op = &op_ArgMax, .apply = last_index_by_flipping},
    {.id = "onnx-last-index", .op = &op_ArgMin, .apply = last_index_by_flipping},
    {.id = "onnx-gather-batch", .op = &op_GatherND, .apply = gather_without_batch},
    {.id = "onnx-power", .op = &op_Pow, .apply = power_in_one_dtype},
    {.id = "onnx-remainder", .op = &op_Mod, .apply = floored_remainder},
    {.id = "onnx-clip", .op = &op_Clip, .apply = decompose_other_forms},
    {.id = "onnx-inverse", .op = &op_Div, .apply = inverse_without_division},
    {.id = "onnx-root", .op = &op_Sqrt, .apply = root_as_power},
    {.id = "onnx-gather-range", .op = &op_Gather, .apply = gather_from_front},
    {.id = "onnx-one-hot", .op = &op_OneHot, .apply = one_hot_of_int64},
    {.id = "onnx-expand-constant", .op = &op_ConstantOfShape, .apply = expand_constant},
    {.id = "onnx-optional", .op = &op_OptionalGetElement, .apply = optional_of_plain_value},
    {.id = "onnx-optional", .op = &op_OptionalHasElement, .apply = optional_of_plain_value},
    {.id = "onnx-identity", .op = &op_Identity, .apply = drop_identity},
    {.id = "onnx-result-dtype", .apply = make_f32_and_cast},
    {0},
};

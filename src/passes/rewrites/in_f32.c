#include "passes/rewrites/in_f32.h"

#include "ops/compose.h"

static bool is_other_float(const Value *v) {
    return v && (dtype_of(v) == F16 || dtype_of(v) == BF16 || dtype_of(v) == F64) && type_is_tensor(v->type);
}

DType other_float_of(const Node *n) {
    DType found = NO_DTYPE;
    for (int i = 0; i < n->in_count; i++)
        if (is_other_float(n->in[i]) && found != F64) found = dtype_of(n->in[i]);
    if (AMONG(n->op, &op_Cast, &op_CastLike, &op_BitCast, &op_Shape, &op_QuantizeLinear, &op_DequantizeLinear,
              &op_QLinearMatMul))
        return NO_DTYPE;
    return n->body_count || is_foreign(n->op) ? NO_DTYPE : found;
}

/* The rounding between two nodes that both compute in f32 is left out. */
static Value *as_f32(Builder *b, Value *v) {
    const Node *cast = producer(v, &op_Cast);
    if (cast && dtype_of(cast->in[0]) == F32) return cast->in[0];
    if (!is_constant(v)) return cast_to(b, v, F32);
    Tensor wide = tensor_cast(b->arena, v->tensor, F32);
    return constant_new(b->model, &wide, v->name);
}

Value *rebuild_in_f32(Builder *b, const Node *n) {
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 0; i < n->in_count; i++)
        if (is_other_float(in[i])) in[i] = as_f32(b, in[i]);
    Values out = build_values(b, n->op, (Values){in, n->in_count}, n->attrs, n->out_count);
    for (int i = 0; i < n->out_count; i++) {
        bool narrows = is_other_float(n->out[i]);
        also_replace(b, n->out[i], narrows ? cast_to(b, out.at[i], dtype_of(n->out[i])) : out.at[i]);
        EACH_USE (use, n->out[i])
            if (narrows && use->node->op == &op_Cast && dtype_of(use->node->out[0]) == dtype_of(out.at[i]))
                also_replace(b, use->node->out[0], out.at[i]);
    }
    return NULL;
}

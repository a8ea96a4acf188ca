/* Types that the kernels lack. All floats are computed in f32, and empty tensors are not computed at all. */
#include "write/tflite/rules.h"

const char *why_unwritable(Arena *a, const Value *v) {
    if (!type_is_tensor(v->type)) return "TFLite has tensors only, no sequences, optionals or maps";
    if (rank_of(v) == UNKNOWN_RANK) return "TFLite needs the rank of every tensor; --input-shape may settle it";
    if (type_code(dtype_of(v)) < 0) return format(a, "TFLite has no %s tensors", dtype_name(dtype_of(v)));
    for (int i = 0; i < rank_of(v); i++)
        if (size_at(v, i) > INT32_MAX) return "TFLite's sizes have 32 bits";
    return NULL;
}

static bool is_other_float(const Value *v) {
    return v && (dtype_of(v) == F16 || dtype_of(v) == BF16 || dtype_of(v) == F64) && type_is_tensor(v->type);
}

/* Whether the node computes on floats other than f32, and would mean the same in f32. */
static DType other_float_of(const Node *n) {
    static const Op *const BY_DTYPE[] = {&op_Cast,           &op_CastLike,         &op_BitCast,      &op_Shape,
                                         &op_QuantizeLinear, &op_DequantizeLinear, &op_QLinearMatMul};
    DType found = NO_DTYPE;
    for (int i = 0; i < n->in_count; i++)
        if (is_other_float(n->in[i]) && found != F64) found = dtype_of(n->in[i]);
    for (int i = 0; found && i < COUNT_OF(BY_DTYPE); i++)
        if (n->op == BY_DTYPE[i]) return NO_DTYPE;
    return n->body_count || is_foreign(n->op) ? NO_DTYPE : found;
}

static bool is_empty(const Value *v) { return v && is_static(v) && dim_is(count_of(v), 0); }

static bool has_empty_variable(const Node *n) {
    for (int i = 0; i < n->in_count; i++)
        if (is_empty(n->in[i]) && !is_constant(n->in[i])) return !n->body_count;
    return false;
}

static bool makes_nothing(const Node *n) {
    for (int i = 0; i < n->out_count; i++)
        if (is_used(n->out[i]) && !is_empty(n->out[i])) return false;
    return n->state == NODE_PLACED && is_empty(n->out[0]);
}

const char *type_objection(Job *job, const Node *n) {
    for (int i = 0; i < n->in_count + n->out_count; i++) {
        const Value *v = i < n->in_count ? n->in[i] : n->out[i - n->in_count];
        const char *reason = v && (i < n->in_count || is_used(v)) ? why_unwritable(&job->model->scratch, v) : NULL;
        if (reason) return is_foreign(n->op) && !n->op->data ? "TFLite has no such operator" : reason;
    }
    if (is_foreign(n->op)) return NULL;
    if (has_empty_variable(n) || makes_nothing(n)) return "a tensor of it is empty";
    return other_float_of(n) ? "TFLite computes in float32 only; --weights fp32 accepts that for float64" : NULL;
}

/* The rounding between two nodes that both compute in f32 is left out. */
static Value *as_f32(Builder *b, Value *v) {
    const Node *cast = producer(v, &op_Cast);
    if (cast && dtype_of(cast->in[0]) == F32) return cast->in[0];
    if (!is_constant(v)) return cast_to(b, v, F32);
    Tensor wide = tensor_cast(b->arena, v->tensor, F32);
    return constant_new(b->model, &wide, v->name);
}

static Value *compute_in_f32(Builder *b, Node *n) {
    DType dtype = other_float_of(n);
    if (!dtype) return NULL;
    if (dtype == F64 && state_of(job_of(b))->keeps_f64) {
        Value *folded = fold_regardless(b, n);
        return folded ? folded : refuse(b, "%s", type_objection(job_of(b), n));
    }
    if (dtype == F64) note_once(job_of(b), "TFLite has no float64 kernels, so float32 stands in for them");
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

static Value *empty_like(Builder *b, const Value *v) {
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < rank_of(v); i++) sizes[i] = size_at(v, i);
    Tensor empty = tensor_new(b->arena, dtype_of(v), (Ints){sizes, rank_of(v)});
    return constant(b, &empty);
}

/* An empty input becomes a constant, so that the node can fold. */
static Value *avoid_empty(Builder *b, Node *n) {
    if (is_foreign(n->op)) return NULL;
    if (makes_nothing(n)) {
        for (int i = 1; i < n->out_count; i++)
            also_replace(b, n->out[i], is_used(n->out[i]) ? empty_like(b, n->out[i]) : NULL);
        return empty_like(b, n->out[0]);
    }
    if (!has_empty_variable(n)) return NULL;
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 0; i < n->in_count; i++)
        if (is_empty(in[i])) in[i] = empty_like(b, in[i]);
    Values out = build_values(b, n->op, (Values){in, n->in_count}, n->attrs, n->out_count);
    for (int i = 1; i < n->out_count; i++) also_replace(b, n->out[i], out.at[i]);
    return out.at[0];
}

const Rule dtype_rules[] = {
    {"tflite-avoid-empty", NULL, avoid_empty},
    {"tflite-compute-in-f32", NULL, compute_in_f32},
    {0},
};

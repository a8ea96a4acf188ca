/* Patterns that ONNX Runtime's graph optimizer rewrites into something else, or into something that does not load. */
#include "write/onnx/runtime.h"

/* It moves a Transpose down through pointwise ops. Only the nearest few are looked at, to bound the cost. */
static const Node *transpose_above(const Value *v, int steps) {
    const Node *n = v ? v->producer : NULL;
    if (!n || n->op == &op_Transpose) return n;
    for (int i = 0; steps && n->op->flags & OP_POINTWISE && i < n->in_count && i < 2; i++) {
        const Node *found = transpose_above(n->in[i], steps - 1);
        if (found) return found;
    }
    return NULL;
}

enum { POINTWISE_STEPS = 4 };

bool transpose_reaches(const Value *v) { return transpose_above(v, POINTWISE_STEPS); }

static bool grows(const Node *n, int axis) { return dim_at_most(dim_at(n->in[0], axis), dim_at(n->out[0], axis)); }

/* Between channels first and last it moves a Transpose across a Resize, whose kernel may not have the new axes. */
static bool misplaces_resize(const Node *n) {
    const Node *transpose = transpose_above(n->in[0], POINTWISE_STEPS);
    Ints perm = transpose ? attr_ints(transpose, "perm") : (Ints){0};
    if (transpose && has_attr(n, "axes")) return true;
    if (ints_equal(perm, INTS(0, 3, 1, 2)))
        return attr_is(n, "mode", "cubic") && !attr_int(n, "antialias") && !(grows(n, 2) && grows(n, 3));
    return ints_equal(perm, INTS(0, 2, 3, 1)) && !attr_is(n, "mode", "nearest") &&
           !dim_equal(dim_at(n->in[0], 3), dim_at(n->out[0], 3));
}

static bool is_not_negative(Arena *a, const Value *v) {
    DimList dims;
    return known_dims(a, v, &dims) && dims.count == 1 && dim_at_most(dim_of(0), dims.at[0]);
}

static bool misreads_range(Arena *a, const Node *n) {
    const Node *range = producer(n->in[1], &op_Range);
    for (int i = 0; range && i < range->in_count; i++)
        if (!is_not_negative(a, range->in[i])) return true;
    return false;
}

static bool misreads_inverse(Arena *a, const Node *n) {
    double numerator;
    bool broadcasts = rank_of(n->in[1]) != UNKNOWN_RANK && rank_of(n->in[0]) > rank_of(n->in[1]);
    return (is_integer(dtype_of(n->in[0])) || broadcasts) && known_float(a, n->in[0], &numerator) && numerator == 1;
}

static bool misreads_norm(const Node *n) {
    int64_t axis = attr_int(n, "axis");
    return rank_of(n->in[0]) == 3 && rank_of(n->in[1]) == 1 && axis != -1 && axis != 2;
}

/* It takes sqrt(mean(pow(x, p)) + epsilon) for part of a norm, without looking at p, keepdims or the sign of x. */
static bool resembles_norm(Arena *a, const Node *root) {
    const Node *sum = producer(root->in[0], &op_Add), *mean = sum ? producer(sum->in[0], &op_ReduceMean) : NULL;
    if (sum && !mean) mean = producer(sum->in[1], &op_ReduceMean);
    const Node *power = mean ? producer(mean->in[0], &op_Pow) : NULL;
    if (!power) return false;
    const Node *centred = producer(power->in[0], &op_Sub);
    double exponent;
    return !known_float(a, power->in[1], &exponent) || exponent != 2 || !attr_int(mean, "keepdims") ||
           (centred && producer(centred->in[0], &op_ReduceMean));
}

const char *optimizer_fault(Arena *a, const Node *n) {
    if (n->op == &op_Clip && producer(n->in[0], &op_Relu) && dtype_of(n->in[0]) != F32 && dtype_of(n->in[0]) != F16)
        return "fails to fuse a Relu with a Clip of this type";
    if (n->op == &op_Div && misreads_inverse(a, n)) return "takes (1 / x) * y for y / x, whatever the types";
    if (n->op == &op_Gather && misreads_range(a, n)) return "takes a Gather of a Range for a Slice, even below 0";
    if (n->op == &op_LayerNormalization && misreads_norm(n)) return "takes a scale of one axis for a norm over one";
    if (n->op == &op_MatMul && rank_of(n->in[1]) == 1 && transpose_reaches(n->in[0]))
        return "fuses a Transpose wrongly into a product with a vector";
    if (n->op == &op_Pad && n->in[3] && rank_of(n->in[0]) > 0) return "overlooks the axes of a Pad";
    if (n->op == &op_Resize && misplaces_resize(n)) return "moves a Transpose across a Resize that cannot take it";
    if (n->op == &op_Sqrt && resembles_norm(a, n)) return "takes it for part of a norm";
    return NULL;
}

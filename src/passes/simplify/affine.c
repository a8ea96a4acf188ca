/* A constant scale and shift for each channel moves into the layer before it: BatchNormalization into a Conv, a gain
 * into a MatMul, a bias into a norm. Weights stay views, and are scaled as they stream out. */
#include "ops/compose.h"
#include "ops/query/parameters.h"
#include "passes/simplify/looks.h"
#include "passes/simplify/tables.h"

#include <math.h>

enum { EVERY_AXIS = -1, DEEPEST = 6, LARGEST_COPY = 4096 };

/* `x * scale + shift`. Either may be null. With EVERY_AXIS, each is one number. */
typedef struct {
    int axis;
    const double *scale, *shift;
} Affine;

static double scale_at(Affine f, int64_t i) { return f.scale ? f.scale[f.axis == EVERY_AXIS ? 0 : i] : 1; }
static double shift_at(Affine f, int64_t i) { return f.shift ? f.shift[f.axis == EVERY_AXIS ? 0 : i] : 0; }
static bool acts_on(Affine f, int axis) { return f.axis == EVERY_AXIS || f.axis == axis; }

/* The elements of a constant that varies along at most one axis of `x`, and does not make `x` larger. */
static const double *channel_values(Builder *b, const Value *c, const Value *x, int *axis) {
    if (!is_constant(c) || rank_of(c) > rank_of(x) || !tensor_count(c->tensor)) return NULL;
    *axis = EVERY_AXIS;
    for (int i = -rank_of(c); i < 0; i++) {
        if (size_at(c, i) == 1) continue;
        if (*axis != EVERY_AXIS || size_at(c, i) != size_at(x, i)) return NULL;
        *axis = rank_of(x) + i;
    }
    return tensor_floats(b->arena, c->tensor);
}

/* Null for a large constant that others use too, since it would be stored twice. */
static Value *scaled(Builder *b, Value *weights, int axis, Affine f) {
    if (!f.scale) return weights;
    if (!is_constant(weights) || dtype_of(weights) != F32) return NULL;
    const Tensor *t = weights->tensor;
    if ((!has_one_use(weights) || (t->scale && t->scale_axis != axis)) && tensor_count(t) > LARGEST_COPY) return NULL;
    double *factors = NEW(b->arena, double, t->sizes[axis]);
    for (int64_t i = 0; i < t->sizes[axis]; i++) factors[i] = scale_at(f, i);
    Tensor view = tensor_scale(b->arena, t, axis, factors);
    return constant_new(b->model, &view, weights->name);
}

/* `*bias`, which may be absent or one number, after `f`: a vector. */
static bool shift_bias(Builder *b, Value **bias, int64_t channels, Affine f) {
    int64_t count = is_constant(*bias) ? tensor_count((*bias)->tensor) : 0;
    if (!*bias && !f.shift) return true;
    if (channels < 0 || (*bias && count != 1 && (count != channels || size_at(*bias, -1) != count))) return false;
    const double *old = count ? tensor_floats(b->arena, (*bias)->tensor) : NULL;
    double *values = NEW(b->arena, double, channels);
    for (int64_t i = 0; i < channels; i++) values[i] = (old ? old[i % count] : 0) * scale_at(f, i) + shift_at(f, i);
    const char *name = *bias ? (*bias)->name : NULL;
    *bias = constant_floats(b, F32, INTS(channels), values);
    value_set_name(b->model, *bias, name);
    return true;
}

/* For a layer whose second input is its weights, and whose third, where it has one, is its bias. */
static Value *into_layer(Builder *b, const Node *n, int channel_axis, int weight_axis, Affine f) {
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    int64_t channels = size_at(n->out[0], channel_axis);
    if (outputs_are_used(n, 1)) return NULL;
    if (!acts_on(f, channel_axis) || channels < 1 || size_at(in[1], weight_axis) != channels) return NULL;
    if (n->in_count > 2 ? !shift_bias(b, &in[2], channels, f) : f.shift != NULL) return NULL;
    if (!(in[1] = scaled(b, in[1], weight_axis, f)) || (n->in_count > 2 && in[2] && dtype_of(in[1]) != F32))
        return NULL;
    return APPLY(b, n->op, ((Values){in, n->in_count}), n->attrs);
}

static Value *absorb(Builder *b, Value *x, Affine f, int depth);

/* Only a product's bias is changed: elsewhere, a constant may be added for the sake of its rounding. */
static Value *into_bias(Builder *b, const Node *add, Affine f, int depth) {
    int side = is_constant(add->in[0]), last = rank_of(add->out[0]) - 1, axis;
    Value *x = add->in[side], *bias = add->in[!side];
    if (!producer(x, &op_MatMul) || !channel_values(b, bias, x, &axis) || axis != last || !acts_on(f, last))
        return NULL;
    if (f.scale) x = absorb(b, x, (Affine){f.axis, f.scale}, depth);
    return x && shift_bias(b, &bias, size_at(x, last), f) ? Add(b, x, bias) : NULL;
}

/* The axis of a reshape's input that is the whole of `axis`, or -1. */
static int axis_before_reshape(const Node *n, int axis) {
    Dim before = dim_product(n->out[0]->type->dims, axis);
    for (int i = 0; i < rank_of(n->in[0]); i++)
        if (dim_equal(dim_product(n->in[0]->type->dims, i), before) && size_at(n->in[0], i) == size_at(n->out[0], axis))
            return i;
    return -1;
}

static Value *through_view(Builder *b, const Node *n, Affine f, int depth) {
    if (f.axis != EVERY_AXIS) {
        f.axis = is_reshape(n) ? axis_before_reshape(n, f.axis) : (int)transpose_perm(b->arena, n).at[f.axis];
        if (f.axis < 0) return NULL;
    }
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    in[0] = absorb(b, in[0], f, depth);
    return in[0] ? APPLY(b, n->op, ((Values){in, n->in_count}), n->attrs) : NULL;
}

/* `f` of `x`, in no more nodes than make `x` now; else null. */
static Value *absorb(Builder *b, Value *x, Affine f, int depth) {
    const Node *n = x->producer;
    if (!n || !has_one_use(x) || x->index || n->graph != b->graph || rank_of(x) < 1 || depth++ > DEEPEST) return NULL;
    const Op *op = n->op;
    int last = rank_of(x) - 1;
    b->origin = n->origin;
    if (op == &op_Add) return into_bias(b, n, f, depth);
    if (is_reshape(n) || op == &op_Transpose) return through_view(b, n, f, depth);
    if (op == &op_Conv || op == &op_InstanceNormalization || op == &op_GroupNormalization)
        return into_layer(b, n, 1, 0, f);
    if (op == &op_ConvTranspose && (attr_int(n, "group") == 1 || (size_at(n->in[1], 1) == 1)))
        return into_layer(b, n, 1, attr_int(n, "group") == 1, f);
    if (op == &op_BatchNormalization && last) return into_layer(b, n, 1, 0, f);
    if (op == &op_Gemm && attr_float(n, "beta") == 1) return into_layer(b, n, 1, !attr_int(n, "transB"), f);
    if (op == &op_MatMul && rank_of(n->in[1]) == 2) return into_layer(b, n, last, 1, f);
    if ((op == &op_LayerNormalization || op == &op_RMSNormalization) && rank_of(n->in[1]) == 1)
        return into_layer(b, n, last, 0, f);
    return NULL;
}

/* Extreme factors could overflow the weights, or make zeros of them. */
static Value *absorb_if_moderate(Builder *b, Value *x, Affine f) {
    for (int64_t i = 0; i < (f.axis == EVERY_AXIS ? 1 : size_at(x, f.axis)); i++)
        if (!(fabs(scale_at(f, i)) < 1e15 && fabs(shift_at(f, i)) < 1e6)) return NULL;
    return absorb(b, x, f, 0);
}

/* A count of 49, over 49, is 1; the sum of as many rounded parts is not. */
static Value *absorb_arithmetic(Builder *b, Node *n) {
    int side = n->op->flags & OP_COMMUTES && is_constant(n->in[0]), axis;
    Value *x = n->in[side], *c = n->in[!side];
    const double *given = dtype_of(x) == F32 && has_one_use(x) ? channel_values(b, c, x, &axis) : NULL;
    if (!given || n->out[0]->looks & LOOK_EDGE) return NULL;
    double *values = NEW(b->arena, double, tensor_count(c->tensor));
    for (int64_t i = 0; i < tensor_count(c->tensor); i++)
        values[i] = n->op == &op_Div ? 1 / given[i] : n->op == &op_Sub ? -given[i] : given[i];
    bool scales = n->op == &op_Mul || n->op == &op_Div;
    return absorb_if_moderate(b, x,
                              (Affine){.axis = axis, .scale = scales ? values : NULL, .shift = scales ? NULL : values});
}

static Value *absorb_batch_norm(Builder *b, Node *n) {
    int64_t channels = size_at(n->in[0], 1);
    const double *given[4];
    if (dtype_of(n->in[0]) != F32 || attr_int(n, "training_mode") || channels < 1) return NULL;
    for (int i = 0; i < 4; i++) {
        if (!is_constant(n->in[i + 1]) || tensor_count(n->in[i + 1]->tensor) != channels) return NULL;
        given[i] = tensor_floats(&b->model->scratch, n->in[i + 1]->tensor);
    }
    double *scale = NEW(&b->model->scratch, double, 2 * channels), *shift = scale + channels,
           epsilon = attr_float(n, "epsilon");
    for (int64_t i = 0; i < channels; i++) {
        scale[i] = given[0][i] / sqrt(given[3][i] + epsilon);
        shift[i] = given[1][i] - given[2][i] * scale[i];
    }
    return absorb_if_moderate(b, n->in[0], (Affine){.axis = 1, .scale = scale, .shift = shift});
}

static Value *add_into_gemm(Builder *b, Node *n) {
    int side = is_constant(n->in[0]), axis;
    const Node *product = has_one_use(n->in[side]) ? producer(n->in[side], &op_MatMul) : NULL;
    if (!product || rank_of(product->in[0]) != 2 || rank_of(product->in[1]) != 2 || !is_float(dtype_of(n->out[0])) ||
        !channel_values(b, n->in[!side], n->in[side], &axis) || axis != 1)
        return NULL;
    b->origin = product->origin;
    return OP(b, Gemm, product->in[0], product->in[1], n->in[!side]);
}

const Rule affine_rules[] = {
    {.id = "absorb-batch-norm", .op = &op_BatchNormalization, .apply = absorb_batch_norm, .level = 2},
    {.id = "absorb-scale", .op = &op_Mul, .apply = absorb_arithmetic, .level = 2},
    {.id = "absorb-scale", .op = &op_Div, .apply = absorb_arithmetic, .level = 2},
    {.id = "absorb-shift", .op = &op_Add, .apply = absorb_arithmetic, .level = 2},
    {.id = "absorb-shift", .op = &op_Sub, .apply = absorb_arithmetic, .level = 2},
    {.id = "add-into-gemm", .op = &op_Add, .apply = add_into_gemm, .level = 2, .flags = RULE_IF_TAKEN},
    {0},
};

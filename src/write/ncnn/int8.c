#include "write/ncnn/int8.h"

#include "ops/compose.h"

#include <math.h>

/* A grouped layer has one scale for each group, and only convolutions of up to two axes have int8 kernels. */
static bool takes_layer(const Node *n) {
    if (n->op != &op_Conv) return n->op != &op_ConvTranspose && !attr_if_any(n, "transA")->i;
    return rank_of(n->in[1]) <= 4 && (attr_int(n, "group") == 1 || is_depthwise(n));
}

/* Rounding costs time for each element. A depthwise layer does too little with one to repay that, and so does a narrow
 * product on many rows, which are transposed before it and after. */
static bool is_slow(const Node *n) {
    enum { MANY_ROWS = 256, FEWEST_PRODUCTS = 48 }; /* for each element that is read or written */
    if (n->op == &op_Conv) return is_depthwise(n);
    int64_t height = size_at(n->in[1], 0), width = size_at(n->in[1], 1);
    return dim_bounds(product_between(n->in[0], 0, rank_of(n->in[0]) - 1)).min >= MANY_ROWS &&
           height * width < FEWEST_PRODUCTS * (height + width);
}

const Quantizer ncnn_quantizer = {.activations = DTYPE_BIT(I8),
                                  .carrier = I8,
                                  .weight_limit = INT8_MAX,
                                  .symmetric = true,
                                  .layers_only = true,
                                  .takes_layer = takes_layer,
                                  .is_slow = is_slow};

static void note_float_layers(Job *job) {
    note_once(job, "ncnn's int8 layers need inputs and weights with fixed scales and no zero points, so some quantized "
                   "layers compute the same values in float");
}

static Value *view_weights(Builder *b, Node *n) {
    Quantized q;
    if (!quantized_constant(b->arena, n->out[0], &q) || q.integers.rank < 2) return NULL;
    if (!make_symmetric(b->arena, &q)) {
        note_float_layers(job_of(b));
        return NULL;
    }
    double *factors = NEW(b->arena, double, q.integers.sizes[q.axis]);
    for (int64_t i = 0; i < q.integers.sizes[q.axis]; i++) factors[i] = q.scales.at[i % q.scales.count];
    Tensor floats = tensor_cast(b->arena, &q.integers, F32), view = tensor_scale(b->arena, &floats, q.axis, factors);
    return constant_new(b->model, &view, q.name);
}

static Value *note_integer_product(Builder *b, Node *n) {
    if (multiplies_integers(n)) note_float_layers(job_of(b));
    return NULL;
}

const Rule int8_weight_rules[] = {
    {.id = "ncnn-int8", .op = &op_DequantizeLinear, .apply = view_weights, .flags = RULE_REQUIRED},
    {.id = "ncnn-int8", .apply = note_integer_product, .flags = RULE_REQUIRED},
    {0},
};

/* Elements are moved first and rounded after, next to the layer that takes them. */
static Value *move_before_pair(Builder *b, Node *n) {
    const Node *pair = only_moves(n) && n->op != &op_Split ? producer(n->in[0], &op_FakeQuantize) : NULL;
    Grid g;
    if (!grid_of(pair, &g)) return NULL;
    return fake_quantize(b, on_other_input(b, n, pair->in[0]).at[0], g);
}

const Rule int8_input_rules[] = {{.id = "ncnn-int8", .apply = move_before_pair, .flags = RULE_REQUIRED}, {0}};

/* For the readers of a pair that are not int8 layers. */
static Blob *emit_pair(Plan *p, const Node *n) {
    Grid g;
    grid_of(n, &g);
    Blob *steps = with_scalar(p, BINARY_DIV, whole(p, n->in[0]), g.scale);
    Blob *rounded = apply(p, "UnaryOp", steps, steps->shape), *clipped = apply(p, "Clip", rounded, steps->shape);
    set_parameters(rounded->layer, "0=%d", UNARY_ROUND);
    set_parameters(clipped->layer, "0=%s 1=%s", real(p, dtype_min(g.dtype) - (double)g.zero),
                   real(p, dtype_max(g.dtype) - (double)g.zero));
    return with_scalar(p, BINARY_MUL, clipped, g.scale);
}

const Row int8_layers[] = {{.op = &op_FakeQuantize, .emit = emit_pair}, {0}};

static bool has_scale_for_each_output(const Tensor *w) {
    for (int64_t i = 0; i < w->sizes[w->scale_axis]; i++)
        if (!isnormal(w->scale[i]) || (w->scale_axis && w->scale[i] != w->scale[0])) return false;
    return true;
}

bool runs_in_int8(Plan *p, const Node *n, const Tensor *weights) {
    if (weights->stored != I8 || !weights->scale) return false;
    Grid g;
    bool symmetric =
        grid_of(producer(n->in[0], &op_FakeQuantize), &g) && dtype_bits(g.dtype) == 8 && !grid_as(g, I8).zero;
    if (symmetric && takes_layer(n) && has_scale_for_each_output(weights)) return true;
    note_float_layers(p->job);
    return false;
}

/* ncnn's scales multiply a float to give its integer. */
static void add_scales(Plan *p, Layer *l, const float *steps, int64_t stride, int64_t count) {
    Tensor scales = tensor_new(p->arena, F32, INTS(count));
    for (int64_t i = 0; i < count; i++) ((float *)tensor_buffer(&scales))[i] = 1 / steps[i * stride];
    add_weights(p, l, &scales, 1, false);
}

static void use_integers(Plan *p, Layer *l, const Node *pair) {
    Grid g;
    grid_of(pair, &g);
    Tensor w = *l->weights.at[0].parts, *integers = COPY(p->arena, Tensor, &w, 1);
    integers->dtype = I8;
    integers->scale = NULL;
    l->weights.at[0] = (Weights){.parts = integers, .count = 1, .tagged = true, .stored = I8};
    set_parameters(l, "8=1");
    need_release(l, WITH_FLIP);
    if (1 / g.scale > dtype_max(F16)) l->avoids |= HALF_ARITHMETIC;
    add_scales(p, l, w.scale, !w.scale_axis, w.sizes[0]);
    add_scales(p, l, &g.scale, 0, 1);
}

Blob *make_int8(Plan *p, const Node *n, Blob *y) {
    const Node *pair = n->in[0]->producer;
    y->layer->in.at[0] = blob_as(p, pair->in[0], y->layer->in.at[0]->shape);
    use_integers(p, y->layer, pair);
    return y;
}

static Blob *transposed(Plan *p, Blob *x) {
    Blob *y = apply(p, "Permute", x, SHAPE(x->shape.at[1], x->shape.at[0]));
    set_parameters(y->layer, "0=1");
    return y;
}

/* InnerProduct is slow on many rows, and Gemm has one scale for all outputs, so rows become a Convolution's pixels. */
Blob *int8_linear(Plan *p, const Node *n, const Tensor *weights, const Value *bias) {
    const Node *pair = n->in[0]->producer;
    Dim rows = product_between(n->in[0], 0, rank_of(n->in[0]) - 1), inputs = dim_at(n->in[0], -1), one = dim_of(1);
    if (dim_is(rows, 1)) return make_int8(p, n, inner_product(p, n->in[0], weights, bias));
    Dim outputs = dim_of(weights->sizes[0]);
    Blob *x = view(p, transposed(p, blob_as(p, pair->in[0], SHAPE(rows, inputs))), SHAPE(inputs, one, rows));
    Blob *y = apply(p, "Convolution", x, SHAPE(outputs, one, rows));
    set_parameters(y->layer, "0=%d 1=1 5=%d 6=%d", (int)outputs.value, bias != NULL, (int)tensor_count(weights));
    add_weights(p, y->layer, weights, 1, true);
    if (bias) add_weights(p, y->layer, bias->tensor, 1, false);
    use_integers(p, y->layer, pair);
    return transposed(p, view(p, y, SHAPE(outputs, rows)));
}

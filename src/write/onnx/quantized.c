/* Quantized layers in the form that ONNX Runtime fuses. */
#include "formats/onnx/source.h"
#include "ops/compose.h"
#include "ops/query/parameters.h"
#include "passes/quant/quant.h"
#include "passes/quant/scan.h"
#include "write/onnx/rules.h"

#include <math.h>

/* Without VNNI, an x86 CPU adds each two products of u8 and i8 in 16 bits, with saturation. No two weights up to this
 * size reach that. The kernels for depthwise layers, and the slower ones for u8 weights, never saturate. */
enum { SAFE_WEIGHT = 64 };

const Quantizer onnx_quantizer = {.activations = DTYPE_BIT(I8),
                                  .carrier = U8,
                                  .weight_limit = SAFE_WEIGHT,
                                  .gives_floats = true,
                                  .keeps_spelling = is_from_onnx};

const Quantizer onnx_symmetric_quantizer = {.activations = DTYPE_BIT(I8),
                                            .carrier = I8,
                                            .weight_limit = INT8_MAX,
                                            .symmetric = true,
                                            .is_for_accelerator = true};

static bool is_integer_layer(Arena *a, const Node *n, Quantized *w) {
    if (weights_input(n, &(int){0}) != 1 || !quantized_constant(a, n->in[1], w)) return false;
    return pair_before(n->in[0]) || producer(n->in[0], &op_DequantizeLinear);
}

static bool may_saturate(const Node *n) {
    Arena a = {.cx = n->graph->model->cx};
    Quantized w;
    bool found = is_integer_layer(&a, n, &w) && w.integers.dtype == I8 && !is_depthwise(n) &&
                 largest_magnitude(a.cx, &w.integers) > SAFE_WEIGHT;
    arena_free(&a);
    return found;
}

static bool is_other_byte(const Builder *b, DType dtype) {
    return (dtype == I8 || dtype == U8) && dtype != job_of(b)->profile.quantizer->carrier;
}

static Value *shift_pair(Builder *b, Node *n) {
    Grid g;
    if (!grid_of(n, &g) || !is_other_byte(b, g.dtype)) return NULL;
    return fake_quantize(b, n->in[0], grid_as(g, job_of(b)->profile.quantizer->carrier));
}

static Value *shift_constant(Builder *b, Node *n) {
    Quantized q;
    if (!quantized_constant(b->arena, n->out[0], &q) || !is_other_byte(b, q.integers.dtype)) return NULL;
    q = shifted_to(b->arena, &q, job_of(b)->profile.quantizer->carrier);
    return dequantized(b, &q);
}

static Value *integer_bias(Builder *b, Node *n) {
    Quantized w, bias;
    Grid input;
    if (job_of(b)->profile.on_gpu) return NULL; /* TensorRT dequantizes no int32. */
    if (n->in_count < 3 || !is_constant(n->in[2]) || !is_integer_layer(b->arena, n, &w)) return NULL;
    if (rank_of(n->in[2]) != 1 || !grid_of(pair_before(n->in[0]), &input) || dtype_bits(input.dtype) != 8) return NULL;
    if (!quantized_bias(b->arena, n->in[2]->tensor, input, w.scales, I32, &bias)) return NULL;
    bias.name = n->in[2]->name;
    return APPLY(b, n->op, n->in[0], n->in[1], dequantized(b, &bias), n->attrs);
}

/* The runtime fuses a layer only with a pair that comes right before it. */
static Value *repeat_pair(Builder *b, Node *n) {
    Quantized w;
    Grid g;
    if (!is_integer_layer(b->arena, n, &w) || !only_moves(n->in[0]->producer) || !grid_of(pair_before(n->in[0]), &g))
        return NULL;
    return on_other_input(b, n, fake_quantize(b, n->in[0], g)).at[0];
}

/* Where the sizes are fixed, the runtime makes a Gemm of a product and its bias, between two reshapes. Its bias is then
 * in float, and that gets an integer kernel only with a pair after it. */
static Value *product_as_gemm(Builder *b, Node *n) {
    int side = is_constant(n->in[0]);
    const Node *product = has_one_use(n->in[side]) ? producer(n->in[side], &op_MatMul) : NULL;
    Value *bias = n->in[!side];
    Quantized w;
    if (!product || !is_static(n->out[0]) || !is_integer_layer(b->arena, product, &w)) return NULL;
    if (w.integers.rank != 2 || !is_constant(bias) || rank_of(bias) != 1 || size_at(bias, 0) != w.integers.sizes[1])
        return NULL;
    if (!job_of(b)->profile.quantizer->gives_floats ||
        (has_one_use(n->out[0]) && n->out[0]->uses->node->op == &op_FakeQuantize))
        return NULL;
    Value *rows = reshape_ints(b, product->in[0], INTS(-1, w.integers.sizes[0]));
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < rank_of(n->out[0]); i++) sizes[i] = size_at(n->out[0], i);
    return reshape_ints(b, OP(b, Gemm, rows, product->in[1], bias), (Ints){sizes, rank_of(n->out[0])});
}

/* The runtime has an integer kernel for the pool, and none for the mean. */
static Value *mean_as_pool(Builder *b, Node *n) {
    const Node *mean = producer(n->in[0], &op_ReduceMean);
    Grid g, input;
    Ints axes;
    if (!mean || !grid_of(n, &g) || !grid_of(producer(mean->in[0], &op_FakeQuantize), &input)) return NULL;
    if (input.scale > LARGEST_POOL_RATIO * g.scale || !reduction_axes(b->arena, mean, &axes)) return NULL;
    if (!axes.count || !ints_equal(axes, axes_between(b, 2, rank_of(mean->in[0])))) return NULL;
    Value *y = fake_quantize(b, OP(b, GlobalAveragePool, mean->in[0]), g);
    return attr_int(mean, "keepdims") ? y : OP(b, Flatten, y);
}

/* The runtime does not see past a clip that acts. Rounding before the clip as well changes no value. */
static Value *pair_before_clip(Builder *b, Node *n) {
    const Node *clip = n->in[0]->producer;
    Quantized w;
    Grid g;
    if (!clip || (clip->op != &op_Relu && clip->op != &op_Clip) || !grid_of(n, &g)) return NULL;
    if (!clip->in[0]->producer || !is_integer_layer(b->arena, clip->in[0]->producer, &w)) return NULL;
    return fake_quantize(b, on_other_input(b, clip, fake_quantize(b, clip->in[0], g)).at[0], g);
}

/* Qualcomm's provider leaves a quantized Clip out, even where the grid reaches beyond its bounds. */
static Value *clip_by_extremes(Builder *b, Node *n) {
    const Node *clip = producer(n->in[0], &op_Clip);
    Grid g;
    double low = -INFINITY, high = INFINITY;
    if (!clip || !grid_of(n, &g) || (clip->in[1] && !known_float(b->arena, clip->in[1], &low))) return NULL;
    if (clip->in[2] && !known_float(b->arena, clip->in[2], &high)) return NULL;
    Value *y = fake_quantize(b, clip->in[0], g);
    if (low > grid_min(g) + g.scale / 2) y = fake_quantize(b, low == 0 ? Relu(b, y) : Max(b, y, low), g);
    return high < grid_max(g) - g.scale / 2 ? fake_quantize(b, Min(b, y, high), g) : y;
}

static bool is_for_cpu(const Job *job) { return job->profile.quantizer == &onnx_quantizer; }

static void note_zero_points(Job *job) {
    Grid g;
    EACH_NODE_DEEP (n, job->model->graph)
        if (n->op == &op_FakeQuantize && grid_of(n, &g) && g.zero)
            note_once(job, "the source's zero points stay, and TensorRT takes only 0; for that runtime, give "
                           "--quantize int8 with the float model");
}

static void prepare_integer_layers(Job *job) {
    static const Rule SHIFTS[] = {
        {.id = "onnx-shift-bytes", .op = &op_FakeQuantize, .apply = shift_pair, .flags = RULE_REQUIRED},
        {.id = "onnx-shift-bytes", .op = &op_DequantizeLinear, .apply = shift_constant, .flags = RULE_REQUIRED},
        {0},
    };
    static const Rule LAYERS[] = {
        {.id = "onnx-integer-layer", .apply = repeat_pair, .flags = RULE_REQUIRED},
        {.id = "onnx-integer-layer", .op = &op_FakeQuantize, .apply = pair_before_clip, .flags = RULE_REQUIRED},
        {.id = "onnx-integer-layer", .op = &op_FakeQuantize, .apply = mean_as_pool, .flags = RULE_REQUIRED},
        {.id = "onnx-integer-layer", .op = &op_Add, .apply = product_as_gemm, .flags = RULE_REQUIRED},
        {.id = "onnx-integer-layer", .apply = integer_bias, .flags = RULE_REQUIRED},
        {0},
    };
    static const Rule CLIPS[] = {
        {.id = "onnx-clip-by-extremes", .op = &op_FakeQuantize, .apply = clip_by_extremes, .flags = RULE_REQUIRED},
        {0}};
    bool saturates = false;
    EACH_NODE_DEEP (n, job->model->graph) saturates = saturates || (is_for_cpu(job) && may_saturate(n));
    if (saturates)
        note(job->cx, "int8 is written as uint8, with 128 added to each zero point: the values are the same, and ONNX "
                      "Runtime's int8 kernels would saturate on CPUs without VNNI");
    run_rules(job, saturates || !is_for_cpu(job) ? RULE_TABLES(SHIFTS, LAYERS) : RULE_TABLES(LAYERS));
    if (job->profile.on_gpu)
        note_zero_points(job);
    else if (!is_for_cpu(job))
        run_rules(job, RULE_TABLES(CLIPS));
}

static bool has_own_pairs(const Job *job) {
    if (is_from_onnx(job->model) && !job->options->quantize && is_for_cpu(job)) return false;
    EACH_NODE_DEEP (n, job->model->graph)
        if (AMONG(n->op, &op_DequantizeLinear, &op_FakeQuantize)) return true;
    return false;
}

const Pass onnx_integer_pass = {.id = "onnx-integer-layers", .applies = has_own_pairs, .run = prepare_integer_layers};

/* The runtime would quantize the float weights of a layer between two pairs by itself. It does not look past a Sum. */
static void shield_float_layers(Job *job) {
    EACH_NODE_DEEP (n, job->model->graph) {
        if (weights_input(n, &(int){0}) != 1 || n->op == &op_MatMul || !is_constant(n->in[1])) continue;
        Builder b = job_builder(job, n->graph, n->origin);
        if (producer(before_moves(n->in[0]), &op_DequantizeLinear)) node_set_input(n, 0, OP(&b, Sum, n->in[0]));
    }
}

static bool needs_shields(const Job *job) { return is_for_cpu(job) && has_own_pairs(job); }

const Pass onnx_float_pass = {.id = "onnx-float-layers", .applies = needs_shields, .run = shield_float_layers};

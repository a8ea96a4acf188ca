/* The builtins that have integer kernels, and the rules that use them. */
#include "write/tflite/devices.h"
#include "write/tflite/quantized.h"

#include <math.h>

typedef enum {
    NO_KERNEL,
    MOVES,    /* inputs and result share a grid, and rounding before or after it is the same */
    AVERAGES, /* they share a grid, but the result is rounded */
    RESCALES, /* each tensor has its own grid */
    FIXED,    /* likewise, but the result's is prescribed */
    WEIGHS,   /* a layer, with weights and a bias */
} Kind;

static const struct {
    Kind kind;
    bool lacks_i16;
} KERNELS[BUILTIN_COUNT + 1] = {
    [TFL_RESHAPE] = {.kind = MOVES},
    [TFL_TRANSPOSE] = {.kind = MOVES},
    [TFL_SLICE] = {.kind = MOVES},
    [TFL_STRIDED_SLICE] = {.kind = MOVES},
    [TFL_GATHER] = {.kind = MOVES},
    [TFL_DEPTH_TO_SPACE] = {.kind = MOVES, .lacks_i16 = true},
    [TFL_TILE] = {.kind = MOVES, .lacks_i16 = true},
    [TFL_BROADCAST_TO] = {.kind = MOVES},
    [TFL_CONCATENATION] = {.kind = MOVES},
    [TFL_PAD] = {.kind = MOVES},
    [TFL_PADV2] = {.kind = MOVES},
    [TFL_MIRROR_PAD] = {.kind = MOVES},
    [TFL_MAX_POOL_2D] = {.kind = MOVES},
    [TFL_MAXIMUM] = {.kind = MOVES},
    [TFL_MINIMUM] = {.kind = MOVES},
    [TFL_REDUCE_MAX] = {.kind = MOVES},
    [TFL_REDUCE_MIN] = {.kind = MOVES},
    [TFL_RESIZE_NEAREST_NEIGHBOR] = {.kind = MOVES},
    [TFL_RESIZE_BILINEAR] = {.kind = AVERAGES},
    [TFL_AVERAGE_POOL_2D] = {.kind = AVERAGES},
    [TFL_ADD] = {.kind = RESCALES},
    [TFL_SUB] = {.kind = RESCALES},
    [TFL_MUL] = {.kind = RESCALES},
    [TFL_MEAN] = {.kind = RESCALES},
    [TFL_SUM] = {.kind = RESCALES},
    [TFL_BATCH_MATMUL] = {.kind = RESCALES},
    [TFL_RELU] = {.kind = RESCALES},
    [TFL_RELU6] = {.kind = RESCALES, .lacks_i16 = true},
    [TFL_RELU_N1_TO_1] = {.kind = RESCALES, .lacks_i16 = true},
    [TFL_LEAKY_RELU] = {.kind = RESCALES},
    [TFL_PRELU] = {.kind = RESCALES, .lacks_i16 = true},
    [TFL_HARD_SWISH] = {.kind = RESCALES, .lacks_i16 = true},
    [TFL_GELU] = {.kind = RESCALES, .lacks_i16 = true},
    [TFL_ABS] = {.kind = RESCALES},
    [TFL_EXP] = {.kind = RESCALES},
    [TFL_RSQRT] = {.kind = RESCALES},
    [TFL_LOGISTIC] = {.kind = FIXED},
    [TFL_SOFTMAX] = {.kind = FIXED},
    [TFL_TANH] = {.kind = FIXED},
    [TFL_CONV_2D] = {.kind = WEIGHS},
    [TFL_DEPTHWISE_CONV_2D] = {.kind = WEIGHS},
    [TFL_FULLY_CONNECTED] = {.kind = WEIGHS},
    [TFL_TRANSPOSE_CONV] = {.kind = WEIGHS},
};

/* Kernels rescale by less than this. */
static const double LARGEST_RATIO = 255;

static Kind kind_of(const Node *n, DType dtype) {
    Builtin builtin = builtin_of(n->op);
    return dtype == I16 && KERNELS[builtin].lacks_i16 ? NO_KERNEL : KERNELS[builtin].kind;
}

/* The same, as far as the device and the release have the kernel. */
static Kind usable_kind(const Builder *b, const Node *n, DType dtype) {
    const Job *job = job_of(b);
    bool is_too_new = n->op == &builtins[TFL_RSQRT] && dtype == I16 && !may_need_release(&job->profile, LITERT_1_0);
    bool is_lacking = !is_for_gpu(job) && !device_has(job, builtin_of(n->op), dtype);
    return is_too_new || is_lacking ? NO_KERNEL : kind_of(n, dtype);
}

int layer_input(const Node *n) {
    return kind_of(n, I8) != WEIGHS ? -1 : n->op == &builtins[TFL_TRANSPOSE_CONV] ? 2 : 0;
}

static bool is_data(const Value *v) { return v && dtype_of(v) == F32; }
static Value **copy_inputs(Builder *b, const Node *n) { return COPY(b->arena, Value *, n->in, n->in_count); }

/* The integers that a float tensor was made from, in that dtype; or null. */
static Value *integers_of(Builder *b, Value *x, DType dtype) {
    Quantized q;
    if (quantized_constant(b->arena, x, &q)) {
        if (q.scales.count != 1 || !(q.scales.at[0] > 0) || dtype_bits(q.integers.dtype) != dtype_bits(dtype))
            return NULL;
        q = shifted_to(b->arena, &q, dtype);
        return stored_integers(b, &q);
    }
    const Node *n = made_by(x, TFL_DEQUANTIZE);
    return n && (!dtype || dtype_of(n->in[0]) == dtype) ? n->in[0] : NULL;
}

static Value *on_integers(Builder *b, const Node *n, Value **in, Grid g) {
    b->origin = n->origin;
    Value *y = BUILTIN(b, builtin_of(n->op), with_dtype(n->out[0], g.dtype), ((Values){in, n->in_count}), n->attrs,
                       grid_attrs(b, g), ATTR("pot_scale_int16", 0));
    if (!failed(b->cx)) value_set_name(b->model, y, n->out[0]->name);
    return y;
}

/* Downward */

static Value *move_integers(Builder *b, Node *n) {
    Value *first = n->in_count ? integers_of(b, n->in[0], NO_DTYPE) : NULL;
    if (!first || usable_kind(b, n, dtype_of(first)) != MOVES || !is_data(n->out[0])) return NULL;
    Grid g = tensor_grid(b, first);
    Value **in = copy_inputs(b, n);
    for (int i = 0; i < n->in_count; i++)
        if (is_data(in[i]) && (!(in[i] = integers_of(b, in[i], g.dtype)) || !same_grid(tensor_grid(b, in[i]), g)))
            return NULL;
    return dequantize_tensor(b, on_integers(b, n, in, g));
}

/* Sizes and the places of extremes are the same on the integers. */
static Value *read_integers(Builder *b, Node *n) {
    Value **in = copy_inputs(b, n);
    if (!(in[0] = integers_of(b, in[0], n->op == &builtins[TFL_SHAPE] ? NO_DTYPE : I8))) return NULL;
    return BUILTIN(b, builtin_of(n->op), type_of(n->out[0]), ((Values){in, n->in_count}), n->attrs);
}

/* Upward */

static Value *quantize_before_move(Builder *b, const Node *n, Grid g) {
    Value **in = copy_inputs(b, n);
    for (int i = 0; i < n->in_count; i++) {
        if (!is_data(in[i])) continue;
        Value *folded = as_constant(b, in[i]);
        in[i] = quantize_tensor(b, folded ? folded : in[i], g);
    }
    return on_integers(b, n, in, g);
}

static Grid fixed_grid(const Node *n, DType dtype) {
    if (dtype == I16) return (Grid){.dtype = I16, .scale = 0x1p-15F, .zero = 0};
    return n->op == &builtins[TFL_TANH] ? (Grid){.dtype = I8, .scale = 0x1p-7F, .zero = 0}
                                        : (Grid){.dtype = I8, .scale = 0x1p-8F, .zero = INT8_MIN};
}

/* A kernel that cannot give the grid `g` gives its own, unless that is much coarser. */
static Value *integer_op(Builder *b, const Node *n, Kind kind, Grid g) {
    Value **in = copy_inputs(b, n);
    bool multiplies = n->op == &builtins[TFL_MUL] || n->op == &builtins[TFL_BATCH_MATMUL];
    double step = multiplies;
    for (int i = 0; i < n->in_count; i++) {
        if (!is_data(in[i])) continue;
        if (!(in[i] = integers_of(b, in[i], g.dtype))) return NULL;
        step = multiplies ? step * tensor_grid(b, in[i]).scale : fmax(step, tensor_grid(b, in[i]).scale);
    }
    bool adds = n->op == &builtins[TFL_ADD] || n->op == &builtins[TFL_SUB];
    if ((adds || multiplies) && step > LARGEST_RATIO * LARGEST_RATIO * g.scale) return NULL;
    Grid own = kind == FIXED ? fixed_grid(n, g.dtype) : kind == AVERAGES ? tensor_grid(b, in[0]) : g;
    return own.scale > 2 * g.scale ? NULL : quantize_tensor(b, on_integers(b, n, in, own), g);
}

/* Weights with a zero point have only the old kernels, on which every tensor is u8. */
static DType layer_dtype(const Node *n, const Quantized *w, DType dtype) {
    int axis = n->op == &builtins[TFL_DEPTHWISE_CONV_2D] ? 3 : 0;
    if (dtype_bits(w->integers.dtype) != 8 || (w->scales.count > 1 && w->axis != axis)) return NO_DTYPE;
    if (w->integers.dtype == I8 && has_zeros(w, 0)) return dtype;
    return w->scales.count == 1 && dtype == I8 ? U8 : NO_DTYPE;
}

static Value *integer_layer(Builder *b, const Node *n, Grid g) {
    Value **in = copy_inputs(b, n);
    int data = layer_input(n), last = data ? 3 : 2;
    Value *x = integers_of(b, in[data], g.dtype), *floats = as_constant(b, in[last]);
    Quantized w, bias;
    DType dtype = x && quantized_constant(b->arena, in[1], &w) ? layer_dtype(n, &w, g.dtype) : NO_DTYPE;
    if (!dtype || (in[last] && !floats)) return NULL;
    Grid input = grid_as(tensor_grid(b, x), dtype);
    for (int64_t i = 0; i < w.scales.count; i++)
        if (!(w.scales.at[i] > 0) || input.scale * w.scales.at[i] > LARGEST_RATIO * g.scale) return NULL;
    if (floats && !quantized_bias(b->arena, floats->tensor, input, w.scales, dtype == I16 ? I64 : I32, &bias))
        return NULL;
    if (dtype == U8) w = shifted_to(b->arena, &w, U8);
    in[data] = quantize_tensor(b, x, input);
    in[1] = stored_integers(b, &w);
    if (floats) {
        bias.name = floats->name;
        in[last] = stored_integers(b, &bias);
    }
    return quantize_tensor(b, on_integers(b, n, in, grid_as(g, dtype)), g);
}

/* A camera's bytes are on a grid already. */
static Value *quantize_bytes(Builder *b, const Node *cast, Grid g) {
    Value *x = cast->in[0];
    if (x->producer || x->graph != b->model->graph || dtype_of(x) != U8 || !has_one_use(x) || g.dtype != I8)
        return NULL;
    set_input_grid(b, x, (Grid){.dtype = U8, .scale = 1, .zero = 0});
    return quantize_tensor(b, x, g);
}

static Value *quantize_earlier(Builder *b, Node *n) {
    Grid g = tensor_grid(b, n->out[0]);
    Value *x = n->in[0], *q = integers_of(b, x, g.dtype);
    const Node *maker = x->producer;
    if (!is_data(x)) return shifted_back(b, x, g);
    if (q) return tensor_grid(b, q).scale > LARGEST_RATIO / 2 * g.scale ? NULL : quantize_tensor(b, q, g);
    bool may_be_copied = has_one_use(x) || made_by(x, TFL_CONCATENATION); /* Its readers may each have another grid. */
    if (!maker || !may_be_copied || maker->graph != n->graph || !maker->in_count) return NULL;
    if (maker->op == &builtins[TFL_CAST]) return quantize_bytes(b, maker, g);
    Kind kind = usable_kind(b, maker, g.dtype);
    if (kind == MOVES) return quantize_before_move(b, maker, g);
    return kind == WEIGHS ? integer_layer(b, maker, g) : kind ? integer_op(b, maker, kind, g) : NULL;
}

const Rule integer_kernel_rules[] = {
    {.id = "tflite-integer-kernels", .op = &builtins[TFL_QUANTIZE], .apply = quantize_earlier, .flags = RULE_REQUIRED},
    {.id = "tflite-integer-kernels", .op = &builtins[TFL_SHAPE], .apply = read_integers, .flags = RULE_REQUIRED},
    {.id = "tflite-integer-kernels", .op = &builtins[TFL_ARG_MAX], .apply = read_integers, .flags = RULE_REQUIRED},
    {.id = "tflite-integer-kernels", .op = &builtins[TFL_ARG_MIN], .apply = read_integers, .flags = RULE_REQUIRED},
    {.id = "tflite-integer-kernels", .op = &builtins[TFL_ADD], .apply = fuse_bias, .flags = RULE_REQUIRED},
    {.id = "tflite-integer-kernels", .apply = move_integers, .flags = RULE_REQUIRED},
    {0},
};

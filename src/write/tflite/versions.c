/* Which version of an operator first had each feature. An old runtime then refuses the file instead of misreading it.
 */
#include "formats/tflite/builtin.h"

/* A row holds where its input has that dtype, its output has that dtype, its output has at least that rank, and that
 * attribute is above `above`. What is left 0 always holds. */
typedef struct {
    Builtin builtin;
    int version;
    DType dtype, result;
    int input, rank;
    const char *attribute;
    int64_t above;
} Feature;

static const Feature FEATURES[] = {
    {TFL_ABS, 5, I32},
    {TFL_ADD, 4, I64},
    {TFL_CAST, 2, U32},
    {TFL_CAST, 2, .result = U32},
    {TFL_CAST, 3, I8},
    {TFL_CAST, 3, .result = I8},
    {TFL_CAST, 4, U16},
    {TFL_CAST, 4, .result = U16},
    {TFL_CAST, 5, F16},
    {TFL_CAST, 5, .result = F16},
    {TFL_CAST, 5, F64},
    {TFL_CAST, 5, .result = F64},
    {TFL_CAST, 7, BF16},
    {TFL_CAST, 7, .result = BF16},
    {TFL_DEPTHWISE_CONV_2D, 2, .attribute = "dilation_h_factor", 1},
    {TFL_DEPTHWISE_CONV_2D, 2, .attribute = "dilation_w_factor", 1},
    {TFL_DEQUANTIZE, 2, I8},
    {TFL_DEQUANTIZE, 3, I16},
    {TFL_DEQUANTIZE, 3, F16},
    {TFL_DIV, 2, .rank = 5},
    {TFL_FULLY_CONNECTED, 5, .attribute = "keep_num_dims"},
    {TFL_GATHER, 3, BOOL},
    {TFL_GATHER, 5, .attribute = "batch_dims"},
    {TFL_MAXIMUM, 3, .rank = 5},
    {TFL_MINIMUM, 3, .rank = 5},
    {TFL_MUL, 5, I64},
    {TFL_PAD, 4, .rank = 5},
    {TFL_PADV2, 4, .rank = 5},
    {TFL_RANGE, 2, I64},
    {TFL_RESIZE_BILINEAR, 3, .attribute = "half_pixel_centers"},
    {TFL_RESIZE_NEAREST_NEIGHBOR, 3, .attribute = "half_pixel_centers"},
    {TFL_RESIZE_NEAREST_NEIGHBOR, 3, .attribute = "align_corners"},
    {TFL_SIGN, 2, I32},
    {TFL_SLICE, 5, .rank = 5},
    {TFL_STRIDED_SLICE, 2, I8},
    {TFL_STRIDED_SLICE, 3, BOOL},
    {TFL_STRIDED_SLICE, 4, .rank = 5},
    {TFL_SUB, 3, .rank = 5},
    {TFL_SUB, 4, I64},
    {TFL_TILE, 3, I8},
    {TFL_TRANSPOSE, 3, BOOL},
    {TFL_TRANSPOSE, 4, .rank = 5},
    {TFL_TRANSPOSE, 6, .rank = 6},
    {TFL_TRANSPOSE_CONV, 3, F32, .input = 3},
};

/* The first versions for quantized tensors: 0 where the first of all has them. `dynamic` takes int8 weights and floats.
 */
static const struct {
    int i8, i16, dynamic, dynamic_per_axis;
} QUANTIZED[BUILTIN_COUNT] = {
    [TFL_ABS] = {2, 4},
    [TFL_ADD] = {2, 3},
    [TFL_ARG_MAX] = {2},
    [TFL_ARG_MIN] = {2},
    [TFL_AVERAGE_POOL_2D] = {2, 3},
    [TFL_BATCH_MATMUL] = {2, 3},
    [TFL_BROADCAST_TO] = {3, 3},
    [TFL_CONCATENATION] = {2, 3},
    [TFL_CONV_2D] = {3, 4, 2, 5},
    [TFL_DEPTHWISE_CONV_2D] = {3, 5},
    [TFL_EXP] = {2, 2},
    [TFL_FULLY_CONNECTED] = {4, 7, 3, 12},
    [TFL_GATHER] = {2, 4},
    [TFL_GELU] = {2},
    [TFL_LEAKY_RELU] = {0, 2},
    [TFL_LOGISTIC] = {2, 3},
    [TFL_MAXIMUM] = {2, 4},
    [TFL_MAX_POOL_2D] = {2, 3},
    [TFL_MEAN] = {2, 3},
    [TFL_MINIMUM] = {2, 4},
    [TFL_MIRROR_PAD] = {2, 3},
    [TFL_MUL] = {3, 4},
    [TFL_PAD] = {2, 3},
    [TFL_PADV2] = {2, 3},
    [TFL_REDUCE_MAX] = {2, 3},
    [TFL_REDUCE_MIN] = {2, 3},
    [TFL_RELU] = {2, 3},
    [TFL_RELU6] = {2, 3},
    [TFL_RESIZE_BILINEAR] = {2, 4},
    [TFL_RESIZE_NEAREST_NEIGHBOR] = {2, 4},
    [TFL_RSQRT] = {2, 3},
    [TFL_SLICE] = {2, 4},
    [TFL_SOFTMAX] = {2, 3},
    [TFL_SUB] = {2, 5},
    [TFL_SUM] = {2, 2},
    [TFL_TANH] = {2, 3},
    [TFL_TRANSPOSE] = {2, 5},
    [TFL_TRANSPOSE_CONV] = {3, 3},
};

static int quantized_version(const Node *n) {
    Builtin builtin = builtin_of(n->op);
    DType dtype = dtype_of(builtin == TFL_ARG_MAX || builtin == TFL_ARG_MIN ? n->in[0] : n->out[0]);
    if (dtype != F32) return dtype == I8 ? QUANTIZED[builtin].i8 : dtype == I16 ? QUANTIZED[builtin].i16 : 0;
    if (!QUANTIZED[builtin].dynamic || dtype_of(n->in[1]) != I8) return 0;
    return attr_floats(n->in[1]->producer, "scale").count > 1 ? QUANTIZED[builtin].dynamic_per_axis
                                                              : QUANTIZED[builtin].dynamic;
}

enum { GROUPED_CONV_VERSION = 6, PER_AXIS_DEQUANTIZE_VERSION = 5 };

static bool holds(const Feature *f, const Node *n) {
    const Value *in = f->input < n->in_count ? n->in[f->input] : NULL;
    if (f->dtype && (!in || dtype_of(in) != f->dtype)) return false;
    if (f->result && dtype_of(n->out[0]) != f->result) return false;
    return rank_of(n->out[0]) >= f->rank && (!f->attribute || attr_int(n, f->attribute) > f->above);
}

int version_for(const Node *n) {
    Builtin builtin = builtin_of(n->op);
    if (is_grouped(n)) return GROUPED_CONV_VERSION;
    if (builtin == TFL_DEQUANTIZE && n->in[0]->producer && attr_floats(n->in[0]->producer, "scale").count > 1)
        return PER_AXIS_DEQUANTIZE_VERSION;
    int version = (int)max_int(codes_of(builtin)->first_version, quantized_version(n));
    for (const Feature *f = FEATURES; f < FEATURES + COUNT_OF(FEATURES); f++)
        if (f->builtin == builtin && f->version > version && holds(f, n)) version = f->version;
    return version;
}

/* The versions of operators that came after the oldest release. */
static const struct {
    Builtin builtin;
    Release release;
    int version;
} ARRIVALS[] = {
    {TFL_FULLY_CONNECTED, LITERT_1_0, 11},
    {TFL_RSQRT, LITERT_1_0, 3},
    {TFL_CAST, LITERT_2_1, 7},
};

Release release_for(const Node *n) {
    Release release = TFLITE_2_14;
    for (int i = 0; i < COUNT_OF(ARRIVALS); i++) {
        if (n->op != &builtins[ARRIVALS[i].builtin] || ARRIVALS[i].release <= release) continue;
        if (version_for(n) >= ARRIVALS[i].version) release = ARRIVALS[i].release;
    }
    return release;
}

const char *release_name(Release release) {
    return (const char *[]){"TensorFlow Lite 2.14", "LiteRT 1.0", "LiteRT 2.1"}[release];
}

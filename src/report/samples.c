#include "report/samples.h"

#include "ir/text_form.h"
#include "ops/ops.h"

enum { VARIADIC_COUNT = 2 };

#define SIZES "[1,4,6,8]"
#define IMAGE "x: f32" SIZES
#define TWO_IMAGES IMAGE ", z: f32" SIZES
#define BYTES "x: u8" SIZES
#define TOKENS "x: f32[1,6,8]"
#define ANY_LENGTH "x: f32[n]"

/* Pieces of the IR's text form. */
typedef struct {
    const Op *op;
    const char *inputs;    /* by default, IMAGE */
    const char *outputs;   /* by default, `y` */
    const char *arguments; /* of the one node */
    const char *nodes;     /* in place of that node, where the op needs neighbours */
} Sample;

/* The ops whose signature does not tell how to call them. */
static const Sample samples[] = {
    /* Elementwise. */
    {.op = &op_BitCast, .arguments = "x, to=i32"},
    {.op = &op_BitShift, .inputs = "x: u8[1,4,6,8], k: u8[1,4,6,8]", .arguments = "x, k, direction=\"LEFT\""},
    {.op = &op_Cast, .arguments = "x, to=i32"},
    {.op = &op_CastLike, .inputs = "x: f32[1,4,6,8], like: i32[1,4,6,8]", .arguments = "x, like"},
    {.op = &op_Clip, .arguments = "x, f32[]{-2}, f32[]{3}"},
    {.op = &op_Mod, .inputs = TWO_IMAGES, .arguments = "x, z, fmod=1"},
    {.op = &op_PRelu, .arguments = "x, f32[4,1,1]{...}"},

    /* Along an axis. */
    {.op = &op_ArgMax, .arguments = "x, axis=3"},
    {.op = &op_ArgMin, .arguments = "x, axis=3"},
    {.op = &op_LogCumSumExp, .arguments = "x, axis=3"},
    {.op = &op_CumProd, .arguments = "x, i64[]{3}"},
    {.op = &op_CumSum, .arguments = "x, i64[]{3}"},
    {.op = &op_TopK, .outputs = "y, places", .arguments = "x, i64[1]{3}"},

    /* Moving elements. */
    {.op = &op_CenterCropPad, .arguments = "x, i64[4]{1,4,4,10}"},
    {.op = &op_Compress, .inputs = "x: f32[1,4,6,8], keep: bool[8]", .arguments = "x, keep, axis=3"},
    {.op = &op_Concat, .inputs = TWO_IMAGES, .arguments = "x, z, axis=1"},
    {.op = &op_DepthToSpace, .arguments = "x, blocksize=2"},
    {.op = &op_SpaceToDepth, .arguments = "x, blocksize=2"},
    {.op = &op_Expand, .inputs = "x: f32[1,4,1,8]", .arguments = "x, i64[4]{1,4,6,8}"},
    {.op = &op_Gather, .inputs = "i: i64[1,6]", .arguments = "f32[10,8]{...}, i"},
    {.op = &op_GatherElements, .inputs = "x: f32[1,4,6,8], i: i64[1,4,6,3]", .arguments = "x, i, axis=3"},
    {.op = &op_GatherND, .inputs = "x: f32[4,6,8], i: i64[3,2]", .arguments = "x, i"},
    {.op = &op_OneHot, .inputs = "i: i64[1,6]", .arguments = "i, i64[]{5}, f32[2]{0,1}"},
    {.op = &op_Pad, .arguments = "x, i64[8]{0,0,1,1,0,0,1,1}"},
    {.op = &op_Reshape, .arguments = "x, i64[3]{1,24,8}"},
    {.op = &op_ReverseSequence, .inputs = "x: f32[6,2,8], lengths: i64[2]", .arguments = "x, lengths"},
    {.op = &op_ScatterElements, .inputs = "x: f32[4,8], i: i64[4,3], z: f32[4,3]", .arguments = "x, i, z, axis=1"},
    {.op = &op_ScatterND, .inputs = "x: f32[4,8], i: i64[2,1], z: f32[2,8]", .arguments = "x, i, z"},
    {.op = &op_Slice, .arguments = "x, i64[1]{1}, i64[1]{5}, i64[1]{3}"},
    {.op = &op_Split, .outputs = "y, z", .arguments = "x, i64[2]{1,3}, axis=1"},
    {.op = &op_Squeeze, .inputs = "x: f32[1,4,1,8]", .arguments = "x, i64[1]{2}"},
    {.op = &op_Unsqueeze, .inputs = TOKENS, .arguments = "x, i64[1]{2}"},
    {.op = &op_TensorScatter, .inputs = "x: f32[1,4,6,8], z: f32[1,4,1,8], at: i64[1]", .arguments = "x, z, at"},
    {.op = &op_Tile, .arguments = "x, i64[4]{1,1,2,3}"},
    {.op = &op_Transpose, .arguments = "x, perm=[0,1,3,2]"},

    /* Sizes, and what is made from them. */
    {.op = &op_Shape, .inputs = ANY_LENGTH, .arguments = "x"},
    {.op = &op_Size, .inputs = ANY_LENGTH, .arguments = "x"},
    {.op = &op_BlackmanWindow, .inputs = ANY_LENGTH, .nodes = "length = Size(x) y = BlackmanWindow(length)"},
    {.op = &op_HammingWindow, .inputs = ANY_LENGTH, .nodes = "length = Size(x) y = HammingWindow(length)"},
    {.op = &op_HannWindow, .inputs = ANY_LENGTH, .nodes = "length = Size(x) y = HannWindow(length)"},
    {.op = &op_ConstantOfShape, .inputs = ANY_LENGTH, .nodes = "sizes = Shape(x) y = ConstantOfShape(sizes)"},
    {.op = &op_EyeLike, .inputs = "x: f32[n,4]", .arguments = "x"},
    {.op = &op_MelWeightMatrix,
     .inputs = ANY_LENGTH,
     .nodes = "bins = Size(x) y = MelWeightMatrix(bins, i64[]{64}, i64[]{8000}, f32[]{50}, f32[]{3900})"},
    {.op = &op_Range,
     .inputs = ANY_LENGTH,
     .nodes = "sizes = Shape(x) length = Squeeze(sizes) y = Range(i64[]{0}, length, i64[]{1})"},

    /* Random. */
    {.op = &op_Multinomial, .inputs = "x: f32[1,8]", .arguments = "x"},
    {.op = &op_RandomNormal, .inputs = IMAGE, .nodes = "noise = RandomNormal(shape=[1,4,6,8]) y = Add(x, noise)"},
    {.op = &op_RandomUniform, .inputs = IMAGE, .nodes = "noise = RandomUniform(shape=[1,4,6,8]) y = Add(x, noise)"},

    /* Control flow. */
    {.op = &op_If,
     .inputs = "x: f32[1,6,8], c: bool[]",
     .arguments = "c, then_branch=graph() { a = Sin(x) return a }, else_branch=graph() { b = Cos(x) return b "
                  "}"},
    {.op = &op_Loop,
     .inputs = TOKENS,
     .arguments = "i64[]{50}, bool[]{1}, x, body=graph(i: i64[], go: bool[], v: f32[1,6,8]) { w = Sin(v) "
                  "return go, w }"},
    {.op = &op_Scan,
     .inputs = "x: f32[3,8]",
     .arguments = "x, num_scan_inputs=1, body=graph(v: f32[8]) { w = Sin(v) return w }"},

    /* Sequences and optionals, which begin and end inside the model. */
    {.op = &op_ConcatFromSequence,
     .inputs = TWO_IMAGES,
     .nodes = "t = SequenceConstruct(x, z) y = ConcatFromSequence(t, axis=1)"},
    {.op = &op_SequenceAt, .inputs = TWO_IMAGES, .nodes = "s = SequenceConstruct(x, z) y = SequenceAt(s, i64[]{1})"},
    {.op = &op_SequenceConstruct,
     .inputs = TWO_IMAGES,
     .nodes = "t = SequenceConstruct(x, z) y = ConcatFromSequence(t, axis=1)"},
    {.op = &op_SequenceEmpty,
     .inputs = IMAGE,
     .nodes = "s = SequenceEmpty() t = SequenceInsert(s, x) y = ConcatFromSequence(t, axis=1)"},
    {.op = &op_SequenceErase,
     .inputs = TWO_IMAGES,
     .nodes = "s = SequenceConstruct(x, z) t = SequenceErase(s) y = ConcatFromSequence(t, axis=1)"},
    {.op = &op_SequenceInsert,
     .inputs = TWO_IMAGES,
     .nodes = "s = SequenceConstruct(x, z) t = SequenceInsert(s, x) y = ConcatFromSequence(t, axis=1)"},
    {.op = &op_SequenceLength, .inputs = TWO_IMAGES, .nodes = "s = SequenceConstruct(x, z) y = SequenceLength(s)"},
    {.op = &op_SequenceMap,
     .inputs = TWO_IMAGES,
     .nodes = "s = SequenceConstruct(x, z) t = SequenceMap(s, body=graph(v: f32[1,4,6,8]) { w = Sin(v) "
              "return w }) y = ConcatFromSequence(t, axis=1)"},
    {.op = &op_SplitToSequence,
     .inputs = IMAGE,
     .nodes = "t = SplitToSequence(x, axis=2) y = ConcatFromSequence(t, axis=1)"},
    {.op = &op_Optional, .inputs = IMAGE, .nodes = "o = Optional(x) y = OptionalGetElement(o)"},
    {.op = &op_OptionalGetElement, .inputs = IMAGE, .nodes = "o = Optional(x) y = OptionalGetElement(o)"},
    {.op = &op_OptionalHasElement, .inputs = IMAGE, .nodes = "o = Optional(x) y = OptionalHasElement(o)"},

    /* Quantized and packed. */
    {.op = &op_ConvInteger, .inputs = BYTES, .arguments = "x, u8[8,4,3,3]{...}"},
    {.op = &op_MatMulInteger, .inputs = BYTES, .arguments = "x, u8[8,5]{...}"},
    {.op = &op_DequantizeLinear, .inputs = "x: i8[1,4,6,8]", .arguments = "x, f32[]{0.5}, i8[]{3}"},
    {.op = &op_QuantizeLinear, .arguments = "x, f32[]{0.5}, i8[]{3}"},
    {.op = &op_DequantizePacked, .inputs = "x: u8[18]", .arguments = "x, format=\"gguf:q4_0\", shape=[32]"},
    {.op = &op_DynamicQuantizeLinear, .outputs = "y, scale, zero", .arguments = "x"},
    {.op = &op_Pack, .inputs = BYTES, .arguments = "x, bits=4"},
    {.op = &op_Unpack, .inputs = BYTES, .arguments = "x, i64[]{16}, bits=4"},
    {.op = &op_QLinearConv,
     .inputs = BYTES,
     .arguments = "x, f32[]{0.5}, u8[]{128}, u8[8,4,3,3]{...}, f32[]{0.5}, u8[]{128}, f32[]{0.5}, u8[]{128}"},
    {.op = &op_QLinearMatMul,
     .inputs = BYTES,
     .arguments = "x, f32[]{0.5}, u8[]{128}, u8[8,5]{...}, f32[]{0.5}, u8[]{128}, f32[]{0.5}, u8[]{128}"},

    /* Windows and sampling. */
    {.op = &op_AdaptiveAveragePool, .arguments = "x, i64[2]{4,3}"},
    {.op = &op_AdaptiveMaxPool, .arguments = "x, i64[2]{4,3}"},
    {.op = &op_AffineGrid, .inputs = "x: f32[1,2,3]", .arguments = "x, i64[4]{1,4,6,8}"},
    {.op = &op_AveragePool, .arguments = "x, kernel_shape=[2,2], strides=[2,2]"},
    {.op = &op_LpPool, .arguments = "x, kernel_shape=[2,2], strides=[2,2]"},
    {.op = &op_MaxPool, .arguments = "x, kernel_shape=[2,2], strides=[2,2]"},
    {.op = &op_CausalConvWithState, .inputs = TOKENS, .outputs = "y, state", .arguments = "x, f32[6,1,3]{...}"},
    {.op = &op_Col2Im, .inputs = "x: f32[1,12,8]", .arguments = "x, i64[2]{3,5}, i64[2]{2,2}"},
    {.op = &op_Conv, .arguments = "x, f32[8,4,3,3]{...}"},
    {.op = &op_ConvTranspose, .arguments = "x, f32[4,8,3,3]{...}"},
    {.op = &op_DeformConv,
     .inputs = "x: f32[1,4,6,8], offsets: f32[1,18,4,6]",
     .arguments = "x, f32[8,4,3,3]{...}, offsets"},
    {.op = &op_GridSample, .inputs = "x: f32[1,4,6,8], grid: f32[1,5,7,2]", .arguments = "x, grid"},
    {.op = &op_Interpolate, .arguments = "x, i64[2]{12,16}, mode=\"linear\""},
    {.op = &op_MaxRoiPool, .inputs = "x: f32[1,4,6,8], boxes: f32[3,5]", .arguments = "x, boxes, pooled_shape=[2,2]"},
    {.op = &op_MaxUnpool,
     .inputs = "x: f32[1,4,6,8], i: i64[1,4,6,8]",
     .arguments = "x, i, kernel_shape=[2,2], strides=[2,2]"},
    {.op = &op_NonMaxSuppression,
     .inputs = "boxes: f32[1,6,4], scores: f32[1,1,6]",
     .arguments = "boxes, scores, i64[]{3}, f32[]{0.5}"},
    {.op = &op_Resize, .arguments = "x, _, f32[4]{1,1,2,2}, mode=\"linear\""},
    {.op = &op_RoiAlign,
     .inputs = "x: f32[1,4,6,8], boxes: f32[3,4], i: i64[3]",
     .arguments = "x, boxes, i, output_height=2, output_width=2, sampling_ratio=2"},

    /* Products and recurrences. */
    {.op = &op_Det, .inputs = "x: f32[3,3]", .arguments = "x"},
    {.op = &op_Einsum, .inputs = "x: f32[1,6,8], z: f32[1,5,8]", .arguments = "x, z, equation=\"bik,bjk->bij\""},
    {.op = &op_Gemm, .inputs = "x: f32[1,8]", .arguments = "x, f32[5,8]{...}, f32[5]{...}, transB=1"},
    {.op = &op_GroupedMatMul, .inputs = "x: f32[6,8], groups: i64[6,2]", .arguments = "x, f32[3,8,5]{...}, groups"},
    {.op = &op_LinearAttention,
     .inputs = "q: f32[1,3,8], k: f32[1,3,8], v: f32[1,3,8]",
     .outputs = "y, state",
     .arguments = "q, k, v, kv_num_heads=2, q_num_heads=2, update_rule=\"linear\""},
    {.op = &op_MatMul, .inputs = "x: f32[1,6,8], z: f32[1,8,5]", .arguments = "x, z"},
    {.op = &op_RotaryEmbedding, .arguments = "x, f32[1,6,4]{...}, f32[1,6,4]{...}"},
    {.op = &op_GRU,
     .inputs = "x: f32[3,1,8]",
     .nodes = "all, y = GRU(x, f32[1,15,8]{...}, f32[1,15,5]{...}, hidden_size=5)"},
    {.op = &op_LSTM,
     .inputs = "x: f32[3,1,8]",
     .nodes = "all, y = LSTM(x, f32[1,20,8]{...}, f32[1,20,5]{...}, hidden_size=5)"},
    {.op = &op_RNN,
     .inputs = "x: f32[3,1,8]",
     .nodes = "all, y = RNN(x, f32[1,5,8]{...}, f32[1,5,5]{...}, hidden_size=5)"},

    /* Norms and losses. */
    {.op = &op_BatchNormalization, .arguments = "x, f32[4]{...}, f32[4]{...}, f32[4]{...}, f32[4]{1,2,3,4}"},
    {.op = &op_GroupNormalization, .arguments = "x, f32[4]{...}, f32[4]{...}, num_groups=2"},
    {.op = &op_InstanceNormalization, .arguments = "x, f32[4]{...}, f32[4]{...}"},
    {.op = &op_LRN, .arguments = "x, size=3"},
    {.op = &op_LayerNormalization, .inputs = TOKENS, .arguments = "x, f32[8]{...}"},
    {.op = &op_RMSNormalization, .inputs = TOKENS, .arguments = "x, f32[8]{...}"},
    {.op = &op_NegativeLogLikelihoodLoss, .inputs = "x: f32[4,8], labels: i64[4]", .arguments = "x, labels"},
    {.op = &op_SoftmaxCrossEntropyLoss, .inputs = "x: f32[4,8], labels: i64[4]", .arguments = "x, labels"},

    /* Signals and text. */
    {.op = &op_DFT, .inputs = "x: f32[1,8,2]", .arguments = "x"},
    {.op = &op_STFT, .inputs = "x: f32[1,32,1]", .arguments = "x, i64[]{4}, f32[8]{...}"},
    {.op = &op_TfIdfVectorizer,
     .inputs = "x: i64[6]",
     .arguments = "x, mode=\"TF\", min_gram_length=1, max_gram_length=1, max_skip_count=0, ngram_counts=[0], "
                  "ngram_indexes=[0,1], pool_int64s=[3,5]"},
};

static DType commonest_dtype(const Slot *slot) {
    static const DType order[] = {F32, I32, BOOL};
    for (int i = 0; i < COUNT_OF(order); i++)
        if (slot->dtypes & DTYPE_BIT(order[i])) return order[i];
    return F32;
}

/* Every required input is an input of the model, and all have one shape. */
static Sample sample_from_signature(Model *m, const Op *op) {
    const Signature *signature = signature_of(m, op);
    Text inputs = {.arena = &m->cx->arena}, arguments = inputs;
    int count = signature->in_count;
    if (count && signature->in[count - 1].variadic) count += VARIADIC_COUNT - 1;
    for (int i = 0; i < count && !input_slot(signature, i)->optional; i++) {
        const char *comma = i ? ", " : "";
        text_add(&inputs, "%sx%d: %s" SIZES, comma, i, dtype_name(commonest_dtype(input_slot(signature, i))));
        text_add(&arguments, "%sx%d", comma, i);
    }
    return (Sample){.op = op, .inputs = text_of(&inputs), .arguments = text_of(&arguments)};
}

static Sample sample_of(Model *m, const Op *op) {
    for (int i = 0; i < COUNT_OF(samples); i++)
        if (samples[i].op == op) return samples[i];
    return sample_from_signature(m, op);
}

static const char *sample_text(Arena *a, Sample s) {
    if (!s.inputs) s.inputs = IMAGE;
    if (!s.outputs) s.outputs = "y";
    if (!s.nodes) s.nodes = format(a, "%s = %s(%s)", s.outputs, s.op->name, s.arguments);
    return format(a, "graph(%s) { %s return %s }", s.inputs, s.nodes, s.outputs);
}

static bool has_node_of(const Model *m, const Op *op) {
    EACH_NODE (n, m->graph)
        if (n->op == op) return true;
    return false;
}

Model *sample_model(Context *cx, const Op *op) {
    Model *m = model_new(cx);
    const char *text = sample_text(&cx->arena, sample_of(m, op));
    if (!parse_model(m, &(Scanner){.cx = cx, .start = text, .at = text}, find_op)) {
        if (forgive(cx, NODE_ERRORS))
            fail(cx, INTERNAL, "there is no valid sample: %s", format(&cx->arena, "%s", cx->message));
        return NULL;
    }
    if (!has_node_of(m, op)) {
        fail(cx, INTERNAL, "it does not hold the op");
        return NULL;
    }
    m->source_nodes = count_nodes(m->graph);
    return m;
}

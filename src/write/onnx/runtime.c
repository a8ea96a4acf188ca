#include "write/onnx/runtime.h"

#include <ctype.h>

/* Holds from opset `since` until the op's next row. */
typedef struct {
    const char *name;
    int since;
    DTypes dtypes[5]; /* in the order of its schema's */
} Kernel;

#include "write/onnx/kernel_table.inc"

int newest_loaded_opset(void) { return NEWEST_LOADED; }

static const Kernel *search_kernel(const Schema *schema) {
    int low = 0, high = COUNT_OF(KERNELS);
    while (low < high) {
        int middle = (low + high) / 2, order = compare_texts(KERNELS[middle].name, schema->name);
        if (order < 0 || (order == 0 && KERNELS[middle].since <= schema->since))
            low = middle + 1;
        else
            high = middle;
    }
    return low && same_text(KERNELS[low - 1].name, schema->name) ? &KERNELS[low - 1] : NULL;
}

/* The same schema is asked about for each of a node's tensors. */
static const Kernel *kernel_for(const Schema *schema) {
    static _Thread_local const Schema *asked;
    static _Thread_local const Kernel *found;
    if (schema != asked) found = search_kernel(schema);
    asked = schema;
    return found;
}

DTypes listed_dtypes(const Schema *schema, char slot) {
    const Kernel *kernel = kernel_for(schema);
    return kernel && slot ? kernel->dtypes[schema_type(slot)] : 0;
}

/* Of a DFT or an STFT; -1 where it is not known. */
static int64_t transform_length(Arena *a, const Node *n) {
    const Value *given = n->in[n->op == &op_DFT ? 1 : 3];
    int64_t length = -1, axis = -2;
    if (given) return known_int(a, given, &length) ? length : -1;
    if (n->op == &op_STFT) return n->in[2] ? size_at(n->in[2], 0) : -1;
    return !n->in[2] || known_int(a, n->in[2], &axis) ? size_at(n->in[0], axis) : -1;
}

/* Unless the length is a power of two, the error in f32 grows with it: 1e-4 of the range at 512, and 5e-3 at 16,000. */
static bool transform_is_accurate(const Node *n) {
    Arena *scratch = &n->graph->model->scratch;
    ArenaMark mark = arena_mark(scratch);
    int64_t length = transform_length(scratch, n);
    arena_rewind(scratch, mark);
    return length >= 0 && (length <= 512 || !(length & (length - 1)));
}

/* Kernels that are registered for a dtype, and then fail on it. */
static DTypes broken_dtypes(const Node *n) {
    if ((n->op == &op_DFT || n->op == &op_STFT) && !transform_is_accurate(n)) return DTYPE_BIT(F16) | DTYPE_BIT(F32);
    if (n->op == &op_LSTM || n->op == &op_GRU) return DTYPE_BIT(F64);
    if (n->op == &op_Resize && attr_is(n, "mode", "cubic")) return DTYPE_BIT(I8) | DTYPE_BIT(U8) | DTYPE_BIT(I32);
    if ((n->op == &op_ReduceMax || n->op == &op_ReduceMin) && dim_is(count_of(n->in[0]), 0)) return DTYPE_BIT(BOOL);
    bool scatters = n->op == &op_ScatterElements || n->op == &op_ScatterND;
    return scatters && !attr_is(n, "reduction", "none") ? DTYPE_BIT(F16) | DTYPE_BIT(BF16) | DTYPE_BIT(BOOL) : 0;
}

DTypes runtime_dtypes(const Node *n, const Schema *schema, char slot) {
    DTypes listed = listed_dtypes(schema, slot);
    if (schema->since > NEWEST_LOADED && !listed) listed = ~(DTypes)0;
    if (n->op == &op_OneHot) listed &= ~DTYPE_BIT(I32);
    return listed & schema_dtypes(schema, slot) & ~broken_dtypes(n);
}

/* Each of these gives what the runtime cannot do, or null. */
typedef const char *Limit(Arena *a, const Node *n);
#define LIMIT(name) static const char *name(Arena *a __attribute__((unused)), const Node *n)

static bool pads_by_itself(const Node *n) { return starts_with(attr_string(n, "auto_pad"), "SAME"); }

LIMIT(conv) {
    for (int64_t i = 0; pads_by_itself(n) && i < attr_ints(n, "dilations").count; i++)
        if (attr_item(n, "dilations", i, 1) > 1) return "dilates no window with auto_pad";
    return NULL;
}

LIMIT(conv_integer) {
    return n->in[3] && !dim_is(count_of(n->in[3]), 1) ? "takes one zero point for all channels" : conv(a, n);
}

LIMIT(conv_transpose) {
    for (int64_t i = 0; i < attr_ints(n, "output_padding").count; i++)
        if (attr_item(n, "output_padding", i, 0) >= attr_item(n, "strides", i, 1))
            return "needs output_padding below the stride";
    return NULL;
}

LIMIT(global_pool) {
    int rank = rank_of(n->in[0]);
    return rank == UNKNOWN_RANK || (rank >= 3 && rank <= 5) ? NULL : "pools over one to three axes only";
}

LIMIT(pool) {
    Ints kernel = attr_ints(n, "kernel_shape");
    for (int64_t i = 0; i < kernel.count; i++) {
        if (max_int(attr_item(n, "pads", i, 0), attr_item(n, "pads", kernel.count + i, 0)) >= kernel.at[i])
            return "needs padding that is smaller than the kernel";
        if (pads_by_itself(n) && attr_item(n, "strides", i, 1) > kernel.at[i])
            return "needs strides within the kernel with auto_pad";
    }
    return conv(a, n) ? conv(a, n) : global_pool(a, n);
}

LIMIT(lrn) { return rank_of(n->in[0]) == 4 && attr_int(n, "size") % 2 ? NULL : "needs an image, and an odd size"; }

LIMIT(instance_norm) { return rank_of(n->in[0]) == 2 ? "needs a spatial axis" : NULL; }

LIMIT(variance_norm) { return attr_float(n, "epsilon") != 0 ? "adds no epsilon" : NULL; }

LIMIT(recurrent) {
    return attr_int(n, "layout") || !has_attr(n, "hidden_size") ? "needs layout 0 and hidden_size" : NULL;
}

LIMIT(grid_sample) {
    int rank = rank_of(n->in[0]);
    return rank == 4 || (rank == 5 && !attr_is(n, "mode", "cubic")) ? NULL
                                                                    : "samples only images, and volumes linearly";
}

/* A bit for each axis that is proved to change; sizes that are not known get the benefit of the doubt. */
static unsigned resized_axes(Arena *a, const Node *n) {
    const Tensor *scales = is_constant(n->in[2]) && !has_attr(n, "axes") ? n->in[2]->tensor : NULL;
    unsigned axes = 0;
    for (int i = 0; i < rank_of(n->in[0]); i++) {
        bool scaled = scales && i < tensor_count(scales) && tensor_floats(a, scales)[i] != 1;
        axes |= (unsigned)(scaled || dim_differs(dim_at(n->in[0], i), dim_at(n->out[0], i))) << i;
    }
    return axes;
}

LIMIT(resize) {
    int rank = rank_of(n->in[0]);
    if (has_attr(n, "axes") && n->in[3] && size_at(n->in[3], 0) < 0) return "needs a known number of sizes with axes";
    if (attr_int(n, "exclude_outside") && !attr_is(n, "mode", "cubic") && !attr_int(n, "antialias"))
        return "excludes the outside only in cubic mode, or with antialias";
    unsigned axes = resized_axes(a, n);
    bool linear = attr_is(n, "mode", "linear"), spatial = !(axes & 3), channels_last = rank == 4 && !(axes & 9);
    if (attr_is(n, "mode", "nearest") || rank == UNKNOWN_RANK || rank == 2 || (rank == 4 && spatial)) return NULL;
    if (linear && (rank == 3 || channels_last || (rank == 5 && spatial))) return NULL;
    return "does not interpolate along these axes";
}

LIMIT(attention) {
    const Value *mask = n->in[3];
    int positions = rank_of(n->in[0]) == 3 ? 1 : 2;
    Dim keys = dim_add(dim_at(n->in[1], positions), n->in[4] ? dim_at(n->in[4], 2) : dim_of(0));
    if (!mask) return NULL;
    if (dim_differs(dim_at(mask, -1), keys) || (size_at(mask, -1) == 1 && !dim_is(keys, 1)))
        return "needs a mask that lists every key";
    bool shared = rank_of(mask) < 2 || (size_at(mask, -2) == 1 && size_at(n->in[0], positions) != 1);
    return shared ? "needs a mask that lists every query" : NULL;
}

/* How many axes the ellipsis in an input's term stands for; -1 where it has none. Moves `text` to the next term. */
static int elided_axes(const char **text, const Value *input) {
    int letters = 0;
    bool elides = false;
    for (; **text && **text != ',' && **text != '-'; ++*text) {
        letters += isalpha((unsigned char)**text) != 0;
        elides |= **text == '.';
    }
    *text += **text == ',';
    return elides ? rank_of(input) - letters : -1;
}

LIMIT(einsum) {
    const char *text = attr_string(n, "equation");
    if (!strstr(text, "->") && strpbrk(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")) return "infers no result with capitals";
    int common = -1;
    for (int i = 0; i < n->in_count; i++) {
        int elided = elided_axes(&text, n->in[i]);
        if (elided < 0) continue;
        if (common >= 0 && elided != common) return "needs ellipses of one rank";
        common = elided;
    }
    return NULL;
}

LIMIT(quantized_product) {
    DType x = dtype_of(n->in[0]);
    return x != dtype_of(n->out[0]) || (x == I8 && dtype_of(n->in[3]) == U8) ? "does not mix these types" : NULL;
}

LIMIT(pad) {
    Ints pads;
    int rank = rank_of(n->in[0]);
    if (rank == 0) return "pads no scalar";
    if (rank < 0 || n->in[3] || !attr_is(n, "mode", "reflect") || !known_ints(a, n->in[1], &pads)) return NULL;
    for (int64_t i = 0; i < pads.count; i++)
        if (pads.at[i] > 0 && dim_at_most(dim_at(n->in[0], i % rank), dim_of(pads.at[i]))) return "reflects only once";
    return NULL;
}

LIMIT(one_hot) {
    return dtype_of(n->in[0]) == I64 && dtype_of(n->in[1]) == I64 ? NULL : "needs int64 indices and depth";
}

LIMIT(non_zero) { return rank_of(n->in[0]) == 0 ? "gives a scalar an axis" : NULL; }

LIMIT(bernoulli) { return n->in[0] ? "draws 1 with the probability of 0" : NULL; }

LIMIT(fragile_function) { return n->in[0] ? "is a function that it cannot expand at every opset" : NULL; }

static const struct {
    const Op *op;
    Limit *limit;
} LIMITS[] = {
    {.op = &op_Attention, .limit = attention},
    {.op = &op_AveragePool, .limit = pool},
    {.op = &op_Bernoulli, .limit = bernoulli},
    {.op = &op_CausalConvWithState, .limit = fragile_function},
    {.op = &op_Conv, .limit = conv},
    {.op = &op_ConvInteger, .limit = conv_integer},
    {.op = &op_ConvTranspose, .limit = conv_transpose},
    {.op = &op_Einsum, .limit = einsum},
    {.op = &op_GRU, .limit = recurrent},
    {.op = &op_GlobalAveragePool, .limit = global_pool},
    {.op = &op_GlobalLpPool, .limit = global_pool},
    {.op = &op_GlobalMaxPool, .limit = global_pool},
    {.op = &op_GridSample, .limit = grid_sample},
    {.op = &op_InstanceNormalization, .limit = instance_norm},
    {.op = &op_LRN, .limit = lrn},
    {.op = &op_LSTM, .limit = recurrent},
    {.op = &op_LpPool, .limit = pool},
    {.op = &op_MaxPool, .limit = pool},
    {.op = &op_MaxUnpool, .limit = global_pool},
    {.op = &op_MeanVarianceNormalization, .limit = variance_norm},
    {.op = &op_NonZero, .limit = non_zero},
    {.op = &op_OneHot, .limit = one_hot},
    {.op = &op_Pad, .limit = pad},
    {.op = &op_QLinearConv, .limit = quantized_product},
    {.op = &op_QLinearMatMul, .limit = quantized_product},
    {.op = &op_RNN, .limit = recurrent},
    {.op = &op_Resize, .limit = resize},
    {.op = &op_SwiGLU, .limit = fragile_function},
    {.op = &op_Swish, .limit = fragile_function},
};

const char *runtime_objection(Arena *a, const Node *n, const Schema *schema) {
    if (!runtime_dtypes(n, schema, 'a'))
        return format(a, "ONNX Runtime has no %s from opset %d on; try an earlier --opset", schema->name,
                      schema->since);
    for (int i = 0; i < COUNT_OF(LIMITS); i++) {
        const char *limit = LIMITS[i].op == n->op ? LIMITS[i].limit(a, n) : NULL;
        if (limit) return format(a, "ONNX Runtime's %s %s", schema->name, limit);
    }
    const char *fault = optimizer_fault(a, n);
    return fault ? format(a, "ONNX Runtime's optimizer %s", fault) : NULL;
}

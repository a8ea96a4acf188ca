/* Weights that are stored in fewer bits, behind a DEQUANTIZE that the runtime does once, or for a kernel that takes
 * int8 weights with float inputs. */
#include "passes/quant/storage.h"
#include "write/tflite/quantized.h"

enum { FEWEST_FOR_DYNAMIC_KERNEL = 1024 };

/* The axis of the channels, or -1. Other constants may be masks, grids and small numbers, which fewer bits would spoil.
 */
static int weights_axis(const Node *n, int input) {
    Builtin builtin = builtin_of(n->op);
    if (builtin == TFL_GATHER) return input == 0 ? 0 : -1;
    if (builtin == TFL_BATCH_MATMUL) return rank_of(n->in[input]) - 2 + input;
    return input != 1 || layer_input(n) < 0 ? -1 : builtin == TFL_DEPTHWISE_CONV_2D ? 3 : 0;
}

static bool has_dynamic_kernel(const Node *n) {
    bool is_dense = n->op == &builtins[TFL_CONV_2D] && dim_equal(dim_at(n->in[0], 3), dim_at(n->in[1], 3));
    return (is_dense || n->op == &builtins[TFL_FULLY_CONNECTED]) &&
           count_of(n->in[1]).value >= FEWEST_FOR_DYNAMIC_KERNEL;
}

/* Behind a DEQUANTIZE of int8, the GPU delegate ignores a convolution's groups and rejects a linear layer's weights. */
static void keep_floats_for_gpu(Job *job, WeightUse *use) {
    const Node *n = use->user;
    if (!may_run_on_gpu(job, n) || has_dynamic_kernel(n)) return;
    use->needs_floats = is_grouped(n) || n->op == &builtins[TFL_FULLY_CONNECTED];
    if (is_grouped(n))
        use->why_floats = "grouped convolutions keep float weights, for the GPU; --device cpu narrows them";
}

static bool find(Job *job, Node *n, int input, WeightUse *use) {
    Value *w = n->in[input];
    Value *elements = made_by(w, TFL_STORED) ? w->producer->in[0] : w;
    if (!is_constant(elements) || dtype_of(w) != F32 || weights_axis(n, input) < 0) return false;
    *use = weight_use(n, input, elements);
    use->dtype = F32;
    use->dims = dims_of(w);
    use->axis = weights_axis(n, input);
    use->is_table = n->op == &builtins[TFL_GATHER];
    use->needs_floats = rank_of(elements) < 2;
    if (!use->needs_floats) keep_floats_for_gpu(job, use);
    return true;
}

static void spell(Job *job, const WeightUse *use, const StoredWeights *stored) {
    Node *n = use->user;
    Builder b = job_builder(job, n->graph, n->origin);
    Value *weights = stored->integers
                         ? stored_integers(&b, stored->integers)
                         : TFL(&b, STORED, with_dtype(n->in[use->input], stored->format.dtype), use->value);
    bool is_taken_as_stored = stored->integers && has_dynamic_kernel(n);
    node_set_input(n, use->input, is_taken_as_stored ? weights : dequantize_tensor(&b, weights));
}

const WeightStorage tflite_weights = {
    .dtypes = DTYPE_BIT(F32) | DTYPE_BIT(F16) | DTYPE_BIT(I8),
    .fewest = FEWEST_WEIGHTS,
    .keeps_halves = true,
    .find = find,
    .spell = spell,
};

/* Weights that are stored in fewer bits, behind a DEQUANTIZE that the runtime does once, or for a kernel that takes
 * int8 weights with float inputs. */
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
static bool needs_floats(Job *job, const Node *n) {
    if (!may_run_on_gpu(job, n) || has_dynamic_kernel(n)) return false;
    if (is_grouped(n))
        note_once(job, "grouped convolutions keep float weights, for the GPU; --device cpu narrows them");
    return is_grouped(n) || n->op == &builtins[TFL_FULLY_CONNECTED];
}

static Value *as_int8(Builder *b, Map *known, const Node *n, int input, Value *elements) {
    if (rank_of(elements) < 2 || needs_floats(job_of(b), n)) return NULL;
    Dims dims = dims_of(n->in[input]);
    const Quantized *q = int8_weights(job_of(b), known, reshape_dims(b, NULL, elements, &dims), weights_axis(n, input));
    if (!q) return NULL;
    return has_dynamic_kernel(n) ? stored_integers(b, q) : dequantize_tensor(b, stored_integers(b, q));
}

static Value *as_f16(Builder *b, const Value *w, Value *elements) {
    const Tensor *t = elements->tensor;
    DType asked = job_of(b)->options->weights;
    if (asked ? asked != F16 || !fits_f16(job_of(b), t) : t->stored != F16 || t->scale) return NULL;
    return dequantize_tensor(b, TFL(b, STORED, with_dtype(w, F16), elements));
}

void store_weights(Job *job) {
    Map known = {.arena = &job->cx->arena};
    EACH_NODE_DEEP (n, job->model->graph) {
        for (int i = 0; i < n->in_count; i++) {
            Value *w = n->in[i], *elements = made_by(w, TFL_STORED) ? w->producer->in[0] : w;
            if (!is_constant(elements) || dtype_of(w) != F32 || weights_axis(n, i) < 0) continue;
            if (tensor_count(elements->tensor) < FEWEST_WEIGHTS) continue;
            Builder b = job_builder(job, n->graph, n->origin);
            DType dtype = storage_for(job, n, n->op == &builtins[TFL_GATHER]);
            Value *stored = dtype == I8 ? as_int8(&b, &known, n, i, elements) : as_f16(&b, w, elements);
            if (stored) node_set_input(n, i, stored);
        }
    }
}

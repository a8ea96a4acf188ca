/* Weights that are stored in another dtype, behind a Cast. */
#include "ops/query/parameters.h"
#include "passes/quant/storage.h"
#include "write/onnx/rules.h"

/* The axis of the channels, or -1 where the input holds no weights. */
static int weights_axis(const Node *n, int input) {
    if (AMONG(n->op, &op_LSTM, &op_GRU, &op_RNN)) return input == 1 || input == 2 ? 1 : -1;
    int axis;
    return weights_input(n, &axis) == input ? axis : -1;
}

/* Tied weights reach a layer through a Transpose, and those that the runtime must widen through a Cast. */
static bool find(Job *job, Node *n, int input, WeightUse *use) {
    int axis = weights_axis(n, input);
    if (axis < 0) return false;
    Value *v = n->in[input];
    for (; producer(v, &op_Transpose); v = v->producer->in[0])
        axis = (int)transpose_perm(&job->model->arena, v->producer).at[axis];
    Value *elements = producer(v, &op_Cast) ? v->producer->in[0] : v;
    if (!is_constant(elements) || !is_float(dtype_of(elements))) return false;
    *use = weight_use(n, input, elements);
    use->axis = axis;
    use->is_table = n->op == &op_Gather;
    use->value = v;
    return true;
}

/* The runtime folds a Cast and a Mul as it loads the model, while it would run a DequantizeLinear in every call. */
static Value *scaled(Builder *b, Value *integers, Floats scales, int axis) {
    int64_t sizes[MAX_RANK] = {scales.count};
    int rank = rank_of(integers) - axis;
    for (int i = 1; i < rank; i++) sizes[i] = 1;
    return Mul(b, cast_to(b, integers, F32), constant_floats(b, F32, (Ints){sizes, rank}, scales.at));
}

static void spell(Job *job, const WeightUse *use, const StoredWeights *stored) {
    Graph *g = job->model->graph;
    Builder b = job_builder(job, g, NULL);
    b.folding = FOLD_NOTHING;
    Value *weights = stored_constant(&b, use, stored);
    if (stored->integers) weights = scaled(&b, weights, stored->integers->scales, stored->format.axis);
    Value *widened = cast_to(&b, weights, dtype_of(use->value));
    if (failed(job->cx)) return;
    node_place(widened->producer, g->results->next);
    replace_uses(use->value, widened);
    if (use->value->producer) node_erase(use->value->producer);
}

const WeightStorage onnx_weights = {
    .dtypes = DTYPE_BIT(F32) | DTYPE_BIT(F16) | DTYPE_BIT(I8),
    .fewest = FEWEST_WEIGHTS,
    .find = find,
    .spell = spell,
};

const WeightStorage onnx_float_weights = {
    .dtypes = DTYPE_BIT(F32) | DTYPE_BIT(F16),
    .fewest = FEWEST_WEIGHTS,
    .find = find,
    .spell = spell,
};

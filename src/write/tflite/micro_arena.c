/* How large an arena TFLite Micro needs: room for the tensors that live at once, and for its own records. */
#include "write/tflite/devices.h"
#include "write/tflite/quantized.h"

/* The records' sizes were measured with 64-bit pointers, so a microcontroller needs a little less. */
enum { ALIGNMENT = 16, FIXED_BYTES = 900, TENSOR_BYTES = 24, OPERATOR_BYTES = 108, PORT_BYTES = 64, CHANNEL_BYTES = 8 };

static int64_t bytes_in_arena(const Value *v) {
    if (!v || is_constant(v) || made_by(v, TFL_STORED)) return 0;
    return ceil_div(count_of(v).value * (int64_t)dtype_size(dtype_of(v)), ALIGNMENT) * ALIGNMENT;
}

/* What the kernel keeps for as long as the interpreter lives. */
static int64_t records_of(const Node *n) {
    int64_t bytes = (n->op == &builtins[TFL_STORED] ? 0 : OPERATOR_BYTES) + (int64_t)n->out_count * TENSOR_BYTES;
    for (int i = 0; i < n->in_count; i++)
        if (is_constant(n->in[i]) && n->op != &builtins[TFL_STORED]) bytes += TENSOR_BYTES;
    bool has_multipliers = layer_input(n) >= 0 && dtype_of(n->out[0]) != F32;
    if (has_multipliers) bytes += CHANNEL_BYTES * size_at(n->out[0], -1);
    if (n->op != &builtins[TFL_BATCH_MATMUL]) return bytes;
    return bytes + count_of(n->in[1]).value * (int64_t)dtype_size(dtype_of(n->in[1])); /* a transposed copy */
}

/* What it needs only while it runs: sums in 32 bits. */
static int64_t scratch_of(const Node *n) {
    Builtin builtin = builtin_of(n->op);
    bool sums = builtin == TFL_TRANSPOSE_CONV || builtin == TFL_MEAN || builtin == TFL_SUM;
    return sums && dtype_of(n->out[0]) != F32 ? count_of(n->out[0]).value * (int64_t)sizeof(int32_t) : 0;
}

static int64_t bytes_of_all(Values values) {
    int64_t bytes = 0;
    for (int i = 0; i < values.count; i++) bytes += bytes_in_arena(values.at[i]);
    return bytes;
}

static int64_t newly_needed(bool *is_live, Values values) {
    int64_t bytes = 0;
    for (int i = 0; i < values.count; i++) {
        if (!bytes_in_arena(values.at[i]) || is_live[values.at[i]->id]) continue;
        is_live[values.at[i]->id] = true;
        bytes += bytes_in_arena(values.at[i]);
    }
    return bytes;
}

/* From the last node back, a tensor lives from its last reader to its maker. A body has copies of what it captures,
 * and a loop one more of all that it hands on. */
static int64_t peak_of(Arena *a, const Graph *g) {
    bool *is_live = NEW(a, bool, g->model->value_ids);
    int64_t live = newly_needed(is_live, graph_outputs(g)), peak = live;
    for (const Node *n = g->results->prev; !is_results(n); n = n->prev) {
        live += newly_needed(is_live, inputs_of(n)) + newly_needed(is_live, outputs_of(n));
        if (n->body_count) live += newly_needed(is_live, captures_of(a, n));
        int64_t inner = scratch_of(n);
        for (int i = 0; i < n->body_count; i++) inner = max_int(inner, peak_of(a, n->bodies[i]));
        if (n->op == &builtins[TFL_WHILE]) inner += bytes_of_all(captures_of(a, n)) + bytes_of_all(outputs_of(n));
        peak = max_int(peak, live + inner);
        for (int i = 0; i < n->out_count; i++) live -= bytes_in_arena(n->out[i]);
    }
    return peak;
}

int64_t estimate_arena(const Job *job) {
    const Model *m = job->model;
    Arena a = {.cx = job->cx};
    int64_t bytes = FIXED_BYTES + peak_of(&a, m->graph);
    bytes += (int64_t)(m->graph->in_count + m->graph->results->in_count) * PORT_BYTES;
    EACH_NODE_DEEP (n, m->graph) bytes += records_of(n);
    for (int i = 0; i < m->graph->in_count; i++)
        if (m->inputs[i].role == PORT_STATE) bytes += bytes_in_arena(m->graph->in[i]);
    arena_free(&a);
    return bytes;
}

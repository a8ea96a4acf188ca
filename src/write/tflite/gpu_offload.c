/* Which builtins LiteRT's GPU accelerator declines, and which the classic GPU delegate does. A test holds the first
 * against the accelerator's log. The second follows the delegate's source. */
#include "passes/offload.h"
#include "write/tflite/devices.h"

static bool is_one_of(const Node *n, const Builtin *list, int count) {
    for (int i = 0; i < count; i++)
        if (is_op(n, list[i])) return true;
    return false;
}
#define ONE_OF(n, ...) is_one_of(n, (const Builtin[]){__VA_ARGS__}, COUNT_OF(((const Builtin[]){__VA_ARGS__})))

static bool is_computed(const Value *v) { return v && !is_stored(v); }
static bool compares(const Node *n) {
    return ONE_OF(n, TFL_EQUAL, TFL_NOT_EQUAL, TFL_LESS, TFL_LESS_EQUAL, TFL_GREATER, TFL_GREATER_EQUAL);
}
static bool moves_any_dtype(const Node *n) {
    return ONE_OF(n, TFL_BITCAST, TFL_CAST, TFL_CONCATENATION, TFL_DYNAMIC_UPDATE_SLICE, TFL_GATHER, TFL_PAD, TFL_PADV2,
                  TFL_RESHAPE, TFL_SELECT_V2, TFL_SLICE, TFL_STRIDED_SLICE, TFL_TRANSPOSE);
}

/* Beyond the kernels that we write for. */
static bool accelerator_also_has(const Node *n, DType dtype) {
    if (moves_any_dtype(n) || compares(n)) return true;
    if (ONE_OF(n, TFL_LOGICAL_NOT, TFL_LOGICAL_OR, TFL_BITWISE_XOR, TFL_TOPK_V2))
        return !is_op(n, TFL_TOPK_V2) || dtype == F32;
    return dtype == I16 && gpu_device.kernels[builtin_of(n->op)] & DTYPE_BIT(I32);
}

static const char *tensor_fault(const Node *n) {
    for (int i = 0; i < n->in_count + n->out_count; i++) {
        const Value *v = i < n->in_count ? n->in[i] : n->out[i - n->in_count];
        if (v && rank_of(v) > GPU_AXES) return "it has a tensor of more than four axes";
        if (is_computed(v) && dtype_bits(dtype_of(v)) > 32) return "it has a tensor of 64-bit numbers";
    }
    return NULL;
}

static bool is_whole_side(const Value *side, const Value *result) {
    if (!rank_of(side) || (rank_of(side) == 1 && size_at(side, 0) == 1)) return true;
    Type type = with_dtype(result, dtype_of(side));
    return types_equal(side->type, &type) && (is_constant(side) || rank_of(side) != 2);
}

static bool steps_back(Arena *a, const Node *n) {
    Ints steps = {0};
    known_ints(a, n->in[3], &steps);
    for (int64_t i = 0; i < steps.count; i++)
        if (steps.at[i] < 0) return true;
    return false;
}

static bool has_computed_input(const Node *n, int first) {
    for (int i = first; i < n->in_count; i++)
        if (is_computed(n->in[i])) return true;
    return false;
}

static bool broadcasts_matrices(const Node *n) {
    const Value *x = n->in[0], *y = n->in[1];
    return dim_differs(product_between(x, 0, rank_of(x) - 2), product_between(y, 0, rank_of(y) - 2));
}

/* The limits that both have. */
static const char *operand_fault(Arena *a, const Node *n) {
    int rank = rank_of(n->in[0]);
    if (!has_computed_input(n, 0)) return "all its inputs are constants";
    if (ONE_OF(n, TFL_RESHAPE, TFL_SLICE, TFL_STRIDED_SLICE, TFL_TILE, TFL_PAD, TFL_PADV2, TFL_MIRROR_PAD, TFL_CUMSUM))
        if (has_computed_input(n, 1)) return "its sizes, bounds or fill are computed";
    if (ONE_OF(n, TFL_BATCH_MATMUL, TFL_FULLY_CONNECTED, TFL_CONV_2D) && !is_computed(n->in[0]))
        return "its first operand is a constant";
    if (is_op(n, TFL_BATCH_MATMUL) && broadcasts_matrices(n)) return "it broadcasts one matrix over several";
    if (is_op(n, TFL_PRELU) && is_computed(n->in[1])) return "its slopes are computed";
    if (is_op(n, TFL_GATHER) && (rank_of(n->in[1]) != 1 || dtype_of(n->in[1]) != I32))
        return "its indices are not a list of int32";
    if (is_op(n, TFL_STRIDED_SLICE) && (rank < 3 || steps_back(a, n) || version_for(n) > 2))
        return "it steps backwards, or over bools or fewer than three axes";
    if (ONE_OF(n, TFL_PAD, TFL_PADV2, TFL_MIRROR_PAD) && rank < 3) return "it pads fewer than three axes";
    if (is_op(n, TFL_SELECT_V2) && !(is_whole_side(n->in[1], n->out[0]) && is_whole_side(n->in[2], n->out[0])))
        return "its sides do not have the shape of its result";
    if (is_op(n, TFL_DYNAMIC_UPDATE_SLICE) && !is_computed(n->in[2])) return "its position is a constant";
    return NULL;
}

static const char *accelerator_declines(Arena *a, const Node *n) {
    Builtin builtin = builtin_of(n->op);
    DType dtype = data_of(n) ? dtype_of(data_of(n)) : NO_DTYPE;
    const char *fault = tensor_fault(n);
    if (n->body_count) return "the GPU has no branches or loops";
    if (fault) return fault;
    if (!(gpu_device.kernels[builtin] & DTYPE_BIT(dtype)) && !accelerator_also_has(n, dtype))
        return gpu_device.kernels[builtin] ? format(a, "there is no kernel for %s", dtype_name(dtype))
                                           : "there is no such kernel";
    if (builtin == TFL_DEQUANTIZE && (dtype == I16 || version_for(n) > 3)) return "its quantization is not taken";
    return operand_fault(a, n);
}

/* It computes in floats alone. */
static bool classic_takes_dtype(const Node *n, const Value *v, bool is_result) {
    DType dtype = dtype_of(v);
    if (dtype == F32 || dtype == I8 || dtype == U8 || is_op(n, TFL_LOGICAL_AND)) return true;
    if (is_op(n, TFL_CAST)) return dtype_of(n->in[0]) == F32 || dtype_of(n->out[0]) == F32;
    if (dtype == BOOL) return is_result ? compares(n) : is_op(n, TFL_SELECT_V2);
    return dtype == I32 && is_op(n, TFL_GATHER) && !is_result;
}

static const char *classic_declines(Arena *a, const Node *n) {
    enum { NEWEST_PRODUCT = 9 };
    if (ONE_OF(n, TFL_ATAN2, TFL_BITCAST, TFL_BITWISE_XOR, TFL_CEIL, TFL_DYNAMIC_UPDATE_SLICE, TFL_LOGICAL_NOT,
               TFL_LOGICAL_OR, TFL_ROUND, TFL_TOPK_V2))
        return "there is no such kernel";
    for (int i = 0; i < n->in_count + n->out_count; i++) {
        const Value *v = i < n->in_count ? n->in[i] : n->out[i - n->in_count];
        if (is_computed(v) && !classic_takes_dtype(n, v, i >= n->in_count))
            return format(a, "there is no kernel for %s", dtype_name(dtype_of(v)));
    }
    if (is_op(n, TFL_SLICE) && rank_of(n->in[0]) < 3) return "it slices fewer than three axes";
    return is_op(n, TFL_FULLY_CONNECTED) && version_for(n) > NEWEST_PRODUCT
               ? "its weights have a scale for each channel"
               : NULL;
}

static bool computes_sizes(const Job *job) {
    const Graph *g = job->model->graph;
    bool has_dynamic_size = false;
    EACH_NODE_DEEP (n, g) has_dynamic_size |= !are_static(outputs_of(n));
    return state_of(job)->sized_by_data || (has_dynamic_size && are_static(graph_inputs(g)));
}

static const char *why_declined(Job *job, const Node *n, bool is_sized_at_run_time) {
    if (is_sized_at_run_time)
        return "the model computes a size as it runs, and the GPU takes no part of such a model" FIX_SIZES;
    if (is_op(n, TFL_DEQUANTIZE) && dtype_of(n->in[0]) == F16) return NULL;
    const char *reason = accelerator_declines(&job->model->scratch, n);
    const char *purpose = map_get_int(&state_of(job)->why_on_cpu, (uintptr_t)n->origin);
    return reason && purpose ? purpose : reason;
}

void report_gpu_offload(Job *job) {
    static const Origin NOWHERE = {0};
    Model *m = job->model;
    Offload *gpu = new_offload(job, "the GPU accelerator"), *classic = new_offload(job, "the classic GPU delegate");
    bool is_sized_at_run_time = computes_sizes(job);
    EACH_NODE (n, m->graph) {
        if (is_op(n, TFL_STORED)) continue;
        ArenaMark mark = arena_mark(&m->scratch);
        const char *reason = why_declined(job, n, is_sized_at_run_time);
        offload_operator(job, gpu, n->op->name, n->origin, reason);
        offload_operator(job, classic, n->op->name, n->origin, reason ? reason : classic_declines(&m->scratch, n));
        arena_rewind(&m->scratch, mark);
    }
    for (int i = 0; i < m->graph->in_count; i++) {
        if (m->inputs[i].role != PORT_STATE) continue;
        const char *reason = format(&job->cx->arena, "'%s' is state; --state io makes ports of it", m->inputs[i].name);
        offload_operator(job, gpu, "VAR_HANDLE", &NOWHERE, reason);
        offload_operator(job, classic, "VAR_HANDLE", &NOWHERE, reason);
    }
}

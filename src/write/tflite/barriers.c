/* The GPU delegate merges neighbouring operators, and keeps channels in lanes of four. Where either goes wrong, these
 * passes put something between the operators that changes no value. */
#include "write/tflite/devices.h"
#include "write/tflite/quantized.h"

#include <math.h>

enum { LANES = 4, DEEPEST_SIBLING = 5, MOST_SIBLINGS = 16 };

typedef enum {
    LAYER = 1,
    POOL = 2,
    REDUCES = 4,
    POINTWISE = 8,
    FILLS_LANES = 16, /* it makes an infinity or a NaN of the zeros in the lanes beyond the last channel */
    SUMS_LANES = 32,  /* it adds those lanes into its result */
    ADDS_UP = 64,     /* an addition before it can be merged into it */
} Trait;

static const unsigned TRAITS[BUILTIN_COUNT + 1] = {
    [TFL_CONV_2D] = LAYER | SUMS_LANES,
    [TFL_TRANSPOSE_CONV] = LAYER | SUMS_LANES,
    [TFL_FULLY_CONNECTED] = LAYER | SUMS_LANES,
    [TFL_DEPTHWISE_CONV_2D] = LAYER,
    [TFL_BATCH_MATMUL] = SUMS_LANES,
    [TFL_MAX_POOL_2D] = POOL,
    [TFL_AVERAGE_POOL_2D] = POOL | ADDS_UP,
    [TFL_SUM] = REDUCES | ADDS_UP | SUMS_LANES,
    [TFL_MEAN] = REDUCES | ADDS_UP | SUMS_LANES,
    [TFL_REDUCE_PROD] = REDUCES | SUMS_LANES,
    [TFL_REDUCE_MAX] = REDUCES,
    [TFL_REDUCE_MIN] = REDUCES,
    [TFL_DIV] = POINTWISE | FILLS_LANES,
    [TFL_LOG] = POINTWISE | FILLS_LANES,
    [TFL_RSQRT] = POINTWISE | FILLS_LANES,
    [TFL_SQRT] = POINTWISE | FILLS_LANES,
    [TFL_POW] = FILLS_LANES,
    [TFL_FLOOR_MOD] = FILLS_LANES,
    [TFL_ADD] = POINTWISE,
    [TFL_SUB] = POINTWISE,
    [TFL_MUL] = POINTWISE,
    [TFL_ABS] = POINTWISE,
    [TFL_GELU] = POINTWISE,
    [TFL_HARD_SWISH] = POINTWISE,
    [TFL_LOGISTIC] = POINTWISE,
    [TFL_RELU] = POINTWISE,
    [TFL_RELU6] = POINTWISE,
    [TFL_TANH] = POINTWISE,
};

static bool has_trait(const Node *n, unsigned traits) { return n && TRAITS[builtin_of(n->op)] & traits; }
static int data_input(const Node *n) { return (int)max_int(layer_input(n), 0); }
static bool is_gpu_float(const Value *v) { return v && dtype_of(v) == F32 && rank_of(v) <= GPU_AXES; }

/* Merging. */

/* It takes `x + x` for a product with 2. */
static bool is_affine(const Node *n) {
    if (is_op(n, TFL_ADD) && n->in[0] == n->in[1]) return true;
    return (is_op(n, TFL_ADD) || is_op(n, TFL_MUL)) && (is_stored(n->in[0]) || is_stored(n->in[1]));
}

/* It takes a constant of zeros that is joined on for padding too. */
static bool pads(const Node *n) {
    for (int i = 0; is_op(n, TFL_CONCATENATION) && n->in_count == 2 && i < 2; i++)
        if (is_constant(n->in[i])) return true;
    return is_op(n, TFL_PAD) || is_op(n, TFL_PADV2);
}

static bool is_rectified(const Value *v) {
    const Node *n = v->producer;
    int64_t fused = n && has_trait(n, LAYER | POINTWISE) ? attr_int(n, "fused_activation_function") : ACTIVATION_NONE;
    return is_op(n, TFL_RELU) || is_op(n, TFL_RELU6) || fused == ACTIVATION_RELU || fused == ACTIVATION_RELU6;
}

/* A merged pool leaves its padding out, which a maximum does not show if each window holds something as large. */
static bool ignores_padding(Arena *a, const Node *pad, const Node *pool) {
    double fill;
    if (!is_op(pool, TFL_MAX_POOL_2D) || is_op(pad, TFL_CONCATENATION)) return false;
    if (is_op(pad, TFL_PADV2)) return known_float(a, pad->in[2], &fill) && fill == -INFINITY;
    Ints pads;
    return is_rectified(pad->in[0]) && known_ints(a, pad->in[1], &pads) &&
           max_int(pads.at[2], pads.at[3]) < attr_int(pool, "filter_height") &&
           max_int(pads.at[4], pads.at[5]) < attr_int(pool, "filter_width");
}

/* A pool over the whole image becomes a reduction. */
static bool reduces(const Node *n) {
    return has_trait(n, REDUCES) || (has_trait(n, POOL) && size_at(n->out[0], 1) == 1 && size_at(n->out[0], 2) == 1);
}

static bool merges_wrongly(Arena *a, const Node *first, const Node *second) {
    if (pads(first) && has_trait(second, POOL)) return !ignores_padding(a, first, second);
    if (is_op(first, TFL_ADD) && reduces(second)) return !has_trait(second, ADDS_UP);
    if (is_op(first, TFL_PADV2)) return has_trait(second, LAYER) || is_op(second, TFL_ADD) || pads(second);
    if (pads(first)) return is_op(second, TFL_PADV2);
    return is_grouped(second) && is_affine(first);
}

static bool may_merge(const Node *first, const Node *second) {
    if (has_trait(first, LAYER)) return is_affine(second);
    if (is_op(first, TFL_ADD) && reduces(second)) return true;
    if (pads(first)) return has_trait(second, LAYER | POOL) || is_op(second, TFL_ADD) || pads(second);
    return is_affine(first) && (has_trait(second, LAYER) || is_affine(second));
}

/* Whether the delegate, if it takes what makes `from`, surely takes the node in the same partition. */
static bool follows_on_gpu(const Node *n, const Value *from, int depth) {
    if (!depth || !has_trait(n, LAYER | POOL | REDUCES | POINTWISE) || !is_gpu_float(n->out[0])) return false;
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && n->in[i] != from && !is_stored(n->in[i]) &&
            !follows_on_gpu(n->in[i]->producer, from, depth - 1))
            return false;
    return true;
}

/* It counts only the readers in its own partition, and then loses the tensor that the others want. */
static bool seems_sole_reader(const Node *n, const Value *v) {
    int others = 0;
    for (const Use *use = v->uses; use && others < MOST_SIBLINGS; use = use->next) {
        if (use->node == n) continue;
        if (use->node->graph == n->graph && follows_on_gpu(use->node, v, DEEPEST_SIBLING)) return false;
        others++;
    }
    return others > 0;
}

static bool needs_barrier(const Job *job, const Node *n, int input) {
    Arena *a = &job->model->scratch;
    const Value *v = n->in[input];
    if (!v || (dtype_of(v) != F32 && dtype_of(v) != I32) || rank_of(v) > GPU_AXES) return false;
    if (is_op(n, TFL_BATCH_MATMUL)) return input == 1 && v == n->in[0];
    if (input == 1 && v == n->in[0] && is_op(n, TFL_EQUAL) && device_of(job)) return true; /* It declines that. */
    if (!v->producer || is_stored(v)) return false;
    return merges_wrongly(a, v->producer, n) || (may_merge(v->producer, n) && seems_sole_reader(n, v));
}

Value *barrier(Builder *b, Value *x) {
    if (dtype_of(x) == I32 || is_named(job_of(b), &op_LeakyRelu))
        return TFL(b, NEG, type_of(x), TFL(b, NEG, type_of(x), x));
    return TFL(b, LEAKY_RELU, type_of(x), x, ATTR("alpha", 1.0));
}

static void separate_neighbours(Builder *b, Node *n) {
    for (int i = 0; i < n->in_count; i++)
        if (needs_barrier(job_of(b), n, i)) node_set_input(n, i, barrier(b, n->in[i]));
}

/* Lanes. */

static bool has_spare_lanes(const Value *v) { return is_gpu_float(v) && rank_of(v) > 1 && size_at(v, -1) % LANES; }

static bool spreads(const Node *n, const Value *v) {
    return size_at(v, -1) == 1 && size_at(n->out[0], -1) != 1 && has_trait(n, POINTWISE);
}

static bool fills_lanes(const Node *n) {
    bool by_one_number = is_op(n, TFL_DIV) && is_constant(n->in[1]) && dim_is(count_of(n->in[1]), 1);
    return has_trait(n, FILLS_LANES) && !by_one_number && !(is_op(n, TFL_DIV) && spreads(n, n->in[1]));
}

static bool sums_lanes(Arena *a, const Node *n) {
    Ints axes;
    if (!has_trait(n, REDUCES)) return has_trait(n, SUMS_LANES);
    return has_trait(n, SUMS_LANES) && known_ints(a, n->in[1], &axes) &&
           has_axis(axis_set(axes), rank_of(n->in[0]) - 1);
}

/* A node whose last axis is another one writes its lanes anew. */
static bool passes_lanes(const Node *n, const Value *v) {
    return !spreads(n, v) && (is_op(n, TFL_CONCATENATION) || is_op(n, TFL_SLICE) || is_op(n, TFL_STRIDED_SLICE) ||
                              dim_equal(dim_at(v, -1), dim_at(n->out[0], -1)));
}

/* `x` gains a channel of zeros, and loses it again. PAD needs all four axes. */
static Value *padded_and_cut(Builder *b, Value *x) {
    Dims dims = {GPU_AXES}, wider;
    int64_t sizes[GPU_AXES], fixed[MAX_RANK];
    for (int i = 0, own = rank_of(x) - GPU_AXES; i < GPU_AXES; i++, own++) {
        dims.at[i] = own < 0 ? dim_of(1) : dim_at(x, own);
        sizes[i] = own < 0 ? 1 : size_at(x, own);
    }
    bool is_full = rank_of(x) == GPU_AXES;
    if (!is_full && !fixed_shape(&dims, fixed)) return x;
    wider = dims;
    wider.at[GPU_AXES - 1] = dim_plus(dim_at(x, -1), 1);
    Tensor amounts = tensor_from_ints(b->arena, I32, INTS(GPU_AXES, 2), (int64_t[]){0, 0, 0, 0, 0, 0, 0, 1});
    Value *y = is_full ? x : TFL(b, RESHAPE, with_dims(x, &dims), x, vector32(b, (Ints){fixed, GPU_AXES}));
    y = TFL(b, PAD, with_dims(x, &wider), y, constant(b, &amounts));
    y = TFL(b, SLICE, with_dims(x, &dims), y, vector32(b, INTS(0, 0, 0, 0)), vector32(b, (Ints){sizes, GPU_AXES}));
    return is_full ? y : in_shape_of(b, y, x);
}

/* A division by constants, as of a picture by its deviations, only has to become a product. */
static Value *with_clean_lanes(Builder *b, Value *x, const Map *filled) {
    const Node *n = x->producer;
    if (is_op(n, TFL_PAD)) return TFL(b, PAD, type_of(x), with_clean_lanes(b, n->in[0], filled), n->in[1]);
    if (is_op(n, TFL_DIV) && is_constant(n->in[1]) && !map_get_int(filled, (uint64_t)n->in[0]->id))
        return TFL(b, MUL, type_of(x), n->in[0], weights_of(b, Reciprocal(b, n->in[1])), n->attrs);
    return padded_and_cut(b, x);
}

static void clean_lanes(Builder *b, Node *n, Map *filled) {
    Value *x = n->in_count ? n->in[data_input(n)] : NULL;
    if (x && map_get_int(filled, (uint64_t)x->id) && size_at(x, -1) > 0 && sums_lanes(b->arena, n))
        node_set_input(n, data_input(n), with_clean_lanes(b, x, filled));
    if (!has_spare_lanes(n->out[0])) return;
    bool is_filled = fills_lanes(n);
    for (int i = 0; i < n->in_count; i++)
        is_filled |= n->in[i] && map_get_int(filled, (uint64_t)n->in[i]->id) && passes_lanes(n, n->in[i]);
    if (is_filled) *map_slot_int(filled, (uint64_t)n->out[0]->id) = n;
}

/* Branches. IF lends its tensors to a branch while it runs, which a partition at the branch's edge does not see. */

Value *flat_on_cpu(Builder *b, Value *x) {
    Dims dims = {CPU_AXES, {dim_of(1), dim_of(1), dim_of(1), dim_of(1), count_of(x)}};
    Attrs grid = quantization_of(job_of(b), x).count ? grid_attrs(b, tensor_grid(b, x)) : (Attrs){0};
    return TFL(b, RESHAPE, with_dims(x, &dims), x, vector32(b, INTS(1, 1, 1, 1, -1)), grid);
}

Value *through_cpu(Builder *b, Value *x) { return in_shape_of(b, flat_on_cpu(b, x), x); }

static bool may_be_on_gpu(const Value *v) {
    return v && !is_stored(v) && rank_of(v) <= GPU_AXES && dtype_bits(dtype_of(v)) <= 32;
}

static void fence_branch(Job *job, Graph *g) {
    Builder b = job_builder(job, g, g->owner->origin);
    Map fenced = {.arena = b.arena};
    for (Node *n = g->results->next, *next; !is_results(n); n = next) {
        next = n->next;
        for (int i = 0; i < n->in_count; i++) {
            if (!may_be_on_gpu(n->in[i]) || n->in[i]->graph == g) continue;
            void **copy = map_slot_int(&fenced, (uint64_t)n->in[i]->id);
            if (!*copy) *copy = through_cpu(&b, n->in[i]);
            node_set_input(n, i, *copy);
        }
    }
    for (int i = 0; i < g->results->in_count; i++)
        if (may_be_on_gpu(g->results->in[i])) node_set_input(g->results, i, through_cpu(&b, g->results->in[i]));
}

void add_barriers(Job *job) {
    Arena arena = {.cx = job->cx};
    Map filled = {.arena = &arena};
    EACH_NODE_DEEP (n, job->model->graph) {
        if (builtin_of(n->op) == BUILTIN_COUNT || !may_run_on_gpu(job, n)) continue;
        Builder b = job_builder(job, n->graph, n->origin);
        clean_lanes(&b, n, &filled);
    }
    run_rules(job, NULL); /* It erases what has died. */
    EACH_NODE_DEEP (n, job->model->graph) {
        if (builtin_of(n->op) == BUILTIN_COUNT || !may_run_on_gpu(job, n)) continue;
        ArenaMark mark = arena_mark(&job->model->scratch);
        Builder b = job_builder(job, n->graph, n->origin);
        separate_neighbours(&b, n);
        for (int i = 0; i < n->body_count; i++)
            if (!is_undelegated(job, n->bodies[i])) fence_branch(job, n->bodies[i]);
        arena_rewind(&job->model->scratch, mark);
    }
    arena_free(&arena);
}

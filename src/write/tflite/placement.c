/* Keeps the GPU delegate from what it would get wrong. A file cannot say where an operator runs, but the delegate takes
 * no tensor of five axes, and no delegate enters a subgraph whose name marks it as one for validation. */
#include "ops/query/axes.h"
#include "write/tflite/devices.h"
#include "write/tflite/quantized.h"

#include <math.h>
#include <stdlib.h>

enum { LARGEST_EXACT = 1 << 24 };

bool is_for_gpu(const Job *job) { return !state_of(job)->sized_by_data && job->profile.on_gpu; }

bool is_undelegated(const Job *job, const Graph *g) {
    for (const Node *owner = g->owner; owner && is_for_gpu(job); owner = owner->graph->owner)
        if (owner->op == &builtins[TFL_WHILE] || (owner->op == &builtins[TFL_IF] && is_constant(owner->in[0])))
            return true;
    return false;
}

bool may_run_on_gpu(const Job *job, const Node *n) { return is_for_gpu(job) && !is_undelegated(job, n->graph); }

void keep_on_cpu(Job *job, int64_t node) { *map_slot_int(&state_of(job)->on_cpu, (uint64_t)node) = job; }
bool is_kept_on_cpu(const Job *job, const Node *n) { return map_get_int(&state_of(job)->on_cpu, (uint64_t)n->id); }

/* What no form mends. */

static bool sums_otherwise(Arena *a, const Node *n) {
    int64_t axis;
    return !known_int(a, n->in[1], &axis) || attr_int(n, "exclusive") || attr_int(n, "reverse") ||
           (rank_of(n->in[0]) == GPU_AXES && axis % GPU_AXES == 0);
}

/* It has no power of a negative number, and takes a constant for the exponent. */
static bool has_odd_base(Arena *a, const Node *n) {
    double exponent;
    if (is_constant(n->in[0])) return true;
    return interval_of(a, n->in[0]).min < 0 && !(known_float(a, n->in[1], &exponent) && exponent != floor(exponent));
}

/* An integer does not wrap there, and a cast of float16 gives a tensor that no shader in float16 can read. */
static bool casts_otherwise(Arena *a, const Node *n) {
    DType to = dtype_of(n->out[0]);
    if ((DTYPE_BIT(to) | DTYPE_BIT(dtype_of(n->in[0]))) & (DTYPE_BIT(F16) | DTYPE_BIT(BF16))) return true;
    Interval range = is_integer(to) && is_integer(dtype_of(n->in[0])) ? interval_of(a, n->in[0]) : (Interval){0, 0};
    return dtype_bits(to) < 32 && (range.min < dtype_min(to) || range.max > dtype_max(to));
}

/* It takes integers for floats. The fill goes into a shader's text, which cannot spell an infinity; a pool that absorbs
 * the padding needs none. */
static bool pads_otherwise(Arena *a, const Node *n) {
    AxisPads pads[MAX_RANK];
    double fill = 0;
    if (dtype_of(n->in[0]) == I32) return true;
    pad_amounts(a, n, pads);
    if (rank_of(n->in[0]) == GPU_AXES && !dim_at_most(dim_max(pads[0].before, pads[0].after), dim_of(0))) return true;
    if (n->in[2] && !known_float(a, n->in[2], &fill)) return false;
    bool is_absorbed = has_one_use(n->out[0]) && n->out[0]->uses->node->op == &builtins[TFL_MAX_POOL_2D] &&
                       dim_equal(dim_at(n->in[0], -1), dim_at(n->out[0], -1));
    return !isfinite(fill) && !(is_absorbed && fill == -INFINITY);
}

/* It reads a scalar as a float, takes an array of integers for the second operand, and takes the batch from the
 * computed operands alone. */
static bool misreads_constant(Arena *a, const Node *n) {
    const Value *first = n->in[0];
    if (is_constant(first) && dtype_of(first) == I32 && !dim_is(count_of(first), 1) && !(n->op->flags & OP_COMMUTES))
        return true;
    bool has_batch = rank_of(n->out[0]) != GPU_AXES || size_at(n->out[0], 0) == 1;
    for (int i = 0; i < n->in_count; i++) {
        const Value *v = n->in[i];
        int64_t number;
        if (v && dtype_of(v) == I32 && is_constant(v) && known_int(a, v, &number) && llabs(number) > LARGEST_EXACT)
            return true;
        has_batch |= v && !is_constant(v) && rank_of(v) == GPU_AXES && size_at(v, 0) != 1;
    }
    return !has_batch;
}

static bool repeats_input(Arena *a, const Node *n) {
    (void)a;
    return n->in[1] == n->in[2] || n->in[0] == n->in[1] || n->in[0] == n->in[2];
}

static bool is_miscomputed(Arena *a, const Node *n) {
    static const struct {
        const Op *op;
        bool (*applies)(Arena *a, const Node *n); /* null for always */
    } FAULTS[] = {
        {&op_TopK},
        {.op = &op_CumSum, .applies = sums_otherwise},
        {.op = &op_Pow, .applies = has_odd_base},
        {.op = &op_Cast, .applies = casts_otherwise},
        {.op = &op_Pad, .applies = pads_otherwise},
        {.op = &op_Where, .applies = repeats_input},
    };
    for (int i = 0; i < COUNT_OF(FAULTS); i++)
        if (FAULTS[i].op == n->op && (!FAULTS[i].applies || FAULTS[i].applies(a, n))) return true;
    return n->op->flags & OP_POINTWISE && misreads_constant(a, n);
}

/* More axes. */

/* A core reshape of another float than f32 would be given casts of its own. */
static Value *reshaped(Builder *b, Value *x, int rank) {
    Dims dims = {rank};
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < rank; i++) dims.at[i] = i < rank - rank_of(x) ? dim_of(1) : dim_at(x, i - rank);
    if (dtype_of(x) != F32 && is_float(dtype_of(x)) && fixed_shape(&dims, sizes))
        return reshape_builtin(b, x, with_dims(x, &dims), vector32(b, (Ints){sizes, rank}));
    return rank < rank_of(x) ? Squeeze(b, x, axes_between(b, 0, rank_of(x) - rank)) : pad_rank_front(b, x, rank);
}

static Value *with_axes(Builder *b, Value *x, int rank) {
    return is_constant(x) ? weights_of(b, pad_rank_front(b, x, rank)) : reshaped(b, x, rank);
}

static Value *without_front(Builder *b, Value *y, const Value *like) { return reshaped(b, y, rank_of(like)); }

/* Float constants broadcast rightly against a full rank, and a scalar against any. */
static bool lacks_axes(const Node *n, int input, int rank) {
    const Value *v = n->in[input];
    if (!v || rank_of(v) == rank) return false;
    if (!is_constant(v) || (n->op == &op_PRelu && !input)) return true;
    return n->op == &op_Where ? !input || !dim_is(count_of(v), 1) : dtype_of(v) != F32 && !dim_is(count_of(v), 1);
}

static Value *pointwise_at_rank(Builder *b, const Node *n, int rank) {
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 0; i < n->in_count; i++)
        if (lacks_axes(n, i, rank)) in[i] = with_axes(b, in[i], rank);
    return without_front(b, APPLY(b, n->op, ((Values){in, n->in_count}), n->attrs), n->out[0]);
}

static Value *transpose_at_rank(Builder *b, const Node *n, int rank) {
    Ints given = transpose_perm(b->arena, n);
    int64_t perm[MAX_RANK], added = rank - given.count;
    for (int i = 0; i < rank; i++) perm[i] = i < added ? i : added + given.at[i - added];
    return without_front(b, permute(b, with_axes(b, n->in[0], rank), (Ints){perm, rank}), n->out[0]);
}

static Value *reshape_from_rank(Builder *b, Node *n, int rank) {
    Value *y = select_row(b, n, row_for(n));
    const Node *made = y == n->in[0] ? NULL : made_by(y, TFL_RESHAPE);
    if (!made) return y;
    return TFL(b, RESHAPE, type_of(y), with_axes(b, n->in[0], rank), ((Values){made->in + 1, made->in_count - 1}));
}

/* The node with leading axes of size 1 up to that rank; null where its op cannot be given those. */
static Value *at_rank(Builder *b, Node *n, int rank) {
    Frame f;
    if (n->op->flags & OP_POINTWISE) return pointwise_at_rank(b, n, rank);
    if (n->op == &op_Transpose) return transpose_at_rank(b, n, rank);
    if (only_reshapes(n)) return reshape_from_rank(b, n, rank);
    if (n->op == &op_Expand) return without_front(b, Expand(b, with_axes(b, n->in[0], rank), n->in[1]), n->out[0]);
    if (!frame_of(b->arena, n, &f)) return NULL;
    Value **in = COPY(b->arena, Value *, n->in, f.input_count);
    int64_t named[MAX_RANK];
    for (int i = 0; i < f.input_count; i++) in[i] = with_axes(b, in[i], rank);
    for (int i = 0; i < f.named.count; i++) named[i] = f.named.at[i] + rank - f.rank;
    Node *copy = reframe(b, n, &f, (Values){in, f.input_count}, (Ints){named, f.named.count}, NULL);
    for (int i = 1; copy && i < n->out_count; i++)
        also_replace(b, n->out[i], without_front(b, copy->out[i], n->out[i]));
    return copy ? without_front(b, copy->out[0], n->out[0]) : b->model->poison;
}

/* Both branches of an IF whose condition is fixed are the node. */
static Value *in_subgraph(Builder *b, const Node *n) {
    Attr bodies[] = {{.name = "then_subgraph_index"}, {.name = "else_subgraph_index"}};
    for (int k = 0; k < COUNT_OF(bodies); k++) {
        Builder body = builder_for_body(b);
        Values out = build_values(&body, n->op, inputs_of(n), n->attrs, n->out_count);
        for (int i = 0; i < n->out_count; i++) typed(b, out.at[i], type_of(n->out[i]));
        graph_set_outputs(body.graph, (Values){out.at, n->out_count});
        bodies[k] = ATTR(bodies[k].name, body.graph);
    }
    Values out = build_values(b, &builtins[TFL_IF], VALUES(scalar_int(b, BOOL, 1)), (Attrs){bodies, 2}, n->out_count);
    for (int i = 1; i < n->out_count; i++) also_replace(b, n->out[i], typed(b, out.at[i], type_of(n->out[i])));
    return typed(b, out.at[0], type_of(n->out[0]));
}

static bool reads_floats(const Node *n) {
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && is_float(dtype_of(n->in[i]))) return true;
    return is_float(dtype_of(n->out[0]));
}

/* A shape that is computed would keep the whole model off the GPU. */
static bool can_be_reshaped(const Value *v) {
    Dims dims = dims_of(v);
    return fixed_shape(&dims, (int64_t[MAX_RANK]){0});
}

/* The delegate has no 64-bit data, though it may give such indices, and needs something that is computed. */
static bool is_never_delegated(const Node *n) {
    bool gives_indices = n->op == &op_ArgMax || n->op == &op_ArgMin, has_variable = false;
    for (int i = 0; i < n->in_count; i++) has_variable |= n->in[i] && !is_constant(n->in[i]);
    return !has_variable || dtype_bits(dtype_of(n->in[n->op == &op_Where])) > 32 ||
           (!gives_indices && dtype_bits(dtype_of(n->out[0])) > 32);
}

bool needs_cpu(Job *job, const Node *n) {
    if (!may_run_on_gpu(job, n)) return false;
    if (is_kept_on_cpu(job, n) && rank_of_node(n) >= CPU_AXES) return true;
    return !is_never_delegated(n) &&
           ((is_kept_on_cpu(job, n) && reads_floats(n)) || is_miscomputed(&job->model->scratch, n));
}

static void remember_why(Job *job, const Node *n) {
    void **why = map_slot_int(&state_of(job)->why_on_cpu, (uintptr_t)n->origin);
    if (!*why) *why = is_kept_on_cpu(job, n) ? "its values may not fit in float16" : "the GPU would compute it wrongly";
}

Value *select_for_cpu(Builder *b, Node *n, const Row *row) {
    remember_why(job_of(b), n);
    keep_on_cpu(job_of(b), n->id);
    int64_t first = b->model->node_ids;
    int most = most_axes(job_of(b), n, row), rank = rank_of_node(n);
    Value *y = rank > most ? reduce_rank(b, n, row) : rank >= CPU_AXES ? select_row(b, n, row) : NULL;
    if (!y && most >= CPU_AXES && can_be_reshaped(n->in[0]) && can_be_reshaped(n->out[0])) y = at_rank(b, n, CPU_AXES);
    for (int64_t id = first; id < b->model->node_ids; id++) keep_on_cpu(job_of(b), id);
    return y ? y : in_subgraph(b, n);
}

/* Whether a layer will read integers, which pass through its padding and its reshapes. */
static bool comes_from_pair(const Value *v) {
    const Node *n = before_moves(v)->producer;
    bool passes = n && AMONG(n->op, &op_Pad, &builtins[TFL_PAD], &builtins[TFL_RESHAPE], &builtins[TFL_TRANSPOSE]);
    return passes ? comes_from_pair(n->in[0]) : pair_before(v) != NULL;
}

/* The delegate leaves out the groups of weights that are computed or dequantized, and of an integer layer with one tap.
 * It takes one depthwise tap for a plain product. */
static bool is_miscomputed_layer(const Node *n) {
    bool by_channel = n->op == &builtins[TFL_DEPTHWISE_CONV_2D];
    if (!by_channel && !is_grouped(n)) return false;
    bool has_one_tap = size_at(n->in[1], 1) * size_at(n->in[1], 2) == 1;
    if (by_channel) return attr_int(n, "depth_multiplier") > 1 && has_one_tap;
    return !is_constant(n->in[1]) && (has_one_tap || !is_stored(before_moves(n->in[1])) || !comes_from_pair(n->in[0]));
}

Value *place_builtin(Builder *b, Node *n) {
    if (builtin_of(n->op) >= TFL_STORED || !may_run_on_gpu(job_of(b), n)) return NULL;
    if (!is_kept_on_cpu(job_of(b), n) && !is_miscomputed_layer(n)) return NULL;
    remember_why(job_of(b), n);
    return in_subgraph(b, n);
}

/* Ranks. The delegate reads a tensor of fewer than four axes as a batch with channels, and aligns axes by that. */

static bool broadcasts_from_front(const Node *n) {
    int rank = rank_of(n->out[0]);
    bool has_constant = false, has_short_variable = false;
    for (int i = 0; i < n->in_count; i++) {
        const Value *v = n->in[i];
        bool is_array = is_constant(v) && !dim_is(count_of(v), 1);
        if (is_array && rank_of(v) == rank && size_at(v, 0) > 1) return true;
        has_constant |= is_array;
        has_short_variable |= v && !is_constant(v) && rank_of(v) < rank;
    }
    return has_constant && has_short_variable;
}

static int rank_for_gpu(const Job *job, const Node *n) {
    Arena *a = &job->model->scratch;
    int rank = rank_of_node(n);
    int64_t axis;
    if (n->op == &op_CumSum) return known_int(a, n->in[1], &axis) && axis % rank ? rank : GPU_AXES;
    if (n->op == &op_Softmax) return rank == 1 ? GPU_AXES : rank;
    if (n->op == &op_Pad) return GPU_AXES;
    if (device_of(job) && (n->op == &op_Slice ? rank < 3 : n->op == &op_Where && rank == 2)) return GPU_AXES;
    return n->op->flags & OP_POINTWISE && broadcasts_from_front(n) ? GPU_AXES : rank;
}

Value *reshape_for_gpu(Builder *b, Node *n) {
    int own = rank_of_node(n);
    if (own > GPU_AXES || is_never_delegated(n) || !may_run_on_gpu(job_of(b), n)) return NULL;
    int rank = rank_for_gpu(job_of(b), n);
    bool changes = rank > own;
    for (int i = 0; n->op->flags & OP_POINTWISE && i < n->in_count; i++) changes |= lacks_axes(n, i, rank);
    return changes ? at_rank(b, n, rank) : NULL;
}

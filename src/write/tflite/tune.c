/* Rewrites of core nodes that make XNNPACK faster. */
#include "ops/nn_shared.h"
#include "passes/rewrites/taps.h"
#include "write/tflite/rules.h"

#include <float.h>
#include <math.h>

/* XNNPACK's depthwise kernels take this many taps. Beyond that it runs one tiny dense convolution for each channel. */
enum { MOST_DEPTHWISE_TAPS = 25 };

/* A large depthwise kernel is a sum of bands around its centre, each of which pads as SAME does: first the middle rows,
 * then each pair of rows further out, as a dilated kernel. */
static Value *split_depthwise(Builder *b, Node *n) {
    Window w;
    if (!has_fixed_taps(n, &w) || w.rank != 2 || attr_int(n, "group") < 2 || size_at(n->in[1], 1) != 1) return NULL;
    WindowAxis *rows = &w.at[0];
    int64_t width = w.at[1].kernel.value, radius = rows->kernel.value / 2, step = rows->dilation;
    bool centred = rows->kernel.value % 2 && rows->before.value == radius * step && rows->after.value == radius * step;
    if (!centred || rows->kernel.value * width <= MOST_DEPTHWISE_TAPS || 2 * width > MOST_DEPTHWISE_TAPS) return NULL;
    Value *sum = NULL;
    for (int64_t r = (MOST_DEPTHWISE_TAPS / width - 1) / 2; r <= radius; r++) {
        Tensor band = tensor_slice(b->arena, n->in[1]->tensor, 2, radius - r, sum ? 2 : 2 * r + 1, sum ? 2 * r : 1);
        rows->before = rows->after = dim_of(r * step);
        rows->dilation = sum ? 2 * r * step : step;
        sum = plus_optional(b, convolve_with(b, n, &w, &band, sum ? NULL : n->in[2]), sum);
    }
    return sum;
}

/* A select that broadcasts is slow. Before a softmax, a mask that is smaller than the scores can cap them instead. */
static Value *cap_masked_scores(Builder *b, Node *n) {
    const Node *select = has_one_use(n->in[0]) ? producer(n->in[0], &op_Where) : NULL;
    for (int i = 1; select && i <= 2; i++) {
        Value *scores = select->in[3 - i], *fill = select->in[i];
        double low;
        if (dtype_of(scores) != F32 || !known_float(b->arena, fill, &low) || low > -FLT_MAX) continue;
        if (isfinite(low) && is_for_gpu(job_of(b))) continue; /* `half.c` needs to see it. */
        if (dim_equal(count_of(select->in[0]), count_of(n->in[0]))) continue;
        Value *cap = i == 1 ? Where(b, select->in[0], fill, INFINITY) : Where(b, select->in[0], INFINITY, fill);
        return OP(b, Softmax, Min(b, scores, cap), n->attrs);
    }
    return NULL;
}

/* DEPTH_TO_SPACE takes the blocks of channels in DCR order, which the filters before it can give. */
static Value *order_blocks(Builder *b, Node *n) {
    const Node *conv = has_one_use(n->in[0]) && !attr_is(n, "mode", "DCR") ? producer(n->in[0], &op_Conv) : NULL;
    if (!conv || attr_int(conv, "group") != 1 || !is_constant(conv->in[1]) || !has_one_use(conv->in[1])) return NULL;
    Value *in[] = {conv->in[0], conv->in[1], conv->in[2]};
    int64_t blocks = attr_int(n, "blocksize") * attr_int(n, "blocksize");
    for (int i = 1; i < COUNT_OF(in) && in[i]; i++)
        in[i] = weights_of(b, merge_axes(b, swap_axes(b, split_axis(b, in[i], 0, SIZES(b, -1, blocks)), 0, 1), 0, 2));
    Builder own = *b;
    own.origin = conv->origin;
    return OP(b, DepthToSpace, OP(&own, Conv, in[0], in[1], in[2], conv->attrs), n->attrs, ATTR("mode", "DCR"));
}

const Rule micro_tuning_rules[] = {
    {.id = "tflite-depth-to-space", .op = &op_DepthToSpace, .apply = order_blocks, .level = 2},
    {.id = "tflite-drop-idle-taps", .op = &op_Conv, .apply = drop_idle_taps, .level = 2},
    {0},
};

const Rule tuning_rules[] = {
    {.id = "tflite-depth-to-space", .op = &op_DepthToSpace, .apply = order_blocks, .level = 2},
    {.id = "tflite-drop-idle-taps", .op = &op_Conv, .apply = drop_idle_taps, .level = 2},
    {.id = "tflite-split-depthwise", .op = &op_Conv, .apply = split_depthwise, .level = 2},
    {.id = "tflite-cap-masked-scores", .op = &op_Softmax, .apply = cap_masked_scores, .level = 2},
    {0},
};

static uint64_t hash_parts(const Node *n, int count) {
    uint64_t hash = (uint64_t)node_axis(n);
    for (int i = 0; i < count; i++) hash = hash_mix(hash, (uint64_t)n->in[i]->id);
    return hash;
}

typedef struct {
    const Node *node; /* as it was, with all its parts */
    Value *joined;
} Joined;

static bool is_prefix(const Joined *known, const Node *n) {
    if (!known || known->node->in_count != n->in_count - 1 || node_axis(known->node) != node_axis(n)) return false;
    return known->joined->graph == n->graph &&
           !memcmp(known->node->in, n->in, (size_t)(n->in_count - 1) * sizeof *n->in);
}

/* A concatenation that extends an earlier one by one part, as in a dense block, copies that one in long runs. */
void reuse_concatenations(Job *job) {
    Arena arena = {.cx = job->cx};
    Map earlier = {.arena = &arena};
    EACH_NODE_DEEP (n, job->model->graph) {
        if (n->op != &op_Concat || rank_of(n->out[0]) == UNKNOWN_RANK || n->out[0]->elements) continue;
        if (has_one_use(n->out[0]) && n->out[0]->uses->node->op == &op_FakeQuantize)
            continue; /* It has a grid of its own. */
        const Joined *known = map_get_int(&earlier, hash_parts(n, n->in_count - 1));
        Joined own = {n, n->out[0]};
        if (n->in_count > 2 && is_prefix(known, n)) {
            Builder b = job_builder(job, n->graph, n->origin);
            Node *copy = build_node(&b, &op_Concat, VALUES(known->joined, n->in[n->in_count - 1]), n->attrs, 1);
            if (!copy) break;
            node_place(copy, n);
            value_set_name(job->model, own.joined = copy->out[0], n->out[0]->name);
            replace_uses(n->out[0], own.joined);
            node_erase(n);
        }
        *map_slot_int(&earlier, hash_parts(n, n->in_count)) = COPY(&arena, Joined, &own, 1);
    }
    arena_free(&arena);
}

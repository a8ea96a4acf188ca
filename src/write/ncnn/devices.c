/* What `--device gpu` and `--min-runtime` change: which nodes are composed from others, and what is said of the layers.
 */
#include "ops/recurrent.h"
#include "passes/offload.h"
#include "passes/rewrites/products.h"
#include "passes/rewrites/reversals.h"
#include "write/ncnn/rules.h"

enum { MOST_SAMPLES = 256, MOST_UNROLLED_STEPS = 64, MOST_MATRICES = 32 };

static bool is_recurrent(const Node *n) { return AMONG(n->op, &op_LSTM, &op_GRU, &op_RNN); }

Release needs_for_batch(Arena *a, const Node *n) {
    (void)a;
    return size_at(n->in[0], 0) > 1 ? WITH_BATCHES : OLDEST_RELEASE;
}

/* Of a product of two computed values; 0 where that is not fixed. */
static int64_t matrix_count(const Node *n) {
    if (rank_of(n->in[0]) < 2 || rank_of(n->in[1]) < 2) return 0;
    Dim count = product_between(n->out[0], 0, rank_of(n->out[0]) - 2);
    return dim_is_static(count) ? count.value : 0;
}

static bool has_form_for_vulkan(const Node *n) {
    if (n->op == &op_MatMul) return matrix_count(n) > 1 && matrix_count(n) <= MOST_MATRICES && rank_of(n->in[1]) > 2;
    return is_recurrent(n) && is_static(n->in[RNN_X]) && recurrence_of(n).steps.value <= MOST_UNROLLED_STEPS;
}

static const char *too_new(Arena *a, Release release) {
    return format(a, "it needs ncnn %d; raise --min-runtime", (int)release);
}

const char *profile_objection(Job *job, const Node *n, const Row *row) {
    Arena *a = &job->model->scratch;
    if (prefers_vulkan(job) && has_form_for_vulkan(n)) return "its layer has no Vulkan kernel; leave out --device gpu";
    if (!job->profile.newest) return NULL;
    Release release = row->needs ? row->needs(a, n) : row->release;
    return may_need_release(&job->profile, (int)release) ? NULL : too_new(a, release);
}

/* Rules. */

static bool has_batch(const Node *n, int input) {
    if (is_recurrent(n)) return input == RNN_X || input == RNN_INITIAL_H || input == RNN_INITIAL_H + 1;
    return !input || (n->op == &op_GridSample) || (n->op == &op_DeformConv && (input == 2 || input == 4));
}

static Value *sample_by_sample(Builder *b, Node *n) {
    const Row *row = layer_row(n);
    if (!row || row->needs != needs_for_batch || may_need_release(&job_of(b)->profile, WITH_BATCHES)) return NULL;
    int64_t count = size_at(n->in[0], 0);
    if (count < 2 || count > MOST_SAMPLES || !row->fits(b->arena, n)) return NULL;
    Value **parts = NEW(b->arena, Value *, n->out_count * count), **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int64_t k = 0; k < count; k++) {
        for (int i = 0; i < n->in_count; i++)
            if (in[i] && has_batch(n, i)) in[i] = slice_ints(b, n->in[i], 0, k, k + 1, 1);
        Values out = build_values(b, n->op, (Values){in, n->in_count}, n->attrs, n->out_count);
        for (int i = 0; i < n->out_count; i++) parts[i * count + k] = out.at[i];
    }
    for (int i = 0; i < n->out_count; i++)
        also_replace(b, n->out[i], concat(b, (Values){parts + i * count, (int)count}, 0));
    return NULL;
}

static Value *matrix_by_matrix(Builder *b, Node *n) {
    return has_form_for_vulkan(n) ? unfold_product(b, n, matrix_count(n)) : NULL;
}

const Rule profile_rules[] = {
    {.id = "ncnn-older-release", .op = &op_Slice, .apply = reverse_by_gathering},
    {.id = "ncnn-vulkan-product", .op = &op_MatMul, .apply = matrix_by_matrix},
    {.id = "ncnn-older-release", .apply = sample_by_sample},
    {0},
};

/* Layers. */

enum { NEVER = INT32_MAX };

/* The release that brought the layer's Vulkan kernel. */
static int first_with_kernel(const Layer *l) {
    static const struct {
        const char *layers;
        int release;
    } ARRIVALS[] = {
        {.layers = "Dequantize LayerNorm", .release = WITH_FLIP},
        {.layers = "RMSNorm SELU", .release = WITH_SDPA},
        {.layers = "GroupNorm Reduction SDPA", .release = WITH_HYPERBOLICS},
        {.layers = "Tile", .release = WITH_BATCHES},
        {.layers = "CumulativeSum DeformableConv2D Embed Flip GridSample GRU LSTM MatMul RNN Threshold",
         .release = NEVER},
    };
    for (int i = 0; i < COUNT_OF(ARRIVALS); i++)
        if (lists_word(ARRIVALS[i].layers, l->type)) return ARRIVALS[i].release;
    return OLDEST_RELEASE;
}

static void reach_the_gpu(const Plan *p, Layer *l) {
    int release = (int)max_int(first_with_kernel(l), release_without_gpu_quirks(l));
    if (!l->exact && release != NEVER && may_need_release(&p->job->profile, release)) need_release(l, (Release)release);
}

/* Dynamic sizes reach most layers, so they are one cause. */
void settle_release(Plan *p, Layer *const *layers, int64_t count) {
    Job *job = p->job;
    for (int64_t i = 0; i < count; i++) {
        if (prefers_vulkan(job)) reach_the_gpu(p, layers[i]);
        p->oldest = (Release)max_int(p->oldest, layers[i]->release);
    }
    if (may_need_release(&job->profile, (int)p->oldest)) return;
    bool is_dynamic = !are_static(graph_inputs(job->model->graph));
    for (Layer *const *l = layers; !is_dynamic && l < layers + count; l++)
        if ((*l)->node && !may_need_release(&job->profile, (int)(*l)->release))
            refuse_node(job, (*l)->node, too_new(p->arena, (*l)->release));
    if (!job->refusals.count)
        refuse_model(job, "the model's %s need ncnn %d; raise --min-runtime, or change them with --input-shape",
                     is_dynamic ? "dynamic sizes" : "ports", (int)p->oldest);
}

static const char *why_on_cpu(const Plan *p, const Layer *l) {
    if (first_with_kernel(l) == NEVER) return "there is no such kernel";
    if (l->exact) return "its values may not fit in float16";
    if (l->avoids & VULKAN) return "the GPU would compute it wrongly";
    if (first_with_kernel(l) > (int)p->oldest) return "that release has no such kernel";
    bool convolves = starts_with(l->type, "Convolution") || starts_with(l->type, "Deconvolution");
    return convolves && l->in.count > 1 ? "its filters are computed" : NULL;
}

/* Layers that only hand a blob on are not counted. */
void report_vulkan_offload(Plan *p) {
    static const Origin NOWHERE = {0};
    Offload *gpu = new_offload(p->job, "Vulkan");
    for (Layer *const *l = p->layers.at; l < p->layers.at + p->layers.count; l++) {
        const char *type = (*l)->type;
        if (!(*l)->in.count || lists_word("Split Noop DeepCopy", type)) continue;
        offload_operator(p->job, gpu, type, (*l)->node ? (*l)->node->origin : &NOWHERE, why_on_cpu(p, *l));
    }
}

/* Operators that LiteRT has, but that the user's delegate may lack, composed from others on request. */
#include "passes/rewrites/products.h"
#include "passes/rewrites/unroll.h"
#include "passes/selector.h"
#include "write/tflite/rules.h"

#include <math.h>

enum { MOST_MATRICES = 1024, MOST_UNROLLED_STEPS = 32, MOST_UNROLLED_NODES = 2048 };

bool is_named(const Job *job, const Op *op) {
    for (int64_t i = 0; i < job->profile.avoided.ops.count; i++)
        if (names_op(job->profile.avoided.ops.at[i], op)) return true;
    return false;
}

/* Of a product that is to be unfolded; else 0. A batch times one matrix is a single product already. */
static int64_t matrix_count(Job *job, const Node *n) {
    if (!job->profile.avoided.batched_products || n->op != &op_MatMul || rank_of(n->in[0]) < 2 || rank_of(n->in[1]) < 3)
        return 0;
    int64_t count = 1;
    for (int axis = 0; count && axis < rank_of(n->out[0]) - 2; axis++) {
        int64_t size = size_at(n->out[0], axis);
        count = size < 1 || size > MOST_MATRICES / count ? 0 : count * size;
    }
    if (!count) note_once(job, "a product whose batch is dynamic, or above %d, is not unfolded", MOST_MATRICES);
    return count;
}

bool is_avoided(Job *job, const Node *n) { return matrix_count(job, n) || (n->op->decompose && is_named(job, n->op)); }

static Value *matrix_by_matrix(Builder *b, Node *n) {
    int64_t count = matrix_count(job_of(b), n);
    return count ? unfold_product(b, n, count) : NULL;
}

static Value *part_of(Builder *b, Value *x, int64_t axis, int64_t group, int64_t size) {
    return x ? weights_of(b, slice_ints(b, x, axis, group * size, (group + 1) * size, 1)) : NULL;
}

/* A depthwise convolution is an operator of its own, and stays. This comes before calibration, so that each part is
 * quantized as a layer. The GPU delegate leaves out the groups of an int8 layer with one tap, so that is split too. */
static Value *split_groups(Builder *b, Node *n) {
    int64_t groups = attr_int(n, "group"), inputs = size_at(n->in[1], 1), outputs = size_at(n->in[1], 0);
    bool has_one_tap = count_of(n->in[1]).value == inputs * outputs && is_constant(n->in[1]);
    if (groups < 2 || inputs < 2 || outputs < groups) return NULL;
    if (!job_of(b)->profile.avoided.grouped_convolutions && !has_one_tap) return NULL;
    Value **parts = NEW(b->arena, Value *, groups);
    for (int64_t i = 0; i < groups; i++)
        parts[i] = OP(b, Conv, part_of(b, n->in[0], 1, i, inputs), part_of(b, n->in[1], 0, i, outputs / groups),
                      part_of(b, n->in[2], 0, i, outputs / groups), n->attrs, ATTR("group", 1));
    return concat(b, (Values){parts, (int)groups}, 1);
}

/* No delegate may enter a loop, so a short one is better written out. */
static Value *unroll_loop(Builder *b, Node *n) {
    const Job *job = job_of(b);
    bool is_asked = job->profile.avoided.loops;
    if (!is_asked && !(may_run_on_gpu(job, n) && unrolls_to_few(b, n, MOST_UNROLLED_STEPS, MOST_UNROLLED_NODES)))
        return NULL;
    Value *result = unroll(b, n);
    if (failed(b->cx) && is_asked)
        note_once(job_of(b), "a loop whose length is dynamic, or very large, is not unrolled");
    return result;
}

/* A negative base gives NaN either way, unless the exponent is whole. */
static Value *power_by_logarithm(Builder *b, Node *n) {
    double exponent;
    bool applies = is_named(job_of(b), n->op) && is_float(dtype_of(n->in[0])) && rank_of(n->in[1]) <= rank_of(n->in[0]);
    if (!applies || !known_float(b->arena, n->in[1], &exponent) || exponent == floor(exponent)) return NULL;
    return OP(b, Exp, Mul(b, OP(b, Log, n->in[0]), exponent));
}

const Rule group_rules[] = {
    {.id = "tflite-split-groups", .op = &op_Conv, .apply = split_groups, .flags = RULE_REQUIRED}, {0}};

const Rule avoiding_rules[] = {
    {.id = "tflite-unfold-product", .op = &op_MatMul, .apply = matrix_by_matrix},
    {.id = "tflite-unroll-loop", .op = &op_Loop, .apply = unroll_loop},
    {.id = "tflite-power-by-logarithm", .op = &op_Pow, .apply = power_by_logarithm},
    {0},
};

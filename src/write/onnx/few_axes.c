/* For a device whose tensors have only so many axes: a Transpose between reshapes is done on fewer, or in steps. */
#include "passes/layout/shuffle.h"
#include "write/onnx/rules.h"

static bool has_too_many(const Builder *b, const Value *v) {
    return is_static(v) && rank_of(v) > job_of(b)->profile.most_axes;
}

static Value *with_sizes(Builder *b, Value *x, const Dim *dims, int64_t rank) {
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < rank; i++) sizes[i] = dims[i].value;
    return reshape_ints(b, x, (Ints){sizes, rank});
}

static Value *transpose_on_fewer(Builder *b, Node *n) {
    Value *x = n->in[0];
    if (!has_too_many(b, x) || dim_is(count_of(x), 0)) return NULL;
    Dims dims = dims_of(x);
    Ints perm = transpose_perm(b->arena, n);
    int64_t first[MAX_RANK], rest[MAX_RANK];
    Shuffle s = merged_shuffle(&dims, perm.at, first);
    if (s.count < dims.rank) {
        Value *y = s.count < 2 ? x : permute(b, with_sizes(b, x, s.sizes, s.count), (Ints){s.perm, s.count});
        return with_sizes(b, y, n->out[0]->type->dims, dims.rank);
    }
    split_permutation(perm, first, rest);
    return permute(b, permute(b, x, (Ints){first, perm.count}), (Ints){rest, perm.count});
}

static Value *skip_reshape(Builder *b, Node *n) {
    const Node *inner = producer(n->in[0], &op_Reshape);
    if (!inner || !has_too_many(b, n->in[0]) || !is_static(n->out[0]) || dim_is(count_of(n->in[0]), 0)) return NULL;
    return with_sizes(b, inner->in[0], n->out[0]->type->dims, rank_of(n->out[0]));
}

static const Rule RULES[] = {
    {.id = "onnx-few-axes", .op = &op_Transpose, .apply = transpose_on_fewer, .flags = RULE_REQUIRED},
    {.id = "onnx-few-axes", .op = &op_Reshape, .apply = skip_reshape, .flags = RULE_REQUIRED},
    {0},
};

static bool limits_axes(const Job *job) { return job->profile.most_axes; }

const Pass onnx_axes_pass = {.id = "onnx-use-few-axes", .applies = limits_axes, .rules = RULE_TABLES(RULES)};

/* Fusions of builtins. */
#include "write/tflite/rules.h"

static const char ACTIVATION[] = "fused_activation_function";

static Node *sole_producer(const Value *v) { return has_one_use(v) ? v->producer : NULL; }

static Value *rebuilt(Builder *b, const Node *n, const Value *result, Values inputs, Attr changed) {
    VEC(Attr) attrs = {0};
    for (int64_t i = 0; i < n->attrs.count; i++)
        if (!same_text(n->attrs.at[i].name, changed.name)) PUSH(b->arena, attrs, n->attrs.at[i]);
    PUSH(b->arena, attrs, changed);
    return BUILTIN(b, builtin_of(n->op), type_of(result), inputs, ((Attrs){attrs.at, attrs.count}));
}

static Value *fuse_activation(Builder *b, Node *n) {
    static const Builtin HOSTS[] = {TFL_CONV_2D, TFL_DEPTHWISE_CONV_2D, TFL_FULLY_CONNECTED, TFL_ADD, TFL_SUB, TFL_MUL,
                                    TFL_DIV,     TFL_AVERAGE_POOL_2D,   TFL_MAX_POOL_2D};
    Builtin own = builtin_of(n->op);
    int activation = own == TFL_RELU ? ACTIVATION_RELU : own == TFL_RELU6 ? ACTIVATION_RELU6 : ACTIVATION_RELU_N1_TO_1;
    const Node *host = sole_producer(n->in[0]);
    for (int i = 0; host && host->graph == n->graph && !attr_int(host, ACTIVATION) && i < COUNT_OF(HOSTS); i++)
        if (host->op == &builtins[HOSTS[i]])
            return rebuilt(b, host, n->out[0], inputs_of(host), ATTR(ACTIVATION, activation));
    return NULL;
}

Value *fuse_bias(Builder *b, Node *n) {
    for (int i = 0; i < 2; i++) {
        const Node *layer = sole_producer(n->in[i]);
        Value *bias = n->in[1 - i];
        if (!layer || layer->op != &builtins[TFL_FULLY_CONNECTED] || layer->graph != n->graph) continue;
        Dims outputs = {1, {dim_at(layer->out[0], -1)}};
        if (layer->in[2] || attr_int(layer, ACTIVATION) || !is_constant(bias) || rank_of(bias) > rank_of(n->in[i]))
            continue;
        if (!dim_equal(count_of(bias), outputs.at[0]) || !dim_equal(dim_at(bias, -1), outputs.at[0])) continue;
        Values inputs = VALUES(layer->in[0], layer->in[1], reshape_dims(b, NULL, bias, &outputs));
        return rebuilt(b, layer, n->out[0], inputs, int_attr(ACTIVATION, attr_int(n, ACTIVATION)));
    }
    return NULL;
}

static Value *merge_reshapes(Builder *b, Node *n) {
    const Node *inner = made_by(n->in[0], TFL_RESHAPE);
    if (!inner) return NULL;
    if (types_equal(inner->in[0]->type, n->out[0]->type)) return inner->in[0];
    bool fits_gpu = rank_of(inner->in[0]) <= GPU_AXES && rank_of(n->out[0]) <= GPU_AXES;
    if (fits_gpu && is_kept_on_cpu(job_of(b), n)) return NULL;
    return TFL(b, RESHAPE, type_of(n->out[0]), inner->in[0], ((Values){n->in + 1, n->in_count - 1}));
}

/* Where one root divides many elements, as in a norm, a product is faster. */
static Value *multiply_by_root(Builder *b, Node *n) {
    const Node *root = sole_producer(n->in[1]);
    if (!root || root->op != &builtins[TFL_SQRT] || dim_equal(count_of(n->in[1]), count_of(n->out[0]))) return NULL;
    return TFL(b, MUL, type_of(n->out[0]), n->in[0], TFL(b, RSQRT, type_of(n->in[1]), root->in[0]), n->attrs);
}

/* The product reads a transposed right operand itself. What is left of the transpose moves whole rows, if anything.
 * The GPU delegate does not read `adj_y`. `adj_x` is not used: XNNPACK only transposes again, and LiteRT 2.1 gets it
 * wrong where the batch is broadcast. */
static Value *absorb_transpose(Builder *b, Node *n) {
    const Node *inner = made_by(n->in[1], TFL_TRANSPOSE);
    int last = rank_of(n->in[1]) - 1;
    Ints given;
    if (!inner || may_run_on_gpu(job_of(b), n) || inner->in[0] == n->in[0]) return NULL;
    if (!known_ints(b->arena, inner->in[1], &given) || given.at[last - 1] != last) return NULL;
    int64_t *perm = COPY(b->arena, int64_t, given.at, given.count);
    perm[last - 1] = given.at[last];
    perm[last] = last;
    Value *y = inner->in[0];
    if (!ints_equal((Ints){perm, given.count}, axes_between(b, 0, given.count))) {
        if (!has_one_use(n->in[1])) return NULL;
        Dims dims = {last + 1};
        for (int i = 0; i <= last; i++) dims.at[i] = dim_at(y, perm[i]);
        y = TFL(b, TRANSPOSE, with_dims(y, &dims), y, vector32(b, (Ints){perm, given.count}));
    }
    return rebuilt(b, n, n->out[0], VALUES(n->in[0], y), ATTR("adj_y", !attr_int(n, "adj_y")));
}

/* Where a transpose only reorders the features that a layer then sums over, its weights are reordered instead. */
static Value *reorder_weights(Builder *b, Node *n) {
    const Node *flatten = made_by(n->in[0], TFL_RESHAPE),
               *inner = flatten ? made_by(flatten->in[0], TFL_TRANSPOSE) : NULL;
    Value *w = n->in[1];
    Ints perm;
    if (!inner || !is_constant(w) || !known_ints(b->arena, inner->in[1], &perm)) return NULL;
    int first = (int)perm.count;
    Dim features = dim_of(1);
    while (first > 0 && !dim_equal(features, dim_at(w, 1)))
        features = dim_mul(features, dim_at(inner->out[0], --first));
    if (!dim_equal(features, dim_at(w, 1))) return NULL;
    for (int i = 0; i < first; i++)
        if (perm.at[i] != i) return NULL;
    Dims split = {1, {dim_at(w, 0)}};
    int64_t back[MAX_RANK] = {0};
    for (int i = first; i < perm.count; i++) {
        back[1 + perm.at[i] - first] = split.rank;
        split.at[split.rank++] = dim_at(inner->out[0], i);
    }
    Value *weights =
        TFL(b, STORED, type_of(w), permute_view(b, reshape_dims(b, NULL, w, &split), (Ints){back, split.rank}));
    Value *x = TFL(b, RESHAPE, type_of(n->in[0]), inner->in[0], flatten->in[1]);
    return TFL(b, FULLY_CONNECTED, type_of(n->out[0]), x, weights, n->in[2], n->attrs);
}

const Rule fusion_rules[] = {
    {.id = "tflite-fuse-activation", .op = &builtins[TFL_RELU], .apply = fuse_activation, .level = 1},
    {.id = "tflite-fuse-activation", .op = &builtins[TFL_RELU6], .apply = fuse_activation, .level = 1},
    {.id = "tflite-fuse-activation", .op = &builtins[TFL_RELU_N1_TO_1], .apply = fuse_activation, .level = 1},
    {.id = "tflite-fuse-bias", .op = &builtins[TFL_ADD], .apply = fuse_bias, .level = 1},
    {.id = "tflite-multiply-by-root", .op = &builtins[TFL_DIV], .apply = multiply_by_root, .level = 2},
    {.id = "tflite-merge-reshapes", .op = &builtins[TFL_RESHAPE], .apply = merge_reshapes, .level = 1},
    {.id = "tflite-absorb-transpose", .op = &builtins[TFL_BATCH_MATMUL], .apply = absorb_transpose, .level = 1},
    {.id = "tflite-reorder-weights", .op = &builtins[TFL_FULLY_CONNECTED], .apply = reorder_weights, .level = 2},
    {0},
};

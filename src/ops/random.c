/* Random ops. They all draw from the runner's one generator; a node's seed only varies what it makes of a draw. */
#include "ops/family.h"

#include <math.h>

static void random_shape(Infer *s) {
    bool like = s->node->in_count > 0;
    need_number_dtype(s, "dtype", like ? dtype_of(s->in[0]) : F32);
    if (like)
        same_shape(s);
    else
        set_static_shape(s, 0, attr_ints(s->node, "shape"));
}

/* From 0 up to 1, by SplitMix64. */
static double draw(Runner *r, uint64_t seed) {
    uint64_t x = (r->random += 0x9e3779b97f4a7c15) ^ seed;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return (double)((x ^ x >> 31) >> 11) * 0x1p-53;
}

static void random_eval(Eval *e) {
    const Node *n = e->node;
    if (!need_runner(e)) return;
    uint64_t seed = has_attr(n, "seed") ? hash_attr(0, attr_of(n, "seed")) : 0;
    double low = attr_if_any(n, "low")->f, high = attr_if_any(n, "high")->f, *y = out_floats(e, 0);
    double mean = attr_if_any(n, "mean")->f, scale = attr_if_any(n, "scale")->f;
    bool normal = AMONG(n->op, &op_RandomNormal, &op_RandomNormalLike);
    for (int64_t i = 0, count = tensor_count(&e->out[0]); i < count; i++) {
        double u = draw(e->runner, seed);
        y[i] = normal ? mean + scale * sqrt(-2 * log1p(-u)) * cos(2 * M_PI * draw(e->runner, seed))
                      : low + (high - low) * u;
        if (!normal && round_to_dtype(e->out[0].dtype, y[i]) == high) y[i] = low; /* The upper end is left out. */
    }
}

static Value *decompose_to_like(Builder *b, Node *n) {
    Value *like = filled(b, dtype_of(n->out[0]), constant_ints(b, attr_ints(n, "shape")), 0);
    Attr *attrs = COPY(b->arena, Attr, n->attrs.at, n->attrs.count);
    attrs[attr_of(n, "shape") - n->attrs.at].kind = ATTR_NONE;
    return APPLY(b, n->op == &op_RandomNormal ? &op_RandomNormalLike : &op_RandomUniformLike, like,
                 ((Attrs){attrs, n->attrs.count}));
}

static Value *decompose_bernoulli(Builder *b, Node *n) {
    Value *p = at_least_f32(b, n->in[0]);
    return as_result(b, n, Less(b, OP(b, RandomUniformLike, p, *attr_of(n, "seed")), p));
}

static void multinomial_shape(Infer *s) {
    need_number_dtype(s, "dtype", I32);
    Dim dims[2];
    if (need_matrix(s, dims)) set_shape(s, 0, 2, (Dim[]){dims[0], dim_of(attr_int(s->node, "sample_size"))});
}

/* A sample is the number of classes whose running total a draw has reached. */
static Value *decompose_multinomial(Builder *b, Node *n) {
    Value *totals = Unsqueeze(b, OP(b, CumSum, OP(b, Softmax, at_least_f32(b, n->in[0])), 1), INTS(1));
    Value *like = filled(b, dtype_of(totals), SIZES(b, size_value(b, totals, 0), attr_int(n, "sample_size"), 1), 0);
    Value *draws =
        Mul(b, OP(b, RandomUniformLike, like, *attr_of(n, "seed")), slice_ints(b, totals, 2, -1, INT64_MAX, 1));
    Value *reached = LessOrEqual(b, slice_ints(b, totals, 2, 0, -1, 1), draws);
    return as_result(b, n, reduce_axes(b, &op_ReduceSum, cast_to(b, reached, I32), INTS(2), false));
}

#define NORMAL "dtype?: dtype, mean: float = 0, scale: float = 1, seed?: float"
#define UNIFORM "dtype?: dtype, high: float = 1, low: float = 0, seed?: float"

DEFINE_OP(RandomNormal, "() {" NORMAL ", shape: ints} -> any", .shape = random_shape, .eval = random_eval,
          .decompose = decompose_to_like, .flags = OP_RANDOM);
DEFINE_OP(RandomUniform, "() {" UNIFORM ", shape: ints} -> any", .shape = random_shape, .eval = random_eval,
          .decompose = decompose_to_like, .flags = OP_RANDOM);
DEFINE_OP(RandomNormalLike, "(like: T) {" NORMAL "} -> any", .shape = random_shape, .eval = random_eval,
          .flags = OP_RANDOM | OP_ANY_RANK);
DEFINE_OP(RandomUniformLike, "(like: T) {" UNIFORM "} -> any", .shape = random_shape, .eval = random_eval,
          .flags = OP_RANDOM | OP_ANY_RANK);
DEFINE_OP(Bernoulli, "(p: float) {dtype?: dtype, seed?: float} -> any", .shape = random_shape,
          .decompose = decompose_bernoulli, .flags = OP_RANDOM | OP_ANY_RANK);
DEFINE_OP(Multinomial, "(logits: float) {dtype?: dtype, sample_size: int = 1, seed?: float} -> any",
          .shape = multinomial_shape, .decompose = decompose_multinomial, .flags = OP_RANDOM | OP_ANY_RANK);

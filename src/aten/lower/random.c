/* Random tensors. They have PyTorch's distributions, but not its generator, so not its numbers. */
#include "aten/lower/idioms.h"

static Value *draw(Builder *b, bool normal, DType dtype, Value *sizes) {
    Ints known;
    if (known_ints(b->arena, sizes, &known) && known.count)
        return APPLY(b, normal ? &op_RandomNormal : &op_RandomUniform, ATTR("shape", known), ATTR("dtype", dtype));
    return APPLY(b, normal ? &op_RandomNormalLike : &op_RandomUniformLike, filled(b, dtype, sizes, 0));
}

/* Within [0, 1), in the shape of the call's result. */
static Value *unit(Builder *b, Call *c, DType dtype) { return draw(b, false, dtype, new_sizes(b, c)); }
static Value *exponential_draw(Builder *b, Value *uniform) { return Neg(b, Log(b, Sub(b, 1, uniform))); }

static Value *rand_of(Builder *b, Call *c) { return unit(b, c, new_dtype(c, F32)); }
static Value *randn(Builder *b, Call *c) { return draw(b, true, new_dtype(c, F32), new_sizes(b, c)); }

static Value *uniform(Builder *b, Call *c) {
    Value *low = arg(c, "from");
    return Add(b, Mul(b, rand_of(b, c), Sub(b, arg(c, "to"), low)), low);
}

static Value *normal(Builder *b, Call *c) {
    DType dtype = new_dtype(c, c->dtype ? c->dtype : F32);
    Value *mean = arg_as(c, "mean", dtype), *spread = arg_as(c, "std", dtype);
    Value *sizes = has_arg(c, "self") || has_arg(c, "size") ? new_sizes(b, c) : common_shape(b, VALUES(mean, spread));
    return Add(b, Mul(b, draw(b, true, dtype, sizes), spread), mean);
}

static Value *log_normal(Builder *b, Call *c) { return Exp(b, normal(b, c)); }
static Value *exponential(Builder *b, Call *c) { return Div(b, exponential_draw(b, rand_of(b, c)), arg(c, "lambd")); }

static Value *cauchy(Builder *b, Call *c) {
    return Add(b, Mul(b, OP(b, Tan, Mul(b, Sub(b, rand_of(b, c), 0.5), M_PI)), arg(c, "sigma")), arg(c, "median"));
}

static Value *geometric(Builder *b, Call *c) {
    Value *trials = Div(b, exponential_draw(b, unit(b, c, F32)), -log1p(-arg_float(c, "p")));
    return cast_to(b, Add(b, Floor(b, trials), 1), c->dtype);
}

static Value *bernoulli(Builder *b, Call *c) {
    return cast_to(b, Less(b, unit(b, c, F32), arg_as(c, has_arg(c, "p") ? "p" : "self", F32)), c->dtype);
}

/* An f32 cannot reach every integer of a long range. */
static Value *randint(Builder *b, Call *c) {
    Value *low = size_or(c, has_arg(c, "from") ? "from" : "low", 0);
    Value *count = Sub(b, arg_as(c, has_arg(c, "to") ? "to" : "high", I64), low);
    int64_t known;
    DType work = known_int(b->arena, count, &known) && known <= 1 << 16 ? F32 : F64;
    Value *offset = cast_to(b, Mul(b, unit(b, c, work), cast_to(b, count, work)), I64);
    return cast_to(b, Add(b, Min(b, offset, Sub(b, count, 1)), low), new_dtype(c, I64));
}

static Value *randperm(Builder *b, Call *c) {
    Value *count = size_or(c, "n", 0);
    Value *order = ATEN_RESULTS(b, "topk", draw(b, false, F32, SIZES(b, count)), count).at[1];
    return cast_to(b, order, new_dtype(c, I64));
}

/* Without replacement, the winners of a race in which each weight is a rate. */
static Value *multinomial(Builder *b, Call *c) {
    Value *weights = arg_as(c, "self", F32), *count = size_or(c, "num_samples", 1);
    if (!arg_bool(c, "replacement"))
        return ATEN_RESULTS(b, "topk", Div(b, weights, Max(b, exponential_draw(b, unit(b, c, F32)), 1e-30)), count)
            .at[1];
    Value *ends = OP(b, CumSum, weights, -1), *total = slice_ints(b, ends, -1, -1, INT64_MAX, 1);
    Value *points = Sub(b, 1, draw(b, false, F32, shape_with(b, weights, rank_of(weights) - 1, count)));
    return count_below(b, ends, Mul(b, points, total), false);
}

const Lowering random_lowerings[] = {
    {.calls = "rand rand_like", .lower = rand_of, .flags = BY_PARTS},
    {.calls = "randn randn_like", .lower = randn},
    {.calls = "uniform", .lower = uniform},
    {.calls = "normal normal_functional", .lower = normal},
    {.calls = "log_normal", .lower = log_normal},
    {.calls = "exponential", .lower = exponential},
    {.calls = "cauchy", .lower = cauchy},
    {.calls = "geometric", .lower = geometric},
    {.calls = "bernoulli", .lower = bernoulli},
    {.calls = "randint randint_like random.from random.to", .lower = randint},
    {.calls = "randperm", .lower = randperm},
    {.calls = "multinomial", .lower = multinomial},
    {0},
};

/* Pointwise ops: a formula becomes a kernel over short runs of elements, and one driver broadcasts, converts and feeds
 * them. An op lists the kernels it has; inputs of any other dtype are converted to the nearest one. */
#pragma once

#include "ops/family.h"

enum { MAX_OPERANDS = 3, KERNEL_GROUP = 8 };

/* A run is a whole number of groups, so that a compiler vectorises its loop without a remainder. Any bits may fill up
 * the last group, and a kernel has to be defined on them. */
typedef struct {
    const void *in[MAX_OPERANDS];
    int64_t groups;
    double alpha, beta; /* the node's first two attributes, where they are floats */
    int bits;           /* of the first input's dtype */
} Run;

typedef void Kernel(void *restrict out, const Run *run);

/* The formula reads the inputs as `x`, `y` and `z`, and may use `alpha` and `beta`, which are of type `Real`. */
#define KERNEL(name, Element, Real, ...)                                                                               \
    static void name(void *restrict out, const Run *run) {                                                             \
        const Element *xs = run->in[0], *ys = run->in[1], *zs = run->in[2];                                            \
        const Real alpha = (Real)run->alpha, beta = (Real)run->beta;                                                   \
        for (int64_t i = 0, count = run->groups * KERNEL_GROUP; i < count; i++) {                                      \
            const Element x = xs[i], y = ys[i], z = zs[i];                                                             \
            (void)y;                                                                                                   \
            (void)z;                                                                                                   \
            (void)alpha;                                                                                               \
            (void)beta;                                                                                                \
            ((Element *)out)[i] = (Element)(__VA_ARGS__);                                                              \
        }                                                                                                              \
    }

#define F32_KERNEL(name, ...) KERNEL(name##_f32, float, float, __VA_ARGS__)
#define F64_KERNEL(name, ...) KERNEL(name##_f64, double, double, __VA_ARGS__)
#define I64_KERNEL(name, ...) KERNEL(name##_i64, int64_t, double, __VA_ARGS__)
#define U64_KERNEL(name, ...) KERNEL(name##_u64, uint64_t, double, __VA_ARGS__)
#define FLOAT_KERNELS(name, ...) F32_KERNEL(name, __VA_ARGS__) F64_KERNEL(name, __VA_ARGS__)
#define INTEGER_KERNELS(name, ...) I64_KERNEL(name, __VA_ARGS__) U64_KERNEL(name, __VA_ARGS__)
#define ALL_KERNELS(name, ...) FLOAT_KERNELS(name, __VA_ARGS__) INTEGER_KERNELS(name, __VA_ARGS__)

#define ON_FLOATS(name) .f32 = name##_f32, .f64 = name##_f64
#define ON_INTEGERS(name) .i64 = name##_i64, .u64 = name##_u64
#define ON_ALL(name) ON_FLOATS(name), ON_INTEGERS(name)

typedef struct {
    Kernel *f32;       /* only for speed */
    Kernel *f64;       /* serves every float, and integers too where they have no kernel */
    Kernel *i64, *u64; /* either serves all integers where the other is missing; `u64` alone suits what wraps around */
    Dim (*symbolic)(const Dim *x); /* the same formula on size expressions */
    /* For `decompose_formula`: the op on one input, in simpler ops. */
    Value *(*formula)(Builder *b, Value *x);
} Pointwise;

void pointwise_shape(Infer *s);
void pointwise_eval(Eval *e);
/* The broadcast of up to MAX_OPERANDS tensors through the kernels, in the dtype of the first output. */
Tensor pointwise_apply(Eval *e, const Pointwise *p, const Tensor *const *in, int count, Arena *keep);
/* Gives the first output's elements, after its shape. More inputs than MAX_OPERANDS give none. */
void pointwise_elements(Infer *s, Dim (*symbolic)(const Dim *x));
/* Builds the op's formula, in f32 where the input is narrower. */
Value *decompose_formula(Builder *b, Node *n);

/* The part of DEFINE_OP that gives an op its flags and its `Pointwise`, and then also the usual rule and evaluator. */
#define WITH_KERNELS(more_flags, ...)                                                                                  \
    .flags = OP_POINTWISE | (more_flags), .data = &(const Pointwise) { __VA_ARGS__ }
#define POINTWISE(...) .shape = pointwise_shape, .eval = pointwise_eval, WITH_KERNELS(__VA_ARGS__)

#define UNARY(dtypes) "(x: T) -> T; T: " dtypes
#define BINARY(dtypes) "(a: T, b: T) -> T; T: " dtypes

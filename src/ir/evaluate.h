/* Evaluating one core node: how constants fold, and how a model runs.
 *
 * An evaluator reads its inputs as `double`, `int64_t` or `float`, whatever they hold, and writes its outputs the same
 * way; they are rounded to their dtypes afterwards. So there is no kernel for each element type. */
#pragma once

#include "ir/op.h"

/* What running a whole model adds. While folding there is none, and ops that need one are left alone. */
typedef struct Runner Runner;
struct Runner {
    /* Runs a body, whose captures the runner knows. The outputs' elements go to `keep`, unless they are views of what
     * outlives the call. */
    void (*run_body)(Runner *r, const Graph *body, const Tensor *const *in, Tensor *out, Arena *keep);
    uint64_t random; /* the generator's state */
    int threads;
};

typedef struct Staged Staged;

struct Eval {
    Context *cx;
    const Node *node;        /* its inputs are constants that hold `in`; its outputs are the graph's own */
    const Tensor *const *in; /* null where absent */
    /* Dtypes and sizes as the shape rule gave them, with no elements yet. A size that it left unknown is -1, and so is
     * a rank: set those before asking for the elements. An evaluator may instead assign a whole tensor, such as a view
     * of an input. */
    Tensor *out;
    Arena *scratch; /* until the evaluator returns */
    Arena *keep;    /* for the outputs */
    Runner *runner;
    Staged *staged;
    bool declined; /* set by an evaluator that leaves this case to the op's decomposition */
};

/* Evaluates `n` on `in`, one for each of its inputs, into `out`, one for each of its outputs. `keep` is neither of the
 * model's own arenas. */
bool evaluate_node(Model *m, const Node *n, const Tensor *const *in, Tensor *out, Arena *keep, Runner *runner);

/* Whether anyone will read that output. One that is not wanted may be left without elements. */
bool wanted(const Eval *e, int output);

/* An input's elements, row-major; null where it is absent. */
const double *in_floats(Eval *e, int input);
const int64_t *in_ints(Eval *e, int input);
const float *in_f32(Eval *e, int input);

/* An output's elements, row-major and not zeroed, in the dtype asked for. Call one of these once for each output. */
void *out_as(Eval *e, int output, DType dtype);
static inline double *out_floats(Eval *e, int output) { return out_as(e, output, F64); }
static inline int64_t *out_ints(Eval *e, int output) { return out_as(e, output, I64); }
static inline float *out_f32(Eval *e, int output) { return out_as(e, output, F32); }
void set_out_sizes(Eval *e, int output, Ints sizes);

/* Records that these input values are invalid: an index out of range, say. Returns false. */
bool eval_fail(Eval *e, const char *pattern, ...) PRINTF_LIKE(2, 3);

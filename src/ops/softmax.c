/* Softmax and its kin. */
#include "base/parallel.h"
#include "ops/kernels/lanes.h"
#include "ops/kernels/quick_math.h"

enum { GROUP = 8, STEP_ELEMENTS = 1 << 15, NANOSECONDS_PER_ELEMENT = 2 };

static void softmax_reals(double *x, int64_t count, bool logarithm) {
    double top = -INFINITY, total = 0;
    for (int64_t i = 0; i < count; i++) top = x[i] > top ? x[i] : top;
    for (int64_t i = 0; i < count; i++) total += exp(x[i] -= top);
    double shift = log(total);
    for (int64_t i = 0; i < count; i++) x[i] = logarithm ? x[i] - shift : exp(x[i]) / total;
}

/* A loop over one group is vectorised. `row` is whole groups, filled up with minus infinity. */
static void softmax_singles(float (*row)[GROUP], int64_t groups) {
    float tops[GROUP], top = -INFINITY;
    double totals[GROUP] = {0}, total = 0;
    memcpy(tops, row, sizeof tops);
    for (int64_t i = 1; i < groups; i++)
        for (int k = 0; k < GROUP; k++) tops[k] = row[i][k] > tops[k] ? row[i][k] : tops[k];
    for (int k = 0; k < GROUP; k++) top = tops[k] > top ? tops[k] : top;
    for (int64_t i = 0; i < groups; i++) {
        for (int k = 0; k < GROUP; k++) row[i][k] = quick_exp(row[i][k] - top);
        for (int k = 0; k < GROUP; k++) totals[k] += row[i][k];
    }
    for (int k = 0; k < GROUP; k++) total += totals[k];
    float scale = (float)(1 / total);
    for (int64_t i = 0; i < groups; i++)
        for (int k = 0; k < GROUP; k++) row[i][k] *= scale;
}

typedef struct {
    Lanes in, out;
    bool logarithm;
    int64_t groups, lanes_per_step;
    double *buffers; /* `groups` groups for each worker */
} Softmax;

static void softmax_step(const void *state, int64_t step, int worker) {
    const Softmax *s = state;
    Lanes in = s->in;
    bool single = in.dtype == F32 && !s->logarithm;
    in.buffer = s->buffers + worker * s->groups * GROUP;
    for (int64_t lane = step * s->lanes_per_step; lane < min_int((step + 1) * s->lanes_per_step, in.count); lane++) {
        if (single) {
            float *row = lane_f32(&in, lane);
            for (int64_t i = in.length; i < s->groups * GROUP; i++) row[i] = -INFINITY;
            softmax_singles(in.buffer, s->groups);
        } else {
            softmax_reals(lane_floats(&in, lane), in.length, s->logarithm);
        }
        store_lane(&s->out, lane, single ? F32 : F64, in.buffer);
    }
}

static void softmax_eval(Eval *e) {
    int axis = node_axis(e->node);
    Softmax s = {.in = lanes_along(e, axis), .logarithm = e->node->op == &op_LogSoftmax};
    s.out = out_lanes(e, 0, 1U << axis);
    if (!tensor_count(e->in[0])) return;
    int threads =
        threads_for(e->runner ? e->runner->threads : 1, (double)tensor_count(e->in[0]) * NANOSECONDS_PER_ELEMENT);
    s.groups = ceil_div(s.in.length, GROUP);
    s.lanes_per_step = ceil_div(STEP_ELEMENTS, s.in.length);
    s.buffers = arena_buffer(e->scratch, threads * s.groups * GROUP, sizeof(double));
    parallel_for(threads, ceil_div(s.in.count, s.lanes_per_step), softmax_step, &s);
}

static Value *decompose_softmax(Builder *b, Node *n) {
    Ints axis = INTS(attr_int(n, "axis"));
    Value *x = at_least_f32(b, n->in[0]), *shifted = Sub(b, x, reduce_axes(b, &op_ReduceMax, x, axis, true));
    Value *powers = Exp(b, shifted), *total = reduce_axes(b, &op_ReduceSum, powers, axis, true);
    return as_result(b, n, n->op == &op_Softmax ? Div(b, powers, total) : Sub(b, shifted, Log(b, total)));
}

static Value *decompose_hardmax(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    Value *x = n->in[0];
    if (dim_is(count_of(x), 0)) return x;
    return as_result(b, n, Equal(b, OP(b, ArgMax, x, n->attrs), index_along(b, x, node_axis(n))));
}

#define ALONG_AXIS "(x: T) {axis: int = -1} -> T; T: float", along_axis_shape

DEFINE_OP(Softmax, ALONG_AXIS, .eval = softmax_eval, .decompose = decompose_softmax);
DEFINE_OP(LogSoftmax, ALONG_AXIS, .eval = softmax_eval, .decompose = decompose_softmax);
DEFINE_OP(Hardmax, ALONG_AXIS, .decompose = decompose_hardmax);

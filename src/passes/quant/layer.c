/* The weights and the bias of a calibrated layer. */
#include "ops/compose.h"
#include "passes/quant/rules.h"
#include "passes/quant/scan.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_TAPS = 256 };

static int bias_input(const Layer *l) { return l->bias_node == l->node ? 2 : l->bias_node->in[0] == l->node->out[0]; }
static bool takes_bias(const Layer *l) { return bias_input(l) < l->bias_node->in_count; }

static double *read_bias(Arena *a, const Layer *l, int64_t channels) {
    const Value *given = takes_bias(l) ? l->bias_node->in[bias_input(l)] : NULL;
    const double *values = given ? tensor_floats(a, given->tensor) : NULL;
    double *bias = NEW(a, double, channels);
    for (int64_t i = 0; values && i < channels; i++) bias[i] = values[i % tensor_count(given->tensor)];
    return bias;
}

/* A dead filter's own scale would be so fine that its bias overflows, or that a kernel cannot rescale its sums. */
static Floats choose_scales(Job *job, const Layer *l, int axis, const double *bias, int limit) {
    const Tensor *w = l->node->in[1]->tensor;
    double *scales = largest_magnitudes(&job->model->arena, w, axis), coarsest = 0;
    double finest = fmax(l->output.scale * 0x1p-24, 0x1p-100) / l->input.scale;
    for (int64_t i = 0; i < w->sizes[axis]; i++) {
        scales[i] =
            (float)fmax(fmax(scales[i] / limit, fabs(bias[i]) * 0x1p-29 / l->input.scale), fmax(finest, 0x1p-60));
        coarsest = fmax(coarsest, scales[i]);
    }
    if (job->options->per_tensor) scales[0] = coarsest;
    return (Floats){scales, job->options->per_tensor ? 1 : w->sizes[axis]};
}

/* The taps of one kernel meet neighbouring, and so similar, inputs. Their errors then count by their sum, which is
 * brought near 0 by rounding the least decided taps the other way. `errors` come in steps, as exact values. */
static void round_kernel(int8_t *integers, float *errors, int64_t taps, int limit) {
    float sum = 0;
    for (int64_t i = 0; i < taps; i++) {
        integers[i] = (int8_t)rintf(errors[i]);
        sum += errors[i] = (float)integers[i] - errors[i];
    }
    for (int64_t flips = taps <= MOST_TAPS ? lrintf(fabsf(sum)) : 0; flips > 0; flips--) {
        int sign = sum > 0 ? 1 : -1;
        int64_t worst = 0;
        for (int64_t i = 1; i < taps; i++)
            if ((float)sign * errors[i] > (float)sign * errors[worst]) worst = i;
        if (abs(integers[worst] - sign) > limit) return;
        integers[worst] = (int8_t)(integers[worst] - sign);
        errors[worst] -= (float)sign;
    }
}

/* Fills the integers of `q`, and returns what the rounding has added to each weight. */
static Tensor round_weights(Job *job, Arena *a, const Tensor *w, Quantized *q, int limit) {
    Tensor errors = tensor_copy(a, w);
    q->integers = tensor_new(store_new(job->model), I8, tensor_sizes(w));
    float *at = tensor_buffer(&errors);
    int8_t *integers = tensor_buffer(&q->integers);
    int64_t taps = checked_count((Ints){w->sizes + 2, w->rank - 2}), run = errors.strides[q->axis];
    for (int64_t first = 0, count = tensor_count(w); first < count; first += taps) {
        float scale = (float)q->scales.at[first / run % q->scales.count];
        for (int64_t i = first; i < first + taps; i++) at[i] /= scale;
        round_kernel(integers + first, at + first, taps, limit);
        for (int64_t i = first; i < first + taps; i++) at[i] *= scale;
    }
    return errors;
}

/* A layer is linear, so the mean error of each channel is what it makes of the mean input and the weights' errors. */
static void correct_bias(Job *job, Arena *a, const Layer *l, const Tensor *errors, double *bias) {
    Tensor out;
    const Tensor *in[] = {&l->seen->sum, errors, NULL};
    if (!l->seen->sum.data || !evaluate_node(job->model, l->node, in, &out, a, NULL)) return;
    int axis = l->node->op == &op_MatMul ? out.rank - 1 : 1;
    int64_t count = tensor_count(&out), channels = out.sizes[axis];
    int64_t run = checked_count((Ints){out.sizes + axis + 1, out.rank - axis - 1});
    const float *shifts = tensor_elements(a, &out, F32);
    double share = (double)channels / (double)count / (double)l->seen->seen;
    for (int64_t i = 0; i < count; i++) bias[i / run % channels] -= isfinite(shifts[i]) ? shifts[i] * share : 0;
}

static void set_bias(Builder *b, const Layer *l, const double *bias, int64_t channels) {
    const Value *old = l->bias_node->in[bias_input(l)];
    Value *corrected = constant_floats(b, F32, INTS(channels), bias);
    value_set_name(b->model, corrected, old ? old->name : NULL);
    node_set_input(l->bias_node, bias_input(l), corrected);
}

void quantize_layer(Job *job, Map *rounded, const Layer *l) {
    Arena a = {.cx = job->cx};
    Builder b = job_builder(job, l->node->graph, l->node->origin);
    const Value *w = l->node->in[1];
    Quantized q = {.name = w->name};
    weights_input(l->node, &q.axis);
    uint64_t key = (uint64_t)w->id * MAX_RANK + (uint64_t)q.axis;
    Value *weights = map_get_int(rounded, key);
    if (weights) {
        node_set_input(l->node, 1, weights);
        return;
    }
    int limit = is_depthwise(l->node) ? INT8_MAX : job->profile.quantizer->weight_limit;

    double *bias = read_bias(&a, l, size_at(w, q.axis));
    q.scales = choose_scales(job, l, q.axis, bias, limit);
    q.zeros = (Ints){NEW(&a, int64_t, q.scales.count), q.scales.count};
    for (int64_t i = 0; i < q.scales.count; i++)
        if (!isfinite(q.scales.at[i]))
            fail(job->cx, UNSUPPORTED, "--quantize: the weights of %s are not finite; see --keep-float",
                 describe_node(&a, l->node));
    if (!failed(job->cx)) {
        Tensor errors = round_weights(job, &a, w->tensor, &q, limit);
        if (takes_bias(l)) {
            correct_bias(job, &a, l, &errors, bias);
            set_bias(&b, l, bias, size_at(w, q.axis));
        }
        node_set_input(l->node, 1, *map_slot_int(rounded, key) = dequantized(&b, &q));
    }
    arena_free(&a);
}

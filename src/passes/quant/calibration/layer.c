/* The weights and the bias of each calibrated layer. The samples go through the quantized model in step, so that a
 * layer is fitted to the inputs that it will really get. */
#include "passes/quant/calibration/calibration.h"
#include "passes/quant/calibration/rounding.h"
#include "passes/quant/scan.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    Node *node, *bias_node; /* the second is the first, or the Add that trails it */
    Grid input, output;     /* the second is all zeros where the result stays in float */
    Tensor *inputs;         /* row-major, one for each sample */
} Layer;

/* Shared weights are rounded once. */
struct Rounded {
    Quantized integers;
    Tensor floats;
    Value *stored;
};

static Rounded **rounded_slot(Calibration *c, const Node *n) {
    int axis;
    weights_input(n, &axis);
    return (Rounded **)map_slot_int(&c->rounded, (uint64_t)n->in[1]->id * MAX_RANK + (uint64_t)axis);
}

static int bias_input(const Layer *l) { return l->bias_node == l->node ? 2 : l->bias_node->in[0] == l->node->out[0]; }
static bool takes_bias(const Layer *l) { return bias_input(l) < l->bias_node->in_count; }

static double *read_bias(Arena *a, const Layer *l, int64_t channels) {
    const Value *given = takes_bias(l) ? l->bias_node->in[bias_input(l)] : NULL;
    const double *values = given ? tensor_floats(a, given->tensor) : NULL;
    double *bias = NEW(a, double, channels);
    for (int64_t i = 0; values && i < channels; i++) bias[i] = values[i % tensor_count(given->tensor)];
    return bias;
}

int weight_limit(const Calibration *c, const Node *n) {
    return is_depthwise(n) ? INT8_MAX : c->quantizer->weight_limit;
}

/* One for each filter. A dead filter's own scale would be so fine that its bias overflows, or that a kernel cannot
 * rescale its sums. */
static double *choose_scales(Calibration *c, Arena *a, const Layer *l, int axis) {
    double *scales = largest_magnitudes(&c->job->cx->arena, l->node->in[1]->tensor, axis), coarsest = 0;
    int64_t count = size_at(l->node->in[1], axis);
    const double *bias = read_bias(a, l, count);
    double finest = fmax(fmax(l->output.scale * 0x1p-24, 0x1p-100) / l->input.scale, 0x1p-60);
    for (int64_t i = 0; i < count; i++) {
        double for_bias = fabs(bias[i]) * 0x1p-29 / l->input.scale;
        scales[i] = (float)fmax(fmax(scales[i] / weight_limit(c, l->node), for_bias), finest);
        coarsest = fmax(coarsest, scales[i]);
    }
    for (int64_t i = 0; i < count && c->job->options->per_tensor; i++) scales[i] = coarsest;
    if (!isfinite(coarsest))
        fail(a->cx, UNSUPPORTED, "--quantize: the weights of %s are not finite; see --keep-float",
             describe_node(a, l->node));
    return scales;
}

static Rounded *round_weights(Calibration *c, Arena *a, const Layer *l) {
    Arena *lasting = &c->job->cx->arena;
    Rounded *r = NEW(&c->arena, Rounded, 1);
    Quantized *q = &r->integers;
    weights_input(l->node, &q->axis);
    const double *scales = choose_scales(c, a, l, q->axis);
    if (failed(a->cx)) return NULL;
    Filters f = filters_of(a, l->node);
    int8_t *integers = arena_buffer(lasting, filter_count(&f), (size_t)filter_size(&f));
    round_filters(l->node, &f, l->inputs, c->fitting.count, scales, weight_limit(c, l->node), &c->executor->runner,
                  integers);
    q->integers = as_weights(l->node, I8, integers, lasting);
    q->scales = (Floats){scales, c->job->options->per_tensor ? 1 : filter_count(&f)};
    q->zeros = (Ints){NEW(lasting, int64_t, q->scales.count), q->scales.count};
    q->name = l->node->in[1]->name;
    Tensor widened = tensor_cast(&c->arena, &q->integers, F32);
    r->floats = tensor_scale(&c->arena, &widened, q->axis, scales);
    return r;
}

static int by_size(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

/* The shift that most samples agree on: of the middle two thirds of them, the one nearest to 0. A mean would spread
 * what a few large activations lose over all the others. */
static double common_shift(float *shifts, int64_t count) {
    qsort(shifts, (size_t)count, sizeof *shifts, by_size);
    return fmax(shifts[count / 6], fmin(0, shifts[count - 1 - count / 6]));
}

/* Moves each channel towards the mean that it has in the float model. */
static void correct_bias(Calibration *c, Arena *a, const Layer *l, const Rounded *r) {
    int64_t channels = r->floats.sizes[r->integers.axis], count = c->fitting.count;
    double *bias = read_bias(a, l, channels);
    float *shifts = NEW(a, float, channels *count), *means = NEW(a, float, channels);
    const Tensor *given = l->node->in_count > 2 && l->node->in[2] ? l->node->in[2]->tensor : NULL;
    Tensor weights = tensor_copy(a, &r->floats);
    for (int64_t turn = 0; turn < count; turn++) {
        Arena run = {.cx = a->cx};
        Tensor out;
        const Tensor *in[] = {&l->inputs[turn], &weights, given};
        if (evaluate_node(c->job->model, l->node, in, &out, &run, &c->executor->runner))
            channel_means(&run, l->node, &out, means);
        for (int64_t i = 0; i < channels; i++) {
            float shift = c->means[l->node->id][turn * channels + i] - means[i];
            shifts[i * count + turn] = fabsf(shift) < 0x1p29 * l->input.scale * r->floats.scale[i] ? shift : 0;
        }
        arena_free(&run);
    }
    for (int64_t i = 0; i < channels; i++) bias[i] += common_shift(shifts + i * count, count);
    Builder b = job_builder(c->job, c->graph, l->node->origin);
    const Value *old = l->bias_node->in[bias_input(l)];
    Value *corrected = constant_floats(&b, F32, INTS(channels), bias);
    value_set_name(b.model, corrected, old ? old->name : NULL);
    node_set_input(l->bias_node, bias_input(l), corrected);
}

static Layer layer_at(const Calibration *c, Node *n) {
    Node *next = trailing_node(c, n), *last = n;
    while (trailing_node(c, last)) last = trailing_node(c, last);
    Layer l = {.node = n, .bias_node = next && next->op == &op_Add ? next : n, .output = c->grids[last->out[0]->id]};
    grid_of(n->in[0]->producer, &l.input);
    return l;
}

static void fit_layer(Calibration *c, Node *n, Call *const *calls) {
    Arena a = {.cx = c->job->cx};
    Layer l = layer_at(c, n);
    l.inputs = NEW(&a, Tensor, c->fitting.count);
    for (int64_t i = 0; i < c->fitting.count; i++) l.inputs[i] = dense_floats(&a, value_in_call(calls[i], n->in[0]));
    Rounded *r = *rounded_slot(c, n);
    if (!r) r = round_weights(c, &a, &l);
    if (r) {
        *rounded_slot(c, n) = r;
        c->weights[n->id] = r;
        if (takes_bias(&l)) correct_bias(c, &a, &l, r);
        use_rounded_weights(c, n);
    }
    arena_free(&a);
}

void use_rounded_weights(Calibration *c, Node *n) {
    node_set_input(n, 1, constant_new(c->job->model, &c->weights[n->id]->floats, NULL));
}

void fit_layers(Calibration *c) {
    Context *cx = c->job->cx;
    Arena a = {.cx = cx};
    Call **calls = NEW(&a, Call *, c->fitting.count);
    for (int64_t i = 0; i < c->fitting.count; i++) calls[i] = begin_sample(c, c->fitting.at[i], &a);
    uint64_t done = 0, total = (uint64_t)count_layers(c);
    EACH_NODE (n, c->graph) {
        if (role_of(c, n) == LAYER && !failed(cx)) {
            recycle_blocks(cx);
            fit_layer(c, n, calls);
            progress(cx, "fitting layers", ++done, total);
        }
        for (int64_t i = 0; i < c->fitting.count && done < total; i++) step_call(calls[i], n);
    }
    for (int64_t i = 0; i < c->fitting.count; i++) end_call(calls[i]);
    arena_free(&a);
}

void store_layers(Calibration *c) {
    EACH_NODE (n, c->graph) {
        if (role_of(c, n) != LAYER) continue;
        Rounded *r = c->weights[n->id];
        Builder b = job_builder(c->job, c->graph, n->origin);
        if (!r->stored) r->stored = dequantized(&b, &r->integers);
        node_set_input(n, 1, r->stored);
    }
}

/* What tensors hold while the samples run, and the grid that suits each. */
#include "base/vectors.h"
#include "ops/kernels/quick_math.h"
#include "passes/quant/calibration/calibration.h"
#include "passes/quant/calibration/filters.h"

#include <math.h>

enum {
    BINS = 4096,
    SPARE_BINS = 8,
    RUN = 256,
    CANDIDATES = 100,
    MOST_FITTING = 32,
    FEWEST_FITTING = 4,
    TENSORS_AT_ONCE = 4,
    MASK_LEVEL = -9000, /* BERT masks with -10000 */
    MASK_MARGIN = 24    /* a score this far below the others has no weight in a softmax */
};

/* Clipping shifts the very elements that matter most, and all in one direction, while rounding errors cancel. */
static const double CLIPPING_COST = 4;

/* Fewer elements than this have not shown how far others reach, so their range is widened, by this over their root. */
static const double ENOUGH_ELEMENTS = 1e4, ROOM = 6;

/* What the samples that keep step may take together: bytes, and floating-point operations. */
static const double FITTING_MEMORY = 0x1p30, FITTING_WORK = 4e11;

static void widen_bins(Range *r, float largest) {
    if (!r->bound) r->bound = fmaxf(largest * 1.25F, 0x1p-60F);
    for (; r->bound <= largest; r->bound *= 2) {
        double merged[BINS] = {0};
        for (int i = 0; i < BINS; i++) merged[BINS / 4 + i / 2] += r->bins[i];
        memcpy(r->bins, merged, sizeof merged);
    }
}

/* Of the elements that are neither masks nor infinite, with 0 among them. */
static void plain_extremes(const float *elements, int64_t count, float *min, float *max) {
    widen_range(min, max, elements, count);
    if (*min > MASK_LEVEL && *max < 0x1p100F) return;
    *min = *max = 0;
    for (int64_t i = 0; i < count; i++) {
        float plain = elements[i] > MASK_LEVEL && elements[i] < 0x1p100F ? elements[i] : 0;
        *min = fminf(*min, plain);
        *max = fmaxf(*max, plain);
    }
}

static float lowest_of(const float *elements, int64_t count) {
    enum { LANES = 8 };
    float lanes[LANES] = {0}, lowest = 0;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int k = 0; k < LANES; k++) lanes[k] = elements[i + k] < lanes[k] ? elements[i + k] : lanes[k];
    for (; i < count; i++) lowest = fminf(lowest, elements[i]);
    for (int k = 0; k < LANES; k++) lowest = fminf(lowest, lanes[k]);
    return lowest;
}

/* What is not counted goes to one of several spare bins, so that no count waits for the one before. The first loop is
 * vectorised. */
static void count_in_bins(Range *r, const Tensor *t, float min, float max) {
    const float *elements = t->data, *gains = r->gains ? r->gains : &(float){1};
    int64_t count = tensor_count(t), channels = r->gains ? t->sizes[r->axis] : 1;
    int64_t length = r->gains ? t->strides[r->axis] : count, channel = 0, left = length;
    float per_unit = (float)BINS / 2 / r->bound, run[RUN], spares[RUN];
    int32_t places[RUN];
    for (int i = 0; i < RUN; i++) spares[i] = (float)(BINS + i % SPARE_BINS);
    for (int64_t first = 0; first < count; first += RUN) {
        if (count - first < RUN) memset(run, 0, sizeof run);
        memcpy(run, elements + first, (size_t)min_int(RUN, count - first) * sizeof *run);
        for (int i = 0; i < RUN; i++) {
            float place = run[i] * per_unit + (float)BINS / 2;
            bool counts = (run[i] >= min) & (run[i] <= max) & (run[i] != 0);
            places[i] = (int32_t)blend(counts, blend(place < BINS, place, BINS - 1), spares[i]);
        }
        for (int i = 0; i < RUN; i++) {
            r->bins[places[i]] += gains[channel];
            if (--left) continue;
            left = length;
            channel = channel + 1 < channels ? channel + 1 : 0;
        }
    }
}

static void observe(Range *r, const Tensor *t) {
    const float *elements = t->data;
    int64_t count = tensor_count(t);
    float min = 0, max = 0;
    plain_extremes(elements, count, &min, &max);
    r->min = fmin(r->min, min);
    r->max = fmax(r->max, max);
    r->lowest = fmin(r->lowest, lowest_of(elements, count));
    r->elements = max_int(r->elements, count);
    if (min == max || !r->bins) return;
    widen_bins(r, fmaxf(-min, max));
    count_in_bins(r, t, min, max);
}

/* Data that merely is large reaches towards the level from above. */
bool holds_mask(const Range *r) {
    return r->lowest < -0x1p60 || (r->lowest <= MASK_LEVEL && fmax(-r->min, r->max) < -MASK_LEVEL / 8.0);
}

void channel_means(Arena *a, const Node *n, const Tensor *result, float *means) {
    int axis = n->op == &op_MatMul ? result->rank - 1 : 1;
    int64_t count = tensor_count(result), channels = result->sizes[axis];
    int64_t run = checked_count((Ints){result->sizes + axis + 1, result->rank - axis - 1});
    float share = (float)channels / (float)max_int(count, 1);
    memset(means, 0, (size_t)channels * sizeof *means);
    for (const float *x = tensor_elements(a, result, F32), *end = x + count; x < end; x += channels * run) {
        if (run == 1) add_multiple(means, x, share, channels);
        for (int64_t k = 0; run > 1 && k < channels; k++) means[k] += share * sum_floats(x + k * run, run);
    }
}

static void watch_range(void *state, const Value *v, const Tensor *t, int64_t turn) {
    (void)turn;
    observe(&((Calibration *)state)->ranges[v->id], t);
}

static void watch_means_too(void *state, const Value *v, const Tensor *t, int64_t turn) {
    Calibration *c = state;
    const Node *n = v->producer;
    watch_range(c, v, t, turn);
    if (role_of(c, n) != LAYER || turn >= c->fitting.count) return;
    int axis;
    weights_input(n, &axis);
    int64_t channels = size_at(n->in[1], axis);
    if (!turn) c->means[n->id] = NEW(&c->arena, float, channels * c->fitting.count);
    channel_means(&c->arena, n, t, c->means[n->id] + turn * channels);
}

static void observe_constants(Calibration *c, const Node *n) {
    for (int i = 0; i < n->in_count && role_of(c, n) && role_of(c, n) != LAYER; i++) {
        const Value *v = n->in[i];
        if (!is_constant(v) || dtype_of(v) != F32) continue;
        Arena a = {.cx = c->job->cx};
        Tensor dense = dense_floats(&a, v->tensor);
        observe(&c->ranges[v->id], &dense);
        arena_free(&a);
    }
}

/* Null unless layers alone read the value, all along one axis. */
static const float *gains_of(Calibration *c, const Value *v, int *axis) {
    float *gains = NULL;
    EACH_USE (use, v) {
        const Node *n = use->node;
        if (role_of(c, n) != LAYER || rank_of(v) == UNKNOWN_RANK || (gains && channel_axis(n, v) != *axis)) return NULL;
        Arena a = {.cx = c->job->cx};
        Filters f = filters_of(&a, n);
        int64_t channels = f.groups * f.inputs;
        double *squares = NEW(&a, double, channels), total = 0x1p-200;
        for (int64_t filter = 0; filter < filter_count(&f); filter++)
            for (int64_t i = 0; i < filter_size(&f); i++)
                squares[channel_of(&f, filter, i)] += pow(f.at[filter * filter_size(&f) + i], 2);
        for (int64_t k = 0; k < channels; k++) total += squares[k];
        if (!gains) gains = NEW(&c->arena, float, channels);
        for (int64_t k = 0; k < channels; k++) gains[k] += (float)(squares[k] * (double)channels / total);
        *axis = channel_axis(n, v);
        arena_free(&a);
    }
    return gains;
}

static void give_bins(Calibration *c, Values values) {
    for (int i = 0; i < values.count; i++) {
        Range *r = &c->ranges[values.at[i]->id];
        if (!gets_grid(c, values.at[i])) continue;
        r->bins = NEW(&c->arena, double, BINS + SPARE_BINS);
        r->gains = gains_of(c, values.at[i], &r->axis);
    }
}

static int64_t count_fitting(const Calibration *c) {
    int64_t largest = 1;
    for (int64_t i = 0; i < c->value_ids; i++) largest = max_int(largest, c->ranges[i].elements);
    double by_memory = FITTING_MEMORY / (double)(TENSORS_AT_ONCE * largest * (int64_t)sizeof(float));
    double by_work = fmax(FITTING_WORK / total_work(c), FEWEST_FITTING);
    return min_int((int64_t)fmax(fmin(fmin(by_memory, by_work), MOST_FITTING), 1), c->learning.count);
}

/* The first sample is run once more at the start, to show the sizes. */
void measure_ranges(Calibration *c) {
    watch_samples(c, (Ints){c->learning.at, 1}, "measuring ranges", watch_range, c);
    c->fitting = (Ints){c->learning.at, count_fitting(c)};
    give_bins(c, graph_inputs(c->graph));
    EACH_NODE (n, c->graph) {
        give_bins(c, outputs_of(n));
        observe_constants(c, n);
    }
    watch_samples(c, c->learning, "measuring ranges", watch_means_too, c);
}

static Grid grid_over(const Calibration *c, double low, double high) {
    DType dtype = c->dtype;
    double first = dtype_min(dtype), last = dtype_max(dtype);
    if (high - low < 0x1p-40) high = 1;
    if (c->symmetric) return (Grid){.dtype = dtype, .scale = (float)(fmax(-low, high) / last), .zero = 0};
    double scale = (high - low) / (last - first);
    return (Grid){.dtype = dtype, .scale = (float)scale, .zero = (int64_t)(first + rint(-low / scale))};
}

static double squared_error(const Range *r, Interval matters, Grid g) {
    double sum = 0, width = 2.0 * r->bound / BINS, low = grid_min(g), high = grid_max(g);
    for (int i = 0; i < BINS; i++) {
        if (r->bins[i] == 0) continue;
        double exact = (i + 0.5) * width - r->bound, x = CLAMP(exact, matters.min, matters.max);
        double beyond = x - CLAMP(x, low, high), rounding = x == exact ? (double)g.scale * g.scale / 12 : 0;
        sum += r->bins[i] * (CLIPPING_COST * beyond * beyond + rounding);
    }
    return sum;
}

double relative_error(const Range *r, Grid g) {
    double squares = 0x1p-200;
    if (!r->bins) return 0;
    for (int i = 0; i < BINS; i++) squares += r->bins[i] * pow(((i + 0.5) * 2 / BINS - 1) * r->bound, 2);
    return squared_error(r, (Interval){grid_min(g), grid_max(g)}, g) / squares;
}

/* Draws in one end of the range, or both where it is symmetric, as far as lowers the error. */
static void draw_in(const Calibration *c, const Range *r, Interval matters, double ends[static 2], int end) {
    double least = INFINITY, given[] = {ends[0], ends[1]};
    for (int i = CANDIDATES; i > CANDIDATES / 10; i--) {
        double share = (double)i / CANDIDATES, low = given[0] * (c->symmetric || !end ? share : 1),
               high = given[1] * (c->symmetric || end ? share : 1);
        double error = squared_error(r, matters, grid_over(c, low, high));
        if (error < least) {
            least = error;
            ends[0] = low;
            ends[1] = high;
        }
    }
}

static double lowest_to_hold(const Range *r) { return holds_mask(r) ? r->min - MASK_MARGIN : r->lowest; }

Grid grid_holding(const Calibration *c, const Range *r) { return grid_over(c, lowest_to_hold(r), r->max); }

Grid choose_grid(const Calibration *c, const Value *v, bool clips) {
    const Range *r = &c->ranges[v->id];
    Interval matters = what_matters(c, v), possible = interval_of(&c->job->model->scratch, v);
    double ends[] = {fmax(lowest_to_hold(r), matters.min), fmin(r->max, matters.max)};
    clips &= r->bound && r->lowest == r->min && dtype_bits(c->dtype) == 8;
    for (int end = c->symmetric; clips && end < 2; end++) draw_in(c, r, matters, ends, end);
    double seen = (double)(r->elements * c->learning.count + 1),
           room = seen < ENOUGH_ELEMENTS ? 1 + ROOM / sqrt(seen) : 1;
    return grid_over(c, fmin(fmax(ends[0] * room, fmax(matters.min, possible.min)), ends[0]),
                     fmax(fmin(ends[1] * room, fmin(matters.max, possible.max)), ends[1]));
}

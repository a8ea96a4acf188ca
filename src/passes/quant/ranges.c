/* What tensors hold while the samples run, and the grid that suits each. */
#include "eval/executor.h"
#include "passes/quant/rules.h"

#include <math.h>

enum {
    BINS = 4096,
    CANDIDATES = 100,
    MASK_LEVEL = -9000, /* BERT masks with -10000 */
    MASK_MARGIN = 24    /* a score this far below the others has no weight in a softmax */
};

/* Clipping shifts the very elements that matter most, and all in one direction, while rounding errors cancel. */
static const double CLIPPING_COST = 2;

static void widen_bins(Range *r, float largest) {
    if (!r->bound) r->bound = fmaxf(largest * 1.25F, 0x1p-60F);
    for (; r->bound <= largest; r->bound *= 2) {
        int64_t merged[BINS] = {0};
        for (int i = 0; i < BINS; i++) merged[BINS / 4 + i / 2] += r->bins[i];
        memcpy(r->bins, merged, sizeof merged);
    }
}

void observe(Arena *a, Range *r, const float *elements, int64_t count) {
    float min = 0, max = 0, lowest = 0;
    for (int64_t i = 0; i < count; i++) {
        float x = elements[i], plain = x > MASK_LEVEL && x < 0x1p100F ? x : 0;
        lowest = x < lowest ? x : lowest;
        min = plain < min ? plain : min;
        max = plain > max ? plain : max;
    }
    r->min = fmin(r->min, min);
    r->max = fmax(r->max, max);
    r->lowest = fmin(r->lowest, lowest);
    if (min == max) return;
    if (!r->bins) r->bins = NEW(a, int64_t, BINS);
    widen_bins(r, fmaxf(-min, max));
    float per_unit = (float)BINS / 2 / r->bound;
    for (int64_t i = 0; i < count; i++) {
        float x = elements[i] >= min && elements[i] <= max ? elements[i] : 0;
        r->bins[min_int((int64_t)(x * per_unit + (float)BINS / 2), BINS - 1)] += x != 0;
    }
}

/* Data that merely is large reaches towards the level from above. */
bool holds_mask(const Range *r) {
    return r->lowest < -0x1p60 || (r->lowest <= MASK_LEVEL && fmax(-r->min, r->max) < -MASK_LEVEL / 8.0);
}

static bool feeds_layer(const Value *v) {
    EACH_USE (use, v)
        if (use->index == 0 && weights_input(use->node, &(int){0}) == 1) return true;
    return false;
}

static void add_to_sum(Arena *a, Range *r, const Tensor *t, const float *elements) {
    int64_t count = tensor_count(t);
    if (!r->seen) r->sum = tensor_over(F32, tensor_sizes(t), NEW(a, float, count));
    if (!ints_equal(tensor_sizes(t), tensor_sizes(&r->sum))) r->sum = (Tensor){0};
    float *sum = tensor_buffer(&r->sum);
    for (int64_t i = 0; sum && i < count; i++) sum[i] += elements[i];
}

typedef struct {
    const Graph *graph;
    Arena *arena, scratch;
    Range *ranges;
} Observer;

static void watch(void *state, const Value *v, const Tensor *t) {
    Observer *o = state;
    if (v->graph != o->graph || !t || t->form != FORM_ARRAY || t->dtype != F32) return;
    ArenaMark mark = arena_mark(&o->scratch);
    const float *elements = tensor_elements(&o->scratch, t, F32);
    Range *r = &o->ranges[v->id];
    observe(o->arena, r, elements, tensor_count(t));
    if (feeds_layer(v)) add_to_sum(o->arena, r, t, elements);
    r->seen++;
    arena_rewind(&o->scratch, mark);
}

Range *measure_ranges(Job *job, Arena *a, const Samples *samples) {
    Model *m = job->model;
    Observer o = {.graph = m->graph, .arena = a, .scratch = {.cx = job->cx}, .ranges = NEW(a, Range, m->value_ids)};
    Executor *e = executor_new(m, job->options->threads, job->options->seed);
    Arena runs[] = {{.cx = job->cx}, {.cx = job->cx}};
    e->watch = watch;
    e->watch_state = &o;
    for (int64_t i = 0; i < samples->count && !failed(job->cx); i++) {
        Arena *run = &runs[i % 2]; /* The state lies in the run before. */
        arena_free(run);
        const Tensor *out = execute(e, sample_at(job, run, samples, i), run);
        if (out)
            advance_state(e, out);
        else
            blame(job->cx, "--calibrate, sample %d", (int)i);

        progress(job->cx, "calibrating", (uint64_t)i + 1, (uint64_t)samples->count);
    }
    arena_free(&o.scratch);
    arena_free(&runs[0]);
    arena_free(&runs[1]);
    return o.ranges;
}

static Grid grid_over(double low, double high, DType dtype, bool symmetric) {
    double first = dtype_min(dtype), last = dtype_max(dtype);
    if (high - low < 0x1p-40) high = 1;
    if (symmetric) return (Grid){.dtype = dtype, .scale = (float)(fmax(-low, high) / last), .zero = 0};
    double scale = (high - low) / (last - first);
    return (Grid){.dtype = dtype, .scale = (float)scale, .zero = (int64_t)(first + rint(-low / scale))};
}

static double squared_error(const Range *r, Grid g) {
    double sum = 0, width = 2.0 * r->bound / BINS, low = grid_min(g), high = grid_max(g);
    for (int i = 0; i < BINS; i++) {
        if (!r->bins[i]) continue;
        double x = (i + 0.5) * width - r->bound, beyond = x < low ? low - x : x > high ? x - high : 0;
        sum += (double)r->bins[i] * (CLIPPING_COST * beyond * beyond + (double)g.scale * g.scale / 12);
    }
    return sum;
}

/* Draws in one end of the range, or both where it is symmetric, as far as lowers the error. */
static void draw_in(const Range *r, double ends[static 2], int end, DType dtype, bool symmetric) {
    double least = INFINITY, given[] = {ends[0], ends[1]};
    for (int i = CANDIDATES; i > CANDIDATES / 10; i--) {
        double share = (double)i / CANDIDATES, low = given[0] * (symmetric || !end ? share : 1),
               high = given[1] * (symmetric || end ? share : 1);
        double error = squared_error(r, grid_over(low, high, dtype, symmetric));
        if (error < least) {
            least = error;
            ends[0] = low;
            ends[1] = high;
        }
    }
}

Grid choose_grid(const Range *r, DType dtype, bool symmetric, bool clips) {
    double ends[] = {holds_mask(r) ? r->min - MASK_MARGIN : r->lowest, r->max};
    clips &= r->bins && r->lowest == r->min && dtype_bits(dtype) == 8;
    for (int end = symmetric; clips && end < 2; end++) draw_in(r, ends, end, dtype, symmetric);
    return grid_over(ends[0], ends[1], dtype, symmetric);
}

/* Choosing a set's factors. Dividing a channel by its extent gives it all the steps of the grid, but the weights that
 * meet it grow by as much. So a few mixtures of the two are tried against an estimate of the rounding errors, each as a
 * share of the power of what it disturbs. */
#include "passes/quant/calibration/channels.h"
#include "passes/quant/calibration/filters.h"

#include <math.h>

/* The factor is the activations' extent to the first power, over the weights' to the second. No first power is 1, so
 * that a small channel has room for more than the samples show. */
static const struct {
    double activations, weights;
} MIXTURES[] = {
    {.activations = 0.25},
    {.activations = 0.5},
    {.activations = 0.5, .weights = 0.5},
    {.activations = 0.25, .weights = 0.25},
    {.activations = 0.7},
    {.activations = 0.85},
    {.activations = 0.75, .weights = 0.25},
    {.weights = 0.5},
};

/* A channel with fewer elements than this has shown little of its range. */
enum { FEWEST_FOR_TRUST = 1000 };

static const double LEAST_FACTOR = 1.0 / 64;
/* The error that a new node has to save. A tensor whose channels are even has about a third of it. */
static const double PRICE_OF_NODE = 3e-4;
/* What error feedback leaves of the weights' errors. */
static const double FEEDBACK = 0.5;

/* A quantized layer at the edge, with the largest magnitude of each of its kernels in place of the taps. */
typedef struct {
    Filters largest;
    double *gains; /* by channel: the sum of the squares of its weights */
    const Member *member;
    double limit;
    int64_t taps;
    bool reads;
} Summary;

typedef struct {
    const Calibration *c;
    const ChannelSet *set;
    VEC(Summary) layers;
    double *importance; /* by channel: what an error in it does to the readers */
} Estimate;

static double power_of(const Member *m, int64_t channel) { return m->squares[channel] / (double)max_int(m->seen, 1); }

static double weighted_power(const Member *m, const double *weights, int64_t channels) {
    double sum = 0x1p-200;
    for (int64_t i = 0; i < channels; i++) sum += weights[i] * power_of(m, i);
    return sum;
}

/* The member that is `v`, or else the first that was measured. */
static const Member *member_near(const ChannelSet *set, const Value *v) {
    const Member *near = NULL;
    for (const Member *m = set->members.at; m < set->members.at + set->members.count; m++)
        if (m->seen && (!near || m->value == v)) near = m;
    return near;
}

static Summary summary_of(const Estimate *e, Arena *a, const Edge *edge) {
    Arena work = {.cx = a->cx};
    Filters f = filters_of(&work, edge->node);
    Summary s = {.largest = f,
                 .gains = NEW(a, double, e->set->channels),
                 .member = member_near(e->set, edge->node->in[0]),
                 .limit = weight_limit(e->c, edge->node),
                 .taps = f.taps,
                 .reads = edge->kind == READING_LAYER};
    s.largest.at = NEW(a, float, filter_count(&f) * f.inputs);
    s.largest.taps = 1;
    for (int64_t filter = 0, kernel = 0; filter < filter_count(&f); filter++) {
        for (int64_t i = 0, first = channel_of(&f, filter, 0); i < f.inputs; i++, kernel++) {
            float largest = 0, squares = 0;
            for (const float *w = f.at + kernel * f.taps; w < f.at + (kernel + 1) * f.taps; w++) {
                largest = fabsf(*w) > largest ? fabsf(*w) : largest;
                squares += *w * *w;
            }
            s.largest.at[kernel] = largest;
            s.gains[s.reads ? first + i : filter] += squares;
        }
    }
    arena_free(&work);
    return s;
}

static void add_importance(Estimate *e, const Member *m, const double *gains) {
    double power = weighted_power(m, gains, e->set->channels);
    for (int64_t i = 0; i < e->set->channels; i++) e->importance[i] += gains[i] / power;
}

/* It may care for errors as they are, or beside each channel's own size. This lies midway. */
static void add_unknown_reader(Estimate *e, Arena *a, const Member *m) {
    double *gains = NEW(a, double, e->set->channels);
    for (int64_t i = 0; i < e->set->channels; i++) gains[i] = power_of(m, i) > 0 ? 1 / sqrt(power_of(m, i)) : 0;
    add_importance(e, m, gains);
}

/* A filter's own scale makes up for its factor, so a making layer counts only where all its filters share one. */
static Estimate estimate_for(const Calibration *c, Arena *a, const ChannelSet *set) {
    Estimate e = {.c = c, .set = set, .importance = NEW(a, double, set->channels)};
    for (const Edge *edge = set->edges.at; edge < set->edges.at + set->edges.count; edge++) {
        if (edge->kind == EXIT || edge->kind == MULTIPLIED)
            add_unknown_reader(&e, a, member_near(set, edge->node->in[edge->input]));
        if (edge->kind != READING_LAYER && !(edge->kind == MAKING_LAYER && c->job->options->per_tensor)) continue;
        Summary s = summary_of(&e, a, edge);
        if (s.reads) add_importance(&e, s.member, s.gains);
        if (role_of(c, edge->node) == LAYER) PUSH(a, e.layers, s);
    }
    return e;
}

static double extent_of(const Calibration *c, double low, double high) {
    return c->symmetric ? 2 * fmax(-low, high) : high - low;
}

/* Rounding takes no more from a channel than it holds. */
static double activation_error(const Estimate *e, const Member *m, const double *factors) {
    double low = 0, high = 0, error = 0;
    for (int64_t i = 0; i < e->set->channels; i++) {
        low = fmin(low, m->low[i] / factors[i]);
        high = fmax(high, m->high[i] / factors[i]);
    }
    double step = extent_of(e->c, low, high) / ldexp(1, dtype_bits(e->c->dtype));
    for (int64_t i = 0; i < e->set->channels; i++)
        error += e->importance[i] * fmin(pow(step * factors[i], 2) / 12, power_of(m, i));
    return error / weighted_power(m, e->importance, e->set->channels);
}

static double largest_of_filter(const Summary *s, int64_t filter, const double *factors) {
    const float *kernels = s->largest.at + filter * s->largest.inputs;
    const double *met = factors + channel_of(&s->largest, filter, 0);
    double largest = 0;
    for (int64_t i = 0; i < s->largest.inputs; i++) {
        double weight = s->reads ? kernels[i] * met[i] : kernels[i] / factors[filter];
        largest = weight > largest ? weight : largest;
    }
    return largest;
}

static double weight_error(const Estimate *e, const Summary *s, const double *factors) {
    const Filters *f = &s->largest;
    double shared = 0, error = 0, inputs = 0;
    for (int64_t filter = 0; filter < filter_count(f) && e->c->job->options->per_tensor; filter++)
        shared = fmax(shared, largest_of_filter(s, filter, factors));
    for (int64_t filter = 0; filter < filter_count(f); filter++) {
        double noise = pow(fmax(shared, largest_of_filter(s, filter, factors)) / s->limit, 2) / 12 * (double)s->taps;
        if (!s->reads) {
            double share = noise * (double)f->inputs * pow(factors[filter], 2) / (s->gains[filter] + 0x1p-200);
            error += e->importance[filter] * power_of(s->member, filter) * fmin(share, 1);
            continue;
        }
        for (int64_t i = 0; i < f->inputs && filter % f->outputs == 0; i++) {
            int64_t channel = channel_of(f, filter, i);
            inputs = (i ? inputs : 0) + power_of(s->member, channel) / pow(factors[channel], 2);
        }
        error += noise * inputs;
    }
    return FEEDBACK * error / weighted_power(s->member, s->reads ? s->gains : e->importance, e->set->channels);
}

static double total_error(const Estimate *e, const double *factors) {
    double error = 0;
    for (const Member *m = e->set->members.at; m < e->set->members.at + e->set->members.count; m++)
        if (m->seen) error += activation_error(e, m, factors);
    for (int64_t i = 0; i < e->layers.count; i++) error += weight_error(e, &e->layers.at[i], factors);
    return error;
}

/* Raises each of `shares` to its own part's share of the largest part. */
static void raise_shares(double *shares, const double *parts, int64_t count) {
    double largest = 0x1p-200;
    for (int64_t i = 0; i < count; i++) largest = fmax(largest, parts[i]);
    for (int64_t i = 0; i < count; i++) shares[i] = fmax(fmax(shares[i], parts[i] / largest), pow(LEAST_FACTOR, 2));
}

static const double *activation_extents(const Estimate *e, Arena *a) {
    double *shares = NEW(a, double, e->set->channels), *extents = NEW(a, double, e->set->channels);
    for (const Member *m = e->set->members.at; m < e->set->members.at + e->set->members.count; m++) {
        for (int64_t i = 0; i < e->set->channels && m->seen; i++) extents[i] = extent_of(e->c, m->low[i], m->high[i]);
        raise_shares(shares, extents, e->set->channels);
    }
    return shares;
}

static const double *weight_extents(const Estimate *e, Arena *a) {
    double *shares = NEW(a, double, e->set->channels), *norms = NEW(a, double, e->set->channels);
    for (int64_t i = 0; i < e->set->channels; i++) norms[i] = sqrt(e->importance[i]);
    raise_shares(shares, norms, e->set->channels);
    return shares;
}

/* A gate multiplies by the factors, so they are steps of its constant's grid. The largest is 1. */
static void mix(const Estimate *e, int mixture, const double *activations, const double *weights, double *factors) {
    double largest = 0, steps = e->c->symmetric ? dtype_max(e->c->dtype) : UINT8_MAX;
    for (int64_t i = 0; i < e->set->channels; i++) {
        factors[i] = pow(activations[i], MIXTURES[mixture].activations) / pow(weights[i], MIXTURES[mixture].weights);
        largest = fmax(largest, factors[i]);
    }
    for (int64_t i = 0; i < e->set->channels; i++)
        factors[i] = ceil(fmax(factors[i] / largest, LEAST_FACTOR) * steps) / steps;
}

const double *choose_factors(const Calibration *c, Arena *a, const ChannelSet *set) {
    int64_t seen = 0;
    for (int64_t i = 0; i < set->members.count; i++) seen = max_int(seen, set->members.at[i].seen);
    if (!seen) return NULL;
    Estimate e = estimate_for(c, a, set);
    const double *activations = activation_extents(&e, a), *weights = weight_extents(&e, a), *best = NULL;
    double *factors = NEW(a, double, set->channels);
    for (int64_t i = 0; i < set->channels; i++) factors[i] = 1;
    double least = 0.9 * total_error(&e, factors) - PRICE_OF_NODE * set->new_nodes;
    for (int i = 0; i < COUNT_OF(MIXTURES); i++) {
        if (seen < FEWEST_FOR_TRUST && MIXTURES[i].activations > 0.5) continue;
        mix(&e, i, activations, weights, factors);
        double error = total_error(&e, factors);
        if (!(error < least)) continue;
        least = error;
        best = COPY(a, double, factors, set->channels);
    }
    return best;
}

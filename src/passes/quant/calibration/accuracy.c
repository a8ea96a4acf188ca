#include "passes/quant/calibration/accuracy.h"

#include <inttypes.h>
#include <math.h>

enum {
    FEWEST_TO_CENTRE = 16, /* elements of one sample */
    OCTAVES = 320,         /* that hold every f32 */
    EMPTY_OCTAVES = 3,     /* between two parts */
    LEAST_SHARE = 8        /* fewer than one index in so many make no part, unless they were concatenated to the rest */
};

/* An element this large is a mask, which no cosine should see. */
static const double LARGEST_COMPARED = 1e30;

/* What a value comes from, since the last layer before it. */
enum { FROM_LAYER = 1, FROM_DECISION = 2, FROM_CONCAT = 4, FROM_PROBABILITY = 8 };

/* Probes */

static unsigned lineage_of(const Calibration *c, const Node *n, const unsigned *lineages) {
    if (has_plain_weights(n) || n->body_count) return FROM_LAYER;
    if (AMONG(n->op, &op_Shape, &op_Size)) return 0;
    unsigned lineage = 0;
    for (int i = 0; i < n->in_count; i++) lineage |= n->in[i] ? lineages[n->in[i]->id] : 0;
    bool decides = AMONG(n->op, &op_TopK, &op_Round, &op_Floor, &op_Ceil, &op_Sign) || !is_float(dtype_of(n->out[0]));
    if (decides && lineage & FROM_LAYER && !c->leads_to_layer[n->id]) lineage |= FROM_DECISION;
    if (n->op == &op_Concat) lineage |= FROM_CONCAT;
    return AMONG(n->op, &op_Sigmoid, &op_Softmax) ? lineage | FROM_PROBABILITY : lineage;
}

static void add_probes(Calibration *c, References *r, const Node *n, const unsigned *lineages, bool *probed) {
    for (int i = 0; i < n->in_count; i++) {
        const Value *v = n->in[i];
        if (!v || probed[v->id] || (lineages[v->id] & (FROM_LAYER | FROM_DECISION)) != FROM_LAYER) continue;
        if (!is_float(dtype_of(v)) || !type_is_tensor(v->type)) continue;
        probed[v->id] = true;
        PUSH(&c->arena, r->probes, (Probe){.node = n, .input = i, .wanted = NEW(&c->arena, Tensor, c->checking.count)});
    }
}

static const unsigned *find_probes(Calibration *c, References *r) {
    unsigned *lineages = NEW(&c->arena, unsigned, c->value_ids);
    bool *probed = NEW(&c->arena, bool, c->value_ids);
    EACH_NODE (n, c->graph) {
        unsigned lineage = n->out_count ? lineage_of(c, n, lineages) : 0;
        for (int i = 0; i < n->out_count; i++) lineages[n->out[i]->id] = lineage;
        if (lineage & FROM_DECISION) add_probes(c, r, n, lineages, probed);
    }
    add_probes(c, r, c->graph->results, lineages, memset(probed, 0, (size_t)c->value_ids));
    return lineages;
}

typedef void ProbeFn(void *state, const Probe *probe, const Tensor *t);

static void run_probes(const References *r, Call *call, const Node *first, ProbeFn *see, void *state) {
    for (const Node *n = first;; n = n->next) {
        for (const Probe *p = r->probes.at; p < r->probes.at + r->probes.count; p++) {
            const Tensor *t = p->node == n ? value_in_call(call, n->in[p->input]) : NULL;
            if (t && t->form == FORM_ARRAY) see(state, p, t);
        }
        if (is_results(n)) return;
        step_call(call, n);
    }
}

typedef struct {
    Arena *arena;
    int64_t turn;
} Keeper;

static void keep_reference(void *state, const Probe *probe, const Tensor *t) {
    const Keeper *k = state;
    probe->wanted[k->turn] = tensor_new(k->arena, F32, tensor_sizes(t));
    tensor_read(k->arena, t, F32, tensor_buffer(&probe->wanted[k->turn]));
}

/* Parts */

/* Of each index along the axis, over all samples; null where the axis has no one size. Probabilities have the scale 1,
 * however unlikely a class is. */
static double *magnitudes_along(Calibration *c, Arena *a, const Probe *p, int axis, bool holds_probabilities) {
    int64_t size = p->wanted[0].sizes[axis];
    double *magnitudes = NEW(a, double, size);
    bool *is_signed = NEW(a, bool, size);
    for (const Tensor *t = p->wanted; t < p->wanted + c->checking.count; t++) {
        if (t->rank != p->wanted[0].rank || t->sizes[axis] != size) return NULL;
        for (const float *x = t->data, *end = x + tensor_count(t); x < end;) {
            for (int64_t k = 0; k < size; k++) {
                for (const float *last = x + t->strides[axis]; x < last; x++) {
                    if (fabsf(*x) > magnitudes[k] && fabsf(*x) < LARGEST_COMPARED) magnitudes[k] = fabsf(*x);
                    is_signed[k] |= *x < 0;
                }
            }
        }
    }
    for (int64_t k = 0; k < size && holds_probabilities; k++) magnitudes[k] = fmax(magnitudes[k], !is_signed[k]);
    return magnitudes;
}

static int octave_of(double magnitude) { return OCTAVES / 2 - ilogb(magnitude); }

/* Gives each octave its part, from the largest magnitudes down, and returns how many there are. */
static int group_octaves(const double *magnitudes, int64_t size, bool is_joined, int parts[static OCTAVES]) {
    int64_t counts[OCTAVES] = {0}, left = 0;
    for (int64_t k = 0; k < size; k++) {
        if (magnitudes[k] > 0) counts[octave_of(magnitudes[k])]++;
        left += magnitudes[k] > 0;
    }
    int count = 0;
    for (int octave = 0, empty = 0; octave < OCTAVES; left -= counts[octave++]) {
        count += counts[octave] && (!count || (empty >= EMPTY_OCTAVES && (is_joined || left * LEAST_SHARE >= size)));
        empty = counts[octave] ? 0 : empty + 1;
        parts[octave] = count - 1;
    }
    return count;
}

static const char *probe_name(Calibration *c, const Probe *p) {
    Arena *a = &c->job->cx->arena;
    if (is_results(p->node)) return format(a, "output '%s'", c->job->model->outputs[p->input].name);
    return format(a, "input %d of %s", p->input, describe_node(a, p->node));
}

static const char *part_name(Calibration *c, const Part *part) {
    int64_t first = part->size, last = 0, count = 0;
    for (int64_t k = 0; k < part->size; k++) {
        if (!part->indices[k]) continue;
        first = min_int(first, k);
        last = k;
        count++;
    }
    Arena *a = &c->job->cx->arena;
    const char *whole = probe_name(c, part->probe);
    if (count == 1) return format(a, "index %" PRId64 " along axis %d of %s", first, part->axis, whole);
    return format(a, "%sindices %" PRId64 " to %" PRId64 " along axis %d of %s",
                  count <= last - first ? "some of the " : "", first, last, part->axis, whole);
}

static bool add_parts_along(Calibration *c, References *r, const Probe *p, int axis, unsigned lineage) {
    Arena a = {.cx = c->job->cx};
    int64_t size = p->wanted[0].sizes[axis];
    const double *magnitudes = size > 1 ? magnitudes_along(c, &a, p, axis, lineage & FROM_PROBABILITY) : NULL;
    int parts[OCTAVES], count = magnitudes ? group_octaves(magnitudes, size, lineage & FROM_CONCAT, parts) : 0;
    for (int i = 0; count > 1 && i < count; i++) {
        bool *indices = NEW(&c->arena, bool, size);
        for (int64_t k = 0; k < size; k++) indices[k] = magnitudes[k] > 0 ? parts[octave_of(magnitudes[k])] == i : !i;
        Part part = {.probe = p, .axis = axis, .indices = indices, .size = size};
        part.name = part_name(c, &part);
        PUSH(&c->arena, r->parts, part);
    }
    arena_free(&a);
    return count > 1;
}

static bool is_blank(const Calibration *c, const Probe *p) {
    Tally tally = {0};
    for (int64_t turn = 0; turn < c->checking.count; turn++)
        tally_part(c->job->cx, &(Part){.probe = p}, turn, &p->wanted[turn], &tally);
    return !(tally.wanted[0] > 0);
}

static void add_parts(Calibration *c, References *r, const Probe *p, unsigned lineage) {
    if (is_blank(c, p)) {
        note(c->job->cx,
             "%s is empty, zero or not finite on the samples, so its accuracy is not measured; give typical ones",
             probe_name(c, p));
        return;
    }
    for (int axis = 0; axis < p->wanted[0].rank; axis++)
        if (add_parts_along(c, r, p, axis, lineage)) return;
    PUSH(&c->arena, r->parts, (Part){.probe = p, .name = probe_name(c, p)});
}

static void run_checking(Calibration *c, const References *r, int64_t *turn, ProbeFn *see, void *state) {
    Context *cx = c->job->cx;
    for (*turn = 0; *turn < c->checking.count && !failed(cx); ++*turn) {
        Arena run = {.cx = cx};
        recycle_blocks(cx);
        Call *call = begin_sample(c, c->checking.at[*turn], &run);
        run_probes(r, call, c->graph->results->next, see, state);
        end_call(call);
        arena_free(&run);
        blame(cx, "--calibrate, sample %d", (int)c->checking.at[*turn]);
        progress(cx, "measuring accuracy", (uint64_t)*turn + 1, (uint64_t)c->checking.count);
    }
}

References take_references(Calibration *c) {
    References r = {0};
    const unsigned *lineages = find_probes(c, &r);
    Keeper k = {.arena = &c->arena};
    run_checking(c, &r, &k.turn, keep_reference, &k);
    for (const Probe *p = r.probes.at; p < r.probes.at + r.probes.count && !failed(c->job->cx); p++)
        add_parts(c, &r, p, lineages[p->node->in[p->input]->id]);
    return r;
}

/* Tallies */

/* A sample whose sizes depend on its values may have others than in the float model, and then counts for nothing. */
void tally_part(Context *cx, const Part *part, int64_t turn, const Tensor *got, Tally *tally) {
    const Tensor *wanted = &part->probe->wanted[turn];
    if (!wanted->data || !ints_equal(tensor_sizes(wanted), tensor_sizes(got))) return;
    Arena a = {.cx = cx};
    const float *x = wanted->data, *y = tensor_elements(&a, got, F32);
    int64_t total = tensor_count(wanted), run = part->indices ? wanted->strides[part->axis] : total;
    double count = 0, sum_x = 0, sum_y = 0, xx = 0, yy = 0, xy = 0;
    for (int64_t first = 0; first < total; first += run) {
        if (part->indices && !part->indices[first / run % part->size]) continue;
        for (int64_t i = first; i < first + run; i++) {
            if (!(fabsf(x[i]) < LARGEST_COMPARED)) continue;
            count++;
            sum_x += x[i];
            sum_y += y[i];
            xx += (double)x[i] * x[i];
            yy += (double)y[i] * y[i];
            xy += (double)x[i] * y[i];
        }
    }
    bool centres = count >= FEWEST_TO_CENTRE && xx - sum_x * sum_x / count > 0x1p-30 * xx;
    for (int form = 0; form < 2; form++) {
        double share = form && centres ? 1 / count : 0;
        tally->wanted[form] += xx - share * sum_x * sum_x;
        tally->got[form] += yy - share * sum_y * sum_y;
        tally->both[form] += xy - share * sum_x * sum_y;
    }
    arena_free(&a);
}

typedef struct {
    const References *references;
    Tally *tallies;
    int64_t turn;
} Counter;

static void count_probe(void *state, const Probe *probe, const Tensor *t) {
    const Counter *k = state;
    for (int64_t i = 0; i < k->references->parts.count; i++) {
        const Part *part = &k->references->parts.at[i];
        if (part->probe == probe) tally_part(probe->node->graph->model->cx, part, k->turn, t, &k->tallies[i]);
    }
}

void tally_call(const References *r, Call *call, const Node *first, int64_t turn, Tally *tallies) {
    run_probes(r, call, first, count_probe, &(Counter){.references = r, .tallies = tallies, .turn = turn});
}

double loss_of(const Tally *tally) {
    double loss = 0;
    for (int form = 0; form < 2 && tally->wanted[0] > 0; form++) {
        double cosine = tally->both[form] / sqrt(tally->wanted[form] * tally->got[form]);
        loss = fmax(loss, cosine > 0 ? 1 - cosine : 1);
    }
    return loss;
}

double *measure_losses(Calibration *c, const References *r) {
    Counter k = {.references = r, .tallies = NEW(&c->arena, Tally, r->parts.count)};
    run_checking(c, r, &k.turn, count_probe, &k);
    double *losses = NEW(&c->arena, double, r->parts.count);
    for (int64_t i = 0; i < r->parts.count; i++) losses[i] = loss_of(&k.tallies[i]);
    return losses;
}

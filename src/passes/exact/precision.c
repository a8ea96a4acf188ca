#include "passes/exact/precision.h"

#include "ops/query/interval.h"
#include "passes/simplify/looks.h"
#include "passes/source.h"

#include <math.h>

enum { MOST_SIZES = 8, MOST_STEPS = 8 };

static void refuse_narrowing(Job *job, NarrowingFn *narrows, const Node *n) {
    const char *reason = job->options->weights == F32 ? NULL : narrows(job, n);
    if (reason) forbid(job, n, format(&job->cx->arena, "%s" ACCEPTING, reason));
}

/* Doubles. */

static bool is_python_arithmetic(const Node *n) {
    const char *op = n->origin->op ? n->origin->op : "";
    return starts_with(op, "_operator.") || starts_with(op, "math.") || starts_with(op, "torch.");
}

static bool is_made_of_sizes(const Value *v, int steps) {
    if (is_constant(v) || v->elements) return true;
    bool made = v->producer && steps && is_static(v) && count_of(v).value <= MOST_SIZES;
    for (int i = 0; made && i < v->producer->in_count; i++)
        made = !v->producer->in[i] || is_made_of_sizes(v->producer->in[i], steps - 1);
    return made;
}

static bool is_double(const Value *v) {
    return v && !is_constant(v) && dtype_of(v) == F64 && !is_made_of_sizes(v, MOST_STEPS);
}

static bool touches_doubles(const Node *n) {
    bool touches = false;
    for (int i = 0; i < n->in_count; i++) touches |= is_double(n->in[i]);
    for (int i = 0; i < n->out_count; i++) touches |= is_double(n->out[i]);
    return touches && !is_python_arithmetic(n);
}

/* A lowering may use doubles of its own, only to be on the safe side. So the source's are found before that. */
static void find_doubles(Job *job) {
    EACH_NODE_DEEP (n, job->model->graph)
        if (touches_doubles(n)) *map_slot_int(&job->with_doubles, (uintptr_t)n->origin) = job;
}

static bool has_target(const Job *job) { return job->target != NULL; }

const Pass doubles_pass = {.id = "find-doubles", .applies = has_target, .run = find_doubles};

bool source_has_doubles(const Job *job, const Node *n) { return map_get_int(&job->with_doubles, (uintptr_t)n->origin); }

/* Nothing cancels in a product, so with a factor of a usual size it is only rounded. */
static bool only_scales(Arena *a, const Node *n) {
    if (!AMONG(n->op, &op_Mul, &op_Div) || !is_constant(n->in[1]) || n->out[0]->looks & LOOK_EDGE) return false;
    double factor = largest_of(a, n->in[1]);
    return factor < 0x1p32 && factor > 0x1p-32;
}

static bool keeps_digits(const Node *n) {
    if (n->op == &op_Cast) return is_float(dtype_of(n->out[0]));
    if (AMONG(n->op, &op_ScatterND, &op_ScatterElements)) return attr_is(n, "reduction", "none");
    if (n->op == &op_TopK) return !is_used(n->out[1]);
    return n->body_count || only_chooses(n->op) || AMONG(n->op, &op_Shape, &op_ConstantOfShape, &op_IsNaN);
}

void check_doubles(Job *job, NarrowingFn *narrows) {
    const Graph *g = job->model->graph;
    Arena *scratch = &job->model->scratch;
    bool shows_digits = false;
    for (int i = 0; i < g->results->in_count; i++) shows_digits |= dtype_of(g->results->in[i]) == F64;
    EACH_NODE_DEEP (n, g) {
        if (is_foreign(n->op) || !source_has_doubles(job, n) || !touches_doubles(n) || keeps_digits(n)) continue;
        ArenaMark mark = arena_mark(scratch);
        if (shows_digits || !only_scales(scratch, n)) refuse_narrowing(job, narrows, n);
        arena_rewind(scratch, mark);
    }
}

/* Integers. No range is declared for an input, so it is taken to hold ids, lengths or flags: up to the largest of
 * vocabularies. Where many are added up, or two inputs multiplied, they are taken to be like the sample's. */

#define LARGEST_ID 0x1p18
#define USUAL_NUMBER 0x1p8
#define USUAL_SIZE 0x1p12
#define ORDINARY_FLOAT 0x1p4

typedef struct {
    double most, usual;
    bool is_open; /* nothing but the assumption bounds it */
} Reach;

typedef struct {
    Arena *scratch;
    Reach *by_id;
} Reaches;

static Reach exactly(double size) { return (Reach){size, size}; }

static Reach reach_of(const Reaches *r, const Value *v) {
    if (!v || !is_integer(dtype_of(v))) return exactly(v && dtype_of(v) == BOOL);
    return is_constant(v) ? exactly(largest_of(r->scratch, v)) : r->by_id[v->id];
}

static Reach either(Reach a, Reach b) {
    return (Reach){.most = fmax(a.most, b.most), .usual = fmax(a.usual, b.usual), .is_open = a.is_open || b.is_open};
}

static double count_terms(const Node *n) {
    Dim terms = dim_floor_div(count_of(n->in[0]), dim_max(count_of(n->out[0]), dim_of(1)));
    int64_t axis = 0;
    if (AMONG(n->op, &op_MatMul, &op_Gemm)) terms = dim_at(n->in[0], -1);
    if (n->op == &op_Conv) terms = dim_floor_div(count_of(n->in[1]), dim_at(n->in[1], 0));
    if (AMONG(n->op, &op_CumSum, &op_CumProd) && known_int(&n->graph->model->scratch, n->in[1], &axis))
        terms = dim_at(n->in[0], axis);
    return dim_is_static(terms) ? (double)terms.value : fmin((double)dim_bounds(terms).max, USUAL_SIZE);
}

static Reach product(Reach a, Reach b) {
    double most = a.is_open && b.is_open ? fmin(a.most * b.usual, a.usual * b.most) : a.most * b.most;
    return (Reach){.most = most, .usual = a.usual * b.usual, .is_open = a.is_open || b.is_open};
}

static Reach usually(Reach a, double usual) {
    return (Reach){.most = fmax(a.most, usual), .usual = usual, .is_open = a.is_open};
}

/* Negative where the op does no arithmetic that makes numbers larger. */
static Reach arithmetic(const Reaches *r, const Node *n) {
    const Op *op = n->op;
    Reach a = reach_of(r, n->in[0]), b = reach_of(r, n->in_count > 1 ? n->in[1] : NULL);
    if (AMONG(op, &op_Add, &op_Sub))
        return (Reach){.most = a.most + b.most, .usual = a.usual + b.usual, .is_open = a.is_open || b.is_open};
    if (op == &op_Mul) return product(a, b);
    if (op == &op_Pow)
        return usually(a, pow(a.usual, is_float(dtype_of(n->in[1])) ? largest_of(r->scratch, n->in[1]) : b.usual));
    if (AMONG(op, &op_ReduceSum, &op_CumSum, &op_ReduceL1)) return usually(a, a.usual * count_terms(n));
    if (op == &op_ReduceSumSquare) return usually(a, a.usual * a.usual * count_terms(n));
    if (AMONG(op, &op_ReduceProd, &op_CumProd)) return usually(a, pow(a.usual, count_terms(n)));
    if (AMONG(op, &op_MatMul, &op_Gemm, &op_Conv)) return usually(a, a.usual * b.usual * count_terms(n));
    return exactly(-1);
}

/* A float that becomes an integer is taken to be an ordinary number, times the constants that have scaled it. */
static Reach of_float(const Reaches *r, const Value *v) {
    double size = ORDINARY_FLOAT;
    for (const Node *n = v->producer; n && (n->op->flags & OP_POINTWISE || n->op->flags & OP_VIEW);
         n = n->in[0]->producer)
        if (n->op == &op_Mul && is_constant(n->in[1])) size *= largest_of(r->scratch, n->in[1]);
    return (Reach){fmax(size, USUAL_SIZE), fmax(size, USUAL_NUMBER)};
}

static Reach without_arithmetic(const Reaches *r, const Node *n) {
    if (!n->in_count || !n->in[0] || n->body_count) return exactly(USUAL_SIZE);
    Reach y = reach_of(r, n->in[0]);
    if (n->op == &op_Mod) return reach_of(r, n->in[1]);
    if (AMONG(n->op, &op_Div, &op_FloorDiv) && is_constant(n->in[1])) {
        double divisor = fmax(interval_of(r->scratch, n->in[1]).min, 1);
        return (Reach){.most = y.most / divisor, .usual = y.usual / divisor, .is_open = y.is_open};
    }
    if (n->op == &op_Cast && is_float(dtype_of(n->in[0]))) return of_float(r, n->in[0]);
    if (is_float(dtype_of(n->in[0])) || n->op == &op_Range) return (Reach){USUAL_SIZE, USUAL_NUMBER};
    for (int i = 1; AMONG(n->op, &op_Where, &op_Concat, &op_Max, &op_Min) && i < n->in_count; i++)
        y = either(y, reach_of(r, n->in[i]));
    return y;
}

/* An index is in its tensor's range, or the source fails. */
static bool is_only_index(const Value *v, int steps) {
    EACH_USE (use, v) {
        const Node *n = use->node;
        if (is_results(n)) return false;
        if (use->index == 1 &&
            AMONG(n->op, &op_Gather, &op_GatherElements, &op_GatherND, &op_ScatterElements, &op_ScatterND))
            continue;
        bool goes_on = AMONG(n->op, &op_Add, &op_Mul, &op_ReduceSum) || only_chooses(n->op);
        if (!steps || !goes_on || !is_only_index(n->out[0], steps - 1)) return false;
    }
    return true;
}

bool ends_as_floats(const Value *v) {
    EACH_USE (use, v)
        if (use->node->op != &op_Cast || !is_float(dtype_of(use->node->out[0]))) return false;
    return true;
}

/* A remainder of an input is how ids of any size are hashed into a table. A power of 2 has one digit. */
static bool may_pass(const Reaches *r, const Node *n, Reach result, double limit) {
    if (n->op == &op_Mod) return reach_of(r, n->in[0]).is_open && largest_of(r->scratch, n->in[0]) > limit;
    if (n->op == &op_Pow && is_constant(n->in[0]) && largest_of(r->scratch, n->in[0]) <= 2) return false;
    return result.most > limit && !ends_as_floats(n->out[0]) && !is_only_index(n->out[0], MOST_STEPS);
}

static Reach within_bounds(const Reaches *r, const Value *v, Reach y) {
    double bound = largest_of(r->scratch, v);
    if (v->elements) return exactly(fmin(bound, USUAL_SIZE));
    return bound <= y.most ? (Reach){bound, fmin(bound, y.usual)} : y;
}

static Reach of_input(const Reaches *r, Model *m, const Value *v, const Tensor *sample) {
    bool is_known = sample && is_integer(sample->dtype);
    double usual = is_known ? fmax(largest_of(r->scratch, constant_new(m, sample, NULL)), 1) : USUAL_NUMBER;
    return within_bounds(r, v,
                         (Reach){.most = fmax(LARGEST_ID, usual),
                                 .usual = dtype_bits(dtype_of(v)) > 16 ? usual : INFINITY,
                                 .is_open = true});
}

void check_integers(Job *job, NarrowingFn *narrows, double limit, const Tensor *const *samples) {
    Model *m = job->model;
    Arena arena = {.cx = job->cx};
    Reaches r = {&m->scratch, NEW(&arena, Reach, m->value_ids + m->graph->in_count)};
    for (int i = 0; i < m->graph->in_count; i++)
        if (is_integer(dtype_of(m->graph->in[i])))
            r.by_id[m->graph->in[i]->id] = of_input(&r, m, m->graph->in[i], samples ? samples[i] : NULL);
    EACH_NODE_DEEP (n, m->graph) {
        ArenaMark mark = arena_mark(r.scratch);
        for (int i = 0; !is_foreign(n->op) && i < n->out_count; i++) {
            if (!is_integer(dtype_of(n->out[i]))) continue;
            Reach y = n->in_count ? arithmetic(&r, n) : exactly(-1);
            if (!n->out[i]->elements && may_pass(&r, n, y, limit)) refuse_narrowing(job, narrows, n);
            r.by_id[n->out[i]->id] = within_bounds(&r, n->out[i], y.most < 0 ? without_arithmetic(&r, n) : y);
        }
        arena_rewind(r.scratch, mark);
    }
    arena_free(&arena);
}

const Tensor *const *integer_samples(Job *job) {
    enum { MOST_READ = 1 << 20 };
    const Model *m = job->model;
    const Options *o = job->options;
    bool has_integers = false;
    for (int i = 0; i < m->graph->in_count; i++) has_integers |= is_integer(dtype_of(m->graph->in[i]));
    if (!has_integers || o->fixed_inputs.count || o->cut_inputs.count || o->cut_outputs.count) return NULL;
    const Tensor *const *all = samples_of(m);
    if (forgive(job->cx, STATUS_BIT(BAD_INPUT))) return NULL;
    const Tensor **samples = all ? NEW(&job->cx->arena, const Tensor *, m->graph->in_count) : NULL;
    for (int i = 0; all && i < m->graph->in_count && m->inputs[i].role == PORT_PLAIN && !m->inputs[i].first_value; i++)
        if (all[i] && is_integer(all[i]->dtype) && tensor_count(all[i]) <= MOST_READ) samples[i] = all[i];
    return samples;
}

/* Forms that are equal in float32 and safe in float16, in which the GPU computes by default. A node that is still at
 * risk afterwards is kept on the CPU. */
#include "ops/family.h"
#include "ops/nn_shared.h"
#include "passes/exact/magnitudes.h"
#include "write/tflite/quantized.h"

#include <math.h>

/* Positive in float32, and 0 in float16. */
#define VANISHING 0x1p-30
/* In float32, a mask below this leaves nothing of the score that it is added to. */
#define SWAMPING (-1e8)

enum { DEEPEST_SEARCH = 8 };

static Magnitudes *magnitudes(const Builder *b) { return job_of(b)->pass_state; }
static Magnitude estimate(const Builder *b, const Value *v) { return magnitude_of(magnitudes(b), v); }

/* Roots of sums of squares. Each term is scaled by the largest before it is squared. */

static Value *squared(Builder *b, Value *x) { return Mul(b, x, x); }

/* What brings `peak` to `headroom`, or as near as float16 can hold the factor. */
static Value *scale_for(Builder *b, Value *peak, double least, double headroom) {
    least = fmax(least, 16 * LEAST_HALF);
    return Div(b, headroom, Min(b, Max(b, peak, least), fmax(least, 1 / LEAST_HALF)));
}

static Value *root_of(Builder *b, Value *v, int depth);

/* Of the reduction's result plus `extra`. A mean of one large square and many small ones needs room below. */
static Value *root_of_reduction(Builder *b, const Node *n, double extra, int depth) {
    Ints axes;
    Value *roots = reduction_axes(b->arena, n, &axes) && axes.count ? root_of(b, n->in[0], depth) : NULL;
    if (!roots) return NULL;
    Value *peak = reduce_axes(b, &op_ReduceMax, roots, axes, true);
    Value *scale = scale_for(b, peak, sqrt(extra), n->op == &op_ReduceMean ? 16 : 1);
    Value *total = reduce_axes(b, n->op, squared(b, Mul(b, roots, scale)), axes, true);
    if (extra) total = Add(b, total, squared(b, Mul(b, scale, sqrt(extra))));
    Value *root = Div(b, Sqrt(b, total), scale);
    return attr_int(n, "keepdims") ? root : Squeeze(b, root, axes);
}

static bool is_reduction(const Node *n) { return n && AMONG(n->op, &op_ReduceSum, &op_ReduceMean); }

static Value *root_of_sum(Builder *b, const Node *n, int depth) {
    for (int i = 0; i < 2; i++) {
        double extra;
        bool is_plain = known_float(b->arena, n->in[1 - i], &extra) && rank_of(n->in[i]) == rank_of(n->out[0]);
        if (is_plain && extra >= 0 && is_reduction(n->in[i]->producer))
            return root_of_reduction(b, n->in[i]->producer, extra, depth);
    }
    Value *x = root_of(b, n->in[0], depth), *y = root_of(b, n->in[1], depth);
    if (!x || !y) return NULL;
    Value *scale = scale_for(b, Max(b, x, y), 0, 1);
    return Div(b, Sqrt(b, Add(b, squared(b, Mul(b, x, scale)), squared(b, Mul(b, y, scale)))), scale);
}

/* The square root of `v`; null unless it is made of squares and of constants that are not negative. */
static Value *root_of(Builder *b, Value *v, int depth) {
    if (is_constant(v)) return interval_of(b->arena, v).min >= 0 ? as_constant(b, Sqrt(b, v)) : NULL;
    const Node *n = v->producer;
    if (!n || !depth--) return NULL;
    if (n->op == &op_Mul && n->in[0] == n->in[1]) return Abs(b, n->in[0]);
    if (n->op == &op_Add) return root_of_sum(b, n, depth);
    if (is_reduction(n)) return root_of_reduction(b, n, 0, depth);
    bool is_pair = AMONG(n->op, &op_Mul, &op_Div, &op_Max);
    Value *x = is_pair || only_moves(n) ? root_of(b, n->in[0], depth) : NULL;
    if (!x || !is_pair) return x ? on_other_input(b, n, x).at[v->index] : NULL;
    Value *y = n->op == &op_Max || is_constant(n->in[0]) || is_constant(n->in[1]) ? root_of(b, n->in[1], depth) : NULL;
    return y ? APPLY(b, n->op, x, y) : NULL;
}

/* Guards. */

static Value *size_of(Builder *b, Value *x) { return interval_of(b->arena, x).min >= 0 ? x : Abs(b, x); }

/* Always 1 in float32. In float16 it is 0 where `size` is, or where `most` is. */
static Value *survives(Builder *b, Value *size, double most) { return Ceil(b, Min(b, Add(b, size, VANISHING), most)); }

/* `x` in float32. In float16, where the guard may have vanished, it is at least that, and a normal number. */
static Value *lifted(Builder *b, Value *x, Value *size, double guard) {
    Value *lacking = Sub(b, fmin(fmax(guard, LEAST_HALF), 1), size);
    return Add(b, x, Relu(b, Sub(b, lacking, survives(b, size, VANISHING))));
}

/* In float16, the logarithm of the guard stands in for that of 0. */
static Value *guarded_logarithm(Builder *b, Value *x, Value *size, double guard) {
    Value *vanished = Sub(b, 1, survives(b, size, 1));
    return Add(b, Log(b, Add(b, x, vanished)), Mul(b, vanished, log(guard)));
}

/* The rules. What they make is pinned, so that it stays on the GPU. */

static Value *pinned(Builder *b, int64_t first, Value *result, double guard) {
    if (result) pin_magnitudes(magnitudes(b), first, result, guard);
    return result;
}

static bool applies(Builder *b, const Node *n) { return dtype_of(n->in[0]) == F32 && may_run_on_gpu(job_of(b), n); }

static Value *take_root_first(Builder *b, Node *n) {
    int64_t first = b->model->value_ids;
    Value *root = applies(b, n) && is_wide(magnitudes(b), n->in[0]) ? root_of(b, n->in[0], DEEPEST_SEARCH) : NULL;
    double guard = sqrt(estimate(b, n->in[0]).guard);
    if (guard >= LEAST_HALF) guard = 0;
    if (!root || n->op == &op_Sqrt) return pinned(b, first, root, guard);
    if (n->op == &op_Rsqrt) return pinned(b, first, Div(b, 1, guard ? lifted(b, root, root, guard) : root), 0);
    return pinned(b, first, Mul(b, guard ? guarded_logarithm(b, root, root, guard) : Log(b, root), 2), 0);
}

static Value *keep_guard(Builder *b, Node *n) {
    int64_t first = b->model->value_ids;
    Value *x = n->in[n->in_count - 1];
    Magnitude known = estimate(b, x);
    bool has_other_risks = known.live & ~RISK_GUARD || known.range.max > MOST_HALF ||
                           (n->op == &op_Div && is_wide(magnitudes(b), n->in[0]));
    if (!applies(b, n) || is_constant(x) || !known.guard || has_other_risks) return NULL;
    if (n->op == &op_Log) return pinned(b, first, guarded_logarithm(b, x, size_of(b, x), known.guard), 0);
    return pinned(b, first, Div(b, n->in[0], lifted(b, x, size_of(b, x), known.guard)), 0);
}

/* A tiny bound becomes 0, so `x < bound` has to hold where the two are equal. */
static Value *include_bound(Builder *b, Node *n) {
    int above = AMONG(n->op, &op_Less, &op_GreaterOrEqual);
    double bound;
    if (!applies(b, n) || !known_float(b->arena, n->in[above], &bound) || bound <= 0 || bound >= LEAST_HALF)
        return NULL;
    Value *below = pad_rank_front(b, scalar_float(b, F32, nextafterf((float)bound, 0)), rank_of(n->in[above]));
    return APPLY(b, AMONG(n->op, &op_Less, &op_Greater) ? &op_LessOrEqual : &op_Greater, n->in[!above], below);
}

/* Masks. A large negative number becomes minus infinity, so no row may hold only those. */

static Value *row_peaks(Builder *b, Value *x) {
    return weights_of(b, reduce_axes(b, &op_ReduceMax, pad_rank_front(b, x, 1), INTS(-1), true));
}

static bool is_mask(const Builder *b, const Value *v) { return estimate(b, v).range.min < -MOST_HALF; }

static Value *add_shifted_mask(Builder *b, Value *scores, Value *mask) {
    Value *peaks = row_peaks(b, mask);
    int64_t first = b->model->value_ids;
    if (interval_of(b->arena, peaks).min >= -MOST_HALF / 2) return pinned(b, first, Add(b, scores, mask), 0);
    Value *kept = Min(b, Max(b, Add(b, Mul(b, peaks, -1 / SWAMPING), 2), 0), 1);
    return pinned(b, first, Add(b, Mul(b, scores, kept), weights_of(b, Sub(b, mask, peaks))), 0);
}

/* `side` is the input of the Where that holds the mask's number. A closed row takes zeros in its place. */
static Value *fill_open_rows(Builder *b, const Node *select, int side) {
    int64_t first = b->model->value_ids;
    Value *seen = cast_to(b, side == 1 ? Not(b, select->in[0]) : select->in[0], F32), *open = row_peaks(b, seen);
    if (interval_of(b->arena, open).min > 0) return pinned(b, first, Where(b, inputs_of(select)), 0);
    Value *taken = weights_of(b, GreaterOrEqual(b, seen, open));
    return pinned(b, first, Where(b, taken, Mul(b, select->in[3 - side], open), select->in[side]), 0);
}

static Value *open_rows(Builder *b, Node *n) {
    const Node *masking = applies(b, n) ? n->in[0]->producer : NULL;
    if (!masking || !AMONG(masking->op, &op_Add, &op_Where) || estimate(b, n->in[0]).pinned) return NULL;
    for (int i = masking->in_count - 2; i < masking->in_count; i++) {
        Value *mask = masking->in[i], *scores = masking->in[2 * masking->in_count - 3 - i];
        if (!is_mask(b, mask) || is_wide(magnitudes(b), scores) || is_mask(b, scores)) continue;
        if (masking->op == &op_Add) return on_other_input(b, n, add_shifted_mask(b, scores, mask)).at[0];
        if (dim_is(count_of(mask), 1)) return on_other_input(b, n, fill_open_rows(b, masking, i)).at[0];
    }
    return NULL;
}

/* Whether a row may start with minus infinity. While `is_aligned`, a constant's rows are those of the result. */
static bool may_hide_first(Builder *b, Value *v, bool is_aligned, int depth) {
    if (!v || !is_float(dtype_of(v))) return false;
    if (is_constant(v)) {
        Value *part = is_aligned && rank_of(v) ? weights_of(b, slice_ints(b, v, -1, 0, 1, 1)) : v;
        return interval_of(b->arena, part).min < -MOST_HALF;
    }
    const Node *n = v->producer;
    if (!n || !depth || n->op == &op_Log) return true;
    bool is_pointwise = AMONG(n->op, &op_Add, &op_Sub, &op_Mul, &op_Div, &op_Neg, &op_Where, &op_Min, &op_Cast);
    for (int i = 0; (is_pointwise || only_moves(n) || AMONG(n->op, &op_Concat, &op_Pad)) && i < n->in_count; i++)
        if (may_hide_first(b, n->in[i], is_aligned && is_pointwise, depth - 1)) return true;
    return is_mask(b, v);
}

/* The delegate's softmax gives NaN for such a row, in float32 too. Scores this far below the peak still count as 0. */
static Value *raise_hidden_scores(Builder *b, Node *n) {
    Value *x = n->in[0];
    if (!applies(b, n) || is_wide(magnitudes(b), x) || pair_before(x) || !may_hide_first(b, x, true, DEEPEST_SEARCH))
        return NULL;
    int64_t first = b->model->value_ids;
    Value *least = Sub(b, Mul(b, Min(b, row_peaks(b, x), 0), 2), 256);
    return on_other_input(b, n, pinned(b, first, Max(b, x, least), 0)).at[0];
}

#define FORM(name, of, rule) {.id = "tflite-half-" name, .op = &op_##of, .apply = rule, .flags = RULE_REQUIRED}

// clang-format off
const Rule half_rules[] = {
    FORM("root", Sqrt, take_root_first), FORM("root", Rsqrt, take_root_first), FORM("root", Log, take_root_first),
    FORM("guard", Div, keep_guard), FORM("guard", Log, keep_guard),
    FORM("bound", Less, include_bound), FORM("bound", LessOrEqual, include_bound),
    FORM("bound", Greater, include_bound), FORM("bound", GreaterOrEqual, include_bound),
    FORM("mask", Softmax, open_rows), FORM("mask", Softmax, raise_hidden_scores),
    {0},
};
// clang-format on

/* What lies next to a pair becomes an integer kernel. */
static bool is_quantized(const Node *n) {
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && pair_before(n->in[i])) return true;
    return AMONG(n->op, &op_FakeQuantize, &op_DequantizeLinear);
}

void prepare_for_half(Job *job) {
    state_of(job)->sized_by_data = has_sizes_from_data(job);
    if (!is_for_gpu(job) || has_integer_ports(job)) return;
    Magnitudes m = {.job = job, .arena = {.cx = job->cx}, .layer_input = layer_input};
    job->pass_state = &m;
    find_magnitudes(&m);
    if (run_rules(job, RULE_TABLES(half_rules))) find_magnitudes(&m);
    EACH_NODE_DEEP (n, job->model->graph)
        if (has_wide_value(&m, n) && !n->body_count && !is_quantized(n)) keep_on_cpu(job, n->id);
    job->pass_state = NULL;
    arena_free(&m.arena);
}

/* The largest elements, and sorting. ncnn has neither, so they are built from comparisons and reductions. */
#include "ops/family.h"
#include "ops/query/size_table.h"
#include "write/ncnn/rules.h"

#include <float.h>

/* Ranking compares all pairs, so it is kept to short rows. */
enum { MOST_ROUNDS = 16, SHORT_ROW = 256, LONGEST_RANKED = 2048, LONGEST_FREE_ROW = 1 << 22 };

#define WORST_KEY (-FLT_MAX / 2)

/* Larger is better, and no key is infinite, though an infinity stays beyond every number. */
static Value *keys_of(Builder *b, Value *x, bool largest) {
    x = is_float(dtype_of(x)) ? at_least_f32(b, x) : as_index(b, x);
    return Clip(b, Mul(b, x, largest ? 0.25 : -0.25), WORST_KEY, -WORST_KEY);
}

static Value *places_along(Builder *b, Value *x, int axis) { return as_index(b, index_along(b, x, axis)); }

/* The first, or last, place of the largest key, on an axis of size 1. */
static Value *best_place(Builder *b, Value *keys, int axis, bool last) {
    Value *beaten = Greater(b, reduce_axes(b, &op_ReduceMax, keys, INTS(axis), true), keys);
    Value *marked = Add(b, Mul(b, as_index(b, beaten), last ? -0x1p30 : 0x1p30), places_along(b, keys, axis));
    return reduce_axes(b, last ? &op_ReduceMax : &op_ReduceMin, marked, INTS(axis), true);
}

static Value *search_extreme(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    int axis = node_axis(n);
    Value *y = best_place(b, keys_of(b, n->in[0], n->op == &op_ArgMax), axis, attr_int(n, "select_last_index"));
    return cast_to(b, attr_int(n, "keepdims") ? y : Squeeze(b, y, INTS(axis)), I64);
}

static Value *apart(Builder *b, Value *x, Value *y) { return Min(b, Abs(b, Sub(b, x, y)), 1); }

/* Each round takes the best key, and puts it below all others. */
static Value *top_by_rounds(Builder *b, Value *keys, int axis, int64_t k) {
    Value **found = NEW(b->arena, Value *, k), *places = places_along(b, keys, axis);
    for (int64_t i = 0; i < k; i++) {
        found[i] = best_place(b, keys, axis, false);
        Value *side = cast_to(b, Sub(b, Mul(b, apart(b, places, found[i]), 2), 1), dtype_of(keys));
        keys = Min(b, keys, Mul(b, side, FLT_MAX));
    }
    return concat(b, (Values){found, (int)k}, axis);
}

/* The rest works on the rows of a matrix. Of equal keys, the earlier is the better. */

static Value *sum_along(Builder *b, Value *x, int axis) { return reduce_axes(b, &op_ReduceSum, x, INTS(axis), false); }

/* How many keys are better: those before it, and the later ones that pass it, less the earlier ones that it passes. */
static Value *ranks_of(Builder *b, Value *keys) {
    Value *places = as_index(b, iota(b, size_value(b, keys, 1)));
    Value *is_later = as_index(b, Greater(b, places, Unsqueeze(b, places, INTS(1))));
    Value *is_larger = as_index(b, Greater(b, Unsqueeze(b, keys, INTS(1)), Unsqueeze(b, keys, INTS(2))));
    Value *passes = Mul(b, is_larger, is_later);
    return Add(b, Sub(b, sum_along(b, passes, 2), sum_along(b, passes, 1)), places);
}

static Value *counting_down(Builder *b, Value *k) { return Unsqueeze(b, as_index(b, iota(b, k)), INTS(1)); }

/* The places of the best keys, from the best on. */
static Value *best_in_order(Builder *b, Value *keys, Value *k) {
    Value *is_wanted = Sub(b, 1, apart(b, Unsqueeze(b, ranks_of(b, keys), INTS(1)), counting_down(b, k)));
    return sum_along(b, Mul(b, is_wanted, as_index(b, iota(b, size_value(b, keys, 1)))), 2);
}

/* The same places, from the left. */
static Value *best_from_left(Builder *b, Value *keys, Value *k) {
    Value *so_far = OP(b, CumSum, as_index(b, Greater(b, as_index(b, k), ranks_of(b, keys))), 1);
    return sum_along(b, as_index(b, Greater(b, Add(b, counting_down(b, k), 1), Unsqueeze(b, so_far, INTS(1)))), 2);
}

static Value *at_places(Builder *b, Value *rows, Value *places) {
    return OP(b, GatherElements, rows, cast_to(b, places, I64), ATTR("axis", 1));
}

/* A search that halves its rows: the best `k` keys lie in the `k` pairs whose better key is best. */
typedef struct {
    SizeTable sizes;
    Dim length;
    int64_t k, longest;
} Tournament;

static Dim length_at(const Tournament *t, int level) {
    return dim_max(dim_ceil_div(t->length, dim_of((int64_t)1 << level)), dim_of(t->k));
}

static Value *as_pairs(Builder *b, const Tournament *t, Value *keys, int level) {
    Dim pairs = length_at(t, level + 1), lacking = dim_sub(dim_times(pairs, 2), dim_at(keys, 1));
    if (!dim_is(lacking, 0)) {
        Value *amounts = read_sizes(b, &t->sizes, &(Dims){2, {dim_of(0), lacking}});
        keys = OP(b, Pad, keys, amounts, WORST_KEY, INTS(1));
    }
    return reshape_dims(b, &t->sizes, keys, &(Dims){3, {dim_at(keys, 0), pairs, dim_of(2)}});
}

static Value *best_by_halving(Builder *b, const Tournament *t, Value *keys, int level) {
    Value *(*choose)(Builder *, Value *, Value *) = level ? best_from_left : best_in_order;
    Value *k = scalar_int(b, I64, t->k);
    if (failed(b->cx) || ceil_div(t->longest, (int64_t)1 << level) <= max_int(2 * t->k, SHORT_ROW))
        return choose(b, keys, k);
    Value *pairs = as_pairs(b, t, keys, level);
    Value *winners = best_by_halving(b, t, reduce_axes(b, &op_ReduceMax, pairs, INTS(2), false), level + 1);
    Value *both = Add(b, Unsqueeze(b, Mul(b, winners, 2), INTS(2)), as_index(b, constant_ints(b, INTS(0, 1))));
    Value *places = merge_axes(b, both, 1, 3);
    return at_places(b, places, choose(b, at_places(b, merge_axes(b, pairs, 1, 3), places), k));
}

static Value *top_of_rows(Builder *b, const Node *n, Value *rows, int64_t k) {
    Tournament t = {.sizes = {{.arena = b->arena}}, .length = dim_at(rows, 1), .k = k};
    if (k < 1) return best_in_order(b, rows, as_scalar(b, n->in[1]));
    t.longest = dim_is_static(t.length) ? t.length.value : min_int(dim_bounds(t.length).max, LONGEST_FREE_ROW);
    require_not_negative(b->model, dim_sub(dim_of(t.longest), t.length));
    offer_sizes(&t.sizes, rows);
    return best_by_halving(b, &t, rows, 0);
}

static Value *top_by_ranks(Builder *b, const Node *n, Value *keys, int axis, int64_t k) {
    int last = rank_of(keys) - 1;
    Value *moved = move_axis(b, keys, axis, last);
    Value *places = top_of_rows(b, n, merge_axes(b, Unsqueeze(b, moved, INTS(0)), 0, last + 1), k);
    return move_axis(b, reshape_to(b, places, SIZES(b, sizes_value(b, moved, 0, last), size_value(b, places, 1))), last,
                     axis);
}

static Value *top_k(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    int axis = node_axis(n);
    int64_t k = size_at(n->out[0], axis), length = dim_bounds(dim_at(n->in[0], axis)).max;
    if (k < 0 && length == INT64_MAX) length = LONGEST_RANKED; /* A full sort of any length is left to the user. */
    if (length > LONGEST_RANKED && (k < 1 || k > LONGEST_RANKED / 2))
        return refuse(b, "ncnn cannot sort; rank at most %d elements, or take the best %d of more", LONGEST_RANKED,
                      LONGEST_RANKED / 2);
    bool by_rounds = k > 0 && (k <= 2 || (k <= MOST_ROUNDS && length > SHORT_ROW));
    Value *keys = keys_of(b, n->in[0], attr_int(n, "largest"));
    Value *places = cast_to(b, by_rounds ? top_by_rounds(b, keys, axis, k) : top_by_ranks(b, n, keys, axis, k), I64);
    also_replace(b, n->out[1], places);
    return OP(b, GatherElements, n->in[0], places, ATTR("axis", axis));
}

const Rule search_rules[] = {
    {.id = "ncnn-search", .op = &op_ArgMax, .apply = search_extreme},
    {.id = "ncnn-search", .op = &op_ArgMin, .apply = search_extreme},
    {.id = "ncnn-search", .op = &op_TopK, .apply = top_k},
    {0},
};

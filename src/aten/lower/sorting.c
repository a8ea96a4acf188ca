/* Sorting, order statistics, searching and distinct values. */
#include "aten/lower/idioms.h"

/* Up to here, comparing with every item is simpler than a binary search, and about as fast. */
enum { SHORT_SEQUENCE = 64 };

static Values top(Builder *b, Value *x, int axis, Value *count, bool largest) {
    return OUTPUTS(b, 2, TopK, x, SIZES(b, count), ATTR("axis", axis), ATTR("largest", largest));
}

/* NaN becomes an infinity, and that infinity the last finite number, which halving has freed. */
Value *ordering_key(Builder *b, Value *x, bool nan_is_highest) {
    DType dtype = dtype_of(x);
    if (!is_float(dtype)) return dtype == BOOL ? cast_to(b, x, I32) : x;
    if (dtype == F16) return ordering_key(b, cast_to(b, x, F32), nan_is_highest);
    Value *half = Mul(b, x, 0.5),
          *finite = nan_is_highest ? Min(b, half, dtype_max(dtype)) : Max(b, half, dtype_min(dtype));
    return Where(b, IsNaN(b, x), extreme(b, dtype, nan_is_highest), finite);
}

Value *sort_along(Builder *b, Value *x, int axis, bool descending, Value **indices) {
    Value *key = ordering_key(b, x, true);
    Values sorted = top(b, key, axis, size_value(b, x, axis), descending);
    if (indices) *indices = sorted.at[1];
    return key == x ? sorted.at[0] : take_along(b, x, axis, sorted.at[1]);
}

static Value *sort(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *indices;
    Value *values =
        sort_along(b, with_an_axis(b, x), arg_axis(c, "dim", rank_of(x)), arg_bool(c, "descending"), &indices);
    ignore_args(c, "stable");
    indices = shaped_like(b, indices, x);
    return starts_with(c->name, "argsort") ? indices : results(c, VALUES(shaped_like(b, values, x), indices));
}

static Value *topk(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    Values best =
        top(b, with_an_axis(b, x), arg_axis(c, "dim", rank_of(x)), size_or(c, "k", 1), arg_bool(c, "largest"));
    ignore_args(c, "sorted");
    return results(c, rank_of(x) ? best : VALUES(x, scalar_int(b, I64, 0)));
}

/* `self`, sorted along the call's axis, or flattened where it names none. */
typedef struct {
    Value *values, *indices;
    int axis;
    Value *length;
} Ordered;

static Ordered ordered_self(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    Ordered o = {.axis = arg_axis(c, "dim", rank_of(x))};
    o.values = sort_along(b, has_arg(c, "dim") ? with_an_axis(b, x) : as_flat(b, x), o.axis, false, &o.indices);
    o.length = size_value(b, o.values, o.axis);
    return o;
}

/* The values at that rank, and where they were. */
static Value *ranked(Builder *b, Call *c, Ordered o, Value *rank) {
    Value *made[] = {o.values, o.indices};
    bool keep = arg_bool(c, "keepdim") && rank_of(arg(c, "self"));
    for (int i = 0; i < COUNT_OF(made); i++) {
        made[i] = rank_of(rank) ? take_along(b, made[i], o.axis, rank)
                                : OP(b, Gather, made[i], SIZES(b, rank), ATTR("axis", o.axis));
        if (!keep) made[i] = Squeeze(b, made[i], INTS(o.axis));
    }
    return results(c, (Values){made, COUNT_OF(made)});
}

/* How many values along the axis are not NaN. */
static Value *count_numbers(Builder *b, Ordered o) {
    if (!is_float(dtype_of(o.values))) return o.length;
    return reduce_axes(b, &op_ReduceSum, cast_to(b, Not(b, IsNaN(b, o.values)), I64), INTS(o.axis), true);
}

static Value *kthvalue(Builder *b, Call *c) { return ranked(b, c, ordered_self(b, c), Sub(b, size_or(c, "k", 1), 1)); }

/* The lower of two middles. Unless the variant skips NaNs, the first of them is the result. */
static Value *median(Builder *b, Call *c) {
    if (!has_arg(c, "dim") && dim_is(count_of(arg(c, "self")), 0)) return scalar_float(b, c->dtype, NAN);
    Ordered o = ordered_self(b, c);
    Value *numbers = count_numbers(b, o), *middle = Div(b, Sub(b, numbers, 1), 2);
    return ranked(b, c, o, c->row->variant ? middle : Where(b, Less(b, numbers, o.length), numbers, middle));
}

/* The smallest of the commonest values, and its last place. */
static Value *mode(Builder *b, Call *c) {
    Ordered o = ordered_self(b, c);
    int last = rank_of(o.values) - 1;
    Value *rows = move_axis(b, dtype_of(o.values) == BOOL ? cast_to(b, o.values, I32) : o.values, o.axis, last);
    Value *ends = count_below(b, rows, rows, true);
    Value *start = OP(b, ArgMax, Sub(b, ends, axis_positions(b, rows, last)), ATTR("axis", last));
    return ranked(b, c, o, move_axis(b, Sub(b, take_along(b, ends, last, start), 1), last, o.axis));
}

static Value *at_ranks(Builder *b, Value *rows, Value *ranks) {
    return take_along(b, rows, rank_of(rows) - 1, cast_to(b, ranks, I64));
}

static Value *between_ranks(Builder *b, Value *rows, Value *ranks, const char *how) {
    Value *below = at_ranks(b, rows, ranks), *above = at_ranks(b, rows, Ceil(b, ranks));
    if (same_text(how, "lower") || same_text(how, "higher")) return *how == 'l' ? below : above;
    if (same_text(how, "nearest")) return at_ranks(b, rows, OP(b, Round, ranks));
    Value *weight = same_text(how, "midpoint") ? scalar_float(b, dtype_of(rows), 0.5) : Sub(b, ranks, Floor(b, ranks));
    return ATEN(b, "lerp.Tensor", below, above, weight);
}

/* Unless the variant skips NaNs, one of them makes every rank the last, where it lies. */
static Value *quantile(Builder *b, Call *c) {
    Ordered o = ordered_self(b, c);
    Value *q = arg(c, "q"), *rows = move_axis(b, o.values, o.axis, -1);
    Value *numbers = move_axis(b, count_numbers(b, o), o.axis, -1);
    Value *ranks = Mul(b, cast_to(b, Max(b, Sub(b, numbers, 1), 0), c->dtype), with_an_axis(b, q));
    if (!c->row->variant)
        ranks = Where(b, Less(b, numbers, o.length), cast_to(b, Sub(b, o.length, 1), c->dtype), ranks);
    Value *y = move_axis(b, between_ranks(b, rows, ranks, arg_string(c, "interpolation")), -1, 0);
    int rank = rank_of(arg(c, "self"));
    if (arg_bool(c, "keepdim") && rank)
        y = has_arg(c, "dim") ? Unsqueeze(b, y, INTS(o.axis + 1)) : pad_rank_back(b, y, rank + 1);
    return rank_of(q) ? y : Squeeze(b, y, INTS(0));
}

typedef struct {
    Value *sorted, *x;
    bool right;
} Search;

/* Written as a negation, so that a NaN comes after everything. */
static Value *comes_before(Builder *b, Value *item, Value *x, bool right) {
    return Not(b, right ? Greater(b, item, x) : GreaterOrEqual(b, item, x));
}

/* The state is the bounds of the answer. */
static void halve(Builder *b, Value *k, Value **bounds, const void *data) {
    (void)k;
    const Search *s = data;
    Value *middle = Div(b, Add(b, bounds[0], bounds[1]), 2),
          *at = Min(b, middle, Sub(b, size_value(b, s->sorted, -1), 1));
    Value *item = rank_of(s->sorted) == 1 ? OP(b, Gather, s->sorted, at) : take_along(b, s->sorted, -1, at);
    Value *passed = comes_before(b, item, s->x, s->right);
    bounds[0] = Where(b, passed, Min(b, Add(b, middle, 1), bounds[1]), bounds[0]);
    bounds[1] = Where(b, passed, bounds[1], middle);
}

Value *count_below(Builder *b, Value *sorted, Value *x, bool right) {
    Value *length = size_value(b, sorted, -1), *zeros = filled(b, I64, shape_value(b, x), 0);
    if (size_at(sorted, -1) == 0) return zeros;
    if (dim_at_most(dim_at(sorted, -1), dim_of(SHORT_SEQUENCE))) {
        Value *items = rank_of(sorted) > 1 ? Unsqueeze(b, sorted, INTS(-2)) : sorted;
        Value *passed = comes_before(b, items, Unsqueeze(b, x, INTS(-1)), right);
        return reduce_axes(b, &op_ReduceSum, cast_to(b, passed, I64), INTS(rank_of(x)), false);
    }
    Value *bounds[] = {zeros, expand_like(b, length, x)};
    repeat_step(b, bit_length(b, length), bounds, COUNT_OF(bounds), halve,
                &(Search){.sorted = sorted, .x = x, .right = right});
    return bounds[0];
}

static Value *searchsorted(Builder *b, Call *c) {
    Value *sorted = arg(c, has_arg(c, "boundaries") ? "boundaries" : "sorted_sequence");
    bool right = arg_bool(c, "right");
    if (arg_is(c, "side", "right")) right = true;
    if (has_arg(c, "sorter")) sorted = take_along(b, sorted, -1, arg_as(c, "sorter", I64));
    return cast_to(b, count_below(b, sorted, arg(c, "self"), right), arg_bool(c, "out_int32") ? I32 : I64);
}

/* The results that the call does not ask for are empty, but along an axis PyTorch gives them all. */
static Value *distinct_results(Builder *b, Call *c, Value *values, Value *inverse, Value *counts) {
    Value *x = arg(c, "self"), *nothing = constant_ints(b, (Ints){0});
    bool along = has_arg(c, "dim"), with_inverse = arg_bool(c, "return_inverse"),
         with_counts = arg_bool(c, "return_counts");
    if (!along) inverse = with_inverse ? shaped_like(b, inverse, x) : nothing;
    return results(c, VALUES(values, inverse, along || with_counts ? counts : nothing));
}

static Value *unique(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    Attr axis = has_arg(c, "dim") ? ATTR("axis", arg_axis(c, "dim", rank_of(x))) : (Attr){"axis"};
    Values found = OUTPUTS(b, 4, Unique, has_arg(c, "dim") ? x : as_flat(b, x), axis);
    ignore_args(c, "sorted");
    return distinct_results(b, c, found.at[0], found.at[2], found.at[3]);
}

static Value *unique_consecutive(Builder *b, Call *c) {
    Value *x = has_arg(c, "dim") ? with_an_axis(b, arg(c, "self")) : as_flat(b, arg(c, "self"));
    int axis = arg_axis(c, "dim", rank_of(x));
    if (c->node && rank_of(c->node->out[0]) > rank_of(x))
        return refuse(b, "PyTorch records a wrong shape for it where `dim` is negative; count `dim` from the front");
    Value *rows = move_axis(b, x, axis, 0), *length = size_value(b, x, axis), *at = iota(b, length);
    Value *changed = not_equal(b, rows, OP(b, Gather, rows, Max(b, Sub(b, at, 1), 0)));
    Value *first = Or(b, Equal(b, at, 0), ATEN(b, "any.dims", changed, axes_between(b, 1, rank_of(x))));
    Value *starts = Squeeze(b, OP(b, NonZero, first), INTS(0));
    return distinct_results(b, c, OP(b, Gather, x, starts, ATTR("axis", axis)),
                            Sub(b, OP(b, CumSum, cast_to(b, first, I64), 0), 1),
                            ATEN(b, "diff", concat(b, VALUES(starts, SIZES(b, length)), 0)));
}

const Lowering sorting_lowerings[] = {
    {.calls = "sort msort argsort", .lower = sort},
    {.calls = "topk", .lower = topk},
    {.calls = "kthvalue", .lower = kthvalue},
    {.calls = "median", .lower = median},
    {.calls = "nanmedian", .lower = median, .variant = 1},
    {.calls = "mode", .lower = mode},
    {.calls = "quantile", .lower = quantile, .flags = TO_FLOAT},
    {.calls = "nanquantile", .lower = quantile, .flags = TO_FLOAT, .variant = 1},
    {.calls = "searchsorted bucketize", .lower = searchsorted, .flags = BOOL_AS_INT | NEVER_WIDENS},
    {.calls = "_unique _unique2 unique_dim", .lower = unique},
    {.calls = "unique_consecutive unique_dim_consecutive", .lower = unique_consecutive},
    {0},
};

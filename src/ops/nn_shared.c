#include "ops/nn_shared.h"

#include <inttypes.h>

bool expect_rank(Infer *s, int input, int least, int most) {
    const Value *v = s->in[input];
    if (!v || (rank_of(v) >= least && rank_of(v) <= most)) return true;
    const char *bound = least == most ? "" : rank_of(v) < least ? "at least " : "at most ";
    return reject(s, "input '%s' must have %s%d axes", input_name(s, input), bound, rank_of(v) < least ? least : most);
}

static const char *sizes_text(Infer *s, int input, int rank, const Dim *sizes) {
    Type type = tensor_type(dtype_of(s->in[input]), rank, sizes);
    return type_text(s->scratch, &type);
}

bool expect_sizes(Infer *s, int input, int rank, const Dim *sizes) {
    if (!s->in[input]) return true;
    Type expected = tensor_type(dtype_of(s->in[input]), rank, sizes);
    return REQUIRE(s, types_compatible(s->in[input]->type, &expected), "input '%s' must be %s", input_name(s, input),
                   sizes_text(s, input, rank, sizes));
}

bool expect_broadcasts_to(Infer *s, int input, int rank, const Dim *sizes) {
    const Value *v = s->in[input];
    if (!v) return true;
    bool fits = rank_of(v) <= rank;
    for (int i = 1; fits && i <= rank_of(v); i++)
        fits = !dim_differs(dim_at(v, -i), dim_of(1)) || !dim_differs(dim_at(v, -i), sizes[rank - i]);
    return REQUIRE(s, fits, "input '%s' must broadcast to %s", input_name(s, input), sizes_text(s, input, rank, sizes));
}

Dim expect_divisible(Infer *s, Dim whole, Dim parts, const char *what) {
    if (dim_is(parts, 0) || dim_differs(dim_mod(whole, parts), dim_of(0)))
        reject(s, "%s (%s) must be a multiple of %s", what, dim_text(s->scratch, whole), dim_text(s->scratch, parts));
    return dim_floor_div(whole, parts);
}

bool expect_at_least(Infer *s, const char *attribute, int64_t least) {
    int64_t value = attr_int(s->node, attribute);
    return REQUIRE(s, !has_attr(s->node, attribute) || (value >= least && value <= INT32_MAX),
                   "'%s' cannot be %" PRId64, attribute, value);
}

bool expect_distinct_axes(Infer *s) {
    Ints axes = attr_ints(s->node, "axes");
    unsigned seen = 0;
    for (int64_t i = 0; i < axes.count && !failed(s->model->cx); i++) {
        unsigned bit = 1U << need_axis(s, axes.at[i], rank_of(s->in[0]));
        if (seen & bit) reject(s, "an axis is listed twice");
        seen |= bit;
    }
    return !failed(s->model->cx);
}

int attr_choice(const Node *n, const char *attribute, const char *const *names) {
    for (int i = 0; names[i]; i++)
        if (attr_is(n, attribute, names[i])) return i;
    return -1;
}

bool expect_choice(Infer *s, const char *attribute, const char *const *names) {
    return REQUIRE(s, attr_choice(s->node, attribute, names) >= 0, "'%s' cannot be \"%s\"", attribute,
                   attr_string(s->node, attribute));
}

bool inputs_are_known(Builder *b, const Node *n) {
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && (!dtype_of(n->in[i]) || rank_of(n->in[i]) == UNKNOWN_RANK))
            refuse(b, "the rank or the dtype of input %d is not known" FIX_SIZES, i);
    return !failed(b->cx);
}

Value *along_axis(Builder *b, Value *vector, int axis, int rank) {
    return vector && rank_of(vector) ? pad_rank_back(b, vector, rank - axis) : vector;
}

Value *plus_optional(Builder *b, Value *x, Value *y) { return x && y ? Add(b, x, y) : x ? x : y; }
Value *times_optional(Builder *b, Value *x, Value *y) { return x && y ? Mul(b, x, y) : x ? x : y; }
Value *times_number(Builder *b, Value *x, double factor) { return factor == 1 ? x : Mul(b, x, factor); }

Value *pad_along(Builder *b, Value *x, int axis, Value *before, Value *after, double fill) {
    int64_t zeros[MAX_RANK] = {0}, first = -1, last = -1;
    if (known_int(b->arena, before, &first) && known_int(b->arena, after, &last) && !first && !last) return x;
    Ints leading = {zeros, axis}, trailing = {zeros, max_int(rank_of(x) - axis - 1, 0)};
    Value *amounts = SIZES(b, leading, before, trailing, leading, after, trailing);
    return OP(b, Pad, x, amounts, fill ? scalar_float(b, dtype_of(x), fill) : NULL);
}

Value *pad_or_cut(Builder *b, Value *x, int axis, Value *before, Value *after) {
    x = pad_along(b, x, axis, Max(b, before, 0), Max(b, after, 0), 0);
    return slice_axis(b, x, axis, Max(b, Neg(b, before), 0), Add(b, size_value(b, x, axis), Min(b, after, 0)), 1);
}

Value *count_between(Builder *b, Value *x, int from, int to) {
    Value *count = from < to ? size_value(b, x, from) : scalar_int(b, I64, 1);
    for (int axis = from + 1; axis < to; axis++) count = Mul(b, count, size_value(b, x, axis));
    return count;
}

/* Resize in any mode, as gathers and weighted sums. Indices and weights are built from ops too, so they fold where the
 * sizes are numbers and are computed at run time where they are not. */
#include "ops/nn_shared.h"
#include "ops/resize.h"
#include "ops/sampling.h"

/* One axis, as rank-0 floats. */
typedef struct {
    Value *in, *out, *scale;
    Value *count; /* `out`, as an integer */
} Stretch;

static Value *given_entry(Builder *b, const Node *n, const Resizing *r, int axis) {
    return select_index(b, n->in[r->by_sizes ? RESIZE_SIZES : RESIZE_SCALES], 0, r->at[axis].entry);
}

static Value *common_scale(Builder *b, const Node *n, const Resizing *r) {
    Value *common = NULL;
    for (int axis = 0; axis < r->rank; axis++) {
        if (r->at[axis].entry < 0) continue;
        Value *in = cast_to(b, size_value(b, n->in[RESIZE_X], axis), F32);
        Value *scale = Div(b, cast_to(b, given_entry(b, n, r, axis), F32), in);
        common = common ? APPLY(b, r->aspect == ASPECT_NOT_LARGER ? &op_Min : &op_Max, common, scale) : scale;
    }
    return common;
}

static Stretch stretch_of(Builder *b, const Node *n, const Resizing *r, int axis, DType dtype) {
    Value *in = cast_to(b, size_value(b, n->in[RESIZE_X], axis), F32), *given = given_entry(b, n, r, axis);
    bool exact = r->by_sizes && r->aspect == ASPECT_STRETCH;
    Value *scale = r->by_sizes && !exact ? common_scale(b, n, r) : given;
    Value *count = exact ? given : cast_to(b, Add(b, Mul(b, in, scale), r->by_sizes ? 0.5 : 0), I64);
    if (dim_is_static(r->at[axis].out)) count = scalar_int(b, I64, r->at[axis].out.value);
    Stretch s = {.in = cast_to(b, in, dtype), .out = cast_to(b, count, dtype), .count = count};
    s.scale = exact ? Div(b, s.out, s.in) : cast_to(b, scale, dtype);
    return s;
}

static Value *cropped_positions(Builder *b, Value *roi, int first, int second, const Stretch *s, Value *index) {
    roi = cast_to(b, roi, dtype_of(index));
    Value *start = select_index(b, roi, 0, first), *extent = Sub(b, select_index(b, roi, 0, second), start);
    Value *last = Sub(b, s->in, 1), *single = Less(b, s->out, 2);
    Value *along = Mul(b, Mul(b, Where(b, single, 0.5, index), extent), last);
    return Add(b, Mul(b, start, last), Div(b, along, Max(b, Sub(b, s->out, 1), 1)));
}

/* Where each element of the result lies in the input. */
static Value *source_positions(Builder *b, const Node *n, const Resizing *r, int axis, const Stretch *s) {
    Value *index = cast_to(b, iota(b, s->count), dtype_of(s->in));
    Value *centre = Div(b, Add(b, index, 0.5), s->scale), *half_pixel = Sub(b, centre, 0.5);
    int entry = r->at[axis].entry;
    switch (r->coordinates) {
    case ASYMMETRIC: return Div(b, index, s->scale);
    case ALIGN_CORNERS: return Div(b, Mul(b, index, Sub(b, s->in, 1)), Max(b, Sub(b, s->out, 1), 1));
    case PYTORCH_HALF_PIXEL: return Where(b, Less(b, s->out, 2), 0, half_pixel);
    case HALF_PIXEL_SYMMETRIC: return Add(b, half_pixel, Mul(b, Sub(b, s->in, Div(b, s->out, s->scale)), 0.5));
    case TF_HALF_PIXEL_FOR_NN: return centre;
    case TF_CROP_AND_RESIZE: return cropped_positions(b, n->in[RESIZE_ROI], entry, r->entries + entry, s, index);
    default: return half_pixel;
    }
}

static Value *gather_clamped(Builder *b, Value *x, int axis, Value *positions, const Stretch *s) {
    return OP(b, Gather, x, cast_to(b, Clip(b, positions, 0, Sub(b, s->in, 1)), I64), ATTR("axis", axis));
}

/* As in ONNX Runtime, what is this near to the middle counts as a tie. */
static Value *nearest_positions(Builder *b, Value *positions, ResizeRounding rounding) {
    static const double TIE = 1e-6;
    if (rounding == ROUND_CEIL) return Ceil(b, positions);
    Value *below = Floor(b, positions);
    if (rounding == ROUND_FLOOR) return below;
    Value *goes_up = Greater(b, Sub(b, positions, below), rounding == ROUND_PREFER_CEIL ? 0.5 - TIE : 0.5 + TIE);
    return Add(b, below, cast_to(b, goes_up, dtype_of(below)));
}

/* A few taps are gathered one by one, which keeps the rank and needs no reduction. */
static Value *weighted_sum(Builder *b, Value *x, int axis, Value *taps, Value *weights, const Stretch *s) {
    enum { FEW_TAPS = 4 };
    int64_t count = size_at(taps, 0);
    if (count < 0 || count > FEW_TAPS) {
        Value *terms = Mul(b, gather_clamped(b, x, axis, taps, s), pad_rank_back(b, weights, rank_of(x) - axis + 1));
        return reduce_axes(b, &op_ReduceSum, terms, INTS(axis), false);
    }
    Value *sum = NULL;
    for (int64_t i = 0; i < count; i++) {
        Value *weight = along_axis(b, select_index(b, weights, 0, i), axis, rank_of(x));
        sum = plus_optional(b, sum, Mul(b, gather_clamped(b, x, axis, select_index(b, taps, 0, i), s), weight));
    }
    return sum;
}

/* Antialiasing widens the filter by as much as the axis shrinks. */
static Value *weighted_taps(Builder *b, const Node *n, const Resizing *r, Value *x, int axis, Value *positions,
                            const Stretch *s) {
    Value *sharpness = r->antialias ? Min(b, s->scale, 1) : scalar_float(b, dtype_of(x), 1);
    Value *reach = cast_to(b, Ceil(b, Div(b, r->mode == RESIZE_CUBIC ? 2 : 1, sharpness)), I64);
    Value *steps = cast_to(b, OP(b, Range, Sub(b, 1, reach), Add(b, reach, 1), 1), dtype_of(x));
    Value *taps = Add(b, pad_rank_back(b, steps, 2), Floor(b, positions)); /* [taps, out] */
    Value *distance = Mul(b, Abs(b, Sub(b, taps, positions)), sharpness);
    Value *weights = r->mode == RESIZE_CUBIC ? cubic_weight(b, distance, attr_float(n, "cubic_coeff_a"))
                                             : Max(b, Sub(b, 1, distance), 0);
    if (r->exclude_outside) weights = Where(b, lies_between(b, taps, 0, Sub(b, s->in, 1)), weights, 0);
    if (r->exclude_outside || r->antialias) {
        Value *total = reduce_axes(b, &op_ReduceSum, weights, INTS(0), true);
        weights = Div(b, weights, Where(b, Equal(b, total, 0), 1, total));
    }
    return weighted_sum(b, x, axis, taps, weights, s);
}

static Value *resize_axis(Builder *b, const Node *n, const Resizing *r, Value *x, int axis) {
    if (dim_is(r->at[axis].out, 0)) return slice_ints(b, x, axis, 0, 0, 1);
    bool nearest = r->mode == RESIZE_NEAREST;
    Stretch s = stretch_of(b, n, r, axis, nearest ? F32 : dtype_of(x));
    Value *positions = source_positions(b, n, r, axis, &s);
    x = nearest ? gather_clamped(b, x, axis, nearest_positions(b, positions, r->rounding), &s)
                : weighted_taps(b, n, r, x, axis, positions, &s);
    if (r->coordinates != TF_CROP_AND_RESIZE) return x;
    Value *inside = along_axis(b, lies_between(b, positions, 0, Sub(b, s.in, 1)), axis, r->rank);
    return Where(b, inside, x, scalar_float(b, dtype_of(x), attr_float(n, "extrapolation_value")));
}

/* The last axis goes first: gathering along it is the dearest, and an image is usually still small then. */
Value *resize_by_gathers(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Resizing r = resizing_of(b->arena, n);
    DType dtype = dtype_of(n->in[RESIZE_X]);
    Value *x = r.mode == RESIZE_NEAREST ? n->in[RESIZE_X] : to_working_dtype(b, n->in[RESIZE_X]);
    for (int axis = r.rank - 1; axis >= 0; axis--)
        if (r.at[axis].changes) x = resize_axis(b, n, &r, x, axis);
    if (dtype_of(x) != dtype && is_integer(dtype)) x = Clip(b, OP(b, Round, x), dtype_min(dtype), dtype_max(dtype));
    return cast_to(b, x, dtype);
}

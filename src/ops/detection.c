/* The ops of object detectors: pooling over regions, and suppressing boxes that overlap. */
#include "ops/nn_shared.h"
#include "ops/sampling.h"

#include <math.h>
#include <stdlib.h>

/* One axis of all regions. Values are [regions, bins, samples], or broadcast to that. Where regions need different
 * numbers of samples, all take the largest, and repeat their last. */
typedef struct {
    Value *start, *end, *bin, *size;
} RegionAxis;

static RegionAxis region_axis(Builder *b, const Node *n, Value *x, int axis, int64_t bins) {
    Value *corners = Mul(b, pad_rank_back(b, cast_to(b, n->in[1], dtype_of(x)), 4), attr_float(n, "spatial_scale"));
    Value *bin = pad_rank_back(b, cast_to(b, iota(b, scalar_int(b, I64, bins)), dtype_of(x)), 2);
    return (RegionAxis){.start = select_index(b, corners, 1, -3 - axis),
                        .end = select_index(b, corners, 1, -1 - axis),
                        .bin = bin,
                        .size = cast_to(b, size_value(b, x, 2 + axis), dtype_of(x))};
}

/* 0, 1... below the largest of `counts`, and at least one. */
static Value *sample_numbers(Builder *b, Value *counts) {
    Value *all = concat(b, VALUES(merge_axes(b, cast_to(b, counts, I64), 0, rank_of(counts)), SIZES(b, 1)), 0);
    return cast_to(b, iota(b, reduce_axes(b, &op_ReduceMax, all, INTS(0), false)), dtype_of(counts));
}

static Value *reduce_samples(Builder *b, Value *y, int axis, Value *bins_and_samples, bool largest) {
    return reduce_axes(b, largest ? &op_ReduceMax : &op_ReduceSum, split_axis(b, y, axis, bins_and_samples),
                       INTS(axis + 1), false);
}

static Value *pool_regions(Builder *b, Value *x, Value *image, AxisTaps *axes, bool largest) {
    Value *sizes[2];
    for (int axis = 0; axis < 2; axis++) {
        AxisTaps *t = &axes[axis];
        sizes[axis] = sizes_value(b, t->index[0], 1, 3);
        for (int i = 0; i < t->count; i++) {
            t->index[i] = Unsqueeze(b, merge_axes(b, t->index[i], 1, 3), INTS(2 - axis));
            t->weight[i] = Unsqueeze(b, merge_axes(b, t->weight[i], 1, 3), INTS(2 - axis));
        }
    }
    Value *y = sample_image(b, x, pad_rank_back(b, image, 3), axes, largest ? &op_Max : &op_Add);
    return move_axis(b, reduce_samples(b, reduce_samples(b, y, 2, sizes[1], largest), 1, sizes[0], largest), 3, 1);
}

/* Evaluating a decomposition keeps all its intermediate tensors, so many regions are taken a few at a time. */
enum { REGIONS_AT_ONCE = 32 };

static bool has_too_many_regions(const Builder *b, const Node *n) {
    return b->folding == FOLD_EVERYTHING && size_at(n->in[1], 0) > REGIONS_AT_ONCE;
}

static Value *in_batches(Builder *b, const Node *n) {
    VEC(Value *) parts = {0};
    for (int64_t first = 0; first < size_at(n->in[1], 0); first += REGIONS_AT_ONCE) {
        Value *in[3] = {n->in[0]};
        for (int i = 1; i < n->in_count; i++) in[i] = slice_ints(b, n->in[i], 0, first, first + REGIONS_AT_ONCE, 1);
        Value *part = APPLY(b, n->op, ((Values){in, n->in_count}), n->attrs);
        PUSH(b->arena, parts, part);
    }
    return concat(b, (Values){parts.at, (int)parts.count}, 0);
}

static void roi_align_shape(Infer *s) {
    if (!expect_rank(s, 0, 4, 4) || !expect_rank(s, 2, 1, 1) || !EXPECT_SIZES(s, 1, dim_at(s->in[2], 0), dim_of(4)) ||
        !expect_choice(s, "mode", CHOICES("avg", "max")) ||
        !expect_choice(s, "coordinate_transformation_mode", CHOICES("half_pixel", "output_half_pixel")) ||
        !expect_at_least(s, "output_height", 1) || !expect_at_least(s, "output_width", 1) ||
        !expect_at_least(s, "sampling_ratio", INT32_MIN))
        return;
    SET_SIZES(s, 0, dim_at(s->in[1], 0), dim_at(s->in[0], 1), dim_of(attr_int(s->node, "output_height")),
              dim_of(attr_int(s->node, "output_width")));
}

static AxisTaps aligned_taps(Builder *b, const Node *n, Value *x, int axis) {
    int64_t bins = attr_int(n, axis ? "output_width" : "output_height"), ratio = attr_int(n, "sampling_ratio");
    bool shifted = attr_is(n, "coordinate_transformation_mode", "half_pixel");
    RegionAxis r = region_axis(b, n, x, axis, bins);
    Value *start = shifted ? Sub(b, r.start, 0.5) : r.start;
    Value *width = Div(b, shifted ? Sub(b, Sub(b, r.end, 0.5), start) : Max(b, Sub(b, r.end, start), 1), bins);
    Value *count = ratio > 0 ? scalar_int(b, dtype_of(x), ratio) : Ceil(b, width), *divisor = Max(b, count, 1);
    Value *number = sample_numbers(b, count), *sample = Min(b, number, Sub(b, divisor, 1));
    Value *position = Add(b, Add(b, start, Mul(b, r.bin, width)), Div(b, Mul(b, Add(b, sample, 0.5), width), divisor));
    bool largest = attr_is(n, "mode", "max");
    Value *counts = And(b, lies_between(b, position, -1, r.size), Less(b, largest ? sample : number, count));
    Value *share = Where(b, counts, largest ? scalar_int(b, dtype_of(x), 1) : Div(b, 1, divisor), 0),
          *last = Sub(b, r.size, 1);
    position = Clip(b, Where(b, counts, position, 0), 0, last);
    Value *low = Floor(b, position), *upper = Mul(b, Sub(b, position, low), share);
    return (AxisTaps){
        .count = 2, .index = {low, Min(b, Add(b, low, 1), last)}, .weight = {Sub(b, share, upper), upper}};
}

/* In max mode it takes the largest of the four weighted corners, not of their sum: so ONNX defines it. */
static Value *roi_align(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    if (has_too_many_regions(b, n)) return in_batches(b, n);
    Value *x = to_working_dtype(b, n->in[0]);
    AxisTaps axes[] = {aligned_taps(b, n, x, 0), aligned_taps(b, n, x, 1)};
    return cast_to(b, pool_regions(b, x, n->in[2], axes, attr_is(n, "mode", "max")), dtype_of(n->in[0]));
}

static void max_roi_pool_shape(Infer *s) {
    Ints bins = attr_ints(s->node, "pooled_shape");
    if (expect_rank(s, 0, 4, 4) && EXPECT_SIZES(s, 1, dim_unknown(), dim_of(5)) &&
        REQUIRE(s, bins.count == 2 && checked_count(bins) > 0, "'pooled_shape' must be two positive sizes"))
        SET_SIZES(s, 0, dim_at(s->in[1], 0), dim_at(s->in[0], 1), dim_of(bins.at[0]), dim_of(bins.at[1]));
}

static Value *round_half_away(Builder *b, Value *x) { return Mul(b, Sign(b, x), Floor(b, Add(b, Abs(b, x), 0.5))); }

static AxisTaps whole_pixel_taps(Builder *b, const Node *n, Value *x, int axis) {
    int64_t bins = attr_ints(n, "pooled_shape").at[axis];
    RegionAxis r = region_axis(b, n, x, axis, bins);
    Value *start = round_half_away(b, r.start);
    Value *width = Div(b, Max(b, Add(b, Sub(b, round_half_away(b, r.end), start), 1), 1), bins);
    Value *first = Clip(b, Add(b, start, Floor(b, Mul(b, r.bin, width))), 0, r.size);
    Value *end = Clip(b, Add(b, start, Ceil(b, Mul(b, Add(b, r.bin, 1), width))), 0, r.size);
    Value *index = Min(b, Add(b, first, sample_numbers(b, Sub(b, end, first))), Sub(b, end, 1));
    Value *inside = GreaterOrEqual(b, index, first); /* An empty bin gives 0. */
    return (AxisTaps){.count = 1, .index = {Where(b, inside, index, 0)}, .weight = {cast_to(b, inside, dtype_of(x))}};
}

static Value *max_roi_pool(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    if (has_too_many_regions(b, n)) return in_batches(b, n);
    Value *x = to_working_dtype(b, n->in[0]), *image = cast_to(b, select_index(b, n->in[1], 1, 0), I64);
    AxisTaps axes[] = {whole_pixel_taps(b, n, x, 0), whole_pixel_taps(b, n, x, 1)};
    return cast_to(b, pool_regions(b, x, image, axes, true), dtype_of(n->in[0]));
}

enum { NMS_BOXES, NMS_SCORES, NMS_MOST, NMS_OVERLAP, NMS_LEAST_SCORE };

static void suppression_shape(Infer *s) {
    if (!expect_rank(s, NMS_SCORES, 3, 3)) return;
    EXPECT_SIZES(s, NMS_BOXES, dim_at(s->in[NMS_SCORES], 0), dim_at(s->in[NMS_SCORES], 2), dim_of(4));
    for (int i = NMS_MOST; i <= NMS_LEAST_SCORE; i++)
        if (s->in[i] && dim_differs(count_of(s->in[i]), dim_of(1))) reject(s, "input %d must be one number", i);
    SET_SIZES(s, 0, dim_unknown(), dim_of(3));
}

typedef struct {
    float low[2], high[2], score;
    int64_t index;
} Box;

static Box box_at(const float *corners, bool centred, float score, int64_t index) {
    Box box = {.score = score, .index = index};
    for (int i = 0; i < 2; i++) {
        box.low[i] = centred ? corners[i] - corners[2 + i] / 2 : fminf(corners[i], corners[2 + i]);
        box.high[i] = centred ? corners[i] + corners[2 + i] / 2 : fmaxf(corners[i], corners[2 + i]);
    }
    return box;
}

static int by_falling_score(const void *first, const void *second) {
    const Box *a = first, *b = second;
    return a->score != b->score ? (a->score < b->score ? 1 : -1) : a->index < b->index ? -1 : 1;
}

static float box_area(const Box *box) { return (box->high[0] - box->low[0]) * (box->high[1] - box->low[1]); }

static bool boxes_overlap(const Box *a, const Box *b, float threshold) {
    float shared = 1;
    for (int i = 0; i < 2; i++) shared *= fmaxf(fminf(a->high[i], b->high[i]) - fmaxf(a->low[i], b->low[i]), 0);
    return shared > 0 && shared / (box_area(a) + box_area(b) - shared) > threshold;
}

/* Moves the boxes that stay to the front, and counts them. */
static int64_t suppress(Box *boxes, int64_t count, int64_t most, float threshold) {
    int64_t kept = 0;
    qsort(boxes, (size_t)count, sizeof *boxes, by_falling_score);
    for (int64_t i = 0; i < count && kept < most; i++) {
        int64_t other = 0;
        while (other < kept && !boxes_overlap(&boxes[other], &boxes[i], threshold)) other++;
        if (other == kept) boxes[kept++] = boxes[i];
    }
    return kept;
}

static void suppression_eval(Eval *e) {
    const float *corners = in_f32(e, NMS_BOXES), *scores = in_f32(e, NMS_SCORES), *least = in_f32(e, NMS_LEAST_SCORE);
    int64_t classes = e->in[NMS_SCORES]->sizes[1], count = e->in[NMS_SCORES]->sizes[2];
    int64_t most = e->in[NMS_MOST] ? *in_ints(e, NMS_MOST) : 0;
    float threshold = e->in[NMS_OVERLAP] ? *in_f32(e, NMS_OVERLAP) : 0;
    bool centred = attr_int(e->node, "center_point_box");
    Box *boxes = NEW(e->scratch, Box, count);
    VEC(int64_t) rows = {0};
    for (int64_t list = 0; count && list < e->in[NMS_SCORES]->sizes[0] * classes; list++, scores += count) {
        int64_t image = list / classes, candidates = 0;
        for (int64_t i = 0; i < count; i++)
            if (least ? scores[i] > *least : !isnan(scores[i]))
                boxes[candidates++] = box_at(corners + (image * count + i) * 4, centred, scores[i], i);
        for (int64_t i = 0, kept = suppress(boxes, candidates, most, threshold); i < kept; i++) {
            PUSH(e->scratch, rows, image);
            PUSH(e->scratch, rows, list % classes);
            PUSH(e->scratch, rows, boxes[i].index);
        }
    }
    e->out[0] = tensor_from_ints(e->keep, I64, INTS(rows.count / 3, 3), rows.at);
}

DEFINE_OP(RoiAlign,
          "(x: T, rois: T, batch_indices: i64) {coordinate_transformation_mode: string = \"half_pixel\", "
          "mode: string = \"avg\", output_height: int = 1, output_width: int = 1, sampling_ratio: int = 0, "
          "spatial_scale: float = 1} -> T; T: float",
          .shape = roi_align_shape, .decompose = roi_align);
DEFINE_OP(MaxRoiPool, "(x: T, rois: T) {pooled_shape: ints, spatial_scale: float = 1} -> T; T: float",
          .shape = max_roi_pool_shape, .decompose = max_roi_pool);
DEFINE_OP(NonMaxSuppression,
          "(boxes: f32, scores: f32, max_output_boxes_per_class?: i64, iou_threshold?: f32, score_threshold?: f32) "
          "{center_point_box: int = 0} -> i64",
          .shape = suppression_shape, .eval = suppression_eval);

/* Resampling of up to two axes, where TFLite's kernels sample as the node does. Anything else is decomposed. */
#include "ops/resize.h"
#include "write/tflite/rules.h"

#include <math.h>

typedef struct {
    bool linear, align_corners, half_pixel;
    int axis;     /* the first of the two; where there are three axes, the last is alone */
    Value *sizes; /* their new sizes */
} Resampling;

static Value *resample(Builder *b, const Node *n, Resampling r) {
    Value *x = n->in[0];
    Dims dims = dims_of(n->out[0]);
    bool row = dims.rank == 3, last = r.axis == 1;
    if (row) {
        x = Unsqueeze(b, x, INTS(2));
        dims = (Dims){4, {dims.at[0], dims.at[1], dim_of(1), dims.at[2]}};
    }
    if (!last) {
        x = permute(b, x, INTS(0, 2, 3, 1));
        dims = (Dims){4, {dims.at[0], dims.at[2], dims.at[3], dims.at[1]}};
    }
    Value *sizes = cast_to(b, row ? SIZES(b, 1, r.sizes) : r.sizes, I32);
    Value *y = BUILTIN(b, r.linear ? TFL_RESIZE_BILINEAR : TFL_RESIZE_NEAREST_NEIGHBOR, with_dims(x, &dims), x, sizes,
                       ATTR("align_corners", r.align_corners), ATTR("half_pixel_centers", r.half_pixel));
    if (!last) y = permute(b, y, INTS(0, 3, 1, 2));
    return row ? Squeeze(b, y, INTS(2)) : y;
}

static bool is_image(const Value *x) { return dtype_of(x) == F32 && (rank_of(x) == 3 || rank_of(x) == 4); }
static bool repeats(const ResizeAxis *a) { return !a->changes || (a->scale >= 1 && a->scale == trunc(a->scale)); }

/* Kernels space their samples by the ratio of the sizes, whatever scale was asked for. */
static bool samples_by_sizes(const Resizing *r, const ResizeAxis *a) {
    if (r->coordinates == PYTORCH_HALF_PIXEL && a->changes && !dim_less(dim_of(1), a->out) && !repeats(a)) return false;
    if (r->antialias && r->mode == RESIZE_LINEAR && a->changes && a->scale < 1) return false;
    if (r->mode == RESIZE_NEAREST && r->coordinates == ASYMMETRIC && !nearest_is_certain(a, r->by_sizes)) return false;
    if (r->by_sizes || repeats(a)) return true;
    return dim_is_static(a->in) && dim_is_static(a->out) && (double)a->in.value * a->scale == (double)a->out.value;
}

static bool find_sampling(const Resizing *r, bool whole_factors, Resampling *s) {
    ResizeCoordinates c = r->coordinates;
    s->linear = r->mode == RESIZE_LINEAR;
    s->align_corners = c == ALIGN_CORNERS;
    s->half_pixel = c == HALF_PIXEL || c == PYTORCH_HALF_PIXEL || c == HALF_PIXEL_SYMMETRIC;
    if (r->mode == RESIZE_CUBIC || r->aspect != ASPECT_STRETCH || c == TF_CROP_AND_RESIZE) return false;
    if (s->linear) return c != TF_HALF_PIXEL_FOR_NN;
    if (c == ASYMMETRIC || c == TF_HALF_PIXEL_FOR_NN) {
        s->half_pixel = c == TF_HALF_PIXEL_FOR_NN;
        return r->rounding == ROUND_FLOOR;
    }
    /* Whole factors put no sample on a tie, where the ways to round differ. */
    bool rounds = r->rounding == ROUND_PREFER_CEIL || r->rounding == ROUND_PREFER_FLOOR;
    return s->half_pixel && whole_factors && rounds;
}

static Value *resize(Builder *b, Node *n) {
    Value *x = n->in[RESIZE_X], *sizes[2] = {0};
    if (!is_image(x)) return NULL;
    Resizing r = resizing_of(b->arena, n);
    Resampling s = {.axis = r.rank == 4 && r.at[1].changes ? 1 : 2};
    bool whole_factors = true;
    for (int i = 0; i < r.rank; i++) {
        const ResizeAxis *a = &r.at[i];
        bool spatial = i == s.axis || i == s.axis + 1;
        if (spatial ? !samples_by_sizes(&r, a) : a->changes) return NULL;
        whole_factors &= repeats(a);
        if (!spatial) continue;
        if (dim_is_static(a->out))
            sizes[i - s.axis] = scalar_int(b, I64, a->out.value);
        else if (repeats(a))
            sizes[i - s.axis] = Mul(b, size_value(b, x, i), a->changes ? a->scale : 1);
        else
            sizes[i - s.axis] = select_index(b, n->in[RESIZE_SIZES], 0, a->entry);
    }
    s.sizes = join_sizes(b, (Values){sizes, 2});
    return find_sampling(&r, whole_factors, &s) ? resample(b, n, s) : NULL;
}

static Value *interpolate_by_sizes(Builder *b, Node *n) {
    Floats scales = attr_floats(n, "scales");
    bool linear = attr_is(n, "mode", "linear"), exact = attr_is(n, "mode", "nearest-exact");
    bool corners = linear && attr_int(n, "align_corners");
    if (!is_image(n->in[0]) || attr_int(n, "antialias") || !(linear || exact || attr_is(n, "mode", "nearest")))
        return NULL;
    for (int64_t i = 0; i < scales.count; i++)
        if (scales.at[i] != trunc(scales.at[i]) && !corners) return NULL;
    return resample(b, n,
                    (Resampling){.linear = linear,
                                 .align_corners = corners,
                                 .half_pixel = exact || (linear && !corners),
                                 .axis = 2,
                                 .sizes = n->in[1]});
}

const Rule resize_rules[] = {
    {.id = "tflite-resize", .op = &op_Resize, .apply = resize},
    {.id = "tflite-resize", .op = &op_Interpolate, .apply = interpolate_by_sizes},
    {0},
};

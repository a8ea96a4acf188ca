#include "ops/resize.h"

#include "ops/nn_shared.h"

#include <math.h>

static const char *const MODES[] = {"nearest", "linear", "cubic", NULL};
static const char *const ROUNDINGS[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};
static const char *const ASPECTS[] = {"stretch", "not_larger", "not_smaller", NULL};
static const char *const COORDINATES[] = {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",   "align_corners",
                                          "asymmetric", "tf_crop_and_resize",   "tf_half_pixel_for_nn", NULL};

static const double LARGEST_SIZE = 0x1p56;

/* Before opset 13 an empty tensor stood for an absent one. */
static bool is_given(const Value *v) { return v && !dim_is(count_of(v), 0); }

/* Runtimes multiply in f32. A symbolic size has a formula only where that product is exact. */
static Dim scaled_size(Dim in, double scale) {
    double size = (float)in.value * (float)scale, steps = scale * 1024;
    if (scale == 1) return in;
    if (!(scale > 0 && steps < LARGEST_SIZE && size < LARGEST_SIZE)) return dim_unknown();
    if (dim_is_static(in)) return dim_of((int64_t)size);
    return steps == floor(steps) ? dim_floor_div(dim_times(in, (int64_t)steps), dim_of(1024)) : dim_unknown();
}

static void read_scales(Arena *scratch, const Value *scales, Resizing *r) {
    const double *known = is_constant(scales) ? tensor_floats(scratch, scales->tensor) : NULL;
    for (ResizeAxis *a = r->at; a < r->at + r->rank; a++) {
        if (a->entry < 0) continue;
        a->scale = known ? known[a->entry] : 0;
        a->out = scaled_size(a->in, a->scale);
    }
}

static double size_ratio(Dim out, Dim in) {
    if (dim_equal(out, in)) return 1;
    if (dim_is_static(out) && dim_is_static(in)) return in.value ? (double)out.value / (double)in.value : 0;
    Dim times = dim_floor_div(out, in);
    return dim_is_static(times) ? (double)times.value : 0;
}

static void keep_aspect(Resizing *r) {
    double scale = r->aspect == ASPECT_NOT_LARGER ? INFINITY : 0;
    bool known = true;
    for (const ResizeAxis *a = r->at; a < r->at + r->rank; a++) {
        if (a->entry < 0) continue;
        known &= dim_is_static(a->in) && dim_is_static(a->out);
        scale = r->aspect == ASPECT_NOT_LARGER ? fmin(scale, a->scale) : fmax(scale, a->scale);
    }
    for (ResizeAxis *a = r->at; a < r->at + r->rank; a++) {
        if (a->entry < 0) continue;
        double size = scale * (double)a->in.value + 0.5;
        a->scale = known ? scale : 0;
        a->out = known && fabs(size) < LARGEST_SIZE ? dim_of((int64_t)size) : dim_unknown();
    }
}

static void read_sizes(Arena *scratch, const Value *sizes, Resizing *r) {
    DimList list;
    bool listed = known_dims(scratch, sizes, &list);
    for (ResizeAxis *a = r->at; a < r->at + r->rank; a++) {
        if (a->entry < 0) continue;
        a->out = listed ? list.at[a->entry] : dim_unknown();
        a->scale = size_ratio(a->out, a->in);
    }
    if (r->aspect != ASPECT_STRETCH) keep_aspect(r);
}

Resizing resizing_of(Arena *scratch, const Node *n) {
    Ints axes = attr_ints(n, "axes");
    int rank = rank_of(n->in[RESIZE_X]);
    Resizing r = {
        .mode = attr_choice(n, "mode", MODES),
        .rounding = attr_choice(n, "nearest_mode", ROUNDINGS),
        .coordinates = attr_choice(n, "coordinate_transformation_mode", COORDINATES),
        .aspect = attr_choice(n, "keep_aspect_ratio_policy", ASPECTS),
        .antialias = attr_int(n, "antialias") && !attr_is(n, "mode", "nearest"),
        .exclude_outside = attr_int(n, "exclude_outside"),
        .by_sizes = is_given(n->in[RESIZE_SIZES]),
        .entries = axes.count ? (int)axes.count : rank,
        .rank = rank,
    };
    for (int i = 0; i < rank; i++) {
        Dim size = dim_at(n->in[RESIZE_X], i);
        r.at[i] = (ResizeAxis){.entry = axes.count ? -1 : i, .in = size, .out = size, .scale = 1};
    }
    for (int i = 0; i < axes.count; i++) r.at[(axes.at[i] + rank) % rank].entry = i;
    if (r.by_sizes)
        read_sizes(scratch, n->in[RESIZE_SIZES], &r);
    else
        read_scales(scratch, n->in[RESIZE_SCALES], &r);
    for (ResizeAxis *a = r.at; a < r.at + rank; a++)
        a->changes = a->entry >= 0 && (a->scale != 1 || r.coordinates == TF_CROP_AND_RESIZE);
    return r;
}

static bool check_resize_inputs(Infer *s) {
    Ints axes = attr_ints(s->node, "axes");
    if (!expect_distinct_axes(s)) return false;
    Dim entries = dim_of(axes.count ? axes.count : rank_of(s->in[RESIZE_X]));
    const Value *scales = s->in[RESIZE_SCALES];
    bool by_sizes = is_given(s->in[RESIZE_SIZES]);
    bool crops = attr_is(s->node, "coordinate_transformation_mode", COORDINATES[TF_CROP_AND_RESIZE]);
    return REQUIRE(s, by_sizes ? !is_given(scales) || !is_static(scales) : is_given(scales),
                   "it needs either 'scales' or 'sizes'") &&
           EXPECT_SIZES(s, by_sizes ? RESIZE_SIZES : RESIZE_SCALES, entries) &&
           (!crops || (REQUIRE(s, s->in[RESIZE_ROI], "cropping needs 'roi'") &&
                       EXPECT_SIZES(s, RESIZE_ROI, dim_times(entries, 2))));
}

static void resize_shape(Infer *s) {
    if (!expect_choice(s, "mode", MODES) || !expect_choice(s, "nearest_mode", ROUNDINGS) ||
        !expect_choice(s, "coordinate_transformation_mode", COORDINATES) ||
        !expect_choice(s, "keep_aspect_ratio_policy", ASPECTS) || !check_resize_inputs(s))
        return;
    Resizing r = resizing_of(s->scratch, s->node);
    Dims dims = {r.rank};
    for (int i = 0; i < r.rank; i++) {
        const ResizeAxis *a = &r.at[i];
        dims.at[i] = a->out;
        if (!r.by_sizes && is_constant(s->in[RESIZE_SCALES]) && !(a->scale > 0 && a->scale <= INT32_MAX))
            reject(s, "a scale cannot be %g", a->scale);
        if (dim_is(a->in, 0) && dim_differs(a->out, a->in)) reject(s, "axis %d is empty, and cannot grow", i);
    }
    set_dims(s, 0, &dims);
}

DEFINE_OP(Resize,
          "(x: T, roi?: float, scales?: f32, sizes?: i64) {antialias: int = 0, axes?: ints, "
          "coordinate_transformation_mode: string = \"half_pixel\", cubic_coeff_a: float = -0.75, "
          "exclude_outside: int = 0, extrapolation_value: float = 0, keep_aspect_ratio_policy: string = \"stretch\", "
          "mode: string = \"nearest\", nearest_mode: string = \"round_prefer_floor\"} -> T",
          .shape = resize_shape, .decompose = resize_by_gathers);

/* Layers that slide a window over images, or sample them. A signal is an image of one row, since the 2-D kernels are
 * the fast ones. */
#include "ops/query/window.h"
#include "ops/resize.h"
#include "write/ncnn/int8.h"
#include "write/ncnn/rules.h"

#include <math.h>

enum { DEFORM_OFFSET = 2, DEFORM_BIAS, DEFORM_MASK };

typedef struct {
    WindowAxis rows, columns;
} Plane;

static Plane plane_of(const Node *n) {
    Window w = window_of(n);
    return (Plane){w.rank == 2 ? w.at[0] : unit_window(), w.at[w.rank - 1]};
}

static bool is_planar(const Node *n) { return rank_of(n->in[0]) == 3 || rank_of(n->in[0]) == 4; }

static bool has_fixed_pads(const Node *n) {
    Window w = window_of(n);
    bool fixed = window_is_fixed(&w);
    for (int i = 0; fixed && i < w.rank; i++) fixed = w.at[i].before.value >= 0 && w.at[i].after.value >= 0;
    return fixed;
}

/* Convolutions. */

/* The parameters that all kinds share. */
static void set_convolution(Layer *l, const Node *n, const Value *bias) {
    Plane w = plane_of(n);
    set_parameters(l, "0=%d 1=%d 11=%d 2=%d 12=%d 3=%d 13=%d", (int)size_at(n->out[0], 1), (int)w.columns.kernel.value,
                   (int)w.rows.kernel.value, (int)w.columns.dilation, (int)w.rows.dilation, (int)w.columns.stride,
                   (int)w.rows.stride);
    if (has_fixed_pads(n))
        set_parameters(l, "4=%d 15=%d 14=%d 16=%d", (int)w.columns.before.value, (int)w.columns.after.value,
                       (int)w.rows.before.value, (int)w.rows.after.value);
    else
        set_parameters(l, "4=%d", attr_is(n, "auto_pad", "SAME_UPPER") ? PAD_SAME_UPPER : PAD_SAME_LOWER);
    set_parameters(l, "5=%d 6=%d", bias != NULL, (int)count_of(n->in[1]).value);
    if (attr_int(n, "group") > 1) set_parameters(l, "7=%d", (int)attr_int(n, "group"));
    l->activates = true;
}

static Blob *convolution(Plan *p, const Node *n, const char *type, const Value *bias) {
    const char *grouped = attr_int(n, "group") > 1 ? format(p->arena, "%sDepthWise", type) : type;
    Blob *y = apply(p, grouped, blob_as(p, n->in[0], image_shape(n->in[0])), image_shape(n->out[0]));
    set_convolution(y->layer, n, bias);
    return y;
}

static void add_filters(Plan *p, Layer *l, const Tensor *filters, const Value *bias) {
    add_weights(p, l, filters, 1, true);
    if (bias) add_weights(p, l, bias->tensor, 1, false);
}

static bool has_constant_filters(const Node *n, const Value *bias) {
    return is_constant(n->in[1]) && (!bias || is_constant(bias));
}

/* For a window shorter than its stride ncnn's SAME may pad by less than 0, which corrupts the heap if the other axis is
 * padded at all. */
static bool pads_as_same(const Node *n) {
    Plane w = plane_of(n);
    int64_t rows = window_span(&w.rows).value, columns = window_span(&w.columns).value;
    bool may_shrink = (rows < w.rows.stride && columns > 1) || (columns < w.columns.stride && rows > 1);
    return starts_with(attr_string(n, "auto_pad"), "SAME") && !may_shrink;
}

static bool fits_conv(Arena *a, const Node *n) {
    (void)a;
    return is_planar(n) && is_static(n->in[1]) && (has_fixed_pads(n) || pads_as_same(n));
}

static bool sees_one_pixel(const Node *n) {
    Dim channels = dim_at(n->in[0], 1), filters = dim_at(n->out[0], 1);
    return dim_equal(count_of(n->in[0]), channels) && dim_equal(count_of(n->out[0]), filters) &&
           dim_equal(count_of(n->in[1]), dim_mul(channels, filters)) && has_fixed_pads(n) &&
           !plane_of(n).rows.before.value && !plane_of(n).columns.before.value;
}

static Blob *emit_conv(Plan *p, const Node *n) {
    const Value *w = n->in[1], *bias = n->in[2];
    bool fixed = has_constant_filters(n, bias);
    bool in_int8 = fixed && runs_in_int8(p, n, w->tensor);
    if (fixed && !in_int8 && sees_one_pixel(n)) return inner_product(p, n->in[0], w->tensor, bias);
    Blob *y = convolution(p, n, "Convolution", bias);
    if (fixed) {
        add_filters(p, y->layer, w->tensor, bias);
        return in_int8 ? make_int8(p, n, y) : y;
    }
    Plane plane = plane_of(n);
    add_input(p, y->layer, blob_as(p, w, SHAPE(dim_at(w, 0), dim_at(w, 1), plane.rows.kernel, plane.columns.kernel)));
    if (bias) add_input(p, y->layer, blob_as(p, bias, SHAPE(count_of(bias))));
    set_parameters(y->layer, "19=1");
    return y;
}

static bool fits_transposed(Arena *a, const Node *n) {
    (void)a;
    return is_planar(n) && has_constant_filters(n, n->in[2]) && has_fixed_pads(n);
}

static Blob *emit_transposed(Plan *p, const Node *n) {
    const Tensor *w = n->in[1]->tensor;
    int64_t groups = attr_int(n, "group"), perm[MAX_RANK] = {0, 2, 1, 3, 4};
    int64_t sizes[] = {groups, w->sizes[0] / groups, w->sizes[1], w->sizes[2], w->sizes[3]};
    Tensor grouped = tensor_reshape(p->arena, w, (Ints){sizes, w->rank + 1}), filters = tensor_permute(&grouped, perm);
    Blob *y = convolution(p, n, "Deconvolution", n->in[2]);
    set_parameters(y->layer, "18=%d 19=%d", (int)plane_of(n).columns.overhang.value,
                   (int)plane_of(n).rows.overhang.value);
    add_filters(p, y->layer, &filters, n->in[2]);
    return y;
}

static bool fits_deformable(Arena *a, const Node *n) {
    (void)a;
    return rank_of(n->in[0]) == 4 && has_constant_filters(n, n->in[DEFORM_BIAS]) && has_fixed_pads(n) &&
           attr_int(n, "group") == 1 && attr_int(n, "offset_group") == 1;
}

static Blob *emit_deformable(Plan *p, const Node *n) {
    Blob *y = convolution(p, n, "DeformableConv2D", n->in[DEFORM_BIAS]);
    add_filters(p, y->layer, n->in[1]->tensor, n->in[DEFORM_BIAS]);
    for (int i = DEFORM_OFFSET; i <= DEFORM_MASK; i += DEFORM_MASK - DEFORM_OFFSET)
        if (n->in[i]) add_input(p, y->layer, blob_as(p, n->in[i], image_shape(n->in[i])));
    return y;
}

/* Pools. They treat all channels alike, so the batch joins those. */

static Shape planes_shape(const Value *v) {
    return SHAPE(product_between(v, 0, 2), rank_of(v) > 3 ? dim_at(v, 2) : dim_of(1), dim_at(v, -1));
}

static Blob *on_planes(Plan *p, const char *type, const Node *n) {
    return apply(p, type, blob_as(p, n->in[0], planes_shape(n->in[0])), planes_shape(n->out[0]));
}

static bool has_fixed_overhang(const Plane *w) {
    return dim_is_static(w->rows.overhang) && dim_is_static(w->columns.overhang);
}

/* ncnn's own ceil mode keeps a last window that starts in the padding, so it serves only where none can. */
static bool fits_pool_axis(const Plane *w, const WindowAxis *a) {
    return a->dilation == 1 && dim_is_static(a->before) && dim_is_static(a->after) &&
           (has_fixed_overhang(w) || a->after.value + a->stride <= a->kernel.value);
}

static bool fits_pool(Arena *a, const Node *n) {
    (void)a;
    if (!is_planar(n) || outputs_are_used(n, 1)) return false;
    Plane w = plane_of(n);
    return fits_pool_axis(&w, &w.rows) && fits_pool_axis(&w, &w.columns);
}

static int pad_after(const WindowAxis *a) {
    return (int)(a->after.value + (dim_is_static(a->overhang) ? a->overhang.value : 0));
}

/* What a last window overhangs is never counted, so padding that does count is then added beforehand. */
static Blob *emit_pool(Plan *p, const Node *n) {
    Plane w = plane_of(n);
    Blob *x = blob_as(p, n->in[0], planes_shape(n->in[0]));
    bool counts_pads = attr_if_any(n, "count_include_pad")->i;
    if (counts_pads && !(dim_is(w.rows.overhang, 0) && dim_is(w.columns.overhang, 0))) {
        x = pad(p, x,
                (AxisPads[3]){[1] = {.before = w.rows.before, .after = w.rows.after},
                              {.before = w.columns.before, .after = w.columns.after}},
                0, 0);
        w.rows.before = w.rows.after = w.columns.before = w.columns.after = dim_of(0);
        counts_pads = false;
    }
    Blob *y = apply(p, "Pooling", x, planes_shape(n->out[0]));
    set_parameters(y->layer, "0=%d 1=%d 11=%d 2=%d 12=%d 3=%d 14=%d 13=%d 15=%d 5=%d 6=%d", p->row->code,
                   (int)w.columns.kernel.value, (int)w.rows.kernel.value, (int)w.columns.stride, (int)w.rows.stride,
                   (int)w.columns.before.value, pad_after(&w.columns), (int)w.rows.before.value, pad_after(&w.rows),
                   has_fixed_overhang(&w), counts_pads);
    return y;
}

static bool fits_adaptive(Arena *a, const Node *n) {
    (void)a;
    return is_planar(n) && dim_is_static(product_between(n->out[0], 2, rank_of(n->out[0]))) && !outputs_are_used(n, 1);
}

static Blob *emit_adaptive(Plan *p, const Node *n) {
    Blob *y = on_planes(p, "Pooling", n);
    set_parameters(y->layer, "0=%d 7=1 8=%d 18=%d", p->row->code, (int)y->shape.at[2].value, (int)y->shape.at[1].value);
    return y;
}

/* Resizing. Interp samples at the ratio of the sizes, or else at a scale, from which it then finds the size. */

static bool is_whole_ratio(const ResizeAxis *a) { return a->scale >= 1 && a->scale == floor(a->scale); }

static bool goes_by_ratio(const Resizing *r, const ResizeAxis *a) {
    bool exact =
        dim_is_static(a->in) && dim_is_static(a->out) && (double)a->in.value * a->scale == (double)a->out.value;
    return !a->changes || r->by_sizes || exact || is_whole_ratio(a) || r->coordinates == ALIGN_CORNERS;
}

/* The product that gives the size is exact. */
static bool has_short_scales(const Resizing *r) {
    bool exact = !r->by_sizes;
    for (int i = 2; i < r->rank; i++) exact &= r->at[i].scale > 0 && fmod(r->at[i].scale, 0x1p-8) == 0;
    return exact;
}

static Dim taps_of(const Resizing *r) {
    return dim_of(r->mode == RESIZE_CUBIC ? 4 : r->mode == RESIZE_NEAREST ? 1 : 2);
}

static bool samples_alike(const Resizing *r, const ResizeAxis *a) {
    bool half_pixel = r->coordinates == HALF_PIXEL || r->coordinates == PYTORCH_HALF_PIXEL;
    if (r->mode == RESIZE_NEAREST)
        return !a->changes ||
               (r->coordinates == ASYMMETRIC && r->rounding == ROUND_FLOOR && nearest_is_certain(a, r->by_sizes)) ||
               (half_pixel && is_whole_ratio(a) && r->rounding != ROUND_FLOOR && r->rounding != ROUND_CEIL);
    bool too_few = dim_less(a->in, taps_of(r)) || dim_is(a->out, 1);
    return !too_few && (half_pixel || r->coordinates == ALIGN_CORNERS);
}

static bool spreads_one_pixel(const Resizing *r) {
    return dim_is(r->at[2].in, 1) && dim_is(r->at[r->rank - 1].in, 1) && r->coordinates != TF_CROP_AND_RESIZE;
}

static bool fits_resize(Arena *a, const Node *n) {
    if (!is_planar(n) || !is_float(dtype_of(n->in[0]))) return false;
    Resizing r = resizing_of(a, n);
    bool fits = !r.at[0].changes && !r.at[1].changes && !r.antialias && !r.exclude_outside &&
                r.aspect == ASPECT_STRETCH && (r.mode != RESIZE_CUBIC || attr_float(n, "cubic_coeff_a") == -0.75);
    for (int i = 2; fits && i < r.rank; i++)
        fits = (goes_by_ratio(&r, &r.at[i]) || has_short_scales(&r)) &&
               (spreads_one_pixel(&r) || samples_alike(&r, &r.at[i]));
    return fits;
}

static Release needs_for_resize(Arena *a, const Node *n) {
    Resizing r = resizing_of(a, n);
    bool by_ratio = goes_by_ratio(&r, &r.at[2]) && goes_by_ratio(&r, &r.at[r.rank - 1]);
    bool has_taps = dim_at_most(taps_of(&r), dim_min(r.at[2].in, r.at[r.rank - 1].in)) || spreads_one_pixel(&r);
    return r.mode == RESIZE_NEAREST || (by_ratio && has_taps) ? OLDEST_RELEASE : WITH_BATCHES;
}

static Blob *emit_resize(Plan *p, const Node *n) {
    Resizing r = resizing_of(p->arena, n);
    Shape from = planes_shape(n->in[0]), to = planes_shape(n->out[0]);
    if (r.rank == 3) {
        from = SHAPE(from.at[0], from.at[2]);
        to = SHAPE(to.at[0], to.at[2]);
    }
    Dim sizes[] = {to.at[to.rank - 1], to.at[to.rank - 2]};
    Layer *l = new_layer(p, "Interp");
    add_input(p, l, blob_as(p, n->in[0], from));
    set_parameters(l, "0=%d 6=%d", 1 + (spreads_one_pixel(&r) ? RESIZE_NEAREST : (int)r.mode),
                   r.coordinates == ALIGN_CORNERS);
    bool by_ratio = goes_by_ratio(&r, &r.at[2]) && goes_by_ratio(&r, &r.at[r.rank - 1]);
    need_release(l, needs_for_resize(p->arena, n));
    if (has_short_scales(&r) && !(by_ratio && is_readable(p, sizes[0]) && is_readable(p, sizes[1])))
        set_parameters(l, "1=%s 2=%s", real(p, r.rank == 4 ? r.at[2].scale : 1), real(p, r.at[r.rank - 1].scale));
    else if (dim_is_static(sizes[0]) && dim_is_static(sizes[1]))
        set_parameters(l, "3=%d 4=%d", (int)sizes[1].value, (int)sizes[0].value);
    else
        set_expression(p, l, 9, sizes, 2);
    return add_output(p, l, to);
}

static bool samples_images(Arena *a, const Node *n) {
    (void)a;
    return rank_of(n->in[0]) == 4;
}

/* A grid as two planes. Of pairs, the generic kernel makes room for one plane for each row, and then fills two. */
static Blob *planes_of_grid(Plan *p, const Value *grid) {
    enum { LAST_AXIS_FIRST = 4 };
    Shape planes = per_sample(SHAPE(dim_at(grid, 0), dim_of(2), dim_at(grid, 1), dim_at(grid, 2)));
    if (is_constant(grid) && !planes.batched) {
        Tensor moved = tensor_permute(grid->tensor, (int64_t[]){0, 3, 1, 2});
        return stored(p, &moved, planes);
    }
    Blob *pairs = blob_as(p, grid, image_shape(grid));
    if (!pairs->planes) {
        pairs->planes = apply(p, "Permute", pairs, planes);
        set_parameters(pairs->planes->layer, "0=%d", LAST_AXIS_FIRST);
    }
    return pairs->planes;
}

static Blob *emit_grid_sample(Plan *p, const Node *n) {
    Blob *y = apply(p, "GridSample", blob_as(p, n->in[0], image_shape(n->in[0])), image_shape(n->out[0]));
    add_input(p, y->layer, planes_of_grid(p, n->in[1]));
    set_parameters(y->layer, "0=%d 1=%d 2=%d 3=1",
                   attr_is(n, "mode", "nearest") ? 2
                   : attr_is(n, "mode", "cubic") ? 3
                                                 : 1,
                   attr_is(n, "padding_mode", "border")       ? 2
                   : attr_is(n, "padding_mode", "reflection") ? 3
                                                              : 1,
                   attr_int(n, "align_corners") != 0);
    return y;
}

#define PLAIN_POOL                                                                                                     \
    "ncnn's layer pools over one or two axes, with fixed padding, and without dilation or indices" FIX_SIZES
#define FIXED_RESULT "ncnn's layer pools over one or two axes to a fixed size, and gives no indices" FIX_SIZES

const Row window_layers[] = {
    {.op = &op_Conv,
     .emit = emit_conv,
     .fits = fits_conv,
     .otherwise = "ncnn's layer convolves over one or two axes, with filters and padding of fixed sizes" FIX_SIZES,
     .needs = needs_for_batch},
    {.op = &op_ConvTranspose,
     .emit = emit_transposed,
     .fits = fits_transposed,
     .otherwise = "ncnn's layer needs constant filters and fixed padding, over one or two axes" FIX_SIZES,
     .needs = needs_for_batch},
    {.op = &op_DeformConv,
     .emit = emit_deformable,
     .fits = fits_deformable,
     .otherwise = "ncnn's layer needs images, constant filters and one group; split the groups in the model",
     .needs = needs_for_batch},
    {.op = &op_MaxPool, .emit = emit_pool, .fits = fits_pool, .otherwise = PLAIN_POOL, .code = POOL_MAX},
    {.op = &op_AveragePool, .emit = emit_pool, .fits = fits_pool, .otherwise = PLAIN_POOL, .code = POOL_MEAN},
    {.op = &op_AdaptiveMaxPool,
     .emit = emit_adaptive,
     .fits = fits_adaptive,
     .otherwise = FIXED_RESULT,
     .code = POOL_MAX},
    {.op = &op_AdaptiveAveragePool,
     .emit = emit_adaptive,
     .fits = fits_adaptive,
     .otherwise = FIXED_RESULT,
     .code = POOL_MEAN},
    {.op = &op_Resize,
     .emit = emit_resize,
     .fits = fits_resize,
     .otherwise = "ncnn's layer resizes one or two axes in PyTorch's usual ways, without antialiasing" FIX_SIZES,
     .needs = needs_for_resize},
    {.op = &op_GridSample,
     .emit = emit_grid_sample,
     .fits = samples_images,
     .otherwise = "ncnn's layer samples only images; sample each plane of the volume by itself",
     .needs = needs_for_batch},
    {0},
};

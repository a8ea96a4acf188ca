/* Layers for norms, and for what else sums along axes. */
#include "ops/query/axes.h"
#include "write/ncnn/rules.h"

#include <math.h>

/* Older releases skip a blob of four axes in some of these layers. */
enum { NORM_AXES = 3 };

static bool has_constant_parameters(const Node *n) {
    for (int i = 1; i < n->in_count; i++)
        if (n->in[i] && !is_constant(n->in[i])) return false;
    return !outputs_are_used(n, 1);
}

Blob *by_channel(Plan *p, const Value *v, Dim batch, Dim channels) {
    Blob *x = whole(p, v);
    const Shape *own = &x->shape;
    bool same_batch = own->batched ? dim_equal(own->at[0], batch) : dim_is(batch, 1);
    if (same_batch && own->rank - own->batched <= NORM_AXES && dim_equal(own->at[own->batched], channels)) return x;
    Dim rest = dim_floor_div(count_of(v), dim_mul(batch, channels));
    return view(p, x, per_sample(SHAPE(batch, channels, dim_of(1), rest)));
}

static Blob *on_channels(Plan *p, const char *type, const Node *n) {
    Blob *x = by_channel(p, n->in[0], dim_at(n->in[0], 0), count_of(n->in[1]));
    return apply(p, type, x, x->shape);
}

static bool fits_batch_norm(Arena *a, const Node *n) {
    (void)a;
    return has_constant_parameters(n) && !attr_int(n, "training_mode") && rank_of(n->in[0]) > 1 &&
           size_at(n->in[0], 0) == 1;
}

static Blob *emit_batch_norm(Plan *p, const Node *n) {
    static const int ORDER[] = {1, 3, 4, 2}; /* scale, mean, variance, bias */
    Blob *y = on_channels(p, "BatchNorm", n);
    set_parameters(y->layer, "0=%d 1=%s", (int)size_at(n->in[1], 0), real(p, attr_float(n, "epsilon")));
    for (int i = 0; i < COUNT_OF(ORDER); i++) add_weights(p, y->layer, n->in[ORDER[i]]->tensor, 1, false);
    return y;
}

static bool fits_group_norm(Arena *a, const Node *n) {
    (void)a;
    return has_constant_parameters(n);
}

static Blob *emit_group_norm(Plan *p, const Node *n) {
    int channels = (int)size_at(n->in[1], 0);
    Blob *y = on_channels(p, "GroupNorm", n);
    set_parameters(y->layer, "0=%d 1=%d 2=%s",
                   n->op == &op_GroupNormalization ? (int)attr_int(n, "num_groups") : channels, channels,
                   real(p, attr_float(n, "epsilon")));
    for (int i = 1; i <= 2; i++) add_weights(p, y->layer, n->in[i]->tensor, 1, false);
    return y;
}

/* The gain and the bias vary along the normalized axes alone. */
static bool fits_layer_norm(Arena *a, const Node *n) {
    (void)a;
    int rank = rank_of(n->in[0]), axis = node_axis(n);
    for (int i = 1; i < n->in_count; i++)
        if (n->in[i] && rank_of(n->in[i]) > rank - axis) return false;
    return has_constant_parameters(n) && dim_is_static(product_between(n->in[0], axis, rank));
}

static void add_affine(Plan *p, Layer *l, const Node *n, const Value *v) {
    int64_t sizes[MAX_RANK], count = 0;
    for (int i = node_axis(n); i < rank_of(n->in[0]); i++) sizes[count++] = size_at(n->in[0], i);
    Tensor given = v ? *v->tensor : tensor_from_floats(p->arena, F32, INTS(1), (double[]){0});
    Tensor full = tensor_broadcast(p->arena, &given, (Ints){sizes, count});
    add_weights(p, l, &full, 1, false);
}

static Blob *emit_layer_norm(Plan *p, const Node *n) {
    Dim width = product_between(n->in[0], node_axis(n), rank_of(n->in[0]));
    Blob *x = blob_as(p, n->in[0], SHAPE(product_between(n->in[0], 0, node_axis(n)), width));
    Blob *y = apply(p, p->row->layer, x, x->shape);
    set_parameters(y->layer, "0=%d 1=%s", (int)width.value, real(p, attr_float(n, "epsilon")));
    need_release(y->layer, p->row->release);
    for (int i = 1; i < n->in_count; i++) add_affine(p, y->layer, n, n->in[i]);
    return y;
}

static Blob *along_axis_of(Plan *p, Blob *x, int axis) {
    Blob *y = apply(p, p->row->layer, x, x->shape);
    set_parameters(y->layer, "0=%d", axis);
    return y;
}

static Blob *along_one_axis(Plan *p, const Value *v, int axis) {
    Dims dims = dims_of(v);
    Grouping f = group_along(whole(p, v), &dims, axis_bit(axis), NORM_AXES);
    return along_axis_of(p, blob_as(p, v, shape_in(&f, &dims)), f.of[axis]);
}

/* Across channels the layer has to be kept to one thread, which the oldest releases cannot be told. */
static Blob *emit_softmax(Plan *p, const Node *n) {
    const Value *v = n->in[0];
    int axis = node_axis(n);
    Blob *y = along_one_axis(p, v, axis);
    if (is_across_channels(y->layer)) {
        Shape deeper = SHAPE(dim_of(1), dim_at(v, axis), product_between(v, axis + 1, rank_of(v)));
        need_release(y->layer, WITH_RMS_NORM);
        if (!may_need_release(&p->job->profile, WITH_RMS_NORM)) y = along_axis_of(p, blob_as(p, v, deeper), 1);
    }
    set_parameters(y->layer, "1=1");
    return y;
}

static bool fits_running_sum(Arena *a, const Node *n) {
    int64_t axis;
    return known_int(a, n->in[1], &axis) && !attr_int(n, "exclusive") && !attr_int(n, "reverse");
}

static Blob *emit_running_sum(Plan *p, const Node *n) {
    int64_t axis = 0;
    known_int(p->arena, n->in[1], &axis);
    return along_one_axis(p, n->in[0], (int)(axis < 0 ? axis + rank_of(n->in[0]) : axis));
}

/* Reductions. */

static Grouping group_for_reduction(const Blob *x, const Dims *dims, AxisSet reduced) {
    int kinds[MAX_RANK];
    for (int i = 0; i < dims->rank; i++) kinds[i] = dim_is(dims->at[i], 1) ? IDLE : has_axis(reduced, i);
    return group_by_kinds(x, dims, kinds, BLOB_AXES);
}

/* Pooling has vector kernels, which Reduction lacks. */
static Blob *reduce(Plan *p, Blob *x, int code, const Shape *result) {
    bool pools = x->shape.rank == 3 && dim_is(result->at[1], 1) && dim_is(result->at[2], 1) &&
                 dim_equal(result->at[0], x->shape.at[0]) && code == REDUCE_MEAN;
    Blob *y = apply(p, pools ? "Pooling" : "Reduction", x, pools ? SHAPE(result->at[0]) : *result);
    if (pools) {
        set_parameters(y->layer, "0=%d 4=1", POOL_MEAN);
        return y;
    }
    int64_t axes[BLOB_AXES], count = 0;
    for (int i = 0; i < result->rank; i++)
        if (dim_is(result->at[i], 1)) axes[count++] = i;
    set_parameters(y->layer, "0=%d 1=0 4=1 5=1", code);
    set_array(y->layer, 3, (Ints){axes, count});
    return y;
}

static Blob *reduce_some(Plan *p, Blob *x, Dims *dims, AxisSet some) {
    Grouping f = group_for_reduction(x->root, dims, some);
    Shape from = shape_in(&f, dims);
    for (int i = 0; i < dims->rank; i++)
        if (has_axis(some, i)) dims->at[i] = dim_of(1);
    Shape to = shape_in(&f, dims);
    return shapes_equal(&from, &to) ? x : reduce(p, view(p, x, from), p->row->code, &to);
}

static bool fits_reduction(Arena *a, const Node *n) {
    Ints axes;
    return reduction_axes(a, n, &axes) && (n->op != &op_ReduceMean || is_float(dtype_of(n->in[0])));
}

static bool fits_extreme(Arena *a, const Node *n) {
    Interval range = interval_of(a, n->in[0]);
    bool bounded = n->op == &op_ReduceMax ? range.min > -INFINITY : range.max < INFINITY;
    return fits_reduction(a, n) && (bounded || stays_finite(a, n->in[0], false));
}

static Blob *emit_reduction(Plan *p, const Node *n) {
    Ints axes;
    Dims dims = dims_of(n->in[0]);
    Blob *x = whole(p, n->in[0]);
    reduction_axes(p->arena, n, &axes);
    if (group_for_reduction(NULL, &dims, axis_set(axes)).rank <= BLOB_AXES)
        return reduce_some(p, x, &dims, axis_set(axes));
    for (int64_t i = 0; i < axes.count; i++) x = reduce_some(p, x, &dims, axis_bit(axes.at[i]));
    return x;
}

#define CONSTANT_GAIN "ncnn's layer needs a constant scale and bias" FIX_OPERAND
#define FIXED_NORM "ncnn's layer needs a constant scale and bias, along axes of fixed sizes" FIX_SIZES
#define KNOWN_AXES "ncnn's layer needs to know its axes" FIX_OPERAND

const Row norm_layers[] = {
    {.op = &op_BatchNormalization,
     .emit = emit_batch_norm,
     .fits = fits_batch_norm,
     .otherwise = "ncnn's layer needs constant statistics; call eval() before exporting"},
    {.op = &op_GroupNormalization,
     .emit = emit_group_norm,
     .fits = fits_group_norm,
     .otherwise = CONSTANT_GAIN,
     .needs = needs_for_batch},
    {.op = &op_InstanceNormalization,
     .emit = emit_group_norm,
     .fits = fits_group_norm,
     .otherwise = CONSTANT_GAIN,
     .needs = needs_for_batch},
    {.op = &op_LayerNormalization,
     .emit = emit_layer_norm,
     .fits = fits_layer_norm,
     .otherwise = FIXED_NORM,
     .layer = "LayerNorm"},
    {.op = &op_RMSNormalization,
     .emit = emit_layer_norm,
     .fits = fits_layer_norm,
     .otherwise = FIXED_NORM,
     .layer = "RMSNorm",
     .release = WITH_RMS_NORM},
    {.op = &op_Softmax, .emit = emit_softmax, .layer = "Softmax"},
    {.op = &op_CumSum,
     .emit = emit_running_sum,
     .fits = fits_running_sum,
     .otherwise = "ncnn's layer needs to know its axis" FIX_OPERAND,
     .layer = "CumulativeSum"},
    {.op = &op_ReduceSum, .emit = emit_reduction, .fits = fits_reduction, .otherwise = KNOWN_AXES, .code = REDUCE_SUM},
    {.op = &op_ReduceMean,
     .emit = emit_reduction,
     .fits = fits_reduction,
     .otherwise = KNOWN_AXES,
     .code = REDUCE_MEAN},
    {.op = &op_ReduceMax, .emit = emit_reduction, .fits = fits_extreme, .otherwise = KNOWN_AXES, .code = REDUCE_MAX},
    {.op = &op_ReduceMin, .emit = emit_reduction, .fits = fits_extreme, .otherwise = KNOWN_AXES, .code = REDUCE_MIN},
    {.op = &op_ReduceProd,
     .emit = emit_reduction,
     .fits = fits_reduction,
     .otherwise = KNOWN_AXES,
     .code = REDUCE_PRODUCT},
    {0},
};

/* Convolutions and pools. Kernels have two spatial axes, channels last, and either no padding or TensorFlow's. */
#include "ops/query/window.h"
#include "ops/nn_shared.h"
#include "passes/rewrites/windows.h"
#include "write/tflite/rules.h"

#include <math.h>

enum { MOST_TAPS = 64 };

static Value *channels_last(Builder *b, Value *x) { return permute_view(b, x, INTS(0, 2, 3, 1)); }
static Value *channels_first(Builder *b, Value *x) { return permute(b, x, INTS(0, 3, 1, 2)); }

static Dims last_dims(const Value *v) { return (Dims){4, {dim_at(v, 0), dim_at(v, 2), dim_at(v, 3), dim_at(v, 1)}}; }

/* Fewer or more spatial axes */

static bool has_weights(const Node *n) { return n->op == &op_Conv || n->op == &op_ConvTranspose; }

/* The weights without their axes from `from` on, which have size 1, and with one such axis at `at`. */
static Value *reshaped_weights(Builder *b, Value *w, int from, int at) {
    Dims dims = dims_of(w);
    dims.rank = from + 1;
    memmove(&dims.at[at + 1], &dims.at[at], (size_t)(from - at) * sizeof(Dim));
    dims.at[at] = dim_of(1);
    return reshape_dims(b, NULL, weights_of(b, w), &dims);
}

/* The node's inputs, with `x` first, for a window that has the first axis alone and another at `added`. */
static Values with_added_axis(Builder *b, const Node *n, Value *x, int added) {
    if (!has_weights(n)) return (Values){COPY(b->arena, Value *, &x, 1), 1};
    Values inputs = VALUES(x, reshaped_weights(b, n->in[1], 3, added), n->in[2]);
    return (Values){COPY(b->arena, Value *, inputs.at, inputs.count), inputs.count};
}

static Value *as_one_row(Builder *b, const Node *n) {
    Values inputs = with_added_axis(b, n, Unsqueeze(b, n->in[0], INTS(2)), 2);
    return Squeeze(b, APPLY(b, n->op, inputs, n->attrs, window_attrs(b, n, INTS(ADDED_AXIS, 0))), INTS(2));
}

static Value *along_first_axis(Builder *b, const Node *n, Value *x) {
    return across_frames(b, n, with_added_axis(b, n, x, 3), window_attrs(b, n, INTS(0, ADDED_AXIS)));
}

static Value *along_other_axes(Builder *b, const Node *n, Values inputs) {
    return frames_as_batch(b, n, inputs, window_attrs(b, n, axes_between(b, 1, rank_of(n->in[0]) - 2)));
}

static Value *weights_at(Builder *b, Value *w, int64_t tap) {
    w = weights_of(b, w);
    if (!is_constant(w)) return select_index(b, w, 2, tap);
    Tensor part = tensor_slice(b->arena, w->tensor, 2, tap, 1, 1);
    Dims dims = dims_of(w);
    memmove(&dims.at[2], &dims.at[3], (size_t)(--dims.rank - 2) * sizeof(Dim));
    return reshape_dims(b, NULL, constant_new(b->model, &part, w->name), &dims);
}

static Value *convolve_tap(Builder *b, const Node *n, Value *frames, int64_t tap, Value *bias) {
    return along_other_axes(b, n, VALUES(frames, weights_at(b, n->in[1], tap), bias));
}

/* A pool is separable. */
static Value *to_two_axes(Builder *b, const Node *n, const Window *w) {
    if (w->rank == 1) return as_one_row(b, n);
    if (axes_are_idle(w, 1, w->rank) && attr_if_any(n, "output_shape")->kind == ATTR_NONE)
        return along_first_axis(b, n, n->in[0]);
    if (n->op == &op_ConvTranspose) return NULL;
    if (n->op == &op_Conv && w->at[0].kernel.value > MOST_TAPS)
        return refuse(b, "its kernel is too deep to be a sum of 2-D convolutions");
    if (n->op == &op_Conv) return sum_over_taps(b, n, convolve_tap);
    Value *y = along_other_axes(b, n, VALUES(n->in[0]));
    return axes_are_idle(w, 0, 1) ? y : along_first_axis(b, n, y);
}

/* Padding */

static bool is_valid_padding(const WindowAxis *a) {
    Dim out = dim_plus(dim_floor_div(dim_sub(a->in, window_span(a)), dim_of(a->stride)), 1);
    return dim_is(a->before, 0) && dim_equal(a->out, out);
}

/* SAME pads as little as gives `ceil(in / stride)` results, with the odd cell at the end. */
static bool is_same_padding(const Node *n, const WindowAxis *a) {
    if (attr_is(n, "auto_pad", "SAME_UPPER")) return true;
    Dim total = dim_sub(dim_add(dim_times(dim_plus(a->out, -1), a->stride), window_span(a)), a->in);
    Dim before =
        dim_at_most(window_span(a), dim_of(2)) ? dim_of(0) : dim_floor_div(dim_max(total, dim_of(0)), dim_of(2));
    return dim_equal(a->out, dim_ceil_div(a->in, dim_of(a->stride))) && dim_equal(a->before, before);
}

typedef struct {
    Value *x; /* channels last */
    int padding;
    bool padded;
} Padded;

static Padded pad_input(Builder *b, const Node *n, const Window *w, double fill, bool may_be_same) {
    Value *x = channels_last(b, n->in[0]);
    if (is_valid_padding(&w->at[0]) && is_valid_padding(&w->at[1])) return (Padded){x, PADDING_VALID};
    if (may_be_same && is_same_padding(n, &w->at[0]) && is_same_padding(n, &w->at[1])) return (Padded){x, PADDING_SAME};
    WindowValues h = window_values(b, n, 0), v = window_values(b, n, 1);
    Value *pads = SIZES(b, h.before, v.before, Add(b, h.after, h.overhang), Add(b, v.after, v.overhang));
    return (Padded){.x = OP(b, Pad, x, pads, fill, INTS(1, 2)), .padding = PADDING_VALID, .padded = true};
}

/* Layers */

static Attrs window_options(Builder *b, const Window *w, int padding) {
    const WindowAxis *h = &w->at[0], *v = &w->at[1];
    Attr options[] = {
        ATTR("padding", padding),
        ATTR("stride_h", h->stride),
        ATTR("stride_w", v->stride),
        ATTR("dilation_h_factor", h->dilation),
        ATTR("dilation_w_factor", v->dilation),
        ATTR("filter_height", h->kernel.value),
        ATTR("filter_width", v->kernel.value),
    };
    return (Attrs){COPY(b->arena, Attr, options, COUNT_OF(options)), COUNT_OF(options)};
}

/* The GPU delegate crashes on a bias that is computed, so that is added afterwards. */
static bool has_stored_bias(Builder *b, const Node *n) { return n->in[2] && is_stored(weights_of(b, n->in[2])); }

static Value *bias_of(Builder *b, const Node *n) {
    if (has_stored_bias(b, n)) return weights_of(b, n->in[2]);
    Tensor zeros = tensor_broadcast(b->arena, scalar_float(b, F32, 0)->tensor, INTS(size_at(n->out[0], 1)));
    return constant(b, &zeros);
}

static Value *finish_layer(Builder *b, const Node *n, Value *y) {
    return channels_first(b, has_stored_bias(b, n) ? y : plus_optional(b, y, n->in[2]));
}

static bool skips_cells(const WindowAxis *a) { return window_span(a).value < a->stride; }

/* In TensorFlow Lite 2.14, SAME goes wrong for a window that is shorter than its stride. */
static Value *convolve(Builder *b, const Node *n, const Window *w) {
    Padded in = pad_input(b, n, w, 0, !skips_cells(&w->at[0]) && !skips_cells(&w->at[1]));
    Dims dims = last_dims(n->out[0]);
    Value *weights = weights_of(b, n->in[1]);
    int64_t groups = attr_int(n, "group");
    bool depthwise = groups > 1 && size_at(weights, 1) == 1;
    weights = depthwise ? permute_view(b, weights, INTS(1, 2, 3, 0)) : channels_last(b, weights);
    Value *y = BUILTIN(b, depthwise ? TFL_DEPTHWISE_CONV_2D : TFL_CONV_2D, with_dims(n->out[0], &dims), in.x, weights,
                       bias_of(b, n), window_options(b, w, in.padding),
                       ATTR("depth_multiplier", size_at(n->in[1], 0) / groups));
    return finish_layer(b, n, y);
}

/* The GPU delegate crops by what SAME would pad the input with, and not the result. */
static bool gpu_crops_alike(const WindowAxis *a) {
    int64_t kernel = a->kernel.value;
    if (!dim_is_static(a->in)) return (kernel - 1) / 2 == a->before.value;
    return max_int(kernel - (a->in.value - 1) % a->stride - 1, 0) / 2 == a->before.value;
}

/* SAME crops as it pads. Otherwise the whole result is made, and then cut. */
static Value *convolve_transposed(Builder *b, const Node *n, const Window *w) {
    bool same = true;
    for (const WindowAxis *a = w->at; a < w->at + 2; a++) {
        if (attr_int(n, "group") != 1 || a->dilation != 1 || !window_is_fixed(w)) return NULL;
        if (a->before.value < 0 || a->overhang.value - a->after.value >= a->stride) return NULL;
        same &= dim_equal(a->out, dim_times(a->in, a->stride)) &&
                a->before.value == floor_div(a->kernel.value - a->stride, 2) &&
                (!is_for_gpu(job_of(b)) || gpu_crops_alike(a));
    }
    Dims dims = last_dims(n->out[0]);
    for (int i = 0; i < 2 && !same; i++) {
        const WindowAxis *a = &w->at[i];
        int64_t extra = max_int(a->overhang.value - a->after.value, 0);
        dims.at[1 + i] = dim_plus(dim_times(dim_plus(a->in, -1), a->stride), a->kernel.value + extra);
    }
    SizeTable sizes = {{.arena = b->arena}};
    offer_sizes(&sizes, n->in[0]);
    Value *weights = permute_view(b, weights_of(b, n->in[1]), INTS(1, 2, 3, 0));
    Value *y =
        TFL(b, TRANSPOSE_CONV, with_dims(n->out[0], &dims), cast_to(b, read_sizes(b, &sizes, &dims), I32), weights,
            channels_last(b, n->in[0]), bias_of(b, n), window_options(b, w, same ? PADDING_SAME : PADDING_VALID));
    for (int i = 0; i < 2 && !same; i++) {
        int64_t cut = w->at[i].after.value - w->at[i].overhang.value;
        y = slice_ints(b, y, 1 + i, w->at[i].before.value, cut > 0 ? -cut : INT64_MAX, 1);
    }
    return finish_layer(b, n, y);
}

/* Zeros are as good as the lowest number beside a ReLU's results, and XNNPACK pads with zeros only. */
static Value *pool_largest(Builder *b, const Node *n, const Window *w) {
    Padded in = pad_input(b, n, w, interval_of(&b->model->scratch, n->in[0]).min >= 0 ? 0 : -INFINITY, true);
    Dims dims = last_dims(n->out[0]);
    return channels_first(b, TFL(b, MAX_POOL_2D, with_dims(n->out[0], &dims), in.x, window_options(b, w, in.padding)));
}

/* Along one axis, the kernel's size over the number of its cells that count. Null where they all do. */
static Value *correction(Builder *b, const Node *n, const WindowAxis *a, int axis) {
    bool counts_pads = attr_int(n, "count_include_pad");
    if (dim_is(a->overhang, 0) && (counts_pads || (dim_is(a->before, 0) && dim_is(a->after, 0)))) return NULL;
    WindowValues v = window_values(b, n, axis);
    Value *starts = Sub(b, Mul(b, iota(b, v.out), a->stride), v.before), *size = size_value(b, n->in[0], 2 + axis);
    Value *ends = Min(b, Add(b, starts, v.kernel), counts_pads ? Add(b, size, v.after) : size);
    Value *cells = cast_to(b, Sub(b, ends, counts_pads ? starts : Max(b, starts, 0)), F32);
    return along_axis(b, Div(b, a->kernel.value, cells), 1 + axis, 4);
}

/* SAME leaves its padding out of each mean, while explicit zeros all count. */
static Value *pool_means(Builder *b, const Node *n, const Window *w) {
    bool pads = false;
    for (const WindowAxis *a = w->at; a < w->at + 2; a++) pads |= !dim_is(a->before, 0) || !dim_is(a->after, 0);
    Padded in = pad_input(b, n, w, 0, !pads || !attr_int(n, "count_include_pad"));
    Dims dims = last_dims(n->out[0]);
    Value *y = TFL(b, AVERAGE_POOL_2D, with_dims(n->out[0], &dims), in.x, window_options(b, w, in.padding));
    for (int i = 0; i < 2 && in.padded; i++) y = times_optional(b, y, correction(b, n, &w->at[i], i));
    return channels_first(b, y);
}

/* The kernels fail on a batch of nothing, such as the boxes of an empty picture. */
static Value *with_spare_sample(Builder *b, const Node *n) {
    Value *x = OP(b, Pad, n->in[0], INTS(0, 1), NULL, INTS(0));
    Value *y = APPLY(b, n->op, x, ((Values){n->in + 1, n->in_count - 1}), n->attrs);
    return OP(b, Pad, y, INTS(0, -1), NULL, INTS(0));
}

static Value *slide_window(Builder *b, Node *n) {
    if (!inputs_are_known(b, n) || outputs_are_used(n, 1)) return NULL;
    if (data_may_empty(job_of(b), dim_at(n->in[0], 0))) return with_spare_sample(b, n);
    DType dtype = dtype_of(n->in[0]);
    if (n->op == &op_MaxPool && dtype != F32 && dtype_holds(F32, dtype))
        return cast_to(b, OP(b, MaxPool, cast_to(b, n->in[0], F32), n->attrs), dtype);
    if (has_weights(n) && !is_static(n->in[1])) return refuse(b, "the sizes of its weights are not fixed" FIX_SIZES);
    Window w = window_of(n);
    for (int i = 0; i < w.rank; i++)
        if (dtype != F32 || (!has_weights(n) && w.at[i].dilation > 1)) return NULL;
    if (w.rank != 2) return to_two_axes(b, n, &w);
    if (has_weights(n)) return n->op == &op_Conv ? convolve(b, n, &w) : convolve_transposed(b, n, &w);
    return n->op == &op_MaxPool ? pool_largest(b, n, &w) : pool_means(b, n, &w);
}

static Value *depth_to_space(Builder *b, Node *n) {
    bool fits = dtype_of(n->in[0]) == F32 && size_at(n->in[0], 1) > 0 && attr_int(n, "blocksize") > 1;
    Value *x = n->in[0];
    if (!fits || !attr_is(n, "mode", "DCR")) return NULL;
    Dims dims = last_dims(n->out[0]);
    return channels_first(b, TFL(b, DEPTH_TO_SPACE, with_dims(x, &dims), channels_last(b, x),
                                 ATTR("block_size", attr_int(n, "blocksize"))));
}

const Rule window_rules[] = {
    {.id = "tflite-depth-to-space", .op = &op_DepthToSpace, .apply = depth_to_space},
    {.id = "tflite-window", .op = &op_Conv, .apply = slide_window},
    {.id = "tflite-window", .op = &op_ConvTranspose, .apply = slide_window},
    {.id = "tflite-window", .op = &op_MaxPool, .apply = slide_window},
    {.id = "tflite-window", .op = &op_AveragePool, .apply = slide_window},
    {0},
};

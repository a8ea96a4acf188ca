/* Rules for the ops of network layers. */
#include "ops/nn_shared.h"
#include "ops/query/window.h"
#include "write/onnx/rules.h"

#include <math.h>

/* The outputs of another node of the same op. */
#define OUTPUTS_OF(b, n, ...) build_operands(b, (n)->op, (n)->out_count, OPERANDS(__VA_ARGS__))

/* Declines unless the new node cures all that was wrong with the old one's form. */
static Value *replace_if_taken(Builder *b, const Node *n, Values out) {
    if (failed(b->cx) || (out.at[0]->producer && !form_is_taken(b, out.at[0]->producer))) return NULL;
    for (int i = 0; i < n->out_count; i++) also_replace(b, n->out[i], out.at[i]);
    return NULL;
}

typedef struct {
    int64_t at[2 * MAX_SPATIAL];
    int rank;
} Pads;

static Attr pads_attr(const Pads *p) { return ints_attr("pads", (Ints){p->at, 2 * p->rank}); }
static Attr absent(const char *name) { return (Attr){name, ATTR_NONE}; }

static Value *pad_spatial(Builder *b, Value *x, const Pads *p, double fill) {
    bool any = false;
    for (int i = 0; i < 2 * p->rank; i++) any |= p->at[i] != 0;
    Value *all = SIZES(b, 0, 0, ((Ints){p->at, p->rank}), 0, 0, ((Ints){p->at + p->rank, p->rank}));
    return any ? OP(b, Pad, x, all, scalar_float(b, dtype_of(x), fill)) : x;
}

/* How much more padding gives a pool in floor mode the windows of ceil mode, whatever the input's size. */
static int64_t extra_padding(const WindowAxis *a) {
    if (dim_is_static(a->overhang)) return a->overhang.value;
    return max_int(min_int(a->stride - 1, window_span(a).value - 1 - a->after.value), 0);
}

/* Padding that counts, or that the pool cannot take, becomes a Pad. */
static Value *pool_in_floor_mode(Builder *b, Node *n) {
    Value *x = n->in[0];
    if (form_is_taken(b, n) || rank_of(x) == UNKNOWN_RANK) return NULL;
    Window w = window_of(n);
    Pads given = {.rank = w.rank}, extra = given, both = given;
    bool fits = true, overhangs = false, is_max = n->op == &op_MaxPool;
    for (int i = 0; i < w.rank; i++) {
        const WindowAxis *a = &w.at[i];
        if (!dim_is_static(a->before) || !dim_is_static(a->after)) return NULL;
        both.at[i] = given.at[i] = a->before.value;
        both.at[w.rank + i] = (given.at[w.rank + i] = a->after.value) + (extra.at[w.rank + i] = extra_padding(a));
        fits &=
            a->before.value >= 0 && a->after.value >= 0 && max_int(both.at[i], both.at[w.rank + i]) < a->kernel.value;
        overhangs |= extra.at[w.rank + i] != 0;
    }
    Attr attrs[] = {absent("auto_pad"), absent("ceil_mode"), pads_attr(&both), absent("count_include_pad")};
    bool counts_only_given = attr_if_any(n, "count_include_pad")->i && (overhangs || !fits);
    if (counts_only_given) {
        x = pad_spatial(b, x, &given, 0);
        attrs[2] = pads_attr(&extra);
    } else if (!fits) {
        if (n->op == &op_AveragePool || (is_max && is_used(n->out[1]))) return NULL;
        x = pad_spatial(b, x, &both, !is_max ? 0 : is_float(dtype_of(x)) ? -INFINITY : dtype_min(dtype_of(x)));
        attrs[2] = absent("pads");
    }
    Values out = OUTPUTS_OF(b, n, x, n->attrs, ((Attrs){attrs, counts_only_given ? 4 : 3}));
    return replace_if_taken(b, n, out);
}

static Value *conv_with_explicit_pads(Builder *b, Node *n) {
    Value *x = n->in[0];
    if (form_is_taken(b, n) || !inputs_are_known(b, n) || attr_is(n, "auto_pad", "NOTSET")) return NULL;
    Window w = window_of(n);
    Pads pads = {.rank = w.rank};
    for (int i = 0; i < w.rank; i++) {
        if (window_is_fixed(&w)) {
            pads.at[i] = w.at[i].before.value;
            pads.at[w.rank + i] = w.at[i].after.value;
        } else if (n->op == &op_Conv) {
            WindowValues v = window_values(b, n, i);
            x = pad_along(b, x, 2 + i, v.before, v.after, 0);
        } else {
            return NULL;
        }
    }
    return APPLY(b, n->op, x, ((Values){n->in + 1, n->in_count - 1}), n->attrs, absent("auto_pad"), pads_attr(&pads));
}

/* What `pads` cannot cut or add, a Pad adds before the bias. */
static Value *conv_transpose_with_explicit_pads(Builder *b, Node *n) {
    if (form_is_taken(b, n) || !inputs_are_known(b, n)) return NULL;
    Window w = window_of(n);
    if (!window_is_fixed(&w)) return NULL;
    Pads cut = {.rank = w.rank}, added = cut;
    for (int i = 0; i < 2 * w.rank; i++) {
        const WindowAxis *a = &w.at[i % w.rank];
        int64_t amount = i < w.rank ? a->before.value : a->after.value - a->overhang.value;
        cut.at[i] = max_int(amount, 0);
        added.at[i] = max_int(-amount, 0);
    }
    Value *y = OP(b, ConvTranspose, n->in[0], n->in[1], n->attrs, absent("auto_pad"), absent("output_shape"),
                  absent("output_padding"), pads_attr(&cut));
    y = pad_spatial(b, y, &added, 0);
    return n->in[2] ? Add(b, y, along_axis(b, n->in[2], 1, rank_of(y))) : y;
}

static Value *product_with_column(Builder *b, Node *n) {
    if (form_is_taken(b, n) || rank_of(n->in[1]) != 1) return NULL;
    return Squeeze(b, MatMul(b, n->in[0], Unsqueeze(b, n->in[1], INTS(1))), INTS(-1));
}

static Value *recurrence_by_time(Builder *b, Node *n) {
    enum { FIRST_STATE = 5, LAST_STATE = 6 };
    int64_t hidden = size_at(n->in[2], -1);
    bool by_batch = attr_int(n, "layout");
    if (hidden < 0 || (!by_batch && has_attr(n, "hidden_size"))) return NULL;
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 0; by_batch && i < n->in_count; i++)
        if (in[i] && (i == 0 || i == FIRST_STATE || i == LAST_STATE)) in[i] = swap_axes(b, in[i], 0, 1);
    Values out = OUTPUTS_OF(b, n, ((Values){in, n->in_count}), n->attrs, absent("layout"), ATTR("hidden_size", hidden));
    for (int i = 0; i < n->out_count; i++)
        also_replace(b, n->out[i], by_batch ? move_axis(b, out.at[i], i ? 1 : 2, 0) : out.at[i]);
    return NULL;
}

/* `listed` has an item for each of the node's axes; the other axes take theirs from `all`. */
static Value *spread_over_axes(Builder *b, const Node *n, Value *listed, Value *all) {
    Value *axes = OP(b, Mod, constant_ints(b, attr_ints(n, "axes")), rank_of(n->in[0]));
    return OP(b, ScatterElements, all, axes, listed);
}

static Value *resize_all_axes(Builder *b, Node *n) {
    Value *x = n->in[0], *roi = NULL, *scales = NULL, *sizes = NULL;
    int64_t count = attr_ints(n, "axes").count;
    if (form_is_taken(b, n) || !count || rank_of(x) == UNKNOWN_RANK) return NULL;
    if (!attr_is(n, "keep_aspect_ratio_policy", "stretch")) return NULL;
    Value *rank = SIZES(b, rank_of(x));
    if (n->in[3] && size_at(n->in[3], 0) != 0)
        sizes = spread_over_axes(b, n, n->in[3], shape_value(b, x));
    else
        scales = spread_over_axes(b, n, n->in[2], filled(b, F32, rank, 1));
    if (attr_is(n, "coordinate_transformation_mode", "tf_crop_and_resize") && n->in[1]) {
        Value *halves[2];
        for (int i = 0; i < 2; i++)
            halves[i] = spread_over_axes(b, n, slice_ints(b, n->in[1], 0, i * count, (i + 1) * count, 1),
                                         filled(b, dtype_of(n->in[1]), rank, i));
        roi = concat(b, (Values){halves, 2}, 0);
    }
    return OP(b, Resize, x, roi, scales, sizes, n->attrs, absent("axes"));
}

static Value *attention_with_full_mask(Builder *b, Node *n) {
    Value *mask = n->in[3];
    if (form_is_taken(b, n) || !mask || rank_of(n->in[0]) == UNKNOWN_RANK) return NULL;
    if (rank_of(mask) >= 2 && size_at(mask, -2) != 1) return NULL;
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    in[3] = Expand(b, mask, SIZES(b, size_value(b, n->in[0], -2), 1));
    return replace_if_taken(b, n, OUTPUTS_OF(b, n, ((Values){in, n->in_count}), n->attrs));
}

static Value *statistics_in_one_dtype(Builder *b, Node *n) {
    if (form_is_taken(b, n) || attr_int(n, "training_mode")) return NULL;
    DType dtype = dtype_of(n->in[0]), common = working_dtype(dtype);
    Value **in = NEW(b->arena, Value *, n->in_count);
    for (int i = 0; i < n->in_count; i++) in[i] = cast_to(b, n->in[i], common);
    return cast_to(b, OP(b, BatchNormalization, ((Values){in, n->in_count}), n->attrs), dtype);
}

const Rule onnx_layer_rules[] = {
    {.id = "onnx-pool-padding", .op = &op_AveragePool, .apply = pool_in_floor_mode},
    {.id = "onnx-pool-padding", .op = &op_LpPool, .apply = pool_in_floor_mode},
    {.id = "onnx-pool-padding", .op = &op_MaxPool, .apply = pool_in_floor_mode},
    {.id = "onnx-conv-padding", .op = &op_Conv, .apply = conv_with_explicit_pads},
    {.id = "onnx-conv-padding", .op = &op_ConvInteger, .apply = conv_with_explicit_pads},
    {.id = "onnx-conv-padding", .op = &op_ConvTranspose, .apply = conv_transpose_with_explicit_pads},
    {.id = "onnx-vector-product", .op = &op_MatMul, .apply = product_with_column},
    {.id = "onnx-recurrence-layout", .op = &op_GRU, .apply = recurrence_by_time},
    {.id = "onnx-recurrence-layout", .op = &op_LSTM, .apply = recurrence_by_time},
    {.id = "onnx-recurrence-layout", .op = &op_RNN, .apply = recurrence_by_time},
    {.id = "onnx-resize-axes", .op = &op_Resize, .apply = resize_all_axes},
    {.id = "onnx-attention-mask", .op = &op_Attention, .apply = attention_with_full_mask},
    {.id = "onnx-norm-dtypes", .op = &op_BatchNormalization, .apply = statistics_in_one_dtype},
    {0},
};

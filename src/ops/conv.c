/* Convolutions, and Col2Im. */
#include "ops/kernels/nn.h"
#include "ops/nn_shared.h"
#include "ops/products.h"
#include "ops/query/window.h"

static bool check_conv(Infer *s, int weights) {
    int rank = rank_of(s->in[0]);
    return expect_rank(s, 0, 3, MAX_RANK) && expect_rank(s, weights, rank, rank) && expect_at_least(s, "group", 1) &&
           check_window(s, rank - 2);
}

void set_conv_shape(Infer *s, int weights, int bias) {
    if (!check_conv(s, weights)) return;
    Dim groups = dim_of(attr_int(s->node, "group")), filters = dim_at(s->in[weights], 0);
    need_same(s, dim_at(s->in[0], 1), dim_mul(dim_at(s->in[weights], 1), groups), "the channels of input and weights");
    expect_divisible(s, filters, groups, "the number of filters");
    if (bias) EXPECT_SIZES(s, bias, filters);
    Window w = window_of(s->node);
    set_window_shape(s, 0, filters, &w);
}

static void conv_shape(Infer *s) { set_conv_shape(s, 1, 2); }

static void conv_transpose_shape(Infer *s) {
    if (!check_conv(s, 1)) return;
    Dim groups = dim_of(attr_int(s->node, "group")), filters = dim_mul(dim_at(s->in[1], 1), groups);
    Dim channels = need_same(s, dim_at(s->in[0], 1), dim_at(s->in[1], 0), "the channels of input and weights");
    expect_divisible(s, channels, groups, "the number of channels");
    EXPECT_SIZES(s, 2, filters);
    Window w = window_of(s->node);
    set_window_shape(s, 0, filters, &w);
}

/* Each element of `each` meets one slice of the weights. */
static Dim flops_for_each(const Value *each, const Value *weights) {
    if (rank_of(weights) < 1) return dim_unknown();
    return dim_times(dim_mul(count_of(each), dim_product(weights->type->dims + 1, rank_of(weights) - 1)), 2);
}

Dim conv_flops(const Node *n) { return flops_for_each(n->out[0], n->in[n->op == &op_QLinearConv ? 3 : 1]); }
static Dim conv_transpose_flops(const Node *n) { return flops_for_each(n->in[0], n->in[1]); }

/* `patches` holds [batch, channels, taps, places], in any shape; `places` are the result's spatial sizes. */
static Value *multiply_patches(Builder *b, const Node *n, Value *patches, Value *bias, Value *places, Value *count) {
    Value *w = n->in[1], *batch = size_value(b, n->in[0], 0), *filters = size_value(b, w, 0);
    Value *depth = count_between(b, w, 1, rank_of(w));
    int64_t groups = attr_int(n, "group");
    Value *y = MatMul(b, reshape_to(b, w, SIZES(b, groups, Div(b, filters, groups), depth)),
                      reshape_to(b, patches, SIZES(b, batch, groups, depth, count)));
    return plus_optional(b, reshape_to(b, y, SIZES(b, batch, filters, places)), along_axis(b, bias, 1, rank_of(w)));
}

/* Offsets into a flattened image, taken one axis further: that axis has `size`, and is visited `count` times. */
static Value *extend_offsets(Builder *b, Value *offsets, Value *size, Value *count, int64_t step) {
    return merge_axes(b, Add(b, pad_rank_back(b, Mul(b, offsets, size), 2), Mul(b, iota(b, count), step)), 0, 2);
}

static Value *conv(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Window w = window_of(n);
    Value *x = n->in[0], *taps = constant_ints(b, INTS(0)), *places = taps, *sizes = NULL;
    for (int i = 0; i < w.rank; i++) {
        WindowValues v = window_values(b, n, i);
        x = pad_along(b, x, 2 + i, v.before, v.after, 0);
        taps = extend_offsets(b, taps, size_value(b, x, 2 + i), v.kernel, w.at[i].dilation);
        places = extend_offsets(b, places, size_value(b, x, 2 + i), v.out, w.at[i].stride);
        sizes = SIZES(b, sizes, v.out);
    }
    Value *offsets = Add(b, pad_rank_back(b, taps, 2), places);
    Value *patches = OP(b, Gather, merge_axes(b, x, 2, 2 + w.rank), offsets, ATTR("axis", 2));
    return multiply_patches(b, n, patches, n->in[2], sizes, size_value(b, places, 0));
}

/* Puts `stride - 1` zeros after each element. */
static Value *spread_out(Builder *b, Value *x, int axis, int64_t stride) {
    if (stride == 1) return x;
    x = pad_along(b, Unsqueeze(b, x, INTS(axis + 1)), axis + 1, scalar_int(b, I64, 0), scalar_int(b, I64, stride - 1),
                  0);
    return merge_axes(b, x, axis, axis + 2);
}

/* [channels, filters / groups, ...] becomes [filters, channels / groups, ...]. */
static Value *swap_within_groups(Builder *b, Value *w, int64_t groups) {
    if (groups == 1) return swap_axes(b, w, 0, 1);
    w = split_axis(b, w, 0, SIZES(b, groups, Div(b, size_value(b, w, 0), groups)));
    return merge_axes(b, swap_axes(b, w, 1, 2), 0, 2);
}

static Value *conv_transpose(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Window w = window_of(n);
    Value *x = n->in[0], *weights = swap_within_groups(b, n->in[1], attr_int(n, "group"));
    for (int i = 0; i < w.rank; i++) {
        WindowValues v = window_values(b, n, i);
        Value *reach = Mul(b, Sub(b, v.kernel, 1), w.at[i].dilation);
        Value *after = Sub(b, Add(b, reach, v.overhang), Add(b, v.after, w.at[i].stride - 1));
        x = pad_or_cut(b, spread_out(b, x, 2 + i, w.at[i].stride), 2 + i, Sub(b, reach, v.before), after);
        weights = slice_axis(b, weights, 2 + i, NULL, NULL, -1);
    }
    return OP(b, Conv, x, weights, n->in[2], *attr_of(n, "group"), *attr_of(n, "dilations"));
}

enum { DEFORM_OFFSET = 2, DEFORM_BIAS, DEFORM_MASK };

static void deform_conv_shape(Infer *s) {
    set_conv_shape(s, 1, DEFORM_BIAS);
    if (failed(s->model->cx) || !expect_at_least(s, "offset_group", 1)) return;
    int rank = s->out[0].rank;
    int64_t groups = attr_int(s->node, "offset_group");
    Dim *sizes = COPY(s->scratch, Dim, s->out[0].dims, rank);
    expect_divisible(s, dim_at(s->in[0], 1), dim_of(groups), "the number of channels");
    sizes[1] = dim_times(dim_product(s->in[1]->type->dims + 2, rank - 2), groups);
    expect_sizes(s, DEFORM_MASK, rank, sizes);
    sizes[1] = dim_times(sizes[1], rank - 2);
    expect_sizes(s, DEFORM_OFFSET, rank, sizes);
}

/* For each spatial position of `x`, in row-major order, its index along `axis`. */
static Value *indices_along(Builder *b, Value *x, int axis) {
    int rank = rank_of(x);
    Value *index = along_axis(b, iota(b, size_value(b, x, axis)), axis, rank);
    return merge_axes(b, Expand(b, index, sizes_value(b, x, 2, rank)), 0, rank - 2);
}

/* Where each tap of each place reads, as GridSample has it: [batch * offset groups, taps, places, axes]. */
static Value *deformed_grid(Builder *b, const Node *n, Value *images, Value *taps, Value *places) {
    Window w = window_of(n);
    Value *coordinates[MAX_SPATIAL];
    Value *offsets = reshape_to(b, to_working_dtype(b, n->in[DEFORM_OFFSET]), SIZES(b, images, taps, w.rank, places));
    for (int i = 0; i < w.rank; i++) {
        Value *tap = Mul(b, indices_along(b, n->in[1], 2 + i), w.at[i].dilation);
        Value *place = Mul(b, indices_along(b, n->in[DEFORM_OFFSET], 2 + i), w.at[i].stride);
        Value *regular = Add(b, pad_rank_back(b, Sub(b, tap, w.at[i].before.value), 2), place);
        Value *centre = Add(b, select_index(b, offsets, 2, i), Add(b, cast_to(b, regular, dtype_of(offsets)), 0.5));
        Value *size = cast_to(b, size_value(b, n->in[0], 2 + i), dtype_of(offsets));
        coordinates[w.rank - 1 - i] = Sub(b, Mul(b, centre, Div(b, 2, size)), 1);
    }
    return stack(b, (Values){coordinates, w.rank}, 3);
}

static Value *deform_conv(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *x = n->in[0], *offset = n->in[DEFORM_OFFSET], *mask = n->in[DEFORM_MASK];
    int rank = rank_of(x);
    int64_t groups = attr_int(n, "offset_group");
    Value *images = Mul(b, size_value(b, x, 0), groups), *channels = Div(b, size_value(b, x, 1), groups);
    Value *taps = count_between(b, n->in[1], 2, rank), *places = count_between(b, offset, 2, rank);
    Value *sizes = SIZES(b, images, Mul(b, taps, size_value(b, offset, 2)), sizes_value(b, offset, 3, rank), rank - 2);
    Value *grid = reshape_to(b, deformed_grid(b, n, images, taps, places), sizes);
    Value *source = reshape_to(b, to_working_dtype(b, x), SIZES(b, images, channels, sizes_value(b, x, 2, rank)));
    Value *patches = cast_to(b, OP(b, GridSample, source, grid), dtype_of(x));
    if (mask) patches = Mul(b, patches, reshape_to(b, mask, SIZES(b, images, 1, sizes_value(b, patches, 2, rank))));
    return multiply_patches(b, n, patches, n->in[DEFORM_BIAS], sizes_value(b, offset, 2, rank), places);
}

static void causal_conv_shape(Infer *s) {
    Dim batch = dim_at(s->in[0], 0), channels = dim_at(s->in[0], 1), kernel = dim_at(s->in[1], 2);
    Dim history = dim_times(dim_plus(kernel, -1), attr_int(s->node, "dilation"));
    if (!expect_rank(s, 0, 3, 3) || !expect_choice(s, "activation", CHOICES("none", "silu", "swish")) ||
        !expect_at_least(s, "dilation", 1) || !EXPECT_SIZES(s, 1, channels, dim_of(1), kernel) ||
        !EXPECT_SIZES(s, 2, channels) || !EXPECT_SIZES(s, 3, batch, channels, history))
        return;
    set_shape_like(s, 0, s->in[0]);
    SET_SIZES(s, 1, batch, channels, history);
}

static Value *causal_conv(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *x = n->in[0];
    int64_t dilation = attr_int(n, "dilation"), channels = max_int(size_at(x, 1), size_at(n->in[1], 0));
    if (channels < 0) return refuse(b, "the number of channels is not known" FIX_SIZES);
    Value *history = Mul(b, Sub(b, size_value(b, n->in[1], 2), 1), dilation);
    Value *all = n->in[3] ? concat(b, VALUES(n->in[3], x), 2) : pad_along(b, x, 2, history, scalar_int(b, I64, 0), 0);
    also_replace(b, n->out[1], slice_axis(b, all, 2, size_value(b, x, 2), NULL, 1));
    if (dim_is(count_of(x), 0)) return x;
    Value *y = OP(b, Conv, all, n->in[1], n->in[2], ATTR("group", channels), ATTR("dilations", INTS(dilation)));
    return attr_is(n, "activation", "none") ? y : OP(b, Swish, y);
}

static void col2im_shape(Infer *s) {
    DimList image, block;
    if (!expect_rank(s, 0, 3, 3) || !expect_rank(s, 1, 1, 1) || !EXPECT_SIZES(s, 2, dim_at(s->in[1], 0))) return;
    if (!known_dims(s->scratch, s->in[1], &image) || !known_dims(s->scratch, s->in[2], &block)) return;
    if (!REQUIRE(s, image.count >= 1 && image.count <= MAX_SPATIAL, "the image has too few or too many axes") ||
        !check_window(s, (int)image.count))
        return;
    Window w = window_over(s->node, (int)image.count, image.at, block.at);
    Dim taps = dim_product(block.at, w.rank), places = dim_of(1);
    Dims dims = {w.rank + 2, {dim_at(s->in[0], 0), expect_divisible(s, dim_at(s->in[0], 1), taps, "axis 1")}};
    for (int i = 0; i < w.rank; i++) {
        if (dim_less(block.at[i], dim_of(1)) || dim_less(w.at[i].out, dim_of(1))) reject(s, "the block does not fit");
        dims.at[2 + i] = image.at[i];
        places = dim_mul(places, w.at[i].out);
    }
    need_same(s, dim_at(s->in[0], 2), places, "the blocks that are given and that fit");
    set_dims(s, 0, &dims);
}

/* A transposed convolution in which each channel of a block has one tap of its own. */
static Value *col2im(Builder *b, Node *n) {
    Ints block;
    DimList image;
    if (!inputs_are_known(b, n) || !known_ints(b->arena, n->in[2], &block) || !known_dims(b->arena, n->in[1], &image))
        return refuse(b, "the block's shape is not constant" FIX_OPERAND);
    Value *x = n->in[0], *sizes = n->in[1], *places = NULL;
    Dim kernel[MAX_SPATIAL];
    for (int i = 0; i < block.count; i++) kernel[i] = dim_of(block.at[i]);
    Window w = window_over(n, (int)block.count, image.at, kernel);
    for (int i = 0; i < w.rank; i++) {
        const WindowAxis *a = &w.at[i];
        int64_t slack = a->before.value + a->after.value - window_span(a).value + a->stride;
        places = SIZES(b, places, Div(b, Add(b, select_index(b, sizes, 0, i), slack), a->stride));
    }
    int64_t taps = checked_count(block);
    Value *tap = iota(b, scalar_int(b, I64, taps)), *batch = size_value(b, x, 0),
          *channels = Div(b, size_value(b, x, 1), taps);
    Value *identity = cast_to(b, Equal(b, pad_rank_back(b, tap, 2), tap), dtype_of(x));
    Value *y = OP(b, ConvTranspose, reshape_to(b, x, SIZES(b, Mul(b, batch, channels), taps, places)),
                  reshape_to(b, identity, SIZES(b, taps, 1, block)), *attr_of(n, "strides"), *attr_of(n, "dilations"));
    for (int i = 0; i < w.rank; i++) {
        Value *before = scalar_int(b, I64, -w.at[i].before.value);
        y = pad_or_cut(b, y, 2 + i, before,
                       Sub(b, select_index(b, sizes, 0, i), Add(b, size_value(b, y, 2 + i), before)));
    }
    return reshape_to(b, y, SIZES(b, batch, channels, sizes));
}

DEFINE_OP(Conv, "(x: T, w: T, b?: T) {" CONV_ATTRIBUTES "} -> T; T: number", .shape = conv_shape, .eval = conv_eval,
          .decompose = conv, .flops = conv_flops);
DEFINE_OP(ConvTranspose,
          "(x: T, w: T, b?: T) {" CONV_ATTRIBUTES ", output_padding?: ints, output_shape?: ints} -> T; T: number",
          .shape = conv_transpose_shape, .eval = conv_transpose_eval, .decompose = conv_transpose,
          .flops = conv_transpose_flops);
DEFINE_OP(DeformConv,
          "(x: T, w: T, offset: T, b?: T, mask?: T) {dilations?: ints, group: int = 1, kernel_shape?: ints, "
          "offset_group: int = 1, pads?: ints, strides?: ints} -> T; T: float",
          .shape = deform_conv_shape, .decompose = deform_conv, .flops = conv_flops);
DEFINE_OP(CausalConvWithState,
          "(input: T, weight: T, bias?: T, past_state?: T) {activation: string = \"none\", dilation: int = 1} -> T, T; "
          "T: float",
          .shape = causal_conv_shape, .decompose = causal_conv, .flops = conv_flops);
DEFINE_OP(Col2Im,
          "(input: T, image_shape: i64, block_shape: i64) {dilations?: ints, pads?: ints, strides?: ints} -> T; "
          "T: number",
          .shape = col2im_shape, .decompose = col2im);

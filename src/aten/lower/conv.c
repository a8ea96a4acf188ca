/* Convolutions, and the unfolding of an image into its windows and back. */
#include "aten/lower/nn.h"

typedef struct {
    const Op *op;
    Attrs attrs;
} Convolution;

static Value *convolve(Builder *b, Values in, const void *state) {
    const Convolution *conv = state;
    Value *x = batched(b, in.at[0], rank_of(in.at[1]) - 2);
    return unbatched(b, APPLY(b, conv->op, x, in.at[1], in.at[2], conv->attrs), in.at[0]);
}

/* "same" puts the odd element at the end. */
static Ints named_padding(Builder *b, Call *c, const Value *weight, Ints dilations) {
    int64_t *pads = NEW(b->arena, int64_t, 2 * dilations.count);
    for (int64_t i = 0; arg_is(c, "padding", "same") && i < dilations.count; i++) {
        Dim total = dim_times(dim_plus(dim_at(weight, i + 2), -1), dilations.at[i]);
        if (!dim_is_static(total)) refuse(b, "padding=\"same\" needs a kernel of a fixed size" FIX_SIZES);
        pads[i] = total.value / 2;
        pads[i + dilations.count] = total.value - pads[i];
    }
    return (Ints){pads, 2 * dilations.count};
}

/* Runtimes want the output padding below the stride, so what is more comes off the cropping of the end. */
static Value *add_output_padding(Builder *b, Value *y, Ints extra, Ints pads) {
    for (int64_t i = 0; i < extra.count; i++) {
        int64_t axis = i - extra.count, more = extra.at[i] - pads.at[extra.count + i];
        if (more > 0) y = OP(b, Pad, y, INTS(0, more), NULL, INTS(axis));
        if (more < 0) y = slice_ints(b, y, axis, 0, more, 1);
    }
    return y;
}

enum { PLAIN, TRANSPOSED, NAMED_PADDING };

static Value *convolution(Builder *b, Call *c) {
    Value *x = arg(c, "input"), *weight = arg(c, "weight"), *bias = optional_arg(c, "bias");
    int spatial = rank_of(weight) - 2;
    if (spatial < 1) return refuse(b, "its weight has no spatial axis");
    ignore_args(c, "benchmark deterministic cudnn_enabled allow_tf32");
    bool transposed = c->row->variant == TRANSPOSED || arg_bool(c, "transposed"), fits_stride = true;
    Ints strides = arg_ints_for(c, "stride", spatial), dilations = arg_ints_for(c, "dilation", spatial);
    Ints extra = arg_ints_for(c, "output_padding", spatial), kernel;
    Ints pads = c->row->variant == NAMED_PADDING ? named_padding(b, c, weight, dilations)
                                                 : both_ends(b, arg_ints_for(c, "padding", spatial));
    int64_t *cropping = COPY(b->arena, int64_t, pads.at, pads.count);
    for (int i = 0; transposed && i < spatial; i++) fits_stride &= extra.at[i] < strides.at[i];
    for (int i = 0; !fits_stride && i < spatial; i++) cropping[spatial + i] = 0;

    Attr attrs[6] = {ATTR("strides", strides), ATTR("dilations", dilations), ATTR("pads", (Ints){cropping, pads.count}),
                     ATTR("group", arg_int(c, "groups"))};
    int count = 4;
    if (!is_complex(dtype_of(weight)) && known_ints(b->arena, sizes_value(b, weight, 2, spatial + 2), &kernel))
        attrs[count++] = ATTR("kernel_shape", kernel);
    if (transposed && fits_stride) attrs[count++] = ATTR("output_padding", extra);
    Convolution conv = {transposed ? &op_ConvTranspose : &op_Conv, {attrs, count}};
    if (fits_stride && !is_complex(dtype_of(x))) return convolve(b, VALUES(x, weight, bias), &conv);
    Value *y = multilinear(b, convolve, VALUES(x, weight, NULL), &conv);
    if (!fits_stride) y = add_output_padding(b, y, extra, pads);
    for (int i = 0; bias && i < spatial; i++) bias = ATEN(b, "unsqueeze", bias, -1);
    return bias ? ATEN(b, "add.Tensor", y, bias) : y;
}

/* The input is (time, batch, channel), and the weight (width, in, out). */
static Value *conv_tbc(Builder *b, Call *c) {
    Value *x = permute(b, arg(c, "self"), INTS(1, 2, 0)), *weight = permute(b, arg(c, "weight"), INTS(2, 1, 0));
    Value *y = OP(b, Conv, x, weight, arg(c, "bias"), ATTR("pads", both_ends(b, INTS(arg_int(c, "pad")))));
    return permute(b, y, INTS(2, 0, 1));
}

static Value *im2col(Builder *b, Call *c) {
    Value *x = batched(b, arg(c, "self"), 2), *counts[2];
    Ints kernel = arg_ints_for(c, "kernel_size", 2), dilations = arg_ints_for(c, "dilation", 2);
    Ints padding = arg_ints_for(c, "padding", 2), strides = arg_ints_for(c, "stride", 2);
    Value *y = merge_axes(b, x, 0, 2);
    if (padding.at[0] || padding.at[1]) y = OP(b, Pad, y, both_ends(b, INTS(0, padding.at[0], padding.at[1])));
    for (int i = 1; i >= 0; i--) {
        Value *taps = Mul(b, iota(b, scalar_int(b, I64, kernel.at[i])), dilations.at[i]);
        Value *room = Sub(b, size_value(b, y, i + 1), Mul(b, scalar_int(b, I64, kernel.at[i] - 1), dilations.at[i]));
        counts[i] = Add(b, Div(b, Sub(b, room, 1), strides.at[i]), 1);
        Value *positions = Add(b, Unsqueeze(b, taps, INTS(1)), Mul(b, iota(b, counts[i]), strides.at[i]));
        y = OP(b, Gather, y, positions, ATTR("axis", i + 1));
    }
    Value *rows = Mul(b, Mul(b, size_value(b, x, 1), kernel.at[0]), kernel.at[1]);
    y = reshape_to(b, swap_axes(b, y, 2, 3), SIZES(b, size_value(b, x, 0), rows, Mul(b, counts[0], counts[1])));
    return rank_of(arg(c, "self")) == 3 ? Squeeze(b, y, INTS(0)) : y;
}

static Value *col2im(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *size = Expand(b, required_sizes(c, "output_size"), INTS(2));
    Value *y = OP(b, Col2Im, pad_rank_front(b, x, 3), size, arg_ints_for(c, "kernel_size", 2),
                  ATTR("dilations", arg_ints_for(c, "dilation", 2)), ATTR("strides", arg_ints_for(c, "stride", 2)),
                  ATTR("pads", both_ends(b, arg_ints_for(c, "padding", 2))));
    return rank_of(x) == 2 ? Squeeze(b, y, INTS(0)) : y;
}

const Lowering conv_lowerings[] = {
    {.calls = "conv1d conv2d conv3d convolution _convolution", .lower = convolution, .flags = TAKES_COMPLEX},
    {.calls = "conv1d.padding conv2d.padding conv3d.padding _convolution_mode",
     .lower = convolution,
     .flags = TAKES_COMPLEX,
     .variant = NAMED_PADDING},
    {.calls = "conv_transpose1d conv_transpose2d conv_transpose3d",
     .lower = convolution,
     .flags = TAKES_COMPLEX,
     .variant = TRANSPOSED},
    {.calls = "conv_tbc", .lower = conv_tbc},
    {.calls = "im2col", .lower = im2col, .flags = BY_PARTS},
    {.calls = "col2im", .lower = col2im, .flags = BY_PARTS},
    {0},
};

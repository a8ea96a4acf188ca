/* Convolutions, pools, products and resizes, and MediaPipe's own layers. */
#include "ops/torch_ops.h"
#include "read/tflite/translate.h"

#include <math.h>

enum { MOST_SPATIAL = 3, MOST_TAPS = 64 };

/* Depth, if there is one, height and width. */
typedef struct {
    int rank;
    int64_t kernel[MOST_SPATIAL], strides[MOST_SPATIAL], dilations[MOST_SPATIAL];
    bool is_same;
} Slide;

static Value *to_front(Builder *b, Value *x) { return move_axis(b, x, -1, 1); }
static Value *to_back(Builder *b, Value *x) { return move_axis(b, x, 1, -1); }
static Ints spatial(const Slide *s, const int64_t *values) { return (Ints){values, s->rank}; }

/* Without weights, the options have the kernel. */
static Slide slide_of(const Operator *o, int rank, const Value *weights) {
    static const char *const NAMES[MOST_SPATIAL][3] = {{"stride_d", "dilation_d_factor", ""},
                                                       {"stride_h", "dilation_h_factor", "filter_height"},
                                                       {"stride_w", "dilation_w_factor", "filter_width"}};
    Slide s = {.rank = rank, .is_same = option(o, "padding") == PADDING_SAME};
    for (int i = 0; i < rank; i++) {
        const char *const *names = NAMES[MOST_SPATIAL - rank + i];
        s.strides[i] = option(o, names[0]);
        s.dilations[i] = max_int(option(o, names[1]), 1);
        s.kernel[i] = weights ? size_at(weights, 2 + i) : option(o, names[2]);
    }
    return s;
}

static bool is_valid(Builder *b, const Slide *s) {
    for (int i = 0; i < s->rank; i++)
        if (s->strides[i] < 1 || s->kernel[i] < 1 || s->kernel[i] > INT32_MAX)
            invalid_node(b, "its strides and its kernel's sizes have to be positive");
    return !failed(b->cx);
}

/* The padding is spelt out wherever it is fixed, since that is what every runtime takes. `x` has its channels first. */
static Attr padding_of(Builder *b, const Slide *s, const Value *x) {
    int64_t *pads = NEW(b->arena, int64_t, 2 * (int64_t)s->rank);
    for (int i = 0; s->is_same && i < s->rank; i++) {
        Dim rest = dim_mod(dim_plus(dim_at(x, 2 + i), -1), dim_of(s->strides[i]));
        int64_t reach = (s->kernel[i] - 1) * s->dilations[i];
        if (reach && !dim_is_static(rest)) return ATTR("auto_pad", "SAME_UPPER");
        int64_t total = reach ? max_int(reach - rest.value, 0) : 0;
        pads[i] = total / 2;
        pads[s->rank + i] = total - pads[i];
    }
    return ATTR("pads", ((Ints){pads, 2 * (int64_t)s->rank}));
}

static Value *convolve(Builder *b, Operator *o, Ints weights_order) {
    int rank = (int)weights_order.count;
    Value *x = to_front(b, ranked_input(o, 0, rank, rank)), *w = permuted_input(o, 1, weights_order);
    Slide s = slide_of(o, rank - 2, w);
    if (!is_valid(b, &s)) return x;
    int64_t groups = size_at(x, 1) > 0 && size_at(w, 1) > 0 ? size_at(x, 1) / size_at(w, 1) : 1;
    if (size_at(x, 1) < 0 && same_text(o->row->name, "DEPTHWISE_CONV_2D"))
        groups = size_at(w, 0) / max_int(option(o, "depth_multiplier"), 1);
    Value *y = OP(b, Conv, x, w, bias_input(o, 2), ATTR("group", groups), ATTR("strides", spatial(&s, s.strides)),
                  ATTR("dilations", spatial(&s, s.dilations)), padding_of(b, &s, x));
    return to_back(b, activated(o, y));
}

static Value *convolution(Builder *b, Operator *o) { return convolve(b, o, INTS(0, 3, 1, 2)); }
static Value *depthwise(Builder *b, Operator *o) { return convolve(b, o, INTS(3, 0, 1, 2)); }
static Value *convolution_3d(Builder *b, Operator *o) { return convolve(b, o, INTS(4, 3, 0, 1, 2)); }

/* What is cut from the start of an axis: half of the padding of a convolution that takes `size` as its input. */
static Value *transposed_margin(Builder *b, const Slide *s, int axis, Value *size) {
    int64_t reach = (s->kernel[axis] - 1) * s->dilations[axis];
    if (!s->is_same) return scalar_int(b, I64, 0);
    return Div(b, Max(b, Sub(b, reach, OP(b, Mod, Sub(b, size, 1), s->strides[axis])), 0), 2);
}

/* `sizes` are the result's spatial ones. */
static Value *spread(Builder *b, const Slide *s, Value *x, Value *w, Value *bias, Value *sizes) {
    int64_t pads[2 * MOST_SPATIAL] = {0}, extra[MOST_SPATIAL] = {0};
    Value *margins[MOST_SPATIAL];
    bool is_fixed = true;
    for (int i = 0; i < s->rank; i++) {
        Value *size = select_index(b, sizes, 0, i);
        Value *whole =
            Add(b, Mul(b, Sub(b, size_value(b, x, 2 + i), 1), s->strides[i]), (s->kernel[i] - 1) * s->dilations[i] + 1);
        int64_t beyond = 0;
        margins[i] = transposed_margin(b, s, i, size);
        is_fixed = is_fixed && known_int(b->arena, margins[i], &pads[i]) &&
                   known_int(b->arena, Sub(b, whole, size), &beyond) && beyond > pads[i] - s->strides[i];
        pads[s->rank + i] = is_fixed ? max_int(beyond - pads[i], 0) : 0;
        extra[i] = is_fixed ? max_int(pads[i] - beyond, 0) : 0;
    }
    Attr attrs[] = {ATTR("strides", spatial(s, s->strides)), ATTR("dilations", spatial(s, s->dilations)),
                    ATTR("pads", ((Ints){pads, 2 * (int64_t)s->rank})), ATTR("output_padding", spatial(s, extra))};
    if (is_fixed) return OP(b, ConvTranspose, x, w, bias, ((Attrs){attrs, COUNT_OF(attrs)}));
    Value *y = OP(b, ConvTranspose, x, w, NULL, ((Attrs){attrs, 2}));
    for (int i = 0; i < s->rank; i++) {
        Value *end = Add(b, margins[i], select_index(b, sizes, 0, i));
        y = pad_or_cut(b, y, 2 + i, Neg(b, margins[i]), Sub(b, end, size_value(b, y, 2 + i)));
    }
    return bias ? Add(b, y, along_axis(b, bias, 1, s->rank + 2)) : y;
}

static Value *transposed_convolution(Builder *b, Operator *o) {
    enum { SIZES_INPUT, WEIGHTS, INPUT, BIAS };
    Value *x = to_front(b, ranked_input(o, INPUT, 4, 5));
    Value *w = permuted_input(o, WEIGHTS, rank_of(x) == 5 ? INTS(4, 3, 0, 1, 2) : INTS(3, 0, 1, 2));
    Slide s = slide_of(o, rank_of(x) == 5 ? 3 : 2, w);
    if (!is_valid(b, &s)) return x;
    Value *sizes = slice_ints(b, index_input(o, SIZES_INPUT), 0, 1, 1 + s.rank, 1);
    return to_back(b, activated(o, spread(b, &s, x, w, bias_input(o, BIAS), sizes)));
}

static Value *pool(Builder *b, Operator *o) {
    Value *x = to_front(b, ranked_input(o, 0, 4, 4));
    Slide s = slide_of(o, 2, NULL);
    if (!is_valid(b, &s)) return x;
    bool of_squares = o->row->op == &op_LpPool;
    Value *y = APPLY(b, of_squares ? &op_AveragePool : o->row->op, of_squares ? Mul(b, x, x) : x,
                     ATTR("kernel_shape", spatial(&s, s.kernel)), ATTR("strides", spatial(&s, s.strides)),
                     padding_of(b, &s, x));
    return to_back(b, activated(o, of_squares ? Sqrt(b, y) : y));
}

static Value *fully_connected(Builder *b, Operator *o) {
    Value *x = ranked_input(o, 0, 1, MAX_RANK), *w = ranked_input(o, 1, 2, 2);
    if (option(o, "weights_format"))
        return refuse(b, "its weights are shuffled for one kernel; export the model with plain ones");
    bool keeps_axes = option(o, "keep_num_dims");
    Value *rows = pad_rank_front(b, x, 2);
    rows = keeps_axes || dim_equal(dim_at(x, -1), dim_at(w, 1)) ? merge_axes(b, rows, 0, rank_of(rows) - 1)
                                                                : reshape_to(b, x, SIZES(b, -1, size_value(b, w, 1)));
    if (keeps_axes && rank_of(x) != 2)
        return activated(o, plus_optional(b, MatMul(b, x, permuted_input(o, 1, INTS(1, 0))), bias_input(o, 2)));
    return activated(o, OP(b, Gemm, rows, w, bias_input(o, 2), ATTR("transB", 1)));
}

static Value *batch_product(Builder *b, Operator *o) {
    Value *x = input(o, 0), *y = input(o, 1);
    return MatMul(b, option(o, "adj_x") ? swap_axes(b, x, -2, -1) : x,
                  option(o, "adj_y") ? swap_axes(b, y, -2, -1) : y);
}

static Value *resize(Builder *b, Operator *o) {
    Value *x = to_front(b, ranked_input(o, 0, 4, 4)), *sizes = index_input(o, 1);
    bool is_linear = same_text(o->row->name, "RESIZE_BILINEAR"), corners = option(o, "align_corners"),
         centres = option(o, "half_pixel_centers");
    if (corners && centres) return refuse(b, "it aligns both corners and centres; export the model with one of those");
    if (is_linear ? corners || centres : !corners)
        return to_back(b, interpolate(b, x, sizes,
                                      (Sampling){.mode = is_linear ? "linear"
                                                         : centres ? "nearest-exact"
                                                                   : "nearest",
                                                 .align_corners = corners}));
    return to_back(b, OP(b, Resize, x, NULL, NULL, SIZES(b, sizes_value(b, x, 0, 2), sizes),
                         ATTR("mode", is_linear ? "linear" : "nearest"), ATTR("nearest_mode", "round_prefer_ceil"),
                         ATTR("coordinate_transformation_mode", corners ? "align_corners" : "asymmetric")));
}

static Value *response_norm(Builder *b, Operator *o) {
    int64_t size = 2 * option(o, "radius") + 1;
    return to_back(b, OP(b, LRN, to_front(b, ranked_input(o, 0, 4, 4)), ATTR("size", size),
                         ATTR("bias", real_option(o, "bias")), ATTR("alpha", real_option(o, "alpha") * (double)size),
                         ATTR("beta", real_option(o, "beta"))));
}

static Value *move_depth(Builder *b, Operator *o) {
    return to_back(
        b, APPLY(b, o->row->op, to_front(b, ranked_input(o, 0, 4, 4)), ATTR("blocksize", option(o, "block_size"))));
}

/* MediaPipe's layers have a C struct as their options: the padding, the strides and any window, each with the width
 * first. */
static Slide custom_slide(Builder *b, const Operator *o, const Value *weights) {
    enum { PADDING, STRIDE_W, STRIDE_H, WIDTH, HEIGHT, ACTIVATION, FIELD_COUNT, SAME = 1 };
    int32_t fields[FIELD_COUNT] = {0};
    Bytes given = custom_options(o);
    memcpy(fields, given.at, given.size < sizeof fields ? given.size : sizeof fields);
    if (fields[weights ? WIDTH : ACTIVATION])
        refuse(b, "its fused activation is not supported; export the model without it");
    return (Slide){
        .rank = 2,
        .kernel = {weights ? size_at(weights, 2) : fields[HEIGHT], weights ? size_at(weights, 3) : fields[WIDTH]},
        .strides = {fields[STRIDE_H], fields[STRIDE_W]},
        .dilations = {1, 1},
        .is_same = fields[PADDING] == SAME};
}

/* The sizes that the file has, where they are fixed. */
static Value *enlarged_sizes(Builder *b, const Operator *o, const Slide *s, Value *x) {
    const Value *y = o->node->out_count ? o->node->out[0] : x;
    if (is_static(x) && is_static(y) && rank_of(y) == 4) return SIZES(b, size_at(y, 1), size_at(y, 2));
    Value *sizes = Mul(b, sizes_value(b, x, 2, 4), spatial(s, s->strides));
    return s->is_same ? sizes : Add(b, sizes, INTS(s->kernel[0] - s->strides[0], s->kernel[1] - s->strides[1]));
}

static Value *transposed_with_bias(Builder *b, Operator *o) {
    Value *x = to_front(b, ranked_input(o, 0, 4, 4)), *w = permuted_input(o, 1, INTS(3, 0, 1, 2));
    Slide s = custom_slide(b, o, w);
    return is_valid(b, &s) ? to_back(b, spread(b, &s, x, w, bias_input(o, 2), enlarged_sizes(b, o, &s, x))) : x;
}

/* The side of windows that are square and tile the picture. 0 after an error. */
static int64_t tile_side(Builder *b, const Slide *s) {
    int64_t side = s->kernel[0];
    if (is_valid(b, s) &&
        (side != s->kernel[1] || side != s->strides[0] || side != s->strides[1] || side * side > MOST_TAPS))
        refuse(b, "its windows have to be square, of up to %d elements, and as large as its strides", MOST_TAPS);
    return failed(b->cx) ? 0 : side;
}

/* An index counts along the rows of its window. */
static Value *pool_with_places(Builder *b, Operator *o) {
    Value *x = to_front(b, ranked_input(o, 0, 4, 4));
    Slide s = custom_slide(b, o, NULL);
    int64_t side = tile_side(b, &s);
    for (int axis = 2; side && axis < 4; axis++) {
        Value *size = size_value(b, x, axis),
              *missing = s.is_same ? OP(b, Mod, Neg(b, size), side) : Neg(b, OP(b, Mod, size, side));
        Value *before = Div(b, Max(b, missing, 0), 2);
        x = s.is_same ? pad_along(b, x, axis, before, Sub(b, missing, before), -INFINITY)
                      : pad_or_cut(b, x, axis, before, missing);
    }
    Value *largest = OP(b, MaxPool, x, ATTR("kernel_shape", INTS(side, side)), ATTR("strides", INTS(side, side)));
    Value *places = scalar_float(b, F32, (double)(side * side - 1));
    for (int64_t tap = side * side - 2; tap >= 0; tap--) {
        Value *at_tap =
            OP(b, Slice, x, INTS(tap / side, tap % side), INTS(INT64_MAX, INT64_MAX), INTS(2, 3), INTS(side, side));
        places = Where(b, Equal(b, at_tap, largest), (double)tap, places);
    }
    o->results[1] = cast_to(b, to_back(b, Expand(b, places, shape_value(b, largest))), output_dtype(o, 1));
    return to_back(b, largest);
}

static Value *unpool(Builder *b, Operator *o) {
    Value *x = to_front(b, ranked_input(o, 0, 4, 4)), *places = cast_to(b, to_front(b, input(o, 1)), F32),
          *taps[MOST_TAPS];
    Slide s = custom_slide(b, o, NULL);
    int64_t side = tile_side(b, &s);
    if (!side) return x;
    for (int64_t tap = 0; tap < side * side; tap++) taps[tap] = Where(b, Equal(b, places, (double)tap), x, 0);
    return to_back(b, OP(b, DepthToSpace, concat(b, (Values){taps, (int)(side * side)}, 1), ATTR("blocksize", side)));
}

const Translation layer_translations[] = {
    {.name = "AVERAGE_POOL_2D", .build = pool, .op = &op_AveragePool},
    {.name = "BATCH_MATMUL", .build = batch_product},
    {.name = "CONV_2D", .build = convolution},
    {.name = "CONV_3D", .build = convolution_3d},
    {.name = "CONV_3D_TRANSPOSE", .build = transposed_convolution},
    {.name = "DEPTHWISE_CONV_2D", .build = depthwise},
    {.name = "DEPTH_TO_SPACE", .build = move_depth, .op = &op_DepthToSpace},
    {.name = "FULLY_CONNECTED", .build = fully_connected},
    {.name = "L2_POOL_2D", .build = pool, .op = &op_LpPool},
    {.name = "LOCAL_RESPONSE_NORMALIZATION", .build = response_norm},
    {.name = "MAX_POOL_2D", .build = pool, .op = &op_MaxPool},
    {.name = "RESIZE_BILINEAR", .build = resize},
    {.name = "RESIZE_NEAREST_NEIGHBOR", .build = resize},
    {.name = "SPACE_TO_DEPTH", .build = move_depth, .op = &op_SpaceToDepth},
    {.name = "TRANSPOSE_CONV", .build = transposed_convolution},
    {.name = "Convolution2DTransposeBias", .build = transposed_with_bias},
    {.name = "MaxPoolingWithArgmax2D", .build = pool_with_places},
    {.name = "MaxUnpooling2D", .build = unpool},
    {0},
};

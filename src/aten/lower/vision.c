/* torchvision's operators. A region is a row (image, x1, y1, x2, y2). */
#include "aten/lower/nn.h"

static Value *nms(Builder *b, Call *c) {
    Value *boxes = pad_rank_front(b, arg_as(c, "dets", F32), 3),
          *scores = pad_rank_front(b, arg_as(c, "scores", F32), 3);
    Value *threshold = Clip(b, scalar_float(b, F32, arg_float(c, "iou_threshold")), 0, 1);
    return select_index(b, OP(b, NonMaxSuppression, boxes, scores, INTS(INT32_MAX), pad_rank_front(b, threshold, 1)), 1,
                        2);
}

static Value *images_of(Builder *b, Value *regions) { return cast_to(b, select_index(b, regions, 1, 0), I64); }

static Value *align_regions(Builder *b, Call *c, bool aligned) {
    Value *regions = arg(c, "rois");
    return OP(b, RoiAlign, arg(c, "input"), slice_ints(b, regions, 1, 1, 5, 1), images_of(b, regions),
              ATTR("coordinate_transformation_mode", aligned ? "half_pixel" : "output_half_pixel"),
              ATTR("output_height", arg_int(c, "pooled_height")), ATTR("output_width", arg_int(c, "pooled_width")),
              ATTR("sampling_ratio", max_int(arg_int(c, "sampling_ratio"), 0)),
              ATTR("spatial_scale", arg_float(c, "spatial_scale")));
}

static Value *roi_align(Builder *b, Call *c) { return align_regions(b, c, arg_bool(c, "aligned")); }

static Value *roi_pool(Builder *b, Call *c) {
    return OP(b, MaxRoiPool, arg(c, "input"), arg(c, "rois"), ATTR("spatial_scale", arg_float(c, "spatial_scale")),
              ATTR("pooled_shape", INTS(arg_int(c, "pooled_height"), arg_int(c, "pooled_width"))));
}

/* In position-sensitive pooling each bin has channels of its own: this picks them from all that were pooled. */
static Value *own_channels(Builder *b, Value *pooled) {
    Value *bins = Mul(b, size_value(b, pooled, 2), size_value(b, pooled, 3));
    Value *channels = iota(b, size_value(b, pooled, 1));
    Value *picks = Add(b, Mul(b, channels, bins), OP(b, Mod, channels, bins));
    Value *y = OP(b, Gather, merge_axes(b, pooled, 1, 4), picks, ATTR("axis", 1));
    return split_axis(b, y, 1, SIZES(b, Div(b, size_value(b, pooled, 1), bins), sizes_value(b, pooled, 2, 4)));
}

static Value *ps_roi_align(Builder *b, Call *c) { return own_channels(b, align_regions(b, c, true)); }

/* (region, 1, bin, position): the share that each position along an axis of the image has in each bin's mean. */
static Value *bin_shares(Builder *b, Call *c, int axis, int64_t bins) {
    Value *x = arg(c, "input"), *scaled = Mul(b, arg(c, "rois"), arg_float(c, "spatial_scale"));
    DType dtype = dtype_of(x);
    Value *corners = Mul(b, Sign(b, scaled), Floor(b, Add(b, Abs(b, scaled), 0.5)));
    Value *start = pad_rank_back(b, select_index(b, corners, 1, 4 - axis), 4);
    Value *end = pad_rank_back(b, select_index(b, corners, 1, 6 - axis), 4),
          *step = Div(b, Max(b, Sub(b, end, start), 1), bins);
    Value *bin = Unsqueeze(b, cast_to(b, iota(b, scalar_int(b, I64, bins)), dtype), INTS(1));
    Value *from = Add(b, Floor(b, Mul(b, bin, step)), start),
          *to = Add(b, Ceil(b, Mul(b, Add(b, bin, 1), step)), start);
    Value *size = size_value(b, x, axis), *at = cast_to(b, iota(b, size), dtype);
    to = Min(b, to, cast_to(b, Sub(b, size, 1), dtype)); /* torchvision never reads the last row or column. */
    Value *inside = cast_to(b, And(b, GreaterOrEqual(b, at, from), Less(b, at, to)), dtype);
    return Div(b, inside, Max(b, sum_along(b, inside, 3, true), 1));
}

static Value *ps_roi_pool(Builder *b, Call *c) {
    Value *x = OP(b, Gather, arg(c, "input"), images_of(b, arg(c, "rois")));
    Value *rows = bin_shares(b, c, 2, arg_int(c, "pooled_height")),
          *columns = bin_shares(b, c, 3, arg_int(c, "pooled_width"));
    return own_channels(b, MatMul(b, MatMul(b, rows, x), swap_axes(b, columns, 2, 3)));
}

static Value *deform_conv(Builder *b, Call *c) {
    Value *mask = arg(c, "mask");
    return OP(b, DeformConv, arg(c, "input"), arg(c, "weight"), arg(c, "offset"), arg(c, "bias"),
              arg_bool(c, "use_mask") ? mask : NULL, ATTR("group", arg_int(c, "groups")),
              ATTR("offset_group", arg_int(c, "offset_groups")),
              ATTR("strides", INTS(arg_int(c, "stride_h"), arg_int(c, "stride_w"))),
              ATTR("dilations", INTS(arg_int(c, "dilation_h"), arg_int(c, "dilation_w"))),
              ATTR("pads", both_ends(b, INTS(arg_int(c, "pad_h"), arg_int(c, "pad_w")))));
}

const Lowering vision_lowerings[] = {
    {.calls = "torchvision::nms", .lower = nms},
    {.calls = "torchvision::roi_align", .lower = roi_align},
    {.calls = "torchvision::roi_pool", .lower = roi_pool},
    {.calls = "torchvision::ps_roi_align", .lower = ps_roi_align},
    {.calls = "torchvision::ps_roi_pool", .lower = ps_roi_pool},
    {.calls = "torchvision::deform_conv2d", .lower = deform_conv},
    {0},
};

/* Ops that have a signature alone. */
#include "ops/ops.h"

DEFINE_OP(AffineGrid, "(theta: T1, size: i64) {align_corners: int = 0} -> T1");
DEFINE_OP(CausalConvWithState,
          "(input: T, weight: T, bias?: T, past_state?: T) {activation: string = \"none\", dilation: int = 1} -> T, T");
DEFINE_OP(Col2Im,
          "(input: T, image_shape: i64, block_shape: i64) {dilations?: ints, pads?: ints, strides?: ints} -> T");
DEFINE_OP(ConvInteger, "(x: T1, w: T2, x_zero_point?: T1, w_zero_point?: T2) {auto_pad: string = \"NOTSET\", "
                       "dilations?: ints, group: int = 1, kernel_shape?: ints, pads?: ints, strides?: ints} -> i32");
DEFINE_OP(DeformConv, "(x: T, w: T, offset: T, b?: T, mask?: T) {dilations?: ints, group: int = 1, kernel_shape?: "
                      "ints, offset_group: int = 1, pads?: ints, strides?: ints} -> T");
DEFINE_OP(Dropout, "(data: T, ratio?: T1, training_mode?: bool) {seed?: int} -> T, bool?");
DEFINE_OP(
    GridSample,
    "(x: T1, grid: T2) {align_corners: int = 0, mode: string = \"linear\", padding_mode: string = \"zeros\"} -> T1");
DEFINE_OP(
    LinearAttention,
    "(query: T, key: T, value: T, past_state?: S, decay?: T, beta?: T) {chunk_size: int = 64, kv_num_heads: int, "
    "q_num_heads: int, scale: float = 0, update_rule: string = \"gated_delta\", v_num_heads: int = 0} -> T, S, S?");
DEFINE_OP(MatMulInteger, "(a: T1, b: T2, a_zero_point?: T1, b_zero_point?: T2) -> i32");
DEFINE_OP(MaxRoiPool, "(x: T, rois: T) {pooled_shape: ints, spatial_scale: float = 1} -> T");
DEFINE_OP(MaxUnpool, "(x: T1, i: i64, output_shape?: i64) {kernel_shape: ints, pads?: ints, strides?: ints} -> T1");
DEFINE_OP(NegativeLogLikelihoodLoss,
          "(input: T, target: Tind, weight?: T) {ignore_index?: int, reduction: string = \"mean\"} -> T");
DEFINE_OP(NonMaxSuppression, "(boxes: f32, scores: f32, max_output_boxes_per_class?: i64, iou_threshold?: f32, "
                             "score_threshold?: f32) {center_point_box: int = 0} -> i64");
DEFINE_OP(QLinearConv, "(x: T1, x_scale: f32, x_zero_point: T1, w: T2, w_scale: f32, w_zero_point: T2, y_scale: f32, "
                       "y_zero_point: T3, b?: i32) {auto_pad: string = \"NOTSET\", dilations?: ints, group: int = 1, "
                       "kernel_shape?: ints, pads?: ints, strides?: ints} -> T3");
DEFINE_OP(QLinearMatMul, "(a: T1, a_scale: TS, a_zero_point: T1, b: T2, b_scale: TS, b_zero_point: T2, y_scale: TS, "
                         "y_zero_point: T3) -> T3");
DEFINE_OP(
    RoiAlign,
    "(x: T1, rois: T1, batch_indices: i64) {coordinate_transformation_mode: string = \"half_pixel\", mode: string = "
    "\"avg\", output_height: int = 1, output_width: int = 1, sampling_ratio: int = 0, spatial_scale: float = 1} -> T1");
DEFINE_OP(SoftmaxCrossEntropyLoss,
          "(scores: T, labels: Tind, weights?: T) {ignore_index?: int, reduction: string = \"mean\"} -> T, T?");

/* Ops that have a signature alone. */
#include "ops/ops.h"

DEFINE_OP(AffineGrid, "(theta: T1, size: i64) {align_corners: int = 0} -> T1");
DEFINE_OP(
    Attention,
    "(q: T1, k: T1, v: T2, attn_mask?: U, past_key?: T1, past_value?: T2, nonpad_kv_seqlen?: i64) {is_causal: int = 0, "
    "kv_num_heads?: int, left_window_size: int = -1, q_num_heads?: int, qk_matmul_output_mode: int = 0, "
    "right_window_size: int = -1, scale?: float, softcap: float = 0, softmax_precision?: dtype} -> T1, T1?, T2?, T1?");
DEFINE_OP(AveragePool, "(x: T) {auto_pad: string = \"NOTSET\", ceil_mode: int = 0, count_include_pad: int = 0, "
                       "dilations?: ints, kernel_shape: ints, pads?: ints, strides?: ints} -> T");
DEFINE_OP(BatchNormalization, "(x: T, scale: T1, b: T1, input_mean: T2, input_var: T2) {epsilon: float = "
                              "9.99999975e-06, momentum: float = 0.899999976, training_mode: int = 0} -> T, T2?, T2?");
DEFINE_OP(CausalConvWithState,
          "(input: T, weight: T, bias?: T, past_state?: T) {activation: string = \"none\", dilation: int = 1} -> T, T");
DEFINE_OP(Col2Im,
          "(input: T, image_shape: i64, block_shape: i64) {dilations?: ints, pads?: ints, strides?: ints} -> T");
DEFINE_OP(Conv, "(x: T, w: T, b?: T) {auto_pad: string = \"NOTSET\", dilations?: ints, group: int = 1, kernel_shape?: "
                "ints, pads?: ints, strides?: ints} -> T");
DEFINE_OP(ConvInteger, "(x: T1, w: T2, x_zero_point?: T1, w_zero_point?: T2) {auto_pad: string = \"NOTSET\", "
                       "dilations?: ints, group: int = 1, kernel_shape?: ints, pads?: ints, strides?: ints} -> i32");
DEFINE_OP(ConvTranspose,
          "(x: T, w: T, b?: T) {auto_pad: string = \"NOTSET\", dilations?: ints, group: int = 1, kernel_shape?: ints, "
          "output_padding?: ints, output_shape?: ints, pads?: ints, strides?: ints} -> T");
DEFINE_OP(DeformConv, "(x: T, w: T, offset: T, b?: T, mask?: T) {dilations?: ints, group: int = 1, kernel_shape?: "
                      "ints, offset_group: int = 1, pads?: ints, strides?: ints} -> T");
DEFINE_OP(Det, "(x: T) -> T");
DEFINE_OP(Dropout, "(data: T, ratio?: T1, training_mode?: bool) {seed?: int} -> T, bool?");
DEFINE_OP(Einsum, "(inputs...: T) {equation: string} -> T");
DEFINE_OP(GRU, "(x: T, w: T, r: T, b?: T, sequence_lens?: i32, initial_h?: T) {activation_alpha?: floats, "
               "activation_beta?: floats, activations?: list, clip?: float, direction: string = \"forward\", "
               "hidden_size?: int, layout: int = 0, linear_before_reset: int = 0} -> T?, T?");
DEFINE_OP(Gemm, "(a: T, b: T, c?: T) {alpha: float = 1, beta: float = 1, transA: int = 0, transB: int = 0} -> T");
DEFINE_OP(GlobalAveragePool, "(x: T) -> T");
DEFINE_OP(GlobalLpPool, "(x: T) {p: int = 2} -> T");
DEFINE_OP(GlobalMaxPool, "(x: T) -> T");
DEFINE_OP(
    GridSample,
    "(x: T1, grid: T2) {align_corners: int = 0, mode: string = \"linear\", padding_mode: string = \"zeros\"} -> T1");
DEFINE_OP(GroupNormalization,
          "(x: T, scale: T, bias: T) {epsilon: float = 9.99999975e-06, num_groups: int, stash_type?: dtype} -> T");
DEFINE_OP(GroupedMatMul, "(input: T, weights: T, group_indices: Tind, bias?: T) {transB: int = 0} -> T");
DEFINE_OP(InstanceNormalization, "(input: T, scale: T, b: T) {epsilon: float = 9.99999975e-06} -> T");
DEFINE_OP(LRN, "(x: T) {alpha: float = 9.99999975e-05, beta: float = 0.75, bias: float = 1, size: int} -> T");
DEFINE_OP(LSTM, "(x: T, w: T, r: T, b?: T, sequence_lens?: i32, initial_h?: T, initial_c?: T, p?: T) "
                "{activation_alpha?: floats, activation_beta?: floats, activations?: list, clip?: float, direction: "
                "string = \"forward\", hidden_size?: int, input_forget: int = 0, layout: int = 0} -> T?, T?, T?");
DEFINE_OP(
    LayerNormalization,
    "(x: T, scale: T, b?: T) {axis: int = -1, epsilon: float = 9.99999975e-06, stash_type?: dtype} -> T, any?, any?");
DEFINE_OP(
    LinearAttention,
    "(query: T, key: T, value: T, past_state?: S, decay?: T, beta?: T) {chunk_size: int = 64, kv_num_heads: int, "
    "q_num_heads: int, scale: float = 0, update_rule: string = \"gated_delta\", v_num_heads: int = 0} -> T, S, S?");
DEFINE_OP(LpNormalization, "(input: T) {axis: int = -1, p: int = 2} -> T");
DEFINE_OP(LpPool, "(x: T) {auto_pad: string = \"NOTSET\", ceil_mode: int = 0, dilations?: ints, kernel_shape: ints, p: "
                  "int = 2, pads?: ints, strides?: ints} -> T");
DEFINE_OP(MatMul, "(a: T, b: T) -> T");
DEFINE_OP(MatMulInteger, "(a: T1, b: T2, a_zero_point?: T1, b_zero_point?: T2) -> i32");
DEFINE_OP(MaxPool, "(x: T) {auto_pad: string = \"NOTSET\", ceil_mode: int = 0, dilations?: ints, kernel_shape: ints, "
                   "pads?: ints, storage_order: int = 0, strides?: ints} -> T, i64?");
DEFINE_OP(MaxRoiPool, "(x: T, rois: T) {pooled_shape: ints, spatial_scale: float = 1} -> T");
DEFINE_OP(MaxUnpool, "(x: T1, i: i64, output_shape?: i64) {kernel_shape: ints, pads?: ints, strides?: ints} -> T1");
DEFINE_OP(MeanVarianceNormalization, "(x: T) {axes: ints = [0,2,3], epsilon: float = 9.99999972e-10} -> T");
DEFINE_OP(NegativeLogLikelihoodLoss,
          "(input: T, target: Tind, weight?: T) {ignore_index?: int, reduction: string = \"mean\"} -> T");
DEFINE_OP(NonMaxSuppression, "(boxes: f32, scores: f32, max_output_boxes_per_class?: i64, iou_threshold?: f32, "
                             "score_threshold?: f32) {center_point_box: int = 0} -> i64");
DEFINE_OP(QLinearConv, "(x: T1, x_scale: f32, x_zero_point: T1, w: T2, w_scale: f32, w_zero_point: T2, y_scale: f32, "
                       "y_zero_point: T3, b?: i32) {auto_pad: string = \"NOTSET\", dilations?: ints, group: int = 1, "
                       "kernel_shape?: ints, pads?: ints, strides?: ints} -> T3");
DEFINE_OP(QLinearMatMul, "(a: T1, a_scale: TS, a_zero_point: T1, b: T2, b_scale: TS, b_zero_point: T2, y_scale: TS, "
                         "y_zero_point: T3) -> T3");
DEFINE_OP(RMSNormalization,
          "(x: T, scale: V) {axis: int = -1, epsilon: float = 9.99999975e-06, stash_type?: dtype} -> V");
DEFINE_OP(RNN, "(x: T, w: T, r: T, b?: T, sequence_lens?: i32, initial_h?: T) {activation_alpha?: floats, "
               "activation_beta?: floats, activations?: list, clip?: float, direction: string = \"forward\", "
               "hidden_size?: int, layout: int = 0} -> T?, T?");
DEFINE_OP(Resize, "(x: T1, roi?: T2, scales?: f32, sizes?: i64) {antialias: int = 0, axes?: ints, "
                  "coordinate_transformation_mode: string = \"half_pixel\", cubic_coeff_a: float = -0.75, "
                  "exclude_outside: int = 0, extrapolation_value: float = 0, keep_aspect_ratio_policy: string = "
                  "\"stretch\", mode: string = \"nearest\", nearest_mode: string = \"round_prefer_floor\"} -> T1");
DEFINE_OP(
    RoiAlign,
    "(x: T1, rois: T1, batch_indices: i64) {coordinate_transformation_mode: string = \"half_pixel\", mode: string = "
    "\"avg\", output_height: int = 1, output_width: int = 1, sampling_ratio: int = 0, spatial_scale: float = 1} -> T1");
DEFINE_OP(RotaryEmbedding, "(x: T, cos_cache: T, sin_cache: T, position_ids?: i64) {interleaved: int = 0, num_heads?: "
                           "int, rotary_embedding_dim: int = 0} -> T");
DEFINE_OP(SoftmaxCrossEntropyLoss,
          "(scores: T, labels: Tind, weights?: T) {ignore_index?: int, reduction: string = \"mean\"} -> T, T?");

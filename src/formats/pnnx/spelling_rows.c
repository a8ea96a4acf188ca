/* The table that `formats/pnnx/spelling.h` describes. */
#include "formats/pnnx/spelling.h"

#define CONVOLUTION "input, +in_channels, +out_channels, +kernel_size, stride, padding, "
#define HELD "+bias = true, @weight, @bias"
#define NORM "input, +num_features, eps = 1e-5, momentum = 0.1, @weight, @bias, @running_mean, @running_var, "
#define RECURRENT                                                                                                      \
    "input, hx, @params, +input_size, +hidden_size, num_layers = 1, bias: has_biases = true, batch_first = false, "    \
    "dropout = 0.0, bidirectional = false, !train = false"
#define MAX_POOL "input, kernel_size, stride, padding, dilation, ceil_mode, "
#define RESIZE "input, size: output_size = none, scale_factor: scale_factors = none, ~recompute_scale_factor = false, "
#define SMOOTH(mode) RESIZE "^mode = \"" mode "\", align_corners = false"
// clang-format off
#define RESIZE_ROWS(name) \
    {.type = name, .calls = "upsample_nearest#d.vec", .keys = RESIZE "~mode = \"nearest\"", \
     .flags = SPELT_FOR_RANK}, \
    {.type = name, .calls = "_upsample_nearest_exact#d.vec", .keys = RESIZE "^mode = \"nearest-exact\"", \
     .flags = SPELT_FOR_RANK}, \
    {.type = name, .calls = "upsample_linear1d.vec", .keys = SMOOTH("linear")}, \
    {.type = name, .calls = "upsample_bilinear2d.vec", .keys = SMOOTH("bilinear")}, \
    {.type = name, .calls = "upsample_trilinear3d.vec", .keys = SMOOTH("trilinear")}, \
    {.type = name, .calls = "upsample_bicubic2d.vec", .keys = SMOOTH("bicubic")}
// clang-format on

const SpellingRow spelling_rows[] = {
    /* Modules with weights. */
    {.type = "nn.Conv#d", .calls = "conv#d", .keys = CONVOLUTION "dilation, groups, ~padding_mode = \"zeros\", " HELD},
    {.type = "nn.ConvTranspose#d",
     .calls = "conv_transpose#d",
     .keys = CONVOLUTION "output_padding, groups, dilation, " HELD},
    {.type = "nn.Linear", .calls = "linear", .keys = "input, +in_features, +out_features, " HELD},
    {.type = "nn.Embedding",
     .calls = "embedding",
     .keys = "input: indices, +num_embeddings, +embedding_dim, padding_idx, scale_grad_by_freq, sparse, @weight"},
    {.type = "nn.BatchNorm#d",
     .calls = "batch_norm",
     .keys = NORM "+affine = true, !training = false",
     .flags = SPELT_FOR_RANK},
    {.type = "nn.BatchNorm1d", .calls = "batch_norm", .keys = NORM "+affine = true, !training = false", .rank = 2},
    {.type = "nn.InstanceNorm#d",
     .calls = "instance_norm",
     .keys = NORM "+affine = false, ~track_running_stats = false, !use_input_stats = true",
     .flags = SPELT_FOR_RANK},
    {.type = "nn.InstanceNorm#d",
     .calls = "instance_norm",
     .keys = NORM "+affine = false, ^track_running_stats = true, !use_input_stats = false",
     .flags = SPELT_FOR_RANK},
    {.type = "nn.GroupNorm",
     .calls = "group_norm",
     .keys = "input, num_groups, +num_channels, eps, +affine = true, @weight, @bias"},
    {.type = "nn.LayerNorm",
     .calls = "layer_norm",
     .keys = "input, normalized_shape, eps, +elementwise_affine = true, @weight, @bias"},
    {.type = "nn.RMSNorm",
     .calls = "rms_norm",
     .keys = "input, normalized_shape, eps, +elementwise_affine = true, @weight"},
    {.type = "nn.PReLU", .calls = "prelu", .keys = "input, +num_parameters = 1, @weight"},
    {.type = "nn.LSTM", .calls = "lstm.input", .keys = RECURRENT ", +proj_size = 0"},
    {.type = "nn.GRU", .calls = "gru.input", .keys = RECURRENT},
    {.type = "nn.RNN", .calls = "rnn_tanh.input", .keys = RECURRENT ", ~nonlinearity = \"tanh\""},
    {.type = "nn.RNN", .calls = "rnn_relu.input", .keys = RECURRENT ", ^nonlinearity = \"relu\""},

    /* Modules without. They are written where the source had one. */
    {.type = "nn.ReLU", .calls = "relu"},
    {.type = "nn.ReLU6", .calls = "relu6"},
    {.type = "nn.ReLU6", .calls = "hardtanh", .keys = "input, !min_val = 0, !max_val = 6"},
    {.type = "nn.LeakyReLU", .calls = "leaky_relu"},
    {.type = "nn.ELU", .calls = "elu", .keys = "input, alpha"},
    {.type = "nn.CELU", .calls = "celu"},
    {.type = "nn.SELU", .calls = "selu"},
    {.type = "nn.GELU", .calls = "gelu"},
    {.type = "nn.GLU", .calls = "glu"},
    {.type = "nn.SiLU", .calls = "silu"},
    {.type = "nn.Mish", .calls = "mish"},
    {.type = "nn.Sigmoid", .calls = "sigmoid"},
    {.type = "nn.LogSigmoid", .calls = "log_sigmoid"},
    {.type = "nn.Tanh", .calls = "tanh"},
    {.type = "nn.Hardtanh", .calls = "hardtanh"},
    {.type = "nn.Hardsigmoid", .calls = "hardsigmoid"},
    {.type = "nn.Hardswish", .calls = "hardswish"},
    {.type = "nn.Hardshrink", .calls = "hardshrink"},
    {.type = "nn.Softshrink", .calls = "softshrink"},
    {.type = "nn.Softplus", .calls = "softplus"},
    {.type = "nn.Threshold", .calls = "threshold"},
    {.type = "nn.Softmax", .calls = "softmax.int", .keys = "input, dim"},
    {.type = "nn.Softmax2d", .calls = "softmax.int", .keys = "input, !dim = -3"},
    {.type = "nn.LogSoftmax", .calls = "log_softmax.int", .keys = "input, dim"},
    {.type = "nn.MaxPool#d", .calls = "max_pool#d", .keys = MAX_POOL "~return_indices = false"},
    {.type = "nn.MaxPool#d", .calls = "max_pool#d_with_indices", .keys = MAX_POOL "^return_indices = true"},
    {.type = "nn.AvgPool#d", .calls = "avg_pool#d"},
    {.type = "nn.AdaptiveAvgPool#d", .calls = "adaptive_avg_pool#d"},
    {.type = "nn.AdaptiveMaxPool#d",
     .calls = "adaptive_max_pool#d",
     .keys = "input, output_size, ^return_indices = true"},
    {.type = "nn.PixelShuffle", .calls = "pixel_shuffle"},
    {.type = "nn.PixelUnshuffle", .calls = "pixel_unshuffle"},
    {.type = "nn.ChannelShuffle", .calls = "channel_shuffle"},
    {.type = "nn.ZeroPad#d", .calls = "pad", .keys = "input, padding: pad, !value = 0.0"},
    {.type = "nn.ConstantPad#d", .calls = "pad", .keys = "input, padding: pad, value"},
    {.type = "nn.ReflectionPad#d", .calls = "pad", .keys = "input, padding: pad, !mode = \"reflect\""},
    {.type = "nn.ReplicationPad#d", .calls = "pad", .keys = "input, padding: pad, !mode = \"replicate\""},
    {.type = "nn.Unfold",
     .calls = "im2col",
     .keys = "input, kernel_size, dilation = [1,1], padding = [0,0], stride = [1,1]"},
    {.type = "nn.Fold",
     .calls = "col2im",
     .keys = "input, output_size, kernel_size, dilation = [1,1], padding = [0,0], stride = [1,1]"},
    RESIZE_ROWS("nn.Upsample"),
    {.type = "nn.UpsamplingNearest2d", .calls = "upsample_nearest2d.vec", .keys = RESIZE "~mode = \"nearest\""},
    {.type = "nn.UpsamplingBilinear2d", .calls = "upsample_bilinear2d.vec", .keys = RESIZE "!align_corners = true"},

    /* Functions. */
    {.type = "F.",
     .calls = "conv#d conv_transpose#d linear bilinear avg_pool#d adaptive_avg_pool#d layer_norm rms_norm group_norm "
              "prelu relu relu6 leaky_relu celu selu gelu glu silu mish hardtanh hardsigmoid hardswish hardshrink "
              "softshrink softplus threshold softmax.int log_softmax.int pixel_shuffle pixel_unshuffle channel_shuffle "
              "pad one_hot scaled_dot_product_attention pairwise_distance cosine_similarity sigmoid tanh"},
    {.type = "F.elu", .calls = "elu", .keys = "input, alpha"},
    {.type = "F.logsigmoid", .calls = "log_sigmoid"},
    {.type = "F.softmax", .calls = "_softmax", .keys = "input, dim, !half_to_float = false"},
    {.type = "F.log_softmax", .calls = "_log_softmax", .keys = "input, dim, !half_to_float = false"},
    {.type = "F.dropout", .calls = "dropout", .keys = "input, p = 0.5, training: train = true"},
    {.type = "F.embedding",
     .calls = "embedding",
     .keys = "input: indices, weight, padding_idx, scale_grad_by_freq, sparse"},
    {.type = "F.batch_norm",
     .calls = "batch_norm",
     .keys =
         "input, running_mean, running_var, weight = none, bias = none, !training = false, momentum = 0.1, eps = 1e-5"},
    {.type = "F.instance_norm",
     .calls = "instance_norm",
     .keys = "input, running_mean = none, running_var = none, weight = none, bias = none, use_input_stats = true, "
             "momentum = 0.1, eps = 1e-5"},
    {.type = "F.max_pool#d", .calls = "max_pool#d", .keys = MAX_POOL "~return_indices = false"},
    {.type = "F.max_pool#d", .calls = "max_pool#d_with_indices", .keys = MAX_POOL "^return_indices = true"},
    {.type = "F.adaptive_avg_pool#d", .calls = "_adaptive_avg_pool#d"},
    {.type = "F.adaptive_max_pool#d",
     .calls = "adaptive_max_pool#d",
     .keys = "input, output_size, ^return_indices = true"},
    {.type = "F.pad", .calls = "constant_pad_nd", .keys = "input, pad, ~mode = \"constant\", !value = 0"},
    {.type = "F.unfold",
     .calls = "im2col",
     .keys = "input, kernel_size, dilation = [1,1], padding = [0,0], stride = [1,1]"},
    {.type = "F.fold",
     .calls = "col2im",
     .keys = "input, output_size, kernel_size, dilation = [1,1], padding = [0,0], stride = [1,1]"},
    {.type = "F.affine_grid", .calls = "affine_grid_generator"},
    {.type = "F.grid_sample",
     .calls = "grid_sampler grid_sampler_2d grid_sampler_3d",
     .keys = "input, grid, mode: interpolation_mode [\"bilinear\", \"nearest\", \"bicubic\"] = \"bilinear\", "
             "padding_mode [\"zeros\", \"border\", \"reflection\"] = \"zeros\", align_corners"},
    RESIZE_ROWS("F.interpolate"),
    {.type = "F.interpolate", .calls = "_upsample_bilinear2d_aa.vec", .keys = SMOOTH("bilinear") ", ^antialias = true"},
    {.type = "F.interpolate", .calls = "_upsample_bicubic2d_aa.vec", .keys = SMOOTH("bicubic") ", ^antialias = true"},
    RESIZE_ROWS("F.upsample"),
    {.type = "F.upsample_nearest",
     .calls = "upsample_nearest#d.vec",
     .keys = RESIZE "~mode = \"nearest\"",
     .flags = SPELT_FOR_RANK},
    {.type = "F.upsample_bilinear", .calls = "upsample_bilinear2d.vec", .keys = RESIZE "!align_corners = true"},

    {.type = "torch.",
     .calls = "add sub mul div.Tensor div.Scalar",
     .keys = "input, other",
     .flags = SPELT_AS_EXPRESSION},
    {.type = "torch.",
     .calls = "abs acos acosh asin asinh atan atan2 atanh ceil cos cosh erf exp expm1 floor floor_divide fmod log "
              "log10 log1p logaddexp maximum minimum neg pow reciprocal remainder round.default rsqrt sign sin sinh "
              "sqrt square tan trunc",
     .flags = SPELT_AS_EXPRESSION},
    {.type = "torch.",
     .calls = "all any amax amin argmax argmin chunk clamp clone cumprod cumsum flatten flip max mean min narrow prod "
              "squeeze std sum t topk transpose unbind unsqueeze var",
     .flags = SPELT_AS_METHOD},
    {.type = "torch.",
     .calls =
         "add addbmm addcdiv addcmul addmm addmv addr aminmax angle arange argsort as_strided baddbmm bitwise_and "
         "bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor bmm broadcast_to bucketize cat "
         "clamp_max clamp_min complex concat conj constant_pad_nd copysign count_nonzero cross cummax cummin diag "
         "diag_embed diagonal diagonal_scatter diff digamma div dot empty_like eq erfc erfinv exp2 eye fft_fft "
         "fft_fft2 fft_fftn fft_fftshift fft_hfft fft_hfft2 fft_hfftn fft_ifft fft_ifft2 fft_ifftn fft_ifftshift "
         "fft_ihfft fft_ihfft2 fft_ihfftn fft_irfft fft_irfft2 fft_irfftn fft_rfft fft_rfft2 fft_rfftn fill fmax fmin "
         "frac full full_like gather ge gt hamming_window hann_window hstack hypot imag index_add index_copy "
         "index_fill index_select isclose isfinite isin isinf isnan kron kthvalue le lerp lgamma linalg_cholesky "
         "linalg_cross linalg_det linalg_inv linalg_solve linalg_vector_norm linspace log2 logcumsumexp logical_and "
         "logical_not logical_or logical_xor logit logsumexp lt masked_scatter masked_select matmul median mm movedim "
         "multinomial mv nan_to_num ne nonzero normal ones ones_like outer polar positive rand rand_like randint randn "
         "randn_like real repeat_interleave roll round rsub scalar_tensor scatter scatter_add scatter_reduce "
         "searchsorted select_scatter sinc slice_scatter sort stack sub take take_along_dim tensor_split tile trace "
         "tril triu view_as_complex view_as_real vstack where zeros zeros_like"},
    {.type = "torch.bitwise_and", .calls = "__and__"},
    {.type = "torch.bitwise_or", .calls = "__or__"},
    {.type = "torch.bitwise_xor", .calls = "__xor__"},
    {.type = "torch.clone", .calls = "lift_fresh_copy", .flags = SPELT_AS_METHOD},
    {.type = "torch.split", .calls = "split", .keys = "tensor: self, split_size_or_sections: split_size, dim"},
    {.type = "torch.split",
     .calls = "split_with_sizes",
     .keys = "tensor: self, split_size_or_sections: split_sizes, dim"},
    {.type = "torch.einsum", .calls = "einsum", .keys = "equation, tensors"},
    {.type = "torch.norm", .calls = "linalg_vector_norm", .keys = "input, p: ord, dim, keepdim"},
    {.type = "torch.stft", .calls = "stft.center"},
    {.type = "torch.istft", .calls = "istft"},

    {.type = "Tensor.",
     .calls = "contiguous copy_.default detach expand_as item masked_fill new_empty new_full new_ones new_zeros "
              "permute reshape reshape_as select.int slice.Tensor type_as unflatten unfold index_put view.dtype"},
    {.type = "Tensor.reshape", .calls = "view.default _unsafe_view", .keys = "input, shape: size"},
    {.type = "Tensor.reshape_as", .calls = "view_as"},
    {.type = "Tensor.view", .calls = "reshape"},
    {.type = "Tensor.clone", .calls = "clone"},
    {.type = "Tensor.expand", .calls = "expand", .keys = "input, sizes: size"},
    {.type = "Tensor.expand", .calls = "expand", .keys = "input, shape: size"},
    {.type = "Tensor.repeat", .calls = "repeat", .keys = "input, sizes: repeats"},
    {.type = "Tensor.index", .calls = "index.Tensor", .keys = "input, expr: indices"},
    {.type = "Tensor.size", .calls = "sym_size.int"},
    {.type = "Tensor.numel", .calls = "sym_numel"},
    {.type = "Tensor.item", .calls = "_local_scalar_dense"},
    {.type = "Tensor.to", .calls = "to.dtype to.device to.dtype_layout", .keys = "input, dtype, copy"},
    {.type = "Tensor.to", .calls = "_to_copy", .keys = "input, dtype"},
    {0},
};

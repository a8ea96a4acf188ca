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
#define RESIZE_ROWS(type) \
    {type, "upsample_nearest#d.vec", RESIZE "~mode = \"nearest\"", SPELT_FOR_RANK}, \
    {type, "_upsample_nearest_exact#d.vec", RESIZE "^mode = \"nearest-exact\"", SPELT_FOR_RANK}, \
    {type, "upsample_linear1d.vec", SMOOTH("linear")}, \
    {type, "upsample_bilinear2d.vec", SMOOTH("bilinear")}, \
    {type, "upsample_trilinear3d.vec", SMOOTH("trilinear")}, \
    {type, "upsample_bicubic2d.vec", SMOOTH("bicubic")}
// clang-format on

const SpellingRow spelling_rows[] = {
    /* Modules with weights. */
    {"nn.Conv#d", "conv#d", CONVOLUTION "dilation, groups, ~padding_mode = \"zeros\", " HELD},
    {"nn.ConvTranspose#d", "conv_transpose#d", CONVOLUTION "output_padding, groups, dilation, " HELD},
    {"nn.Linear", "linear", "input, +in_features, +out_features, " HELD},
    {"nn.Embedding", "embedding",
     "input: indices, +num_embeddings, +embedding_dim, padding_idx, scale_grad_by_freq, sparse, @weight"},
    {"nn.BatchNorm#d", "batch_norm", NORM "+affine = true, !training = false", SPELT_FOR_RANK},
    {"nn.BatchNorm1d", "batch_norm", NORM "+affine = true, !training = false", .rank = 2},
    {"nn.InstanceNorm#d", "instance_norm",
     NORM "+affine = false, ~track_running_stats = false, !use_input_stats = true", SPELT_FOR_RANK},
    {"nn.InstanceNorm#d", "instance_norm",
     NORM "+affine = false, ^track_running_stats = true, !use_input_stats = false", SPELT_FOR_RANK},
    {"nn.GroupNorm", "group_norm", "input, num_groups, +num_channels, eps, +affine = true, @weight, @bias"},
    {"nn.LayerNorm", "layer_norm", "input, normalized_shape, eps, +elementwise_affine = true, @weight, @bias"},
    {"nn.RMSNorm", "rms_norm", "input, normalized_shape, eps, +elementwise_affine = true, @weight"},
    {"nn.PReLU", "prelu", "input, +num_parameters = 1, @weight"},
    {"nn.LSTM", "lstm.input", RECURRENT ", +proj_size = 0"},
    {"nn.GRU", "gru.input", RECURRENT},
    {"nn.RNN", "rnn_tanh.input", RECURRENT ", ~nonlinearity = \"tanh\""},
    {"nn.RNN", "rnn_relu.input", RECURRENT ", ^nonlinearity = \"relu\""},

    /* Modules without. They are written where the source had one. */
    {"nn.ReLU", "relu"},
    {"nn.ReLU6", "relu6"},
    {"nn.ReLU6", "hardtanh", "input, !min_val = 0, !max_val = 6"},
    {"nn.LeakyReLU", "leaky_relu"},
    {"nn.ELU", "elu", "input, alpha"},
    {"nn.CELU", "celu"},
    {"nn.SELU", "selu"},
    {"nn.GELU", "gelu"},
    {"nn.GLU", "glu"},
    {"nn.SiLU", "silu"},
    {"nn.Mish", "mish"},
    {"nn.Sigmoid", "sigmoid"},
    {"nn.LogSigmoid", "log_sigmoid"},
    {"nn.Tanh", "tanh"},
    {"nn.Hardtanh", "hardtanh"},
    {"nn.Hardsigmoid", "hardsigmoid"},
    {"nn.Hardswish", "hardswish"},
    {"nn.Hardshrink", "hardshrink"},
    {"nn.Softshrink", "softshrink"},
    {"nn.Softplus", "softplus"},
    {"nn.Threshold", "threshold"},
    {"nn.Softmax", "softmax.int", "input, dim"},
    {"nn.Softmax2d", "softmax.int", "input, !dim = -3"},
    {"nn.LogSoftmax", "log_softmax.int", "input, dim"},
    {"nn.MaxPool#d", "max_pool#d", MAX_POOL "~return_indices = false"},
    {"nn.MaxPool#d", "max_pool#d_with_indices", MAX_POOL "^return_indices = true"},
    {"nn.AvgPool#d", "avg_pool#d"},
    {"nn.AdaptiveAvgPool#d", "adaptive_avg_pool#d"},
    {"nn.AdaptiveMaxPool#d", "adaptive_max_pool#d", "input, output_size, ^return_indices = true"},
    {"nn.PixelShuffle", "pixel_shuffle"},
    {"nn.PixelUnshuffle", "pixel_unshuffle"},
    {"nn.ChannelShuffle", "channel_shuffle"},
    {"nn.ZeroPad#d", "pad", "input, padding: pad, !value = 0.0"},
    {"nn.ConstantPad#d", "pad", "input, padding: pad, value"},
    {"nn.ReflectionPad#d", "pad", "input, padding: pad, !mode = \"reflect\""},
    {"nn.ReplicationPad#d", "pad", "input, padding: pad, !mode = \"replicate\""},
    {"nn.Unfold", "im2col", "input, kernel_size, dilation = [1,1], padding = [0,0], stride = [1,1]"},
    {"nn.Fold", "col2im", "input, output_size, kernel_size, dilation = [1,1], padding = [0,0], stride = [1,1]"},
    RESIZE_ROWS("nn.Upsample"),
    {"nn.UpsamplingNearest2d", "upsample_nearest2d.vec", RESIZE "~mode = \"nearest\""},
    {"nn.UpsamplingBilinear2d", "upsample_bilinear2d.vec", RESIZE "!align_corners = true"},

    /* Functions. */
    {"F.",
     "conv#d conv_transpose#d linear bilinear avg_pool#d adaptive_avg_pool#d layer_norm rms_norm group_norm prelu relu "
     "relu6 leaky_relu celu selu gelu glu silu mish hardtanh hardsigmoid hardswish hardshrink softshrink softplus "
     "threshold softmax.int log_softmax.int pixel_shuffle pixel_unshuffle channel_shuffle pad one_hot "
     "scaled_dot_product_attention pairwise_distance cosine_similarity sigmoid tanh"},
    {"F.elu", "elu", "input, alpha"},
    {"F.logsigmoid", "log_sigmoid"},
    {"F.softmax", "_softmax", "input, dim, !half_to_float = false"},
    {"F.log_softmax", "_log_softmax", "input, dim, !half_to_float = false"},
    {"F.dropout", "dropout", "input, p = 0.5, training: train = true"},
    {"F.embedding", "embedding", "input: indices, weight, padding_idx, scale_grad_by_freq, sparse"},
    {"F.batch_norm", "batch_norm",
     "input, running_mean, running_var, weight = none, bias = none, !training = false, momentum = 0.1, eps = 1e-5"},
    {"F.instance_norm", "instance_norm",
     "input, running_mean = none, running_var = none, weight = none, bias = none, use_input_stats = true, momentum = "
     "0.1, eps = 1e-5"},
    {"F.max_pool#d", "max_pool#d", MAX_POOL "~return_indices = false"},
    {"F.max_pool#d", "max_pool#d_with_indices", MAX_POOL "^return_indices = true"},
    {"F.adaptive_avg_pool#d", "_adaptive_avg_pool#d"},
    {"F.adaptive_max_pool#d", "adaptive_max_pool#d", "input, output_size, ^return_indices = true"},
    {"F.pad", "constant_pad_nd", "input, pad, ~mode = \"constant\", !value = 0"},
    {"F.unfold", "im2col", "input, kernel_size, dilation = [1,1], padding = [0,0], stride = [1,1]"},
    {"F.fold", "col2im", "input, output_size, kernel_size, dilation = [1,1], padding = [0,0], stride = [1,1]"},
    {"F.affine_grid", "affine_grid_generator"},
    {"F.grid_sample", "grid_sampler grid_sampler_2d grid_sampler_3d",
     "input, grid, mode: interpolation_mode [\"bilinear\", \"nearest\", \"bicubic\"] = \"bilinear\", "
     "padding_mode [\"zeros\", \"border\", \"reflection\"] = \"zeros\", align_corners"},
    RESIZE_ROWS("F.interpolate"),
    {"F.interpolate", "_upsample_bilinear2d_aa.vec", SMOOTH("bilinear") ", ^antialias = true"},
    {"F.interpolate", "_upsample_bicubic2d_aa.vec", SMOOTH("bicubic") ", ^antialias = true"},
    RESIZE_ROWS("F.upsample"),
    {"F.upsample_nearest", "upsample_nearest#d.vec", RESIZE "~mode = \"nearest\"", SPELT_FOR_RANK},
    {"F.upsample_bilinear", "upsample_bilinear2d.vec", RESIZE "!align_corners = true"},

    {"torch.", "add sub mul div.Tensor div.Scalar", "input, other", SPELT_AS_EXPRESSION},
    {"torch.",
     "abs acos acosh asin asinh atan atan2 atanh ceil cos cosh erf exp expm1 floor floor_divide fmod log log10 log1p "
     "logaddexp maximum minimum neg pow reciprocal remainder round.default rsqrt sign sin sinh sqrt square tan trunc",
     NULL, SPELT_AS_EXPRESSION},
    {"torch.",
     "all any amax amin argmax argmin chunk clamp clone cumprod cumsum flatten flip max mean min narrow prod squeeze "
     "std sum t topk transpose unbind unsqueeze var",
     NULL, SPELT_AS_METHOD},
    {"torch.",
     "add addbmm addcdiv addcmul addmm addmv addr aminmax angle arange argsort as_strided baddbmm bitwise_and "
     "bitwise_left_shift bitwise_not bitwise_or bitwise_right_shift bitwise_xor bmm broadcast_to bucketize cat "
     "clamp_max "
     "clamp_min complex concat conj constant_pad_nd copysign count_nonzero cross cummax cummin diag diag_embed "
     "diagonal "
     "diagonal_scatter diff digamma div dot empty_like eq erfc erfinv exp2 eye fft_fft fft_fft2 fft_fftn fft_fftshift "
     "fft_hfft "
     "fft_hfft2 fft_hfftn fft_ifft fft_ifft2 fft_ifftn fft_ifftshift fft_ihfft fft_ihfft2 fft_ihfftn fft_irfft "
     "fft_irfft2 "
     "fft_irfftn fft_rfft fft_rfft2 fft_rfftn fill fmax fmin frac full full_like gather ge gt hamming_window "
     "hann_window "
     "hstack hypot "
     "imag index_add index_copy index_fill index_select isclose isfinite isin isinf isnan kron kthvalue le lerp lgamma "
     "linalg_cholesky linalg_cross linalg_det linalg_inv linalg_solve linalg_vector_norm linspace log2 logcumsumexp "
     "logical_and "
     "logical_not logical_or logical_xor logit logsumexp lt masked_scatter masked_select matmul median mm movedim "
     "multinomial mv "
     "nan_to_num ne nonzero normal ones ones_like outer polar positive rand rand_like randint randn randn_like real "
     "repeat_interleave roll round rsub scalar_tensor scatter scatter_add scatter_reduce searchsorted select_scatter "
     "sinc "
     "slice_scatter sort stack sub take take_along_dim tensor_split tile trace tril triu view_as_complex view_as_real "
     "vstack "
     "where zeros zeros_like"},
    {"torch.bitwise_and", "__and__"},
    {"torch.bitwise_or", "__or__"},
    {"torch.bitwise_xor", "__xor__"},
    {"torch.clone", "lift_fresh_copy", NULL, SPELT_AS_METHOD},
    {"torch.split", "split", "tensor: self, split_size_or_sections: split_size, dim"},
    {"torch.split", "split_with_sizes", "tensor: self, split_size_or_sections: split_sizes, dim"},
    {"torch.einsum", "einsum", "equation, tensors"},
    {"torch.norm", "linalg_vector_norm", "input, p: ord, dim, keepdim"},
    {"torch.stft", "stft.center"},
    {"torch.istft", "istft"},

    {"Tensor.",
     "contiguous copy_.default detach expand_as item masked_fill new_empty new_full new_ones new_zeros permute reshape "
     "reshape_as select.int slice.Tensor type_as unflatten unfold index_put view.dtype"},
    {"Tensor.reshape", "view.default _unsafe_view", "input, shape: size"},
    {"Tensor.reshape_as", "view_as"},
    {"Tensor.view", "reshape"},
    {"Tensor.clone", "clone"},
    {"Tensor.expand", "expand", "input, sizes: size"},
    {"Tensor.expand", "expand", "input, shape: size"},
    {"Tensor.repeat", "repeat", "input, sizes: repeats"},
    {"Tensor.index", "index.Tensor", "input, expr: indices"},
    {"Tensor.size", "sym_size.int"},
    {"Tensor.numel", "sym_numel"},
    {"Tensor.item", "_local_scalar_dense"},
    {"Tensor.to", "to.dtype to.device to.dtype_layout", "input, dtype, copy"},
    {"Tensor.to", "_to_copy", "input, dtype"},
    {0},
};

/* The ops of network layers: products, convolutions, pools, norms, attention, recurrence and vision. */
#pragma once

// clang-format off
#define NN_OPS(X) \
    X(AffineGrid) X(Attention) X(AveragePool) X(BatchNormalization) X(CausalConvWithState) X(Col2Im) X(Conv) \
    X(ConvInteger) X(ConvTranspose) X(DeformConv) X(Det) X(Dropout) X(Einsum) X(GRU) X(Gemm) X(GlobalAveragePool) \
    X(GlobalLpPool) X(GlobalMaxPool) X(GridSample) X(GroupNormalization) X(GroupedMatMul) X(InstanceNormalization) \
    X(LRN) X(LSTM) X(LayerNormalization) X(LinearAttention) X(LpNormalization) X(LpPool) X(MatMul) \
    X(MatMulInteger) X(MaxPool) X(MaxRoiPool) X(MaxUnpool) X(MeanVarianceNormalization) \
    X(NegativeLogLikelihoodLoss) X(NonMaxSuppression) X(QLinearConv) X(QLinearMatMul) X(RMSNormalization) X(RNN) \
    X(Resize) X(RoiAlign) X(RotaryEmbedding) X(SoftmaxCrossEntropyLoss)
// clang-format on

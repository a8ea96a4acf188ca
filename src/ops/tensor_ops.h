/* The ops on plain tensors: arithmetic, reductions, shapes, indexing, signals, sequences and control flow. */
#pragma once

// clang-format off
#define TENSOR_OPS(X) \
    X(Abs) X(Acos) X(Acosh) X(Add) X(And) X(ArgMax) X(ArgMin) X(Asin) X(Asinh) X(Atan) X(Atan2) X(Atanh) \
    X(Bernoulli) X(BitCast) X(BitShift) X(BitwiseAnd) X(BitwiseNot) X(BitwiseOr) X(BitwiseXor) X(BlackmanWindow) \
    X(Cast) X(CastLike) X(Ceil) X(Celu) X(CenterCropPad) X(Clip) X(Compress) X(Concat) X(ConcatFromSequence) \
    X(ConstantOfShape) X(Cos) X(Cosh) X(CumProd) X(CumSum) X(DFT) X(DepthToSpace) X(DequantizeLinear) \
    X(DequantizePacked) X(Div) X(DynamicQuantizeLinear) X(Elu) X(Equal) X(Erf) X(Exp) X(Expand) X(Expm1) \
    X(EyeLike) X(Flatten) X(Floor) X(FloorDiv) X(Gather) X(GatherElements) X(GatherND) X(GeGLU) X(Gelu) X(Greater) \
    X(GreaterOrEqual) X(HammingWindow) X(HannWindow) X(HardSigmoid) X(HardSwish) X(Hardmax) X(Identity) X(If) \
    X(IsInf) X(IsNaN) X(LeakyRelu) X(Less) X(LessOrEqual) X(Log) X(Log10) X(Log1p) X(Log2) X(LogCumSumExp) X(LogSoftmax) X(Loop) \
    X(Max) X(Mean) X(MelWeightMatrix) X(Min) X(Mish) X(Mod) X(Mul) X(Multinomial) X(Neg) X(NonZero) X(Not) \
    X(OneHot) X(Optional) X(OptionalGetElement) X(OptionalHasElement) X(Or) X(PRelu) X(Pack) X(Pad) X(Pow) \
    X(QuantizeLinear) X(RandomNormal) X(RandomNormalLike) X(RandomUniform) X(RandomUniformLike) X(Range) \
    X(Reciprocal) X(ReduceL1) X(ReduceL2) X(ReduceLogSum) X(ReduceLogSumExp) X(ReduceMax) X(ReduceMean) \
    X(ReduceMin) X(ReduceProd) X(ReduceSum) X(ReduceSumSquare) X(Relu) X(Reshape) X(ReverseSequence) X(Round) \
    X(Rsqrt) X(STFT) X(Scan) X(ScatterElements) X(ScatterND) X(Selu) X(SequenceAt) X(SequenceConstruct) \
    X(SequenceEmpty) X(SequenceErase) X(SequenceInsert) X(SequenceLength) X(SequenceMap) X(Shape) X(Shrink) \
    X(Sigmoid) X(Sign) X(Sin) X(Sinh) X(Size) X(Slice) X(Softmax) X(Softplus) X(Softsign) X(SpaceToDepth) X(Split) \
    X(SplitToSequence) X(Sqrt) X(Squeeze) X(Sub) X(Sum) X(SwiGLU) X(Swish) X(Tan) X(Tanh) X(TensorScatter) \
    X(TfIdfVectorizer) X(ThresholdedRelu) X(Tile) X(TopK) X(Transpose) X(Trilu) X(Trunc) X(Unique) X(Unpack) \
    X(Unsqueeze) X(Where) X(Xor)
// clang-format on

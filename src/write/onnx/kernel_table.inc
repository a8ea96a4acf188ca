/* Written by tools/onnx_tables.py from the kernels of ONNX Runtime's CPU provider. */
#define D DTYPE_BIT
#define S0 (S14 | D(I16) | D(U16))
#define S1 (D(F16) | D(F32))
#define S2 (S30 | D(U32))
#define S3 (S1 | D(F64))
#define S4 (S20 | D(I8) | D(U8))
#define S5 (S1 | D(BOOL))
#define S6 (S34 | D(BOOL) | D(U8))
#define S7 (S0 | D(BF16))
#define S8 (D(U16) | D(U32) | D(U64) | D(U8))
#define S9 (S8 | D(I16) | D(I32) | D(I64) | D(I8))
#define S10 (D(I32) | D(I64))
#define S11 (S49 | D(I2) | D(U2))
#define S12 (S11 | D(F8E8M0))
#define S13 (S3 | D(BF16))
#define S14 (S2 | D(I8) | D(U8))
#define S15 (S17 | D(STRING))
#define S16 (S29 | D(C128) | D(C64))
#define S17 (S7 | D(BOOL))
#define S18 (S17 | D(F8E4M3FN) | D(F8E4M3FNUZ) | D(F8E5M2) | D(F8E5M2FNUZ))
#define S19 (D(I8) | D(U8))
#define S20 (S34 | D(F64))
#define S21 (S3 | D(I8) | D(U8))
#define S22 (S19 | D(I32))
#define S23 (S39 | D(I32))
#define S24 (S40 | D(I32))
#define S25 (S41 | D(I32))
#define S26 (S20 | D(BF16))
#define S27 (S20 | D(BOOL))
#define S28 (S0 | D(BOOL))
#define S29 (S28 | D(STRING))
#define S30 (S20 | D(U64))
#define S31 (S18 | D(STRING))
#define S32 (S13 | D(F8E4M3FN) | D(F8E4M3FNUZ) | D(F8E5M2) | D(F8E5M2FNUZ))
#define S33 (S42 | D(I8))
#define S34 (S1 | D(I32) | D(I64))
#define S35 (S34 | D(STRING))
#define S36 (S35 | D(BF16))
#define S37 (S14 | D(BOOL))
#define S38 (S37 | D(BF16))
#define S39 (S19 | D(F8E4M3FN) | D(F8E4M3FNUZ) | D(F8E5M2) | D(F8E5M2FNUZ))
#define S40 (S39 | D(I16) | D(I4) | D(U16) | D(U4))
#define S41 (S40 | D(I2) | D(U2))
#define S42 (S20 | D(I16))
#define S43 (S4 | D(BOOL))
#define S44 (S3 | D(I32) | D(I8))
#define S45 (S22 | D(F16) | D(F32))
#define S46 (S27 | D(STRING))
#define S47 (S10 | D(STRING))
#define S48 (S4 | D(I16))
#define S49 (S31 | D(I4) | D(U4))
#define S50 (S3 | D(I64) | D(I8) | D(STRING))
#define S51 (S50 | D(BF16))
#define S52 (S4 | D(STRING) | D(U32))

#define NEWEST_LOADED 28

static const Kernel KERNELS[] = {
    {"Abs", 6, {S0}},
    {"Acos", 7, {S1}},
    {"Acosh", 9, {S1}},
    {"Add", 7, {S2}}, {"Add", 14, {S0}},
    {"AffineGrid", 20, {S3, D(I64)}},
    {"And", 7, {D(BOOL), D(BOOL)}},
    {"ArgMax", 1, {S4, D(I64)}},
    {"ArgMin", 1, {S4, D(I64)}},
    {"Asin", 7, {S1}},
    {"Asinh", 9, {S1}},
    {"Atan", 7, {S1}},
    {"Atanh", 9, {S1}},
    {"Attention", 23, {S1, S1, S5}}, {"Attention", 24, {S1, S1, S5, D(I64)}}, {"Attention", 25, {S1, S1, S6, D(I64)}},
    {"AveragePool", 7, {S1}},
    {"BatchNormalization", 7, {S3}}, {"BatchNormalization", 14, {S3, S3}}, {"BatchNormalization", 15, {S3, S3, S3}},
    {"Bernoulli", 15, {S1, S6}},
    {"BitCast", 26, {S7, S7}},
    {"BitShift", 11, {S8}}, {"BitShift", 28, {S9}},
    {"BitwiseAnd", 18, {S9}},
    {"BitwiseNot", 18, {S9}},
    {"BitwiseOr", 18, {S9}},
    {"BitwiseXor", 18, {S9}},
    {"BlackmanWindow", 17, {S10, S0}},
    {"Cast", 6, {S11, S11}}, {"Cast", 24, {S12, S12}},
    {"CastLike", 15, {S6, S6}},
    {"CausalConvWithState", 27, {S1}},
    {"Ceil", 6, {S3}},
    {"Celu", 12, {S1}}, {"Celu", 28, {S13}},
    {"CenterCropPad", 18, {S6, S10}},
    {"Clip", 6, {S1}}, {"Clip", 12, {S14}},
    {"Col2Im", 18, {S1, D(I64)}},
    {"Compress", 9, {S15, D(BOOL)}},
    {"Concat", 4, {S15}},
    {"ConcatFromSequence", 11, {S15, S16}},
    {"Constant", 1, {0}},
    {"ConstantOfShape", 9, {D(I64), S17}}, {"ConstantOfShape", 20, {D(I64), S18}},
    {"Conv", 1, {S1}},
    {"ConvInteger", 10, {S19, S19, D(I32)}},
    {"ConvTranspose", 1, {S1}},
    {"Cos", 7, {S3}},
    {"Cosh", 9, {S1}},
    {"CumProd", 26, {S2, S10}},
    {"CumSum", 11, {S20, S10}},
    {"DFT", 17, {S3, S10}}, {"DFT", 20, {S3, S10, D(I64)}},
    {"DeformConv", 19, {S3}},
    {"DepthToSpace", 1, {S3}}, {"DepthToSpace", 11, {S21}},
    {"DequantizeLinear", 10, {S22, S1}}, {"DequantizeLinear", 19, {S23, S1}}, {"DequantizeLinear", 21, {S24, S1}}, {"DequantizeLinear", 23, {S24, S1, S1}}, {"DequantizeLinear", 25, {S25, S1, S1}}, {"DequantizeLinear", 28, {0}},
    {"Det", 11, {S1}},
    {"Div", 7, {S2}}, {"Div", 14, {S0}},
    {"Dropout", 7, {S3}}, {"Dropout", 10, {S3, D(BOOL)}}, {"Dropout", 12, {S3, S3, D(BOOL)}},
    {"DynamicQuantizeLinear", 11, {S1, D(U8), S1}},
    {"Einsum", 12, {S20}}, {"Einsum", 28, {S26}},
    {"Elu", 6, {S1}},
    {"Equal", 7, {S27, D(BOOL)}}, {"Equal", 11, {S28, D(BOOL)}}, {"Equal", 19, {S29, D(BOOL)}},
    {"Erf", 9, {S1}},
    {"Exp", 6, {S3}},
    {"Expand", 8, {S29, D(I64)}},
    {"EyeLike", 9, {S30, S30}},
    {"Flatten", 1, {S15}},
    {"Floor", 6, {S3}},
    {"GRU", 7, {S3, D(I32)}},
    {"Gather", 1, {S15, S10}},
    {"GatherElements", 11, {S15, S10}},
    {"GatherND", 11, {S15, D(I64)}},
    {"Gelu", 20, {S1}},
    {"Gemm", 7, {S3}},
    {"GlobalAveragePool", 1, {S1}},
    {"GlobalLpPool", 2, {S1}}, {"GlobalLpPool", 22, {0}},
    {"GlobalMaxPool", 1, {S1}},
    {"Greater", 7, {S3, D(BOOL)}}, {"Greater", 9, {S0, D(BOOL)}},
    {"GreaterOrEqual", 12, {S0, D(BOOL)}},
    {"GridSample", 16, {S1, S1}}, {"GridSample", 20, {S3, S3}},
    {"GroupNormalization", 21, {S1}},
    {"HammingWindow", 17, {S10, S0}},
    {"HannWindow", 17, {S10, S0}},
    {"HardSigmoid", 6, {S1}},
    {"HardSwish", 14, {S1}},
    {"Hardmax", 1, {S1}},
    {"Identity", 1, {S15}}, {"Identity", 19, {S31}},
    {"If", 1, {D(BOOL), S15}}, {"If", 19, {D(BOOL), S31}},
    {"ImageDecoder", 20, {0}},
    {"InstanceNormalization", 6, {S1}},
    {"IsInf", 10, {S3, D(BOOL)}}, {"IsInf", 20, {S32, D(BOOL)}},
    {"IsNaN", 9, {S3, D(BOOL)}}, {"IsNaN", 20, {S32, D(BOOL)}},
    {"LRN", 1, {S1}},
    {"LSTM", 7, {S3, D(I32)}},
    {"LayerNormalization", 17, {S13, S1}},
    {"LeakyRelu", 6, {S1}},
    {"Less", 7, {S3, D(BOOL)}}, {"Less", 9, {S0, D(BOOL)}},
    {"LessOrEqual", 12, {S0, D(BOOL)}},
    {"LinearAttention", 27, {S1, S1}},
    {"Log", 6, {S3}},
    {"LogSoftmax", 1, {S3}},
    {"Loop", 1, {D(I64), D(BOOL), S15}}, {"Loop", 19, {D(I64), D(BOOL), S31}},
    {"LpNormalization", 1, {S3}},
    {"LpPool", 2, {S1}},
    {"MatMul", 1, {S3}}, {"MatMul", 9, {S2}},
    {"MatMulInteger", 10, {S19, S19, D(I32)}},
    {"Max", 6, {S1}}, {"Max", 8, {S3}}, {"Max", 12, {S14}},
    {"MaxPool", 1, {S1}}, {"MaxPool", 8, {S3, D(I64)}}, {"MaxPool", 12, {S21, D(I64)}},
    {"MaxRoiPool", 1, {S1}}, {"MaxRoiPool", 22, {0}},
    {"MaxUnpool", 9, {S1, D(I64)}},
    {"Mean", 6, {S1}},
    {"MeanVarianceNormalization", 9, {S1}},
    {"MelWeightMatrix", 17, {S10, S1, S0}},
    {"Min", 6, {S1}}, {"Min", 8, {S3}}, {"Min", 12, {S14}},
    {"Mish", 18, {S1}},
    {"Mod", 10, {S0}},
    {"Mul", 7, {S2}}, {"Mul", 14, {S0}},
    {"Multinomial", 7, {S1, S10}}, {"Multinomial", 22, {0}},
    {"Neg", 6, {S33}},
    {"NegativeLogLikelihoodLoss", 12, {S1, S10}},
    {"NonMaxSuppression", 10, {S1, D(I64)}},
    {"NonZero", 9, {S6, D(I64)}},
    {"Not", 1, {D(BOOL)}},
    {"OneHot", 9, {S34, S34, S35}}, {"OneHot", 28, {S34, S34, S36}},
    {"Optional", 15, {S15, S15}}, {"Optional", 28, {0}},
    {"OptionalGetElement", 15, {S15, S15}}, {"OptionalGetElement", 28, {0}},
    {"OptionalHasElement", 15, {S15, D(BOOL)}}, {"OptionalHasElement", 28, {0}},
    {"Or", 7, {D(BOOL), D(BOOL)}},
    {"PRelu", 7, {S1}},
    {"Pad", 2, {S3}}, {"Pad", 11, {S14, D(I64)}}, {"Pad", 13, {S37, D(I64)}}, {"Pad", 18, {S37, D(I64), S10}}, {"Pad", 21, {S38, D(I64), S10}},
    {"Pow", 7, {S3}}, {"Pow", 12, {S20, S20}},
    {"QLinearConv", 10, {S19, S1, S19, S19, D(I32)}},
    {"QLinearMatMul", 10, {S19, S1, S19, S19}},
    {"QuantizeLinear", 10, {S1, S1, S19}}, {"QuantizeLinear", 19, {S1, S39}}, {"QuantizeLinear", 21, {S1, S40}}, {"QuantizeLinear", 23, {S1, S1, S40}}, {"QuantizeLinear", 25, {S1, S1, S41}}, {"QuantizeLinear", 28, {0}},
    {"RMSNormalization", 23, {S3, S3}},
    {"RNN", 7, {S1, D(I32)}},
    {"RandomNormal", 1, {S3}}, {"RandomNormal", 22, {0}},
    {"RandomNormalLike", 1, {S15, S3}}, {"RandomNormalLike", 22, {0}},
    {"RandomUniform", 1, {S3}}, {"RandomUniform", 22, {0}},
    {"RandomUniformLike", 1, {S15, S3}}, {"RandomUniformLike", 22, {0}},
    {"Range", 11, {S42}},
    {"Reciprocal", 6, {S3}},
    {"ReduceL1", 1, {S20}}, {"ReduceL1", 18, {S20, D(I64)}},
    {"ReduceL2", 1, {S20}}, {"ReduceL2", 18, {S20, D(I64)}},
    {"ReduceLogSum", 1, {S20}}, {"ReduceLogSum", 18, {S20, D(I64)}}, {"ReduceLogSum", 28, {S1, D(I64)}},
    {"ReduceLogSumExp", 1, {S20}}, {"ReduceLogSumExp", 18, {S20, D(I64)}}, {"ReduceLogSumExp", 28, {S1, D(I64)}},
    {"ReduceMax", 1, {S20}}, {"ReduceMax", 12, {S4}}, {"ReduceMax", 18, {S4, D(I64)}}, {"ReduceMax", 20, {S43, D(I64)}},
    {"ReduceMean", 1, {S20}}, {"ReduceMean", 18, {S20, D(I64)}},
    {"ReduceMin", 1, {S20}}, {"ReduceMin", 12, {S4}}, {"ReduceMin", 18, {S4, D(I64)}}, {"ReduceMin", 20, {S43, D(I64)}},
    {"ReduceProd", 1, {S20}}, {"ReduceProd", 18, {S20, D(I64)}},
    {"ReduceSum", 1, {S20}}, {"ReduceSum", 13, {S20, D(I64)}},
    {"ReduceSumSquare", 1, {S20}}, {"ReduceSumSquare", 18, {S20, D(I64)}},
    {"RegexFullMatch", 20, {D(STRING), D(BOOL)}},
    {"Relu", 6, {S3}}, {"Relu", 14, {S44}},
    {"Reshape", 5, {S15, D(I64)}}, {"Reshape", 21, {S31, D(I64)}},
    {"Resize", 10, {S45, S1}}, {"Resize", 11, {S45, S3, S1, D(I64)}},
    {"ReverseSequence", 10, {S15, D(I64)}},
    {"RoiAlign", 10, {S3, D(I64)}}, {"RoiAlign", 22, {0}},
    {"RotaryEmbedding", 23, {S1, D(I64)}},
    {"Round", 11, {S3}},
    {"STFT", 17, {S3, S10}},
    {"Scan", 8, {D(I64), S15}}, {"Scan", 9, {S15}}, {"Scan", 19, {S31}},
    {"Scatter", 9, {S15, S10}},
    {"ScatterElements", 11, {S15, S10}},
    {"ScatterND", 11, {S15, D(I64)}},
    {"Selu", 6, {S1}},
    {"SequenceAt", 11, {S15, S10, S15}},
    {"SequenceConstruct", 11, {S15, S15}},
    {"SequenceEmpty", 11, {S15}},
    {"SequenceErase", 11, {S15, S10}},
    {"SequenceInsert", 11, {S15, S16, S10}},
    {"SequenceLength", 11, {S15, D(I64)}},
    {"SequenceMap", 17, {S6, S6}},
    {"Shape", 1, {S15, D(I64)}}, {"Shape", 21, {S31, D(I64)}},
    {"Shrink", 9, {S7}},
    {"Sigmoid", 6, {S3}},
    {"Sign", 9, {S7}},
    {"Sin", 7, {S3}},
    {"Sinh", 9, {S1}},
    {"Size", 1, {S29, D(I64)}},
    {"Slice", 1, {S15}}, {"Slice", 10, {S15, S10}},
    {"Softmax", 1, {S3}},
    {"SoftmaxCrossEntropyLoss", 12, {S1, S10}},
    {"Softplus", 1, {S1}},
    {"Softsign", 1, {S1}},
    {"SpaceToDepth", 1, {S21}},
    {"Split", 2, {S15}}, {"Split", 13, {S15, D(I64)}},
    {"SplitToSequence", 11, {S46, S10, S15}},
    {"Sqrt", 6, {S3}},
    {"Squeeze", 1, {S15}}, {"Squeeze", 13, {S15, D(I64)}},
    {"StringConcat", 20, {D(STRING)}},
    {"StringNormalizer", 10, {D(STRING)}},
    {"StringSplit", 20, {D(STRING), D(STRING), D(I64)}},
    {"Sub", 7, {S2}}, {"Sub", 14, {S0}},
    {"Sum", 6, {S3}},
    {"SwiGLU", 28, {S1}},
    {"Swish", 24, {S1}},
    {"Tan", 7, {S1}},
    {"Tanh", 6, {S3}},
    {"TensorScatter", 24, {S17, D(I64)}},
    {"TfIdfVectorizer", 9, {S47, S1}},
    {"ThresholdedRelu", 10, {S1}},
    {"Tile", 6, {S29, D(I64)}},
    {"TopK", 1, {S3, D(I64)}}, {"TopK", 10, {S3, D(I64), D(I64)}}, {"TopK", 11, {S48, D(I64), D(I64)}},
    {"Transpose", 1, {S15}}, {"Transpose", 21, {S49}}, {"Transpose", 25, {S11}},
    {"Trilu", 14, {S27, D(I64)}},
    {"Unique", 11, {S50, D(I64)}}, {"Unique", 28, {S51, D(I64)}},
    {"Unsqueeze", 1, {S15}}, {"Unsqueeze", 13, {S15, D(I64)}},
    {"Upsample", 7, {S45}}, {"Upsample", 9, {S45, S1}},
    {"Where", 9, {D(BOOL), S52}},
    {"Xor", 7, {D(BOOL), D(BOOL)}},
};

/* Written by tools/onnx_tables.py from onnx's schemas. */
#define D DTYPE_BIT
#define S0 (S64 | D(I16) | D(U16))
#define S1 (S0 | D(BF16))
#define S2 (S44 | D(F16))
#define S3 (S2 | D(BF16))
#define S4 (S34 | D(F16))
#define S5 (S4 | D(BF16))
#define S6 (S1 | D(BOOL))
#define S7 (S32 | D(C128) | D(C64))
#define S8 (S51 | D(U16) | D(U64))
#define S9 (S8 | D(I16) | D(I32) | D(I64) | D(I8))
#define S10 (D(I32) | D(I64))
#define S11 (S0 | D(BOOL))
#define S12 (S11 | D(STRING))
#define S13 (S6 | D(STRING))
#define S14 (S28 | D(STRING))
#define S15 (S29 | D(STRING))
#define S16 (S15 | D(F4E2M1))
#define S17 (S16 | D(F8E8M0))
#define S18 (S32 | D(STRING))
#define S19 (S18 | D(F6E2M3) | D(F6E3M2))
#define S20 (S45 | D(F16))
#define S21 (S22 | D(BF16))
#define S22 (S12 | D(C128) | D(C64))
#define S23 (S14 | D(C128) | D(C64))
#define S24 (S15 | D(C128) | D(C64))
#define S25 (S24 | D(F4E2M1))
#define S26 (S25 | D(F8E8M0))
#define S27 (S7 | D(STRING))
#define S28 (S6 | D(F8E4M3FN) | D(F8E4M3FNUZ) | D(F8E5M2) | D(F8E5M2FNUZ))
#define S29 (S28 | D(I4) | D(U4))
#define S30 (S29 | D(F4E2M1))
#define S31 (S30 | D(F8E8M0))
#define S32 (S31 | D(I2) | D(U2))
#define S33 (D(I8) | D(U8))
#define S34 (S10 | D(F32) | D(F64) | D(U32) | D(U64))
#define S35 (S33 | D(I32))
#define S36 (S54 | D(I32))
#define S37 (S57 | D(I32))
#define S38 (S37 | D(F4E2M1))
#define S39 (S20 | D(F8E8M0))
#define S40 (S60 | D(I32))
#define S41 (S61 | D(I32))
#define S42 (S3 | D(F8E4M3FN) | D(F8E4M3FNUZ) | D(F8E5M2) | D(F8E5M2FNUZ))
#define S43 (S10 | D(BOOL))
#define S44 (D(F32) | D(F64))
#define S45 (D(BF16) | D(F32))
#define S46 (S2 | D(I8) | D(U8))
#define S47 (S46 | D(BF16))
#define S48 (S52 | D(I16) | D(I8))
#define S49 (S48 | D(BF16))
#define S50 (S19 | D(C128) | D(C64))
#define S51 (D(U32) | D(U8))
#define S52 (S2 | D(I32) | D(I64))
#define S53 (S52 | D(BF16))
#define S54 (S33 | D(F8E4M3FN) | D(F8E4M3FNUZ) | D(F8E5M2) | D(F8E5M2FNUZ))
#define S55 (D(F32) | D(I32))
#define S56 (S20 | D(I32))
#define S57 (S54 | D(I16) | D(I4) | D(U16) | D(U4))
#define S58 (S57 | D(F4E2M1))
#define S59 (S39 | D(I32))
#define S60 (S58 | D(I2) | D(U2))
#define S61 (S60 | D(F6E2M3) | D(F6E3M2))
#define S62 (S10 | D(F32) | D(F64) | D(I16))
#define S63 (S53 | D(I16))
#define S64 (S4 | D(I8) | D(U8))
#define S65 (S64 | D(BF16))
#define S66 (S65 | D(BOOL))
#define S67 (S10 | D(STRING))

static const Schema SCHEMAS[] = {
    {"Abs", 6, "A", "A", "", {S0}}, {"Abs", 13, "A", "A", "", {S1}},
    {"Acos", 7, "A", "A", "", {S2}}, {"Acos", 22, "A", "A", "", {S3}},
    {"Acosh", 9, "A", "A", "", {S2}}, {"Acosh", 22, "A", "A", "", {S3}},
    {"Add", 7, "AA", "A", "", {S4}}, {"Add", 13, "AA", "A", "", {S5}}, {"Add", 14, "AA", "A", "", {S1}},
    {"AffineGrid", 20, "AB", "A", " align_corners ", {S3, D(I64)}},
    {"And", 7, "AA", "B", "", {D(BOOL), D(BOOL)}},
    {"ArgMax", 1, "A", "B", " axis keepdims ", {S0, D(I64)}}, {"ArgMax", 11, "A", "B", " axis keepdims ", {S0, D(I64)}}, {"ArgMax", 12, "A", "B", " axis keepdims select_last_index ", {S0, D(I64)}}, {"ArgMax", 13, "A", "B", " axis keepdims select_last_index ", {S1, D(I64)}},
    {"ArgMin", 1, "A", "B", " axis keepdims ", {S0, D(I64)}}, {"ArgMin", 11, "A", "B", " axis keepdims ", {S0, D(I64)}}, {"ArgMin", 12, "A", "B", " axis keepdims select_last_index ", {S0, D(I64)}}, {"ArgMin", 13, "A", "B", " axis keepdims select_last_index ", {S1, D(I64)}},
    {"Asin", 7, "A", "A", "", {S2}}, {"Asin", 22, "A", "A", "", {S3}},
    {"Asinh", 9, "A", "A", "", {S2}}, {"Asinh", 22, "A", "A", "", {S3}},
    {"Atan", 7, "A", "A", "", {S2}}, {"Atan", 22, "A", "A", "", {S3}},
    {"Atanh", 9, "A", "A", "", {S2}}, {"Atanh", 22, "A", "A", "", {S3}},
    {"Attention", 23, "AABcab", "Aaba", " is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision ", {S3, S3, S6}}, {"Attention", 24, "AABcabd", "Aaba", " is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap softmax_precision ", {S3, S3, S6, D(I64)}}, {"Attention", 25, "AABcabd", "Aaba", " is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode right_window_size scale softcap softmax_precision ", {S3, S3, S6, D(I64)}},
    {"AveragePool", 7, "A", "A", " auto_pad count_include_pad kernel_shape pads strides ", {S2}}, {"AveragePool", 10, "A", "A", " auto_pad ceil_mode count_include_pad kernel_shape pads strides ", {S2}}, {"AveragePool", 11, "A", "A", " auto_pad ceil_mode count_include_pad kernel_shape pads strides ", {S2}}, {"AveragePool", 19, "A", "A", " auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides ", {S2}}, {"AveragePool", 22, "A", "A", " auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides ", {S3}},
    {"BatchNormalization", 7, "AAAAA", "Aaaaa", " epsilon momentum spatial ", {S2}}, {"BatchNormalization", 9, "AAAAA", "Aaaaa", " epsilon momentum ", {S2}}, {"BatchNormalization", 14, "AAABB", "Abb", " epsilon momentum training_mode ", {S3, S3}}, {"BatchNormalization", 15, "ABBCC", "Acc", " epsilon momentum training_mode ", {S3, S3, S3}},
    {"Bernoulli", 15, "A", "B", " dtype seed ", {S2, S6}}, {"Bernoulli", 22, "A", "B", " dtype seed ", {S3, S6}},
    {"BitCast", 26, "A", "B", " to ", {S7, S7}},
    {"BitShift", 11, "AA", "A", " direction ", {S8}}, {"BitShift", 28, "AA", "A", " direction ", {S9}},
    {"BitwiseAnd", 18, "AA", "A", "", {S9}},
    {"BitwiseNot", 18, "A", "A", "", {S9}},
    {"BitwiseOr", 18, "AA", "A", "", {S9}},
    {"BitwiseXor", 18, "AA", "A", "", {S9}},
    {"BlackmanWindow", 17, "A", "B", " output_datatype periodic ", {S10, S1}},
    {"Cast", 6, "A", "B", " to ", {S11, S11}}, {"Cast", 9, "A", "B", " to ", {S12, S12}}, {"Cast", 13, "A", "B", " to ", {S13, S13}}, {"Cast", 19, "A", "B", " saturate to ", {S14, S14}}, {"Cast", 21, "A", "B", " saturate to ", {S15, S15}}, {"Cast", 23, "A", "B", " saturate to ", {S16, S16}}, {"Cast", 24, "A", "B", " round_mode saturate to ", {S17, S17}}, {"Cast", 25, "A", "B", " round_mode saturate to ", {S18, S18}}, {"Cast", 28, "A", "B", " round_mode saturate to ", {S19, S19}},
    {"CastLike", 15, "AB", "B", "", {S13, S13}}, {"CastLike", 19, "AB", "B", " saturate ", {S14, S14}}, {"CastLike", 21, "AB", "B", " saturate ", {S15, S15}}, {"CastLike", 23, "AB", "B", " saturate ", {S16, S16}}, {"CastLike", 24, "AB", "B", " round_mode saturate ", {S17, S17}}, {"CastLike", 25, "AB", "B", " round_mode saturate ", {S18, S18}},
    {"CausalConvWithState", 27, "AAaa", "AA", " activation ", {S20}}, {"CausalConvWithState", 29, "AAaa", "AA", " activation dilation ", {S20}},
    {"Ceil", 6, "A", "A", "", {S2}}, {"Ceil", 13, "A", "A", "", {S3}},
    {"Celu", 12, "A", "A", " alpha ", {D(F32)}}, {"Celu", 28, "A", "A", " alpha ", {S3}},
    {"CenterCropPad", 18, "AB", "A", " axes ", {S21, S10}},
    {"Clip", 6, "A", "A", " max min ", {S2}}, {"Clip", 11, "Aaa", "A", "", {S2}}, {"Clip", 12, "Aaa", "A", "", {S0}}, {"Clip", 13, "Aaa", "A", "", {S1}},
    {"Col2Im", 18, "ABB", "A", " dilations pads strides ", {S21, D(I64)}},
    {"Compress", 9, "AB", "A", " axis ", {S22, D(BOOL)}}, {"Compress", 11, "AB", "A", " axis ", {S22, D(BOOL)}}, {"Compress", 28, "AB", "A", " axis ", {S21, D(BOOL)}},
    {"Concat", 4, "a*", "A", " axis ", {S22}}, {"Concat", 11, "a*", "A", " axis ", {S22}}, {"Concat", 13, "a*", "A", " axis ", {S21}},
    {"ConcatFromSequence", 11, "A", "B", " axis new_axis ", {S22, S22}},
    {"Constant", 1, "", "A", " value ", {S2}}, {"Constant", 9, "", "A", " value ", {S22}}, {"Constant", 11, "", "A", " sparse_value value ", {S22}}, {"Constant", 12, "", "A", " sparse_value value value_float value_floats value_int value_ints value_string value_strings ", {S22}}, {"Constant", 13, "", "A", " sparse_value value value_float value_floats value_int value_ints value_string value_strings ", {S21}}, {"Constant", 19, "", "A", " sparse_value value value_float value_floats value_int value_ints value_string value_strings ", {S23}}, {"Constant", 21, "", "A", " sparse_value value value_float value_floats value_int value_ints value_string value_strings ", {S24}}, {"Constant", 23, "", "A", " sparse_value value value_float value_floats value_int value_ints value_string value_strings ", {S25}}, {"Constant", 24, "", "A", " sparse_value value value_float value_floats value_int value_ints value_string value_strings ", {S26}}, {"Constant", 25, "", "A", " sparse_value value value_float value_floats value_int value_ints value_string value_strings ", {S27}},
    {"ConstantOfShape", 9, "A", "B", " value ", {D(I64), S11}}, {"ConstantOfShape", 20, "A", "B", " value ", {D(I64), S28}}, {"ConstantOfShape", 21, "A", "B", " value ", {D(I64), S29}}, {"ConstantOfShape", 23, "A", "B", " value ", {D(I64), S30}}, {"ConstantOfShape", 24, "A", "B", " value ", {D(I64), S31}}, {"ConstantOfShape", 25, "A", "B", " value ", {D(I64), S32}},
    {"Conv", 1, "AAa", "A", " auto_pad dilations group kernel_shape pads strides ", {S2}}, {"Conv", 11, "AAa", "A", " auto_pad dilations group kernel_shape pads strides ", {S2}}, {"Conv", 22, "AAa", "A", " auto_pad dilations group kernel_shape pads strides ", {S3}},
    {"ConvInteger", 10, "ABab", "C", " auto_pad dilations group kernel_shape pads strides ", {S33, S33, D(I32)}},
    {"ConvTranspose", 1, "AAa", "A", " auto_pad dilations group kernel_shape output_padding output_shape pads strides ", {S2}}, {"ConvTranspose", 11, "AAa", "A", " auto_pad dilations group kernel_shape output_padding output_shape pads strides ", {S2}}, {"ConvTranspose", 22, "AAa", "A", " auto_pad dilations group kernel_shape output_padding output_shape pads strides ", {S3}},
    {"Cos", 7, "A", "A", "", {S2}}, {"Cos", 22, "A", "A", "", {S3}},
    {"Cosh", 9, "A", "A", "", {S2}}, {"Cosh", 22, "A", "A", "", {S3}},
    {"CumProd", 26, "AB", "A", " exclusive reverse ", {S5, S10}},
    {"CumSum", 11, "AB", "A", " exclusive reverse ", {S34, S10}}, {"CumSum", 14, "AB", "A", " exclusive reverse ", {S5, S10}},
    {"DFT", 17, "Ab", "A", " axis inverse onesided ", {S3, S10}}, {"DFT", 20, "Abc", "A", " inverse onesided ", {S3, S10, D(I64)}},
    {"DeformConv", 19, "AAAaa", "A", " dilations group kernel_shape offset_group pads strides ", {S2}}, {"DeformConv", 22, "AAAaa", "A", " dilations group kernel_shape offset_group pads strides ", {S3}},
    {"DepthToSpace", 1, "A", "A", " blocksize ", {S22}}, {"DepthToSpace", 11, "A", "A", " blocksize mode ", {S22}}, {"DepthToSpace", 13, "A", "A", " blocksize mode ", {S21}}, {"DepthToSpace", 28, "A", "A", " blocksize mode ", {S21}},
    {"DequantizeLinear", 10, "ABa", "B", "", {S35, D(F32)}}, {"DequantizeLinear", 13, "ABa", "B", " axis ", {S35, D(F32)}}, {"DequantizeLinear", 19, "ABa", "B", " axis ", {S36, S20}}, {"DequantizeLinear", 21, "ABa", "B", " axis block_size ", {S37, S20}}, {"DequantizeLinear", 23, "ABa", "C", " axis block_size output_dtype ", {S38, S20, S20}}, {"DequantizeLinear", 24, "ABa", "C", " axis block_size output_dtype ", {S38, S39, S20}}, {"DequantizeLinear", 25, "ABa", "C", " axis block_size output_dtype ", {S40, S39, S20}}, {"DequantizeLinear", 28, "ABa", "C", " axis block_size output_dtype ", {S41, S39, S20}},
    {"DequantizePacked", 29, "A", "B", " format output_dtype shape ", {D(U8), S3}},
    {"Det", 11, "A", "A", "", {S2}}, {"Det", 22, "A", "A", "", {S3}},
    {"Div", 7, "AA", "A", "", {S4}}, {"Div", 13, "AA", "A", "", {S5}}, {"Div", 14, "AA", "A", "", {S1}},
    {"Dropout", 7, "A", "Aa", " ratio ", {S2}}, {"Dropout", 10, "A", "Ab", " ratio ", {S2, D(BOOL)}}, {"Dropout", 12, "Abc", "Ac", " seed ", {S2, S2, D(BOOL)}}, {"Dropout", 13, "Abc", "Ac", " seed ", {S3, S2, D(BOOL)}}, {"Dropout", 22, "Abc", "Ac", " seed ", {S42, S42, D(BOOL)}},
    {"DynamicQuantizeLinear", 11, "A", "BCB", "", {D(F32), D(U8), D(F32)}},
    {"Einsum", 12, "a*", "A", " equation ", {S0}}, {"Einsum", 28, "a*", "A", " equation ", {S1}},
    {"Elu", 6, "A", "A", " alpha ", {S2}}, {"Elu", 22, "A", "A", " alpha ", {S3}},
    {"Equal", 7, "AA", "B", "", {S43, D(BOOL)}}, {"Equal", 11, "AA", "B", "", {S11, D(BOOL)}}, {"Equal", 13, "AA", "B", "", {S6, D(BOOL)}}, {"Equal", 19, "AA", "B", "", {S13, D(BOOL)}},
    {"Erf", 9, "A", "A", "", {S0}}, {"Erf", 13, "A", "A", "", {S3}},
    {"Exp", 6, "A", "A", "", {S2}}, {"Exp", 13, "A", "A", "", {S3}},
    {"Expand", 8, "AB", "A", "", {S22, D(I64)}}, {"Expand", 13, "AB", "A", "", {S21, D(I64)}},
    {"Expm1", 29, "A", "A", "", {S3}},
    {"EyeLike", 9, "A", "B", " dtype k ", {S11, S11}}, {"EyeLike", 22, "A", "B", " dtype k ", {S6, S6}},
    {"Flatten", 1, "A", "A", " axis ", {S2}}, {"Flatten", 9, "A", "A", " axis ", {S22}}, {"Flatten", 11, "A", "A", " axis ", {S22}}, {"Flatten", 13, "A", "A", " axis ", {S21}}, {"Flatten", 21, "A", "A", " axis ", {S24}}, {"Flatten", 23, "A", "A", " axis ", {S25}}, {"Flatten", 24, "A", "A", " axis ", {S26}}, {"Flatten", 25, "A", "A", " axis ", {S27}},
    {"Floor", 6, "A", "A", "", {S2}}, {"Floor", 13, "A", "A", "", {S3}},
    {"GRU", 7, "AAAaba", "aa", " activation_alpha activation_beta activations clip direction hidden_size linear_before_reset ", {S2, D(I32)}}, {"GRU", 14, "AAAaba", "aa", " activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset ", {S2, D(I32)}}, {"GRU", 22, "AAAaba", "aa", " activation_alpha activation_beta activations clip direction hidden_size layout linear_before_reset ", {S3, D(I32)}},
    {"Gather", 1, "AB", "A", " axis ", {S22, S10}}, {"Gather", 11, "AB", "A", " axis ", {S22, S10}}, {"Gather", 13, "AB", "A", " axis ", {S21, S10}},
    {"GatherElements", 11, "AB", "A", " axis ", {S22, S10}}, {"GatherElements", 13, "AB", "A", " axis ", {S21, S10}},
    {"GatherND", 11, "AB", "A", "", {S22, D(I64)}}, {"GatherND", 12, "AB", "A", " batch_dims ", {S22, D(I64)}}, {"GatherND", 13, "AB", "A", " batch_dims ", {S21, D(I64)}}, {"GatherND", 29, "AB", "A", " batch_dims ", {S21, S10}},
    {"GeGLU", 29, "AA", "A", " approximate ", {S3}},
    {"Gelu", 20, "A", "A", " approximate ", {S3}},
    {"Gemm", 7, "AAA", "A", " alpha beta transA transB ", {S2}}, {"Gemm", 9, "AAA", "A", " alpha beta transA transB ", {S4}}, {"Gemm", 11, "AAa", "A", " alpha beta transA transB ", {S4}}, {"Gemm", 13, "AAa", "A", " alpha beta transA transB ", {S5}}, {"Gemm", 29, "AAa", "A", " alpha beta transA transB ", {S5}},
    {"GlobalAveragePool", 1, "A", "A", "", {S2}}, {"GlobalAveragePool", 22, "A", "A", "", {S3}},
    {"GlobalLpPool", 2, "A", "A", " p ", {S2}}, {"GlobalLpPool", 22, "A", "A", " p ", {S3}},
    {"GlobalMaxPool", 1, "A", "A", "", {S2}}, {"GlobalMaxPool", 22, "A", "A", "", {S3}},
    {"Greater", 7, "AA", "B", "", {S2, D(BOOL)}}, {"Greater", 9, "AA", "B", "", {S0, D(BOOL)}}, {"Greater", 13, "AA", "B", "", {S1, D(BOOL)}},
    {"GreaterOrEqual", 12, "AA", "B", "", {S0, D(BOOL)}}, {"GreaterOrEqual", 16, "AA", "B", "", {S1, D(BOOL)}},
    {"GridSample", 16, "AB", "A", " align_corners mode padding_mode ", {S22, S2}}, {"GridSample", 20, "AB", "A", " align_corners mode padding_mode ", {S22, S2}}, {"GridSample", 22, "AB", "A", " align_corners mode padding_mode ", {S21, S3}},
    {"GroupNormalization", 18}, {"GroupNormalization", 21, "AAA", "A", " epsilon num_groups stash_type ", {S3}},
    {"GroupedMatMul", 29, "AABa", "A", " transB ", {S3, S10}},
    {"HammingWindow", 17, "A", "B", " output_datatype periodic ", {S10, S1}}, {"HammingWindow", 29, "A", "B", " alpha beta output_datatype periodic ", {S10, S1}},
    {"HannWindow", 17, "A", "B", " output_datatype periodic ", {S10, S1}},
    {"HardSigmoid", 6, "A", "A", " alpha beta ", {S2}}, {"HardSigmoid", 22, "A", "A", " alpha beta ", {S3}},
    {"HardSwish", 14, "A", "A", "", {S2}}, {"HardSwish", 22, "A", "A", "", {S3}},
    {"Hardmax", 1, "A", "A", " axis ", {S2}}, {"Hardmax", 11, "A", "A", " axis ", {S2}}, {"Hardmax", 13, "A", "A", " axis ", {S3}},
    {"Identity", 1, "A", "A", "", {S22}}, {"Identity", 13, "A", "A", "", {S21}}, {"Identity", 14, "A", "A", "", {S21}}, {"Identity", 16, "A", "A", "", {S21}}, {"Identity", 19, "A", "A", "", {S23}}, {"Identity", 21, "A", "A", "", {S24}}, {"Identity", 23, "A", "A", "", {S25}}, {"Identity", 24, "A", "A", "", {S26}}, {"Identity", 25, "A", "A", "", {S27}},
    {"If", 1, "A", "b*", " else_branch then_branch ", {D(BOOL), S22}}, {"If", 11, "A", "b*", " else_branch then_branch ", {D(BOOL), S22}}, {"If", 13, "A", "b*", " else_branch then_branch ", {D(BOOL), S22}}, {"If", 16, "A", "b*", " else_branch then_branch ", {D(BOOL), S21}}, {"If", 19, "A", "b*", " else_branch then_branch ", {D(BOOL), S23}}, {"If", 21, "A", "b*", " else_branch then_branch ", {D(BOOL), S24}}, {"If", 23, "A", "b*", " else_branch then_branch ", {D(BOOL), S25}}, {"If", 24, "A", "b*", " else_branch then_branch ", {D(BOOL), S26}}, {"If", 25, "A", "b*", " else_branch then_branch ", {D(BOOL), S27}},
    {"ImageDecoder", 20, "A", "B", " pixel_format ", {D(U8), D(U8)}},
    {"InstanceNormalization", 6, "AAA", "A", " epsilon ", {S2}}, {"InstanceNormalization", 22, "AAA", "A", " epsilon ", {S3}},
    {"IsInf", 10, "A", "B", " detect_negative detect_positive ", {S44, D(BOOL)}}, {"IsInf", 20, "A", "B", " detect_negative detect_positive ", {S42, D(BOOL)}},
    {"IsNaN", 9, "A", "B", "", {S2, D(BOOL)}}, {"IsNaN", 13, "A", "B", "", {S3, D(BOOL)}}, {"IsNaN", 20, "A", "B", "", {S42, D(BOOL)}},
    {"LRN", 1, "A", "A", " alpha beta bias size ", {S2}}, {"LRN", 13, "A", "A", " alpha beta bias size ", {S3}},
    {"LSTM", 7, "AAAabaaa", "aaa", " activation_alpha activation_beta activations clip direction hidden_size input_forget ", {S2, D(I32)}}, {"LSTM", 14, "AAAabaaa", "aaa", " activation_alpha activation_beta activations clip direction hidden_size input_forget layout ", {S2, D(I32)}}, {"LSTM", 22, "AAAabaaa", "aaa", " activation_alpha activation_beta activations clip direction hidden_size input_forget layout ", {S3, D(I32)}},
    {"LayerNormalization", 17, "AAa", "Abb", " axis epsilon stash_type ", {S3, S45}},
    {"LeakyRelu", 6, "A", "A", " alpha ", {S2}}, {"LeakyRelu", 16, "A", "A", " alpha ", {S3}},
    {"Less", 7, "AA", "B", "", {S2, D(BOOL)}}, {"Less", 9, "AA", "B", "", {S0, D(BOOL)}}, {"Less", 13, "AA", "B", "", {S1, D(BOOL)}},
    {"LessOrEqual", 12, "AA", "B", "", {S0, D(BOOL)}}, {"LessOrEqual", 16, "AA", "B", "", {S1, D(BOOL)}},
    {"LinearAttention", 27, "AAAbaa", "AB", " chunk_size kv_num_heads q_num_heads scale update_rule ", {S20, S20}}, {"LinearAttention", 29, "AAAbaa", "ABb", " chunk_size kv_num_heads q_num_heads scale update_rule v_num_heads ", {S20, S20}},
    {"Log", 6, "A", "A", "", {S2}}, {"Log", 13, "A", "A", "", {S3}},
    {"Log1p", 29, "A", "A", "", {S3}},
    {"LogCumSumExp", 29, "A", "A", " axis ", {S3}},
    {"LogSoftmax", 1, "A", "A", " axis ", {S2}}, {"LogSoftmax", 11, "A", "A", " axis ", {S2}}, {"LogSoftmax", 13, "A", "A", " axis ", {S3}},
    {"Loop", 1, "abc*", "c*", " body ", {D(I64), D(BOOL), S22}}, {"Loop", 11, "abc*", "c*", " body ", {D(I64), D(BOOL), S22}}, {"Loop", 13, "abc*", "c*", " body ", {D(I64), D(BOOL), S22}}, {"Loop", 16, "abc*", "c*", " body ", {D(I64), D(BOOL), S21}}, {"Loop", 19, "abc*", "c*", " body ", {D(I64), D(BOOL), S23}}, {"Loop", 21, "abc*", "c*", " body ", {D(I64), D(BOOL), S24}}, {"Loop", 23, "abc*", "c*", " body ", {D(I64), D(BOOL), S25}}, {"Loop", 24, "abc*", "c*", " body ", {D(I64), D(BOOL), S26}}, {"Loop", 25, "abc*", "c*", " body ", {D(I64), D(BOOL), S27}},
    {"LpNormalization", 1, "A", "A", " axis p ", {S2}}, {"LpNormalization", 22, "A", "A", " axis p ", {S3}},
    {"LpPool", 2, "A", "A", " auto_pad kernel_shape p pads strides ", {S2}}, {"LpPool", 11, "A", "A", " auto_pad kernel_shape p pads strides ", {S2}}, {"LpPool", 18, "A", "A", " auto_pad ceil_mode dilations kernel_shape p pads strides ", {S2}}, {"LpPool", 22, "A", "A", " auto_pad ceil_mode dilations kernel_shape p pads strides ", {S3}},
    {"MatMul", 1, "AA", "A", "", {S2}}, {"MatMul", 9, "AA", "A", "", {S4}}, {"MatMul", 13, "AA", "A", "", {S5}},
    {"MatMulInteger", 10, "ABab", "C", "", {S33, S33, D(I32)}},
    {"Max", 6, "a*", "A", "", {S2}}, {"Max", 8, "a*", "A", "", {S2}}, {"Max", 12, "a*", "A", "", {S0}}, {"Max", 13, "a*", "A", "", {S1}},
    {"MaxPool", 1, "A", "A", " auto_pad kernel_shape pads strides ", {S2}}, {"MaxPool", 8, "A", "Ab", " auto_pad kernel_shape pads storage_order strides ", {S2, D(I64)}}, {"MaxPool", 10, "A", "Ab", " auto_pad ceil_mode dilations kernel_shape pads storage_order strides ", {S2, D(I64)}}, {"MaxPool", 11, "A", "Ab", " auto_pad ceil_mode dilations kernel_shape pads storage_order strides ", {S2, D(I64)}}, {"MaxPool", 12, "A", "Ab", " auto_pad ceil_mode dilations kernel_shape pads storage_order strides ", {S46, D(I64)}}, {"MaxPool", 22, "A", "Ab", " auto_pad ceil_mode dilations kernel_shape pads storage_order strides ", {S47, D(I64)}},
    {"MaxRoiPool", 1, "AA", "A", " pooled_shape spatial_scale ", {S2}}, {"MaxRoiPool", 22, "AA", "A", " pooled_shape spatial_scale ", {S3}},
    {"MaxUnpool", 9, "ABb", "A", " kernel_shape pads strides ", {S2, D(I64)}}, {"MaxUnpool", 11, "ABb", "A", " kernel_shape pads strides ", {S2, D(I64)}}, {"MaxUnpool", 22, "ABb", "A", " kernel_shape pads strides ", {S3, D(I64)}},
    {"Mean", 6, "a*", "A", "", {S2}}, {"Mean", 8, "a*", "A", "", {S2}}, {"Mean", 13, "a*", "A", "", {S3}},
    {"MeanVarianceNormalization", 9, "A", "A", " axes ", {S2}}, {"MeanVarianceNormalization", 13, "A", "A", " axes ", {S3}}, {"MeanVarianceNormalization", 29, "A", "A", " axes epsilon ", {S3}},
    {"MelWeightMatrix", 17, "AAABB", "C", " output_datatype ", {S10, S3, S1}},
    {"Min", 6, "a*", "A", "", {S2}}, {"Min", 8, "a*", "A", "", {S2}}, {"Min", 12, "a*", "A", "", {S0}}, {"Min", 13, "a*", "A", "", {S1}},
    {"Mish", 18, "A", "A", "", {S2}}, {"Mish", 22, "A", "A", "", {S3}},
    {"Mod", 10, "AA", "A", " fmod ", {S0}}, {"Mod", 13, "AA", "A", " fmod ", {S1}}, {"Mod", 28, "AA", "A", " fmod ", {S1}},
    {"Mul", 7, "AA", "A", "", {S4}}, {"Mul", 13, "AA", "A", "", {S5}}, {"Mul", 14, "AA", "A", "", {S1}},
    {"Multinomial", 7, "A", "B", " dtype sample_size seed ", {S2, S10}}, {"Multinomial", 22, "A", "B", " dtype sample_size seed ", {S3, S10}},
    {"Neg", 6, "A", "A", "", {S48}}, {"Neg", 13, "A", "A", "", {S49}},
    {"NegativeLogLikelihoodLoss", 12, "ABa", "A", " ignore_index reduction ", {S2, S10}}, {"NegativeLogLikelihoodLoss", 13, "ABa", "A", " ignore_index reduction ", {S2, S10}}, {"NegativeLogLikelihoodLoss", 22, "ABa", "A", " ignore_index reduction ", {S3, S10}},
    {"NonMaxSuppression", 10, "AAbaa", "B", " center_point_box ", {D(F32), D(I64)}}, {"NonMaxSuppression", 11, "AAbaa", "B", " center_point_box ", {D(F32), D(I64)}},
    {"NonZero", 9, "A", "B", "", {S22, D(I64)}}, {"NonZero", 13, "A", "B", "", {S21, D(I64)}},
    {"Not", 1, "A", "A", "", {D(BOOL)}},
    {"OneHot", 9, "ABC", "C", " axis ", {S0, S0, S22}}, {"OneHot", 11, "ABC", "C", " axis ", {S0, S0, S22}}, {"OneHot", 28, "ABC", "C", " axis ", {S0, S0, S21}},
    {"Optional", 15, "a", "B", " type ", {S22, S22}}, {"Optional", 28, "a", "B", " type ", {S50, S50}},
    {"OptionalGetElement", 15, "A", "B", "", {S22, S22}}, {"OptionalGetElement", 18, "A", "B", "", {S22, S22}}, {"OptionalGetElement", 28, "A", "B", "", {S50, S50}},
    {"OptionalHasElement", 15, "A", "B", "", {S22, D(BOOL)}}, {"OptionalHasElement", 18, "a", "B", "", {S22, D(BOOL)}}, {"OptionalHasElement", 28, "a", "B", "", {S50, D(BOOL)}},
    {"Or", 7, "AA", "B", "", {D(BOOL), D(BOOL)}},
    {"PRelu", 7, "AA", "A", "", {S2}}, {"PRelu", 9, "AA", "A", "", {S4}}, {"PRelu", 16, "AA", "A", "", {S5}},
    {"Pack", 29, "A", "B", " axis bits group_size output_type radix ", {D(U8), S51}},
    {"Pad", 2, "A", "A", " mode pads value ", {S2}}, {"Pad", 11, "ABa", "A", " mode ", {S0, D(I64)}}, {"Pad", 13, "ABa", "A", " mode ", {S21, D(I64)}}, {"Pad", 18, "ABac", "A", " mode ", {S21, D(I64), S10}}, {"Pad", 19, "ABac", "A", " mode ", {S21, D(I64), S10}}, {"Pad", 21, "ABac", "A", " mode ", {S24, D(I64), S10}}, {"Pad", 23, "ABac", "A", " mode ", {S25, D(I64), S10}}, {"Pad", 24, "ABac", "A", " mode ", {S26, D(I64), S10}}, {"Pad", 25, "ABac", "A", " mode ", {S27, D(I64), S10}},
    {"Pow", 7, "AA", "A", "", {S2}}, {"Pow", 12, "AB", "A", "", {S52, S0}}, {"Pow", 13, "AB", "A", "", {S53, S0}}, {"Pow", 15, "AB", "A", "", {S53, S1}},
    {"QLinearConv", 10, "ABACBCBDe", "D", " auto_pad dilations group kernel_shape pads strides ", {S33, D(F32), S33, S33, D(I32)}},
    {"QLinearMatMul", 10, "ABACBCBD", "D", "", {S33, D(F32), S33, S33}}, {"QLinearMatMul", 21, "ABACBCBD", "D", "", {S54, S20, S54, S54}},
    {"QuantizeLinear", 10, "ABc", "C", "", {S55, D(F32), S33}}, {"QuantizeLinear", 13, "ABc", "C", " axis ", {S55, D(F32), S33}}, {"QuantizeLinear", 19, "AAb", "B", " axis saturate ", {S56, S54}}, {"QuantizeLinear", 21, "AAb", "B", " axis block_size output_dtype saturate ", {S56, S57}}, {"QuantizeLinear", 23, "ABc", "C", " axis block_size output_dtype precision saturate ", {S56, S56, S58}}, {"QuantizeLinear", 24, "ABc", "C", " axis block_size output_dtype precision saturate ", {S56, S59, S58}}, {"QuantizeLinear", 25, "ABc", "C", " axis block_size output_dtype precision saturate ", {S56, S59, S60}}, {"QuantizeLinear", 28, "ABc", "C", " axis block_size output_dtype precision saturate ", {S56, S59, S61}},
    {"RMSNormalization", 23, "AB", "B", " axis epsilon stash_type ", {S3, S3}},
    {"RNN", 7, "AAAaba", "aa", " activation_alpha activation_beta activations clip direction hidden_size ", {S2, D(I32)}}, {"RNN", 14, "AAAaba", "aa", " activation_alpha activation_beta activations clip direction hidden_size layout ", {S2, D(I32)}}, {"RNN", 22, "AAAaba", "aa", " activation_alpha activation_beta activations clip direction hidden_size layout ", {S3, D(I32)}},
    {"RandomNormal", 1, "", "A", " dtype mean scale seed shape ", {S2}}, {"RandomNormal", 22, "", "A", " dtype mean scale seed shape ", {S3}},
    {"RandomNormalLike", 1, "A", "B", " dtype mean scale seed ", {S22, S2}}, {"RandomNormalLike", 22, "A", "B", " dtype mean scale seed ", {S21, S3}},
    {"RandomUniform", 1, "", "A", " dtype high low seed shape ", {S2}}, {"RandomUniform", 22, "", "A", " dtype high low seed shape ", {S3}},
    {"RandomUniformLike", 1, "A", "B", " dtype high low seed ", {S22, S2}}, {"RandomUniformLike", 22, "A", "B", " dtype high low seed ", {S21, S3}},
    {"Range", 11, "AAA", "A", "", {S62}}, {"Range", 27, "AAA", "A", " stash_type ", {S63}},
    {"Reciprocal", 6, "A", "A", "", {S2}}, {"Reciprocal", 13, "A", "A", "", {S3}},
    {"ReduceL1", 1, "A", "A", " axes keepdims ", {S4}}, {"ReduceL1", 11, "A", "A", " axes keepdims ", {S4}}, {"ReduceL1", 13, "A", "A", " axes keepdims ", {S5}}, {"ReduceL1", 18, "Ab", "A", " keepdims noop_with_empty_axes ", {S5, D(I64)}},
    {"ReduceL2", 1, "A", "A", " axes keepdims ", {S4}}, {"ReduceL2", 11, "A", "A", " axes keepdims ", {S4}}, {"ReduceL2", 13, "A", "A", " axes keepdims ", {S5}}, {"ReduceL2", 18, "Ab", "A", " keepdims noop_with_empty_axes ", {S5, D(I64)}},
    {"ReduceLogSum", 1, "A", "A", " axes keepdims ", {S4}}, {"ReduceLogSum", 11, "A", "A", " axes keepdims ", {S4}}, {"ReduceLogSum", 13, "A", "A", " axes keepdims ", {S5}}, {"ReduceLogSum", 18, "Ab", "A", " keepdims noop_with_empty_axes ", {S5, D(I64)}}, {"ReduceLogSum", 28, "Ab", "A", " keepdims noop_with_empty_axes ", {S3, D(I64)}},
    {"ReduceLogSumExp", 1, "A", "A", " axes keepdims ", {S4}}, {"ReduceLogSumExp", 11, "A", "A", " axes keepdims ", {S4}}, {"ReduceLogSumExp", 13, "A", "A", " axes keepdims ", {S5}}, {"ReduceLogSumExp", 18, "Ab", "A", " keepdims noop_with_empty_axes ", {S5, D(I64)}}, {"ReduceLogSumExp", 28, "Ab", "A", " keepdims noop_with_empty_axes ", {S3, D(I64)}},
    {"ReduceMax", 1, "A", "A", " axes keepdims ", {S4}}, {"ReduceMax", 11, "A", "A", " axes keepdims ", {S4}}, {"ReduceMax", 12, "A", "A", " axes keepdims ", {S64}}, {"ReduceMax", 13, "A", "A", " axes keepdims ", {S65}}, {"ReduceMax", 18, "Ab", "A", " keepdims noop_with_empty_axes ", {S65, D(I64)}}, {"ReduceMax", 20, "Ab", "A", " keepdims noop_with_empty_axes ", {S66, D(I64)}},
    {"ReduceMean", 1, "A", "A", " axes keepdims ", {S4}}, {"ReduceMean", 11, "A", "A", " axes keepdims ", {S4}}, {"ReduceMean", 13, "A", "A", " axes keepdims ", {S5}}, {"ReduceMean", 18, "Ab", "A", " keepdims noop_with_empty_axes ", {S5, D(I64)}},
    {"ReduceMin", 1, "A", "A", " axes keepdims ", {S4}}, {"ReduceMin", 11, "A", "A", " axes keepdims ", {S4}}, {"ReduceMin", 12, "A", "A", " axes keepdims ", {S64}}, {"ReduceMin", 13, "A", "A", " axes keepdims ", {S65}}, {"ReduceMin", 18, "Ab", "A", " keepdims noop_with_empty_axes ", {S65, D(I64)}}, {"ReduceMin", 20, "Ab", "A", " keepdims noop_with_empty_axes ", {S66, D(I64)}},
    {"ReduceProd", 1, "A", "A", " axes keepdims ", {S4}}, {"ReduceProd", 11, "A", "A", " axes keepdims ", {S4}}, {"ReduceProd", 13, "A", "A", " axes keepdims ", {S5}}, {"ReduceProd", 18, "Ab", "A", " keepdims noop_with_empty_axes ", {S5, D(I64)}},
    {"ReduceSum", 1, "A", "A", " axes keepdims ", {S4}}, {"ReduceSum", 11, "A", "A", " axes keepdims ", {S4}}, {"ReduceSum", 13, "Ab", "A", " keepdims noop_with_empty_axes ", {S5, D(I64)}},
    {"ReduceSumSquare", 1, "A", "A", " axes keepdims ", {S4}}, {"ReduceSumSquare", 11, "A", "A", " axes keepdims ", {S4}}, {"ReduceSumSquare", 13, "A", "A", " axes keepdims ", {S5}}, {"ReduceSumSquare", 18, "Ab", "A", " keepdims noop_with_empty_axes ", {S5, D(I64)}},
    {"RegexFullMatch", 20, "A", "B", " pattern ", {D(STRING), D(BOOL)}},
    {"Relu", 6, "A", "A", "", {S2}}, {"Relu", 13, "A", "A", "", {S3}}, {"Relu", 14, "A", "A", "", {S49}},
    {"Reshape", 5, "AB", "A", "", {S22, D(I64)}}, {"Reshape", 13, "AB", "A", "", {S21, D(I64)}}, {"Reshape", 14, "AB", "A", " allowzero ", {S21, D(I64)}}, {"Reshape", 19, "AB", "A", " allowzero ", {S23, D(I64)}}, {"Reshape", 21, "AB", "A", " allowzero ", {S24, D(I64)}}, {"Reshape", 23, "AB", "A", " allowzero ", {S25, D(I64)}}, {"Reshape", 24, "AB", "A", " allowzero ", {S26, D(I64)}}, {"Reshape", 25, "AB", "A", " allowzero ", {S27, D(I64)}},
    {"Resize", 10, "AB", "A", " mode ", {S22, D(F32)}}, {"Resize", 11, "ABCd", "A", " coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value mode nearest_mode ", {S22, S2, D(F32), D(I64)}}, {"Resize", 13, "Abcd", "A", " coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value mode nearest_mode ", {S21, S2, D(F32), D(I64)}}, {"Resize", 18, "Abcd", "A", " antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value keep_aspect_ratio_policy mode nearest_mode ", {S21, S2, D(F32), D(I64)}}, {"Resize", 19, "Abcd", "A", " antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value keep_aspect_ratio_policy mode nearest_mode ", {S21, S2, D(F32), D(I64)}},
    {"ReverseSequence", 10, "AB", "A", " batch_axis time_axis ", {S22, D(I64)}}, {"ReverseSequence", 28, "AB", "A", " batch_axis time_axis ", {S21, D(I64)}},
    {"RoiAlign", 10, "AAB", "A", " mode output_height output_width sampling_ratio spatial_scale ", {S2, D(I64)}}, {"RoiAlign", 16, "AAB", "A", " coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale ", {S2, D(I64)}}, {"RoiAlign", 22, "AAB", "A", " coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale ", {S3, D(I64)}},
    {"RotaryEmbedding", 23, "AAAb", "A", " interleaved num_heads rotary_embedding_dim ", {S20, D(I64)}},
    {"Round", 11, "A", "A", "", {S2}}, {"Round", 22, "A", "A", "", {S3}},
    {"STFT", 17, "ABab", "A", " onesided ", {S3, S10}},
    {"Scan", 8, "ab*", "b*", " body directions num_scan_inputs ", {D(I64), S22}}, {"Scan", 9, "a*", "a*", " body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions ", {S22}}, {"Scan", 11, "a*", "a*", " body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions ", {S22}}, {"Scan", 16, "a*", "a*", " body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions ", {S21}}, {"Scan", 19, "a*", "a*", " body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions ", {S23}}, {"Scan", 21, "a*", "a*", " body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions ", {S24}}, {"Scan", 23, "a*", "a*", " body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions ", {S25}}, {"Scan", 24, "a*", "a*", " body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions ", {S26}}, {"Scan", 25, "a*", "a*", " body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions ", {S27}},
    {"Scatter", 9, "ABA", "A", " axis ", {S22, S10}}, {"Scatter", 11},
    {"ScatterElements", 11, "ABA", "A", " axis ", {S22, S10}}, {"ScatterElements", 13, "ABA", "A", " axis ", {S21, S10}}, {"ScatterElements", 16, "ABA", "A", " axis reduction ", {S21, S10}}, {"ScatterElements", 18, "ABA", "A", " axis reduction ", {S21, S10}}, {"ScatterElements", 29, "ABA", "A", " axis reduction ", {S21, S10}},
    {"ScatterND", 11, "ABA", "A", "", {S22, D(I64)}}, {"ScatterND", 13, "ABA", "A", "", {S21, D(I64)}}, {"ScatterND", 16, "ABA", "A", " reduction ", {S21, D(I64)}}, {"ScatterND", 18, "ABA", "A", " reduction ", {S21, D(I64)}}, {"ScatterND", 29, "ABA", "A", " reduction ", {S21, S10}},
    {"Selu", 6, "A", "A", " alpha gamma ", {S2}}, {"Selu", 22, "A", "A", " alpha gamma ", {S3}},
    {"SequenceAt", 11, "AB", "C", "", {S22, S10, S22}},
    {"SequenceConstruct", 11, "a*", "B", "", {S22, S22}},
    {"SequenceEmpty", 11, "", "A", " dtype ", {S22}},
    {"SequenceErase", 11, "Ab", "A", "", {S22, S10}},
    {"SequenceInsert", 11, "ABc", "A", "", {S22, S22, S10}},
    {"SequenceLength", 11, "A", "B", "", {S22, D(I64)}},
    {"SequenceMap", 17, "Ab*", "a*", " body ", {S22, S22}},
    {"Shape", 1, "A", "B", "", {S22, D(I64)}}, {"Shape", 13, "A", "B", "", {S21, D(I64)}}, {"Shape", 15, "A", "B", " end start ", {S21, D(I64)}}, {"Shape", 19, "A", "B", " end start ", {S23, D(I64)}}, {"Shape", 21, "A", "B", " end start ", {S24, D(I64)}}, {"Shape", 23, "A", "B", " end start ", {S25, D(I64)}}, {"Shape", 24, "A", "B", " end start ", {S26, D(I64)}}, {"Shape", 25, "A", "B", " end start ", {S27, D(I64)}},
    {"Shrink", 9, "A", "A", " bias lambd ", {S0}},
    {"Sigmoid", 6, "A", "A", "", {S2}}, {"Sigmoid", 13, "A", "A", "", {S3}},
    {"Sign", 9, "A", "A", "", {S0}}, {"Sign", 13, "A", "A", "", {S1}},
    {"Sin", 7, "A", "A", "", {S2}}, {"Sin", 22, "A", "A", "", {S3}},
    {"Sinh", 9, "A", "A", "", {S2}}, {"Sinh", 22, "A", "A", "", {S3}},
    {"Size", 1, "A", "B", "", {S22, D(I64)}}, {"Size", 13, "A", "B", "", {S21, D(I64)}}, {"Size", 19, "A", "B", "", {S23, D(I64)}}, {"Size", 21, "A", "B", "", {S24, D(I64)}}, {"Size", 23, "A", "B", "", {S25, D(I64)}}, {"Size", 24, "A", "B", "", {S26, D(I64)}}, {"Size", 25, "A", "B", "", {S27, D(I64)}},
    {"Slice", 1, "A", "A", " axes ends starts ", {S22}}, {"Slice", 10, "ABBbb", "A", "", {S22, S10}}, {"Slice", 11, "ABBbb", "A", "", {S22, S10}}, {"Slice", 13, "ABBbb", "A", "", {S21, S10}},
    {"Softmax", 1, "A", "A", " axis ", {S2}}, {"Softmax", 11, "A", "A", " axis ", {S2}}, {"Softmax", 13, "A", "A", " axis ", {S3}},
    {"SoftmaxCrossEntropyLoss", 12, "ABa", "Aa", " ignore_index reduction ", {S2, S10}}, {"SoftmaxCrossEntropyLoss", 13, "ABa", "Aa", " ignore_index reduction ", {S3, S10}},
    {"Softplus", 1, "A", "A", "", {S2}}, {"Softplus", 22, "A", "A", "", {S3}},
    {"Softsign", 1, "A", "A", "", {S2}}, {"Softsign", 22, "A", "A", "", {S3}},
    {"SpaceToDepth", 1, "A", "A", " blocksize ", {S22}}, {"SpaceToDepth", 13, "A", "A", " blocksize ", {S21}}, {"SpaceToDepth", 28, "A", "A", " blocksize mode ", {S21}},
    {"Split", 2, "A", "a*", " axis split ", {S22}}, {"Split", 11, "A", "a*", " axis split ", {S22}}, {"Split", 13, "Ab", "a*", " axis ", {S21, D(I64)}}, {"Split", 18, "Ab", "a*", " axis num_outputs ", {S21, D(I64)}},
    {"SplitToSequence", 11, "Ab", "C", " axis keepdims ", {S22, S10, S22}}, {"SplitToSequence", 24, "Ab", "C", " axis keepdims ", {S21, S10, S21}},
    {"Sqrt", 6, "A", "A", "", {S2}}, {"Sqrt", 13, "A", "A", "", {S3}},
    {"Squeeze", 1, "A", "A", " axes ", {S22}}, {"Squeeze", 11, "A", "A", " axes ", {S22}}, {"Squeeze", 13, "Ab", "A", "", {S21, D(I64)}}, {"Squeeze", 21, "Ab", "A", "", {S24, D(I64)}}, {"Squeeze", 23, "Ab", "A", "", {S25, D(I64)}}, {"Squeeze", 24, "Ab", "A", "", {S26, D(I64)}}, {"Squeeze", 25, "Ab", "A", "", {S27, D(I64)}},
    {"StringConcat", 20, "AA", "A", "", {D(STRING)}},
    {"StringNormalizer", 10, "A", "A", " case_change_action is_case_sensitive locale stopwords ", {D(STRING)}},
    {"StringSplit", 20, "A", "BC", " delimiter maxsplit ", {D(STRING), D(STRING), D(I64)}},
    {"Sub", 7, "AA", "A", "", {S4}}, {"Sub", 13, "AA", "A", "", {S5}}, {"Sub", 14, "AA", "A", "", {S1}},
    {"Sum", 6, "a*", "A", "", {S2}}, {"Sum", 8, "a*", "A", "", {S2}}, {"Sum", 13, "a*", "A", "", {S3}},
    {"SwiGLU", 28, "AA", "A", " alpha ", {S3}},
    {"Swish", 24, "A", "A", " alpha ", {S3}},
    {"Tan", 7, "A", "A", "", {S2}}, {"Tan", 22, "A", "A", "", {S3}},
    {"Tanh", 6, "A", "A", "", {S2}}, {"Tanh", 13, "A", "A", "", {S3}},
    {"TensorScatter", 24, "AAb", "A", " axis mode ", {S26, D(I64)}},
    {"TfIdfVectorizer", 9, "A", "B", " max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s pool_strings weights ", {S67, D(F32)}},
    {"ThresholdedRelu", 10, "A", "A", " alpha ", {S2}}, {"ThresholdedRelu", 22, "A", "A", " alpha ", {S3}},
    {"Tile", 6, "AB", "A", "", {S22, D(I64)}}, {"Tile", 13, "AB", "A", "", {S21, D(I64)}},
    {"TopK", 1, "A", "AB", " axis k ", {S2, D(I64)}}, {"TopK", 10, "AB", "AC", " axis ", {S2, D(I64), D(I64)}}, {"TopK", 11, "AB", "AC", " axis largest sorted ", {S0, D(I64), D(I64)}}, {"TopK", 24, "AB", "AC", " axis largest sorted ", {S1, D(I64), D(I64)}},
    {"Transpose", 1, "A", "A", " perm ", {S22}}, {"Transpose", 13, "A", "A", " perm ", {S21}}, {"Transpose", 21, "A", "A", " perm ", {S24}}, {"Transpose", 23, "A", "A", " perm ", {S25}}, {"Transpose", 24, "A", "A", " perm ", {S26}}, {"Transpose", 25, "A", "A", " perm ", {S27}},
    {"Trilu", 14, "Ab", "A", " upper ", {S21, D(I64)}},
    {"Unique", 11, "A", "Abbb", " axis sorted ", {S22, D(I64)}}, {"Unique", 28, "A", "Abbb", " axis sorted ", {S21, D(I64)}},
    {"Unpack", 29, "AB", "C", " axis bits group_size radix ", {S51, D(I64), D(U8)}},
    {"Unsqueeze", 1, "A", "A", " axes ", {S22}}, {"Unsqueeze", 11, "A", "A", " axes ", {S22}}, {"Unsqueeze", 13, "AB", "A", "", {S21, D(I64)}}, {"Unsqueeze", 21, "AB", "A", "", {S24, D(I64)}}, {"Unsqueeze", 23, "AB", "A", "", {S25, D(I64)}}, {"Unsqueeze", 24, "AB", "A", "", {S26, D(I64)}}, {"Unsqueeze", 25, "AB", "A", "", {S27, D(I64)}},
    {"Upsample", 7, "A", "A", " mode scales ", {S22}}, {"Upsample", 9, "AB", "A", " mode ", {S22, D(F32)}}, {"Upsample", 10},
    {"Where", 9, "ABB", "B", "", {D(BOOL), S22}}, {"Where", 16, "ABB", "B", "", {D(BOOL), S21}},
    {"Xor", 7, "AA", "B", "", {D(BOOL), D(BOOL)}},
};

static const struct { int opset, version; } IR_VERSIONS[] = {
    {1, 3}, {9, 4}, {10, 5}, {11, 6}, {12, 7}, {15, 8}, {19, 9}, {21, 10}, {23, 11}, {24, 12}, {25, 13}, {28, 14},
};

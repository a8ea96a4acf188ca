#include "formats/onnx/fields.h"

static const struct {
    int code, ir_version;
} DTYPES[DTYPE_COUNT] = {
    [F32] = {1, 3},   [U8] = {2, 3},        [I8] = {3, 3},          [U16] = {4, 3},      [I16] = {5, 3},
    [I32] = {6, 3},   [I64] = {7, 3},       [STRING] = {8, 3},      [BOOL] = {9, 3},     [F16] = {10, 3},
    [F64] = {11, 3},  [U32] = {12, 3},      [U64] = {13, 3},        [C64] = {14, 3},     [C128] = {15, 3},
    [BF16] = {16, 4}, [F8E4M3FN] = {17, 9}, [F8E4M3FNUZ] = {18, 9}, [F8E5M2] = {19, 9},  [F8E5M2FNUZ] = {20, 9},
    [U4] = {21, 10},  [I4] = {22, 10},      [F4E2M1] = {23, 11},    [F8E8M0] = {24, 12}, [U2] = {25, 13},
    [I2] = {26, 13},  [F6E2M3] = {27, 14},  [F6E3M2] = {28, 14},
};

int onnx_dtype_code(DType dtype) { return DTYPES[dtype].code; }
int onnx_dtype_ir_version(DType dtype) { return DTYPES[dtype].ir_version; }

DType onnx_dtype(int64_t code) {
    for (DType dtype = 0; code && dtype < DTYPE_COUNT; dtype++)
        if (DTYPES[dtype].code == code) return dtype;
    return NO_DTYPE;
}

int onnx_attribute_field(OnnxKind kind) {
    static const int fields[ONNX_KIND_COUNT] = {
        [ONNX_FLOAT] = ATTRIBUTE_FLOAT,   [ONNX_FLOATS] = ATTRIBUTE_FLOATS,   [ONNX_INT] = ATTRIBUTE_INT,
        [ONNX_INTS] = ATTRIBUTE_INTS,     [ONNX_STRING] = ATTRIBUTE_STRING,   [ONNX_STRINGS] = ATTRIBUTE_STRINGS,
        [ONNX_TENSOR] = ATTRIBUTE_TENSOR, [ONNX_TENSORS] = ATTRIBUTE_TENSORS, [ONNX_GRAPH] = ATTRIBUTE_GRAPH,
        [ONNX_GRAPHS] = ATTRIBUTE_GRAPHS, [ONNX_SPARSE] = ATTRIBUTE_SPARSE,   [ONNX_SPARSES] = ATTRIBUTE_SPARSES,
        [ONNX_TYPE] = ATTRIBUTE_TYPE,     [ONNX_TYPES] = ATTRIBUTE_TYPES,
    };
    return fields[kind];
}

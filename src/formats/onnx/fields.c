#include "formats/onnx/fields.h"

static const struct {
    int code, ir_version;
} DTYPES[DTYPE_COUNT] = {
    [F32] = {.code = 1, .ir_version = 3},       [U8] = {.code = 2, .ir_version = 3},
    [I8] = {.code = 3, .ir_version = 3},        [U16] = {.code = 4, .ir_version = 3},
    [I16] = {.code = 5, .ir_version = 3},       [I32] = {.code = 6, .ir_version = 3},
    [I64] = {.code = 7, .ir_version = 3},       [STRING] = {.code = 8, .ir_version = 3},
    [BOOL] = {.code = 9, .ir_version = 3},      [F16] = {.code = 10, .ir_version = 3},
    [F64] = {.code = 11, .ir_version = 3},      [U32] = {.code = 12, .ir_version = 3},
    [U64] = {.code = 13, .ir_version = 3},      [C64] = {.code = 14, .ir_version = 3},
    [C128] = {.code = 15, .ir_version = 3},     [BF16] = {.code = 16, .ir_version = 4},
    [F8E4M3FN] = {.code = 17, .ir_version = 9}, [F8E4M3FNUZ] = {.code = 18, .ir_version = 9},
    [F8E5M2] = {.code = 19, .ir_version = 9},   [F8E5M2FNUZ] = {.code = 20, .ir_version = 9},
    [U4] = {.code = 21, .ir_version = 10},      [I4] = {.code = 22, .ir_version = 10},
    [F4E2M1] = {.code = 23, .ir_version = 11},  [F8E8M0] = {.code = 24, .ir_version = 12},
    [U2] = {.code = 25, .ir_version = 13},      [I2] = {.code = 26, .ir_version = 13},
    [F6E2M3] = {.code = 27, .ir_version = 14},  [F6E3M2] = {.code = 28, .ir_version = 14},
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

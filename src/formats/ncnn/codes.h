/* The numbers in ncnn's param and bin files. */
#pragma once

/* The first line of a param file. */
enum { NCNN_MAGIC = 7767517 };
/* An array has the id ARRAY_IDS minus its parameter's, and its count comes first. */
enum { ARRAY_IDS = -23300 };

/* The dates of ncnn's releases, by what they brought. */
typedef enum {
    OLDEST_RELEASE = 20240410,
    WITH_RMS_NORM = 20241226,
    WITH_EXPRESSIONS = 20250428,
    WITH_FLIP = 20250916,
    WITH_SDPA = 20260113,
    WITH_HYPERBOLICS = 20260526,
    WITH_BATCHES = 20261020,
} Release;

/* The four bytes before a tagged buffer. After TABLE_TAG come TABLE_SIZE floats, and then bytes that index them. */
enum { F32_TAG = 0, TABLE_TAG = 1, I8_TAG = 0x000D4B38, F16_TAG = 0x01306B47 };
enum { TABLE_SIZE = 256 };

/* What a layer can turn off for itself, as the bits of its parameter 31. A Vulkan layer cannot change its storage. */
enum { HALF_ARITHMETIC = 1, HALF_STORAGE = 2, BFLOAT_STORAGE = 4, VULKAN = 16, THREADS = 128 };
enum { ALL_BUT_FLOAT32 = HALF_ARITHMETIC | HALF_STORAGE | BFLOAT_STORAGE | VULKAN };

/* Parameter 0 of UnaryOp. */
enum {
    UNARY_ABS = 0,
    UNARY_NEG = 1,
    UNARY_FLOOR = 2,
    UNARY_CEIL = 3,
    UNARY_SQUARE = 4,
    UNARY_SQRT = 5,
    UNARY_RSQRT = 6,
    UNARY_EXP = 7,
    UNARY_LOG = 8,
    UNARY_SIN = 9,
    UNARY_COS = 10,
    UNARY_TAN = 11,
    UNARY_ASIN = 12,
    UNARY_ACOS = 13,
    UNARY_ATAN = 14,
    UNARY_RECIPROCAL = 15,
    UNARY_ROUND = 18,
    UNARY_TRUNC = 19,
    UNARY_EXPM1 = 21,
    UNARY_SINH = 22,
    UNARY_ASINH = 23,
    UNARY_COSH = 24,
};

/* Parameter 0 of BinaryOp. A reversed operation takes its operands in the other order. */
enum {
    BINARY_ADD = 0,
    BINARY_SUB = 1,
    BINARY_MUL = 2,
    BINARY_DIV = 3,
    BINARY_MAX = 4,
    BINARY_MIN = 5,
    BINARY_POW = 6,
    BINARY_REVERSED_SUB = 7,
    BINARY_REVERSED_DIV = 8,
    BINARY_REVERSED_POW = 9,
    BINARY_ATAN2 = 10,
    BINARY_REVERSED_ATAN2 = 11,
};

/* Parameter 0 of Reduction, and of Pooling. */
enum { REDUCE_SUM = 0, REDUCE_MEAN = 3, REDUCE_MAX = 4, REDUCE_MIN = 5, REDUCE_PRODUCT = 6 };
enum { POOL_MAX = 0, POOL_MEAN = 1 };

/* The activation that is fused into a layer: its parameter 9. */
enum { FUSED_RELU = 1, FUSED_LEAKY_RELU = 2, FUSED_CLIP = 3, FUSED_SIGMOID = 4, FUSED_HARD_SWISH = 6 };
/* In place of a window's padding. */
enum { PAD_SAME_UPPER = -233, PAD_SAME_LOWER = -234 };
/* How a Gemm's constant bias broadcasts. */
enum { BIAS_NONE = -1, BIAS_PER_COLUMN = 4 };

/* Element types, and conversion of runs of elements to and from `double` and `int64_t`. */
#pragma once

#include "base/bytes.h"

typedef enum {
    NO_DTYPE, /* not known */
    BOOL,
    I2,
    U2,
    I4,
    U4,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F4E2M1,
    F6E2M3,
    F6E3M2,
    F8E4M3FN,
    F8E4M3FNUZ,
    F8E5M2,
    F8E5M2FNUZ,
    F8E8M0,
    F16,
    BF16,
    F32,
    F64,
    C32,
    C64,
    C128,   /* only on foreign nodes: core ops hold a complex number as a trailing axis of 2 */
    STRING, /* each element is a `Bytes` */
    DTYPE_COUNT
} DType;

typedef enum { KIND_OTHER, KIND_BOOL, KIND_UNSIGNED, KIND_SIGNED, KIND_FLOAT, KIND_COMPLEX } DTypeKind;

/* A set of dtypes. */
typedef uint64_t DTypes;
#define DTYPE_BIT(dtype) ((DTypes)1 << (dtype))

const char *dtype_name(DType t);
/* NO_DTYPE where the name is unknown. */
DType dtype_named(Bytes name);
/* Reads names joined by '|': of dtypes, or `float`, `signed`, `unsigned`, `integer`, `number` and `any`. Returns 0
 * where one is unknown. */
DTypes dtypes_named(Bytes names);

DTypeKind dtype_kind(DType t);
/* The width in a file. */
int dtype_bits(DType t);
/* The width in memory, in bytes: a type narrower than a byte takes the low bits of one. */
size_t dtype_size(DType t);
/* The type of a complex number's parts; any other type is itself. */
DType dtype_real(DType t);

static inline bool is_float(DType t) { return dtype_kind(t) == KIND_FLOAT; }
static inline bool is_integer(DType t) { return dtype_kind(t) == KIND_SIGNED || dtype_kind(t) == KIND_UNSIGNED; }
static inline bool is_complex(DType t) { return dtype_kind(t) == KIND_COMPLEX; }

/* The finite extremes of a real type. For U64, `dtype_max_int` gives all bits set. */
double dtype_min(DType t);
double dtype_max(DType t);
int64_t dtype_min_int(DType t);
int64_t dtype_max_int(DType t);
/* Whether every value of `narrow` is one of `wide`. */
bool dtype_holds(DType wide, DType narrow);

/* These move `count` elements of a real type, which need not be aligned; `stride` counts elements. Floats round to
 * nearest even, and overflow to infinity, else NaN, else the largest value. A float becomes an integer by truncation.
 * Integers wrap, and a U64 travels through `int64_t` as its bits. */
void load_floats(DType t, const void *from, int64_t stride, int64_t count, double *to);
void store_floats(DType t, void *to, int64_t count, const double *from);
void store_ints(DType t, void *to, int64_t count, const int64_t *from);
/* From one real type to another, by way of whichever of the two forms is exact. */
void convert_elements(DType to_type, void *to, DType from_type, const void *from, int64_t stride, int64_t count);

/* `x` as the type would hold it. */
double round_to_dtype(DType t, double x);

/* NumPy's `.npy` format, for arrays of numbers. */
#pragma once

#include "base/dtype.h"
#include "base/sink.h"

typedef struct {
    DType dtype;
    bool big_endian, fortran_order;
    Ints sizes;
    Bytes data; /* all that follows the header; the caller checks that it is enough */
} Npy;

bool is_npy(Bytes bytes);
/* Takes versions 1 to 3. The sizes go to `a`. False after an error. */
bool npy_parse(Arena *a, Bytes bytes, Npy *npy);

/* The dtype itself where NumPy has it; else the narrowest one there that holds its values, or NO_DTYPE. */
DType npy_dtype_for(DType dtype);
/* For row-major, little-endian elements of a dtype that NumPy has, which the caller writes next. */
void npy_write_header(Sink *sink, DType dtype, Ints sizes);

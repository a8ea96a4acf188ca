/* Tensors in NumPy's files. */
#pragma once

#include "ir/tensor.h"

typedef struct {
    const char *name; /* of a member of an `.npz`; null for an `.npy` */
    Tensor tensor;    /* a view of the file, where that is not compressed */
} Array;

typedef VEC(Array) Arrays;

/* The one array of an `.npy`, or each of an `.npz` in its order. They live as long as the context. After an error,
 * which names the file, there are none. */
Arrays read_arrays(Context *cx, const char *path);

/* As an `.npy`, widened where NumPy lacks the dtype. */
void write_array(Sink *sink, const Tensor *t);

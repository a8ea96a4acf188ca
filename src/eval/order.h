/* Dim orders. An order lists a tensor's axes from the outermost in memory to the innermost, so channels-last is
 * (0, 2, 3, 1). An empty one is row-major. */
#pragma once

#include "ir/tensor.h"

/* The order of a type's recorded strides. Axes of size 1 lie anywhere, so it is empty wherever row-major would do. */
Ints order_of_type(Arena *a, const Type *t);
/* The permutation that leads from memory order back to the tensor's own. */
Ints order_undoing(Arena *a, Ints order);
/* `t` with its sizes permuted. The sizes go to `dims`. */
Type permuted_type(const Type *t, Ints order, Dims *dims);

/* For these two, an order of another rank than the tensor's counts as row-major. */

/* Dense in that order, and without data. */
Tensor tensor_in_order(DType dtype, Ints sizes, Ints order);
/* The view whose axes are in memory order: row-major, if `t` is dense in that order. */
Tensor in_memory_order(const Tensor *t, Ints order);

/* Where a caller's tensors meet the graph.
 *
 * A caller sees only NumPy's dtypes. A complex port is complex, where the graph has a trailing axis of 2, and a dtype
 * that NumPy lacks is the wider one that `npy_dtype_for` gives. */
#pragma once

#include "ir/graph.h"

/* The plain ports, which come first. */
int count_plain_ports(const Port *ports, int count);

Type callers_type(const Port *port, const Value *v);
/* A tensor that does not fit stays as it is, for `check_inputs` to report. */
Tensor from_caller(Arena *a, const Port *port, const Value *v, const Tensor *t);
/* `t` is row-major, and so is the result. */
Tensor to_caller(Arena *a, const Port *port, const Tensor *t);

/* Checks a tensor for each input of the graph against the dtypes, the sizes, the symbols' bounds and the guards. */
bool check_inputs(Model *m, const Tensor *const *in);

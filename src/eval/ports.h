/* Where a caller's tensors meet the graph.
 *
 * A caller sees only NumPy's dtypes. A complex port is complex, where the graph has a trailing axis of 2, and a dtype
 * that NumPy lacks is the wider one that `npy_dtype_for` gives. */
#pragma once

#include "ir/bindings.h"

/* The plain ports, which come first. */
int count_plain_ports(const Port *ports, int count);

Type callers_type(const Port *port, const Value *v);
/* A tensor that does not fit stays as it is, for `check_inputs` to report. */
Tensor from_caller(Arena *a, const Port *port, const Value *v, const Tensor *t);
/* `t` itself, unless its dtype changes: it is then row-major, and so is the result. */
Tensor to_caller(Arena *a, const Port *port, const Tensor *t);

/* Checks a tensor for each input of the graph against the dtypes, the sizes, the symbols' bounds and the guards. The
 * bindings, which are empty, then have the symbols' values. */
bool check_inputs(Bindings *bindings, const Tensor *const *in);

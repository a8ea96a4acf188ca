/* `.npy` and `.npz`. */
#include "ir/arrays.h"

#include "fuzz.h"

static void parse(Context *cx, Bytes input) {
    Arrays arrays = read_arrays(cx, as_file("input", input));
    for (int64_t i = 0; i < arrays.count; i++) tensor_copy(&cx->arena, &arrays.at[i].tensor);
}

/* Reads `X.pnnx.param`, with `X.pnnx.bin` beside it, as the graph of calls that `aten/aten.h` describes. */
#pragma once

#include "base/mapping.h"
#include "ir/graph.h"

/* ncnn's graphs start in the same way; `read_pnnx` tells them apart. */
bool looks_like_pnnx(Bytes bytes);
/* Sets `Model.format` to "pnnx". Null after an error. */
Model *read_pnnx(Context *cx, const Mapping *file);

/* Reads `X.pnnx.param`, with `X.pnnx.bin` beside it, as the graph of calls that `aten/aten.h` describes. */
#pragma once

#include "passes/source.h"

/* ncnn's graphs start in the same way, and get an error that says so. */
extern const Source pnnx_source;

/* The ncnn target: `X.ncnn.param`, `X.ncnn.bin` and `X_ncnn.py`. */
#pragma once

#include "passes/target.h"

extern const Target ncnn_target;

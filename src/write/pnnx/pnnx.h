/* The PNNX target: `X.pnnx.param` and `X.pnnx.bin` in pnnx's format, and `X_pnnx.py`, the same model as PyTorch code.
 */
#pragma once

#include "passes/target.h"

extern const Target pnnx_target;

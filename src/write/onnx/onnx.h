/* ONNX, as ONNX Runtime runs it. */
#pragma once

#include "passes/target.h"

extern const Target onnx_target;

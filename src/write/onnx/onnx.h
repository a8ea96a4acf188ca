/* ONNX, as ONNX Runtime runs it. */
#pragma once

#include "passes/target.h"

extern const Target onnx_target;

/* The opset that a job for that target writes. */
int onnx_opset(const Job *job);

/* That target's `write`. Beyond 2 GB, or on request, the large tensors go to PATH.data. */
void write_onnx(Job *job, const char *path);

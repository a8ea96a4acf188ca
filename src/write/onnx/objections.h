/* Which nodes can be written at the opset of the job's profile. Any target that writes ONNX nodes may ask. */
#pragma once

#include "passes/target.h"

/* What a core node is held to. */
typedef enum { BY_RUNTIME, BY_SPECIFICATION } Standard;

static inline int onnx_opset(const Job *job) { return job->profile.opset; }

/* As `Stage.objects` and `Stage.kernels`. */
const char *onnx_objection(Job *job, const Node *n, Standard standard);
DTypes onnx_kernels(const Job *job, const Node *n, int input, Standard standard);

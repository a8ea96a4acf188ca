/* The OpenVINO delegate. Only compiling a part needs OpenVINO itself, which is loaded then. */
#pragma once

#include "base/context.h"
#include "base/dtype.h"
#include "nnferry.h"

/* Lives as long as the context. */
const nnferry_delegate *openvino_delegate(Context *cx);
/* Fails, with `blame` as the status, unless it has such a device and precision. */
void check_openvino_device(Context *cx, const char *device, DType precision, Status blame);

/* Its `ask`, from openvino_nodes.c. */
nnferry_answer openvino_answer(void *state, const nnferry_node *node, const char *device, const char **why);

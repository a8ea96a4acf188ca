/* nnferry converts neural networks between PyTorch's `.pt2`, ONNX and the formats of mobile runtimes.
 *
 * No function exits, aborts or prints. One thread at a time may use a context and the models that it opened; separate
 * contexts are independent. Strings are UTF-8, and those passed in are copied. */
#ifndef NNFERRY_H
#define NNFERRY_H

#include "nnferry/compat.h"
#include "nnferry/convert.h"
#include "nnferry/delegate.h"
#include "nnferry/run.h"
#include "nnferry/serialize.h"

#endif

/* Reads an ONNX model. Each node is foreign at first, with the version that its opset import gives. */
#pragma once

#include "passes/source.h"

extern const Source onnx_source;

/* Reads a message that lies within `file`. Its external data is `data`, whose path is the only location that it
 * may give. */
Model *read_embedded_onnx(Context *cx, const Mapping *file, Bytes message, const Mapping *data);

/* Reads an ONNX model. Each node is foreign at first, with the version that its opset import gives. */
#pragma once

#include "passes/pass.h"

/* Whether the bytes start as a ModelProto does. */
bool looks_like_onnx(Bytes bytes);

/* Sets `Model.format` to "onnx". Null after an error. */
Model *read_onnx(Context *cx, Mapping *file, const Options *options);

/* The same for a message that lies within `file`. Its external data is `data`, whose path is the only location that it
 * may give. */
Model *read_embedded_onnx(Context *cx, const Mapping *file, Bytes message, const Mapping *data);

/* What makes core ops of that graph. Ends with null. */
extern const Pass *const onnx_import_passes[];

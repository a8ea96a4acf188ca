#include "formats/onnx/source.h"

const char ONNX_RECORD[] = "onnx";

#include "bundle/target.h"
#include "driver/driver.h"
#include "write/ncnn/ncnn.h"
#include "write/onnx/onnx.h"
#include "write/pnnx/pnnx.h"
#include "write/tflite/tflite.h"

const Target *const targets[] = {&onnx_target, &tflite_target, &ncnn_target, &pnnx_target, &nnf_target, NULL};

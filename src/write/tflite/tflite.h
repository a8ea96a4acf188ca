/* The TFLite target. */
#pragma once

#include "passes/target.h"

extern const Target tflite_target;

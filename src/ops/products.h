/* What the quantized and deformable products take from Conv and MatMul. */
#pragma once

#include "ir/infer.h"

#define CONV_ATTRIBUTES                                                                                                \
    "auto_pad: string = \"NOTSET\", dilations?: ints, group: int = 1, kernel_shape?: ints, pads?: ints, strides?: "    \
    "ints"

/* The arguments are positions among the inputs. A `bias` of 0 stands for none. */
void set_conv_shape(Infer *s, int weights, int bias);
void set_matmul_shape(Infer *s, int right);

Dim conv_flops(const Node *n);
Dim matmul_flops(const Node *n);

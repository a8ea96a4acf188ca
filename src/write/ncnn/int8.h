/* Layers that compute in int8.
 *
 * An int8 layer takes floats and rounds them itself, with a scale but no zero point, so it stands for the pair before
 * it too. Its weights come as a float view of their integers, so any layer that cannot run in int8 still takes them. */
#pragma once

#include "passes/quant/quant.h"
#include "write/ncnn/plan.h"

extern const Quantizer ncnn_quantizer;
extern const Row int8_layers[];
/* Before legalization, and after the layout is solved. */
extern const Rule int8_weight_rules[], int8_input_rules[];

/* The node's `weights`, with the outputs on axis 0, go with its input into an int8 layer. If they are quantized but
 * cannot, a note says so. */
bool runs_in_int8(Plan *p, const Node *n, const Tensor *weights);
/* Makes the float layer that gives `y`, with its weights and bias, an int8 one. Returns `y`. */
Blob *make_int8(Plan *p, const Node *n, Blob *y);
/* Of a MatMul or a Gemm. */
Blob *int8_linear(Plan *p, const Node *n, const Tensor *weights, const Value *bias);

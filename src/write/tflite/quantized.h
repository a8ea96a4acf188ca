/* Quantized tensors. In the file an integer tensor carries its own grid, and each kernel reads it from there.
 *
 * A pair is selected as a QUANTIZE and a DEQUANTIZE. Rules then push each DEQUANTIZE down and each QUANTIZE up, through
 * the builtins that have integer kernels, until they meet and cancel. What lies between any that remain runs in float.
 */
#pragma once

#include "passes/quant/quant.h"
#include "write/tflite/rules.h"

extern const Quantizer tflite_quantizer, micro_quantizer;
extern const WeightStorage tflite_weights;
/* A FakeQuantize, and a DequantizeLinear of constants, which stays a core node until `use_integer_kernels` is done. */
extern const Row quantized_rows[];
extern const Rule integer_kernel_rules[];

/* The attributes of `builtin.h` that quantize a tensor; none where it is plain. */
Attrs quantization_of(const Job *job, const Value *v);
Attrs grid_attrs(Builder *b, Grid g);
/* Of an integer tensor that has one. */
Grid tensor_grid(const Builder *b, const Value *q);
void set_input_grid(Builder *b, const Value *input, Grid g);

Value *stored_integers(Builder *b, const Quantized *q);
/* `x`, which is float or on any grid, as integers on `g`. */
Value *quantize_tensor(Builder *b, Value *x, Grid g);
Value *dequantize_tensor(Builder *b, Value *q);
/* The tensor on `g` that `q` was made from by a change of sign alone; or null. */
Value *shifted_back(Builder *b, const Value *q, Grid g);

/* Which input of a convolution or a FULLY_CONNECTED is its data; -1 for any other node. Weights are input 1. */
int layer_input(const Node *n);

/* The passes: before legalization, and once the builtins are fused. */
bool has_quantized_nodes(const Job *job);
void select_quantized_ports(Job *job);
void use_integer_kernels(Job *job);

/* What turns a functional graph of calls into one that Python can run line by line. */
#pragma once

#include "passes/target.h"

/* `cond` becomes both branches and a choice; `scan` and `map` are unrolled. */
extern const Rule pnnx_control_rules[];
/* Sizes that are known become numbers, and calls that read strides get the strides that they assume. */
extern const Rule pnnx_call_rules[];

/* The layers of a decomposed program get their own calls back. */
extern const Rule pnnx_layer_rules[];

/* The calls that `nn.MultiheadAttention` was exported as become one node. Its attributes are the module's settings, and
 * its operands and weights under their own names. */
extern const Rule pnnx_attention_rules[];
extern const Op attention_module;
/* Where a model of fixed sizes spells out its batch, it reads that from a tensor. */
extern const Rule pnnx_batch_rules[];
extern const WeightStorage pnnx_weights;

/* Appends a `copy_` for each state and each written input. Nothing may erase unused nodes afterwards. */
void carry_writes_back(Job *job);

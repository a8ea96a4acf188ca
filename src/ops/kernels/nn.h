/* The evaluators that a model's speed rests on. Those of windows work in f32, and leave wider types, and MaxPool's
 * indices, to the decompositions. */
#pragma once

#include "ir/evaluate.h"

void matmul_eval(Eval *e);
void conv_eval(Eval *e);
void conv_transpose_eval(Eval *e);
void max_pool_eval(Eval *e);
void average_pool_eval(Eval *e);

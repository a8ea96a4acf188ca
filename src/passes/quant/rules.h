/* The exact rules of quantization: those that drop what is redundant, and those that bring every spelling into the one
 * form. */
#pragma once

#include "passes/quant/quant.h"

extern const Rule redundant_pair_rules[], ordering_rules[], pair_rules[];

/* The layout solver: removes transposes by choosing, for each node, the order in which it holds its tensors' axes.
 *
 * It knows no layout by name. A target whose kernel wants channels last puts transposes around that node first. A chain
 * of transposes and reshapes then is a shuffle of the elements, which costs the tensor's bytes unless the orders at its
 * two ends cancel it. Any labelling computes the same values, so the solver affects only speed.
 *
 * A value that ends up in another order is named `NAME|PERM`: the source's value NAME, permuted by PERM and then
 * reshaped. In `NAME|SIZES|PERM` the source's value is first reshaped to SIZES. */
#pragma once

#include "passes/pass.h"

/* Moves the fewest bytes. It follows legalization, and may make any Reshape, Transpose and arithmetic on sizes. */
extern const Pass layout_pass;
/* Changes the graph only where that leaves fewer transposes, and no more bytes to move. It precedes legalization. */
extern const Pass remove_transposes_pass;

/* Rewrites of a Conv that change which taps its filters have. */
#pragma once

#include "ops/query/window.h"

/* Whether the filters are constant and the window, which goes to `w`, is fixed. */
bool has_fixed_taps(const Node *n, Window *w);
/* The node with other filters, and the pads and dilations of `w`. */
Value *convolve_with(Builder *b, const Node *n, const Window *w, const Tensor *weights, Value *bias);

/* A wide dilation over a small image leaves outer taps that only ever meet padding. */
Value *drop_idle_taps(Builder *b, Node *n);

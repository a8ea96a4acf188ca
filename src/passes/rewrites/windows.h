/* A convolution or a pool from others whose windows have fewer axes. The first spatial axis counts frames. */
#pragma once

#include "ops/query/window.h"

/* Among the `axes` of `window_attrs`: one along which the window does nothing. */
enum { ADDED_AXIS = -1 };

/* The attributes that give the node's op a window over these of its spatial axes. */
Attrs window_attrs(Builder *b, const Node *n, Ints axes);
/* The same for any two axes that are fixed, with the padding spelled out. */
Attrs plane_attrs(Builder *b, WindowAxis rows, WindowAxis columns);

/* Whether the window leaves the axes from `from` up to, but without, `to` as they are. */
bool axes_are_idle(const Window *w, int from, int to);

/* These two apply the node's op with the attributes `window`. Any weights among `inputs` have the window's axes. */

/* Along the frames alone, each of which is laid out as one row. */
Value *across_frames(Builder *b, const Node *n, Values inputs, Attrs window);
/* Within each frame; the frames join the batch. */
Value *frames_as_batch(Builder *b, const Node *n, Values inputs, Attrs window);

/* Convolves each of `frames` by itself, with the filters' frame `tap`. `bias` may be null. */
typedef Value *TapFn(Builder *b, const Node *n, Value *frames, int64_t tap, Value *bias);
/* A Conv as a sum with one term for each frame of its filters, whose sizes are fixed. */
Value *sum_over_taps(Builder *b, const Node *n, TapFn *term);

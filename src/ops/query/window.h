/* The geometry of a sliding window, with every default, `auto_pad` and `ceil_mode` resolved. */
#pragma once

#include "ir/build.h"

enum { MAX_SPATIAL = MAX_RANK - 2 };

typedef struct {
    Dim in, out, kernel;
    int64_t stride, dilation;
    Dim before, after; /* the padding; of a transposed window, what is cut from the result */
    /* How far the last window of a pool in ceil mode reaches beyond `after`. Of a transposed window, what is then added
     * to the result's end: `output_padding`. */
    Dim overhang;
} WindowAxis;

/* One entry for each axis after the batch and the channels. */
typedef struct {
    int rank;
    WindowAxis at[MAX_SPATIAL];
} Window;

/* Of a convolution of any kind, or a pool that has a `kernel_shape`. Its inputs' ranks are known. */
Window window_of(const Node *n);
/* The window that the node's attributes describe over other sizes. */
Window window_over(const Node *n, int rank, const Dim *in, const Dim *kernel);

/* The distance that the dilated kernel covers. */
static inline Dim window_span(const WindowAxis *a) {
    return dim_plus(dim_times(dim_plus(a->kernel, -1), a->dilation), 1);
}
/* Whether `kernel`, `before`, `after` and `overhang` are numbers on every axis, so that `.value` holds them. With a
 * symbolic input they are, unless a stride above 1 meets `auto_pad` or `ceil_mode`. */
bool window_is_fixed(const Window *w);

/* For shape rules: checks the attributes of a window over `rank` axes, which the two functions above rely on. */
bool check_window(Infer *s, int rank);
/* Gives the output the batch of the first input, these channels, and the window's `out`. */
void set_window_shape(Infer *s, int output, Dim channels, const Window *w);

/* An axis's `out`, `before`, `after` and `overhang` as rank-0 integers, computed at run time where need be. */
typedef struct {
    Value *kernel, *out, *before, *after, *overhang;
} WindowValues;
WindowValues window_values(Builder *b, const Node *n, int axis);

/* The discrete Fourier transform of any length, in O(n log n). */
#pragma once

#include "base/arena.h"

typedef struct {
    double re, im;
} Complex;

typedef struct {
    int64_t length, padded;  /* `padded` is a power of two */
    Complex *roots;          /* the first half of the roots of unity of order `padded` */
    Complex *chirp, *filter; /* where the length is no power of two */
    Complex *data;           /* `length` elements: what `fft_run` transforms, in place */
} Fft;

/* The length is positive. */
Fft fft_plan(Arena *a, int64_t length);
/* The forward transform, unscaled. */
void fft_run(const Fft *f);

#include "ops/kernels/fft.h"

#include <math.h>

static Complex product(Complex a, Complex b) { return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
static Complex conjugate(Complex a) { return (Complex){a.re, -a.im}; }

/* `part / whole` of a turn, clockwise. */
static Complex turn(int64_t part, int64_t whole) {
    double angle = -2 * M_PI * (double)part / (double)whole;
    return (Complex){cos(angle), sin(angle)};
}

/* Radix 2, over `padded` elements. */
static void butterflies(const Fft *f, Complex *x) {
    int64_t n = f->padded;
    for (int64_t i = 1, reversed = 0; i < n; i++) {
        for (int64_t bit = n / 2; !((reversed ^= bit) & bit);) bit /= 2;
        Complex held = x[i];
        if (i < reversed) {
            x[i] = x[reversed];
            x[reversed] = held;
        }
    }
    for (int64_t half = 1, stride = n / 2; half < n; half *= 2, stride /= 2) {
        for (int64_t first = 0; first < n; first += 2 * half) {
            for (int64_t k = 0; k < half; k++) {
                Complex a = x[first + k], b = product(x[first + half + k], f->roots[k * stride]);
                x[first + k] = (Complex){a.re + b.re, a.im + b.im};
                x[first + half + k] = (Complex){a.re - b.re, a.im - b.im};
            }
        }
    }
}

Fft fft_plan(Arena *a, int64_t length) {
    Fft f = {.length = length, .padded = 1, .data = NEW(a, Complex, length)};
    bool direct = !(length & (length - 1));
    while (f.padded < (direct ? length : 2 * length - 1)) f.padded *= 2;
    f.roots = NEW(a, Complex, f.padded / 2);
    for (int64_t k = 0; k < f.padded / 2; k++) f.roots[k] = turn(k, f.padded);
    if (direct) return f;
    f.data = NEW(a, Complex, f.padded);
    f.chirp = NEW(a, Complex, length);
    f.filter = NEW(a, Complex, f.padded);
    for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k + 1) % (2 * length), k++) {
        f.chirp[k] = turn(square, 2 * length);
        f.filter[k] = f.filter[(f.padded - k) % f.padded] = conjugate(f.chirp[k]);
    }
    butterflies(&f, f.filter);
    return f;
}

/* Bluestein's way: between two chirps the transform is a convolution, and that may be padded to a power of two. */
void fft_run(const Fft *f) {
    Complex *x = f->data;
    for (int64_t k = 0; f->chirp && k < f->padded; k++)
        x[k] = k < f->length ? product(x[k], f->chirp[k]) : (Complex){0};
    butterflies(f, x);
    if (!f->chirp) return;
    for (int64_t k = 0; k < f->padded; k++) x[k] = conjugate(product(x[k], f->filter[k]));
    butterflies(f, x);
    double scale = 1 / (double)f->padded;
    for (int64_t k = 0; k < f->length; k++) x[k] = product((Complex){x[k].re * scale, -x[k].im * scale}, f->chirp[k]);
}

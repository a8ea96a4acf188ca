/* Veltkamp's split of a float32 into its high and its low digits. */
#pragma once

#include "ops/ops.h"

#include <float.h>
#include <math.h>

/* Products of two numbers with this many binary digits are exact. */
enum { HALF_DIGITS = FLT_MANT_DIG / 2 };

/* With `s = x * splitting_factor(digits)`, `s - (s - x)` is `x` rounded to that many binary digits. */
static inline double splitting_factor(int digits) { return ldexp(1, FLT_MANT_DIG - digits) + 1; }

/* `x` rounded to HALF_DIGITS. It is small enough for its product with the factor to be finite. */
static inline Value *high_half(Builder *b, Value *x) {
    Value *spread = Mul(b, x, splitting_factor(HALF_DIGITS));
    return Sub(b, spread, Sub(b, spread, x));
}

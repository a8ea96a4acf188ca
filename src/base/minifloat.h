/* Floating-point formats of at most 16 bits. */
#pragma once

#include "base/bytes.h"

/* Which codes are not finite numbers. */
typedef enum {
    SPECIALS_IEEE,          /* the top exponent holds the infinities and NaNs */
    SPECIALS_TOP_CODE,      /* all bits set is NaN */
    SPECIALS_NEGATIVE_ZERO, /* the code of -0 is NaN */
    SPECIALS_NONE
} Specials;

/* Without mantissa bits a format is a bare power of two: it has no sign and no zero. */
typedef struct {
    int exponent_bits, mantissa_bits, bias;
    Specials specials;
} Minifloat;

double minifloat_decode(const Minifloat *f, uint32_t code);
/* Rounds to nearest even. Overflow gives infinity, else NaN, else the largest value. */
uint32_t minifloat_encode(const Minifloat *f, double x);
double minifloat_max(const Minifloat *f);

#include "base/minifloat.h"

#include <math.h>

static uint32_t sign_bit(const Minifloat *f) { return 1U << (f->exponent_bits + f->mantissa_bits); }

static uint32_t largest_code(const Minifloat *f) {
    uint32_t top = sign_bit(f) - 1;
    if (f->specials == SPECIALS_IEEE) return top - (1U << f->mantissa_bits);
    return top - (f->specials == SPECIALS_TOP_CODE);
}

/* 2^exponent, for an exponent in the range of normal doubles. */
static double power_of_two(int exponent) {
    uint64_t bits = (uint64_t)(exponent + 1023) << 52;
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

double minifloat_decode(const Minifloat *f, uint32_t code) {
    uint32_t magnitude = code & (sign_bit(f) - 1), unit = 1U << f->mantissa_bits;
    double sign = code & sign_bit(f) ? -1 : 1;
    if (f->specials == SPECIALS_NEGATIVE_ZERO && code == sign_bit(f)) return NAN;
    if (magnitude > largest_code(f))
        return f->specials == SPECIALS_IEEE && magnitude % unit == 0 ? sign * INFINITY : NAN;
    int exponent = (int)(magnitude >> f->mantissa_bits);
    bool subnormal = exponent == 0 && f->mantissa_bits;
    uint32_t significand = subnormal ? magnitude : unit + magnitude % unit;
    return sign * significand * power_of_two(exponent + subnormal - f->bias - f->mantissa_bits);
}

double minifloat_max(const Minifloat *f) { return minifloat_decode(f, largest_code(f)); }

static uint32_t nan_code(const Minifloat *f) {
    if (f->specials == SPECIALS_IEEE) return largest_code(f) + 1 + (1U << (f->mantissa_bits - 1));
    return f->specials == SPECIALS_TOP_CODE ? sign_bit(f) - 1 : sign_bit(f);
}

/* Codes count up through the binades, so a significand that rounds up carries into the exponent by itself. */
static int64_t magnitude_code(const Minifloat *f, double x) {
    if (x > 1e300) return INT64_MAX;
    int lowest = (f->mantissa_bits > 0) - f->bias;
    int exponent = x < power_of_two(lowest) ? lowest : ilogb(x);
    int64_t significand = (int64_t)nearbyint(x * power_of_two(f->mantissa_bits - exponent));
    return max_int(0, (exponent + f->bias - 1) * ((int64_t)1 << f->mantissa_bits) + significand);
}

uint32_t minifloat_encode(const Minifloat *f, double x) {
    if (isnan(x)) return nan_code(f);
    uint32_t sign = signbit(x) && f->mantissa_bits ? sign_bit(f) : 0;
    int64_t code = magnitude_code(f, fabs(x));
    if (code == 0 && f->specials == SPECIALS_NEGATIVE_ZERO) return 0;
    if (code <= largest_code(f)) return sign | (uint32_t)code;
    if (f->specials == SPECIALS_NONE) return sign | largest_code(f);
    return sign | (f->specials == SPECIALS_IEEE ? largest_code(f) + 1 : nan_code(f));
}

/* Functions on f32 without calls or branches, so that a loop over them is vectorised. Each is within a few units in
 * the last place, or within 2e-7 for the normal distribution, and passes NaN on. */
#pragma once

#include "base/bytes.h"

#include <math.h>

#define CLAMP(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))

/* Up to ERF_LIMIT, erf(x) is tanh(c0 x + c1 x^3...) within 1.3e-7 of itself: a minimax fit. Beyond, it is 1 in f32. */
static const double ERF_FIT[] = {1.12837907,    0.102771016,    -1.96053074e-4, -6.16470363e-4,
                                 8.65358804e-5, -5.51453964e-6, 1.34661267e-7};
#define ERF_LIMIT 4

static inline float float_with_bits(uint32_t bits) {
    float x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

static inline uint32_t bits_of_float(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

/* `condition ? yes : no`, where a compiler would not dare to drop the branch. */
static inline float blend(bool condition, float yes, float no) {
    uint32_t mask = 0U - condition;
    return float_with_bits((bits_of_float(yes) & mask) | (bits_of_float(no) & ~mask));
}

/* exp(x) is 2^k exp(r), with r small. It is 0 below -87, which spares the slow subnormals, and infinite above 88. */
static inline float quick_exp(float x) {
    const float rounder = 0x1.8p23F, ln2_high = 0x1.62ep-1F, ln2_low = (float)(M_LN2 - 0x1.62ep-1);
    float limited = blend(x < -87, -87, x), shifted = limited * (float)M_LOG2E + rounder, k = shifted - rounder;
    float r = limited - k * ln2_high - k * ln2_low;
    float tail = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
    float series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * tail)));
    float power = float_with_bits((bits_of_float(shifted) + 127) << 23);
    return blend(x > 88, INFINITY, series * blend(x < -87, 0, power));
}

static inline float quick_sigmoid(float x) { return 1 / (1 + quick_exp(-x)); }

/* Below 1, where the exponential form would cancel, it is Lambert's continued fraction. */
static inline float quick_tanh(float x) {
    float s = x * x, small = x * (135135 + s * (17325 + s * (378 + s))) / (135135 + s * (62370 + s * (3150 + s * 28)));
    return blend(s < 1, small, 1 - 2 / (1 + quick_exp(2 * x)));
}

/* What has erf(x) as its tanh. */
static inline float erf_angle(float x) {
    const double *c = ERF_FIT;
    float s = blend(fabsf(x) > ERF_LIMIT, ERF_LIMIT * ERF_LIMIT, x * x);
    float tail = (float)c[3] + s * ((float)c[4] + s * ((float)c[5] + s * (float)c[6]));
    return x * ((float)c[0] + s * ((float)c[1] + s * ((float)c[2] + s * tail)));
}

static inline float quick_normal_cdf(float x) { return quick_sigmoid(2 * erf_angle(x * (float)M_SQRT1_2)); }

#include "aten/lower/nn.h"

const Lowering *const nn_lowerings[] = {attention_lowerings, bessel_lowerings,    conv_lowerings,
                                        distance_lowerings,  embedding_lowerings, fft_lowerings,
                                        gamma_lowerings,     linalg_lowerings,    loss_lowerings,
                                        norm_lowerings,      pad_lowerings,       pool_lowerings,
                                        product_lowerings,   quantized_lowerings, recurrent_lowerings,
                                        resample_lowerings,  signal_lowerings,    special_lowerings,
                                        spectral_lowerings,  vision_lowerings,    NULL};

/* Each complex operand doubles the work. */
enum { MAX_COMPLEX_OPERANDS = 6 };
enum { CURVE_SAMPLES = 64 };

Value *batched(Builder *b, Value *x, int spatial) {
    if (spatial < 1 || (rank_of(x) != spatial + 1 && rank_of(x) != spatial + 2))
        fail(b->cx, BAD_INPUT, "an input of %d axes does not have %d spatial ones", rank_of(x), spatial);
    return failed(b->cx) ? b->model->poison : pad_rank_front(b, x, spatial + 2);
}

Value *unbatched(Builder *b, Value *y, const Value *x) { return rank_of(y) > rank_of(x) ? Squeeze(b, y, INTS(0)) : y; }

Ints both_ends(Builder *b, Ints padding) {
    int64_t *pads = NEW(b->arena, int64_t, 2 * padding.count);
    for (int64_t i = 0; i < padding.count; i++) pads[i] = pads[i + padding.count] = padding.at[i];
    return (Ints){pads, 2 * padding.count};
}

Value *scale_and_shift(Builder *b, Value *x, Value *scale, Value *shift) {
    if (scale) x = Mul(b, x, cast_to(b, scale, dtype_of(x)));
    return shift ? Add(b, x, cast_to(b, shift, dtype_of(x))) : x;
}

Value *widened(Builder *b, Value *x) {
    return x && (dtype_of(x) == F16 || dtype_of(x) == BF16) ? cast_to(b, x, F32) : x;
}

Value *sum_along(Builder *b, Value *x, int64_t axis, bool keep) {
    return reduce_axes(b, &op_ReduceSum, x, INTS(wrap_axis(b, axis, rank_of(x))), keep);
}

Value *multilinear(Builder *b, LinearFn *function, Values operands, const void *state) {
    int count = 0, last = 0;
    for (int i = 0; i < operands.count; i++) {
        if (operands.at[i] && is_complex(dtype_of(operands.at[i]))) {
            count++;
            last = i;
        }
    }
    if (!count) return function(b, operands, state);
    if (count > MAX_COMPLEX_OPERANDS) return refuse(b, "it has more than %d complex operands", MAX_COMPLEX_OPERANDS);
    Value **parts = COPY(b->arena, Value *, operands.at, operands.count);
    parts[last] = real_part(b, operands.at[last]);
    Value *u = multilinear(b, function, (Values){parts, operands.count}, state);
    parts[last] = imaginary_part(b, operands.at[last]);
    Value *v = multilinear(b, function, (Values){parts, operands.count}, state);
    if (count == 1) return complex_from_parts(b, u, v);
    return complex_from_parts(b, Sub(b, real_part(b, u), imaginary_part(b, v)),
                              Add(b, imaginary_part(b, u), real_part(b, v)));
}

/* Returns how many of the coefficients matter at that precision. */
static int chebyshev_coefficients(Curve *curve, int order, double precision, double *coefficients) {
    double largest = 0;
    for (int i = 0; i < CURVE_SAMPLES; i++) {
        double angle = M_PI * (i + 0.5) / CURVE_SAMPLES, y = curve((cos(angle) + 1) / 2, order);
        largest = fmax(largest, fabs(y));
        for (int k = 0; k < CURVE_SAMPLES; k++) coefficients[k] += y * cos(k * angle) * (k ? 2 : 1) / CURVE_SAMPLES;
    }
    int count = CURVE_SAMPLES;
    while (count > 2 && fabs(coefficients[count - 1]) < precision * largest) count--;
    return count;
}

/* Clenshaw's recurrence sums the series. */
Value *fitted_curve(Builder *b, Value *t, Curve *curve, int order) {
    double coefficients[CURVE_SAMPLES] = {0};
    int count = chebyshev_coefficients(curve, order, dtype_of(t) == F64 ? 1e-15 : 1e-8, coefficients);
    Value *u = Sub(b, Mul(b, t, 2), 1), *twice = Mul(b, u, 2), *sum = scalar_float(b, dtype_of(t), 0), *later = sum;
    for (int k = count - 1; k >= 0; k--) {
        Value *rest = Sub(b, coefficients[k], later);
        later = sum;
        sum = k == count - 1 ? rest : Add(b, Mul(b, k ? twice : u, sum), rest);
    }
    return sum;
}

#include "aten/lower_nn.h"

const Lowering *const nn_lowerings[] = {attention_lowerings, conv_lowerings,     embedding_lowerings,
                                        norm_lowerings,      pad_lowerings,      pool_lowerings,
                                        product_lowerings,   resample_lowerings, NULL};

/* Each complex operand doubles the work. */
enum { MAX_COMPLEX_OPERANDS = 6 };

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

Value *on_axis(Builder *b, Value *vector, const Value *x, int axis) {
    return vector ? pad_rank_back(b, vector, rank_of(x) - axis) : NULL;
}

Value *scale_and_shift(Builder *b, Value *x, Value *scale, Value *shift) {
    if (scale) x = Mul(b, x, cast_to(b, scale, dtype_of(x)));
    return shift ? Add(b, x, cast_to(b, shift, dtype_of(x))) : x;
}

Value *times(Builder *b, Value *x, double factor) { return factor == 1 ? x : Mul(b, x, factor); }

Value *widened(Builder *b, Value *x) {
    return x && (dtype_of(x) == F16 || dtype_of(x) == BF16) ? cast_to(b, x, F32) : x;
}

Value *sum_along(Builder *b, Value *x, int64_t axis, bool keep) {
    return reduce_axes(b, &op_ReduceSum, x, INTS(wrap_axis(b, axis, rank_of(x))), keep);
}

Value *positions_along(Builder *b, Value *x, int64_t axis) {
    return on_axis(b, iota(b, size_value(b, x, axis)), x, wrap_axis(b, axis, rank_of(x)));
}

Value *multilinear(Builder *b, LinearFn *function, Values operands, const void *state) {
    int count = 0, last = 0;
    for (int i = 0; i < operands.count; i++)
        if (operands.at[i] && is_complex(dtype_of(operands.at[i]))) count++, last = i;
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

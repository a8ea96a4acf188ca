/* Fourier transforms. Between the steps a signal has a trailing axis: of 1 where it is real, else of 2. */
#include "aten/lower/nn.h"

/* A row's variant. A Hermitian transform is the real one of the other direction, with its spectrum conjugated. */
enum { BACKWARD = 1, FROM_REAL = 2, TO_REAL = 4, HERMITIAN = 8 };

typedef struct {
    int kind, count;
    int axes[MAX_RANK];
    Value *lengths[MAX_RANK]; /* of the signal */
    double power;             /* the result is divided by this power of their product */
} Transform;

static Value *conjugate(Builder *b, Value *pairs) { return Mul(b, pairs, INTS(1, -1)); }

static Value *as_signal(Builder *b, Value *x) {
    return is_complex(dtype_of(x)) ? complex_pairs(b, x) : Unsqueeze(b, x, INTS(rank_of(x)));
}

/* Cuts the axis to `length`, or fills it with zeros. */
static Value *fit_length(Builder *b, Value *x, int axis, Value *length) {
    DimList known;
    if (known_dims(b->arena, length, &known) && dim_at_most(known.at[0], dim_at(x, axis)))
        return slice_axis(b, x, axis, NULL, length, 1);
    x = OP(b, Pad, x, SIZES(b, 0, Max(b, Sub(b, length, size_value(b, x, axis)), 0)), NULL, INTS(axis));
    return slice_axis(b, x, axis, NULL, length, 1);
}

static Value *dft(Builder *b, Value *x, int axis, bool inverse, bool onesided) {
    if (inverse && size_at(x, -1) == 1) x = OP(b, Pad, x, INTS(0, 1), NULL, INTS(rank_of(x) - 1));
    return OP(b, DFT, x, NULL, axis, ATTR("inverse", inverse), ATTR("onesided", onesided));
}

/* The real signal whose spectrum begins with `half`. Each bin but the first and the middle one stands for two. */
static Value *real_inverse(Builder *b, Value *half, int axis, Value *length) {
    half = fit_length(b, half, axis, Add(b, Div(b, length, 2), 1));
    Value *bins = axis_positions(b, half, axis);
    Value *is_pair = And(b, Greater(b, bins, 0), Less(b, Mul(b, bins, 2), length));
    half = Mul(b, half, Add(b, cast_to(b, is_pair, dtype_of(half)), 1));
    return select_index(b, dft(b, fit_length(b, half, axis, length), axis, true, false), -1, 0);
}

static Value *normalize(Builder *b, Value *x, const Transform *t) {
    double power = (t->kind & BACKWARD ? 1 : 0) - t->power;
    if (!power) return x;
    Value *count = t->lengths[0];
    for (int i = 1; i < t->count; i++) count = Mul(b, count, t->lengths[i]);
    return Mul(b, x, Pow(b, cast_to(b, count, dtype_of(x)), scalar_float(b, dtype_of(x), power)));
}

static Value *transform(Builder *b, Value *self, const Transform *t) {
    if (!t->count || failed(b->cx)) return self;
    Value *x = widened(b, as_signal(b, self));
    int last = t->count - 1;
    if (t->kind & HERMITIAN && size_at(x, -1) == 2) x = conjugate(b, x);
    if (t->kind & FROM_REAL) x = dft(b, fit_length(b, x, t->axes[last], t->lengths[last]), t->axes[last], false, true);
    for (int i = 0; i < t->count - !!(t->kind & (FROM_REAL | TO_REAL)); i++)
        x = dft(b, fit_length(b, x, t->axes[i], t->lengths[i]), t->axes[i], t->kind & BACKWARD, false);
    if (t->kind & TO_REAL) x = real_inverse(b, x, t->axes[last], t->lengths[last]);
    x = cast_to(b, normalize(b, x, t), dtype_real(dtype_of(self)));
    return t->kind & TO_REAL ? x : complex_from_pairs(b, t->kind & HERMITIAN ? conjugate(b, x) : x);
}

/* The length that the signal has unless the call gives one. */
static Value *natural_length(Builder *b, Value *x, const Transform *t, int i) {
    Value *size = size_value(b, real_part(b, x), t->axes[i]);
    return t->kind & TO_REAL && i == t->count - 1 ? Mul(b, Sub(b, size, 1), 2) : size;
}

/* `lengths` may be null, and -1 in it leaves one open. */
static Transform plan(Builder *b, Value *x, int kind, Ints axes, Value *lengths) {
    Transform t = {kind, (int)min_int(axes.count, MAX_RANK)};
    for (int i = 0; i < t.count; i++) {
        int64_t known;
        t.axes[i] = wrap_axis(b, axes.at[i], rank_of(x));
        t.lengths[i] = lengths ? select_index(b, lengths, 0, i) : NULL;
        if (!lengths || (known_int(b->arena, t.lengths[i], &known) && known == -1))
            t.lengths[i] = natural_length(b, x, &t, i);
    }
    return t;
}

static Value *fft(Builder *b, Call *c) {
    int kind = c->row->variant;
    Value *x = arg(c, "self"), *lengths = has_arg(c, "n") ? SIZES(b, arg_size(c, "n")) : arg_sizes(c, "s");
    if (!is_float(dtype_real(dtype_of(x)))) x = cast_to(b, x, F32);
    Ints axes =
        has_arg(c, "dim") ? arg_ints(c, "dim") : axes_between(b, -(lengths ? size_at(lengths, 0) : rank_of(x)), 0);
    Transform t = plan(b, x, kind, axes, lengths);
    bool named_inverse = !(kind & BACKWARD) != !(kind & HERMITIAN);
    t.power = arg_is(c, "norm", "ortho") ? 0.5 : arg_is(c, "norm", "forward") != named_inverse;
    return transform(b, x, &t);
}

/* What `run_decompositions` leaves. */
static Value *fft_kernel(Builder *b, Call *c) {
    int kind = c->row->variant;
    if (has_arg(c, "forward") && !arg_bool(c, "forward")) kind = BACKWARD;
    if (has_arg(c, "onesided") && arg_bool(c, "onesided")) kind = FROM_REAL;
    Transform t = plan(b, arg(c, "self"), kind, arg_ints(c, "dim"), NULL);
    if (kind & TO_REAL && t.count) t.lengths[t.count - 1] = arg_as(c, "last_dim_size", I64);
    t.power = (double)arg_int(c, "normalization") / 2;
    return transform(b, arg(c, "self"), &t);
}

/* The row's variant is 1 where the middle of an odd axis goes to the back. */
static Value *shift(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    Ints axes = has_arg(c, "dim") ? arg_ints(c, "dim") : axes_between(b, 0, rank_of(x));
    for (int i = 0; i < axes.count; i++) {
        int axis = wrap_axis(b, axes.at[i], rank_of(x));
        Value *cut = Div(b, Add(b, size_value(b, x, axis), c->row->variant), 2);
        x = concat(b, VALUES(slice_axis(b, x, axis, cut, NULL, 1), slice_axis(b, x, axis, NULL, cut, 1)), axis);
    }
    return x;
}

static Value *frequencies(Builder *b, Call *c) {
    DType dtype = result_dtype(c, F32);
    Value *n = arg_as(c, "n", I64), *bins = iota(b, c->row->variant & FROM_REAL ? Add(b, Div(b, n, 2), 1) : n);
    if (!c->row->variant) bins = Where(b, Less(b, Mul(b, bins, 2), n), bins, Sub(b, bins, n));
    ignore_args(c, "dtype");
    return Div(b, cast_to(b, bins, dtype), Mul(b, cast_to(b, n, dtype), arg_float(c, "d")));
}

const Lowering fft_lowerings[] = {
    {.calls = "fft_fft fft_fft2 fft_fftn", .lower = fft, .flags = TAKES_COMPLEX},
    {.calls = "fft_ifft fft_ifft2 fft_ifftn", .lower = fft, .flags = TAKES_COMPLEX, .variant = BACKWARD},
    {.calls = "fft_rfft fft_rfft2 fft_rfftn", .lower = fft, .variant = FROM_REAL},
    {.calls = "fft_irfft fft_irfft2 fft_irfftn", .lower = fft, .flags = TAKES_COMPLEX, .variant = TO_REAL | BACKWARD},
    {.calls = "fft_hfft fft_hfft2 fft_hfftn",
     .lower = fft,
     .flags = TAKES_COMPLEX,
     .variant = TO_REAL | BACKWARD | HERMITIAN},
    {.calls = "fft_ihfft fft_ihfft2 fft_ihfftn", .lower = fft, .variant = FROM_REAL | HERMITIAN},
    {.calls = "_fft_c2c _fft_r2c", .lower = fft_kernel, .flags = TAKES_COMPLEX},
    {.calls = "_fft_c2r", .lower = fft_kernel, .flags = TAKES_COMPLEX, .variant = TO_REAL | BACKWARD},
    {.calls = "fft_fftshift", .lower = shift, .flags = BY_PARTS, .variant = 1},
    {.calls = "fft_ifftshift", .lower = shift, .flags = BY_PARTS},
    {.calls = "fft_fftfreq", .lower = frequencies},
    {.calls = "fft_rfftfreq", .lower = frequencies, .variant = FROM_REAL},
    {0},
};

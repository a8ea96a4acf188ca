/* Windows, and the short-time Fourier transform and its inverse. */
#include "aten/lower/nn.h"

enum { BARTLETT, BLACKMAN, HAMMING, HANN, KAISER };

static double float_or(Call *c, const char *name, double otherwise) {
    return has_arg(c, name) ? arg_float(c, name) : otherwise;
}

/* `at` runs from -1 to 1 across the window. */
static Value *window_shape(Builder *b, Call *c, Value *at) {
    Value *wave = Cos(b, Mul(b, at, M_PI));
    switch (c->row->variant) {
    case BARTLETT: return Sub(b, 1, Abs(b, at));
    case BLACKMAN: return Add(b, Add(b, Mul(b, wave, 0.5), Mul(b, Cos(b, Mul(b, at, 2 * M_PI)), 0.08)), 0.42);
    case HAMMING: return Add(b, Mul(b, wave, float_or(c, "beta", 0.46)), float_or(c, "alpha", 0.54));
    case HANN: return Add(b, Mul(b, wave, 0.5), 0.5);
    default: break;
    }
    Value *beta = scalar_float(b, dtype_of(at), float_or(c, "beta", 12));
    return Div(b, ATEN(b, "i0", Mul(b, beta, Sqrt(b, Relu(b, Sub(b, 1, Mul(b, at, at)))))), ATEN(b, "i0", beta));
}

static Value *window(Builder *b, Call *c) {
    DType dtype = result_dtype(c, F32), exact = working_dtype(dtype);
    Value *n = arg_as(c, "window_length", I64), *span = Sub(b, n, has_arg(c, "periodic") && !arg_bool(c, "periodic"));
    Value *at = Div(b, cast_to(b, Sub(b, Mul(b, iota(b, n), 2), span), exact), cast_to(b, span, exact));
    ignore_args(c, "dtype");
    return cast_to(b, Where(b, Equal(b, n, 1), 1, window_shape(b, c, at)), dtype);
}

typedef struct {
    int64_t size, hop, window_size;
    Value *window; /* in the middle of `size` elements */
    const char *norm;
} Framing;

static Framing read_framing(Builder *b, Call *c) {
    Framing f = {arg_int(c, "n_fft")};
    f.hop = has_arg(c, "hop_length") ? arg_int(c, "hop_length") : f.size / 4;
    f.window_size = has_arg(c, "win_length") ? arg_int(c, "win_length") : f.size;
    if (f.hop < 1 || f.window_size < 1 || f.window_size > f.size || f.size > INT32_MAX || f.hop > INT32_MAX) {
        fail(b->cx, BAD_INPUT, "its frame, window and hop lengths do not fit together");
        return (Framing){.size = 1, .hop = 1, .window_size = 1, .window = b->model->poison, .norm = ""};
    }
    f.window = has_arg(c, "window") ? arg(c, "window") : filled(b, dtype_real(c->dtype), SIZES(b, f.window_size), 1);
    int64_t margin = f.size - f.window_size;
    f.window = ATEN(b, "constant_pad_nd", f.window, INTS(margin / 2, margin - margin / 2));
    f.norm = arg_bool(c, "normalized") ? "ortho" : "backward";
    return f;
}

/* Both give (batch, frame, bin, 2). */
static Value *real_spectra(Builder *b, Value *x, Framing f, bool onesided) {
    Value *spectra = OP(b, STFT, Unsqueeze(b, x, INTS(2)), f.hop, cast_to(b, f.window, dtype_of(x)), f.size,
                        ATTR("onesided", onesided));
    return times_number(b, spectra, same_text(f.norm, "ortho") ? 1 / sqrt((double)f.size) : 1);
}

static Value *complex_spectra(Builder *b, Value *x, Framing f) {
    Value *frames = ATEN(b, "mul.Tensor", ATEN(b, "unfold", x, 1, f.size, f.hop), f.window);
    return complex_pairs(b, ATEN(b, "fft_fft", frames, ATTR("norm", f.norm)));
}

static Value *stft(Builder *b, Call *c) {
    Framing f = read_framing(b, c);
    Value *self = arg(c, "self"), *x = rank_of(self) == 1 ? ATEN(b, "unsqueeze", self, 0) : self;
    bool complex = is_complex(dtype_of(x)) || is_complex(dtype_of(f.window));
    bool onesided = has_arg(c, "onesided") ? arg_bool(c, "onesided") : !complex, centred = arg_bool(c, "center");
    int64_t margin = centred ? f.size / 2 : arg_bool(c, "align_to_window") ? (f.size - f.window_size) / 2 : 0;
    const char *mode = arg_string(c, "pad_mode");
    x = ATEN(b, "pad", x, INTS(margin, margin), ATTR("mode", *mode ? mode : "constant"));
    Value *y = swap_axes(b, complex ? complex_spectra(b, x, f) : real_spectra(b, x, f, onesided), 1, 2);
    if (rank_of(self) == 1) y = Squeeze(b, y, INTS(0));
    return (has_arg(c, "return_complex") ? arg_bool(c, "return_complex") : complex) ? complex_from_pairs(b, y) : y;
}

/* Sums (batch, frame, sample) into one signal. Each frame is cut into hops. Row k holds every frame's k-th, and moves
 * k hops along when the padded rows are read back one hop shorter. */
static Value *overlap_add(Builder *b, Values in, const void *state) {
    const Framing *f = state;
    int64_t rows = ceil_div(f->size, f->hop);
    Value *x = ATEN(b, "constant_pad_nd", in.at[0], INTS(0, rows * f->hop - f->size)), *frames = size_value(b, x, 1);
    x = merge_axes(b, swap_axes(b, split_axis(b, x, 2, SIZES(b, rows, f->hop)), 1, 2), 2, 4);
    x = merge_axes(b, ATEN(b, "constant_pad_nd", x, INTS(0, rows * f->hop)), 1, 3);
    Value *width = Mul(b, Add(b, frames, rows - 1), f->hop);
    x = split_axis(b, slice_axis(b, x, 1, NULL, Mul(b, width, rows), 1), 1, SIZES(b, rows, width));
    return slice_axis(b, sum_along(b, x, 1, false), 1, NULL, Add(b, Mul(b, Sub(b, frames, 1), f->hop), f->size), 1);
}

static Value *trimmed_sum(Builder *b, Call *c, Value *frames, Framing f) {
    int64_t margin = arg_bool(c, "center") ? f.size / 2 : 0;
    Value *end =
        has_arg(c, "length") ? Add(b, arg_size(c, "length"), margin) : scalar_int(b, I64, margin ? -margin : INT64_MAX);
    return ATEN(b, "slice.Tensor", multilinear(b, overlap_add, VALUES(frames), &f), 1, margin, end);
}

static Value *istft(Builder *b, Call *c) {
    Framing f = read_framing(b, c);
    Value *self = arg(c, "self"), *pairs = swap_axes(b, pad_rank_front(b, complex_pairs(b, self), 4), 1, 2);
    ignore_args(c, "onesided"); /* A real result reads the first half of the bins either way. */
    Value *frames = ATEN(b, arg_bool(c, "return_complex") ? "fft_ifft" : "fft_irfft", complex_from_pairs(b, pairs),
                         f.size, ATTR("norm", f.norm));
    Value *power =
        ATEN(b, "expand", ATEN(b, "mul.Tensor", f.window, f.window), SIZES(b, 1, size_value(b, pairs, 1), f.size));
    Value *y = ATEN(b, "div.Tensor", trimmed_sum(b, c, ATEN(b, "mul.Tensor", frames, f.window), f),
                    trimmed_sum(b, c, power, f));
    if (has_arg(c, "length"))
        y = ATEN(b, "constant_pad_nd", y,
                 SIZES(b, 0, Sub(b, arg_size(c, "length"), size_value(b, real_part(b, y), 1))));
    return rank_of(self) == 2 ? ATEN(b, "squeeze.dim", y, 0) : y;
}

const Lowering signal_lowerings[] = {
    {.calls = "bartlett_window", .lower = window, .variant = BARTLETT},
    {.calls = "blackman_window", .lower = window, .variant = BLACKMAN},
    {.calls = "hamming_window", .lower = window, .variant = HAMMING},
    {.calls = "hann_window", .lower = window, .variant = HANN},
    {.calls = "kaiser_window", .lower = window, .variant = KAISER},
    {.calls = "stft", .lower = stft, .flags = TAKES_COMPLEX},
    {.calls = "istft", .lower = istft, .flags = TAKES_COMPLEX},
    {0},
};

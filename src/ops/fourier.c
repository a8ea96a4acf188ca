/* DFT and STFT. The last axis holds a number's parts: one where it is real, and two where it is complex. */
#include "ops/kernels/fft.h"
#include "ops/kernels/lanes.h"

#include <math.h>

typedef struct {
    bool inverse, onesided; /* together they take half a spectrum to a real signal */
} Direction;

static Direction direction_of(const Node *n) {
    return (Direction){attr_if_any(n, "inverse")->i, attr_int(n, "onesided")};
}
static bool gives_real(Direction d) { return d.inverse && d.onesided; }

static Dim result_length(Direction d, Dim length) {
    return d.onesided && !d.inverse ? dim_plus(dim_floor_div(length, dim_of(2)), 1) : length;
}

static bool need_parts(Infer *s) {
    int64_t parts = size_at(s->in[0], -1);
    return need_least_rank(s, 0, 2) && REQUIRE(s, parts != 0 && parts <= 2, "the last axis must have size 1 or 2");
}

static bool need_positive(Infer *s, Dim d, const char *what) {
    return REQUIRE(s, !dim_at_most(d, dim_of(0)), "%s must be positive", what);
}

static bool dft_axis(Arena *a, const Node *n, int64_t *axis) {
    *axis = -2;
    if (n->in[2] && !known_int(a, n->in[2], axis)) return false;
    if (*axis < 0) *axis += rank_of(n->in[0]);
    return true;
}

static Dim dft_length(Direction d, Dim size) { return gives_real(d) ? dim_times(dim_plus(size, -1), 2) : size; }

static void dft_shape(Infer *s) {
    Direction d = direction_of(s->node);
    Dims dims = dims_of(s->in[0]);
    int64_t axis;
    if (!need_parts(s) || !need_scalar(s, 2)) return;
    if (!dft_axis(s->scratch, s->node, &axis)) {
        for (int i = 0; i < dims.rank && (d.onesided || s->in[1]); i++) dims.at[i] = dim_unknown();
    } else if (REQUIRE(s, axis >= 0 && axis < dims.rank - 1, "there is no such axis of the signal")) {
        Dim length = s->in[1] ? scalar_dim(s, 1) : dft_length(d, dims.at[axis]);
        if (need_positive(s, length, "the length")) dims.at[axis] = result_length(d, length);
    }
    dims.at[dims.rank - 1] = dim_of(gives_real(d) ? 1 : 2);
    set_dims(s, 0, &dims);
}

/* Transforms `count` numbers, cut or padded to the plan's length, and writes the parts of the result to `y`. An inverse
 * is the conjugate of the forward transform of the conjugate. */
static void transform(const Fft *f, Direction d, const double *x, int64_t count, int64_t parts, double *y) {
    int64_t n = f->length;
    double sign = d.inverse ? -1 : 1, scale = d.inverse ? 1 / (double)n : 1;
    bool real = true;
    for (int64_t k = 0; k < n; k++) {
        int64_t j = gives_real(d) && 2 * k > n ? n - k : k;
        double im = j < count && parts == 2 && !(gives_real(d) && 2 * k % n == 0) ? x[2 * j + 1] : 0;
        f->data[k] = (Complex){j < count ? x[j * parts] : 0, (j == k ? sign : -sign) * im};
        real &= im == 0;
    }
    fft_run(f);
    for (int64_t k = 0, end = result_length(d, dim_of(n)).value; k < end; k++) {
        *y++ = f->data[k].re * scale;
        if (!gives_real(d))
            *y++ = real && 2 * k % n == 0 ? 0 : sign * f->data[k].im * scale; /* Its sign decides a phase. */
    }
}

static void dft_eval(Eval *e) {
    const Tensor *x = e->in[0];
    Direction d = direction_of(e->node);
    int64_t axis;
    if (!dft_axis(e->scratch, e->node, &axis)) return;
    AxisSet axes = 1U << axis | 1U << (x->rank - 1);
    Lanes in = lanes_of(e, axes), out = out_lanes(e, 0, axes);
    Fft f = fft_plan(e->scratch, e->in[1] ? *in_ints(e, 1) : dft_length(d, dim_of(x->sizes[axis])).value);
    double *y = NEW(e->scratch, double, out.length);
    for (int64_t lane = 0; lane < in.count; lane++) {
        transform(&f, d, lane_floats(&in, lane), x->sizes[axis], x->sizes[x->rank - 1], y);
        store_lane(&out, lane, F64, y);
    }
}

static void stft_shape(Infer *s) {
    const Value *x = s->in[0];
    if (!REQUIRE(s, rank_of(x) == 3, "the signal must have 3 axes") || !need_parts(s) ||
        (s->in[2] && !need_least_rank(s, 2, 1)) || !need_vector(s, 2))
        return;
    Dim step = scalar_dim(s, 1), length = s->in[3] ? scalar_dim(s, 3) : s->in[2] ? count_of(s->in[2]) : dim_at(x, 1);
    if (s->in[2]) length = need_same(s, length, count_of(s->in[2]), "the lengths of a frame and of the window");
    if (!need_positive(s, step, "the step") || !need_positive(s, length, "the length of a frame")) return;
    if (!REQUIRE(s, !dim_less(dim_at(x, 1), length), "the signal is shorter than a frame")) return;
    Dim frames = dim_plus(dim_floor_div(dim_sub(dim_at(x, 1), length), step), 1);
    set_shape(s, 0, 4, (Dim[]){dim_at(x, 0), frames, result_length(direction_of(s->node), length), dim_of(2)});
}

static void stft_eval(Eval *e) {
    const int64_t *sizes = e->in[0]->sizes, *result = e->out[0].sizes, step = *in_ints(e, 1), parts = sizes[2];
    const double *x = in_floats(e, 0), *window = in_floats(e, 2);
    Fft f = fft_plan(e->scratch, e->in[3] ? *in_ints(e, 3) : window ? tensor_count(e->in[2]) : sizes[1]);
    double *frame = NEW(e->scratch, double, f.length *parts), *y = out_floats(e, 0);
    for (int64_t i = 0; i < result[0] * result[1]; i++, y += 2 * result[2]) {
        const double *first = x + (i / result[1] * sizes[1] + i % result[1] * step) * parts;
        for (int64_t k = 0; k < f.length * parts; k++) frame[k] = first[k] * (window ? window[k / parts] : 1);
        transform(&f, direction_of(e->node), frame, f.length, parts, y);
    }
}

/* Decompositions: products with a basis. */

enum { LONGEST_DIRECT = 1024, LARGEST_TABLE = 1 << 24 };

/* [rows, columns, 2]: the powers `row * column` of the root of unity of order `n`. The sizes are rank-0 integers. */
static Value *build_roots(Builder *b, Value *rows, Value *columns, Value *n, bool inverse, DType dtype) {
    Value *power = OP(b, Mod, Mul(b, Unsqueeze(b, iota(b, rows), INTS(1)), iota(b, columns)), n);
    Value *angle = Mul(b, Div(b, cast_to(b, power, dtype), cast_to(b, n, dtype)), inverse ? 2 * M_PI : -2 * M_PI);
    return stack(b, VALUES(Cos(b, angle), Where(b, Equal(b, Add(b, power, power), n), 0, Sin(b, angle))), 2);
}

/* The same, as a constant where the sizes are known. */
static Value *roots(Builder *b, Value *rows, Value *columns, Value *n, bool inverse, DType dtype) {
    int64_t height, width, order;
    if (!known_int(b->arena, rows, &height) || !known_int(b->arena, columns, &width) ||
        !known_int(b->arena, n, &order) || order > LARGEST_TABLE || checked_count(INTS(height, width)) > LARGEST_TABLE)
        return build_roots(b, rows, columns, n, inverse, dtype);
    double *circle = NEW(b->arena, double, 2 * order);
    for (int64_t k = 0; k < order; k++) {
        double angle = (inverse ? 2 : -2) * M_PI * (double)k / (double)order;
        circle[2 * k] = cos(angle);
        circle[2 * k + 1] = 2 * k == order ? 0 : sin(angle);
    }
    Tensor table = tensor_new(b->arena, dtype, INTS(height, width, 2));
    uint8_t *to = tensor_buffer(&table);
    for (int64_t i = 0; i < height * width; i++, to += 2 * dtype_size(dtype))
        store_floats(dtype, to, 2, circle + 2 * (i / width * (i % width) % order));
    return constant(b, &table);
}

static Value *part_of(Builder *b, Value *x, int part) { return slice_ints(b, x, -1, part, part + 1, 1); }
static Value *times_i(Builder *b, Value *x) {
    return concat(b, VALUES(Neg(b, part_of(b, x, 1)), part_of(b, x, 0)), -1);
}

static Value *half_length(Builder *b, Value *n) { return Add(b, Div(b, n, 2), 1); }

/* One MatMul along axis -2. A complex input meets the basis and the basis times i. */
static Value *direct_dft(Builder *b, Value *x, Value *n, Value *bins, Direction d) {
    Value *basis = roots(b, size_value(b, x, -2), bins, n, d.inverse, dtype_of(x));
    if (size_at(x, -1) == 2) basis = concat(b, VALUES(basis, times_i(b, basis)), 0);
    if (gives_real(d)) basis = part_of(b, basis, 0);
    Value *rows = merge_axes(b, swap_axes(b, x, -1, -2), -2, rank_of(x));
    Value *y = MatMul(b, rows, merge_axes(b, basis, 1, 3));
    if (d.inverse) y = Div(b, y, cast_to(b, n, dtype_of(y)));
    return split_axis(b, y, -1, SIZES(b, bins, gives_real(d) ? 1 : 2));
}

/* Cooley and Tukey's step: a long signal as a matrix, transformed down its columns and then along its rows. */
static Value *factored_dft(Builder *b, Value *x, int64_t height, int64_t width, bool inverse) {
    Value *n = scalar_int(b, I64, height * width),
          *matrix = split_axis(b, fit_axis(b, x, -2, n), -2, SIZES(b, height, width));
    Value *y = OP(b, DFT, matrix, NULL, -3, ATTR("inverse", inverse));
    Value *twiddles = roots(b, size_value(b, y, -3), size_value(b, y, -2), n, inverse, dtype_of(x));
    y = Add(b, Mul(b, y, part_of(b, twiddles, 0)), Mul(b, times_i(b, y), part_of(b, twiddles, 1)));
    return merge_axes(b, swap_axes(b, OP(b, DFT, y, ATTR("inverse", inverse)), -3, -2), -3, -1);
}

/* The largest factor up to the square root, where the length is worth splitting; else 1. */
static int64_t splitting_factor(int64_t n) {
    int64_t factor = n > LONGEST_DIRECT && n <= INT32_MAX ? (int64_t)sqrt((double)n) : 1;
    while (n % factor) factor--;
    return factor;
}

/* Each bin of half a spectrum stands for its mirror image too, unless it is its own. */
static Value *with_mirrored_weight(Builder *b, Value *x, Value *n) {
    Value *bin = index_along(b, x, rank_of(x) - 2), *alone = Equal(b, OP(b, Mod, Add(b, bin, bin), n), 0);
    return Mul(b, x, Sub(b, 2, cast_to(b, alone, dtype_of(x))));
}

static Value *decompose_dft(Builder *b, Node *n) {
    Direction d = direction_of(n);
    int64_t axis, known = 1;
    if (!is_ranked(n) || size_at(n->in[0], -1) < 0 || !dft_axis(b->arena, n, &axis)) return NULL;
    Value *x = move_axis(b, at_least_f32(b, n->in[0]), axis, -2), *size = size_value(b, x, -2), *y;
    Value *length = n->in[1]        ? as_scalar(b, cast_to(b, n->in[1], I64))
                    : gives_real(d) ? Mul(b, Sub(b, size, 1), 2)
                                    : size;
    Value *bins = d.onesided && !d.inverse ? half_length(b, length) : length;
    x = slice_axis(b, x, -2, NULL, gives_real(d) ? half_length(b, length) : length, 1);
    if (gives_real(d)) x = with_mirrored_weight(b, x, length);
    int64_t factor = known_int(b->arena, length, &known) ? splitting_factor(known) : 1;
    if (factor == 1) {
        y = direct_dft(b, x, length, bins, d);
    } else {
        y = slice_axis(b, factored_dft(b, x, factor, known / factor, d.inverse), -2, NULL, bins, 1);
        if (gives_real(d)) y = part_of(b, y, 0);
    }
    return as_result(b, n, move_axis(b, y, -2, axis));
}

/* A real signal with a known step is one Conv, whose filters are the windowed basis. */
static Value *convolved_stft(Builder *b, Value *x, Value *window, Value *length, int64_t step, bool onesided) {
    Value *bins = onesided ? half_length(b, length) : length;
    Value *filters = swap_axes(b, roots(b, bins, length, length, false, dtype_of(x)), 1, 2);
    filters = Unsqueeze(b, merge_axes(b, window ? Mul(b, filters, window) : filters, 0, 2), INTS(1));
    Value *y = OP(b, Conv, swap_axes(b, x, 1, 2), filters, ATTR("strides", INTS(step)));
    return split_axis(b, swap_axes(b, y, 1, 2), 2, SIZES(b, bins, 2));
}

static Value *decompose_stft(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    Value *x = at_least_f32(b, n->in[0]), *window = n->in[2] ? at_least_f32(b, n->in[2]) : NULL;
    Value *length = n->in[3] ? as_scalar(b, cast_to(b, n->in[3], I64))
                    : window ? size_value(b, window, 0)
                             : size_value(b, x, 1);
    Value *step = as_scalar(b, cast_to(b, n->in[1], I64));
    int64_t stride, width;
    if (size_at(x, 2) == 1 && known_int(b->arena, step, &stride) && known_int(b->arena, length, &width) &&
        width <= 2 * LONGEST_DIRECT)
        return as_result(b, n, convolved_stft(b, x, window, length, stride, attr_int(n, "onesided")));
    Value *starts = Mul(b, iota(b, Add(b, Div(b, Sub(b, size_value(b, x, 1), length), step), 1)), step);
    Value *frames = OP(b, Gather, x, Add(b, Unsqueeze(b, starts, INTS(1)), iota(b, length)), ATTR("axis", 1));
    if (window) frames = Mul(b, frames, Unsqueeze(b, window, INTS(1)));
    return as_result(b, n, OP(b, DFT, frames, *attr_of(n, "onesided")));
}

DEFINE_OP(DFT, "(x: T, dft_length?: i32|i64, axis?: i64) {inverse: int = 0, onesided: int = 0} -> T; T: float",
          .shape = dft_shape, .eval = dft_eval, .decompose = decompose_dft);
DEFINE_OP(STFT,
          "(signal: T, frame_step: I, window?: T, frame_length?: I) {onesided: int = 1} -> T; T: float, I: i32|i64",
          .shape = stft_shape, .eval = stft_eval, .decompose = decompose_stft);

/* GridSample, and the grids that it takes. */
#include "ops/sampling.h"

#include "ops/nn_shared.h"

Value *cubic_weight(Builder *b, Value *distance, double a) {
    Value *d = Min(b, distance, 2);
    Value *near = Add(b, Mul(b, Sub(b, Mul(b, d, a + 2), a + 3), Mul(b, d, d)), 1);
    Value *rest = Sub(b, d, 2), *far = Mul(b, Mul(b, Sub(b, d, 1), a), Mul(b, rest, rest));
    return Where(b, Less(b, d, 1), near, far);
}

Value *lies_between(Builder *b, Value *x, double low, Value *high) {
    return And(b, GreaterOrEqual(b, x, low), LessOrEqual(b, x, high));
}

typedef struct {
    Value *x, *pixels; /* the same, as [batch * positions, channels] */
    const AxisTaps *axes;
    const Op *combine;
} Sampler;

static Value *sample_from(Builder *b, const Sampler *s, int axis, Value *offset, Value *weight) {
    if (axis == rank_of(s->x) - 2) return Mul(b, OP(b, Gather, s->pixels, offset), Unsqueeze(b, weight, INTS(-1)));
    const AxisTaps *taps = &s->axes[axis];
    Value *start = Mul(b, offset, size_value(b, s->x, 2 + axis)), *result = NULL;
    for (int i = 0; i < taps->count; i++) {
        Value *term = sample_from(b, s, axis + 1, Add(b, start, cast_to(b, taps->index[i], I64)),
                                  times_optional(b, weight, taps->weight[i]));
        result = result ? APPLY(b, s->combine, result, term) : term;
    }
    return result;
}

Value *sample_image(Builder *b, Value *x, Value *image, const AxisTaps *axes, const Op *combine) {
    enum { MOST_TERMS = 1024 };
    int64_t terms = 1;
    for (int axis = 0; axis < rank_of(x) - 2; axis++) terms *= axes[axis].count;
    if (terms > MOST_TERMS) refuse(b, "each position would draw on more than %d elements", MOST_TERMS);
    if (failed(b->cx)) return b->model->poison;
    Sampler s = {.x = x, .pixels = merge_axes(b, move_axis(b, x, 1, -1), 0, -1), .axes = axes, .combine = combine};
    return sample_from(b, &s, 0, image, NULL);
}

enum { NEAREST, LINEAR, CUBIC };
static const char *const MODES[] = {"nearest", "linear", "cubic", NULL};

static void grid_sample_shape(Infer *s) {
    Dims dims = dims_of(s->in[0]);
    if (!expect_choice(s, "mode", MODES) ||
        !expect_choice(s, "padding_mode", CHOICES("zeros", "border", "reflection")) ||
        !expect_rank(s, 0, 3, MAX_RANK) || !expect_rank(s, 1, dims.rank, dims.rank))
        return;
    dims.at[0] = need_same(s, dims.at[0], dim_at(s->in[1], 0), "the batches");
    need_same(s, dim_at(s->in[1], -1), dim_of(dims.rank - 2), "the grid's coordinates and the image's axes");
    for (int i = 2; i < dims.rank; i++) dims.at[i] = dim_at(s->in[1], i - 1);
    set_dims(s, 0, &dims);
}

/* Mirrors about the outer pixels' centres, or else about their outer edges. */
static Value *reflect(Builder *b, Value *index, Value *size, bool centres) {
    double low = centres ? 0 : -0.5;
    Value *range = centres ? Max(b, Sub(b, size, 1), 1) : size, *period = Mul(b, range, 2), *along = Sub(b, index, low);
    Value *phase = Sub(b, along, Mul(b, Floor(b, Div(b, along, period)), period));
    return Sub(b, Add(b, range, low), Abs(b, Sub(b, phase, range)));
}

static AxisTaps grid_taps(Builder *b, const Node *n, Value *coordinate, Value *size) {
    int mode = attr_choice(n, "mode", MODES);
    bool aligned = attr_int(n, "align_corners");
    Value *last = Sub(b, size, 1), *unit = Add(b, coordinate, 1);
    Value *position = Mul(b, aligned ? Mul(b, unit, last) : Sub(b, Mul(b, unit, size), 1), 0.5);
    if (attr_is(n, "padding_mode", "border")) position = Clip(b, position, -2, Add(b, size, 1));
    Value *first = mode == NEAREST ? OP(b, Round, position) : Floor(b, position), *fraction = Sub(b, position, first);
    AxisTaps taps = {1 << mode};
    for (int i = 0; i < taps.count; i++) {
        int step = mode == CUBIC ? i - 1 : i;
        Value *index = step ? Add(b, first, step) : first, *weight = scalar_float(b, dtype_of(size), 1);
        if (mode == LINEAR) weight = step ? fraction : Sub(b, 1, fraction);
        if (mode == CUBIC) weight = cubic_weight(b, Abs(b, Sub(b, fraction, step)), -0.75);
        if (attr_is(n, "padding_mode", "reflection")) index = reflect(b, index, size, aligned);
        if (!attr_is(n, "padding_mode", "zeros")) index = Clip(b, index, 0, last);
        Value *inside = lies_between(b, index, 0, last);
        taps.index[i] = Where(b, inside, index, 0);
        taps.weight[i] = Where(b, inside, weight, 0);
    }
    return taps;
}

static Value *grid_sample(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Value *x = to_working_dtype(b, n->in[0]), *grid = cast_to(b, n->in[1], dtype_of(x));
    int spatial = rank_of(n->in[0]) - 2;
    AxisTaps axes[MAX_RANK];
    for (int i = 0; i < spatial; i++)
        axes[i] = grid_taps(b, n, select_index(b, grid, -1, spatial - 1 - i),
                            cast_to(b, size_value(b, x, 2 + i), dtype_of(x)));
    Value *image = pad_rank_back(b, iota(b, size_value(b, x, 0)), 1 + spatial);
    return cast_to(b, move_axis(b, sample_image(b, x, image, axes, &op_Add), -1, 1), dtype_of(n->in[0]));
}

static void affine_grid_shape(Infer *s) {
    DimList sizes;
    if (!expect_rank(s, 1, 1, 1) || !known_dims(s->scratch, s->in[1], &sizes)) return;
    int spatial = (int)sizes.count - 2;
    if (!REQUIRE(s, spatial == 2 || spatial == 3, "'size' must have 4 or 5 entries") ||
        !EXPECT_SIZES(s, 0, sizes.at[0], dim_of(spatial), dim_of(spatial + 1)))
        return;
    Dims dims = {spatial + 2, {dim_at(s->in[0], 0)}};
    for (int i = 1; i <= spatial; i++) dims.at[i] = sizes.at[1 + i];
    dims.at[spatial + 1] = dim_of(spatial);
    set_dims(s, 0, &dims);
}

/* Each axis adds its own column of `theta`, times its coordinate, to the translation. */
static Value *affine_grid(Builder *b, Node *n) {
    int spatial = (int)size_at(n->in[1], 0) - 2;
    if (!inputs_are_known(b, n) || spatial < 0) return refuse(b, "the number of axes is not known" FIX_SIZES);
    Value *theta = Unsqueeze(b, to_working_dtype(b, n->in[0]), axes_between(b, 1, 1 + spatial));
    Value *grid = select_index(b, theta, -1, spatial);
    for (int i = 0; i < spatial; i++) {
        Value *count = select_index(b, n->in[1], 0, 2 + i), *size = cast_to(b, count, dtype_of(theta));
        Value *last = Sub(b, size, 1), *twice = Sub(b, Mul(b, cast_to(b, iota(b, count), dtype_of(theta)), 2), last);
        Value *coordinate = Div(b, twice, attr_int(n, "align_corners") ? Max(b, last, 1) : size);
        grid = Add(b, grid,
                   Mul(b, along_axis(b, coordinate, i, spatial + 1), select_index(b, theta, -1, spatial - 1 - i)));
    }
    return cast_to(b, grid, dtype_of(n->in[0]));
}

DEFINE_OP(GridSample,
          "(x: T, grid: G) {align_corners: int = 0, mode: string = \"linear\", padding_mode: string = \"zeros\"} -> T; "
          "T: number|bool, G: float",
          .shape = grid_sample_shape, .decompose = grid_sample);
DEFINE_OP(AffineGrid, "(theta: T, size: i64) {align_corners: int = 0} -> T; T: float", .shape = affine_grid_shape,
          .decompose = affine_grid);

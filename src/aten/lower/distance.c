/* Distances and similarities between vectors. */
#include "aten/lower/nn.h"

static Value *norm_along(Builder *b, Value *x, double p, int64_t axis, bool keep) {
    return ATEN(b, "linalg_vector_norm", x, p, INTS(axis), keep);
}

static Value *dist(Builder *b, Call *c) {
    return ATEN(b, "linalg_vector_norm", ATEN(b, "sub.Tensor", arg(c, "self"), arg(c, "other")), arg_float(c, "p"));
}

static Value *pairwise_distance(Builder *b, Call *c) {
    Value *difference = Add(b, Sub(b, arg(c, "x1"), arg(c, "x2")), arg_float(c, "eps"));
    return norm_along(b, difference, arg_float(c, "p"), -1, arg_bool(c, "keepdim"));
}

static Value *pdist(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *rows = iota(b, size_value(b, x, 0));
    Value *pairs = size_at(x, 0) >= 0 ? ATEN(b, "triu_indices", size_at(x, 0), size_at(x, 0), 1)
                                      : OP(b, NonZero, Less(b, Unsqueeze(b, rows, INTS(1)), rows));
    Value *from = OP(b, Gather, x, select_index(b, pairs, 0, 0)), *to = OP(b, Gather, x, select_index(b, pairs, 0, 1));
    return norm_along(b, Sub(b, from, to), arg_float(c, "p"), 1, false);
}

/* Through a product, which is less exact but needs no tensor of all the differences. */
static Value *euclidean_distances(Builder *b, Call *c) {
    Value *x = arg(c, "x1"), *y = swap_axes(b, arg(c, "x2"), -1, -2);
    Value *squares = Add(b, sum_along(b, Mul(b, x, x), -1, true), sum_along(b, Mul(b, y, y), -2, true));
    return Sqrt(b, Relu(b, Sub(b, squares, Mul(b, MatMul(b, x, y), 2))));
}

/* Unless told, PyTorch takes the product for more than 25 rows. */
static Value *cdist(Builder *b, Call *c) {
    enum { BY_SIZE, ALWAYS_PRODUCT, FEW_ROWS = 25 };
    Value *x = arg(c, "x1"), *y = arg(c, "x2");
    int64_t mode = arg_int(c, "compute_mode");
    bool few = dim_at_most(dim_max(dim_at(x, -2), dim_at(y, -2)), dim_of(FEW_ROWS));
    if (arg_float(c, "p") == 2 && (mode == ALWAYS_PRODUCT || (mode == BY_SIZE && !few)))
        return euclidean_distances(b, c);
    return norm_along(b, Sub(b, Unsqueeze(b, x, INTS(-2)), Unsqueeze(b, y, INTS(-3))), arg_float(c, "p"), -1, false);
}

/* `x` at length 1, once it is broadcast against `other`. */
static Value *direction(Builder *b, Call *c, Value *x, Value *other, int axis) {
    if (size_at(x, axis) == 1 && size_at(other, axis) != 1)
        x = Expand(b, x, shape_value(b, axis_positions(b, other, axis)));
    return Div(b, x, Max(b, norm_along(b, x, 2, axis, true), arg_float(c, "eps")));
}

static Value *cosine_similarity(Builder *b, Call *c) {
    int rank = (int)max_int(max_int(rank_of(arg(c, "x1")), rank_of(arg(c, "x2"))), 1), axis = arg_axis(c, "dim", rank);
    Value *x = pad_rank_front(b, arg(c, "x1"), rank), *y = pad_rank_front(b, arg(c, "x2"), rank);
    return sum_along(b, Mul(b, direction(b, c, x, y, axis), direction(b, c, y, x, axis)), axis, false);
}

const Lowering distance_lowerings[] = {
    {.calls = "dist", .lower = dist, .flags = TAKES_COMPLEX},
    {.calls = "pairwise_distance", .lower = pairwise_distance, .flags = TO_FLOAT},
    {.calls = "pdist _pdist_forward", .lower = pdist},
    {.calls = "cdist _cdist_forward", .lower = cdist},
    {.calls = "_euclidean_dist", .lower = euclidean_distances},
    {.calls = "cosine_similarity", .lower = cosine_similarity, .flags = TO_FLOAT | IN_F32},
    {0},
};

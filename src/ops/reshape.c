/* Ops that read a shape, or give the same elements another one. */
#include "ops/family.h"

/* Shape and Size. */

static int64_t clamped_axis(int64_t axis, int rank) { return axis < 0 ? max_int(axis + rank, 0) : min_int(axis, rank); }

static void shape_shape(Infer *s) {
    const Value *x = s->in[0];
    int rank = rank_of(x);
    set_rank(s, 0, 1);
    if (rank == UNKNOWN_RANK) return;
    int64_t start = clamped_axis(attr_int(s->node, "start"), rank);
    int64_t end = has_attr(s->node, "end") ? clamped_axis(attr_int(s->node, "end"), rank) : rank;
    set_shape(s, 0, 1, (Dim[]){dim_of(max_int(end - start, 0))});
    set_elements(s, 0, dims_of(x).at + start);
}

static void shape_eval(Eval *e) {
    const int64_t *first = e->in[0]->sizes + clamped_axis(attr_int(e->node, "start"), e->in[0]->rank);
    e->out[0] = tensor_from_ints(e->keep, I64, tensor_sizes(&e->out[0]), first);
}

static Value *decompose_shape(Builder *b, Node *n) {
    if (!attr_int(n, "start") && !has_attr(n, "end")) return NULL;
    return sizes_value(b, n->in[0], attr_int(n, "start"), has_attr(n, "end") ? attr_int(n, "end") : INT64_MAX);
}

static void size_shape(Infer *s) {
    set_rank(s, 0, 0);
    set_elements(s, 0, (Dim[]){count_of(s->in[0])});
}

static void size_eval(Eval *e) { *out_ints(e, 0) = tensor_count(e->in[0]); }

static Value *decompose_size(Builder *b, Node *n) {
    return reduce_axes(b, &op_ReduceProd, shape_value(b, n->in[0]), INTS(0), false);
}

DEFINE_OP(Shape, "(x: T) {end?: int, start: int = 0} -> i64", .shape = shape_shape, .eval = shape_eval,
          .decompose = decompose_shape, .flags = OP_ANY_RANK);
DEFINE_OP(Size, "(x: T) -> i64", .shape = size_shape, .eval = size_eval, .decompose = decompose_size,
          .flags = OP_ANY_RANK);

/* The elements keep their order. */

static void set_reshaped(Infer *s, const Dims *dims) {
    set_dims(s, 0, dims);
    if (!failed(s->model->cx) && dim_equal(type_count(&s->out[0]), count_of(s->in[0])))
        set_elements(s, 0, s->in[0]->elements);
}

static void reshape_eval(Eval *e) {
    if (tensor_count(&e->out[0]) != tensor_count(e->in[0]))
        eval_fail(e, "the new shape does not hold %" PRId64 " elements", tensor_count(e->in[0]));
    else
        e->out[0] = tensor_reshape(e->keep, e->in[0], tensor_sizes(&e->out[0]));
}

/* What the size -1 stands for. Sizes on both sides cancel first, since a quotient of sums is not always found. */
static Dim remaining_size(Infer *s, const Dims *to, int open) {
    Dims from = dims_of(s->in[0]);
    Dim divisor = dim_of(1);
    if (rank_of(s->in[0]) == UNKNOWN_RANK) return dim_unknown();
    for (int i = 0; i < to->rank; i++) {
        if (i == open) continue;
        if (!REQUIRE(s, !dim_is(to->at[i], 0), "a size of -1 cannot stand beside one of 0")) return dim_unknown();
        int match = 0;
        while (match < from.rank && !dim_equal(from.at[match], to->at[i])) match++;
        if (match < from.rank)
            from.at[match] = dim_of(1);
        else
            divisor = dim_mul(divisor, to->at[i]);
    }
    return dim_floor_div(dim_product(from.at, from.rank), divisor);
}

/* A size that is an expression is taken at its word: not as a 0 that copies, nor as a -1. */
static void reshape_shape(Infer *s) {
    const Value *x = s->in[0];
    Dims dims;
    int open = -1;
    if (!need_sizes(s, 1, &dims)) return;
    for (int i = 0; i < dims.rank; i++) {
        if (dim_is(dims.at[i], -1)) {
            if (!REQUIRE(s, open < 0, "only one size may be -1")) return;
            open = i;
        } else if (dim_is(dims.at[i], 0) && !attr_int(s->node, "allowzero")) {
            if (!REQUIRE(s, i < rank_of(x) || rank_of(x) == UNKNOWN_RANK, "there is no size %d to copy", i)) return;
            dims.at[i] = dim_at(x, i);
        }
    }
    if (open >= 0) dims.at[open] = remaining_size(s, &dims, open);
    need_same(s, count_of(x), dim_product(dims.at, dims.rank), "the numbers of elements");
    set_reshaped(s, &dims);
}

static void flatten_shape(Infer *s) {
    Dims dims = dims_of(s->in[0]);
    set_rank(s, 0, 2);
    if (rank_of(s->in[0]) == UNKNOWN_RANK) return;
    int axis = attr_int(s->node, "axis") == dims.rank ? dims.rank : need_node_axis(s);
    set_reshaped(s, &(Dims){2, {dim_product(dims.at, axis), dim_product(dims.at + axis, dims.rank - axis)}});
}

/* Without axes, Squeeze drops every size of 1. False where those are not known. */
static bool squeezed_axes(Infer *s, AxisSet *set) {
    const Value *x = s->in[0];
    Ints axes;
    if (s->in[1]) {
        if (!need_axes(s, s->in[1], rank_of(x), &axes)) return false;
        *set = axis_set(axes);
        return true;
    }
    *set = 0;
    for (int i = 0; i < rank_of(x); i++) {
        if (!dim_is(dim_at(x, i), 1) && !dim_differs(dim_at(x, i), dim_of(1))) return false;
        *set |= (AxisSet)dim_is(dim_at(x, i), 1) << i;
    }
    return true;
}

static void squeeze_shape(Infer *s) {
    const Value *x = s->in[0];
    Dims dims = {0};
    AxisSet dropped;
    if (!squeezed_axes(s, &dropped)) {
        if (s->in[1] && is_static(s->in[1])) set_rank(s, 0, rank_of(x) - count_of(s->in[1]).value);
        return;
    }
    for (int i = 0; i < rank_of(x); i++) {
        if (!has_axis(dropped, i))
            dims.at[dims.rank++] = dim_at(x, i);
        else if (dim_differs(dim_at(x, i), dim_of(1)))
            reject(s, "axis %d does not have size 1", i);
    }
    set_reshaped(s, &dims);
}

static void unsqueeze_shape(Infer *s) {
    Dim added = count_of(s->in[1]);
    Ints axes;
    if (!dim_is_static(added)) return;
    set_rank(s, 0, rank_of(s->in[0]) + min_int(added.value, INT32_MAX));
    Dims dims = {s->out[0].rank};
    if (failed(s->model->cx) || !need_axes(s, s->in[1], dims.rank, &axes)) return;
    for (int i = 0, next = 0; i < dims.rank; i++) {
        if (has_axis(axis_set(axes), i))
            dims.at[i] = dim_of(1);
        else
            dims.at[i] = dim_at(s->in[0], next++);
    }
    set_reshaped(s, &dims);
}

static Value *decompose_flatten(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    Value *x = n->in[0];
    return merge_axes(b, merge_axes(b, x, node_axis(n), rank_of(x)), 0, node_axis(n));
}

/* Squeeze and Unsqueeze keep the order of the sizes that are not 1. */
static Value *decompose_to_reshape(Builder *b, Node *n) {
    Value *x = n->in[0], *sizes[MAX_RANK];
    int rank = rank_of(n->out[0]);
    if (!is_ranked(n) || rank == UNKNOWN_RANK) return NULL;
    for (int i = 0, next = 0; i < rank; i++) {
        Dim size = dim_at(n->out[0], i);
        while (!dim_is_static(size) && next < rank_of(x) && !dim_equal(dim_at(x, next), size)) next++;
        if (!dim_is_static(size) && next == rank_of(x)) return NULL;
        sizes[i] = dim_is_static(size) ? constant_ints(b, INTS(size.value)) : sizes_value(b, x, next, next + 1);
    }
    return reshape_to(b, x, join_sizes(b, (Values){sizes, rank}));
}

static void identity_shape(Infer *s) {
    s->out[0] = *s->in[0]->type;
    s->out[0].strides = NULL;
    set_elements(s, 0, s->in[0]->elements);
}

static void identity_eval(Eval *e) { e->out[0] = *e->in[0]; }
static Value *decompose_identity(Builder *b, Node *n) {
    (void)b;
    return n->in[0];
}

DEFINE_OP(Reshape, "(x: T, shape: i64) {allowzero: int = 0} -> T", .shape = reshape_shape, .eval = reshape_eval,
          .flags = OP_VIEW | OP_ANY_RANK);
DEFINE_OP(Flatten, "(x: T) {axis: int = 1} -> T", .shape = flatten_shape, .eval = reshape_eval,
          .decompose = decompose_flatten, .flags = OP_VIEW | OP_ANY_RANK);
DEFINE_OP(Squeeze, "(x: T, axes?: i64) -> T", .shape = squeeze_shape, .eval = reshape_eval,
          .decompose = decompose_to_reshape, .flags = OP_VIEW);
DEFINE_OP(Unsqueeze, "(x: T, axes: i64) -> T", .shape = unsqueeze_shape, .eval = reshape_eval,
          .decompose = decompose_to_reshape, .flags = OP_VIEW);
DEFINE_OP(Identity, "(x: value) -> value", .shape = identity_shape, .eval = identity_eval,
          .decompose = decompose_identity, .flags = OP_VIEW | OP_ANY_RANK | OP_POINTWISE);

/* The elements change places, or repeat. */

static void transpose_shape(Infer *s) {
    const Value *x = s->in[0];
    Ints perm = transpose_perm(s->scratch, s->node);
    Dims dims = {rank_of(x)};
    AxisSet seen = 0;
    Tensor t;
    for (int i = 0; i < dims.rank && perm.count == dims.rank && perm.at[i] >= 0 && perm.at[i] < dims.rank; i++) {
        dims.at[i] = dim_at(x, perm.at[i]);
        seen |= 1U << perm.at[i];
    }
    if (!REQUIRE(s, perm.count == dims.rank && __builtin_popcount(seen) == dims.rank, "perm must list each axis once"))
        return;
    set_dims(s, 0, &dims);
    if (!elements_tensor(s, x, &t)) return;
    t = tensor_permute(&t, perm.at);
    set_elements_tensor(s, 0, &t);
}

static void transpose_eval(Eval *e) { e->out[0] = tensor_permute(e->in[0], transpose_perm(e->scratch, e->node).at); }

static void expand_shape(Infer *s) {
    Dims dims = dims_of(s->in[0]), sizes;
    Ints result;
    Tensor t;
    if (!need_sizes(s, 1, &sizes)) return;
    broadcast_into(s, &dims, sizes.rank, sizes.at);
    set_dims(s, 0, &dims);
    if (!carries_elements(s, 0, &result) || !elements_tensor(s, s->in[0], &t)) return;
    t = tensor_broadcast(s->scratch, &t, result);
    set_elements_tensor(s, 0, &t);
}

static void expand_eval(Eval *e) {
    if (tensor_count(&e->out[0]) < 0)
        eval_fail(e, "the result is too large");
    else
        e->out[0] = tensor_broadcast(e->keep, e->in[0], tensor_sizes(&e->out[0]));
}

static Value *decompose_expand(Builder *b, Node *n) {
    int rank = rank_of(n->out[0]);
    if (!is_ranked(n) || rank == UNKNOWN_RANK || size_at(n->in[1], 0) < 0) return NULL;
    Value *x = pad_rank_front(b, n->in[0], rank);
    Value *sizes = SIZES(b, filled(b, I64, SIZES(b, rank - size_at(n->in[1], 0)), 1), n->in[1]);
    return rank ? OP(b, Tile, x, Where(b, Equal(b, shape_value(b, x), 1), sizes, 1)) : x;
}

DEFINE_OP(Transpose, "(x: T) {perm?: ints} -> T", .shape = transpose_shape, .eval = transpose_eval, .flags = OP_VIEW);
DEFINE_OP(Expand, "(x: T, shape: i64) -> T", .shape = expand_shape, .eval = expand_eval, .decompose = decompose_expand,
          .flags = OP_VIEW);

/* Blocks of an image move between its channels and its height and width. */

static bool need_blocks(Infer *s) {
    int64_t block = attr_int(s->node, "blocksize");
    return need_choice(s, "mode", "DCR|CRD") && REQUIRE(s, rank_of(s->in[0]) == 4, "the input must have 4 axes") &&
           REQUIRE(s, block > 0 && block <= INT32_MAX, "blocksize cannot be %" PRId64, block);
}

static Dim need_multiple(Infer *s, int axis, int64_t divisor) {
    Dim size = dim_at(s->in[0], axis);
    if (dim_is_static(size) && size.value % divisor) reject(s, "axis %d is not a multiple of %" PRId64, axis, divisor);
    return dim_floor_div(size, dim_of(divisor));
}

static void depth_to_space_shape(Infer *s) {
    if (!need_blocks(s)) return;
    Dims d = dims_of(s->in[0]);
    int64_t k = attr_int(s->node, "blocksize");
    set_shape(s, 0, 4, (Dim[]){d.at[0], need_multiple(s, 1, k * k), dim_times(d.at[2], k), dim_times(d.at[3], k)});
}

static void space_to_depth_shape(Infer *s) {
    if (!need_blocks(s)) return;
    Dims d = dims_of(s->in[0]);
    int64_t k = attr_int(s->node, "blocksize");
    set_shape(s, 0, 4, (Dim[]){d.at[0], dim_times(d.at[1], k * k), need_multiple(s, 2, k), need_multiple(s, 3, k)});
}

static Value *decompose_depth_to_space(Builder *b, Node *n) {
    int64_t k = attr_int(n, "blocksize");
    Value *x = n->in[0], *c = Div(b, size_value(b, x, 1), k * k), *h = size_value(b, x, 2), *w = size_value(b, x, 3);
    Value *moved = attr_is(n, "mode", "DCR")
                       ? permute(b, split_axis(b, x, 1, SIZES(b, k, k, c)), INTS(0, 3, 4, 1, 5, 2))
                       : permute(b, split_axis(b, x, 1, SIZES(b, c, k, k)), INTS(0, 1, 4, 2, 5, 3));
    return reshape_to(b, moved, SIZES(b, size_value(b, x, 0), c, Mul(b, h, k), Mul(b, w, k)));
}

static Value *decompose_space_to_depth(Builder *b, Node *n) {
    int64_t k = attr_int(n, "blocksize");
    Value *x = n->in[0], *h = Div(b, size_value(b, x, 2), k), *w = Div(b, size_value(b, x, 3), k);
    Value *blocks = reshape_to(b, x, SIZES(b, sizes_value(b, x, 0, 2), h, k, w, k));
    Value *moved = permute(b, blocks, attr_is(n, "mode", "DCR") ? INTS(0, 3, 5, 1, 2, 4) : INTS(0, 1, 3, 5, 2, 4));
    return reshape_to(b, moved, SIZES(b, size_value(b, x, 0), Mul(b, size_value(b, x, 1), k * k), h, w));
}

#define BLOCKS "(x: T) {blocksize: int, mode: string = \"DCR\"} -> T"

DEFINE_OP(DepthToSpace, BLOCKS, .shape = depth_to_space_shape, .decompose = decompose_depth_to_space);
DEFINE_OP(SpaceToDepth, BLOCKS, .shape = space_to_depth_shape, .decompose = decompose_space_to_depth);

/* Reading and writing elements by their indices. A negative index counts from the end. */
#include "ops/kernels/lanes.h"

static void gather_elements(Infer *s, int axis) {
    Ints indices, sizes;
    Tensor t;
    if (!carries_elements(s, 0, &sizes) || !elements_tensor(s, s->in[0], &t) ||
        !known_ints(s->scratch, s->in[1], &indices))
        return;
    int64_t *positions = COPY(s->scratch, int64_t, indices.at, indices.count), size = t.sizes[axis];
    for (int64_t i = 0; i < indices.count; i++) {
        if (positions[i] < -size || positions[i] >= size) return; /* The node may lie on a path that is never taken. */
        if (positions[i] < 0) positions[i] += size;
    }
    t = taken(s->scratch, s->scratch, &t, axis, (Ints){positions, indices.count}, NULL);
    set_elements_tensor(s, 0, &t);
}

static void gather_shape(Infer *s) {
    const Value *x = s->in[0], *indices = s->in[1];
    int axis = need_node_axis(s), added = rank_of(indices), rank = rank_of(x) - 1 + added;
    Dim dims[2 * MAX_RANK];
    for (int i = 0; i < rank; i++)
        dims[i] = i < axis ? dim_at(x, i) : i < axis + added ? dim_at(indices, i - axis) : dim_at(x, i - added + 1);
    set_shape(s, 0, rank, dims);
    gather_elements(s, axis);
}

/* Where indices lead, in the data seen as rows: its first `axes` axes as one, by all the rest. */
typedef struct {
    int axes;
    int64_t *rows, count;
} Targets;

static Targets indices_as_targets(Eval *e, int axes) {
    int64_t count = tensor_count(e->in[1]);
    return (Targets){.axes = axes, .rows = COPY(e->scratch, int64_t, in_ints(e, 1), count), .count = count};
}

static void take_into_output(Eval *e, const Tensor *from, int axis, Targets targets) {
    if (failed(e->cx)) return;
    Tensor t = taken(e->keep, e->scratch, from, axis, (Ints){targets.rows, targets.count}, NULL);
    e->out[0] = tensor_reshape(e->keep, &t, tensor_sizes(&e->out[0]));
}

static void gather_eval(Eval *e) {
    int axis = node_axis(e->node);
    Targets targets = indices_as_targets(e, 1);
    for (int64_t i = 0; i < targets.count; i++) wrap_index(e, &targets.rows[i], e->in[0]->sizes[axis]);
    take_into_output(e, e->in[0], axis, targets);
}

DEFINE_OP(Gather, "(x: T, indices: i32|i64) {axis: int = 0} -> T", .shape = gather_shape, .eval = gather_eval);

/* The Elements forms have an index for one axis of each element, and the ND forms one for each leading axis. */

static bool need_element_indices(Infer *s) {
    const Value *x = s->in[0], *indices = s->in[1];
    int axis = need_node_axis(s);
    if (!REQUIRE(s, rank_of(indices) == rank_of(x), "the data and the indices differ in rank")) return false;
    for (int i = 0; i < rank_of(x); i++)
        if (i != axis && dim_less(dim_at(x, i), dim_at(indices, i)))
            return reject(s, "the indices are longer than the data on axis %d", i);
    return true;
}

/* The shape of what the indices pick. False where its rank is not known. */
static bool picked_shape(Infer *s, Dim dims[static 2 * MAX_RANK], int *rank) {
    const Value *x = s->in[0], *indices = s->in[1];
    int64_t batch = attr_if_any(s->node, "batch_dims")->i, depth = size_at(indices, -1);
    if (!REQUIRE(s, batch >= 0 && batch < rank_of(indices) && batch <= rank_of(x), "there are too few axes"))
        return false;
    if (depth < 0 || !REQUIRE(s, depth <= rank_of(x) - batch, "an index has more parts than there are axes"))
        return false;
    *rank = 0;
    for (int i = 0; i < rank_of(indices) - 1; i++)
        dims[(*rank)++] =
            i < batch ? need_same(s, dim_at(indices, i), dim_at(x, i), "the batch sizes") : dim_at(indices, i);
    for (int64_t i = batch + depth; i < rank_of(x); i++) dims[(*rank)++] = dim_at(x, i);
    return true;
}

static Targets element_targets(Eval *e) {
    const Tensor *x = e->in[0], *indices = e->in[1];
    int axis = node_axis(e->node);
    int64_t place[MAX_RANK] = {0};
    Targets t = indices_as_targets(e, x->rank);
    for (int64_t i = 0; i < t.count && wrap_index(e, &t.rows[i], x->sizes[axis]); i++) {
        int64_t index = t.rows[i];
        t.rows[i] = 0;
        for (int k = 0; k < x->rank; k++) t.rows[i] = t.rows[i] * x->sizes[k] + (k == axis ? index : place[k]);
        for (int k = x->rank - 1; k >= 0 && ++place[k] == indices->sizes[k]; k--) place[k] = 0;
    }
    return t;
}

static Targets nd_targets(Eval *e) {
    const Tensor *x = e->in[0], *indices = e->in[1];
    const int64_t *parts = in_ints(e, 1);
    int batch = (int)attr_if_any(e->node, "batch_dims")->i, depth = (int)indices->sizes[indices->rank - 1];
    int64_t count = checked_count((Ints){indices->sizes, indices->rank - 1});
    int64_t per_batch = checked_count((Ints){indices->sizes + batch, indices->rank - 1 - batch});
    Targets t = {.axes = batch + depth, .rows = NEW(e->scratch, int64_t, count), .count = count};
    for (int64_t i = 0; i < count; i++) {
        t.rows[i] = i / per_batch;
        for (int k = batch; k < t.axes; k++) {
            int64_t index = *parts++;
            if (!wrap_index(e, &index, x->sizes[k])) return t;
            t.rows[i] = t.rows[i] * x->sizes[k] + index;
        }
    }
    return t;
}

static Targets targets_of(Eval *e) {
    return AMONG(e->node->op, &op_GatherElements, &op_ScatterElements) ? element_targets(e) : nd_targets(e);
}

static int64_t row_width(const Tensor *x, Targets t) {
    return checked_count((Ints){x->sizes + t.axes, x->rank - t.axes});
}

static void gather_elements_shape(Infer *s) {
    if (need_element_indices(s)) set_shape_like(s, 0, s->in[1]);
}

static void gather_nd_shape(Infer *s) {
    Dim dims[2 * MAX_RANK];
    int rank;
    if (picked_shape(s, dims, &rank)) set_shape(s, 0, rank, dims);
}

static void gather_rows_eval(Eval *e) {
    const Tensor *x = e->in[0];
    Targets targets = targets_of(e);
    Tensor rows =
        tensor_reshape(e->scratch, x, INTS(checked_count((Ints){x->sizes, targets.axes}), row_width(x, targets)));
    take_into_output(e, &rows, 0, targets);
}

/* ND indices that reach the same elements as those of an Elements node. */
static Value *full_indices(Builder *b, const Node *n) {
    Value *indices = cast_to(b, n->in[1], I64), *parts[MAX_RANK];
    for (int i = 0; i < rank_of(indices); i++)
        parts[i] = i == node_axis(n) ? indices : Expand(b, index_along(b, indices, i), shape_value(b, indices));
    return stack(b, (Values){parts, rank_of(indices)}, rank_of(indices));
}

static Value *decompose_gather_elements(Builder *b, Node *n) {
    return is_ranked(n) ? OP(b, GatherND, n->in[0], full_indices(b, n)) : NULL;
}

/* The row that each ND index reaches; a batch axis is indexed by its own position. */
static Value *row_numbers(Builder *b, Value *x, Value *indices, int batch) {
    Value *row = NULL;
    for (int k = 0; k < batch + size_at(indices, -1); k++) {
        Value *size = size_value(b, x, k), *part = cast_to(b, select_index(b, indices, -1, max_int(k - batch, 0)), I64);
        part = k < batch ? index_along(b, part, k) : Where(b, Less(b, part, 0), Add(b, part, size), part);
        row = row ? Add(b, Mul(b, row, size), part) : part;
    }
    return row;
}

static Value *decompose_gather_nd(Builder *b, Node *n) {
    int64_t batch = attr_int(n, "batch_dims"), depth = size_at(n->in[1], -1);
    if (!is_ranked(n) || depth < 1) return NULL;
    return OP(b, Gather, merge_axes(b, n->in[0], 0, batch + depth), row_numbers(b, n->in[0], n->in[1], (int)batch));
}

DEFINE_OP(GatherElements, "(x: T, indices: i32|i64) {axis: int = 0} -> T", .shape = gather_elements_shape,
          .eval = gather_rows_eval, .decompose = decompose_gather_elements);
DEFINE_OP(GatherND, "(x: T, indices: i32|i64) {batch_dims: int = 0} -> T", .shape = gather_nd_shape,
          .eval = gather_rows_eval, .decompose = decompose_gather_nd);

/* Scatters. Without a reduction, the last update of an element wins. */

static void scatter_shape(Infer *s) {
    const Value *updates = s->in[2];
    Dim dims[2 * MAX_RANK] = {0};
    Type expected = tensor_type(NO_DTYPE, UNKNOWN_RANK, dims);
    need_choice(s, "reduction", "none|add|mul|max|min|mean");
    same_shape(s);
    if (s->node->op == &op_ScatterND)
        picked_shape(s, dims, &expected.rank);
    else if (need_element_indices(s))
        expected = tensor_type(NO_DTYPE, rank_of(s->in[1]), s->in[1]->type->dims);
    if (!types_compatible(&expected, updates->type))
        reject(s, "the updates do not have the shape that the indices pick");
}

typedef struct {
    const char *name;
    const Reducer *reducer;
    const Op *pairwise, *reduce;
} Combination;

static const Combination *combination_of(const Node *n) {
    static const Combination ALL[] = {
        {.name = "add", .reducer = &SUM_REDUCER, .pairwise = &op_Add, .reduce = &op_ReduceSum},
        {.name = "mul", .reducer = &PRODUCT_REDUCER, .pairwise = &op_Mul, .reduce = &op_ReduceProd},
        {.name = "max", .reducer = &MAX_REDUCER, .pairwise = &op_Max, .reduce = &op_ReduceMax},
        {.name = "min", .reducer = &MIN_REDUCER, .pairwise = &op_Min, .reduce = &op_ReduceMin},
    };
    for (int i = 0; i < COUNT_OF(ALL); i++)
        if (attr_is(n, "reduction", ALL[i].name)) return &ALL[i];
    return NULL;
}

static void combine_row(const Reducer *r, DType dtype, void *row, const void *update, int64_t width) {
    double *reals = row;
    int64_t *integers = row, flip = order_flip(r, dtype);
    for (int64_t i = 0; i < width; i++) {
        if (is_float(dtype))
            reals[i] = r->real(reals[i], ((const double *)update)[i]);
        else
            integers[i] = flip ^ r->integer(flip ^ integers[i], flip ^ ((const int64_t *)update)[i]);
    }
}

static void scatter_eval(Eval *e) {
    const Tensor *x = e->in[0];
    const Combination *c = combination_of(e->node);
    if ((e->declined = attr_is(e->node, "reduction", "mean"))) return;
    Targets targets = targets_of(e);
    if (failed(e->cx) || (c && !need_numbers(e, x->dtype))) return;
    DType working = !c ? x->dtype : is_float(x->dtype) ? F64 : I64;
    int64_t width = row_width(x, targets), bytes = width * (int64_t)dtype_size(working);
    const uint8_t *update = tensor_elements(e->scratch, e->in[2], working);
    uint8_t *y = out_as(e, 0, working);
    tensor_read(e->scratch, x, working, y);
    for (int64_t i = 0; i < targets.count; i++, update += bytes) {
        if (c)
            combine_row(c->reducer, x->dtype, y + targets.rows[i] * bytes, update, width);
        else
            memcpy(y + targets.rows[i] * bytes, update, (size_t)bytes);
    }
}

/* The old value counts as one of the group, and a mean of integers rounds down. */
static Value *scattered_mean(Builder *b, const Node *n) {
    bool real = is_float(dtype_of(n->in[0]));
    DType dtype = real ? dtype_of(at_least_f32(b, n->in[0])) : dtype_of(n->in[0]) == U64 ? U64 : I64;
    Value *x = cast_to(b, n->in[0], dtype), *updates = cast_to(b, n->in[2], dtype);
    Attr add = ATTR("reduction", "add");
    Value *count = APPLY(b, n->op, filled_like(b, x, 1), n->in[1], filled_like(b, updates, 1), n->attrs, add);
    return as_result(
        b, n, APPLY(b, real ? &op_Div : &op_FloorDiv, APPLY(b, n->op, x, n->in[1], updates, n->attrs, add), count));
}

static Value *decompose_scatter_elements(Builder *b, Node *n) {
    if (attr_is(n, "reduction", "mean")) return scattered_mean(b, n);
    return is_ranked(n) ? OP(b, ScatterND, n->in[0], full_indices(b, n), n->in[2], *attr_of(n, "reduction")) : NULL;
}

/* Every row looks at every update, which is slow, but right however often an index repeats. */
static Value *decompose_scatter_nd(Builder *b, Node *n) {
    const Combination *c = combination_of(n);
    int64_t depth = size_at(n->in[1], -1);
    if (attr_is(n, "reduction", "mean")) return scattered_mean(b, n);
    if (!c || !is_ranked(n) || depth < 1) return NULL;
    Value *x = n->in[0], *rows = merge_axes(b, x, 0, depth), *targets = row_numbers(b, x, n->in[1], 0);
    Value *updates = Unsqueeze(b, merge_axes(b, n->in[2], 0, rank_of(targets)), INTS(1));
    targets = pad_rank_back(b, merge_axes(b, targets, 0, rank_of(targets)), rank_of(updates));
    Value *neutral = is_float(dtype_of(x)) ? scalar_float(b, dtype_of(x), c->reducer->start)
                                           : scalar_int(b, dtype_of(x), integer_start(c->reducer, dtype_of(x)));
    Value *offered = Where(b, Equal(b, targets, index_along(b, rows, 0)), updates, neutral);
    return reshape_to(b, APPLY(b, c->pairwise, rows, reduce_axes(b, c->reduce, offered, INTS(0), false)),
                      shape_value(b, x));
}

DEFINE_OP(ScatterElements, "(x: T, indices: i32|i64, updates: T) {axis: int = 0, reduction: string = \"none\"} -> T",
          .shape = scatter_shape, .eval = scatter_eval, .decompose = decompose_scatter_elements);
DEFINE_OP(ScatterND, "(x: T, indices: i32|i64, updates: T) {reduction: string = \"none\"} -> T", .shape = scatter_shape,
          .eval = scatter_eval, .decompose = decompose_scatter_nd);

/* Ops that only compute indices for the ones above. */

static void tensor_scatter_shape(Infer *s) {
    const Value *cache = s->in[0], *update = s->in[1];
    int axis = need_node_axis(s);
    need_choice(s, "mode", "linear|circular");
    if (!REQUIRE(s, axis > 0, "axis 0 is the batch") ||
        !REQUIRE(s, rank_of(update) == rank_of(cache), "the ranks differ"))
        return;
    for (int i = 0; i < rank_of(cache); i++)
        if (i != axis) need_same(s, dim_at(cache, i), dim_at(update, i), "the other sizes");
    if (dim_less(dim_at(cache, axis), dim_at(update, axis))) reject(s, "the update is longer than the cache");
    if (s->in[2] && need_vector(s, 2)) need_same(s, count_of(s->in[2]), dim_at(cache, 0), "the batch sizes");
    same_shape(s);
}

static Value *decompose_tensor_scatter(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    int axis = node_axis(n);
    Value *cache = n->in[0], *update = n->in[1], *rows = slice_ints(b, shape_value(b, update), 0, 0, axis + 1, 1);
    Value *parts[MAX_RANK];
    for (int i = 0; i <= axis; i++) {
        Value *part = pad_rank_back(b, iota(b, size_value(b, update, i)), axis + 1 - i);
        if (i == axis && n->in[2]) part = Add(b, part, pad_rank_back(b, n->in[2], axis + 1));
        if (i == axis && attr_is(n, "mode", "circular")) part = OP(b, Mod, part, size_value(b, cache, axis));
        parts[i] = Expand(b, part, rows);
    }
    return OP(b, ScatterND, cache, stack(b, (Values){parts, axis + 1}, axis + 1), update);
}

static void reverse_sequence_shape(Infer *s) {
    int64_t batch = attr_int(s->node, "batch_axis"), time = attr_int(s->node, "time_axis");
    if (!REQUIRE(s, (batch == 0 || batch == 1) && time == 1 - batch, "the batch and time axes must be 0 and 1")) return;
    if (!need_least_rank(s, 0, 2) || !need_vector(s, 1)) return;
    need_same(s, count_of(s->in[1]), dim_at(s->in[0], batch), "the batch sizes");
    same_shape(s);
}

static Value *decompose_reverse_sequence(Builder *b, Node *n) {
    Value *x = swap_axes(b, n->in[0], 0, attr_int(n, "batch_axis")), *time = iota(b, size_value(b, x, 1));
    Value *lengths = pad_rank_back(b, n->in[1], 2);
    Value *source = Where(b, Less(b, time, lengths), Sub(b, Sub(b, lengths, 1), time), time);
    Value *reversed = OP(b, GatherND, x, Unsqueeze(b, source, INTS(2)), ATTR("batch_dims", 1));
    return swap_axes(b, reversed, 0, attr_int(n, "batch_axis"));
}

DEFINE_OP(TensorScatter, "(cache: T, update: T, write_indices?: i64) {axis: int = -2, mode: string = \"linear\"} -> T",
          .shape = tensor_scatter_shape, .decompose = decompose_tensor_scatter);
DEFINE_OP(ReverseSequence, "(x: T, sequence_lens: i64) {batch_axis: int = 1, time_axis: int = 0} -> T",
          .shape = reverse_sequence_shape, .decompose = decompose_reverse_sequence);

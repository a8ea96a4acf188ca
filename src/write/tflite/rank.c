/* Fewer axes, for kernels that take only so many. Neighbouring axes that a node treats alike are merged. What is still
 * too many is broadcast beforehand, or done one axis at a time. */
#include "ops/nn_shared.h"
#include "ops/query/grouping.h"
#include "passes/layout/shuffle.h"
#include "write/tflite/devices.h"
#include "write/tflite/rules.h"

/* The shape that `sizes`, one for each of `rank` axes, have when they are merged. */
static Value *merged_shape(Builder *b, const Grouping *groups, Value *const *sizes, int rank) {
    Value *merged[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++) merged[groups->of[i]] = times_optional(b, sizes[i], merged[groups->of[i]]);
    return join_sizes(b, (Values){merged, groups->rank});
}

/* `x` has the last of `rank` axes. */
static Value *regroup(Builder *b, const Grouping *groups, Value *x, int rank) {
    Dims own = dims_of(x), dims = grouped_dims(groups, &own);
    if (is_static(x) && !is_constant(x) && !dim_is(count_of(x), 0)) return reshape_dims(b, NULL, x, &dims);
    Value *sizes[MAX_RANK] = {0};
    for (int i = 0; i < rank; i++)
        sizes[i] = i < rank - rank_of(x) ? scalar_int(b, I64, 1) : size_value(b, x, i - rank);
    Value *merged = reshape_to(b, x, merged_shape(b, groups, sizes, rank));
    return is_constant(x) ? weights_of(b, merged) : merged;
}

static Value *transpose_in_steps(Builder *b, Value *x, Ints perm) {
    int64_t first[MAX_RANK], rest[MAX_RANK];
    bool is_last = true;
    split_permutation(perm, first, rest);
    for (int64_t i = 0; i < perm.count; i++) is_last &= rest[i] == i;
    x = permute(b, x, (Ints){first, perm.count});
    return is_last ? x : transpose_in_steps(b, x, (Ints){rest, perm.count});
}

static Value *reduce_transpose(Builder *b, const Node *n, int most) {
    Value *x = n->in[0];
    Dims dims = dims_of(x);
    Ints perm = transpose_perm(b->arena, n);
    int64_t factor_of[MAX_RANK];
    Shuffle s = merged_shuffle(&dims, perm.at, factor_of);
    if (s.count == dims.rank) return dims.rank > most ? transpose_in_steps(b, x, perm) : NULL;
    Grouping groups = {.rank = (int)s.count, .axes = dims.rank};
    for (int i = 0; i < dims.rank; i++) groups.of[i] = (int)factor_of[i];
    Value *moved = s.count < 2 ? x : permute(b, regroup(b, &groups, x, dims.rank), (Ints){s.perm, s.count});
    return reshape_to(b, moved, OP(b, Gather, shape_value(b, x), constant_ints(b, perm)));
}

static bool are_alike(const Node *n, const Frame *f, int first, int second) {
    AxisSet named = axis_set(f->named);
    if (has_axis(f->whole, first) || has_axis(f->whole, second)) return false;
    if (has_axis(named, first) != has_axis(named, second)) return false;
    for (int i = 0; i < f->input_count; i++) {
        Dims dims = n->in[i] ? frame_dims(f, n->in[i]) : (Dims){0};
        if (dims.rank && dim_is(dims.at[first], 1) != dim_is(dims.at[second], 1)) return false;
    }
    return true;
}

/* It merges no more than it must, so that neighbouring nodes tend to agree on a shape. */
static Grouping group_frame(const Node *n, const Frame *f) {
    AxisSet matters = f->spread | axis_set(f->named);
    int kinds[MAX_RANK] = {0};
    int last = -1;
    for (int axis = 0; axis < f->rank; axis++) {
        kinds[axis] = IDLE;
        if (!has_axis(matters, axis)) continue;
        kinds[axis] = last >= 0 && are_alike(n, f, last, axis) ? kinds[last] : axis;
        last = axis;
    }
    return group_axes(f->rank, kinds, GPU_AXES);
}

/* A size of the result that the node does not decide itself is that of any input that is not broadcast. */
static Value *result_size(Builder *b, const Node *n, const Frame *f, int axis) {
    Dim size = frame_dims(f, n->out[0]).at[axis];
    for (int i = 0; !dim_is_static(size) && i < f->input_count; i++)
        if (n->in[i] && !dim_is(frame_dims(f, n->in[i]).at[axis], 1)) return size_value(b, n->in[i], axis - f->rank);
    return scalar_int(b, I64, size.value);
}

static Value *merge_frame(Builder *b, const Node *n, const Frame *f, const Grouping *groups) {
    Value **in = COPY(b->arena, Value *, n->in, f->input_count), *sizes[MAX_RANK];
    for (int i = 0; i < f->input_count; i++)
        if (in[i] && (!i || rank_of(in[i]))) in[i] = regroup(b, groups, in[i], f->rank);
    int64_t named[MAX_RANK], count = 0;
    for (const int64_t *axis = f->named.at; axis < f->named.at + f->named.count; axis++)
        if (!has_axis(axis_set((Ints){named, count}), groups->of[*axis])) named[count++] = groups->of[*axis];
    for (int i = 0; i < f->rank; i++) sizes[i] = result_size(b, n, f, i);
    Value *shape = takes_sizes(f) ? merged_shape(b, groups, sizes, f->rank) : NULL;
    Node *copy = reframe(b, n, f, (Values){in, f->input_count}, (Ints){named, count}, shape);
    if (!copy) return b->model->poison;
    for (int i = 0; i < f->rank; i++) {
        if (rank_of(n->out[0]) < f->rank && has_axis(axis_set(f->named), i))
            sizes[i] = NULL;
        else if (has_axis(f->whole, i) && !dim_is_static(frame_dims(f, n->out[0]).at[i]))
            sizes[i] = size_value(b, copy->out[0], groups->of[i]);
    }
    return reshape_to(b, copy->out[0], join_sizes(b, (Values){sizes, f->rank}));
}

/* The result's shape is that of any input broadcast against all the others. */
static Value *broadcast_inputs(Builder *b, const Node *n) {
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 1; i < n->in_count; i++) in[0] = Expand(b, in[0], shape_value(b, in[i]));
    Value *shape = shape_value(b, in[0]);
    for (int i = 0; i < n->in_count; i++) in[i] = reshape_ints(b, i ? Expand(b, in[i], shape) : in[i], INTS(-1));
    return reshape_to(b, APPLY(b, n->op, ((Values){in, n->in_count}), n->attrs), shape);
}

/* The entries of a Slice's or a Pad's lists that belong to its `k`th axis. */
static Value *entry_of(Builder *b, Value *list, int64_t k, int64_t count) {
    return list ? slice_ints(b, list, 0, k, INT64_MAX, count) : NULL;
}

static Value *axis_by_axis(Builder *b, const Node *n, Ints axes) {
    Value *x = n->in[0];
    for (int64_t k = 0, count = axes.count; k < count; k++) {
        Value *first = entry_of(b, n->in[1], k, count), *y;
        if (n->op == &op_Pad)
            y = OP(b, Pad, x, first, n->in[2], INTS(axes.at[k]), n->attrs);
        else
            y = OP(b, Slice, x, first, entry_of(b, n->in[2], k, count), INTS(axes.at[k]),
                   entry_of(b, n->in[4], k, count));
        x = y;
    }
    return x;
}

static Value *reduce_in_steps(Builder *b, const Node *n, Ints axes) {
    Value *x = n->in[0];
    for (int64_t k = 0; k < axes.count; k++) x = reduce_axes(b, n->op, x, INTS(axes.at[k]), true);
    return attr_int(n, "keepdims") ? x : Squeeze(b, x, axes);
}

/* How many runs of neighbouring axes broadcast. */
static int broadcast_runs(const Node *n) {
    int runs = 0;
    for (int axis = -rank_of(n->out[0]), last = -1; axis < 0; axis++) {
        int side = -1;
        for (int i = 0; i < 2; i++)
            if (rank_of(n->in[i]) < -axis || !dim_equal(dim_at(n->in[i], axis), dim_at(n->out[0], axis))) side = i;
        if (size_at(n->out[0], axis) == 1) continue;
        runs += side >= 0 && side != last;
        last = side;
    }
    return runs;
}

/* The oldest MUL aborts beyond four axes, but for its quick way with floats. */
int most_axes(const Job *job, const Node *n, const Row *row) {
    if (keeps_to_device(job, n) && !only_reshapes(n)) return GPU_AXES;
    if (n->op == &op_Mul && broadcast_runs(n) > (dtype_of(n->out[0]) == F32)) return GPU_AXES;
    return row->most_axes ? row->most_axes : MAX_RANK;
}

Value *reduce_rank(Builder *b, Node *n, const Row *row) {
    int rank = rank_of_node(n), most = most_axes(job_of(b), n, row);
    if (rank <= GPU_AXES) return NULL;
    if (n->op == &op_Transpose) return reduce_transpose(b, n, most);
    Frame f;
    Dims dims = dims_of(n->out[0]);
    bool framed = n->out_count == 1 && frame_of(b->arena, n, &f) && (!takes_sizes(&f) || is_static(n->out[0]));
    DTypes dtypes = DTYPE_BIT(dtype_of(n->in[0])) | DTYPE_BIT(dtype_of(n->out[0]));
    bool worthwhile = rank > most || (!(dtypes & ~MOVABLE) && fixed_shape(&dims, (int64_t[MAX_RANK]){0}));
    Grouping groups = framed ? group_frame(n, &f) : (Grouping){.rank = rank};
    if (framed && groups.rank < f.rank && groups.rank <= most && worthwhile) return merge_frame(b, n, &f, &groups);
    if (rank <= most) return NULL;
    if (framed && (n->op == &op_Slice || n->op == &op_Pad)) return axis_by_axis(b, n, f.named);
    if (n->op->flags & OP_POINTWISE) return broadcast_inputs(b, n);
    if (framed && f.named.count > 1 && starts_with(n->op->name, "Reduce")) return reduce_in_steps(b, n, f.named);
    return refuse(b, "its kernel takes at most %d axes; merge axes in the model", most);
}

/* Fewer axes, for kernels that take only so many. Neighbouring axes that a node treats alike are merged. What is still
 * too many is broadcast beforehand, or done one axis at a time. */
#include "passes/layout_shuffle.h"
#include "write/tflite/rules.h"

/* The GPU delegate's limit, which is kept wherever merging is enough. */
enum { GPU_AXES = 4 };

static Value *transpose_in_steps(Builder *b, Value *x, Ints perm) {
    for (int i = 0; i < perm.count; i++) {
        int64_t place = perm.at[i];
        for (int done = 0; done < i; done++) place += perm.at[done] > perm.at[i];
        x = move_axis(b, x, place, i);
    }
    return x;
}

static Value *reduce_transpose(Builder *b, const Node *n, const SizeTable *sizes, int most) {
    Dims dims = dims_of(n->in[0]), result = dims_of(n->out[0]);
    Ints perm = transpose_perm(b->arena, n);
    Shuffle s = merged_shuffle(&dims, perm.at);
    if (s.count == dims.rank) return dims.rank > most ? transpose_in_steps(b, n->in[0], perm) : NULL;
    Dims merged = {(int)s.count};
    memcpy(merged.at, s.sizes, sizeof merged.at);
    return reshape_dims(b, sizes, permute(b, reshape_dims(b, sizes, n->in[0], &merged), (Ints){s.perm, s.count}),
                        &result);
}

/* For each axis, which merged axis it joins. */
typedef struct {
    int count;
    int64_t of[MAX_RANK];
} Groups;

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

/* Merging starts at the front and does no more than it must, so that neighbouring nodes tend to agree on a shape. */
static Groups group_axes(const Node *n, const Frame *f) {
    AxisSet matters = f->spread | axis_set(f->named);
    Groups groups = {1};
    for (int axis = 1, last = has_axis(matters, 0) ? 0 : -1; axis < f->rank; axis++) {
        bool may_join = last < 0 || !has_axis(matters, axis) || are_alike(n, f, last, axis);
        if (!may_join || groups.count + f->rank - axis <= GPU_AXES) groups.count++, last = -1;
        if (has_axis(matters, axis)) last = axis;
        groups.of[axis] = groups.count - 1;
    }
    return groups;
}

static Dims merged_dims(const Frame *f, const Groups *groups, const Value *v) {
    Dims dims = frame_dims(f, v), merged = {groups->count};
    for (int i = 0; i < merged.rank; i++) merged.at[i] = dim_of(1);
    for (int i = 0; i < f->rank; i++) merged.at[groups->of[i]] = dim_mul(merged.at[groups->of[i]], dims.at[i]);
    return merged;
}

static Value *merge_frame(Builder *b, const Node *n, const Frame *f, const Groups *groups, const SizeTable *sizes) {
    Value **in = COPY(b->arena, Value *, n->in, f->input_count);
    for (int i = 0; i < f->input_count; i++) {
        if (!in[i] || (i && !rank_of(in[i]))) continue;
        Dims dims = merged_dims(f, groups, in[i]);
        in[i] = reshape_dims(b, sizes, in[i], &dims);
    }
    int64_t named[MAX_RANK], count = 0;
    for (int64_t k = 0; k < f->named.count; k++)
        if (!has_axis(axis_set((Ints){named, count}), groups->of[f->named.at[k]]))
            named[count++] = groups->of[f->named.at[k]];
    Dims merged = merged_dims(f, groups, n->out[0]), result = dims_of(n->out[0]);
    Value *shape = takes_sizes(f) ? read_sizes(b, sizes, &merged) : NULL;
    Node *copy = reframe(b, n, f, (Values){in, f->input_count}, (Ints){named, count}, shape);
    if (!copy) return b->model->poison;
    if (rank_of(copy->out[0]) == merged.rank) value_set_type(b->model, copy->out[0], with_dims(n->out[0], &merged));
    SizeTable after = *sizes;
    offer_sizes(&after, copy->out[0]);
    return reshape_dims(b, &after, copy->out[0], &result);
}

/* The result's shape is that of any input broadcast against all the others. */
static Value *broadcast_inputs(Builder *b, const Node *n) {
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 1; i < n->in_count; i++) in[0] = Expand(b, in[0], shape_value(b, in[i]));
    Dims flat = {1, {count_of(n->out[0])}};
    Value *shape = shape_value(b, in[0]);
    for (int i = 0; i < n->in_count; i++) in[i] = reshape_ints(b, i ? Expand(b, in[i], shape) : in[i], INTS(-1));
    Value *y = APPLY(b, n->op, ((Values){in, n->in_count}), n->attrs);
    return reshape_to(b, y->producer ? typed(b, y, with_dims(y, &flat)) : y, shape);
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

Value *reduce_rank(Builder *b, Node *n, const Row *row) {
    int rank = n->in_count ? (int)max_int(rank_of(n->in[0]), rank_of(n->out[0])) : 0;
    int most = row->most_axes ? row->most_axes : MAX_RANK;
    if (rank <= GPU_AXES || only_reshapes(n)) return NULL;
    SizeTable sizes = {{.arena = b->arena}};
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i]) offer_sizes(&sizes, n->in[i]);
    if (n->op == &op_Transpose) return reduce_transpose(b, n, &sizes, most);
    Frame f;
    bool framed = n->out_count == 1 && frame_of(b->arena, n, &f), fits = rank <= most;
    Groups groups = framed ? group_axes(n, &f) : (Groups){rank};
    bool sized = can_read_shape(&sizes, b->graph, n->out[0]) || (!fits && !takes_sizes(&f));
    if (framed && sized && groups.count < rank && groups.count <= most) return merge_frame(b, n, &f, &groups, &sizes);
    if (fits) return NULL;
    if (framed && (n->op == &op_Slice || n->op == &op_Pad)) return axis_by_axis(b, n, f.named);
    if (n->op->flags & OP_POINTWISE) return broadcast_inputs(b, n);
    return refuse(b, "its kernel takes at most %d axes", most);
}

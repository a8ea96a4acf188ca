/* Ops that find elements: the extreme ones, the distinct ones, and those that are not zero. Ties go to the lower index,
 * and NaN is larger than all else. */
#include "ops/kernels/lanes.h"

#include <stdlib.h>

static void arg_shape(Infer *s) {
    Dims dims = {0};
    int axis = need_node_axis(s);
    for (int i = 0; i < rank_of(s->in[0]); i++)
        if (i != axis || attr_int(s->node, "keepdims"))
            dims.at[dims.rank++] = i == axis ? dim_of(1) : dim_at(s->in[0], i);
    set_dims(s, 0, &dims);
}

/* As in NumPy and PyTorch, ArgMin finds a NaN too. */
static void arg_eval(Eval *e) {
    Lanes l = lanes_along(e, node_axis(e->node));
    bool smallest = e->node->op == &op_ArgMin, last = attr_int(e->node, "select_last_index");
    int64_t *y = out_ints(e, 0);
    if (l.count && !l.length && !eval_fail(e, "the axis is empty")) return;
    for (int64_t lane = 0; lane < l.count; lane++) {
        int64_t *keys = lane_keys(&l, lane), best = 0;
        for (int64_t i = 0; i < l.length; i++) {
            if (smallest && !(is_float(l.dtype) && keys[i] == INT64_MAX)) keys[i] = ~keys[i];
            if (keys[i] > keys[best] || (last && keys[i] == keys[best])) best = i;
        }
        y[lane] = best;
    }
}

static Value *decompose_arg(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    int axis = node_axis(n);
    Value *x = n->in[0], *last = Sub(b, size_value(b, x, axis), 1);
    if (attr_int(n, "select_last_index")) {
        Value *reversed = slice_axis(b, x, axis, NULL, NULL, -1);
        return Sub(b, last, APPLY(b, n->op, reversed, n->attrs, ATTR("select_last_index", 0)));
    }
    Value *found =
        Equal(b, x, reduce_axes(b, n->op == &op_ArgMax ? &op_ReduceMax : &op_ReduceMin, x, INTS(axis), true));
    if (is_float(dtype_of(x))) found = Or(b, found, IsNaN(b, x));
    return reduce_axes(b, &op_ReduceMin, Where(b, found, index_along(b, x, axis), last), INTS(axis),
                       attr_int(n, "keepdims"));
}

#define ARG_EXTREME "(x: T) {axis: int = 0, keepdims: int = 1, select_last_index: int = 0} -> i64; T: number|bool"

DEFINE_OP(ArgMax, ARG_EXTREME, .shape = arg_shape, .eval = arg_eval, .decompose = decompose_arg);
DEFINE_OP(ArgMin, ARG_EXTREME, .shape = arg_shape, .eval = arg_eval, .decompose = decompose_arg);

/* Sorting. */

typedef struct {
    const int64_t *keys;
    int64_t length, index;
} Entry;

static int compare_keys(const Entry *a, const Entry *b) {
    for (int64_t i = 0; i < a->length; i++)
        if (a->keys[i] != b->keys[i]) return a->keys[i] < b->keys[i] ? -1 : 1;
    return 0;
}

static int compare_entries(const void *left, const void *right) {
    const Entry *a = left, *b = right;
    int order = compare_keys(a, b);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* Orders `count` runs of `length` keys each. */
static void sort_entries(Entry *entries, const int64_t *keys, int64_t count, int64_t length) {
    for (int64_t i = 0; i < count; i++) entries[i] = (Entry){.keys = keys + i * length, .length = length, .index = i};
    qsort(entries, (size_t)count, sizeof *entries, compare_entries);
}

static void top_k_shape(Infer *s) {
    int axis = need_node_axis(s);
    Dim k = scalar_dim(s, 1);
    if (dim_less(dim_at(s->in[0], axis), k)) reject(s, "k is larger than the axis");
    for (int i = 0; i < 2; i++) set_shape_but(s, i, axis, k);
}

/* The result is sorted even where it need not be. */
static void top_k_eval(Eval *e) {
    AxisSet axis = 1U << node_axis(e->node);
    Lanes l = lanes_of(e, axis), values = out_lanes(e, 0, axis), indices = out_lanes(e, 1, axis);
    Entry *entries = NEW(e->scratch, Entry, l.count ? l.length : 0);
    int64_t size = (int64_t)dtype_size(l.dtype), flip = attr_int(e->node, "largest") ? -1 : 0;
    uint8_t *value = (uint8_t *)values.data;
    for (int64_t lane = 0; lane < l.count && values.length; lane++) {
        int64_t *keys = lane_keys(&l, lane);
        for (int64_t i = 0; i < l.length; i++) keys[i] ^= flip;
        sort_entries(entries, keys, l.length, 1);
        for (int64_t i = 0; i < values.length; i++, value += size) {
            keys[i] = entries[i].index;
            memcpy(value, l.data + (lane * l.length + keys[i]) * size, (size_t)size);
        }
        store_lane(&indices, lane, I64, keys);
    }
}

DEFINE_OP(TopK, "(x: T, k: i64) {axis: int = -1, largest: int = 1, sorted: int = 1} -> T, i64; T: number|bool",
          .shape = top_k_shape, .eval = top_k_eval);

static void unique_shape(Infer *s) {
    bool flat = !has_attr(s->node, "axis");
    int axis = flat ? 0 : need_node_axis(s);
    if (flat)
        set_rank(s, 0, 1);
    else
        set_shape_but(s, 0, axis, dim_unknown());
    set_rank(s, 1, 1);
    set_shape(s, 2, 1, (Dim[]){flat ? count_of(s->in[0]) : dim_at(s->in[0], axis)});
    set_rank(s, 3, 1);
}

/* Gives each lane the number of its group of equals, and each group its first lane. Returns how many there are. */
static int64_t group_lanes(Eval *e, const Lanes *l, int64_t *group, int64_t *first) {
    int64_t *keys = NEW(e->scratch, int64_t, l->count * l->length), *leader = NEW(e->scratch, int64_t, l->count),
            count = 0;
    Entry *entries = NEW(e->scratch, Entry, l->count);
    for (int64_t i = 0; i < l->count; i++)
        memcpy(keys + i * l->length, lane_keys(l, i), (size_t)l->length * sizeof *keys);
    sort_entries(entries, keys, l->count, l->length);
    for (int64_t i = 0; i < l->count; i++) {
        bool leads = !i || compare_keys(&entries[i - 1], &entries[i]) != 0;
        leader[entries[i].index] = leads ? entries[i].index : leader[entries[i - 1].index];
    }
    for (int64_t k = 0, sorted = attr_int(e->node, "sorted"); k < l->count; k++) {
        int64_t i = sorted ? entries[k].index : k;
        group[i] = leader[i] == i ? count : group[leader[i]];
        if (leader[i] == i) first[count++] = i;
    }
    return count;
}

static void unique_eval(Eval *e) {
    if (!need_numbers(e, e->in[0]->dtype)) return;
    bool flat = !has_attr(e->node, "axis");
    int axis = flat ? 0 : node_axis(e->node);
    Lanes l = lanes_of(e, flat ? 0 : ~(1U << axis));
    int64_t *group = out_ints(e, 2), *first = NEW(e->scratch, int64_t, l.count),
            count = group_lanes(e, &l, group, first);
    int64_t *members = NEW(e->scratch, int64_t, count);
    for (int64_t i = 0; i < l.count; i++) members[group[i]]++;
    Tensor x = flat ? tensor_reshape(e->scratch, e->in[0], INTS(l.count)) : *e->in[0];
    e->out[0] = taken(e->keep, e->scratch, &x, axis, (Ints){first, count}, NULL);
    e->out[1] = tensor_from_ints(e->keep, I64, INTS(count), first);
    e->out[3] = tensor_from_ints(e->keep, I64, INTS(count), members);
}

DEFINE_OP(Unique, "(x: T) {axis?: int, sorted: int = 1} -> T, i64?, i64?, i64?", .shape = unique_shape,
          .eval = unique_eval);

/* Masks. */

static void non_zero_shape(Infer *s) { set_shape(s, 0, 2, (Dim[]){dim_of(rank_of(s->in[0])), dim_unknown()}); }

static void non_zero_eval(Eval *e) {
    const Tensor *x = e->in[0];
    if (!need_numbers(e, x->dtype)) return;
    const uint8_t *mask = tensor_elements(e->scratch, x, BOOL);
    int64_t total = tensor_count(x), count = 0;
    for (int64_t i = 0; i < total; i++) count += mask[i] != 0;
    set_out_sizes(e, 0, INTS(x->rank, count));
    int64_t *y = out_ints(e, 0);
    for (int64_t i = 0; i < total; i++) {
        if (!mask[i]) continue;
        for (int64_t k = x->rank - 1, rest = i; k >= 0; rest /= x->sizes[k--]) y[k * count] = rest % x->sizes[k];
        y++;
    }
}

static void compress_shape(Infer *s) {
    if (!REQUIRE(s, rank_of(s->in[1]) == 1, "the condition must be a vector")) return;
    if (has_attr(s->node, "axis"))
        set_shape_but(s, 0, need_node_axis(s), dim_unknown());
    else
        set_rank(s, 0, 1);
}

static Value *decompose_compress(Builder *b, Node *n) {
    Value *x = has_attr(n, "axis") ? n->in[0] : reshape_to(b, n->in[0], SIZES(b, OP(b, Size, n->in[0])));
    return OP(b, Gather, x, Squeeze(b, OP(b, NonZero, n->in[1]), INTS(0)), *attr_of(n, "axis"));
}

DEFINE_OP(NonZero, "(x: T) -> i64", .shape = non_zero_shape, .eval = non_zero_eval);
DEFINE_OP(Compress, "(x: T, condition: bool) {axis?: int} -> T", .shape = compress_shape,
          .decompose = decompose_compress);

/* Cutting tensors apart, joining them, repeating them and padding them. */
#include "ops/family.h"

/* Slice. */

static bool ranges_are_static(const AxisRange *ranges, int rank) {
    for (int i = 0; i < rank; i++)
        if (!dim_is_static(ranges[i].start) || !dim_is_static(ranges[i].count)) return false;
    return true;
}

static Tensor sliced(Arena *a, Tensor t, const AxisRange *ranges) {
    for (int i = 0; i < t.rank; i++)
        t = tensor_slice(a, &t, i, ranges[i].start.value, ranges[i].count.value, ranges[i].step);
    return t;
}

/* The axes that an input lists, or else the first `count`; all, where that is not known. */
static AxisSet touched_axes(Infer *s, int input, Dim count) {
    Ints axes;
    if (s->in[input]) return need_axes(s, s->in[input], rank_of(s->in[0]), &axes) ? axis_set(axes) : ~0U;
    if (!dim_is_static(count)) return ~0U;
    return REQUIRE(s, count.value <= rank_of(s->in[0]), "it lists more axes than there are") ? (1U << count.value) - 1
                                                                                             : 0;
}

static void set_shape_unless(Infer *s, AxisSet touched) {
    Dims dims = dims_of(s->in[0]);
    for (int i = 0; i < dims.rank; i++)
        if (has_axis(touched, i)) dims.at[i] = dim_unknown();
    set_dims(s, 0, &dims);
}

static void slice_shape(Infer *s) {
    Dim count = count_of(s->in[1]);
    AxisRange ranges[MAX_RANK];
    Ints steps = {0};
    Tensor t;
    for (int i = 1; i < s->node->in_count; i++)
        if (s->in[i] && need_vector(s, i)) count = need_same(s, count, count_of(s->in[i]), "the lengths of the lists");
    known_ints(s->scratch, s->in[4], &steps);
    for (int64_t i = 0; i < steps.count; i++)
        if (!steps.at[i]) reject(s, "a step is 0");
    set_shape_unless(s, touched_axes(s, 3, count));
    if (failed(s->model->cx) || !slice_ranges(s->scratch, s->node, ranges)) return;
    Dims dims = {rank_of(s->in[0])};
    for (int i = 0; i < dims.rank; i++) dims.at[i] = ranges[i].count;
    set_dims(s, 0, &dims);
    if (!ranges_are_static(ranges, dims.rank) || !elements_tensor(s, s->in[0], &t)) return;
    t = sliced(s->scratch, t, ranges);
    set_elements_tensor(s, 0, &t);
}

static void slice_eval(Eval *e) {
    AxisRange ranges[MAX_RANK];
    if (slice_ranges(e->scratch, e->node, ranges)) e->out[0] = sliced(e->keep, *e->in[0], ranges);
}

DEFINE_OP(Slice, "(x: T, starts: I, ends: I, axes?: I, steps?: I) -> T; I: i32|i64", .shape = slice_shape,
          .eval = slice_eval, .flags = OP_VIEW);

/* Split and Concat. */

/* Without sizes the parts are equal, except that the last takes what is left. */
static Dim *split_sizes(Infer *s, Dim whole) {
    int count = s->node->out_count;
    Dim *sizes = NEW(s->scratch, Dim, count), part = dim_ceil_div(whole, dim_of(count)), total = dim_of(0);
    DimList given = {0};
    if (s->in[1]) need_same(s, count_of(s->in[1]), dim_of(count), "the numbers of sizes and of outputs");
    if (failed(s->model->cx)) return sizes;
    bool listed = known_dims(s->scratch, s->in[1], &given);
    for (int i = 0; i < count; i++) {
        if (s->in[1])
            sizes[i] = listed ? given.at[i] : dim_unknown();
        else
            sizes[i] = i < count - 1 ? part : dim_sub(whole, total);
        total = dim_add(total, sizes[i]);
    }
    need_same(s, whole, total, "the size of the axis and the sum of its parts");
    return sizes;
}

static void split_shape(Infer *s) {
    const Node *n = s->node;
    int axis = need_node_axis(s);
    if (has_attr(n, "num_outputs") && attr_int(n, "num_outputs") != n->out_count)
        reject(s, "num_outputs is %" PRId64 ", but there are %d outputs", attr_int(n, "num_outputs"), n->out_count);
    Dim *sizes = split_sizes(s, dim_at(s->in[0], axis));
    bool known = true;
    Tensor whole;
    for (int i = 0; i < n->out_count; i++) {
        set_shape_but(s, i, axis, sizes[i]);
        known &= dim_is_static(sizes[i]);
    }
    if (!known || !elements_tensor(s, s->in[0], &whole)) return;
    for (int64_t i = 0, start = 0; i < n->out_count && start <= whole.sizes[axis] - sizes[i].value;
         start += sizes[i++].value) {
        Tensor part = tensor_slice(s->scratch, &whole, axis, start, sizes[i].value, 1);
        set_elements_tensor(s, (int)i, &part);
    }
}

static void split_eval(Eval *e) {
    int axis = node_axis(e->node);
    for (int64_t i = 0, start = 0; i < e->node->out_count; i++) {
        int64_t size = e->out[i].sizes[axis];
        if (size > e->in[0]->sizes[axis] - start && !eval_fail(e, "the parts are larger than the whole")) return;
        e->out[i] = tensor_slice(e->keep, e->in[0], axis, start, size, 1);
        start += size;
    }
}

static Value *decompose_split(Builder *b, Node *n) {
    int64_t axis = attr_int(n, "axis");
    Value *x = n->in[0], *start = scalar_int(b, I64, 0), *first = NULL;
    Value *equal = Div(b, Add(b, size_value(b, x, axis), n->out_count - 1), n->out_count);
    for (int i = 0; i < n->out_count; i++) {
        Value *end = Add(b, start, n->in[1] ? select_index(b, n->in[1], 0, i) : equal);
        Value *part = slice_axis(b, x, axis, start, end, 1);
        if (i)
            also_replace(b, n->out[i], part);
        else
            first = part;
        start = end;
    }
    return first;
}

static void concat_elements(Infer *s, int axis) {
    int count = s->node->in_count;
    Ints sizes;
    if (!carries_elements(s, 0, &sizes)) return;
    Arena temporary = {.cx = s->model->cx};
    const Tensor **parts = NEW(s->scratch, const Tensor *, count);
    for (int i = 0; i < count; i++) {
        Tensor *part = NEW(s->scratch, Tensor, 1);
        if (!elements_tensor(s, s->in[i], part)) return;
        parts[i] = part;
    }
    Tensor whole = concatenated(s->scratch, &temporary, parts, count, axis);
    set_elements_tensor(s, 0, &whole);
    arena_free(&temporary);
}

static void concat_shape(Infer *s) {
    Dims dims = dims_of(s->in[0]);
    int axis = need_node_axis(s);
    for (int i = 1; i < s->node->in_count; i++) {
        if (!REQUIRE(s, rank_of(s->in[i]) == dims.rank, "the inputs differ in rank")) return;
        for (int k = 0; k < dims.rank; k++) {
            Dim size = dim_at(s->in[i], k);
            dims.at[k] = k == axis ? dim_add(dims.at[k], size) : need_same(s, dims.at[k], size, "the other sizes");
        }
    }
    set_dims(s, 0, &dims);
    concat_elements(s, axis);
}

static void concat_eval(Eval *e) {
    e->out[0] = concatenated(e->keep, e->scratch, e->in, e->node->in_count, node_axis(e->node));
}

DEFINE_OP(Split, "(x: T, split?: i64) {axis: int = 0, num_outputs?: int} -> T...", .shape = split_shape,
          .eval = split_eval, .decompose = decompose_split, .flags = OP_VIEW);
DEFINE_OP(Concat, "(inputs...: T) {axis: int} -> T", .shape = concat_shape, .eval = concat_eval);

/* Tile and Pad extend one axis after another. */

typedef enum { FILL, EDGE, REFLECT, WRAP } PadMode;

static PadMode pad_mode(const Node *n) {
    return attr_is(n, "mode", "edge")      ? EDGE
           : attr_is(n, "mode", "reflect") ? REFLECT
           : attr_is(n, "mode", "wrap")    ? WRAP
                                           : FILL;
}

static int64_t source_position(PadMode mode, int64_t i, int64_t size) {
    if (i >= 0 && i < size) return i;
    if (mode == FILL) return -1;
    if (mode == EDGE || size == 1) return i < 0 ? 0 : size - 1;
    int64_t period = mode == WRAP ? size : 2 * size - 2, phase = i - floor_div(i, period) * period;
    return phase < size ? phase : period - phase;
}

/* Gives the output its size on each axis, with `before` of the new elements in front. */
static void extend_axes(Eval *e, Tensor t, PadMode mode, const int64_t *before, const void *fill) {
    const Tensor *out = &e->out[0];
    int last = t.rank - 1;
    if (tensor_count(out) <= 0) {
        out_as(e, 0, out->dtype);
        return;
    }
    if (!tensor_count(&t) && mode != FILL && !eval_fail(e, "there are no elements to pad with")) return;
    while (last >= 0 && out->sizes[last] == t.sizes[last] && !before[last]) last--;
    for (int axis = 0; axis <= last; axis++) {
        int64_t count = out->sizes[axis];
        if (count == t.sizes[axis] && !before[axis]) continue;
        int64_t *positions = NEW(e->scratch, int64_t, count);
        for (int64_t i = 0; i < count; i++) positions[i] = source_position(mode, i - before[axis], t.sizes[axis]);
        t = taken(axis == last ? e->keep : e->scratch, e->scratch, &t, axis, (Ints){positions, count}, fill);
    }
    e->out[0] = last < 0 ? tensor_copy(e->keep, &t) : t;
}

static void tile_shape(Infer *s) {
    Dims dims = dims_of(s->in[0]), repeats;
    set_rank(s, 0, dims.rank);
    if (!need_sizes(s, 1, &repeats) || !REQUIRE(s, repeats.rank == dims.rank, "each axis needs one count")) return;
    for (int i = 0; i < dims.rank; i++) dims.at[i] = dim_mul(dims.at[i], repeats.at[i]);
    set_dims(s, 0, &dims);
}

static void tile_eval(Eval *e) { extend_axes(e, *e->in[0], WRAP, (int64_t[MAX_RANK]){0}, NULL); }

static void pad_shape(Infer *s) {
    Dims dims = dims_of(s->in[0]);
    Dim listed = s->in[3] ? count_of(s->in[3]) : dim_of(dims.rank);
    AxisPads pads[MAX_RANK];
    need_choice(s, "mode", "constant|edge|reflect|wrap");
    need_same(s, count_of(s->in[1]), dim_times(listed, 2), "the numbers of pads and of sides");
    need_vector(s, 1);
    need_scalar(s, 2);
    set_shape_unless(s, touched_axes(s, 3, listed));
    if (failed(s->model->cx) || !pad_amounts(s->scratch, s->node, pads)) return;
    for (int i = 0; i < dims.rank; i++) dims.at[i] = dim_add(dims.at[i], dim_add(pads[i].before, pads[i].after));
    set_dims(s, 0, &dims);
}

static void pad_eval(Eval *e) {
    static const Bytes ZERO = {0}; /* in every dtype */
    AxisPads pads[MAX_RANK];
    int64_t before[MAX_RANK];
    Tensor t = *e->in[0];
    if (!pad_amounts(e->scratch, e->node, pads)) return;
    for (int i = 0; i < t.rank; i++) {
        int64_t size = t.sizes[i], front = -max_int(min_int(pads[i].before.value, 0), -size);
        int64_t kept = max_int(size - front + min_int(pads[i].after.value, 0), 0);
        t = tensor_slice(e->scratch, &t, i, front, kept, 1);
        before[i] = max_int(pads[i].before.value, 0);
    }
    const void *fill = e->in[2] ? tensor_elements(e->scratch, e->in[2], t.dtype) : &ZERO;
    extend_axes(e, t, pad_mode(e->node), before, fill);
}

static Value *border(Builder *b, Value *x, int axis, Value *width, Value *fill) {
    return Expand(b, fill, SIZES(b, sizes_value(b, x, 0, axis), width, sizes_value(b, x, axis + 1, INT64_MAX)));
}

static Value *cropped(Builder *b, Value *x, int axis, Value *before, Value *after) {
    Value *end = Add(b, size_value(b, x, axis), Min(b, after, 0));
    return slice_axis(b, x, axis, Neg(b, Min(b, before, 0)), Max(b, end, 0), 1);
}

static Value *extended(Builder *b, const Node *n, Value *x, int axis, Value *before, Value *after) {
    PadMode mode = pad_mode(n);
    if (mode == FILL) {
        Value *fill = n->in[2] ? as_scalar(b, n->in[2]) : scalar_int(b, dtype_of(x), 0), *parts[3];
        Value *all[] = {border(b, x, axis, before, fill), x, border(b, x, axis, after, fill)};
        int count = 0;
        for (int i = 0; i < 3; i++)
            if (all[i] == x || size_at(all[i], axis)) parts[count++] = all[i];
        return concat(b, (Values){parts, count}, axis);
    }
    Value *size = size_value(b, x, axis), *last = Sub(b, size, 1);
    Value *i = Sub(b, iota(b, Add(b, size, Add(b, before, after))), before);
    if (mode == EDGE) i = Clip(b, i, 0, last);
    if (mode == WRAP) i = OP(b, Mod, i, size);
    if (mode == REFLECT) i = Sub(b, last, Abs(b, Sub(b, OP(b, Mod, i, Max(b, Mul(b, last, 2), 1)), last)));
    return OP(b, Gather, x, i, ATTR("axis", axis));
}

static bool may_crop_filling(const Node *n, int axis, AxisPads pads) {
    Dim cut = dim_times(dim_min(pads.before, pads.after), -1);
    return pad_mode(n) == FILL && !dim_at_most(dim_max(pads.before, pads.after), dim_of(0)) &&
           !dim_at_most(cut, dim_max(dim_at(n->in[0], axis), dim_of(0)));
}

/* Cropping becomes Slices, and leaves a Pad without it. Such a Pad becomes Concats or Gathers. */
static Value *decompose_pad(Builder *b, Node *n) {
    Value *x = n->in[0];
    Ints axes = axes_between(b, 0, rank_of(x)), amounts = {0};
    if (!is_ranked(n) || (n->in[3] && !known_axes(b->arena, n->in[3], rank_of(x), &axes))) return NULL;
    bool known = known_ints(b->arena, n->in[1], &amounts), crops = false, fills_first = false;
    AxisPads pads[MAX_RANK];
    if (!pad_amounts(b->arena, n, pads)) return NULL;
    for (int64_t i = 0; known && i < amounts.count; i++) crops |= amounts.at[i] < 0;
    for (int axis = 0; axis < rank_of(x); axis++) fills_first |= may_crop_filling(n, axis, pads[axis]);
    if (fills_first && crops) x = OP(b, Pad, x, Max(b, n->in[1], 0), n->in[2], n->in[3], n->attrs);
    for (int64_t i = 0; i < axes.count; i++) {
        int axis = (int)axes.at[i];
        if (dim_is(pads[axis].before, 0) && dim_is(pads[axis].after, 0)) continue;
        Value *before = select_index(b, n->in[1], 0, i), *after = select_index(b, n->in[1], 0, axes.count + i);
        if (!fills_first) x = cropped(b, x, axis, before, after);
        if (!crops) x = extended(b, n, x, axis, Max(b, before, 0), Max(b, after, 0));
        if (fills_first) x = cropped(b, x, axis, before, after);
    }
    if (!crops || fills_first) return x;
    Value *padded = OP(b, Pad, x, Max(b, n->in[1], 0), n->in[2], n->in[3], n->attrs);
    return types_equal(padded->type, x->type) ? x : padded;
}

DEFINE_OP(Tile, "(x: T, repeats: i64) -> T", .shape = tile_shape, .eval = tile_eval);
DEFINE_OP(Pad, "(x: T, pads: i64, constant_value?: T, axes?: i32|i64) {mode: string = \"constant\"} -> T",
          .shape = pad_shape, .eval = pad_eval, .decompose = decompose_pad);

/* CenterCropPad. Where the difference is odd, the end loses or gains the extra element. */

static void center_shape(Infer *s) {
    Dims dims = dims_of(s->in[0]), sizes;
    Ints axes = attr_ints(s->node, "axes");
    bool listed = has_attr(s->node, "axes");
    set_rank(s, 0, dims.rank);
    if (!need_sizes(s, 1, &sizes)) return;
    if (!REQUIRE(s, sizes.rank == (listed ? axes.count : dims.rank), "each axis needs one size")) return;
    for (int i = 0; i < sizes.rank; i++) dims.at[listed ? need_axis(s, axes.at[i], dims.rank) : i] = sizes.at[i];
    set_dims(s, 0, &dims);
}

static Value *decompose_center(Builder *b, Node *n) {
    if (!is_ranked(n)) return NULL;
    Value *x = n->in[0], *sizes = cast_to(b, n->in[1], I64);
    Value *axes = constant_ints(b, has_attr(n, "axes") ? attr_ints(n, "axes") : axes_between(b, 0, rank_of(x)));
    Value *now = OP(b, Gather, shape_value(b, x), axes), *gain = Max(b, Sub(b, sizes, now), 0),
          *before = Div(b, gain, 2);
    Value *start = Div(b, Max(b, Sub(b, now, sizes), 0), 2);
    Value *kept = OP(b, Slice, x, start, Add(b, start, sizes), axes);
    return OP(b, Pad, kept, SIZES(b, before, Sub(b, gain, before)), NULL, axes);
}

DEFINE_OP(CenterCropPad, "(x: T, shape: i32|i64) {axes?: ints} -> T", .shape = center_shape,
          .decompose = decompose_center);

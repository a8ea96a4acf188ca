/* Layers for the ops that only move or repeat elements. */
#include "ops/layout.h"
#include "write/ncnn/rules.h"

/* A size that is new here can be read only once some blob has it. */
static Blob *emit_alias(Plan *p, const Node *n) {
    Dims dims = dims_of(n->out[0]);
    Blob *x = whole(p, n->in[0]);
    for (int i = 0; i < dims.rank; i++)
        if (!is_readable(p, dims.at[i])) return view(p, x, compact_shape(&dims));
    return x;
}

/* Transposes. */

/* Axes that stay neighbours are of one kind. */
static Grouping group_for_transpose(const Blob *x, const Dims *dims, const int64_t *perm) {
    int kinds[MAX_RANK], last = -2;
    for (int i = 0; i < dims->rank; i++) {
        int axis = (int)perm[i], before = axis - 1;
        while (before >= 0 && dim_is(dims->at[before], 1)) before--;
        kinds[axis] = dim_is(dims->at[axis], 1) ? IDLE : before == last ? kinds[last] : axis;
        if (kinds[axis] != IDLE) last = axis;
    }
    return group_by_kinds(x, dims, kinds, BLOB_AXES);
}

/* The blob's axes in their new order. Those that hold no axis of the tensor come first. */
static void grouped_order(const Grouping *f, const Dims *dims, const int64_t *perm, int *order) {
    AxisSet placed = 0;
    int left = f->rank;
    for (int i = dims->rank - 1; i >= 0; i--) {
        int place = f->of[perm[i]];
        if (dim_is(dims->at[perm[i]], 1) || has_axis(placed, place)) continue;
        order[--left] = place, placed |= axis_bit(place);
    }
    for (int place = f->rank - 1; place >= 0; place--)
        if (!has_axis(placed, place)) order[--left] = place;
}

/* Swapping two factors of an image's channels has a layer of its own, which keeps them packed. */
static Blob *shuffle_channels(Plan *p, Blob *x, const Shape *from, const int *order) {
    bool swaps = from->rank == 3 && order[0] == 1 && order[1] == 0 && dim_is_static(from->at[0]);
    if (!swaps || x->shape.rank != 3 || x->shape.batched ||
        !dim_equal(x->shape.at[0], dim_mul(from->at[0], from->at[1])))
        return NULL;
    Blob *y = apply(p, "ShuffleChannel", x, x->shape);
    set_parameters(y->layer, "0=%d", (int)from->at[0].value);
    return y;
}

/* Permute numbers the orders lexicographically. */
static Blob *permute_in(Plan *p, Blob *x, const Grouping *f, const Dims *dims, const int64_t *perm) {
    Shape from = shape_in(f, dims), to = from;
    int order[BLOB_AXES] = {0}, code = 0;
    bool moves = false;
    grouped_order(f, dims, perm, order);
    for (int i = 0; i < f->rank; i++) {
        to.at[i] = from.at[order[i]], code *= f->rank - i;
        for (int later = i + 1; later < f->rank; later++) {
            code += order[later] < order[i];
            moves |= order[later] < order[i] && !dim_is(to.at[i], 1) && !dim_is(from.at[order[later]], 1);
        }
    }
    Blob *y = moves ? shuffle_channels(p, x, &from, order) : x;
    if (y) return y;
    y = apply(p, "Permute", view(p, x, from), to);
    set_parameters(y->layer, "0=%d", code);
    return y;
}

/* Brings the first axis that is out of place to where it belongs, with those that follow it there. */
static void first_move(const int64_t *perm, int rank, int64_t *move) {
    int start = 0, length = 1, next = 0;
    while (start < rank - 1 && perm[start] == start) start++;
    while (start + length < rank && perm[start + length] == perm[start] + length) length++;
    for (; next < start + length; next++) move[next] = perm[next];
    for (int axis = start; axis < rank; axis++)
        if (axis < perm[start] || axis >= perm[start] + length) move[next++] = axis;
}

static Blob *transposed(Plan *p, Blob *x, const Dims *dims, const int64_t *perm) {
    Grouping f = group_for_transpose(x, dims, perm);
    if (f.rank <= BLOB_AXES) return permute_in(p, x, &f, dims, perm);
    int64_t move[MAX_RANK], place[MAX_RANK], rest[MAX_RANK];
    Dims moved = *dims;
    first_move(perm, dims->rank, move);
    for (int i = 0; i < dims->rank; i++) moved.at[i] = dims->at[move[i]], place[move[i]] = i;
    for (int i = 0; i < dims->rank; i++) rest[i] = place[perm[i]];
    return transposed(p, transposed(p, x, dims, move), &moved, rest);
}

static Blob *emit_transpose(Plan *p, const Node *n) {
    Dims dims = dims_of(n->in[0]);
    return transposed(p, whole(p, n->in[0]), &dims, transpose_perm(p->arena, n).at);
}

static bool is_one_image(Arena *a, const Node *n) {
    (void)a;
    return size_at(n->in[0], 0) == 1;
}

static Blob *emit_pixel_shuffle(Plan *p, const Node *n) {
    Blob *y = apply(p, "PixelShuffle", blob_as(p, n->in[0], image_shape(n->in[0])), image_shape(n->out[0]));
    set_parameters(y->layer, "0=%d 1=%d", (int)attr_int(n, "blocksize"), attr_is(n, "mode", "DCR"));
    return y;
}

/* Cutting and joining. */

static Shape resized(Shape shape, int axis, Dim size) {
    shape.at[shape.batched + axis] = size;
    return shape;
}

Blob *crop(Plan *p, Blob *x, int axis, Dim start, Dim count) {
    Dim end = dim_add(start, count), size = x->shape.at[x->shape.batched + axis];
    if (dim_equal(count, size)) return x;
    Layer *l = new_layer(p, "Crop");
    add_input(p, l, x);
    if (dim_is_static(start) && dim_is_static(end)) {
        set_array(l, 9, INTS(start.value)), set_array(l, 10, INTS(end.value)), set_array(l, 11, INTS(axis));
    } else {
        set_expression(p, l, 19, &start, 1), set_expression(p, l, 20, &end, 1);
        set_expression(p, l, 21, (Dim[]){dim_of(axis)}, 1);
    }
    return add_output(p, l, resized(x->shape, axis, count));
}

Blob *pad(Plan *p, Blob *x, const AxisPads *pads, int mode, double fill) {
    static const int IDS[][2] = {{2, 3}, {0, 1}, {7, 8}};
    Shape shape = x->shape;
    for (int i = 0; i < shape.rank; i++) shape.at[i] = dim_add(shape.at[i], dim_add(pads[i].before, pads[i].after));
    if (shapes_equal(&shape, &x->shape)) return x;
    Blob *y = apply(p, "Padding", x, shape);
    for (int i = 0; i < shape.rank && i < COUNT_OF(IDS); i++) {
        const AxisPads *own = &pads[shape.rank - 1 - i];
        set_parameters(y->layer, "%d=%d %d=%d", IDS[i][0], (int)own->before.value, IDS[i][1], (int)own->after.value);
    }
    set_parameters(y->layer, "4=%d 5=%s", mode, real(p, fill));
    return y;
}

/* The axis is filled up to a whole number of steps and folded, so that the wanted elements are the first of each. */
static Blob *every_nth(Plan *p, Blob *x, int axis, Dim start, Dim count, int64_t step) {
    Dim outer = dim_product(x->shape.at, axis), inner = dim_product(x->shape.at + axis + 1, x->shape.rank - axis - 1);
    Dim span = dim_times(count, step);
    if (dim_at_most(dim_add(start, span), x->shape.at[axis])) {
        x = crop(p, x, axis, start, span);
    } else {
        x = view(p, crop(p, x, axis, start, dim_plus(span, 1 - step)), SHAPE(outer, dim_plus(span, 1 - step), inner));
        x = pad(p, x, (AxisPads[3]){[1].after = dim_of(step - 1)}, 0, 0);
    }
    return crop(p, view(p, x, SHAPE(outer, count, dim_of(step), inner)), 2, dim_of(0), dim_of(1));
}

static Blob *slice_along(Plan *p, Blob *x, int axis, AxisRange r) {
    if (dim_is(r.count, 1)) r.step = 1;
    if (r.step < 0) {
        x = apply(p, "Flip", x, x->shape);
        set_array(x->layer, 0, INTS(axis));
        need_release(x->layer, WITH_FLIP);
        r.start = dim_sub(dim_plus(x->shape.at[axis], -1), r.start), r.step = -r.step;
    }
    return r.step == 1 ? crop(p, x, axis, r.start, r.count) : every_nth(p, x, axis, r.start, r.count, r.step);
}

static bool has_known_ranges(Arena *a, const Node *n) {
    AxisRange ranges[MAX_RANK];
    bool known = slice_ranges(a, n, ranges);
    for (int i = 0; known && i < rank_of(n->in[0]); i++)
        known = !dim_is_unknown(ranges[i].start) && !dim_is_unknown(ranges[i].count) && ranges[i].step < INT32_MAX &&
                ranges[i].step > -INT32_MAX;
    return known;
}

static Blob *emit_slice(Plan *p, const Node *n) {
    AxisRange ranges[MAX_RANK];
    Dims dims = dims_of(n->in[0]);
    Blob *x = whole(p, n->in[0]);
    slice_ranges(p->arena, n, ranges);
    for (int i = 0; i < dims.rank; i++) {
        if (range_is_whole(ranges[i], dims.at[i])) continue;
        Grouping f = group_along(x->root, &dims, axis_bit(i), BLOB_AXES);
        x = slice_along(p, view(p, x, shape_in(&f, &dims)), f.of[i], ranges[i]);
        dims.at[i] = ranges[i].count;
    }
    return x;
}

static Shape shape_of_part(const Grouping *f, const Value *v) {
    Dims dims = dims_of(v);
    return shape_in(f, &dims);
}

static bool has_fixed_parts(Arena *a, const Node *n) {
    (void)a;
    for (int i = 0; i < n->out_count; i++)
        if (size_at(n->out[i], node_axis(n)) < 1 || !is_used(n->out[i])) return false;
    return true;
}

static Blob *emit_split(Plan *p, const Node *n) {
    Dims dims = dims_of(n->in[0]);
    Grouping f = group_along(whole(p, n->in[0]), &dims, axis_bit(node_axis(n)), BLOB_AXES);
    int64_t *sizes = NEW(p->arena, int64_t, n->out_count);
    Layer *l = new_layer(p, "Slice");
    add_input(p, l, blob_as(p, n->in[0], shape_in(&f, &dims)));
    for (int i = 0; i < n->out_count; i++) {
        sizes[i] = size_at(n->out[i], node_axis(n));
        define(p, n->out[i], add_output(p, l, shape_of_part(&f, n->out[i])));
    }
    set_array(l, 0, (Ints){sizes, n->out_count});
    set_parameters(l, "1=%d", f.of[node_axis(n)]);
    return l->out.at[0];
}

static Blob *emit_concat(Plan *p, const Node *n) {
    int axis = node_axis(n), first = 0;
    while (first < n->in_count - 1 && (is_constant(n->in[first]) || size_at(n->in[first], axis) == 0)) first++;
    Dims dims = dims_of(n->in[first]);
    Grouping f =
        group_along(is_constant(n->in[first]) ? NULL : whole(p, n->in[first]), &dims, axis_bit(axis), BLOB_AXES);
    Layer *l = new_layer(p, "Concat");
    for (int i = 0; i < n->in_count; i++)
        if (size_at(n->in[i], axis) != 0) add_input(p, l, blob_as(p, n->in[i], shape_of_part(&f, n->in[i])));
    set_parameters(l, "0=%d", f.of[axis]);
    return add_output(p, l, shape_of_part(&f, n->out[0]));
}

static bool has_fixed_pads(Arena *a, const Node *n) {
    AxisPads pads[MAX_RANK];
    double fill = 0;
    bool fits = pad_amounts(a, n, pads) && !attr_is(n, "mode", "wrap") &&
                (!n->in[2] || known_float(a, n->in[2], &fill)) && is_spellable(fill);
    for (int i = 0; fits && i < rank_of(n->in[0]); i++) {
        Dim most = dim_max(pads[i].before, pads[i].after);
        fits = dim_is_static(pads[i].before) && dim_is_static(pads[i].after) &&
               !(attr_is(n, "mode", "reflect") && most.value > 0 && dim_at_most(dim_at(n->in[0], i), most));
    }
    return fits;
}

/* One layer pads the axes `some`. A negative amount crops first. */
static Blob *pad_axes(Plan *p, const Node *n, Blob *x, Dims *dims, AxisSet some) {
    AxisPads pads[MAX_RANK], grouped[3] = {0};
    double fill = 0;
    Grouping f = group_along(x->root, dims, some, 3);
    pad_amounts(p->arena, n, pads);
    if (n->in[2]) known_float(p->arena, n->in[2], &fill);
    x = view(p, x, shape_in(&f, dims));
    for (int i = 0; i < dims->rank; i++) {
        if (!has_axis(some, i)) continue;
        int64_t before = pads[i].before.value, after = pads[i].after.value;
        x = crop(p, x, f.of[i], dim_of(max_int(-before, 0)),
                 dim_plus(dims->at[i], min_int(before, 0) + min_int(after, 0)));
        grouped[f.of[i]] = (AxisPads){dim_of(max_int(before, 0)), dim_of(max_int(after, 0))};
        dims->at[i] = dim_plus(dims->at[i], before + after);
    }
    return pad(p, x, grouped, attr_is(n, "mode", "edge") ? 1 : attr_is(n, "mode", "reflect") ? 2 : 0, fill);
}

static Blob *emit_pad(Plan *p, const Node *n) {
    AxisPads pads[MAX_RANK];
    AxisSet padded = 0;
    Dims dims = dims_of(n->in[0]);
    Blob *x = whole(p, n->in[0]);
    pad_amounts(p->arena, n, pads);
    for (int i = 0; i < dims.rank; i++) padded |= pads[i].before.value || pads[i].after.value ? axis_bit(i) : 0;
    if (group_along(NULL, &dims, padded, 3).rank <= 3) return pad_axes(p, n, x, &dims, padded);
    for (int i = 0; i < dims.rank; i++)
        if (has_axis(padded, i)) x = pad_axes(p, n, x, &dims, axis_bit(i));
    return x;
}

/* Repeating. */

Blob *tile(Plan *p, Blob *x, int axis, int64_t times) {
    if (times == 1) return x;
    Blob *y = apply(p, "Tile", x, resized(x->shape, axis, dim_times(x->shape.at[axis], times)));
    set_parameters(y->layer, "0=%d 1=%d", axis, (int)times);
    return y;
}

/* Multiplying by ones changes no value, and is faster than a Tile of single elements. */
static Blob *stretch(Plan *p, Blob *x, int axis, Dim size) {
    Shape along = x->shape;
    if (dim_is_static(size) && dim_is(x->shape.at[axis], 1) && axis < along.rank - 1)
        return tile(p, x, axis, size.value);
    for (int i = 0; i < along.rank; i++) along.at[i] = i == axis ? size : dim_of(1);
    return binary(p, BINARY_MUL, x, view(p, ones(p, size), along), resized(x->shape, axis, size));
}

static Blob *stretched(Plan *p, Blob *x, Dims dims, const Dims *to) {
    for (int i = dims.rank - 1; i >= 0; i--) {
        if (dim_equal(dims.at[i], to->at[i]) || dim_is(to->at[i], 1)) continue;
        Grouping f = group_along(x->root, &dims, axis_bit(i), BLOB_AXES);
        x = stretch(p, view(p, x, shape_in(&f, &dims)), f.of[i], to->at[i]);
        dims.at[i] = to->at[i];
    }
    return x;
}

static Dims with_rank(const Value *v, int rank) {
    Dims dims = {rank};
    for (int i = 0; i < rank; i++) dims.at[i] = i < rank - rank_of(v) ? dim_of(1) : dim_at(v, i - rank);
    return dims;
}

Blob *broadcast(Plan *p, const Value *v, const Dims *to) {
    return stretched(p, whole(p, v), with_rank(v, to->rank), to);
}

static Blob *emit_expand(Plan *p, const Node *n) {
    Dims to = dims_of(n->out[0]);
    return broadcast(p, n->in[0], &to);
}

static bool has_known_repeats(Arena *a, const Node *n) {
    (void)a;
    return is_constant(n->in[1]) || is_only_sizes(n->in[1]);
}

static Blob *emit_tile(Plan *p, const Node *n) {
    DimList repeats;
    Blob *x = whole(p, n->in[0]);
    known_dims(p->arena, n->in[1], &repeats);
    for (int i = rank_of(n->in[0]) - 1; i >= 0; i--) {
        Dim run = dim_mul(dim_at(n->in[0], i), product_between(n->out[0], i + 1, rank_of(n->out[0])));
        Dims from = {3, {product_between(n->in[0], 0, i), dim_of(1), run}}, to = from;
        to.at[1] = repeats.at[i];
        x = stretched(p, x, from, &to);
    }
    return x;
}

static Blob *emit_range(Plan *p, const Node *n) {
    Blob *y = positions(p, dim_at(n->out[0], 0));
    for (int step = 1; step >= 0; step--) {
        const Value *operand = n->in[step ? 2 : 0];
        int code = step ? BINARY_MUL : BINARY_ADD;
        double number;
        if (!known_float(p->arena, operand, &number))
            y = binary(p, code, y, blob_as(p, operand, SHAPE(dim_of(1))), y->shape);
        else if (number != step)
            y = with_scalar(p, code, y, number);
    }
    return y;
}

const Row movement_layers[] = {
    {&op_Reshape, emit_alias},
    {&op_Flatten, emit_alias},
    {&op_Squeeze, emit_alias},
    {&op_Unsqueeze, emit_alias},
    {&op_Identity, emit_alias},
    {&op_Transpose, emit_transpose},
    {&op_DepthToSpace, emit_pixel_shuffle, is_one_image},
    {&op_Slice, emit_slice, has_known_ranges},
    {&op_Split, emit_split, has_fixed_parts},
    {&op_Concat, emit_concat},
    {&op_Pad, emit_pad, has_fixed_pads},
    {&op_Expand, emit_expand},
    {&op_Tile, emit_tile, has_known_repeats},
    {&op_Range, emit_range},
    {0},
};

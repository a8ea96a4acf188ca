/* Rules for the ops that copy: slices, joins, broadcasts and pads. */
#include "ops/compose.h"
#include "ops/pointwise.h"
#include "ops/query/parameters.h"
#include "ops/query/window.h"
#include "ops/resize.h"
#include "passes/simplify/tables.h"

static Value *first_input(Builder *b, Node *n) {
    (void)b;
    return n->in[0];
}

static Value *drop_if_same_type(Builder *b, Node *n) {
    return n->out_count == 1 && types_equal(n->in[0]->type, n->out[0]->type) ? first_input(b, n) : NULL;
}

static Value *drop_dropout(Builder *b, Node *n) {
    int64_t training = 0;
    return !is_used(n->out[1]) && (!n->in[2] || (known_int(b->arena, n->in[2], &training) && !training)) ? n->in[0]
                                                                                                         : NULL;
}

static Value *drop_empty_pad(Builder *b, Node *n) {
    AxisPads pads[MAX_RANK];
    if (rank_of(n->in[0]) == UNKNOWN_RANK || !pad_amounts(b->arena, n, pads)) return NULL;
    for (int i = 0; i < rank_of(n->in[0]); i++)
        if (!dim_is(pads[i].before, 0) || !dim_is(pads[i].after, 0)) return NULL;
    return n->in[0];
}

static Value *drop_idle_resize(Builder *b, Node *n) {
    if (rank_of(n->in[0]) == UNKNOWN_RANK) return NULL;
    Resizing r = resizing_of(b->arena, n);
    for (int i = 0; i < r.rank; i++)
        if (r.at[i].changes) return NULL;
    return n->in[0];
}

static Value *drop_idle_pool(Builder *b, Node *n) {
    if (!types_equal(n->in[0]->type, n->out[0]->type) || outputs_are_used(n, 1)) return NULL;
    Window w = window_of(n);
    for (int i = 0; i < w.rank; i++)
        if (!dim_is(w.at[i].kernel, 1) || w.at[i].stride != 1) return NULL;
    return first_input(b, n);
}

static bool ranges_of(Builder *b, const Node *slice, AxisRange *ranges) {
    return slice && rank_of(slice->in[0]) != UNKNOWN_RANK && slice_ranges(b->arena, slice, ranges);
}

/* A position as a number: from the front, or else from the end. */
static bool fixed_position(Dim position, Dim size, int64_t *number) {
    Dim from_end = dim_sub(position, size);
    *number = dim_is_static(position) ? position.value : from_end.value ? from_end.value : INT64_MAX;
    return dim_is_static(position) || (dim_is_static(from_end) && from_end.value <= 0);
}

/* One Slice with constant bounds, or `x` itself; else null. */
static Value *slice_by(Builder *b, Value *x, const AxisRange *ranges) {
    int64_t starts[MAX_RANK], ends[MAX_RANK], axes[MAX_RANK], steps[MAX_RANK], count = 0;
    bool strided = false;
    for (int i = 0; i < rank_of(x); i++) {
        AxisRange r = ranges[i];
        if (range_is_whole(r, dim_at(x, i))) continue;
        Dim end = dim_add(r.start, dim_plus(dim_times(dim_plus(r.count, -1), r.step), 1));
        if (r.step < 1 || dim_is(r.count, 0) || !fixed_position(r.start, dim_at(x, i), &starts[count]) ||
            !fixed_position(end, dim_at(x, i), &ends[count]))
            return NULL;
        strided |= r.step != 1;
        steps[count] = r.step;
        axes[count++] = i;
    }
    if (!count) return x;
    return OP(b, Slice, x, ((Ints){starts, count}), ((Ints){ends, count}), ((Ints){axes, count}),
              strided ? constant_ints(b, (Ints){steps, count}) : NULL);
}

static Value *simplify_slice(Builder *b, Node *n) {
    AxisRange ranges[MAX_RANK];
    if (!ranges_of(b, n, ranges)) return NULL;
    bool whole = true;
    for (int i = 0; i < rank_of(n->in[0]); i++) whole &= range_is_whole(ranges[i], dim_at(n->in[0], i));
    return whole || !is_constant(n->in[1]) || !is_constant(n->in[2]) ? slice_by(b, n->in[0], ranges) : NULL;
}

static Value *joined_parameter(Builder *b, const Node *inner, const Node *outer, int input) {
    Value *parts[2];
    for (int i = 0; i < 2; i++) {
        const Node *n = i ? outer : inner;
        parts[i] = n->in[input] ? n->in[input] : filled(b, I64, shape_value(b, n->in[1]), 1);
    }
    return inner->in[input] || outer->in[input] ? join_sizes(b, (Values){parts, 2}) : NULL;
}

/* Slices of different axes need only their lists joined, whatever the sizes. */
static Value *join_slices(Builder *b, const Node *inner, const Node *outer) {
    Ints first, second;
    int rank = rank_of(inner->in[0]);
    for (int i = 1; i < outer->in_count; i++)
        if ((inner->in[i] && !is_constant(inner->in[i])) || (outer->in[i] && !is_constant(outer->in[i]))) return NULL;
    if (!known_axes(b->arena, inner->in[3], rank, &first) || !known_axes(b->arena, outer->in[3], rank, &second) ||
        axis_set(first) & axis_set(second))
        return NULL;
    return OP(b, Slice, inner->in[0], joined_parameter(b, inner, outer, 1), joined_parameter(b, inner, outer, 2),
              joined_parameter(b, inner, outer, 3), joined_parameter(b, inner, outer, 4));
}

static Value *merge_slices(Builder *b, Node *n) {
    AxisRange first[MAX_RANK], second[MAX_RANK];
    const Node *inner = producer(n->in[0], &op_Slice);
    if (!ranges_of(b, inner, first) || !ranges_of(b, n, second)) return NULL;
    for (int i = 0; i < rank_of(n->in[0]); i++) {
        Dim step = dim_times(dim_of(first[i].step), second[i].step);
        second[i].start = dim_add(first[i].start, dim_times(second[i].start, first[i].step));
        second[i].step = dim_is_static(step) ? step.value : 0;
    }
    Value *merged = slice_by(b, inner->in[0], second);
    return merged ? merged : join_slices(b, inner, n);
}

/* The input of a Concat that holds all of the range, which becomes relative to it. */
static Value *part_holding(const Node *joined, AxisRange *r) {
    int axis = node_axis(joined);
    for (int i = 0; r->step > 0 && i < joined->in_count && dim_at_most(dim_of(0), r->start); i++) {
        Dim size = dim_at(joined->in[i], axis), last = dim_add(r->start, dim_times(dim_plus(r->count, -1), r->step));
        if (dim_less(last, size)) return joined->in[i];
        r->start = dim_sub(r->start, size);
    }
    return NULL;
}

static Value *slice_of_concat(Builder *b, Node *n) {
    AxisRange ranges[MAX_RANK];
    const Node *joined = producer(n->in[0], &op_Concat);
    if (!joined || !ranges_of(b, n, ranges) || rank_of(joined->in[0]) == UNKNOWN_RANK) return NULL;
    Value *part = part_holding(joined, &ranges[node_axis(joined)]);
    return part && rank_of(part) == rank_of(n->in[0]) ? slice_by(b, part, ranges) : NULL;
}

static Value *simplify_gather(Builder *b, Node *n) {
    Ints indices;
    Value *x = n->in[0];
    if (rank_of(x) == UNKNOWN_RANK || rank_of(n->in[1]) > 1 || !known_ints(b->arena, n->in[1], &indices)) return NULL;
    int axis = node_axis(n);
    if (size_at(x, axis) == indices.count && ints_equal(indices, axes_between(b, 0, indices.count)))
        return rank_of(n->in[1]) ? x : Squeeze(b, x, INTS(axis));
    const Node *joined = producer(x, &op_Concat);
    if (rank_of(n->in[1]) || !joined || rank_of(joined->in[0]) == UNKNOWN_RANK || node_axis(joined) != axis)
        return NULL;
    AxisRange r = {.start = dim_add(dim_of(indices.at[0]), indices.at[0] < 0 ? dim_at(x, axis) : dim_of(0)),
                   .count = dim_of(1),
                   .step = 1};
    Value *part = part_holding(joined, &r);
    return part && dim_is_static(r.start) ? select_index(b, part, axis, r.start.value) : NULL;
}

static bool undoes_split(const Node *n) {
    const Node *split = producer(n->in[0], &op_Split);
    if (!split || split->out_count != n->in_count || node_axis(split) != node_axis(n)) return false;
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] != split->out[i]) return false;
    return true;
}

/* Drops empty parts, and takes over those of a Concat that only this one reads. Each such node may grow by a bounded
 * number of parts, which keeps a long chain linear. */
static Value *simplify_concat(Builder *b, Node *n) {
    if (n->in_count == 1 || rank_of(n->in[0]) == UNKNOWN_RANK) return n->in_count == 1 ? n->in[0] : NULL;
    if (undoes_split(n)) return n->in[0]->producer->in[0];
    VEC(Value *) parts = {0};
    int axis = node_axis(n);
    bool changed = false;
    for (int i = 0; i < n->in_count; i++) {
        const Node *inner = has_one_use(n->in[i]) ? producer(n->in[i], &op_Concat) : NULL;
        bool nested = inner && inner->in_count < MAX_ELEMENTS && rank_of(inner->in[0]) >= 0 && node_axis(inner) == axis;
        Values more = nested ? inputs_of(inner) : (Values){&n->in[i], size_at(n->in[i], axis) != 0};
        for (int k = 0; k < more.count; k++) PUSH(b->arena, parts, more.at[k]);
        changed |= nested || !more.count;
    }
    return changed && parts.count ? concat(b, (Values){parts.at, (int)parts.count}, axis) : NULL;
}

/* A size that the input already has may be written as 1, so a computed shape is often a constant one. */
static Value *fix_computed_expand(Builder *b, Node *n) {
    int64_t sizes[MAX_RANK];
    int rank = rank_of(n->out[0]);
    if (is_constant(n->in[1]) || rank == UNKNOWN_RANK || rank_of(n->in[0]) == UNKNOWN_RANK) return NULL;
    for (int i = 0; i < rank; i++)
        if ((sizes[i] = dim_equal(dim_at(n->out[0], i), dim_at(n->in[0], i - rank)) ? 1 : size_at(n->out[0], i)) < 0)
            return NULL;
    return Expand(b, n->in[0], ((Ints){sizes, rank}));
}

static Value *expand_to_reshape(Builder *b, Node *n) {
    if (!is_static(n->out[0]) || !dim_equal(count_of(n->in[0]), count_of(n->out[0])) || dim_is(count_of(n->in[0]), 0))
        return NULL;
    return pad_rank_front(b, n->in[0], rank_of(n->out[0]));
}

/* What `v` is a broadcast of; else null. */
static Value *unexpanded(Builder *b, const Value *v) {
    const Node *fill = producer(v, &op_ConstantOfShape);
    double value;
    if (producer(v, &op_Expand)) return v->producer->in[0];
    const Tensor *t = fill ? attr_of(fill, "value")->tensor : is_constant(v) ? v->tensor : NULL;
    if (fill && !t) return scalar_float(b, F32, 0);
    if (!t || (!fill && tensor_count(t) <= 1)) return NULL;
    Tensor distinct = tensor_unbroadcast(t);
    if (tensor_is_uniform(&b->model->scratch, t, &value)) {
        for (int i = 0; i < distinct.rank; i++) distinct = tensor_slice(b->arena, &distinct, i, 0, 1, 1);
        distinct = tensor_reshape(b->arena, &distinct, (Ints){0});
    }
    return fill || tensor_count(&distinct) < tensor_count(t) ? constant(b, &distinct) : NULL;
}

static bool broadcasts_to(const Value *x, const Value *result) {
    if (rank_of(x) == UNKNOWN_RANK || rank_of(x) > rank_of(result)) return false;
    for (int i = 1; i <= rank_of(x); i++)
        if (size_at(x, -i) != 1 && !dim_equal(dim_at(x, -i), dim_at(result, -i))) return false;
    return true;
}

static bool some_input_spans(Values inputs, const Value *result, int axis) {
    for (int i = 0; i < inputs.count; i++)
        if (inputs.at[i] && dim_equal(dim_at(inputs.at[i], axis), dim_at(result, axis))) return true;
    return false;
}

/* An op that broadcasts needs no input broadcast for it, as long as the others give the result its shape. */
static Value *leave_broadcast_to_user(Builder *b, Node *n) {
    if (n->op->shape != pointwise_shape || n->in_count < 2 || n->in_count > 3) return NULL;
    for (int i = 0; i < n->in_count; i++) {
        Value **in = COPY(b->arena, Value *, n->in, n->in_count);
        in[i] = unexpanded(b, n->in[i]);
        bool spans = in[i] && broadcasts_to(in[i], n->out[0]);
        for (int axis = -1; spans && axis >= -rank_of(n->out[0]); axis--)
            spans = some_input_spans((Values){in, n->in_count}, n->out[0], axis);
        if (spans) return rebuild(b, n, (Values){in, n->in_count}, (Attrs){0});
    }
    return NULL;
}

static Value *pad_into_conv(Builder *b, Node *n) {
    const Node *pad = producer(n->in[0], &op_Pad);
    AxisPads amounts[MAX_RANK];
    double fill = 0;
    int64_t pads[2 * MAX_RANK];
    if (!pad || !attr_is(pad, "mode", "constant") || (pad->in[2] && !known_float(b->arena, pad->in[2], &fill)) ||
        fill || rank_of(pad->in[0]) < 3 || rank_of(n->in[1]) < 3 || !pad_amounts(b->arena, pad, amounts))
        return NULL;
    Window w = window_of(n);
    for (int i = 0; i < w.rank + 2; i++) {
        AxisPads p = amounts[i];
        if (p.before.expr || p.after.expr || p.before.value < 0 || p.after.value < 0) return NULL;
        if (max_int(p.before.value, p.after.value) > (i < 2 ? 0 : INT16_MAX) || !window_is_fixed(&w)) return NULL;
        if (i < 2) continue;
        pads[i - 2] = w.at[i - 2].before.value + p.before.value;
        pads[w.rank + i - 2] = w.at[i - 2].after.value + p.after.value;
    }
    return OP(b, Conv, pad->in[0], n->in[1], n->in[2], n->attrs, ATTR("auto_pad", "NOTSET"),
              ATTR("pads", (Ints){pads, 2 * w.rank}));
}

const Rule movement_rules[] = {
    {.id = "drop-no-op", .op = &op_Identity, .apply = first_input, .level = 1},
    {.id = "drop-no-op", .op = &op_Dropout, .apply = drop_dropout, .level = 1},
    {.id = "drop-no-op", .op = &op_Expand, .apply = drop_if_same_type, .level = 1},
    {.id = "drop-no-op", .op = &op_Tile, .apply = drop_if_same_type, .level = 1},
    {.id = "drop-no-op", .op = &op_Split, .apply = drop_if_same_type, .level = 1},
    {.id = "drop-no-op", .op = &op_GlobalAveragePool, .apply = drop_if_same_type, .level = 1},
    {.id = "drop-no-op", .op = &op_GlobalMaxPool, .apply = drop_if_same_type, .level = 1},
    {.id = "drop-no-op", .op = &op_Pad, .apply = drop_empty_pad, .level = 1},
    {.id = "drop-no-op", .op = &op_Resize, .apply = drop_idle_resize, .level = 1},
    {.id = "drop-no-op", .op = &op_MaxPool, .apply = drop_idle_pool, .level = 1},
    {.id = "drop-no-op", .op = &op_AveragePool, .apply = drop_idle_pool, .level = 1},
    {.id = "simplify-slice", .op = &op_Slice, .apply = simplify_slice, .level = 1},
    {.id = "merge-slices", .op = &op_Slice, .apply = merge_slices, .level = 1},
    {.id = "slice-of-concat", .op = &op_Slice, .apply = slice_of_concat, .level = 1},
    {.id = "simplify-gather", .op = &op_Gather, .apply = simplify_gather, .level = 1},
    {.id = "simplify-concat", .op = &op_Concat, .apply = simplify_concat, .level = 1},
    {.id = "fix-computed-shape", .op = &op_Expand, .apply = fix_computed_expand, .level = 1},
    {.id = "expand-to-reshape", .op = &op_Expand, .apply = expand_to_reshape, .level = 1},
    {.id = "leave-broadcast-to-user", .apply = leave_broadcast_to_user, .level = 1},
    {.id = "pad-into-conv", .op = &op_Conv, .apply = pad_into_conv, .level = 1, .flags = RULE_IF_TAKEN},
    {0},
};

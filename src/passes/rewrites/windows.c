#include "passes/rewrites/windows.h"

#include "ops/nn_shared.h"

static Attrs kept_attrs(Builder *b, const Attr *attrs, int count) {
    return (Attrs){COPY(b->arena, Attr, attrs, count), count};
}

/* A list with entries for each spatial axis, in one or two runs, as it is for `axes`. */
static Attr pick_entries(Builder *b, const Node *n, const char *name, Ints axes, int64_t idle) {
    const Attr *given = attr_find(n->attrs, name);
    int64_t rank = rank_of(n->in[0]) - 2;
    int64_t runs = given ? given->ints.count / rank : 0;
    if (!runs) return (Attr){.name = name};
    int64_t count = runs * axes.count;
    int64_t *picked = NEW(b->arena, int64_t, count);
    for (int64_t i = 0; i < count; i++) {
        int64_t axis = axes.at[i % axes.count];
        picked[i] = axis == ADDED_AXIS ? idle : given->ints.at[i / axes.count * rank + axis];
    }
    return ints_attr(name, (Ints){picked, count});
}

Attrs window_attrs(Builder *b, const Node *n, Ints axes) {
    Attr attrs[] = {
        pick_entries(b, n, "kernel_shape", axes, 1),   pick_entries(b, n, "strides", axes, 1),
        pick_entries(b, n, "dilations", axes, 1),      pick_entries(b, n, "pads", axes, 0),
        pick_entries(b, n, "output_padding", axes, 0), pick_entries(b, n, "output_shape", axes, 1),
    };
    return kept_attrs(b, attrs, COUNT_OF(attrs));
}

static Attr kept_list(Builder *b, const char *name, Ints values) {
    return ints_attr(name, (Ints){COPY(b->arena, int64_t, values.at, values.count), values.count});
}

Attrs plane_attrs(Builder *b, WindowAxis rows, WindowAxis columns) {
    Attr attrs[] = {
        ATTR("auto_pad", "NOTSET"),
        kept_list(b, "kernel_shape", INTS(rows.kernel.value, columns.kernel.value)),
        kept_list(b, "strides", INTS(rows.stride, columns.stride)),
        kept_list(b, "dilations", INTS(rows.dilation, columns.dilation)),
        kept_list(b, "pads", INTS(rows.before.value, columns.before.value, rows.after.value, columns.after.value)),
    };
    return kept_attrs(b, attrs, COUNT_OF(attrs));
}

bool axes_are_idle(const Window *w, int from, int to) {
    for (const WindowAxis *a = w->at + from; a < w->at + to; a++)
        if (!dim_is(a->kernel, 1) || a->stride != 1 || !dim_equal(a->in, a->out)) return false;
    return true;
}

static Value *slide_over(Builder *b, const Node *n, Value *x, Values inputs, Attrs window) {
    Values others = {inputs.at + 1, inputs.count - 1};
    return APPLY(b, n->op, x, others, n->attrs, window);
}

Value *across_frames(Builder *b, const Node *n, Values inputs, Attrs window) {
    Value *x = inputs.at[0];
    Value *y = slide_over(b, n, merge_axes(b, x, 3, rank_of(x)), inputs, window);
    return split_axis(b, y, 3, sizes_value(b, x, 3, rank_of(x)));
}

Value *frames_as_batch(Builder *b, const Node *n, Values inputs, Attrs window) {
    Value *frames = swap_axes(b, inputs.at[0], 1, 2);
    Value *y = slide_over(b, n, merge_axes(b, frames, 0, 2), inputs, window);
    return swap_axes(b, split_axis(b, y, 0, sizes_value(b, frames, 0, 2)), 1, 2);
}

Value *sum_over_taps(Builder *b, const Node *n, TapFn *term) {
    WindowAxis depth = window_of(n).at[0];
    Value *x = n->in[0];
    if (!dim_is(depth.before, 0) || !dim_is(depth.after, 0)) {
        WindowValues pads = window_values(b, n, 0);
        x = pad_along(b, x, 2, pads.before, pads.after, 0);
    }
    Value *sum = NULL;
    for (int64_t tap = 0; tap < depth.kernel.value; tap++) {
        int64_t unreached = (depth.kernel.value - 1 - tap) * depth.dilation;
        Value *frames = slice_ints(b, x, 2, tap * depth.dilation, unreached ? -unreached : INT64_MAX, depth.stride);
        sum = plus_optional(b, term(b, n, frames, tap, tap ? NULL : n->in[2]), sum);
    }
    return sum;
}

#include "ops/query/window.h"

#include "ops/nn_shared.h"

#include <inttypes.h>

typedef enum { PADS_GIVEN, PADS_NONE, SAME_UPPER, SAME_LOWER } AutoPad;
static const char *const AUTO_PADS[] = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", NULL};

static bool has_auto_pad(const Node *n) { return attr_if_any(n, "auto_pad")->size > 0; }

static AutoPad auto_pad_of(const Node *n) {
    return has_auto_pad(n) ? (AutoPad)max_int(attr_choice(n, "auto_pad", AUTO_PADS), 0) : PADS_GIVEN;
}

static bool is_transposed(const Node *n) { return n->op == &op_ConvTranspose || n->op == &op_MaxUnpool; }

static Value *weights_of(const Node *n) {
    if (n->op == &op_QLinearConv) return n->in[3];
    return attr_if_any(n, "group")->kind != ATTR_NONE ? n->in[1] : NULL;
}

static int64_t entry(const Node *n, const char *name, int index, int64_t absent) {
    Ints list = attr_if_any(n, name)->ints;
    return list.count ? list.at[index] : absent;
}

static void share_padding(WindowAxis *a, Dim total, AutoPad mode) {
    total = dim_max(total, dim_of(0));
    Dim half = dim_floor_div(total, dim_of(2));
    a->before = mode == SAME_UPPER ? half : dim_sub(total, half);
    a->after = dim_sub(total, a->before);
}

/* What `out` windows cover beyond the input. */
static Dim excess(const WindowAxis *a) {
    return dim_sub(dim_add(dim_times(dim_plus(a->out, -1), a->stride), window_span(a)), a->in);
}

static void slide(WindowAxis *a, AutoPad mode, bool ceil_mode) {
    Dim stride = dim_of(a->stride), start = dim_add(a->in, a->before);
    Dim slack = dim_add(dim_sub(a->after, window_span(a)), stride);
    if (mode >= SAME_UPPER) {
        a->out = dim_ceil_div(a->in, stride);
        share_padding(a, excess(a), mode);
    } else if (ceil_mode) { /* No window starts in the end's padding. */
        a->out = dim_ceil_div(dim_add(start, dim_min(slack, dim_of(0))), stride);
        a->overhang = dim_max(dim_sub(excess(a), dim_add(a->before, a->after)), dim_of(0));
    } else {
        a->out = dim_floor_div(dim_add(start, slack), stride);
    }
}

static void spread(WindowAxis *a, AutoPad mode, const int64_t *size) {
    Dim covered = dim_add(dim_times(dim_plus(a->in, -1), a->stride), window_span(a));
    Dim full = dim_add(covered, a->overhang);
    if (size || mode >= SAME_UPPER)
        share_padding(a, dim_sub(full, size ? dim_of(*size) : dim_times(a->in, a->stride)), mode);
    Dim cut = dim_add(a->before, a->after);
    a->out = size ? dim_of(*size) : dim_sub(full, cut);
    if (size) a->overhang = dim_sub(dim_add(a->out, cut), covered);
}

Window window_over(const Node *n, int rank, const Dim *in, const Dim *kernel) {
    Window w = {.rank = rank};
    AutoPad mode = auto_pad_of(n);
    Ints sizes = attr_if_any(n, "output_shape")->ints;
    for (int i = 0; i < rank; i++) {
        WindowAxis *a = &w.at[i];
        *a = (WindowAxis){.in = in[i], .kernel = kernel[i], .overhang = dim_of(entry(n, "output_padding", i, 0))};
        a->stride = entry(n, "strides", i, 1);
        a->dilation = entry(n, "dilations", i, 1);
        a->before = dim_of(mode == PADS_GIVEN ? entry(n, "pads", i, 0) : 0);
        a->after = dim_of(mode == PADS_GIVEN ? entry(n, "pads", rank + i, 0) : 0);
        if (is_transposed(n))
            spread(a, mode, sizes.count ? &sizes.at[sizes.count - rank + i] : NULL);
        else
            slide(a, mode, attr_if_any(n, "ceil_mode")->i);
    }
    return w;
}

Window window_of(const Node *n) {
    Dim kernel[MAX_SPATIAL];
    int rank = rank_of(n->in[0]) - 2;
    Ints given = attr_if_any(n, "kernel_shape")->ints;
    for (int i = 0; i < rank; i++) kernel[i] = given.count ? dim_of(given.at[i]) : dim_at(weights_of(n), 2 + i);
    return window_over(n, rank, n->in[0]->type->dims + 2, kernel);
}

bool window_is_fixed(const Window *w) {
    for (const WindowAxis *a = w->at; a < w->at + w->rank; a++)
        if (a->kernel.expr || a->before.expr || a->after.expr || a->overhang.expr) return false;
    return true;
}

static bool check_list(Infer *s, const char *name, int count, int64_t least) {
    Ints list = attr_if_any(s->node, name)->ints;
    if (list.count && list.count != count) return reject(s, "'%s' must have %d entries", name, count);
    for (int64_t i = 0; i < list.count; i++)
        if (list.at[i] < least || list.at[i] > INT32_MAX)
            return reject(s, "'%s' cannot hold %" PRId64, name, list.at[i]);
    return true;
}

static bool check_kernel(Infer *s, int rank) {
    const Value *weights = weights_of(s->node);
    Ints given = attr_if_any(s->node, "kernel_shape")->ints;
    if (!weights)
        return REQUIRE(s, given.count || attr_if_any(s->node, "kernel_shape")->kind == ATTR_NONE,
                       "'kernel_shape' is empty");
    for (int i = 0; i < rank; i++) {
        if (size_at(weights, 2 + i) == 0) return reject(s, "the kernel is empty");
        if (given.count) need_same(s, dim_of(given.at[i]), dim_at(weights, 2 + i), "'kernel_shape' and the weights");
    }
    return !failed(s->model->cx);
}

bool check_window(Infer *s, int rank) {
    bool with_batch = attr_if_any(s->node, "output_shape")->ints.count == rank + 2;
    return (!has_auto_pad(s->node) || expect_choice(s, "auto_pad", AUTO_PADS)) &&
           check_list(s, "kernel_shape", rank, 1) && check_list(s, "strides", rank, 1) &&
           check_list(s, "dilations", rank, 1) && check_list(s, "pads", 2 * rank, 0) &&
           check_list(s, "output_padding", rank, 0) && check_list(s, "output_shape", rank + 2 * with_batch, 0) &&
           check_kernel(s, rank);
}

void set_window_shape(Infer *s, int output, Dim channels, const Window *w) {
    Dims dims = {w->rank + 2, {dim_at(s->in[0], 0), channels}};
    for (int i = 0; i < w->rank; i++) {
        const WindowAxis *a = &w->at[i];
        dims.at[2 + i] = a->out;
        bool overflows = dim_is_static(a->in) && dim_is_static(a->kernel) && dim_is_unknown(a->out);
        if (overflows || (dim_less(a->out, dim_of(1)) && !dim_is(a->in, 0)))
            reject(s, "the window does not fit axis %d", 2 + i);
    }
    set_dims(s, output, &dims);
}

/* The arithmetic of `slide` and `spread` again, on values. Whatever is a number folds away. */
static void share_padding_values(Builder *b, WindowValues *v, Value *total, AutoPad mode) {
    total = Max(b, total, 0);
    Value *half = Div(b, total, 2);
    v->before = mode == SAME_UPPER ? half : Sub(b, total, half);
    v->after = Sub(b, total, v->before);
}

static void slide_values(Builder *b, const Node *n, WindowValues *v, Value *in, Value *span, int64_t stride) {
    Value *start = Add(b, in, v->before), *slack = Add(b, Sub(b, v->after, span), stride);
    bool same = auto_pad_of(n) >= SAME_UPPER, ceil_mode = attr_if_any(n, "ceil_mode")->i;
    Value *reach = same ? in : Add(b, start, ceil_mode ? Min(b, slack, 0) : slack);
    v->out = Div(b, Add(b, reach, same || ceil_mode ? stride - 1 : 0), stride);
    Value *beyond = Sub(b, Add(b, Mul(b, Sub(b, v->out, 1), stride), span), in);
    if (same) share_padding_values(b, v, beyond, auto_pad_of(n));
    if (ceil_mode && !same) v->overhang = Max(b, Sub(b, beyond, Add(b, v->before, v->after)), 0);
}

static void spread_values(Builder *b, const Node *n, WindowValues *v, Value *in, Value *span, int axis) {
    int64_t stride = entry(n, "strides", axis, 1);
    bool sized = attr_if_any(n, "output_shape")->ints.count;
    Value *covered = Add(b, Mul(b, Sub(b, in, 1), stride), span);
    Value *full = Add(b, covered, entry(n, "output_padding", axis, 0));
    if (sized || auto_pad_of(n) >= SAME_UPPER)
        share_padding_values(b, v, Sub(b, full, sized ? v->out : Mul(b, in, stride)), auto_pad_of(n));
    Value *cut = Add(b, v->before, v->after);
    if (!sized) v->out = Sub(b, full, cut);
    v->overhang = Sub(b, Add(b, v->out, cut), covered);
}

static Value *number_or_zero(Builder *b, Dim d) { return scalar_int(b, I64, dim_is_static(d) ? d.value : 0); }

WindowValues window_values(Builder *b, const Node *n, int axis) {
    WindowAxis a = window_of(n).at[axis];
    WindowValues v = {.kernel = number_or_zero(b, a.kernel),
                      .out = number_or_zero(b, a.out),
                      .before = number_or_zero(b, a.before),
                      .after = number_or_zero(b, a.after),
                      .overhang = number_or_zero(b, a.overhang)};
    if (!dim_is_static(a.kernel)) v.kernel = size_value(b, weights_of(n), 2 + axis);
    Value *in = size_value(b, n->in[0], 2 + axis), *span = Add(b, Mul(b, Sub(b, v.kernel, 1), a.dilation), 1);
    if (is_transposed(n))
        spread_values(b, n, &v, in, span, axis);
    else
        slide_values(b, n, &v, in, span, a.stride);
    return v;
}

#include "passes/rewrites/taps.h"

#include "ops/ops.h"

bool has_fixed_taps(const Node *n, Window *w) {
    if (rank_of(n->in[0]) == UNKNOWN_RANK || !is_constant(n->in[1])) return false;
    *w = window_of(n);
    return window_is_fixed(w);
}

Value *convolve_with(Builder *b, const Node *n, const Window *w, const Tensor *weights, Value *bias) {
    int64_t pads[2 * MAX_SPATIAL], dilations[MAX_SPATIAL];
    for (int i = 0; i < w->rank; i++) {
        pads[i] = w->at[i].before.value;
        pads[w->rank + i] = w->at[i].after.value;
        dilations[i] = w->at[i].dilation;
    }
    return OP(b, Conv, n->in[0], constant_new(b->model, weights, n->in[1]->name), bias, n->attrs,
              ATTR("auto_pad", "NOTSET"), ATTR("pads", (Ints){pads, 2 * w->rank}),
              ATTR("dilations", (Ints){dilations, w->rank}), ((Attr){.name = "kernel_shape"}));
}

Value *drop_idle_taps(Builder *b, Node *n) {
    Window w;
    if (!has_fixed_taps(n, &w)) return NULL;
    Tensor weights = *n->in[1]->tensor;
    for (int i = 0; i < w.rank; i++) {
        WindowAxis *a = &w.at[i];
        if (!dim_is_static(a->in)) continue;
        int64_t travel = (a->out.value - 1) * a->stride;
        int64_t first =
            min_int(max_int(ceil_div(a->before.value - travel, a->dilation), 0), a->before.value / a->dilation);
        int64_t beyond = a->kernel.value - 1 - (a->before.value + a->in.value - 1) / a->dilation;
        int64_t last = min_int(max_int(beyond, 0), a->after.value / a->dilation), kept = a->kernel.value - first - last;
        if (kept < 1) continue;
        weights = tensor_slice(b->arena, &weights, 2 + i, first, kept, 1);
        a->before.value -= first * a->dilation;
        a->after.value -= last * a->dilation;
        if (kept == 1) a->dilation = 1;
    }
    return tensor_count(&weights) < tensor_count(n->in[1]->tensor) ? convolve_with(b, n, &w, &weights, n->in[2]) : NULL;
}

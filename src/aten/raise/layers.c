/* Raising products, convolutions, pools, norms, attention and recurrence. */
#include "aten/raise/raise.h"
#include "ops/nn_shared.h"
#include "ops/query/parameters.h"
#include "ops/query/window.h"
#include "ops/recurrent.h"
#include "ops/resize.h"
#include "passes/simplify/simplify.h"

#include <math.h>

enum { MOST_SPATIAL = 3 };

/* Whether only the first output is used, and every input is of its dtype, a float. */
static bool is_plain(const Node *n) {
    if (outputs_are_used(n, 1)) return false;
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && dtype_of(n->in[i]) != dtype_of(n->out[0])) return false;
    return is_float(dtype_of(n->out[0]));
}

static Value *transposed_weight(Builder *b, Value *w) {
    if (!is_constant(w)) return swap_axes(b, w, 0, 1);
    Tensor turned = tensor_permute(w->tensor, INTS(1, 0).at);
    return constant_new(b->model, &turned, w->name);
}

/* A weight that others use too is not turned, which would store it twice. */
static Value *product(Builder *b, Node *n, const Raising *row) {
    Value *w = n->in[1];
    if (!is_plain(n) || !is_constant(w) || rank_of(w) != 2 || !has_one_use(w)) return CALL(b, row->call, n->in[0], w);
    return CALL(b, "linear", n->in[0], transposed_weight(b, w));
}

static Value *gemm(Builder *b, Node *n, const Raising *row) {
    Value *bias = n->in[2];
    if (!is_plain(n) || attr_int(n, "transA") || !attr_int(n, "transB") || attr_float(n, "alpha") != 1) return NULL;
    if (bias && (attr_float(n, "beta") != 1 || rank_of(bias) != 1 || !dim_equal(dim_at(bias, 0), dim_at(n->in[1], 0))))
        return NULL;
    return CALL(b, row->call, n->in[0], n->in[1], bias);
}

static Value *einsum(Builder *b, Node *n, const Raising *row) {
    return CALL(b, row->call, ATTR("equation", attr_string(n, "equation")), inputs_of(n));
}

/* A window as PyTorch's arguments. */
typedef struct {
    Ints kernel, stride, padding, dilation, overhang;
    bool even;     /* fixed, and padded alike on both sides */
    bool poolable; /* a pool may be padded by half of its kernel at most */
    bool dilated;
} Sliding;

static bool sliding_of(Builder *b, const Node *n, Sliding *s) {
    Window w = window_of(n);
    if (!is_plain(n) || w.rank > MOST_SPATIAL) return false;
    int64_t (*at)[MOST_SPATIAL] = arena_alloc(b->arena, 5, sizeof *at);
    *s = (Sliding){.kernel = {at[0], w.rank},
                   .stride = {at[1], w.rank},
                   .padding = {at[2], w.rank},
                   .dilation = {at[3], w.rank},
                   .overhang = {at[4], w.rank},
                   .even = window_is_fixed(&w),
                   .poolable = true};
    for (int i = 0; i < w.rank; i++) {
        const WindowAxis *a = &w.at[i];
        at[0][i] = a->kernel.value;
        at[1][i] = a->stride;
        at[2][i] = a->before.value;
        at[3][i] = a->dilation;
        at[4][i] = a->overhang.value;
        s->even &= dim_equal(a->before, a->after) && a->before.value >= 0;
        s->poolable &= a->before.value <= a->kernel.value / 2;
        s->dilated |= a->dilation != 1;
    }
    return true;
}

/* The input with its padding applied, and none left in `s`. */
static Value *padded_input(Builder *b, const Node *n, Sliding *s, double fill) {
    Value *x = n->in[0];
    for (int i = 0; i < s->padding.count; i++) {
        WindowValues v = window_values(b, n, i);
        x = pad_along(b, x, i + 2, v.before, Add(b, v.after, v.overhang), fill);
    }
    s->padding.at = NEW(b->arena, int64_t, s->padding.count);
    return x;
}

/* The row's call, with the number of spatial axes for its `#`. */
static const char *call_for(Builder *b, const char *call, int64_t spatial) {
    char *name = arena_text(b->arena, bytes_of(call));
    *strchr(name, '#') = (char)('0' + spatial);
    return name;
}

static Value *convolve(Builder *b, Node *n, const Raising *row) {
    Sliding s;
    if (!sliding_of(b, n, &s)) return NULL;
    Value *x = s.even ? n->in[0] : padded_input(b, n, &s, 0);
    return CALL(b, call_for(b, row->call, s.kernel.count), x, n->in[1], n->in[2], s.stride, s.padding, s.dilation,
                attr_int(n, "group"));
}

static Value *convolve_transposed(Builder *b, Node *n, const Raising *row) {
    Sliding s;
    if (!sliding_of(b, n, &s) || !s.even) return NULL;
    for (int i = 0; i < s.stride.count; i++)
        if (s.overhang.at[i] < 0 || s.overhang.at[i] >= s.stride.at[i]) return NULL;
    const char *call = s.kernel.count == 1 ? "conv_transpose1d" : call_for(b, row->call, s.kernel.count);
    return CALL(b, call, n->in[0], n->in[1], n->in[2], s.stride, s.padding, s.overhang, attr_int(n, "group"),
                s.dilation);
}

static int overhangs(const Sliding *s) {
    for (int i = 0; i < s->overhang.count; i++)
        if (s->overhang.at[i]) return true;
    return false;
}

static Value *max_pool(Builder *b, Node *n, const Raising *row) {
    Sliding s;
    if (!sliding_of(b, n, &s)) return NULL;
    bool direct = s.even && s.poolable && !overhangs(&s);
    Value *x = direct ? n->in[0] : padded_input(b, n, &s, -INFINITY);
    return CALL(b, call_for(b, row->call, s.kernel.count), x, s.kernel, s.stride, s.padding, s.dilation);
}

static Value *average_pool(Builder *b, Node *n, const Raising *row) {
    Sliding s;
    if (!sliding_of(b, n, &s) || !s.even || !s.poolable || s.dilated || overhangs(&s)) return NULL;
    for (int i = 0; s.kernel.count == 3 && i < 3; i++) /* `avg_pool3d` compares the kernel with the unpadded size. */
        if (s.padding.at[i] && !dim_at_most(dim_of(s.kernel.at[i]), dim_at(n->in[0], i + 2))) return NULL;
    return CALL(b, call_for(b, row->call, s.kernel.count), n->in[0], s.kernel, s.stride, s.padding, 0,
                attr_int(n, "count_include_pad"));
}

static double epsilon_of(const Node *n) { return shortest_float(F32, attr_float(n, "epsilon")); }

static Value *batch_norm(Builder *b, Node *n, const Raising *row) {
    if (!is_plain(n) || attr_int(n, "training_mode") || rank_of(n->in[0]) < 2) return NULL;
    return CALL(b, row->call, n->in[0], n->in[1], n->in[2], n->in[3], n->in[4], 0, 0.1, epsilon_of(n), 0);
}

/* PyTorch's functions raise where a statistic would be of one element. */
static bool has_many_positions(const Value *x) {
    return rank_of(x) > 2 && dim_less(dim_of(1), dim_product(x->type->dims + 2, rank_of(x) - 2));
}

static Value *instance_norm(Builder *b, Node *n, const Raising *row) {
    if (!is_plain(n) || !has_many_positions(n->in[0])) return NULL;
    return CALL(b, row->call, n->in[0], n->in[1], n->in[2], NULL, NULL, 1, 0.1, epsilon_of(n), 0);
}

static Value *group_norm(Builder *b, Node *n, const Raising *row) {
    int64_t groups = attr_int(n, "num_groups");
    if (!is_plain(n) || !(size_at(n->in[0], 1) > groups || has_many_positions(n->in[0]))) return NULL;
    return CALL(b, row->call, n->in[0], groups, n->in[1], n->in[2], epsilon_of(n));
}

/* LayerNormalization and RMSNormalization. PyTorch does not broadcast their weights. */
static Value *trailing_norm(Builder *b, Node *n, const Raising *row) {
    int64_t sizes[MAX_RANK], count = rank_of(n->in[0]) - node_axis(n);
    for (int i = 0; i < count; i++) {
        if ((sizes[i] = size_at(n->in[0], i - count)) < 0) return NULL;
        for (int k = 1; k < n->in_count; k++)
            if (n->in[k] && (rank_of(n->in[k]) != count || size_at(n->in[k], i) != sizes[i])) return NULL;
    }
    Ints shape = {sizes, count};
    if (!is_plain(n)) return NULL;
    return n->in_count > 2 ? CALL(b, row->call, n->in[0], shape, n->in[1], n->in[2], epsilon_of(n))
                           : CALL(b, row->call, n->in[0], shape, n->in[1], epsilon_of(n));
}

static Value *attention(Builder *b, Node *n, const Raising *row) {
    Value *q = n->in[0], *k = n->in[1], *v = n->in[2], *mask = n->in[3];
    bool plain = rank_of(q) == 4 && dtype_of(v) == dtype_of(q) && !n->in[4] && !n->in[6] &&
                 attr_float(n, "softcap") == 0 && attr_int(n, "left_window_size") < 0 &&
                 attr_int(n, "right_window_size") < 0;
    for (int i = 1; i < n->out_count; i++) plain &= !is_used(n->out[i]);
    if (mask)
        plain &= !attr_int(n, "is_causal") && rank_of(mask) >= 2 && dim_equal(dim_at(mask, -1), dim_at(k, 2)) &&
                 (dtype_of(mask) == BOOL || dtype_of(mask) == dtype_of(q));
    if (!plain) return NULL;
    Attr scale = has_attr(n, "scale") ? ATTR("scale", shortest_float(F32, attr_float(n, "scale"))) : (Attr){"scale"};
    return CALL(b, row->call, q, k, v, mask, 0.0, attr_int(n, "is_causal"), scale,
                ATTR("enable_gqa", (int)!dim_equal(dim_at(q, 1), dim_at(k, 1))));
}

/* Only whole factors, at which no rounding of a coordinate can differ. */
static Value *resize(Builder *b, Node *n, const Raising *row) {
    static const char *const linear[] = {"upsample_linear1d.vec", "upsample_bilinear2d.vec",
                                         "upsample_trilinear3d.vec"};
    Resizing r = resizing_of(b->arena, n);
    double factors[MOST_SPATIAL];
    if (r.rank < 3 || r.rank > 2 + MOST_SPATIAL || r.at[0].changes || r.at[1].changes || !is_float(dtype_of(n->in[0])))
        return NULL;
    for (int i = 2; i < r.rank; i++) {
        factors[i - 2] = r.at[i].changes ? r.at[i].scale : 1;
        if (factors[i - 2] < 1 || factors[i - 2] != floor(factors[i - 2]) || r.aspect != ASPECT_STRETCH) return NULL;
    }
    Attr scales = ATTR("scale_factors", ((Floats){factors, r.rank - 2}));
    if (r.mode == RESIZE_NEAREST && r.coordinates == ASYMMETRIC && r.rounding == ROUND_FLOOR)
        return CALL(b, call_for(b, row->call, r.rank - 2), n->in[0], NULL, scales);
    if (r.mode != RESIZE_LINEAR || (r.coordinates > ALIGN_CORNERS)) return NULL;
    return CALL(b, linear[r.rank - 3], n->in[0], NULL, (int)(r.coordinates == ALIGN_CORNERS), scales);
}

static Value *grid_sample(Builder *b, Node *n, const Raising *row) {
    int mode = attr_choice(n, "mode", CHOICES("linear", "nearest")), rank = rank_of(n->in[0]);
    if (!is_plain(n) || mode < 0 || rank < 4 || rank > 5) return NULL;
    return CALL(b, row->call, n->in[0], n->in[1], mode,
                attr_choice(n, "padding_mode", CHOICES("zeros", "border", "reflection")), attr_int(n, "align_corners"));
}

/* One direction's weights or biases, with the gates in PyTorch's order. They start at gate `first`. */
static Value *reordered_gates(Builder *b, const Node *n, int input, int direction, int first) {
    Recurrence r = recurrence_of(n);
    Ints order = n->op == &op_LSTM  ? INTS(LSTM_INPUT, LSTM_FORGET, LSTM_CELL, LSTM_OUTPUT)
                 : n->op == &op_GRU ? INTS(GRU_RESET, GRU_UPDATE, GRU_HIDDEN)
                                    : INTS(0);
    Value *all = select_index(b, n->in[input], 0, direction), *gates[4];
    for (int i = 0; i < order.count; i++)
        gates[i] = slice_ints(b, all, 0, (first + order.at[i]) * r.hidden.value,
                              (first + order.at[i] + 1) * r.hidden.value, 1);
    Value *joined = concat(b, (Values){gates, (int)order.count}, 0), *folded = as_constant(b, joined);
    return folded ? folded : joined;
}

static Value *first_state(Builder *b, const Node *n, int input, const Recurrence *r) {
    Value *sizes = SIZES(b, r->directions, size_value(b, n->in[RNN_X], 1), r->hidden.value);
    return n->in[input] ? n->in[input] : filled(b, dtype_of(n->in[RNN_X]), sizes, 0);
}

static Value *recur(Builder *b, Node *n, const Raising *row) {
    Recurrence r = recurrence_of(n);
    if (!r.plain || r.backward || r.batch_first || !dim_is_static(r.hidden)) return NULL;
    if (n->op == &op_GRU && !attr_int(n, "linear_before_reset")) return NULL;
    VEC(Value *) weights = {0};
    for (int direction = 0; direction < r.directions; direction++) {
        PUSH(b->arena, weights, reordered_gates(b, n, RNN_W, direction, 0));
        PUSH(b->arena, weights, reordered_gates(b, n, RNN_R, direction, 0));
        for (int half = 0; n->in[RNN_B] && half < 2; half++)
            PUSH(b->arena, weights, reordered_gates(b, n, RNN_B, direction, half * r.gates));
    }
    Value *h = first_state(b, n, RNN_INITIAL_H, &r),
          *c = n->op == &op_LSTM ? first_state(b, n, RNN_INITIAL_C, &r) : NULL;
    Value *states[] = {h, c};
    Operand operands[] = {value_operand(n->in[RNN_X]),
                          c ? values_operand((Values){states, 2}) : value_operand(h),
                          values_operand((Values){weights.at, (int)weights.count}),
                          int_operand(n->in[RNN_B] != NULL),
                          int_operand(1),
                          float_operand(0),
                          int_operand(0),
                          int_operand(r.directions == 2),
                          int_operand(0)};
    Values results = build_call_of(b, row->call, n->out_count, operands, COUNT_OF(operands));
    for (int i = 1; i < n->out_count; i++) also_replace(b, n->out[i], results.at[i]);
    return CALL(b, "transpose.int", CALL(b, "unflatten.int", results.at[0], 2, INTS(r.directions, r.hidden.value)), 1,
                2);
}

const Raising layer_raisings[] = {
    {.op = &op_MatMul, .raise = product, .call = "matmul"},
    {.op = &op_Gemm, .raise = gemm, .call = "linear"},
    {.op = &op_Einsum, .raise = einsum, .call = "einsum"},
    {.op = &op_Conv, .raise = convolve, .call = "conv#d"},
    {.op = &op_ConvTranspose, .raise = convolve_transposed, .call = "conv_transpose#d.input"},
    {.op = &op_MaxPool, .raise = max_pool, .call = "max_pool#d"},
    {.op = &op_AveragePool, .raise = average_pool, .call = "avg_pool#d"},
    {.op = &op_BatchNormalization, .raise = batch_norm, .call = "batch_norm"},
    {.op = &op_InstanceNormalization, .raise = instance_norm, .call = "instance_norm"},
    {.op = &op_GroupNormalization, .raise = group_norm, .call = "group_norm"},
    {.op = &op_LayerNormalization, .raise = trailing_norm, .call = "layer_norm"},
    {.op = &op_RMSNormalization, .raise = trailing_norm, .call = "rms_norm"},
    {.op = &op_Attention, .raise = attention, .call = "scaled_dot_product_attention"},
    {.op = &op_Resize, .raise = resize, .call = "upsample_nearest#d.vec"},
    {.op = &op_GridSample, .raise = grid_sample, .call = "grid_sampler"},
    {.op = &op_LSTM, .raise = recur, .call = "lstm.input"},
    {.op = &op_GRU, .raise = recur, .call = "gru.input"},
    {.op = &op_RNN, .raise = recur, .call = "rnn_tanh.input"},
    {0},
};

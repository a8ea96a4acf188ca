/* Convolutions. */
#include "ops/nn_kernels.h"
#include "ops/nn_shared.h"
#include "ops/products.h"
#include "ops/window.h"

static bool check_conv(Infer *s, int weights) {
    int rank = rank_of(s->in[0]);
    return expect_rank(s, 0, 3, MAX_RANK) && expect_rank(s, weights, rank, rank) && expect_at_least(s, "group", 1) &&
           check_window(s, rank - 2);
}

void set_conv_shape(Infer *s, int weights, int bias) {
    if (!check_conv(s, weights)) return;
    Dim groups = dim_of(attr_int(s->node, "group")), filters = dim_at(s->in[weights], 0);
    need_same(s, dim_at(s->in[0], 1), dim_mul(dim_at(s->in[weights], 1), groups), "the channels of input and weights");
    expect_divisible(s, filters, groups, "the number of filters");
    if (bias) EXPECT_SIZES(s, bias, filters);
    Window w = window_of(s->node);
    set_window_shape(s, 0, filters, &w);
}

static void conv_shape(Infer *s) { set_conv_shape(s, 1, 2); }

static void conv_transpose_shape(Infer *s) {
    if (!check_conv(s, 1)) return;
    Dim groups = dim_of(attr_int(s->node, "group")), filters = dim_mul(dim_at(s->in[1], 1), groups);
    Dim channels = need_same(s, dim_at(s->in[0], 1), dim_at(s->in[1], 0), "the channels of input and weights");
    expect_divisible(s, channels, groups, "the number of channels");
    EXPECT_SIZES(s, 2, filters);
    Window w = window_of(s->node);
    set_window_shape(s, 0, filters, &w);
}

/* Each element of `each` meets one slice of the weights. */
static Dim flops_for_each(const Value *each, const Value *weights) {
    if (rank_of(weights) < 1) return dim_unknown();
    return dim_times(dim_mul(count_of(each), dim_product(weights->type->dims + 1, rank_of(weights) - 1)), 2);
}

Dim conv_flops(const Node *n) { return flops_for_each(n->out[0], n->in[n->op == &op_QLinearConv ? 3 : 1]); }
static Dim conv_transpose_flops(const Node *n) { return flops_for_each(n->in[0], n->in[1]); }

// MORE

DEFINE_OP(Conv, "(x: T, w: T, b?: T) {" CONV_ATTRIBUTES "} -> T; T: number", .shape = conv_shape, .flops = conv_flops);
DEFINE_OP(ConvTranspose,
          "(x: T, w: T, b?: T) {" CONV_ATTRIBUTES ", output_padding?: ints, output_shape?: ints} -> T; T: number",
          .shape = conv_transpose_shape, .flops = conv_transpose_flops);

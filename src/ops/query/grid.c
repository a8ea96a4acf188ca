#include "ops/query/grid.h"

#include "ir/infer.h"
#include "ops/kernels/quick_math.h"
#include "ops/pointwise.h"

#include <math.h>

Value *quantize_to_grid(Builder *b, Value *x, Grid g) {
    return OP(b, QuantizeLinear, x, scalar_float(b, F32, g.scale), scalar_int(b, g.dtype, g.zero));
}

Value *dequantize_from_grid(Builder *b, Value *x, Grid g) {
    return OP(b, DequantizeLinear, x, scalar_float(b, F32, g.scale), scalar_int(b, g.dtype, g.zero));
}

Value *fake_quantize(Builder *b, Value *x, Grid g) {
    return OP(b, FakeQuantize, x, ATTR("dtype", g.dtype), ATTR("step", g.scale), ATTR("zero", g.zero));
}

static Value *split_pair(Builder *b, Node *n) {
    Grid g;
    return grid_of(n, &g) ? dequantize_from_grid(b, quantize_to_grid(b, n->in[0], g), g) : NULL;
}

/* The nearest whole number from `low` to `high`, with ties to the even one. */
static inline float nearest_step(float x, float low, float high) {
    return blend(x > high, high, blend(x > low, x, low)) + 0x1.8p23F - 0x1.8p23F;
}

F32_KERNEL(on_grid, nearest_step(x / alpha, y, z) * alpha)

static void pair_eval(Eval *e) {
    Grid g;
    grid_of(e->node, &g);
    float ends[] = {(float)(dtype_min_int(g.dtype) - g.zero), (float)(dtype_max(g.dtype) - (double)g.zero)};
    Tensor low = tensor_over(F32, (Ints){0}, &ends[0]), high = tensor_over(F32, (Ints){0}, &ends[1]);
    const Tensor *in[] = {e->in[0], &low, &high};
    e->out[0] = pointwise_apply(e, &(Pointwise){.f32 = on_grid_f32}, in, COUNT_OF(in), e->keep);
}

DEFINE_OP(FakeQuantize, "(x: f32) {step: float, dtype: dtype, zero: int} -> f32", .shape = same_shape,
          .eval = pair_eval, .decompose = split_pair,
          .flags = OP_INTERNAL | OP_POINTWISE | OP_EXTENSION | OP_ANY_RANK | OP_UNFOLDED);

bool grid_of(const Node *n, Grid *g) {
    if (n && n->op == &op_FakeQuantize) {
        *g =
            (Grid){.dtype = attr_dtype(n, "dtype"), .scale = (float)attr_float(n, "step"), .zero = attr_int(n, "zero")};
        return true;
    }
    if (!n || (n->op != &op_QuantizeLinear && n->op != &op_DequantizeLinear)) return false;
    Arena *a = &n->graph->model->scratch;
    ArenaMark mark = arena_mark(a);
    const Value *floats = n->op == &op_QuantizeLinear ? n->in[0] : n->out[0];
    double scale = 0;
    *g = (Grid){dtype_of(n->op == &op_QuantizeLinear ? n->out[0] : n->in[0])};
    bool known = known_float(a, n->in[1], &scale) && (!n->in[2] || known_int(a, n->in[2], &g->zero));
    arena_rewind(a, mark);
    g->scale = (float)scale;
    return known && isnormal(g->scale) && scale > 0 && dtype_of(floats) == F32 && dtype_of(n->in[1]) == F32 &&
           is_integer(g->dtype) && (dtype_bits(g->dtype) == 8 || dtype_bits(g->dtype) == 16);
}

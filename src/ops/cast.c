/* Changes of dtype. */
#include "ops/pointwise.h"

#include <math.h>

static Dim same_size(const Dim *x) { return x[0]; }

static Dim truth_of_size(const Dim *x) {
    return dim_is(x[0], 0) ? x[0] : dim_differs(x[0], dim_of(0)) ? dim_of(1) : dim_unknown();
}

static void cast_shape(Infer *s) {
    if (s->node->op == &op_Cast) s->out[0].dtype = attr_dtype(s->node, "to");
    if (!attr_is(s->node, "round_mode", "up") && !need_choice(s, "round_mode", "up|down|nearest")) return;
    same_shape(s);
    if (s->node->op == &op_Cast) pointwise_elements(s, s->out[0].dtype == BOOL ? truth_of_size : same_size);
}

/* The power of two that stands for `x` in F8E8M0, which has no sign, zero or infinity. */
static double power_of_two_for(double x, const char *mode, bool saturate) {
    int exponent;
    double fraction = frexp(x = fabs(x), &exponent);
    bool up = same_text(mode, "up") ? fraction > 0.5 : same_text(mode, "nearest") && fraction >= 0.75;
    double power = x == 0 || !isfinite(x) ? x : ldexp(1, exponent - !up);
    if (power < dtype_min(F8E8M0)) return saturate ? dtype_min(F8E8M0) : NAN;
    return saturate && power > dtype_max(F8E8M0) ? dtype_max(F8E8M0) : power;
}

static void cast_to_float8(Eval *e, DType to) {
    const double *x = in_floats(e, 0), limit = dtype_max(to);
    const char *mode = attr_string(e->node, "round_mode");
    bool saturate = attr_int(e->node, "saturate");
    double *y = out_floats(e, 0);
    for (int64_t i = 0, count = tensor_count(e->in[0]); i < count; i++) {
        if (to == F8E8M0)
            y[i] = power_of_two_for(x[i], mode, saturate);
        else
            y[i] = saturate && fabs(x[i]) > limit ? copysign(limit, x[i]) : x[i];
    }
}

static void cast_eval(Eval *e) {
    DType from = e->in[0]->dtype, to = e->out[0].dtype;
    if (from != to && (!need_numbers(e, from) || !need_numbers(e, to))) return;
    if (from != to && is_float(to) && dtype_bits(to) == 8)
        cast_to_float8(e, to);
    else
        e->out[0] = tensor_cast(e->keep, e->in[0], to);
}

static Value *decompose_cast_like(Builder *b, Node *n) {
    return dtype_of(n->in[1]) ? OP(b, Cast, n->in[0], n->attrs, ATTR("to", dtype_of(n->in[1]))) : NULL;
}

static void bit_cast_shape(Infer *s) {
    DType from = dtype_of(s->in[0]), to = s->out[0].dtype = attr_dtype(s->node, "to");
    bool fits = from != STRING && to != STRING && (!from || dtype_bits(from) == dtype_bits(to));
    if (REQUIRE(s, fits, "its bits cannot be read as %s", dtype_name(to))) same_shape(s);
}

static void bit_cast_eval(Eval *e) {
    tensor_read(e->scratch, e->in[0], e->in[0]->dtype, out_as(e, 0, e->out[0].dtype));
}

/* Between integers of one width, a Cast keeps the bits too. */
static Value *decompose_bit_cast(Builder *b, Node *n) {
    DType from = dtype_of(n->in[0]), to = dtype_of(n->out[0]);
    return from == to || ((is_integer(from) || from == BOOL) && is_integer(to)) ? cast_to(b, n->in[0], to) : NULL;
}

#define ROUNDING_ATTRS "round_mode: string = \"up\", saturate: int = 1"

DEFINE_OP(Cast, "(x: T) {" ROUNDING_ATTRS ", to: dtype} -> any", .shape = cast_shape, .eval = cast_eval,
          .flags = OP_POINTWISE | OP_VIEW | OP_ANY_RANK);
DEFINE_OP(CastLike, "(x: T, like: T1) {" ROUNDING_ATTRS "} -> T1", .shape = cast_shape, .eval = cast_eval,
          .decompose = decompose_cast_like, .flags = OP_VIEW | OP_ANY_RANK);
DEFINE_OP(BitCast, "(x: T) {to: dtype} -> any", .shape = bit_cast_shape, .eval = bit_cast_eval,
          .decompose = decompose_bit_cast, .flags = OP_POINTWISE | OP_ANY_RANK);

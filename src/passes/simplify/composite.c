/* Recognises activations, norms and attention that an exporter has taken apart. Products are matched as sets of factors
 * and sums as polynomials, so the order in which a formula was written does not matter. */
#include "ops/compose.h"
#include "ops/query/parameters.h"
#include "passes/simplify/looks.h"
#include "passes/simplify/tables.h"

#include <math.h>

enum { MOST_FACTORS = 4, DEGREES = 4, DEEPEST = 8 };

/* Constants in files are often rounded to a few digits. */
static bool is_near(double x, double wanted) { return fabs(x - wanted) <= 2e-4 * fabs(wanted); }

/* A number that leaves the shape of `beside` alone. */
static bool is_number(Builder *b, const Value *v, const Value *beside, double *number) {
    return is_constant(v) && rank_of(v) <= max_int(rank_of(beside), 0) && known_float(b->arena, v, number);
}

typedef struct {
    double coefficient;
    int count; /* may pass MOST_FACTORS */
    Value *at[MOST_FACTORS];
    bool inverse[MOST_FACTORS];
} Product;

/* Looks into the products that nothing else uses, and into `v` itself where `depth` is 0. */
static void add_factors(Builder *b, Product *p, Value *v, bool inverse, int depth) {
    const Node *n = depth < DEEPEST && (!depth || has_one_use(v)) ? v->producer : NULL;
    double number;
    if (n && n->op == &op_Reciprocal) {
        add_factors(b, p, n->in[0], !inverse, depth + 1);
    } else if (n && (n->op == &op_Mul || n->op == &op_Div)) {
        for (int i = 0; i < 2; i++) {
            bool below = inverse != (i && n->op == &op_Div);
            if (is_number(b, n->in[i], n->in[!i], &number))
                p->coefficient *= below ? 1 / number : number;
            else
                add_factors(b, p, n->in[i], below, depth + 1);
        }
    } else if (p->count++ < MOST_FACTORS) {
        p->at[p->count - 1] = v;
        p->inverse[p->count - 1] = inverse;
    }
}

static Product product_of(Builder *b, Value *v) {
    Product p = {1};
    add_factors(b, &p, v, false, 0);
    return p;
}

/* `v` without the numbers that it was multiplied by, which go into `*coefficient`. */
static Value *unscaled(Builder *b, Value *v, double *coefficient) {
    Product p = product_of(b, v);
    if (p.count != 1 || p.inverse[0]) return v;
    *coefficient *= p.coefficient;
    return p.at[0];
}

typedef struct {
    bool valid;
    double at[DEGREES]; /* by degree */
} Polynomial;

static Polynomial multiply(Polynomial p, Polynomial q) {
    Polynomial r = {p.valid && q.valid};
    for (int i = 0; i < DEGREES; i++)
        for (int k = 0; k < DEGREES; k++) {
            if (i + k < DEGREES)
                r.at[i + k] += p.at[i] * q.at[k];
            else
                r.valid &= !p.at[i] || !q.at[k];
        }
    return r;
}

static Polynomial polynomial_in(Builder *b, const Value *v, const Value *x, int depth) {
    Polynomial p = {true};
    const Node *n = v->producer;
    if (v == x) return (Polynomial){true, {0, 1}};
    if (is_number(b, v, x, &p.at[0])) return p;
    const Op *op = n && depth < DEEPEST ? n->op : NULL;
    if (op != &op_Add && op != &op_Sub && op != &op_Mul && op != &op_Div && op != &op_Pow) return (Polynomial){0};
    p = polynomial_in(b, n->in[0], x, depth + 1);
    Polynomial q = p.valid ? polynomial_in(b, n->in[1], x, depth + 1) : p;
    bool by_number = q.valid && !q.at[1] && !q.at[2] && !q.at[3];
    if (op == &op_Mul) return multiply(p, q);
    if (op == &op_Div) return multiply(p, (Polynomial){by_number, {1 / q.at[0]}});
    if (op == &op_Pow && (!by_number || (q.at[0] != 2 && q.at[0] != 3))) return (Polynomial){0};
    if (op == &op_Pow) return multiply(p, q.at[0] == 2 ? p : multiply(p, p));
    for (int i = 0; i < DEGREES; i++) p.at[i] += op == &op_Add ? q.at[i] : -q.at[i];
    p.valid = q.valid;
    return p;
}

static bool is_polynomial(Builder *b, const Value *v, const Value *x, Polynomial wanted) {
    Polynomial p = polynomial_in(b, v, x, 0);
    for (int i = 0; i < DEGREES; i++) p.valid &= is_near(p.at[i], wanted.at[i]);
    return p.valid;
}

/* What `v` is made of, under any arithmetic with constants. */
static Value *under_arithmetic(Value *v) {
    for (int depth = 0; depth < DEEPEST; depth++) {
        const Node *n = v->producer;
        if (!n || (n->op != &op_Add && n->op != &op_Mul && n->op != &op_Div)) break;
        if (!is_constant(n->in[0]) && !is_constant(n->in[1])) break;
        v = n->in[is_constant(n->in[0])];
    }
    return v;
}

/* Whether `coefficient * v` is `clip(x + 3, 0, 6) / 6`. */
static bool is_hard_sigmoid(Builder *b, const Value *v, double coefficient, const Value *x) {
    const Node *n = v->producer;
    double low, high;
    if (n && n->op == &op_HardSigmoid)
        return n->in[0] == x && is_near(coefficient, 1) && is_near(attr_float(n, "alpha"), 1.0 / 6) &&
               is_near(attr_float(n, "beta"), 0.5);
    return n && n->op == &op_Clip && known_float(b->arena, n->in[1], &low) && known_float(b->arena, n->in[2], &high) &&
           low == 0 && is_near(coefficient * high, 1) &&
           is_polynomial(b, n->in[0], x, (Polynomial){true, {high / 2, high / 6}});
}

/* `coefficient * x * gate`. */
static Value *gated_activation(Builder *b, double coefficient, Value *x, Value *gate) {
    const double root = sqrt(2 / M_PI);
    if (is_hard_sigmoid(b, gate, coefficient, x)) return OP(b, HardSwish, x);
    const Node *curve = under_arithmetic(gate)->producer;
    if (!curve || (curve->op != &op_Erf && curve->op != &op_Tanh)) return NULL;
    const Node *softplus = producer(curve->in[0], &op_Softplus);
    if (gate == curve->out[0] && curve->op == &op_Tanh && softplus && softplus->in[0] == x && coefficient == 1)
        return OP(b, Mish, x);
    if (!is_polynomial(b, gate, curve->out[0], (Polynomial){true, {0.5 / coefficient, 0.5 / coefficient}})) return NULL;
    if (curve->op == &op_Erf)
        return is_polynomial(b, curve->in[0], x, (Polynomial){true, {0, M_SQRT1_2}}) ? OP(b, Gelu, x) : NULL;
    if (!is_polynomial(b, curve->in[0], x, (Polynomial){true, {0, root, 0, 0.044715 * root}})) return NULL;
    return OP(b, Gelu, x, ATTR("approximate", "tanh"));
}

Value *recognise_activation(Builder *b, Node *n) {
    Product p = is_float(dtype_of(n->out[0])) ? product_of(b, n->out[0]) : (Product){0};
    if (p.count == 1 && !p.inverse[0] && producer(p.at[0], &op_Clip)) {
        const Node *add = producer(p.at[0]->producer->in[0], &op_Add);
        Value *x = add ? add->in[is_constant(add->in[0])] : NULL;
        if (x && is_hard_sigmoid(b, p.at[0], p.coefficient, x)) return OP(b, HardSigmoid, x, ATTR("alpha", 1.0 / 6));
    }
    if (p.count != 2 || p.inverse[0] || p.inverse[1]) return NULL;
    Value *found = gated_activation(b, p.coefficient, p.at[0], p.at[1]);
    return found ? found : gated_activation(b, p.coefficient, p.at[1], p.at[0]);
}

/* Where `v` is a mean over the last axes, which it keeps: what is averaged, and the first such axis. */
static Value *trailing_mean(Builder *b, Value *v, int *axis) {
    double coefficient = 1;
    const Node *n = unscaled(b, v, &coefficient)->producer;
    Ints axes;
    if (!n || (n->op != &op_ReduceMean && n->op != &op_ReduceSum) || !attr_int(n, "keepdims") ||
        rank_of(n->in[0]) < 1 || !reduction_axes(b->arena, n, &axes) || !axes.count ||
        axes.at[0] + axes.count != rank_of(n->in[0]))
        return NULL;
    Dim count = dim_product(n->in[0]->type->dims + (*axis = (int)axes.at[0]), axes.count);
    double wanted = n->op == &op_ReduceMean ? 1 : (double)count.value;
    return dim_is_static(count) && count.value && fabs(coefficient * wanted - 1) < 1e-6 ? n->in[0] : NULL;
}

/* Where `v`, or one over it, is `1 / sqrt(y)`: that `y`. */
static Value *under_inverse_root(Builder *b, const Value *v, bool inverse) {
    const Node *n = v->producer;
    double power = !n ? 0 : n->op == &op_Sqrt ? 0.5 : n->op == &op_Rsqrt ? -0.5 : 0;
    if (n && n->op == &op_Pow && !is_number(b, n->in[1], n->in[0], &power)) return NULL;
    return power == (inverse ? 0.5 : -0.5) ? n->in[0] : NULL;
}

/* Its gain is 1 at first; the rules that absorb a scale and a shift fill it in. */
static Value *normalization(Builder *b, Value *x, const Value *root, bool inverse) {
    const Node *sum = producer(under_inverse_root(b, root, inverse), &op_Add);
    int side = sum && is_constant(sum->in[0]), axis, centre_axis;
    double epsilon;
    if (!sum || !is_number(b, sum->in[!side], x, &epsilon) || epsilon < 0) return NULL;
    const Value *squares = trailing_mean(b, sum->in[side], &axis);
    if (!squares || !is_polynomial(b, squares, x, (Polynomial){true, {0, 0, 1}})) return NULL;
    Value *gain = filled(b, dtype_of(x), sizes_value(b, x, axis, INT64_MAX), 1);
    const Node *centred = producer(x, &op_Sub);
    bool layer = centred && trailing_mean(b, centred->in[1], &centre_axis) == centred->in[0] && centre_axis == axis;
    return APPLY(b, layer ? &op_LayerNormalization : &op_RMSNormalization, layer ? centred->in[0] : x, gain,
                 ATTR("axis", axis - rank_of(x)), ATTR("epsilon", epsilon));
}

static Value *recognise_norm(Builder *b, Node *n) {
    DType dtype = dtype_of(n->out[0]);
    Product p = is_float(dtype) && dtype != F64 ? product_of(b, n->out[0]) : (Product){0};
    Value *found = NULL;
    for (int i = 0; p.count == 2 && p.coefficient == 1 && i < 2 && !found; i++)
        if (!p.inverse[i]) found = normalization(b, p.at[i], p.at[!i], p.inverse[!i]);
    return found;
}

/* Where `v` is `Where(IsNaN(y), 0, y)`: that `y`. Exporters guard a softmax so against rows that are all masked. */
static Value *under_nan_guard(Builder *b, const Value *v) {
    const Node *n = producer(v, &op_Where), *test = n ? producer(n->in[0], &op_IsNaN) : NULL;
    double fill;
    return test && test->in[0] == n->in[2] && is_number(b, n->in[1], v, &fill) && fill == 0 ? n->in[2] : NULL;
}

static bool fits_scores(const Value *mask, const Value *scores) {
    for (int i = 2; i <= rank_of(mask); i++)
        if (size_at(mask, -i) != 1 && !dim_equal(dim_at(mask, -i), dim_at(scores, -i))) return false;
    return rank_of(mask) > 0 && rank_of(mask) <= rank_of(scores) && dim_equal(dim_at(mask, -1), dim_at(scores, -1));
}

static bool same_batches(const Value *x, const Value *y) {
    for (int i = 0; i < rank_of(x) - 2; i++)
        if (!dim_equal(dim_at(x, i), dim_at(y, i))) return false;
    return rank_of(x) == rank_of(y);
}

/* The product under scaled and masked scores. */
static const Node *scores_product(Builder *b, Value *scores, Value **mask, double *scale) {
    const Node *add = producer(scores, &op_Add);
    for (int i = 0; i < (add ? 2 : 1); i++) {
        *scale = 1;
        *mask = add ? add->in[!i] : NULL;
        Value *raw = unscaled(b, add ? add->in[i] : scores, scale);
        if (producer(raw, &op_MatMul) && has_one_use(raw) && (!add || fits_scores(*mask, raw))) return raw->producer;
    }
    return NULL;
}

/* The op gives zeros for a query whose keys are all masked, where a plain softmax gives NaN. */
static Value *recognise_attention(Builder *b, Node *n) {
    Value *guarded = under_nan_guard(b, n->in[0]), *v = n->in[1], *mask;
    const Node *softmax = producer(guarded ? guarded : n->in[0], &op_Softmax);
    int rank = rank_of(n->in[0]);
    double scale;
    if (!softmax || (rank != 3 && rank != 4) || node_axis(softmax) != rank - 1) return NULL;
    if (!has_one_use(n->in[0]) || !has_one_use(softmax->in[0]) || (!guarded && n->out[0]->looks & LOOK_NAN))
        return NULL;
    const Node *product = scores_product(b, softmax->in[0], &mask, &scale);
    if (!product) return NULL;
    Value *q = unscaled(b, product->in[0], &scale), *k = unscaled(b, product->in[1], &scale);
    if (!(scale > 0) || rank_of(q) != rank || !same_batches(q, k) || !same_batches(q, v)) return NULL;
    Value *y = OP(b, Attention, pad_rank_front(b, q, 4), pad_rank_front(b, swap_axes(b, k, -1, -2), 4),
                  pad_rank_front(b, v, 4), mask ? pad_rank_front(b, mask, 2) : NULL, ATTR("scale", scale));
    return rank == 4 ? y : Squeeze(b, y, INTS(0));
}

/* The op's own decomposition guards each mask once, not each softmax, so any target gains. */
static Value *recognise_guarded_attention(Builder *b, Node *n) {
    return rank_of(n->in[0]) == 4 && under_nan_guard(b, n->in[0]) ? recognise_attention(b, n) : NULL;
}

/* Where `v` repeats each head of keys or values: those, with an axis of size 1 after their heads. */
static Value *under_repeated_heads(const Value *v) {
    const Node *repeat = is_reshape(v->producer) ? producer(v->producer->in[0], &op_Expand) : NULL;
    if (!repeat || rank_of(v) != 4 || rank_of(repeat->out[0]) != 5 || rank_of(repeat->in[0]) != 5) return NULL;
    for (int i = 0; i < 5; i++) {
        Dim size = dim_at(repeat->in[0], i);
        if (i == 2 ? !dim_is(size, 1) : !dim_equal(size, dim_at(repeat->out[0], i))) return NULL;
        if (i != 1 && i != 2 && !dim_equal(size, dim_at(v, i ? i - 1 : 0))) return NULL;
    }
    return repeat->in[0];
}

static Value *share_heads(Builder *b, Node *n) {
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    Value *k = under_repeated_heads(in[1]), *v = under_repeated_heads(in[2]);
    if (!k || !v || !dim_equal(dim_at(k, 1), dim_at(v, 1)) || in[4] || is_used(n->out[1]) || is_used(n->out[2]))
        return NULL;
    in[1] = Squeeze(b, k, INTS(2));
    in[2] = Squeeze(b, v, INTS(2));
    Values out =
        OUTPUTS(b, 4, Attention, ((Values){in, n->in_count}), n->attrs, (Attr){"kv_num_heads"}, (Attr){"q_num_heads"});
    also_replace(b, n->out[3], out.at[3]);
    return out.at[0];
}

/* A norm is recognised for every target, since runtimes look for the form that its decomposition has. */
const Rule composite_rules[] = {
    {.id = "recognise-activation", .op = &op_Mul, .apply = recognise_activation, .level = 2, .flags = RULE_IF_TAKEN},
    {.id = "recognise-activation", .op = &op_Div, .apply = recognise_activation, .level = 2, .flags = RULE_IF_TAKEN},
    {.id = "recognise-norm", .op = &op_Mul, .apply = recognise_norm, .level = 2},
    {.id = "recognise-norm", .op = &op_Div, .apply = recognise_norm, .level = 2},
    {.id = "recognise-attention", .op = &op_MatMul, .apply = recognise_attention, .level = 2, .flags = RULE_IF_TAKEN},
    {.id = "recognise-attention", .op = &op_MatMul, .apply = recognise_guarded_attention, .level = 2},
    {.id = "share-heads", .op = &op_Attention, .apply = share_heads, .level = 2},
    {0},
};

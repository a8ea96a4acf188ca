/* Finding a node's row, and turning the integer tensors in which core ops hold sizes into Python's numbers. */
#include "aten/raise/raise.h"
#include "ops/rows.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_NUMBERS = 1 << 16 };

static const void *const TABLES[] = {tensor_raisings, layer_raisings, NULL};

/* PyTorch has tensors of a few more dtypes, but hardly a kernel for them. */
static bool has_kernels(DType t, const Op *op) {
    if (t == U16 || t == U32 || t == U64) return op == &op_Cast;
    return t == BOOL || t == U8 || t == I8 || t == I16 || t == I32 || t == I64 || (t >= F16 && t <= C128);
}

Value *raise_node(Builder *b, Node *n) {
    const Raising *row = find_op_row(n, TABLES, sizeof *row);
    for (int i = 0; row && i < n->in_count + n->out_count; i++) {
        const Value *v = i < n->in_count ? n->in[i] : n->out[i - n->in_count];
        if (!is_used(v)) continue;
        if (!type_is_tensor(v->type) || !has_kernels(dtype_of(v), n->op))
            return refuse(b, "PyTorch cannot compute it on %s; cast to another dtype in the model",
                          type_text(b->arena, v->type));
        if (rank_of(v) == UNKNOWN_RANK) return refuse(b, "the number of its axes is not known" FIX_SIZES);
    }
    return row ? row->raise(b, n, row) : NULL;
}

double shortest_float(DType dtype, double x) {
    enum { MOST_DIGITS = 9 };
    for (int digits = 1; dtype == F32 && digits <= MOST_DIGITS; digits++) {
        char text[32];
        snprintf(text, sizeof text, "%.*g", digits, x);
        double shorter = strtod(text, NULL);
        if (fabs(shorter) <= FLT_MAX && (float)shorter == (float)x) return shorter;
    }
    return x;
}

/* The size of an axis of one of `values` that is `d` plus a number. */
static Value *size_among(Builder *b, Values values, Dim d) {
    for (int i = 0; i < values.count; i++) {
        for (int axis = 0; values.at[i] && type_is_tensor(values.at[i]->type) && axis < rank_of(values.at[i]); axis++) {
            Dim more = dim_sub(d, dim_at(values.at[i], axis));
            if (!dim_is_static(more)) continue;
            Value *size = CALL(b, "sym_size.int", values.at[i], axis);
            return more.value ? CALL(b, "_operator::add", size, more.value) : size;
        }
    }
    return NULL;
}

static Value *combine(Builder *b, const char *function, Value *x, Value *y) {
    return x && y ? CALL(b, function, x, y) : NULL;
}

/* Null where it holds a symbol that no tensor at hand has as a size. */
static Value *computed_size(Builder *b, const Node *n, Dim d) {
    if (dim_is_static(d)) return python_int(b, d.value);
    Value *size = size_among(b, inputs_of(n), d);
    if (!size) size = size_among(b, graph_inputs(b->model->graph), d);
    const Expr *e = d.expr;
    if (size || e->kind == EXPR_SYMBOL || e->kind == EXPR_UNKNOWN) return size;
    if (d.value) return combine(b, "_operator::add", computed_size(b, n, (Dim){e, 0}), python_int(b, d.value));
    if (e->kind != EXPR_SUM && e->kind != EXPR_PRODUCT)
        return combine(b,
                       e->kind == EXPR_FLOORDIV ? "_operator::floordiv"
                       : e->kind == EXPR_MIN    ? "torch::sym_min"
                                                : "torch::sym_max",
                       computed_size(b, n, e->a), computed_size(b, n, e->b));
    for (int i = 0; i < e->count; i++) {
        Value *term = computed_size(b, n, (Dim){e->terms[i].expr, 0});
        if (e->terms[i].coefficient != 1)
            term = combine(b, "_operator::mul", term, python_int(b, e->terms[i].coefficient));
        size = i ? combine(b, e->kind == EXPR_SUM ? "_operator::add" : "_operator::mul", size, term) : term;
    }
    return size;
}

Value *number_at(Builder *b, const Node *n, Value *v, int64_t index) {
    DimList known;
    if (is_constant(v) && is_float(dtype_of(v)))
        return python_float(b, shortest_float(dtype_of(v), tensor_floats(b->arena, v->tensor)[index]));
    if (is_constant(v) && dtype_of(v) == BOOL) return python_int(b, tensor_ints(b->arena, v->tensor)[index]);
    Value *size = known_dims(b->arena, v, &known) && index < known.count ? computed_size(b, n, known.at[index]) : NULL;
    if (size) return size;
    Value *element = rank_of(v) ? CALL(b, "select.int", v, 0, index) : v;
    if (element != v) value_set_type(b->model, element, tensor_type(dtype_of(v), 0, NULL));
    return CALL(b, "item", element);
}

Values numbers_in(Builder *b, const Node *n, Value *v) {
    Dim count = count_of(v);
    if (!dim_is_static(count) || count.value > MOST_NUMBERS) {
        refuse(b, "the length of its list of sizes is not known" FIX_SIZES);
        return (Values){0};
    }
    Ints known = {0};
    Value **numbers = NEW(b->arena, Value *, count.value);
    bool all_known = known_ints(b->arena, v, &known);
    for (int64_t i = 0; i < count.value; i++)
        numbers[i] = all_known ? python_int(b, known.at[i]) : number_at(b, n, v, i);
    return (Values){numbers, (int)count.value};
}

/* What both the GPU and Micro compose, because they have kernels for few axes and few dtypes. */
#include "passes/legalize/scatter_rows.h"
#include "passes/quant/quant.h"
#include "passes/simplify/simplify.h"
#include "write/tflite/devices.h"

#include <math.h>

bool device_has(const Job *job, Builtin builtin, DType dtype) {
    return !device_of(job) || device_of(job)->kernels[builtin] & DTYPE_BIT(dtype);
}

bool keeps_to_device(const Job *job, const Node *n) {
    if (!state_of(job)->within_device || is_foreign(n->op) || is_kept_on_cpu(job, n)) return false;
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && !is_static(n->in[i])) return false;
    return is_static(n->out[0]);
}

const Value *data_of(const Node *n) {
    Builtin builtin = builtin_of(n->op);
    int input = builtin == TFL_SELECT_V2 ? 1 : builtin == TFL_TRANSPOSE_CONV ? 2 : 0;
    return input < n->in_count ? n->in[input] : NULL;
}

static Ints sizes_of(Builder *b, const Value *v) {
    int64_t *sizes = NEW(b->arena, int64_t, rank_of(v));
    for (int i = 0; i < rank_of(v); i++) sizes[i] = size_at(v, i);
    return (Ints){sizes, rank_of(v)};
}

Value *repeat_axes(Builder *b, Value *x, Ints counts, RepeatFn *repeat) {
    int rank = (int)counts.count;
    int64_t sizes[MAX_RANK];
    x = pad_rank_front(b, x, rank);
    for (int i = 0; i < rank; i++) sizes[i] = size_at(x, i);
    for (int i = rank - 1; i >= 0; i--) {
        if (counts.at[i] == 1) continue;
        int64_t outer = checked_count((Ints){sizes, i}), inner = checked_count((Ints){sizes + i, rank - i});
        x = repeat(b, reshape_ints(b, x, INTS(outer, 1, inner)), counts.at[i]);
        sizes[i] *= counts.at[i];
    }
    return reshape_ints(b, x, (Ints){sizes, rank});
}

/* Fewer axes. */

static Value *gather_by_a_list(Builder *b, Node *n) {
    Value *x = n->in[0], *indices = n->in[1];
    int axis = node_axis(n), rank = rank_of(x);
    if (!keeps_to_device(job_of(b), n) || (rank_of(indices) == 1 && rank <= GPU_AXES)) return NULL;
    if (rank > GPU_AXES) {
        x = reshape_ints(
            b, x, INTS(product_between(x, 0, axis).value, size_at(x, axis), product_between(x, axis + 1, rank).value));
        axis = 1;
    }
    Value *y = OP(b, Gather, weights_of(b, x), weights_of(b, reshape_ints(b, indices, INTS(-1))), ATTR("axis", axis));
    return reshape_ints(b, y, sizes_of(b, n->out[0]));
}

static Value *decompose_for_device(Builder *b, Node *n) {
    return keeps_to_device(job_of(b), n) ? n->op->decompose(b, n) : NULL;
}

static Value *multiply_with_few_axes(Builder *b, Node *n) {
    Value *x = n->in[0], *y = n->in[1];
    int rank = rank_of(n->out[0]);
    if (!keeps_to_device(job_of(b), n) || rank <= GPU_AXES || rank_of(x) < 2 || rank_of(y) < 2) return NULL;
    Value *batch = sizes_value(b, n->out[0], 0, -2);
    if (rank_of(y) > 2) {
        x = Expand(b, x, SIZES(b, batch, 1, 1));
        y = merge_axes(b, Expand(b, y, SIZES(b, batch, 1, 1)), 0, -2);
    }
    return reshape_ints(b, MatMul(b, merge_axes(b, x, 0, -2), y), sizes_of(b, n->out[0]));
}

/* A bias has to stay next to its product, whose kernel adds it. */
static Value *linear_with_few_axes(Builder *b, Node *n) {
    const Node *product = has_one_use(n->in[0]) ? producer(n->in[0], &op_MatMul) : NULL;
    if (!product || rank_of(n->out[0]) <= GPU_AXES || rank_of(product->in[1]) != 2 || rank_of(n->in[1]) != 1)
        return NULL;
    if (!keeps_to_device(job_of(b), product) || !types_equal(n->in[0]->type, n->out[0]->type)) return NULL;
    Value *y = MatMul(b, merge_axes(b, product->in[0], 0, -1), product->in[1]);
    return reshape_ints(b, Add(b, y, n->in[1]), sizes_of(b, n->out[0]));
}

static Value *scatter_at_fixed_places(Builder *b, Node *n) {
    return keeps_to_device(job_of(b), n) && is_constant(n->in[1]) ? scatter_rows_by_gather(b, n) : NULL;
}

/* Integers. */

static bool lacks_integers(Job *job, const Node *n) {
    const Row *row = is_foreign(n->op) ? NULL : row_for(n);
    if (!row || dtype_of(n->in[n->op == &op_Where]) != I32 || !keeps_to_device(job, n)) return false;
    return !device_has(job, row->builtin, I32) && device_has(job, row->builtin, F32);
}

/* Each half of an int32 is a float that loses nothing. */
static Value *move_in_halves(Builder *b, const Node *n) {
    enum { HALF = 1 << 16 };
    Value *high = Div(b, n->in[0], HALF), *low = Sub(b, n->in[0], Mul(b, high, HALF));
    high = cast_to(b, on_other_input(b, n, cast_to(b, high, F32)).at[0], I32);
    return Add(b, Mul(b, high, HALF), cast_to(b, on_other_input(b, n, cast_to(b, low, F32)).at[0], I32));
}

static Value *choose_by_arithmetic(Builder *b, const Node *n) {
    Value *taken = cast_to(b, n->in[0], I32);
    return Add(b, Mul(b, n->in[1], taken), Mul(b, n->in[2], Sub(b, 1, taken)));
}

static bool has_fill(const Node *n) { return n->op == &op_Pad && n->in[2]; }

static Value *integers_as_floats(Builder *b, Node *n) {
    Job *job = job_of(b);
    if (!lacks_integers(job, n) || AMONG(n->op, &op_FloorDiv, &op_Mod)) return NULL;
    if (n->op == &op_Where) return choose_by_arithmetic(b, n);
    if (n->op == &op_Neg) return Sub(b, 0, n->in[0]);
    if (n->op == &op_Abs) return Max(b, n->in[0], Neg(b, n->in[0]));
    Arena *scratch = &b->model->scratch;
    double largest = fmax(largest_of(scratch, n->in[0]), largest_of(scratch, n->out[0]));
    if (largest <= device_of(job)->exact_floats && n->out_count == 1 && !(n->op->flags & OP_POINTWISE) && !has_fill(n))
        return cast_to(b, on_other_input(b, n, cast_to(b, n->in[0], F32)).at[0], dtype_of(n->out[0]));
    bool moves = AMONG(n->op, &op_Transpose, &op_Gather, &op_Slice);
    return moves && device_of(job)->exact_floats > UINT16_MAX ? move_in_halves(b, n) : NULL;
}

static Value *reduce_as_floats(Builder *b, Node *n) {
    return n->op->flags & OP_POINTWISE ? NULL : integers_as_floats(b, n);
}

const Rule early_device_rules[] = {
    {.id = "tflite-few-axes", .op = &op_Add, .apply = linear_with_few_axes, .flags = RULE_REQUIRED},
    {.id = "tflite-integers-as-floats", .apply = reduce_as_floats, .flags = RULE_REQUIRED},
    {0},
};

const Rule device_rules[] = {
    {.id = "tflite-few-axes", .op = &op_Gather, .apply = gather_by_a_list},
    {.id = "tflite-few-axes", .op = &op_GatherND, .apply = decompose_for_device},
    {.id = "tflite-few-axes", .op = &op_MatMul, .apply = multiply_with_few_axes},
    {.id = "tflite-scatter-by-gather", .op = &op_ScatterND, .apply = scatter_at_fixed_places},
    {.id = "tflite-integers-as-floats", .apply = integers_as_floats},
    {0},
};

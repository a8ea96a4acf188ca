/* `--device gpu`: the forms that keep a model on the GPU. They suit both LiteRT's accelerator and the classic delegate,
 * wherever one form can. */
#include "ops/family.h"
#include "passes/quant/quant.h"
#include "passes/rewrites/reversals.h"
#include "passes/simplify/simplify.h"
#include "write/tflite/devices.h"

/* Float16 counts exactly up to here. */
enum { LARGEST_COUNT = 2048, MOST_ROUNDS = 8, MOST_PAIRS = 1 << 24 };

#define F (DTYPE_BIT(F32) | DTYPE_BIT(I8) | DTYPE_BIT(U8))
#define FI (F | DTYPE_BIT(I32))

/* The classic delegate has bools only between a comparison and a CAST, a SELECT or an AND, so they move as numbers. */
// clang-format off
static const Kernels KERNELS = {
    [TFL_ABS] = FI, [TFL_ADD] = FI, [TFL_ATAN2] = F, [TFL_AVERAGE_POOL_2D] = F,
    [TFL_BATCH_MATMUL] = F, [TFL_CAST] = ANY_DTYPE, [TFL_CEIL] = F, [TFL_CONCATENATION] = FI, [TFL_CONV_2D] = F,
    [TFL_COS] = F, [TFL_CUMSUM] = F, [TFL_DEPTH_TO_SPACE] = F, [TFL_DEPTHWISE_CONV_2D] = F, [TFL_DEQUANTIZE] = ANY_DTYPE,
    [TFL_DIV] = FI, [TFL_DYNAMIC_UPDATE_SLICE] = FI, [TFL_ELU] = F, [TFL_EQUAL] = FI, [TFL_EXP] = F, [TFL_FLOOR] = F,
    [TFL_FLOOR_DIV] = FI, [TFL_FLOOR_MOD] = FI, [TFL_FULLY_CONNECTED] = F, [TFL_GATHER] = FI, [TFL_GELU] = F,
    [TFL_GREATER] = FI, [TFL_GREATER_EQUAL] = FI, [TFL_HARD_SWISH] = F, [TFL_LEAKY_RELU] = F, [TFL_LESS] = FI,
    [TFL_LESS_EQUAL] = FI, [TFL_LOG] = F, [TFL_LOGICAL_AND] = DTYPE_BIT(BOOL), [TFL_LOGISTIC] = F,
    [TFL_MAX_POOL_2D] = F, [TFL_MAXIMUM] = FI, [TFL_MEAN] = F, [TFL_MINIMUM] = FI, [TFL_MIRROR_PAD] = F, [TFL_MUL] = FI,
    [TFL_NEG] = FI, [TFL_PAD] = F, [TFL_PADV2] = F, [TFL_POW] = F, [TFL_PRELU] = F, [TFL_QUANTIZE] = F,
    [TFL_REDUCE_MAX] = FI, [TFL_REDUCE_MIN] = FI, [TFL_REDUCE_PROD] = FI, [TFL_RELU] = F, [TFL_RELU6] = F,
    [TFL_RELU_N1_TO_1] = F, [TFL_RESHAPE] = FI | DTYPE_BIT(BOOL), [TFL_RESIZE_BILINEAR] = F,
    [TFL_RESIZE_NEAREST_NEIGHBOR] = F, [TFL_ROUND] = F, [TFL_RSQRT] = F, [TFL_SELECT_V2] = FI, [TFL_SIGN] = FI,
    [TFL_SIN] = F, [TFL_SLICE] = FI, [TFL_SOFTMAX] = F, [TFL_SQRT] = F, [TFL_STRIDED_SLICE] = FI, [TFL_SUB] = FI,
    [TFL_SUM] = FI, [TFL_TANH] = F, [TFL_TILE] = FI, [TFL_TRANSPOSE] = FI, [TFL_TRANSPOSE_CONV] = F,
};
// clang-format on

static bool applies(const Builder *b, const Node *n) { return keeps_to_device(job_of(b), n); }

/* Every operator needs an input that is computed. */
static Value *fold_for_gpu(Builder *b, Node *n) { return n->op->flags & OP_UNFOLDED ? NULL : fold_regardless(b, n); }

static Value *put_constant_on_the_right(Builder *b, Node *n) {
    Value *x = n->in[0], *y = n->in[1];
    if (!applies(b, n) || !is_stored(x) || is_stored(y) || rank_of(x) < 2 || rank_of(y) < 2) return NULL;
    return swap_axes(b, MatMul(b, swap_axes(b, y, -1, -2), weights_of(b, swap_axes(b, x, -1, -2))), -1, -2);
}

static Value *tile_middle(Builder *b, Value *x, int64_t count) { return OP(b, Tile, x, INTS(1, count, 1)); }

static Value *expand_by_tiling(Builder *b, Node *n) {
    Value *x = n->in[0];
    int rank = rank_of(n->out[0]);
    int64_t counts[MAX_RANK];
    if (!applies(b, n) || dim_is(count_of(n->out[0]), 0)) return NULL;
    if (dim_equal(count_of(x), count_of(n->out[0]))) return reshape_to(b, x, shape_value(b, n->out[0]));
    x = pad_rank_front(b, x, rank);
    for (int i = 0; i < rank; i++) counts[i] = size_at(n->out[0], i) / size_at(x, i);
    return OP(b, Tile, x, ((Ints){counts, rank}));
}

static Value *tile_by_axes(Builder *b, Node *n) {
    Ints counts;
    if (!applies(b, n) || rank_of(n->in[0]) <= GPU_AXES || !known_ints(b->arena, n->in[1], &counts)) return NULL;
    return repeat_axes(b, n->in[0], counts, tile_middle);
}

static Value *reverse(Builder *b, Node *n) { return applies(b, n) ? reverse_by_gathering(b, n) : NULL; }

/* A side of a SELECT is one constant number without axes, or has the result's shape. */
static Value *fit_sides(Builder *b, Node *n) {
    Value *in[] = {n->in[0], n->in[1], n->in[2]};
    if (!applies(b, n)) return NULL;
    for (int i = 1; i < COUNT_OF(in); i++) {
        if (is_constant(in[i]) && dim_is(count_of(in[i]), 1))
            in[i] = rank_of(in[i]) ? reshape_ints(b, in[i], (Ints){0}) : in[i];
        else if (!types_equal(in[i]->type, n->out[0]->type))
            in[i] = weights_of(b, Expand(b, in[i], shape_value(b, n->out[0])));
    }
    if (in[1] == n->in[1] && in[2] == n->in[2]) return NULL;
    return Where(b, pad_rank_front(b, in[0], rank_of(n->out[0])), in[1], in[2]);
}

/* The classic delegate lacks these. */
static Value *logic_by_numbers(Builder *b, Node *n) {
    if (!applies(b, n)) return NULL;
    Value *x = cast_to(b, n->in[0], F32), *y = n->op == &op_Not ? NULL : cast_to(b, n->in[1], F32);
    if (n->op == &op_Not) return Less(b, x, 0.5);
    return Greater(b, n->op == &op_Or ? Add(b, x, y) : Abs(b, Sub(b, x, y)), 0.5);
}

static Value *ceil_by_floor(Builder *b, Node *n) { return applies(b, n) ? Neg(b, Floor(b, Neg(b, n->in[0]))) : NULL; }

/* The accelerator's ARG_MAX reads beyond the last channel, and breaks ties in any order; the classic delegate has none.
 * Here each best element offers its distance from the far end, and the largest distance wins. */
static Value *find_extreme(Builder *b, Node *n) {
    Value *x = n->in[0];
    int axis = node_axis(n);
    int64_t length = size_at(x, axis);
    if (!applies(b, n) || length < 1 || has_integer_ports(job_of(b)) || (dtype_of(x) != F32 && dtype_of(x) != I32))
        return NULL;
    bool largest = n->op == &op_ArgMax, last = attr_int(n, "select_last_index");
    DType counts = length <= LARGEST_COUNT ? F32 : I32;
    Value *peak = reduce_axes(b, largest ? &op_ReduceMax : &op_ReduceMin, x, INTS(axis), true);
    Value *is_best = cast_to(b, largest ? GreaterOrEqual(b, x, peak) : LessOrEqual(b, x, peak), counts);
    Value *places = cast_to(b, index_along(b, x, axis), counts);
    Value *offers = Mul(b, is_best, weights_of(b, last ? places : Sub(b, length, places)));
    Value *best = reduce_axes(b, &op_ReduceMax, offers, INTS(axis), attr_int(n, "keepdims"));
    if (!last) best = Mul(b, Sub(b, length, best), Min(b, best, 1)); /* A peak that is not finite may have no offer. */
    return cast_to(b, cast_to(b, best, I32), I64);
}

/* The accelerator broadcasts no matrices. */
static Value *match_batches(Builder *b, Node *n) {
    Value *x = n->in[0], *y = n->in[1];
    if (!applies(b, n) || rank_of(x) < 2 || rank_of(y) < 2 || (is_stored(y) && rank_of(y) == 2)) return NULL;
    Dim matrices = product_between(n->out[0], 0, rank_of(n->out[0]) - 2);
    bool has_all_left = dim_equal(product_between(x, 0, rank_of(x) - 2), matrices);
    Dim right = product_between(y, 0, rank_of(y) - 2);
    if (has_all_left && dim_equal(right, matrices)) return NULL;
    if (dim_is(right, 1)) {
        Value *product = MatMul(b, merge_axes(b, x, 0, -1), weights_of(b, merge_axes(b, y, 0, -1)));
        return reshape_to(b, product, shape_value(b, n->out[0]));
    }
    Value *shape = SIZES(b, sizes_value(b, n->out[0], 0, -2), 1, 1);
    return MatMul(b, Expand(b, x, shape), weights_of(b, Expand(b, y, shape)));
}

static Value *search(Builder *b, Node *n) {
    int64_t length = size_at(n->in[0], -1), k = size_at(n->out[0], -1);
    if (!applies(b, n) || k < 1) return NULL;
    if (length <= LARGEST_COUNT && k > 1 && count_of(n->in[0]).value * length <= MOST_PAIRS) return top_by_ranks(b, n);
    return k <= MOST_ROUNDS ? top_by_rounds(b, n) : NULL;
}

static const Rule FORMS[] = {
    {.id = "tflite-gpu-constant", .apply = fold_for_gpu},
    {.id = "tflite-gpu-constant", .op = &op_MatMul, .apply = put_constant_on_the_right},
    {.id = "tflite-gpu-tile", .op = &op_Expand, .apply = expand_by_tiling},
    {.id = "tflite-gpu-tile", .op = &op_Tile, .apply = tile_by_axes},
    {.id = "tflite-gpu-reverse", .op = &op_Slice, .apply = reverse},
    {.id = "tflite-gpu-select", .op = &op_Where, .apply = fit_sides},
    {.id = "tflite-gpu-logic", .op = &op_Not, .apply = logic_by_numbers},
    {.id = "tflite-gpu-logic", .op = &op_Or, .apply = logic_by_numbers},
    {.id = "tflite-gpu-logic", .op = &op_Xor, .apply = logic_by_numbers},
    {.id = "tflite-gpu-ceil", .op = &op_Ceil, .apply = ceil_by_floor},
    {.id = "tflite-gpu-tile", .op = &op_MatMul, .apply = match_batches},
    {.id = "tflite-gpu-search", .op = &op_ArgMax, .apply = find_extreme},
    {.id = "tflite-gpu-search", .op = &op_ArgMin, .apply = find_extreme},
    {.id = "tflite-gpu-search", .op = &op_TopK, .apply = search},
    {0},
};

const Device gpu_device = {
    .kernels = KERNELS,
    .exact_floats = LARGEST_COUNT,
    .forms = FORMS,
    .multiplies_by_int8 = true,
    .overwrites_tensors = true,
    .conclude = report_gpu_offload,
};

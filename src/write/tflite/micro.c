/* `--device micro`: the kernels of TFLite Micro, and the forms of what it lacks. */
#include "ops/query/facts.h"
#include "passes/refusal.h"
#include "passes/simplify/simplify.h"
#include "write/tflite/devices.h"
#include "write/tflite/quantized.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>

enum { MOST_ROUNDS = 1024, MOST_AXES = 5, MOST_RESHAPED_AXES = 6, STEPS = 256 };

#define F DTYPE_BIT(F32)
#define I DTYPE_BIT(I32)
#define B DTYPE_BIT(BOOL)
#define Q DTYPE_BIT(I8)
#define W (DTYPE_BIT(I8) | DTYPE_BIT(I16))

// clang-format off
static const Kernels KERNELS = {
    [TFL_ABS] = F | W, [TFL_ADD] = F | I | W, [TFL_ARG_MAX] = F | Q, [TFL_ARG_MIN] = F | Q,
    [TFL_AVERAGE_POOL_2D] = F | W, [TFL_BATCH_MATMUL] = F | W, [TFL_BROADCAST_TO] = F | I | B | W,
    [TFL_CAST] = F | I | B | W | DTYPE_BIT(U32), [TFL_CEIL] = F, [TFL_CONCATENATION] = F | I | B | W,
    [TFL_CONV_2D] = F | W, [TFL_COS] = F, [TFL_CUMSUM] = F, [TFL_DEPTH_TO_SPACE] = F | Q,
    [TFL_DEPTHWISE_CONV_2D] = F | W, [TFL_DEQUANTIZE] = W | DTYPE_BIT(U8), [TFL_DIV] = F | I,
    [TFL_DYNAMIC_UPDATE_SLICE] = F | I | W, [TFL_ELU] = F, [TFL_EQUAL] = F | I | B, [TFL_EXP] = F, [TFL_FLOOR] = F,
    [TFL_FLOOR_MOD] = F, [TFL_FULLY_CONNECTED] = F | W, [TFL_GATHER] = F | Q, [TFL_GREATER] = F | I,
    [TFL_GREATER_EQUAL] = F | I, [TFL_HARD_SWISH] = F | Q, [TFL_IF] = B, [TFL_LEAKY_RELU] = F | W, [TFL_LESS] = F | I,
    [TFL_LESS_EQUAL] = F | I, [TFL_LOG] = F, [TFL_LOG_SOFTMAX] = F, [TFL_LOGICAL_AND] = B, [TFL_LOGICAL_NOT] = B,
    [TFL_LOGICAL_OR] = B, [TFL_LOGISTIC] = F | W, [TFL_MAX_POOL_2D] = F | W, [TFL_MAXIMUM] = F | I | W,
    [TFL_MEAN] = F | W, [TFL_MINIMUM] = F | I | W, [TFL_MIRROR_PAD] = F | Q, [TFL_MUL] = F | I | W, [TFL_NEG] = F,
    [TFL_NOT_EQUAL] = B, [TFL_PAD] = F | I | W, [TFL_PADV2] = F | I | W, [TFL_PRELU] = F | Q,
    [TFL_QUANTIZE] = F | W | DTYPE_BIT(U8), [TFL_REDUCE_MAX] = F | Q, [TFL_REDUCE_MIN] = F | Q, [TFL_RELU] = F | W,
    [TFL_RELU6] = F, [TFL_RESHAPE] = ANY_DTYPE, [TFL_RESIZE_BILINEAR] = F | Q, [TFL_RESIZE_NEAREST_NEIGHBOR] = F | W,
    [TFL_ROUND] = F, [TFL_RSQRT] = F | W, [TFL_SELECT_V2] = F, [TFL_SIN] = F, [TFL_SLICE] = F | I | B | W,
    [TFL_SOFTMAX] = F | W, [TFL_SQRT] = F, [TFL_STRIDED_SLICE] = F | I | B | W, [TFL_SUB] = F | I | W,
    [TFL_SUM] = F | W, [TFL_TANH] = F | W, [TFL_TRANSPOSE] = F | W, [TFL_TRANSPOSE_CONV] = F | W,
    [TFL_WHILE] = ANY_DTYPE, [TFL_STORED] = ANY_DTYPE,
};
// clang-format on

static bool applies(const Builder *b, const Node *n) { return keeps_to_device(job_of(b), n); }

static Value *broadcast_middle(Builder *b, Value *x, int64_t count) { return Expand(b, x, INTS(1, count, 1)); }

static Value *tile_by_broadcasting(Builder *b, Node *n) {
    Ints counts;
    if (!applies(b, n) || !known_ints(b->arena, n->in[1], &counts)) return NULL;
    return repeat_axes(b, n->in[0], counts, broadcast_middle);
}

static Value *expand_by_axes(Builder *b, Node *n) {
    int rank = rank_of(n->out[0]);
    int64_t counts[MAX_RANK];
    if (!applies(b, n) || rank <= GPU_AXES) return NULL;
    for (int i = -rank; i < 0; i++)
        counts[rank + i] = rank_of(n->in[0]) >= -i && size_at(n->in[0], i) != 1 ? 1 : size_at(n->out[0], i);
    return repeat_axes(b, n->in[0], (Ints){counts, rank}, broadcast_middle);
}

/* Its CAST gives no bools, and takes no bytes. */
static Value *cast_otherwise(Builder *b, Node *n) {
    Value *x = n->in[0];
    DType to = dtype_of(n->out[0]);
    if (!applies(b, n) || dtype_of(x) == to) return NULL;
    if (to == BOOL) return Not(b, Equal(b, x, 0));
    if (dtype_of(x) != U8 || x->producer || x->graph != b->model->graph || job_of(b)->options->quantize) return NULL;
    set_input_grid(b, x, (Grid){.dtype = U8, .scale = 1, .zero = 0});
    return cast_to(b, dequantize_tensor(b, x), to);
}

static Value *clip_by_extremes(Builder *b, Node *n) {
    double low;
    return applies(b, n) && n->in[1] && known_float(b->arena, n->in[1], &low) && low != 0 ? n->op->decompose(b, n)
                                                                                          : NULL;
}

/* DIV rounds toward zero, so a remainder of the other sign shows a quotient that is one too high. */
static Value *divide_downward(Builder *b, Node *n) {
    Value *x = n->in[0], *y = n->in[1];
    if (!applies(b, n) || dtype_of(x) != I32) return NULL;
    Value *quotient = Div(b, x, y), *rest = Sub(b, x, Mul(b, quotient, y));
    Value *overshoots = cast_to(b, Less(b, Mul(b, Clip(b, rest, -1, 1), Clip(b, y, -1, 1)), 0), I32);
    return n->op == &op_Mod ? Add(b, rest, Mul(b, overshoots, y)) : Sub(b, quotient, overshoots);
}

/* Halving an axis multiplies its two halves. */
static Value *multiply_out(Builder *b, Node *n) {
    Ints axes;
    Value *x = n->in[0];
    if (!applies(b, n) || !reduction_axes(b->arena, n, &axes)) return NULL;
    for (const int64_t *axis = axes.at; axis < axes.at + axes.count; axis++) {
        for (int64_t size = size_at(x, *axis); size > 1 && !failed(b->cx); size = (size + 1) / 2) {
            if (size % 2) x = OP(b, Pad, x, INTS(0, 1), 1, INTS(*axis));
            x = Mul(b, slice_ints(b, x, *axis, 0, INT64_MAX, 2), slice_ints(b, x, *axis, 1, INT64_MAX, 2));
        }
    }
    return reshape_to(b, x, shape_value(b, n->out[0]));
}

/* A negative base gives NaN either way, unless the exponent is whole. */
static Value *power_by_logarithm(Builder *b, Node *n) {
    Value *x = n->in[0];
    double y;
    if (!applies(b, n) || dtype_of(x) != F32 || dtype_of(n->in[1]) != F32) return NULL;
    bool is_fraction = known_float(b->arena, n->in[1], &y) && y != floor(y);
    if (!is_fraction && !is_positive(b->arena, x)) return NULL;
    return Exp(b, Mul(b, Log(b, x), n->in[1]));
}

static Value *search(Builder *b, Node *n) {
    int64_t k = size_at(n->out[0], -1);
    return applies(b, n) && k >= 1 && k <= MOST_ROUNDS ? top_by_rounds(b, n) : NULL;
}

static const Rule FORMS[] = {
    {.id = "tflite-micro-repeat", .op = &op_Tile, .apply = tile_by_broadcasting},
    {.id = "tflite-micro-repeat", .op = &op_Expand, .apply = expand_by_axes},
    {.id = "tflite-micro-cast", .op = &op_Cast, .apply = cast_otherwise},
    {.id = "tflite-micro-clip", .op = &op_Clip, .apply = clip_by_extremes},
    {.id = "tflite-micro-division", .op = &op_FloorDiv, .apply = divide_downward},
    {.id = "tflite-micro-division", .op = &op_Mod, .apply = divide_downward},
    {.id = "tflite-micro-product", .op = &op_ReduceProd, .apply = multiply_out},
    {.id = "tflite-micro-power", .op = &op_Pow, .apply = power_by_logarithm},
    {.id = "tflite-micro-search", .op = &op_TopK, .apply = search},
    {0},
};

/* Tables. */

static Value *all_steps(Builder *b, Grid g) {
    double values[STEPS];
    for (int i = 0; i < STEPS; i++) values[i] = (float)(i + INT8_MIN - g.zero) * g.scale;
    return constant_floats(b, F32, INTS(STEPS), values);
}

/* `n` is the pair after the function. The table gives what the function gives between the two pairs, exactly. */
static Value *look_up(Builder *b, Node *n) {
    const Node *f = has_one_use(n->in[0]) ? n->in[0]->producer : NULL;
    const Row *row = f && !is_foreign(f->op) && f->in_count == 1 ? row_for(f) : NULL;
    Grid from, to;
    if (!row || !(f->op->flags & OP_POINTWISE || f->op == &op_Gelu) || device_has(job_of(b), row->builtin, I8))
        return NULL;
    if (AMONG(f->op, &op_FakeQuantize, &op_Cast) || !grid_of(pair_before(f->in[0]), &from) || !grid_of(n, &to))
        return NULL;
    if (dtype_bits(from.dtype) != 8 || dtype_bits(to.dtype) != 8) return NULL;
    from = grid_as(from, I8);
    Value *table = as_constant(b, APPLY(b, f->op, all_steps(b, from), f->attrs));
    if (!table) return NULL;
    b->origin = f->origin;
    Value *steps = quantize_tensor(b, f->in[0], from);
    Value *places = TFL(b, CAST, with_dtype(steps, I32), steps);
    places = TFL(b, ADD, type_of(places), places, scalar32(b, -INT8_MIN));
    to = grid_as(to, I8);
    return dequantize_tensor(b,
                             TFL(b, GATHER, type_of(steps), quantize_tensor(b, table, to), places, grid_attrs(b, to)));
}

const Rule table_rules[] = {
    {.id = "tflite-micro-table", .op = &op_FakeQuantize, .apply = look_up, .flags = RULE_REQUIRED},
    {0},
};

/* The final graph. */

static const char *why_not_run(Arena *a, const Node *n) {
    Builtin builtin = builtin_of(n->op);
    DType dtype = data_of(n) ? dtype_of(data_of(n)) : NO_DTYPE, result = dtype_of(n->out[0]);
    if (dim_is(count_of(n->out[0]), 0))
        return "TFLite Micro has no empty tensors; leave the empty part out of the model";
    if (builtin == TFL_TOPK_V2)
        return format(a, "TFLite Micro has no sort; take the best %d or fewer, of floats", MOST_ROUNDS);
    if (!KERNELS[builtin]) return format(a, "TFLite Micro has no %s", n->op->name);
    if (!(KERNELS[builtin] & DTYPE_BIT(dtype)) || (builtin == TFL_GATHER && dtype_of(n->in[1]) != I32))
        return format(a, "TFLite Micro has no %s for %s; compute it in float32", n->op->name, dtype_name(dtype));
    if (builtin == TFL_CAST && (result == BOOL || !(KERNELS[builtin] & DTYPE_BIT(result))))
        return format(a, "TFLite Micro cannot cast to %s; use int32 or float32", dtype_name(result));
    if (layer_input(n) >= 0 && dtype == F32 && dtype_of(n->in[1]) != F32)
        return "TFLite Micro cannot multiply floats by integers; quantize the model with --quantize int8";
    if (builtin != TFL_STORED && !n->body_count &&
        rank_of_node(n) > (builtin == TFL_RESHAPE ? MOST_RESHAPED_AXES : MOST_AXES))
        return "it has too many axes for TFLite Micro; merge axes in the model";
    return NULL;
}

/* `DEPTHWISE_CONV_2D` gives `AddDepthwiseConv2D`. */
static const char *resolver_call(Arena *a, const Op *op) {
    static const char *const SPECIAL[BUILTIN_COUNT] = {
        [TFL_BATCH_MATMUL] = "BatchMatMul", [TFL_CUMSUM] = "CumSum", [TFL_PADV2] = "PadV2"};
    if (SPECIAL[builtin_of(op)]) return format(a, "Add%s", SPECIAL[builtin_of(op)]);
    Text call = {.arena = a};
    for (const char *c = op->name; *c; c++)
        if (*c != '_') text_add(&call, "%c", c == op->name || !isalpha(c[-1]) ? *c : tolower(*c));
    return format(a, "Add%s", text_of(&call));
}

Strings resolver_calls(Job *job) {
    const Model *m = job->model;
    bool used[BUILTIN_COUNT + 1] = {0};
    EACH_NODE_DEEP (n, m->graph) used[builtin_of(n->op)] = true;
    for (int i = 0; i < m->graph->in_count; i++) {
        if (m->inputs[i].role != PORT_STATE) continue;
        used[TFL_VAR_HANDLE] = used[TFL_READ_VARIABLE] = used[TFL_ASSIGN_VARIABLE] = used[TFL_CALL_ONCE] = true;
        used[TFL_RESHAPE] |= !rank_of(m->graph->in[i]);
    }
    Strings calls = {0};
    for (int i = 0; i < TFL_STORED; i++)
        if (used[i]) PUSH(&job->cx->arena, calls, resolver_call(&job->cx->arena, &builtins[i]));
    return calls;
}

static void conclude(Job *job) {
    Arena *a = &job->cx->arena;
    EACH_NODE_DEEP (n, job->model->graph) {
        const char *reason = builtin_of(n->op) == BUILTIN_COUNT ? NULL : why_not_run(a, n);
        if (reason) refuse_node(job, n, reason);
    }
    if (job->refusals.count) return;
    Strings calls = resolver_calls(job);
    Text list = {.arena = a};
    for (int64_t i = 0; i < calls.count; i++) text_add(&list, "%s%s", i ? ", " : "", calls.at[i]);
    remark(job, "TFLite Micro needs an arena of about %" PRId64 " bytes", estimate_arena(job));
    remark(job, "its resolver needs %" PRId64 " operator%s: %s", calls.count, calls.count == 1 ? "" : "s",
           text_of(&list));
}

const Device micro_device = {.kernels = KERNELS, .exact_floats = 0x1p24, .forms = FORMS, .conclude = conclude};

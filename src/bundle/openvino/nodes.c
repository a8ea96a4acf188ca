/* What OpenVINO is known to get right. Its C API cannot be asked, and a conversion does not load it. */
#include "bundle/openvino/openvino.h"
#include "ops/ops.h"
#include "ops/query/facts.h"
#include "ops/query/parameters.h"
#include "ops/query/size_table.h"
#include "ops/query/window.h"
#include "ops/resize.h"
#include "ops/rows.h"
#include "passes/simplify/looks.h"

#include <math.h>

/* It holds int64 in 32 bits, and computes on integers in f32 wherever that suits a kernel or a fusion. */
enum { EXACT_IN_F32 = 1 << 24, HIGHEST_RANK = 6, MOST_VISITS = 24 };

#define FLOAT_DTYPES (DTYPE_BIT(F32) | DTYPE_BIT(F16) | DTYPE_BIT(BF16))
#define WIDE_INTEGERS (DTYPE_BIT(I32) | DTYPE_BIT(I64))
#define BYTES (DTYPE_BIT(I8) | DTYPE_BIT(U8))
#define HELD_DTYPES (FLOAT_DTYPES | WIDE_INTEGERS | BYTES | DTYPE_BIT(I16) | DTYPE_BIT(BOOL))

typedef enum { MOVES, ON_FLOATS, ON_NUMBERS, COMPARES, ON_BOOLS, DEQUANTIZES } Work;

/* By kind of work: what its first input may hold. */
static const DTypes DTYPES[] = {
    [MOVES] = HELD_DTYPES,    [ON_FLOATS] = FLOAT_DTYPES,   [ON_NUMBERS] = FLOAT_DTYPES | WIDE_INTEGERS,
    [COMPARES] = HELD_DTYPES, [ON_BOOLS] = DTYPE_BIT(BOOL), [DEQUANTIZES] = BYTES | DTYPE_BIT(I4) | DTYPE_BIT(U4),
};

/* Each of these says what OpenVINO cannot do with the node, or gives null. */
typedef const char *Limit(Arena *a, const Node *n);
#define LIMIT(name) static const char *name(Arena *a __attribute__((unused)), const Node *n)

static bool is_fixed(const Value *v) { return !v || is_constant(v); }

LIMIT(fixed_parameters) {
    for (int i = 1; i < n->in_count; i++)
        if (!is_fixed(n->in[i])) return "needs constant parameters";
    return NULL;
}

LIMIT(one_output) {
    if (outputs_are_used(n, 1)) return "gives only its first output";
    return NULL;
}

/* A cast to an integer may be fused away, or round. */
LIMIT(cast) {
    DType from = dtype_of(n->in[0]), to = dtype_of(n->out[0]);
    EACH_USE (use, n->out[0])
        if (is_float(to) && !dtype_holds(to, from) && to != F32 && use->node->op == &op_Cast) return "skips a rounding";
    if (is_float(to) || from == BOOL) return NULL;
    if (is_float(from) && (to == BOOL || !holds_whole_numbers(a, n->in[0])))
        return "may not truncate as the source does";
    Interval x = interval_of(a, n->in[0]);
    return to == BOOL || (x.min >= dtype_min(to) && x.max <= dtype_max(to)) ? NULL : "may saturate, and not wrap";
}

LIMIT(power) { return dtype_of(n->in[1]) == dtype_of(n->in[0]) ? NULL : "needs one dtype"; }

/* It multiplies by the reciprocal, so 6 / 3 may be just below 2. */
LIMIT(quotient) {
    if (!is_float(dtype_of(n->in[0])))
        return n->out[0]->elements || interval_of(a, n->in[0]).min >= 0 ? NULL : "may round a negative quotient down";
    if (n->op == &op_Mod) return "is inexact on floats";
    bool matters = !is_known_power_of_two(a, n->in[1]) && n->out[0]->looks & LOOK_EDGE;
    return matters ? "is too inexact for a result that is then rounded or compared" : NULL;
}

/* With AVX-512, and without AVX2, "greater" is "not less or equal". Less and LessOrEqual are right on every CPU. */
LIMIT(ordered) { return is_float(dtype_of(n->in[0])) ? "holds for a NaN on some CPUs" : NULL; }

LIMIT(top_k) { return is_used(n->out[1]) ? "does not keep equal elements in their order" : NULL; }

LIMIT(reduction) {
    Ints axes;
    if (!reduction_axes(a, n, &axes) || !axes.count || !is_fixed(n->in[1])) return "needs constant axes";
    return NULL;
}

LIMIT(first_index) { return attr_int(n, "select_last_index") ? "finds only the first index" : NULL; }

LIMIT(window) {
    int rank = rank_of(n->in[0]);
    if (rank < 3 || rank > 5) return "takes one to three spatial axes";
    if (starts_with(attr_string(n, "auto_pad"), "SAME") && n->op != &op_Conv) return "pads by itself in another way";
    return NULL;
}

LIMIT(conv) {
    for (int i = 0; i < attr_ints(n, "dilations").count; i++)
        if (attr_ints(n, "dilations").at[i] > 1 && size_at(n->in[1], 2 + i) == 1 && !is_static(n->in[0]))
            return "may crash on the dilation of a single tap";
    return is_static(n->in[1]) && size_at(n->in[0], 1) > 0 ? window(a, n) : "needs fixed channels and kernels";
}

LIMIT(conv_transpose) {
    for (int64_t i = 0; i < attr_ints(n, "output_padding").count; i++)
        if (attr_ints(n, "output_padding").at[i] >= window_of(n).at[i].stride) return "needs a smaller output_padding";
    return has_attr(n, "output_shape") ? "places an output_shape in another way" : conv(a, n);
}

static bool data_may_empty(Arena *a, const Model *m, Dim size) {
    SizeTable sizes = {{.arena = a}};
    for (int i = 0; i < m->graph->in_count; i++) offer_sizes(&sizes, m->graph->in[i]);
    return dim_bounds(size).min < 1 && !can_read_size(&sizes, m->graph, size);
}

LIMIT(pool) {
    if (window(a, n)) return window(a, n);
    if (data_may_empty(a, n->graph->model, dim_at(n->in[0], 0))) return "fails on a batch of nothing";
    Window w = window_of(n);
    for (const WindowAxis *axis = w.at; axis < w.at + w.rank; axis++) {
        if (n->op == &op_AveragePool && axis->dilation > 1) return "does not dilate";
        if (!dim_less(dim_max(axis->before, axis->after), axis->kernel)) return "needs less padding than its kernel";
        if (n->op == &op_AveragePool && attr_int(n, "count_include_pad") && !dim_is(axis->overhang, 0))
            return "counts what overhangs the padding";
    }
    return one_output(a, n);
}

LIMIT(batch_norm) {
    return attr_int(n, "training_mode") || rank_of(n->in[0]) < 2 ? "is for inference on a batch" : NULL;
}

LIMIT(instance_norm) { return rank_of(n->in[0]) < 3 ? "needs a spatial axis" : NULL; }

LIMIT(pad) {
    AxisPads pads[MAX_RANK];
    if (n->in[3] || attr_is(n, "mode", "wrap") || !is_fixed(n->in[2]) || !rank_of(n->in[0]) || !pad_amounts(a, n, pads))
        return "does not pad in this way";
    for (int i = 0; i < rank_of(n->in[0]); i++) {
        Dim cut = dim_add(dim_min(pads[i].before, dim_of(0)), dim_min(pads[i].after, dim_of(0)));
        if (dim_is_static(cut) && dim_less(dim_at(n->in[0], i), dim_times(cut, -1)))
            return "crops no more than an axis holds";
    }
    for (int i = 0; !attr_is(n, "mode", "constant") && i < rank_of(n->in[0]); i++) {
        bool crops = !dim_at_most(dim_of(0), dim_min(pads[i].before, pads[i].after));
        bool repeats = dim_at_most(dim_at(n->in[0], i), dim_max(pads[i].before, pads[i].after));
        if (crops || (repeats && attr_is(n, "mode", "reflect"))) return "reflects only once, and not after a crop";
    }
    return NULL;
}

LIMIT(resize) {
    Resizing r = resizing_of(a, n);
    if (r.antialias || r.exclude_outside || r.aspect != ASPECT_STRETCH || has_attr(n, "axes") ||
        r.coordinates == HALF_PIXEL_SYMMETRIC || r.coordinates >= TF_CROP_AND_RESIZE)
        return "does not place its samples in this way";
    if (r.rank < 3 || r.rank > (r.mode == RESIZE_CUBIC ? 4 : 5) || r.at[0].changes || r.at[1].changes)
        return "resizes only spatial axes";
    for (int i = 2; !r.by_sizes && i < r.rank; i++)
        if (r.at[i].scale < 1 || r.at[i].scale != floor(r.at[i].scale)) return "rounds a scaled size in another way";
    for (int i = 2; r.mode == RESIZE_NEAREST && r.by_sizes && i < r.rank; i++)
        if (!dim_is(dim_mod(r.at[i].out, r.at[i].in), 0)) return "may round to another neighbour";
    return NULL;
}

LIMIT(slice) {
    Ints steps = {0}, starts = {0}, axes = {0};
    if (!is_fixed(n->in[3]) || !is_fixed(n->in[4])) return "needs constant axes and steps";
    known_ints(a, n->in[4], &steps);
    known_ints(a, n->in[1], &starts);
    known_ints(a, n->in[3], &axes);
    for (int64_t i = 0; i < steps.count; i++) {
        Dim size = dim_at(n->in[0], axes.count ? axes.at[i] : i);
        bool starts_inside =
            starts.count && (starts.at[i] >= -1 || dim_at_most(dim_of(-1 - starts.at[i]), dim_plus(size, -1)));
        if (steps.at[i] < 0 && !starts_inside) return "goes backwards in another way from before the start";
    }
    return NULL;
}

LIMIT(tile) {
    int repeated = 0;
    for (int i = 0; i < rank_of(n->in[0]); i++) repeated += !dim_equal(dim_at(n->in[0], i), dim_at(n->out[0], i));
    return repeated > 1 && !is_static(n->out[0]) ? "mixes up several axes where sizes are dynamic" : NULL;
}

/* It takes any vector that is joined from parts for a shape, and moves the Abs to the parts, for all their readers. */
static bool may_join_vectors(const Value *v) {
    for (int i = 0; i < MOST_VISITS && v->producer && v->producer->op != &op_Concat && v->producer->op->flags & OP_VIEW;
         i++)
        v = v->producer->in[0];
    return producer(v, &op_Concat) && rank_of(v) == 1;
}

LIMIT(absolute) { return may_join_vectors(n->in[0]) ? "changes a joined vector for its other readers too" : NULL; }

LIMIT(norm_1) { return absolute(a, n) ? absolute(a, n) : reduction(a, n); }

/* It may fuse such a node into the one before it, which keeps its rank. */
static bool constant_adds_axes(const Node *n) {
    int computed = -1;
    for (int i = 0; i < n->in_count; i++)
        if (!is_fixed(n->in[i])) computed = (int)max_int(computed, rank_of(n->in[i]));
    return n->op->flags & OP_POINTWISE && computed >= 0 && computed < rank_of(n->out[0]) &&
           dim_is(dim_product(n->out[0]->type->dims, rank_of(n->out[0]) - computed), 1);
}

LIMIT(scatter) { return attr_is(n, "reduction", "none") ? NULL : "does not reduce"; }

LIMIT(forward_indices) { return interval_of(a, n->in[1]).min >= 0 ? NULL : "takes no negative index"; }

LIMIT(gather_elements) {
    for (int i = 0; i < rank_of(n->in[0]); i++)
        if (i != node_axis(n) && !dim_equal(dim_at(n->in[0], i), dim_at(n->in[1], i)))
            return "needs an index for every lane";
    return forward_indices(a, n);
}

LIMIT(scatter_nd) { return scatter(a, n) ? scatter(a, n) : forward_indices(a, n); }

LIMIT(range) { return is_float(dtype_of(n->in[0])) ? "may count floats in another way" : NULL; }

LIMIT(recurrence) {
    if (has_attr(n, "activations") || has_attr(n, "clip") || attr_int(n, "layout") || n->in[4] ||
        !has_attr(n, "hidden_size") || (n->op == &op_LSTM && (n->in[7] || attr_int(n, "input_forget"))))
        return "takes only the plain cell";
    return is_fixed(n->in[1]) && is_fixed(n->in[2]) && is_fixed(n->in[3]) ? NULL : "needs constant weights";
}

LIMIT(grid_sample) { return rank_of(n->in[0]) == 4 && attr_is(n, "mode", "linear") ? NULL : "samples images linearly"; }

LIMIT(dequantize) { return attr_int(n, "block_size") ? "takes no blocks" : fixed_parameters(a, n); }

typedef struct {
    const Op *op;
    Work work;
    int values; /* how many of its first inputs hold values, and not sizes or axes; 0 for all */
    Limit *limit;
    bool whole; /* beyond its limit, the evaluator does better on the node than OpenVINO on its decomposition */
} Row;

/* A reduction of integers is wrong once the next op is fused into it. */
static const Row ROWS[] = {
    {.op = &op_Concat, .work = MOVES},
    {.op = &op_DepthToSpace, .work = MOVES},
    {.op = &op_Expand, .work = MOVES, .values = 1},
    {.op = &op_Flatten, .work = MOVES},
    {.op = &op_Gather, .work = MOVES},
    {.op = &op_GatherElements, .work = MOVES, .limit = gather_elements},
    {.op = &op_GatherND, .work = MOVES, .limit = forward_indices},
    {.op = &op_Identity, .work = MOVES},
    {.op = &op_Pad, .work = MOVES, .values = 1, .limit = pad},
    {.op = &op_Reshape, .work = MOVES, .values = 1},
    {.op = &op_ScatterElements, .work = MOVES, .limit = scatter, .whole = true},
    {.op = &op_ScatterND, .work = MOVES, .limit = scatter_nd, .whole = true},
    {.op = &op_Shape, .work = MOVES},
    {.op = &op_Slice, .work = MOVES, .values = 1, .limit = slice},
    {.op = &op_SpaceToDepth, .work = MOVES},
    {.op = &op_Split, .work = MOVES, .values = 1},
    {.op = &op_Squeeze, .work = MOVES, .values = 1, .limit = fixed_parameters},
    {.op = &op_Tile, .work = MOVES, .values = 1, .limit = tile, .whole = true},
    {.op = &op_Transpose, .work = MOVES},
    {.op = &op_Trilu, .work = MOVES},
    {.op = &op_Unsqueeze, .work = MOVES, .values = 1, .limit = fixed_parameters},
    {.op = &op_ConstantOfShape, .work = MOVES, .values = 1},
    {.op = &op_Range, .work = MOVES, .limit = range},

    {.op = &op_Abs, .work = ON_NUMBERS, .limit = absolute},
    {.op = &op_Add, .work = ON_NUMBERS},
    {.op = &op_Clip, .work = ON_NUMBERS},
    {.op = &op_CumSum, .work = ON_NUMBERS, .values = 1, .limit = fixed_parameters},
    {.op = &op_Div, .work = ON_NUMBERS, .limit = quotient},
    {.op = &op_Max, .work = ON_NUMBERS},
    {.op = &op_Min, .work = ON_NUMBERS},
    {.op = &op_Mul, .work = ON_NUMBERS},
    {.op = &op_Mod, .work = ON_NUMBERS, .limit = quotient, .whole = true},
    {.op = &op_Neg, .work = ON_NUMBERS},
    {.op = &op_Sign, .work = ON_NUMBERS},
    {.op = &op_Sub, .work = ON_NUMBERS},
    {.op = &op_ArgMax, .work = ON_NUMBERS, .limit = first_index},
    {.op = &op_ArgMin, .work = ON_NUMBERS, .limit = first_index},
    {.op = &op_ReduceMax, .work = ON_FLOATS, .values = 1, .limit = reduction},
    {.op = &op_ReduceMin, .work = ON_FLOATS, .values = 1, .limit = reduction},
    {.op = &op_ReduceSum, .work = ON_FLOATS, .values = 1, .limit = reduction},
    {.op = &op_TopK, .work = ON_NUMBERS, .values = 1, .limit = top_k},

    {.op = &op_Cast, .work = COMPARES, .limit = cast},
    {.op = &op_Equal, .work = COMPARES},
    {.op = &op_Less, .work = COMPARES},
    {.op = &op_LessOrEqual, .work = COMPARES},
    {.op = &op_Greater, .work = COMPARES, .limit = ordered},
    {.op = &op_GreaterOrEqual, .work = COMPARES, .limit = ordered},
    {.op = &op_Where, .work = COMPARES},
    {.op = &op_And, .work = ON_BOOLS},
    {.op = &op_Not, .work = ON_BOOLS},
    {.op = &op_Or, .work = ON_BOOLS},
    {.op = &op_Xor, .work = ON_BOOLS},

    {.op = &op_Acos, .work = ON_FLOATS},
    {.op = &op_Acosh, .work = ON_FLOATS},
    {.op = &op_Asin, .work = ON_FLOATS},
    {.op = &op_Asinh, .work = ON_FLOATS},
    {.op = &op_Atan, .work = ON_FLOATS},
    {.op = &op_Atanh, .work = ON_FLOATS},
    {.op = &op_Ceil, .work = ON_FLOATS},
    {.op = &op_Cos, .work = ON_FLOATS},
    {.op = &op_Cosh, .work = ON_FLOATS},
    {.op = &op_Elu, .work = ON_FLOATS},
    {.op = &op_Erf, .work = ON_FLOATS},
    {.op = &op_Exp, .work = ON_FLOATS},
    {.op = &op_Floor, .work = ON_FLOATS},
    {.op = &op_Gelu, .work = ON_FLOATS},
    {.op = &op_HardSigmoid, .work = ON_FLOATS},
    {.op = &op_HardSwish, .work = ON_FLOATS},
    {.op = &op_IsInf, .work = ON_FLOATS},
    {.op = &op_IsNaN, .work = ON_FLOATS},
    {.op = &op_LeakyRelu, .work = ON_FLOATS},
    {.op = &op_Log, .work = ON_FLOATS},
    {.op = &op_Mish, .work = ON_FLOATS},
    {.op = &op_Pow, .work = ON_FLOATS, .limit = power},
    {.op = &op_Reciprocal, .work = ON_FLOATS},
    {.op = &op_Relu, .work = ON_FLOATS},
    {.op = &op_Round, .work = ON_FLOATS},
    {.op = &op_Selu, .work = ON_FLOATS},
    {.op = &op_Sigmoid, .work = ON_FLOATS},
    {.op = &op_Sin, .work = ON_FLOATS},
    {.op = &op_Sinh, .work = ON_FLOATS},
    {.op = &op_Softplus, .work = ON_FLOATS},
    {.op = &op_Sqrt, .work = ON_FLOATS},
    {.op = &op_Tan, .work = ON_FLOATS},
    {.op = &op_Tanh, .work = ON_FLOATS},
    {.op = &op_Softmax, .work = ON_FLOATS},
    {.op = &op_LogSoftmax, .work = ON_FLOATS},
    {.op = &op_ReduceMean, .work = ON_FLOATS, .values = 1, .limit = reduction},
    {.op = &op_ReduceProd, .work = ON_FLOATS, .values = 1, .limit = reduction},
    {.op = &op_ReduceL1, .work = ON_FLOATS, .values = 1, .limit = norm_1},
    {.op = &op_ReduceL2, .work = ON_FLOATS, .values = 1, .limit = reduction},

    {.op = &op_MatMul, .work = ON_NUMBERS},
    {.op = &op_Gemm, .work = ON_FLOATS},
    {.op = &op_Conv, .work = ON_FLOATS, .limit = conv, .whole = true},
    {.op = &op_ConvTranspose, .work = ON_FLOATS, .limit = conv_transpose, .whole = true},
    {.op = &op_AveragePool, .work = ON_FLOATS, .limit = pool},
    {.op = &op_MaxPool, .work = ON_FLOATS, .limit = pool},
    {.op = &op_GlobalAveragePool, .work = ON_FLOATS, .limit = instance_norm},
    {.op = &op_GlobalMaxPool, .work = ON_FLOATS, .limit = instance_norm},
    {.op = &op_BatchNormalization, .work = ON_FLOATS, .limit = batch_norm},
    {.op = &op_InstanceNormalization, .work = ON_FLOATS, .limit = instance_norm},
    {.op = &op_LayerNormalization, .work = ON_FLOATS, .limit = one_output},
    {.op = &op_Resize, .work = ON_FLOATS, .values = 1, .limit = resize},
    {.op = &op_GridSample, .work = ON_FLOATS, .limit = grid_sample},
    {.op = &op_LSTM, .work = ON_FLOATS, .limit = recurrence, .whole = true},
    {.op = &op_GRU, .work = ON_FLOATS, .limit = recurrence, .whole = true},
    {.op = &op_RNN, .work = ON_FLOATS, .limit = recurrence, .whole = true},
    {.op = &op_DequantizeLinear, .work = DEQUANTIZES, .limit = dequantize},
    {0},
};

static const void *const TABLES[] = {ROWS, NULL};

static bool is_rounded_anyway(const Value *v) {
    EACH_USE (use, v)
        if (use->node->op != &op_Cast || !(FLOAT_DTYPES & DTYPE_BIT(dtype_of(use->node->out[0])))) return false;
    return true;
}

/* `largest` is the magnitude that an integer may have; 0 for any. Arithmetic on sizes is done in integers. */
static const char *value_objection(Arena *a, const Value *v, double largest, bool is_npu) {
    DType dtype = dtype_of(v);
    bool is_weight = is_constant(v) && DTYPES[DEQUANTIZES] & DTYPE_BIT(dtype);
    if (!(HELD_DTYPES & DTYPE_BIT(dtype)) && !is_weight)
        return format(a, "OpenVINO does not compute in %s", dtype_name(dtype));
    if (dim_is(count_of(v), 0) && largest) return "a tensor is empty";
    if (is_npu && !is_static(v)) return "an NPU needs fixed sizes";
    if (!(WIDE_INTEGERS & DTYPE_BIT(dtype)) || !largest) return NULL;
    if (!is_constant(v) && (v->elements || is_rounded_anyway(v))) largest = INT32_MAX;
    if (largest_of(a, v) <= largest) return NULL;
    return format(a, "an %s is not known to fit the %d bits that OpenVINO keeps", dtype_name(dtype),
                  largest == INT32_MAX ? 32 : 24);
}

/* An op without a row is judged by its dtypes alone, since its decomposition has the same. */
static const char *values_objection(Arena *a, const Node *n, const Row *row, bool is_npu) {
    double largest = !row || n->op == &op_Shape ? 0 : row->work == MOVES ? INT32_MAX : EXACT_IN_F32;
    const char *why = NULL;
    for (int i = 0; i < n->in_count + n->out_count && !why; i++) {
        bool is_input = i < n->in_count, is_parameter = is_input && row && row->values && i >= row->values;
        const Value *v = is_input ? n->in[i] : n->out[i - n->in_count];
        if (!v || (i > n->in_count && !is_used(v))) continue;
        if (rank_of(v) > HIGHEST_RANK && !AMONG(n->op, &op_Reshape, &op_Transpose, &op_Squeeze, &op_Unsqueeze))
            return "OpenVINO's kernels take at most 6 axes";
        why = value_objection(a, v, is_parameter && is_constant(v) ? 0 : is_parameter ? INT32_MAX : largest, is_npu);
    }
    return why;
}

/* Its fused loops drop a NaN, and hold an infinity as the largest number. Layers and moves keep both. */
static bool meets_look(const Node *n) {
    bool is_pointwise = n->op->flags & OP_POINTWISE;
    if (n->out[0]->looks & LOOK_EDGE && AMONG(n->op, &op_Reciprocal, &op_ReduceMean, &op_AveragePool, &op_Pow, &op_Log))
        return true;
    for (int i = 0; is_pointwise && i < n->in_count; i++)
        if (n->in[i] && n->in[i]->looks & LOOK_NON_FINITE && dtype_of(n->out[0]) == BOOL) return true;
    return n->out[0]->looks & LOOK_NON_FINITE && !AMONG(n->op, &op_Add, &op_Sub, &op_Mul) &&
           (is_pointwise || AMONG(n->op, &op_ReduceMax, &op_ReduceMin, &op_MaxPool, &op_Softmax, &op_LogSoftmax));
}

nnferry_answer openvino_answer(void *state, const nnferry_node *node, const char *device, const char **why) {
    (void)state;
    const Node *n = (const Node *)node;
    Arena *a = &n->graph->model->scratch;
    const Row *row = find_op_row(n, TABLES, sizeof *row);
    *why = n->op->flags & OP_RANDOM ? "random ops follow the evaluator's seed"
                                    : values_objection(a, n, row, starts_with(device, "NPU"));
    if (!*why && constant_adds_axes(n)) *why = "OpenVINO may drop the axes that a constant adds";
    if (!*why && meets_look(n)) *why = "OpenVINO takes a short cut, and the model looks at the result";
    if (*why) return NNFERRY_LEAVE;
    if (!row) {
        *why = format(a, "OpenVINO's %s is not known to be right", n->op->name);
        return NNFERRY_DECOMPOSE;
    }
    const char *limit = row->limit ? row->limit(a, n) : NULL;
    if (!(DTYPES[row->work] & DTYPE_BIT(dtype_of(n->in[0]))))
        limit = format(a, "is not known to be right on %s", dtype_name(dtype_of(n->in[0])));
    if (limit) *why = format(a, "OpenVINO's %s %s", n->op->name, limit);
    return !limit ? NNFERRY_TAKE : row->whole ? NNFERRY_LEAVE : NNFERRY_DECOMPOSE;
}

#include "passes/simplify/looks.h"

#include "ops/query/grid.h"

#include <math.h>

/* A term below TINY leaves a tail as it is, and a factor above its inverse shows it. */
#define TINY 1e-4
enum { MOST_WHOLE_WEIGHTS = 4096 };

typedef struct {
    Arena *scratch;
    bool *rough; /* by value id: rounding in the source has made it a number like any other */
} Finder;

static bool is_layer(const Op *op) {
    return AMONG(op, &op_Conv, &op_ConvTranspose, &op_DeformConv, &op_MatMul, &op_Gemm, &op_Einsum, &op_Attention,
                 &op_LSTM, &op_GRU, &op_RNN, &op_BatchNormalization, &op_LayerNormalization, &op_RMSNormalization,
                 &op_GroupNormalization, &op_InstanceNormalization);
}

bool only_chooses(const Op *op) {
    return op->flags & OP_VIEW || AMONG(op, &op_Slice, &op_Flatten, &op_Identity, &op_DepthToSpace, &op_SpaceToDepth) ||
           AMONG(op, &op_Concat, &op_Gather, &op_GatherElements, &op_GatherND, &op_ScatterND, &op_ScatterElements,
                 &op_Pad, &op_Tile, &op_Split, &op_Where, &op_Max, &op_Min, &op_Clip, &op_Relu, &op_Abs, &op_Neg,
                 &op_Cast, &op_ReduceMax, &op_ReduceMin, &op_MaxPool, &op_TopK, &op_Trilu, &op_Reshape, &op_Transpose);
}

static bool adds_up(const Op *op) {
    return AMONG(op, &op_Add, &op_Sub, &op_ReduceSum, &op_ReduceMean, &op_CumSum, &op_AveragePool, &op_Sum, &op_Mean);
}

static bool multiplies(const Op *op) {
    return AMONG(op, &op_Mul, &op_Div, &op_Reciprocal, &op_ReduceProd, &op_Pow, &op_Sqrt, &op_Rsqrt);
}

static bool is_logarithm(const Op *op) { return AMONG(op, &op_Log, &op_Log2, &op_Log10); }
static bool rounds(const Op *op) { return AMONG(op, &op_Floor, &op_Ceil, &op_Round, &op_Trunc, &op_Mod, &op_FloorDiv); }

static bool compares(const Op *op) {
    return AMONG(op, &op_Equal, &op_Less, &op_LessOrEqual, &op_Greater, &op_GreaterOrEqual);
}

static bool saturates(const Op *op) { return AMONG(op, &op_Sigmoid, &op_Tanh); }

static bool may_be_exact(const Op *op) {
    return only_chooses(op) || adds_up(op) || multiplies(op) || is_logarithm(op) || saturates(op) ||
           AMONG(op, &op_ReduceL1, &op_ReduceL2, &op_ReduceSumSquare);
}

/* Roughness, from the inputs on. */

static bool are_whole(Arena *a, const Value *weights) {
    if (!is_constant(weights)) return true;
    int64_t count = tensor_count(weights->tensor);
    const double *at = count <= MOST_WHOLE_WEIGHTS ? tensor_floats(a, weights->tensor) : NULL;
    for (int64_t i = 0; at && i < count; i++)
        if (at[i] != floor(at[i])) return false;
    return at != NULL;
}

/* A clipped or saturated value may be a bound, and a quotient may be that of a number and itself. */
static bool is_rough(const Finder *f, const Node *n) {
    if (rounds(n->op) || AMONG(n->op, &op_Clip, &op_Sign, &op_Range, &op_ConstantOfShape, &op_OneHot)) return false;
    if (saturates(n->op)) return false;
    if (n->op == &op_Div && !is_constant(n->in[1])) return false;
    bool counts = AMONG(n->op, &op_Conv, &op_MatMul, &op_Gemm);
    if (!counts && !may_be_exact(n->op)) return !n->body_count;
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && f->rough[n->in[i]->id]) return true;
    return counts && !(are_whole(f->scratch, n->in[0]) && are_whole(f->scratch, n->in[1]));
}

/* Looks, from the outputs back. */

static double other_operand(const Finder *f, const Node *n, int input) {
    double number = NAN;
    if (n->in_count == 2) known_float(f->scratch, n->in[1 - input], &number);
    return fabs(number);
}

/* Lowerings ask about NaN for ends of their own, such as to keep it in a maximum. Only the source's questions count. */
static bool asks_if_finite(const Node *n) {
    static const char *const WORDS[] = {"nan", "NaN", "isinf", "IsInf", "finite", "fmax", "fmin"};
    if (n->op != &op_IsNaN && n->op != &op_IsInf) return n->op == &op_Equal && n->in[0] == n->in[1];
    for (int i = 0; n->origin->op && i < COUNT_OF(WORDS); i++)
        if (strstr(n->origin->op, WORDS[i])) return true;
    return false;
}

void note_questions(const Graph *g) {
    EACH_NODE_DEEP (n, g)
        if (asks_if_finite(n) && !is_constant(n->in[0]) && is_float(dtype_of(n->in[0])))
            n->in[0]->looks |= LOOK_NON_FINITE;
}

static unsigned own_looks(const Finder *f, const Node *n, int input) {
    const Op *op = n->op;
    double other = other_operand(f, n, input);
    if (op == &op_IsInf || (compares(op) && isinf(other))) return LOOK_INFINITY;
    if (compares(op)) return LOOK_EDGE | (other < TINY ? LOOK_TAIL : 0);
    if (rounds(op) || AMONG(op, &op_Sign, &op_ArgMax, &op_ArgMin) || (op == &op_Cast && !is_float(dtype_of(n->out[0]))))
        return LOOK_EDGE;
    if (is_logarithm(op) || AMONG(op, &op_Sqrt, &op_Rsqrt, &op_Reciprocal)) return LOOK_TAIL;
    if (op == &op_Div) return input == 1 || other < TINY ? LOOK_TAIL : 0;
    if (op == &op_Pow) return input == 0 && !(other >= 1) ? LOOK_TAIL : 0;
    return op == &op_Mul && other > 1 / TINY ? LOOK_TAIL : 0;
}

/* A sum of squares is small only where all is. */
static bool keeps_tail(const Finder *f, const Node *n, int input) {
    if (n->op == &op_Pow || (n->op == &op_Mul && n->in[0] == n->in[1])) return false;
    if (AMONG(n->op, &op_Add, &op_Sub, &op_Max)) return !(other_operand(f, n, input) >= TINY);
    return only_chooses(n->op) || adds_up(n->op) || multiplies(n->op) ||
           AMONG(n->op, &op_Tanh, &op_Log1p, &op_Expm1, &op_Erf);
}

/* The NaN of a masked softmax is that of a row which is all masked. */
static bool keeps_nan(const Node *n) {
    const Node *before = n->in[0] ? n->in[0]->producer : NULL;
    return n->op != &op_Softmax || !before || !AMONG(before->op, &op_Add, &op_Where);
}

static unsigned passed_looks(const Finder *f, const Node *n, int input, unsigned later) {
    unsigned kept = keeps_nan(n) ? LOOK_NAN : 0;
    if (!is_layer(n->op) || later & LOOK_NAN) kept |= LOOK_INFINITY;
    if (n->body_count || may_be_exact(n->op)) kept |= LOOK_EDGE;
    if (n->body_count || keeps_tail(f, n, input)) kept |= LOOK_TAIL;
    return AMONG(n->op, &op_QuantizeLinear, &op_FakeQuantize) ? 0 : later & kept;
}

static void look_at(const Finder *f, Value *v, unsigned looks) {
    if (v && !is_constant(v) && is_float(dtype_of(v))) v->looks |= f->rough[v->id] ? looks & ~LOOK_EDGE : looks;
}

/* What a model that calls the op, and not a plainer one, cares about. */
static unsigned purpose_of(const Op *op) {
    if (op == &op_LogCumSumExp) return LOOK_INFINITY;
    return op == &op_Expm1 ? LOOK_TAIL | LOOK_INFINITY : op == &op_Log1p ? LOOK_TAIL : 0;
}

static void look_back(const Finder *f, const Graph *g, unsigned at_results) {
    for (int i = 0; i < g->results->in_count; i++) look_at(f, g->results->in[i], at_results);
    for (const Node *n = g->results->prev; !is_results(n); n = n->prev) {
        ArenaMark mark = arena_mark(f->scratch);
        unsigned later = 0;
        if (n->out_count) look_at(f, n->out[0], purpose_of(n->op));
        for (int i = 0; i < n->out_count; i++) later |= n->out[i]->looks;
        for (int i = 0; i < n->body_count; i++) look_back(f, n->bodies[i], later);
        for (int i = 0; !is_foreign(n->op) && i < n->in_count; i++)
            if (n->in[i] && !is_constant(n->in[i]) && is_float(dtype_of(n->in[i])))
                look_at(f, n->in[i], own_looks(f, n, i) | (later ? passed_looks(f, n, i, later) : 0));
        arena_rewind(f->scratch, mark);
    }
}

void find_looks(Model *m) {
    Arena arena = {.cx = m->cx};
    Finder f = {&m->scratch, NEW(&arena, bool, m->value_ids)};
    EACH_NODE_DEEP (n, m->graph) {
        ArenaMark mark = arena_mark(f.scratch);
        bool rough = n->out_count && is_float(dtype_of(n->out[0])) && is_rough(&f, n);
        for (int i = 0; i < n->out_count; i++) f.rough[n->out[i]->id] = rough;
        arena_rewind(f.scratch, mark);
    }
    look_back(&f, m->graph, 0);
    arena_free(&arena);
}

#include "ops/query/facts.h"

#include "ir/look.h"

#include <float.h>
#include <math.h>

enum { WHOLE_DEPTH = 4, MOST_VISITS = 64 };

bool is_positive(Arena *scratch, const Value *v) { return interval_of(scratch, v).min > 0; }

static bool search_whole(Arena *scratch, const Value *v, int depth) {
    if (!v || !is_float(dtype_of(v))) return true;
    double x;
    if (is_constant(v)) return tensor_is_uniform(scratch, v->tensor, &x) && x == floor(x);
    const Node *n = v->producer;
    if (!n || !depth) return false;
    if (AMONG(n->op, &op_Round, &op_Floor, &op_Ceil)) return true;
    if (!AMONG(n->op, &op_Add, &op_Sub, &op_Clip, &op_Max, &op_Min, &op_Cast) || n->in_count > 3) return false;
    for (int i = 0; i < n->in_count; i++)
        if (!search_whole(scratch, n->in[i], depth - 1)) return false;
    return true;
}

bool holds_whole_numbers(Arena *scratch, const Value *v) { return search_whole(scratch, v, WHOLE_DEPTH); }

static bool has_finite_elements(Arena *scratch, const Tensor *t) {
    ArenaMark mark = arena_mark(scratch);
    Tensor distinct = tensor_unbroadcast(t);
    const float *at = tensor_elements(scratch, &distinct, F32);
    bool finite = true;
    for (int64_t i = 0, count = tensor_count(&distinct); finite && i < count; i++) finite = isfinite(at[i]);
    arena_rewind(scratch, mark);
    return finite;
}

/* A large number added to itself is how a rule makes an infinity on purpose. */
static bool doubles_to_infinity(Arena *scratch, const Node *n) {
    if (n->op != &op_Add || n->in[0] != n->in[1]) return false;
    Interval range = interval_of(scratch, n->out[0]);
    return (isfinite(range.min) && range.min < -FLT_MAX) || (isfinite(range.max) && range.max > FLT_MAX);
}

/* Whether finite inputs may give a result that is not. */
static bool may_leave_finite(Arena *scratch, const Node *n, bool trust_inputs) {
    if (AMONG(n->op, &op_Div, &op_Mod, &op_FloorDiv)) return !is_positive(scratch, n->in[1]);
    if (AMONG(n->op, &op_Log, &op_Log1p, &op_Sqrt, &op_Rsqrt, &op_Reciprocal, &op_Pow))
        return !is_positive(scratch, n->in[0]);
    if (AMONG(n->op, &op_Asin, &op_Acos, &op_Acosh, &op_Atanh, &op_Exp, &op_Softmax, &op_LogSoftmax))
        return !trust_inputs;
    return n->body_count || doubles_to_infinity(scratch, n);
}

static bool search_finite(Arena *scratch, const Value *v, bool trust_inputs, int *visits) {
    if (!v || !is_float(dtype_of(v))) return true;
    if (is_constant(v)) return has_finite_elements(scratch, v->tensor);
    if (v->looks & LOOK_NAN) return false;
    const Node *n = v->producer;
    if (!n || ++*visits > MOST_VISITS) return trust_inputs;
    if (AMONG(n->op, &op_MatMul, &op_Gemm, &op_Conv, &op_ConvTranspose, &op_LayerNormalization, &op_RMSNormalization,
              &op_GroupNormalization, &op_InstanceNormalization, &op_Attention, &op_LSTM, &op_GRU, &op_RNN))
        return true;
    if (may_leave_finite(scratch, n, trust_inputs)) return false;
    for (int i = 0; i < n->in_count; i++)
        if (!search_finite(scratch, n->in[i], trust_inputs, visits)) return false;
    return true;
}

bool stays_finite(Arena *scratch, const Value *v, bool trust_inputs) {
    int visits = 0;
    return search_finite(scratch, v, trust_inputs, &visits);
}

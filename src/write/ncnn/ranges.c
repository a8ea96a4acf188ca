/* What a value's elements can be, where that decides whether ncnn's float arithmetic gives them. */
#include "passes/exact/precision.h"
#include "write/ncnn/rules.h"

enum { LARGEST_EXACT = 1 << 24 };

bool fits_float(Arena *a, const Value *v) {
    Interval range = interval_of(a, v);
    return range.min >= -LARGEST_EXACT && range.max <= LARGEST_EXACT;
}

static bool has_wide_constant(Arena *a, const Node *n) {
    for (int i = 0; i < n->in_count; i++) {
        const Value *v = n->in[i];
        if (is_constant(v) && tensor_count(v->tensor) <= MAX_ELEMENTS && is_integer(dtype_of(v)) && !fits_float(a, v))
            return true;
    }
    return false;
}

static bool has_small_bits(Arena *a, const Value *v) {
    return dtype_bits(dtype_of(v)) <= 16 || (fits_float(a, v) && interval_of(a, v).min >= 0);
}

static bool loses_digits(Arena *a, const Node *n) {
    if (AMONG(n->op, &op_Pack, &op_Unpack)) return dtype_of(n->in[0]) == U32 || dtype_of(n->out[0]) == U32;
    if (n->op == &op_BitwiseNot && fits_float(a, n->in[0])) return false;
    if (AMONG(n->op, &op_BitwiseAnd, &op_BitwiseOr, &op_BitwiseXor, &op_BitShift, &op_BitCast, &op_BitwiseNot))
        return !has_small_bits(a, n->in[0]) || !has_small_bits(a, n->in[n->in_count - 1]) || n->op == &op_BitCast;
    return AMONG(n->op, &op_Add, &op_Sub, &op_Mul, &op_Div, &op_FloorDiv, &op_Mod, &op_Pow, &op_Equal) &&
           has_wide_constant(a, n);
}

static void check_samples(Job *job, const Tensor *const *samples) {
    Model *m = job->model;
    for (int i = 0; samples && i < m->graph->in_count; i++)
        if (samples[i] && is_used(m->graph->in[i]) && !fits_float(&m->scratch, constant_new(m, samples[i], NULL)))
            refuse_model(job, "input '%s' is not supported by ncnn: it was exported with larger numbers, and %s",
                         m->inputs[i].name, TOO_WIDE);
}

static const char *lacks_integers(Job *job, const Node *n) {
    (void)job;
    return n->op == &op_Mod ? "its input may be of any size, and " ONLY_FLOATS
                            : "its result may be large, and " ONLY_FLOATS;
}

static const char *lacks_doubles(Job *job, const Node *n) {
    (void)job;
    (void)n;
    return "ncnn has no float64";
}

void check_widths(Job *job) {
    Model *m = job->model;
    EACH_NODE_DEEP (n, m->graph) {
        ArenaMark mark = arena_mark(&m->scratch);
        if (n->out_count == 1 && !is_only_sizes(n->out[0]) && loses_digits(&m->scratch, n)) forbid(job, n, TOO_WIDE);
        arena_rewind(&m->scratch, mark);
    }
    const Tensor *const *samples = integer_samples(job);
    check_samples(job, samples);
    check_integers(job, lacks_integers, LARGEST_EXACT, samples);
    check_doubles(job, lacks_doubles);
}

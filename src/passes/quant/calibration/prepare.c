/* Bringing a float model into the ops that have integer kernels. */
#include "ops/compose.h"
#include "passes/ports/ports.h"
#include "passes/quant/calibration/calibration.h"
#include "passes/rewrites/in_f32.h"
#include "passes/selector.h"
#include "passes/simplify/simplify.h"
#include "passes/simplify/tables.h"

/* `--keep-float` */

static bool selects(const char *typed, const Node *n) { return selects_by_op(typed, n) || selects_by_name(typed, n); }

static void check_kept_name(Job *job, const char *typed) {
    EACH_NODE (n, job->model->graph)
        if (selects(typed, n)) return;
    Candidates candidates = {.seen = {.arena = &job->cx->arena}};
    EACH_NODE (n, job->model->graph) {
        add_op_candidates(&candidates, n);
        add_name_candidates(&candidates, n);
    }
    unknown_name(job, "--keep-float", "op or module", typed, candidates.names);
}

bool is_kept_float(const Job *job, const Node *n) {
    for (int64_t i = 0; i < job->options->keep_float.count; i++)
        if (selects(job->options->keep_float.at[i], n)) return true;
    return false;
}

/* Before calibration */

static bool is_plain_gemm(const Node *n) {
    return attr_float(n, "alpha") == 1 && !attr_int(n, "transA") &&
           (!n->in[2] || (attr_float(n, "beta") == 1 && rank_of(n->in[2]) == 1));
}

static Value *split_composite(Builder *b, Node *n) {
    const Job *job = job_of(b);
    const Op *op = n->op;
    if (!op->decompose || !n->out_count || dtype_of(n->out[0]) != F32 || n->graph->owner || is_kept_float(job, n))
        return NULL;
    if (op == &op_Gemm) return is_plain_gemm(n) && is_constant(n->in[1]) ? NULL : op->decompose(b, n);
    if (job->profile.quantizer->layers_only) return NULL;
    bool splits = op == &op_HardSigmoid || op == &op_BatchNormalization || op == &op_Sum;
    if (has_integer_ports(job))
        splits |= op == &op_LayerNormalization || op == &op_RMSNormalization || op == &op_Attention ||
                  op == &op_Einsum || op == &op_GroupNormalization || op == &op_InstanceNormalization ||
                  op == &op_RotaryEmbedding;
    return splits ? op->decompose(b, n) : NULL;
}

/* Integer kernels multiply, but neither divide nor raise to a power. */
static Value *multiply_instead(Builder *b, Node *n) {
    Value *x = n->in[0];
    double power;
    if (dtype_of(n->out[0]) != F32 || is_kept_float(job_of(b), n)) return NULL;
    if (n->op == &op_Div && is_constant(n->in[1])) return Mul(b, x, Reciprocal(b, n->in[1]));
    if (!has_integer_ports(job_of(b))) return NULL;
    if (n->op == &op_Neg) return Mul(b, x, -1);
    if (n->op == &op_Pow) return known_float(b->arena, n->in[1], &power) && power == 2 ? Mul(b, x, x) : NULL;
    return producer(n->in[1], &op_Sqrt) ? Mul(b, x, Rsqrt(b, n->in[1]->producer->in[0])) : NULL;
}

/* Weights have to be constants, even where that unties them. */
static Value *fold_operand(Builder *b, Node *n) {
    bool is_cheap = n->op->flags & OP_VIEW || n->op == &op_Cast || n->op == &op_Reciprocal;
    return is_cheap && dtype_of(n->out[0]) == F32 ? fold_regardless(b, n) : NULL;
}

static Value *widen_halves(Builder *b, Node *n) {
    return dtype_bits(other_float_of(n)) == 16 ? rebuild_in_f32(b, n) : NULL;
}

static bool may_rewrite_gate(const Job *job, const Node *n) {
    return !job->profile.quantizer->layers_only && dtype_of(n->out[0]) == F32 && !n->graph->owner &&
           !is_kept_float(job, n);
}

/* Equalization knows a gate only as one node, whether the target has that or not. */
static Value *join_gate(Builder *b, Node *n) {
    const Job *job = job_of(b);
    if (!may_rewrite_gate(job, n)) return NULL;
    for (int i = 0; i < 2 && n->op == &op_Mul; i++) {
        const Node *gate = has_one_use(n->in[i]) ? producer(n->in[i], &op_Sigmoid) : NULL;
        if (gate && gate->in[0] == n->in[!i] && !is_kept_float(job, gate)) return OP(b, Swish, gate->in[0]);
    }
    Value *y = recognise_activation(b, n);
    return producer(y, &op_HardSwish) ? y : NULL;
}

void prepare_for_calibration(Job *job) {
    static const Rule GATES[] = {
        {.id = "prepare-for-calibration", .op = &op_Mul, .apply = join_gate, .flags = RULE_REQUIRED},
        {.id = "prepare-for-calibration", .op = &op_Div, .apply = join_gate, .flags = RULE_REQUIRED},
        {0},
    };
    static const Rule RULES[] = {
        {.id = "prepare-for-calibration", .apply = widen_halves, .flags = RULE_REQUIRED},
        {.id = "prepare-for-calibration", .apply = fold_operand, .flags = RULE_REQUIRED},
        {.id = "prepare-for-calibration", .apply = split_composite, .flags = RULE_REQUIRED},
        {.id = "prepare-for-calibration", .op = &op_Div, .apply = multiply_instead, .flags = RULE_REQUIRED},
        {.id = "prepare-for-calibration", .op = &op_Pow, .apply = multiply_instead, .flags = RULE_REQUIRED},
        {.id = "prepare-for-calibration", .op = &op_Neg, .apply = multiply_instead, .flags = RULE_REQUIRED},
        {0},
    };
    for (int64_t i = 0; i < job->options->keep_float.count; i++) check_kept_name(job, job->options->keep_float.at[i]);
    if (run_rules(job, RULE_TABLES(RULES))) clean_up(job);
    run_rules(job, RULE_TABLES(GATES));
}

/* Gates */

Value *gated(Builder *b, const Node *n, Value *x, Value *factors) {
    bool is_hard = n->op == &op_HardSwish;
    double slope = is_hard ? 1.0 / 6 : attr_float(n, "alpha");
    Value *t = factors ? Mul(b, x, as_constant(b, Mul(b, factors, slope))) : slope == 1 ? x : Mul(b, x, slope);
    return Mul(b, x, is_hard ? Clip(b, Add(b, t, 0.5), 0, 1) : Sigmoid(b, t));
}

/* On a CPU, three fast kernels beat a HardSwish: LiteRT runs that outside XNNPACK, and ONNX Runtime in float. */
static Value *split_gate(Builder *b, Node *n) {
    const Job *job = job_of(b);
    const Quantizer *q = job->profile.quantizer;
    bool has_kernel = n->op == &op_HardSwish && q->is_for_accelerator && job->options->quantize == I8;
    if (has_kernel || !may_rewrite_gate(job, n)) return NULL;
    return gated(b, n, n->in[0], NULL);
}

void split_gates(Job *job) {
    static const Rule RULES[] = {
        {.id = "prepare-for-calibration", .op = &op_Swish, .apply = split_gate, .flags = RULE_REQUIRED},
        {.id = "prepare-for-calibration", .op = &op_HardSwish, .apply = split_gate, .flags = RULE_REQUIRED},
        {0},
    };
    run_rules(job, RULE_TABLES(RULES));
}

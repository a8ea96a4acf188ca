/* Which nodes calibration quantizes.
 *
 * Layers always are. Any other op is only where its inputs already lie on a grid, so norms, attention scores and masks
 * stay in float, as does all that follows a node in `--keep-float` up to the next layer. With quantized ports, every op
 * that can be is. */
#include "ops/compose.h"
#include "passes/ports/ports.h"
#include "passes/quant/rules.h"
#include "passes/rewrites/in_f32.h"
#include "passes/selector.h"
#include "passes/simplify/simplify.h"

/* `fragile` ops lose too much in 8 bits, or gain nothing, to be quantized without need. */
static const struct {
    const Op *op;
    Role role;
    bool fragile;
} KERNELS[] = {
    {.op = &op_Add, .role = COMPUTES},
    {.op = &op_Sub, .role = COMPUTES},
    {.op = &op_Mul, .role = COMPUTES},
    {.op = &op_Concat, .role = COMPUTES},
    {.op = &op_Relu, .role = COMPUTES},
    {.op = &op_Clip, .role = COMPUTES},
    {.op = &op_LeakyRelu, .role = COMPUTES},
    {.op = &op_HardSwish, .role = COMPUTES},
    {.op = &op_Sigmoid, .role = COMPUTES},
    {.op = &op_Tanh, .role = COMPUTES},
    {.op = &op_ReduceMean, .role = COMPUTES},
    {.op = &op_GlobalAveragePool, .role = COMPUTES},
    {.op = &op_AveragePool, .role = KEEPS_GRID},
    {.op = &op_Resize, .role = KEEPS_GRID},
    {.op = &op_Pad, .role = KEEPS_GRID},
    {.op = &op_ReduceMax, .role = KEEPS_GRID},
    {.op = &op_MatMul, .role = COMPUTES, .fragile = true},
    {.op = &op_Softmax, .role = COMPUTES, .fragile = true},
    {.op = &op_Gelu, .role = COMPUTES, .fragile = true},
    {.op = &op_PRelu, .role = COMPUTES, .fragile = true},
    {.op = &op_Rsqrt, .role = COMPUTES, .fragile = true},
    {.op = &op_Exp, .role = COMPUTES, .fragile = true},
    {.op = &op_Abs, .role = COMPUTES, .fragile = true},
    {.op = &op_ReduceSum, .role = COMPUTES, .fragile = true},
    {.op = &op_Max, .role = COMPUTES, .fragile = true},
    {.op = &op_Min, .role = COMPUTES, .fragile = true},
};

static Role kernel_role(const Job *job, const Node *n) {
    for (int i = 0; i < COUNT_OF(KERNELS); i++)
        if (KERNELS[i].op == n->op)
            return !KERNELS[i].fragile || has_integer_ports(job) ? KERNELS[i].role : STAYS_FLOAT;
    return only_moves(n) ? KEEPS_GRID : STAYS_FLOAT;
}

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
    bool splits = op == &op_Swish || op == &op_HardSigmoid || op == &op_BatchNormalization || op == &op_Sum;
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

void prepare_for_calibration(Job *job) {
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
}

/* Roles */

typedef struct {
    Job *job;
    const Range *ranges;
    Role *roles;
} Plan;

static bool is_layer(const Plan *p, const Node *n) {
    if (weights_input(n, &(int){0}) != 1 || !is_constant(n->in[1]) || is_constant(n->in[0])) return false;
    if (n->in_count > 2 && n->in[2] && !is_constant(n->in[2])) return false;
    const Quantizer *q = p->job->profile.quantizer;
    if ((n->op == &op_ConvTranspose && attr_int(n, "group") != 1) || (q->takes_layer && !q->takes_layer(n)))
        return false;
    return (n->op != &op_MatMul || rank_of(n->in[1]) == 2) && tensor_count(n->in[1]->tensor);
}

static bool adds_bias(const Node *n, const Value *product) {
    const Value *bias = n->op == &op_Add && product->producer->op == &op_MatMul ? n->in[n->in[0] == product] : NULL;
    return is_constant(bias) && rank_of(bias) == 1 && size_at(bias, 0) == size_at(product, -1);
}

static bool trails(const Plan *p, const Node *n) {
    bool clips = n->op == &op_Relu || n->op == &op_Clip;
    for (int i = 0; i < (clips ? 1 : n->op == &op_Add ? 2 : 0); i++) {
        const Value *x = n->in[i];
        Role before = x->producer && has_one_use(x) ? p->roles[x->producer->id] : STAYS_FLOAT;
        if (clips ? before != STAYS_FLOAT && before != KEEPS_GRID && !has_fixed_grid(x->producer)
                  : before == LAYER && adds_bias(n, x))
            return true;
    }
    return false;
}

static bool is_mask(const Plan *p, const Value *v) {
    if (!is_constant(v)) return holds_mask(&p->ranges[v->id]);
    Arena a = {.cx = p->job->cx};
    Range r = {0};
    observe(&a, &r, tensor_elements(&a, v->tensor, F32), tensor_count(v->tensor));
    arena_free(&a);
    return holds_mask(&r);
}

int data_input_count(const Node *n) {
    const Op *op = n->op;
    if (op == &op_Concat || op == &op_Max || op == &op_Min) return n->in_count;
    return op == &op_Add || op == &op_Sub || op == &op_Mul || op == &op_MatMul || op == &op_PRelu ? 2 : 1;
}

static bool has_inputs_on_grids(const Plan *p, const Node *n) {
    int variables = 0;
    for (int i = 0; i < data_input_count(n); i++) {
        const Value *x = n->in[i];
        if (is_mask(p, x) || (!is_constant(x) && !(x->producer && p->roles[x->producer->id]))) return false;
        variables += !is_constant(x);
    }
    return variables > 0;
}

/* A pad with anything but zeros may leave the grid, unless a max pool discards it. */
static bool pads_with_number(const Plan *p, const Node *n) {
    double fill = 0;
    if (n->op != &op_Pad || !n->in[2] || (known_float(&p->job->model->scratch, n->in[2], &fill) && fill == 0))
        return false;
    return !(has_one_use(n->out[0]) && n->out[0]->uses->node->op == &op_MaxPool && is_mask(p, n->in[2]));
}

static Role role_of(const Plan *p, const Node *n) {
    const Job *job = p->job;
    if (is_foreign(n->op) || !n->in_count || dtype_of(n->out[0]) != F32 || is_kept_float(job, n)) return STAYS_FLOAT;
    if (is_layer(p, n)) return LAYER;
    if (trails(p, n)) return TRAILS;
    Role role = job->profile.quantizer->layers_only ? STAYS_FLOAT : kernel_role(job, n);
    if (role && pads_with_number(p, n)) role = COMPUTES;
    if (!role || has_integer_ports(job)) return role;
    if (role == COMPUTES && is_mask(p, n->out[0])) return STAYS_FLOAT;
    bool ends_pad = n->op == &op_MaxPool && producer(n->in[0], &op_Pad) && p->roles[n->in[0]->producer->id];
    return ends_pad || has_inputs_on_grids(p, n) ? role : STAYS_FLOAT;
}

Role *plan_roles(Job *job, Arena *a, const Range *ranges) {
    Plan p = {.job = job, .ranges = ranges, .roles = NEW(a, Role, job->model->node_ids)};
    EACH_NODE (n, job->model->graph) p.roles[n->id] = role_of(&p, n);
    return p.roles;
}

bool has_fixed_grid(const Node *n) { return n->op == &op_Sigmoid || n->op == &op_Softmax || n->op == &op_Tanh; }

/* Which nodes calibration quantizes.
 *
 * Layers are, unless they are kept. Any other op is only where its inputs already lie on a grid, so norms, attention
 * scores and masks stay in float, as does all that follows a kept node up to the next layer. With quantized ports,
 * every op that can be is. */
#include "passes/quant/calibration/calibration.h"

enum { MOST_MOVES = 8 };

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
    {.op = &op_Swish, .role = COMPUTES},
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

bool has_plain_weights(const Node *n) {
    if (weights_input(n, &(int){0}) != 1 || !is_constant(n->in[1]) || is_constant(n->in[0])) return false;
    if (dtype_of(n->out[0]) != F32 || (n->in_count > 2 && n->in[2] && !is_constant(n->in[2]))) return false;
    if ((n->op == &op_ConvTranspose && attr_int(n, "group") != 1) || attr_if_any(n, "transA")->i) return false;
    return (n->op != &op_MatMul || rank_of(n->in[1]) == 2) && tensor_count(n->in[1]->tensor);
}

static bool is_layer(const Calibration *c, const Node *n) {
    const Quantizer *q = c->quantizer;
    if (!has_plain_weights(n) || (q->takes_layer && !q->takes_layer(n))) return false;
    return has_integer_ports(c->job) || !q->is_slow || !q->is_slow(n);
}

void begin_plans(Calibration *c) {
    const Model *m = c->job->model;
    c->node_ids = m->node_ids;
    c->value_ids = m->value_ids;
    c->kept = NEW(&c->arena, bool, m->node_ids);
    c->leads_to_layer = NEW(&c->arena, bool, m->node_ids);
    c->roles = NEW(&c->arena, Role, m->node_ids);
    c->ranges = NEW(&c->arena, Range, m->value_ids);
    c->means = NEW(&c->arena, float *, m->node_ids);
    c->weights = NEW(&c->arena, Rounded *, m->node_ids);
    c->grids = NEW(&c->arena, Grid, m->value_ids);
    for (const Node *n = c->graph->results->prev; !is_results(n); n = n->prev) {
        c->kept[n->id] = is_kept_float(c->job, n);
        for (int i = 0; i < n->in_count && (is_layer(c, n) || c->leads_to_layer[n->id]); i++)
            if (n->in[i] && n->in[i]->producer) c->leads_to_layer[n->in[i]->producer->id] = true;
    }
}

Role role_of(const Calibration *c, const Node *n) {
    return n && n->id < c->node_ids && !is_results(n) ? c->roles[n->id] : STAYS_FLOAT;
}

static bool adds_bias(const Node *n, const Value *product) {
    const Value *bias = n->op == &op_Add && product->producer->op == &op_MatMul ? n->in[n->in[0] == product] : NULL;
    return is_constant(bias) && rank_of(bias) == 1 && size_at(bias, 0) == size_at(product, -1);
}

static bool trails(const Calibration *c, const Node *n) {
    bool clips = n->op == &op_Relu || n->op == &op_Clip;
    for (int i = 0; i < (clips ? 1 : n->op == &op_Add ? 2 : 0); i++) {
        const Value *x = n->in[i];
        Role before = has_one_use(x) ? role_of(c, x->producer) : STAYS_FLOAT;
        if (clips ? before != STAYS_FLOAT && before != KEEPS_GRID && !has_fixed_grid(x->producer)
                  : before == LAYER && adds_bias(n, x))
            return true;
    }
    return false;
}

static bool is_mask(const Calibration *c, const Value *v) { return holds_mask(&c->ranges[v->id]); }

int data_input_count(const Node *n) {
    const Op *op = n->op;
    if (op == &op_Concat || op == &op_Max || op == &op_Min) return n->in_count;
    return op == &op_Add || op == &op_Sub || op == &op_Mul || op == &op_MatMul || op == &op_PRelu ? 2 : 1;
}

static bool has_inputs_on_grids(const Calibration *c, const Node *n) {
    int variables = 0;
    for (int i = 0; i < data_input_count(n); i++) {
        const Value *x = n->in[i];
        if (is_mask(c, x) || (!is_constant(x) && !role_of(c, x->producer))) return false;
        variables += !is_constant(x);
    }
    return variables > 0;
}

/* A pad with anything but zeros may leave the grid, unless a max pool discards it. */
static bool pads_with_number(const Calibration *c, const Node *n) {
    double fill = 0;
    if (n->op != &op_Pad || !n->in[2] || (known_float(&c->job->model->scratch, n->in[2], &fill) && fill == 0))
        return false;
    return !(has_one_use(n->out[0]) && n->out[0]->uses->node->op == &op_MaxPool && is_mask(c, n->in[2]));
}

/* Such a result becomes floats at once, so rounding it gains no time. A transformer's sums are of the first kind, and a
 * detector's decoding is of the second. */
static bool gains_nothing(const Calibration *c, const Node *n) {
    EACH_USE (use, n->out[0])
        if (AMONG(use->node->op, &op_LayerNormalization, &op_RMSNormalization)) return true;
    return !c->leads_to_layer[n->id] && !c->quantizer->is_for_accelerator;
}

static Role choose_role(const Calibration *c, const Node *n) {
    if (is_foreign(n->op) || !n->in_count || dtype_of(n->out[0]) != F32 || c->kept[n->id]) return STAYS_FLOAT;
    if (is_layer(c, n)) return LAYER;
    if (trails(c, n)) return TRAILS;
    Role role = c->quantizer->layers_only ? STAYS_FLOAT : kernel_role(c->job, n);
    if (role == COMPUTES && !has_integer_ports(c->job) && gains_nothing(c, n)) return STAYS_FLOAT;
    if (role && pads_with_number(c, n)) role = COMPUTES;
    if (!role || has_integer_ports(c->job)) return role;
    if (role == COMPUTES && is_mask(c, n->out[0])) return STAYS_FLOAT;
    bool ends_pad = n->op == &op_MaxPool && role_of(c, producer(n->in[0], &op_Pad));
    return ends_pad || has_inputs_on_grids(c, n) ? role : STAYS_FLOAT;
}

static bool ends_in_floats(const Calibration *c, const Node *n, int moves) {
    if (role_of(c, n) != KEEPS_GRID) return !role_of(c, n) && !(is_results(n) && has_integer_ports(c->job));
    for (int i = 0; i < n->out_count; i++)
        EACH_USE (use, n->out[i])
            if (!moves || !ends_in_floats(c, use->node, moves - 1)) return false;
    return true;
}

bool reads_floats(const Calibration *c, const Node *n) { return ends_in_floats(c, n, MOST_MOVES); }

Node *trailing_node(const Calibration *c, const Node *n) {
    Node *next = has_one_use(n->out[0]) ? n->out[0]->uses->node : NULL;
    return role_of(c, next) == TRAILS ? next : NULL;
}

const Node *kernel_start(const Calibration *c, const Node *n) {
    while (role_of(c, n) == TRAILS) n = n->in[is_constant(n->in[0])]->producer;
    return n;
}

/* Whether the value is the result of a matrix product that may as well give floats. */
static bool stays_unrounded(const Calibration *c, const Value *v) {
    const Node *n = kernel_start(c, v->producer);
    if (!c->quantizer->gives_floats || role_of(c, n) != LAYER || !AMONG(n->op, &op_MatMul, &op_Gemm)) return false;
    EACH_USE (use, v)
        if (!reads_floats(c, use->node)) return false;
    return true;
}

void plan_roles(Calibration *c) {
    EACH_NODE (n, c->graph) c->roles[n->id] = choose_role(c, n);
    if (has_integer_ports(c->job)) return;
    EACH_NODE (n, c->graph) {
        const Value *x = c->roles[n->id] == KEEPS_GRID ? n->in[0] : NULL;
        if (x && !is_made_on_grid(c, x)) c->roles[n->id] = STAYS_FLOAT;
    }
}

bool is_made_on_grid(const Calibration *c, const Value *v) {
    if (c->quantizer->layers_only || dtype_of(v) != F32 || !role_of(c, v->producer)) return false;
    return !trailing_node(c, v->producer) && !stays_unrounded(c, v);
}

bool gets_grid(const Calibration *c, const Value *v) {
    if (dtype_of(v) != F32 || is_constant(v)) return false;
    bool is_port = !v->producer && quantized_port_dtype(c->job->options, false);
    EACH_USE (use, v) {
        Role role = role_of(c, use->node);
        if (role && role != TRAILS && use->index < (role == LAYER ? 1 : data_input_count(use->node))) return true;
        is_port |= use->node == c->graph->results && quantized_port_dtype(c->job->options, true);
    }
    return is_port || is_made_on_grid(c, v);
}

bool has_fixed_grid(const Node *n) { return n->op == &op_Sigmoid || n->op == &op_Softmax || n->op == &op_Tanh; }

int64_t count_layers(const Calibration *c) {
    int64_t count = 0;
    EACH_NODE (n, c->graph) count += role_of(c, n) == LAYER;
    return count;
}

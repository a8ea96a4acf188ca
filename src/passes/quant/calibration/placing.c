/* A grid for each value that an integer kernel reads or makes, and the pairs that put it there. */
#include "ops/query/axes.h"
#include "passes/quant/calibration/calibration.h"

#include <math.h>

enum { MOST_JOINS = 8 };

/* A result keeps its extremes: the largest score is the one that counts. */
static bool reaches_output(const Value *v, int steps) {
    EACH_USE (use, v) {
        const Node *n = use->node;
        bool passes = only_moves(n) || AMONG(n->op, &op_Softmax, &op_Concat, &op_ArgMax, &op_Sigmoid);
        if (is_results(n) || (passes && steps && has_one_use(v) && reaches_output(n->out[0], steps - 1))) return true;
    }
    return false;
}

static Grid measured_grid(const Calibration *c, const Value *v) {
    return choose_grid(c, v, !reaches_output(v, MOST_JOINS));
}

static Grid constant_grid(const Calibration *c, const Value *v) { return grid_holding(c, &c->ranges[v->id]); }

/* These are the grids that TFLite's kernels demand, and they suit any other. */
static Grid fixed_grid(const Calibration *c, const Node *n) {
    if (dtype_bits(c->dtype) == 16) return (Grid){.dtype = c->dtype, .scale = 0x1p-15F, .zero = 0};
    return grid_as(n->op == &op_Tanh ? (Grid){.dtype = I8, .scale = 0x1p-7F, .zero = 0}
                                     : (Grid){.dtype = U8, .scale = 0x1p-8F, .zero = 0},
                   c->dtype);
}

/* A part of a concatenation is made on the grid of the whole, so that it is rounded only once. */
static Grid result_grid(const Calibration *c, const Node *n) {
    if (has_fixed_grid(n)) return fixed_grid(c, n);
    const Value *v = n->out[0];
    for (int i = 0; i < MOST_JOINS && role_of(c, only_user(v)) && only_user(v)->op == &op_Concat; i++) {
        const Range *part = &c->ranges[v->id];
        if (n->op == &op_Clip || (n->op == &op_Relu && c->ranges[only_user(v)->out[0]->id].min < part->min)) break;
        v = only_user(v)->out[0];
    }
    Grid g = measured_grid(c, v);
    if (AMONG(n->op, &op_GlobalAveragePool, &op_ReduceMean))
        g.scale = fmaxf(g.scale, c->grids[n->in[0]->id].scale / (LARGEST_POOL_RATIO - 1));
    return g;
}

static Grid grid_for(const Calibration *c, const Value *v) {
    const Node *n = v->producer;
    if (!gets_grid(c, v)) return (Grid){0};
    if (role_of(c, n) == KEEPS_GRID) return is_constant(n->in[0]) ? constant_grid(c, n->in[0]) : c->grids[n->in[0]->id];
    if (is_made_on_grid(c, v)) return result_grid(c, n);
    bool is_bytes = n && n->op == &op_Cast && dtype_of(n->in[0]) == U8 && !c->symmetric;
    return is_bytes ? grid_as((Grid){.dtype = U8, .scale = 1, .zero = 0}, c->dtype) : measured_grid(c, v);
}

void choose_grids(Calibration *c) {
    for (int i = 0; i < c->graph->in_count; i++) c->grids[c->graph->in[i]->id] = grid_for(c, c->graph->in[i]);
    EACH_NODE (n, c->graph)
        for (int i = 0; i < n->out_count; i++) c->grids[n->out[i]->id] = grid_for(c, n->out[i]);
}

void quantize_constants(Calibration *c, Node *n) {
    Builder b = job_builder(c->job, n->graph, n->origin);
    for (int i = 0; (role_of(c, n) == COMPUTES || role_of(c, n) == KEEPS_GRID) && i < data_input_count(n); i++) {
        if (!is_constant(n->in[i])) continue;
        Quantized q = quantized_on(b.arena, n->in[i]->tensor, constant_grid(c, n->in[i]));
        q.name = n->in[i]->name;
        node_set_input(n, i, dequantized(&b, &q));
    }
}

static bool is_shuffle(const Calibration *c, const Node *n) {
    return role_of(c, n) && (only_reshapes(n) || n->op == &op_Transpose);
}

/* A float node reads a float tensor as it is. A chain of reshapes and transposes stays whole, for the layout solver. */
static bool reads_pair(const Calibration *c, const Use *use, const Value *v) {
    if (is_shuffle(c, use->node) && is_shuffle(c, v->producer)) return false;
    if (c->quantizer->layers_only) return role_of(c, use->node) == LAYER && !use->index;
    return role_of(c, v->producer) || role_of(c, use->node) || has_integer_ports(c->job);
}

/* The pair takes over the value's name. */
void add_pair(Calibration *c, Value *v) {
    Builder b = job_builder(c->job, c->graph, v->producer ? v->producer->origin : NULL);
    VEC(Use) readers = {0};
    EACH_USE (use, v)
        if (c->grids[v->id].dtype && reads_pair(c, use, v)) PUSH(b.arena, readers, *use);
    if (!readers.count) return;
    Value *paired = fake_quantize(&b, v, c->grids[v->id]);
    node_place(paired->producer, v->producer ? v->producer->next : c->graph->results->next);
    for (int64_t i = 0; i < readers.count; i++) node_set_input(readers.at[i].node, readers.at[i].index, paired);
    if (!v->producer || !has_one_use(v) || c->quantizer->layers_only) return;
    value_set_name(b.model, paired, v->name);
    value_set_name(b.model, v, NULL);
}

void add_pairs(Calibration *c) {
    EACH_NODE (n, c->graph) quantize_constants(c, n);
    for (int i = c->graph->in_count - 1; i >= 0; i--) add_pair(c, c->graph->in[i]);
    EACH_NODE (n, c->graph)
        for (int i = 0; n->id < c->node_ids && i < n->out_count; i++) add_pair(c, n->out[i]);
}

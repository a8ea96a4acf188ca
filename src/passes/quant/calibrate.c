/* Calibration: measures the model on samples, and puts a pair after each value that an integer kernel reads or makes.
 */
#include "ops/compose.h"
#include "ops/query/axes.h"
#include "passes/quant/rules.h"

#include <math.h>

enum { UNEVEN_RATIO = 32, MOST_JOINS = 8 };

typedef struct {
    Job *job;
    Arena arena;
    DType dtype;
    bool symmetric;
    const Range *ranges; /* by value */
    const Role *roles;   /* by node */
    int64_t node_ids;    /* those from here on are new */
    Grid *grids;         /* by value: where it has a dtype, the value lies on it, or is to be put on it */
    Map rounded;
} Calibration;

static Role role_of(const Calibration *c, const Node *n) {
    return n && n->id < c->node_ids && !is_results(n) ? c->roles[n->id] : STAYS_FLOAT;
}

static Node *only_user(const Value *v) { return has_one_use(v) ? v->uses->node : NULL; }

static Node *trailing_node(const Calibration *c, const Node *n) {
    Node *next = only_user(n->out[0]);
    return role_of(c, next) == TRAILS ? next : NULL;
}

/* Grids */

/* A result keeps its extremes: the largest score is the one that counts. */
static bool reaches_output(const Value *v, int steps) {
    EACH_USE (use, v) {
        const Node *n = use->node;
        bool passes = only_moves(n) || n->op == &op_Softmax || n->op == &op_Concat || n->op == &op_ArgMax;
        if (is_results(n) || (passes && steps && has_one_use(v) && reaches_output(n->out[0], steps - 1))) return true;
    }
    return false;
}

static Grid measured_grid(const Calibration *c, const Value *v) {
    return choose_grid(&c->ranges[v->id], c->dtype, c->symmetric, !reaches_output(v, MOST_JOINS));
}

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
    return measured_grid(c, v);
}

static Grid input_grid(Calibration *c, const Value *v) {
    const Node *cast = producer(v, &op_Cast);
    bool is_bytes = cast && dtype_of(cast->in[0]) == U8 && !c->symmetric;
    if (!c->grids[v->id].dtype)
        c->grids[v->id] =
            is_bytes ? grid_as((Grid){.dtype = U8, .scale = 1, .zero = 0}, c->dtype) : measured_grid(c, v);
    return c->grids[v->id];
}

static Grid constant_grid(Calibration *c, const Value *v) {
    Range r = {0};
    observe(&c->arena, &r, tensor_elements(&c->arena, v->tensor, F32), tensor_count(v->tensor));
    return choose_grid(&r, c->dtype, c->symmetric, false);
}

static void choose_grids(Calibration *c, const Node *n) {
    Role role = role_of(c, n);
    if (!role) return;
    for (int i = 0; role != TRAILS && i < (role == LAYER ? 1 : data_input_count(n)); i++)
        if (!is_constant(n->in[i])) input_grid(c, n->in[i]);
    if (c->job->profile.quantizer->layers_only || (role != KEEPS_GRID && trailing_node(c, n))) return;
    Grid g = role != KEEPS_GRID      ? result_grid(c, n)
             : is_constant(n->in[0]) ? constant_grid(c, n->in[0])
                                     : c->grids[n->in[0]->id];
    for (int i = 0; i < n->out_count; i++)
        if (dtype_of(n->out[i]) == F32) c->grids[n->out[i]->id] = g;
}

static double extent(const Range *r) { return fmax(-r->min, r->max); }

static void warn_of_uneven_parts(const Calibration *c, const Node *n) {
    double least = INFINITY, most = extent(&c->ranges[n->out[0]->id]);
    for (int i = 0; i < n->in_count; i++)
        if (!is_constant(n->in[i]) && extent(&c->ranges[n->in[i]->id]) > 0)
            least = fmin(least, extent(&c->ranges[n->in[i]->id]));
    if (most < UNEVEN_RATIO * least || dtype_bits(c->dtype) > 8) return;
    note_once(c->job,
              "warning: %s joins values up to %.3g with values up to %.3g, and one scale will wipe out the smaller; "
              "--keep-float %s leaves it, and the tail after it, in float",
              describe_node(&c->job->cx->arena, n), most, least, n->origin->name ? n->origin->name : n->op->name);
}

/* Edits */

static void quantize_constants(Calibration *c, Node *n) {
    Builder b = job_builder(c->job, n->graph, n->origin);
    for (int i = 0; i < data_input_count(n); i++) {
        if (!is_constant(n->in[i])) continue;
        Quantized q = quantized_on(b.arena, n->in[i]->tensor, constant_grid(c, n->in[i]));
        q.name = n->in[i]->name;
        node_set_input(n, i, dequantized(&b, &q));
    }
}

static void quantize_operands(Calibration *c, Node *n) {
    Role role = role_of(c, n);
    if (role == COMPUTES && n->op == &op_Concat) warn_of_uneven_parts(c, n);
    if (role == COMPUTES || role == KEEPS_GRID) quantize_constants(c, n);
    if (role != LAYER) return;
    Node *next = trailing_node(c, n), *last = n;
    while (trailing_node(c, last)) last = trailing_node(c, last);
    Layer layer = {.node = n,
                   .bias_node = next && next->op == &op_Add ? next : n,
                   .seen = &c->ranges[n->in[0]->id],
                   .input = c->grids[n->in[0]->id],
                   .output = c->grids[last->out[0]->id]};
    quantize_layer(c->job, &c->rounded, &layer);
}

static bool is_shuffle(const Calibration *c, const Node *n) {
    return role_of(c, n) && (only_reshapes(n) || n->op == &op_Transpose);
}

/* A float node reads a float tensor as it is. A chain of reshapes and transposes stays whole, for the layout solver. */
static bool reads_pair(const Calibration *c, const Use *use, const Value *v) {
    if (is_shuffle(c, use->node) && is_shuffle(c, v->producer)) return false;
    if (c->job->profile.quantizer->layers_only) return role_of(c, use->node) == LAYER && !use->index;
    return role_of(c, v->producer) || role_of(c, use->node) || has_integer_ports(c->job);
}

/* The pair takes over the value's name. */
static void add_pair(Calibration *c, Value *v, Node *before) {
    VEC(Use) readers = {0};
    EACH_USE (use, v)
        if (c->grids[v->id].dtype && reads_pair(c, use, v)) PUSH(&c->arena, readers, *use);
    if (!readers.count) return;
    Builder b = job_builder(c->job, before->graph, v->producer ? v->producer->origin : NULL);
    Value *paired = fake_quantize(&b, v, c->grids[v->id]);
    node_place(paired->producer, before);
    for (int64_t i = 0; i < readers.count; i++) node_set_input(readers.at[i].node, readers.at[i].index, paired);
    if (!v->producer || !has_one_use(v) || c->job->profile.quantizer->layers_only) return;
    value_set_name(b.model, paired, v->name);
    value_set_name(b.model, v, NULL);
}

static void choose_port_grids(Calibration *c, Values ports, bool outputs) {
    for (int i = 0; quantized_port_dtype(c->job->options, outputs) && i < ports.count; i++)
        if (dtype_of(ports.at[i]) == F32 && !is_constant(ports.at[i])) input_grid(c, ports.at[i]);
}

static void quantize_graph(Calibration *c, Graph *g) {
    int64_t layers = 0;
    EACH_NODE (n, g) {
        choose_grids(c, n);
        layers += role_of(c, n) == LAYER;
    }
    choose_port_grids(c, graph_inputs(g), false);
    choose_port_grids(c, graph_outputs(g), true);
    if (!layers && !has_integer_ports(c->job))
        fail(c->job->cx, UNSUPPORTED,
             "--quantize: the model has no layer with float weights that %s can run on integers; leave --quantize out",
             c->job->target->name);
    EACH_NODE (n, g)
        if (!failed(c->job->cx)) quantize_operands(c, n);
    if (failed(c->job->cx)) return;
    for (int i = g->in_count - 1; i >= 0; i--) add_pair(c, g->in[i], g->results->next);
    EACH_NODE (n, g)
        for (int i = 0; n->id < c->node_ids && i < n->out_count; i++) add_pair(c, n->out[i], n->next);
    remark(c->job, "%d layer%s quantized", (int)layers, layers == 1 ? "" : "s");
}

/* Refuses the nodes that keep the model from being run. */
static bool can_be_run(Job *job) {
    bool runs = true;
    EACH_NODE_DEEP (n, job->model->graph) {
        if (!is_foreign(n->op)) continue;
        const char *reason = recorded_reason(job, n);
        refuse_node(
            job, n,
            reason
                ? reason
                : "calibration has to run the model, and there is no evaluator for this op; --weights int8 needs none");
        runs = false;
    }
    return runs;
}

void calibrate(Job *job) {
    if (!can_be_run(job)) return;
    Model *m = job->model;
    const Quantizer *q = job->profile.quantizer;
    bool wide = job->options->quantize == I16;
    Calibration c = {
        .job = job, .arena = {.cx = job->cx}, .dtype = wide ? I16 : q->carrier, .symmetric = wide || q->symmetric};
    Samples samples = read_samples(job);
    if (!failed(job->cx)) prepare_for_calibration(job);
    c.rounded.arena = &c.arena;
    c.ranges = measure_ranges(job, &c.arena, &samples);
    if (!failed(job->cx)) {
        c.roles = plan_roles(job, &c.arena, c.ranges);
        c.node_ids = m->node_ids;
        c.grids = NEW(&c.arena, Grid, m->value_ids);
        quantize_graph(&c, m->graph);
        run_rules(job, RULE_TABLES(redundant_pair_rules));
    }
    arena_free(&c.arena);
}

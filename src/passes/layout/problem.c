#include "passes/layout/problem.h"

#include "ops/query/size_table.h"

/* A transpose costs its bytes and an overhead. Of two that cost the same, the one at an input is preferred, and then
 * the later one, which leaves activations beside the nodes that they fuse into. */
enum { OVERHEAD_BYTES = 4096, DEPTHS = 16, TYPICAL_SIZE = 32 };
static const int64_t MOST_BYTES = (int64_t)1 << 34;

static int64_t weight_of(const Value *v, int depth) {
    if (is_constant(v)) return 0;
    bool widened = dtype_of(v) == F16 || dtype_of(v) == BF16; /* Runtimes may cast these around the move. */
    int64_t width = (int64_t)dtype_size(widened ? F64 : dtype_of(v));
    Dim bytes = dim_times(dim_example(count_of(v), TYPICAL_SIZE), width);
    int64_t size = dim_is_static(bytes) ? min_int(max_int(bytes.value, 0), MOST_BYTES) : MOST_BYTES;
    return (size + OVERHEAD_BYTES) * DEPTHS + (v->producer ? max_int(DEPTHS - 1 - depth, 1) : 0);
}

static void add_root(Layout *l, Value *v, Step *step, int depth) {
    Root *root = NEW(&l->arena, Root, 1);
    *root = (Root){.value = v, .step = step, .weight = weight_of(v, depth), .depth = depth, .stored = v};
    l->readings[v->id] = (Reading){root};
}

static Reading reading_of(Layout *l, Value *v) {
    if (!root_of(l, v)) add_root(l, v, NULL, 0);
    return l->readings[v->id];
}

const Shuffle *order_under(Layout *l, const Step *step, const Label *label, const Value *v) {
    if (!label) return NULL;
    Dims dims = frame_dims(&step->frame, v);
    return label_shuffle(&l->pool, label, &dims);
}

Demand *demand_under(Layout *l, const Edge *e, const Label *label) {
    bool framed = e - e->step->edges < e->step->frame.input_count;
    const Shuffle *own = framed ? order_under(l, e->step, label, e->value) : NULL;
    const Shuffle *order = shuffle_then(&l->pool, e->reading.view, own);
    Demand **link = &e->reading.root->demands;
    while (*link && (*link)->order != order) link = &(*link)->next;
    if (!*link) (*link = NEW(&l->arena, Demand, 1))->order = order;
    return *link;
}

static void account(Layout *l, const Root *root, const Demand *d, int sign) {
    if (!d->count || d->order == root->layout || !root->weight) return;
    l->cost.bytes += sign * root->weight;
    l->cost.moves += sign;
}

static void add_demand(Layout *l, const Edge *e, int count) {
    account(l, e->reading.root, e->demand, -1);
    e->demand->count += count;
    account(l, e->reading.root, e->demand, 1);
}

void set_label(Layout *l, Step *step, const Label *label) {
    step->label = label;
    for (Edge *e = step->edges; e < step->edges + step->frame.input_count; e++) {
        if (!e->value) continue;
        add_demand(l, e, -1);
        e->demand = demand_under(l, e, label);
        add_demand(l, e, 1);
    }
    for (int i = 0; i < step->node->out_count; i++) {
        Root *root = root_of(l, step->node->out[i]);
        for (const Demand *d = root->demands; d; d = d->next) account(l, root, d, -1);
        root->layout = order_under(l, step, label, root->value);
        for (const Demand *d = root->demands; d; d = d->next) account(l, root, d, 1);
    }
}

static bool can_read_all(const SizeTable *sizes, const Graph *g, Values values) {
    for (int i = 0; i < values.count; i++)
        if (values.at[i] && !can_read_shape(sizes, g, values.at[i])) return false;
    return true;
}

/* The view that a transpose or a reshape gives of its root; TANGLED for any other node. */
static const Shuffle *view_after(Layout *l, const Node *n) {
    if ((n->op != &op_Transpose && !only_reshapes(n)) || dim_is(count_of(n->in[0]), 0)) return &TANGLED;
    const Shuffle *view = reading_of(l, n->in[0]).view;
    if (n->op != &op_Transpose) return view;
    Dims dims = dims_of(n->in[0]);
    return shuffle_then(&l->pool, view, shuffle_of(&l->pool, &dims, transpose_perm(&l->arena, n).at));
}

/* A node may change only if every size that it involves can be had without it. */
static StepKind classify(Layout *l, const SizeTable *sizes, Step *step) {
    const Node *n = step->node;
    if (is_results(n) || !n->in_count || !can_read_all(sizes, n->graph, inputs_of(n))) return STEP_PINNED;
    if (!can_read_all(sizes, n->graph, outputs_of(n))) return STEP_PINNED;
    if (n->op == &op_Shape) return STEP_SIZES;
    const Shuffle *view = view_after(l, n);
    if (view != &TANGLED) {
        Reading from = reading_of(l, n->in[0]);
        l->readings[n->out[0]->id] =
            (Reading){.root = from.root, .view = view, .transposes = from.transposes + (n->op == &op_Transpose)};
        return STEP_VIEW;
    }
    Frame frame;
    if (!frame_of(&l->arena, n, &frame)) return STEP_PINNED;
    step->frame = frame;
    return STEP_LABELLED;
}

/* Returns the depth of the deepest input. */
static int add_edges(Layout *l, Step *step) {
    int depth = 0;
    step->edges = NEW(&l->arena, Edge, step->edge_count = step->node->in_count);
    for (int i = 0; i < step->edge_count; i++) {
        Edge *e = &step->edges[i];
        if (!step->node->in[i]) continue;
        Reading reading = reading_of(l, step->node->in[i]);
        *e = (Edge){.step = step, .value = step->node->in[i], .reading = reading, .next = reading.root->edges};
        reading.root->edges = e;
        e->demand = demand_under(l, e, NULL);
        add_demand(l, e, 1);
        depth = (int)max_int(depth, reading.root->depth);
    }
    return depth;
}

static Step *add_step(Layout *l, StepKind kind, Node *n) {
    Step *step = NEW(&l->arena, Step, 1);
    *step = (Step){kind, n};
    PUSH(&l->arena, l->steps, step);
    return step;
}

static void add_node(Layout *l, SizeTable *sizes, Node *n) {
    Step *step = add_step(l, STEP_PINNED, n);
    step->kind = classify(l, sizes, step);
    if (step->kind == STEP_VIEW || step->kind == STEP_SIZES) return;
    int depth = add_edges(l, step);
    for (int i = 0; i < n->out_count; i++) {
        if (step->kind == STEP_LABELLED)
            add_root(l, n->out[i], step, depth + 1);
        else
            offer_sizes(sizes, n->out[i]);
    }
}

static void add_graph(Layout *l, SizeTable *sizes, Graph *g) {
    add_step(l, STEP_ENTRY, g->results);
    for (int i = 0; i < g->in_count; i++) offer_sizes(sizes, g->in[i]);
    EACH_NODE (n, g) {
        for (int i = 0; i < n->body_count; i++) add_graph(l, sizes, n->bodies[i]);
        add_node(l, sizes, n);
    }
    add_node(l, sizes, g->results);
}

void state_problem(Layout *l) {
    SizeTable sizes = {{.arena = &l->arena}};
    l->pool = (Map){.arena = &l->arena};
    l->readings = NEW(&l->arena, Reading, l->job->model->value_ids);
    add_graph(l, &sizes, l->job->model->graph);
}

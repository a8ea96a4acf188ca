/* Rewrites the graph to follow its labels: each step is rebuilt in its own order, and each edge becomes whatever
 * shuffle is left between its two ends. */
#include "ops/query/size_table.h"
#include "passes/layout/problem.h"

#include <inttypes.h>

typedef struct {
    Layout *l;
    SizeTable sizes;
} Rewriter;

/* A permutation of whole axes is preferred, of the input's or else of the result's, since it saves a reshape. */
static Value *shuffled(Rewriter *w, Builder *b, Value *x, const Shuffle *s, const Dims *result) {
    if (!s || failed(b->cx)) return x;
    Dims own = dims_of(x), before = {(int)s->count};
    Label label;
    int64_t perm[MAX_RANK];
    if (label_from(s, &own, &label) && label.parts.count == own.rank) {
        align_label(&label, &own, spread_of(&own), result);
        return permute_view(b, x, (Ints){label.parts.perm, own.rank});
    }
    if (label_from(shuffle_inverse(&w->l->pool, s), result, &label) && label.parts.count == result->rank) {
        before = laid_dims(&label, result);
        for (int i = 0; i < before.rank; i++) perm[label.parts.perm[i]] = i;
    } else {
        for (int i = 0; i < before.rank; i++) {
            before.at[i] = s->sizes[i];
            perm[i] = s->perm[i];
        }
    }
    return permute_view(b, reshape_dims(b, &w->sizes, x, &before), (Ints){perm, before.rank});
}

static Value *convert(Rewriter *w, Builder *b, const Edge *e, const Shuffle *own, const Dims *dims) {
    const Root *root = e->reading.root;
    const Shuffle *back = shuffle_inverse(&w->l->pool, root->layout);
    const Shuffle *direct = shuffle_then(&w->l->pool, back, e->demand->order);
    if (direct != &TANGLED) return shuffled(w, b, root->stored, direct, dims);
    return shuffled(w, b, shuffled(w, b, shuffled(w, b, root->stored, back, dims), e->reading.view, dims), own, dims);
}

/* The edge's value in the order `own`, with these sizes. A copy is made where the source made its own, so that it does
 * not move into a loop. */
static Value *fetch(Rewriter *w, const Edge *e, const Shuffle *own, const Dims *dims) {
    const Node *n = e->step->node, *maker = e->value->producer ? e->value->producer : n;
    Builder b = job_builder(w->l->job, e->value->graph ? e->value->graph : n->graph, maker->origin);
    Demand *d = e->demand;
    bool reusable = d->made && d->order != &TANGLED && d->made->graph && graph_is_within(b.graph, d->made->graph);
    if (!reusable) d->made = convert(w, &b, e, own, dims);
    return reshape_dims(&b, &w->sizes, d->made, dims);
}

/* Whether the source's own path to the edge is as good as any. */
static bool can_stay(const Rewriter *w, const Edge *e) {
    const Reading *r = &e->reading;
    if (!e->value || r->root->stored != r->root->value) return !e->value;
    return !r->transposes || (w->l->only_removes && r->transposes == 1 && r->view);
}

static void redirect(Rewriter *w, const Step *step, int from) {
    for (int i = from; i < step->edge_count; i++) {
        if (can_stay(w, &step->edges[i])) continue;
        Dims dims = dims_of(step->edges[i].value);
        Value *v = fetch(w, &step->edges[i], NULL, &dims);
        if (!failed(w->l->job->cx)) node_set_input(step->node, i, v);
    }
}

/* Gives `stored`, which holds `source` in that order, a name that says so. */
static void name_after(Model *m, Value *stored, const Value *source, const Shuffle *order) {
    Dims dims = dims_of(source), laid = dims_of(stored);
    Label label;
    if (stored->name || !source->name || is_constant(stored) || !label_from(order, &dims, &label)) return;
    align_label(&label, &dims, spread_of(&dims), &laid);
    Dims split = split_dims(&label, &dims);
    Text t = {.arena = &m->arena};
    text_add(&t, "%s", source->name);
    for (int i = 0; split.rank > dims.rank && i < split.rank; i++) {
        text_add(&t, i ? "," : "|");
        dim_print(&t, split.at[i]);
    }
    for (int i = 0; order && i < split.rank; i++) text_add(&t, "%c%" PRId64, i ? ',' : '|', label.parts.perm[i]);
    value_set_name(m, stored, text_of(&t));
}

/* A step that adopts the shape from before a reshape ends up next to the producer, into which it may fuse. */
static bool sinks_reshape(const Rewriter *w, const Edge *e) {
    int64_t sizes[MAX_RANK];
    Dims dims = dims_of(e->value);
    return !w->l->only_removes && e->value != e->reading.root->value && fixed_shape(&dims, sizes);
}

/* The input whose shape the step can adopt, since it arrives in the step's order by a path that is being replaced. */
static const Edge *leading_edge(const Rewriter *w, const Step *step) {
    for (const Edge *e = step->edges; e < step->edges + step->frame.input_count; e++) {
        if (!e->value || !e->reading.root->weight || e->demand->order != e->reading.root->layout) continue;
        Dims dims = frame_dims(&step->frame, e->value);
        if ((!can_stay(w, e) || sinks_reshape(w, e)) && spread_of(&dims) == step->frame.spread) return e;
    }
    return NULL;
}

/* Whether the step works on elements alone, and so in any shape: each input is a scalar, or as large as the result. */
static bool is_dense(const Step *step) {
    const Frame *frame = &step->frame;
    for (const Edge *e = step->edges; e < step->edges + frame->input_count; e++) {
        if (!e->value || rank_of(e->value) == 0) continue;
        Dims dims = frame_dims(frame, e->value);
        if (spread_of(&dims) != frame->spread) return false;
    }
    return !frame->named.count && !frame->whole && !takes_sizes(frame);
}

/* A broadcast input gets no leading axes that it did not need before. */
static Dims input_dims(const Frame *frame, const Label *label, const Value *v) {
    Dims dims = frame_dims(frame, v), laid = laid_dims(label, &dims);
    int skipped = 0;
    while (rank_of(v) < frame->rank && laid.rank - skipped > rank_of(v) && dim_is(laid.at[skipped], 1)) skipped++;
    dims.rank = laid.rank - skipped;
    for (int i = 0; i < dims.rank; i++) dims.at[i] = laid.at[skipped + i];
    return dims;
}

static Ints named_places(const Frame *frame, const Label *label, int64_t *places) {
    int64_t count = 0;
    for (int64_t k = 0; k < frame->named.count; k++)
        for (int i = 0; i < label->parts.count; i++)
            if (label->axis[label->parts.perm[i]] == frame->named.at[k]) places[count++] = i;
    return (Ints){places, count};
}

static Label final_label(const Step *step, const Edge *leader) {
    const Frame *frame = &step->frame;
    Label label = step->label ? *step->label : plain_label(frame->rank), aligned = label;
    if (!leader) return label;
    Dims dims = frame_dims(frame, leader->value), stored = dims_of(leader->reading.root->stored);
    align_label(&aligned, &dims, frame->spread, &stored);
    int64_t last = label.parts.count - 1;
    return frame->keeps_last && aligned.parts.perm[last] != last ? label : aligned;
}

static void rebuild(Rewriter *w, const Step *step, const Edge *leader) {
    const Frame *frame = &step->frame;
    Node *n = step->node;
    Builder b = job_builder(w->l->job, n->graph, n->origin);
    Label label = final_label(step, leader);
    bool adopts = leader && is_dense(step);
    Value **inputs = NEW(&w->l->arena, Value *, frame->input_count);
    for (int i = 0; i < frame->input_count; i++) {
        const Edge *e = &step->edges[i];
        if (!e->value) continue;
        Dims dims =
            adopts && rank_of(e->value) ? dims_of(leader->reading.root->stored) : input_dims(frame, &label, e->value);
        inputs[i] = fetch(w, e, order_under(w->l, step, step->label, e->value), &dims);
    }
    redirect(w, step, frame->input_count);
    int64_t places[MAX_RANK];
    Dims result = frame_dims(frame, n->out[0]), laid = laid_dims(&label, &result);
    Value *sizes = takes_sizes(frame) ? read_sizes(&b, &w->sizes, &laid) : NULL;
    Node *copy =
        reframe(&b, n, frame, (Values){inputs, frame->input_count}, named_places(frame, &label, places), sizes);
    if (!copy) return;
    node_place(copy, n);
    for (int i = 0; i < n->out_count; i++) {
        Root *root = root_of(w->l, n->out[i]);
        result = frame_dims(frame, root->value);
        laid = laid_dims(&label, &result);
        if (!adopts && rank_of(copy->out[i]) == laid.rank)
            value_set_type(b.model, copy->out[i], tensor_type(dtype_of(root->value), laid.rank, laid.at));
        name_after(b.model, root->stored = copy->out[i], root->value, root->layout);
    }
}

/* A Shape that would keep a replaced value alive reads its sizes elsewhere. */
static void replace_shape(Rewriter *w, Node *n) {
    Edge probe = {.value = n->in[0], .reading = w->l->readings[n->in[0]->id]};
    if (!probe.reading.root || (can_stay(w, &probe) && !probe.reading.transposes)) return;
    Builder b = job_builder(w->l->job, n->graph, n->origin);
    Dims dims = dims_of(n->in[0]);
    int64_t end = has_attr(n, "end") ? attr_int(n, "end") : INT64_MAX;
    Value *sizes = slice_ints(&b, read_sizes(&b, &w->sizes, &dims), 0, attr_int(n, "start"), end, 1);
    if (failed(b.cx)) return;
    node_place(sizes->producer, n);
    replace_uses(n->out[0], sizes);
    if (root_of(w->l, n->out[0])) root_of(w->l, n->out[0])->stored = sizes;
}

static void apply_step(Rewriter *w, const Step *step) {
    Node *n = step->node;
    if (step->kind == STEP_SIZES) replace_shape(w, n);
    if (step->kind == STEP_VIEW) {
        const Reading *r = &w->l->readings[n->out[0]->id];
        const Shuffle *order = shuffle_then(&w->l->pool, shuffle_inverse(&w->l->pool, r->view), r->root->layout);
        if (r->transposes) name_after(n->graph->model, r->root->stored, n->out[0], order);
    }
    if (step->kind == STEP_LABELLED) {
        const Edge *leader = leading_edge(w, step);
        if (step->label || leader)
            rebuild(w, step, leader);
        else
            redirect(w, step, 0);
    }
    if (step->kind != STEP_PINNED && step->kind != STEP_ENTRY) return;
    redirect(w, step, 0);
    Values made = step->kind == STEP_ENTRY ? graph_inputs(n->graph) : outputs_of(n);
    for (int i = 0; i < made.count; i++) offer_sizes(&w->sizes, made.at[i]);
}

void apply_labels(Layout *l) {
    Rewriter w = {l, {{.arena = &l->arena}}};
    for (int64_t i = 0; i < l->steps.count && !failed(l->job->cx); i++) apply_step(&w, l->steps.at[i]);
    for (int64_t i = l->steps.count - 1; i >= 0; i--) {
        const Step *step = l->steps.at[i];
        if (step->kind != STEP_PINNED && step->kind != STEP_ENTRY && !outputs_are_used(step->node, 0))
            node_erase(step->node);
    }
}

/* A file stores a number for every size, at which the model must run, since the runtime allocates before the caller can
 * resize. Candidates are tried on the shape rules. */
#include "ir/bindings.h"
#include "ops/query/parameters.h"
#include "write/tflite/rules.h"

enum { MOST_SHRUNK = 8, EVERY_SIZE_UP_TO = 64, MOST_NODES_TRIED = 1 << 21, UNDECIDED = -1 };

static const int64_t ROUND_SIZES[] = {1, 2, 4, 8, 16, 32, 64, 96, 128, 224, 256, 384, 512, 640, 1024, 4096, 16000};

typedef struct {
    Job *job;
    Map *samples;
    VEC(const Expr *) symbols; /* of the inputs */
} Search;

static int64_t within_bounds(const Expr *symbol, int64_t size) {
    return min_int(max_int(size, symbol->bounds.min), symbol->bounds.max);
}

static Dim sample_of(void *samples, Dim symbol) {
    const int64_t *chosen = map_get_int(samples, (uintptr_t)symbol.expr);
    return dim_of(chosen ? *chosen : within_bounds(symbol.expr, 1));
}

int64_t sample_size(const Job *job, Dim d) {
    Dim size = dim_substitute(d, sample_of, &state_of(job)->samples);
    return dim_is_static(size) ? min_int(max_int(size.value, 0), INT32_MAX) : 1;
}

static int64_t *sample_slot(const Search *s, int64_t i) { return map_get_int(s->samples, (uintptr_t)s->symbols.at[i]); }

static Dim list_symbol(void *state, Dim symbol) {
    Search *s = state;
    void **slot = map_slot_int(s->samples, (uintptr_t)symbol.expr);
    if (!*slot) {
        *slot = NEW(s->samples->arena, int64_t, 1);
        PUSH(s->samples->arena, s->symbols, symbol.expr);
    }
    return symbol;
}

/* An input's symbol that has no size yet stays as it is, like any other. */
static Dim input_sample_of(void *samples, Dim symbol) {
    const int64_t *chosen = map_get_int(samples, (uintptr_t)symbol.expr);
    return chosen && *chosen != UNDECIDED ? dim_of(*chosen) : symbol;
}

static bool depends_on_data(const Job *job, Dim d) {
    return !dim_is_static(dim_substitute(d, input_sample_of, &state_of(job)->samples));
}

bool data_may_empty(const Job *job, Dim d) { return dim_bounds(d).min < 1 && depends_on_data(job, d); }

bool may_be_empty(const Job *job, Dim d) {
    return state_of(job)->sized_by_data ? !dim_is_static(d) && dim_bounds(d).min < 1 : data_may_empty(job, d);
}

static bool are_sizes(Values values) {
    for (int i = 0; i < values.count; i++)
        if (!is_constant(values.at[i]) && (!values.at[i]->elements || dim_is_unknown(*values.at[i]->elements)))
            return false;
    return true;
}

bool has_sizes_from_data(const Job *job) {
    EACH_NODE (n, job->model->graph)
        for (int i = 0; AMONG(n->op, &op_Range, &builtins[TFL_WHERE]) && i < rank_of(n->out[0]); i++)
            if (depends_on_data(job, dim_at(n->out[0], i)) && !are_sizes(inputs_of(n))) return true;
    return false;
}

static bool breaks_guards(const Search *s) {
    const Model *m = s->job->model;
    for (const Guard *g = m->guards.at; g < m->guards.at + m->guards.count; g++)
        if (breaks_guard(g, dim_substitute(g->difference, input_sample_of, s->samples))) return true;
    return false;
}

static bool reflects_too_far(const Search *s, const Node *n) {
    AxisPads pads[MAX_RANK];
    if (n->op != &op_Pad || !attr_is(n, "mode", "reflect") || !pad_amounts(s->samples->arena, n, pads)) return false;
    for (int i = 0; i < rank_of(n->in[0]); i++) {
        Dim size = dim_at(n->in[0], i), spare = dim_sub(size, dim_max(pads[i].before, pads[i].after));
        spare = dim_substitute(spare, input_sample_of, s->samples);
        if (!dim_is_static(size) && dim_is_static(spare) && spare.value < 1) return true;
    }
    return false;
}

/* Kernels fail on some sizes that the shape rules allow, such as those that empty a tensor. */
static bool fails_a_kernel(const Search *s) {
    EACH_NODE_DEEP (n, s->job->model->graph) {
        if (reflects_too_far(s, n)) return true;
        for (int i = 0; i < rank_of(n->out[0]); i++) {
            Dim d = dim_at(n->out[0], i), size = dim_substitute(d, input_sample_of, s->samples);
            if (!dim_is_static(d) && dim_is_static(size) && size.value < 1) return true;
        }
    }
    return false;
}

static bool model_runs(const Search *s) {
    if (breaks_guards(s) || fails_a_kernel(s)) return false;
    Model *m = s->job->model;
    Mark mark = edit_begin(m);
    Builder b = builder_in(graph_new(m), NULL);
    for (int i = 0; i < m->graph->in_count; i++) {
        Dims dims = dims_of(m->graph->in[i]);
        for (int k = 0; k < dims.rank; k++) dims.at[k] = dim_substitute(dims.at[k], input_sample_of, s->samples);
        graph_add_input(b.graph, with_dims(m->graph->in[i], &dims), NULL);
    }
    build_inline(&b, m->graph, graph_inputs(b.graph), (Attrs){0});
    bool runs = !failed(m->cx);
    edit_rollback(m, mark);
    forgive(m->cx, NODE_ERRORS);
    return runs;
}

/* A size of 0 stands for each symbol's own example. */
static bool try_everywhere(const Search *s, int64_t size) {
    for (int64_t i = 0; i < s->symbols.count; i++) {
        const Expr *symbol = s->symbols.at[i];
        if (!size && !symbol->has_example) return false;
        *sample_slot(s, i) = within_bounds(symbol, size ? size : symbol->example);
    }
    return model_runs(s);
}

/* What makes an image large enough must not make the batch as large. */
static void shrink(const Search *s) {
    for (int64_t i = 0; i < min_int(s->symbols.count, MOST_SHRUNK); i++) {
        int64_t *size = sample_slot(s, i), before = *size;
        if ((*size = within_bounds(s->symbols.at[i], 1)) != before && !model_runs(s)) *size = before;
    }
}

/* Small sizes, those that the model's tensors have, and round ones. */
static Ints likely_sizes(Arena *a, const Graph *g) {
    VEC(int64_t) sizes = {0};
    Map seen = {.arena = a};
    for (int size = 1; size <= EVERY_SIZE_UP_TO; size++) PUSH(a, sizes, size);
    EACH_NODE_DEEP (n, g) {
        for (int i = 0; i < n->in_count; i++) {
            for (int axis = 0; n->in[i] && axis < rank_of(n->in[i]); axis++) {
                int64_t size = size_at(n->in[i], axis);
                if (size <= EVERY_SIZE_UP_TO || map_get_int(&seen, (uint64_t)size)) continue;
                *map_slot_int(&seen, (uint64_t)size) = n;
                PUSH(a, sizes, size);
            }
        }
    }
    for (int i = 0; i < COUNT_OF(ROUND_SIZES); i++) PUSH(a, sizes, ROUND_SIZES[i]);
    return (Ints){sizes.at, sizes.count};
}

/* For an axis that is declared free although only one size fits, as channels often are. Each symbol takes the first
 * size that the shape rules do not reject. */
static bool try_one_by_one(const Search *s) {
    const Graph *g = s->job->model->graph;
    Ints sizes = likely_sizes(s->samples->arena, g);
    int64_t tries = MOST_NODES_TRIED / (count_nodes(g) + 1);
    for (int64_t i = 0; i < s->symbols.count; i++) *sample_slot(s, i) = UNDECIDED;
    for (int64_t i = 0, k = 0; i < s->symbols.count;) {
        if (k == sizes.count || !tries--) return false;
        *sample_slot(s, i) = within_bounds(s->symbols.at[i], sizes.at[k++]);
        if (model_runs(s)) {
            i++;
            k = 0;
        }
    }
    return true;
}

void choose_sample_sizes(Job *job) {
    Search s = {job, &state_of(job)->samples};
    const Graph *g = job->model->graph;
    for (int i = 0; i < g->in_count; i++)
        for (int k = 0; k < rank_of(g->in[i]); k++) dim_substitute(dim_at(g->in[i], k), list_symbol, &s);
    if (!s.symbols.count || try_everywhere(&s, 0)) return;
    for (int i = 0; i < COUNT_OF(ROUND_SIZES); i++) {
        if (!try_everywhere(&s, ROUND_SIZES[i])) continue;
        shrink(&s);
        return;
    }
    if (try_one_by_one(&s)) return;
    try_everywhere(&s, 1);
    note(job->cx, "no sizes were found at which the model runs, so resize its inputs before allocating tensors");
}

#include "eval/executor.h"

#include "eval/order.h"
#include "eval/ports.h"
#include "ir/edit.h"
#include "os/os.h"

/* The memory of one node's outputs. It goes once no value that is still needed lies in it. */
typedef struct Buffer {
    Arena arena;
    int64_t holders;
    struct Buffer **held; /* others that its outputs may point into: a sequence's items, say */
    int held_count;
    struct Buffer *older, *next_to_free;
} Buffer;

/* A value of the running graph. */
typedef struct {
    const Tensor *tensor;
    Buffer *buffer; /* null where the elements outlive the scope */
    int64_t uses_left;
} Live;

/* One run of one graph. */
struct Scope {
    Scope *outer;
    const Graph *graph;
    Arena arena;
    Map values; /* by id */
    Buffer *buffers;
};

static void release(Buffer *first) {
    if (!first || --first->holders) return;
    for (Buffer *b = first; b; b = b->next_to_free) {
        arena_free(&b->arena);
        for (int i = 0; i < b->held_count; i++) {
            if (--b->held[i]->holders) continue;
            b->held[i]->next_to_free = b->next_to_free;
            b->next_to_free = b->held[i];
        }
    }
}

/* Null for a value that is not this scope's own. */
static Live *live_in(const Scope *s, const Value *v) {
    return v && v->graph == s->graph ? map_get_int(&s->values, (uint64_t)v->id) : NULL;
}

static const Tensor *tensor_of(const Executor *e, const Value *v) {
    if (!v || is_constant(v)) return v ? v->tensor : NULL;
    for (const Scope *s = e->scope; s; s = s->outer) {
        const Live *live = live_in(s, v);
        if (live) return live->tensor;
    }
    fail(e->model->cx, INTERNAL, "a value is used before it is computed");
    return NULL;
}

static void define(Executor *e, const Value *v, const Tensor *t, Buffer *buffer) {
    Live *live = NEW(&e->scope->arena, Live, 1);
    *live = (Live){t, buffer};
    EACH_USE (u, v) live->uses_left++;
    if (buffer) buffer->holders++;
    *map_slot_int(&e->scope->values, (uint64_t)v->id) = live;
    if (e->watch) e->watch(e->watch_state, v, t);
}

/* What a body captures is used until its node is done. */
static void finish_uses(const Scope *s, const Node *n) {
    for (int i = 0; i < n->in_count; i++) {
        Live *live = live_in(s, n->in[i]);
        if (live && !--live->uses_left) release(live->buffer);
    }
    for (int i = 0; i < n->body_count; i++) {
        EACH_NODE (inner, n->bodies[i]) finish_uses(s, inner);
        finish_uses(s, n->bodies[i]->results);
    }
}

static void hold_inputs(Scope *s, const Node *n, Buffer *own) {
    own->held = NEW(&s->arena, Buffer *, n->in_count);
    for (int i = 0; i < n->in_count; i++) {
        const Live *live = live_in(s, n->in[i]);
        if (live && live->buffer) (own->held[own->held_count++] = live->buffer)->holders++;
    }
}

static bool is_plain(const Tensor *t) { return t && t->form == FORM_ARRAY && !t->scale; }

/* The buffer that keeps an output alive: a view shares its input's. */
static Buffer *buffer_for(Scope *s, const Node *n, const Tensor *const *in, const Tensor *out, Buffer *own) {
    if (is_plain(out) && out->home == &own->arena) return own;
    for (int i = 0; is_plain(out) && i < n->in_count; i++) {
        const Live *live = live_in(s, n->in[i]);
        if (is_plain(in[i]) && in[i]->data == out->data) return live ? live->buffer : NULL;
    }
    if (!own->held) hold_inputs(s, n, own);
    return own;
}

static void run_node(Executor *e, const Node *n) {
    Scope *s = e->scope;
    Context *cx = e->model->cx;
    leave_if_interrupted(cx);
    const Tensor **in = NEW(&s->arena, const Tensor *, n->in_count);
    Tensor *out = NEW(&s->arena, Tensor, n->out_count);
    Buffer *own = NEW(&s->arena, Buffer, 1);
    *own = (Buffer){.arena = {.cx = cx}, .holders = 1, .older = s->buffers};
    s->buffers = own;
    for (int i = 0; i < n->in_count; i++) in[i] = tensor_of(e, n->in[i]);
    if (is_foreign(n->op) && e->run_foreign)
        e->run_foreign(e->foreign_state, n, in, out, &own->arena);
    else
        evaluate_node(e->model, n, in, out, &own->arena, &e->runner);
    for (int i = 0; i < n->out_count && !failed(cx); i++)
        if (is_used(n->out[i])) define(e, n->out[i], &out[i], buffer_for(s, n, in, &out[i], own));
    if (failed(cx)) blame(cx, "%s", describe_node(&s->arena, n));
    release(own);
    finish_uses(s, n);
}

static void close_scope(Executor *e) {
    Scope *s = e->scope;
    e->scope = s->outer;
    for (Buffer *b = s->buffers; b; b = b->older) arena_free(&b->arena);
    arena_free(&s->arena);
}

Tensor output_room(Executor *e, int output, DType dtype, Ints sizes) {
    Tensor t = tensor_in_order(dtype, sizes, e->orders[output]);
    if (e->find_room) t.data = e->find_room(e->room_state, output, &t);
    if (!t.data) t.data = arena_buffer(t.home = e->keep, tensor_count(&t), dtype_size(dtype));
    return e->results[output] = t;
}

/* A foreign node may have put it there already. */
static Tensor move_to_room(Executor *e, int output, const Tensor *t) {
    if (t->form != FORM_ARRAY) return tensor_copy(e->keep, t);
    if (e->results[output].data && tensors_identical(&e->results[output], t)) return e->results[output];
    Tensor room = output_room(e, output, t->dtype, tensor_sizes(t)), from = in_memory_order(t, e->orders[output]);
    tensor_read(e->keep, &from, t->dtype, tensor_buffer(&room));
    return room;
}

static void run_graph(Runner *runner, const Graph *g, const Tensor *const *in, Tensor *out, Arena *keep) {
    Executor *e = (Executor *)runner;
    Context *cx = e->model->cx;
    Scope scope = {.outer = e->scope, .graph = g, .arena = {.cx = cx}, .values = {.arena = &scope.arena}};
    e->scope = &scope;
    node_append(g->results); /* A body that a decomposition has just made floats. Its evaluation takes this back. */
    for (int i = 0; i < g->in_count && !failed(cx); i++) define(e, g->in[i], in[i], NULL);
    EACH_NODE (n, g)
        if (!failed(cx)) run_node(e, n);
    for (int i = 0; i < g->results->in_count && !failed(cx); i++) {
        const Tensor *t = tensor_of(e, g->results->in[i]);
        if (t) out[i] = scope.outer ? tensor_copy(keep, t) : move_to_room(e, i, t);
    }
    close_scope(e);
}

Executor *executor_new(Model *m, int threads, uint64_t seed) {
    Executor *e = NEW(&m->cx->arena, Executor, 1);
    Runner runner = {.run_body = run_graph, .random = seed, .threads = threads ? threads : os_processor_count()};
    *e = (Executor){.runner = runner,
                    .model = m,
                    .orders = NEW(&m->cx->arena, Ints, m->graph->results->in_count),
                    .state = NEW(&m->cx->arena, const Tensor *, m->graph->in_count)};
    return e;
}

static const Tensor *input_for(const Executor *e, int index, const Tensor *given, Arena *a) {
    const Port *port = &e->model->inputs[index];
    const Type *type = e->model->graph->in[index]->type;
    if (given || e->state[index]) return given ? given : e->state[index];
    if (port->initial) return port->initial;
    if (!type->optional) fail(a->cx, BAD_USAGE, "input '%s' is missing; it takes %s", port->name, type_text(a, type));
    return COPY(a, Tensor, &((Tensor){.dtype = type->dtype, .form = FORM_NOTHING}), 1);
}

/* A tensor for every input. Null where they do not fit the ports. */
static const Tensor **checked_inputs(Executor *e, const Tensor *const *in, Arena *keep) {
    const Graph *g = e->model->graph;
    const Tensor **all = NEW(keep, const Tensor *, g->in_count);
    for (int i = 0; i < g->in_count; i++) all[i] = input_for(e, i, in[i], keep);
    e->bindings = bindings_in(keep, e->model, BAD_USAGE);
    return check_inputs(&e->bindings, all) ? all : NULL;
}

const Tensor *execute(Executor *e, const Tensor *const *in, Arena *keep) {
    const Graph *g = e->model->graph;
    e->scope = NULL; /* The last call may have run out of memory. */
    e->keep = keep;
    e->results = NEW(keep, Tensor, g->results->in_count);
    const Tensor **all = checked_inputs(e, in, keep);
    if (!failed(keep->cx)) run_graph(&e->runner, g, all, e->results, keep);
    return failed(keep->cx) ? NULL : e->results;
}

void advance_state(Executor *e, const Tensor *out) {
    for (int i = 0; i < e->model->graph->results->in_count; i++) {
        const Port *port = &e->model->outputs[i];
        if (port->role == PORT_STATE) e->state[port->input] = &out[i];
    }
}

void reset_state(Executor *e) {
    for (int i = 0; i < e->model->graph->in_count; i++) e->state[i] = NULL;
}

/* A branch is a scope inside its trunk's, like a body's: it reads the trunk's values, and releases none of them. */
struct Call {
    Executor *executor;
    Scope scope;
    uint64_t random;
};

static Call *new_call(Executor *e, Scope *outer, uint64_t random, Arena *keep) {
    Call *call = NEW(keep, Call, 1);
    Scope scope = {
        .outer = outer, .graph = e->model->graph, .arena = {.cx = keep->cx}, .values = {.arena = &call->scope.arena}};
    *call = (Call){.executor = e, .scope = scope, .random = random};
    return call;
}

Call *begin_call(Executor *e, const Tensor *const *in, uint64_t seed, Arena *keep) {
    const Graph *g = e->model->graph;
    Call *call = new_call(e, NULL, seed, keep);
    const Tensor **all = checked_inputs(e, in, keep);
    e->scope = &call->scope;
    for (int i = 0; i < g->in_count && !failed(keep->cx); i++) define(e, g->in[i], all[i], NULL);
    return call;
}

Call *branch_call(Call *trunk, Arena *keep) { return new_call(trunk->executor, &trunk->scope, trunk->random, keep); }

void step_call(Call *call, const Node *n) {
    Executor *e = call->executor;
    if (failed(e->model->cx)) return;
    e->scope = &call->scope;
    e->runner.random = call->random;
    run_node(e, n);
    call->random = e->runner.random;
}

const Tensor *value_in_call(Call *call, const Value *v) {
    call->executor->scope = &call->scope;
    return failed(call->scope.arena.cx) ? NULL : tensor_of(call->executor, v);
}

void end_call(Call *call) {
    call->executor->scope = &call->scope;
    close_scope(call->executor);
}

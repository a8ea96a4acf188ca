/* Loading a model, and running it on the caller's memory. */
#include "api/run.h"

#include "codec/npy.h"
#include "eval/ports.h"
#include "onnx/fields.h"
#include "passes/eval_target.h"

static nnferry_port describe_port(Context *cx, const Port *port, const Value *v) {
    Type t = callers_type(port, v);
    if (t.sequence || t.opaque.size || (dtype_of(v) && !t.dtype))
        fail(cx, UNSUPPORTED, "port '%s' is not a tensor of numbers, so the model cannot be run", port->name);
    int64_t *sizes = NEW(&cx->arena, int64_t, max_int(t.rank, 0));
    const char **symbols = NEW(&cx->arena, const char *, max_int(t.rank, 0));
    for (int i = 0; i < t.rank; i++) {
        Dim d = t.dims[i];
        sizes[i] = dim_is_static(d) ? d.value : -1;
        if (d.expr) symbols[i] = dim_is_symbol(d) && d.expr->name ? d.expr->name : dim_text(&cx->arena, d);
    }
    return (nnferry_port){
        port->name, (nnferry_dtype)onnx_dtype_code(t.dtype), t.rank, sizes, symbols, port->initial || t.optional};
}

static const nnferry_port *describe_all(Context *cx, const Port *ports, Values values, int *count) {
    *count = count_plain_ports(ports, values.count);
    nnferry_port *described = NEW(&cx->arena, nnferry_port, *count);
    for (int i = 0; i < *count; i++) described[i] = describe_port(cx, &ports[i], values.at[i]);
    return described;
}

Job *load_to_run(Context *cx, const char *path, const Options *options) {
    Job *job = prepare_model(cx, path, options, &eval_target);
    if (!check_legal(job)) return NULL;
    Model *m = job->model;
    Loaded *loaded = job->target_state = NEW(&cx->arena, Loaded, 1);
    *loaded = (Loaded){executor_new(m, options->threads, options->seed), .results = {{.cx = cx}, {.cx = cx}}};
    loaded->inputs = describe_all(cx, m->inputs, graph_inputs(m->graph), &loaded->input_count);
    loaded->outputs = describe_all(cx, m->outputs, graph_outputs(m->graph), &loaded->output_count);
    return job;
}

const Tensor *run_loaded(Loaded *loaded, const Tensor *const *in, Arena *keep) {
    const Model *m = loaded->executor->model;
    const Tensor **all = NEW(keep, const Tensor *, m->graph->in_count);
    for (int i = 0; i < loaded->input_count; i++) {
        if (!in[i]) continue;
        Tensor t = from_caller(keep, &m->inputs[i], m->graph->in[i], in[i]);
        all[i] = COPY(keep, Tensor, &t, 1);
    }
    const Tensor *raw = execute(loaded->executor, all, keep);
    Tensor *out = raw ? COPY(keep, Tensor, raw, m->graph->results->in_count) : NULL;
    for (int i = 0; out && i < loaded->output_count; i++) {
        if (out[i].form != FORM_ARRAY || !npy_dtype_for(out[i].dtype))
            fail(m->cx, UNSUPPORTED, "output '%s' is not a tensor of numbers", m->outputs[i].name);
        else
            out[i] = to_caller(keep, &m->outputs[i], &out[i]);
    }
    return failed(m->cx) ? NULL : out;
}

nnferry_status nnferry_load(nnferry_context *context, const char *path, nnferry_model **model) {
    return api_open_model(context, path ? path : "", load_to_run, model);
}

/* Null for a model that was opened for something else. */
static Loaded *loaded_of(const nnferry_model *model) {
    return model->job->target == &eval_target ? model->job->target_state : NULL;
}

const nnferry_port *nnferry_inputs(const nnferry_model *model, size_t *count) {
    const Loaded *loaded = loaded_of(model);
    *count = loaded ? (size_t)loaded->input_count : 0;
    return loaded ? loaded->inputs : NULL;
}

const nnferry_port *nnferry_outputs(const nnferry_model *model, size_t *count) {
    const Loaded *loaded = loaded_of(model);
    *count = loaded ? (size_t)loaded->output_count : 0;
    return loaded ? loaded->outputs : NULL;
}

void nnferry_reset(nnferry_model *model) {
    if (loaded_of(model)) reset_state(loaded_of(model)->executor);
}

/* Null after an error. */
static const Tensor *view_of(Arena *a, const nnferry_tensor *given, const char *side, const char *name) {
    DType dtype = onnx_dtype(given->dtype);
    Ints sizes = {given->sizes, given->rank};
    const char *problem = NULL;
    if (!dtype || npy_dtype_for(dtype) != dtype)
        problem = "an unknown dtype";
    else if (given->rank < 0 || given->rank > MAX_RANK || (given->rank && !given->sizes) || checked_count(sizes) < 0)
        problem = "an invalid rank or sizes";
    else if (!given->data && checked_count(sizes))
        problem = "no data";
    if (problem) {
        fail(a->cx, BAD_USAGE, "the tensor for %s '%s' has %s", side, name, problem);
        return NULL;
    }
    Tensor t = tensor_over(dtype, sizes, given->data ? given->data : "");
    for (int i = 0; given->strides && i < t.rank; i++) t.strides[i] = given->strides[i];
    return COPY(a, Tensor, &t, 1);
}

/* Copies row-major elements to where `to` has them. Returns the end of those that it read. */
static const uint8_t *scatter(const Tensor *to, int axis, uint8_t *at, const uint8_t *from) {
    size_t size = dtype_size(to->dtype);
    if (axis == to->rank) {
        memcpy(at, from, size);
        return from + size;
    }
    for (int64_t i = 0; i < to->sizes[axis]; i++)
        from = scatter(to, axis + 1, at + i * to->strides[axis] * (int64_t)size, from);
    return from;
}

static void deliver(Arena *a, const Tensor *result, const nnferry_tensor *given, const char *name) {
    const Tensor *to = failed(a->cx) ? NULL : view_of(a, given, "output", name);
    if (!to) return;
    Dims got, room;
    Type made = tensor_type_of(result, &got), expected = tensor_type_of(to, &room);
    if (!types_equal(&made, &expected))
        fail(a->cx, BAD_USAGE, "output '%s' is %s, but the tensor for it is %s", name, type_text(a, &made),
             type_text(a, &expected));
    else if (tensor_is_row_major(to))
        tensor_read(a, result, result->dtype, given->data);
    else
        scatter(to, 0, given->data, result->data);
}

typedef struct {
    Loaded *loaded;
    const nnferry_tensor *inputs;
    size_t input_count;
    const nnferry_tensor **results; /* null to fill `outputs` */
    const nnferry_tensor *outputs;
    size_t output_count;
} Request;

static const Tensor *const *view_inputs(const Request *r, Arena *a) {
    const Tensor **in = NEW(a, const Tensor *, r->loaded->input_count);
    for (size_t i = 0; i < r->input_count; i++)
        if (r->inputs[i].dtype) in[i] = view_of(a, &r->inputs[i], "input", r->loaded->inputs[i].name);
    return in;
}

static const nnferry_tensor *lend(Arena *a, const Tensor *out, int count) {
    nnferry_tensor *lent = NEW(a, nnferry_tensor, count);
    for (int i = 0; i < count; i++)
        lent[i] = (nnferry_tensor){(nnferry_dtype)onnx_dtype_code(out[i].dtype), out[i].rank, out[i].sizes,
                                   out[i].strides, (void *)out[i].data};
    return lent;
}

static bool check_request(Context *cx, const Request *r) {
    if (!r->loaded) return fail(cx, BAD_USAGE, "only a model from nnferry_load can be run");
    if (r->input_count > (size_t)r->loaded->input_count)
        return fail(cx, BAD_USAGE, "the model has %d inputs, not %zu", r->loaded->input_count, r->input_count);
    if (!r->results && r->output_count != (size_t)r->loaded->output_count)
        return fail(cx, BAD_USAGE, "the model has %d outputs, not %zu", r->loaded->output_count, r->output_count);
    return true;
}

static void run_request(Context *cx, void *state) {
    const Request *r = state;
    Loaded *loaded = r->loaded;
    if (!check_request(cx, r)) return;
    Arena *keep = &loaded->results[!loaded->turn];
    arena_free(keep);
    const Tensor *out = run_loaded(loaded, view_inputs(r, keep), keep);
    if (out && r->results) *r->results = lend(keep, out, loaded->output_count);
    for (size_t i = 0; out && i < r->output_count; i++) deliver(keep, &out[i], &r->outputs[i], loaded->outputs[i].name);
    if (failed(cx)) return;
    advance_state(loaded->executor, out);
    arena_free(&loaded->results[loaded->turn]);
    loaded->turn = !loaded->turn;
}

nnferry_status nnferry_run(nnferry_model *model, const nnferry_tensor *inputs, size_t input_count,
                           const nnferry_tensor **outputs) {
    *outputs = NULL;
    return api_call(model->owner, model->cx, run_request, &(Request){loaded_of(model), inputs, input_count, outputs});
}

nnferry_status nnferry_run_into(nnferry_model *model, const nnferry_tensor *inputs, size_t input_count,
                                const nnferry_tensor *outputs, size_t output_count) {
    Request request = {loaded_of(model), inputs, input_count, NULL, outputs, output_count};
    return api_call(model->owner, model->cx, run_request, &request);
}

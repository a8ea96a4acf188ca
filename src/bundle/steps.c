/* A step writes each result where it is needed: one that is an output of the model goes straight to that one's room. */
#include "bundle/steps.h"

#include "bundle/openvino/openvino.h"
#include "eval/order.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/source.h"
#include "formats/onnx/upgrade.h"
#include "ops/ops.h"
#include "passes/evaluate/target.h"
#include "read/onnx/onnx.h"

enum { NO_PORT = -1 };

/* A step that is ready to run. */
typedef struct {
    Executor *outer;
    int *ports;         /* by output: the model's output that it is, or NO_PORT */
    Executor *executor; /* null for a part */
    const nnferry_delegate *delegate;
    void *compiled;
    Arena *keep; /* of the call that is running */
} Ready;

typedef struct {
    Bundle *bundle;
    const Options *options;
    const nnferry_delegate *delegate; /* found when the first part needs it */
} Loader;

/* Memory for an output, row-major with the sizes that the step gives it. */
static void *room_for(void *state, int output, const Tensor *like) {
    Ready *ready = state;
    int port = ready->ports[output];
    Ints order = port == NO_PORT ? (Ints){0} : ready->outer->orders[port];
    if (port == NO_PORT || (order.count && order.count != like->rank))
        return arena_buffer(ready->keep, tensor_count(like), dtype_size(like->dtype));
    int64_t sizes[MAX_RANK];
    for (int i = 0; i < like->rank; i++) sizes[order.count ? order.at[i] : i] = like->sizes[i];
    return (void *)output_room(ready->outer, port, like->dtype, (Ints){sizes, like->rank}).data;
}

static Tensor new_output(Ready *ready, int output, DType dtype, Ints sizes) {
    Tensor t = tensor_over(dtype, sizes, NULL);
    if (tensor_count(&t) < 0) out_of_memory(ready->keep->cx);
    t.data = room_for(ready, output, &t);
    return t;
}

/* Without data, unless the inputs' sizes decide its own. */
static Tensor expected_output(Ready *ready, const Value *v) {
    int64_t sizes[MAX_RANK];
    bool known = true;
    for (int i = 0; i < rank_of(v); i++) {
        Dim size = bound_size(&ready->outer->bindings, dim_at(v, i));
        sizes[i] = dim_is_static(size) ? size.value : -1;
        known &= sizes[i] >= 0;
    }
    Ints all = {sizes, rank_of(v)};
    return known ? new_output(ready, v->index, dtype_of(v), all) : tensor_over(dtype_of(v), all, NULL);
}

static nnferry_tensor lent(const Tensor *t, const void *data) {
    return (nnferry_tensor){
        .dtype = (nnferry_dtype)onnx_dtype_code(t->dtype), .rank = t->rank, .sizes = t->sizes, .data = (void *)data};
}

static void run_part(Ready *ready, const Node *n, const Tensor *const *in, Tensor *out, Arena *scratch) {
    nnferry_tensor *inputs = NEW(scratch, nnferry_tensor, n->in_count);
    nnferry_tensor *outputs = NEW(scratch, nnferry_tensor, n->out_count);
    char error[NNFERRY_MESSAGE_SIZE] = "";
    for (int i = 0; i < n->in_count; i++) {
        if (in[i]->form != FORM_ARRAY || in[i]->dtype != dtype_of(n->in[i]))
            fail(scratch->cx, BAD_INPUT, "input %d is not what the header says", i);
        if (failed(scratch->cx)) return;
        inputs[i] = lent(in[i], tensor_elements(scratch, in[i], in[i]->dtype));
    }
    for (int i = 0; i < n->out_count; i++) {
        out[i] = expected_output(ready, n->out[i]);
        outputs[i] = lent(&out[i], out[i].data);
    }
    if (failed(scratch->cx)) return;
    nnferry_status status = ready->delegate->run(ready->compiled, inputs, outputs, error);
    if (status) fail(scratch->cx, (Status)status, "%.*s", NNFERRY_MESSAGE_SIZE, error);
    for (int i = 0; i < n->out_count && !status; i++) {
        if (out[i].data) continue;
        Tensor made = tensor_over(out[i].dtype, (Ints){outputs[i].sizes, out[i].rank}, outputs[i].data);
        out[i] = new_output(ready, i, made.dtype, tensor_sizes(&made));
        tensor_read(scratch, &made, made.dtype, tensor_buffer(&out[i]));
    }
}

static void run_on_evaluator(Ready *ready, const Node *n, const Tensor *const *in, Tensor *out) {
    const Tensor *made = execute(ready->executor, in, ready->keep);
    for (int i = 0; made && i < n->out_count; i++) out[i] = made[i];
}

static void run_step(void *state, const Node *n, const Tensor *const *in, Tensor *out, Arena *keep) {
    Ready *ready = ((Ready **)state)[attr_int(n, "step")];
    Arena scratch = {.cx = keep->cx};
    ready->keep = keep;
    if (ready->executor)
        run_on_evaluator(ready, n, in, out);
    else
        run_part(ready, n, in, out, &scratch);
    for (int i = 0; i < n->out_count; i++) out[i].home = keep; /* They hold on to no input. */
    arena_free(&scratch);
}

static void find_delegate(Loader *l) {
    const Bundle *b = l->bundle;
    Context *cx = b->model->cx;
    const nnferry_delegate *given = l->options->delegate;
    if (l->delegate) return;
    if (given && same_text(given->name, b->delegate)) {
        l->delegate = given;
        return;
    }
    l->delegate = openvino_delegate(cx);
    if (same_text(l->delegate->name, b->delegate))
        check_openvino_device(cx, b->device, b->precision, l->options->device ? BAD_USAGE : BAD_INPUT);
    else
        fail(cx, NO_RUNTIME,
             "the bundle's parts are for the delegate '%s', which this program lacks; --fallback runs them on the "
             "evaluator",
             b->delegate);
}

static void leave_to_evaluator(Step *step, const char *reason) {
    step->delegated = false;
    for (int64_t i = 0; i < step->nodes.count; i++) step->nodes.at[i].reason = reason;
}

/* A part's stored bytes come from a file that anyone may have written, so a delegate only sees them encoded afresh. */
static void compile_part(Loader *l, Step *step, const Model *own, Ready *ready) {
    Context *cx = own->cx;
    const Bundle *b = l->bundle;
    Arena a = {.cx = cx};
    View view = view_of_graph(&a, own->graph);
    PbDraft draft = encode_view(&a, &view, &(Encoding){.opset = source_opset(own), .as_read = true});
    if (draft.size > PB_MAX_SIZE) fail(cx, BAD_INPUT, "the part passes 2 GB");
    Bytes onnx = pb_flatten(&a, &draft);
    nnferry_part part = {.onnx = onnx.at,
                         .size = onnx.size,
                         .input_count = (size_t)view.inputs.count,
                         .output_count = (size_t)view.outputs.count,
                         .device = b->device,
                         .precision = (nnferry_dtype)onnx_dtype_code(b->precision),
                         .threads = l->options->threads,
                         .cache = l->options->cache};
    char error[NNFERRY_MESSAGE_SIZE] = "";
    const nnferry_delegate *d = l->delegate;
    nnferry_status status = failed(cx) ? NNFERRY_OK : d->compile(d->state, &part, &ready->compiled, error);
    arena_free(&a);
    if (status == NNFERRY_UNSUPPORTED) {
        note(cx, "warning: %s cannot compile a part, which will run on the evaluator: %.*s", d->name,
             NNFERRY_MESSAGE_SIZE, error);
        leave_to_evaluator(step, "the delegate could not compile its part");
    } else if (status) {
        fail(cx, (Status)status, "%.*s", NNFERRY_MESSAGE_SIZE, error);
    } else if (!failed(cx)) {
        ready->delegate = d;
    }
}

static void prepare_evaluator(const Loader *l, Model *own, Ready *ready, int64_t index) {
    static const Options as_stored = {.stop_after = -1};
    if (!run_passes(job_new(own, &as_stored, &stored_eval_target), PASSES(&upgrade_pass))) return;
    ready->executor = executor_new(own, l->options->threads, hash_mix(l->options->seed, (uint64_t)index));
    ready->executor->find_room = room_for;
    ready->executor->room_state = ready;
}

static bool edges_fit(Values declared, Values own, bool delegated) {
    bool fit = declared.count == own.count;
    for (int i = 0; fit && delegated && i < own.count; i++) {
        const Value *v = declared.at[i];
        fit = dtype_of(v) && dtype_of(v) != STRING && dtype_of(v) == dtype_of(own.at[i]) && type_is_tensor(v->type) &&
              rank_of(v) != UNKNOWN_RANK && rank_of(v) == rank_of(own.at[i]);
    }
    return fit;
}

/* The only nodes of a bundle's model, beside its steps, are the transposes at its ports. */
static int port_of(const Executor *e, const Value *v, bool transposed) {
    EACH_USE (use, v) {
        if (is_results(use->node) && transposed == (e->orders[use->index].count > 0)) return use->index;
        int port = use->node->op == &op_Transpose ? port_of(e, use->node->out[0], true) : NO_PORT;
        if (port != NO_PORT) return port;
    }
    return NO_PORT;
}

static void release(void *state) {
    const Ready *ready = state;
    if (ready->delegate) ready->delegate->release(ready->compiled);
}

static Ready *prepare_step(Loader *l, Executor *outer, const Node *n) {
    Context *cx = outer->model->cx;
    int64_t index = attr_int(n, "step");
    Step *step = &l->bundle->steps.at[index];
    if (step->delegated && l->options->fallback) leave_to_evaluator(step, "--fallback was given");
    if (step->delegated) find_delegate(l); /* before the step, so that it is released after it */
    Ready *ready = on_free(cx, sizeof(Ready), release);
    *ready = (Ready){outer, NEW(&cx->arena, int, n->out_count)};
    for (int i = 0; i < n->out_count; i++) ready->ports[i] = port_of(outer, n->out[i], false);
    Model *own = failed(cx) ? NULL : read_step(l->bundle, step);
    if (own && !(edges_fit(inputs_of(n), graph_inputs(own->graph), step->delegated) &&
                 edges_fit(outputs_of(n), graph_outputs(own->graph), step->delegated)))
        fail(cx, BAD_INPUT, "its ports are not those that the header gives it");
    if (!failed(cx) && step->delegated) compile_part(l, step, own, ready);
    if (!failed(cx) && !step->delegated) prepare_evaluator(l, own, ready, index);
    if (cx->status == BAD_INPUT) blame(cx, "'%s': %s", l->bundle->file->path, n->origin->op);
    return ready;
}

Executor *start_bundle(Bundle *bundle, const Options *options) {
    Context *cx = bundle->model->cx;
    Loader loader = {bundle, options};
    Ready **steps = NEW(&cx->arena, Ready *, bundle->steps.count);
    Executor *e = executor_new(bundle->model, options->threads, options->seed);
    e->run_foreign = run_step;
    e->foreign_state = (void *)steps;
    e->orders = bundle->output_orders;
    if (options->device) bundle->device = options->device;
    if (options->precision) bundle->precision = options->precision;
    EACH_NODE (n, bundle->model->graph)
        if (is_foreign(n->op) && !failed(cx)) steps[attr_int(n, "step")] = prepare_step(&loader, e, n);
    return failed(cx) ? NULL : e;
}

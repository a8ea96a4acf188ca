/* Runs a bundle on OpenVINO several times, on tensors in its ports' orders whose free sizes are SIZE.
 *
 *     watch_bundle BUNDLE SIZE
 *
 * For each call it prints how often nnferry took memory from the system, and how many of the caller's tensors reached
 * OpenVINO where they lie. The first half of the calls lend their outputs, and the rest fill the caller's. */
#include "api/api.h"
#include "bundle/openvino/openvino.h"
#include "eval/order.h"
#include "formats/onnx/fields.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { CALLS = 8, MOST_PARTS = 8, MOST_BOUND = 64 };

typedef struct Watch Watch;

typedef struct {
    Watch *watch;
    void *compiled;
    size_t input_count, output_count;
} Part;

struct Watch {
    char **arguments;
    const nnferry_delegate *openvino;
    Part parts[MOST_PARTS];
    const void *bound[MOST_BOUND];
    int part_count, bound_count;
};

static nnferry_status compile(void *state, const nnferry_part *part, void **compiled, char *error) {
    Watch *w = state;
    Part *own = *compiled = &w->parts[w->part_count++];
    *own = (Part){.watch = w, .input_count = part->input_count, .output_count = part->output_count};
    return w->openvino->compile(w->openvino->state, part, &own->compiled, error);
}

static nnferry_status run(void *compiled, const nnferry_tensor *inputs, nnferry_tensor *outputs, char *error) {
    const Part *part = compiled;
    Watch *w = part->watch;
    for (size_t i = 0; i < part->input_count; i++) w->bound[w->bound_count++] = inputs[i].data;
    for (size_t i = 0; i < part->output_count; i++) w->bound[w->bound_count++] = outputs[i].data;
    return w->openvino->run(part->compiled, inputs, outputs, error);
}

static void release(void *compiled) {
    const Part *part = compiled;
    part->watch->openvino->release(part->compiled);
}

static nnferry_tensor *zeros_for(Arena *a, const nnferry_port *ports, size_t count, int64_t free_size) {
    nnferry_tensor *all = NEW(a, nnferry_tensor, (int64_t)count);
    for (size_t i = 0; i < count; i++) {
        const nnferry_port *port = &ports[i];
        int64_t sizes[MAX_RANK], order[MAX_RANK];
        for (int k = 0; k < port->rank; k++) {
            sizes[k] = port->sizes[k] < 0 ? free_size : port->sizes[k];
            order[k] = port->order ? port->order[k] : k;
        }
        Tensor *t = NEW(a, Tensor, 1);
        *t = tensor_in_order(onnx_dtype(port->dtype), (Ints){sizes, port->rank}, (Ints){order, port->rank});
        all[i] = (nnferry_tensor){.dtype = port->dtype,
                                  .rank = t->rank,
                                  .sizes = t->sizes,
                                  .strides = t->strides,
                                  .data = NEW(a, int64_t, tensor_count(t))};
    }
    return all;
}

static int count_bound(const Watch *w, const nnferry_tensor *tensors, size_t count) {
    int found = 0;
    for (size_t i = 0; i < count; i++) {
        bool bound = false;
        for (int k = 0; k < w->bound_count; k++) bound |= w->bound[k] == tensors[i].data;
        found += bound;
    }
    return found;
}

static void watch_calls(Context *cx, Watch *w, nnferry_model *model) {
    size_t input_count, output_count;
    int64_t size = strtol(w->arguments[2], NULL, 10);
    const nnferry_port *in_ports = nnferry_inputs(model, &input_count),
                       *out_ports = nnferry_outputs(model, &output_count);
    const nnferry_tensor *in = zeros_for(&cx->arena, in_ports, input_count, size);
    const nnferry_tensor *own = zeros_for(&cx->arena, out_ports, output_count, size);
    for (int call = 0; call < CALLS; call++) {
        const nnferry_tensor *out = own;
        w->bound_count = 0;
        model->cx->allocations_left = model->owner->cx->allocations_left = INT32_MAX;
        if (call < CALLS / 2 ? nnferry_run(model, in, input_count, &out)
                             : nnferry_run_into(model, in, input_count, own, output_count))
            return;
        printf("%" PRId64 " %d\n",
               2 * (int64_t)INT32_MAX - model->cx->allocations_left - model->owner->cx->allocations_left,
               count_bound(w, in, input_count) + count_bound(w, out, output_count));
    }
}

static void watch_bundle(Context *cx, void *state) {
    Watch *w = state;
    nnferry_delegate spy = *(w->openvino = openvino_delegate(cx));
    spy.state = w;
    spy.compile = compile;
    spy.run = run;
    spy.release = release;
    nnferry_context *context = nnferry_create();
    nnferry_model *model = NULL;
    if (!nnferry_use_delegate(context, &spy) && !nnferry_load(context, w->arguments[1], &model))
        watch_calls(cx, w, model);
    if (*nnferry_error(context)) fail(cx, BAD_INPUT, "%s", nnferry_error(context));
    nnferry_close(model);
    nnferry_destroy(context);
}

int main(int argc, char **argv) {
    if (argc != 3) return BAD_USAGE;
    Context *cx = context_new();
    Status status = guard(cx, watch_bundle, &(Watch){argv});
    if (failed(cx)) (void)fputs(cx->message, stderr);
    context_free(cx);
    return (int)status;
}

/* `decompose OP MODEL OUTPUT` converts to ONNX as if ONNX lacked that op, so that a runtime can judge its
 * decomposition. */
#include "driver/driver.h"
#include "write/onnx/onnx.h"

#include <stdio.h>

typedef struct {
    Target target; /* first, so that a job leads here */
    Stage stages[2];
    const char *op, *model, *output;
} Request;

static const char *objects(Job *job, const Node *n) {
    const Request *r = (const Request *)job->target;
    return same_text(n->op->name, r->op) ? "it is to be decomposed" : onnx_target.stages->objects(job, n);
}

static void convert(Context *cx, void *state) {
    const Request *r = state;
    Job *job = prepare_model(cx, r->model, &(Options){.level = 1, .opset = 23, .stop_after = -1, .training = true},
                             &r->target);
    if (failed(cx)) return;
    write_onnx(job, r->output);
    commit_outputs(cx);
}

static void print_note(void *state, const char *message) { fprintf(state, "%s\n", message); }

int main(int argc, char **argv) {
    if (argc != 4) return BAD_USAGE;
    Request r = {
        .target = onnx_target, .stages = {*onnx_target.stages}, .op = argv[1], .model = argv[2], .output = argv[3]};
    r.stages[0].objects = objects;
    r.target.stages = r.stages;
    Context *cx = context_new();
    cx->listener = (Listener){.note = print_note, .state = stderr};
    Status status = guard(cx, convert, &r);
    if (status) fprintf(stderr, "%s%s\n", cx->message, cx->details ? cx->details : "");
    context_free(cx);
    return (int)status;
}

/* A model that is loaded to be run: what the calls on tensors and on files share. */
#pragma once

#include "api/api.h"
#include "bundle/bundle.h"
#include "eval/executor.h"

typedef struct {
    Executor *executor;
    const Bundle *bundle;          /* null for any other model */
    int input_count, output_count; /* of the plain ports */
    const nnferry_port *inputs, *outputs;
    Arena results[2]; /* of the last call, and of the one before, in turn */
    int turn;
} Loaded;

/* An `OpenFn`. The job's `target_state` is a `Loaded`. */
Job *load_to_run(Context *cx, const char *path, const Options *options);

/* Null for a model that was opened for something else. */
Loaded *loaded_of(const nnferry_model *model);

/* One call, on tensors as `eval/ports.h` says that callers see them. Absent inputs are null. Returns every output of
 * the graph, for `advance_state`, or null after an error. */
const Tensor *run_loaded(Loaded *loaded, const Tensor *const *in, Arena *keep);

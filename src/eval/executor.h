/* Runs a model on the ops' evaluators, one node after another. */
#pragma once

#include "ir/evaluate.h"

/* Sees each input and each used output of a node as it is made, in bodies too. The tensor is valid during the call. */
typedef void WatchFn(void *state, const Value *v, const Tensor *t);
/* Runs a foreign node, like `evaluate_node`: the outputs' elements go to `keep`, or are views of the inputs'. */
typedef void ForeignFn(void *state, const Node *n, const Tensor *const *in, Tensor *out, Arena *keep);

typedef struct Frame Frame;

typedef struct {
    Runner runner; /* first, so that it leads here */
    Model *model;
    WatchFn *watch; /* these four are the caller's to set */
    void *watch_state;
    ForeignFn *run_foreign;
    void *foreign_state;

    const Tensor **state; /* by input: a state's value, where a call has changed it */
    Arena state_data;
    Frame *frame; /* of the innermost graph that is running */
} Executor;

/* Lives as long as the context. With 0 threads it uses every core. */
Executor *executor_new(Model *m, int threads, uint64_t seed);

/* `in` has a tensor for each input of the graph, or null for a state, a default or an empty optional. They are checked
 * against the ports first. Returns a row-major copy, in `keep`, of each output of the graph; null after an error. */
const Tensor *execute(Executor *e, const Tensor *const *in, Arena *keep);
/* Keeps the states among what `execute` returned, for the next call. */
void advance_state(Executor *e, const Tensor *out);
void reset_state(Executor *e);

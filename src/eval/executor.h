/* Runs a model on the ops' evaluators, one node after another. */
#pragma once

#include "ir/bindings.h"
#include "ir/evaluate.h"

/* Sees each input and each used output of a node as it is made, in bodies too. The tensor is valid during the call. */
typedef void WatchFn(void *state, const Value *v, const Tensor *t);
/* Runs a foreign node, like `evaluate_node`: the outputs' elements go to `keep`, or to `output_room`, or are views
 * of the inputs'. */
typedef void ForeignFn(void *state, const Node *n, const Tensor *const *in, Tensor *out, Arena *keep);

/* May give the memory for an output of the main graph, to be laid out as `like` is. Null leaves it to the executor. */
typedef void *RoomFn(void *state, int output, const Tensor *like);

typedef struct Scope Scope;

typedef struct {
    Runner runner; /* first, so that it leads here */
    Model *model;
    WatchFn *watch; /* these are the caller's to set */
    void *watch_state;
    ForeignFn *run_foreign;
    void *foreign_state;
    RoomFn *find_room;
    void *room_state;
    const Ints *orders; /* by output: its dim order (see `eval/order.h`); all row-major at first */

    const Tensor **state; /* by input: a state's value, where a call has changed it */

    /* Of the call that is running. */
    Scope *scope; /* of the innermost graph */
    Bindings bindings;
    Tensor *results;
    Arena *keep;
} Executor;

/* Lives as long as the context. With 0 threads it uses every core. */
Executor *executor_new(Model *m, int threads, uint64_t seed);

/* `in` has a tensor for each input of the graph, or null for a state, a default or an empty optional. They are checked
 * against the ports first. Returns each output of the graph, dense in its order, in memory of its own: what `find_room`
 * gave, or else in `keep`. Null after an error. */
const Tensor *execute(Executor *e, const Tensor *const *in, Arena *keep);
/* During a call: the memory of one of its outputs, for a foreign node to fill, which saves a copy. */
Tensor output_room(Executor *e, int output, DType dtype, Ints sizes);

/* Makes the states among what `execute` returned those of the next call, until whose end they have to last. */
void advance_state(Executor *e, const Tensor *out);
void reset_state(Executor *e);

/* A call that its caller advances node by node, so that several can keep step, or one can branch. It sees edits to the
 * nodes that it has yet to run. */
typedef struct Call Call;

/* `in` is as for `execute`, and has to last until `end_call`, as does `keep`. `seed` is that of its random ops. */
Call *begin_call(Executor *e, const Tensor *const *in, uint64_t seed, Arena *keep);
/* A call that goes on from where `trunk` is, which in turn waits until this one has ended. */
Call *branch_call(Call *trunk, Arena *keep);
/* Runs the next node of the main graph. It does nothing after an error. */
void step_call(Call *call, const Node *n);
/* Of a value that a node yet to be run reads, or an output. Null after an error. */
const Tensor *value_in_call(Call *call, const Value *v);
void end_call(Call *call);

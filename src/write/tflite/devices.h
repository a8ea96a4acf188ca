/* The devices that have fewer kernels than the CPU: the GPU, and TFLite Micro.
 *
 * Builtins are selected for such a device in two rounds. The first keeps to the device's kernels, and composes what it
 * lacks from what it has. The second gives each node that is left the CPU's builtin. The GPU then declines that one,
 * which the summary says, and for Micro it is a refusal. */
#pragma once

#include "write/tflite/rules.h"

/* By builtin: the dtypes of its data that have a kernel. */
typedef DTypes Kernels[BUILTIN_COUNT + 1];

/* `Profile.own` */
struct Device {
    const DTypes *kernels;      /* that the first round keeps to */
    double exact_floats;        /* its floats hold every whole number up to this one */
    const Rule *forms;          /* tried in the first round, before those that all devices share */
    bool multiplies_by_int8;    /* it has kernels for int8 weights with float inputs, or widens weights only once */
    bool overwrites_tensors;    /* its runtime is LiteRT, which lets an operator work in place */
    void (*conclude)(Job *job); /* says, or refuses, what it does not run of the final graph */
};

extern const Device gpu_device, micro_device;

static inline const Device *device_of(const Job *job) { return job->profile.own; }
/* Whether the job's device, if any, has that kernel. */
bool device_has(const Job *job, Builtin builtin, DType dtype);
/* Whether the core node has to keep to the device's kernels now. Nodes of dynamic sizes never do, since the device's
 * forms would compute sizes, and the GPU takes no model that does. */
bool keeps_to_device(const Job *job, const Node *n);
/* The input of a builtin whose dtype chooses its kernel. May be null. */
const Value *data_of(const Node *n);

/* `narrow.c`: no int64. */
static inline DType index_dtype(const Job *job) { return job->profile.lacks_int64 ? I32 : I64; }
void narrow_integers(Job *job);
extern const Rule narrowing_rules[];

/* `forms.c` and `searches.c`: what both devices compose. */
extern const Rule device_rules[];
/* These look at the nodes before their own, and so run while those are still core nodes. */
extern const Rule early_device_rules[];
/* `x` with each axis repeated, one at a time, by `repeat`, which takes [outer, 1, inner] to [outer, count, inner]. */
typedef Value *RepeatFn(Builder *b, Value *x, int64_t count);
Value *repeat_axes(Builder *b, Value *x, Ints counts, RepeatFn *repeat);
Value *top_by_rounds(Builder *b, Node *n);
Value *top_by_ranks(Builder *b, Node *n);

/* `gpu_offload.c` */
void report_gpu_offload(Job *job);
/* `micro_arena.c`: the bytes of the arena that Micro needs for the final graph. */
int64_t estimate_arena(const Job *job);
/* The calls that give a resolver its operators, as `AddConv2D`. */
Strings resolver_calls(Job *job);
/* Unary functions of int8 that Micro has no kernel for become tables. */
extern const Rule table_rules[];

/* A target says which nodes it takes, brings rules and passes of its own, and writes the files.
 *
 * The shared legalizer visits each node that the target objects to. It tries the target's `rules`; then, where only a
 * dtype lacks a kernel, casts around the node; then the op's decomposition; then folding. What remains is refused, all
 * together, before `write` is called. A target's rules may make foreign nodes in a domain of its own, giving their
 * outputs types with `value_set_type`. */
#pragma once

#include "passes/pass.h"

typedef struct Quantizer Quantizer;

struct Target {
    const char *name;    /* `onnx` */
    const char *suffix;  /* of its output's name: `.onnx` */
    bool keeps_state;    /* otherwise a model with state is refused, unless `state_io` made ports of it */
    bool writes_inputs;  /* it carries PORT_WRITTEN outputs back; otherwise they are dropped or refused */
    bool keeps_defaults; /* an input may have a value for when it is left out; otherwise it becomes that constant */
    bool takes_bf16;     /* at its ports; otherwise they become f32, with a note */
    bool planar_pixels;  /* an image input holds its pixel values as floats, channels first */
    bool takes_aten;     /* it gets a PyTorch program before lowering */
    bool limits_shapes;  /* it needs every rank, and sizes that fit in 32 bits */
    bool checks_sizes;   /* by a chain of nodes; see `passes/exact/size_checks.h` */
    DTypes weights;      /* what it honours as `--weights`; the rest is refused */
    /* The pools for which it gives one result, as ONNX Runtime does, where an input is a little short of a window. */
    const Op *short_pools[4];
    bool needs_one_window;      /* even in ceil mode, its pools fail on an input that is shorter than the window */
    const Quantizer *quantizer; /* see `passes/quant/quant.h`; null where it has no integer kernels */

    /* Called before the first pass, to check the options and to set `Job.target_state`. May be null. */
    void (*begin)(Job *job);
    /* Why it does not take the node, dtypes aside; null where it does. Asked often, so it has to be cheap, and any text
     * that it formats goes to the model's scratch arena. Foreign nodes are asked about too. */
    const char *(*objects)(Job *job, const Node *n);
    /* The dtypes that the runtime has kernels for at that input of a core node that it takes. May be null. */
    DTypes (*kernels)(Job *job, const Node *n, int input);
    /* The looks (see `passes/simplify/looks.h`) that its kernels for the op do not bear. Null where they bear all. */
    unsigned (*short_cuts)(const Job *job, const Op *op);

    const Rule *const *rules;  /* tables, tried on a node that it objects to; may be null */
    const Pass *const *passes; /* ends with null; may be null */

    /* Writes through `sink_file`, the file at `path` first. The caller commits the outputs. */
    void (*write)(Job *job, const char *path);
};

/* Why the job's target does not take the node as it is, dtypes included; null where it does. */
const char *objection_to(Job *job, const Node *n);

/* Whether it objects to the node, and a rule might change that. */
bool wants_rewrite(Job *job, const Node *n);

/* Legalizes, then cleans up. The shared pass does this once; a target's pass may do it again, after it has made nodes
 * that need it, or changed what it takes (by raising its opset, say). */
void legalize(Job *job);

typedef struct {
    const Node *node;
    const char *reason;
} Refusal;

typedef VEC(Refusal) Refusals;

/* Every node that the target does not take, once for each node of the source. A core node that lacks only the
 * rank of what a refused node gives is left out. */
Refusals find_refusals(Arena *a, Job *job);
/* Makes them one error that names them all. Returns whether there were none. */
bool check_legal(Job *job);

extern const Pass *const legalize_passes[];

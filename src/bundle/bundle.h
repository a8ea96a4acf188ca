/* A bundle: a model as a sequence of steps, each an ONNX model that a delegate or the evaluator runs.
 * `docs/bundle-format.md` describes the file. */
#pragma once

#include "write/onnx/view.h"

/* Where one node runs is its step's business; this says which node it is, and why it is not in a part. */
typedef struct {
    const char *op;
    Origin origin;
    const char *reason; /* null in a part */
} Placement;

typedef struct {
    bool delegated; /* it is a part */
    VEC(Placement) nodes;
    View view;  /* of a bundle that is to be written */
    Bytes onnx; /* of one that was read */
} Step;

/* A step takes and gives a port's tensor with its axes in memory order (see `eval/order.h`). So in a bundle that is to
 * be written, the model's ports are in that order. In one that was read they are the caller's, and the graph has a
 * foreign node for each step, whose `step` attribute is its index, between the transposes that only change a view. */
typedef struct {
    Model *model;
    const char *delegate, *device;
    DType precision;
    const Ints *input_orders, *output_orders; /* one for each port */
    VEC(Step) steps;

    const Mapping *file; /* these three are set by reading */
    Bytes weights;
    int minor_version;
} Bundle;

enum { BUNDLE_MAJOR_VERSION = 1, BUNDLE_MINOR_VERSION = 0 };

/* `sink` is an empty file. Parts are spelled at `part_opset`, the other steps at the newest. */
void write_bundle(Sink *sink, const Bundle *bundle, int part_opset);

/* Whether the file starts as a bundle does. */
bool is_bundle(const Mapping *file);
/* Checks every checksum. Null after an error. */
Bundle *read_bundle(Context *cx, const Mapping *file);
/* A step's own model, as `read_onnx` leaves it. Null after an error. */
Model *read_step(const Bundle *bundle, const Step *step);

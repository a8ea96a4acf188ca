/* What the files of the quantization passes share. */
#pragma once

#include "passes/quant/quant.h"

/* Exact rules: those that drop what is redundant, and those that bring every spelling into the one form. */
extern const Rule redundant_pair_rules[], ordering_rules[], pair_rules[];

/* Calibration data: for each plain input of the main graph, its samples one after another. */
typedef struct {
    Tensor *inputs; /* the first axis counts the samples */
    int64_t count;
} Samples;

/* Reads and checks the file that `--calibrate` names. There are none after an error. */
Samples read_samples(Job *job);
/* One sample, as the graph takes it: a tensor, or null, for each input. */
const Tensor **sample_at(Job *job, Arena *a, const Samples *samples, int64_t index);

/* The elements that one f32 tensor has held. */
typedef struct {
    double min, max; /* with 0 between them, and masks left out */
    double lowest;   /* masks included */
    float bound;     /* the bins divide -bound to bound evenly; zeros are not counted */
    int64_t *bins;
    Tensor sum;   /* of a layer's input: its sum over the samples, unless their sizes differ */
    int64_t seen; /* samples */
} Range;

void observe(Arena *a, Range *r, const float *elements, int64_t count);
/* Runs the samples, and returns a range for each value of the main graph, by its id. */
Range *measure_ranges(Job *job, Arena *a, const Samples *samples);
/* Whether it holds numbers that stand for minus infinity, as attention masks and the pads of a max pool do. */
bool holds_mask(const Range *r);
/* The grid that loses least; unless `clips`, it holds the extremes. */
Grid choose_grid(const Range *r, DType dtype, bool symmetric, bool clips);

/* What calibration does with a node. */
typedef enum {
    STAYS_FLOAT,
    LAYER,      /* its weights and its input are quantized, wherever it stands */
    COMPUTES,   /* its result gets a grid of its own, where its inputs have one */
    KEEPS_GRID, /* likewise, but the result has the grid of the first input */
    TRAILS,     /* a bias or a clip that is part of the kernel before it */
} Role;

/* Checks `--keep-float`, and decomposes the ops that have integer kernels only as their parts. */
void prepare_for_calibration(Job *job);
/* A role for each node of the main graph, by its id. */
Role *plan_roles(Job *job, Arena *a, const Range *ranges);
/* How many of the node's first inputs hold the elements that it computes on. */
int data_input_count(const Node *n);
/* Whether the op's results have bounds of their own, which fix its grid. */
bool has_fixed_grid(const Node *n);

typedef struct {
    Node *node, *bias_node; /* the second is the first, or the Add that trails it */
    const Range *seen;      /* of its input */
    Grid input, output;     /* the second is all zeros where the result stays in float */
} Layer;

/* Rounds the layer's weights, and corrects its bias. Shared weights are rounded once, through `rounded`. */
void quantize_layer(Job *job, Map *rounded, const Layer *l);

void calibrate(Job *job);

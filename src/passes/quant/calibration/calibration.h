/* What the files of calibration share. `calibrate.c` has the order of the steps. */
#pragma once

#include "eval/executor.h"
#include "ops/query/interval.h"
#include "passes/quant/quant.h"

/* Calibration data: for each plain input of the main graph, its samples one after another. */
typedef struct {
    Tensor *inputs; /* the first axis counts the samples */
    int64_t count;
} Samples;

/* The elements that one f32 tensor has held. */
typedef struct {
    double min, max; /* with 0 between them, and masks left out */
    double lowest;   /* masks included */
    float bound;     /* the bins divide -bound to bound evenly; zeros are not counted */
    double *bins;    /* null where the tensor never gets a grid */
    /* Where layers read it, an element counts by what its channel does to their results. */
    const float *gains;
    int axis;         /* of the channels */
    int64_t elements; /* the most in one sample */
} Range;

/* What calibration does with a node. */
typedef enum {
    STAYS_FLOAT,
    LAYER,      /* its weights and its input are quantized, wherever it stands */
    COMPUTES,   /* its result gets a grid of its own, where its inputs have one */
    KEEPS_GRID, /* likewise, but the result has the grid of the first input */
    TRAILS,     /* a bias or a clip that is part of the kernel before it */
} Role;

typedef struct Rounded Rounded;

typedef struct {
    Job *job;
    Graph *graph;
    const Quantizer *quantizer;
    DType dtype; /* of the activations */
    bool symmetric;
    Arena arena;

    Executor *executor;
    Samples samples;
    const Tensor ***states; /* by sample and input: what the samples before have left; null for a model without state */
    /* Samples, by their index. Ranges come from the first list, and weights and biases from the start of it. The third
     * only measures the result, and repeats the first where the samples are too few to spare any. */
    Ints learning, fitting, checking;

    /* Tables by id. Nodes and values from these counts on are newer than the tables. */
    int64_t node_ids, value_ids;
    bool *kept; /* the node stays in float, whatever else holds */
    bool *leads_to_layer;
    Role *roles;
    Range *ranges;     /* all zeros until they are measured */
    float **means;     /* of each channel of a layer's result in the float model, for each of `fitting` */
    Grid *grids;       /* where it has a dtype, the value lies on it, or is to be put on it */
    Rounded **weights; /* of a layer, once it has been fitted */

    Map rounded; /* the same, by the float weights */
} Calibration;

void calibrate(Job *job);

/* Row-major and f32, over the tensor's own bytes where they already are. */
static inline Tensor dense_floats(Arena *a, const Tensor *t) {
    return tensor_over(F32, tensor_sizes(t), tensor_elements(a, t, F32));
}

/* samples.c */

/* Reads and checks the file that `--calibrate` names. There are none after an error. */
Samples read_samples(Job *job);
/* One sample, as the graph takes it: a tensor, or null, for each input. */
const Tensor **sample_at(Job *job, Arena *a, const Samples *samples, int64_t index);

/* runs.c */

/* Sets samples aside, and records the states. */
void prepare_runs(Calibration *c);
Call *begin_sample(Calibration *c, int64_t index, Arena *keep);
/* Runs those samples. `watch` sees the f32 tensors of the main graph, row-major. */
typedef void SampleFn(void *state, const Value *v, const Tensor *t, int64_t turn);
void watch_samples(Calibration *c, Ints samples, const char *stage, SampleFn *watch, void *state);
/* About how long the evaluator takes over the node, or over all, in floating-point operations. It needs the ranges. */
double work_of(const Calibration *c, const Node *n);
double total_work(const Calibration *c);

/* prepare.c */

/* Checks `--keep-float`, and decomposes the ops that have integer kernels only as their parts. */
void prepare_for_calibration(Job *job);
/* Does that to Swish and HardSwish, which equalization wants whole. */
void split_gates(Job *job);
/* The Swish or HardSwish `n` as a product of `x` and a gate, for an `x` that is its input divided by `factors`. The
 * result is divided by them too. */
Value *gated(Builder *b, const Node *n, Value *x, Value *factors);

/* plan.c */

/* Makes the tables for the graph as it now is. */
void begin_plans(Calibration *c);
/* Fills `roles`. */
void plan_roles(Calibration *c);
int64_t count_layers(const Calibration *c);
/* Accepts null, and newer nodes. */
Role role_of(const Calibration *c, const Node *n);
/* Whether the node, and what only moves its results, hands floats on. */
bool reads_floats(const Calibration *c, const Node *n);
/* The next part of the node's kernel, or null. */
Node *trailing_node(const Calibration *c, const Node *n);
/* The first part of it. Accepts null. */
const Node *kernel_start(const Calibration *c, const Node *n);
/* Whether an integer kernel makes the value, and whether one makes or reads it. */
bool is_made_on_grid(const Calibration *c, const Value *v);
bool gets_grid(const Calibration *c, const Value *v);
/* Whether the node has constant f32 weights, and a constant bias if any. */
bool has_plain_weights(const Node *n);
/* How many of the node's first inputs hold the elements that it computes on. */
int data_input_count(const Node *n);
/* Whether the op's results have bounds of their own, which fix its grid. */
bool has_fixed_grid(const Node *n);

/* ranges.c */

/* Fills `ranges` and `means`, and chooses `fitting`. */
void measure_ranges(Calibration *c);
/* The mean of each channel of a layer's result. */
void channel_means(Arena *a, const Node *n, const Tensor *result, float *means);
/* Whether it holds numbers that stand for minus infinity, as attention masks and the pads of a max pool do. */
bool holds_mask(const Range *r);
/* The grid that loses least of what matters; unless `clips`, it holds the extremes of that. */
Grid choose_grid(const Calibration *c, const Value *v, bool clips);
/* For a constant. */
Grid grid_holding(const Calibration *c, const Range *r);
/* The squared error that the grid makes, as a share of the elements' squares. */
double relative_error(const Range *r, Grid g);

/* saturation.c */

/* The value's readers make the same of all that lies beyond an end of this interval. It holds 0. */
Interval what_matters(const Calibration *c, const Value *v);

/* placing.c */

/* Fills `grids`, for the roles. */
void choose_grids(Calibration *c);
/* Rounds the node's constant operands, other than a layer's. */
void quantize_constants(Calibration *c, Node *n);
/* Puts a pair between a value that has a grid, and its readers. */
void add_pair(Calibration *c, Value *v);
/* Does both to the whole graph. */
void add_pairs(Calibration *c);

/* layer.c */

/* Rounds each layer's weights, the first time, and corrects its bias, given the layers before it. The weights are then
 * constants that the evaluator takes fast, until `store_layers` puts each behind its DequantizeLinear. */
void fit_layers(Calibration *c);
void store_layers(Calibration *c);
/* Gives a layer the weights that an earlier fit has rounded. */
void use_rounded_weights(Calibration *c, Node *n);
/* The largest magnitude of its integers. */
int weight_limit(const Calibration *c, const Node *n);

/* trials.c */

/* Quantizes the graph by the first plan that reaches the goal, or refuses. */
void search_plans(Calibration *c);

/* equalize.c */

/* Evens out the ranges of channels, by exact rewrites. Returns the new nodes that have to stay in float. */
typedef VEC(Node *) Nodes;
Nodes equalize(Calibration *c);

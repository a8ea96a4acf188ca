/* Quantization. A quantized model is a float model whose activations pass through QuantizeLinear/DequantizeLinear
 * pairs, and whose weights come out of a DequantizeLinear. Sources arrive in that form, and calibration produces it.
 * It computes the right values as it stands; a target makes an integer kernel of each op that it finds between pairs.
 */
#pragma once

#include "ops/query/grid.h"
#include "passes/quant/weights.h"
#include "passes/target.h"

/* What a target's integer kernels want from calibration. */
struct Quantizer {
    DTypes activations; /* what it honours as `--quantize` */
    DType carrier;      /* I8 or U8: the dtype of 8-bit activations */
    int weight_limit;   /* the largest magnitude of a weight, but for depthwise layers */
    bool symmetric;     /* activations have no zero point */
    bool layers_only;   /* only the inputs of layers are quantized, and ports never are */
    bool gives_floats;  /* a matrix product can give floats, so its result needs no grid */
    /* It is for a device on which a float node costs a trip to the CPU, and that has a kernel for HardSwish. */
    bool is_for_accelerator;
    bool (*takes_layer)(const Node *n); /* null for all */
    /* Whether it takes the layer, but more slowly than in float. Only quantized ports then need it. May be null. */
    bool (*is_slow)(const Node *n);
    /* Whether the model is of the target's own format, so that its quantized nodes stay as they are. May be null. */
    bool (*keeps_spelling)(const Model *m);
};

/* Integer kernels fail on an average whose grid is finer than its input's by more than this. */
enum { LARGEST_POOL_RATIO = 250 };

/* Whether the node's results are elements of its first input, so that they stay on its grid. Accepts null. */
bool only_moves(const Node *n);
/* The value whose elements `v` holds, up to a few moves earlier. */
const Value *before_moves(const Value *v);
static inline Node *pair_before(const Value *v) { return producer(before_moves(v), &op_FakeQuantize); }

/* The outputs of a copy of `n` whose first input is `x`. */
Values on_other_input(Builder *b, const Node *n, Value *x);

static inline bool multiplies_integers(const Node *n) { return n->op == &op_MatMulInteger || n->op == &op_ConvInteger; }

/* The nearest of the grid's integers to each element. */
Quantized quantized_on(Arena *a, const Tensor *t, Grid g);
/* A bias on the grid of a layer's sums, as i32 or i64. False where it would overflow. */
bool quantized_bias(Arena *a, const Tensor *bias, Grid input, Floats weight_scales, DType dtype, Quantized *q);

/* A Transpose or a reshape of quantized weights becomes a view of their integers. */
extern const Rule weight_view_rules[];

/* What `--quantized-ports` makes of the inputs, or of the outputs; NO_DTYPE where they stay as they are. */
DType quantized_port_dtype(const Options *options, bool outputs);

/* Then no float op is to remain. */
bool has_integer_ports(const Job *job);

/* Whether `--keep-float` names it. */
bool is_kept_float(const Job *job, const Node *n);

/* What calibration has done, for the summary. */
typedef struct {
    const char *name; /* of an output, or of a part of one */
    double cosine;
} Closeness;

struct Calibrated {
    double goal;
    int64_t layers, samples_aside; /* those that are quantized, and those that were only measured on */
    Strings kept;                  /* the nodes that stay in float for the sake of the goal */
    VEC(Closeness) measures;
};

/* Whether the options fit each other, and a target that writes files. */
void check_quantization_options(Job *job);
/* It follows simplification. */
extern const Pass quantize_pass;

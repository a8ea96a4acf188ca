#include "ops/recurrent.h"

#include "ops/nn_shared.h"

#include <strings.h>

enum { FORWARD, REVERSE, BIDIRECTIONAL };
static const char *const DIRECTIONS[] = {"forward", "reverse", "bidirectional", NULL};

typedef struct {
    int gates, activation_count;
    const char *activations[3];
} Cell;

typedef struct {
    const char *name;
    const Op *op;
    int parameters; /* how many of alpha and beta it takes */
    double alpha, beta;
} Activation;

static const Activation ACTIVATIONS[] = {
    {"Sigmoid", &op_Sigmoid},
    {"Tanh", &op_Tanh},
    {"Relu", &op_Relu},
    {"Softsign", &op_Softsign},
    {"Softplus", &op_Softplus},
    {"LeakyRelu", &op_LeakyRelu, 1, 0.01},
    {"ThresholdedRelu", &op_ThresholdedRelu, 1, 1},
    {"Elu", &op_Elu, 1, 1},
    {"HardSigmoid", &op_HardSigmoid, 2, 0.2, 0.5},
    {"Affine", NULL, 2, 1, 0},
    {"ScaledTanh", &op_Tanh, 2, 1, 1},
};

/* The activations of all directions form one list. Null where the name is unknown. */
static const Activation *activation_at(const Node *n, int index) {
    const Cell *cell = n->op->data;
    Attrs given = attr_of(n, "activations")->list;
    if (given.count && (index >= given.count || given.at[index].kind != ATTR_STRING)) return NULL;
    const char *name = given.count ? given.at[index].s : cell->activations[index % cell->activation_count];
    for (int i = 0; i < COUNT_OF(ACTIVATIONS); i++)
        if (strcasecmp(ACTIVATIONS[i].name, name) == 0) return &ACTIVATIONS[i];
    return NULL;
}

static Value *optional_input(const Node *n, int input) { return input < n->in_count ? n->in[input] : NULL; }

Recurrence recurrence_of(const Node *n) {
    const Cell *cell = n->op->data;
    int direction = attr_choice(n, "direction", DIRECTIONS);
    bool batch_first = attr_int(n, "layout");
    Recurrence r = {
        .gates = cell->gates,
        .directions = direction == BIDIRECTIONAL ? 2 : 1,
        .backward = direction == REVERSE,
        .batch_first = batch_first,
        .plain = !has_attr(n, "clip") && !attr_int(n, "input_forget") && !n->in[RNN_LENGTHS] &&
                 !optional_input(n, RNN_PEEPHOLES),
        .steps = dim_at(n->in[RNN_X], batch_first),
        .batch = dim_at(n->in[RNN_X], !batch_first),
        .hidden = has_attr(n, "hidden_size") ? dim_of(attr_int(n, "hidden_size")) : dim_at(n->in[RNN_R], 2),
    };
    for (int i = 0; i < r.directions * cell->activation_count; i++) {
        const Activation *a = activation_at(n, i);
        r.plain &= a && same_text(a->name, cell->activations[i % cell->activation_count]);
    }
    return r;
}

static void recurrent_shape(Infer *s) {
    const Cell *cell = s->node->op->data;
    if (!expect_rank(s, RNN_X, 3, 3) || !expect_choice(s, "direction", DIRECTIONS) ||
        !expect_at_least(s, "hidden_size", 1))
        return;
    Recurrence r = recurrence_of(s->node);
    for (int i = 0; i < r.directions * cell->activation_count; i++)
        if (!activation_at(s->node, i)) reject(s, "activation %d is missing or unknown", i);
    Dim directions = dim_of(r.directions), rows = dim_times(r.hidden, r.gates);
    Dim state[] = {r.batch_first ? r.batch : directions, r.batch_first ? directions : r.batch, r.hidden};
    EXPECT_SIZES(s, RNN_W, directions, rows, dim_at(s->in[RNN_X], 2));
    EXPECT_SIZES(s, RNN_R, directions, rows, r.hidden);
    EXPECT_SIZES(s, RNN_B, directions, dim_times(rows, 2));
    EXPECT_SIZES(s, RNN_LENGTHS, r.batch);
    if (optional_input(s->node, RNN_PEEPHOLES)) EXPECT_SIZES(s, RNN_PEEPHOLES, directions, dim_times(r.hidden, 3));
    for (int i = 1; i < s->node->out_count; i++) {
        expect_sizes(s, RNN_INITIAL_H + i - 1, 3, state);
        set_shape(s, i, 3, state);
    }
    if (r.batch_first)
        SET_SIZES(s, 0, r.batch, r.steps, directions, r.hidden);
    else
        SET_SIZES(s, 0, r.steps, directions, r.batch, r.hidden);
}

static Dim recurrent_flops(const Node *n) {
    Recurrence r = recurrence_of(n);
    return dim_times(dim_mul(dim_mul(r.steps, r.batch), dim_add(count_of(n->in[RNN_W]), count_of(n->in[RNN_R]))), 2);
}

// MORE

#define RECURRENT_INPUTS "x: T, w: T, r: T, b?: T, sequence_lens?: i32, initial_h?: T"
#define RECURRENT_ATTRIBUTES                                                                                           \
    "activation_alpha?: floats, activation_beta?: floats, activations?: list, clip?: float, "                          \
    "direction: string = \"forward\", hidden_size?: int, layout: int = 0"

static const Cell LSTM = {4, 3, {"Sigmoid", "Tanh", "Tanh"}}, GRU = {3, 2, {"Sigmoid", "Tanh"}}, RNN = {1, 1, {"Tanh"}};

DEFINE_OP(LSTM,
          "(" RECURRENT_INPUTS ", initial_c?: T, p?: T) {" RECURRENT_ATTRIBUTES ", input_forget: int = 0} "
          "-> T?, T?, T?; T: float",
          .shape = recurrent_shape, .data = &LSTM, .flops = recurrent_flops);
DEFINE_OP(GRU, "(" RECURRENT_INPUTS ") {" RECURRENT_ATTRIBUTES ", linear_before_reset: int = 0} -> T?, T?; T: float",
          .shape = recurrent_shape, .data = &GRU, .flops = recurrent_flops);
DEFINE_OP(RNN, "(" RECURRENT_INPUTS ") {" RECURRENT_ATTRIBUTES "} -> T?, T?; T: float", .shape = recurrent_shape,
          .data = &RNN, .flops = recurrent_flops);

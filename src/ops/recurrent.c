#include "ops/recurrent.h"

#include "ops/nn_shared.h"
#include "ops/steps.h"

enum { FORWARD, REVERSE, BIDIRECTIONAL };
static const char *const DIRECTIONS[] = {"forward", "reverse", "bidirectional", NULL};

typedef struct {
    int gates, activation_count;
    const char *activations[3];
    StepFn *step;
} Cell;

typedef struct {
    const char *name;
    const Op *op;
    int parameters; /* how many of alpha and beta it takes */
    double alpha, beta;
} Activation;

static const Activation ACTIVATIONS[] = {
    {.name = "Sigmoid", .op = &op_Sigmoid},
    {.name = "Tanh", .op = &op_Tanh},
    {.name = "Relu", .op = &op_Relu},
    {.name = "Softsign", .op = &op_Softsign},
    {.name = "Softplus", .op = &op_Softplus},
    {.name = "LeakyRelu", .op = &op_LeakyRelu, .parameters = 1, .alpha = 0.01},
    {.name = "ThresholdedRelu", .op = &op_ThresholdedRelu, .parameters = 1, .alpha = 1},
    {.name = "Elu", .op = &op_Elu, .parameters = 1, .alpha = 1},
    {.name = "HardSigmoid", .op = &op_HardSigmoid, .parameters = 2, .alpha = 0.2, .beta = 0.5},
    {.name = "Affine", .parameters = 2, .alpha = 1, .beta = 0},
    {.name = "ScaledTanh", .op = &op_Tanh, .parameters = 2, .alpha = 1, .beta = 1},
};

/* The activations of all directions form one list. Null where the name is unknown. */
static const Activation *activation_at(const Node *n, int index) {
    const Cell *cell = n->op->data;
    Attrs given = attr_of(n, "activations")->list;
    if (given.count && (index >= given.count || given.at[index].kind != ATTR_STRING)) return NULL;
    const char *name = given.count ? given.at[index].s : cell->activations[index % cell->activation_count];
    for (int i = 0; i < COUNT_OF(ACTIVATIONS); i++)
        if (same_in_any_case(ACTIVATIONS[i].name, name)) return &ACTIVATIONS[i];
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
        .plain = !has_attr(n, "clip") && !attr_if_any(n, "input_forget")->i && !n->in[RNN_LENGTHS] &&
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

/* One direction of a node. */
typedef struct {
    const Node *node;
    int direction, states;
    Value *weights,
        *hidden_weights; /* `r`, transposed. The second is a GRU's last gate, where that waits for the reset */
    Value *hidden_bias;  /* what a GRU's reset gate also scales */
    Value *peepholes[3];
    Value *hidden; /* the size */
} Direction;

static double parameter_at(const Node *n, const char *name, int index, double absent) {
    Floats given = attr_floats(n, name);
    return index < given.count ? given.at[index] : absent;
}

/* The lists of alphas and betas hold one for each activation that takes one. */
static Value *activate(Builder *b, const Direction *d, int which, Value *x) {
    const Node *n = d->node;
    int index = d->direction * ((const Cell *)n->op->data)->activation_count + which, alphas = 0, betas = 0;
    for (int i = 0; i < index; i++) {
        alphas += activation_at(n, i)->parameters > 0;
        betas += activation_at(n, i)->parameters > 1;
    }
    const Activation *a = activation_at(n, index);
    if (!a->parameters) return APPLY(b, a->op, x);
    double alpha = parameter_at(n, "activation_alpha", alphas, a->alpha),
           beta = parameter_at(n, "activation_beta", betas, a->beta);
    if (!a->op) return Add(b, Mul(b, x, alpha), beta);
    if (a->op == &op_Tanh) return Mul(b, Tanh(b, Mul(b, x, beta)), alpha);
    return APPLY(b, a->op, x, ATTR("alpha", alpha), a->parameters > 1 ? ATTR("beta", beta) : (Attr){"beta"});
}

static Value *gate(Builder *b, const Direction *d, int which, Value *x) {
    double clip = attr_float(d->node, "clip");
    return activate(b, d, which, has_attr(d->node, "clip") ? Clip(b, x, -clip, clip) : x);
}

/* That many gates' part of the last axis. */
static Value *gates_of(Builder *b, const Direction *d, Value *x, int first, int count) {
    return x ? slice_axis(b, x, -1, Mul(b, d->hidden, first), Mul(b, d->hidden, first + count), 1) : NULL;
}

/* A sequence that has ended keeps its states, and gives zeros. */
static void finish_step(Builder *b, const Direction *d, Value *const *in, Value **out) {
    out[d->states] = out[0];
    if (!d->node->in[RNN_LENGTHS]) return;
    Value *live = in[d->states + 1];
    out[d->states] = Where(b, live, out[0], 0);
    for (int i = 0; i < d->states; i++) out[i] = Where(b, live, out[i], in[i]);
}

static void rnn_step(Builder *b, const void *state, Value *const *in, Value **out) {
    const Direction *d = state;
    out[0] = gate(b, d, 0, Add(b, in[1], MatMul(b, in[0], d->weights)));
    finish_step(b, d, in, out);
}

static void gru_step(Builder *b, const void *state, Value *const *in, Value **out) {
    const Direction *d = state;
    Value *h = in[0], *x = in[1], *recurrent = MatMul(b, h, d->weights);
    Value *both = gate(b, d, 0, Add(b, gates_of(b, d, x, 0, 2), gates_of(b, d, recurrent, 0, 2)));
    Value *update = gates_of(b, d, both, GRU_UPDATE, 1), *reset = gates_of(b, d, both, GRU_RESET, 1);
    Value *remembered = d->hidden_weights
                            ? MatMul(b, Mul(b, reset, h), d->hidden_weights)
                            : Mul(b, reset, plus_optional(b, gates_of(b, d, recurrent, GRU_HIDDEN, 1), d->hidden_bias));
    Value *candidate = gate(b, d, 1, Add(b, gates_of(b, d, x, GRU_HIDDEN, 1), remembered));
    out[0] = Add(b, candidate, Mul(b, update, Sub(b, h, candidate)));
    finish_step(b, d, in, out);
}

static Value *lstm_gate(Builder *b, const Direction *d, Value *sums, int which, Value *cell) {
    Value *sum = gates_of(b, d, sums, which, 1);
    return gate(b, d, 0, d->peepholes[which] ? Add(b, sum, Mul(b, cell, d->peepholes[which])) : sum);
}

static void lstm_step(Builder *b, const void *state, Value *const *in, Value **out) {
    const Direction *d = state;
    Value *sums = Add(b, in[2], MatMul(b, in[0], d->weights)), *input = lstm_gate(b, d, sums, LSTM_INPUT, in[1]);
    Value *forget = attr_int(d->node, "input_forget") ? Sub(b, 1, input) : lstm_gate(b, d, sums, LSTM_FORGET, in[1]);
    out[1] = Add(b, Mul(b, forget, in[1]), Mul(b, input, gate(b, d, 1, gates_of(b, d, sums, LSTM_CELL, 1))));
    out[0] = Mul(b, lstm_gate(b, d, sums, LSTM_OUTPUT, out[1]), activate(b, d, 2, out[1]));
    finish_step(b, d, in, out);
}

/* This direction's part of an input; null where that is absent. */
static Value *part_of(Builder *b, const Direction *d, int input, int axis) {
    Value *v = optional_input(d->node, input);
    return v ? to_working_dtype(b, select_index(b, v, axis, d->direction)) : NULL;
}

static Direction direction_of(Builder *b, const Node *n, int index) {
    Direction d = {.node = n, .direction = index, .states = n->out_count - 1, .hidden = size_value(b, n->in[RNN_R], 2)};
    d.weights = swap_axes(b, part_of(b, &d, RNN_R, 0), 0, 1);
    for (int i = 0; i < COUNT_OF(d.peepholes); i++)
        d.peepholes[i] = gates_of(b, &d, part_of(b, &d, RNN_PEEPHOLES, 0), i, 1);
    if (n->op == &op_GRU && attr_int(n, "linear_before_reset")) {
        d.hidden_bias = gates_of(b, &d, part_of(b, &d, RNN_B, 0), 3 + GRU_HIDDEN, 1);
    } else if (n->op == &op_GRU) {
        d.hidden_weights = gates_of(b, &d, d.weights, GRU_HIDDEN, 1);
        d.weights = gates_of(b, &d, d.weights, 0, 2);
    }
    return d;
}

/* What the inputs and the biases add to the gates, for all steps at once. */
static Value *project_inputs(Builder *b, const Direction *d, Value *x, int gates) {
    Value *sums = MatMul(b, x, swap_axes(b, part_of(b, d, RNN_W, 0), 0, 1)), *bias = part_of(b, d, RNN_B, 0);
    if (!bias) return sums;
    Value *recurrent = gates_of(b, d, bias, gates, d->hidden_bias ? gates - 1 : gates);
    if (d->hidden_bias) recurrent = pad_along(b, recurrent, 0, scalar_int(b, I64, 0), d->hidden, 0);
    return Add(b, sums, Add(b, gates_of(b, d, bias, 0, gates), recurrent));
}

/* The last states, then every step's hidden state. */
static Values run_direction(Builder *b, const Node *n, const Recurrence *r, Value *x, int index) {
    Direction d = direction_of(b, n, index);
    Value *states[2], *lengths = n->in[RNN_LENGTHS], *sequences[2] = {project_inputs(b, &d, x, r->gates)};
    for (int i = 0; i < d.states; i++) {
        states[i] = part_of(b, &d, RNN_INITIAL_H + i, r->batch_first);
        if (!states[i]) states[i] = filled(b, dtype_of(x), SIZES(b, size_value(b, x, 1), d.hidden), 0);
    }
    if (lengths)
        sequences[1] =
            Less(b, pad_rank_back(b, iota(b, size_value(b, x, 0)), 3), pad_rank_back(b, cast_to(b, lengths, I64), 2));
    const Cell *cell = n->op->data;
    return build_steps(b, &(Steps){.states = {states, d.states},
                                   .sequences = {sequences, lengths ? 2 : 1},
                                   .results = 1,
                                   .backward = r->backward || index,
                                   .step = cell->step,
                                   .state = &d});
}

static Value *recurrent(Builder *b, Node *n) {
    if (!inputs_are_known(b, n)) return NULL;
    Recurrence r = recurrence_of(n);
    Value *x = to_working_dtype(b, r.batch_first ? swap_axes(b, n->in[RNN_X], 0, 1) : n->in[RNN_X]), *results[3][2];
    int states = n->out_count - 1;
    for (int index = 0; index < r.directions; index++) {
        Values run = run_direction(b, n, &r, x, index);
        for (int i = 0; i <= states; i++) results[i][index] = cast_to(b, run.at[i], dtype_of(n->in[RNN_X]));
    }
    for (int i = 0; i < states; i++)
        also_replace(b, n->out[1 + i], stack(b, (Values){results[i], r.directions}, r.batch_first));
    Value *y = stack(b, (Values){results[states], r.directions}, 1);
    return r.batch_first ? permute(b, y, INTS(2, 0, 1, 3)) : y;
}

#define RECURRENT_INPUTS "x: T, w: T, r: T, b?: T, sequence_lens?: i32, initial_h?: T"
#define RECURRENT_ATTRIBUTES                                                                                           \
    "activation_alpha?: floats, activation_beta?: floats, activations?: list, clip?: float, "                          \
    "direction: string = \"forward\", hidden_size?: int, layout: int = 0"

static const Cell LSTM = {
    .gates = 4, .activation_count = 3, .activations = {"Sigmoid", "Tanh", "Tanh"}, .step = lstm_step};
static const Cell GRU = {.gates = 3, .activation_count = 2, .activations = {"Sigmoid", "Tanh"}, .step = gru_step};
static const Cell RNN = {.gates = 1, .activation_count = 1, .activations = {"Tanh"}, .step = rnn_step};

DEFINE_OP(LSTM,
          "(" RECURRENT_INPUTS ", initial_c?: T, p?: T) {" RECURRENT_ATTRIBUTES ", input_forget: int = 0} "
          "-> T?, T?, T?; T: float",
          .shape = recurrent_shape, .decompose = recurrent, .data = &LSTM, .flops = recurrent_flops);
DEFINE_OP(GRU, "(" RECURRENT_INPUTS ") {" RECURRENT_ATTRIBUTES ", linear_before_reset: int = 0} -> T?, T?; T: float",
          .shape = recurrent_shape, .decompose = recurrent, .data = &GRU, .flops = recurrent_flops);
DEFINE_OP(RNN, "(" RECURRENT_INPUTS ") {" RECURRENT_ATTRIBUTES "} -> T?, T?; T: float", .shape = recurrent_shape,
          .decompose = recurrent, .data = &RNN, .flops = recurrent_flops);

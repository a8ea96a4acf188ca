/* Recurrent layers and their cells. */
#include "aten/lower/nn.h"

typedef struct {
    int gates, states;
    int64_t order[4];       /* PyTorch's gate for each of ONNX's */
    const char *activation; /* where that is not the op's default */
} Cell;

static const Cell TANH = {.gates = 1, .states = 1, .order = {0}},
                  RELU = {.gates = 1, .states = 1, .order = {0}, .activation = "Relu"},
                  GRU = {.gates = 3, .states = 1, .order = {1, 0, 2}},
                  LSTM = {.gates = 4, .states = 2, .order = {0, 3, 1, 2}};

/* Of one layer in one direction. The biases and the projection may be null. */
typedef struct {
    Value *input, *hidden, *input_bias, *hidden_bias, *projection;
} Weights;

static Values split_gates(Builder *b, Value *x, const Cell *cell) {
    return OUTPUTS(b, cell->gates, Split, x, ATTR("axis", rank_of(x) - 1), ATTR("num_outputs", cell->gates));
}

/* One step, from the input's share of the gates. `state` is h and, for an LSTM, c. */
static void advance(Builder *b, const Cell *cell, Weights w, Value *from_input, Value **state) {
    Value *from_hidden = linear(b, state[0], w.hidden, w.hidden_bias);
    if (cell == &GRU) {
        Values x = split_gates(b, from_input, cell), h = split_gates(b, from_hidden, cell);
        Value *reset = Sigmoid(b, Add(b, x.at[0], h.at[0])), *update = Sigmoid(b, Add(b, x.at[1], h.at[1]));
        Value *fresh = Tanh(b, Add(b, x.at[2], Mul(b, reset, h.at[2])));
        state[0] = Add(b, fresh, Mul(b, update, Sub(b, state[0], fresh)));
    } else if (cell == &LSTM) {
        Values g = split_gates(b, Add(b, from_input, from_hidden), cell);
        state[1] = Add(b, Mul(b, Sigmoid(b, g.at[1]), state[1]), Mul(b, Sigmoid(b, g.at[0]), Tanh(b, g.at[2])));
        state[0] = Mul(b, Sigmoid(b, g.at[3]), Tanh(b, state[1]));
        if (w.projection) state[0] = linear(b, state[0], w.projection, NULL);
    } else {
        state[0] = APPLY(b, cell == &RELU ? &op_Relu : &op_Tanh, Add(b, from_input, from_hidden));
    }
}

static void read_state(Builder *b, Call *c, const Cell *cell, Value **state) {
    Values given = cell == &LSTM ? arg_list(c, "hx") : VALUES(arg(c, "hx"));
    if (given.count != cell->states) refuse(b, "it takes %d states", cell->states);
    for (int i = 0; i < cell->states; i++) state[i] = failed(b->cx) ? b->model->poison : given.at[i];
}

static Value *lower_cell(Builder *b, Call *c) {
    const Cell *cell = c->row->data;
    Weights w = {.hidden = arg(c, "w_hh"), .hidden_bias = optional_arg(c, "b_hh")};
    Value *state[2];
    read_state(b, c, cell, state);
    advance(b, cell, w, linear(b, arg(c, "input"), arg(c, "w_ih"), optional_arg(c, "b_ih")), state);
    return results(c, (Values){state, cell->states});
}

/* One layer. It takes (time, batch, feature), and its states are (direction, batch, feature). */
typedef struct {
    const Op *op;
    const Cell *cell;
    int directions;
    Weights weights[2];
    Value *state[2];
} Layer;

static Value *in_onnx_order(Builder *b, Value *x, const Cell *cell) {
    Value *gates[4], *size = Div(b, size_value(b, x, 0), cell->gates);
    for (int i = 0; i < cell->gates; i++)
        gates[i] = slice_axis(b, x, 0, Mul(b, size, cell->order[i]), Mul(b, size, cell->order[i] + 1), 1);
    return concat(b, (Values){gates, cell->gates}, 0);
}

static Attrs layer_attrs(Builder *b, const Layer *l) {
    Attr *attrs = NEW(b->arena, Attr, 3), *activations = NEW(b->arena, Attr, 2);
    attrs[0] = ATTR("hidden_size", size_at(l->weights[0].hidden, 1));
    attrs[1] = ATTR("direction", l->directions == 2 ? "bidirectional" : "forward");
    if (l->cell == &GRU) attrs[2] = ATTR("linear_before_reset", 1);
    if (l->cell->activation) {
        activations[0] = activations[1] = ATTR(NULL, l->cell->activation);
        attrs[2] = ATTR("activations", (Attrs){activations, l->directions});
    }
    return (Attrs){attrs, attrs[2].name ? 3 : 2};
}

static Value *whole_layer(Builder *b, Layer *l, Value *x) {
    Value *input[2], *hidden[2], *bias[2];
    int count = l->directions;
    for (int d = 0; d < count; d++) {
        Weights w = l->weights[d];
        input[d] = in_onnx_order(b, w.input, l->cell);
        hidden[d] = in_onnx_order(b, w.hidden, l->cell);
        if (w.input_bias)
            bias[d] =
                concat(b, VALUES(in_onnx_order(b, w.input_bias, l->cell), in_onnx_order(b, w.hidden_bias, l->cell)), 0);
    }
    Values in =
        VALUES(x, stack(b, (Values){input, count}, 0), stack(b, (Values){hidden, count}, 0),
               l->weights[0].input_bias ? stack(b, (Values){bias, count}, 0) : NULL, NULL, l->state[0], l->state[1]);
    Values out = build_values(b, l->op, in, layer_attrs(b, l), 1 + l->cell->states);
    for (int i = 0; i < l->cell->states; i++) l->state[i] = out.at[i + 1];
    return count == 1 ? Squeeze(b, out.at[0], INTS(1)) : merge_axes(b, swap_axes(b, out.at[0], 1, 2), 2, 4);
}

/* The last h and c of one direction, and h at every step. */
static Values scan_direction(Builder *b, const Layer *l, Value *x, int direction) {
    Weights w = l->weights[direction];
    Value *gates = linear(b, x, w.input, w.input_bias), *first[2], *state[2];
    Builder body = builder_for_body(b);
    for (int i = 0; i < 2; i++) {
        first[i] = select_index(b, l->state[i], 0, direction);
        state[i] = graph_add_input(body.graph, *first[i]->type, NULL);
    }
    advance(&body, l->cell, w, graph_add_input(body.graph, *select_index(b, gates, 0, 0)->type, NULL), state);
    Value *copy = OP(&body, Identity, state[0]);
    if (!failed(b->cx)) graph_set_outputs(body.graph, VALUES(state[0], state[1], copy));
    return OUTPUTS(b, 3, Scan, first[0], first[1], gates, ATTR("body", body.graph), ATTR("num_scan_inputs", 1),
                   ATTR("scan_input_directions", INTS(direction)), ATTR("scan_output_directions", INTS(direction)));
}

/* The LSTM op has no projection. */
static Value *projected_layer(Builder *b, Layer *l, Value *x) {
    Value *out[3][2];
    for (int d = 0; d < l->directions; d++) {
        Values scanned = scan_direction(b, l, x, d);
        for (int i = 0; i < 3; i++) out[i][d] = scanned.at[i];
    }
    for (int i = 0; i < 2; i++) l->state[i] = stack(b, (Values){out[i], l->directions}, 0);
    return concat(b, (Values){out[2], l->directions}, 2);
}

static Weights read_weights(Value *const *at, int64_t count) {
    Weights w = {.input = at[0], .hidden = at[1], .projection = count % 2 ? at[count - 1] : NULL};
    if (count >= 4) {
        w.input_bias = at[2];
        w.hidden_bias = at[3];
    }
    return w;
}

/* The last layer's output; `last` gets the final states. */
static Value *run_layers(Builder *b, Call *c, Value *x, Value **last) {
    Layer l = {.op = c->row->op, .cell = c->row->data, .directions = arg_bool(c, "bidirectional") ? 2 : 1};
    Values params = arg_list(c, "params");
    int64_t layers = arg_int(c, "num_layers"), each = layers > 0 ? params.count / layers / l.directions : 0;
    if (each / 2 != 1 + arg_bool(c, "has_biases") || (each % 2 && l.cell != &LSTM))
        return refuse(b, "its count of weights does not fit its layers");
    double dropout = arg_float(c, "dropout") * arg_bool(c, "train");
    Value *first[2], **finals = NEW(b->arena, Value *, 2 * layers);
    read_state(b, c, l.cell, first);
    for (int64_t k = 0; k < layers; k++) {
        for (int d = 0; d < l.directions; d++)
            l.weights[d] = read_weights(params.at + (k * l.directions + d) * each, each);
        for (int i = 0; i < l.cell->states; i++)
            l.state[i] = slice_ints(b, first[i], 0, k * l.directions, (k + 1) * l.directions, 1);
        x = (each % 2 ? projected_layer : whole_layer)(b, &l, drop_out(b, x, k ? dropout : 0));
        for (int i = 0; i < l.cell->states; i++) finals[i * layers + k] = l.state[i];
    }
    for (int i = 0; i < l.cell->states; i++) last[i] = concat(b, (Values){finals + i * layers, (int)layers}, 0);
    return x;
}

static Value *time_first(Builder *b, Call *c, Value *x) {
    return arg_bool(c, "batch_first") ? swap_axes(b, x, 0, 1) : x;
}

static Value *lower_layers(Builder *b, Call *c) {
    Value *out[3] = {0};
    out[0] = time_first(b, c, run_layers(b, c, time_first(b, c, arg(c, "input")), out + 1));
    return results(c, (Values){out, out[2] ? 3 : 2});
}

const Lowering recurrent_lowerings[] = {
    {.calls = "rnn_tanh.input", .lower = lower_layers, .op = &op_RNN, .data = &TANH},
    {.calls = "rnn_relu.input", .lower = lower_layers, .op = &op_RNN, .data = &RELU},
    {.calls = "gru.input", .lower = lower_layers, .op = &op_GRU, .data = &GRU},
    {.calls = "lstm.input", .lower = lower_layers, .op = &op_LSTM, .data = &LSTM},
    {.calls = "rnn_tanh_cell", .lower = lower_cell, .data = &TANH},
    {.calls = "rnn_relu_cell", .lower = lower_cell, .data = &RELU},
    {.calls = "gru_cell", .lower = lower_cell, .data = &GRU},
    {.calls = "lstm_cell", .lower = lower_cell, .data = &LSTM},
    {0},
};

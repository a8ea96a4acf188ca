/* LSTM, GRU and RNN layers. Each runs one sequence, so a batch comes first and is ncnn's own. */
#include "ops/recurrent.h"
#include "passes/simplify/tables.h"
#include "write/ncnn/rules.h"

enum { MOST_GATES = 4 };

/* Which of the core op's gates each of ncnn's is. */
static const int *gate_order(const Recurrence *r) {
    static const int ORDERS[][MOST_GATES] = {
        [1] = {0}, [3] = {GRU_RESET, GRU_UPDATE, GRU_HIDDEN}, [4] = {LSTM_INPUT, LSTM_FORGET, LSTM_OUTPUT, LSTM_CELL}};
    return ORDERS[r->gates];
}

static bool has_layer(const Node *n) {
    return recurrence_of(n).plain && is_constant(n->in[RNN_W]) && is_constant(n->in[RNN_R]) &&
           (!n->in[RNN_B] || is_constant(n->in[RNN_B])) && (n->op != &op_GRU || attr_int(n, "linear_before_reset"));
}

static bool fits_recurrent(Arena *a, const Node *n) {
    (void)a;
    return has_layer(n) && recurrence_of(n).batch_first;
}

Value *put_batch_first(Builder *b, Node *n) {
    if (!has_layer(n) || recurrence_of(n).batch_first) return NULL;
    Value **in = COPY(b->arena, Value *, n->in, n->in_count);
    for (int i = 0; i < n->in_count; i++)
        if (in[i] && (i == RNN_X || i >= RNN_INITIAL_H)) in[i] = swap_axes(b, in[i], 0, 1);
    Values out =
        build_operands(b, n->op, n->out_count, OPERANDS(((Values){in, n->in_count}), n->attrs, ATTR("layout", 1)));
    for (int i = 1; i < n->out_count; i++) also_replace(b, n->out[i], swap_axes(b, out.at[i], 0, 1));
    return move_axis(b, out.at[0], 0, 2);
}

static void add_gates(Plan *p, Layer *l, const Recurrence *r, const Tensor *weights) {
    Tensor parts[2 * MOST_GATES];
    for (int i = 0; i < r->directions * r->gates; i++) {
        Tensor direction = tensor_slice(p->arena, weights, 0, i / r->gates, 1, 1);
        parts[i] =
            tensor_slice(p->arena, &direction, 1, gate_order(r)[i % r->gates] * r->hidden.value, r->hidden.value, 1);
    }
    add_weights(p, l, parts, r->directions * r->gates, true);
}

/* The two biases of a gate are summed, but for a GRU's last, which follow one another. */
static void add_biases(Plan *p, Layer *l, const Recurrence *r, const Value *given) {
    int64_t hidden = r->hidden.value, rows = r->gates == 3 ? 4 : r->gates, count = r->directions * rows * hidden;
    const double *both = given ? tensor_floats(p->arena, given->tensor) : NULL;
    double *sums = NEW(p->arena, double, count);
    for (int64_t i = 0; both && i < count; i++) {
        int64_t row = i / hidden % rows, gate = gate_order(r)[min_int(row, r->gates - 1)];
        const double *own = both + (i / hidden / rows * 2 * r->gates + gate) * hidden + i % hidden;
        bool apart = r->gates == 3 && gate == GRU_HIDDEN;
        sums[i] = (apart && row != gate ? 0 : own[0]) + (apart && row == gate ? 0 : own[r->gates * hidden]);
    }
    Tensor biases = tensor_from_floats(p->arena, F32, INTS(count), sums);
    add_weights(p, l, &biases, 1, true);
}

/* A layer takes all of its states or none, and gives them likewise. Without them, it starts from zeros. */
static void add_states(Plan *p, Layer *l, const Node *n, const Recurrence *r) {
    Shape shape = per_sample(SHAPE(r->batch, dim_of(r->directions), r->hidden));
    int states = n->out_count - 1;
    bool takes = false, gives = false;
    for (int i = 0; i < states; i++) {
        takes |= n->in[RNN_INITIAL_H + i] && largest_of(p->arena, n->in[RNN_INITIAL_H + i]) != 0;
        gives |= is_used(n->out[1 + i]);
    }
    for (int i = 0; takes && i < states; i++) {
        const Value *given = n->in[RNN_INITIAL_H + i];
        Blob *x = given ? blob_as(p, given, shape)
                        : view(p, with_scalar(p, BINARY_MUL, ones(p, count_of(n->out[1])), 0), shape);
        add_input(p, l, x);
    }
    for (int i = 0; gives && i < states; i++) define(p, n->out[1 + i], add_output(p, l, shape));
}

static Blob *emit_recurrent(Plan *p, const Node *n) {
    Recurrence r = recurrence_of(n);
    Blob *x = blob_as(p, n->in[RNN_X], per_sample(SHAPE(r.batch, r.steps, dim_at(n->in[RNN_X], 2))));
    Blob *y = apply(p, n->op->name, x, per_sample(SHAPE(r.batch, r.steps, dim_times(r.hidden, r.directions))));
    set_parameters(y->layer, "0=%d 1=%d 2=%d", (int)r.hidden.value, (int)count_of(n->in[RNN_W]).value,
                   r.directions == 2 ? 2 : r.backward);
    add_gates(p, y->layer, &r, n->in[RNN_W]->tensor);
    add_biases(p, y->layer, &r, n->in[RNN_B]);
    add_gates(p, y->layer, &r, n->in[RNN_R]->tensor);
    add_states(p, y->layer, n, &r);
    return y;
}

#define PLAIN_RECURRENCE                                                                                               \
    "ncnn's layer needs constant weights, the usual activations, and no lengths; pad the sequences to one length, "    \
    "and keep the defaults"

const Row recurrent_layers[] = {
    {.op = &op_LSTM,
     .emit = emit_recurrent,
     .fits = fits_recurrent,
     .otherwise = PLAIN_RECURRENCE,
     .needs = needs_for_batch},
    {.op = &op_GRU,
     .emit = emit_recurrent,
     .fits = fits_recurrent,
     .otherwise = PLAIN_RECURRENCE,
     .needs = needs_for_batch},
    {.op = &op_RNN,
     .emit = emit_recurrent,
     .fits = fits_recurrent,
     .otherwise = PLAIN_RECURRENCE,
     .needs = needs_for_batch},
    {0},
};

/* Branches, loops, calls and recurrent layers. */
#include "read/tflite/translate.h"

static const Graph *body_of(const Operator *o, const char *name) {
    return attr_of(o->node, name)->kind == ATTR_GRAPH ? attr_graph(o->node, name) : NULL;
}

static Value *as_condition(Builder *b, Value *x) { return cast_to(b, reshape_ints(b, x, (Ints){0}), BOOL); }

static Graph *finish_body(Builder *body, Values outputs) {
    if (!failed(body->cx)) graph_set_outputs(body->graph, outputs);
    return body->graph;
}

static Value *call(Builder *b, Operator *o) {
    Values inputs = {o->inputs, o->node->in_count};
    return give_all(o, translate_body(b, body_of(o, "decomposition_subgraph_index"), inputs, o->node->out_count));
}

static Value *branch(Builder *b, Operator *o) {
    const Graph *sources[] = {body_of(o, "then_subgraph_index"), body_of(o, "else_subgraph_index")};
    Value *condition = as_condition(b, input(o, 0));
    if (failed(b->cx)) return condition;
    Values inputs = {o->inputs + 1, o->node->in_count - 1};
    int count = o->node->out_count;
    int64_t known;
    if (known_int(b->arena, condition, &known)) return give_all(o, translate_body(b, sources[!known], inputs, count));
    Graph *bodies[COUNT_OF(sources)];
    for (int i = 0; i < COUNT_OF(sources); i++) {
        Builder inner = builder_for_body(b);
        bodies[i] = finish_body(&inner, translate_body(&inner, sources[i], inputs, count));
    }
    return give_all(o,
                    OUTPUTS(b, count, If, condition, ATTR("then_branch", bodies[0]), ATTR("else_branch", bodies[1])));
}

/* WHILE. What a body passes on unchanged is used from outside. The rest is assumed to keep its sizes, until the body
 * shows otherwise. */

typedef struct {
    const Graph *test, *step;
    Values first;
    Type *assumed;
} Repetition;

static bool is_carried(const Repetition *r, int i) { return r->step->results->in[i] != r->step->in[i]; }

static bool widen(Builder *b, Type *assumed, const Type *next) {
    if (next->rank != assumed->rank)
        refuse(b, "a tensor changes its number of axes from step to step; export the model with fixed ones");
    Dim *dims = COPY(b->arena, Dim, assumed->dims, assumed->rank);
    bool has_changed = false;
    for (int i = 0; i < assumed->rank && !failed(b->cx); i++) {
        if (dim_is_unknown(dims[i]) || dim_equal(dims[i], next->dims[i])) continue;
        dims[i] = dim_unknown();
        has_changed = true;
    }
    assumed->dims = dims;
    return has_changed;
}

/* Null where the assumptions had to change. */
static Graph *loop_body(Builder *outer, Repetition *r) {
    Builder b = builder_for_body(outer);
    int count = r->first.count, carried = 0;
    Value **inputs = COPY(b.arena, Value *, r->first.at, count), **outputs = NEW(b.arena, Value *, count + 1);
    graph_add_input(b.graph, tensor_type(I64, 0, NULL), NULL);
    graph_add_input(b.graph, tensor_type(BOOL, 0, NULL), NULL);
    for (int i = 0; i < count; i++)
        if (is_carried(r, i)) inputs[i] = graph_add_input(b.graph, r->assumed[i], NULL);
    Values next = translate_body(&b, r->step, (Values){inputs, count}, count);
    bool has_changed = false;
    for (int i = 0; i < count; i++) {
        if (!is_carried(r, i)) continue;
        outputs[++carried] = next.at[i];
        has_changed |= widen(&b, &r->assumed[i], next.at[i]->type);
    }
    if (has_changed && !failed(b.cx)) return NULL;
    outputs[0] = as_condition(&b, translate_body(&b, r->test, next, 1).at[0]);
    return finish_body(&b, (Values){outputs, carried + 1});
}

static Value *loop(Builder *b, Operator *o) {
    int count = o->node->in_count;
    Repetition r = {.test = body_of(o, "cond_subgraph_index"),
                    .step = body_of(o, "body_subgraph_index"),
                    .first = {o->inputs, count},
                    .assumed = NEW(b->arena, Type, count)};
    Value *starts = as_condition(b, translate_body(b, r.test, r.first, 1).at[0]);
    if (failed(b->cx) || !r.step || r.step->in_count != count || r.step->results->in_count != count ||
        o->node->out_count != count)
        return invalid_node(b, "its body does not fit its inputs and outputs");
    VEC(Value *) carried = {0};
    for (int i = 0; i < count; i++) {
        r.assumed[i] = *o->inputs[i]->type;
        if (is_carried(&r, i)) PUSH(b->arena, carried, o->inputs[i]);
    }
    Graph *body = NULL;
    while (!body) body = loop_body(b, &r);
    Values last = OUTPUTS(b, (int)carried.count, Loop, NULL, starts, ((Values){carried.at, (int)carried.count}),
                          ATTR("body", body));
    for (int i = 0, next = 0; i < count; i++) o->results[i] = is_carried(&r, i) ? last.at[next++] : o->inputs[i];
    return o->results[0];
}

/* LSTM. It clips its cell, which the core op does not, so it is a Scan. Its gates are the input's, the forget gate, the
 * cell's and the output's; without the first, that is 1 minus the second. */

enum {
    INPUT,
    WEIGHTS,
    RECURRENCES = 5,
    PEEPHOLES = 9,
    BIASES = 12,
    PROJECTION = 16,
    PROJECTION_BIAS,
    HIDDEN,
    CELL,
    NORMS,
    GATES = 4
};

static Value *joined_gates(Builder *b, Operator *o, int shift, int kind) {
    VEC(Value *) parts = {0};
    int first = shift + kind;
    for (int gate = !optional_input(o, shift + WEIGHTS); gate < GATES; gate++) {
        Value *part = kind == BIASES ? bias_input(o, first + gate) : input(o, first + gate);
        PUSH(b->arena, parts, part ? part : input(o, first + gate));
    }
    return concat(b, (Values){parts.at, (int)parts.count}, 0);
}

static Value *clipped(Builder *b, Value *x, double limit) { return limit > 0 ? Clip(b, x, -limit, limit) : x; }

static Value *gate(Builder *b, Value *sums, Value *cell, Value *peephole) {
    return Sigmoid(b, peephole ? Add(b, sums, Mul(b, cell, peephole)) : sums);
}

/* What it reads from outside is built by the operator's builder. Its weights are `shift` inputs further on. */
static Graph *lstm_step(Builder *outer, Operator *o, int shift, Values state, const Value *sums) {
    Builder b = builder_for_body(outer);
    Value *h = graph_add_input(b.graph, *state.at[0]->type, NULL);
    Value *c = graph_add_input(b.graph, *state.at[1]->type, NULL);
    Value *x = graph_add_input(b.graph, tensor_type(dtype_of(sums), 2, sums->type->dims + 1), NULL);
    int count = optional_input(o, shift + WEIGHTS) ? GATES : GATES - 1, peepholes = shift + PEEPHOLES;
    int64_t how = option(o, "fused_activation_function");
    Value *all = OP(&b, Gemm, h, joined_gates(outer, o, shift, RECURRENCES), x, ATTR("transB", 1));
    Value *const *end = OUTPUTS(&b, count, Split, all, ATTR("axis", 1), ATTR("num_outputs", count)).at + count;
    Value *forget = gate(&b, end[-3], c, optional_input(o, peepholes + 1));
    Value *admit = count == GATES ? gate(&b, end[-4], c, optional_input(o, peepholes)) : Sub(&b, 1, forget);
    c = clipped(&b, Add(&b, Mul(&b, forget, c), Mul(&b, admit, activation(&b, how, end[-2]))),
                real_option(o, "cell_clip"));
    h = Mul(&b, gate(&b, end[-1], c, optional_input(o, peepholes + 2)), activation(&b, how, c));
    Value *projection = optional_input(o, shift + PROJECTION);
    if (projection)
        h = clipped(&b, OP(&b, Gemm, h, projection, bias_input(o, shift + PROJECTION_BIAS), ATTR("transB", 1)),
                    real_option(o, "proj_clip"));
    return finish_body(&b, VALUES(h, c, h));
}

/* `hidden` is the input that holds its state, whose next values go to `next`. One whose weights are shifted runs
 * backwards. */
static Value *lstm_pass(Builder *b, Operator *o, int shift, int hidden, Value **next) {
    Value *x = ranked_input(o, INPUT, 2, 3);
    Values state = VALUES(ranked_input(o, hidden, 2, 2), ranked_input(o, hidden + 1, 2, 2));
    bool is_one_step = rank_of(x) == 2;
    bool turns = !is_one_step && !option(o, "time_major") && has_attr(o->node, "time_major");
    x = turns ? swap_axes(b, x, 0, 1) : pad_rank_front(b, x, 3);
    Value *sums = MatMul(b, x, swap_axes(b, joined_gates(b, o, shift, WEIGHTS), 0, 1));
    sums = Add(b, sums, joined_gates(b, o, shift, BIASES));
    if (failed(b->cx) || rank_of(sums) != 3) return invalid_node(b, "its weights do not fit its input");
    Ints direction = INTS(shift != 0);
    Values last =
        OUTPUTS(b, 3, Scan, state, sums, ATTR("body", lstm_step(b, o, shift, state, sums)), ATTR("num_scan_inputs", 1),
                ATTR("scan_input_directions", direction), ATTR("scan_output_directions", direction));
    next[0] = last.at[0];
    next[1] = last.at[1];
    return is_one_step ? last.at[0] : turns ? swap_axes(b, last.at[2], 0, 1) : last.at[2];
}

static Value *lstm(Builder *b, Operator *o) {
    if (optional_input(o, NORMS + 1) || option(o, "kernel_type") || option(o, "diagonal_recurrent_tensors") ||
        o->node->out_count != 3)
        return refuse(b, "it has norms, diagonal weights or a state that is no variable; export the layer as a loop");
    return lstm_pass(b, o, 0, HIDDEN, o->results + 1);
}

static Value *bidirectional_lstm(Builder *b, Operator *o) {
    enum { BACKWARDS = PROJECTION_BIAS, STATES = 2 * BACKWARDS + 1, SECOND_INPUT = STATES + 4 };
    int outputs = option(o, "merge_outputs") ? 1 : 2;
    if (optional_input(o, SECOND_INPUT) || o->node->out_count != outputs + 4)
        return refuse(b, "it has a second input, or a state that is no variable; export the layer as two loops");
    Value *forwards = lstm_pass(b, o, 0, STATES, o->results + outputs);
    Value *backwards = lstm_pass(b, o, BACKWARDS, STATES + 2, o->results + outputs + 2);
    if (outputs == 1) return concat(b, VALUES(forwards, backwards), -1);
    o->results[1] = backwards;
    return forwards;
}

const Translation control_translations[] = {
    {.name = "BIDIRECTIONAL_SEQUENCE_LSTM", .build = bidirectional_lstm},
    {.name = "IF", .build = branch, .flags = STORED_VALUES},
    {.name = "LSTM", .build = lstm},
    {.name = "STABLEHLO_COMPOSITE", .build = call, .flags = STORED_VALUES},
    {.name = "UNIDIRECTIONAL_SEQUENCE_LSTM", .build = lstm},
    {.name = "WHILE", .build = loop, .flags = STORED_VALUES},
    {0},
};

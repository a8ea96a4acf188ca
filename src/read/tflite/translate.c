/* The pass that builds a core copy of the graph after the operators, and then erases those. */
#include "read/tflite/translate.h"

#include "passes/refusal.h"

#include <inttypes.h>

typedef struct {
    Value **translated; /* by the id of a value as it was read */
    int64_t steps_left; /* a loop's body is translated again for each guess at its sizes */
} Translator;

static Translator *translator_of(const Builder *b) { return job_of(b)->pass_state; }

Value *give_all(Operator *o, Values results) {
    for (int i = 0; i < o->node->out_count; i++) o->results[i] = results.at[i];
    return o->results[0];
}

int axis_of(Builder *b, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    invalid_node(b, "an axis is out of range");
    return 0;
}

static bool is_quantized(const Value *source) {
    const TensorFacts *facts = facts_of(source);
    return facts && facts->scales.dtype && dtype_bits(facts->dtype) <= 16;
}

/* The scales, or the zero points: one, or a vector, or a matrix for blocks. */
static Value *parameter(Builder *b, const TensorFacts *facts, const Tensor *given, DType dtype) {
    if (!given->dtype) return NULL;
    Tensor t = tensor_cast(b->arena, given, dtype);
    int64_t count = tensor_count(&facts->scales), rows = facts->block ? max_int(facts->sizes.at[0], 1) : 1;
    Ints sizes = facts->block ? INTS(rows, count / rows) : (Ints){&count, count > 1};
    if (count % rows || (tensor_count(&t) != count && tensor_count(&t) != 1))
        return invalid_node(b, "a tensor's scales and zero points do not fit it");
    t = tensor_count(&t) == count ? tensor_reshape(b->arena, &t, sizes) : tensor_broadcast(b->arena, &t, sizes);
    return constant(b, &t);
}

static Value *dequantize(Builder *b, Value *x, const TensorFacts *facts, int64_t axis) {
    return OP(b, DequantizeLinear, x, parameter(b, facts, &facts->scales, F32),
              parameter(b, facts, &facts->zeros, facts->dtype), ATTR("axis", axis), ATTR("block_size", facts->block));
}

static Value *quantize(Builder *b, Value *x, const TensorFacts *facts) {
    Value *scales = parameter(b, facts, &facts->scales, F32), *zeros = parameter(b, facts, &facts->zeros, facts->dtype);
    return OP(b, QuantizeLinear, x, scales, zeros ? zeros : filled(b, facts->dtype, shape_value(b, scales), 0),
              ATTR("axis", facts->axis));
}

Value *optional_input(Operator *o, int index) {
    Value *x = index < o->node->in_count ? o->inputs[index] : NULL;
    if (!x || !is_quantized(o->node->in[index]) || o->row->flags & STORED_VALUES) return x;
    const TensorFacts *facts = facts_of(o->node->in[index]);
    return dequantize(o->b, x, facts, facts->axis);
}

Value *input(Operator *o, int index) {
    Value *x = optional_input(o, index);
    return x ? x : invalid_node(o->b, format(o->b->arena, "it needs an input %d", index));
}

Value *ranked_input(Operator *o, int index, int least, int most) {
    Value *x = input(o, index);
    if (rank_of(x) >= least && rank_of(x) <= most) return x;
    return invalid_node(o->b, format(o->b->arena, "its input %d has %d axes", index, rank_of(x)));
}

Value *index_input(Operator *o, int index) { return cast_to(o->b, input(o, index), I64); }

Ints known_input(Operator *o, int index) {
    Ints known;
    if (known_ints(o->b->arena, input(o, index), &known)) return known;
    refuse(o->b, "its input %d is computed" FIX_OPERAND, index);
    return (Ints){0};
}

int64_t known_number(Operator *o, int index) {
    Ints known = known_input(o, index);
    if (known.count != 1) invalid_node(o->b, "it needs one number where it has a list");
    return known.count ? known.at[0] : 0;
}

Value *permuted_input(Operator *o, int index, Ints perm) {
    Builder *b = o->b;
    Value *real = ranked_input(o, index, (int)perm.count, (int)perm.count);
    if (failed(b->cx) || !is_constant(o->inputs[index])) return permute(b, real, perm);
    const TensorFacts *facts = facts_of(o->node->in[index]);
    Tensor turned = tensor_permute(o->inputs[index]->tensor, perm.at);
    Value *x = constant_new(b->model, &turned, o->inputs[index]->name);
    if (!is_quantized(o->node->in[index])) return x;
    int64_t axis = 0;
    while (axis < perm.count - 1 && perm.at[axis] != facts->axis) axis++;
    return facts->block ? permute(b, real, perm) : dequantize(b, x, facts, axis);
}

Value *bias_input(Operator *o, int index) {
    Builder *b = o->b;
    Value *x = optional_input(o, index);
    if (!x || !is_integer(dtype_of(x)) || !facts_of(o->node->in[index]) || !facts_of(o->node->in[index])->scales.dtype)
        return x;
    const TensorFacts *facts = facts_of(o->node->in[index]);
    return dtype_of(x) == I32 ? dequantize(b, x, facts, 0)
                              : Mul(b, cast_to(b, x, F32), parameter(b, facts, &facts->scales, F32));
}

Bytes custom_options(const Operator *o) {
    const Attr *given = attr_of(o->node, "custom_options");
    return given->kind == ATTR_STRING ? (Bytes){(const uint8_t *)given->s, given->size} : bytes_of("");
}

DType output_dtype(const Operator *o, int index) {
    if (index >= o->node->out_count) return I64;
    return is_quantized(o->node->out[index]) && !(o->row->flags & STORED_VALUES) ? F32 : dtype_of(o->node->out[index]);
}

static const Translation *row_for(const Node *n) {
    static const Translation *const TABLES[] = {math_translations,  layer_translations,   tensor_translations,
                                                index_translations, control_translations, detection_translations};
    for (int i = 0; i < COUNT_OF(TABLES); i++)
        for (const Translation *row = TABLES[i]; row->name; row++)
            if (same_text(row->name, n->op->name)) return row;
    return NULL;
}

static Value *apply_op(Builder *b, Operator *o) {
    Value **inputs = NEW(b->arena, Value *, o->node->in_count);
    for (int i = 0; i < o->node->in_count; i++) inputs[i] = input(o, i);
    return activated(o, APPLY(b, o->row->op, ((Values){inputs, o->node->in_count})));
}

static Value *first_result(Builder *b, Operator *o) {
    const Translation *row = o->row;
    bool has_complex = false;
    for (int i = 0; i < o->node->in_count; i++) {
        const Value *x = o->node->in[i];
        if (x && (!dtype_of(x) || dtype_of(x) == STRING || rank_of(o->inputs[i]) < 0))
            return refuse(b,
                          "its input %d holds strings or resources, or has an unknown number of axes; export the model "
                          "without it",
                          i);
        has_complex |= x && is_complex(dtype_of(x));
    }
    if (!has_complex || row->flags & TAKES_PAIRS) return (row->build ? row->build : apply_op)(b, o);
    if (!(row->flags & MOVES_PARTS) || !o->inputs[0])
        return refuse(b, "it is not supported on complex numbers; work on their parts");
    Value *pairs = o->inputs[0], *parts[2];
    for (int i = 0; i < COUNT_OF(parts); i++) {
        o->inputs[0] = select_index(b, pairs, -1, i);
        parts[i] = row->build(b, o);
    }
    return stack(b, (Values){parts, COUNT_OF(parts)}, -1);
}

static Values translated_values(Builder *b, Values sources) {
    Value **values = NEW(b->arena, Value *, sources.count);
    for (int i = 0; i < sources.count; i++) {
        Value *v = sources.at[i];
        values[i] = !v || is_constant(v) ? v : translator_of(b)->translated[v->id];
        if (v && !values[i]) values[i] = invalid_node(b, "a tensor is read before it is computed");
    }
    return (Values){values, sources.count};
}

static void take_result(Builder *b, Operator *o, int index, int64_t first_new) {
    const Value *source = o->node->out[index];
    Value *y = o->results[index];
    if (!y) y = is_used(source) ? invalid_node(b, "it has more outputs than such an operator has") : NULL;
    if (!y) return;
    if (is_quantized(source) && !(o->row->flags & STORED_VALUES)) y = quantize(b, y, facts_of(source));
    if (dtype_of(y) != dtype_real(dtype_of(source)))
        invalid_node(b, format(b->arena, "its output %d would be %s, but the file has %s", index,
                               dtype_name(dtype_of(y)), dtype_name(dtype_of(source))));
    if (failed(b->cx)) return;
    if (y->id >= first_new) value_set_name(b->model, y, source->name);
    translator_of(b)->translated[source->id] = y;
}

/* It stays, with its reason, so that all such operators are refused together. */
static void keep_operator(Builder *b, const Node *n, Values inputs, const char *reason) {
    Node *kept = node_new(b->graph, n->op, inputs, (Attrs){0}, n->out_count, n->origin);
    record_reason(job_of(b), kept, reason);
    for (int i = 0; i < n->out_count; i++) {
        value_set_type(b->model, kept->out[i], *n->out[i]->type);
        value_set_name(b->model, kept->out[i], n->out[i]->name);
        translator_of(b)->translated[n->out[i]->id] = kept->out[i];
    }
}

static void translate_node(const Builder *outer, const Node *n) {
    Builder b = *outer;
    b.origin = n->origin;
    Values inputs = translated_values(&b, inputs_of(n));
    int64_t first_new = b.model->value_ids;
    Operator o = {.b = &b,
                  .node = n,
                  .row = row_for(n),
                  .inputs = COPY(b.arena, Value *, inputs.at, inputs.count),
                  .results = NEW(b.arena, Value *, max_int(n->out_count, MOST_RESULTS))};
    if (--translator_of(&b)->steps_left < 0) invalid_node(&b, "its loops are nested too deeply");
    if (failed(b.cx)) return;
    if (o.row)
        o.results[0] = first_result(&b, &o);
    else if (starts_with(n->op->name, "Flex"))
        refuse(&b, "it is TensorFlow's own; export the model with TFLite's builtins only");
    else
        refuse(&b, "this operator is not supported; leave it to your app, with --cut-outputs");
    for (int i = 0; i < n->out_count && !failed(b.cx); i++) take_result(&b, &o, i, first_new);
    if (forgive(b.cx, STATUS_BIT(UNSUPPORTED))) keep_operator(&b, n, inputs, format(b.arena, "%s", b.cx->message));
    if (failed(b.cx) && strlen(b.cx->message) < MESSAGE_SIZE / 16) blame(b.cx, "%s", describe_node(b.arena, n));
}

Values translate_body(Builder *b, const Graph *body, Values inputs, int count) {
    if (!body || body->in_count != inputs.count || body->results->in_count != count)
        invalid_node(b, "its subgraph does not fit its inputs and outputs");
    for (int i = 0; i < inputs.count && !failed(b->cx); i++)
        translator_of(b)->translated[body->in[i]->id] =
            inputs.at[i] ? inputs.at[i] : invalid_node(b, "an input of its subgraph is absent");
    for (const Node *n = failed(b->cx) ? NULL : body->results->next; n && n != body->results && !failed(b->cx);
         n = n->next)
        translate_node(b, n);
    if (!failed(b->cx)) return translated_values(b, graph_outputs(body));
    Value **poisons = NEW(b->arena, Value *, count);
    for (int i = 0; i < count; i++) poisons[i] = b->model->poison;
    return (Values){poisons, count};
}

static void check_ports(Model *m) {
    const Graph *g = m->graph;
    for (int i = 0; i < g->in_count + g->results->in_count; i++) {
        DType dtype = dtype_of(i < g->in_count ? g->in[i] : g->results->in[i - g->in_count]);
        if (!dtype || dtype == STRING || is_complex(dtype))
            fail(m->cx, UNSUPPORTED,
                 "the port '%s' holds strings, complex numbers or a resource; export the model with real numbers there",
                 (i < g->in_count ? m->inputs[i] : m->outputs[i - g->in_count]).name);
    }
}

static void check_states(Model *m, Values outputs) {
    for (int i = 0; i < outputs.count && !failed(m->cx); i++)
        if (m->outputs[i].role == PORT_STATE &&
            !types_compatible(outputs.at[i]->type, m->graph->in[m->outputs[i].input]->type))
            fail(m->cx, UNSUPPORTED,
                 "the variable '%s' changes its shape; export the model with it as an input and an output",
                 m->outputs[i].name);
}

static void translate_model(Job *job) {
    enum { MOST_VISITS = 64 };
    Graph *g = job->model->graph;
    Arena arena = {.cx = job->cx};
    Translator t = {.translated = NEW(&arena, Value *, job->model->value_ids),
                    .steps_left = MOST_VISITS * job->model->source_nodes};
    Builder b = job_builder(job, g, NULL);
    job->pass_state = &t;
    check_ports(job->model);
    for (int i = 0; i < g->in_count; i++) t.translated[g->in[i]->id] = g->in[i];
    const Node *last = g->results->prev;
    for (const Node *n = g->results; n != last && !failed(job->cx);) {
        n = n->next;
        translate_node(&b, n);
        for (int i = 0; i < n->out_count && !failed(job->cx); i++)
            if (t.translated[n->out[i]->id] && t.translated[n->out[i]->id]->producer)
                node_append(t.translated[n->out[i]->id]->producer);
    }
    Values outputs = translated_values(&b, graph_outputs(g));
    check_states(job->model, outputs);
    if (!failed(job->cx)) {
        graph_set_outputs(g, outputs);
        erase_unused_nodes(g);
    }
    job->pass_state = NULL;
    arena_free(&arena);
}

const Pass translate_tflite_pass = {.id = "translate", .run = translate_model};

/* What became of the source's nodes and tensors. Nodes are matched by their origin, and tensors by their names. */
#include "bundle/target.h"
#include "report/report.h"

#include <inttypes.h>

static void add_names(Arena *a, Strings *names, Values values) {
    for (int i = 0; i < values.count; i++) {
        const Value *v = values.at[i];
        if (v && v->name && *v->name && !is_constant(v)) PUSH(a, *names, v->name);
    }
}

SourceNodes source_nodes(Arena *a, const Model *m) {
    SourceNodes nodes = {0};
    EACH_NODE_DEEP (n, m->graph) {
        SourceNode node = {n->origin, n->origin->op ? n->origin->op : op_full_name(a, n->op)};
        add_names(a, &node.inputs, inputs_of(n));
        if (n->body_count) add_names(a, &node.inputs, captures_of(a, n));
        add_names(a, &node.outputs, outputs_of(n));
        PUSH(a, nodes, node);
    }
    return nodes;
}

static void add_strings(Text *json, const char *key, Strings strings) {
    text_add(json, ", \"%s\": [", key);
    for (int64_t i = 0; i < strings.count; i++) next_item(json), text_add_quoted(json, bytes_of(strings.at[i]));
    text_add(json, "]");
}

void describe_source_node(Text *json, const SourceNode *n) {
    Arena *a = json->arena;
    text_add(json, "\"name\": %s, \"op\": %s, \"module\": %s, \"location\": %s", quoted_or_null(a, n->origin->name),
             quoted(a, n->op), quoted_or_null(a, n->origin->module), quoted_or_null(a, n->origin->location));
    add_strings(json, "inputs", n->inputs);
    add_strings(json, "outputs", n->outputs);
}

/* Of all the nodes that share an origin. */
typedef struct {
    Strings ops, places;
    const char *refusal, *why_there;
} Fate;

/* A bundle holds copies of origins, so the key is the content. */
static Fate *fate_of(Map *fates, const Origin *origin) {
    void **slot = map_slot(fates, (Bytes){(const uint8_t *)origin, sizeof *origin});
    return *slot ? *slot : (*slot = NEW(fates->arena, Fate, 1));
}

static void add_places(Map *fates, const Bundle *bundle) {
    for (int64_t i = 0; bundle && i < bundle->steps.count; i++) {
        const Step *step = &bundle->steps.at[i];
        const char *place =
            format(fates->arena, "%s, step %" PRId64, step->delegated ? bundle->delegate : "evaluator", i + 1);
        for (const Placement *p = step->nodes.at; p && p < step->nodes.at + step->nodes.count; p++) {
            Fate *fate = fate_of(fates, &p->origin);
            if (!fate->places.count || fate->places.at[fate->places.count - 1] != place)
                PUSH(fates->arena, fate->places, place);
            if (p->reason) fate->why_there = p->reason;
        }
    }
}

static Map find_fates(Job *job) {
    Arena *a = &job->cx->arena;
    Map fates = {.arena = a};
    EACH_NODE_DEEP (n, job->model->graph) {
        Fate *fate = fate_of(&fates, n->origin);
        PUSH(a, fate->ops, n->op->name);
    }
    if (!failed(job->cx)) add_places(&fates, written_bundle(job));
    Refusals refusals = job->cx->status == UNSUPPORTED && job->legal ? find_refusals(a, job) : (Refusals){0};
    for (int64_t i = 0; i < refusals.count; i++)
        fate_of(&fates, refusals.at[i].node->origin)->refusal = refusals.at[i].reason;
    return fates;
}

enum { CONVERTED, ABSORBED, REFUSED, UNTRIED, OUTCOME_COUNT };

static const struct {
    const char *name, *reason;
} outcomes[] = {
    [CONVERTED] = {"converted"},
    [ABSORBED] = {"absorbed", "it was folded, fused into a neighbour, or not needed"},
    [REFUSED] = {"refused"},
    [UNTRIED] = {"untried", "the conversion stopped before the target was asked"},
};

static int outcome_of(const Job *job, const Fate *fate) {
    if (failed(job->cx) && !job->legal) return UNTRIED;
    return fate->refusal ? REFUSED : fate->ops.count ? CONVERTED : ABSORBED;
}

void describe_coverage(Text *json, Job *job, SourceNodes source) {
    Map fates = find_fates(job);
    int64_t counts[OUTCOME_COUNT] = {0};
    text_add(json, ",\n\"coverage\": {\"nodes\": [");
    for (int64_t i = 0; i < source.count; i++) {
        const Fate *fate = fate_of(&fates, source.at[i].origin);
        int outcome = outcome_of(job, fate);
        const char *reason = fate->refusal     ? fate->refusal
                             : fate->why_there ? fate->why_there
                                               : outcomes[outcome].reason;
        counts[outcome]++;
        text_add(json, "%s\n{", i ? "," : "");
        describe_source_node(json, &source.at[i]);
        text_add(json, ", \"status\": \"%s\", \"reason\": %s", outcomes[outcome].name,
                 quoted_or_null(json->arena, reason));
        add_strings(json, "emitted", outcome == CONVERTED ? fate->ops : (Strings){0});
        if (written_bundle(job)) add_strings(json, "runs_on", fate->places);
        text_add(json, "}");
    }
    text_add(json, "], \"total\": %" PRId64, source.count);
    for (int i = 0; i < OUTCOME_COUNT; i++) text_add(json, ", \"%s\": %" PRId64, outcomes[i].name, counts[i]);
    text_add(json, "}");
}

/* A tensor of the result, and how it holds one of the source's. The lists are as `passes/layout/layout.h` spells them.
 */
typedef struct {
    const Value *value;
    const char *name, *split, *permutation;
} Holder;

/* Each of the source's names has a holder, whose value is null until one is found. */
static Holder *holder_for(Map *holders, const char *name) {
    void **slot = map_slot(holders, bytes_of(name));
    return *slot ? *slot : (*slot = NEW(holders->arena, Holder, 1));
}

/* No size is 0, and every permutation has one. */
static bool is_permutation(const char *list) {
    return !list[strspn(list, "0123456789,")] && (*list == '0' || strstr(list, ",0"));
}

static void offer(Map *holders, const Value *v) {
    Holder found = {v, v->name}, *holder = v->name ? map_get(holders, bytes_of(v->name)) : NULL;
    char *name = v->name ? arena_text(holders->arena, bytes_of(v->name)) : NULL;
    while (!holder && name && !found.split && strchr(name, '|')) {
        char *bar = strrchr(name, '|');
        if (is_permutation(bar + 1) && found.permutation) return;
        *(is_permutation(bar + 1) ? &found.permutation : &found.split) = bar + 1;
        *bar = 0;
        holder = map_get(holders, bytes_of(name));
    }
    if (holder && !holder->value) *holder = found;
}

static const char *channels_last_order(Arena *a, const Port *port, const Value *v) {
    Text order = {.arena = a};
    int last = rank_of(v) - 1 - is_complex(port->source_dtype);
    for (int i = 0; i < rank_of(v); i++) text_add(&order, i ? ",%d" : "%d", i == last ? 1 : i + (i > 0 && i < last));
    return text_of(&order);
}

/* An input keeps its tensor's name when an option moves its channels, and a file has ports under their own names. */
static void offer_inputs(Map *holders, const Model *m) {
    for (int i = 0; i < m->graph->in_count; i++) {
        const Port *port = &m->inputs[i];
        const Value *v = m->graph->in[i];
        if (!v->name) continue;
        *holder_for(holders, v->name) =
            (Holder){v, port->name, NULL, port->channels_last ? channels_last_order(holders->arena, port, v) : NULL};
    }
}

/* An ONNX file's output has its tensor's name, which the node that now makes it may have lost. */
static void offer_outputs(Map *holders, const Job *job) {
    const Model *m = job->model;
    for (int i = 0; m->opset && i < m->graph->results->in_count; i++) {
        const Port *port = &m->outputs[i];
        const Value *v = m->graph->results->in[i];
        if (i < job->options->output_names.count || !v->producer) continue;
        *holder_for(holders, port->name) =
            (Holder){v, port->name, NULL, port->channels_last ? channels_last_order(holders->arena, port, v) : NULL};
    }
}

static bool is_input(const Holder *h) { return h->value && !h->value->producer; }

static void describe_holder(Text *json, const char *source, const Holder *h, const Map *port_names) {
    Arena *a = json->arena;
    text_add(json, "%s\n{\"source\": %s, \"emitted\": ", json->at[json->size - 1] == '[' ? "" : ",", quoted(a, source));
    if (!h->value) {
        text_add(json, "null}");
        return;
    }
    const char *port = h->value->producer ? map_get_int(port_names, (uintptr_t)h->value) : NULL;
    text_add(json, "%s, \"dtype\": \"%s\", \"shape\": ", quoted(a, port ? port : h->name),
             long_dtype_name(a, dtype_of(h->value)));
    add_shape(json, h->value->type);
    text_add(json, ", \"producer\": %s", quoted_or_null(a, h->value->producer ? h->value->producer->op->name : NULL));
    text_add(json, ", \"split\": %s, \"permutation\": %s}", quoted_or_null(a, h->split),
             h->permutation ? format(a, "[%s]", h->permutation) : "null");
}

void describe_tensors(Text *json, const Job *job, SourceNodes source) {
    const Model *m = job->model;
    Arena *a = json->arena;
    Map holders = {.arena = a}, port_names = {.arena = a};
    for (int64_t i = 0; i < source.count; i++)
        for (int64_t k = 0; k < source.at[i].outputs.count; k++) holder_for(&holders, source.at[i].outputs.at[k]);
    offer_outputs(&holders, job);
    offer_inputs(&holders, m);
    EACH_NODE (n, m->graph)
        for (int i = 0; i < n->out_count; i++) offer(&holders, n->out[i]);
    for (int i = m->graph->results->in_count - 1; i >= 0; i--)
        *map_slot_int(&port_names, (uintptr_t)m->graph->results->in[i]) = (void *)m->outputs[i].name;

    text_add(json, ",\n\"tensors\": [");
    for (int i = 0; i < m->graph->in_count; i++) {
        const char *name = m->graph->in[i]->name;
        if (name) describe_holder(json, name, holder_for(&holders, name), &port_names);
    }
    for (int64_t i = 0; i < source.count; i++) {
        Strings names = source.at[i].outputs;
        for (int64_t k = 0; k < names.count; k++)
            if (!is_input(holder_for(&holders, names.at[k])))
                describe_holder(json, names.at[k], holder_for(&holders, names.at[k]), &port_names);
    }
    text_add(json, "]");
}

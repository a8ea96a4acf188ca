/* `--cut-inputs` and `--cut-outputs`. */
#include "passes/ports/ports.h"

static Value *named(Arena *a, Values values, const char *name, Strings *names) {
    for (int i = 0; i < values.count; i++) {
        if (!values.at[i] || !values.at[i]->name) continue;
        if (same_text(values.at[i]->name, name)) return values.at[i];
        PUSH(a, *names, values.at[i]->name);
    }
    return NULL;
}

/* A tensor of the main graph, by a port's name or its own. */
static Value *find_tensor(Ports *p, const char *option, const char *name) {
    Arena *a = &p->job->cx->arena;
    Strings names = {0};
    Value *found = NULL;
    for (int64_t i = 0; i < p->inputs.count + p->outputs.count; i++) {
        const PortItem *item = i < p->inputs.count ? &p->inputs.at[i] : &p->outputs.at[i - p->inputs.count];
        if (same_text(item->port.name, name)) return item->value;
        PUSH(a, names, item->port.name);
    }
    EACH_NODE (n, p->builder.graph)
        if ((found = named(a, outputs_of(n), name, &names))) return found;
    EACH_NODE (n, p->builder.graph)
        for (int i = 0; i < n->in_count; i++)
            if (is_constant(n->in[i]) && named(a, (Values){&n->in[i], 1}, name, &names)) return n->in[i];
    unknown_name(p->job, option, "tensor", name, names);
    return NULL;
}

static Values find_tensors(Ports *p, const char *option, Strings names) {
    Value **values = NEW(p->builder.arena, Value *, names.count);
    for (int64_t i = 0; i < names.count && !failed(p->job->cx); i++) {
        values[i] = find_tensor(p, option, names.at[i]);
        if (values[i] && !dtype_of(values[i]))
            fail(p->job->cx, UNSUPPORTED,
                 "%s: the type of '%s' is not known, so it cannot be a port; cut at another tensor", option,
                 names.at[i]);
        for (int64_t k = 0; k < i; k++)
            if (same_text(names.at[k], names.at[i]))
                fail(p->job->cx, BAD_USAGE, "%s names '%s' twice", option, names.at[i]);
    }
    return (Values){values, (int)names.count};
}

static void replace_outputs(Ports *p, Values values, Strings names) {
    for (int64_t i = 0; i < p->outputs.count; i++)
        if (p->outputs.at[i].port.role != PORT_STATE) p->outputs.at[i].value = NULL;
    for (int i = 0; i < values.count; i++)
        PUSH(p->builder.arena, p->outputs, (PortItem){.port = {names.at[i]}, .value = values.at[i], .old_index = -1});
}

/* The new inputs come first, in the order given. */
static void add_inputs(Ports *p, Values values, Strings names) {
    PortItems inputs = {0};
    for (int i = 0; i < values.count; i++) {
        Value *old = values.at[i];
        PortItem item = {.port = {names.at[i]}, .value = old, .old_index = -1};
        if (old->graph && !old->producer && p->inputs.at[old->index].value) {
            item = p->inputs.at[old->index];
            p->inputs.at[old->index].value = NULL;
        } else {
            redefine(p, old, swap_input(p, &item, *old->type));
        }
        PUSH(p->builder.arena, inputs, item);
    }
    for (int64_t i = 0; i < p->inputs.count; i++) PUSH(p->builder.arena, inputs, p->inputs.at[i]);
    p->inputs = inputs;
}

void pass_need_on(Arena *a, const Node *n, bool *needed) {
    bool wanted = false;
    for (int i = 0; i < n->out_count; i++) wanted |= needed[n->out[i]->id];
    if (!wanted) return;
    Values captures = captures_of(a, n);
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i]) needed[n->in[i]->id] = true;
    for (int i = 0; i < captures.count; i++) needed[captures.at[i]->id] = true;
}

static void mark_needed(Model *m, bool *needed) {
    for (const Node *n = m->graph->results->prev; !is_results(n); n = n->prev) pass_need_on(&m->arena, n, needed);
}

/* A state that the remaining graph reads keeps its update, and whatever that needs. */
static void drop_unneeded_inputs(Ports *p, int64_t kept) {
    Model *m = p->job->model;
    bool *needed = NEW(&m->arena, bool, m->value_ids);
    for (bool news = true; news; mark_needed(m, needed)) {
        news = false;
        for (int64_t i = 0; i < p->outputs.count; i++) {
            const PortItem *item = &p->outputs.at[i];
            if (!item->value || needed[item->value->id]) continue;
            if (item->port.role == PORT_PLAIN || needed[m->graph->in[item->port.input]->id])
                news = needed[item->value->id] = true;
        }
    }
    for (int64_t i = 0; i < p->inputs.count; i++) {
        PortItem *item = &p->inputs.at[i];
        if (!item->value || needed[item->value->id]) continue;
        if (i < kept) fail(m->cx, BAD_USAGE, "--cut-inputs: no output depends on '%s'", item->port.name);
        item->value = NULL;
    }
}

void cut_graph(Job *job) {
    const Options *o = job->options;
    Ports p = load_ports(job);
    Values starts = find_tensors(&p, "--cut-inputs", o->cut_inputs),
           ends = find_tensors(&p, "--cut-outputs", o->cut_outputs);
    if (failed(job->cx)) return;
    if (ends.count) replace_outputs(&p, ends, o->cut_outputs);
    add_inputs(&p, starts, o->cut_inputs);
    drop_unneeded_inputs(&p, starts.count);
    store_ports(&p);
    run_rules(job, NULL);
}

#include "report/describe_bundle.h"

#include "bundle/summary.h"

#include <inttypes.h>

static void add_orders(Text *t, const char *side, const Ints *orders, int count) {
    for (int i = 0; i < count; i++) {
        if (!orders[i].count) continue;
        text_add(t, "  %s %d has dim order (", side, i);
        for (int64_t k = 0; k < orders[i].count; k++) text_add(t, "%s%" PRId64, k ? ", " : "", orders[i].at[k]);
        text_add(t, ")\n");
    }
}

static void add_reason(Text *t, const Placement *p) {
    const Origin *o = &p->origin;
    text_add(t, "    %s", p->op);
    if (o->name && *o->name) text_add(t, " '%s'", shown_name(t->arena, o->name));
    if (o->module && *o->module) text_add(t, " in %s", shown_name(t->arena, o->module));
    if (o->location) text_add(t, " (%s)", shown_name(t->arena, o->location));
    text_add(t, ": %s\n", p->reason);
}

static void add_step(Text *t, const Bundle *bundle, int64_t index) {
    const Step *step = &bundle->steps.at[index];
    text_add(t, "  step %" PRId64 " on %s: %" PRId64 " node%s\n", index + 1,
             step->delegated ? bundle->delegate : "the evaluator", step->nodes.count,
             step->nodes.count == 1 ? "" : "s");
    for (int64_t i = 0; i < step->nodes.count; i++)
        if (step->nodes.at[i].reason) add_reason(t, &step->nodes.at[i]);
}

const char *bundle_totals(Arena *a, const Bundle *bundle) { return placement_summary(a, bundle, 0).at[0]; }

const char *bundle_text(Arena *a, const Bundle *bundle) {
    const Graph *g = bundle->model->graph;
    Text t = {.arena = a};
    text_add(&t, "%s\n", bundle_totals(a, bundle));
    add_orders(&t, "input", bundle->input_orders, g->in_count);
    add_orders(&t, "output", bundle->output_orders, g->results->in_count);
    for (int64_t i = 0; i < bundle->steps.count; i++) add_step(&t, bundle, i);
    return text_of(&t);
}

static void put_orders(JsonWriter *json, const char *key, const Ints *orders, int count) {
    json_open_array(json, key);
    for (int i = 0; i < count; i++) {
        if (orders[i].count)
            json_put_ints(json, NULL, orders[i]);
        else
            json_put_null(json, NULL);
    }
    json_close(json);
}

static void put_placement(JsonWriter *json, const Placement *p) {
    json_open_object(json, NULL);
    json_put_text(json, "op", p->op);
    put_unless_empty(json, "name", p->origin.name);
    put_unless_empty(json, "source_op", p->origin.op);
    put_unless_empty(json, "module", p->origin.module);
    put_unless_empty(json, "location", p->origin.location);
    put_unless_empty(json, "reason", p->reason);
    json_close(json);
}

static void put_step(JsonWriter *json, const Bundle *bundle, const Step *step) {
    json_open_object(json, NULL);
    json_put_text(json, "runs_on", step->delegated ? bundle->delegate : "evaluator");
    json_open_array(json, "nodes");
    for (int64_t i = 0; i < step->nodes.count; i++) put_placement(json, &step->nodes.at[i]);
    json_close(json);
    json_close(json);
}

void put_bundle(JsonWriter *json, const char *key, const Bundle *bundle) {
    const Graph *g = bundle->model->graph;
    json_open_object(json, key);
    json_put_text(json, "delegate", bundle->delegate);
    json_put_text(json, "device", bundle->device);
    json_put_text(json, "precision", dtype_name(bundle->precision));
    put_orders(json, "input_orders", bundle->input_orders, g->in_count);
    put_orders(json, "output_orders", bundle->output_orders, g->results->in_count);
    json_open_array(json, "steps");
    for (int64_t i = 0; i < bundle->steps.count; i++) put_step(json, bundle, &bundle->steps.at[i]);
    json_close(json);
    json_close(json);
}

void describe_bundle(Description *d, const Bundle *bundle) {
    text_add(&d->text, "%s", bundle_text(d->text.arena, bundle));
    put_bundle(&d->json, "bundle", bundle);
}

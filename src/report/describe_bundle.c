#include "report/describe_bundle.h"

#include "bundle/summary.h"

#include <inttypes.h>

static const char *order_text(Arena *a, Ints order) {
    Text t = {.arena = a};
    for (int64_t i = 0; i < order.count; i++) text_add(&t, "%s%" PRId64, i ? ", " : "", order.at[i]);
    return text_of(&t);
}

static void describe_orders(Description *d, const char *side, const Ints *orders, int count) {
    text_add(&d->json, ", \"%s_orders\": [", side);
    for (int i = 0; i < count; i++) {
        const char *order = order_text(d->text.arena, orders[i]);
        text_add(&d->json, *order ? "%s[%s]" : "%snull%s", i ? ", " : "", order);
        if (*order) text_add(&d->text, "  %s %d has dim order (%s)\n", side, i, order);
    }
    text_add(&d->json, "]");
}

static void describe_placement(Description *d, const Placement *p) {
    Arena *a = d->text.arena;
    const Origin *o = &p->origin;
    text_add(&d->json,
             "{\"op\": %s, \"name\": %s, \"source_op\": %s, \"module\": %s, \"location\": %s, \"reason\": %s}",
             quoted(a, p->op), quoted_or_null(a, o->name), quoted_or_null(a, o->op), quoted_or_null(a, o->module),
             quoted_or_null(a, o->location), quoted_or_null(a, p->reason));
    if (!p->reason) return;
    text_add(&d->text, "    %s", p->op);
    if (o->name && *o->name) text_add(&d->text, " '%s'", shown_name(a, o->name));
    if (o->module && *o->module) text_add(&d->text, " in %s", shown_name(a, o->module));
    if (o->location) text_add(&d->text, " (%s)", shown_name(a, o->location));
    text_add(&d->text, ": %s\n", p->reason);
}

static void describe_step(Description *d, const Bundle *bundle, int64_t index) {
    const Step *step = &bundle->steps.at[index];
    const char *place = step->delegated ? bundle->delegate : "evaluator";
    text_add(&d->text, "  step %" PRId64 " on %s%s: %" PRId64 " node%s\n", index + 1, step->delegated ? "" : "the ",
             place, step->nodes.count, step->nodes.count == 1 ? "" : "s");
    text_add(&d->json, "%s{\"runs_on\": %s, \"nodes\": [", index ? ", " : "", quoted(d->json.arena, place));
    for (int64_t i = 0; i < step->nodes.count; i++) {
        text_add(&d->json, "%s", i ? ", " : "");
        describe_placement(d, &step->nodes.at[i]);
    }
    text_add(&d->json, "]}");
}

static const char *totals(Arena *a, const Bundle *bundle) { return placement_summary(a, bundle, 0).at[0]; }

void describe_bundle(Description *d, const Bundle *bundle) {
    Arena *a = d->text.arena;
    const Graph *g = bundle->model->graph;
    text_add(&d->text, "%s\n", totals(a, bundle));
    text_add(&d->json, "\"bundle\": {\"delegate\": %s, \"device\": %s, \"precision\": \"%s\"",
             quoted(a, bundle->delegate), quoted(a, bundle->device), dtype_name(bundle->precision));
    describe_orders(d, "input", bundle->input_orders, g->in_count);
    describe_orders(d, "output", bundle->output_orders, g->results->in_count);
    text_add(&d->json, ", \"steps\": [");
    for (int64_t i = 0; i < bundle->steps.count; i++) describe_step(d, bundle, i);
    text_add(&d->json, "]}");
}

void summarize_bundle(Description *d, const Bundle *bundle) {
    Description whole = {{.arena = d->text.arena}, d->json};
    describe_bundle(&whole, bundle);
    d->json = whole.json;
    text_add(&d->text, "  %s\n", totals(d->text.arena, bundle));
}

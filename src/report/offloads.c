#include "report/offloads.h"

#include "base/printable.h"
#include "passes/offload.h"

#include <inttypes.h>

enum { MOST_LINES = 8 };

static void add_line(Text *t, const Declined *group, const char *indent) {
    const Origin *o = group->origin;
    text_add(t, "%s  %" PRId64 " %s", indent, group->count, shown_name(t->arena, group->op));
    if (o->module && *o->module)
        text_add(t, " in %s", shown_name(t->arena, o->module));
    else if (o->name && *o->name)
        text_add(t, " of '%s'", shown_name(t->arena, o->name));
    if (o->location) text_add(t, " (%s)", shown_name(t->arena, o->location));
    text_add(t, ": %s\n", shown_name(t->arena, group->reason));
}

/* What `earlier`, which may be null, declines as well is not listed again. */
static void add_lines(Text *t, const Offload *p, const Offload *earlier, const char *indent) {
    if (!p->declined_count) {
        text_add(t, "%s%s takes every operator\n", indent, p->device);
        return;
    }
    const char *link = ":";
    if (earlier && earlier->declined_count)
        link = earlier->declined_count < p->declined_count ? ": those, and" : ": the same";
    text_add(t, "%s%s declines %" PRId64 " of %" PRId64 " operators%s\n", indent, p->device, p->declined_count,
             p->operators, link);
    int lines = 0;
    for (Declined *const *group = p->declined.at; group < p->declined.at + p->declined.count; group++) {
        if (earlier && map_get(&earlier->known, bytes_of((*group)->key))) continue;
        if (lines++ < MOST_LINES) add_line(t, *group, indent);
    }
    if (lines > MOST_LINES) text_add(t, "%s  ...and more, which --json and --report list\n", indent);
}

static void put_group(JsonWriter *json, const Declined *group) {
    json_open_object(json, NULL);
    json_put_text(json, "op", group->op);
    json_put_int(json, "count", group->count);
    put_unless_empty(json, "module", group->origin->module);
    put_unless_empty(json, "node", group->origin->name);
    put_unless_empty(json, "location", group->origin->location);
    json_put_text(json, "reason", group->reason);
    json_close(json);
}

void describe_offloads(Description *d, const Job *job, const char *indent) {
    json_open_array(&d->json, "offloads");
    for (int64_t i = 0; i < job->offloads.count; i++) {
        const Offload *p = job->offloads.at[i];
        add_lines(&d->text, p, i ? job->offloads.at[i - 1] : NULL, indent);
        json_open_object(&d->json, NULL);
        json_put_text(&d->json, "device", p->device);
        json_put_int(&d->json, "operators", p->operators);
        json_open_array(&d->json, "declined");
        for (int64_t k = 0; k < p->declined.count; k++) put_group(&d->json, p->declined.at[k]);
        json_close(&d->json);
        json_close(&d->json);
    }
    json_close(&d->json);
}

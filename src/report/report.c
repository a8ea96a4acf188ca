/* The report's files. The page is the same JSON inside `report.html`, whose script draws it. */
#include "report/report.h"
#include "base/version.h"

#include <inttypes.h>

enum { SCHEMA_VERSION = 1 };

static const unsigned char PAGE[] = {
#include "report/report.html.inc"
    0};
static const char PLACE_OF_JSON[] = "{{report}}";

static void describe_counters(Text *json, const Job *job, bool of_rules) {
    text_add(json, ",\n\"%s\": [", of_rules ? "rules" : "passes");
    for (int64_t i = 0; i < job->counters.count; i++) {
        const Counters *c = job->counters.at[i];
        if (c->is_rule != of_rules || !(c->calls || c->visits || c->changes)) continue;
        next_item(json);
        text_add(json,
                 "{\"id\": %s, \"calls\": %" PRId64 ", \"visits\": %" PRId64 ", \"changes\": %" PRId64
                 ", \"rollbacks\": %" PRId64,
                 quoted(json->arena, c->id), c->calls, c->visits, c->changes, c->rollbacks);
        if (!of_rules) text_add(json, ", \"growth\": %" PRId64 ", \"seconds\": %.6f", c->growth, c->seconds);
        text_add(json, "}");
    }
    text_add(json, "]");
}

typedef struct {
    Strings entries, paths;
} Reports;

/* No `<` is left, so no name from a model can end the script that holds the JSON. */
static void write_inside_page(Sink *sink, const char *json) {
    const char *page = (const char *)PAGE, *place = strstr(page, PLACE_OF_JSON), *rest = place + strlen(PLACE_OF_JSON);
    sink_write(sink, page, (size_t)(place - page));
    for (size_t size; *json; json += size + (json[size] == '<')) {
        sink_write(sink, json, size = strcspn(json, "<"));
        if (json[size]) sink_write(sink, "\\u003c", strlen("\\u003c"));
    }
    sink_write(sink, rest, strlen(rest));
}

static void write_files(Context *cx, void *state) {
    const Reports *reports = state;
    Text json = {.arena = &cx->arena};
    text_add(&json, "{\"schema_version\": %d, \"version\": \"%s\", \"conversions\": [", SCHEMA_VERSION, VERSION_TEXT);
    for (int64_t i = 0; i < reports->entries.count; i++)
        text_add(&json, "%s\n%s", i ? "," : "", reports->entries.at[i]);
    text_add(&json, "]}\n");
    for (int64_t i = 0; i < reports->paths.count; i++) {
        const char *path = reports->paths.at[i];
        Sink *sink = sink_file(cx, path);
        ends_with(path, ".html") ? write_inside_page(sink, json.at) : sink_write(sink, json.at, json.size);
    }
    commit_outputs(cx);
}

/* The job's context may have failed, and then writes nothing, so the files have a context of their own. */
void write_reports(Context *cx, Strings entries, Strings paths) {
    if (!paths.count) return;
    Context *apart = context_new();
    if (!apart) out_of_memory(cx);
    Status status = guard(apart, write_files, &(Reports){.entries = entries, .paths = paths});
    char message[MESSAGE_SIZE];
    memcpy(message, apart->message, sizeof message);
    context_free(apart);
    if (status) failed(cx) ? note(cx, "%s", message) : (void)fail(cx, status, "%s", message);
}

const char *report_entry(const Conversion *c, SourceNodes source, const char *model, const char *summary) {
    Job *job = c->job;
    Context *cx = job->cx;
    Arena *a = &cx->arena;
    const char *error = failed(cx) ? format(a, "%s%s", cx->message, cx->details ? cx->details : "") : NULL;
    Text json = {.arena = a};
    text_add(&json,
             "{\"source\": %s, \"output\": %s, \"target\": \"%s\", \"status\": \"%s\", \"error\": %s,\n\"summary\": %s",
             quoted(a, model), quoted(a, c->output), job->target->name, error ? "refused" : "converted",
             quoted_or_null(a, error), summary);
    describe_coverage(&json, job, source);
    error ? text_add(&json, ", \"tensors\": []") : describe_tensors(&json, job, source);
    describe_counters(&json, job, false);
    describe_counters(&json, job, true);
    text_add(&json, ",\n\"accuracy\": null}");
    return text_of(&json);
}

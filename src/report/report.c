/* The report's files. The page is the same JSON inside `report.html`, whose script draws it. */
#include "report/report.h"
#include "base/version.h"
#include "report/trial.h"

enum { SCHEMA_VERSION = 1 };

static const unsigned char PAGE[] = {
#include "report/report.html.inc"
    0};
static const char PLACE_OF_JSON[] = "{{report}}";

static void put_counters(JsonWriter *json, const Job *job, bool of_rules) {
    json_break_line(json);
    json_open_array(json, of_rules ? "rules" : "passes");
    for (int64_t i = 0; i < job->counters.count; i++) {
        const Counters *c = job->counters.at[i];
        if (c->is_rule != of_rules || !(c->calls || c->visits || c->changes)) continue;
        json_open_object(json, NULL);
        json_put_text(json, "id", c->id);
        json_put_int(json, "calls", c->calls);
        json_put_int(json, "visits", c->visits);
        json_put_int(json, "changes", c->changes);
        json_put_int(json, "rollbacks", c->rollbacks);
        if (!of_rules) {
            json_put_int(json, "growth", c->growth);
            put_seconds(json, c->seconds);
        }
        json_close(json);
    }
    json_close(json);
}

const char *report_entry(const Conversion *c, SourceNodes source, const char *model, const char *summary) {
    Job *job = c->job;
    Context *cx = job->cx;
    const char *error = NULL;
    if (failed(cx)) error = format(&cx->arena, "%s%s", cx->message, cx->details ? cx->details : "");
    JsonWriter json = json_writer(&cx->arena);
    json_open_object(&json, NULL);
    json_put_text(&json, "source", model);
    json_put_text(&json, "output", c->output);
    json_put_text(&json, "target", job->target->name);
    json_put_text(&json, "status", error ? "refused" : "converted");
    json_put_text(&json, "error", error);
    json_break_line(&json);
    json_put_written(&json, "summary", summary);
    put_coverage(&json, job, source);
    put_tensors(&json, job, source);
    put_counters(&json, job, false);
    put_counters(&json, job, true);
    json_break_line(&json);
    json_put_null(&json, "accuracy");
    return json_finish(&json);
}

static const char *whole_report(Arena *a, Strings entries) {
    JsonWriter json = json_writer(a);
    json_open_object(&json, NULL);
    json_put_int(&json, "schema_version", SCHEMA_VERSION);
    json_put_text(&json, "version", VERSION_TEXT);
    json_open_array(&json, "conversions");
    for (int64_t i = 0; i < entries.count; i++) {
        json_break_line(&json);
        json_put_written(&json, NULL, entries.at[i]);
    }
    return format(a, "%s\n", json_finish(&json));
}

/* No `<` is left, so no name from a model can end the script that holds the JSON. */
static void write_inside_page(Sink *sink, const char *json) {
    const char *page = (const char *)PAGE, *place = strstr(page, PLACE_OF_JSON), *rest = place + strlen(PLACE_OF_JSON);
    sink_write(sink, page, (size_t)(place - page));
    for (const char *angle = strchr(json, '<'); angle; angle = strchr(json, '<')) {
        sink_write(sink, json, (size_t)(angle - json));
        sink_write(sink, "\\u003c", strlen("\\u003c"));
        json = angle + 1;
    }
    sink_write(sink, json, strlen(json));
    sink_write(sink, rest, strlen(rest));
}

typedef struct {
    Strings entries, paths;
} Reports;

static void write_files(Context *cx, void *state) {
    const Reports *reports = state;
    const char *json = whole_report(&cx->arena, reports->entries);
    for (int64_t i = 0; i < reports->paths.count; i++) {
        const char *path = reports->paths.at[i];
        Sink *sink = sink_file(cx, path);
        if (ends_with(path, ".html"))
            write_inside_page(sink, json);
        else
            sink_write(sink, json, strlen(json));
    }
    commit_outputs(cx);
}

/* The job's context may have failed, and then writes nothing, so the files have a context of their own. */
void write_reports(Context *cx, Strings entries, Strings paths) {
    if (!paths.count) return;
    const Context *apart = run_trial(begin_trials(cx), write_files, &(Reports){.entries = entries, .paths = paths});
    if (!failed(apart)) return;
    if (failed(cx))
        note(cx, "%s", apart->message);
    else
        fail(cx, apart->status, "%s", apart->message);
}

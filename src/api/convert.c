/* One conversion: a model, through its passes, to one target's files. */
#include "codec/zip_write.h"
#include "ir/arrays.h"
#include "report/report.h"
#include "write/ownership.h"

#include <inttypes.h>
#include <strings.h>

typedef struct {
    nnferry_context *owner;
    const char *model, *output;
} Request;

static const Target *target_for(Context *cx, const char *output) {
    Text suffixes = {.arena = &cx->arena};
    size_t size = strlen(output);
    for (const Target *const *t = targets; *t; t++) {
        size_t tail = strlen((*t)->suffix);
        if (size >= tail && !strcasecmp(output + size - tail, (*t)->suffix)) return *t;
        text_add(&suffixes, "%s%s", t == targets ? "" : t[1] ? ", " : " or ", (*t)->suffix);
    }
    fail(cx, BAD_USAGE, "the name '%s' gives no format; end it with %s", output, text_of(&suffixes));
    return NULL;
}

static void write_member(Sink *sink, const void *tensor) { write_array(sink, tensor); }

static Sink *open_state_file(Context *cx, const char *path) {
    Bytes old = existing_bytes(cx, path);
    if (old.size && !is_own_zip(old)) keep_users_file(cx, path);
    return sink_file(cx, path);
}

/* `X.state.npz` has an array for each input that was a state, in their order and under their names. */
static void write_first_state(Job *job, const char *output) {
    Arena *a = &job->cx->arena;
    const char *path = format(a, "%.*s.state.npz", (int)(strlen(output) - strlen(job->target->suffix)), output);
    ZipWriter zip = {NULL};
    for (int i = 0; i < job->model->graph->in_count; i++) {
        const Port *port = &job->model->inputs[i];
        if (!port->first_value) continue;
        if (!zip.sink) zip.sink = open_state_file(job->cx, path);
        zip_add(&zip, format(a, "%s.npy", port->name), write_member, port->first_value);
    }
    if (!zip.sink) return;
    zip_finish(&zip);
    remark(job, "the state's first value is in %s", path);
}

static void summarize(const Request *r, const Job *job, uint64_t bytes, double seconds) {
    Arena *a = &job->cx->arena;
    Description d = description_in(a);
    int64_t before = job->model->source_nodes, after = count_nodes(job->model->graph);
    text_add(&d.text, "%s: %" PRId64 " -> %" PRId64 " nodes, %s, %.0f ms\n", r->output, before, after,
             amount_text(a, (double)bytes, "B"), seconds * 1000);
    text_add(&d.json,
             "{\"output\": %s, \"target\": \"%s\", \"nodes_before\": %" PRId64 ", \"nodes_after\": %" PRId64
             ", \"bytes\": %" PRIu64 ", \"seconds\": %.6f, ",
             quoted(a, r->output), job->target->name, before, after, bytes, seconds);
    describe_ports(&d, job->model);
    describe_sizes(&d, job->model);
    text_add(&d.json, ", \"remarks\": [");
    for (int64_t i = 0; i < job->remarks.count; i++) {
        text_add(&d.text, "  %s\n", job->remarks.at[i]);
        text_add(&d.json, "%s%s", i ? ", " : "", quoted(a, job->remarks.at[i]));
    }
    text_add(&d.json, "]}");
    api_set_result(r->owner, job->cx, text_of(&d.text), text_of(&d.json));
}

static void convert(Context *cx, void *state) {
    const Request *r = state;
    const Options *options = &r->owner->options;
    double start = now();
    const Target *target = target_for(cx, options->suffix ? options->suffix : r->output);
    Model *m = target ? read_model(cx, r->model, options) : NULL;
    if (!m) return;
    bool reports = options->reports.count || r->owner->keeps_conversions;
    SourceNodes source = reports ? source_nodes(&cx->arena, m) : (SourceNodes){0};
    Job *job = start_job(m, options, target);
    if (check_legal(job)) {
        target->write(job, r->output);
        write_first_state(job, r->output);
    }
    uint64_t bytes = failed(cx) ? 0 : finish_outputs(cx);
    if (!failed(cx)) summarize(r, job, bytes, now() - start);
    if (!failed(cx)) commit_outputs(cx);
    if (reports) add_to_reports(r->owner, job, source, r->model, r->output);
}

nnferry_status nnferry_convert(nnferry_context *context, const char *model, const char *output) {
    return api_call_once(context, convert, &(Request){context, model ? model : "", output ? output : ""});
}

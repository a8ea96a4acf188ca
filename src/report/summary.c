#include "report/summary.h"

#include <inttypes.h>

Description summarize_conversion(const Conversion *c, double seconds) {
    const Job *job = c->job;
    Arena *a = &job->cx->arena;
    Description d = description_in(a);
    int64_t before = job->model->source_nodes, after = count_nodes(job->model->graph);
    text_add(&d.text, "%s: %" PRId64 " -> %" PRId64 " nodes, %s, %.0f ms\n", c->output, before, after,
             amount_text(a, (double)c->bytes, "B"), seconds * 1000);
    text_add(&d.json,
             "{\"output\": %s, \"target\": \"%s\", \"nodes_before\": %" PRId64 ", \"nodes_after\": %" PRId64
             ", \"bytes\": %" PRIu64 ", \"seconds\": %.6f, ",
             quoted(a, c->output), job->target->name, before, after, c->bytes, seconds);
    describe_ports(&d, job->model);
    describe_sizes(&d, job->model);
    text_add(&d.json, ", \"remarks\": [");
    for (int64_t i = 0; i < job->remarks.count; i++) {
        text_add(&d.text, "  %s\n", job->remarks.at[i]);
        text_add(&d.json, "%s%s", i ? ", " : "", quoted(a, job->remarks.at[i]));
    }
    text_add(&d.json, "]}");
    return d;
}

/* `--report`: what became of each node and tensor of the source, and what each pass did. */
#pragma once

#include "report/describe.h"

/* A node as it was read. Passes rewire and rename the real ones. */
typedef struct {
    const Origin *origin;
    const char *op;
    Strings inputs, outputs; /* the names of its tensors, constants aside */
} SourceNode;

typedef VEC(SourceNode) SourceNodes;

SourceNodes source_nodes(Arena *a, const Model *m);
/* Opens an object with the members `name`, `op`, `module`, `location`, `inputs` and `outputs`. */
void open_source_node(JsonWriter *json, const SourceNode *n);

/* These add the members `coverage` and `tensors`. */
void put_coverage(JsonWriter *json, Job *job, SourceNodes source);
void put_tensors(JsonWriter *json, const Job *job, SourceNodes source);

/* The JSON for a conversion that has succeeded or been refused. `summary` is JSON too. */
const char *report_entry(const Conversion *c, SourceNodes source, const char *model, const char *summary);
/* Writes a report of these entries to each path, even where `cx` has failed. */
void write_reports(Context *cx, Strings entries, Strings paths);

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
/* Adds the members `name`, `op`, `module`, `location`, `inputs` and `outputs`. */
void describe_source_node(Text *json, const SourceNode *n);

/* These add the members `coverage` and `tensors`. */
void describe_coverage(Text *json, Job *job, SourceNodes source);
void describe_tensors(Text *json, const Job *job, SourceNodes source);

/* Adds a job that has ended, well or not, to the owner's reports, and writes them anew. */
void add_to_reports(nnferry_context *owner, Job *job, SourceNodes source, const char *model, const char *output);

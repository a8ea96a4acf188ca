/* What a command says when it has done its work. */
#pragma once

#include "bundle/bundle.h"
#include "report/describe.h"

Description summarize_conversion(const Conversion *c, double seconds);

typedef struct {
    const char *name, *path;
    const Tensor *tensor;
} RunOutput;

typedef struct {
    const char *model;
    double seconds;
    VEC(RunOutput) outputs;
    const Bundle *bundle; /* null for any other model */
} RunSummary;

Description summarize_run(Arena *a, const RunSummary *run);

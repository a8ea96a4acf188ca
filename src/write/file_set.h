/* The three files of a target that writes a graph, its weights and a script that loads them. */
#pragma once

#include "base/path.h"
#include "passes/target.h"
#include "write/ownership.h"

typedef struct {
    const char *graph, *weights, *script;                /* `X.ncnn.param`, `X.ncnn.bin`, `X_ncnn.py` */
    const char *stem;                                    /* `X`, without its folder */
    const char *graph_from_script, *weights_from_script; /* relative to the script's folder */
} FileSet;

typedef struct {
    Sink *graph, *weights, *script;
} FileSinks;

/* Opens the three files, of which the last two have to be ours to replace. `head` is how the target's scripts start. */
FileSinks open_file_set(Job *job, const FileSet *files, const char *head);

/* The options may put the weights and the script elsewhere. */
FileSet file_set(Job *job, const char *graph);

/* The output's path without the target's suffix. */
const char *output_stem(const Job *job, const char *output);
/* `X_ENTRY.onnx`: where an entry point after the first goes, for a target that has a file for each. */
const char *entry_path(const Job *job, const char *output);

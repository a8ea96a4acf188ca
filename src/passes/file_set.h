/* The three files of a target that writes a graph, its weights and a script that loads them. */
#pragma once

#include "passes/target.h"

typedef struct {
    const char *graph, *weights, *script;                /* `X.ncnn.param`, `X.ncnn.bin`, `X_ncnn.py` */
    const char *stem;                                    /* `X`, without its folder */
    const char *graph_from_script, *weights_from_script; /* relative to the script's folder */
} FileSet;

/* The options may put the weights and the script elsewhere. */
FileSet file_set(Job *job, const char *graph);

/* A profile says where a file will run: on which device, and in which release of the runtime. Each target has a table
 * of them, and `--device` chooses the row. Passes and rules ask the job's profile, and never those options. */
#pragma once

#include "ir/graph.h"
#include "passes/options.h"

typedef struct Rule Rule;

enum { MOST_SHORT_POOLS = 4 };

struct Profile {
    const char *device; /* as `--device` names it, in any letter case; null in the row that holds without the option */
    bool on_gpu;        /* the file has to be right on the runtime's GPU backend too, and in its 16 bits */
    int opset;          /* of ONNX; a target may settle it for each job */
    int release;        /* the oldest release that any file is written for, in the target's own numbering */

    Avoided avoided;
    const char *const *domains; /* of the foreign ops that are built into the runtime; ends with null */
    const Rule *const *tuning;  /* tables of optional rules that make a file faster there; ends with null */

    /* The pools that give one result, as ONNX Runtime's do, where an input is a little short of a window. */
    const Op *short_pools[MOST_SHORT_POOLS];
    bool needs_one_window; /* even in ceil mode, its pools fail on an input that is shorter than the window */
};

/* Stands for every name in `Profile.device`, where the runtime itself knows its devices. */
#define ANY_DEVICE "*"

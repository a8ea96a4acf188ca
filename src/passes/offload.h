/* Which of a file's operators a device runs, and why it does not run the others. */
#pragma once

#include "passes/job.h"

/* Operators of one kind, from one module, that the device declines for one reason. */
typedef struct {
    const char *op, *reason;
    const char *key;      /* in `Offload.known` */
    const Origin *origin; /* of the first */
    int64_t count;
} Declined;

struct Offload {
    const char *device; /* as a sentence names it: `the GPU` */
    int64_t operators, declined_count;
    VEC(Declined *) declined;
    Map known;
};

/* Adds one to the job, for its summary and its reports. */
Offload *new_offload(Job *job, const char *device);
/* Counts one operator. `reason` is null where the device runs it; both texts are copied. */
void offload_operator(Job *job, Offload *p, const char *op, const Origin *origin, const char *reason);

/* The pass manager. Passes run in the order of their lists.
 *
 * An optional pass runs inside a mark. If it leaves a violation of the IR's invariants that was not there before, it is
 * taken back and reported. An error that a pass records stops the job.
 *
 * Some passes judge: they end by listing what the target does not take. Once one of them has left the job with a
 * refusal, only the later judges still run, to add their causes. So the passes that follow a judge in a list may rely
 * on a graph that the target takes. */
#pragma once

#include "passes/rules.h"

typedef struct Pass Pass;

struct Pass {
    const char *id; /* stable: users name it in `--disable`. Null for a group */
    int level;      /* the least `-O` at which it runs. A pass of level 0 cannot be disabled */
    bool judges;
    bool (*applies)(const Job *job); /* a cheap precondition; null for always */
    void (*run)(Job *job);           /* null to run `rules` */
    const Rule *const *rules;        /* the tables that it runs, so that their ids are known; may be null */
    const Pass *const *group;        /* the passes that it stands for */
};

/* Lists of passes end with null. */
#define PASSES(...) ((const Pass *const[]){__VA_ARGS__, NULL})

/* Runs `passes`, and then each stage of the job's target. Before the first, it checks what `--disable` names. At the
 * end the job's refusals become its error, or else the model is verified strictly. Returns whether all went well. */
bool run_passes(Job *job, const Pass *const *passes);

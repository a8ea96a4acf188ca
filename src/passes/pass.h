/* The pass manager. Passes run by phase, then by priority, lowest first.
 *
 * An optional pass runs inside a mark. If it leaves a violation of the IR's invariants that was not there before, it is
 * taken back and reported. An error that it records stops the job. */
#pragma once

#include "passes/rules.h"

typedef enum {
    PHASE_IMPORT,   /* the source's vocabulary becomes core ops */
    PHASE_PORTS,    /* the options that change inputs and outputs */
    PHASE_SIMPLIFY, /* the same for every target, but for fusions that it would not take */
    PHASE_QUANTIZE,
    PHASE_LEGALIZE, /* the shared legalizer has priority 0; once it is done, `Job.legal` holds */
    PHASE_LAYOUT,
    PHASE_FINISH, /* the shared clean-up has priority 0; then come the target's own fusions */
    PHASE_COUNT
} Phase;

/* In PHASE_IMPORT, a PyTorch program is functional before this priority, and lowered after it. */
enum { PRIORITY_BEFORE_LOWERING = 5 };

typedef struct {
    const char *id; /* stable: users name it in `--disable` */
    Phase phase;
    int priority;
    int level;                       /* the least `-O` at which it runs. A pass of level 0 cannot be disabled */
    bool (*applies)(const Job *job); /* a cheap precondition; null for always */
    void (*run)(Job *job);           /* null to run `rules` */
    const Rule *const *rules;        /* the tables that it runs, so that their ids are known; may be null */
    int rounds; /* where above 1, it repeats until the graph stops changing or cycles, at most this often */
} Pass;

/* Each list of passes ends with null, and so does `lists`. Afterwards the model is verified strictly. */
void run_passes(Job *job, const Pass *const *const *lists);

/* Depends on the graph's structure, not on ids or addresses. */
uint64_t fingerprint(const Graph *g);

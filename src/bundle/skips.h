/* `--skip-op` and `--skip-node`, which name nodes as `passes/selector.h` says. */
#pragma once

#include "passes/job.h"
#include "passes/selector.h"

typedef struct {
    const char *option, *kind;
    Strings typed;
    bool *matched; /* by typed name, since `note_skips` was last called */
    bool *known;   /* the same, at any time */
    Candidates candidates;
} SkipList;

typedef struct {
    Job *job;
    SkipList ops, nodes;
    Map origins; /* by `Origin`: why all that it becomes is skipped */
} Skips;

Skips skips_for(Job *job);
/* Looks at the graph as it is now. Passes rename and remove nodes, so a name is valid if it ever matches. */
void note_skips(Skips *s);
/* Null where the node is not skipped. */
const char *reason_to_skip(const Skips *s, const Node *n);
/* After the last `note_skips`: a name that never matched is an error, unless it is a core op's, since one list of ops
 * may serve many models. That, and a name that no longer matches, gets a note. */
void check_skips(const Skips *s);

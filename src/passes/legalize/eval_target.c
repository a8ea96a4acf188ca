#include "passes/legalize/eval_target.h"

static bool knows(const Op *op) { return op->eval || op->decompose; }

static const char *objects(Job *job, const Node *n) {
    (void)job;
    return knows(n->op) ? NULL : "there is no evaluator for this op";
}

const Target eval_target = {"run", .keeps_state = true, .keeps_defaults = true, .objects = objects, .knows = knows};

#include "passes/legalize/eval_target.h"

static const char *objects(Job *job, const Node *n) {
    (void)job;
    return n->op->eval || n->op->decompose ? NULL : "there is no evaluator for this op";
}

const Target eval_target = {"run", .keeps_state = true, .keeps_defaults = true, .objects = objects};

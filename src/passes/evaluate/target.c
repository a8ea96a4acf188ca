#include "passes/evaluate/target.h"

#include "passes/legalize/legalize.h"
#include "passes/quant/quant.h"
#include "passes/simplify/simplify.h"

static const char *objects(Job *job, const Node *n) {
    (void)job;
    return n->op->eval || n->op->decompose ? NULL : "there is no evaluator for this op";
}

static const Stage stages[] = {
    {.objects = objects, .passes = PASSES(&simplify_pass, &quantize_pass, &legalize_pass, &fuse_decomposed_pass)},
    {0},
};

const Target eval_target = {.name = "run", .stages = stages, .keeps_state = true, .keeps_defaults = true};

static const Stage stored_stages[] = {{.objects = objects}, {0}};

const Target stored_eval_target = {.name = "run", .stages = stored_stages, .keeps_state = true, .keeps_defaults = true};

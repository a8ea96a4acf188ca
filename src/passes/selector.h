/* Naming nodes in an option. */
#pragma once

#include "ir/op.h"
#include "passes/options.h"

/* The op's own name, in any letter case. */
bool names_op(const char *typed, const Op *op);
/* The core op that `typed` names so, or null. */
const Op *core_op_named(const char *typed);

/* By the node's op, or by the source's, which `conv2d`, `aten.conv2d` and `aten.conv2d.default` all name. Letter case
 * does not matter. */
bool selects_by_op(const char *typed, const Node *n);
/* By the node's name or its first output's, or by a path that its module or its name lies under. */
bool selects_by_name(const char *typed, const Node *n);

/* What could have been typed, each once, for a message. `(Candidates){.seen = {.arena = a}}` is empty. */
typedef struct {
    Strings names;
    Map seen;
} Candidates;

void add_op_candidates(Candidates *c, const Node *n);
void add_name_candidates(Candidates *c, const Node *n);

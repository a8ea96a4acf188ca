/* Rules: local rewrites, run from a worklist until none applies.
 *
 * The driver opens a mark and calls the rule, which only builds (see `RewriteFn`). It then places the new nodes before
 * the old one, checks that each replacement has a compatible type, redirects the uses and erases what has died. The
 * rule has to leave its node without uses. If anything fails, all is taken back. A refusal is kept as the node's
 * reason; any other error is our bug, and becomes a note.
 *
 * A rule may also replace, through `also_replace`, values that are defined after its node. Each rule must lower some
 * measure, so that no two undo each other. Dead nodes are erased, and types sharpened, along the way. */
#pragma once

#include "passes/refusal.h"

enum {
    RULE_IF_TAKEN = 1, /* applies only if the target takes every node that it makes: for fusions */
    RULE_REQUIRED = 2, /* not an optimization: `disable` and `stop_after` leave it alone, and it may make any node */
};

/* Tables of rules end with `{0}`. */
struct Rule {
    const char *id; /* stable: users name it in `--disable`. Rows may share one */
    const Op *op;   /* null for every node, foreign ones too */
    RewriteFn *apply;
    int level; /* the least `-O` at which it runs */
    unsigned flags;
};

/* `tables` ends with null. For each node, rules are tried in that order. Returns how many rewrites were made. */
int64_t run_rules(Job *job, const Rule *const *tables);
/* The same, with more tables that are required, but are tried only on nodes that the job's stage objects to.
 *
 * These need lower no measure. Each new node remembers which of them made it, from a node of which op, and so on back;
 * and a rule is declined where it stands in that line a few times already for the op at hand. So each line is finite,
 * and since a rewrite erases its node and makes finitely many, the run ends. */
int64_t run_legalizing_rules(Job *job, const Rule *const *tables, const Rule *const *for_objected);

/* For a pass that edits by itself: counts one optional rewrite, unless `stop_after` forbids it. */
bool take_rewrite(Job *job, Counters *counters);

#define RULE_TABLES(...) ((const Rule *const[]){__VA_ARGS__, NULL})

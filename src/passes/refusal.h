/* Why a job's target cannot express its model. Every cause goes on one list, `Job.refusals`, which becomes one error.
 *
 * A reason reads `CAUSE; REMEDY`, and the remedy says what the user can do. Where a node's reason has none, the node
 * cannot be had at all, and the user is told how to do without it. */
#pragma once

#include "passes/job.h"

/* Adds to the list. Each of the source's nodes is listed once, with its first reason. */
void refuse_node(Job *job, const Node *n, const char *reason);
/* The same for a cause that lies in the ports, or in the model as a whole. */
void refuse_model(Job *job, const char *pattern, ...) PRINTF_LIKE(2, 3);

/* Has the next judge refuse the source's node, whatever has become of it, unless no output needs it by then. */
void forbid(Job *job, const Node *n, const char *reason);

/* Keeps why `n` could not be lowered or rewritten, to be shown if the target does not take it. The last one stays. */
void record_reason(Job *job, const Node *n, const char *reason);
const char *recorded_reason(const Job *job, const Node *n);
/* Keeps that a rule for `n` went wrong. If the target then does not take it, that is our fault and no refusal. */
void record_fault(Job *job, const Node *n, const char *fault);

/* Why the node would be refused as it is; null where it would not. The text may be in the model's scratch arena. */
const char *why_refused(Job *job, const Node *n);
/* Lists the ports and the nodes that the job's stage does not take. */
void judge(Job *job);
/* Makes the list the job's error, unless it is empty. */
void fail_on_refusals(Job *job);

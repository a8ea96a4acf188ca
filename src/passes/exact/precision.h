/* For a target that computes wide numbers in fewer digits: which nodes would give another result for it.
 *
 * Each check has those nodes refused, unless `--weights fp32` accepts the loss. */
#pragma once

#include "passes/pass.h"

#define ACCEPTING "; --weights fp32 accepts the rounding"

/* Why the target cannot compute the node in all its digits, or null where it can. */
typedef const char *NarrowingFn(Job *job, const Node *n);

/* Refuses arithmetic on the source's float64 tensors. Python's floats and those made of sizes are left alone. */
void check_doubles(Job *job, NarrowingFn *narrows);
/* Whether the source's own node had such tensors, as this pass has found. */
bool source_has_doubles(const Job *job, const Node *n);
extern const Pass doubles_pass;

/* The samples of the job's integer inputs, with null for the others. Null where the source has none that fit them. */
const Tensor *const *integer_samples(Job *job);
/* Refuses arithmetic on integers that may pass `limit`. `samples` are the inputs that the source was exported with, and
 * may be null, as may each of them. */
void check_integers(Job *job, NarrowingFn *narrows, double limit, const Tensor *const *samples);
/* Whether each reader of the integers makes floats of them, so that their last digits are only rounding. */
bool ends_as_floats(const Value *v);

/* Bundles as a target. It takes whatever the evaluator runs, in the form that gets the most of it into parts. */
#pragma once

#include "bundle/bundle.h"
#include "passes/target.h"

extern const Target nnf_target;

/* Partitions a legal job of that target, without writing it. The model's ports are in memory order afterwards. */
const Bundle *plan_bundle(Job *job);
/* Where the nodes of a job that has been written run; its views are no longer valid. Null for another target. */
const Bundle *written_bundle(const Job *job);

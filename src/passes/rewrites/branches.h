/* An If of which one branch is invalid at the model's sizes, as where there is one for each sampling rate. Runtimes run
 * such a model for as long as that branch is not taken. */
#pragma once

#include "ir/build.h"

/* The results of the valid branch, whose nodes are core ones. Where the condition picks the other, they fail to be
 * computed, or are NaN in a runtime that cannot fail. */
Values only_valid_branch(Builder *b, Value *condition, const Graph *valid, bool is_then);

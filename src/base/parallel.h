/* Running the steps of a loop on several threads. */
#pragma once

#include "base/bytes.h"

enum { MAX_THREADS = 64 };

/* `worker` is below the number of threads, and no two steps that run at once share it. A step must not touch a context
 * or an arena, and may use 128 KB of stack. */
typedef void ParallelFn(const void *state, int64_t index, int worker);

/* Runs `step` for each index below `count`, in any order, and returns when all are done. The caller is one of the
 * threads, so the work gets done even where no other can be started. */
void parallel_for(int threads, int64_t count, ParallelFn *step, const void *state);

/* How many of `threads` are worth starting for work that would take one of them about that many nanoseconds. */
int threads_for(int threads, double nanoseconds);

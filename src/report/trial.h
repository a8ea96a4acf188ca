/* Work on a context of its own, whose notes nobody hears and whose error is only an answer. */
#pragma once

#include "base/context.h"

typedef struct Trials Trials;

/* They can be interrupted as `cx` can, and end with it. */
Trials *begin_trials(Context *cx);
/* Returns the context that `work` ran on. It lasts until the next trial. */
const Context *run_trial(Trials *trials, void (*work)(Context *cx, void *state), void *state);

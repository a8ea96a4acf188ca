#include "report/trial.h"

struct Trials {
    Context *owner, *last;
};

static void free_last(void *state) { context_free(((Trials *)state)->last); }

Trials *begin_trials(Context *cx) {
    Trials *trials = on_free(cx, sizeof *trials, free_last);
    trials->owner = cx;
    return trials;
}

const Context *run_trial(Trials *trials, void (*work)(Context *cx, void *state), void *state) {
    context_free(trials->last);
    trials->last = context_new();
    if (!trials->last) out_of_memory(trials->owner);
    trials->last->interrupted = trials->owner->interrupted;
    guard(trials->last, work, state);
    leave_if_interrupted(trials->owner);
    return trials->last;
}

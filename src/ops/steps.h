/* Recurrences, built from one step. */
#pragma once

#include "ir/build.h"

/* The most inputs, or outputs, that a step may have. */
enum { MAX_STEP_VALUES = 8 };

/* `in` holds the states, then one slice of each sequence. `out` takes the next states, then the step's results. */
typedef void StepFn(Builder *b, const void *state, Value *const *in, Value **out);

typedef struct {
    Values states, sequences; /* a sequence's first axis counts the steps */
    int results;
    bool backward;
    StepFn *step;
    const void *state;
} Steps;

/* The last states, then each result, stacked in the sequences' order. The graph does not grow with their length. */
Values build_steps(Builder *b, const Steps *steps);

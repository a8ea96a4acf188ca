/* What the Python package needs to know of a model in order to test it. */
#pragma once

#include "report/report.h"

/* It has no text. The model's own sample inputs go to `samples_path`, as `.npz`, unless that is null. */
Description plan_tests(Context *cx, const char *path, const Options *options, const char *samples_path);

/* Adds the member `sizes`: choices of concrete sizes that meet the model's ranges and guards, the likeliest first. Each
 * has, for every plain input, its `shape`, the `value` of a symbolic integer, and the `limit` of an index. */
void put_valid_sizes(JsonWriter *json, const Model *m);

/* How the model uses an integer input. */
typedef struct {
    Dim limit;    /* the smallest axis that it indexes; unknown where there is none */
    bool writes;  /* it says where something is written, so its elements should differ */
    bool divides; /* it is a divisor */
} IntegerUse;

IntegerUse integer_use(const Model *m, const Value *input);

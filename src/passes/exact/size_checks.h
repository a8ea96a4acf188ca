/* A file is right for the sizes that its model's ranges and guards admit, so it has to fail on the others. */
#pragma once

#include "passes/pass.h"

/* A dynamic axis of an input, or with `axis` -1 an input's own value, as a symbol about which nothing is assumed. */
typedef struct {
    int input, axis;
    Dim size;
} Measure;

/* Each excess is an expression of the measures, and is above 0 where they break an assumption. */
typedef struct {
    VEC(Measure) measures;
    VEC(Dim) excesses;
} SizeChecks;

/* No axis is shorter than `shortest`. */
SizeChecks size_checks(Arena *a, Model *m, int64_t shortest);

/* A chain of nodes that no output needs, and that ends by reading beyond a table. The first pass comes before
 * legalization, and the second after every rule. */
extern const Pass add_size_check_pass, connect_size_check_pass;

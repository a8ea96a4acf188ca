#include "ops/query/grouping.h"

Grouping group_axes(int axes, const int *kinds, int enough) {
    Grouping g = {.rank = 1, .axes = axes};
    int open_kind = IDLE;
    for (int axis = 0; axis < axes; axis++) {
        bool may_join = open_kind == IDLE || kinds[axis] == IDLE || kinds[axis] == open_kind;
        bool must_join = axis == 0 || g.rank + axes - axis > enough;
        if (!may_join || !must_join) {
            g.rank++;
            open_kind = IDLE;
        }
        if (kinds[axis] != IDLE) open_kind = kinds[axis];
        g.of[axis] = g.rank - 1;
    }
    return g;
}

Dims grouped_dims(const Grouping *g, const Dims *dims) {
    Dims merged = {.rank = g->rank};
    for (int i = 0; i < g->rank; i++) merged.at[i] = dim_of(1);
    for (int i = 0; i < dims->rank; i++) {
        Dim *size = &merged.at[g->of[g->axes - dims->rank + i]];
        *size = dim_mul(*size, dims->at[i]);
    }
    return merged;
}

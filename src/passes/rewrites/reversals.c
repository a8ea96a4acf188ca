#include "passes/rewrites/reversals.h"

#include "ops/compose.h"
#include "ops/query/parameters.h"

bool slices_backwards(Arena *a, const Node *n) {
    AxisRange ranges[MAX_RANK];
    if (!slice_ranges(a, n, ranges)) return false;
    for (int i = 0; i < rank_of(n->in[0]); i++)
        if (ranges[i].step < 0 && !dim_is(ranges[i].count, 1)) return true;
    return false;
}

static Value *places_of(Builder *b, AxisRange r) {
    int64_t *places = NEW(b->arena, int64_t, r.count.value);
    for (int64_t i = 0; i < r.count.value; i++) places[i] = r.start.value + i * r.step;
    return constant_ints(b, (Ints){places, r.count.value});
}

Value *reverse_by_gathering(Builder *b, Node *n) {
    AxisRange ranges[MAX_RANK];
    Value *x = n->in[0];
    bool reverses = false;
    if (!slice_ranges(b->arena, n, ranges)) return NULL;
    for (int i = 0; i < rank_of(x); i++) {
        if (!dim_is_static(ranges[i].start) || !dim_is_static(ranges[i].count)) return NULL;
        reverses |= ranges[i].step < 0;
    }
    for (int i = 0; reverses && i < rank_of(n->in[0]); i++) {
        AxisRange r = ranges[i];
        int64_t end = r.start.value + r.count.value * r.step;
        if (r.step > 0)
            x = slice_ints(b, x, i, r.start.value, end, r.step);
        else
            x = OP(b, Gather, x, places_of(b, r), ATTR("axis", i));
    }
    return reverses ? x : NULL;
}

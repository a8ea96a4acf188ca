#include "passes/legalize/scatter_rows.h"

#include "ops/compose.h"
#include "ops/nn_shared.h"
#include "passes/simplify/simplify.h"

Value *scatter_rows_by_gather(Builder *b, Node *n) {
    int64_t depth = size_at(n->in[1], -1);
    if (!is_ranked(n) || depth < 1 || !attr_is(n, "reduction", "none")) return NULL;
    Value *x = n->in[0], *rows = merge_axes(b, x, 0, depth), *count = size_value(b, rows, 0);
    Value *updates = merge_axes(b, Unsqueeze(b, n->in[2], INTS(0)), 0, rank_of(n->in[1]));
    Value *own = reshape_to(b, iota(b, count), sizes_value(b, x, 0, depth));
    Value *offered = reshape_to(b, Add(b, iota(b, size_value(b, updates, 0)), count),
                                sizes_value(b, n->in[1], 0, rank_of(n->in[1]) - 1));
    Value *sources = merge_axes(b, OP(b, ScatterND, own, n->in[1], offered, ATTR("reduction", "max")), 0, depth);
    Value *fixed = as_constant(b, sources);
    return reshape_to(b, OP(b, Gather, concat(b, VALUES(rows, updates), 0), fixed ? fixed : sources),
                      shape_value(b, x));
}

/* A model that was exported with fixed sizes has its batch as a number wherever its code read `x.size(0)`. These say
 * the same without that number, so that the script can be edited to take another batch. */
#include "aten/aten.h"
#include "aten/build_call.h"
#include "write/pnnx/rules.h"

/* The first input, where the first size of the node's result is that input's too, and is given as a number. */
static Value *holder_of_batch(const Node *n, Ints *sizes) {
    const Graph *g = n->graph->model->graph;
    const Attr *given = n->attrs.count == 2 && n->in_count == 1 ? &n->attrs.at[1] : NULL;
    if (!g->in_count || rank_of(g->in[0]) < 2 || !given || given->kind != ATTR_INTS || given->ints.count < 2)
        return NULL;
    *sizes = given->ints;
    return sizes->at[0] > 0 && sizes->at[0] == size_at(g->in[0], 0) ? g->in[0] : NULL;
}

static Value *with_first_size(Builder *b, const Node *n, Ints sizes, Value *first) {
    Value **all = NEW(b->arena, Value *, sizes.count);
    for (int64_t i = 0; i < sizes.count; i++) all[i] = i ? python_int(b, sizes.at[i]) : first;
    return CALL(b, n->op->name, n->in[0], ((Values){all, (int)sizes.count}));
}

static bool leaves_no_size_open(Ints sizes) {
    for (int64_t i = 0; i < sizes.count; i++)
        if (sizes.at[i] < 1) return false;
    return true;
}

static Value *free_the_batch(Builder *b, Node *n) {
    Ints sizes;
    Value *input = calls_one_of(n, "view.default reshape expand") ? holder_of_batch(n, &sizes) : NULL;
    if (!input) return NULL;
    Value *x = n->in[0];
    if (calls_one_of(n, "expand") && is_constant(x))
        return size_at(x, 0) == 1 ? with_first_size(b, n, sizes, CALL(b, "sym_size.int", input, 0)) : NULL;
    if (is_constant(x)) return NULL;
    if (!calls_one_of(n, "expand") && leaves_no_size_open(sizes))
        return with_first_size(b, n, sizes, python_int(b, -1));
    return size_at(x, 0) == sizes.at[0] ? with_first_size(b, n, sizes, CALL(b, "sym_size.int", x, 0)) : NULL;
}

const Rule pnnx_batch_rules[] = {{.id = "free-the-batch", .apply = free_the_batch, .level = 1}, {0}};

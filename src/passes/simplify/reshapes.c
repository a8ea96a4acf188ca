/* Chains of reshapes and transposes become the shortest ones that do the same. */
#include "ops/query/parameters.h"
#include "ops/query/size_table.h"
#include "passes/simplify/tables.h"

enum { LONGEST_CHAIN = 8, MOST_RUNS = 2 * MAX_RANK };

bool is_reshape(const Node *n) {
    return n && (n->op == &op_Reshape || n->op == &op_Flatten || n->op == &op_Squeeze || n->op == &op_Unsqueeze);
}

/* Where `longer` is `shorter` with axes of size 1 put in, their positions. */
static bool added_units(Arena *a, const Value *shorter, const Value *longer, Ints *axes) {
    int64_t *at = NEW(a, int64_t, rank_of(longer)), count = 0, matched = 0;
    for (int i = 0; i < rank_of(longer); i++) {
        if (matched < rank_of(shorter) && dim_equal(dim_at(shorter, matched), dim_at(longer, i)))
            matched++;
        else if (size_at(longer, i) == 1)
            at[count++] = i;
        else
            return false;
    }
    *axes = (Ints){at, count};
    return matched == rank_of(shorter);
}

/* Reshape's numbers for the shape of `like`: 0 copies a size of `x`, and -1 takes the rest where that cannot be a
 * division by 0. */
static bool constant_shape(const Value *x, const Value *like, int64_t *sizes) {
    Dims dims = dims_of(like);
    int open = 0;
    bool may_be_empty = false;
    if (fixed_shape(&dims, sizes)) return true;
    for (int i = 0; i < dims.rank; i++) {
        bool copied = !dim_is_static(dims.at[i]) && i < rank_of(x) && dim_equal(dims.at[i], dim_at(x, i));
        sizes[i] = copied ? 0 : size_at(like, i);
        if (!copied && !sizes[i]) return false;
        open += sizes[i] < 0;
        may_be_empty |= copied && !dim_differs(dims.at[i], dim_of(0));
    }
    return !open || (open == 1 && !may_be_empty);
}

/* `x` in the shape of `like`, by one node without computed inputs; else null. */
static Value *reshape_like(Builder *b, Value *x, const Value *like) {
    int64_t sizes[MAX_RANK];
    Ints axes;
    if (rank_of(x) == UNKNOWN_RANK || rank_of(like) == UNKNOWN_RANK) return NULL;
    if (types_equal(x->type, like->type)) return x;
    if (!is_static(like) && added_units(b->arena, x, like, &axes)) return Unsqueeze(b, x, axes);
    if (!is_static(like) && added_units(b->arena, like, x, &axes)) return Squeeze(b, x, axes);
    if (dim_is(count_of(like), 0) || !constant_shape(x, like, sizes)) return NULL;
    return OP(b, Reshape, x, constant_ints(b, (Ints){sizes, rank_of(like)}));
}

static bool copies_sizes(Arena *a, const Node *reshape) {
    DimList sizes;
    bool may_copy = !known_dims(a, reshape->in[1], &sizes);
    for (int64_t i = 0; !may_copy && i < sizes.count; i++) may_copy = !dim_differs(sizes.at[i], dim_of(0));
    return may_copy && !attr_int(reshape, "allowzero");
}

static Value *merge_reshapes(Builder *b, Node *n) {
    const Node *inner = n->in[0]->producer;
    if (types_equal(n->in[0]->type, n->out[0]->type)) return n->in[0];
    if (!is_reshape(inner)) return NULL;
    Value *merged = reshape_like(b, inner->in[0], n->out[0]);
    if (merged || n->op != &op_Reshape || copies_sizes(b->arena, n)) return merged;
    return rebuild(b, n, VALUES(inner->in[0], n->in[1]), (Attrs){0});
}

static Value *fix_computed_shape(Builder *b, Node *n) {
    return is_constant(n->in[1]) ? NULL : reshape_like(b, n->in[0], n->out[0]);
}

static Value *merge_transposes(Builder *b, Node *n) {
    if (rank_of(n->in[0]) == UNKNOWN_RANK) return NULL;
    const Node *inner = producer(n->in[0], &op_Transpose);
    Ints perm = transpose_perm(b->arena, n), first = inner ? transpose_perm(b->arena, inner) : (Ints){0};
    int64_t both[MAX_RANK];
    if (!inner) return ints_equal(perm, axes_between(b, 0, perm.count)) ? n->in[0] : NULL;
    if (first.count != perm.count) return NULL;
    for (int64_t i = 0; i < perm.count; i++) both[i] = first.at[perm.at[i]];
    return permute(b, inner->in[0], (Ints){both, perm.count});
}

/* A Transpose that moves only axes of size 1 moves no element. */
static Value *transpose_to_reshape(Builder *b, Node *n) {
    if (rank_of(n->in[0]) == UNKNOWN_RANK) return NULL;
    Ints perm = transpose_perm(b->arena, n);
    for (int64_t i = 0, last = -1; i < perm.count; i++) {
        if (size_at(n->in[0], perm.at[i]) == 1) continue;
        if (perm.at[i] < last) return NULL;
        last = perm.at[i];
    }
    return reshape_like(b, n->in[0], n->out[0]);
}

/* Where a chain's result reads its source: runs of evenly spaced elements, outermost first. */
typedef struct {
    int count;
    struct {
        int64_t size, stride;
    } at[MOST_RUNS];
} Runs;

static void add_run(Runs *r, int64_t size, int64_t stride) {
    if (r->count && r->at[r->count - 1].stride == size * stride) {
        r->at[r->count - 1].size *= size;
        r->at[r->count - 1].stride = stride;
    } else if (size > 1) {
        r->at[r->count].size = size;
        r->at[r->count++].stride = stride;
    }
}

/* False where an axis of the Transpose's input ends inside a run that it does not divide. */
static bool transpose_runs(Runs *r, const Value *x, Ints perm) {
    Runs by_axis[MAX_RANK];
    for (int axis = 0, next = 0; axis < rank_of(x); axis++) {
        by_axis[axis].count = 0;
        for (int64_t left = size_at(x, axis), part; left > 1; left /= part) {
            part = min_int(left, r->at[next].size);
            if (max_int(left, r->at[next].size) % part) return false;
            r->at[next].size /= part;
            add_run(&by_axis[axis], part, r->at[next].stride * r->at[next].size);
            next += r->at[next].size == 1;
        }
    }
    r->count = 0;
    for (int64_t i = 0; i < perm.count; i++)
        for (int k = 0; k < by_axis[perm.at[i]].count; k++)
            add_run(r, by_axis[perm.at[i]].at[k].size, by_axis[perm.at[i]].at[k].stride);
    return r->count <= MAX_RANK;
}

/* Whether `v` has the sizes of `x` in the order that `r` reads them; if so `perm` is that order. */
static bool is_permutation(const Runs *r, const Value *x, const Value *v, int64_t *perm) {
    int64_t strides[MAX_RANK];
    Runs rest = *r;
    AxisSet taken = 0;
    if (rank_of(x) != rank_of(v)) return false;
    for (int64_t i = rank_of(x) - 1, stride = 1; i >= 0; stride *= size_at(x, i--)) strides[i] = stride;
    for (int i = 0, next = 0; i < rank_of(v); i++) {
        int64_t size = size_at(v, i), stride = 0;
        if (size > 1 && rest.at[next].size % size) return false;
        if (size > 1) {
            stride = (rest.at[next].size /= size) * rest.at[next].stride;
            next += rest.at[next].size == 1;
        }
        for (perm[i] = 0; perm[i] < rank_of(x); perm[i]++)
            if (!has_axis(taken, perm[i]) && size_at(x, perm[i]) == size && (size == 1 || strides[perm[i]] == stride))
                break;
        if (perm[i] == rank_of(x)) return false;
        taken |= 1U << perm[i];
    }
    return true;
}

static Value *read_runs(Builder *b, const Runs *r, Value *x, const Value *like) {
    int64_t sizes[MAX_RANK], perm[MAX_RANK];
    for (int i = 0; i < r->count; i++) {
        perm[i] = 0;
        for (int k = 0; k < r->count; k++) perm[i] += r->at[k].stride > r->at[i].stride;
        sizes[perm[i]] = r->at[i].size;
    }
    if (r->count > 1) x = permute(b, reshape_ints(b, x, (Ints){sizes, r->count}), (Ints){perm, r->count});
    return reshape_like(b, x, like);
}

/* Reshapes between Transposes hide that one Transpose, or none, would do. */
static Value *merge_chain(Builder *b, Node *n) {
    const Node *chain[LONGEST_CHAIN];
    int length = 0, transposes = 0, highest_rank = 4;
    for (const Node *m = n; length < LONGEST_CHAIN && (is_reshape(m) || (m && m->op == &op_Transpose));) {
        if (!is_static(m->in[0]) || !is_static(m->out[0]) || (m != n && !has_one_use(m->out[0]))) break;
        chain[length++] = m;
        transposes += m->op == &op_Transpose;
        highest_rank = (int)max_int(highest_rank, m->op == &op_Transpose ? rank_of(m->out[0]) : 0);
        m = m->in[0]->producer;
    }
    if (length < 2 || !transposes || !dim_less(dim_of(1), count_of(n->out[0]))) return NULL;
    Runs r = {0};
    Value *x = chain[length - 1]->in[0];
    int64_t perm[MAX_RANK];
    add_run(&r, count_of(x).value, 1);
    for (int i = length - 1; i >= 0; i--)
        if (chain[i]->op == &op_Transpose && !transpose_runs(&r, chain[i]->in[0], transpose_perm(b->arena, chain[i])))
            return NULL;
    if (rank_of(x) <= highest_rank && is_permutation(&r, x, n->out[0], perm))
        return permute(b, x, (Ints){perm, rank_of(x)});
    return transposes > 1 && r.count <= highest_rank ? read_runs(b, &r, x, n->out[0]) : NULL;
}

const Rule reshape_rules[] = {
    {.id = "merge-reshapes", .op = &op_Reshape, .apply = merge_reshapes, .level = 1},
    {.id = "merge-reshapes", .op = &op_Flatten, .apply = merge_reshapes, .level = 1},
    {.id = "merge-reshapes", .op = &op_Squeeze, .apply = merge_reshapes, .level = 1},
    {.id = "merge-reshapes", .op = &op_Unsqueeze, .apply = merge_reshapes, .level = 1},
    {.id = "fix-computed-shape", .op = &op_Reshape, .apply = fix_computed_shape, .level = 1},
    {.id = "merge-transposes", .op = &op_Transpose, .apply = merge_transposes, .level = 1},
    {.id = "transpose-to-reshape", .op = &op_Transpose, .apply = transpose_to_reshape, .level = 1},
    {.id = "merge-movement-chain", .op = &op_Transpose, .apply = merge_chain, .level = 1},
    {.id = "merge-movement-chain", .op = &op_Reshape, .apply = merge_chain, .level = 1},
    {0},
};

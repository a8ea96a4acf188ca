/* The algebra of element orders. */
#pragma once

#include "ops/query/axes.h"

/* Reshape to `sizes`, permute, and flatten. It knows no axes, so a reshape leaves it as it is.
 *
 * Shuffles are interned, with factors of 1 dropped and neighbours that stay neighbours merged, so equal ones are one
 * pointer. Null is the identity. */
typedef struct {
    int64_t count;
    Dim sizes[MAX_RANK];
    int64_t perm[MAX_RANK];
} Shuffle;

/* Two shuffles that cut the elements in ways with no common factors, as 2 by 3 and 3 by 2. It spreads like a NaN. */
extern const Shuffle TANGLED;

/* An order for a node's axes: each is one factor or several, which `parts.perm` then arranges. A factor that is a whole
 * axis has size 0 here, and takes its size from each tensor. Interned, null is the source's order. */
typedef struct {
    Shuffle parts;
    int64_t axis[MAX_RANK]; /* of each factor, ascending */
} Label;

/* Each `pool` is one map, which interns both shuffles and labels. */
const Shuffle *shuffle_of(Map *pool, const Dims *dims, const int64_t *perm);
const Shuffle *shuffle_inverse(Map *pool, const Shuffle *s);
const Shuffle *shuffle_then(Map *pool, const Shuffle *first, const Shuffle *second);
/* `perm` as two in a row. The first takes the first axis that is out of place, with those that follow it in order, to
 * where it belongs. That swaps two runs of axes, and so can be done on four. */
void split_permutation(Ints perm, int64_t first[static MAX_RANK], int64_t rest[static MAX_RANK]);
/* The fewest axes that `perm` can be done on. `factor_of` tells which of them each axis went into. */
Shuffle merged_shuffle(const Dims *dims, const int64_t *perm, int64_t factor_of[static MAX_RANK]);

Label plain_label(int rank);
/* The label that holds a tensor of these sizes in the order `s`. Axes of size 1 keep their places. */
bool label_from(const Shuffle *s, const Dims *dims, Label *label);
const Label *intern_label(Map *pool, const Label *label);
static inline bool is_factor(const Label *label, int64_t k) { return !dim_is(label->parts.sizes[k], 0); }

/* A tensor's sizes split into the label's factors; and the same, arranged. */
Dims split_dims(const Label *label, const Dims *dims);
Dims laid_dims(const Label *label, const Dims *dims);
const Shuffle *label_shuffle(Map *pool, const Label *label, const Dims *dims);
/* Moves the axes that are not in `spread` so that `laid_dims` gives `wanted`, where that can be done. */
void align_label(Label *label, const Dims *dims, AxisSet spread, const Dims *wanted);
/* The axes whose size may not be 1. */
AxisSet spread_of(const Dims *dims);

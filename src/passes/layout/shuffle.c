#include "passes/layout/shuffle.h"

const Shuffle TANGLED = {-1};

static const void *interned(Map *pool, const void *item, size_t size) {
    void *known = map_get(pool, (Bytes){item, size});
    if (known) return known;
    known = arena_copy(pool->arena, item, 1, size);
    return *map_slot(pool, (Bytes){known, size}) = known;
}

Shuffle merged_shuffle(const Dims *dims, const int64_t *perm, int64_t factor_of[static MAX_RANK]) {
    int64_t follows[MAX_RANK], last = -1;
    for (int i = 0; i < dims->rank; i++)
        if (!dim_is(dims->at[perm[i]], 1)) {
            follows[perm[i]] = last;
            last = perm[i];
        }
    Shuffle s = {0};
    AxisSet leading = 0;
    for (int axis = 0; axis < dims->rank; axis++) {
        if (!dim_is(dims->at[axis], 1)) {
            if (!s.count || follows[axis] != last) {
                s.sizes[s.count++] = dim_of(1);
                leading |= axis_bit(axis);
            }
            s.sizes[s.count - 1] = dim_mul(s.sizes[s.count - 1], dims->at[axis]);
            last = axis;
        }
        factor_of[axis] = max_int(s.count - 1, 0);
    }
    for (int i = 0, k = 0; i < dims->rank; i++)
        if (has_axis(leading, perm[i])) s.perm[k++] = factor_of[perm[i]];
    return s;
}

const Shuffle *shuffle_of(Map *pool, const Dims *dims, const int64_t *perm) {
    Shuffle s = merged_shuffle(dims, perm, (int64_t[MAX_RANK]){0});
    for (int i = 0; i < s.count; i++)
        if (dim_is_unknown(s.sizes[i])) return &TANGLED;
    return s.count < 2 ? NULL : interned(pool, &s, sizeof s);
}

const Shuffle *shuffle_inverse(Map *pool, const Shuffle *s) {
    if (!s || s == &TANGLED) return s;
    Shuffle inverse = {s->count};
    for (int i = 0; i < s->count; i++) {
        inverse.sizes[i] = s->sizes[s->perm[i]];
        inverse.perm[s->perm[i]] = i;
    }
    return interned(pool, &inverse, sizeof inverse);
}

/* One run of elements cut in two ways, and the factors that both cuts are made of. */
typedef struct {
    Dims factors;
    int64_t within[2][MAX_RANK]; /* for each cut, the piece that each factor lies in */
} Refinement;

static bool divides(Dim part, Dim whole) { return dim_equal(dim_mul(dim_floor_div(whole, part), part), whole); }

static bool refine(DimList first, DimList second, Refinement *r) {
    DimList cuts[2] = {first, second};
    Dim left[2] = {dim_of(1), dim_of(1)};
    int64_t piece[2] = {-1, -1};
    for (r->factors.rank = 0;; r->factors.rank++) {
        for (int k = 0; k < 2; k++)
            while (dim_is(left[k], 1) && piece[k] + 1 < cuts[k].count) left[k] = cuts[k].at[++piece[k]];
        if (dim_is(left[0], 1) || dim_is(left[1], 1)) return dim_equal(left[0], left[1]);
        Dim factor = divides(left[0], left[1]) ? left[0] : left[1];
        if (r->factors.rank == MAX_RANK || !divides(factor, left[0])) return false;
        r->factors.at[r->factors.rank] = factor;
        for (int k = 0; k < 2; k++) {
            r->within[k][r->factors.rank] = piece[k];
            left[k] = dim_floor_div(left[k], factor);
        }
    }
}

/* The factors, in the order that `s` gives to the pieces that they lie in. */
static void arrange(const Shuffle *s, const int64_t *within, int count, int64_t *order) {
    for (int i = 0; i < s->count; i++)
        for (int k = 0; k < count; k++)
            if (within[k] == s->perm[i]) *order++ = k;
}

const Shuffle *shuffle_then(Map *pool, const Shuffle *first, const Shuffle *second) {
    if (!first || !second) return first ? first : second;
    if (first == &TANGLED || second == &TANGLED) return &TANGLED;
    const Shuffle *back = shuffle_inverse(pool, first);
    Refinement r;
    if (!refine((DimList){back->sizes, back->count}, (DimList){second->sizes, second->count}, &r)) return &TANGLED;
    int64_t before[MAX_RANK], after[MAX_RANK], place[MAX_RANK];
    Dims dims = {r.factors.rank};
    arrange(back, r.within[0], dims.rank, before);
    arrange(second, r.within[1], dims.rank, after);
    for (int i = 0; i < dims.rank; i++) {
        dims.at[i] = r.factors.at[before[i]];
        place[before[i]] = i;
    }
    for (int i = 0; i < dims.rank; i++) after[i] = place[after[i]];
    return shuffle_of(pool, &dims, after);
}

Label plain_label(int rank) {
    Label label = {{rank}};
    for (int i = 0; i < rank; i++) label.parts.perm[i] = label.axis[i] = i;
    return label;
}

bool label_from(const Shuffle *s, const Dims *dims, Label *label) {
    *label = plain_label(dims->rank);
    Refinement r;
    if (!s) return true;
    if (s == &TANGLED || !refine((DimList){s->sizes, s->count}, (DimList){dims->at, dims->rank}, &r)) return false;
    int64_t part[MAX_RANK], order[MAX_RANK], count = 0;
    for (int axis = 0, k = 0; axis < dims->rank; axis++) {
        int end = k;
        while (end < r.factors.rank && r.within[1][end] == axis) end++;
        if (count + max_int(end - k, 1) > MAX_RANK) return false;
        if (end == k) {
            label->parts.perm[count] = count;
            label->axis[count++] = axis;
        }
        for (bool splits = end > k + 1; k < end; k++) {
            label->parts.sizes[count] = splits ? r.factors.at[k] : dim_of(0);
            label->axis[part[k] = count++] = axis;
        }
    }
    label->parts.count = count;
    arrange(s, r.within[0], r.factors.rank, order);
    for (int k = 0; k < r.factors.rank; k++) label->parts.perm[part[k]] = part[order[k]];
    return true;
}

const Label *intern_label(Map *pool, const Label *label) {
    for (int i = 0; i < label->parts.count; i++)
        if (label->parts.perm[i] != i) return interned(pool, label, sizeof *label);
    return NULL;
}

Dims split_dims(const Label *label, const Dims *dims) {
    Dims split = {(int)label->parts.count};
    for (int k = 0; k < split.rank; k++) {
        Dim own = dims->at[label->axis[k]];
        split.at[k] = is_factor(label, k) && !dim_is(own, 1) ? label->parts.sizes[k] : own;
    }
    return split;
}

Dims laid_dims(const Label *label, const Dims *dims) {
    Dims split = split_dims(label, dims), laid = {split.rank};
    for (int i = 0; i < laid.rank; i++) laid.at[i] = split.at[label->parts.perm[i]];
    return laid;
}

const Shuffle *label_shuffle(Map *pool, const Label *label, const Dims *dims) {
    if (!label) return NULL;
    Dims split = split_dims(label, dims);
    return shuffle_of(pool, &split, label->parts.perm);
}

void align_label(Label *label, const Dims *dims, AxisSet spread, const Dims *wanted) {
    Dims split = split_dims(label, dims);
    const int64_t *old = label->parts.perm;
    int64_t perm[MAX_RANK] = {0};
    int next = 0, unit = 0, count = split.rank;
    if (wanted->rank != count) return;
    for (int i = 0; i < count; i++) {
        while (next < count && !has_axis(spread, label->axis[old[next]])) next++;
        while (unit < count && has_axis(spread, label->axis[unit])) unit++;
        if (unit < count && dim_is(wanted->at[i], 1))
            perm[i] = unit++;
        else if (next < count && dim_equal(split.at[old[next]], wanted->at[i]))
            perm[i] = old[next++];
        else
            return;
    }
    memcpy(label->parts.perm, perm, sizeof perm);
}

AxisSet spread_of(const Dims *dims) {
    AxisSet spread = 0;
    for (int i = 0; i < dims->rank; i++) spread |= dim_is(dims->at[i], 1) ? 0 : axis_bit(i);
    return spread;
}

void split_permutation(Ints perm, int64_t first[static MAX_RANK], int64_t rest[static MAX_RANK]) {
    int64_t start = 0, length = 1, place[MAX_RANK];
    while (start < perm.count - 1 && perm.at[start] == start) start++;
    while (start + length < perm.count && perm.at[start + length] == perm.at[start] + length) length++;
    for (int64_t i = 0; i < perm.count; i++) {
        first[i] = i;
        if (i >= start && i < perm.at[start] + length) first[i] = i < start + length ? perm.at[i] : i - length;
        place[first[i]] = i;
    }
    for (int64_t i = 0; i < perm.count; i++) rest[i] = place[perm.at[i]];
}

/* Fits a tensor's axes into the four that a blob has. */
#include "write/ncnn/plan.h"

bool shapes_equal(const Shape *a, const Shape *b) {
    bool equal = a->rank == b->rank && a->batched == b->batched;
    for (int i = 0; equal && i < a->rank; i++) equal = dim_equal(a->at[i], b->at[i]);
    return equal;
}

Shape merged_in_front(const Dims *dims, int most) {
    static const int ONE_KIND[MAX_RANK] = {0};
    Grouping f = group_axes(dims->rank, ONE_KIND, most);
    return shape_in(&f, dims);
}

Dims without_unit_axes(const Dims *dims) {
    Dims kept = {0};
    for (int i = 0; i < dims->rank; i++)
        if (!dim_is(dims->at[i], 1)) kept.at[kept.rank++] = dims->at[i];
    return kept;
}

Shape compact_shape(const Dims *dims) {
    Dims kept = without_unit_axes(dims);
    return merged_in_front(&kept, BLOB_AXES);
}

Shape per_sample(Shape shape) {
    shape.batched = !dim_is(shape.at[0], 1);
    if (!shape.batched) memmove(shape.at, shape.at + 1, (size_t)--shape.rank * sizeof *shape.at);
    return shape;
}

Shape image_shape(const Value *v) {
    return per_sample(SHAPE(dim_at(v, 0), dim_at(v, 1), rank_of(v) > 3 ? dim_at(v, 2) : dim_of(1), dim_at(v, -1)));
}

/* Gives axis `place` of the blob the axes from `*axis` on that make up `size`. It may get none. */
static bool fill_place(Grouping *f, const Dims *dims, const int *kinds, int *axis, int place, Dim size) {
    Dim product = dim_of(1);
    for (int kind = IDLE; *axis < dims->rank; ++*axis) {
        bool is_own_unit = kind == IDLE && dim_is(dims->at[*axis], 1);
        f->of[*axis] = place;
        if (kinds[*axis] == IDLE) continue;
        if (dim_equal(product, size) && !is_own_unit) break;
        if (kind != IDLE && kind != kinds[*axis]) return false;
        kind = kinds[*axis];
        product = dim_mul(product, dims->at[*axis]);
    }
    return dim_equal(product, size);
}

static bool follow_shape(Grouping *f, const Shape *shape, const Dims *dims, const int *kinds) {
    int axis = 0;
    *f = (Grouping){shape->rank, dims->rank};
    for (int place = 0; place < shape->rank; place++)
        if (!fill_place(f, dims, kinds, &axis, place, shape->at[place])) return false;
    return axis == dims->rank;
}

Grouping group_by_kinds(const Blob *x, const Dims *dims, const int *kinds, int most) {
    Grouping f;
    if (x && !x->shape.batched && x->shape.rank <= most && follow_shape(&f, &x->shape, dims, kinds)) return f;
    return group_axes(dims->rank, kinds, 0);
}

Grouping group_along(const Blob *x, const Dims *dims, AxisSet axes, int most) {
    int kinds[MAX_RANK];
    for (int i = 0; i < dims->rank; i++) kinds[i] = has_axis(axes, i) ? 1 + i : dim_is(dims->at[i], 1) ? IDLE : 0;
    return group_by_kinds(x, dims, kinds, most);
}

Shape shape_in(const Grouping *f, const Dims *dims) {
    Dims merged = grouped_dims(f, dims);
    Shape shape = {.rank = merged.rank};
    memcpy(shape.at, merged.at, (size_t)merged.rank * sizeof *shape.at);
    return shape;
}

/* Two sizes that are not proved equal may broadcast at run time, so their axis stays by itself. */
int broadcast_kind(Dim x, Dim y, int axis) {
    if (dim_equal(x, y)) return dim_is(x, 1) ? IDLE : 0;
    return dim_is(x, 1) ? 1 : dim_is(y, 1) ? 2 : 3 + axis;
}

/* Compositions that several families of lowerings share, and the families' tables. Axes count from the front. */
#pragma once

#include "aten/lower/lower.h"
#include "ops/nn_shared.h"

#include <math.h>

extern const Lowering activation_lowerings[], cast_lowerings[], complex_lowerings[], creation_lowerings[],
    elementwise_lowerings[], gather_lowerings[], joining_lowerings[], logic_lowerings[], number_lowerings[],
    random_lowerings[], reduction_lowerings[], scatter_lowerings[], sorting_lowerings[], statistics_lowerings[],
    view_lowerings[];

/* The lowering of a call that returns `self`. */
LowerFn same_tensor;
/* `x` times the argument `name`, which is 1 as a rule. Under BY_PARTS that has to be real. */
Value *scaled_by(Builder *b, Call *c, Value *x, const char *name);
/* An argument that lists integers, as a vector; it must not be None. */
Value *required_sizes(Call *c, const char *name);
/* An argument that is an integer, as a rank-0 i64; `otherwise` for None. */
Value *size_or(Call *c, const char *name, int64_t otherwise);
/* A new tensor's dtype and sizes: as given, or else those of `self`. */
DType new_dtype(Call *c, DType usual);
Value *new_sizes(Builder *b, Call *c);

static inline Value *not_equal(Builder *b, Value *x, Value *y) { return Not(b, Equal(b, x, y)); }
/* These two take any real dtype. */
Value *is_nan(Builder *b, Value *x);
Value *is_finite(Builder *b, Value *x);
/* Where, which builds nothing if the condition is a known scalar and the choice has the result's shape. */
Value *choose(Builder *b, Value *condition, Value *x, Value *y);
/* The highest or lowest value of the dtype; of a float, an infinity. */
Value *extreme(Builder *b, DType dtype, bool highest);

static inline Value *as_flat(Builder *b, Value *x) { return rank_of(x) == 1 ? x : reshape_ints(b, x, INTS(-1)); }
static inline Value *with_an_axis(Builder *b, Value *x) { return pad_rank_front(b, x, 1); }
static inline Value *shaped_like(Builder *b, Value *x, Value *like) { return reshape_to(b, x, shape_value(b, like)); }
Value *expand_to(Builder *b, Value *x, Value *sizes);
static inline Value *expand_like(Builder *b, Value *x, Value *like) { return expand_to(b, x, shape_value(b, like)); }
/* Declares that `x`, a value just built, has the sizes of `like`, where the shape rules cannot see it. */
Value *with_sizes_of(Builder *b, Value *x, const Value *like);
/* The shape that all of them broadcast to. */
Value *common_shape(Builder *b, Values values);
/* The shape of `x`, with `sizes`, an integer or a vector, in place of that axis. */
Value *shape_with(Builder *b, Value *x, int axis, Value *sizes);
/* 0, 1... along that axis of `x`, ready to broadcast with it. */
Value *axis_positions(Builder *b, Value *x, int64_t axis);
static inline Value *take_along(Builder *b, Value *x, int axis, Value *indices) {
    return OP(b, GatherElements, x, indices, ATTR("axis", axis));
}
/* The permutation that undoes `perm`. */
Ints inverse_order(Builder *b, Ints perm);

/* `reduce_axes` for PyTorch: no axes leave `x` alone. */
Value *reduce_over(Builder *b, const Op *op, Value *x, Ints axes, bool keep);
/* How many elements those axes span, as a rank-0 i64. */
Value *count_over(Builder *b, Value *x, Ints axes);

/* Applies `step` to `state` for k = 0, 1... below `count`: unrolled where that is known and small, else in a Loop. A
 * step keeps the types, and may use any value from outside. */
typedef void StepFn(Builder *b, Value *k, Value **state, const void *data);
void repeat_step(Builder *b, Value *count, Value **state, int state_count, StepFn *step, const void *data);
/* How many bits a size has: 0 for 0, 3 for 4 to 7. */
Value *bit_length(Builder *b, Value *size);

/* What to order by where a NaN has to come out highest, or lowest: ArgMax and TopK have no place for one. */
Value *ordering_key(Builder *b, Value *x, bool nan_is_highest);
/* A stable sort, with NaN as the largest value. It gives the indices too, unless that pointer is null. */
Value *sort_along(Builder *b, Value *x, int axis, bool descending, Value **indices);
/* How many items of `sorted` lie below each of `x`, or with `right` not above. `sorted` is a vector, or has the shape
 * of `x` but for its last axis. */
Value *count_below(Builder *b, Value *sorted, Value *x, bool right);

/* NumPy's advanced indexing, reduced to one index into one axis. */
typedef struct {
    Value *merged;   /* the tensor, with the indexed axes next to each other and merged into one, */
    int axis;        /* which is this one */
    Value *index;    /* into that axis */
    Value *permuted; /* the tensor before the merge, */
    Ints perm;       /* and how it came from the source's */
} Indexing;
/* An index is an integer tensor, a mask, or null for a whole axis. */
Indexing resolve_indices(Builder *b, Value *x, Values indices);
/* `x[..., index, ...] = updates`, for a vector `index`. `reduction` is that of ScatterElements. */
Value *scatter_slices(Builder *b, Value *x, int axis, Value *index, Value *updates, const char *reduction);
/* The diagonal that the call's `offset`, `dim1` and `dim2` name, as an index into the last axis. */
Indexing resolve_diagonal(Builder *b, Call *c, Value *x);
/* The order of the axes in which the tensor fills a run of its storage. False where it has gaps or repeats. */
bool storage_order(const Type *t, int64_t *perm);
/* The elements that the call's `size`, `stride` and `storage_offset` name, as an index into `self` in storage order. */
Indexing resolve_strides(Builder *b, Call *c, Value *x);
/* Integer indices, each brought within its axis. */
Values clamped_indices(Builder *b, Value *x, Values indices);

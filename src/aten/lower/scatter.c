/* Copies of a tensor with some elements replaced or combined with others. */
#include "aten/lower/idioms.h"

/* `values` broadcast to what a read at these indices would give. */
static Value *write_at(Builder *b, Indexing at, Value *values, bool accumulate) {
    DType dtype = dtype_of(at.merged), work = accumulate && dtype == BOOL ? I32 : dtype;
    Value *index = as_flat(b, at.index);
    values = expand_to(b, cast_to(b, values, work), shape_with(b, at.merged, at.axis, shape_value(b, at.index)));
    values = reshape_to(b, values, shape_with(b, at.merged, at.axis, size_value(b, index, 0)));
    Value *written =
        scatter_slices(b, cast_to(b, at.merged, work), at.axis, index, values, accumulate ? "add" : "none");
    return permute(b, shaped_like(b, cast_to(b, written, dtype), at.permuted), inverse_order(b, at.perm));
}

/* The call's argument of that name, in the dtype of `self`. */
static Value *new_values(Call *c, const char *name) { return arg_as(c, name, c->dtype); }

/* A lone mask whose elements all get the same values is a Where, which needs no size that depends on data. Else null.
 */
static Value *put_by_mask(Builder *b, Value *x, Values indices, Value *values) {
    Value *mask = NULL;
    int after = rank_of(x);
    for (int i = 0; i < indices.count; i++) {
        if (!indices.at[i]) continue;
        if (mask || dtype_of(indices.at[i]) != BOOL) return NULL;
        mask = indices.at[i];
        after -= i + rank_of(mask);
    }
    if (!mask || after < 0) return NULL;
    while (rank_of(values) > after && size_at(values, 0) == 1) values = Squeeze(b, values, INTS(0));
    return rank_of(values) <= after ? Where(b, pad_rank_back(b, mask, rank_of(mask) + after), values, x) : NULL;
}

static Value *index_put(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *values = new_values(c, "values");
    Values indices = arg_list(c, "indices");
    bool accumulate = arg_bool(c, "accumulate");
    Value *masked = accumulate ? NULL : put_by_mask(b, x, indices, values);
    ignore_args(c, "unsafe");
    return masked ? masked : write_at(b, resolve_indices(b, x, indices), values, accumulate);
}

static Value *masked_index_add(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *values = Where(b, arg_as(c, "mask", BOOL), new_values(c, "values"), 0);
    return write_at(b, resolve_indices(b, x, clamped_indices(b, x, arg_list(c, "indices"))), values, true);
}

static Value *put(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    Indexing at = resolve_indices(b, as_flat(b, x), VALUES(as_flat(b, arg(c, "index"))));
    return shaped_like(b, write_at(b, at, as_flat(b, new_values(c, "source")), arg_bool(c, "accumulate")), x);
}

static Value *diagonal_scatter(Builder *b, Call *c) {
    return write_at(b, resolve_diagonal(b, c, arg(c, "self")), new_values(c, "src"), false);
}

static Value *as_strided_scatter(Builder *b, Call *c) {
    return write_at(b, resolve_strides(b, c, arg(c, "self")), new_values(c, "src"), false);
}

/* The variant adds. */
static Value *index_write(Builder *b, Call *c) {
    Value *source = arg(c, "self"), *x = with_an_axis(b, source), *indices[MAX_RANK] = {0};
    int axis = arg_axis(c, "dim", rank_of(x));
    Value *values = scaled_by(b, c, new_values(c, has_arg(c, "value") ? "value" : "source"), "alpha");
    indices[axis] = as_flat(b, arg(c, "index"));
    return shaped_like(b, write_at(b, resolve_indices(b, x, (Values){indices, axis + 1}), values, c->row->variant),
                       source);
}

/* `x` with `part` in place of as many elements from `start` on, which counts as in a slice. */
static Value *splice(Builder *b, Value *x, int axis, Value *start, Value *part) {
    Value *before = slice_axis(b, x, axis, NULL, start, 1);
    Value *after = slice_axis(b, x, axis, Add(b, size_value(b, before, axis), size_value(b, part, axis)), NULL, 1);
    return ATEN(b, "cat", VALUES(before, part, after), axis);
}

static Value *slice_scatter(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *part = new_values(c, "src"), *start = size_or(c, "start", 0),
          *step = size_or(c, "step", 1);
    int axis = arg_axis(c, "dim", rank_of(x));
    Value *index = ATEN(b, "slice.Tensor", iota(b, size_value(b, x, axis)), 0, start, arg_size(c, "end"), step);
    int64_t known;
    if (!known_int(b->arena, step, &known) || known != 1) return scatter_slices(b, x, axis, index, part, "none");
    return types_equal(x->type, part->type) ? part : splice(b, x, axis, start, part);
}

static Value *select_scatter(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    int axis = arg_axis(c, "dim", rank_of(x));
    return splice(b, x, axis, size_or(c, "index", 0), Unsqueeze(b, new_values(c, "src"), INTS(axis)));
}

/* The running count of the mask says which element comes next; a spare one in front serves until the first. */
static Value *masked_scatter(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *mask = arg_as(c, "mask", BOOL), *wide = expand_like(b, mask, x);
    Value *source = concat(b, VALUES(filled(b, c->dtype, SIZES(b, 1), 0), as_flat(b, new_values(c, "source"))), 0);
    Value *order = shaped_like(b, OP(b, CumSum, cast_to(b, as_flat(b, wide), I64), 0), wide);
    return Where(b, mask, OP(b, Gather, source, order), x);
}

/* Where the updates go: an index for each, into one axis. */
typedef struct {
    Value *index;
    int axis;
} Targets;

static Value *combine(Builder *b, Value *x, Targets to, Value *updates, const char *reduction) {
    if (dim_is(count_of(to.index), 0)) return x;
    return OP(b, ScatterElements, x, to.index, expand_like(b, updates, to.index), ATTR("axis", to.axis),
              ATTR("reduction", reduction));
}

/* ScatterElements' name for a reduction; a mean is first a sum. */
static const char *reduction_named(Builder *b, const char *name) {
    static const char *const names[][2] = {{"", "none"},    {"sum", "add"},      {"add", "add"},  {"mean", "add"},
                                           {"prod", "mul"}, {"multiply", "mul"}, {"amax", "max"}, {"max", "max"},
                                           {"amin", "min"}, {"min", "min"}};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (same_text(name, names[i][0])) return names[i][1];
    refuse(b, "the reduction '%s' is not known", name);
    return "none";
}

static Value *neutral(Builder *b, DType dtype, const char *reduction) {
    if (same_text(reduction, "max") || same_text(reduction, "min"))
        return extreme(b, dtype, same_text(reduction, "min"));
    return scalar_int(b, dtype, same_text(reduction, "mul"));
}

static Value *reduce_into(Builder *b, Call *c, Value *x, Targets to, Value *updates, const char *name) {
    const char *reduction = reduction_named(b, name);
    bool with_self = !has_arg(c, "include_self") || arg_bool(c, "include_self");
    DType dtype = dtype_of(x) == BOOL && *name ? I32 : dtype_of(x);
    if (c->part != WHOLE_NUMBERS && *name && !same_text(reduction, "add"))
        return refuse(b, "complex numbers can only be summed");
    Value *y = cast_to(b, x, dtype);
    if (!with_self) y = combine(b, y, to, neutral(b, dtype, reduction), "none");
    y = combine(b, y, to, cast_to(b, updates, dtype), reduction);
    if (same_text(name, "mean")) {
        Value *counts = combine(b, filled_like(b, y, with_self), to, scalar_int(b, dtype, 1), "add");
        y = APPLY(b, is_float(dtype) ? &op_Div : &op_FloorDiv, y, Max(b, counts, 1));
    }
    return cast_to(b, y, dtype_of(x));
}

/* The row's data is its reduction, where no argument names one. The source may be larger than the index. */
static Value *scatter(Builder *b, Call *c) {
    Value *source = arg(c, "self"), *x = with_an_axis(b, source), *index = with_an_axis(b, arg(c, "index"));
    Value *updates = new_values(c, has_arg(c, "src") ? "src" : "value");
    Targets to = {index, arg_axis(c, "dim", rank_of(x))};
    for (int axis = 0; axis < rank_of(updates) && rank_of(updates) == rank_of(index); axis++)
        if (!dim_equal(dim_at(updates, axis), dim_at(index, axis)))
            updates = slice_axis(b, updates, axis, NULL, size_value(b, index, axis), 1);
    return shaped_like(b, reduce_into(b, c, x, to, updates, c->row->data ? c->row->data : arg_string(c, "reduce")),
                       source);
}

static Value *index_reduce(Builder *b, Call *c) {
    Value *source = arg(c, "self"), *x = with_an_axis(b, source), *updates = with_an_axis(b, new_values(c, "source"));
    int axis = arg_axis(c, "dim", rank_of(x));
    Targets to = {expand_like(b, along_axis(b, as_flat(b, arg(c, "index")), axis, rank_of(x)), updates), axis};
    return shaped_like(b, reduce_into(b, c, x, to, updates, arg_string(c, "reduce")), source);
}

/* Elements outside every segment go to two spare ones at the ends. */
static Value *segment_reduce(Builder *b, Call *c) {
    Value *x = arg(c, "data"), *offsets = has_arg(c, "offsets") ? arg_as(c, "offsets", I64) : NULL;
    int axis = arg_axis(c, "axis", rank_of(x));
    const char *name = arg_string(c, "reduce"), *reduction = reduction_named(b, name);
    if (!offsets) offsets = ATEN(b, "constant_pad_nd", OP(b, CumSum, arg_as(c, "lengths", I64), -1), INTS(1, 0));
    Value *positions = Expand(b, iota(b, size_value(b, x, axis)), sizes_value(b, x, 0, axis + 1));
    Targets to = {expand_like(b, pad_rank_back(b, count_below(b, offsets, positions, true), rank_of(x)), x), axis};
    Value *first = has_arg(c, "initial") ? arg(c, "initial") : neutral(b, c->dtype, reduction);
    Value *y = Expand(b, first, shape_with(b, x, axis, Add(b, size_value(b, offsets, -1), 1)));
    y = slice_ints(b, combine(b, y, to, x, reduction), axis, 1, -1, 1);
    ignore_args(c, "unsafe");
    if (!same_text(name, "mean")) return y;
    Value *counts = pad_rank_back(b, cast_to(b, ATEN(b, "diff", offsets), c->dtype), rank_of(x));
    return Div(b, y, has_arg(c, "initial") ? Max(b, counts, 1) : counts);
}

const Lowering scatter_lowerings[] = {
    {.calls = "index_put _unsafe_index_put _index_put_impl", .lower = index_put, .flags = BY_PARTS},
    {.calls = "_unsafe_masked_index_put_accumulate", .lower = masked_index_add, .flags = BY_PARTS},
    {.calls = "put", .lower = put, .flags = BY_PARTS},
    {.calls = "diagonal_scatter", .lower = diagonal_scatter, .flags = BY_PARTS},
    {.calls = "as_strided_scatter", .lower = as_strided_scatter, .flags = BY_PARTS},
    {.calls = "index_copy index_fill", .lower = index_write, .flags = BY_PARTS},
    {.calls = "index_add", .lower = index_write, .flags = BY_PARTS, .variant = 1},
    {.calls = "slice_scatter", .lower = slice_scatter, .flags = BY_PARTS},
    {.calls = "select_scatter", .lower = select_scatter, .flags = BY_PARTS},
    {.calls = "masked_scatter", .lower = masked_scatter, .flags = BY_PARTS},
    {.calls = "scatter scatter_reduce", .lower = scatter, .flags = BY_PARTS},
    {.calls = "scatter_add", .lower = scatter, .flags = BY_PARTS, .data = "sum"},
    {.calls = "index_reduce", .lower = index_reduce},
    {.calls = "segment_reduce", .lower = segment_reduce},
    {0},
};

/* Calls that reshape, reorder, repeat or cut one tensor. */
#include "aten/lower/idioms.h"

static Value *view(Builder *b, Call *c) {
    ignore_args(c, "stride");
    return reshape_to(b, arg(c, "self"), required_sizes(c, has_arg(c, "size") ? "size" : "shape"));
}

static Value *view_as(Builder *b, Call *c) { return shaped_like(b, arg(c, "self"), arg(c, "other")); }
static Value *ravel(Builder *b, Call *c) { return as_flat(b, arg(c, "self")); }

static Value *flatten(Builder *b, Call *c) {
    Value *x = with_an_axis(b, arg(c, "self"));
    return merge_axes(b, x, arg_axis(c, "start_dim", rank_of(x)), arg_axis(c, "end_dim", rank_of(x)) + 1);
}

static Value *unflatten(Builder *b, Call *c) {
    return split_axis(b, arg(c, "self"), arg_int(c, "dim"), required_sizes(c, "sizes"));
}
static Value *unsqueeze(Builder *b, Call *c) {
    return Unsqueeze(b, arg(c, "self"), INTS(arg_axis(c, "dim", rank_of(arg(c, "self")) + 1)));
}

/* PyTorch traces a symbolic size as one that is not 1. */
static Value *squeeze(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    Ints named = has_arg(c, "dim") && !arg_ints(c, "dim").count ? (Ints){0} : arg_axes(c, "dim", rank_of(x));
    int64_t axes[MAX_RANK], count = 0;
    for (int64_t i = 0; i < named.count; i++)
        if (size_at(x, named.at[i]) == 1) axes[count++] = named.at[i];
    return count ? Squeeze(b, x, ((Ints){axes, count})) : x;
}

static Value *permute_of(Builder *b, Call *c) { return permute(b, arg(c, "self"), arg_ints(c, "dims")); }

static Value *transpose(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    bool numpy = has_arg(c, "axis0");
    int first = arg_axis(c, numpy ? "axis0" : "dim0", rank_of(x)),
        second = arg_axis(c, numpy ? "axis1" : "dim1", rank_of(x));
    return first == second ? x : swap_axes(b, x, first, second);
}

static Value *reverse_axes(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    int64_t perm[MAX_RANK];
    for (int i = 0; i < rank_of(x); i++) perm[i] = rank_of(x) - 1 - i;
    return permute(b, x, (Ints){perm, rank_of(x)});
}

/* The variant conjugates too. */
static Value *transpose_matrices(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    if (c->row->variant && c->part == IMAGINARY_PARTS) x = Neg(b, x);
    return rank_of(x) < 2 ? x : swap_axes(b, x, -2, -1);
}

static Value *movedim(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    Ints from = arg_ints(c, "source"), to = arg_ints_for(c, "destination", (int)from.count);
    int64_t perm[MAX_RANK] = {0};
    bool taken[MAX_RANK + 1] = {0}, placed[MAX_RANK] = {0};
    for (int64_t i = 0; i < from.count; i++) {
        int source = wrap_axis(b, from.at[i], rank_of(x)), destination = wrap_axis(b, to.at[i], rank_of(x));
        perm[destination] = source;
        taken[source] = placed[destination] = true;
    }
    for (int axis = 0, next = 0; axis < rank_of(x); axis++) {
        while (next < rank_of(x) && taken[next]) next++;
        if (!placed[axis]) perm[axis] = next++;
    }
    return permute(b, x, (Ints){perm, rank_of(x)});
}

/* Expand takes 1 for a size that stays, which keeps more of its sizes constant. */
static Value *expand(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    Values given = arg_list(c, "size");
    Value **sizes = COPY(b->arena, Value *, given.at, given.count);
    for (int i = 0; i < given.count; i++) {
        const Dim *size = sizes[i]->elements;
        if (size && (dim_is(*size, -1) || (!dim_is_static(*size) && dim_equal(*size, dim_at(x, i - given.count)))))
            sizes[i] = scalar_int(b, I64, 1);
    }
    return expand_to(b, x, join_sizes(b, (Values){sizes, given.count}));
}

static Value *expand_as(Builder *b, Call *c) { return expand_like(b, arg(c, "self"), arg(c, "other")); }

static Value *broadcast_in_dim(Builder *b, Call *c) {
    Value *x = arg(c, "a"), *sizes = required_sizes(c, "shape");
    Ints kept = arg_ints(c, "broadcast_dimensions");
    for (int64_t axis = 0, i = 0; axis < size_at(sizes, 0); axis++) {
        if (i < kept.count && kept.at[i] == axis)
            i++;
        else
            x = Unsqueeze(b, x, INTS(axis));
    }
    return expand_to(b, x, sizes);
}

static Value *repeat(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *times = required_sizes(c, has_arg(c, "dims") ? "dims" : "repeats");
    int given = (int)size_at(times, 0);
    if (given < rank_of(x)) times = SIZES(b, filled(b, I64, SIZES(b, rank_of(x) - given), 1), times);
    x = pad_rank_front(b, x, given);
    return rank_of(x) ? OP(b, Tile, x, times) : x;
}

/* Each index as often as `times` says. */
static Value *repeated_indices(Builder *b, Call *c, Value *times) {
    times = cast_to(b, times, I64);
    Value *total = has_arg(c, "output_size") ? arg_size(c, "output_size") : ATEN(b, "sum", times);
    return count_below(b, OP(b, CumSum, times, 0), iota(b, total), true);
}

static Value *repeat_indices(Builder *b, Call *c) {
    return cast_to(b, repeated_indices(b, c, arg(c, "repeats")), c->dtype);
}

static Value *repeat_interleave(Builder *b, Call *c) {
    Value *x = has_arg(c, "dim") ? arg(c, "self") : ravel(b, c), *times = arg_as(c, "repeats", I64);
    int axis = arg_axis(c, "dim", rank_of(x));
    if (!dim_is(count_of(times), 1)) return OP(b, Gather, x, repeated_indices(b, c, times), ATTR("axis", axis));
    ignore_args(c, "output_size");
    Value *ones = filled(b, I64, SIZES(b, rank_of(x) - axis - 1), 1);
    return merge_axes(b, Expand(b, Unsqueeze(b, x, INTS(axis + 1)), SIZES(b, times, ones)), axis, axis + 2);
}

static Value *select_of(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return OP(b, Gather, x, size_or(c, "index", 0), ATTR("axis", arg_axis(c, "dim", rank_of(x))));
}

static Value *slice(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *start = arg_size(c, "start"), *end = arg_size(c, "end"), *step = size_or(c, "step", 1);
    int axis = arg_axis(c, "dim", rank_of(x));
    int64_t known;
    if (known_int(b->arena, step, &known)) return slice_axis(b, x, axis, start, end, known);
    return OP(b, Slice, x, SIZES(b, size_or(c, "start", 0)), SIZES(b, size_or(c, "end", INT64_MAX)), INTS(axis),
              SIZES(b, step));
}

static Value *narrow(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *start = size_or(c, "start", 0);
    int axis = arg_axis(c, "dim", rank_of(x));
    if (!start->elements || !dim_at_most(dim_of(0), *start->elements))
        start = choose(b, Less(b, start, 0), Add(b, start, size_value(b, x, axis)), start);
    return slice_axis(b, x, axis, start, Add(b, start, size_or(c, "length", 0)), 1);
}

static Value *flipped(Builder *b, Value *x, int axis) {
    return rank_of(x) ? slice_axis(b, x, axis, NULL, NULL, -1) : x;
}

/* Without a list of axes, the variant names one. */
static Value *flip(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    Ints axes = has_arg(c, "dims") ? arg_ints(c, "dims") : INTS(c->row->variant);
    for (int64_t i = 0; i < axes.count; i++) x = flipped(b, x, wrap_axis(b, axes.at[i], rank_of(x)));
    return x;
}

static Value *rot90(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    Ints plane = arg_ints_for(c, "dims", 2);
    int first = wrap_axis(b, plane.at[0], rank_of(x)), second = wrap_axis(b, plane.at[1], rank_of(x));
    int64_t turns = (arg_int(c, "k") % 4 + 4) % 4;
    if (turns == 1 || turns == 2) x = flipped(b, x, second);
    if (turns >= 2) x = flipped(b, x, first);
    return turns % 2 ? swap_axes(b, x, first, second) : x;
}

static Value *roll_axis(Builder *b, Value *x, int axis, Value *shift) {
    Value *cut = OP(b, Mod, Neg(b, shift), Max(b, size_value(b, x, axis), 1));
    int64_t known;
    if (known_int(b->arena, cut, &known) && known == 0) return x;
    Value *rolled = concat(b, VALUES(slice_axis(b, x, axis, cut, NULL, 1), slice_axis(b, x, axis, NULL, cut, 1)), axis);
    return with_sizes_of(b, rolled, x);
}

static Value *roll(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    Values shifts = arg_list(c, "shifts");
    Ints axes = arg_ints(c, "dims");
    if (shifts.count != max_int(axes.count, 1)) return refuse(b, "it needs one shift for each axis");
    if (!axes.count || !rank_of(x)) return shaped_like(b, roll_axis(b, as_flat(b, x), 0, shifts.at[0]), x);
    for (int i = 0; i < shifts.count; i++) x = roll_axis(b, x, wrap_axis(b, axes.at[i], rank_of(x)), shifts.at[i]);
    return x;
}

static Value *triangle(Builder *b, Call *c) {
    return OP(b, Trilu, arg(c, "self"), size_or(c, "diagonal", 0), ATTR("upper", c->row->variant));
}

/* Windows that neither overlap nor leave gaps are a reshape. */
static Value *unfold(Builder *b, Call *c) {
    Value *source = arg(c, "self"), *x = with_an_axis(b, source), *size = size_or(c, "size", 1),
          *step = size_or(c, "step", 1);
    int axis = arg_axis(c, "dimension", rank_of(x));
    if (!rank_of(source)) return slice_axis(b, x, 0, NULL, size, 1);
    Value *count = Add(b, FloorDiv(b, Sub(b, size_value(b, x, axis), size), step), 1), *windows;
    if (size->elements && step->elements && dim_equal(*size->elements, *step->elements)) {
        windows = split_axis(b, slice_axis(b, x, axis, NULL, Mul(b, count, size), 1), axis, SIZES(b, count, size));
    } else {
        Value *starts = Unsqueeze(b, Mul(b, iota(b, count), step), INTS(1));
        windows = OP(b, Gather, x, Add(b, starts, iota(b, size)), ATTR("axis", axis));
    }
    return move_axis(b, windows, axis + 1, -1);
}

/* The vectors, padded to the matrix's side, are spread along its rows or columns and kept on one diagonal. */
static Value *embed_diagonal(Builder *b, Value *x, int64_t offset) {
    if (offset)
        x = ATEN(
            b, "cat",
            VALUES(x, filled(b, dtype_of(x), shape_with(b, x, rank_of(x) - 1, Abs(b, scalar_int(b, I64, offset))), 0)),
            -1);
    Value *at = iota(b, size_value(b, x, -1)), *on = Equal(b, Sub(b, at, Unsqueeze(b, at, INTS(1))), offset);
    return Where(b, on, Unsqueeze(b, x, INTS(offset < 0 ? -2 : -1)), 0);
}

static Value *diag_embed(Builder *b, Call *c) {
    Value *matrices = embed_diagonal(b, arg(c, "self"), arg_int(c, "offset"));
    return ATEN(b, "movedim.intlist", matrices, INTS(-2, -1), INTS(arg_int(c, "dim1"), arg_int(c, "dim2")));
}

static Value *diagflat(Builder *b, Call *c) { return embed_diagonal(b, ravel(b, c), arg_int(c, "offset")); }

static Value *diag(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    int64_t offset = arg_int(c, "diagonal");
    return rank_of(x) == 1 ? embed_diagonal(b, x, offset) : ATEN(b, "diagonal", x, offset);
}

const Lowering view_lowerings[] = {
    {.calls = "view view_copy _unsafe_view reshape _reshape_copy _reshape_alias _reshape_alias_copy",
     .lower = view,
     .flags = BY_PARTS},
    {.calls = "view_as reshape_as", .lower = view_as, .flags = BY_PARTS},
    {.calls = "ravel", .lower = ravel, .flags = BY_PARTS},
    {.calls = "flatten", .lower = flatten, .flags = BY_PARTS},
    {.calls = "unflatten", .lower = unflatten, .flags = BY_PARTS},
    {.calls = "unsqueeze unsqueeze_copy", .lower = unsqueeze, .flags = BY_PARTS},
    {.calls = "squeeze squeeze_copy", .lower = squeeze, .flags = BY_PARTS},
    {.calls = "permute permute_copy", .lower = permute_of, .flags = BY_PARTS},
    {.calls = "transpose transpose_copy swapdims swapaxes", .lower = transpose, .flags = BY_PARTS},
    {.calls = "numpy_T", .lower = reverse_axes, .flags = BY_PARTS},
    {.calls = "t t_copy mT", .lower = transpose_matrices, .flags = BY_PARTS},
    {.calls = "mH adjoint matrix_H", .lower = transpose_matrices, .flags = BY_PARTS, .variant = 1},
    {.calls = "movedim moveaxis", .lower = movedim, .flags = BY_PARTS},
    {.calls = "expand expand_copy broadcast_to", .lower = expand, .flags = BY_PARTS},
    {.calls = "expand_as", .lower = expand_as, .flags = BY_PARTS},
    {.calls = "prims::broadcast_in_dim", .lower = broadcast_in_dim, .flags = BY_PARTS},
    {.calls = "repeat tile", .lower = repeat, .flags = BY_PARTS},
    {.calls = "repeat_interleave", .lower = repeat_interleave, .flags = BY_PARTS},
    {.calls = "repeat_interleave.Tensor", .lower = repeat_indices},
    {.calls = "select select_copy", .lower = select_of, .flags = BY_PARTS},
    {.calls = "slice slice_copy", .lower = slice, .flags = BY_PARTS},
    {.calls = "narrow narrow_copy", .lower = narrow, .flags = BY_PARTS},
    {.calls = "flip flipud", .lower = flip, .flags = BY_PARTS},
    {.calls = "fliplr", .lower = flip, .flags = BY_PARTS, .variant = 1},
    {.calls = "rot90", .lower = rot90, .flags = BY_PARTS},
    {.calls = "roll", .lower = roll, .flags = BY_PARTS},
    {.calls = "tril", .lower = triangle, .flags = BY_PARTS},
    {.calls = "triu", .lower = triangle, .flags = BY_PARTS, .variant = 1},
    {.calls = "unfold unfold_copy", .lower = unfold, .flags = BY_PARTS},
    {.calls = "diag_embed", .lower = diag_embed, .flags = BY_PARTS},
    {.calls = "diagflat", .lower = diagflat, .flags = BY_PARTS},
    {.calls = "diag", .lower = diag, .flags = BY_PARTS},
    {0},
};

/* New tensors: constants, ranges and tables of indices. */
#include "aten/lower/idioms.h"

DType new_dtype(Call *c, DType usual) {
    DType dtype = arg_dtype(c, "dtype");
    return dtype ? dtype : has_arg(c, "self") ? c->dtype : result_dtype(c, usual);
}

Value *new_sizes(Builder *b, Call *c) {
    ignore_args(c, "self stride physical_layout");
    if (has_arg(c, "size")) return arg_sizes(c, "size");
    return has_arg(c, "self") ? shape_value(b, arg(c, "self")) : constant_ints(b, (Ints){0});
}

/* The row's data names the argument that fills it; without one its variant does. What is uninitialised is 0. */
static Value *full(Builder *b, Call *c) {
    DType dtype = new_dtype(c, c->row->data ? c->dtype : F32);
    Value *value = c->row->data ? arg_as(c, c->row->data, dtype)
                                : scalar_int(b, dtype, c->part == IMAGINARY_PARTS ? 0 : c->row->variant);
    return expand_to(b, value, new_sizes(b, c));
}

static Value *copy(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *source = arg_as(c, "src", c->dtype);
    if (rank_of(source) > rank_of(x)) source = Squeeze(b, source, axes_between(b, 0, rank_of(source) - rank_of(x)));
    return expand_like(b, source, x);
}

static Value *number_or(Call *c, const char *name, DType dtype, int64_t otherwise) {
    return has_arg(c, name) ? arg_as(c, name, dtype) : scalar_int(c->builder, dtype, otherwise);
}

static DType working_float(DType dtype) { return dtype == F64 || !is_float(dtype) ? F64 : F32; }

/* The variant includes the end. Fractions count their steps in f64, as PyTorch does. */
static Value *arange(Builder *b, Call *c) {
    DType dtype = new_dtype(c, c->dtype), own = !is_float(c->dtype) || dtype == I64 ? I64 : F64;
    Value *start = number_or(c, "start", own, 0), *end = arg_as(c, "end", own), *step = number_or(c, "step", own, 1);
    if (own == I64)
        return cast_to(b, OP(b, Range, start, c->row->variant ? Add(b, end, Sign(b, step)) : end, step), dtype);
    Value *steps = Div(b, Sub(b, end, start), step);
    Value *count = c->row->variant ? Add(b, Floor(b, steps), 1) : Ceil(b, steps);
    DType work = working_float(dtype);
    Value *offsets = Mul(b, cast_to(b, iota(b, count), work), cast_to(b, step, work));
    return cast_to(b, Add(b, offsets, cast_to(b, start, work)), dtype);
}

static Value *prims_iota(Builder *b, Call *c) {
    Value *offsets = Mul(b, iota(b, size_or(c, "length", 0)), size_or(c, "step", 1));
    return cast_to(b, Add(b, offsets, size_or(c, "start", 0)), arg_dtype(c, "dtype"));
}

/* Each half counts from its own end, so that both ends are exact. */
static Value *evenly_spaced(Builder *b, Value *start, Value *end, Value *count) {
    DType dtype = dtype_of(start);
    Value *at = iota(b, count), *last = Sub(b, count, 1);
    Value *step = Div(b, Sub(b, end, start), cast_to(b, Max(b, last, 1), dtype));
    Value *rising = Add(b, start, Mul(b, step, cast_to(b, at, dtype)));
    Value *falling = Sub(b, end, Mul(b, step, cast_to(b, Sub(b, last, at), dtype)));
    return Where(b, Less(b, at, Max(b, Div(b, count, 2), 1)), rising, falling);
}

static Value *linspace(Builder *b, Call *c) {
    DType dtype = new_dtype(c, F32), work = working_float(dtype), ends = is_float(dtype) ? work : dtype;
    Value *start = cast_to(b, arg_as(c, "start", ends), work), *end = cast_to(b, arg_as(c, "end", ends), work);
    return cast_to(b, evenly_spaced(b, start, end, size_or(c, "steps", 0)), dtype);
}

static Value *logspace(Builder *b, Call *c) {
    DType dtype = new_dtype(c, F32), work = working_float(dtype);
    Value *exponents = evenly_spaced(b, arg_as(c, "start", work), arg_as(c, "end", work), size_or(c, "steps", 0));
    return cast_to(b, Pow(b, arg_as(c, "base", work), exponents), dtype);
}

/* How far each element of a matrix lies to the right of the diagonal. */
static Value *diagonal_numbers(Builder *b, Value *rows, Value *columns) {
    return Sub(b, iota(b, columns), Unsqueeze(b, iota(b, rows), INTS(1)));
}

static Value *eye(Builder *b, Call *c) {
    Value *rows = size_or(c, "n", 0), *columns = has_arg(c, "m") ? arg_size(c, "m") : rows;
    Value *ones = cast_to(b, Equal(b, diagonal_numbers(b, rows, columns), 0), new_dtype(c, F32));
    return c->part == IMAGINARY_PARTS ? filled_like(b, ones, 0) : ones;
}

static Value *triangle_indices(Builder *b, Call *c) {
    Value *numbers = diagonal_numbers(b, size_or(c, "row", 0), size_or(c, "col", 0));
    return cast_to(b, OP(b, NonZero, APPLY(b, c->row->op, numbers, size_or(c, "offset", 0))), new_dtype(c, I64));
}

static Value *combinations(Builder *b, Call *c) {
    Value *x = arg(c, "self"), *at = iota(b, size_value(b, x, 0));
    int64_t length = arg_int(c, "r");
    const Op *in_order = arg_bool(c, "with_replacement") ? &op_LessOrEqual : &op_Less;
    if (length < 1 || length > MAX_RANK) return refuse(b, "it is supported for 1 to %d elements", MAX_RANK);
    Value *rising = filled(b, BOOL, shape_value(b, at), 1);
    for (int i = 1; i < length; i++)
        rising = And(b, Unsqueeze(b, rising, INTS(-1)), APPLY(b, in_order, Unsqueeze(b, at, INTS(1)), at));
    return OP(b, Gather, x, ATEN(b, "nonzero", rising));
}

const Lowering creation_lowerings[] = {
    {.calls =
         "zeros zeros_like new_zeros zero empty empty_like empty_strided empty_permuted new_empty new_empty_strided",
     .lower = full,
     .flags = BY_PARTS},
    {.calls = "ones ones_like new_ones", .lower = full, .flags = BY_PARTS, .variant = 1},
    {.calls = "full full_like new_full", .lower = full, .flags = BY_PARTS, .data = "fill_value"},
    {.calls = "fill", .lower = full, .flags = BY_PARTS, .data = "value"},
    {.calls = "scalar_tensor", .lower = full, .flags = BY_PARTS, .data = "s"},
    {.calls = "copy", .lower = copy, .flags = BY_PARTS},
    {.calls = "arange", .lower = arange},
    {.calls = "range", .lower = arange, .variant = 1},
    {.calls = "prims::iota", .lower = prims_iota},
    {.calls = "linspace", .lower = linspace, .flags = BY_PARTS},
    {.calls = "logspace", .lower = logspace},
    {.calls = "eye", .lower = eye, .flags = BY_PARTS},
    {.calls = "tril_indices", .lower = triangle_indices, .op = &op_LessOrEqual},
    {.calls = "triu_indices", .lower = triangle_indices, .op = &op_GreaterOrEqual},
    {.calls = "combinations", .lower = combinations, .flags = BY_PARTS},
    {0},
};

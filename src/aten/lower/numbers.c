/* Sizes as values, and Python's arithmetic on them. A number is a rank-0 i64, f64 or bool. */
#include "aten/lower/idioms.h"

static Value *size_of(Builder *b, Call *c) {
    Value *x = real_part(b, arg(c, "self"));
    return size_value(b, x, arg_axis(c, "dim", rank_of(x)));
}

static Value *numel(Builder *b, Call *c) {
    Value *x = real_part(b, arg(c, "self"));
    return count_over(b, x, axes_between(b, 0, rank_of(x)));
}

static Value *shape_as_tensor(Builder *b, Call *c) { return shape_value(b, real_part(b, arg(c, "self"))); }

static Value *stride_or_offset(Builder *b, Call *c) {
    const Type *t = recorded_arg(c, "self");
    ignore_args(c, "self");
    if (!t || !t->strides) return refuse(b, "the source did not record the tensor's strides");
    Dim d = has_arg(c, "dim") && t->rank > 0 ? t->strides[arg_axis(c, "dim", t->rank)] : t->offset;
    return dim_is_static(d) ? scalar_int(b, I64, d.value) : refuse(b, "the tensor's strides are symbolic" FIX_SIZES);
}

static Value *item(Builder *b, Call *c) {
    Value *x = reshape_ints(b, arg(c, "self"), (Ints){0});
    return cast_to(b, x, is_float(c->dtype) ? F64 : c->dtype == BOOL ? BOOL : I64);
}

static Value *is_nonzero(Builder *b, Call *c) { return cast_to(b, item(b, c), BOOL); }

static Value *number(Call *c, const char *name) { return arg_as(c, name, NO_DTYPE); }

/* The row's data names the ATen call that does the same. Its variant is the least dtype that Python computes it in. */
static Value *like_aten(Builder *b, Call *c) {
    Value *x = number(c, "a"), *y = has_arg(c, "b") ? number(c, "b") : NULL;
    DType dtype = promote_types(promote_types(dtype_of(x), dtype_of(y ? y : x)), (DType)c->row->variant);
    x = cast_to(b, x, dtype);
    Value *result = y ? ATEN(b, c->row->data, x, cast_to(b, y, dtype)) : ATEN(b, c->row->data, x);
    return cast_to(b, result, result_dtype(c, dtype_of(result)));
}

static Value *power(Builder *b, Call *c) {
    double exponent;
    if (!arg_is_known(c, "b", &exponent)) return like_aten(b, c);
    Value *x = arg_as(c, "a", result_dtype(c, F64));
    return is_float(dtype_of(x)) ? Pow(b, x, exponent) : ATEN(b, "pow.Tensor_Scalar", x, arg_int(c, "b"));
}

static Value *round_number(Builder *b, Call *c) {
    Value *rounded = ATEN(b, "round.decimals", number(c, "a"), arg_int(c, "b"));
    return has_arg(c, "b") ? rounded : cast_to(b, rounded, I64);
}

static Value *if_then_else(Builder *b, Call *c) {
    return Where(b, arg_as(c, "a", BOOL), number(c, "b"), number(c, "c"));
}

static Value *sum_numbers(Builder *b, Call *c) {
    Values terms = arg_list(c, "a");
    Value *sum = scalar_int(b, I64, 0);
    for (int i = 0; i < terms.count; i++) sum = ATEN(b, "add.Tensor", sum, terms.at[i]);
    return sum;
}

#define LIKE(call, least) like_aten, .variant = (least), .data = (call)

const Lowering number_lowerings[] = {
    {.calls = "sym_size.int size.int", .lower = size_of, .flags = TAKES_COMPLEX},
    {.calls = "sym_numel numel", .lower = numel, .flags = TAKES_COMPLEX},
    {.calls = "_shape_as_tensor", .lower = shape_as_tensor, .flags = TAKES_COMPLEX},
    {.calls = "sym_stride.int sym_storage_offset", .lower = stride_or_offset, .flags = TAKES_COMPLEX},
    {.calls = "item _local_scalar_dense", .lower = item},
    {.calls = "is_nonzero", .lower = is_nonzero},

    {.calls = "_operator::add", .lower = LIKE("add.Tensor", I64)},
    {.calls = "_operator::sub", .lower = LIKE("sub.Tensor", I64)},
    {.calls = "_operator::mul", .lower = LIKE("mul.Tensor", I64)},
    {.calls = "_operator::truediv", .lower = LIKE("div.Tensor", F64)},
    {.calls = "_operator::floordiv", .lower = LIKE("floor_divide", I64)},
    {.calls = "_operator::mod", .lower = LIKE("remainder.Tensor", I64)},
    {.calls = "_operator::pow", .lower = power, .variant = I64, .data = "pow.Tensor_Tensor"},
    {.calls = "_operator::neg", .lower = LIKE("neg", I64)},
    {.calls = "_operator::pos torch::sym_float", .lower = LIKE("positive", I64)},
    {.calls = "_operator::abs", .lower = LIKE("abs", I64)},
    {.calls = "_operator::lshift", .lower = LIKE("__lshift__.Tensor", I64)},
    {.calls = "_operator::rshift", .lower = LIKE("__rshift__.Tensor", I64)},
    {.calls = "_operator::and_", .lower = LIKE("bitwise_and.Tensor", BOOL)},
    {.calls = "_operator::or_", .lower = LIKE("bitwise_or.Tensor", BOOL)},
    {.calls = "_operator::xor", .lower = LIKE("bitwise_xor.Tensor", BOOL)},
    {.calls = "_operator::not_ torch::sym_not", .lower = LIKE("logical_not", BOOL)},
    {.calls = "_operator::eq", .lower = LIKE("eq.Tensor", BOOL)},
    {.calls = "_operator::ne", .lower = LIKE("ne.Tensor", BOOL)},
    {.calls = "_operator::lt", .lower = LIKE("lt.Tensor", I64)},
    {.calls = "_operator::le", .lower = LIKE("le.Tensor", I64)},
    {.calls = "_operator::gt", .lower = LIKE("gt.Tensor", I64)},
    {.calls = "_operator::ge", .lower = LIKE("ge.Tensor", I64)},
    {.calls = "torch::sym_max", .lower = LIKE("maximum", I64)},
    {.calls = "torch::sym_min", .lower = LIKE("minimum", I64)},
    {.calls = "math::trunc torch::sym_int", .lower = LIKE("trunc", I64)},
    {.calls = "math::floor", .lower = LIKE("floor", I64)},
    {.calls = "math::ceil", .lower = LIKE("ceil", I64)},
    {.calls = "math::sqrt torch::sym_sqrt torch::_sym_sqrt", .lower = LIKE("sqrt", F64)},
    {.calls = "math::log2 torch::_sym_log2", .lower = LIKE("log2", F64)},
    {.calls = "builtins::round", .lower = round_number},
    {.calls = "torch::sym_ite", .lower = if_then_else},
    {.calls = "torch::sym_sum", .lower = sum_numbers},
    {0},
};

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
    return dim_is_static(d) ? scalar_int(b, I64, d.value) : refuse(b, "the tensor's strides are symbolic");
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

const Lowering number_lowerings[] = {{"sym_size.int size.int", size_of, TAKES_COMPLEX},
                                     {"sym_numel numel", numel, TAKES_COMPLEX},
                                     {"_shape_as_tensor", shape_as_tensor, TAKES_COMPLEX},
                                     {"sym_stride.int sym_storage_offset", stride_or_offset, TAKES_COMPLEX},
                                     {"item _local_scalar_dense", item},
                                     {"is_nonzero", is_nonzero},

                                     {"_operator::add", LIKE("add.Tensor", I64)},
                                     {"_operator::sub", LIKE("sub.Tensor", I64)},
                                     {"_operator::mul", LIKE("mul.Tensor", I64)},
                                     {"_operator::truediv", LIKE("div.Tensor", F64)},
                                     {"_operator::floordiv", LIKE("floor_divide", I64)},
                                     {"_operator::mod", LIKE("remainder.Tensor", I64)},
                                     {"_operator::pow", power, .variant = I64, .data = "pow.Tensor_Tensor"},
                                     {"_operator::neg", LIKE("neg", I64)},
                                     {"_operator::pos torch::sym_float", LIKE("positive", I64)},
                                     {"_operator::abs", LIKE("abs", I64)},
                                     {"_operator::lshift", LIKE("__lshift__.Tensor", I64)},
                                     {"_operator::rshift", LIKE("__rshift__.Tensor", I64)},
                                     {"_operator::and_", LIKE("bitwise_and.Tensor", BOOL)},
                                     {"_operator::or_", LIKE("bitwise_or.Tensor", BOOL)},
                                     {"_operator::xor", LIKE("bitwise_xor.Tensor", BOOL)},
                                     {"_operator::not_ torch::sym_not", LIKE("logical_not", BOOL)},
                                     {"_operator::eq", LIKE("eq.Tensor", BOOL)},
                                     {"_operator::ne", LIKE("ne.Tensor", BOOL)},
                                     {"_operator::lt", LIKE("lt.Tensor", I64)},
                                     {"_operator::le", LIKE("le.Tensor", I64)},
                                     {"_operator::gt", LIKE("gt.Tensor", I64)},
                                     {"_operator::ge", LIKE("ge.Tensor", I64)},
                                     {"torch::sym_max", LIKE("maximum", I64)},
                                     {"torch::sym_min", LIKE("minimum", I64)},
                                     {"math::trunc torch::sym_int", LIKE("trunc", I64)},
                                     {"math::floor", LIKE("floor", I64)},
                                     {"math::ceil", LIKE("ceil", I64)},
                                     {"math::sqrt torch::sym_sqrt torch::_sym_sqrt", LIKE("sqrt", F64)},
                                     {"math::log2 torch::_sym_log2", LIKE("log2", F64)},
                                     {"builtins::round", round_number},
                                     {"torch::sym_ite", if_then_else},
                                     {"torch::sym_sum", sum_numbers},
                                     {0}};

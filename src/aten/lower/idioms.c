#include "aten/lower/idioms.h"

enum { MOST_UNROLLED_STEPS = 24 };

Value *same_tensor(Builder *b, Call *c) {
    (void)b;
    return arg(c, "self");
}

Value *scaled_by(Builder *b, Call *c, Value *x, const char *name) {
    double factor = 1;
    if (!has_arg(c, name) || (arg_is_known(c, name, &factor) && factor == 1)) return x;
    if (c->part != WHOLE_NUMBERS) return Mul(b, x, arg_float(c, name));
    return complex_multiply(b, x, arg_as(c, name, dtype_of(x)));
}

Value *required_sizes(Call *c, const char *name) { return has_arg(c, name) ? arg_sizes(c, name) : arg(c, name); }

Value *size_or(Call *c, const char *name, int64_t otherwise) {
    return has_arg(c, name) ? arg_size(c, name) : scalar_int(c->builder, I64, otherwise);
}

Value *is_nan(Builder *b, Value *x) {
    return is_float(dtype_of(x)) ? IsNaN(b, x) : filled(b, BOOL, shape_value(b, x), 0);
}

Value *is_finite(Builder *b, Value *x) {
    return is_float(dtype_of(x)) ? Less(b, Abs(b, x), INFINITY) : filled(b, BOOL, shape_value(b, x), 1);
}

Value *choose(Builder *b, Value *condition, Value *x, Value *y) {
    Value *either = Where(b, condition, x, y);
    int64_t known;
    if (!known_int(b->arena, condition, &known)) return either;
    return types_equal((known ? x : y)->type, either->type) ? (known ? x : y) : either;
}

Value *extreme(Builder *b, DType dtype, bool highest) {
    if (is_float(dtype)) return scalar_float(b, dtype, highest ? INFINITY : -INFINITY);
    return scalar_int(b, dtype, highest ? dtype_max_int(dtype) : dtype_min_int(dtype));
}

Value *expand_to(Builder *b, Value *x, Value *sizes) {
    Value *wide = Expand(b, x, sizes);
    return types_equal(wide->type, x->type) ? x : wide;
}

Value *with_sizes_of(Builder *b, Value *x, const Value *like) {
    Type type = tensor_type(dtype_of(x), rank_of(like), like->type->dims);
    if (!failed(b->cx) && !is_constant(x) && types_compatible(x->type, &type)) value_set_type(b->model, x, type);
    return x;
}

Value *common_shape(Builder *b, Values values) {
    if (!values.count) return constant_ints(b, (Ints){0});
    Value *wide = values.at[0];
    for (int i = 1; i < values.count; i++) wide = expand_like(b, wide, values.at[i]);
    return shape_value(b, wide);
}

Value *shape_with(Builder *b, Value *x, int axis, Value *sizes) {
    return SIZES(b, sizes_value(b, x, 0, axis), sizes, sizes_value(b, x, axis + 1, INT64_MAX));
}

Value *axis_positions(Builder *b, Value *x, int64_t axis) {
    return along_axis(b, iota(b, size_value(b, x, axis)), wrap_axis(b, axis, rank_of(x)), rank_of(x));
}

Ints inverse_order(Builder *b, Ints perm) {
    int64_t *inverse = NEW(b->arena, int64_t, perm.count);
    for (int64_t i = 0; i < perm.count; i++) inverse[wrap_axis(b, perm.at[i], (int)perm.count)] = i;
    return (Ints){inverse, perm.count};
}

Value *reduce_over(Builder *b, const Op *op, Value *x, Ints axes, bool keep) {
    return axes.count ? reduce_axes(b, op, x, axes, keep) : x;
}

Value *count_over(Builder *b, Value *x, Ints axes) {
    Value *count = axes.count ? size_value(b, x, axes.at[0]) : scalar_int(b, I64, 1);
    for (int64_t i = 1; i < axes.count; i++) count = Mul(b, count, size_value(b, x, axes.at[i]));
    return count;
}

void repeat_step(Builder *b, Value *count, Value **state, int state_count, StepFn *step, const void *data) {
    int64_t known;
    if (failed(b->cx)) return;
    if (known_int(b->arena, count, &known) && known <= MOST_UNROLLED_STEPS) {
        for (int64_t i = 0; i < known; i++) step(b, scalar_int(b, I64, i), state, data);
        return;
    }
    Builder body = builder_for_body(b);
    Value **carried = NEW(b->arena, Value *, state_count + 1);
    Value *k = graph_add_input(body.graph, tensor_type(I64, 0, NULL), NULL);
    carried[0] = graph_add_input(body.graph, tensor_type(BOOL, 0, NULL), NULL);
    for (int i = 0; i < state_count; i++) carried[i + 1] = graph_add_input(body.graph, *state[i]->type, NULL);
    step(&body, k, carried + 1, data);
    if (!failed(b->cx)) graph_set_outputs(body.graph, (Values){carried, state_count + 1});
    Values last = OUTPUTS(b, state_count, Loop, count, true, ((Values){state, state_count}), ATTR("body", body.graph));
    for (int i = 0; i < state_count; i++) state[i] = with_sizes_of(b, last.at[i], state[i]);
}

Value *bit_length(Builder *b, Value *size) {
    int64_t powers[48];
    for (int i = 0; i < COUNT_OF(powers); i++) powers[i] = (int64_t)1 << i;
    Value *reached = GreaterOrEqual(b, size, ((Ints){powers, COUNT_OF(powers)}));
    return reduce_axes(b, &op_ReduceSum, cast_to(b, reached, I64), INTS(0), false);
}

/* Quantization as PT2E, torchao and fake-quantize spell it. Scales and zero points reach QuantizeLinear and
 * DequantizeLinear as they are; a grid that those cannot hold is computed in floats. */
#include "aten/lower/nn.h"

#include <float.h>

typedef struct {
    Value *scale, *zero; /* scalars; vectors along `axis`; or of the data's rank, if `spread` or in blocks */
    Value *min, *max;    /* of the integers */
    int64_t axis, block;
    bool spread;
} Grid;

static Value *either(Call *c, const char *name, const char *other, DType dtype) {
    return has_arg(c, name) ? arg_as(c, name, dtype) : has_arg(c, other) ? arg_as(c, other, dtype) : NULL;
}

static Value *limit(Builder *b, Call *c, const char *name, double otherwise) {
    return has_arg(c, name) ? reshape_ints(b, arg_as(c, name, F32), (Ints){0}) : scalar_float(b, F32, otherwise);
}

static void reshape_grid(Builder *b, Grid *g, Value *sizes) {
    g->scale = reshape_to(b, g->scale, sizes);
    g->zero = g->zero ? reshape_to(b, g->zero, sizes) : filled_like(b, g->scale, 0);
}

/* A block as long as the axis is one scale for each row. */
static void block_along(Builder *b, Grid *g, Value *x, int axis, int64_t block) {
    Value *count = Div(b, Add(b, Sub(b, size_value(b, x, axis), 1), block), block);
    g->spread = dim_at_most(dim_at(x, axis), dim_of(block));
    g->axis = axis;
    g->block = g->spread ? 0 : block;
    reshape_grid(b, g, SIZES(b, sizes_value(b, x, 0, axis), count, sizes_value(b, x, axis + 1, INT64_MAX)));
}

/* torchao gives the size of a block along every axis. */
static void read_blocks(Builder *b, Call *c, Grid *g, Value *x) {
    DimList blocks;
    int cut = 0, grouped = 0, last_cut = 0, last_grouped = 0;
    if (!known_dims(b->arena, arg_sizes(c, "block_size"), &blocks) || blocks.count != rank_of(x))
        refuse(b, "its blocks do not have the axes of its input");
    for (int i = 0; i < rank_of(x) && !failed(b->cx); i++) {
        if (!dim_equal(blocks.at[i], dim_at(x, i))) {
            cut++;
            last_cut = i;
        }
        if (!dim_is(blocks.at[i], 1)) {
            grouped++;
            last_grouped = i;
        }
    }
    if (!cut || (cut == 1 && dim_is(blocks.at[last_cut], 1))) {
        g->axis = last_cut;
        reshape_grid(b, g, cut ? SIZES(b, -1) : constant_ints(b, (Ints){0}));
    } else if (grouped <= 1 && dim_is_static(blocks.at[last_grouped])) {
        block_along(b, g, x, last_grouped, blocks.at[last_grouped].value);
    } else {
        refuse(b, "its blocks span several axes");
    }
}

/* A row's variant. A zero point that is being learnt is a float, and has yet to be rounded. */
enum { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP, PER_BLOCK, LEARNT = 8 };

static Grid read_grid(Builder *b, Call *c, Value *x, DType dtype) {
    Grid g = {.scale = either(c, "scale", "scales", F32),
              .zero = either(c, "zero_point", "zero_points", NO_DTYPE),
              .min = limit(b, c, "quant_min", dtype_min(dtype)),
              .max = limit(b, c, "quant_max", dtype_max(dtype))};
    if (!g.scale) g.scale = arg(c, "scale");
    switch (c->row->variant & ~LEARNT) {
    case PER_TENSOR: reshape_grid(b, &g, constant_ints(b, (Ints){0})); break;
    case PER_CHANNEL:
        g.axis = arg_axis(c, "axis", rank_of(x));
        reshape_grid(b, &g, SIZES(b, -1));
        break;
    case PER_TOKEN:
        g.spread = true;
        reshape_grid(b, &g, SIZES(b, sizes_value(b, x, 0, -1), 1));
        break;
    case PER_GROUP: block_along(b, &g, x, wrap_axis(b, -1, rank_of(x)), arg_int(c, "group_size")); break;
    default: read_blocks(b, c, &g, x);
    }
    return g;
}

/* A scale or a zero point as f32, shaped to broadcast against `x`. */
static Value *spread_over(Builder *b, Value *v, Grid g, Value *x) {
    v = cast_to(b, v, F32);
    if (g.block) return OP(b, Gather, v, Div(b, iota(b, size_value(b, x, g.axis)), g.block), ATTR("axis", g.axis));
    return g.spread || !rank_of(v) ? v : along_axis(b, v, (int)g.axis, rank_of(x));
}

static Attrs grid_attrs(Builder *b, Grid g) {
    Attr attrs[] = {ATTR("axis", g.axis), ATTR("block_size", g.block)};
    return (Attrs){COPY(b->arena, Attr, attrs, 2), rank_of(g.scale) ? 2 : 0};
}

static bool is_zero(Builder *b, const Value *v) {
    double value;
    if (producer(v, &op_Expand)) v = v->producer->in[0];
    return is_constant(v) && tensor_is_uniform(b->arena, v->tensor, &value) && value == 0;
}

static bool has_whole_zeros(Builder *b, Grid g) { return !is_float(dtype_of(g.zero)) || is_zero(b, g.zero); }

static bool spans_dtype(Builder *b, Grid g, DType dtype) {
    double min, max;
    return known_float(b->arena, g.min, &min) && known_float(b->arena, g.max, &max) && min <= dtype_min(dtype) &&
           max >= dtype_max(dtype);
}

/* A narrower range is clipped beforehand, so that nothing comes between this and the DequantizeLinear after it. */
static Value *quantize_to(Builder *b, Value *x, Grid g, DType dtype) {
    x = cast_to(b, x, F32);
    Value *scale = spread_over(b, g.scale, g, x), *zero = spread_over(b, g.zero, g, x);
    if (g.spread || !is_integer(dtype) || dtype_bits(dtype) > 16 || !has_whole_zeros(b, g)) {
        Value *steps = Mul(b, x, Reciprocal(b, scale));
        if (is_float(dtype) && dtype != F32) return cast_to(b, Clip(b, Add(b, steps, zero), g.min, g.max), dtype);
        steps = is_float(dtype_of(g.zero)) ? OP(b, Round, Add(b, steps, zero)) : Add(b, OP(b, Round, steps), zero);
        return cast_to(b, Clip(b, steps, g.min, g.max), dtype);
    }
    if (!spans_dtype(b, g, dtype)) {
        Value *low = Mul(b, Sub(b, g.min, zero), scale), *high = Mul(b, Sub(b, g.max, zero), scale);
        x = rank_of(low) ? Min(b, Max(b, x, low), high) : Clip(b, x, low, high);
    }
    return OP(b, QuantizeLinear, x, g.scale, cast_to(b, g.zero, dtype), grid_attrs(b, g));
}

static Value *dequantize_from(Builder *b, Value *q, Grid g) {
    DType dtype = dtype_of(q);
    bool fits = is_integer(dtype) && (dtype_bits(dtype) <= 16 || (dtype == I32 && is_zero(b, g.zero)));
    if (fits && !g.spread && has_whole_zeros(b, g))
        return OP(b, DequantizeLinear, q, g.scale, cast_to(b, g.zero, dtype), grid_attrs(b, g));
    return Mul(b, Sub(b, cast_to(b, q, F32), spread_over(b, g.zero, g, q)), spread_over(b, g.scale, g, q));
}

static DType named_dtype(Call *c, const char *name, const char *other) {
    return arg_dtype(c, has_arg(c, name) ? name : other);
}

static Value *quantize(Builder *b, Call *c) {
    DType dtype = named_dtype(c, "dtype", "output_dtype");
    return quantize_to(b, arg(c, "input"), read_grid(b, c, arg(c, "input"), dtype), dtype);
}

static Value *dequantize(Builder *b, Call *c) {
    Value *q = arg(c, "input");
    DType dtype = named_dtype(c, "out_dtype", "output_dtype");
    ignore_args(c, "dtype input_dtype");
    return cast_to(b, dequantize_from(b, q, read_grid(b, c, q, dtype_of(q))), dtype ? dtype : F32);
}

static Value *fake_quantize(Builder *b, Call *c) {
    static const DType carriers[] = {U8, I8, U16, I16};
    Value *x = arg(c, has_arg(c, "self") ? "self" : "input");
    DType dtype = F32;
    for (int i = COUNT_OF(carriers) - 1; i >= 0; i--)
        if (dtype_min(carriers[i]) <= arg_float(c, "quant_min") && arg_float(c, "quant_max") <= dtype_max(carriers[i]))
            dtype = carriers[i];
    Grid g = read_grid(b, c, x, dtype);
    if (c->row->variant & LEARNT)
        g.zero = cast_to(b, Clip(b, OP(b, Round, cast_to(b, g.zero, F32)), g.min, g.max), I32);
    ignore_args(c, "grad_factor");
    Value *y = cast_to(b, dequantize_from(b, quantize_to(b, x, g, dtype), g), dtype_of(x));
    if (!has_arg(c, "fake_quant_enabled")) return y;
    return Where(b, reshape_ints(b, arg_as(c, "fake_quant_enabled", BOOL), (Ints){0}), y, x);
}

/* The least or the largest of each block, and 0. Without `keepdim`, an axis that is one block goes. */
static Value *block_extremes(Builder *b, Call *c, const Op *op) {
    Value *x = arg_as(c, "input", F32), *blocks = arg_sizes(c, "block_size");
    DimList known = {0};
    if (!blocks) x = reduce_axes(b, op, c->row->variant == PER_TOKEN ? x : as_flat(b, x), INTS(-1), true);
    if (blocks && (!known_dims(b->arena, blocks, &known) || known.count != rank_of(x)))
        return refuse(b, "its blocks do not have the axes of its input");
    bool keep = arg_bool(c, "keepdim");
    for (int64_t i = known.count - 1; i >= 0; i--) {
        Value *block = select_index(b, blocks, 0, i), *parts = SIZES(b, Div(b, size_value(b, x, i), block), block);
        if (dim_is(known.at[i], 1)) continue;
        x = dim_equal(known.at[i], dim_at(x, i)) ? reduce_axes(b, op, x, INTS(i), keep)
                                                 : reduce_axes(b, op, split_axis(b, x, i, parts), INTS(i + 1), false);
    }
    return APPLY(b, op == &op_ReduceMin ? &op_Min : &op_Max, x, 0);
}

/* A dynamic grid, from the range of the data. The row's data is the mapping, unless the call names one. */
static Value *choose_grid(Builder *b, Call *c) {
    const char *mapping = c->row->data ? c->row->data : arg_string(c, "mapping_type");
    DType dtype = named_dtype(c, "dtype", "target_dtype"), zero_dtype = arg_dtype(c, "zero_point_dtype");
    Value *low = block_extremes(b, c, &op_ReduceMin), *high = block_extremes(b, c, &op_ReduceMax);
    Value *min = limit(b, c, "quant_min", dtype_min(dtype)), *max = limit(b, c, "quant_max", dtype_max(dtype));
    bool symmetric = starts_with(mapping, "SYMMETRIC");
    Value *scale = Div(b, symmetric ? Mul(b, Max(b, Neg(b, low), high), 2) : Sub(b, high, low), Sub(b, max, min));
    if (ends_with(mapping, "NO_CLIPPING_ERR")) scale = Max(b, Div(b, low, min), Div(b, high, max));
    scale = Max(b, scale, has_arg(c, "eps") ? arg_float(c, "eps") : c->row->data ? FLT_EPSILON : FLT_MIN);
    Value *zero = Clip(b, Sub(b, min, OP(b, Round, Div(b, low, scale))), min, max);
    if (symmetric && c->row->data) zero = filled_like(b, scale, dtype == U8 ? 128 : 0);
    if (symmetric && !c->row->data) zero = expand_like(b, Trunc(b, Div(b, Add(b, Add(b, min, max), 1), 2)), scale);
    if (!zero_dtype) zero_dtype = c->row->data ? I64 : symmetric ? c->dtype : I32;
    ignore_args(c, "scale_dtype");
    return results(c, VALUES(cast_to(b, scale, result_dtype(c, F64)), cast_to(b, zero, zero_dtype)));
}

static Value *int8_weight_product(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    return Mul(b, linear(b, x, arg_as(c, "mat2", dtype_of(x)), NULL), arg_as(c, "scales", dtype_of(x)));
}

static Value *convert_element_type(Builder *b, Call *c) { return cast_to(b, arg(c, "input"), arg_dtype(c, "dtype")); }

const Lowering quantized_lowerings[] = {
    {.calls = "quantized_decomposed::quantize_per_tensor", .lower = quantize, .variant = PER_TENSOR},
    {.calls = "quantized_decomposed::quantize_per_channel", .lower = quantize, .variant = PER_CHANNEL},
    {.calls = "quantized_decomposed::quantize_per_token", .lower = quantize, .variant = PER_TOKEN},
    {.calls = "quantized_decomposed::quantize_per_channel_group", .lower = quantize, .variant = PER_GROUP},
    {.calls = "torchao::quantize_affine", .lower = quantize, .variant = PER_BLOCK},
    {.calls = "quantized_decomposed::dequantize_per_tensor", .lower = dequantize, .variant = PER_TENSOR},
    {.calls = "quantized_decomposed::dequantize_per_channel", .lower = dequantize, .variant = PER_CHANNEL},
    {.calls = "quantized_decomposed::dequantize_per_token", .lower = dequantize, .variant = PER_TOKEN},
    {.calls = "quantized_decomposed::dequantize_per_channel_group", .lower = dequantize, .variant = PER_GROUP},
    {.calls = "torchao::dequantize_affine", .lower = dequantize, .variant = PER_BLOCK},
    {.calls = "fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask "
              "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams",
     .lower = fake_quantize,
     .variant = PER_TENSOR},
    {.calls = "fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask "
              "quantized_decomposed::fake_quant_per_channel",
     .lower = fake_quantize,
     .variant = PER_CHANNEL},
    {.calls = "_fake_quantize_learnable_per_tensor_affine", .lower = fake_quantize, .variant = PER_TENSOR | LEARNT},
    {.calls = "_fake_quantize_learnable_per_channel_affine", .lower = fake_quantize, .variant = PER_CHANNEL | LEARNT},
    {.calls = "quantized_decomposed::choose_qparams", .lower = choose_grid, .data = "ASYMMETRIC"},
    {.calls = "quantized_decomposed::choose_qparams_symmetric", .lower = choose_grid, .data = "SYMMETRIC"},
    {.calls = "torchao::choose_qparams_affine", .lower = choose_grid, .variant = PER_BLOCK},
    {.calls = "_weight_int8pack_mm", .lower = int8_weight_product},
    {.calls = "quantized_decomposed::choose_qparams_per_token_asymmetric "
              "quantized_decomposed::_choose_qparams_per_token_asymmetric_impl",
     .lower = choose_grid,
     .variant = PER_TOKEN,
     .data = "ASYMMETRIC"},
    {.calls = "quantized_decomposed::convert_element_type", .lower = convert_element_type},
    {0},
};

/* Casts, and calls that change no element. */
#include "aten/lower/idioms.h"

static Value *convert(Builder *b, Call *c) {
    Value *x = arg(c, has_arg(c, "self") ? "self" : "a");
    DType dtype = has_arg(c, "other") ? dtype_of(arg(c, "other")) : arg_dtype(c, "dtype");
    if (is_float(dtype) && dtype_bits(dtype) == 8 && dtype != dtype_of(x))
        return OP(b, Cast, real_part(b, x), ATTR("to", dtype), ATTR("saturate", dtype == F8E4M3FN));
    return dtype ? convert_to(b, x, dtype) : x;
}

static DType integer_of_width(int bits) { return bits == 8 ? I8 : bits == 16 ? I16 : bits == 32 ? I32 : I64; }

static Value *same_bits(Builder *b, Value *x, DType to) {
    if (dtype_of(x) == to) return x;
    return is_float(dtype_of(x)) || is_float(to) ? OP(b, BitCast, x, ATTR("to", to)) : cast_to(b, x, to);
}

/* Cuts each integer along the last axis into narrower ones, or joins them into wider ones, lowest bits first. */
static Value *regroup_bits(Builder *b, Value *x, int bits) {
    int old = dtype_bits(dtype_of(x)), narrow = (int)min_int(old, bits), count = (int)max_int(old, bits) / narrow;
    int64_t places[8];
    for (int i = 0; i < count; i++) places[i] = (int64_t)1 << (i * narrow);
    Value *weights = constant_ints(b, (Ints){places, count});
    x = cast_to(b, x, I64);
    if (bits < old) return merge_axes(b, FloorDiv(b, Unsqueeze(b, x, INTS(-1)), weights), -2, rank_of(x) + 1);
    Value *digits =
        split_axis(b, OP(b, Mod, x, places[1]), -1, SIZES(b, FloorDiv(b, size_value(b, x, -1), count), count));
    Value *terms = Mul(b, digits, weights), *sum = select_index(b, terms, -1, 0);
    for (int i = 1; i < count; i++) sum = Add(b, sum, select_index(b, terms, -1, i));
    return sum;
}

static Value *reinterpret(Builder *b, Call *c) {
    Value *x = arg(c, "self");
    DType wanted = arg_dtype(c, "dtype"), to = dtype_real(wanted);
    if (dtype_of(x) == wanted) return x;
    if (is_complex(dtype_of(x))) x = merge_axes(b, complex_pairs(b, x), -2, rank_of(x) + 1);
    int old = dtype_bits(dtype_of(x)), bits = dtype_bits(to);
    if (old < 8 || bits < 8) return refuse(b, "it is not supported on types narrower than a byte");
    if (old != bits)
        x = cast_to(b, regroup_bits(b, same_bits(b, x, integer_of_width(old)), bits), integer_of_width(bits));
    x = same_bits(b, x, to);
    return is_complex(wanted) ? complex_from_pairs(b, split_axis(b, x, -1, SIZES(b, -1, 2))) : x;
}

const Lowering cast_lowerings[] = {
    {.calls = "to _to_copy type_as prims::convert_element_type", .lower = convert, .flags = TAKES_COMPLEX},
    {.calls = "view.dtype view_copy.dtype", .lower = reinterpret, .flags = TAKES_COMPLEX},
    {.calls = "alias alias_copy clone contiguous detach detach_copy lift lift_fresh lift_fresh_copy positive "
              "resolve_conj resolve_neg _lazy_clone pin_memory",
     .lower = same_tensor,
     .flags = TAKES_COMPLEX},
    {0},
};

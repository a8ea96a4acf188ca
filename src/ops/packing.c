/* Small codes, packed into words. A group of codes is one number in their radix, and the groups' bits follow one
 * another along the axis, lowest first. */
#include "ops/kernels/lanes.h"

typedef struct {
    int64_t radix, group_size;
    int group_bits, word_bits;
} Packing;

/* Pack's `output_type` is a plain integer: ONNX's code for a dtype. */
enum { CODE_OF_U8 = 2, CODE_OF_U32 = 12 };

/* `group_bits` is 0 where the attributes are invalid. */
static Packing packing_of(const Node *n) {
    bool wide = n->op == &op_Pack ? attr_int(n, "output_type") == CODE_OF_U32 : dtype_of(n->in[0]) == U32;
    bool grouped = has_attr(n, "radix") || has_attr(n, "group_size");
    int64_t bits = attr_int(n, "bits"), range = 1;
    Packing p = {.radix = attr_int(n, "radix"),
                 .group_size = attr_int(n, "group_size"),
                 .group_bits = 0,
                 .word_bits = wide ? 32 : 8};
    if (!grouped && bits >= 1 && bits <= 8) {
        p.radix = (int64_t)1 << bits;
        p.group_size = 1;
    }
    if (grouped == has_attr(n, "bits") || p.radix < 2 || p.radix > 256 || p.group_size < 1) return p;
    for (int64_t i = 0; i < p.group_size; i++)
        if (__builtin_mul_overflow(range, p.radix, &range)) return p;
    p.group_bits = 64 - __builtin_clzll((uint64_t)range - 1);
    return p;
}

static Dim need_word_count(Infer *s, Dim codes) {
    Packing p = packing_of(s->node);
    if (!REQUIRE(s, p.group_bits, "it needs bits from 1 to 8, or else a radix and a group_size that fit 63 bits"))
        return dim_unknown();
    return dim_ceil_div(dim_times(dim_ceil_div(codes, dim_of(p.group_size)), p.group_bits), dim_of(p.word_bits));
}

static void pack_shape(Infer *s) {
    int64_t code = attr_int(s->node, "output_type");
    int axis = need_node_axis(s);
    if (!REQUIRE(s, code == CODE_OF_U8 || code == CODE_OF_U32, "words must be u8 or u32")) return;
    s->out[0].dtype = code == CODE_OF_U8 ? U8 : U32;
    set_shape_but(s, 0, axis, need_word_count(s, dim_at(s->in[0], axis)));
}

static void unpack_shape(Infer *s) {
    int axis = need_node_axis(s);
    Dim count = scalar_dim(s, 1);
    need_same(s, dim_at(s->in[0], axis), need_word_count(s, count), "the numbers of words given and needed");
    set_shape_but(s, 0, axis, count);
}

static void pack_lane(Packing p, const int64_t *codes, int64_t count, int64_t *words) {
    for (int64_t first = 0, bit = 0; first < count; first += p.group_size) {
        uint64_t number = 0;
        for (int64_t i = min_int(first + p.group_size, count) - 1; i >= first; i--)
            number = number * (uint64_t)p.radix + (uint64_t)codes[i];
        for (int k = 0; k < p.group_bits; k++, bit++)
            words[bit / p.word_bits] |= (int64_t)(number >> k & 1) << bit % p.word_bits;
    }
}

static void unpack_lane(Packing p, const int64_t *words, int64_t *codes, int64_t count) {
    for (int64_t first = 0, bit = 0; first < count; first += p.group_size) {
        int64_t number = 0;
        for (int k = 0; k < p.group_bits; k++, bit++)
            number |= (words[bit / p.word_bits] >> bit % p.word_bits & 1) << k;
        for (int64_t i = first; i < min_int(first + p.group_size, count); i++, number /= p.radix)
            codes[i] = number % p.radix;
    }
}

static void packing_eval(Eval *e) {
    Packing p = packing_of(e->node);
    Lanes in = lanes_along(e, node_axis(e->node)), out = out_lanes(e, 0, 1U << node_axis(e->node));
    int64_t *y = NEW(e->scratch, int64_t, in.count ? out.length : 0);
    for (int64_t lane = 0; lane < in.count && out.length; lane++) {
        memset(y, 0, (size_t)out.length * sizeof *y);
        if (e->node->op == &op_Pack)
            pack_lane(p, lane_ints(&in, lane), in.length, y);
        else
            unpack_lane(p, lane_ints(&in, lane), y, out.length);
        store_lane(&out, lane, I64, y);
    }
}

static Value *place_values(Builder *b, int64_t radix, int64_t count) {
    int64_t powers[64] = {1};
    for (int64_t i = 1; i < count; i++) powers[i] = powers[i - 1] * radix;
    return constant_ints(b, (Ints){powers, count});
}

/* Along the last axis, each number becomes `count` digits. */
static Value *to_digits(Builder *b, Value *x, int64_t radix, int64_t count) {
    Value *digits = OP(b, Mod, Div(b, Unsqueeze(b, x, INTS(-1)), place_values(b, radix, count)), radix);
    return merge_axes(b, digits, -2, rank_of(digits));
}

/* The reverse, with zeros for the digits that the last number lacks. */
static Value *from_digits(Builder *b, Value *x, int64_t radix, int64_t count) {
    Value *numbers = Div(b, Add(b, size_value(b, x, -1), count - 1), count);
    Value *rows = split_axis(b, fit_axis(b, x, -1, Mul(b, numbers, count)), -1, SIZES(b, numbers, count));
    return reduce_axes(b, &op_ReduceSum, Mul(b, rows, place_values(b, radix, count)), INTS(-1), false);
}

static Value *decompose_packing(Builder *b, Node *n) {
    Packing p = packing_of(n);
    if (!is_ranked(n)) return NULL;
    Value *x = cast_to(b, move_axis(b, n->in[0], attr_int(n, "axis"), -1), I64);
    if (n->op == &op_Pack) {
        x = from_digits(b, to_digits(b, from_digits(b, x, p.radix, p.group_size), 2, p.group_bits), 2, p.word_bits);
    } else {
        x = to_digits(b, from_digits(b, to_digits(b, x, 2, p.word_bits), 2, p.group_bits), p.radix, p.group_size);
        x = slice_axis(b, x, -1, NULL, n->in[1], 1);
    }
    return move_axis(b, as_result(b, n, x), -1, attr_int(n, "axis"));
}

DEFINE_OP(Pack, "(x: u8) {axis: int = -1, bits?: int, group_size?: int, output_type: int = 2, radix?: int} -> any",
          .shape = pack_shape, .eval = packing_eval, .decompose = decompose_packing);
DEFINE_OP(Unpack, "(x: u8|u32, count: i64) {axis: int = -1, bits?: int, group_size?: int, radix?: int} -> u8",
          .shape = unpack_shape, .eval = packing_eval, .decompose = decompose_packing);

/* DequantizePacked: GGUF's block formats. Each decoder gives element `i` of the block at `b`. */
#include "ops/family.h"

#include <math.h>

static float real_at(DType dtype, const uint8_t *at) {
    double x;
    load_floats(dtype, at, 1, 1, &x);
    return (float)x;
}

static float half(const uint8_t *at) { return real_at(F16, at); }

/* Field `i`, where each `width` bytes give their lowest `bits` first, then their next, and so on. */
static int field(const uint8_t *at, int bits, int width, int i) {
    int per_byte = 8 / bits;
    return at[i / (width * per_byte) * width + i % width] >> (i / width % per_byte * bits) & ((1 << bits) - 1);
}

static int five_bits(const uint8_t *at, int i) { return field(at + 4, 4, 16, i) | field(at, 1, 1, i) << 4; }

static float nonlinear(int code) {
    static const int8_t LEVELS[] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
    return LEVELS[code];
}

static float four_bit_float(int code) { return code == 8 ? 0 : real_at(F4E2M1, &(uint8_t){(uint8_t)code}); }

static float q1_0(const uint8_t *b, int i) { return half(b) * (2 * field(b + 2, 1, 1, i) - 1); }
static float q2_0(const uint8_t *b, int i) { return half(b) * (field(b + 2, 2, 1, i) - 1); }
static float q4_0(const uint8_t *b, int i) { return half(b) * (field(b + 2, 4, 16, i) - 8); }
static float q4_1(const uint8_t *b, int i) { return half(b) * field(b + 4, 4, 16, i) + half(b + 2); }
static float q5_0(const uint8_t *b, int i) { return half(b) * (five_bits(b + 2, i) - 16); }
static float q5_1(const uint8_t *b, int i) { return half(b) * five_bits(b + 4, i) + half(b + 2); }
static float q8_0(const uint8_t *b, int i) { return half(b) * (int8_t)b[2 + i]; }
static float q8_1(const uint8_t *b, int i) { return half(b) * (int8_t)b[4 + i]; }
static float q8_k(const uint8_t *b, int i) { return real_at(F32, b) * (int8_t)b[4 + i]; }
static float iq4_nl(const uint8_t *b, int i) { return half(b) * nonlinear(field(b + 2, 4, 16, i)); }
static float tq2_0(const uint8_t *b, int i) { return half(b + 64) * (field(b, 2, 32, i) - 1); }
static float mxfp4(const uint8_t *b, int i) { return ldexpf(four_bit_float(field(b + 1, 4, 16, i)), b[0] - 127); }

static float nvfp4(const uint8_t *b, int i) {
    uint8_t code = b[i / 16];
    float scale = code == 0x7f ? 0 : code == 0xff ? 480 : fabsf(real_at(F8E4M3FN, &code));
    return scale * four_bit_float(field(b + 4, 4, 8, i));
}

static float q2_k(const uint8_t *b, int i) {
    return half(b + 80) * (b[i / 16] & 15) * field(b + 16, 2, 32, i) - half(b + 82) * (b[i / 16] >> 4);
}

static float q3_k(const uint8_t *b, int i) {
    int scale = field(b + 96, 4, 8, i / 16) | field(b + 104, 2, 4, i / 16) << 4;
    return half(b + 108) * (scale - 32) * ((field(b + 32, 2, 32, i) | field(b, 1, 32, i) << 2) - 4);
}

/* Twelve bytes hold eight scales and eight minima, of six bits each. */
static float with_minimum(const uint8_t *b, int i, int code) {
    const uint8_t *s = b + 4 + i / 32 % 4;
    int scale = i < 128 ? s[0] & 63 : (s[8] & 15) | s[0] >> 6 << 4,
        minimum = i < 128 ? s[4] & 63 : s[8] >> 4 | s[4] >> 6 << 4;
    return half(b) * scale * code - half(b + 2) * minimum;
}

static float q4_k(const uint8_t *b, int i) { return with_minimum(b, i, field(b + 16, 4, 32, i)); }

static float q5_k(const uint8_t *b, int i) {
    return with_minimum(b, i, field(b + 48, 4, 32, i) | field(b + 16, 1, 32, i) << 4);
}

static float q6_k(const uint8_t *b, int i) {
    return half(b + 208) * (int8_t)b[192 + i / 16] * ((field(b, 4, 64, i) | field(b + 128, 2, 32, i) << 4) - 32);
}

static float iq4_xs(const uint8_t *b, int i) {
    int scale = field(b + 4, 4, 1, i / 32) | field(b + 2, 2, 1, i / 32) << 4;
    return half(b) * (scale - 32) * nonlinear(field(b + 8, 4, 16, i));
}

/* A byte is a fraction whose digits in base 3 are the codes. Bytes come in runs of 32, 16 and 4. */
static float tq1_0(const uint8_t *b, int i) {
    int start = i < 160 ? 0 : i < 240 ? 32 : 48, width = i < 160 ? 32 : i < 240 ? 16 : 4, k = i - 5 * start;
    uint8_t fraction = b[start + k % width];
    for (int digit = 0; digit < k / width; digit++) fraction = (uint8_t)(fraction * 3);
    return half(b + 52) * ((fraction * 3 >> 8) - 1);
}

typedef struct {
    const char *name;
    int elements, bytes;
    float (*decode)(const uint8_t *b, int i); /* null for the formats that need a codebook */
} BlockFormat;

#define FORMAT(id, count, size) {.name = "gguf:" #id, .elements = count, .bytes = size, .decode = id}

static const BlockFormat FORMATS[] = {
    FORMAT(q1_0, 128, 18),
    FORMAT(q2_0, 64, 18),
    FORMAT(q4_0, 32, 18),
    FORMAT(q4_1, 32, 20),
    FORMAT(q5_0, 32, 22),
    FORMAT(q5_1, 32, 24),
    FORMAT(q8_0, 32, 34),
    FORMAT(q8_1, 32, 36),
    FORMAT(q2_k, 256, 84),
    FORMAT(q3_k, 256, 110),
    FORMAT(q4_k, 256, 144),
    FORMAT(q5_k, 256, 176),
    FORMAT(q6_k, 256, 210),
    FORMAT(q8_k, 256, 292),
    FORMAT(iq4_nl, 32, 18),
    FORMAT(iq4_xs, 256, 136),
    FORMAT(tq1_0, 256, 54),
    FORMAT(tq2_0, 256, 66),
    FORMAT(mxfp4, 32, 17),
    FORMAT(nvfp4, 64, 36),
    {.name = "gguf:iq1_s", .elements = 256, .bytes = 50},
    {.name = "gguf:iq1_m", .elements = 256, .bytes = 56},
    {.name = "gguf:iq2_xxs", .elements = 256, .bytes = 66},
    {.name = "gguf:iq2_xs", .elements = 256, .bytes = 74},
    {.name = "gguf:iq2_s", .elements = 256, .bytes = 82},
    {.name = "gguf:iq3_xxs", .elements = 256, .bytes = 98},
    {.name = "gguf:iq3_s", .elements = 256, .bytes = 110},
};

static const BlockFormat *format_of(const Node *n) {
    for (int i = 0; i < COUNT_OF(FORMATS); i++)
        if (attr_is(n, "format", FORMATS[i].name)) return &FORMATS[i];
    return NULL;
}

static void packed_shape(Infer *s) {
    const BlockFormat *f = format_of(s->node);
    Ints sizes = attr_ints(s->node, "shape");
    if (!f) {
        reject(s, "there is no format '%s'", attr_string(s->node, "format"));
        return;
    }
    need_number_dtype(s, "output_dtype", F32);
    set_static_shape(s, 0, sizes);
    if (!REQUIRE(s, sizes.count && sizes.at[sizes.count - 1] % f->elements == 0, "a row must be whole blocks")) return;
    Dim bytes = dim_of(checked_count(sizes) / f->elements * f->bytes);
    if (need_vector(s, 0)) need_same(s, count_of(s->in[0]), bytes, "the numbers of bytes given and needed");
}

static void packed_eval(Eval *e) {
    const BlockFormat *f = format_of(e->node);
    if (!f->decode) {
        fail(e->cx, UNSUPPORTED, "format %s needs a codebook, which is not built in", f->name);
        return;
    }
    const uint8_t *block = tensor_elements(e->scratch, e->in[0], U8);
    float *y = out_f32(e, 0);
    for (int64_t left = tensor_count(&e->out[0]); left > 0; left -= f->elements, block += f->bytes)
        for (int i = 0; i < f->elements; i++) *y++ = f->decode(block, i);
}

DEFINE_OP(DequantizePacked, "(x: u8) {format: string, output_dtype?: dtype, shape: ints} -> any", .shape = packed_shape,
          .eval = packed_eval, .flags = OP_UNFOLDED);

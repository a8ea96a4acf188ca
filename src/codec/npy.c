#include "codec/npy.h"

#include "base/scanner.h"

#include <inttypes.h>

#define MAGIC "\x93NUMPY"

enum { MAGIC_SIZE = sizeof MAGIC - 1, HEADER_ALIGNMENT = 64 };

/* Narrowest first. */
static const struct {
    const char *code;
    DType dtype;
} CODES[] = {
    {.code = "b1", .dtype = BOOL}, {.code = "u1", .dtype = U8},    {.code = "i1", .dtype = I8},
    {.code = "u2", .dtype = U16},  {.code = "i2", .dtype = I16},   {.code = "u4", .dtype = U32},
    {.code = "i4", .dtype = I32},  {.code = "u8", .dtype = U64},   {.code = "i8", .dtype = I64},
    {.code = "f2", .dtype = F16},  {.code = "f4", .dtype = F32},   {.code = "f8", .dtype = F64},
    {.code = "c8", .dtype = C64},  {.code = "c16", .dtype = C128},
};

static const char *code_of(DType dtype) {
    for (int i = 0; i < COUNT_OF(CODES); i++)
        if (CODES[i].dtype == dtype) return CODES[i].code;
    return NULL;
}

DType npy_dtype_for(DType dtype) {
    if (code_of(dtype)) return dtype;
    switch (dtype_kind(dtype)) {
    case KIND_FLOAT: return F32;
    case KIND_SIGNED: return I8;
    case KIND_UNSIGNED: return U8;
    default: return NO_DTYPE;
    }
}

bool is_npy(Bytes bytes) { return bytes_start_with(bytes, MAGIC); }

static void parse_dtype(Scanner *s, Npy *npy) {
    if (scan_peek(s) == '[') fail(s->cx, BAD_INPUT, "it holds records, not numbers");
    const char *descr = scan_name(s), *code = descr + strspn(descr, "<>|=");
    npy->big_endian = *descr == '>';
    for (int i = 0; i < COUNT_OF(CODES); i++)
        if (same_text(code, CODES[i].code)) npy->dtype = CODES[i].dtype;
    if (!npy->dtype) fail(s->cx, BAD_INPUT, "its dtype '%s' is not a number of a standard size", descr);
}

/* Drives a loop over a Python tuple or dict, which may end with a comma. */
static bool next_item(Scanner *s, int64_t index, const char *close) {
    return scan_item(s, index, close) && !scan_accept(s, close);
}

static void parse_shape(Arena *a, Scanner *s, Npy *npy) {
    VEC(int64_t) sizes = {0};
    scan_expect(s, "(");
    while (next_item(s, sizes.count, ")")) {
        PUSH(a, sizes, scan_int(s));
        scan_accept(s, "L"); /* as Python 2 wrote them */
    }
    npy->sizes = (Ints){sizes.count ? sizes.at : NEW(a, int64_t, 1), sizes.count};
}

static void parse_header(Arena *a, Bytes header, Npy *npy) {
    char *text = arena_text(a, header);
    for (char *quote = text; (quote = strchr(quote, '\''));) *quote = '"';
    Scanner s = {.cx = a->cx, .start = text, .at = text};
    scan_expect(&s, "{");
    for (int64_t i = 0; next_item(&s, i, "}"); i++) {
        const char *key = scan_name(&s);
        scan_expect(&s, ":");
        if (same_text(key, "descr"))
            parse_dtype(&s, npy);
        else if (same_text(key, "shape"))
            parse_shape(a, &s, npy);
        else if (same_text(key, "fortran_order"))
            npy->fortran_order = !scan_accept(&s, "False") && scan_expect(&s, "True");
        else
            fail(a->cx, BAD_INPUT, "its header has the unknown key '%s'", key);
    }
    if (!npy->dtype || !npy->sizes.at) fail(a->cx, BAD_INPUT, "its header lacks the dtype or the shape");
}

bool npy_parse(Arena *a, Bytes bytes, Npy *npy) {
    *npy = (Npy){0};
    if (!is_npy(bytes) || bytes.size < MAGIC_SIZE + 6) return fail(a->cx, BAD_INPUT, "it is not a .npy array");
    int version = bytes.at[MAGIC_SIZE];
    if (version < 1 || version > 3) return fail(a->cx, BAD_INPUT, "version %d of the .npy format is unknown", version);
    uint32_t length = 0;
    size_t width = version == 1 ? 2 : 4, start = MAGIC_SIZE + 2 + width;
    memcpy(&length, bytes.at + MAGIC_SIZE + 2, width);
    if (length > bytes.size - start) return fail(a->cx, BAD_INPUT, "its header is cut short");
    parse_header(a, (Bytes){bytes.at + start, length}, npy);
    npy->data = (Bytes){bytes.at + start + length, bytes.size - start - length};
    return !failed(a->cx);
}

void npy_write_header(Sink *sink, DType dtype, Ints sizes) {
    Arena a = {.cx = sink->cx};
    Text t = {.arena = &a};
    text_add(&t, "{'descr': '%c%s', 'fortran_order': False, 'shape': (", dtype_size(dtype) == 1 ? '|' : '<',
             code_of(dtype));
    for (int64_t i = 0; i < sizes.count; i++) text_add(&t, "%s%" PRId64, i ? ", " : "", sizes.at[i]);
    text_add(&t, "%s), }", sizes.count == 1 ? "," : "");
    while ((MAGIC_SIZE + 4 + t.size + 1) % HEADER_ALIGNMENT) text_add(&t, " ");
    text_add(&t, "\n");
    sink_write(sink, MAGIC, MAGIC_SIZE);
    sink_write(sink, (uint8_t[]){1, 0, (uint8_t)t.size, (uint8_t)(t.size >> 8)}, 4);
    sink_write(sink, t.at, t.size);
    arena_free(&a);
}

/* A `.pnnx.param`, then a NUL, then its `.pnnx.bin`. */
#include "fuzz.h"

static void parse(Context *cx, Bytes input) {
    size_t size = strnlen((const char *)input.at, input.size), rest = size + (size < input.size);
    as_file("input.bin", (Bytes){input.at + rest, input.size - rest});
    convert_file(cx, as_file("input.param", (Bytes){input.at, size}), input);
}

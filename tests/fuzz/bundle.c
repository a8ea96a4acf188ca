/* The header's checksum is repaired, so that changes reach its fields. */
#include "bundle/bundle.h"

#include "bundle/format.h"
#include "fuzz.h"

static void parse(Context *cx, Bytes input) {
    Preamble *preamble = arena_copy(&cx->arena, input.at, (int64_t)input.size, 1);
    if (input.size >= sizeof *preamble && preamble->size >= sizeof *preamble && preamble->size <= input.size)
        preamble->checksum =
            header_checksum(preamble, (Bytes){input.at + sizeof *preamble, preamble->size - sizeof *preamble});
    const Mapping *file = map_file(cx, as_file("input", (Bytes){(const uint8_t *)preamble, input.size}));
    const Bundle *bundle = is_bundle(file) ? read_bundle(cx, file) : NULL;
    for (int64_t i = 0; bundle && i < bundle->steps.count; i++) read_step(bundle, &bundle->steps.at[i]);
}

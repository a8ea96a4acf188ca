#include "codec/zip.h"

#include "fuzz.h"

static void read_members(Zip *zip, bool nested) {
    for (int64_t i = 0; i < zip->count; i++)
        if (is_zip(zip_read(zip, &zip->members[i])) && !nested)
            read_members(zip_open_member(zip, &zip->members[i]), true);
}

/* The bytes stay on the heap, where a read past their end is seen. */
static void parse(Context *cx, Bytes input) {
    read_members(zip_open(cx, COPY(&cx->arena, Mapping, (&(Mapping){"input", input, -1}), 1)), false);
}

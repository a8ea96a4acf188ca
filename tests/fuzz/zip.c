#include "codec/zip.h"

#include "fuzz.h"

static void read_members(Zip *zip, bool nested) {
    for (int64_t i = 0; i < zip->count; i++)
        if (is_zip(zip_read(zip, &zip->members[i])) && !nested)
            read_members(zip_open_member(zip, &zip->members[i]), true);
}

/* The bytes stay on the heap, where a read past their end is seen. So they have no pages to release. */
static void parse(Context *cx, Bytes input) {
    Zip *zip = zip_open(cx, &(Mapping){.path = "input", .bytes = input, .handle = -1});
    zip->file = NULL;
    read_members(zip, false);
}

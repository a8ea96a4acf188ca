#include "write/ownership.h"

#include "codec/deflate.h"

static const char SEAL[] = "# nnferry replaces this file only while it is unedited. Checksum: ";

void keep_users_file(Context *cx, const char *path) {
    fail(cx, BAD_USAGE,
         "the output also needs the name '%s', but nnferry did not write that file, or it was edited; move it, or "
         "choose another name for the output",
         path);
}

Bytes existing_bytes(Context *cx, const char *path) {
    if (failed(cx)) return bytes_of("");
    Mapping *file = map_file(cx, path);
    forgive(cx, STATUS_BIT(IO_FAILED));
    if (!file) return bytes_of("");
    file->is_replaceable = true;
    return file->bytes;
}

/* Git and editors change the ends of lines, which is no edit. */
static const char *seal_for(Arena *a, Bytes text) {
    uint32_t crc = 0;
    for (size_t start = 0, end; start < text.size; start = end + 1) {
        for (end = start; end < text.size && text.at[end] != '\r' && text.at[end] != '\n';) end++;
        crc = checksum_of(crc, (Bytes){text.at + start, end - start});
    }
    return format(a, "%s%08x", SEAL, crc);
}

void write_own_script(Sink *sink, Bytes text) {
    const char *seal = format(&sink->cx->arena, "\n\n%s\n", seal_for(&sink->cx->arena, text));
    sink_write(sink, text.at, text.size);
    sink_write(sink, seal, strlen(seal));
}

bool is_own_script(Arena *a, Bytes script, const char *head) {
    const char *text = arena_text(a, script), *seal = strstr(text, SEAL);
    if (starts_with(text, "\xEF\xBB\xBF")) text += 3;
    if (strncmp(text, head, strcspn(head, "\n")) != 0) return false;
    if (!seal) return true;
    const char *wanted = seal_for(a, (Bytes){(const uint8_t *)text, (size_t)(seal - text)});
    return starts_with(seal, wanted) && !seal[strlen(wanted) + strspn(seal + strlen(wanted), "\r\n")];
}

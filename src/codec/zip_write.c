#include "codec/zip_write.h"

enum { VERSION = 45, UTF8_FLAG = 0x800, FIRST_DATE = 0x21, ZIP64_FIELD = 1, CHUNK_SIZE = 256 * 1024 };

static void put(Sink *sink, uint64_t number, int size) {
    uint8_t bytes[8];
    for (int i = 0; i < size; i++) bytes[i] = (uint8_t)(number >> 8 * i);
    sink_write(sink, bytes, (size_t)size);
}

static bool is_wide(const ZipMember *member) {
    return member->size >= UINT32_MAX || member->header_offset >= UINT32_MAX;
}

/* A member's local header, or its entry in the directory. */
static void put_header(Sink *sink, const ZipMember *member, bool in_directory) {
    bool wide = is_wide(member);
    uint64_t wide_size = in_directory ? 24 : 16;
    sink_write(sink, in_directory ? "PK\1\2" : "PK\3\4", 4);
    if (in_directory) put(sink, VERSION, 2);
    put(sink, VERSION, 2);
    put(sink, UTF8_FLAG, 2);
    put(sink, 0, 4); /* stored, at midnight */
    put(sink, FIRST_DATE, 2);
    put(sink, member->crc, 4);
    for (int i = 0; i < 2; i++) put(sink, wide ? UINT32_MAX : member->size, 4);
    put(sink, strlen(member->name), 2);
    put(sink, wide ? 4 + wide_size : 0, 2);
    if (in_directory) {
        sink_zeros(sink, 10); /* no comment, disk or attributes */
        put(sink, wide ? UINT32_MAX : member->header_offset, 4);
    }
    sink_write(sink, member->name, strlen(member->name));
    if (!wide) return;
    put(sink, ZIP64_FIELD, 2);
    put(sink, wide_size, 2);
    for (int i = 0; i < 2; i++) put(sink, member->size, 8);
    if (in_directory) put(sink, member->header_offset, 8);
}

static void add_to_checksum(Context *cx, void *crc, Bytes chunk) {
    (void)cx;
    *(uint32_t *)crc = checksum_of(*(uint32_t *)crc, chunk);
}

void zip_add(ZipWriter *zip, const char *name, MemberFn *write, const void *state) {
    Context *cx = zip->sink->cx;
    if (strlen(name) > UINT16_MAX) fail(cx, UNSUPPORTED, "the name '%.60s...' is too long for a ZIP archive", name);
    if (!zip->checksum) zip->checksum = sink_new(cx, add_to_checksum, &zip->crc, CHUNK_SIZE);
    zip->crc = 0;
    zip->checksum->position = 0;
    write(zip->checksum, state);
    sink_flush(zip->checksum);
    ZipMember member = {.name = arena_text(&cx->arena, bytes_of(name)),
                        .size = zip->checksum->position,
                        .header_offset = zip->sink->position,
                        .crc = zip->crc};
    PUSH(&cx->arena, zip->members, member);
    put_header(zip->sink, &member, false);
    write(zip->sink, state);
}

static void put_wide_end(Sink *sink, uint64_t count, uint64_t start, uint64_t end) {
    sink_write(sink, "PK\6\6", 4);
    put(sink, 44, 8); /* the size of the rest */
    for (int i = 0; i < 2; i++) put(sink, VERSION, 2);
    put(sink, 0, 8); /* the disks */
    for (int i = 0; i < 2; i++) put(sink, count, 8);
    put(sink, end - start, 8);
    put(sink, start, 8);
    sink_write(sink, "PK\6\7", 4);
    put(sink, 0, 4);
    put(sink, end, 8);
    put(sink, 1, 4); /* how many disks */
}

void zip_finish(ZipWriter *zip) {
    Sink *sink = zip->sink;
    uint64_t start = sink->position, count = (uint64_t)zip->members.count;
    for (uint64_t i = 0; i < count; i++) put_header(sink, &zip->members.at[i], true);
    uint64_t end = sink->position;
    bool wide = count >= UINT16_MAX || end >= UINT32_MAX;
    if (wide) put_wide_end(sink, count, start, end);
    sink_write(sink, "PK\5\6", 4);
    put(sink, 0, 4); /* the disks */
    for (int i = 0; i < 2; i++) put(sink, wide ? UINT16_MAX : count, 2);
    put(sink, wide ? UINT32_MAX : end - start, 4);
    put(sink, wide ? UINT32_MAX : start, 4);
    put(sink, 0, 2); /* no comment */
}

bool is_own_zip(Bytes archive) {
    static const uint8_t start[] = {'P', 'K', 3, 4, VERSION, 0, 0, UTF8_FLAG >> 8, 0, 0, 0, 0, FIRST_DATE, 0};
    return archive.size >= sizeof start && memcmp(archive.at, start, sizeof start) == 0;
}

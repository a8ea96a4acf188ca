#include "codec/zip.h"

#include <stdio.h>

enum { LOCAL_SIZE = 30, ENTRY_SIZE = 46, END_SIZE = 22, LOCATOR_SIZE = 20, END64_SIZE = 56, LONGEST_COMMENT = 0xFFFF };
enum { STORED = 0, DEFLATED = 8, ENCRYPTED_FLAG = 1, ZIP64_FIELD = 1, BEST_DEFLATE_RATIO = 1032 };
enum { PIECE_SIZE = 128 * 1024, WORTH_A_THREAD = 512 * 1024 };

static uint64_t number_at(const uint8_t *at, int size) {
    uint64_t value = 0;
    while (size--) value = value << 8 | at[size];
    return value;
}

static bool damaged(Zip *zip, const char *problem) {
    return fail(zip->cx, BAD_INPUT, "the ZIP archive is damaged: %s", problem);
}

/* A file that was cut short may still end with the directory of an archive within it. */
static void no_directory(Zip *zip) {
    fail(zip->cx, BAD_INPUT, "the ZIP archive is truncated, or its directory is damaged. Copy or download it again");
}

static bool lies_within(Bytes bytes, uint64_t offset, uint64_t size) {
    return offset <= bytes.size && size <= bytes.size - offset;
}

static bool has_record(Bytes bytes, uint64_t offset, uint64_t size, const char *magic) {
    return lies_within(bytes, offset, size) && memcmp(bytes.at + offset, magic, 4) == 0;
}

bool is_zip(Bytes bytes) { return bytes_start_with(bytes, "PK\3\4") || bytes_start_with(bytes, "PK\5\6"); }

/* The central directory, as the records at the archive's end give it. */
static Bytes find_directory(Zip *zip, uint64_t *count) {
    Bytes all = zip->bytes;
    uint64_t back = END_SIZE;
    while (back <= END_SIZE + LONGEST_COMMENT && !has_record(all, all.size - back, END_SIZE, "PK\5\6")) back++;
    if (back > END_SIZE + LONGEST_COMMENT) {
        no_directory(zip);
        return (Bytes){0};
    }
    const uint8_t *end = all.at + all.size - back;
    uint64_t size = number_at(end + 12, 4), offset = number_at(end + 16, 4);
    *count = number_at(end + 10, 2);
    if (has_record(all, all.size - back - LOCATOR_SIZE, LOCATOR_SIZE, "PK\6\7")) {
        uint64_t end64 = number_at(end - LOCATOR_SIZE + 8, 8);
        if (has_record(all, end64, END64_SIZE, "PK\6\6")) {
            *count = number_at(all.at + end64 + 32, 8);
            size = number_at(all.at + end64 + 40, 8);
            offset = number_at(all.at + end64 + 48, 8);
        }
    }
    if (lies_within(all, offset, size) && *count <= size / ENTRY_SIZE) return (Bytes){all.at + offset, size};
    no_directory(zip);
    return (Bytes){0};
}

/* A ZIP64 field holds, in this order, those numbers that did not fit in 32 bits. */
static void read_wide_numbers(ZipMember *member, Bytes extra) {
    uint64_t *numbers[] = {&member->size, &member->stored_size, &member->header_offset};
    for (size_t at = 0, size; lies_within(extra, at, 4); at += 4 + size) {
        size = number_at(extra.at + at + 2, 2);
        if (number_at(extra.at + at, 2) != ZIP64_FIELD || !lies_within(extra, at + 4, size)) continue;
        for (size_t i = 0, used = 0; i < 3 && used + 8 <= size; i++) {
            if (*numbers[i] != UINT32_MAX) continue;
            *numbers[i] = number_at(extra.at + at + 4 + used, 8);
            used += 8;
        }
    }
}

static bool read_entry(Zip *zip, Bytes *directory, ZipMember *member) {
    if (!has_record(*directory, 0, ENTRY_SIZE, "PK\1\2")) return false;
    const uint8_t *entry = directory->at;
    size_t name_size = number_at(entry + 28, 2), extra_size = number_at(entry + 30, 2);
    size_t size = ENTRY_SIZE + name_size + extra_size + number_at(entry + 32, 2);
    if (size > directory->size) return false;
    char *name = arena_text(&zip->cx->arena, (Bytes){entry + ENTRY_SIZE, name_size});
    for (char *slash = name; (slash = strchr(slash, '\\'));) *slash = '/';
    *member = (ZipMember){.name = name,
                          .size = number_at(entry + 24, 4),
                          .header_offset = number_at(entry + 42, 4),
                          .stored_size = number_at(entry + 20, 4),
                          .crc = (uint32_t)number_at(entry + 16, 4),
                          .method = (unsigned)number_at(entry + 10, 2),
                          .flags = (unsigned)number_at(entry + 8, 2)};
    read_wide_numbers(member, (Bytes){entry + ENTRY_SIZE + name_size, extra_size});
    *map_slot(&zip->by_name, bytes_of(name)) = member;
    *directory = (Bytes){entry + size, directory->size - size};
    return true;
}

static Zip *open_bytes(Context *cx, const Mapping *file, Bytes bytes) {
    Zip *zip = NEW(&cx->arena, Zip, 1);
    *zip = (Zip){.cx = cx, .file = file, .bytes = bytes, .unclaimed = bytes.size, .by_name = {.arena = &cx->arena}};
    uint64_t count = 0;
    Bytes directory = find_directory(zip, &count);
    if (failed(cx)) return zip;
    zip->members = NEW(&cx->arena, ZipMember, (int64_t)count);
    for (uint64_t i = 0; i < count && !failed(cx); i++)
        if (!read_entry(zip, &directory, &zip->members[i])) no_directory(zip);
    zip->count = failed(cx) ? 0 : (int64_t)count;
    return zip;
}

Zip *zip_open(Context *cx, const Mapping *file) { return open_bytes(cx, file, file->bytes); }

Zip *zip_open_member(Zip *outer, ZipMember *member) {
    Bytes bytes = zip_view(outer, member);
    Zip *zip = open_bytes(outer->cx, member->file, bytes);
    zip->nested = true;
    return zip;
}

ZipMember *zip_find(const Zip *zip, const char *name) {
    return zip->count ? map_get(&zip->by_name, bytes_of(name)) : NULL;
}

/* The same bytes as `part`: read into `buffer` where possible, so that the resident set does not grow. */
static const uint8_t *fetch(const Mapping *file, Bytes part, uint8_t *buffer) {
    bool read = file && !os_read_at(file->handle, (uint64_t)(part.at - file->bytes.at), buffer, part.size);
    return read ? buffer : part.at;
}

/* The member's bytes as the archive holds them. Members that overlap would let a small file cost any time. */
static bool find_stored(Zip *zip, const ZipMember *member, Bytes *stored) {
    uint8_t buffer[LOCAL_SIZE];
    if (!lies_within(zip->bytes, member->header_offset, LOCAL_SIZE)) return false;
    const uint8_t *header = fetch(zip->file, (Bytes){zip->bytes.at + member->header_offset, LOCAL_SIZE}, buffer);
    uint64_t start = member->header_offset + LOCAL_SIZE + number_at(header + 26, 2) + number_at(header + 28, 2);
    if (memcmp(header, "PK\3\4", 4) != 0 || !lies_within(zip->bytes, start, member->stored_size)) return false;
    if (member->stored_size > zip->unclaimed) return false;
    zip->unclaimed -= member->stored_size;
    *stored = (Bytes){zip->bytes.at + start, member->stored_size};
    return member->method == STORED ? member->size == stored->size : member->size / BEST_DEFLATE_RATIO <= stored->size;
}

static void inflate_member(Zip *zip, ZipMember *member, Bytes stored) {
    uint8_t *bytes = arena_buffer(&zip->cx->arena, (int64_t)member->size, 1);
    bool whole = inflate_bytes(zip->cx, stored, bytes, member->size);
    mapping_release(zip->file, stored);
    member->bytes = (Bytes){bytes, member->size};
    if (!whole) damaged(zip, format(&zip->cx->arena, "'%s' cannot be inflated", member->name));
}

static bool crc_matches(const ZipMember *member, uint32_t crc, char message[static MESSAGE_SIZE]) {
    if (crc == member->crc) return true;
    (void)snprintf(message, MESSAGE_SIZE, "the ZIP archive is damaged: CRC mismatch in '%.1000s'", member->name);
    return false;
}

static bool needs_check(const Zip *zip, const ZipMember *member) { return member->crc && !zip->nested; }

static void check_now(Zip *zip, const ZipMember *member) {
    char message[MESSAGE_SIZE];
    if (failed(zip->cx) || !needs_check(zip, member)) return;
    if (!crc_matches(member, checksum_of(0, member->bytes), message)) fail(zip->cx, BAD_INPUT, "%s", message);
}

static void load(Zip *zip, ZipMember *member) {
    Bytes stored;
    if (member->flags & ENCRYPTED_FLAG) {
        fail(zip->cx, BAD_INPUT, "the ZIP archive is encrypted. Unpack it, and zip it again without a password");
    } else if (member->method != STORED && member->method != DEFLATED) {
        fail(zip->cx, BAD_INPUT, "'%s' is compressed by ZIP method %u. Only stored and deflated members can be read",
             member->name, member->method);
    } else if (!find_stored(zip, member, &stored)) {
        damaged(zip, format(&zip->cx->arena, "'%s' is not as its directory says", member->name));
    } else if (member->method == DEFLATED) {
        inflate_member(zip, member, stored);
        check_now(zip, member);
    } else {
        member->bytes = stored;
        member->file = zip->file;
    }
}

Bytes zip_read(Zip *zip, ZipMember *member) {
    if (!member->bytes.at && !failed(zip->cx)) load(zip, member);
    if (member->method == STORED) check_now(zip, member);
    return failed(zip->cx) ? bytes_of("") : member->bytes;
}

Bytes zip_view(Zip *zip, ZipMember *member) {
    if (!member->bytes.at && !failed(zip->cx)) {
        load(zip, member);
        if (member->file && needs_check(zip, member)) PUSH(&zip->cx->arena, zip->unchecked, member);
    }
    return failed(zip->cx) ? bytes_of("") : member->bytes;
}

typedef struct {
    const ZipMember *const *members;
    int64_t count;
    uint8_t *buffer;
    const atomic_bool *interrupted;
} Views;

static bool check_views(void *state, char message[static MESSAGE_SIZE]) {
    const Views *views = state;
    for (int64_t i = 0; i < views->count; i++) {
        const ZipMember *member = views->members[i];
        uint32_t crc = 0;
        for (uint64_t done = 0; done < member->size; done += PIECE_SIZE) {
            if (views->interrupted && *views->interrupted) return true;
            Bytes piece = {member->bytes.at + done, (size_t)min_int(PIECE_SIZE, (int64_t)(member->size - done))};
            crc = checksum_of(crc, (Bytes){fetch(member->file, piece, views->buffer), piece.size});
        }
        if (!crc_matches(member, crc, message)) return false;
    }
    return true;
}

void zip_check_views(Zip *zip) {
    Arena *arena = &zip->cx->arena;
    Views views = {COPY(arena, const ZipMember *, zip->unchecked.at, zip->unchecked.count), zip->unchecked.count};
    uint64_t total = 0;
    zip->unchecked.count = 0;
    for (int64_t i = 0; i < views.count; i++) total += views.members[i]->size;
    if (total < WORTH_A_THREAD && !failed(zip->cx)) {
        for (int64_t i = 0; i < views.count; i++) check_now(zip, views.members[i]);
    } else if (total) {
        views.interrupted = zip->cx->interrupted;
        views.buffer = arena_buffer(arena, PIECE_SIZE, 1);
        check_in_background(zip->cx, check_views, COPY(arena, Views, &views, 1));
    }
}

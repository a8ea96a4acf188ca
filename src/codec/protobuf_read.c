#include "codec/protobuf_read.h"

#include <inttypes.h>

enum { LARGEST_FIELD_NUMBER = (1 << 29) - 1 };

static Bytes take(Bytes *from, size_t size) {
    Bytes taken = {from->at, size};
    *from = (Bytes){from->at + size, from->size - size};
    return taken;
}

static inline bool take_varint(Bytes *from, uint64_t *value) {
    if (from->size && *from->at < 0x80) {
        *value = *take(from, 1).at;
        return true;
    }
    *value = 0;
    for (int shift = 0; shift < 64 && from->size; shift += 7) {
        uint8_t byte = *take(from, 1).at;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return true;
    }
    return false;
}

static bool take_payload(PbField *f, Bytes *rest) {
    const uint8_t *start = rest->at;
    if (f->wire == PB_VARINT) {
        bool whole = take_varint(rest, &f->bits);
        f->payload = (Bytes){start, (size_t)(rest->at - start)};
        return whole;
    }
    uint64_t size = f->wire == PB_FIXED32 ? 4 : 8;
    if ((f->wire == PB_BYTES && !take_varint(rest, &size)) || size > rest->size) return false;
    f->payload = take(rest, size);
    f->bits = 0;
    if (f->wire != PB_BYTES) memcpy(&f->bits, f->payload.at, size);
    return true;
}

static bool damaged(Context *cx, const char *problem) {
    return cx && fail(cx, BAD_INPUT, "the file is damaged: %s", problem);
}

bool pb_next(PbField *f) {
    if (!f->rest.size || (f->cx && failed(f->cx))) return false;
    Bytes rest = f->rest;
    uint64_t tag;
    bool tagged = take_varint(&rest, &tag) && tag >> 3 && tag >> 3 <= LARGEST_FIELD_NUMBER;
    f->number = (uint32_t)(tag >> 3);
    f->wire = (PbWire)(tag & 7);
    if (!tagged || (f->wire > PB_BYTES && f->wire != PB_FIXED32)) return damaged(f->cx, "a field has no valid tag");
    if (!take_payload(f, &rest)) return damaged(f->cx, "a field is cut short");
    f->whole = take(&f->rest, f->rest.size - rest.size);
    return true;
}

static bool has_wire(const PbField *f, PbWire wire) {
    if (f->wire != wire && f->cx)
        fail(f->cx, BAD_INPUT, "the file is damaged: field %" PRIu32 " has wire type %d, not %d", f->number, f->wire,
             wire);
    return f->wire == wire;
}

int64_t pb_int(const PbField *f) { return has_wire(f, PB_VARINT) ? (int64_t)f->bits : 0; }
Bytes pb_bytes(const PbField *f) { return has_wire(f, PB_BYTES) ? f->payload : (Bytes){0}; }

int64_t pb_find_int(Context *cx, Bytes message, uint32_t number) {
    int64_t found = 0;
    EACH_FIELD (f, cx, message)
        if (f.number == number) found = pb_int(&f);
    return found;
}

Bytes pb_find_bytes(Context *cx, Bytes message, uint32_t number) {
    Bytes found = {0};
    EACH_FIELD (f, cx, message)
        if (f.number == number) found = pb_bytes(&f);
    return found;
}

/* A single element's payload reads like a packed run of one. */
static Bytes join_runs(Arena *a, Bytes message, uint32_t number, PbWire element) {
    Bytes last = {0};
    size_t total = 0;
    EACH_FIELD (f, a->cx, message)
        if (f.number == number && (f.wire == PB_BYTES || has_wire(&f, element))) total += (last = f.payload).size;
    if (total == last.size) return last;
    uint8_t *joined = arena_buffer(a, (int64_t)total, 1), *end = joined;
    EACH_FIELD (f, a->cx, message)
        if (f.number == number) end = (uint8_t *)memcpy(end, f.payload.at, f.payload.size) + f.payload.size;
    return (Bytes){joined, (size_t)(end - joined)};
}

Ints pb_varints(Arena *a, Bytes message, uint32_t number) {
    Bytes run = join_runs(a, message, number, PB_VARINT);
    int64_t count = 0;
    for (size_t i = 0; i < run.size; i++) count += run.at[i] < 0x80;
    uint64_t *values = NEW(a, uint64_t, count);
    bool whole = true;
    for (int64_t i = 0; i < count; i++) whole &= take_varint(&run, &values[i]);
    if (!whole || run.size) damaged(a->cx, "a list of integers is cut short");
    return (Ints){(const int64_t *)values, count};
}

Bytes pb_fixed(Arena *a, Bytes message, uint32_t number, size_t width) {
    Bytes run = join_runs(a, message, number, width == 4 ? PB_FIXED32 : PB_FIXED64);
    if (run.size % width) damaged(a->cx, "a list of numbers is cut short");
    return run;
}

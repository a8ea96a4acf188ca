#include "codec/protobuf_write.h"

#include "codec/protobuf_read.h"

enum { LONGEST_VARINT = 10 };

/* A length, and after it perhaps a payload, that belongs at `position` among the draft's bytes. */
struct PbHole {
    size_t position;
    uint64_t length; /* while its message is open: the draft's size at the start */
    PbPayloadFn *write;
    const void *payload;
};

static Bytes varint(uint8_t room[static LONGEST_VARINT], uint64_t value) {
    size_t size = 0;
    for (; value > 0x7F; value >>= 7) room[size++] = (uint8_t)(value | 0x80);
    room[size++] = (uint8_t)value;
    return (Bytes){room, size};
}

#define VARINT(value) varint((uint8_t[LONGEST_VARINT]){0}, value)

void pb_put_encoded(PbDraft *d, Bytes fields) {
    if (fields.size) text_add_bytes(&d->bytes, fields);
    d->size += fields.size;
}

static void put_tag(PbDraft *d, uint32_t field, PbWire wire) { pb_put_encoded(d, VARINT((uint64_t)field << 3 | wire)); }

void pb_put_int(PbDraft *d, uint32_t field, int64_t value) {
    put_tag(d, field, PB_VARINT);
    pb_put_encoded(d, VARINT((uint64_t)value));
}

void pb_put_ints(PbDraft *d, uint32_t field, Ints values) {
    for (int64_t i = 0; i < values.count; i++) pb_put_int(d, field, values.at[i]);
}

void pb_put_float(PbDraft *d, uint32_t field, float value) {
    put_tag(d, field, PB_FIXED32);
    pb_put_encoded(d, (Bytes){(const uint8_t *)&value, sizeof value});
}

void pb_put_bytes(PbDraft *d, uint32_t field, Bytes bytes) {
    put_tag(d, field, PB_BYTES);
    pb_put_encoded(d, VARINT(bytes.size));
    pb_put_encoded(d, bytes);
}

int64_t pb_open(PbDraft *d, uint32_t field) {
    put_tag(d, field, PB_BYTES);
    PUSH(d->bytes.arena, d->holes, (PbHole){d->bytes.size, d->size});
    return d->holes.count - 1;
}

void pb_close(PbDraft *d, int64_t opened) {
    PbHole *hole = &d->holes.at[opened];
    hole->length = d->size - hole->length;
    d->size += VARINT(hole->length).size;
}

void pb_put_payload(PbDraft *d, uint32_t field, uint64_t size, PbPayloadFn *write, const void *payload) {
    int64_t opened = pb_open(d, field);
    d->holes.at[opened].write = write;
    d->holes.at[opened].payload = payload;
    d->size += size;
    pb_close(d, opened);
}

void pb_stream(Sink *sink, const PbDraft *d) {
    const char *bytes = text_of(&d->bytes);
    size_t done = 0;
    for (int64_t i = 0; i < d->holes.count && !failed(sink->cx); i++) {
        const PbHole *hole = &d->holes.at[i];
        Bytes length = VARINT(hole->length);
        sink_write(sink, bytes + done, hole->position - done);
        sink_write(sink, length.at, length.size);
        if (hole->write) hole->write(sink, hole->payload);
        done = hole->position;
    }
    sink_write(sink, bytes + done, d->bytes.size - done);
}

static void keep_nothing(Context *cx, void *state, Bytes chunk) {
    (void)cx;
    (void)state;
    (void)chunk;
}

Bytes pb_flatten(Arena *a, const PbDraft *d) {
    if (failed(a->cx)) return bytes_of("");
    /* Its buffer is never full, so nothing is handed over. */
    Sink sink = {
        .cx = a->cx, .write = keep_nothing, .buffer = arena_buffer(a, (int64_t)d->size, 1), .chunk_size = d->size + 1};
    pb_stream(&sink, d);
    return (Bytes){sink.buffer, sink.used};
}

#include "write/tflite/buffers.h"

#include "formats/tflite/schema.h"

/* XNNPACK reads a little beyond a buffer's end, so the file has some bytes to spare. */
enum { ALIGNMENT = 16, SMALL_BYTES = 256, SPARE_BYTES = 128, LENGTH_BYTES = 4 };

Buffers buffers_new(FlatWriter *flat, int64_t head_size) {
    Buffers b = {.flat = flat, .head_size = head_size, .known = {.arena = flat->arena}};
    PUSH(flat->arena, b.tables, flat_table(flat, NULL, 0));
    return b;
}

static int64_t size_of(const Tensor *t, DType dtype) { return tensor_count(t) * (int64_t)dtype_size(dtype); }

/* A view, without its axes of size 1. It is compared as bytes, so it has no padding. */
typedef struct {
    int64_t written, dtype, stored, data, offset, scale, scale_axis, rank;
    int64_t sizes[MAX_RANK], strides[MAX_RANK];
} ViewKey;

_Static_assert(sizeof(ViewKey) > SMALL_BYTES, "the two kinds of key must differ in size");

/* A small tensor is known by its bytes, and a large one by the memory that it views. */
static Bytes key_of(Arena *a, const Tensor *t, DType dtype) {
    int64_t size = size_of(t, dtype);
    if (size <= SMALL_BYTES) {
        uint8_t *bytes = arena_buffer(a, size, 1);
        tensor_read(a, t, dtype, bytes);
        return (Bytes){bytes, (size_t)size};
    }
    ViewKey *key = NEW(a, ViewKey, 1);
    *key = (ViewKey){.written = dtype,
                     .dtype = t->dtype,
                     .stored = t->stored,
                     .data = (intptr_t)t->data,
                     .offset = t->offset,
                     .scale = (intptr_t)t->scale};
    for (int i = 0; i < t->rank; i++) {
        if (t->scale && i == t->scale_axis) key->scale_axis = key->rank;
        if (t->sizes[i] <= 1) continue;
        key->sizes[key->rank] = t->sizes[i];
        key->strides[key->rank++] = t->strides[i];
    }
    return (Bytes){(const uint8_t *)key, sizeof *key};
}

int64_t buffer_for(Buffers *b, const Tensor *t, DType dtype) {
    Arena *a = b->flat->arena;
    int64_t size = size_of(t, dtype);
    if (!size) return 0;
    void **slot = map_slot(&b->known, key_of(a, t, dtype));
    if (*slot) return *(int64_t *)*slot;
    *slot = COPY(a, int64_t, &b->tables.count, 1);
    FlatRef place = flat_tail(b->flat, size, size > SMALL_BYTES ? FLAT_ALIGNMENT : ALIGNMENT);
    FlatRef table =
        b->head_size
            ? FLAT_TABLE(b->flat, {.slot = BUFFER_OFFSET, .size = 8, .bits = b->head_size - place + LENGTH_BYTES},
                         {.slot = BUFFER_SIZE, .size = 8, .bits = size})
            : FLAT_TABLE(b->flat, {.slot = BUFFER_DATA, .size = 0, .bits = place});
    PUSH(a, b->tables, table);
    PUSH(a, b->payloads, (Payload){.tensor = t, .dtype = dtype, .place = place});
    return b->tables.count - 1;
}

int64_t tail_size(const Buffers *b) { return b->flat->tail_size + SPARE_BYTES; }

void stream_buffers(const Buffers *b, Sink *sink) {
    uint64_t start = sink->position;
    for (const Payload *p = b->payloads.at; p < b->payloads.at + b->payloads.count && !failed(sink->cx); p++) {
        Arena copy = {.cx = sink->cx};
        uint32_t size = (uint32_t)size_of(p->tensor, p->dtype);
        sink_zeros(sink, start + (uint64_t)-p->place - sink->position);
        sink_write(sink, (uint8_t[]){size, size >> 8, size >> 16, size >> 24}, LENGTH_BYTES);
        Tensor stored = tensor_cast(&copy, p->tensor, p->dtype);
        tensor_stream(sink, &stored);
        arena_free(&copy);
    }
    sink_zeros(sink, SPARE_BYTES);
}

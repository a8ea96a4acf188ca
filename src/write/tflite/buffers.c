#include "write/tflite/buffers.h"

#include "formats/tflite/schema.h"

/* XNNPACK reads a little beyond a buffer's end, so the file has some bytes to spare. */
enum { ALIGNMENT = 16, SMALL_BYTES = 256, SPARE_BYTES = 128, LENGTH_BYTES = 4 };

Buffers buffers_new(FlatWriter *flat, int64_t head_size) {
    Buffers b = {flat, head_size, .known = {.arena = flat->arena}};
    PUSH(flat->arena, b.tables, flat_table(flat, NULL, 0));
    return b;
}

static int64_t size_of(const Tensor *t, DType dtype) { return tensor_count(t) * (int64_t)dtype_size(dtype); }

/* A small tensor is known by its bytes, and a large one by the memory that it views. */
static Bytes key_of(Arena *a, const Tensor *t, DType dtype) {
    int64_t size = size_of(t, dtype);
    if (size <= SMALL_BYTES) {
        uint8_t *bytes = arena_buffer(a, size, 1);
        tensor_read(a, t, dtype, bytes);
        return (Bytes){bytes, (size_t)size};
    }
    enum { KEY_LENGTH = 8 + 2 * MAX_RANK };
    _Static_assert(KEY_LENGTH * sizeof(int64_t) > SMALL_BYTES, "the two kinds of key must differ in size");
    int64_t key[KEY_LENGTH] = {dtype, t->dtype, t->stored, (intptr_t)t->data, t->offset, (intptr_t)t->scale},
            *next = key + 7;
    for (int i = 0; i < t->rank; i++) {
        if (t->scale && i == t->scale_axis) key[6] = next - key;
        if (t->sizes[i] > 1) *next++ = t->sizes[i], *next++ = t->strides[i];
    }
    return (Bytes){arena_copy(a, key, 1, sizeof key), sizeof key};
}

int64_t buffer_for(Buffers *b, const Tensor *t, DType dtype) {
    Arena *a = b->flat->arena;
    int64_t size = size_of(t, dtype);
    if (!size) return 0;
    void **slot = map_slot(&b->known, key_of(a, t, dtype));
    if (*slot) return *(int64_t *)*slot;
    *slot = COPY(a, int64_t, &b->tables.count, 1);
    FlatRef place = flat_tail(b->flat, size, size > SMALL_BYTES ? FLAT_ALIGNMENT : ALIGNMENT);
    FlatRef table = b->head_size ? FLAT_TABLE(b->flat, {BUFFER_OFFSET, 8, b->head_size - place + LENGTH_BYTES},
                                              {BUFFER_SIZE, 8, size})
                                 : FLAT_TABLE(b->flat, {BUFFER_DATA, 0, place});
    PUSH(a, b->tables, table);
    PUSH(a, b->payloads, (Payload){t, dtype, place});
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

#include "base/sink.h"

Sink *sink_new(Context *cx, SinkFn *write, void *state, size_t chunk_size) {
    Sink *s = NEW(&cx->arena, Sink, 1);
    *s = (Sink){.cx = cx, .write = write, .state = state, .chunk_size = chunk_size};
    s->buffer = arena_buffer(&cx->arena, (int64_t)chunk_size, 1);
    return s;
}

static void hand_over(Sink *s, Bytes chunk) {
    if (failed(s->cx) || !chunk.size) return;
    leave_if_interrupted(s->cx);
    s->write(s->cx, s->state, chunk);
    if (s->expected) progress(s->cx, "writing", s->position, s->expected);
}

void sink_flush(Sink *s) {
    hand_over(s, (Bytes){s->buffer, s->used});
    s->used = 0;
}

void sink_write(Sink *s, const void *data, size_t size) {
    if (sink_only_counts(s)) {
        s->position += size;
        return;
    }
    for (const uint8_t *at = data; size && !failed(s->cx);) {
        size_t room = s->chunk_size - s->used, part = size < room ? size : room;
        s->position += part;
        if (part == s->chunk_size) {
            hand_over(s, (Bytes){at, part});
        } else {
            memcpy(s->buffer + s->used, at, part);
            s->used += part;
            if (s->used == s->chunk_size) sink_flush(s);
        }
        at += part;
        size -= part;
    }
}

void sink_zeros(Sink *s, size_t size) {
    static const uint8_t zeros[256];
    for (; size > sizeof zeros; size -= sizeof zeros) sink_write(s, zeros, sizeof zeros);
    sink_write(s, zeros, size);
}

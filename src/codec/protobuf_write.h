/* Writes the protobuf wire format.
 *
 * A message is drafted once, in memory, with holes for the lengths of nested messages and for large payloads. So its
 * size is known before a byte is written, no payload is copied, and the time does not grow with the nesting. */
#pragma once

#include "base/sink.h"

typedef struct PbHole PbHole;

/* `(PbDraft){{.arena = a}}` is empty. */
typedef struct {
    Text bytes;
    VEC(PbHole) holes;
    uint64_t size; /* of all that was put, once every nested message is closed */
} PbDraft;

/* No parser takes a larger message. */
#define PB_MAX_SIZE ((uint64_t)INT32_MAX)

void pb_put_int(PbDraft *d, uint32_t field, int64_t value);
void pb_put_float(PbDraft *d, uint32_t field, float value);
void pb_put_bytes(PbDraft *d, uint32_t field, Bytes bytes);
static inline void pb_put_text(PbDraft *d, uint32_t field, const char *text) { pb_put_bytes(d, field, bytes_of(text)); }
/* Not packed. */
void pb_put_ints(PbDraft *d, uint32_t field, Ints values);
/* Fields that are encoded already. */
void pb_put_encoded(PbDraft *d, Bytes fields);

/* A field of `size` bytes, which `write` gives when the draft is streamed. */
typedef void PbPayloadFn(Sink *sink, const void *payload);
void pb_put_payload(PbDraft *d, uint32_t field, uint64_t size, PbPayloadFn *write, const void *payload);

/* What is put between these two is a nested message. */
int64_t pb_open(PbDraft *d, uint32_t field);
void pb_close(PbDraft *d, int64_t opened);

void pb_stream(Sink *sink, const PbDraft *d);
/* The whole message, payloads too, in `a`. Empty where the context has an error. */
Bytes pb_flatten(Arena *a, const PbDraft *d);

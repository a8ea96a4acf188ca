/* Reads the protobuf wire format in place. Damage is recorded in the context, and ends every loop over fields. */
#pragma once

#include "base/context.h"

typedef enum { PB_VARINT = 0, PB_FIXED64 = 1, PB_BYTES = 2, PB_FIXED32 = 5 } PbWire;

/* A cursor over a message's fields, which holds the current one. */
typedef struct {
    Context *cx; /* may be null, for a caller that only asks whether the bytes parse */
    Bytes rest;
    uint32_t number;
    PbWire wire;
    uint64_t bits; /* of a varint or a fixed-width field */
    Bytes payload; /* what follows the tag and any length */
    Bytes whole;   /* the tag too: copying this carries the field into another message */
} PbField;

bool pb_next(PbField *f);
#define EACH_FIELD(f, cx, message) for (PbField f = {cx, message}; pb_next(&f);)

/* The current field's value. Another wire type is an error, and gives 0 or no bytes. */
int64_t pb_int(const PbField *f);
Bytes pb_bytes(const PbField *f);

/* The last field of that number, as protobuf has it; 0, or no bytes at a null address, where there is none. */
int64_t pb_find_int(Context *cx, Bytes message, uint32_t number);
Bytes pb_find_bytes(Context *cx, Bytes message, uint32_t number);

/* Every element of a repeated field, packed or not. */
Ints pb_varints(Arena *a, Bytes message, uint32_t number);
/* The same for elements of 4 or 8 bytes, little-endian and unaligned: the message's own bytes where they are one run.
 */
Bytes pb_fixed(Arena *a, Bytes message, uint32_t number, size_t width);

/* Writes a FlatBuffer. Children are written before their parents, so the head grows toward the start of the file.
 * Bulk data is only given a place, in a tail behind the head, and the caller streams it out. */
#pragma once

#include "base/map.h"

/* Where an object lies, in bytes before the head's end; negative in the tail. 0 is no object. */
typedef int64_t FlatRef;

typedef struct {
    Arena *arena;
    uint8_t *bytes; /* the head fills its end */
    int64_t size, capacity, tail_size;
    Map vtables;
} FlatWriter;

enum { FLAT_MAX_SLOTS = 32, FLAT_ALIGNMENT = 64 };

typedef struct {
    int slot;
    int size; /* of a scalar; 0 for a reference, which is left out where it is 0 */
    int64_t bits;
} FlatField;

static inline FlatWriter flat_writer(Arena *a) { return (FlatWriter){.arena = a, .vtables = {.arena = a}}; }

FlatRef flat_table(FlatWriter *w, const FlatField *fields, int count);
#define FLAT_TABLE(w, ...) flat_table(w, (const FlatField[]){__VA_ARGS__}, COUNT_OF(((const FlatField[]){__VA_ARGS__})))

/* A vector of integers, each stored in `size` bytes. */
FlatRef flat_ints(FlatWriter *w, Ints values, int size);
/* Aligned so that the bytes may be a FlatBuffer themselves. */
FlatRef flat_bytes(FlatWriter *w, Bytes bytes);
FlatRef flat_floats(FlatWriter *w, Floats values);
FlatRef flat_refs(FlatWriter *w, Ints refs);
FlatRef flat_string(FlatWriter *w, const char *text);
/* The bits of a `float` field. */
int64_t flat_float(double value);

/* Reserves a vector of `size` bytes in the tail, aligned to at most FLAT_ALIGNMENT. The caller writes its 32-bit
 * length `-ref` bytes into the tail, and its bytes right after. */
FlatRef flat_tail(FlatWriter *w, int64_t size, int alignment);

/* The head, which starts the file. Its size is a multiple of FLAT_ALIGNMENT. */
Bytes flat_finish(FlatWriter *w, FlatRef root, const char identifier[static 4]);

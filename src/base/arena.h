/* Bump allocation. Memory is zeroed and never null: exhaustion leaves through the context's `guard`. */
#pragma once

#include "base/bytes.h"

typedef struct Context Context;
typedef struct Chunk Chunk;

/* `(Arena){.cx = cx}` is an empty arena. Its memory goes with `arena_free`, or else with the context. */
typedef struct Arena {
    Context *cx;
    Chunk *chunks; /* newest first */
    uint8_t *next, *end;
    size_t chunk_size;
} Arena;

typedef struct {
    Chunk *chunks;
    uint8_t *next, *end;
} ArenaMark;

void *arena_alloc(Arena *a, int64_t count, size_t size);
/* The same without zeroing, aligned to 64 bytes: for buffers that are about to be filled. */
void *arena_buffer(Arena *a, int64_t count, size_t size);
void *arena_copy(Arena *a, const void *from, int64_t count, size_t size);
/* A copy with a NUL after it. */
char *arena_text(Arena *a, Bytes text);

static inline ArenaMark arena_mark(const Arena *a) {
    return (ArenaMark){.chunks = a->chunks, .next = a->next, .end = a->end};
}
/* Frees all that was allocated since `mark`. */
void arena_rewind(Arena *a, ArenaMark mark);
void arena_free(Arena *a);

#define NEW(arena, type, count) ((type *)arena_alloc(arena, count, sizeof(type)))
#define COPY(arena, type, from, count) ((type *)arena_copy(arena, from, count, sizeof(type)))

/* A growing array in an arena; `{0}` is empty. Its items move when it grows. */
#define VEC(type)                                                                                                      \
    struct {                                                                                                           \
        type *at;                                                                                                      \
        int64_t count, capacity;                                                                                       \
    }

void *arena_grow(Arena *a, void *items, int64_t count, int64_t *capacity, size_t size);
static inline void *room_for_one_more(Arena *a, void *items, int64_t count, int64_t *capacity, size_t size) {
    return count < *capacity ? items : arena_grow(a, items, count, capacity, size);
}

/* The item must not itself push to `vec`. */
#define PUSH(arena, vec, ...)                                                                                          \
    ((vec).at = room_for_one_more(arena, (void *)(vec).at, (vec).count, &(vec).capacity, sizeof *(vec).at),            \
     (vec).at[(vec).count] = (__VA_ARGS__), (void)(vec).count++)

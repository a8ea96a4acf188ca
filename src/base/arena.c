#include "base/arena.h"

#include "base/context.h"

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

/* Under AddressSanitizer, a poisoned gap follows each allocation. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/asan_interface.h>
enum { GAP = 16 };
#else
enum { GAP = 0 };
#define ASAN_POISON_MEMORY_REGION(at, size) ((void)((const char *)(at) + (size)))
#define ASAN_UNPOISON_MEMORY_REGION(at, size) ((void)((const char *)(at) + (size)))
#endif

enum { FIRST_CHUNK = 2048, LARGEST_CHUNK = 256 * 1024, ALIGNMENT = 8, BUFFER_ALIGNMENT = 64 };

struct Chunk {
    Chunk *older;
};

static size_t padding(const uint8_t *at, size_t alignment) { return (0 - (uintptr_t)at) & (alignment - 1); }

static uint8_t *add_chunk(Arena *a, size_t size) {
    Chunk *chunk = heap_alloc(a->cx, sizeof(Chunk) + size);
    chunk->older = a->chunks;
    a->chunks = chunk;
    ASAN_POISON_MEMORY_REGION(chunk + 1, size);
    return (uint8_t *)(chunk + 1);
}

static uint8_t *take_from_chunk(Arena *a, size_t size, size_t alignment) {
    uint8_t *at = a->next + padding(a->next, alignment);
    a->next = at + size;
    return at;
}

/* A large request gets a chunk of its own, and the current chunk stays in use. */
static __attribute__((noinline)) uint8_t *find_room(Arena *a, size_t size, size_t alignment) {
    if (a->chunk_size < LARGEST_CHUNK) a->chunk_size = a->chunk_size ? 2 * a->chunk_size : FIRST_CHUNK;
    if (size + alignment > a->chunk_size / 2) {
        uint8_t *own = add_chunk(a, size + alignment);
        return own + padding(own, alignment);
    }
    a->next = add_chunk(a, a->chunk_size);
    a->end = a->next + a->chunk_size;
    return take_from_chunk(a, size, alignment);
}

static inline void *take(Arena *a, int64_t count, size_t size, size_t alignment) {
    size_t total;
    if (count < 0 || __builtin_mul_overflow((uint64_t)count, size, &total) || total > SIZE_MAX / 4)
        out_of_memory(a->cx);
    bool fits = total + GAP + alignment <= (size_t)(a->end - a->next);
    void *at = fits ? take_from_chunk(a, total + GAP, alignment) : find_room(a, total + GAP, alignment);
    ASAN_UNPOISON_MEMORY_REGION(at, total);
    return at;
}

void *arena_alloc(Arena *a, int64_t count, size_t size) {
    return memset(take(a, count, size, ALIGNMENT), 0, (size_t)count * size);
}

void *arena_buffer(Arena *a, int64_t count, size_t size) { return take(a, count, size, BUFFER_ALIGNMENT); }

void *arena_copy(Arena *a, const void *from, int64_t count, size_t size) {
    void *to = take(a, count, size, ALIGNMENT);
    return count ? memcpy(to, from, (size_t)count * size) : to;
}

char *arena_text(Arena *a, Bytes text) {
    char *to = take(a, (int64_t)text.size + 1, 1, 1);
    if (text.size) memcpy(to, text.at, text.size);
    to[text.size] = 0;
    return to;
}

void *arena_grow(Arena *a, void *items, int64_t count, int64_t *capacity, size_t size) {
    *capacity = max_int(8, 2 * count);
    void *grown = take(a, *capacity, size, ALIGNMENT);
    return count ? memcpy(grown, items, (size_t)count * size) : grown;
}

void arena_rewind(Arena *a, ArenaMark mark) {
    while (a->chunks != mark.chunks) {
        Chunk *older = a->chunks->older;
        heap_free(a->cx, a->chunks);
        a->chunks = older;
    }
    if (mark.next)
        ASAN_POISON_MEMORY_REGION(mark.next, (size_t)((a->end == mark.end ? a->next : mark.end) - mark.next));
    a->next = mark.next;
    a->end = mark.end;
}

void arena_free(Arena *a) {
    arena_rewind(a, (ArenaMark){0});
    a->chunk_size = 0;
}

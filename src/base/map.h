/* A hash table in an arena. It cannot be iterated, so no output can depend on its order. */
#pragma once

#include "base/arena.h"

typedef struct MapEntry MapEntry;

/* `(Map){.arena = a}` is empty. One map takes either byte keys or integer keys. */
typedef struct {
    Arena *arena;
    MapEntry *entries;
    int64_t count, capacity;
} Map;

uint64_t hash_bytes(Bytes bytes, uint64_t seed);
uint64_t hash_mix(uint64_t seed, uint64_t value);

/* Null where the key is absent. */
void *map_get(const Map *map, Bytes key);
void *map_get_int(const Map *map, uint64_t key);

/* The key's slot, null at first and valid until the next insertion. The key's bytes must outlive the map. */
void **map_slot(Map *map, Bytes key);
void **map_slot_int(Map *map, uint64_t key);

/* Takes `name`, or where that is taken, one made in `a` that ends in `_1`, `_2` and so on. `name` becomes a key. */
const char *take_name(Arena *a, Map *taken, const char *name);

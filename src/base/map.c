#include "base/map.h"

#include "base/text.h"

struct MapEntry {
    uint64_t hash;
    Bytes key; /* `at` is null in a free entry */
    void *value;
};

static const uint8_t NO_BYTES[1];

/* For a fixed seed this is a bijection, so an integer key is identified by its hash. */
uint64_t hash_mix(uint64_t seed, uint64_t value) {
    uint64_t h = (seed ^ value) * 0x9E3779B97F4A7C15U + 1;
    h = (h ^ (h >> 32)) * 0xD6E8FEB86659FD93U;
    return h ^ (h >> 29);
}

uint64_t hash_bytes(Bytes bytes, uint64_t seed) {
    uint64_t hash = hash_mix(seed, bytes.size), word = 0;
    size_t i = 0;
    for (; i + sizeof word <= bytes.size; i += sizeof word) {
        memcpy(&word, bytes.at + i, sizeof word);
        hash = hash_mix(hash, word);
    }
    for (word = 0; i < bytes.size; i++) word = word << 8 | bytes.at[i];
    return hash_mix(hash, word);
}

static MapEntry *probe(const Map *map, uint64_t hash, Bytes key) {
    for (uint64_t i = hash;; i++) {
        MapEntry *entry = &map->entries[i & (uint64_t)(map->capacity - 1)];
        if (!entry->key.at || (entry->hash == hash && bytes_equal(entry->key, key))) return entry;
    }
}

static void grow(Map *map) {
    Map old = *map;
    int64_t capacity = max_int(16, 4 * old.capacity);
    map->entries = NEW(map->arena, MapEntry, capacity);
    map->capacity = capacity;
    for (int64_t i = 0; i < old.capacity; i++)
        if (old.entries[i].key.at) *probe(map, old.entries[i].hash, old.entries[i].key) = old.entries[i];
}

static void *get(const Map *map, uint64_t hash, Bytes key) { return map->count ? probe(map, hash, key)->value : NULL; }

static void **slot(Map *map, uint64_t hash, Bytes key) {
    if (3 * map->count >= 2 * map->capacity) grow(map);
    MapEntry *entry = probe(map, hash, key);
    if (!entry->key.at) {
        *entry = (MapEntry){.hash = hash, .key = {key.size ? key.at : NO_BYTES, key.size}, .value = NULL};
        map->count++;
    }
    return &entry->value;
}

void *map_get(const Map *map, Bytes key) { return get(map, hash_bytes(key, 0), key); }
void *map_get_int(const Map *map, uint64_t key) { return get(map, hash_mix(0, key), (Bytes){0}); }
void **map_slot(Map *map, Bytes key) { return slot(map, hash_bytes(key, 0), key); }
void **map_slot_int(Map *map, uint64_t key) { return slot(map, hash_mix(0, key), (Bytes){0}); }

const char *take_name(Arena *a, Map *taken, const char *name) {
    for (int *count; (count = map_get(taken, bytes_of(name)));) name = format(a, "%s_%d", name, ++*count);
    *map_slot(taken, bytes_of(name)) = NEW(taken->arena, int, 1);
    return name;
}

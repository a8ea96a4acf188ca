#include "codec/flatbuffer.h"

enum { OFFSET = 4, VTABLE_ENTRY = 2 };

static uint8_t *address(const FlatWriter *w, FlatRef ref) { return w->bytes + w->capacity - ref; }

/* Zeroed room before all that has been written, with padding behind it so that it starts aligned. */
static uint8_t *prepend(FlatWriter *w, int64_t size, int64_t alignment) {
    int64_t total = ceil_div(w->size + size, alignment) * alignment;
    if (total > w->capacity) {
        int64_t capacity = max_int(2 * total, 1 << 16);
        uint8_t *bytes = arena_buffer(w->arena, capacity, 1);
        if (w->size) memcpy(bytes + capacity - w->size, address(w, w->size), (size_t)w->size);
        w->bytes = bytes;
        w->capacity = capacity;
    }
    memset(address(w, total), 0, (size_t)(total - w->size));
    return address(w, w->size = total);
}

static void store(uint8_t *to, int64_t bits, int size) {
    for (int i = 0; i < size; i++) to[i] = (uint8_t)((uint64_t)bits >> 8 * i);
}

static FlatRef put(FlatWriter *w, int64_t bits, int size) {
    store(prepend(w, size, size), bits, size);
    return w->size;
}

static FlatRef put_ref(FlatWriter *w, FlatRef target) {
    uint8_t *at = prepend(w, OFFSET, OFFSET);
    store(at, w->size - target, OFFSET);
    return w->size;
}

static FlatRef shared_vtable(FlatWriter *w, Bytes vtable) {
    FlatRef *known = map_get(&w->vtables, vtable);
    if (known) return *known;
    memcpy(prepend(w, (int64_t)vtable.size, VTABLE_ENTRY), vtable.at, vtable.size);
    vtable.at = COPY(w->arena, uint8_t, vtable.at, (int64_t)vtable.size);
    *map_slot(&w->vtables, vtable) = COPY(w->arena, FlatRef, &w->size, 1);
    return w->size;
}

FlatRef flat_table(FlatWriter *w, const FlatField *fields, int count) {
    FlatRef places[FLAT_MAX_SLOTS] = {0}, end = w->size;
    int slots = 0;
    for (const FlatField *f = fields; f < fields + count; f++) {
        if (!f->size && !f->bits) continue;
        places[f->slot] = f->size ? put(w, f->bits, f->size) : put_ref(w, f->bits);
        slots = (int)max_int(slots, f->slot + 1);
    }
    FlatRef table = put(w, 0, OFFSET);
    uint8_t vtable[(2 + FLAT_MAX_SLOTS) * VTABLE_ENTRY];
    int size = (2 + slots) * VTABLE_ENTRY;
    store(vtable, size, VTABLE_ENTRY);
    store(vtable + VTABLE_ENTRY, table - end, VTABLE_ENTRY);
    for (int i = 0; i < slots; i++)
        store(vtable + (2 + i) * VTABLE_ENTRY, places[i] ? table - places[i] : 0, VTABLE_ENTRY);
    FlatRef shared = shared_vtable(w, (Bytes){vtable, (size_t)size});
    store(address(w, table), shared - table, OFFSET);
    return table;
}

FlatRef flat_ints(FlatWriter *w, Ints values, int size) {
    uint8_t *at = prepend(w, values.count * size, max_int(size, OFFSET));
    for (int64_t i = 0; i < values.count; i++) store(at + i * size, values.at[i], size);
    return put(w, values.count, OFFSET);
}

FlatRef flat_bytes(FlatWriter *w, Bytes bytes) {
    enum { ALIGNMENT = 16 };
    uint8_t *at = prepend(w, (int64_t)bytes.size, ALIGNMENT);
    if (bytes.size) memcpy(at, bytes.at, bytes.size);
    return put(w, (int64_t)bytes.size, OFFSET);
}

int64_t flat_float(double value) {
    float narrow = (float)value;
    uint32_t bits;
    memcpy(&bits, &narrow, sizeof bits);
    return bits;
}

FlatRef flat_floats(FlatWriter *w, Floats values) {
    for (int64_t i = values.count - 1; i >= 0; i--) put(w, flat_float(values.at[i]), sizeof(float));
    return put(w, values.count, OFFSET);
}

FlatRef flat_refs(FlatWriter *w, Ints refs) {
    for (int64_t i = refs.count - 1; i >= 0; i--) put_ref(w, refs.at[i]);
    return put(w, refs.count, OFFSET);
}

FlatRef flat_string(FlatWriter *w, const char *text) {
    size_t size = strlen(text);
    memcpy(prepend(w, (int64_t)size + 1, OFFSET), text, size + 1);
    return put(w, (int64_t)size, OFFSET);
}

FlatRef flat_tail(FlatWriter *w, int64_t size, int alignment) {
    int64_t start = ceil_div(w->tail_size + OFFSET, alignment) * alignment;
    w->tail_size = start + size;
    return OFFSET - start;
}

Bytes flat_finish(FlatWriter *w, FlatRef root, const char identifier[static 4]) {
    uint8_t *start = prepend(w, 2 * OFFSET, FLAT_ALIGNMENT);
    store(start, w->size - root, OFFSET);
    memcpy(start + OFFSET, identifier, 4);
    return (Bytes){start, (size_t)w->size};
}

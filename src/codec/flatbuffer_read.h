/* Reads a FlatBuffer that may be damaged. Whatever lies outside the bytes is an error, and then reads as absent. */
#pragma once

#include "base/context.h"

/* An absent table has no fields. */
typedef struct {
    Context *cx;
    Bytes bytes;
    uint64_t at; /* 0 where it is absent */
} FlatTable;

typedef struct {
    FlatTable file;
    uint64_t at;
    int64_t count;
} FlatList;

FlatTable flat_root(Context *cx, Bytes bytes);
bool flat_has(FlatTable t, int slot);
/* A signed field of that many bytes; 0 where it is absent. */
int64_t flat_int(FlatTable t, int slot, int size);
double flat_real(FlatTable t, int slot);
FlatTable flat_child(FlatTable t, int slot);
/* The elements of a vector or a string, each of that size. */
Bytes flat_elements(FlatTable t, int slot, int size);
/* A copy that ends with a NUL. */
const char *flat_text(Arena *a, FlatTable t, int slot);
/* Of 32-bit numbers. */
Ints flat_int_list(Arena *a, FlatTable t, int slot);
Floats flat_real_list(Arena *a, FlatTable t, int slot);
FlatList flat_tables(FlatTable t, int slot);
/* An index beyond the list is an error. */
FlatTable flat_item(FlatList list, int64_t index);

/* The number under that key of a FlexBuffer's map; false where there is none. */
bool flex_number(Bytes buffer, const char *key, double *value);

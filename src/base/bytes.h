/* Borrowed runs of bytes and of numbers. None of them owns what it points at. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(string, first) __attribute__((format(printf, string, first)))

typedef struct {
    const uint8_t *at;
    size_t size;
} Bytes;

typedef struct {
    const int64_t *at;
    int64_t count;
} Ints;

typedef struct {
    const double *at;
    int64_t count;
} Floats;

/* A list that lives until the end of the enclosing block. */
#define INTS(...) ((Ints){(const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__}))})
#define FLOATS(...) ((Floats){(const double[]){__VA_ARGS__}, COUNT_OF(((const double[]){__VA_ARGS__}))})

static inline Bytes bytes_of(const char *text) { return (Bytes){(const uint8_t *)text, strlen(text)}; }

static inline bool bytes_equal(Bytes a, Bytes b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.at, b.at, a.size) == 0);
}

static inline bool bytes_start_with(Bytes bytes, const char *prefix) {
    size_t size = strlen(prefix);
    return bytes.size >= size && bytes_equal((Bytes){bytes.at, size}, bytes_of(prefix));
}

/* `part` is not empty. */
static inline bool bytes_contain(Bytes bytes, const char *part) {
    for (size_t i = 0; i < bytes.size; i++)
        if (bytes.at[i] == (uint8_t)*part && bytes_start_with((Bytes){bytes.at + i, bytes.size - i}, part)) return true;
    return false;
}

static inline bool ints_equal(Ints a, Ints b) {
    return a.count == b.count && (a.count == 0 || memcmp(a.at, b.at, (size_t)a.count * sizeof *a.at) == 0);
}

/* Most names that are compared differ in their first character, which saves the call. */
static inline int compare_texts(const char *a, const char *b) {
    return *a != *b ? (uint8_t)*a - (uint8_t)*b : strcmp(a, b);
}
static inline bool same_text(const char *a, const char *b) { return compare_texts(a, b) == 0; }
static inline int ascii_lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }
/* Compares at most `size` characters, and stops at the end of the texts. */
static inline bool same_start_in_any_case(const char *a, const char *b, size_t size) {
    for (size_t i = 0; i < size && (a[i] || b[i]); i++)
        if (ascii_lower(a[i]) != ascii_lower(b[i])) return false;
    return true;
}
static inline bool same_in_any_case(const char *a, const char *b) { return same_start_in_any_case(a, b, SIZE_MAX); }
static inline bool starts_with(const char *text, const char *prefix) {
    return !*prefix || (*text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0);
}

static inline bool ends_with(const char *text, const char *suffix) {
    size_t size = strlen(text), tail = strlen(suffix);
    return size >= tail && same_text(text + size - tail, suffix);
}

static inline int64_t min_int(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_int(int64_t a, int64_t b) { return a > b ? a : b; }

/* Rounds toward minus infinity. `b` is not 0. */
static inline int64_t floor_div(int64_t a, int64_t b) {
    if (b == -1) return (int64_t)(0 - (uint64_t)a);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* Rounds toward plus infinity. `b` is positive. */
static inline int64_t ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0); }

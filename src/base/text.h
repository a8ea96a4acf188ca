/* Strings that grow in an arena. */
#pragma once

#include "base/arena.h"

#include <stdarg.h>

/* `(Text){.arena = a}` is empty. */
typedef struct {
    Arena *arena;
    char *at;
    size_t size, capacity;
} Text;

void text_add(Text *t, const char *pattern, ...) PRINTF_LIKE(2, 3);
void text_add_list(Text *t, const char *pattern, va_list arguments) PRINTF_LIKE(2, 0);
void text_add_bytes(Text *t, Bytes bytes);
/* As a JSON string, quotes included. Bytes that are not UTF-8 become U+FFFD. */
void text_add_quoted(Text *t, Bytes bytes);
/* The shortest decimal that reads back as `x`; `inf`, `-inf` or `nan` otherwise. */
void text_add_float(Text *t, double x);
/* The same, but always with a point or an exponent, so that it reads back as a float. */
void text_add_real(Text *t, double x);
/* Never null. */
const char *text_of(const Text *t);

/* The length of the UTF-8 sequence that starts `s`, which is not empty; 0 where it is not one. */
size_t utf8_decode(Bytes s, uint32_t *character);
bool is_utf8(Bytes text);

const char *format(Arena *a, const char *pattern, ...) PRINTF_LIKE(2, 3);
/* As a JSON string, which Python reads too. */
const char *quoted(Arena *a, const char *text);

/* Up to three of `names` that look like `typed`, nearest first, as "'a', 'b'"; empty where there are no names. */
const char *nearest_names(Arena *a, const char *typed, const char *const *names, int64_t count);

/* Whether `word` is among `words`, which have spaces between them and may be null. */
bool lists_word(const char *words, const char *word);

typedef VEC(const char *) Strings;
bool has_string(Strings strings, const char *text);

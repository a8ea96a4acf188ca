#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static char *reserve(Text *t, size_t more) {
    if (t->size + more >= t->capacity) {
        size_t capacity = 2 * (t->size + more) + 32;
        char *grown = NEW(t->arena, char, (int64_t)capacity);
        t->at = memcpy(grown, text_of(t), t->size);
        t->capacity = capacity;
    }
    return t->at + t->size;
}

const char *text_of(const Text *t) { return t->at ? t->at : ""; }

void text_add_list(Text *t, const char *pattern, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)max_int(0, vsnprintf(NULL, 0, pattern, arguments));
    (void)vsnprintf(reserve(t, size), size + 1, pattern, again);
    va_end(again);
    t->size += size;
}

void text_add(Text *t, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    text_add_list(t, pattern, arguments);
    va_end(arguments);
}

void text_add_bytes(Text *t, Bytes bytes) {
    char *end = reserve(t, bytes.size);
    if (bytes.size) memcpy(end, bytes.at, bytes.size);
    end[bytes.size] = 0;
    t->size += bytes.size;
}

const char *format(Arena *a, const char *pattern, ...) {
    Text t = {.arena = a};
    va_list arguments;
    va_start(arguments, pattern);
    text_add_list(&t, pattern, arguments);
    va_end(arguments);
    return text_of(&t);
}

size_t utf8_decode(Bytes s, uint32_t *character) {
    uint8_t lead = s.at[0];
    *character = lead;
    if (lead < 0x80) return 1;
    size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
    if (lead < 0xC2 || length > s.size) return 0;
    uint32_t code = lead & (0xFFU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((s.at[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (s.at[i] & 0x3FU);
    }
    *character = code;
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return lead > 0xF4 || code < lowest[length] || code > 0x10FFFF || surrogate ? 0 : length;
}

bool is_utf8(Bytes text) {
    uint32_t character;
    for (size_t i = 0, length; i < text.size; i += length) {
        length = text.at[i] < 0x80 ? 1 : utf8_decode((Bytes){text.at + i, text.size - i}, &character);
        if (!length) return false;
    }
    return true;
}

void text_add_quoted(Text *t, Bytes bytes) {
    text_add(t, "\"");
    for (size_t i = 0, length; i < bytes.size; i += length ? length : 1) {
        uint32_t c;
        length = utf8_decode((Bytes){bytes.at + i, bytes.size - i}, &c);
        if (length && (c == '"' || c == '\\'))
            text_add(t, "\\%c", (int)c);
        else if (c < ' ' || c == 0x7F || !length)
            text_add(t, "\\u%04x", length ? c : 0xFFFD);
        else
            text_add_bytes(t, (Bytes){bytes.at + i, length});
    }
    text_add(t, "\"");
}

void text_add_float(Text *t, double x) {
    char digits[32] = "nan";
    int precision = fabs(x) >= 1 && fabs(x) < 1e15 ? (int)log10(fabs(x)) + 1 : 1; /* 100, not 1e+02 */
    for (; precision <= 17 && !isnan(x); precision++) {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, x);
        if (strtod(digits, NULL) == x) break;
    }
    text_add(t, "%s", digits);
}

/* Levenshtein's distance, blind to case, over the first bytes of each name. */
static int64_t distance(const char *a, const char *b) {
    enum { LONGEST = 128 };
    int64_t row[LONGEST + 1], width = (int64_t)strnlen(b, LONGEST);
    for (int64_t j = 0; j <= width; j++) row[j] = j;
    for (int64_t i = 0; a[i] && i < LONGEST; i++) {
        int64_t diagonal = row[0]++;
        for (int64_t j = 0; j < width; j++) {
            int64_t changed = diagonal + (tolower((uint8_t)a[i]) != tolower((uint8_t)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = min_int(changed, min_int(row[j], row[j + 1]) + 1);
        }
    }
    return row[width];
}

const char *nearest_names(Arena *a, const char *typed, const char *const *names, int64_t count) {
    int64_t *far = NEW(a, int64_t, count), limit = INT64_MAX - 1;
    for (int64_t i = 0; i < count; i++) far[i] = distance(typed, names[i]);
    Text list = {.arena = a};
    for (int64_t shown = 0; shown < min_int(3, count); shown++) {
        int64_t best = 0;
        for (int64_t i = 1; i < count; i++)
            if (far[i] < far[best]) best = i;
        if (far[best] > limit) break;
        if (!shown) limit = 2 * far[best];
        text_add(&list, "%s'%s'", shown ? ", " : "", names[best]);
        far[best] = INT64_MAX;
    }
    return text_of(&list);
}

const char *quoted(Arena *a, const char *text) {
    Text t = {.arena = a};
    text_add_quoted(&t, bytes_of(text));
    return text_of(&t);
}

void text_add_real(Text *t, double x) {
    size_t start = t->size;
    text_add_float(t, x);
    if (!strpbrk(t->at + start, ".en")) text_add(t, ".0");
}

bool lists_word(const char *words, const char *word) {
    for (const char *at = words; at && *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (size == strlen(word) && !strncmp(at, word, size)) return true;
        at += size;
    }
    return false;
}

bool has_string(Strings strings, const char *text) {
    for (int64_t i = 0; i < strings.count; i++)
        if (same_text(strings.at[i], text)) return true;
    return false;
}

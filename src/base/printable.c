#include "base/printable.h"

enum { REPLACEMENT = 0xFFFD };

static bool steers(uint32_t code) {
    bool turns = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return code < ' ' || (code >= 0x7F && code <= 0x9F) || turns;
}

static bool is_own_break(const char *at, Breaks breaks) {
    return *at == '\n' && (breaks == ALL_BREAKS || (breaks == INDENTED_BREAKS && starts_with(at, "\n  ")));
}

const char *printable(Arena *a, const char *text, Breaks breaks) {
    Text t = {.arena = a};
    const char *end = text + strlen(text), *copied = text;
    for (const char *at = text; at < end;) {
        uint32_t code;
        size_t length = utf8_decode((Bytes){(const uint8_t *)at, (size_t)(end - at)}, &code);
        if (!length || (steers(code) && !is_own_break(at, breaks))) {
            text_add_bytes(&t, (Bytes){(const uint8_t *)copied, (size_t)(at - copied)});
            text_add(&t, "\\u%04x", length ? code : REPLACEMENT);
            copied = at + (length ? length : 1);
        }
        at += length ? length : 1;
    }
    text_add_bytes(&t, bytes_of(copied));
    return text_of(&t);
}

#include "base/scanner.h"

#include <ctype.h>
#include <stdlib.h>

static bool in_word(char c) { return isalnum((uint8_t)c) || c == '_'; }

char scan_peek(Scanner *s) {
    while (isspace((uint8_t)*s->at) || *s->at == '#') s->at += *s->at == '#' ? strcspn(s->at, "\n") : 1;
    if (failed(s->cx)) return 0;
    return *s->at;
}

bool scan_fail(Scanner *s, const char *pattern, ...) {
    if (failed(s->cx)) return false;
    va_list arguments;
    va_start(arguments, pattern);
    fail_list(s->cx, BAD_INPUT, pattern, arguments);
    va_end(arguments);
    int line = 1;
    for (const char *c = s->start; c < s->at; c++) line += *c == '\n';
    blame(s->cx, "line %d, at '%.*s'", line, (int)min_int(24, (int64_t)strcspn(s->at, "\n")), s->at);
    return false;
}

bool scan_accept(Scanner *s, const char *token) {
    size_t size = strlen(token);
    if (scan_peek(s) != *token || strncmp(s->at, token, size) != 0) return false;
    if (in_word(token[size - 1]) && in_word(s->at[size])) return false;
    s->at += size;
    return true;
}

bool scan_expect(Scanner *s, const char *token) {
    return scan_accept(s, token) || scan_fail(s, "expected '%s'", token);
}

bool scan_item(Scanner *s, int64_t index, const char *close) {
    return !scan_accept(s, close) && (index == 0 || scan_expect(s, ",")) && !failed(s->cx);
}

Bytes scan_word(Scanner *s) {
    char first = scan_peek(s);
    Bytes word = {(const uint8_t *)s->at, 0};
    if (in_word(first) && !isdigit((uint8_t)first))
        for (; in_word(*s->at); s->at++) word.size++;
    return word;
}

bool is_word(const char *text) {
    size_t size = 0;
    while (in_word(text[size])) size++;
    return size && !text[size] && !isdigit((uint8_t)*text);
}

/* Reads the escapes that `text_add_quoted` writes. */
static const char *scan_quoted(Scanner *s) {
    Text text = {.arena = &s->cx->arena};
    for (; *s->at && *s->at != '"'; s->at++) {
        if (starts_with(s->at, "\\u") && strspn(s->at + 2, "0123456789abcdef") >= 4) {
            char digits[5] = {s->at[2], s->at[3], s->at[4], s->at[5], 0};
            long code = strtol(digits, NULL, 16);
            if (code < 0x80)
                text_add(&text, "%c", (int)code);
            else
                text_add(&text, "\xEF\xBF\xBD");
            s->at += 5;
            continue;
        }
        if (*s->at == '\\' && s->at[1]) s->at++;
        text_add(&text, "%c", *s->at);
    }
    return scan_expect(s, "\"") ? intern(s->cx, bytes_of(text_of(&text))) : "";
}

const char *scan_name(Scanner *s) {
    if (scan_accept(s, "\"")) return scan_quoted(s);
    Bytes word = scan_word(s);
    if (!word.size) scan_fail(s, "expected a name");
    return intern(s->cx, word);
}

bool scan_at_number(Scanner *s) {
    Scanner ahead = *s;
    scan_accept(&ahead, "-");
    return isdigit((uint8_t)scan_peek(&ahead)) || scan_accept(&ahead, "inf") || scan_accept(&ahead, "nan");
}

bool scan_at_integer(Scanner *s) {
    if (!scan_peek(s)) return false;
    const char *digits = s->at + (*s->at == '-'), *end = digits + strspn(digits, "0123456789");
    return end > digits && *end != 'e' && (*end != '.' || end[1] == '.');
}

int64_t scan_int(Scanner *s) {
    if (!scan_at_integer(s)) return scan_fail(s, "expected an integer");
    char *end;
    int64_t value = *s->at == '-' ? strtoll(s->at, &end, 10) : (int64_t)strtoull(s->at, &end, 10);
    s->at = end;
    return value;
}

double scan_float(Scanner *s) {
    if (!scan_at_number(s)) return scan_fail(s, "expected a number");
    char *end;
    double value = strtod(s->at, &end);
    s->at = end;
    return value;
}

#include "codec/json.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum { DEEPEST = 400, LONGEST_NUMBER = 400, LONGEST_KEY = 1 << 27, VALUES_AT_ONCE = 128 };

static const Json ABSENT = {0};

typedef struct {
    Arena *arena;
    const uint8_t *start, *at, *end;
    Json *spare;
    int spare_count;
} Parser;

static bool malformed(Parser *p, const char *problem) {
    return fail(p->arena->cx, BAD_INPUT, "invalid JSON at byte %td: %s", p->at - p->start,
                p->at == p->end ? "it ends too soon" : problem);
}

/* The next character that is not blank, or 0 at the end. */
static inline uint8_t peek(Parser *p) {
    for (; p->at < p->end; p->at++)
        if (*p->at > ' ' || (*p->at != ' ' && *p->at != '\n' && *p->at != '\t' && *p->at != '\r')) return *p->at;
    return 0;
}

static inline bool accept(Parser *p, uint8_t c) { return peek(p) == c && p->at++; }

static bool accept_word(Parser *p, const char *word) {
    return bytes_start_with((Bytes){p->at, (size_t)(p->end - p->at)}, word) && (p->at += strlen(word));
}

/* After the opening quote. A quote closes the string unless an odd number of backslashes comes before it. */
static bool parse_string(Parser *p, Bytes *raw) {
    const uint8_t *start = p->at, *quote;
    while ((quote = memchr(p->at, '"', (size_t)(p->end - p->at)))) {
        const uint8_t *slashes = quote;
        while (slashes[-1] == '\\') slashes--;
        p->at = quote + 1;
        *raw = (Bytes){start, (size_t)(quote - start)};
        if ((quote - slashes) % 2 == 0) return raw->size <= UINT32_MAX || malformed(p, "a string is too long");
    }
    p->at = p->end;
    return malformed(p, "");
}

static bool in_fraction(uint8_t c) { return c == '.' || c == 'e' || c == 'E' || c == '+' || c == '-'; }

static bool parse_long_number(Parser *p, Json *j) {
    char digits[LONGEST_NUMBER + 1], *end;
    size_t size = 0;
    for (; size < LONGEST_NUMBER && p->at < p->end && (isdigit(*p->at) || in_fraction(*p->at)); p->at++)
        digits[size++] = (char)*p->at;
    digits[size] = 0;
    errno = 0;
    j->i = strtoll(digits, &end, 10);
    if (*end || errno) {
        j->kind = JSON_FLOAT;
        j->f = strtod(digits, &end);
    }
    return (size && !*end) || malformed(p, "expected a value");
}

static bool parse_number(Parser *p, Json *j) {
    const uint8_t *at = p->at;
    j->kind = JSON_INT;
    for (; at < p->end && at - p->at < 18 && *at >= '0' && *at <= '9'; at++) j->i = j->i * 10 + (*at - '0');
    if (at == p->at || (at < p->end && (isdigit(*at) || in_fraction(*at)))) return parse_long_number(p, j);
    p->at = at;
    return true;
}

static bool parse_word(Parser *p, Json *j) {
    static const struct {
        const char *word;
        Json value;
    } words[] = {
        {.word = "null", .value = {.kind = JSON_NULL}},
        {.word = "false", .value = {.kind = JSON_BOOL}},
        {.word = "true", .value = {.kind = JSON_BOOL, .i = 1}},
        {.word = "NaN", .value = {.kind = JSON_FLOAT, .f = NAN}},
        {.word = "Infinity", .value = {.kind = JSON_FLOAT, .f = INFINITY}},
        {.word = "-Infinity", .value = {.kind = JSON_FLOAT, .f = -INFINITY}},
    };
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (peek(p) != (uint8_t)words[i].word[0] || !accept_word(p, words[i].word)) continue;
        j->kind = words[i].value.kind;
        j->i = words[i].value.i;
        return true;
    }
    return parse_number(p, j);
}

static bool parse_key(Parser *p, Json *member) {
    Bytes key = {0};
    if (!accept(p, '"')) return malformed(p, "expected a key");
    if (!parse_string(p, &key)) return false;
    if (key.size > LONGEST_KEY) return malformed(p, "a key is too long");
    key = json_unescape(p->arena, key);
    member->key = key.at;
    member->key_size = (unsigned)key.size;
    return accept(p, ':') || malformed(p, "expected ':'");
}

static Json *new_value(Parser *p) {
    if (!p->spare_count) p->spare = NEW(p->arena, Json, p->spare_count = VALUES_AT_ONCE);
    p->spare_count--;
    return p->spare++;
}

static bool parse_value(Parser *p, Json *j, int depth);

static bool parse_items(Parser *p, Json *parent, JsonKind kind, int depth) {
    uint8_t close = kind == JSON_OBJECT ? '}' : ']';
    const Json **link = &parent->first;
    parent->kind = kind;
    if (depth == DEEPEST) return malformed(p, "it is nested too deeply");
    if (accept(p, close)) return true;
    do {
        Json *item = new_value(p);
        if ((kind == JSON_OBJECT && !parse_key(p, item)) || !parse_value(p, item, depth + 1)) return false;
        *link = item;
        link = &item->next;
        parent->size++;
    } while (accept(p, ','));
    return accept(p, close) || malformed(p, "expected a comma or a closing bracket");
}

static bool parse_value(Parser *p, Json *j, int depth) {
    Bytes raw = {0};
    if (accept(p, '{')) return parse_items(p, j, JSON_OBJECT, depth);
    if (accept(p, '[')) return parse_items(p, j, JSON_ARRAY, depth);
    if (!accept(p, '"')) return isdigit(peek(p)) ? parse_number(p, j) : parse_word(p, j);
    bool closed = parse_string(p, &raw);
    j->kind = JSON_STRING;
    j->text = raw.at;
    j->size = (uint32_t)raw.size;
    return closed;
}

const Json *json_parse(Arena *a, Bytes text) {
    if (failed(a->cx)) return &ABSENT;
    if (!text.size) text = bytes_of("");
    Parser p = {.arena = a, .start = text.at, .at = text.at, .end = text.at + text.size};
    Json *root = new_value(&p);
    if (parse_value(&p, root, 0) && (peek(&p) || p.at < p.end)) malformed(&p, "expected the end");
    return failed(a->cx) ? &ABSENT : root;
}

const Json *json_get(const Json *object, const char *key) {
    Bytes wanted = bytes_of(key);
    EACH_JSON (member, object)
        if (bytes_equal(json_key(member), wanted)) return member;
    return &ABSENT;
}

const Json *json_item(const Json *parent, int64_t index) {
    EACH_JSON (item, parent)
        if (index-- == 0) return item;
    return &ABSENT;
}

static const Json *expect_named(Context *cx, const Json *j, JsonKind kind, Bytes name) {
    static const char *const kinds[] = {"null", "a bool", "an integer", "a float", "a string", "a list", "an object"};
    if (j->kind == kind) return j;
    if (name.size)
        fail(cx, BAD_INPUT, "expected %s for '%.*s'", kinds[kind], (int)name.size, name.at);
    else
        fail(cx, BAD_INPUT, "expected %s, not %s", kinds[kind], kinds[j->kind]);
    return &ABSENT;
}

const Json *json_expect(Context *cx, const Json *j, JsonKind kind) { return expect_named(cx, j, kind, json_key(j)); }

const Json *json_need(Context *cx, const Json *object, const char *key, JsonKind kind) {
    return expect_named(cx, json_get(object, key), kind, bytes_of(key));
}

Bytes json_raw(const Json *j) { return j->kind == JSON_STRING ? (Bytes){j->text, j->size} : bytes_of(""); }

/* The code of the `\uXXXX` that starts `text`, or -1. */
static int32_t escaped_code(Bytes text) {
    if (text.size < 6 || !bytes_start_with(text, "\\u")) return -1;
    char digits[5] = {0};
    memcpy(digits, text.at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (int32_t)strtol(digits, NULL, 16) : -1;
}

static uint8_t *put_utf8(uint8_t *to, int32_t code) {
    static const uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *to++ = (uint8_t)(leads[more] | code >> 6 * more);
    while (more--) *to++ = (uint8_t)(0x80 | (code >> 6 * more & 0x3F));
    return to;
}

/* Decodes the escape that starts `text`, and returns its length. Half of a surrogate pair becomes U+FFFD. */
static size_t decode_escape(Bytes text, uint8_t **to) {
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    int32_t code = escaped_code(text);
    if (code < 0) {
        const char *letter = text.at[1] ? strchr(letters, text.at[1]) : NULL;
        *(*to)++ = letter ? (uint8_t)controls[letter - letters] : text.at[1];
        return 2;
    }
    int32_t low = escaped_code((Bytes){text.at + 6, text.size - 6});
    bool paired = (code & ~0x3FF) == 0xD800 && (low & ~0x3FF) == 0xDC00;
    if (paired) code = 0x10000 + ((code & 0x3FF) << 10 | (low & 0x3FF));
    *to = put_utf8(*to, (code & ~0x7FF) == 0xD800 ? 0xFFFD : code);
    return paired ? 12 : 6;
}

Bytes json_unescape(Arena *a, Bytes raw) {
    if (!raw.size || !memchr(raw.at, '\\', raw.size)) return raw;
    uint8_t *start = NEW(a, uint8_t, (int64_t)raw.size), *to = start;
    for (size_t i = 0; i < raw.size;) {
        if (raw.at[i] == '\\' && i + 1 < raw.size)
            i += decode_escape((Bytes){raw.at + i, raw.size - i}, &to);
        else
            *to++ = raw.at[i++];
    }
    return (Bytes){start, (size_t)(to - start)};
}

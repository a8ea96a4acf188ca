/* Reads JSON, with Python's `NaN` and `Infinity`. Strings stay in the text, and are decoded only when asked for. */
#pragma once

#include "base/context.h"

typedef enum { JSON_NULL, JSON_BOOL, JSON_INT, JSON_FLOAT, JSON_STRING, JSON_ARRAY, JSON_OBJECT } JsonKind;

typedef struct Json Json;
struct Json {
    const Json *next; /* in its array or object */
    const uint8_t *key;
    union {
        int64_t i; /* BOOL, INT. An integer beyond 64 bits is a FLOAT */
        double f;
        const uint8_t *text; /* STRING: with its escapes */
        const Json *first;
    };
    uint32_t size; /* the bytes of `text`, or the count of items */
    unsigned key_size : 28, kind : 4;
};

/* The values go to `a`, and refer to `text`. No function here returns null: what is absent is a JSON_NULL. */
const Json *json_parse(Arena *a, Bytes text);

/* Goes over nothing unless `parent` is an array or an object. */
#define EACH_JSON(item, parent) for (const Json *item = json_first(parent); item; item = item->next)
static inline const Json *json_first(const Json *j) { return j->kind >= JSON_ARRAY ? j->first : NULL; }
static inline int64_t json_count(const Json *j) { return j->kind >= JSON_ARRAY ? j->size : 0; }
static inline Bytes json_key(const Json *member) { return (Bytes){member->key, member->key_size}; }
static inline bool json_key_is(const Json *member, const char *key) {
    return bytes_equal(json_key(member), bytes_of(key));
}

/* These two take linear time. */
const Json *json_get(const Json *object, const char *key);
const Json *json_item(const Json *parent, int64_t index);

/* `j` if it has this kind; otherwise an error, and a JSON_NULL, which reads as 0, "" or no items. */
const Json *json_expect(Context *cx, const Json *j, JsonKind kind);
const Json *json_need(Context *cx, const Json *object, const char *key, JsonKind kind);

/* A string as it was written, and decoded: in `a` where it has escapes. Both are empty for any other kind. */
Bytes json_raw(const Json *j);
Bytes json_unescape(Arena *a, Bytes raw);
static inline Bytes json_string(Arena *a, const Json *j) { return json_unescape(a, json_raw(j)); }
/* A copy in `a`, with a NUL after it. */
static inline const char *json_text(Arena *a, const Json *j) { return arena_text(a, json_string(a, j)); }

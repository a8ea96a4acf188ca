/* Writes JSON, and places every comma, quote and bracket of it.
 *
 * Each value comes with its key, which is null in an array and at the top. */
#pragma once

#include "codec/json.h"

typedef struct {
    Text text;
    VEC(char) closers; /* of the arrays and objects that are open */
    bool follows_item, starts_line;
} JsonWriter;

static inline JsonWriter json_writer(Arena *a) { return (JsonWriter){.text = {.arena = a}}; }
/* Closes whatever is still open, and gives the text. */
const char *json_finish(JsonWriter *w);

void json_open_object(JsonWriter *w, const char *key);
void json_open_array(JsonWriter *w, const char *key);
void json_close(JsonWriter *w);
/* The next item starts a new line. Without this, the text is one line. */
static inline void json_break_line(JsonWriter *w) { w->starts_line = true; }

void json_put_null(JsonWriter *w, const char *key);
void json_put_bool(JsonWriter *w, const char *key, bool value);
void json_put_int(JsonWriter *w, const char *key, int64_t value);
void json_put_ints(JsonWriter *w, const char *key, Ints values);
/* `null` where it is not finite, since JSON has no such numbers. */
void json_put_float(JsonWriter *w, const char *key, double value);
/* `null` where the text is null. Bytes that are not UTF-8 become U+FFFD. */
void json_put_text(JsonWriter *w, const char *key, const char *text);
/* A value that was read. */
void json_put_value(JsonWriter *w, const char *key, const Json *value);
/* A value that another writer has finished. */
void json_put_written(JsonWriter *w, const char *key, const char *json);

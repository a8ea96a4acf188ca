#include "codec/json_write.h"

#include <inttypes.h>
#include <math.h>

static void put_key(JsonWriter *w, Bytes key) {
    text_add_quoted(&w->text, key);
    text_add(&w->text, ": ");
}

static void start_item(JsonWriter *w, const char *key) {
    if (w->follows_item) text_add(&w->text, ",");
    if (w->starts_line)
        text_add(&w->text, "\n");
    else if (w->follows_item)
        text_add(&w->text, " ");
    w->follows_item = true;
    w->starts_line = false;
    if (key) put_key(w, bytes_of(key));
}

void json_put_written(JsonWriter *w, const char *key, const char *json) {
    start_item(w, key);
    text_add_bytes(&w->text, bytes_of(json));
}

static void open_with(JsonWriter *w, const char *key, const char *opener, char closer) {
    json_put_written(w, key, opener);
    PUSH(w->text.arena, w->closers, closer);
    w->follows_item = false;
}

void json_open_object(JsonWriter *w, const char *key) { open_with(w, key, "{", '}'); }
void json_open_array(JsonWriter *w, const char *key) { open_with(w, key, "[", ']'); }

void json_close(JsonWriter *w) {
    if (!w->closers.count) {
        fail(w->text.arena->cx, INTERNAL, "more JSON is closed than was opened");
        return;
    }
    text_add(&w->text, "%c", w->closers.at[--w->closers.count]);
    w->follows_item = true;
}

const char *json_finish(JsonWriter *w) {
    while (w->closers.count) json_close(w);
    return text_of(&w->text);
}

void json_put_null(JsonWriter *w, const char *key) { json_put_written(w, key, "null"); }
void json_put_bool(JsonWriter *w, const char *key, bool value) { json_put_written(w, key, value ? "true" : "false"); }

void json_put_int(JsonWriter *w, const char *key, int64_t value) {
    start_item(w, key);
    text_add(&w->text, "%" PRId64, value);
}

void json_put_ints(JsonWriter *w, const char *key, Ints values) {
    json_open_array(w, key);
    for (int64_t i = 0; i < values.count; i++) json_put_int(w, NULL, values.at[i]);
    json_close(w);
}

void json_put_float(JsonWriter *w, const char *key, double value) {
    if (!isfinite(value)) {
        json_put_null(w, key);
        return;
    }
    start_item(w, key);
    text_add_real(&w->text, value);
}

static void put_string(JsonWriter *w, const char *key, Bytes string) {
    start_item(w, key);
    text_add_quoted(&w->text, string);
}

void json_put_text(JsonWriter *w, const char *key, const char *text) {
    if (text)
        put_string(w, key, bytes_of(text));
    else
        json_put_null(w, key);
}

/* A key that was read may hold a NUL, so it does not pass through a C string. */
static void put_member(JsonWriter *w, const Json *member) {
    start_item(w, NULL);
    put_key(w, json_key(member));
    w->follows_item = false;
    json_put_value(w, NULL, member);
}

void json_put_value(JsonWriter *w, const char *key, const Json *value) {
    switch ((JsonKind)value->kind) {
    case JSON_NULL: json_put_null(w, key); break;
    case JSON_BOOL: json_put_bool(w, key, value->i); break;
    case JSON_INT: json_put_int(w, key, value->i); break;
    case JSON_FLOAT: json_put_float(w, key, value->f); break;
    case JSON_STRING: put_string(w, key, json_string(w->text.arena, value)); break;
    case JSON_ARRAY:
        json_open_array(w, key);
        EACH_JSON (item, value) json_put_value(w, NULL, item);
        json_close(w);
        break;
    case JSON_OBJECT:
        json_open_object(w, key);
        EACH_JSON (member, value) put_member(w, member);
        json_close(w);
        break;
    }
}

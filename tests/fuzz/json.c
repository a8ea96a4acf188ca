#include "codec/json.h"

#include "fuzz.h"

static void walk(Arena *a, const Json *j) {
    json_text(a, j);
    json_unescape(a, json_key(j));
    EACH_JSON (item, j) walk(a, item);
}

static void parse(Context *cx, Bytes input) { walk(&cx->arena, json_parse(&cx->arena, input)); }

#include "report/targets.h"

/* What a form offers for the target. A bundle's runtime knows its own devices, so it lists none. */
static void put_choices(JsonWriter *json, const Target *t) {
    json_put_text(json, "options", t->options ? t->options : "");
    json_open_array(json, "devices");
    for (const Profile *row = t->profiles + 1; row->device; row++)
        if (!same_text(row->device, ANY_DEVICE)) json_put_text(json, NULL, row->device);
    json_close(json);
    json_open_array(json, "releases");
    for (const RuntimeRelease *row = t->releases; row && row->name; row++) json_put_text(json, NULL, row->name);
    json_close(json);
}

Description describe_targets(Context *cx) {
    Description d = description_in(&cx->arena);
    json_open_array(&d.json, "targets");
    for (const Target *const *t = targets; *t; t++) {
        json_open_object(&d.json, NULL);
        json_put_text(&d.json, "name", (*t)->name);
        json_put_text(&d.json, "suffix", (*t)->suffix);
        json_open_array(&d.json, "other_suffixes");
        for (const Target *form = (*t)->variant; form; form = form->variant) json_put_text(&d.json, NULL, form->suffix);
        json_close(&d.json);
        json_put_bool(&d.json, "keeps_state", (*t)->keeps_state);
        json_put_bool(&d.json, "planar_pixels", (*t)->planar_pixels);
        put_choices(&d.json, *t);
        json_close(&d.json);
    }
    return d;
}

/* Prints, as JSON, what the codecs and the `.pt2` reader make of a file, for tests that compare it with Python's view.
 *
 *     show_pt2 json|rewrite|pickle|zip|samples|schemas FILE
 *     show_pt2 rezip FILE OUTPUT */
#include "aten/schema.h"
#include "codec/json_write.h"
#include "codec/pickle.h"
#include "codec/zip_write.h"
#include "read/pt2/pt2.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

static void add_float(Text *t, double x) {
    if (isfinite(x))
        text_add(t, "%.17e", x);
    else
        text_add(t, "%s", isnan(x) ? "NaN" : x > 0 ? "Infinity" : "-Infinity");
}

static void add_json(Text *t, const Json *j) {
    if (j->kind == JSON_NULL) text_add(t, "null");
    if (j->kind == JSON_BOOL) text_add(t, "%s", j->i ? "true" : "false");
    if (j->kind == JSON_INT) text_add(t, "%" PRId64, j->i);
    if (j->kind == JSON_FLOAT) add_float(t, j->f);
    if (j->kind == JSON_STRING) text_add_quoted(t, json_string(t->arena, j));
    if (j->kind < JSON_ARRAY) return;
    text_add(t, "%s", j->kind == JSON_ARRAY ? "[" : "{");
    EACH_JSON (item, j) {
        if (j->kind == JSON_OBJECT) {
            text_add_quoted(t, json_key(item));
            text_add(t, ":");
        }
        add_json(t, item);
        text_add(t, "%s", item->next ? "," : "");
    }
    text_add(t, "%s", j->kind == JSON_ARRAY ? "]" : "}");
}

/* A container is a list of its kind's letter and its items. An object's start with its callee and its arguments. */
static void add_pickled(Text *t, const Pickled *p) {
    if (p->kind == PICKLED_NONE) text_add(t, "null");
    if (p->kind == PICKLED_BOOL) text_add(t, "%s", p->i ? "true" : "false");
    if (p->kind == PICKLED_INT) text_add(t, "%" PRId64, p->i);
    if (p->kind == PICKLED_FLOAT) add_float(t, p->f);
    if (p->kind == PICKLED_STRING || p->kind == PICKLED_BYTES || p->kind == PICKLED_GLOBAL) text_add_quoted(t, p->text);
    if (p->kind < PICKLED_TUPLE || p->kind == PICKLED_GLOBAL) return;
    text_add(t, "[\"%c\"", "TLDGOP"[p->kind - PICKLED_TUPLE]);
    if (p->kind == PICKLED_OBJECT) {
        text_add(t, ",");
        add_pickled(t, p->callee);
        text_add(t, ",");
        add_pickled(t, p->arguments);
    }
    for (int64_t i = 0; i < p->items.count; i++) {
        text_add(t, ",");
        add_pickled(t, p->items.at[i]);
    }
    text_add(t, "]");
}

static void add_members(Text *t, Zip *zip) {
    text_add(t, "{");
    for (int64_t i = 0; i < zip->count; i++) {
        Bytes bytes = zip_view(zip, &zip->members[i]);
        text_add(t, "%s", i ? "," : "");
        text_add_quoted(t, bytes_of(zip->members[i].name));
        text_add(t, ":[%zu,%" PRIu32 "]", bytes.size, checksum_of(0, bytes));
    }
    text_add(t, "}");
    zip_check_views(zip);
}

static void write_member(Sink *sink, const void *bytes) {
    sink_write(sink, ((const Bytes *)bytes)->at, ((const Bytes *)bytes)->size);
}

static void rezip(Text *t, Zip *zip, const char *path) {
    ZipWriter writer = {sink_file(zip->cx, path)};
    for (int64_t i = 0; i < zip->count; i++) {
        Bytes bytes = zip_read(zip, &zip->members[i]);
        zip_add(&writer, zip->members[i].name, write_member, &bytes);
    }
    zip_finish(&writer);
    commit_outputs(zip->cx);
    text_add(t, "%" PRIu64, writer.sink->position);
}

static void add_samples(Text *t, const Model *m) {
    if (!m) return;
    const Tensor *const *samples = pt2_source.samples(m);
    text_add(t, "{");
    for (int i = 0; i < m->graph->in_count; i++) {
        const double *values = samples[i] ? tensor_floats(t->arena, samples[i]) : NULL;
        text_add(t, "%s\"%s\":[", i ? "," : "", m->inputs[i].name);
        for (int64_t j = 0; values && j < tensor_count(samples[i]); j++) {
            text_add(t, "%s", j ? "," : "");
            add_float(t, values[j]);
        }
        text_add(t, "]");
    }
    text_add(t, "}");
}

static void add_schemas(Text *t, Model *m) {
    const char *name;
    text_add(t, "{");
    for (int64_t i = 0; (name = schema_name(t->arena, i)); i++) {
        size_t dot = strcspn(name, ".");
        const Schema *s = schema_of(m, foreign_op(m, format(t->arena, "%.*s", (int)dot, name), name + dot + 1, 0));
        if (!s) return;
        text_add(t, "%s\"%s\":[%d", i ? "," : "", name, s->result_count);
        for (const Parameter *p = s->arguments; p < s->arguments + s->argument_count; p++)
            text_add(t, ",[\"%s\",%d,%d,%d]", p->name, p->required, p->keyword_only, p->written);
        text_add(t, "]");
    }
    text_add(t, "}");
}

static void rewrite(Text *t, const Json *j) {
    JsonWriter writer = json_writer(t->arena);
    json_put_value(&writer, NULL, j);
    text_add(t, "%s", json_finish(&writer));
}

static void show(Context *cx, void *state) {
    char **words = state;
    Text t = {.arena = &cx->arena};
    Mapping *file = map_file(cx, words[1]);
    if (!file) return;
    if (same_text(words[0], "json")) add_json(&t, json_parse(t.arena, file->bytes));
    if (same_text(words[0], "rewrite")) rewrite(&t, json_parse(t.arena, file->bytes));
    if (same_text(words[0], "pickle")) add_pickled(&t, pickle_parse(t.arena, file->bytes));
    if (same_text(words[0], "zip")) add_members(&t, zip_open(cx, file));
    if (same_text(words[0], "rezip")) rezip(&t, zip_open(cx, file), words[2]);
    if (same_text(words[0], "samples")) add_samples(&t, pt2_source.read(cx, file, &DEFAULT_OPTIONS));
    if (same_text(words[0], "schemas")) add_schemas(&t, model_new(cx));
    await_checks(cx);
    puts(failed(cx) ? cx->message : text_of(&t));
}

int main(int count, char **words) {
    Context *cx = count >= 3 ? context_new() : NULL;
    if (!cx) return BAD_USAGE;
    Status status = guard(cx, show, words + 1);
    context_free(cx);
    return (int)status;
}

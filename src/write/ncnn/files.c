/* The param file, and the set of files that it leads. */
#include "write/ncnn/plan.h"

#include <inttypes.h>

enum { LONGEST_NAME = 200 };

typedef struct {
    Arena *arena;
    Map taken;
    int64_t serial;
} Names;

/* A name is one word of printable ASCII. Without a hint it is a number. */
static const char *unique_name(Names *names, const char *hint) {
    char *word = arena_text(names->arena, (Bytes){(const uint8_t *)hint, hint ? strnlen(hint, LONGEST_NAME) : 0});
    for (char *c = word; *c; c++)
        if (*c <= ' ' || *c > '~') *c = '_';
    const char *name = word;
    while (!*name || map_get(&names->taken, bytes_of(name)))
        name = format(names->arena, "%s%s%" PRId64, word, *word ? "_" : "", ++names->serial);
    return *map_slot(&names->taken, bytes_of(name)) = (void *)name;
}

/* Returns how many blobs there are. */
static int64_t name_blobs(Plan *p) {
    const Graph *g = p->job->model->graph;
    Names names = {p->arena, {.arena = p->arena}};
    for (int i = 0; i < g->in_count; i++) p->inputs[i]->name = unique_name(&names, format(p->arena, "in%d", i));
    for (int i = 0; i < g->results->in_count; i++)
        p->outputs[i]->name = unique_name(&names, format(p->arena, "out%d", i));
    for (int64_t i = 0; i < p->layers.count; i++) {
        for (int k = 0; k < p->layers.at[i]->out.count; k++) {
            Blob *y = p->layers.at[i]->out.at[k];
            bool is_port = y->name && map_get(&names.taken, bytes_of(y->name)) == y->name;
            if (!is_port) y->name = unique_name(&names, y->readers.count ? y->name : NULL);
        }
    }
    return names.taken.count;
}

static void write_param(Plan *p, Sink *sink) {
    Names names = {p->arena, {.arena = p->arena}};
    Text line = {.arena = p->arena};
    text_add(&line, "%d\n%" PRId64 " %" PRId64 "\n", NCNN_MAGIC, p->layers.count, name_blobs(p));
    sink_write(sink, line.at, line.size);
    for (int64_t i = 0; i < p->layers.count; i++) {
        const Layer *l = p->layers.at[i];
        line.size = 0;
        text_add(&line, "%-20s %-24s %d %d", l->type, unique_name(&names, l->name ? l->name : l->type),
                 (int)l->in.count, (int)l->out.count);
        for (int k = 0; k < l->in.count; k++) text_add(&line, " %s", l->in.at[k]->name);
        for (int k = 0; k < l->out.count; k++) text_add(&line, " %s", l->out.at[k]->name);
        text_add(&line, "%s", text_of(&l->parameters));
        if (l->exact || l->avoids) text_add(&line, " 31=%u", l->avoids | (l->exact ? ALL_BUT_FLOAT32 : 0));
        text_add(&line, "\n");
        sink_write(sink, line.at, line.size);
    }
}

void write_ncnn(Job *job, const char *path) {
    Plan *p = plan_of(job);
    FileSet files = file_set(job, path);
    const char *script = ncnn_script(p, &files);
    FileSinks sinks = open_file_set(job, &files, script);
    write_param(p, sinks.graph);
    write_bin(p, sinks.weights);
    write_own_script(sinks.script, bytes_of(script));
    remark(job, "%" PRId64 " layers, for ncnn %d or later", p->layers.count, (int)p->oldest);
}

#include "write/file_set.h"

#include "os/os.h"

#include <ctype.h>

const char *output_stem(const Job *job, const char *output) {
    size_t size = strlen(output), tail = strlen(job->target->suffix);
    if (size >= tail && same_in_any_case(output + size - tail, job->target->suffix)) size -= tail;
    return format(&job->cx->arena, "%.*s", (int)size, output);
}

/* The name comes from the model's file, so only its plain characters go into a path. */
const char *entry_path(const Job *job, const char *output) {
    char *name = arena_text(&job->cx->arena, bytes_of(job->model->entry));
    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '-') *c = '_';
    return format(&job->cx->arena, "%s_%s%s", output_stem(job, output), name, job->target->suffix);
}

FileSet file_set(Job *job, const char *graph) {
    Arena *a = &job->cx->arena;
    const Options *o = job->options;
    const char *base = output_stem(job, graph), *name = job->target->name;
    const char *weights = o->weights_file ? o->weights_file : format(a, "%s.%s.bin", base, name);
    const char *script = o->script_file ? o->script_file : format(a, "%s_%s.py", base, name);
    return (FileSet){.graph = graph,
                     .weights = weights,
                     .script = script,
                     .stem = last_part(base),
                     .graph_from_script = relative_path(a, graph, script),
                     .weights_from_script = relative_path(a, weights, script)};
}

/* Weights have no room for a mark, so they count as ours beside the graph that is to be replaced, or beside our script.
 * Another conversion may be giving its files their names just now, the script first. */
FileSinks open_file_set(Job *job, const FileSet *files, const char *head) {
    Context *cx = job->cx;
    bool has_weights = os_exists(files->weights), has_script = os_exists(files->script);
    bool own_script = has_script && is_own_script(&cx->arena, existing_bytes(cx, files->script), head);
    FileSinks sinks = {.graph = sink_file(cx, files->graph),
                       .weights = sink_file(cx, files->weights),
                       .script = sink_file(cx, files->script)};
    if (has_script && !own_script && !job->options->names_script) keep_users_file(cx, files->script);
    if (has_weights && !own_script && !job->options->names_weights && !os_exists(files->graph))
        keep_users_file(cx, files->weights);
    return sinks;
}

#include "compat/series.h"

#include "base/path.h"
#include "os/os.h"

typedef struct {
    Series *series;
    const char *message;
} Hearing;

static void say_once(Context *cx, void *state) {
    const Hearing *h = state;
    void **slot = map_slot(&h->series->said, bytes_of(intern(cx, bytes_of(h->message))));
    if (!*slot && !h->series->silent) note(cx, "%s", h->message);
    *slot = h->series;
}

/* The guard keeps a lack of memory from jumping across the worker's call. */
void series_note(Series *s, const char *message) {
    guard(s->cx, say_once, &(Hearing){.series = s, .message = message});
}

static void hear_note(void *state, const char *message) { series_note(state, message); }

static void hear_progress(void *state, const char *stage, uint64_t done, uint64_t total) {
    const Series *s = state;
    if (!s->silent) progress(s->cx, stage, done, total);
}

static void destroy_worker(void *state) { nnferry_destroy(((Series *)state)->worker); }

typedef struct {
    nnferry_context *owner;
    SeriesFn *command;
    const char *const *words;
} Request;

static void start_series(Context *cx, void *state) {
    const Request *r = state;
    Series *s = on_free(cx, sizeof *s, destroy_worker);
    *s = (Series){
        .owner = r->owner, .worker = nnferry_create(), .cx = cx, .arena = &cx->arena, .options = r->owner->options};
    if (!s->worker) out_of_memory(cx);
    s->worker->interrupted = r->owner->interrupted;
    s->said.arena = s->summary.arena = s->arena;
    nnferry_listen(s->worker, hear_note, hear_progress, s);
    r->command(s, r->words);
}

nnferry_status run_series(nnferry_context *owner, SeriesFn *command, const char *const *words) {
    static const char *const no_words[] = {NULL};
    Request request = {.owner = owner, .command = command, .words = words ? words : no_words};
    return api_call_once(owner, start_series, &request);
}

Model *series_read(Series *s, Options options) {
    if (failed(s->cx)) return NULL;
    Listener listener = s->cx->listener;
    options.level = 0;
    s->cx->listener = (Listener){0};
    Job *job = prepare_model(s->cx, s->model, COPY(s->arena, Options, &options, 1), NULL);
    s->cx->listener = listener;
    return failed(s->cx) ? NULL : job->model;
}

nnferry_status series_try(Series *s, const Options *options, const char *output) {
    s->worker->options = *options;
    nnferry_status status = nnferry_convert(s->worker, s->model, output);
    if (!status) text_add(&s->summary, "%s", nnferry_text(s->worker));
    return status;
}

void series_fail(Series *s, nnferry_status status, const char *error) {
    if (!status || failed(s->cx)) return;
    size_t first_line = strcspn(error, "\n");
    fail(s->cx, (Status)status, "%.*s", (int)first_line, error);
    s->cx->details = format(s->arena, "%s", error + first_line);
}

void rename_option(Series *s, const char *ours, const char *theirs) {
    Status status = s->cx->status;
    if (!status || !starts_with(s->cx->message, ours)) return;
    const char *rest = format(s->arena, "%s", s->cx->message + strlen(ours));
    forgive(s->cx, STATUS_BIT(status));
    fail(s->cx, status, "%s%s", theirs, rest);
}

static void remove_folder(void *path) { os_remove_flat_folder(path); }

static void make_scratch_folder(Context *cx, void *state) {
    char *path = on_free(cx, OS_PATH_SIZE, remove_folder);
    int error = os_make_temporary_folder("nnferry-", path);
    if (!error) {
        *(const char **)state = path;
        return;
    }
    fail(cx, IO_FAILED, "cannot make the temporary folder '%s': %s", path, strerror(error));
    *path = 0;
}

const char *scratch_path(Series *s, const char *name) {
    Context *lasting = s->owner->cx;
    if (!s->scratch_folder && guard(lasting, make_scratch_folder, (void *)&s->scratch_folder))
        fail(s->cx, IO_FAILED, "%s", lasting->message);
    return s->scratch_folder ? format(s->arena, "%s/%s", s->scratch_folder, name) : "";
}

const char *stem_of(Arena *a, const char *path) {
    const char *name = last_part(path), *dot = strrchr(name, '.');
    return dot && dot > name ? format(a, "%.*s", (int)(dot - name), name) : name;
}

Strings copy_strings(Arena *a, Strings strings) {
    Strings copy = {0};
    for (int64_t i = 0; i < strings.count; i++) PUSH(a, copy, strings.at[i]);
    return copy;
}

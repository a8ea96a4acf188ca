#include "passes/job.h"

Job *job_new(Model *m, const Options *options, const Target *target) {
    Job *job = NEW(&m->cx->arena, Job, 1);
    Map empty = {.arena = &m->cx->arena};
    *job = (Job){m->cx,
                 m,
                 options,
                 target,
                 .counters_by_id = empty,
                 .reasons = empty,
                 .forbidden = empty,
                 .said = empty,
                 .with_doubles = empty};
    return job;
}

Builder job_builder(Job *job, Graph *g, const Origin *origin) {
    Builder b = builder_in(g, origin);
    b.job = job;
    return b;
}

Counters *counters_for(Job *job, const char *id) {
    Counters *counters = map_get(&job->counters_by_id, bytes_of(id));
    if (counters) return counters;
    counters = NEW(&job->cx->arena, Counters, 1);
    counters->id = id;
    *map_slot(&job->counters_by_id, bytes_of(id)) = counters;
    PUSH(&job->cx->arena, job->counters, counters);
    return counters;
}

bool is_disabled(const Job *job, const char *id) {
    for (int64_t i = 0; i < job->options->disabled.count; i++)
        if (same_text(job->options->disabled.at[i], id)) return true;
    return false;
}

void record_reason(Job *job, const Node *n, const char *reason) {
    const char *kept = intern(job->cx, bytes_of(reason));
    *map_slot_int(&job->reasons, (uint64_t)n->id) = (void *)kept;
}

const char *recorded_reason(const Job *job, const Node *n) { return map_get_int(&job->reasons, (uint64_t)n->id); }

/* Rules replace nodes but keep their origins, so a refusal lasts through them. */
void forbid(Job *job, const Node *n, const char *reason) {
    void **slot = map_slot_int(&job->forbidden, (uintptr_t)n->origin);
    if (!*slot) *slot = (void *)intern(job->cx, bytes_of(reason));
}

const char *why_forbidden(const Job *job, const Node *n) { return map_get_int(&job->forbidden, (uintptr_t)n->origin); }

/* Null where it was said before. */
static const char *say(Job *job, const char *pattern, va_list arguments) PRINTF_LIKE(2, 0);
static const char *say(Job *job, const char *pattern, va_list arguments) {
    ArenaMark mark = arena_mark(&job->model->scratch);
    Text text = {.arena = &job->model->scratch};
    text_add_list(&text, pattern, arguments);
    const char *message = intern(job->cx, bytes_of(text_of(&text)));
    arena_rewind(&job->model->scratch, mark);
    void **said = map_slot(&job->said, bytes_of(message));
    if (*said) return NULL;
    *said = job;
    return message;
}

void note_once(Job *job, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const char *message = say(job, pattern, arguments);
    va_end(arguments);
    if (message) note(job->cx, "%s", message);
}

void remark(Job *job, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const char *message = say(job, pattern, arguments);
    va_end(arguments);
    if (message) PUSH(&job->cx->arena, job->remarks, message);
}

void refuse_ports(Job *job, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const char *message = say(job, pattern, arguments);
    va_end(arguments);
    if (message) PUSH(&job->cx->arena, job->port_refusals, message);
}

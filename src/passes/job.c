#include "passes/job.h"

#include "passes/target.h"

static void add_avoided(Arena *a, Avoided *to, const Avoided *more) {
    Strings ops = {0};
    for (int64_t i = 0; i < to->ops.count; i++) PUSH(a, ops, to->ops.at[i]);
    for (int64_t i = 0; i < more->ops.count; i++) PUSH(a, ops, more->ops.at[i]);
    to->ops = ops;
    to->grouped_convolutions |= more->grouped_convolutions;
    to->batched_products |= more->batched_products;
    to->loops |= more->loops;
}

/* A device that this target does not know is meant for another output of the command. */
static Profile profile_for(Arena *a, const Target *target, const Options *options) {
    if (!target || !target->profiles) return (Profile){0};
    const Profile *row = find_profile(target, options->device);
    Profile profile = row ? *row : *target->profiles;
    const RuntimeRelease *release = find_release(target, options->min_runtimes);
    if (release) profile.newest = release->number;
    if (!profile.quantizer) profile.quantizer = target->quantizer;
    add_avoided(a, &profile.avoided, &options->avoided);
    return profile;
}

Job *job_new(Model *m, const Options *options, const Target *target) {
    Job *job = NEW(&m->cx->arena, Job, 1);
    Map empty = {.arena = &m->cx->arena};
    *job = (Job){.cx = m->cx, .model = m, .options = options, .target = target};
    job->profile = profile_for(&m->cx->arena, target, options);
    job->stage = target ? target->stages : NULL;
    job->counters_by_id = job->with_doubles = empty;
    job->shared = COPY(&m->cx->arena, Shared, (&(Shared){empty, {empty, m->next_entry != NULL}}), 1);
    job->refused = job->reasons = job->forbidden = job->faults = empty;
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

bool is_disabled(const Job *job, const char *id) { return has_string(job->options->disabled, id); }

const char *first_saying(Job *job, const char *pattern, va_list arguments) {
    ArenaMark mark = arena_mark(&job->model->scratch);
    Text text = {.arena = &job->model->scratch};
    text_add_list(&text, pattern, arguments);
    const char *message = intern(job->cx, bytes_of(text_of(&text)));
    arena_rewind(&job->model->scratch, mark);
    void **said = map_slot(&job->shared->said, bytes_of(message));
    if (*said) return NULL;
    *said = job;
    return message;
}

void note_once(Job *job, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const char *message = first_saying(job, pattern, arguments);
    va_end(arguments);
    if (message) note(job->cx, "%s", message);
}

void remark(Job *job, const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    const char *message = first_saying(job, pattern, arguments);
    va_end(arguments);
    if (message) PUSH(&job->cx->arena, job->remarks, message);
}

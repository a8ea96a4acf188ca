#include "passes/offload.h"

#include "base/text.h"

Offload *new_offload(Job *job, const char *device) {
    Arena *a = &job->cx->arena;
    Offload *p = COPY(a, Offload, (&(Offload){.device = device, .known = {.arena = a}}), 1);
    PUSH(a, job->offloads, p);
    return p;
}

void offload_operator(Job *job, Offload *p, const char *op, const Origin *origin, const char *reason) {
    Arena *a = &job->cx->arena;
    p->operators++;
    if (!reason) return;
    p->declined_count++;
    const char *place = origin->module && *origin->module ? origin->module : origin->name;
    const char *key = format(a, "%s %s %s", op, reason, place ? place : "");
    Declined **group = (Declined **)map_slot(&p->known, bytes_of(key));
    if (!*group) {
        Declined first = {.op = format(a, "%s", op), .reason = format(a, "%s", reason), .key = key, .origin = origin};
        *group = COPY(a, Declined, &first, 1);
        PUSH(a, p->declined, *group);
    }
    (*group)->count++;
}

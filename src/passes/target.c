#include "passes/target.h"

const Profile *find_profile(const Target *target, const char *device) {
    if (!device) return target->profiles;
    for (const Profile *row = target->profiles + 1; row->device; row++)
        if (same_text(row->device, ANY_DEVICE) || same_in_any_case(row->device, device)) return row;
    return NULL;
}

/* Package managers add a patch number, and ncnn's wheels a prefix. */
static bool names_release(const char *typed, const char *name) {
    typed += *typed == 'v' || *typed == 'V';
    if (starts_with(typed, "1.0.") && same_text(typed + strlen("1.0."), name)) return true;
    if (!starts_with(typed, name)) return false;
    const char *rest = typed + strlen(name);
    return !*rest || (strchr(name, '.') && *rest == '.' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789")]);
}

const RuntimeRelease *find_release(const Target *target, Strings names) {
    for (int64_t i = 0; i < names.count; i++)
        for (const RuntimeRelease *row = target->releases; row && row->name; row++)
            if (names_release(names.at[i], row->name)) return row;
    return NULL;
}

int input_without_kernel(Job *job, const Node *n) {
    if (!job->stage->kernels || is_foreign(n->op)) return -1;
    for (int i = 0; i < n->in_count; i++)
        if (n->in[i] && dtype_of(n->in[i]) && !(job->stage->kernels(job, n, i) & DTYPE_BIT(dtype_of(n->in[i]))))
            return i;
    return -1;
}

const char *objection_to(Job *job, const Node *n) {
    const char *objection = job->stage->objects(job, n);
    if (objection) return objection;
    int input = input_without_kernel(job, n);
    if (input < 0) return NULL;
    return format(&job->model->scratch, "the runtime has no %s for %s; cast to another dtype in the model", n->op->name,
                  dtype_name(dtype_of(n->in[input])));
}

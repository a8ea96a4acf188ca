/* Finds the options that nothing would use. Sources and targets list those that not all of them do. */
#include "driver/driver.h"

/* Running a bundle uses these too, and running anything else does not. */
#define OF_BUNDLES "device precision cache fallback"

static void add_choice(Text *choices, const char *choice) {
    text_add(choices, "%s%s", choices->size ? " or " : "", choice);
}

bool check_source_options(Context *cx, const Options *options, const Source *source) {
    for (size_t i = 0; option_at(i); i++) {
        const char *name = option_at(i)->name;
        if (lists_word(source->options, name) || !is_option_set(options, name)) continue;
        Text users = {.arena = &cx->arena};
        for (const Source *const *other = sources; *other; other++)
            if (lists_word((*other)->options, name)) add_choice(&users, (*other)->description);
        if (users.size) return fail(cx, BAD_USAGE, "--%s applies only to %s", name, text_of(&users));
    }
    return true;
}

static bool uses(const Target *target, const Options *options, const char *name) {
    return same_text(name, "device") ? find_profile(target, options->device) != NULL
                                     : lists_word(target->options, name);
}

static bool any_uses(const Target *const *chosen, const Options *options, const char *name) {
    for (; *chosen; chosen++)
        if (uses(*chosen, options, name)) return true;
    return false;
}

static const char *devices_of(Arena *a, const Target *const *chosen) {
    Text text = {.arena = a};
    for (; *chosen; chosen++) {
        Text devices = {.arena = a};
        for (const Profile *row = (*chosen)->profiles + 1; row->device; row++) add_choice(&devices, row->device);
        text_add(&text, "%s%s takes %s", text.size ? ", and " : "", (*chosen)->name,
                 devices.size ? text_of(&devices) : "no device");
    }
    return text_of(&text);
}

static const char *releases_of(Arena *a, const Target *const *chosen) {
    Text text = {.arena = a};
    for (; *chosen; chosen++) {
        const RuntimeRelease *first = (*chosen)->releases;
        text_add(&text, "%s%s takes%s", text.size ? ", and " : "", (*chosen)->name, first ? "" : " none");
        for (const RuntimeRelease *row = first; row && row->name; row++) text_add(&text, " %s", row->name);
    }
    return text_of(&text);
}

const char *unused_release(Arena *a, Strings names, const Target *const *chosen) {
    for (int64_t i = 0; i < names.count; i++) {
        const RuntimeRelease *own = NULL;
        for (const Target *const *t = chosen; *t; t++) {
            const RuntimeRelease *row = find_release(*t, (Strings){.at = names.at + i, .count = 1});
            if (row && row != find_release(*t, names))
                return format(a, "--min-runtime names two releases for %s", (*t)->name);
            if (row) own = row;
        }
        if (!own) return format(a, "no output is for --min-runtime %s: %s", names.at[i], releases_of(a, chosen));
    }
    return NULL;
}

const char *unused_option(Arena *a, const Options *options, const Target *const *chosen) {
    const char *release = unused_release(a, options->min_runtimes, chosen);
    if (release) return release;
    for (size_t i = 0; option_at(i); i++) {
        const char *name = option_at(i)->name;
        if (!is_option_set(options, name) || any_uses(chosen, options, name)) continue;
        if (same_text(name, "device"))
            return format(a, "no output is for --device %s: %s", options->device, devices_of(a, chosen));
        Text users = {.arena = a};
        for (const Target *const *t = targets; *t; t++)
            if (uses(*t, options, name)) add_choice(&users, (*t)->suffix);
        if (users.size) return format(a, "--%s applies only to an output that ends with %s", name, text_of(&users));
    }
    return NULL;
}

bool check_evaluator_options(Context *cx, const Options *options) {
    for (size_t i = 0; option_at(i); i++) {
        const char *name = option_at(i)->name;
        if (lists_word(OF_BUNDLES, name) && is_option_set(options, name))
            return fail(cx, BAD_USAGE, "--%s applies only to a bundle; leave it out, or convert to .nnf first", name);
    }
    return true;
}

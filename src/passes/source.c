#include "passes/source.h"

Strings choose_programs(Context *cx, Strings names, const char *usual, const Options *options) {
    Text list = {.arena = &cx->arena};
    Strings chosen = {0};
    for (int64_t i = 0; i < names.count; i++) text_add(&list, "%s'%s'", i ? ", " : "", names.at[i]);
    for (int64_t i = 0; i < options->programs.count; i++) {
        const char *name = options->programs.at[i];
        if (!has_string(names, name))
            fail(cx, BAD_USAGE, "the archive has no program '%s'; it holds %s", name, text_of(&list));
        if (!has_string(chosen, name)) PUSH(&cx->arena, chosen, name);
    }
    if (chosen.count || names.count == 1) return chosen.count ? chosen : names;
    if (usual && has_string(names, usual)) {
        note(cx, "the archive holds %s; taking '%s'. Choose another, or several, with --program", text_of(&list),
             usual);
        PUSH(&cx->arena, chosen, usual);
        return chosen;
    }
    if (!options->all_programs)
        fail(cx, BAD_USAGE, "the archive holds several programs: %s. Choose one with --program", text_of(&list));
    return names;
}

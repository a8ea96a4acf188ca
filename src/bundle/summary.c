#include "bundle/summary.h"

#include "base/printable.h"

#include <inttypes.h>

typedef struct {
    const Placement *first;
    int64_t count;
} Group;

typedef VEC(Group *) Groups;

static const char *counted(Arena *a, int64_t count, const char *noun) {
    return format(a, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

static void add_to_group(Map *by_text, Groups *groups, const Placement *p) {
    Arena *a = by_text->arena;
    Group **group = (Group **)map_slot(by_text, bytes_of(format(a, "%s %s", p->op, p->reason ? p->reason : "")));
    if (!*group) PUSH(a, *groups, *group = COPY(a, Group, &(Group){p}, 1));
    (*group)->count++;
}

static const char *group_line(Arena *a, const Group *group) {
    const Placement *p = group->first;
    const char *name = p->origin.name ? p->origin.name : "";
    const char *example = *name ? format(a, " ('%s'%s)", shown_name(a, name), group->count > 1 ? "..." : "") : "";
    return format(a, "  %" PRId64 " %s%s%s%s", group->count, p->op, example, p->reason ? ": " : "",
                  p->reason ? p->reason : "");
}

Strings placement_summary(Arena *a, const Bundle *bundle, int64_t most) {
    Map by_text = {a};
    Groups groups = {0};
    Strings lines = {0};
    int64_t parts = 0, inside = 0, outside = 0;
    for (const Step *step = bundle->steps.at; step && step < bundle->steps.at + bundle->steps.count; step++) {
        parts += step->delegated;
        *(step->delegated ? &inside : &outside) += step->nodes.count;
        for (int64_t i = 0; !step->delegated && i < step->nodes.count; i++)
            add_to_group(&by_text, &groups, &step->nodes.at[i]);
    }
    PUSH(a, lines,
         format(a, "%s in %s on %s (%s, %s), %" PRId64 " on the evaluator", counted(a, inside, "node"),
                counted(a, parts, "part"), bundle->delegate, bundle->device, dtype_name(bundle->precision), outside));
    for (int64_t i = 0; i < min_int(groups.count, most); i++) PUSH(a, lines, group_line(a, groups.at[i]));
    if (most && groups.count > most) PUSH(a, lines, "  ... `nnferry inspect` lists them all");
    return lines;
}

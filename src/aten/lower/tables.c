/* Finding a call's row. */
#include "aten/lower/call.h"
#include "aten/lower/idioms.h"

#include <stdlib.h>

const Lowering *const tensor_lowerings[] = {
    elementwise_lowerings, logic_lowerings,    cast_lowerings,      activation_lowerings,
    complex_lowerings,     number_lowerings,   reduction_lowerings, statistics_lowerings,
    sorting_lowerings,     creation_lowerings, random_lowerings,    view_lowerings,
    joining_lowerings,     gather_lowerings,   scatter_lowerings,   NULL};

static void index_row(Map *rows, const Lowering *row) {
    for (const char *name = row->calls; *name; name += strspn(name, " ")) {
        size_t size = strcspn(name, " ");
        *map_slot(rows, (Bytes){(const uint8_t *)name, size}) = (void *)row;
        name += size;
    }
}

static void index_tables(Lowerer *l, const Lowering *const *tables) {
    for (; *tables; tables++)
        for (const Lowering *row = *tables; row->calls; row++)
            index_row(row->flags & FOR_COMPLEX ? &l->complex_rows : &l->rows, row);
}

void index_lowerings(Lowerer *l, Arena *a) {
    l->rows = l->complex_rows = (Map){.arena = a};
    index_tables(l, tensor_lowerings);
    index_tables(l, nn_lowerings);
    index_tables(l, (const Lowering *const[]){control_lowerings, NULL});
}

const Lowering *find_lowering(const Map *rows, const Op *op) {
    const char *name = same_text(op->domain, "aten") ? op->name : format(rows->arena, "%s::%s", op->domain, op->name);
    const Lowering *row = map_get(rows, bytes_of(name));
    return row ? row : map_get(rows, (Bytes){(const uint8_t *)name, strcspn(name, ".")});
}

static int compare_names(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

/* The rows' names in the namespaces whose ops have neither schemas nor overloads. */
static void add_python_calls(Arena *a, Strings *calls, const Lowering *row) {
    for (; row->calls; row++) {
        for (const char *name = row->calls; *name; name += strspn(name, " ")) {
            int size = (int)strcspn(name, " "), domain = (int)strcspn(name, ": ");
            if (domain < size && !starts_with(name, "prims"))
                PUSH(a, *calls, format(a, "%.*s.%.*s", domain, name, size - domain - 2, name + domain + 2));
            name += size;
        }
    }
}

Strings lowered_calls(Arena *a) {
    Lowerer l;
    Strings calls = {0};
    const char *name;
    index_lowerings(&l, a);
    for (int64_t i = 0; (name = schema_name(a, i)); i++) {
        int domain = (int)strcspn(name, ".");
        Op op = {.name = name + domain + 1, .domain = format(a, "%.*s", domain, name)};
        if (find_lowering(&l.rows, &op) || find_lowering(&l.complex_rows, &op)) PUSH(a, calls, name);
    }
    add_python_calls(a, &calls, number_lowerings);
    add_python_calls(a, &calls, control_lowerings);
    if (calls.count) qsort((void *)calls.at, (size_t)calls.count, sizeof *calls.at, compare_names);
    return calls;
}
